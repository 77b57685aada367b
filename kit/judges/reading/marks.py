"""Which options a frame rings, fills, highlights, underlines or ticks. Options are lines of text, or points."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kit.common.opencv import cv2
from kit.judges.vision.masks import Array, square

SECTORS = 16  # directions around a point. A ring or a fill has pixels in most, and a passing line in under half.


def _strokes(new: Array, gap: float = 2) -> Iterator[Array]:
    """The (x, y) of the pixels of each separate mark."""
    rows, columns = np.nonzero(new)
    groups = cv2.connectedComponents(cv2.dilate(new, square(int(gap) + 1)))[1][rows, columns]
    for group in np.unique(groups):
        yield np.column_stack([columns, rows])[groups == group].astype(np.float32) + 0.5


@dataclass(frozen=True)
class Points:
    centres: Array
    radius: float  # about that of a point's own label

    def hold(self, box: Array) -> bool:
        """Whether a box of text is no more than an option's own label."""
        is_over_one = ((box[:2] <= self.centres) & (self.centres <= box[2:])).all(axis=1).any()
        return bool(is_over_one and min(box[2:] - box[:2]) < 6 * self.radius)

    def marked(self, new: Array, is_coloured: bool) -> set[int]:
        around, beside = set(), set()
        for pixels in _strokes(new):
            size = np.ptp(pixels, axis=0)
            distances = np.hypot(*(self.centres - pixels.min(axis=0) - size / 2).T)
            nearest, second = np.argsort(distances)[:2]
            # Black lines that cross at a point surround it too, so a black mark must be a whole ring or disc.
            least = 0.7 if is_coloured else 0.95
            found = {index for index, at in enumerate(self.centres) if self._surrounds(pixels - at) >= least}
            around |= {int(nearest)} if nearest in found and size.max() < 1.3 * size.min() else found
            is_tick = 0.5 * self.radius < size.min() and size.max() < 3 * self.radius
            if is_tick and distances[nearest] < min(2.5 * self.radius, distances[second] / 1.4):
                beside.add(int(nearest))
        return around or beside

    def _surrounds(self, offsets: Array) -> float:
        x, y = offsets.T / self.radius
        close = (np.hypot(x, y) > 0.3) & (np.hypot(x, y) < 2.8)
        return len(np.unique((np.arctan2(y[close], x[close]) / (2 * np.pi) * SECTORS).round() % SECTORS)) / SECTORS


@dataclass(frozen=True)
class Lines:
    boxes: Array  # each option's left, top, right and bottom
    height: float  # of one line

    def hold(self, box: Array) -> bool:
        """Whether a box of text is no more than an option's own wording, or a tick beside it."""
        is_among_them = self.boxes[0, 1] < (box[1] + box[3]) / 2 < self.boxes[-1, 3]
        return bool(is_among_them and box[0] < self.boxes[:, 2].max() and box[3] - box[1] < 2 * self.height)

    def marked(self, new: Array, is_coloured: bool) -> set[int]:
        gap = 2 if is_coloured else self.height / 2  # a black ring is broken wherever it crosses a letter
        around, under = set(), set()
        for pixels in _strokes(new, gap):
            if min(cv2.minAreaRect(pixels)[1]) < 0.33 * self.height:  # a straight stroke marks only as an underline
                under.update(self._underlined_by(pixels))
            else:
                around.update(self._marked_by(pixels, is_coloured))
        return around or under

    def _underlined_by(self, pixels: Array) -> list[int]:
        (width, height), (right, low), line = np.ptp(pixels, axis=0), pixels.max(axis=0), self.height
        below = low - self.boxes[:, 3]  # any lower, and it is the edge of the grid or the next line's top
        is_under = (-0.35 * line < below) & (below < 0.2 * line) & (right < self.boxes[:, 2] + 2 * line)
        return np.flatnonzero(is_under).tolist() if height < 0.4 * line < width / 2 else []

    def _marked_by(self, pixels: Array, is_coloured: bool) -> list[int]:
        (left, top), (right, bottom), line = pixels.min(axis=0), pixels.max(axis=0), self.height
        lefts, tops, rights, bottoms = self.boxes.T
        middles, middle = (tops + bottoms) / 2, (top + bottom) / 2
        if max(right - left, bottom - top) < 0.4 * line or left > rights.max() + 2 * line:
            return []
        is_filled = len(pixels) > 0.6 * (right - left) * (bottom - top) and right - left > line
        x, y = pixels[..., None].transpose(1, 0, 2)
        on_text = ((lefts < x) & (x < rights) & (abs(y - middles) < (bottoms - tops) / 2 - 0.1 * line)).any(axis=1)
        if not (is_coloured or is_filled) and on_text.mean() > 0.65:  # lettering that was only drawn again
            return []
        nearest = int(abs(middles - middle).argmin())
        is_centred = abs(middles[nearest] - middle) < (bottoms - tops)[nearest] / 2 - 0.15 * line
        if is_centred and bottom - top < (bottoms - tops)[nearest] + 1.7 * line:
            return [nearest]
        covered = np.flatnonzero((top < middles) & (middles < bottom)).tolist()
        is_among_them = tops[0] - line < top and bottom < bottoms[-1] + line
        return covered if is_among_them else []


def marked_options(coloured: Array, grey: Array, options: Points | Lines) -> set[int]:
    """Their indices, from masks of what is new. Working lines are mostly black, so black counts only without colour."""
    return options.marked(coloured, is_coloured=True) or options.marked(grey, is_coloured=False)
