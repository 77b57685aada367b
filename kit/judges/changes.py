"""What a frame adds to a picture, once drift, zoom and compression are set aside."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
SIZE = (640, 360)
STEP = 48  # of 255: more than compression or a colour cast moves a blurred pixel
SPECK = 40  # pixels at SIZE: less than a letter in the question's own type


def _small(pixels: Pixels) -> NDArray[Any]:
    return cv2.resize(pixels, SIZE, interpolation=cv2.INTER_AREA)


def _change(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    gap = cv2.absdiff(cv2.GaussianBlur(first, (5, 5), 0), cv2.GaussianBlur(second, (5, 5), 0))
    red, green, blue = cv2.split(gap)
    return np.asarray(cv2.max(cv2.max(red, green), blue) > STEP)


def differs(first: Pixels, second: Pixels) -> bool:
    return bool(_change(_small(first), _small(second)).sum() > SPECK)


def changed_part(frame: Pixels, picture: Pixels) -> Pixels | None:
    """The frame cropped to where it differs from the picture, or None if it only shows that picture."""
    seen, given = _small(frame), _small(picture)
    change = _change(seen, given)
    if change.sum() > SPECK and (motion := _drift(given, seen)) is not None:
        moved = cv2.warpAffine(given, motion, SIZE, borderMode=cv2.BORDER_REPLICATE)
        change = min(change, _change(seen, moved), key=np.count_nonzero)
    if change.sum() <= SPECK:
        return None
    x, y, width, height = cv2.boundingRect(change.astype(np.uint8))
    across, down, margin = frame.shape[1] / SIZE[0], frame.shape[0] / SIZE[1], 8
    rows = slice(round(max(y - margin, 0) * down), round((y + height + margin) * down))
    return frame[rows, round(max(x - margin, 0) * across) : round((x + width + margin) * across)]


def _drift(given: NDArray[Any], seen: NDArray[Any]) -> NDArray[Any] | None:
    """The zoom, stretch and shift that carry the picture onto the frame, if the frame holds it."""
    detector = cv2.SIFT.create(600)
    (points, marks), (found, signs) = (
        detector.detectAndCompute(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), None) for image in (given, seen)
    )
    if min(len(points), len(found)) < 12:
        return None
    # A grid repeats itself, so keep only features with no close second.
    pairs = [
        best
        for best, second in cv2.BFMatcher().knnMatch(marks, signs, k=2)
        if best.distance < 0.7 * second.distance
    ]
    if len(pairs) < 12:
        return None
    source, target = (
        np.array([points[p.queryIdx].pt for p in pairs]),
        np.array([found[p.trainIdx].pt for p in pairs]),
    )
    motion: NDArray[Any] | None = cv2.estimateAffine2D(source, target, ransacReprojThreshold=1.5)[0]
    return motion
