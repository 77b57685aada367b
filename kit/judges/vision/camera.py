"""Finding a known picture in a clip's frames, through a crop, bars, drift, a slow zoom and a shift of colour."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from kit.clips import Clip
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
    bare: Array  # the scenery in view, without what moves
    pixels: Array
    sketch: Array
    likeness: float
    correction: Array | None = None  # of colour
    is_faded: bool = False

    def of(self, frame: Array) -> Array:
        """A frame that was shot the same way, in the picture's own pixels and colours."""
        seen = framing.unframed(frame, self.framing, (self.covered.shape[1], self.covered.shape[0]))
        return seen if self.correction is None else cv2.transform(seen, self.correction)


@dataclass(frozen=True, eq=False)
class Scene:
    """`scenery` is the `picture` without what is meant to move, and `moving` masks that in an aligned frame."""

    picture: Array
    scenery: Array
    moving: Callable[[Array], Array] | None = None

    @property
    def size(self) -> Size:
        return self.picture.shape[1], self.picture.shape[0]

    @cached_property
    def _sketches(self) -> tuple[Array, Array]:
        return framing.sketch(self.picture), framing.sketch(self.scenery)

    def frame_size(self, clip: Size) -> Size:
        """At which a clip's frames have as much detail as the picture."""
        scale = max(self.size[0] / clip[0], self.size[1] / clip[1])
        return round(clip[0] * scale), round(clip[1] * scale)

    def search(self, frame: Array, only_usual: bool = False) -> View:
        """Try the framings that generators use, and refine the best."""
        shape = frame.shape[1], frame.shape[0]

        def rated(placed: Array) -> tuple[float, Array]:
            """With the pieces, which tell a crop from a stretch where the scenery is bare."""
            sketch = framing.sketch(framing.unframed(frame, placed, self.size))
            mask = framing.watched(framing.in_view(shape, placed, self.size))
            return framing.likeness(sketch, self._sketches[0], mask), placed

        tried = [rated(placed) for placed in framing.usual_framings(self.size, shape)]
        if only_usual:
            return self._corrected(self._view(frame, max(tried, key=lambda each: max(each[0], SHOWN))[1]))
        for zoom in (0.9, 1.1, 1.2) if max(likeness for likeness, _ in tried) < 0.8 else ():
            tried += map(rated, framing.usual_framings(self.size, shape, zoom))
        tried.sort(key=lambda each: -each[0])
        # Parallel edges can lock onto each other, so start blurred, and try other framings until one fits.
        best = tried[0]
        for _, placed in tried[:3]:
            if best[0] < 0.97:
                closer = self._refined(frame, self._view(frame, placed), [9, 3, 1])
                best = found if (found := rated(closer.framing))[0] > best[0] + 0.01 else best
        return self._corrected(self._view(frame, best[1]))

    def follow(self, frame: Array, earlier: View) -> View:
        """A redrawn board must not drag the camera along, so it moves only for a clearly better likeness."""
        view = unmoved = self._view(frame, earlier.framing)
        for blurs, enough in (([1], min(0.985, earlier.likeness)), ([7, 1], min(0.9, earlier.likeness - 0.05))):
            if view.likeness < enough:
                moved = self._refined(frame, unmoved, blurs)
                view = moved if moved.likeness > max(view.likeness + 0.004, SHOWN) else view
        return self._corrected(view)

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

    def _view(self, frame: Array, placed: Array) -> View:
        covered = framing.in_view((frame.shape[1], frame.shape[0]), placed, self.size)
        pixels = framing.unframed(frame, placed, self.size)
        bare = covered & ~self.moving(pixels) if self.moving else covered
        sketch = framing.sketch(pixels)
        likeness = framing.likeness(sketch, self._sketches[1], framing.watched(bare))
        return View(placed, covered, bare, pixels, sketch, likeness)

    def _refined(self, frame: Array, view: View, blurs: Sequence[int]) -> View:
        for blur in blurs:
            mask = framing.watched(view.bare)
            placed = framing.refined(view.framing, self._sketches[1], view.sketch, mask, self.size, blur)
            view = self._view(frame, placed)
        return view

    def _sampled(self, image: Array) -> Array:
        """About 40 by 40 of its pixels, in a row."""
        step = 1 + max(self.size) // 40
        return image[::step, ::step].reshape(-1, *image.shape[2:])

    def _colours(self, image: Array) -> Array:
        """Blurred, or a clip that has only lost a fine texture would seem to have lost its contrast."""
        return np.ascontiguousarray(self._sampled(cv2.blur(image, (3, 3))).T, np.float32)

    @cached_property
    def _scenery_colours(self) -> Array:
        return self._colours(self.scenery)

    def _corrected(self, view: View) -> View:
        bare = self._sampled(view.bare) > 0
        if not bare.any():
            return replace(view, is_faded=True)
        now, then = (samples.compress(bare, axis=1) for samples in (self._colours(view.pixels), self._scenery_colours))
        is_faded = now.std(axis=1).sum() + 15 < 0.55 * (then.std(axis=1).sum() + 15) or now.mean() < 0.55 * then.mean()
        correction = colours.correction(now, then)
        is_slight = abs((correction - np.eye(3, 4)) @ _BLACK_AND_WHITE).max() < 6
        return replace(view, correction=None if is_slight else correction, is_faded=bool(is_faded))


def held(frame: Array, earlier: View, scenes: Sequence[Scene]) -> View:
    """The view of whichever scene the frame is most like, as if the camera had not moved."""
    view, scene = max(
        ((each._view(frame, earlier.framing), each) for each in scenes), key=lambda pair: pair[0].likeness
    )
    return scene._corrected(view)


class Camera:
    """Follows a scene through one clip. It moves only when a frame fits its last view worse than before."""

    def __init__(self, scene: Scene, clip: Clip, checks_colours: bool = True) -> None:
        self.scene, self._checks_colours = scene, checks_colours and not clip.is_image
        self.view: View | None = None
        self._viewed: Array = np.empty(0)  # the frame that gave it
        self._misfit, self._searched_at = math.inf, -math.inf

    @property
    def shows_a_card(self) -> bool:
        return not self.view or self.view.is_faded or self._misfit > UNLIKE

    def align(self, time: float, frame: Array) -> tuple[View, Array]:
        """The frame's view, and the frame in the picture's own pixels and colours."""
        if view := self.view:
            seen = view.of(frame)
            was_shown = view.likeness >= SHOWN
            # In a card's colours, the scene itself may fit as badly as that card did.
            is_cut = not was_shown and cv2.norm(frame, self._viewed, cv2.NORM_L1) > CUT * frame.size
            if not is_cut and abs(self._misfit_of(seen, view) - self._misfit) <= 0.7 + 0.1 * self._misfit:
                return view, seen
            view = self.scene.follow(frame, view)
            if view.likeness < SHOWN and (was_shown or time - self._searched_at > 0.3):
                found, self._searched_at = self.scene.search(frame), time
                view = found if found.likeness >= max(view.likeness + 0.2, 0.7) else view
        else:
            view, self._searched_at = self.scene.search(frame), time
            if self._checks_colours:
                self.scene.refuse_bgr(view)
        seen = view.of(frame)
        self.view, self._viewed, self._misfit = view, frame, self._misfit_of(seen, view)
        return view, seen

    def _misfit_of(self, seen: Array, view: View) -> float:
        return cv2.norm(seen, self.scene.scenery, cv2.NORM_L1, view.covered) / (3 * cv2.countNonZero(view.covered) + 1)
