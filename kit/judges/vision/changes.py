"""Which pixels of an aligned frame a picture cannot account for, once wobble, blur and shade are allowed for."""

from collections.abc import Sequence

import numpy as np

from kit.common.opencv import cv2
from kit.judges.vision.masks import Array, square

# Lab, with lightness halved and strong colours drawn together, since generators change both more than they do hue.
_LEVELS = np.arange(256)
_CHROMA = 128 + 60 * np.tanh((_LEVELS - 128) / 50)
_TONES = np.dstack([_LEVELS * 50 / 255, _CHROMA, _CHROMA]).round().astype(np.uint8)
OTHER_COLOUR = 13  # in tones: yellow and orange are about 20 apart, and two shades of one yellow under 10


def tones(image: Array) -> Array:
    return cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2Lab), _TONES)


def lengths(gaps: Array) -> Array:
    """Of each pixel's difference in tones."""
    return cv2.sqrt(cv2.transform(cv2.multiply(gaps, gaps, dtype=cv2.CV_32F), np.ones((1, 3))))


class Nearby:
    """The range of tones that any of these pictures has within `reach` pixels of each place."""

    def __init__(self, pictures: Sequence[Array], reach: int) -> None:
        self._lowest = cv2.erode(np.minimum.reduce(pictures), square(2 * reach + 1))
        self._highest = cv2.dilate(np.maximum.reduce(pictures), square(2 * reach + 1))

    def gaps(self, seen: Array) -> Array:
        """How far each tone of each pixel lies outside that range."""
        return cv2.max(cv2.subtract(seen, self._highest), cv2.subtract(self._lowest, seen))

    def distance(self, seen: Array) -> Array:
        return lengths(self.gaps(seen))


def patches(mask: Array, least: float, joined_within: int = 1) -> Array:
    """The mask without its specks, which are groups of under `least` pixels."""
    if cv2.countNonZero(mask) < least:
        return np.zeros_like(mask)
    count, groups = cv2.connectedComponents(cv2.dilate(mask, square(2 * joined_within + 1)))
    inside, kept = mask > 0, np.zeros_like(mask)
    own = groups[inside].astype(np.intp)
    kept[inside] = (np.bincount(own, minlength=count) >= least)[own] * 255
    return kept
