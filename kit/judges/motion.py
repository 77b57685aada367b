"""`motion`: does the clip move where and when the gold clip does?

The masks and four metrics are Physics-IQ's (Motamed et al., 2025, arXiv:2501.09038). The score pools
spatiotemporal IoU over all frames, since the published mean over frames pays a still clip for each frame
in which the gold clip is still too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from kit.clips import Clip
from kit.errors import KitError
from kit.files import Version, file_version
from kit.items import CANVAS, Span
from kit.judges.context import Context
from kit.judges.verdict import Verdict
from kit.media.frames import probe, span_ends, stretched_at
from kit.media.picture import Pixels, Size, fit
from kit.tracks.prediction import Event

FPS = 8  # the lowest of Physics-IQ's rates, so no model is scored on repeated frames
WINDOW_SECONDS = 5
RIGHT_ALONE = 0.5  # the score from which a clip counts as rendering the gold future
RIGHT_WITH_TWIN = 0.25  # below this it is still or unrelated, whichever twin is nearer

Masks = NDArray[np.bool_]  # (frames, height, width)


@dataclass(frozen=True)
class Motion:
    """A video's frames and motion masks, at a quarter of the size at which the masks were made."""

    frames: Pixels
    masks: Masks


def judge(clip: Clip, event: Event, context: Context) -> Verdict:
    shape = probe(event.gold.video)
    size = min((shape.width, shape.height), fit((shape.width, shape.height), CANVAS))
    first, _ = span_ends(event.gold.video, event.gold.start, event.gold.end)
    seconds = min(WINDOW_SECONDS, shape.duration - first, (event.gold.end or math.inf) - first)
    count = max(1, math.ceil(seconds * FPS - 0.01))
    gold = _filmed(event.gold, size, count)
    if not gold.masks.any():
        raise KitError(
            f"Nothing moves in {event.gold.video} from {first:.2f} s to {first + seconds:.2f} s, so `motion` "
            f"cannot score {event.id}. Move its inflection point, or judge it with the method `paper`."
        )
    made = motion_of(_scene(clip.video, gold.frames[0], size, count))
    score = iou(made.masks, gold.masks)
    columns: dict[str, float | str | None] = {**metrics(made, gold), "right": float(score >= RIGHT_ALONE)}
    reason = f"Motion overlaps the gold clip's by {score:.2f}" if made.masks.any() else "Nothing moves in the clip"
    if event.twin_gold:
        twin = iou(made.masks, _filmed(event.twin_gold, size, count).masks)
        columns["right"] = float(score > twin and score >= RIGHT_WITH_TWIN)
        reason += f", and the twin's by {twin:.2f}" if made.masks.any() else ""
    if event.second_take:
        again = metrics(_filmed(event.second_take, size, count), gold)
        columns |= {f"take2_{name}": value for name, value in again.items()}
    return Verdict(round(score, 4), f"{reason}.", columns)


def motion_of(frames: Sequence[Pixels]) -> Motion:
    """A pixel moves if it differs from a running background by more than 10 grey levels."""
    count, (height, width, _) = len(frames), frames[0].shape
    small = (max(1, width // 4), max(1, height // 4))
    square, masks = np.ones((5, 5), np.uint8), np.zeros((count, *small[::-1]), bool)
    for index, frame in enumerate(frames):
        grey = cv2.GaussianBlur(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (5, 5), 0)
        if index == 0:
            background = grey.astype(np.float32)
        cv2.accumulateWeighted(grey, background, 0.3)
        _, mask = cv2.threshold(cv2.absdiff(grey, cv2.convertScaleAbs(background)), 10, 255, cv2.THRESH_BINARY)
        mask = cv2.morphologyEx(cv2.morphologyEx(mask, cv2.MORPH_OPEN, square), cv2.MORPH_CLOSE, square)
        masks[index] = cv2.resize(mask, small) > 127
    return Motion(np.stack([cv2.resize(frame, small) for frame in frames]), masks)


def iou(a: Masks, b: Masks) -> float:
    """Two empty masks agree fully."""
    union = np.count_nonzero(a | b)
    return float(np.count_nonzero(a & b) / union) if union else 1.0


def metrics(made: Motion, gold: Motion) -> dict[str, float]:
    """Physics-IQ's four, as published."""
    a, b = made.masks.sum(axis=0, dtype=np.uint16), gold.masks.sum(axis=0, dtype=np.uint16)
    values = {
        "spatial_iou": iou(a > 0, b > 0),
        "spatiotemporal_iou": np.mean([iou(*pair) for pair in zip(made.masks, gold.masks, strict=True)]),
        "weighted_spatial_iou": np.minimum(a, b).sum() / np.maximum(a, b).sum(),
        "mse": _squared_error(made.frames, gold.frames),
    }
    return {name: round(float(value), 6) for name, value in values.items()}


def _squared_error(a: Pixels, b: Pixels) -> float:
    return cv2.norm(a.ravel(), b.ravel(), cv2.NORM_L2SQR) / a.size / 255**2


def _filmed(span: Span, size: Size, count: int) -> Motion:
    probe(span.video)  # refuses a missing file
    return _filmed_once(span, size, count, file_version(Path(span.video)))


@lru_cache(maxsize=16)  # at most 10 MB each
def _filmed_once(span: Span, size: Size, count: int, _version: Version) -> Motion:
    first, last = span_ends(span.video, span.start, span.end)
    instants = np.minimum(first + np.arange(count) / FPS, last)
    return motion_of(stretched_at(span.video, instants, size))


def _scene(clip: Path, opening: Pixels, size: Size, count: int) -> list[Pixels]:
    """The clip's frames at the gold clip's size, without the bars that the generator was given."""
    info = probe(clip)
    shape = (info.width, info.height)
    # The size to which the whole frame must be stretched, if the scene at its centre is to measure `size`.
    whole, canvas, padded = size, _around(size, CANVAS), _around(size, shape)
    likely = min((whole, canvas), key=lambda s: abs(math.log(s[0] / s[1] * shape[1] / shape[0])))

    def read(outer: Size, frames: int) -> list[Pixels]:
        left, top = (outer[0] - size[0]) // 2, (outer[1] - size[1]) // 2
        inside = np.s_[top : top + size[1], left : left + size[0]]
        return [frame[inside] for frame in stretched_at(clip, np.arange(frames) / FPS, outer)]

    def misfit(outer: Size) -> float:
        start = np.asarray(cv2.resize(read(outer, 1)[0], opening.shape[1::-1]), np.uint8)
        return _squared_error(start, opening) * (1 if outer == likely else 2)

    # Models stretch and crop to the sizes they support, so the first frame decides, if it does so clearly.
    layouts = list(dict.fromkeys([likely, whole, canvas, padded]))
    return read(min(layouts, key=misfit) if len(layouts) > 1 else likely, count)


def _around(size: Size, shape: Size) -> Size:
    """The smallest box of this shape that holds `size`."""
    scale = max(size[0] / shape[0], size[1] / shape[1])
    return round(shape[0] * scale), round(shape[1] * scale)
