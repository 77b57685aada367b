"""A puzzle as `rules` reads it from its picture: the pieces, the floor that each may use, and the target."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np

from kit.errors import KitError
from kit.files import Version, file_version
from kit.judges.vision import colours
from kit.judges.vision.masks import Array, above, equal, square, without
from kit.judges.vision.tracking import Piece, Point, Tracker
from kit.media.images import read_image, resized
from kit.media.picture import Size, fit
from kit.suites import vr_bench
from kit.suites.builtin import puzzles
from kit.suites.builtin.puzzles.model import COLOURS, Box, Puzzle, around, spot, spots
from kit.tracks.procedure import Task

DETAIL = 512  # pixels on the long side, at which a picture's floor is read
LINE_CONTRASTS = (20, 30, 45, 68, 100, 255)  # of 255


@dataclass(frozen=True, eq=False)
class Floor:
    """Where a piece's centre may be. `scale` is its cells to a pixel of the picture."""

    is_open: Array
    scale: float

    @cached_property
    def depth(self) -> Array:
        """How far inside a wall each cell is, in the picture's pixels."""
        return cv2.distanceTransform(equal(self.is_open, 0), cv2.DIST_L2, 3) / self.scale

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


@dataclass(frozen=True, eq=False)
class Board:
    size: Size
    tracker: Tracker
    floors: Sequence[Floor]  # these three are for each piece
    goals: Sequence[Point | None]
    reaches: Sequence[Point]  # how far off its goal, across and down, it still counts as on it
    pushes: bool  # the first piece pushes the second
    puzzle: Puzzle | None = None  # a built-in one, whose solver and own rules are known

    @property
    def pieces(self) -> Sequence[Piece]:
        return self.tracker.pieces


def board_of(task: Task) -> Board:
    if not (task.image and (task.puzzle or task.piece)):
        raise KitError(
            f"`rules` needs the columns piece, target and floor for {task.id}. Add them, or use `method: paper`."
        )
    if not task.image.is_file():
        raise KitError(f"Cannot read {task.image}: there is no such file. Check the path.")
    files = (task.image, *([task.floor] if isinstance(task.floor, Path) else []))
    return _board(
        task.image, task.puzzle, task.piece, task.box, task.target, task.floor, tuple(map(file_version, files))
    )


@lru_cache(maxsize=64)
def _board(
    image: Path,
    puzzle: str,
    piece: Point,
    box: Point | None,
    target: Point,
    floor: tuple[Point, ...] | Path,
    _versions: tuple[Version, ...],
) -> Board:
    whole = np.asarray(read_image(image))
    size = whole.shape[1], whole.shape[0]
    picture = resized(whole, min(size, fit(size, (DETAIL, DETAIL))))
    if puzzle:
        return _built_in(picture, size, puzzles.parse(puzzle))
    try:
        return _from_points(picture, size, {"piece": piece, "box": box} if box else {"piece": piece}, target, floor)
    except KitError as error:
        raise KitError(f"`rules` cannot read {image}: {error}") from None


def _without(picture: Array, mask: Array) -> Array:
    """The picture, with each masked part filled in by the colour around it."""
    scenery, (count, parts, boxes, _) = picture.copy(), cv2.connectedComponentsWithStats(mask)
    for number, (left, top, width, height, _) in enumerate(boxes[1:count], 1):
        window = np.s_[max(0, top - 2) : top + height + 2, max(0, left - 2) : left + width + 2]
        inside = parts[window] == number
        if not inside.all():
            scenery[window][inside] = np.median(picture[window][~inside], axis=0)
    return scenery


# Built-in puzzles


def _built_in(picture: Array, size: Size, puzzle: Puzzle) -> Board:
    scale = picture.shape[1] / size[0]

    def mask(boxes: Sequence[Box]) -> Array:
        drawn = np.zeros(picture.shape[:2], np.uint8)
        for left, top, right, bottom in np.rint(np.multiply(boxes, scale)).astype(int).clip(0).reshape(-1, 4):
            drawn[top:bottom, left:right] = 255
        return drawn

    pieces = [
        Piece(
            piece.name,
            start,
            piece.size,
            piece.size[0] * piece.size[1] * (0.78 if piece.shape == "ball" else 0.92),
            COLOURS[piece.colour],
        )
        for piece, start in zip(puzzle.pieces, spots(puzzle, puzzle.start), strict=True)
    ]
    floors = [Floor(mask(piece.lanes), scale) for piece in puzzle.pieces]
    at_start = mask([around(piece.start, piece.size[0] + 14, piece.size[1] + 14) for piece in pieces])
    ball = puzzle.pieces[0]
    locks = mask(
        [
            around(ball.places[place], *np.multiply(ball.size, 1.6))
            for lock in puzzle.locks
            for place in (lock.key, lock.door)
        ]
    )
    solved = tuple(piece.start if piece.goal is None else piece.goal for piece in puzzle.pieces)
    goals = [None if piece.goal is None else spot(puzzle, solved, index) for index, piece in enumerate(puzzle.pieces)]
    stage = np.bitwise_or.reduce([floor.is_open for floor in floors])
    tracker = Tracker(size, picture, _without(picture, at_start), pieces, stage, at_start | locks)
    return Board(size, tracker, floors, goals, [puzzle.reach] * len(pieces), puzzles.KINDS[puzzle.kind].pushes, puzzle)


