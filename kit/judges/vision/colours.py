"""Telling a piece from the scenery by its colour, through shading, blur and a shift of shade."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from kit.common.opencv import cv2
from kit.judges.vision.masks import Array

SAME = 13  # in `hues`: nearer colours cannot be told apart
FURTHEST = 27  # and no further one is the same thing in another light


def hues(pixels: Array) -> Array:
    """Lab, in which lightness and saturation count for little beside hue, since shading and generators change them."""
    lab: Array = cv2.cvtColor(np.asarray(pixels, np.float32).reshape(-1, 1, 3) / 255, cv2.COLOR_RGB2Lab).reshape(-1, 3)
    chroma = np.hypot(lab[:, 1], lab[:, 2]).clip(1e-3)
    lab[:, 1:] *= (60 * np.tanh(chroma / 50) / chroma)[:, None]
    lab[:, 0] *= 0.4
    return np.asarray(lab)


def codes(image: Array) -> Array:
    """Each pixel's colour as one number, of 5 bits a channel."""
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2BGR555).view(np.uint16)[..., 0])


def _colour_of(code: Array) -> Array:
    return np.asarray(np.stack([code >> 10, code >> 5 & 31, code & 31], axis=-1) * 8 + 4)


@cache
def _every_hue() -> tuple[Array, Array]:
    every = hues(_colour_of(np.arange(2**15)))
    return every, np.square(every).sum(axis=1)


def distances(colours: Array) -> Array:
    """(colour, code): how far each of these colours is from every code's."""
    (every, squares), own = _every_hue(), hues(colours)
    return np.asarray(np.sqrt(abs(squares + np.square(own).sum(axis=1)[:, None] - 2 * own @ every.T)))


def palette(image: Array, most: int = 16) -> Array:
    """The image's commonest colours, each unlike the others."""
    counts = np.bincount(codes(image).ravel())
    common = np.argsort(-counts, kind="stable")[: min(400, np.count_nonzero(counts > 0.001 * counts.sum()) or 1)]
    left, chosen = _every_hue()[0][common], list[int]()
    while len(common) and len(chosen) < most:
        chosen.append(common[0])
        is_new = np.linalg.norm(left - left[0], axis=1) > 7
        common, left = common[is_new], left[is_new]
    return _colour_of(np.array(chosen))


def labels(pieces: Sequence[Any], scenery: Array, trail: float = 0) -> Array:
    """For every code, the number of the piece that has its colour, counted from 1; or 0 for the scenery.

    `trail` is the opacity of any trail that pieces leave, which is not to be taken for them.
    """
    own, others = np.array(pieces), palette(scenery)
    others = np.vstack([others, *(trail * colour + (1 - trail) * others[:3] for colour in own if trail)])
    others = others[(np.linalg.norm(hues(others)[:, None] - hues(own), axis=2) > SAME).all(axis=1)]
    to_pieces = distances(own)
    limit = distances(others).min(axis=0).clip(None, FURTHEST) if len(others) else FURTHEST
    nearest = to_pieces.min(axis=0)
    table = np.zeros(2**15, np.uint8)
    for number, to_piece in enumerate(to_pieces, 1):
        table[(to_piece == nearest) & (to_piece < limit)] = number
    return np.pad(table, (0, 2**15))  # OpenCV wants an entry for every 16-bit number


def labelled(image: Array, table: Array) -> Array:
    """Each pixel's number in a table from `labels`."""
    return cv2.LUT(codes(image), table)


def _middle(values: Array) -> Array:
    """The median along the last axis, in a fifth of `np.median`'s time."""
    return np.partition(values, half := values.shape[-1] // 2)[..., half]


def correction(seen: Array, expected: Array) -> Array:
    """The 3×4 matrix that undoes a change of brightness, contrast and cast, from (3, n) pixels of the scenery."""
    a, b = seen, expected
    for _ in range(2):  # the second time without what the generator redrew
        own, true = a - a.mean(axis=1, keepdims=True), b - b.mean(axis=1, keepdims=True)
        own_variance, true_variance = np.square(own).mean(axis=1), np.square(true).mean(axis=1)
        # Blur lowers the correlation and not the contrast, so the gain is the ratio of the spreads, if they agree.
        gain = np.sqrt((true_variance + 100) / (own_variance + 100)).clip(0.7, 1.6)
        gain = np.where((own * true).mean(axis=1) > 0.7 * np.sqrt(own_variance * true_variance), gain, 1)[:, None]
        offset = _middle(b - gain * a)[:, None].clip(-70, 70)
        errors = abs(gain * seen + offset - expected).max(axis=0)
        kept = errors <= max(30, _middle(errors))
        a, b = seen.compress(kept, axis=1), expected.compress(kept, axis=1)
    return np.hstack([np.diag(gain[:, 0]), offset])
