"""Writing H.264/AAC MP4 files, which every browser and model service plays."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange

from kit.common.files import atomic
from kit.errors import KitError
from kit.media.audio import Samples, sound_between
from kit.media.frames import iter_frames, stretched_at
from kit.media.picture import HLG, PQ, Pixels, Size, fit
from kit.media.source import SLACK, Source, opened_picture, read_source
from kit.media.yuv import Converter

CLOCK = Fraction(1, 360000)  # seconds per timestamp unit: exact for the common frame rates, 29.97 included
BT709 = 1  # as ITU-T H.273 numbers its matrix, primaries and transfer function
PLAYABLE_RATE = 24000  # Hz


def write_video(
    path: str | Path,
    frames: Iterable[Pixels],
    fps: float,
    audio: Samples | None = None,
    rate: int = 16000,
    crf: int = 18,
) -> None:
    """Write RGB frames (height, width, 3), with sound that is mono (n,) or (channels, n) at `rate` Hz.

    An odd width or height grows by one pixel, as H.264 needs. The file is whole or absent.
    """
    if not 0 < fps <= 1000:
        raise KitError(f"Cannot write {path} at {fps} frames a second. Give a rate above 0 and up to 1000.")
    samples = np.atleast_2d(np.asarray([] if audio is None else audio, np.float32))
    if samples.ndim > 2 or len(samples) > 8:
        raise KitError(f"Cannot write {path}: its sound has shape {samples.shape}. Give (n,) or (channels, n).")
    sound = (samples[:, offset : offset + rate] for offset in range(0, samples.shape[1], rate))
    timed = ((index / fps, (index + 1) / fps, pixels) for index, pixels in enumerate(frames))
    # x264 writes its number of threads into the file, and a clip's hash must not depend on where it was made.
    _encode(Path(path), str(path), timed, fps, sound, rate, crf, threads=1)


def playable(video: str | Path, start: float = 0.0, end: float | None = None, size: Size = (1280, 720)) -> bytes:
    """A span with its sound, as an MP4 no larger than `size`. It holds nothing from `end` on."""
    source = read_source(video)
    stop = source.duration if end is None else min(end, source.duration)
    if not 0 <= start < stop - SLACK:
        raise KitError(
            f"{video} has no frame from {start:g} s to {stop:g} s: it lasts {source.duration:.2f} s. "
            "Give a start and an end inside the video."
        )
    shape = min(source.display.size, fit(source.display.size, size))
    if not start and shape == source.display.size and _plays_as_it_is(source, end):
        return source.path.read_bytes()
    even = (max(2, shape[0] // 2 * 2), max(2, shape[1] // 2 * 2))

    def timed() -> Iterator[tuple[float, float, Pixels]]:
        since, held = 0.0, stretched_at(video, [start], even)[0]
        for time, pixels in iter_frames(video, even, start, stop, stretch=True):
            if time - start > since + SLACK:
                yield since, time - start, held
                since = time - start
            held = pixels
        yield since, stop - start, held

    zero = source.origin * source.tick
    sound = sound_between(source.path, PLAYABLE_RATE, zero + start, zero + stop)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "playable.mp4"
        _encode(path, f"a copy of {video}", timed(), source.fps, sound, PLAYABLE_RATE, crf=20, threads=0)
        return path.read_bytes()


def plays_in_browsers(video: Path) -> bool:
    return _plays_as_it_is(read_source(video), None)


def _plays_as_it_is(source: Source, end: float | None) -> bool:
    """Only the plainest files: services differ over rotation, pixel aspect, late starts and extra streams."""
    display = source.display
    with opened_picture(source.path) as (container, stream):
        return (
            container.metadata.get("major_brand", "").startswith(("iso", "mp4", "avc1"))
            and (source.codec, stream.cctx.pix_fmt, len(container.streams.video)) == ("h264", "yuv420p", 1)
            and all(sound.cctx and sound.name == "aac" for sound in container.streams.audio)
            and display.size == (stream.cctx.width, stream.cctx.height)
            and not (display.transposed or display.flip_x or display.flip_y or display.transfer in (PQ, HLG))
            and source.origin * source.tick < 0.1
            and (end is None or (container.duration or math.inf) / av.time_base <= end)
        )


@contextmanager
def _created(path: Path, name: str) -> Iterator[OutputContainer]:
    try:
        with (
            atomic(path) as scratch,
            av.open(f"file:{scratch}", "w", "mp4", container_options={"movflags": "+faststart"}) as output,
        ):
            yield output
    except av.FFmpegError as error:
        raise KitError(
            f"Cannot write {name}: {error.strerror}. Check the disk, and that the size and timing are sane."
        ) from error


def _encode(
    path: Path,
    name: str,
    frames: Iterator[tuple[float, float, Pixels]],
    fps: float,
    sound: Iterator[Samples],
    rate: int,
    crf: int,
    threads: int,
) -> None:
    """Each frame comes with the times at which it appears and disappears. With 0 `threads`, x264 chooses."""
    first, first_sound = next(frames, None), next(sound, None)
    if first is None:
        raise KitError(f"Cannot write {name}: there are no frames.")
    shape = (*np.shape(first[2])[:2], 3)
    with _created(path, name) as output:
        # No B-frames, so that packets come out in order and each can be given its own length. A clip is too
        # short to need keyframes at its cuts, and looking for them takes a tenth of the time.
        options = {"crf": str(crf), "preset": "superfast", "bf": "0", "sc_threshold": "0"}
        video = output.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        assert isinstance(video, av.VideoStream)
        video.cctx.height, video.cctx.width = shape[0] + shape[0] % 2, shape[1] + shape[1] % 2
        video.cctx.thread_type, codec = "FRAME", video.cctx
        codec.thread_count = threads
        codec.time_base = video.time_base = CLOCK
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        codec.color_range = ColorRange.MPEG
        voice: Iterator[av.Packet[av.AudioStream]] = iter(())
        if first_sound is not None:
            layout = "stereo" if len(np.atleast_2d(first_sound)) == 2 else "mono"
            known = rate in (av.Codec("aac", "w").audio_rates or ())
            audio = output.add_stream("aac", rate if known else 48000, {"aac_coder": "fast"}, layout=layout)
            voice = _encode_sound(audio, chain([first_sound], sound), rate)
        converter, heard = Converter(), 0.0
        lengths: dict[int | None, int] = {}

        def put(frame: av.VideoFrame | None) -> None:
            for packet in video.encode(frame):
                packet.duration = lengths.pop(packet.pts)
                output.mux(packet)

        for since, until, pixels in chain([first], frames):
            pixels = np.asarray(pixels)
            if pixels.shape != shape or pixels.dtype != np.uint8:
                raise KitError(
                    f"Cannot write {name}: the frame at {since:.2f} s is {pixels.dtype} {pixels.shape}. "
                    f"Every frame must be uint8 {shape}."
                )
            if shape[:2] != (video.cctx.height, video.cctx.width):
                pixels = np.pad(pixels, [(0, shape[0] % 2), (0, shape[1] % 2), (0, 0)], "edge")
            frame = converter.convert(pixels)
            frame.pts, frame.time_base = round(since / CLOCK), CLOCK
            lengths[frame.pts] = round(until / CLOCK) - frame.pts
            put(frame)
            while heard < since and (spoken := next(voice, None)) is not None:
                heard = (spoken.pts or 0) / audio.cctx.rate
                output.mux(spoken)
        put(None)
        output.mux(list(voice))


def _encode_sound(stream: av.AudioStream, sound: Iterable[Samples], rate: int) -> Iterator[av.Packet[av.AudioStream]]:
    position = 0
    for piece in sound:
        samples = np.clip(np.nan_to_num(np.atleast_2d(piece)), -1, 1)
        if len(samples) != stream.cctx.layout.nb_channels:
            samples = samples.mean(axis=0, keepdims=True)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32), "fltp", stream.cctx.layout.name)
        frame.rate, frame.pts, frame.time_base = rate, position, Fraction(1, rate)
        position += frame.samples
        yield from stream.encode(frame)
    yield from stream.encode(None)
