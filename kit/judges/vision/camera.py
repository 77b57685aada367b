"""Finding a known picture in a clip's frames, through a crop, bars, drift, a slow zoom and a shift of colour."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kit.clips import Clip
from kit.common.opencv import cv2
from kit.errors import KitError
from kit.judges.vision import colours, framing
from kit.judges.vision.masks import Array
from kit.media.picture import Size

SHOWN = 0.5  # the likeness from which a frame shows the picture's scene
UNLIKE = 70  # of 255: a frame this far from the scenery on average is a card, even if it looks alike in grey
CUT = 10  # of 255: frames that differ by more on average show different things
CARD_SECONDS, CARD_SHARE = 2.5, 0.4  # the most of a clip that cards and fades may take
_BLACK_AND_WHITE = np.array([(0, 0, 0, 1), (255, 255, 255, 1)]).T


def is_short_enough_for_a_card(seconds: float, clip_seconds: float) -> bool:
    return seconds <= min(CARD_SECONDS, CARD_SHARE * clip_seconds) + 1e-3


@dataclass(frozen=True, eq=False)
class View:
    """Where the picture lies in one frame, and what that frame shows of it. Masks are in the picture's pixels."""

    framing: Array
    covered: Array  # the part of the picture that is in the frame
    pixels: Array
    likeness: float
    correction: Array | None = None  # of colour
    is_faded: bool = False

    @cached_property
    def area(self) -> int:
        return cv2.countNonZero(self.covered)

    def of(self, frame: Array) -> Array:
        """A frame that was shot the same way, in the picture's own pixels and colours."""
        return self.corrected(framing.unframed(frame, self.framing, (self.covered.shape[1], self.covered.shape[0])))

    def corrected(self, pixels: Array) -> Array:
        return pixels if self.correction is None else cv2.transform(pixels, self.correction)


@dataclass(frozen=True, eq=False)
class Scene:
    """`scenery` is the `picture` without what is meant to move, and `moving` masks that in a frame."""

    picture: Array
    scenery: Array
    moving: Callable[[Array], Array] | None = None

    @property
    def size(self) -> Size:
        return self.picture.shape[1], self.picture.shape[0]

    @cached_property
    def picture_sketch(self) -> Array:
        return framing.sketch(self.picture)

    @cached_property
    def scenery_sketch(self) -> Array:
        return framing.sketch(self.scenery)

    def frame_size(self, clip: Size) -> Size:
        """At which a clip's frames have as much detail as the picture."""
        scale = max(self.size[0] / clip[0], self.size[1] / clip[1])
        return round(clip[0] * scale), round(clip[1] * scale)

    def search(self, frame: Array, only_usual: bool = False) -> View:
        """Try the framings that generators use, and refine the best."""
        shape, shot = (frame.shape[1], frame.shape[0]), _Shot(self, frame)
        tried = [(shot.with_pieces(placed), placed) for placed in framing.usual_framings(self.size, shape)]
        if only_usual:
            return shot.view(shot.guess(max(tried, key=lambda each: max(each[0], SHOWN))[1]))
        for zoom in (0.9, 1.1, 1.2) if max(likeness for likeness, _ in tried) < 0.8 else ():
            tried += [(shot.with_pieces(placed), placed) for placed in framing.usual_framings(self.size, shape, zoom)]
        tried.sort(key=lambda each: -each[0])
        # Parallel edges can lock onto each other, so start blurred, and try other framings until one fits.
        most, best = tried[0]
        for _, placed in tried[:3]:
            if most < 0.97:
                closer = shot.refined(shot.guess(placed), [9, 3, 1]).framing
                if (likeness := shot.with_pieces(closer)) > most + 0.01:
                    most, best = likeness, closer
        return shot.view(shot.guess(best))

    def follow(self, frame: Array, earlier: View) -> View:
        """A redrawn board must not drag the camera along, so it moves only for a clearly better likeness."""
        shot = _Shot(self, frame)
        best = unmoved = shot.guess(earlier.framing)
        for blurs, enough in (([1], min(0.985, earlier.likeness)), ([7, 1], min(0.9, earlier.likeness - 0.05))):
            if SHOWN / 2 < best.likeness < enough:  # from less, only a search finds the scene
                moved = shot.refined(unmoved, blurs)
                best = moved if moved.likeness > max(best.likeness + 0.004, SHOWN) else best
        return shot.view(best)

    def refuse_bgr(self, view: View) -> None:
        """OpenCV holds colours as BGR. No generator swaps them in its first frame, so this is no model's failure."""
        coloured = ((cv2.absdiff(self.picture[..., 0], self.picture[..., 2]) > 50) & (view.covered > 0))[::2, ::2]
        own, true = (image[::2, ::2][coloured].astype(int) for image in (view.pixels, self.picture))
        as_given, swapped = (abs(pixels - true).max(axis=1) for pixels in (own, own[:, ::-1]))
        if view.likeness > 0.9 and coloured.any() and (swapped < 0.3 * as_given).mean() > 0.6:
            raise KitError(
                "The clip's first frame has the picture's red and blue swapped, so its frames seem to be BGR, as "
                "OpenCV holds them. Give RGB: frames[..., ::-1]."
            )

    def sampled(self, image: Array) -> Array:
        """About 40 by 40 of its pixels, in a row."""
        step = 1 + max(self.size) // 40
        return image[::step, ::step].reshape(-1, *image.shape[2:])

    def colours_of(self, image: Array) -> Array:
        """Blurred, or a clip that has only lost a fine texture would seem to have lost its contrast."""
        return np.ascontiguousarray(self.sampled(cv2.blur(image, (3, 3))).T, np.float32)

    @cached_property
    def scenery_colours(self) -> Array:
        return self.colours_of(self.scenery)


