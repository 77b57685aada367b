"""Physics-IQ's own metrics, as its reference code has them: at the clip's frame rate and size, with no alignment."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, tee
from pathlib import Path

import numpy as np

from kit.clips import Clip
from kit.common.files import Version, file_version
from kit.common.opencv import cv2
from kit.items import Span
from kit.judges.vision.masks import Array, above, square
from kit.media.frames import iter_frames, probe, span_ends
from kit.media.picture import Size
from kit.suites.physics_iq import at_rate
from kit.tracks.prediction import Event

SECONDS = 5
MOVES = 10  # grey levels: a pixel that changes by more is moving
IOUS = ("spatial_iou", "spatiotemporal_iou", "weighted_spatial_iou")
Reduced = Iterable[tuple[Array, Array]]  # each frame and its mask, at a quarter of the gold clip's size


def changes(greys: Iterable[Array], side: int = 5) -> Iterator[Array]:
    """By how many grey levels each pixel is lighter than a running background, after a blur of this `side`."""
    background = None
    for frame in greys:
        grey = cv2.GaussianBlur(frame, (side, side), 0)
        background = grey.astype(np.float32) if background is None else background
        cv2.accumulateWeighted(grey, background, 0.3)
        yield cv2.subtract(grey, cv2.convertScaleAbs(background), dtype=cv2.CV_16S)


def motion_mask(change: Array, side: int = 5) -> Array:
    mask = above(cv2.convertScaleAbs(change), MOVES)
    # An opening and then a closing, with their two dilations as one.
    return cv2.erode(cv2.dilate(cv2.erode(mask, square(side)), square(2 * side - 1)), square(side))


def metrics(clip: Clip, event: Event) -> dict[str, float | str | None]:
    """The four metrics, the second take's, and the clip's Verified score. A clip that is too short gets none."""
    info, fps = probe(event.gold.video), round(clip.fps)
    first, last = span_ends(event.gold.video, event.gold.start, event.gold.end)
    count = int(min(SECONDS, last - first + 1 / info.fps) * fps + 0.01)
    if not count or clip.seconds * clip.fps < count - 0.5:
        return {}
    size = max(1, info.width // 4), max(1, info.height // 4)
    made = _reduced(islice((frame for _, frame in clip.timed_frames(clip.size)), count), None, size)
    own, rounded = _compared(made, _take(event.gold, event.gold_mask, fps, count, size))
    columns: dict[str, float | str | None] = dict(own)
    if event.second_take:
        takes = (event.gold, event.gold_mask), (event.second_take, event.second_mask)
        versions = tuple(file_version(file) for span, mask in takes for file in (span.video, mask) if file)
        again, variance = _variance(takes, fps, count, size, versions)
        columns |= {f"take2_{name}": value for name, value in again.items()}
        if event.physics_iq == "verified":
            ratios = [rounded[name] / (variance[name] + 1e-8) for name in IOUS]
            ratios.append((variance["mse"] + 1e-8) / rounded["mse"] if rounded["mse"] else 1)
            columns["physics_iq_verified"] = round(float(np.clip(ratios, 0, 1).mean()), 6)
    return columns


@lru_cache(maxsize=1024)
def _variance(
    takes: tuple[tuple[Span, Path | None], ...], fps: int, count: int, size: Size, _versions: tuple[Version, ...]
) -> tuple[dict[str, float], dict[str, float]]:
    first, second = (_take(span, mask, fps, count, size) for span, mask in takes)
    return _compared(second, first)


def _take(span: Span, mask: Path | None, fps: int, count: int, size: Size) -> Reduced:
    """From the data set's own copies at this rate. Without them, frames are blended and masks computed."""
    stored = mask and at_rate(mask, fps)
    copy = at_rate(span.video, fps)
    frames = islice((frame for _, frame in iter_frames(copy)), count) if copy else _resampled(span, fps, count)
    return _reduced(frames, (frame[..., 1] for _, frame in iter_frames(stored)) if stored else None, size)


def _resampled(span: Span, fps: int, count: int) -> Iterator[Array]:
    """`count` frames, spread evenly from the first to the last of as many seconds, each blended from its neighbours."""
    source = (frame for _, frame in iter_frames(span.video, None, span.start, span.end))
    available = max(1, round(probe(span.video).fps * count / fps))
    before = after = next(source)
    reached = 0
    for place in np.linspace(0, available - 1, count):
        while reached < math.ceil(place - 1e-9):
            before, after, reached = after, next(source, after), reached + 1
        share = float(place - reached + 1)
        yield after if share > 1 - 1e-9 else cv2.addWeighted(before, 1 - share, after, share, -0.499)  # it truncates


def _reduced(frames: Iterable[Array], masks: Iterable[Array] | None, size: Size) -> Reduced:
    if masks is None:
        frames, copies = tee(frames)
        masks = map(motion_mask, changes(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in copies))
    return ((cv2.resize(frame, size), cv2.resize(mask, size) > 127) for frame, mask in zip(frames, masks, strict=False))


def _compared(made: Reduced, gold: Reduced) -> tuple[dict[str, float], dict[str, float]]:
    """The metrics; and again from each frame's values to four decimals, as the Verified score reads them."""
    totals, per_frame = None, []
    for (frame, mask), (true_frame, true_mask) in zip(made, gold, strict=False):
        totals = np.add([mask, true_mask], 0 if totals is None else totals, dtype=np.uint16)
        per_frame.append((_iou(mask, true_mask), cv2.norm(frame, true_frame, cv2.NORM_L2SQR) / frame.size / 255**2))
    assert totals is not None
    most = totals.max(axis=0).sum()
    spatial = {
        "spatial_iou": _iou(*(totals > 0)),
        "weighted_spatial_iou": totals.min(axis=0).sum() / most if most else 1.0,
    }

    def named(values: Array) -> dict[str, float]:
        return {
            name: float(value)
            for name, value in (
                spatial | dict(zip(("spatiotemporal_iou", "mse"), values.mean(axis=0), strict=True))
            ).items()
        }

    return named(np.array(per_frame)), named(np.round(per_frame, 4))


def _iou(a: Array, b: Array) -> float:
    """Two empty masks agree fully."""
    union = np.count_nonzero(a | b)
    return float(np.count_nonzero(a & b) / union) if union else 1.0
