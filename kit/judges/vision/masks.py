"""Masks as OpenCV holds them: 255 inside and 0 outside."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kit.common.opencv import cv2

Array = NDArray[Any]


def above(image: Array, value: Any) -> Array:
    return cv2.compare(image, value, cv2.CMP_GT)


def equal(image: Array, value: Any) -> Array:
    return cv2.compare(image, value, cv2.CMP_EQ)


def without(mask: Array, *others: Array) -> Array:
    for other in others:
        mask = cv2.subtract(mask, other)
    return mask


@cache
def square(side: int) -> Array:
    return np.ones((side, side), np.uint8)


def grown(mask: Array, by: float) -> Array:
    return cv2.dilate(above(mask, 0), square(2 * round(by) + 1))
