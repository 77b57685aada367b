"""A video's timeline, and the plain front-to-back decode that defines what its frames are."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, dropwhile, pairwise
from pathlib import Path

import av
from av import VideoFrame, VideoStream
from av.container import InputContainer
from av.stream import Disposition

from kit.common.cores import has_idle_cores
from kit.common.files import Version, file_version
from kit.errors import KitError
from kit.media.opening import MAX_PIXELS, opened, unreadable
from kit.media.picture import Display

SLACK = 0.001  # seconds; containers round timestamps
SMALL_FRAME = 640 * 480  # pixels, up to which a decoder's threads cost more than they save
MAX_SECONDS = 24 * 3600
MAX_GROUP_BYTES = 64 * 2**20  # of packets between two keyframes, held while they are decoded

type Packet = av.Packet[VideoStream]


class CannotSeek(Exception):
    """Packets and frames disagree, so only a front-to-back decode can be trusted."""


@dataclass(frozen=True)
class Source:
    path: Path
    display: Display
    tick: float  # seconds per timestamp unit
    origin: int  # the first frame's timestamp
    last: float  # the last frame's time; every time is in seconds from the first frame
    duration: float
    fps: float
    codec: str
    has_audio: bool
    reorder_depth: int | None  # frames that its decoder holds back; None unless its headers say all else
    times: tuple[float, ...] = ()  # every frame's time, kept only where seeking cannot be trusted

    def time(self, timestamp: int) -> float:
        return round((timestamp - self.origin) * self.tick, 6)

    def timestamp(self, time: float) -> int:
        """The last timestamp at or before this time."""
        return self.origin + int(min(max(time, 0), self.duration) / self.tick + 1e-6)


def picture_stream(container: InputContainer, path: Path) -> VideoStream:
    """The stream that a player picks: marked as the default, else the largest. Cover art is no video."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise unreadable(path, "it has no video stream")
    if not (streams := [stream for stream in streams if stream.cctx]):
        raise unreadable(path, "its video codec is not supported")
    stream = max(streams, key=lambda s: (bool(s.disposition & Disposition.default), s.cctx.width * s.cctx.height))
    width, height = stream.cctx.width, stream.cctx.height
    if not width:  # some decoders forget a size that they refuse
        with opened(path, probes=False) as again:
            same = again.streams.video[list(container.streams.video).index(stream)]
            width, height = same.cctx.width, same.cctx.height
    if width * height > MAX_PIXELS:
        raise KitError(f"{path} is {width}×{height}, over the limit of 8192×8192. Scale it down.")
    stream.cctx.options = {"max_pixels": str(MAX_PIXELS)}
    return stream


@contextmanager
def opened_picture(path: Path, reorder_depth: int | None = None) -> Iterator[tuple[InputContainer, VideoStream]]:
    """With a source's `reorder_depth`, nothing is left to probe for."""
    with opened(path, probes=reorder_depth is None) as container:
        stream = picture_stream(container, path)
        if reorder_depth:
            stream.cctx.reorder_depth = reorder_depth
        yield container, stream


def packets[Kind: (VideoStream, av.AudioStream)](container: InputContainer, stream: Kind) -> Iterator[av.Packet[Kind]]:
    for packet in container.demux(stream):
        if packet.size:
            yield packet
        elif packet.dts is None:  # the end; past it, PyAV trips over streams that appeared part-way
            return


def decode(stream: VideoStream, coded: Iterable[Packet]) -> Iterator[VideoFrame]:
    started = False
    for packet in coded:
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            if started:
                raise
            continue  # a recording may begin between keyframes
        started = started or bool(frames)
        yield from frames
    yield from stream.decode(None)


def _share_out(stream: VideoStream) -> None:
    is_worth_it = stream.cctx.width * stream.cctx.height > SMALL_FRAME and has_idle_cores()
    stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", 0 if is_worth_it else 1  # 0 lets FFmpeg choose


def decode_all(path: Path, reorder_depth: int | None = None) -> Iterator[tuple[float, VideoFrame]]:
    """Every frame with its time. Where timestamps are missing or start again, the frame rate stands in."""
    with opened_picture(path, reorder_depth) as (container, stream):
        _share_out(stream)
        tick, step = float(stream.time_base or 0), 1 / _rate(stream)
        stored_order = container.format.name == "avi"  # AVI has no display times
        origin, time = None, -step
        for frame in decode(stream, packets(container, stream)):
            stamp = frame.dts if stored_order else frame.pts
            if stamp is not None and (origin is None or stamp * tick - origin < time - step):
                origin = stamp * tick - time - step
            time = time + step if stamp is None or origin is None else max(time, stamp * tick - origin)
            yield round(time, 6), frame


def decode_from(source: Source, start: float) -> Iterator[tuple[float, VideoFrame]]:
    """`decode_all`, though it may leave out frames that are gone by `start`."""
    if start > 0 and not source.times:
        with suppress(CannotSeek), opened_picture(source.path, source.reorder_depth) as (container, stream):
            _share_out(stream)
            frames = decode(stream, _from_keyframe(container, stream, source.timestamp(start - SLACK)))
            timed = ((source.time(frame.pts or 0), frame) for frame in frames)
            if (first := next(timed, None)) and first[0] < start:
                yield from chain([first], timed)
                return
    yield from decode_all(source.path, source.reorder_depth)