@dataclass(frozen=True, eq=False)
class _Guess:
    framing: Array
    sketch: Array
    watched: Array  # a mask of the scenery in the sketch
    likeness: float


class _Shot:
    """One frame, on which framings of a scene are tried."""

    def __init__(self, scene: Scene, frame: Array) -> None:
        self._scene, self._frame, self._sketcher = scene, frame, framing.Sketcher(frame, scene.size)
        self._whole = np.full(self._sketcher.small.shape[:2], 255, np.uint8)
        self._bare = ~scene.moving(self._sketcher.small) if scene.moving else self._whole

    def with_pieces(self, placed: Array) -> float:
        """The likeness to the whole picture, whose pieces tell a crop from a stretch where the scenery is bare."""
        sketch, watched = self._sketcher.sketch(placed), self._sketcher.watched(self._whole, placed)
        return framing.likeness(sketch, self._scene.picture_sketch, watched)

    def guess(self, placed: Array) -> _Guess:
        sketch, watched = self._sketcher.sketch(placed), self._sketcher.watched(self._bare, placed)
        return _Guess(placed, sketch, watched, framing.likeness(sketch, self._scene.scenery_sketch, watched))

    def refined(self, guess: _Guess, blurs: Sequence[int]) -> _Guess:
        expected, size = self._scene.scenery_sketch, self._scene.size
        for blur in blurs:
            guess = self.guess(framing.refined(guess.framing, expected, guess.sketch, guess.watched, size, blur, 2))
        return guess

    def view(self, guess: _Guess) -> View:
        scene, placed = self._scene, guess.framing
        covered, bare = (self._sketcher.in_picture(mask, placed) for mask in (self._whole, self._bare))
        view = View(placed, covered, framing.unframed(self._frame, placed, scene.size), guess.likeness)
        if not (is_bare := scene.sampled(bare) > 0).any():
            return replace(view, is_faded=True)
        now, then = (each.compress(is_bare, axis=1) for each in (scene.colours_of(view.pixels), scene.scenery_colours))
        is_faded = now.std(axis=1).sum() + 15 < 0.55 * (then.std(axis=1).sum() + 15) or now.mean() < 0.55 * then.mean()
        correction = colours.correction(now, then)
        is_slight = abs((correction - np.eye(3, 4)) @ _BLACK_AND_WHITE).max() < 6
        return replace(view, correction=None if is_slight else correction, is_faded=bool(is_faded))


def held(frame: Array, earlier: View, scenes: Sequence[Scene]) -> View:
    """The view of whichever scene the frame is most like, as if the camera had not moved."""
    shots = [_Shot(scene, frame) for scene in scenes]
    shot, guess = max(((shot, shot.guess(earlier.framing)) for shot in shots), key=lambda pair: pair[1].likeness)
    return shot.view(guess)


class Camera:
    """Follows a scene through one clip. It moves only when a frame fits its last view worse than before."""

    def __init__(self, scene: Scene, clip: Clip, checks_colours: bool = True) -> None:
        self.scene, self._checks_colours = scene, checks_colours and not clip.is_image
        self.view: View | None = None
        self._viewed: Array = np.empty(0)  # the frame that gave it
        self._misfit, self._searched_at, self._lost_at = math.inf, -math.inf, math.inf
        self._owes_a_search = False
        self._foreseen: dict[int, tuple[Array, Array]] = {}  # by a frame's id: a framing, and the frame under it

    @property
    def shows_a_card(self) -> bool:
        return not self.view or self.view.is_faded or self._misfit > UNLIKE

    def foresee(self, frame: Array) -> None:
        """For a thread that reads ahead. Most frames are framed as the latest one was, so it can unframe them."""
        if view := self.view:
            self._foreseen[id(frame)] = view.framing, framing.unframed(frame, view.framing, self.scene.size)

    def align(self, time: float, frame: Array) -> tuple[View, Array]:
        """The frame's view, and the frame in the picture's own pixels and colours."""
        placed, pixels = self._foreseen.pop(id(frame), (None, frame))
        if view := self.view:
            seen = view.corrected(pixels) if placed is view.framing else view.of(frame)
            was_shown = view.likeness >= SHOWN
            # In a card's colours, the scene itself may fit as badly as that card did.
            is_cut = not was_shown and cv2.norm(frame, self._viewed, cv2.NORM_L1) > CUT * frame.size
            # A scene that has been gone for long seldom comes back, and a search is slow.
            is_due = was_shown or time - self._searched_at > max(0.3, self._searched_at - self._lost_at)
            is_steady = abs(self._misfit_of(seen, view) - self._misfit) <= 0.7 + 0.1 * self._misfit
            if is_steady and not is_cut and not (is_due and self._owes_a_search):
                return view, seen
            view, self._lost_at = self.scene.follow(frame, view), time if was_shown else self._lost_at
            self._owes_a_search = view.likeness < SHOWN and not is_due
            if view.likeness < SHOWN and is_due:
                found, self._searched_at = self.scene.search(frame), time
                view = found if found.likeness >= max(view.likeness + 0.2, 0.7) else view
        else:
            view, self._searched_at = self.scene.search(frame), time
            if self._checks_colours:
                self.scene.refuse_bgr(view)
        seen = view.corrected(view.pixels)
        self.view, self._viewed, self._misfit = view, frame, self._misfit_of(seen, view)
        return view, seen

    def _misfit_of(self, seen: Array, view: View) -> float:
        mask = view.covered if view.area < view.covered.size else None  # a mask takes five times as long
        return cv2.norm(seen, self.scene.scenery, cv2.NORM_L1, mask) / (3 * view.area + 1)
