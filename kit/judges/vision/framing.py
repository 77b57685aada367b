"""Where a picture lies in a generator's frame. Generators stretch, crop and pad their input, and their cameras drift.

A framing is a 2×3 affine map from the picture's pixels to the frame's.
"""

import math
from collections.abc import Iterator

import numpy as np

from kit.common.opencv import cv2
from kit.items import CANVAS
from kit.judges.vision.masks import Array
from kit.media.images import halved
from kit.media.picture import Size

SKETCH = 128  # pixels on the long side of the grey copies that are aligned
SOFTEST = 8  # pixels of blur. Only a sliver of a frame asks for more, which would take minutes.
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


def _unframed_mask(mask: Array, framing: Array, size: Size) -> Array:
    return cv2.warpAffine(mask, framing, size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)


def in_view(frame: Size, framing: Array, size: Size) -> Array:
    """A mask of the part of the picture that the frame covers."""
    return _unframed_mask(np.full(frame[::-1], 255, np.uint8), framing, size)


class Sketcher:
    """Sketches of a frame, as any framing shows a picture of this `size` in it. A sketch is small, grey and soft."""

    def __init__(self, frame: Array, size: Size) -> None:
        self._size, scale = size, min(1, SKETCH / max(size))
        self._sketch_size = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
        self.small: Array = halved(frame, self._sketch_size)  # all the detail that a sketch needs
        self._grey = cv2.cvtColor(self.small, cv2.COLOR_RGB2GRAY) if frame.ndim == 3 else self.small
        self._to_small = _enlarging(np.divide(self.small.shape[1::-1], frame.shape[1::-1]))[:2]
        self._to_picture = _enlarging(np.divide(size, self._sketch_size))
        self._softened: dict[tuple[float, ...], Array] = {}

    def sketch(self, framing: Array) -> Array:
        placed = self._to_small @ _square(framing) @ self._to_picture
        sigmas = tuple((0.9 * placed.diagonal()).round(1).clip(0.1, SOFTEST).tolist())
        if sigmas not in self._softened:
            # GaussianBlur would wake OpenCV's threads, which then spin for longer than the blur takes.
            across, down = (cv2.getGaussianKernel(2 * round(2 * sigma) + 1, sigma, cv2.CV_32F) for sigma in sigmas)
            self._softened[sigmas] = cv2.sepFilter2D(self._grey, -1, across, down)
        return unframed(self._softened[sigmas], placed, self._sketch_size, exact=True)

    def watched(self, mask: Array, framing: Array) -> Array:
        """A mask of `small`, as one for a sketch. It lacks the picture's rim, into which bars bleed."""
        kept = _unframed_mask(mask, self._to_small @ _square(framing) @ self._to_picture, self._sketch_size)
        kept[:2] = kept[-2:] = kept[:, :2] = kept[:, -2:] = 0
        return kept

    def in_picture(self, mask: Array, framing: Array) -> Array:
        """A mask of `small`, in the picture's own pixels."""
        return _unframed_mask(mask, self._to_small @ _square(framing), self._size)


def sketch(picture: Array) -> Array:
    return Sketcher(picture, (picture.shape[1], picture.shape[0])).sketch(np.eye(2, 3))


def likeness(first: Array, second: Array, mask: Array) -> float:
    """Of two sketches: their correlation, lowered by any difference in contrast. 1 if they are the same."""
    if cv2.countNonZero(mask) < 0.1 * mask.size:
        return 0.0
    apart = cv2.subtract(first, second, dtype=cv2.CV_16S)
    a, b, gap = (cv2.meanStdDev(image, mask=mask)[1].item() ** 2 for image in (first, second, apart))
    return float(1 - gap / (a + b + FLAT))


def refined(
    framing: Array, expected: Array, seen: Array, mask: Array, size: Size, blur: int = 1, stride: int = 1
) -> Array:
    """A closer framing, from grey copies of a picture of this `size` and of the frame as `framing` shows it.

    Lucas-Kanade, held back wherever the picture says little. OpenCV's ECC lets stripes and bare walls slide away.
    It looks at every `stride`th pixel.
    """
    if not mask.any():
        return framing
    true, own = (cv2.boxFilter(image, cv2.CV_32F, (blur, blur)) for image in (expected, seen))
    (true_mean, true_spread), (mean, spread) = (
        np.ravel(cv2.meanStdDev(image, mask=mask)).tolist() for image in (true, own)
    )
    gain, (height, width), half = (true_spread + 1) / (spread + 1), true.shape, max(true.shape) / 2
    middle_x, middle_y, every = (width - 1) / 2, (height - 1) / 2, np.s_[::stride, ::stride]
    x = (np.arange(0, width, stride, dtype=np.float32) - middle_x) / half
    y = (np.arange(0, height, stride, dtype=np.float32)[:, None] - middle_y) / half
    is_watched = mask[every] > 0
    across, down = (cv2.Sobel(true, -1, *order, scale=1 / 8)[every] * is_watched for order in ((1, 0), (0, 1)))
    # How the picture changes with a shift across or down, a stretch across or down, and a turn.
    slopes = np.array([across, down, across * x, down * y, down * x - across * y]).reshape(5, -1)
    curvature, change = slopes @ slopes.T, np.zeros(5)
    restraint = (0.004 * curvature.trace() + 1) * np.array([0.5, 0.5, 1, 1, 2])
    inverse, nudge = np.linalg.inv(curvature + np.diag(restraint)), np.eye(2, 3)
    wanted = true[every] + (gain * mean - true_mean)
    for _ in range(8):
        moved = unframed(own, nudge * (stride, stride, 1), (len(x), len(y)), exact=True)
        errors = cv2.addWeighted(moved, gain, wanted, -1, 0).clip(-60, 60)
        change -= (step := inverse @ (slopes @ errors.ravel() + restraint * change))
        right, lower, wider, taller, turn = (change / (1, 1, half, half, half)).tolist()
        nudge = np.array(
            [
                [1 + wider, -turn, right - wider * middle_x + turn * middle_y],
                [turn, 1 + taller, lower - turn * middle_x - taller * middle_y],
            ]
        )
        if abs(step).max() < 0.08:
            break
    by = np.divide(size, (width, height))
    return np.asarray(framing @ _square(rescaled(nudge, by, by)))


def rescaled(framing: Array, picture_by: Array, frame_by: Array) -> Array:
    """The same framing, for a picture and a frame that are each larger by these factors, across and down."""
    return np.asarray((_enlarging(frame_by) @ _square(framing) @ _enlarging(1 / picture_by))[:2])


def between(framing: Array, other: Array) -> Array:
    """From the picture's pixels under one framing to where the other has them, in the same frame."""
    return np.asarray(cv2.invertAffineTransform(other) @ _square(framing))


def _square(framing: Array) -> Array:
    return np.array([*framing.tolist(), (0, 0, 1)])


def _enlarging(by: Array) -> Array:
    across, down = by.tolist()
    return np.array([(across, 0, (across - 1) / 2), (0, down, (down - 1) / 2), (0, 0, 1)])
