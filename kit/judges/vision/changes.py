"""What a frame adds to a picture, once drift, zoom and compression are set aside."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from kit.media.picture import Pixels

SIZE = (640, 360)
STEP = 48  # of 255: more than compression or a colour cast moves a blurred pixel
MATCHES = 12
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
    for motion in _drifts(given, seen) if change.sum() > SPECK else ():
        moved = cv2.warpAffine(given, motion, SIZE, borderMode=cv2.BORDER_REPLICATE)
        change = min(change, _change(seen, moved), key=np.count_nonzero)
        if change.sum() <= SPECK:
            break
    if change.sum() <= SPECK:
        return None
    x, y, width, height = cv2.boundingRect(change.astype(np.uint8))
    across, down, margin = frame.shape[1] / SIZE[0], frame.shape[0] / SIZE[1], 8
    rows = slice(round(max(y - margin, 0) * down), round((y + height + margin) * down))
    return frame[rows, round(max(x - margin, 0) * across) : round((x + width + margin) * across)]


def _drifts(given: NDArray[Any], seen: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Guesses at the zoom, stretch and shift that carry the picture onto the frame; none if the frame lacks it."""
    before, after = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (given, seen))
    (points, marks), (found, signs) = (cv2.SIFT.create(2000).detectAndCompute(image, None) for image in (before, after))
    if min(len(points), len(found)) < MATCHES:
        return
    # A grid repeats itself, so keep only features with no close second.
    nearest = cv2.BFMatcher().knnMatch(marks, signs, k=2)
    pairs = [
        (points[best.queryIdx].pt, found[best.trainIdx].pt)
        for best, second in nearest
        if best.distance < 0.7 * second.distance
    ]
    if len(pairs) < MATCHES:
        return
    source, target = np.array(pairs).transpose(1, 0, 2).copy()
    for fit in (cv2.estimateAffinePartial2D, cv2.estimateAffine2D):
        if (motion := fit(source, target, ransacReprojThreshold=1.5)[0]) is not None:
            yield motion
            with suppress(cv2.error):  # the features may all lie in the text, so refine over every pixel
                stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-4)
                back = cv2.invertAffineTransform(motion).astype(np.float32)
                yield cv2.invertAffineTransform(cv2.findTransformECC(after, before, back, cv2.MOTION_AFFINE, stop)[1])