# Any other picture


def _from_points(
    picture: Array, size: Size, points: dict[str, Point], target: Point, floor: tuple[Point, ...] | Path
) -> Board:
    scale, pieces, taken = picture.shape[1] / size[0], [], np.zeros(picture.shape[:2], np.uint8)
    for name, point in points.items():
        if not (found := _thing_at(picture, scale, point, f"the {name}")):
            raise KitError(
                f"`{name}` is at {point[0]:g} {point[1]:g}, where nothing stands out. Give a point on the {name}."
            )
        pieces.append(found[0])
        taken |= found[1]
    if pieces[1:] and math.dist(*colours.hues(np.array([each.colour for each in pieces]))) < colours.SAME:
        raise KitError("the piece and the box have one colour, so they cannot be told apart. Use `method: paper`.")
    mover, marked = pieces[-1], _thing_at(picture, scale, target, "the target")
    marked = marked if marked and max(marked[0].size) < 5 * max(mover.size) else None
    goal, known = (marked[0].start, taken | marked[1]) if marked else (target, taken)
    if isinstance(floor, Path):
        mask = _mask_file(floor, picture)
        scenery, guesses = _without(picture, taken), iter([mask | known])
    else:
        shades = [_floor_colour(picture, np.multiply(point, scale), known) for point in floor]
        scenery = picture.copy()
        scenery[taken > 0] = shades[0]
        guesses = _floors_by_colour(picture, shades, known, min(each.side for each in pieces) * scale)
    # Two open cells that only meet at a corner are not joined.
    floors = (Floor(cv2.erode(guess, square(2)), scale) for guess in guesses)
    if not (joined := next((each for each in floors if each.joins(mover.start, goal, max(size))), None)):
        raise KitError(
            f"no floor joins {mover.name} to the target. For `floor`, give a point on each of the floor's colours, "
            "or a mask image that is white where a piece may go."
        )
    # A target with no mark is a place in a corridor, which is given less exactly.
    reach = 0.68 * max(mover.side, marked[0].side) if marked else 1.3 * mover.side
    tracker, count = Tracker(size, picture, scenery, pieces, joined.is_open, taken), len(pieces)
    return Board(size, tracker, [joined] * count, [None] * (count - 1) + [goal], [(reach, reach)] * count, count > 1)


def _around(point: Array) -> tuple[slice, slice]:
    x, y = point.astype(int)
    return np.s_[max(0, y - 1) : y + 2, max(0, x - 1) : x + 2]


def _colour_at(picture: Array, point: Array) -> Array:
    return np.asarray(np.median(picture[_around(point)].reshape(-1, 3), axis=0))


def _thing_at(picture: Array, scale: float, point: Point, name: str) -> tuple[Piece, Array] | None:
    """The thing at a point, and a mask of it with its edge; None if that is only part of the floor or of a wall."""
    at = np.multiply(point, scale)
    alike = colours.labelled(picture, colours.labels([_colour_at(picture, at)], picture))
    alike[_around(at)] = 1
    outlines = cv2.findContours(alike, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    around_it = [each for each in outlines if cv2.pointPolygonTest(each, at.astype(int).tolist(), False) >= 0]
    shape = cv2.drawContours(np.zeros_like(alike), [min(around_it, key=cv2.contourArea)], -1, (255,), cv2.FILLED)
    left, top, width, height = np.divide(cv2.boundingRect(shape), scale).tolist()
    if min(width, height) * scale < 4 or width * height * scale**2 > 0.2 * shape.size:
        return None
    red, green, blue = np.median(picture[(shape & alike) > 0], axis=0).tolist()
    thing = Piece(
        name,
        (left + width / 2, top + height / 2),
        (width, height),
        cv2.countNonZero(shape) / scale**2,
        (red, green, blue),
    )
    return thing, cv2.dilate(shape, square(5 + 2 * int(0.03 * thing.side * scale)))


def _floor_colour(picture: Array, point: Array, known: Array) -> Array:
    """For a point on a piece or on the target, the colour around that."""
    if not known[_around(point)].all():
        return _colour_at(picture, point)
    parts = cv2.connectedComponents(known)[1]
    part = equal(parts, int(parts[_around(point)].max()))
    ring = picture[cv2.dilate(part, square(3)) > known]
    colour = np.median(ring, axis=0)
    if (abs(ring - colour).max(axis=1) < 40).mean() < 0.7:
        raise KitError("`floor` is on a piece or on the target. Give a point where the bare floor shows.")
    return np.asarray(colour)


def _mask_file(path: Path, picture: Array) -> Array:
    is_open = vr_bench.open_cells(path) if path.suffix == ".json" else np.asarray(read_image(path).convert("L")) > 127
    return cv2.resize(is_open.astype(np.uint8) * 255, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _floors_by_colour(picture: Array, shades: Sequence[Array], known: Array, side: float) -> Iterator[Array]:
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
                yield is_clear & ~above(contrast, max(2.2 * line, faint, tolerance))
