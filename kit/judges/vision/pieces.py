"""Finding pieces in one aligned frame: a plain piece by its colour, and a sprite by its whole appearance.

Pieces are measured in pixels of the item's picture. Frames and masks are a smaller copy of that, by `scale`.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kit.common.opencv import cv2
from kit.judges.vision import colours
from kit.judges.vision.masks import Array, equal, grown, square

Point = tuple[float, float]
SPECK = 0.16  # of a piece's area: a smaller patch of its colour is noise
Window = tuple[slice, slice]


@dataclass(frozen=True)
class Piece:
    name: str
    start: Point
    size: Point  # width, height
    area: float
    colour: tuple[float, float, float]

    @property
    def side(self) -> float:
        return min(self.size)


@dataclass(frozen=True)
class Blob:
    centre: Point
    area: float  # as a share of the piece's
    tilt: float = 0  # of its long axis, in radians; positive if the right end is lower


Blobs = tuple[tuple[Blob, ...], ...]  # for each piece, largest first


def window(centre: Point, size: Any, scale: Point) -> Window:
    (across, down), (x, y), (width, height) = scale, centre, size
    left, top = (x - width / 2) * across, (y - height / 2) * down
    rows = slice(max(0, round(top)), max(0, round(top + height * down)) + 1)
    return rows, slice(max(0, round(left)), max(0, round(left + width * across)) + 1)


class ByColour:
    """Each piece has a colour of its own, and may change its shape. `trail` is the opacity of any that it leaves."""

    def __init__(self, pieces: Sequence[Piece], scenery: Array, scale: Point, trail: float = 0) -> None:
        self.pieces, self._scenery, self._scale, self._trail = pieces, scenery, scale, trail
        self._unit = min(piece.side for piece in pieces) * scale[0]
        self._labels = colours.labels([piece.colour for piece in pieces], scenery, trail)
        # Where the scenery has a piece's own colour, that piece cannot be seen.
        alike = colours.labelled(scenery, self._labels)
        self._visible = [~grown(equal(alike, number + 1), 1 + 0.1 * self._unit) for number in range(len(pieces))]
        # Each piece's label where it can be seen, and 255, which no piece has, elsewhere.
        self._sought = [~visible | (number + 1) for number, visible in enumerate(self._visible)]

    def moving(self, seen: Array) -> Array:
        return grown(colours.labelled(seen, self._labels), 2 + 0.1 * self._unit)

    def is_hidden(self, index: int, centre: Point) -> bool:
        """Whether most of the piece would be lost against the scenery here."""
        return bool(self._visible[index][window(centre, self.pieces[index].size, self._scale)].mean() < 150)

    def tuned(self, seen: Array) -> ByColour:
        """For one clip, whose first frame may give each piece another shade."""
        usual = np.array([piece.colour for piece in self.pieces])
        shades = usual.copy()
        for index, piece in enumerate(self.pieces):
            inside = window(piece.start, np.multiply(piece.size, 0.6), self._scale)
            if len(pixels := seen[inside].reshape(-1, 3)):
                then, behind, *now = colours.hues(np.vstack([usual[index], self._scenery[inside][0, 0], pixels]))
                gaps = np.linalg.norm(now - then, axis=1)
                chosen = gaps.argsort()[len(gaps) // 4]  # not a highlight, or a mark on the piece
                if colours.SAME / 2 < gaps[chosen] < min(2 * colours.FURTHEST, 1.3 * math.dist(now[chosen], behind)):
                    shades[index] = pixels[chosen]
        if (shades == usual).all():
            return self
        tuned = copy.copy(self)
        tuned._labels = colours.labels(list(shades), self._scenery, self._trail)
        return tuned

    def find(self, seen: Array, covered: Array) -> tuple[Blobs, Array]:
        """The pieces, and a mask of all that looks like one."""
        labels = colours.labelled(seen, self._labels) & covered
        return tuple(self._blobs(labels, index) for index in range(len(self.pieces))), labels

    def _blobs(self, labels: Array, index: int) -> tuple[Blob, ...]:
        piece, (across, down) = self.pieces[index], self._scale
        mask: Array = equal(labels, self._sought[index])
        left, top, width, height = cv2.boundingRect(mask)
        if not width:
            return ()
        mask, whole = mask[top : top + height, left : left + width], piece.area * across * down
        bodies = [mask]
        if width > 1.5 * piece.size[0] * across or height > 1.5 * piece.size[1] * down:  # else it is one body
            # Opening drops the thin seam of a third hue where two colours meet. Near patches are one body.
            mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, square(3)) if piece.side * across > 7 else mask
            joined = grown(mask, 0.2 * piece.side * across)
            count, numbers = cv2.connectedComponents(joined, ltype=cv2.CV_16U)  # 32 bits would wake OpenCV's threads
            areas = np.bincount(numbers[mask > 0].astype(int), minlength=count)
            largest = (number for number in np.argsort(-areas)[:4].tolist() if areas[number] >= SPECK * whole)
            bodies = [mask & equal(numbers, number) for number in largest]
        blobs = []
        for sums in (cv2.moments(body, True) for body in bodies):
            if (area := sums["m00"]) >= SPECK * whole:
                centre = (left + 0.5 + sums["m10"] / area) / across, (top + 0.5 + sums["m01"] / area) / down
                blobs.append(Blob(centre, area / whole, math.atan2(2 * sums["mu11"], sums["mu20"] - sums["mu02"]) / 2))
        return tuple(blobs)


def _soft(image: Array) -> Array:
    """Blurred, so that a sprite still fits when it is blurred, a pixel off, or moving its limbs."""
    return cv2.GaussianBlur(image.astype(np.float32), (5, 5), 1.1)


def _energy(image: Array) -> Array:
    return cv2.transform(image * image, np.ones((1, 3), np.float32))


@dataclass(frozen=True)
class _Pose:
    """A sprite turned one way. `weights` mask it, and add up to 1."""

    pixels: Array
    weights: Array

    def misfit(self, image: Array) -> Array:
        """The mean squared difference from the image, at each place where the sprite fits inside it."""
        weighted = self.pixels * self.weights[..., None]
        alike = cv2.matchTemplate(image, weighted, cv2.TM_CCORR)
        return np.asarray(self.mean(_energy(image)) - 2 * alike + (weighted * self.pixels).sum())

    def mean(self, image: Array) -> Array:
        return cv2.matchTemplate(image, self.weights, cv2.TM_CCORR)


class ByAppearance:
    """A sprite is wherever drawing it on the scenery explains the frame better than the bare scenery does.

    `shapes` mask each piece in the picture. A sprite may be mirrored or turned, as generators make it face its way.
    """

    FAINTEST = 0.2  # of its usual contrast with the floor: against scenery that is more like it, it is hidden

    def __init__(
        self, pieces: Sequence[Piece], picture: Array, scenery: Array, scale: Point, shapes: Sequence[Array]
    ) -> None:
        self.pieces, self._scale = pieces, scale
        self._reach = reach = math.ceil(max(max(piece.size) for piece in pieces) * scale[0] / 2)
        self._scenery, drawn = self._padded(_soft(scenery)), self._padded(_soft(picture))
        self._poses, self._offsets, self._contrasts, self._usual = [], [], [], []
        for piece, shape in zip(pieces, shapes, strict=True):
            x, y = (int(part) for part in np.multiply(piece.start, scale))
            inside = np.s_[y : y + 2 * reach + 1, x : x + 2 * reach + 1]
            weights = self._padded(cv2.resize(shape, picture.shape[1::-1], interpolation=cv2.INTER_AREA))[inside]
            upright = drawn[inside], (weights / weights.sum()).astype(np.float32)
            turns = (lambda image: image, np.fliplr, *(lambda image, k=k: np.rot90(image, k) for k in (1, 2, 3)))
            poses = [_Pose(*(np.ascontiguousarray(turn(image)) for image in upright)) for turn in turns]
            self._poses.append(poses)
            self._offsets.append(np.multiply(piece.start, scale) - (x, y))
            self._contrasts.append(contrast := poses[0].misfit(self._scenery))
            self._usual.append(float(contrast[y, x]))

    def _padded(self, image: Array) -> Array:
        margin = self._reach
        return cv2.copyMakeBorder(image, margin, margin, margin, margin, cv2.BORDER_REPLICATE)

    moving = None

    def tuned(self, seen: Array) -> ByAppearance:
        return self

    def is_hidden(self, index: int, centre: Point) -> bool:
        contrast = self._contrasts[index][window(centre, (0, 0), self._scale)]
        return bool(contrast.size and contrast.mean() < 2 * self.FAINTEST * self._usual[index])

    def find(self, seen: Array, covered: Array) -> tuple[Blobs, Array]:
        """The best fit is taken out of the frame, and then the next, so that no sprite is found inside another."""
        frame, side = self._padded(_soft(seen)), 2 * self._reach + 1
        cv2.copyTo(self._scenery, self._padded(~covered), frame)
        found: list[list[Blob]] = [[] for _ in self.pieces]
        taken = np.zeros(frame.shape[:2], np.uint8)
        for _ in range(2 * len(self.pieces) + 1):
            change = _energy(frame - self._scenery)
            fits = [fit for index in range(len(self.pieces)) if (fit := self._best_fit(index, frame, change))]
            if not fits:
                break
            explained, index, pose, (x, y), opacity = max(fits, key=lambda fit: fit[0])
            centre = (self._offsets[index] + (x, y)) / self._scale
            # A second find beside the first is a limb, and a poor one is some other change to the board.
            is_apart = all(math.dist(centre, blob.centre) > self.pieces[index].side for blob in found[index])
            if not found[index] or (is_apart and explained > 0.6):
                found[index].append(Blob((centre[0], centre[1]), min(opacity, 1)))
            inside, shape = np.s_[y : y + side, x : x + side], grown(pose.weights, 1)
            cv2.copyTo(self._scenery[inside], shape, frame[inside])
            taken[inside] |= shape
        return tuple(map(tuple, found)), taken[self._reach : -self._reach, self._reach : -self._reach]

    def _best_fit(
        self, index: int, frame: Array, change: Array
    ) -> tuple[float, int, _Pose, tuple[int, int], float] | None:
        """The share of the change that it explains, the piece, its pose, its place and its opacity."""
        side, upright, usual = 2 * self._reach + 1, self._poses[index][0], self._usual[index]
        # A sprite at half its opacity makes a quarter of its change, and the square around it holds at least that.
        most = cv2.boxFilter(change, -1, (side, side), normalize=False) * upright.weights.max()
        floor = np.maximum(self._contrasts[index], self.FAINTEST * usual) / 4
        places = most[self._reach : -self._reach, self._reach : -self._reach] > floor
        left, top, width, height = cv2.boundingRect(places.view(np.uint8))
        if not width:
            return None
        around, best = np.s_[top : top + height + side - 1, left : left + width + side - 1], None
        for pose in self._poses[index]:
            bare, misfit = pose.mean(change[around]), pose.misfit(frame[around])
            contrast = self._contrasts[index][top : top + height, left : left + width]
            gain = np.where(contrast > self.FAINTEST * usual, bare - misfit, 0)
            x, y = cv2.minMaxLoc(gain)[3]
            explained = float(gain[y, x] / (bare[y, x] + 1))
            if gain[y, x] > 0.1 * contrast[y, x] and explained > (best[0] + 0.1 if best else 0.3):
                best = explained, index, pose, (left + x, top + y), float(gain[y, x] / contrast[y, x] + 1) / 2
            if explained > 0.8:
                break
        return best
