"""Frames as a player shows them: upright, in RGB, timed in seconds from the first frame."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from threading import Semaphore, get_ident

import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from kit.common.cores import has_spare_cores
from kit.common.files import anchored
from kit.errors import KitError
from kit.media.opening import unreadable
from kit.media.picture import Pixels, Size, fit
from kit.media.seeking import seek_frames, times_near
from kit.media.source import SLACK, CannotSeek, Source, all_times, decode_all, decode_from, read_source
from kit.media.with_decord import decord_pixels

MAX_BYTES = 4 * 2**30  # of pixels returned by one call
READ_AHEAD_BYTES = 2**25  # more would only be memory to map afresh for each clip
BATCH = 4  # frames that the reading thread hands over at once
Times = Sequence[float] | NDArray[np.float64]
Early = Callable[[Pixels], None] | None
Found = list[tuple[float, Pixels]]
# Threads that wait on a service outnumber the cores. Decoding in turn bounds memory, and gets the first call out early.
_cores = Semaphore(os.process_cpu_count() or 1)


@dataclass(frozen=True)
class Frames:
    pixels: Pixels  # (n, height, width, 3)
    times: NDArray[np.float64]  # (n,), when each frame first appears


@dataclass(frozen=True)
class Info:
    width: int  # as displayed
    height: int
    duration: float  # of the picture, to the end of its last frame
    fps: float  # the average, where the rate varies
    has_audio: bool
    codec: str


def probe(video: str | Path) -> Info:
    source = read_source(video)
    return Info(*source.display.size, source.duration, source.fps, source.has_audio, source.codec)


def sample_frames(
    video: str | Path,
    n: int,
    size: Size | None = None,
    start: float | None = None,
    end: float | None = None,
    *,
    stretch: bool = False,
    decoder: str = "pyav",
) -> Frames:
    """The frames on screen at `n` instants, evenly spaced from the first frame to the last.

    Parameters
    ----------
    size
        (width, height) that frames are fitted inside, or fill exactly with `stretch`.
    start, end
        Seconds from the video's first frame; `end` is exclusive. A span of under `n` frames repeats some.
    decoder
        "pyav", or "decord", whose frames are checked against PyAV's.
    """
    if not isinstance(n, int | np.integer) or not 1 <= n <= 10**6:
        raise KitError(f"Cannot sample {n!r} frames of {video}. Ask for a whole number from 1 to a million.")
    if decoder not in ("pyav", "decord"):
        raise KitError(f"There is no decoder called {decoder!r}. Use pyav or decord.")
    video = anchored(video, resolves=False)
    frames = _stacked(_pick(video, lambda source: np.linspace(*_ends(source, start, end), n), size, stretch))
    if decoder == "decord":
        return Frames(decord_pixels(read_source(video), frames.times, frames.pixels), frames.times)
    return frames


def frames_at(video: str | Path, times: Times, size: Size | None = None, *, whole: bool = False) -> Frames:
    """The frame on screen at each instant, in the order asked. The last frame is held past the end.

    `whole` does `check_whole` in the same decode.
    """
    if not len(times) or np.isnan(times).any():
        raise KitError(f"Cannot read frames of {video}: give at least one time, and only numbers.")
    return _stacked(_pick(video, lambda _: times, size, False, whole))


def stretched_at(video: str | Path, times: Times, size: Size) -> list[Pixels]:
    """`frames_at`, filling `size`, and without the copy into one array, which is slow for large frames."""
    return [pixels for _, pixels in _pick(video, lambda _: times, size, True)]


def stills(video: str | Path, times: Times) -> list[Callable[[Size], Pixels]]:
    """For each instant, in rising order, a function that gives the frame then on screen at any size.

    It does `check_whole`. Only a frame that is asked for is converted to RGB, which is half the cost of decoding.
    """
    source, held, last = read_source(video), list[VideoFrame](), None
    with _cores:
        for time, frame in _decode_checked(source):
            while last and len(held) < len(times) and times[len(held)] < time - SLACK:
                held.append(last)
            last = frame
    assert last
    held += [last] * (len(times) - len(held))
    scaler = VideoReformatter()
    return [partial(source.display.show, frame, scaler=scaler) for frame in held]


def last_frame(video: str | Path, end: float | None = None, size: Size | None = None) -> Pixels:
    """The last frame before `end`."""
    return _pick(video, lambda source: _ends(source, None, end)[1:], size, False)[0][1]


def iter_frames(
    video: str | Path,
    size: Size | None = None,
    start: float | None = None,
    end: float | None = None,
    *,
    stretch: bool = False,
) -> Iterator[tuple[float, Pixels]]:
    """Every frame from `start` up to `end`, with its time, one at a time."""
    source, scaler = read_source(video), VideoReformatter()
    size = _output_size(source, size, stretch)
    for time, frame in _decode_span(source, start or 0, math.inf if end is None else end):
        yield time, source.display.show(frame, size, scaler)


def frames_to_judge(
    video: str | Path, size: Size, span: tuple[float, float] | None = None, early: Early = None
) -> Iterator[tuple[float, Pixels]]:
    """Every frame with its time, at this size. Without a span, it also does `check_whole`."""
    source, scalers = read_source(video), defaultdict[int, VideoReformatter](VideoReformatter)  # one for each thread
    decoded = _decode_span(source, *span) if span else _decode_checked(source)

    def scale(frame: VideoFrame, size: Size) -> Pixels:
        return source.display.shrink(frame, size, scalers[get_ident()])

    return read_ahead(decoded, scale, size, early)


def _decode_span(source: Source, start: float, end: float) -> Iterator[tuple[float, VideoFrame]]:
    before_the_end = takewhile(lambda timed: timed[0] < end - SLACK, decode_from(source, start))
    return (timed for timed in before_the_end if timed[0] >= start - SLACK)


def read_ahead[Frame](
    timed: Iterator[tuple[float, Frame]], scale: Callable[[Frame, Size], Pixels], size: Size, early: Early = None
) -> Iterator[tuple[float, Pixels]]:
    """The frames at this size. A spare core decodes and scales the next ones while the caller works on these.

    It leaves the scaling of the very next batch to the caller, so that neither core waits for the other. `early` is
    called with each frame that it does scale, and can do some more of the caller's work.
    """
    if not has_spare_cores():
        yield from ((time, scale(frame, size)) for time, frame in timed)
        return
    pool, taken = ThreadPoolExecutor(1), 0

    def read(batch: int) -> tuple[Found, deque[tuple[float, Frame]]]:
        scaled, left = Found(), deque(islice(timed, BATCH))
        while left and batch > taken:
            time, frame = left.popleft()
            scaled.append((time, pixels := scale(frame, size)))
            if early:
                early(pixels)
        return scaled, left

    try:
        batches = 2 + min(READ_AHEAD_BYTES // (BATCH * size[0] * size[1] * 3), 32)
        coming = deque(pool.submit(read, batch) for batch in range(batches))
        while True:
            scaled, left = coming.popleft().result()
            taken += 1
            if not (scaled or left):
                return
            coming.append(pool.submit(read, taken + len(coming)))
            yield from scaled
            yield from ((time, scale(frame, size)) for time, frame in left)
    finally:
        pool.shutdown(cancel_futures=True)


def all_frames(video: str | Path) -> Pixels:
    return _stacked(_pick(video, all_times, None, False, whole=True)).pixels


def check_whole(video: str | Path) -> None:
    """Raise KitError unless every frame decodes. For downloads, before they are stored."""
    with _cores:
        deque(_decode_checked(read_source(video)), 0)


def _decode_checked(source: Source) -> Iterator[tuple[float, VideoFrame]]:
    reached = -1.0
    for reached, frame in decode_all(source.path, source.reorder_depth):
        if frame.is_corrupt:
            raise unreadable(source.path, f"the frame at {reached:.2f} s is damaged")
        yield reached, frame
    if reached < source.last - SLACK:
        raise unreadable(source.path, f"it stops decoding at {reached:.2f} of {source.duration:.2f} s")


def span_ends(video: str | Path, start: float | None = None, end: float | None = None) -> tuple[float, float]:
    """The times of a span's first and last frames."""
    try:
        return _ends(read_source(video), start, end)
    except CannotSeek:
        return _ends(read_source(video, seek=False), start, end)


