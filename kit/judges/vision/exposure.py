"""A flash, or a shift of colour over the whole picture, is not motion. This takes it out of a clip."""

from collections.abc import Sequence

import numpy as np

from kit.common.opencv import cv2
from kit.judges.vision.masks import Array

SAMPLES = 40  # along the picture's long side
SHIFT = 2  # of 255: a frame in which most pixels are further than this from their usual value has another exposure
LEVELS = np.arange(256)


def steadied(frames: Sequence[Array]) -> list[Array]:
    """RGB frames, each with the exposure and colour that the clip usually has."""
    step = max(1, max(frames[0].shape) // SAMPLES)
    grids = [frame[step // 2 :: step, step // 2 :: step].transpose(2, 0, 1) for frame in frames]
    samples = np.array(grids, np.int16).reshape(len(frames), 3, -1)  # frame, channel, pixel
    usual = np.median(samples[:: max(1, len(frames) // 24)], axis=0).astype(np.float32)
    is_lit = usual.max(axis=0) > 20  # bars stay black, and say nothing
    if is_lit.mean() > 0.1:
        samples, usual = samples.compress(is_lit, axis=2), usual.compress(is_lit, axis=1)
    has_shifted = np.count_nonzero(abs(samples - usual) > SHIFT, axis=2).max(axis=1) > usual.shape[1] / 2
    steady = list(frames)
    for index in np.flatnonzero(has_shifted).tolist():
        own = samples[index]
        if not _shows_the_same(own, usual):  # a card, or a camera that moves
            continue
        curves = np.array([_curve(*channel) for channel in zip(own, usual, strict=True)])
        mended = np.take_along_axis(curves, own, axis=1)
        if np.median(abs(mended - usual).max(axis=0)) < 0.6 * np.median(abs(own - usual).max(axis=0)):
            steady[index] = cv2.LUT(frames[index], np.dstack(list(curves)))
    return steady


def _shows_the_same(own: Array, usual: Array) -> bool:
    a, b = (pixels - pixels.mean(axis=1, keepdims=True) for pixels in (own, usual))
    return bool((a * b).sum() > 0.5 * np.sqrt(np.square(a).sum() * np.square(b).sum()) and a.std() > 0.25 * b.std())


def _curve(own: Array, usual: Array) -> Array:
    """From each level to the usual one. Medians leave out what has moved, and a curve also undoes clipping."""
    count = min(12, len(own))
    ranks = np.linspace(0, len(own) - 1, len(own) // count * count).astype(int).reshape(count, -1)
    groups = np.argsort(own, kind="stable")[ranks]
    levels, shifts = np.median([own[groups], (usual - own)[groups]], axis=2)
    gain = float(np.clip(np.ptp(levels + shifts) / max(np.ptp(levels), 1), 0.5, 3)) if np.ptp(levels) > 20 else 1.0
    beyond = LEVELS - LEVELS.clip(levels[0], levels[-1])
    return (
        np.asarray(LEVELS + np.interp(LEVELS, levels, shifts) + (gain - 1) * beyond)
        .round()
        .clip(0, 255)
        .astype(np.uint8)
    )