def _from_keyframe(container: InputContainer, stream: VideoStream, timestamp: int) -> Iterator[Packet]:
    """The packets from some keyframe at or before `timestamp` to the end."""
    near = min(timestamp, (stream.start_time or 0) + stream.duration) if stream.duration else timestamp
    for seconds_early in (0, 1, 4, 16, 64):  # a seek may land late
        try:
            container.seek(near - int(seconds_early / (stream.time_base or 1)), stream=stream)
        except av.FFmpegError as error:
            raise CannotSeek from error
        rest = dropwhile(lambda packet: not packet.is_keyframe, packets(container, stream))
        first = next(rest, None)
        if first is not None and first.pts is not None and first.pts <= timestamp:
            return chain([first], rest)
    raise CannotSeek


def keyframe_group(container: InputContainer, stream: VideoStream, timestamp: int) -> tuple[list[Packet], int | None]:
    """Packets from the last keyframe at or before `timestamp`, and the next keyframe's timestamp.

    They cover every frame shown before that next keyframe, though an open group stores some after it.
    """
    group: list[Packet] = []
    following, held = None, 0
    for packet in _from_keyframe(container, stream, timestamp):
        if packet.pts is None or held > MAX_GROUP_BYTES:
            raise CannotSeek
        if following is not None and packet.pts > following:
            break
        if packet.is_keyframe and packet.pts <= timestamp:
            group, following, held = [], None, 0
        elif packet.is_keyframe and following is None:
            following = packet.pts
        group.append(packet)
        held += packet.size
    return group, following


def all_times(source: Source) -> Sequence[float]:
    if source.times:
        return source.times
    with opened_picture(source.path, source.reorder_depth) as (container, stream):
        stamps = shown(packets(container, stream))
    return [source.time(stamp) for stamp in stamps if stamp >= source.origin]


def shown(group: Iterable[Packet]) -> list[int]:
    """Sorted timestamps, without those of frames that an edit list hides."""
    return sorted(packet.pts for packet in group if packet.pts is not None and not packet.is_discard)


def read_source(video: str | Path, *, seek: bool = True) -> Source:
    path = Path(video)
    try:
        return _read_source(path, seek, file_version(path))
    except CannotSeek:
        return read_source(path, seek=False)


@lru_cache(maxsize=256)  # the results and the report ask again about the clips that were judged
def _read_source(path: Path, seek: bool, _version: Version) -> Source:
    with opened_picture(path, 0) as (container, stream):
        # Probing would decode the first frame once more. Headers give a depth of 0 also where they do not say.
        if _is_plain(container, stream) and stream.average_rate and stream.cctx.reorder_depth:
            return _measured(path, container, stream, seek)
    with opened_picture(path) as (container, stream):
        return _measured(path, container, stream, seek)


def _measured(path: Path, container: InputContainer, stream: VideoStream, seek: bool) -> Source:
    """Lengths come from the frames themselves: headers are often wrong about them."""
    stream.cctx.thread_count = 1
    first = next(decode(stream, packets(container, stream)), None)
    if first is None:
        raise unreadable(path, "none of its frames can be decoded")
    display = Display.of(stream, first)
    if not 1 / 1000 < display.size[0] / display.size[1] < 1000 or max(display.size) > 16384:
        raise unreadable(path, f"it claims to be {display.size[0]}×{display.size[1]}")
    tick, origin, fps = float(stream.time_base or 0), first.pts or 0, _rate(stream)
    times: tuple[float, ...] = ()
    if seek and _seekable(container, stream):
        group, _ = keyframe_group(container, stream, origin + int(2 * MAX_SECONDS / tick))
        if not (stamps := shown(group)):
            raise CannotSeek
        last = round((stamps[-1] - origin) * tick, 6)
        hold = max(packet.duration or 0 for packet in group if packet.pts == stamps[-1]) * tick
    else:
        times = tuple(time for time, _ in decode_all(path))
        last, hold = max(times, default=0.0), 0
        fps = (len(times) - 1) / last if last else fps
    if not 0 <= last <= MAX_SECONDS:
        raise KitError(f"{path} lasts {last / 3600:.0f} hours, and the limit is 24. Cut it into parts.")
    if hold < SLACK or abs(hold - 1 / fps) < SLACK:  # not given, or only rounded
        hold = 1 / fps
    duration = round(last + hold, 6)
    codec, has_audio = stream.cctx.codec.canonical_name, bool(container.streams.audio)
    depth = stream.cctx.reorder_depth if _is_plain(container, stream) and not times else None
    return Source(path, display, tick, origin, last, duration, fps, codec, has_audio, depth, times)


def _is_plain(container: InputContainer, stream: VideoStream) -> bool:
    return stream.cctx.codec.canonical_name == "h264" and container.format.name.startswith("mov")


def _seekable(container: InputContainer, stream: VideoStream) -> bool:
    kind = container.format.name.split(",")[0]
    if kind == "mpegts":  # recordings that were joined start their clocks again
        stamps = (packet.dts for packet in packets(container, stream))
        return all(a is not None and b is not None and a < b for a, b in pairwise(stamps))
    return kind in ("mov", "matroska")


def _rate(stream: VideoStream) -> float:
    return float(stream.average_rate or stream.guessed_rate or 25)
