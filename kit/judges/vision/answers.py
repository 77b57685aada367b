"""What a puzzle's right ending changes in its picture, and how a frame compares with that."""

from dataclasses import dataclass

import numpy as np

from kit.common.opencv import cv2
from kit.judges.vision.changes import OTHER_COLOUR, Nearby, lengths, patches, tones
from kit.judges.vision.masks import Array, above, equal, grown, square, without

# Lengths are pixels of a picture whose long side is DETAIL.
DETAIL = 640
WOBBLE = 2  # by which any edge may move: under half a cell of a fine grid
LINE_WIDTH, LINE_LENGTH = 18, 30  # the widest and the shortest change that is a line and not an area
LINE_STRAY = 16  # by which a line may stray at most: under the spacing of a maze's corridors
FAINT = 7  # in tones: a smaller change is compression
SPECK = 12  # pixels in the smallest patch that counts: half a cell of a fine grid
STRONG, BLOTCH = 20, 50  # in tones and in pixels: compression makes no patch that is stronger or larger


def _clear(gaps: Array, least: float) -> Array:
    """Where the gaps are over `least`. Compression leaves faint blotches, so a faint patch must be a large one."""
    return patches(above(gaps, least), BLOTCH) | patches(above(gaps, STRONG), SPECK)


def blurred(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (2 * round(2 * sigma) + 1,) * 2, sigma)


def _bled(image: Array, sigma: float) -> Array:
    """A video holds colour at half the resolution of lightness, and compresses it harder."""
    planes = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
    planes[..., 1:] = blurred(planes[..., 1:], 3 * sigma)
    return cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB)


@dataclass(frozen=True)
class Part:
    """One connected change. `mask` covers `window`."""

    window: tuple[slice, slice]
    mask: Array
    is_line: bool
    reach: int  # how far from its place it may be drawn


@dataclass(frozen=True)
class Comparison:
    """Masks of what a frame gets wrong."""

    missing: Array  # of the answer, where the input is left as it was
    wrong: Array  # in the answer's place, and neither the input nor the gold
    stray: Array  # away from the answer
    made: float  # the share of the answer

    @property
    def faults(self) -> int:
        """In pixels."""
        return sum(map(cv2.countNonZero, (self.missing, self.wrong, self.stray)))

    @property
    def is_right(self) -> bool:
        return not self.faults


class Answer:
    """The difference between an input and its gold, which are pictures of one size."""

    def __init__(self, given: Array, gold: Array) -> None:
        self.given, self.gold, self._gold_tones = given, gold, tones(gold)
        given_tones = tones(given)
        # A gold picture that was cut from a video differs a little along every edge.
        edges = lengths(cv2.morphologyEx(given_tones, cv2.MORPH_GRADIENT, square(3)))
        self.mask = _clear(lengths(cv2.absdiff(given_tones, self._gold_tones)) - edges / 4, FAINT)
        self.area, self.parts = cv2.countNonZero(self.mask), self._parts()
        self._by_blur: dict[float, tuple[Array, Array, Nearby]] = {}

    def _parts(self) -> list[Part]:
        count, groups, boxes, _ = cv2.connectedComponentsWithStats(grown(self.mask, WOBBLE))
        parts = []
        for group in range(1, count):
            (left, top, width, height, _), margin = boxes[group].tolist(), LINE_STRAY + WOBBLE
            window = np.s_[max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin]
            mask, length = self.mask[window] & equal(groups[window], group), max(width, height)
            thickness = 2 * float(cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3).max())
            is_line = thickness < min(LINE_WIDTH, length / 5) and length > LINE_LENGTH
            # A square and a pentagon of one size are further apart than this.
            reach = min(LINE_STRAY, max(WOBBLE, round(0.07 * length))) if is_line else WOBBLE
            parts.append(Part(window, mask, is_line, reach))
        return parts

    def under(self, sigma: float) -> tuple[Array, Array, Nearby]:
        """The input and the gold, as blurred as a clip is, and the tones that the gold then allows."""
        if sigma not in self._by_blur:
            gold = blurred(self.gold, sigma)
            # A thicker line is a darker one once it is blurred, so lines may be up to three times as strong.
            bolder = cv2.addWeighted(gold, 3, cv2.blur(gold, (9, 9)), -2, 0)
            nearby = Nearby([tones(gold), self._gold_tones, tones(bolder), tones(_bled(gold, sigma))], WOBBLE)
            self._by_blur[sigma] = blurred(self.given, sigma), gold, nearby
        return self._by_blur[sigma]

    def compare(self, frame: Array, covered: Array, sigma: float) -> Comparison:
        """`frame` is aligned with the pictures, shows the `covered` part of them, and has a blur of `sigma`."""
        given, gold, nearby = self.under(sigma)
        seen = tones(frame)
        unlike: Array = cv2.morphologyEx(_clear(nearby.distance(seen), OTHER_COLOUR), cv2.MORPH_OPEN, square(2))
        undone, as_given, place, unmade = np.zeros_like(unlike), np.zeros_like(unlike), np.zeros_like(unlike), 0
        for part in self.parts:
            window, around = part.window, grown(part.mask, part.reach + WOBBLE)
            lacking, extra, is_as_given = _compare_part(part, seen[window], given[window], gold[window])
            unlike[window] &= ~around | extra
            undone[window] |= lacking
            as_given[window] |= is_as_given & around
            place[window] |= around
            unmade += int(np.count_nonzero((lacking | unlike[window] | ~covered[window]) & part.mask))
        faults = patches((unlike | undone) & covered, SPECK)
        # An edge of the answer may be cropped away, but no more.
        out_of_view = without(self.mask, covered)
        missing = faults & as_given | (out_of_view if cv2.countNonZero(out_of_view) > self.area / 4 else 0)
        return Comparison(missing, without(faults & place, missing), without(faults, place), 1 - unmade / self.area)


def _compare_part(part: Part, seen: Array, given: Array, gold: Array) -> tuple[Array, Array, Array]:
    """Masks of the gold that the frame lacks, of where it may have more, and of where it is nearer to the input."""
    before, after = tones(given), tones(gold)
    contrast = lengths(cv2.absdiff(before, after))
    to_given, to_gold = (lengths(cv2.absdiff(seen, each)) for each in (before, after))
    near = Nearby([seen], part.reach)
    is_as_given, gap = above(np.minimum(to_gold, contrast / 2 + 1), to_given), near.distance(after)
    if part.is_line:  # of any width, so a third of its strength will do, and four times is not too much
        allowed = Nearby([after, tones(cv2.addWeighted(gold, 4, given, -3, 0))], part.reach)
        lacking = above(gap, np.maximum(0.66 * contrast, FAINT / 3))
        return lacking & part.mask, above(allowed.distance(seen), OTHER_COLOUR), is_as_given
    gap = np.minimum(gap, near.distance(tones(blurred(gold, 1.5))))  # compression blurs colour more than lightness
    lacking = _clear(gap * (part.mask > 0), OTHER_COLOUR) | (
        is_as_given & above(gap, np.maximum(0.6 * contrast, FAINT))
    )
    # A change as fine as a digit is lost in the wobble, so the part as a whole must be nearer to the gold too.
    inside = grown(part.mask, 1)
    if cv2.norm(to_gold, cv2.NORM_L2, inside) > cv2.norm(to_given, cv2.NORM_L2, inside):
        lacking = part.mask
    return lacking & part.mask, np.full_like(lacking, 255), is_as_given
