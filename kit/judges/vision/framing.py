"""Where a picture lies in a generator's frame. Generators stretch, crop and pad their input, and their cameras drift.

A framing is a 2×3 affine map from the picture's pixels to the frame's.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from kit.items import CANVAS
from kit.judges.vision.masks import Array
from kit.media.picture import Size

SKETCH = 128  # pixels on the long side of the grey copies that are aligned
FLAT = 20  # a variance, in grey levels squared, below which a picture has no features


def usual_framings(picture: Size, frame: Size, zoom: float = 1) -> Iterator[Array]:
    """The picture, bare or with its condition's bars: fitted inside the frame, filling it, or stretched."""
    shown, framed = np.array(picture, float), np.array(frame, float)
    scales: dict[tuple[float, ...], None] = {}
    for given in (shown, np.multiply(CANVAS, (shown / CANVAS).max())):
        across, down = zoom * framed / given
        for scale in ((min(across, down),) * 2, (max(across, down),) * 2, (across, down)):
            if not any(math.dist(scale, other) < 0.004 * max(other) for other in scales):
                scales[scale] = None
    for each in scales:
        yield np.column_stack([np.diag(each), (framed - 1 - each * (shown - 1)) / 2])


def unframed(frame: Array, framing: Array, size: Size, exact: bool = False) -> Array:
    """The frame in the picture's own pixels: to the nearest one, unless `exact`."""
    (across, lean, left), (tilt, down, top) = framing.tolist()
    is_plain = (abs(across - 1) + abs(lean) + abs(tilt)) * size[0] + abs(down - 1) * size[1] < 0.6
    x, y = round(left), round(top)
    if is_plain and not exact and min(x, y) >= 0 and x + size[0] <= frame.shape[1] and y + size[1] <= frame.shape[0]:
        return frame[y : y + size[1], x : x + size[0]]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(frame, framing, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def in_view(frame: Size, framing: Array, size: Size) -> Array:
    """A mask of the part of the picture that the frame covers."""
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(np.full(frame[::-1], 255, np.uint8), framing, size, flags=flags)


def shrunk(image: Array) -> Array:
    scale = min(1, SKETCH / max(image.shape[:2]))
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    return cv2.resize(image, size)


def watched(mask: Array) -> Array:
    """The mask for a sketch, without the picture's rim, into which bars bleed."""
    small = shrunk(mask) & 128
    small[:2] = small[-2:] = small[:, :2] = small[:, -2:] = 0
    return small


def sketch(image: Array) -> Array:
    """Small, grey and soft."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image
    sigma = 0.9 * max(1, max(grey.shape) / SKETCH)
    return shrunk(cv2.GaussianBlur(grey, (2 * round(2 * sigma) + 1,) * 2, sigma))


def likeness(first: Array, second: Array, mask: Array) -> float:
    """Of two sketches: their correlation, lowered by any difference in contrast. 1 if they are the same."""
    if cv2.countNonZero(mask) < 0.1 * mask.size:
        return 0.0
    apart = cv2.subtract(first, second, dtype=cv2.CV_16S)
    a, b, gap = (cv2.meanStdDev(image, mask=mask)[1].item() ** 2 for image in (first, second, apart))
    return float(1 - gap / (a + b + FLAT))


def refined(framing: Array, expected: Array, seen: Array, mask: Array, size: Size, blur: int = 1) -> Array:
    """A closer framing, from the sketches of a picture of this `size` and of the frame as `framing` shows it.

    Lucas-Kanade, held back wherever the picture says little. OpenCV's ECC lets stripes and bare walls slide away.
    """
    if not mask.any():
        return framing
    true, own = (cv2.blur(image.astype(np.float32), (blur, blur)) for image in (expected, seen))
    (true_mean, true_spread), (mean, spread) = (
        np.ravel(cv2.meanStdDev(image, mask=mask)).tolist() for image in (true, own)
    )
    own = (own - mean) * (true_spread + 1) / (spread + 1) + true_mean
    (height, width), half = true.shape, max(true.shape) / 2
    x = (np.arange(width, dtype=np.float32) - (width - 1) / 2) / half
    y = (np.arange(height, dtype=np.float32)[:, None] - (height - 1) / 2) / half
    across, down = (cv2.Sobel(true, -1, *order, scale=1 / 8) * (mask > 0) for order in ((1, 0), (0, 1)))
    # How the picture changes with a shift across or down, a stretch across or down, and a turn.
    slopes = np.stack([across, down, across * x, down * y, down * x - across * y]).reshape(5, -1)
    curvature, change = slopes @ slopes.T, np.zeros(5)
    restraint = (0.004 * curvature.trace() + 1) * np.diag([0.5, 0.5, 1, 1, 2])
    nudge, centre = np.eye(2, 3), np.array([width - 1, height - 1]) / 2
    inverse = np.linalg.inv(curvature + restraint)
    for _ in range(8):
        errors = (unframed(own, nudge, (width, height), exact=True) - true).clip(-60, 60)
        change -= (step := inverse @ (slopes @ errors.ravel() + restraint @ change))
        linear = np.eye(2) + np.array([[change[2], -change[4]], [change[4], change[3]]]) / half
        nudge = np.column_stack([linear, centre + change[:2] - linear @ centre])
        if abs(step).max() < 0.08:
            break
    to_picture = _enlarging(np.divide(size, (width, height)))
    return np.asarray(framing @ to_picture @ np.vstack([nudge, (0, 0, 1)]) @ np.linalg.inv(to_picture))


def rescaled(framing: Array, picture_by: Array, frame_by: Array) -> Array:
    """The same framing, for a picture and a frame that are each larger by these factors, across and down."""
    return np.asarray((_enlarging(frame_by) @ np.vstack([framing, (0, 0, 1)]) @ _enlarging(1 / picture_by))[:2])


def between(framing: Array, other: Array) -> Array:
    """From the picture's pixels under one framing to where the other has them, in the same frame."""
    return np.asarray(cv2.invertAffineTransform(other) @ np.vstack([framing, (0, 0, 1)]))


def _enlarging(by: Array) -> Array:
    return np.vstack([np.column_stack([np.diag(by), (by - 1) / 2]), (0, 0, 1)])
