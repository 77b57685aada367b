"""Where a puzzle's pieces may go: from a mask, or from the colours at a few points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import ndimage

from kit.common.opencv import cv2
from kit.errors import KitError
from kit.judges.vision.masks import Array, above, equal, square, without
from kit.judges.vision.pieces import Point
from kit.judges.vision.things import around, colour_at
from kit.media.images import read_image
from kit.media.picture import Size

LINE_CONTRASTS = (20, 30, 45, 68, 100, 255)  # of 255


@dataclass(frozen=True, eq=False)
class Floor:
    """Where a piece's centre may be. `scale` is its cells to a pixel of the picture."""

    is_open: Array
    scale: float

    @cached_property
    def _nearest_open(self) -> Array:
        return np.asarray(
            ndimage.distance_transform_edt(self.is_open == 0, return_distances=False, return_indices=True)
        )

    def onto(self, points: Array) -> Array:
        """Each point, or for one that is in a wall, the nearest that is on the floor."""
        rows, columns = self.cells(points)
        nearest = (self._nearest_open[::-1, rows, columns].T + 0.5) / self.scale
        return np.where(self.is_open[rows, columns, None] > 0, points, nearest)

    def cells(self, points: Array | Point) -> tuple[Array, Array]:
        """Rows and columns."""
        x, y = (np.multiply(points, self.scale).astype(int).clip(0, np.subtract(self.is_open.shape[::-1], 1))).T
        return y, x

    def joins(self, first: Point, second: Point, within: float) -> bool:
        """Whether a route leads from one to the other that strays no further than `within` from the box around them."""
        corners = np.array([np.minimum(first, second) - within, np.maximum(first, second) + within])
        (top, bottom), (left, right) = self.cells(corners)
        regions = cv2.connectedComponents(self.is_open[top : bottom + 1, left : right + 1], connectivity=4)[1]
        rows, columns = self.cells(np.array([first, second]))
        a, b = regions[rows - top, columns - left]
        return bool(a and a == b)


def read_mask(path: Path, size: Size) -> Array:
    """Where a mask image is white. A transparent ground is the opposite of what is drawn on it."""
    on_white, on_black = (np.asarray(read_image(path, ground).convert("L")) > 127 for ground in ("white", "black"))
    height, width = on_white.shape
    if abs(width / height * size[1] / size[0] - 1) > 0.02:
        raise KitError(
            f"the mask {path.name} is {width}×{height}, which is not the shape of the picture, {size[0]}×{size[1]}. "
            "Save it at the picture's size."
        )
    if not (is_open := on_black if on_black.any() else on_white).any():
        raise KitError(f"the mask {path.name} has no white. Paint it white where a piece may go.")
    return is_open.view(np.uint8) * 255


def floor_colour(picture: Array, point: Array, known: Array) -> Array:
    """For a point on a piece or on the target, the colour around that."""
    if not known[around(point)].all():
        return colour_at(picture, point)
    parts = cv2.connectedComponents(known)[1]
    part = equal(parts, int(parts[around(point)].max()))
    ring = picture[cv2.dilate(part, square(3)) > known]
    colour = np.median(ring, axis=0)
    if (abs(ring - colour).max(axis=1) < 40).mean() < 0.7:
        raise KitError("`floor` is on a piece or on the target. Give a point where the bare floor shows.")
    return np.asarray(colour)


def without_texture(picture: Array, points: Array, known: Array, side: float) -> Array:
    """If the floor at these points is grass or the like, the picture smoothed, but for any strong line."""
    windows = [around(point, max(2, int(0.2 * side))) for point in points]
    samples = [picture[window][known[window] == 0] for window in windows]
    spreads = [np.median(abs(pixels - np.median(pixels, axis=0)).max(axis=1)) for pixels in samples if len(pixels)]
    if max(spreads, default=0) < 6:
        return picture
    smooth = cv2.medianBlur(picture, 2 * int(0.25 * side) + 3)
    return np.where(cv2.absdiff(picture, smooth).max(axis=2, keepdims=True) > 90, picture, smooth)


def floors_by_colour(picture: Array, shades: Sequence[Array], known: Array, side: float) -> Iterator[Array]:
    """Guesses at the floor, each more lenient than the last.

    A thin line is a wall, unless it is faint beside the other walls, or lines about as strong bar every route.
    """
    gaps = (cv2.split(cv2.absdiff(picture, np.append(shade, 0.0))) for shade in shades)
    contrast = np.minimum.reduce([cv2.max(cv2.max(red, green), blue) for red, green, blue in gaps]) & ~known
    thick = cv2.morphologyEx(contrast, cv2.MORPH_OPEN, square(2 * int(np.clip(0.1 * side, 1, 4)) + 1))
    walls, marks = (np.append(each[::3, ::3][each[::3, ::3] > 20], 20) for each in (thick, contrast))
    faint = min(100, 0.7 * np.quantile(marks, 0.9))
    for tolerance in (max(20, 0.35 * np.median(walls)), max(40, 0.6 * np.median(walls))):
        is_clear = ~above(thick, tolerance)
        for line in LINE_CONTRASTS:
            regions = cv2.connectedComponents(without(is_clear, above(contrast, line)), connectivity=4)[1]
            if len(np.unique(regions[known > 0])) == 1 or line == LINE_CONTRASTS[-1]:
                guess = is_clear & ~above(contrast, max(2.2 * line, faint, tolerance))
                yield from (_wide_enough(guess, side), guess)


def _wide_enough(floor: Array, side: float) -> Array:
    """A fleck in a texture is no wall, and a chink between two stones is no way through."""
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(~floor)
    flecks = (boxes[:, 2:4].max(axis=1) < 0.35 * side)[parts.astype(int)].view(np.uint8) * 255
    return cv2.morphologyEx(floor | flecks, cv2.MORPH_OPEN, square(2 * int(0.17 * side) + 1))