def _ends(source: Source, start: float | None, end: float | None) -> tuple[float, float]:
    start, end = start or 0.0, math.inf if end is None else end
    if not 0 <= start < min(end - SLACK, source.duration):
        until = "its end" if end == math.inf else f"{end:g} s"
        raise KitError(
            f"{source.path} has no frame from {start:g} s to {until}: it lasts {source.duration:.2f} s. "
            "Give a start and an end inside the video."
        )
    first, last = 0.0, source.last
    if end - SLACK <= last:
        last = max((time for time in times_near(source, end - 2 * SLACK) if time < end - SLACK), default=0.0)
    if start:
        first = next((time for time in times_near(source, start - SLACK) if time >= start - SLACK), last)
    return min(first, last), last  # where no frame begins in the span, one is still on screen


def _output_size(source: Source, size: Size | None, stretch: bool) -> Size:
    if size is None:
        return source.display.size
    if np.shape(size) != (2,) or not all(1 <= side <= 16384 for side in size):
        raise KitError(f"Cannot scale {source.path} to {size!r}. Give (width, height), from 1 to 16384.")
    return (int(size[0]), int(size[1])) if stretch else fit(source.display.size, size)


def _pick(
    video: str | Path, choose: Callable[[Source], Times], size: Size | None, stretch: bool, whole: bool = False
) -> Found:
    def read(source: Source) -> Found:
        instants, shape = np.asarray(choose(source), float), _output_size(source, size, stretch)
        if len(instants) * shape[0] * shape[1] * 3 > MAX_BYTES:
            raise KitError(
                f"{len(instants)} frames of {video} at {shape[0]}×{shape[1]} would take over 4 GB. "
                "Ask for fewer frames or a smaller size."
            )
        ordered, places = np.unique(instants, return_inverse=True)
        with _cores:
            if whole or source.times:
                found = _scan_frames(source, ordered.tolist(), shape, whole)
            else:
                found = seek_frames(source, ordered.tolist(), shape)
        return [found[place] for place in places]

    try:
        return read(read_source(video))
    except CannotSeek:
        return read(read_source(video, seek=False))


def _stacked(found: Found) -> Frames:
    return Frames(np.stack([pixels for _, pixels in found]), np.array([time for time, _ in found]))


def _scan_frames(source: Source, instants: Sequence[float], size: Size, whole: bool) -> Found:
    """`seek_frames`, decoding from the front."""
    times, scaler = all_times(source), VideoReformatter()
    copies = np.bincount(np.maximum(np.searchsorted(times, np.add(instants, SLACK), "right") - 1, 0))
    decoded = _decode_checked(source) if whole else decode_all(source.path, source.reorder_depth)
    found = []
    for count, due, (time, frame) in zip(copies, times, decoded, strict=False):
        if abs(time - due) > SLACK:
            break
        if count:
            found += [(time, source.display.show(frame, size, scaler))] * count
    if whole:
        deque(decoded, 0)
    if len(found) < len(instants):
        raise unreadable(source.path, "it changed while it was read") if source.times else CannotSeek
    return found
