"""Finding a clip's ending, and bringing it to the framing, sharpness and colours of its puzzle's gold picture."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from kit.clips import Clip
from kit.common.opencv import cv2
from kit.judges.vision import framing
from kit.judges.vision.answers import DETAIL, Answer, Comparison, blurred
from kit.judges.vision.camera import UNLIKE, Scene, View, held, is_short_enough_for_a_card
from kit.judges.vision.masks import Array, grown, square, without
from kit.media.images import resized
from kit.media.picture import Size, fit

GLANCE = 160  # pixels on the long side, at which the camera is followed
BLURS = (0.6, 1.0, 1.5, 2.2, 3.0)  # every frame gets the first, against noise
LOOKS_A_SECOND, MOST_LOOKS = 4, 16
SHOWN = 0.3  # the likeness from which a frame shows the puzzle, though its answer may be anything
SAME = 0.97  # the likeness from which only compression sets a frame apart from a picture
DRIFT = 0.025  # of the long side: under a cell of a fine grid
IN_PLACE = 0.15  # the misfit up to which landmarks are only blurred or covered, and have not moved
CLIPPED = 250
EDGE = 7  # pixels at DETAIL, into which bars bleed


def _grey(image: Array, longest: int) -> Array:
    grey: Array = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return blurred(resized(grey, fit(_size(image), (longest, longest))), 1)


def _size(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def _likeness(view: View) -> float:
    return view.likeness


def _inside(mask: Array, by: int) -> Array:
    return cv2.erode(mask, square(2 * by + 1), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))


class Goal:
    """All that is worked out once for a puzzle."""

    def __init__(self, given: Array, gold: Array) -> None:
        size = fit(_size(given), (DETAIL, DETAIL))
        self.answer = Answer(*(_scaled(picture, size) for picture in (given, gold)))
        small = [_scaled(picture, fit(size, (GLANCE, GLANCE))) for picture in (self.answer.given, self.answer.gold)]
        self.given, self.gold = (Scene(picture, picture) for picture in small)
        self.zone = grown(cv2.resize(self.answer.mask, self.gold.size, interpolation=cv2.INTER_AREA), 2)
        self.landmarks = without(~_flat(small[0]), self.zone)  # edges that the answer leaves alone
        self.grey = _grey(self.answer.gold, DETAIL // 2)

        # The answer would make a wrong clip seem blurred, so it is left out wherever the rest has enough edges.
        grey, self.rest = cv2.cvtColor(self.answer.gold, cv2.COLOR_RGB2GRAY), ~grown(self.answer.mask, 6)
        self.telling = self.rest if cv2.countNonZero(self.landmarks) > 30 else np.full_like(grey, 255)
        self.plain = self.rest & _inside(_flat(self.answer.gold), 2)
        self.blurs = [blurred(grey, sigma) for sigma in BLURS]


def _scaled(picture: Array, size: Size) -> Array:
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_LINEAR)


def _flat(picture: Array) -> Array:
    return cv2.inRange(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, square(3)), (0, 0, 0), (12, 12, 12))


@dataclass(frozen=True)
class Ending:
    time: float
    pixels: Array  # as it was compared
    to_frame: Array  # an affine map from those pixels to fractions of the clip's frame
    comparison: Comparison


class Endings:
    """One clip's. It is decoded once, and only the frames that are looked at are converted."""

    def __init__(self, clip: Clip, goal: Goal) -> None:
        self._clip, self._goal, self._step = clip, goal, max(1 / LOOKS_A_SECOND, clip.seconds / MOST_LOOKS)
        self._times = [0.0] if clip.is_image else sorted({0.0, *np.arange(clip.seconds, 0, -self._step).tolist()})
        self._stills, small = clip.stills(self._times), goal.gold.frame_size(clip.size)
        self._glance = cache(lambda index: self._stills[index](small))
        self._opening = self._opening_view()

    def _opening_view(self) -> View:
        """An image, or a clip that does not open on the input, has a usual framing: its answer must not pull it."""
        goal, first = self._goal, self._glance(0)
        if self._clip.is_image:
            return goal.given.search(first, only_usual=True)
        found = goal.given.search(first)
        goal.given.refuse_bgr(found)
        last = self._glance(len(self._times) - 1)
        if (as_found := held(last, found, (goal.gold, goal.given)).likeness) >= SAME:
            return found
        usual = max((scene.search(last, only_usual=True) for scene in (goal.gold, goal.given)), key=_likeness)
        return held(first, usual, [goal.given]) if usual.likeness > max(as_found, found.likeness) else found

    def last(self) -> Ending | None:
        """The last frame that shows the puzzle, if no more than a closing card follows it."""
        for index, time in reversed(list(enumerate(self._times))):
            if not is_short_enough_for_a_card(self._times[-1] - time - self._step, self._clip.seconds):
                break
            if view := self._view(index):
                return self._ending(index, view)
        return None

    def nearest_before(self, last: Ending) -> Ending | None:
        """The earlier frame that is most like the gold, if it is clearly more so than the last."""
        gold, zone = self._goal.gold.picture, self._goal.zone
        earlier = [index for index, time in enumerate(self._times) if time <= last.time + 1 / self._clip.fps + 1e-3]
        frames = [self._opening.of(self._glance(index)) for index in earlier]
        gaps = [sum(cv2.norm(frame, gold, cv2.NORM_L2SQR, mask) for mask in (zone, None)) for frame in frames]
        best = int(np.argmin(gaps))
        return self._ending(best, view) if gaps[best] < 0.6 * gaps[-1] and (view := self._view(best)) else None

    def _view(self, index: int) -> View | None:
        """A grid could be slid onto its answer, so a camera has moved far only if what the answer leaves says so."""
        frame, goal = self._glance(index), self._goal
        best = held(frame, self._opening, (goal.gold, goal.given))
        if best.likeness < SAME:
            moved = [goal.gold.follow(frame, self._opening)]
            moved += [goal.given.follow(frame, self._opening)] if moved[0].likeness < 0.9 else []
            moved += [goal.gold.search(frame)] if max(view.likeness for view in moved) < 0.7 else []
            found = max(moved, key=_likeness)
            shift = np.hypot(*(found.framing - best.framing) @ (*np.divide(goal.gold.size, 2), 1))
            is_near = shift < DRIFT * GLANCE * np.hypot(*best.framing[:, 0])
            if found.likeness > best.likeness and (is_near or self._has_moved(best, found, frame)):
                best = found
        is_shown = best.likeness > SHOWN or self._misfit(best, frame) < IN_PLACE
        return best if is_shown and not self._is_card(best, frame) else None

    def _has_moved(self, unmoved: View, moved: View, frame: Array) -> bool:
        misfit = self._misfit(unmoved, frame)
        return misfit > IN_PLACE and self._misfit(moved, frame) < 0.6 * misfit

    def _is_card(self, view: View, frame: Array) -> bool:
        """Colour bars may resemble a board in grey."""
        if view.is_faded or view.likeness >= 0.5:
            return view.is_faded
        return bool(np.mean(cv2.mean(cv2.absdiff(view.of(frame), self._goal.gold.picture), view.covered)[:3]) > UNLIKE)

    def _misfit(self, view: View, frame: Array) -> float:
        """From 0, where every landmark is in its place, to about 0.5, where none is. No one place weighs much."""
        marks = (self._goal.landmarks & _inside(view.covered, 2)) > 0
        if marks.sum() < 30:
            return np.inf
        seen, true = (_grey(each, GLANCE) for each in (view.of(frame), self._goal.gold.picture))
        gaps, edges = seen[marks] - true[marks].astype(float), cv2.morphologyEx(true, cv2.MORPH_GRADIENT, square(3))
        return float(np.minimum(1, abs(gaps - np.median(gaps)) / (edges[marks] + 1.0)).mean())

    def _ending(self, index: int, view: View) -> Ending:
        goal, size, small = self._goal, _size(self._goal.answer.gold), _size(self._glance(index))
        scale = DETAIL / GLANCE / np.hypot(*view.framing[:, 0])
        frame = self._stills[index](min(self._clip.size, (round(small[0] * scale), round(small[1] * scale))))
        by = np.divide(size, goal.gold.size), np.divide(_size(frame), small)
        placed = framing.rescaled(view.framing, *by)
        if view.likeness < 0.999:
            mask = _inside(cv2.inRange(cv2.resize(view.covered, _size(goal.grey)), (255,), (255,)), EDGE // 2)
            grey = _grey(framing.unframed(frame, placed, size), DETAIL // 2)
            placed = framing.refined(placed, goal.grey, grey, mask, size)
        seen = blurred(framing.unframed(frame, placed, size, exact=True), BLURS[0])
        # A zoom inside bars hides the picture's edge behind them.
        boxed = framing.between(placed, framing.rescaled(self._opening.framing, *by))
        covered = _inside(framing.in_view(_size(frame), placed, size) & framing.in_view(size, boxed, size), EDGE)
        grey, telling = cv2.cvtColor(seen, cv2.COLOR_RGB2GRAY), covered & goal.telling
        sigma = BLURS[int(np.argmax([_correlation(grey, each, telling) for each in goal.blurs]))]
        time = max(0, min(self._times[index], self._clip.seconds - 1 / self._clip.fps))
        to_frame, endings = placed / np.array(_size(frame))[:, None], []
        for pixels in self._colourings(seen, goal.answer.under(sigma)[1], covered):
            endings.append(Ending(time, pixels, to_frame, goal.answer.compare(pixels, covered, sigma)))
            if endings[-1].comparison.is_right:
                break
        return min(endings, key=lambda ending: ending.comparison.faults)

    def _colourings(self, seen: Array, gold: Array, covered: Array) -> Iterator[Array]:
        """The frame as it is, and without a tint that is measured on the plain areas, or on thin lines too.

        Lines may be all that shows a tint, but a video also washes their colour out. No tint is measured on the answer.
        """
        yield seen
        for places in (self._goal.plain, self._goal.rest):
            untinted = cv2.LUT(seen, self._untinting(seen, gold, places & covered))
            # Where a tint has clipped a colour, all that is known is that it was at least so bright.
            yield cv2.max(untinted, gold * (seen > CLIPPED))

    def _untinting(self, seen: Array, gold: Array, places: Array) -> Array:
        """A table that undoes a tint, as these places and the opening frame show it."""
        goal, opening = self._goal, self._opening
        pairs = _colour_pairs(seen[::3, ::3], gold[::3, ::3], places[::3, ::3])
        weights = [1.0] * len(pairs)
        if not self._clip.is_image:
            pairs += _colour_pairs(opening.pixels, goal.given.picture, _flat(goal.given.picture) & opening.covered)
        # With few colours to go by, black stays black and white stays white.
        weights += [0.3] * (len(pairs) - len(weights)) + [0.15, 0.1]
        own, true = np.array([*pairs, np.zeros((2, 3)), np.full((2, 3), 250)]).transpose(1, 2, 0)
        curves = [_curve(x, y, np.array(weights)) for x, y in zip(own, true, strict=True)]
        return np.dstack(curves).round().clip(0, 255).astype(np.uint8)


def _correlation(first: Array, second: Array, mask: Array) -> float:
    """From norms, which OpenCV takes many times quicker than a variance under a mask."""
    a, b, count = cv2.bitwise_and(first, mask), cv2.bitwise_and(second, mask), max(cv2.countNonZero(mask), 1)
    means = [cv2.norm(each, cv2.NORM_L1) / count for each in (a, b)]
    own, other = (cv2.norm(each, cv2.NORM_L2SQR) / count - mean**2 for each, mean in zip((a, b), means, strict=True))
    gap = cv2.norm(a, b, cv2.NORM_L2SQR) / count - (means[0] - means[1]) ** 2
    return float((own + other - gap) / (2 * np.sqrt(abs(own * other)) + 1e-6))


def _curve(own: Array, true: Array, weights: Array) -> Array:
    """A straight line. White that was clipped says little of the gain."""
    is_clipped = own > CLIPPED
    weights = np.where(is_clipped, 0.1, weights)
    for _ in range(2):  # the second time without any colour that was measured at an edge
        fitted = np.polyfit(own, true, 1, w=weights)
        weights = weights / (1 + ((np.polyval(fitted, own) - true) / 10) ** 2)
    return np.polyval(fitted, np.arange(256))


def _colour_pairs(seen: Array, true: Array, mask: Array) -> list[Array]:
    """For each of the picture's main colours, how the frame shows it and how it is; unless it was painted over."""
    places, levels = np.flatnonzero(mask), (true >> 5).astype(np.uint16)
    groups = (levels[..., 0] + 8 * levels[..., 1] + 64 * levels[..., 2]).ravel()[places]
    counts = np.bincount(groups, minlength=1)
    common = [group for group in np.argsort(-counts)[:12] if counts[group] >= 8]
    every = (np.unravel_index(places[groups == group][:: 1 + counts[group] // 60], mask.shape) for group in common)
    pairs = [np.median([seen[some], true[some]], axis=1) for some in every]
    return [pair for pair in pairs if abs(pair[0] - pair[1]).max() < 65]
