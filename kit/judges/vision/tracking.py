"""Following coloured pieces through a clip, in the coordinates of the picture that it starts from.

`rules` and `outcome` share it. Lengths are pixels of that picture.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from kit.clips import Clip
from kit.judges.vision import colours, framing
from kit.judges.vision.masks import Array, equal, grown, square, without
from kit.media.images import resized
from kit.media.picture import Size

Point = tuple[float, float]
PIECE_PIXELS = 9  # frames are read at the size at which the smallest piece is this wide
SPECK = 0.16  # of a piece's area: a smaller patch of its colour is noise
SHOWN = 0.5  # the likeness from which a frame shows the picture's scene
REDRAWN = 45  # of 255: a pixel further than this from the scenery around its place has changed
UNLIKE = 70  # of 255: a frame this far from the scenery on average is a card, even if it looks alike in grey
STILL = 12  # of 255: a frame in which no pixel changes by more repeats the one before
CHANGE_CHECKS_A_SECOND = 8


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


@dataclass(frozen=True)
class Sight:
    """What one frame shows."""

    time: float
    blobs: tuple[tuple[Blob, ...], ...]  # for each piece, largest first
    shows_scene: bool  # and not a card, a fade or something else
    view: float  # the share of the stage that is in the frame
    is_changed: bool  # whether the scenery is
    is_still: bool  # whether it repeats the frame before
    to_frame: Array  # an affine map from the picture's pixels to fractions of the frame


@dataclass(frozen=True)
class _Camera:
    """Where the picture lies in one frame, and what that frame shows of it."""

    framing: Array
    covered: Array  # a mask of the part of the picture that is in the frame
    seen: Array
    bare: Array  # a mask of the scenery in view
    sketch: Array
    likeness: float
    correction: Array | None = None  # of colour
    is_faded: bool = False


class Tracker:
    """`scenery` is the `picture` without its pieces. `stage` is a mask of the part that must stay in view, and
    `ignored` of any that may change. All four may be scaled down from the picture's `size`."""

    def __init__(
        self,
        size: Size,
        picture: Array,
        scenery: Array,
        pieces: Sequence[Piece],
        stage: Array,
        ignored: Array,
        trail: float = 0,
    ) -> None:
        self.pieces, least = pieces, min(piece.side for piece in pieces)
        scale = min(1, np.clip(PIECE_PIXELS / least * max(size), 160, 480) / max(size))
        self.size = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
        self._scale = np.divide(self.size, size)
        self._scenery = resized(scenery, self.size)
        self._sketch, self._opening = framing.sketch(self._scenery), framing.sketch(resized(picture, self.size))
        self._stage, self._ignored = (
            cv2.resize(mask, self.size, interpolation=cv2.INTER_NEAREST) for mask in (stage, ignored)
        )
        self._trail = trail
        self._labels = colours.labels([piece.colour for piece in pieces], self._scenery, trail)
        self._unit = least * scale
        # Where the scenery has a piece's own colour, that piece cannot be seen.
        alike = colours.labelled(self._scenery, self._labels)
        self._visible = [~grown(equal(alike, number + 1), 1 + 0.1 * self._unit) for number in range(len(pieces))]
        wobble = square(2 * round(1 + 0.15 * self._unit) + 1)
        self._darkest = cv2.erode(self._scenery, wobble).clip(REDRAWN) - REDRAWN
        self._lightest = cv2.dilate(self._scenery, wobble).clip(0, 255 - REDRAWN) + REDRAWN

    def is_hidden(self, index: int, centre: Point) -> bool:
        """Whether most of the piece would be lost against scenery of its own colour here."""
        return bool(self._visible[index][self._window(centre, self.pieces[index].size)].mean() < 150)

    def watch(self, clip: Clip) -> list[Sight]:
        """Every frame, but for the cards and fades that a clip opens or ends on."""
        scale = max(self.size[0] / clip.size[0], self.size[1] / clip.size[1])
        sights = list(
            copy.copy(self)._sights(clip.timed_frames((round(clip.size[0] * scale), round(clip.size[1] * scale))))
        )
        shown = [index for index, sight in enumerate(sights) if sight.shows_scene]
        if not shown:
            return sights
        ending = sights[shown[-1] + 1 :]
        is_card = sum(not sight.is_still for sight in ending) <= clip.fps
        return sights[shown[0] : shown[-1] + 1 if is_card else None]

    def _sights(self, frames: Iterator[tuple[float, Array]]) -> Iterator[Sight]:
        camera, sight, last, is_tuned = None, None, None, False
        settled, searched, checked, is_changed = math.inf, -math.inf, -math.inf, False
        trodden = self._ignored.copy()  # a trail on a piece's own route is no change
        for time, frame in frames:
            if sight and last is not None and cv2.norm(frame, last, cv2.NORM_INF) <= STILL:
                yield replace(sight, time=time, is_still=True)
                continue
            seen, last = self._seen(frame, camera) if camera else frame, frame
            if not camera or abs(self._residual(seen, camera) - settled) > 0.7 + 0.1 * settled:
                camera = self._followed(frame, camera) if camera else None
                if not camera or (camera.likeness < SHOWN and (time - searched > 0.3 or (sight and sight.shows_scene))):
                    camera, searched = self._searched(frame, camera), time
                seen = self._seen(frame, camera)
                settled = self._residual(seen, camera)
                view = cv2.countNonZero(camera.covered & self._stage) / cv2.countNonZero(self._stage)
                to_frame = self._to_frame(camera, frame)
            if not is_tuned and camera.likeness >= SHOWN and not camera.is_faded:
                self._labels, is_tuned = self._tuned(seen), True
            labels = colours.labelled(seen, self._labels) & camera.covered
            blobs = tuple(self._blobs(labels, index) for index in range(len(self.pieces)))
            for piece, own in zip(self.pieces, blobs, strict=True):
                for blob in own[:1]:
                    trodden[self._window(blob.centre, np.add(piece.size, 0.9 * piece.side))] = 255
            if time - checked >= 1 / CHANGE_CHECKS_A_SECOND - 1e-3:
                is_changed, checked = self._is_changed(seen, without(camera.covered, trodden, grown(labels, 1))), time
            is_card = camera.is_faded or settled > UNLIKE
            shows_scene = not is_card and (camera.likeness >= SHOWN or (any(blobs) and self._is_in_part(seen)))
            yield (sight := Sight(time, blobs, shows_scene, view, is_changed, False, to_frame))

    # The camera

    def _seen(self, frame: Array, camera: _Camera) -> Array:
        seen = framing.unframed(frame, camera.framing, self.size)
        return seen if camera.correction is None else cv2.transform(seen, camera.correction)

    def _residual(self, seen: Array, camera: _Camera) -> float:
        return cv2.norm(seen, self._scenery, cv2.NORM_L1, camera.covered) / (3 * cv2.countNonZero(camera.covered) + 1)

    def _camera(self, frame: Array, placed: Array) -> _Camera:
        covered = framing.in_view(frame.shape[1::-1], placed, self.size)
        seen = framing.unframed(frame, placed, self.size)
        bare = covered & ~grown(colours.labelled(seen, self._labels), 2 + 0.1 * self._unit)
        sketch = framing.sketch(seen)
        likeness = framing.likeness(sketch, self._sketch, framing.shrunk(bare) & 128)
        return _Camera(placed, covered, seen, bare, sketch, likeness)

    def _refined(self, frame: Array, camera: _Camera, blurs: Sequence[int]) -> _Camera:
        for blur in blurs:
            mask = framing.shrunk(camera.bare) & 128
            placed = framing.refined(camera.framing, self._sketch, camera.sketch, mask, self.size, blur)
            camera = self._camera(frame, placed)
        return camera

    def _followed(self, frame: Array, earlier: _Camera) -> _Camera:
        """A redrawn board must not drag the camera along, so it moves only for a clearly better likeness."""
        camera = unmoved = self._camera(frame, earlier.framing)
        for blurs, enough in (([1], 0.985), ([7, 1], min(0.9, earlier.likeness - 0.05))):
            if camera.likeness < enough:
                moved = self._refined(frame, unmoved, blurs)
                camera = moved if moved.likeness > max(camera.likeness + 0.004, SHOWN) else camera
        return self._corrected(camera)

    def _searched(self, frame: Array, earlier: _Camera | None) -> _Camera:
        shape = frame.shape[1], frame.shape[0]

        def rated(placed: Array) -> tuple[float, Array]:
            """With the pieces, which tell a crop from a stretch where the scenery is bare."""
            sketch = framing.sketch(framing.unframed(frame, placed, self.size))
            mask = framing.shrunk(framing.in_view(shape, placed, self.size)) & 128
            return framing.likeness(sketch, self._opening, mask), placed

        tried = [rated(placed) for placed in framing.usual_framings(self.size, shape)]
        for zoom in (0.9, 1.1, 1.2) if max(likeness for likeness, _ in tried) < 0.8 else ():
            tried += map(rated, framing.usual_framings(self.size, shape, zoom))
        tried.sort(key=lambda each: -each[0])
        # Parallel edges can lock onto each other, so start blurred, and try other framings until one fits.
        best = tried[0]
        for _, placed in tried[:3]:
            if best[0] < 0.97:
                closer = self._refined(frame, self._camera(frame, placed), [9, 3, 1])
                best = max(best, rated(closer.framing), key=lambda each: each[0])
        found = self._camera(frame, best[1])
        return earlier if earlier and found.likeness < max(earlier.likeness + 0.2, 0.7) else self._corrected(found)

    def _corrected(self, camera: _Camera) -> _Camera:
        some = (slice(None, None, 1 + max(self.size) // 40),) * 2
        seen, bare = camera.seen, camera.bare[some] > 0
        if not bare.any():
            return replace(camera, is_faded=True)
        now, then = (np.ascontiguousarray(image[some][bare].T, np.float32) for image in (seen, self._scenery))
        is_faded = now.std(axis=1).sum() + 15 < 0.55 * (then.std(axis=1).sum() + 15) or now.mean() < 0.55 * then.mean()
        correction = colours.correction(now, then)
        is_slight = abs((correction - np.eye(3, 4)) @ _BLACK_AND_WHITE).max() < 6
        return replace(camera, correction=None if is_slight else correction, is_faded=bool(is_faded))

    def _to_frame(self, camera: _Camera, frame: Array) -> Array:
        to_work = np.vstack([np.column_stack([np.diag(self._scale), (-0.5, -0.5)]), (0, 0, 1)])
        return np.asarray((camera.framing @ to_work + [0, 0, 0.5]) / np.array(frame.shape[1::-1])[:, None])

    # What it sees

    def _window(self, centre: Point, size: Any) -> tuple[slice, slice]:
        (across, down), (x, y), (width, height) = self._scale.tolist(), centre, size
        left, top = (x - width / 2) * across, (y - height / 2) * down
        return slice(max(0, round(top)), max(0, round(top + height * down)) + 1), slice(
            max(0, round(left)), max(0, round(left + width * across)) + 1
        )

    def _tuned(self, seen: Array) -> Array:
        """The labels for this clip, whose first frame may give each piece another shade."""
        usual = np.array([piece.colour for piece in self.pieces])
        shades = usual.copy()
        for index, piece in enumerate(self.pieces):
            window = self._window(piece.start, np.multiply(piece.size, 0.6))
            if len(pixels := seen[window].reshape(-1, 3)):
                then, behind, *now = colours.hues(np.vstack([usual[index], self._scenery[window][0, 0], pixels]))
                gaps = np.linalg.norm(now - then, axis=1)
                chosen = gaps.argsort()[len(gaps) // 4]  # not a highlight, or a mark on the piece
                if colours.SAME / 2 < gaps[chosen] < min(2 * colours.FURTHEST, 1.3 * math.dist(now[chosen], behind)):
                    shades[index] = pixels[chosen]
        return self._labels if (shades == usual).all() else colours.labels(list(shades), self._scenery, self._trail)

    def _blobs(self, labels: Array, index: int) -> tuple[Blob, ...]:
        piece, (across, down) = self.pieces[index], self._scale.tolist()
        mask: Array = equal(labels, index + 1) & self._visible[index]
        left, top, width, height = cv2.boundingRect(mask)
        if not width:
            return ()
        mask, whole = mask[top : top + height, left : left + width], piece.area * across * down
        bodies = [mask]
        if width > 1.5 * piece.size[0] * across or height > 1.5 * piece.size[1] * down:  # else it is one body
            # Opening drops the thin seam of a third hue where two colours meet. Near patches are one body.
            mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, square(3)) if piece.side * across > 7 else mask
            count, numbers = cv2.connectedComponents(grown(mask, 0.2 * piece.side * across))
            areas = np.bincount(numbers[mask > 0], minlength=count)
            bodies = [
                mask & equal(numbers, int(number))
                for number in np.argsort(-areas)[:4]
                if areas[number] >= SPECK * whole
            ]
        blobs = []
        for sums in (cv2.moments(body, True) for body in bodies):
            if sums["m00"] >= SPECK * whole:
                centre = (
                    (left + 0.5 + sums["m10"] / sums["m00"]) / across,
                    (top + 0.5 + sums["m01"] / sums["m00"]) / down,
                )
                blobs.append(
                    Blob(centre, sums["m00"] / whole, math.atan2(2 * sums["mu11"], sums["mu20"] - sums["mu02"]) / 2)
                )
        return tuple(blobs)

    def _is_changed(self, seen: Array, watched: Array) -> bool:
        """Thin marks, such as a watermark's letters, do not count. Grey ones must be large."""
        changed = without(watched, cv2.inRange(seen, self._darkest, self._lightest))
        least = min(0.5 * self._unit**2, 0.005 * changed.size)
        if cv2.countNonZero(changed) < least:
            return False
        changed = cv2.morphologyEx(changed, cv2.MORPH_OPEN, square(max(2, round(0.4 * self._unit))))
        pixels = seen.reshape(-1, 3).compress(changed.ravel() > 0, axis=0)
        vivid = np.count_nonzero(np.ptp(pixels.T.copy(), axis=0) > 90)
        return bool(vivid > least or len(pixels) > max(0.015 * changed.size, 0.6 * self._unit**2))

    def _is_in_part(self, seen: Array) -> bool:
        """Whether a board that has lost its likeness is still the same board, redrawn."""
        return bool(cv2.mean(cv2.inRange(seen, self._darkest, self._lightest), self._stage)[0] > 0.3 * 255)


_BLACK_AND_WHITE = np.array([(0, 0, 0, 1), (255, 255, 255, 1)]).T
