"""A flash, or a shift of colour over the whole picture, is not motion. This takes it out of a clip."""

from collections.abc import Sequence

import cv2
import numpy as np

from kit.judges.vision.masks import Array

SAMPLES = 40  # along the picture's long side
SHIFT = 2  # of 255: a frame in which most pixels are further than this from their usual value has another exposure
LEVELS = np.arange(256)


def steadied(frames: Sequence[Array]) -> list[Array]:
    """RGB frames, each with the exposure and colour that the clip usually has."""
    step = max(1, max(frames[0].shape) // SAMPLES)
    samples = np.array([frame[step // 2 :: step, step // 2 :: step].reshape(-1, 3) for frame in frames], np.int16)
    usual = np.median(samples[:: max(1, len(frames) // 24)], axis=0)
    is_lit = usual.max(axis=1) > 20  # bars stay black, and say nothing
    samples, usual = (samples[:, is_lit], usual[is_lit]) if is_lit.mean() > 0.1 else (samples, usual)
    has_shifted = (abs(samples - usual) > SHIFT).mean(axis=1).max(axis=1) > 0.5
    steady = list(frames)
    for index in np.flatnonzero(has_shifted).tolist():
        own = samples[index]
        if not _shows_the_same(own, usual):  # a card, or a camera that moves
            continue
        curves = np.column_stack([_curve(own[:, channel], usual[:, channel]) for channel in range(3)])
        mended = np.take_along_axis(curves, own, axis=0)
        if np.median(abs(mended - usual).max(axis=1)) < 0.6 * np.median(abs(own - usual).max(axis=1)):
            steady[index] = cv2.LUT(frames[index], curves[None])
    return steady


def _shows_the_same(own: Array, usual: Array) -> bool:
    a, b = (pixels - pixels.mean(axis=0) for pixels in (own, usual))
    return bool((a * b).sum() > 0.5 * np.sqrt(np.square(a).sum() * np.square(b).sum()) and a.std() > 0.25 * b.std())


def _curve(own: Array, usual: Array) -> Array:
    """From each level to the usual one. Medians leave out what has moved, and a curve also undoes clipping."""
    groups = np.array_split(np.argsort(own, kind="stable"), min(12, len(own)))
    levels = np.array([np.median(own[group]) for group in groups])
    shifts = np.array([np.median(usual[group] - own[group]) for group in groups])
    gain = float(np.clip(np.ptp(levels + shifts) / max(np.ptp(levels), 1), 0.5, 3)) if np.ptp(levels) > 20 else 1.0
    beyond = LEVELS - LEVELS.clip(levels[0], levels[-1])
    return (
        np.asarray(LEVELS + np.interp(LEVELS, levels, shifts) + (gain - 1) * beyond)
        .round()
        .clip(0, 255)
        .astype(np.uint8)
    )
