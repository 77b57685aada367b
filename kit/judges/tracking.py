"""Finding a puzzle's pieces in a frame, through changes of size, crop, colour and sharpness."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from kit.items import CANVAS
from kit.suites.builtin.puzzles.drawing import backdrop, draw
from kit.suites.builtin.puzzles.model import COLOURS, Colour, Point, Puzzle, spots

Array = NDArray[Any]
SHRINK = 4  # frames are read at a quarter of the canvas's size
SIZE = (CANVAS[0] // SHRINK, CANVAS[1] // SHRINK)
VIVID = 36  # brightest minus darkest channel, above which a pixel is paint and not grey scenery
SPECK = 1000  # canvas pixels: a smaller patch of paint is noise. The smallest piece has 3,200
GAP = 48  # canvas pixels: nearer patches of one colour are one body, as when motion leaves a ghost
ALIGNED = 0.93  # a likeness below this may come from another framing
UNLIKE = 56  # grey levels by which a pixel of changed scenery differs

_HUES = cv2.cvtColor(np.array([list(COLOURS.values())], np.uint8), cv2.COLOR_RGB2HSV_FULL)[0, :, 0]
NEAREST_COLOUR = abs((np.arange(256)[:, None] - _HUES + 128) % 256 - 128).argmin(1).astype(np.uint8)


@dataclass(frozen=True)
class Blob:
    centre: Point  # on the canvas
    paint: float  # colourfulness summed over its pixels, which blur spreads but does not change


@dataclass(frozen=True)
class Sight:
    blobs: dict[Colour, list[Blob]]  # largest first
    likeness: float  # correlation with the puzzle's scenery
    changed: float  # share of the picture where the scenery differs


NOTHING = Sight({colour: [] for colour in COLOURS}, 0, 1)


def watch(frames: Iterable[Array], puzzle: Puzzle) -> Iterator[Sight]:
    """What each RGB frame shows, in the puzzle's own coordinates even if the camera drifts."""
    scenery = _small(np.asarray(backdrop(puzzle)))
    outline = _soft(scenery)
    warp, last, sight = np.eye(2, 3), np.zeros(0), NOTHING
    settled, lost = 1.0, 0  # the likeness when last aligned; frames since the scene was last in place
    for frame in frames:
        if last.shape != frame.shape or cv2.norm(frame, last, cv2.NORM_INF) > 12:  # else nothing has moved
            sight = _look(frame, warp, scenery, outline)
            lost = lost + 1 if sight.likeness < ALIGNED else 0
            # Searching is slow, so a scene that stays lost is only looked for now and then.
            if sight.likeness < settled - 0.004 or lost % 12 == 1:
                found = _align(frame, outline, None if lost % 12 == 1 else warp)
                if (better := _look(frame, found, scenery, outline)).likeness > sight.likeness:
                    warp, sight = found, better
                lost, settled = lost * (sight.likeness < ALIGNED), sight.likeness
            last, settled = frame, max(settled, sight.likeness)
        yield sight


def full_paint(puzzle: Puzzle) -> Array:
    """How much paint each whole piece has."""
    blobs = _blobs(_small(draw(puzzle, spots(puzzle, puzzle.start))))
    return np.array([blobs[piece.colour][0].paint for piece in puzzle.pieces])


def _small(picture: Array) -> Array:
    return cv2.resize(picture, SIZE, interpolation=cv2.INTER_AREA)


def _soft(picture: Array) -> Array:
    return cv2.GaussianBlur(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), (0, 0), 1.5)


def _vividness(picture: Array) -> Array:
    red, green, blue = cv2.split(picture)
    return np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)


def _bare(picture: Array) -> Array:
    """A mask of the scenery: all but the pieces and their shadows, whatever the colour cast."""
    cast = np.median(picture[::8, ::8].reshape(-1, 3), axis=0)
    paint = _vividness(cv2.transform(picture, np.diag(cast.mean() / cast.clip(1)))) > 1.5 * VIVID
    return 1 - cv2.dilate(paint.astype(np.uint8), np.ones((9, 9), np.uint8))


def _unwarp(picture: Array, warp: Array) -> tuple[Array, Array]:
    """The picture in the puzzle's coordinates, and a mask of the part that it covers."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    covered = cv2.warpAffine(np.ones(picture.shape[:2], np.uint8), warp, SIZE, flags=flags)
    return cv2.warpAffine(picture, warp, SIZE, flags=flags, borderMode=cv2.BORDER_REPLICATE), covered


def _likeness(grey: Array, outline: Array, mask: Array) -> float:
    return float(np.nan_to_num(cv2.computeECC(outline, grey, mask)))


def _framings(width: int, height: int) -> Iterator[Array]:
    """Maps from the puzzle to a frame that stretches, crops or letterboxes it, at several zooms."""
    across, down = np.divide((width, height), SIZE)
    for scale in sorted({(across, down), (across, across), (down, down)}):
        for x, y in np.outer((1, 0.9, 1.1, 1.2), scale):
            yield np.array([[x, 0, (width - x * SIZE[0]) / 2], [0, y, (height - y * SIZE[1]) / 2]])


def _align(frame: Array, outline: Array, warp: Array | None) -> Array:
    """The affine map from the puzzle to the frame, refined from `warp` or else searched for afresh."""
    grey, bare = _soft(frame), _bare(frame)

    def refined(warp: Array, blur: int) -> Array:
        stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)
        try:
            start = warp.astype(np.float32)
            return cv2.findTransformECC(outline, grey, start, cv2.MOTION_AFFINE, stop, bare, blur)[1]
        except cv2.error:  # nothing to align with; the low likeness will say so
            return warp

    def fit(warp: Array) -> float:
        seen, covered = _unwarp(np.dstack([grey, bare]), warp)
        return _likeness(seen[..., 0], outline, covered & seen[..., 1])

    if warp is not None:
        return refined(warp, 5)
    # Parallel edges can lock onto each other, so start blurred, and try other framings until one fits.
    tried = []
    for framing in sorted(_framings(*grey.shape[::-1]), key=fit, reverse=True)[:4]:
        tried.append(refined(refined(framing, 21), 5))
        if fit(tried[-1]) > 0.97:
            break
    return max(tried, key=fit)


def _look(frame: Array, warp: Array, scenery: Array, outline: Array) -> Sight:
    picture, covered = _unwarp(frame, warp)
    bare = _bare(picture) * covered
    if bare.mean() < 0.35 or (likeness := _likeness(_soft(picture), outline, bare)) <= 0:
        return NOTHING
    # Undo shifts of colour and contrast: give each channel the scenery's own mean and spread.
    blurred = [cv2.blur(image, (9, 9)) for image in (picture, scenery)]
    (mean, spread), (true_mean, true_spread) = (cv2.meanStdDev(image, mask=bare) for image in blurred)
    gain = (true_spread / spread.clip(1)).clip(0.5, 2.5)
    picture = cv2.transform(picture, np.hstack([np.diagflat(gain), true_mean - gain * mean]))
    changed = ((cv2.absdiff(_soft(picture), outline) > UNLIKE) & bare).mean()
    return Sight(_blobs(picture * covered[..., None]), likeness, float(changed))


def _blobs(picture: Array) -> dict[Colour, list[Blob]]:
    vividness = _vividness(picture)
    nearest = cv2.LUT(cv2.cvtColor(picture, cv2.COLOR_RGB2HSV_FULL)[..., 0], NEAREST_COLOUR)
    nearest[vividness < VIVID] = len(COLOURS)
    blobs: dict[Colour, list[Blob]] = {colour: [] for colour in COLOURS}
    for index, colour in enumerate(COLOURS):
        # Opening drops the thin seam of a third hue where two pieces touch.
        mask = cv2.morphologyEx((nearest == index).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
        left, top, width, height = cv2.boundingRect(mask)
        if not width:
            continue
        window = np.s_[top : top + height, left : left + width]
        count, bodies = cv2.connectedComponents(cv2.dilate(mask[window], np.ones((GAP // SHRINK,) * 2, np.uint8)))
        for body in range(1, count):
            paint = vividness[window] * mask[window] * (bodies == body)
            if np.count_nonzero(paint) * SHRINK**2 >= SPECK:
                sums = cv2.moments(paint)
                x, y = left + 0.5 + sums["m10"] / sums["m00"], top + 0.5 + sums["m01"] / sums["m00"]
                blobs[colour].append(Blob((x * SHRINK, y * SHRINK), sums["m00"]))
        blobs[colour].sort(key=lambda blob: -blob.paint)
    return blobs
