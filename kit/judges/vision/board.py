"""A puzzle as `rules` reads it from its picture: the pieces, the floor that each may use, and the target."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from kit.common.files import Version, file_version
from kit.common.opencv import cv2
from kit.errors import KitError, Unreadable
from kit.judges.vision import colours
from kit.judges.vision.floors import Floor, floor_colour, floors_by_colour, read_mask, without_texture
from kit.judges.vision.masks import Array, square
from kit.judges.vision.pieces import Piece, Point
from kit.judges.vision.things import find_things
from kit.judges.vision.tracking import Tracker
from kit.media.images import read_image, resized
from kit.media.picture import Size, fit
from kit.suites import vr_bench
from kit.suites.builtin import puzzles
from kit.suites.builtin.puzzles.model import COLOURS, Box, Puzzle, around, spot, spots
from kit.tracks.procedure import Task

DETAIL = 512  # pixels on the long side, at which a picture's floor is read
BOARD_LEGEND = "Walls are hatched. Pieces have a magenta frame, and the target a cyan one."


@dataclass(frozen=True, eq=False)
class Board:
    size: Size
    tracker: Tracker
    floors: Sequence[Floor]  # these three are for each piece
    goals: Sequence[Point | None]
    reaches: Sequence[Point]  # how far off its goal, across and down, it still counts as on it
    pushes: bool  # the first piece pushes the second
    cell: float | None  # the side of a square, on a board that is known to have them
    puzzle: Puzzle | None = None  # a built-in one, whose solver and own rules are known

    @property
    def pieces(self) -> Sequence[Piece]:
        return self.tracker.pieces


def board_of(task: Task) -> Board:
    if not (task.image and (task.puzzle or task.piece)):
        raise Unreadable(
            f"`rules` needs the columns piece, target and floor for {task.id}. Add them, or use `method: paper`."
        )
    if not task.image.is_file():
        raise KitError(f"Cannot read {task.image}: there is no such file. Check the path.")
    files = (task.image, *([task.floor] if isinstance(task.floor, Path) else []))
    return _board(
        task.image, task.puzzle, task.piece, task.box, task.target, task.floor, tuple(map(file_version, files))
    )


def board_picture(task: Task) -> Image.Image:
    """The puzzle as it was read, so that a mistyped point is seen at once."""
    assert task.image
    board, picture = board_of(task), np.array(read_image(task.image))
    is_wall = cv2.resize(board.floors[0].is_open, board.size, interpolation=cv2.INTER_NEAREST) == 0
    hatched = np.indices(is_wall.shape).sum(axis=0) * 60 // max(board.size) % 2
    picture[is_wall] = picture[is_wall] // 3 + 70 * hatched[is_wall, None]
    pen = ImageDraw.Draw(image := Image.fromarray(picture))
    boxes = [(around(piece.start, *piece.size), "magenta") for piece in board.pieces]
    boxes += [
        (around(goal, 2 * x, 2 * y), "cyan") for goal, (x, y) in zip(board.goals, board.reaches, strict=True) if goal
    ]
    for box, colour in boxes:
        pen.rectangle(box, outline=colour, width=max(2, max(board.size) // 150))
    return image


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
        raise Unreadable(f"`rules` cannot read {image}: {error}") from None


def _without(picture: Array, mask: Array) -> Array:
    """The picture, with each masked part filled in by the colour around it."""
    scenery, (_, parts, boxes, _) = picture.copy(), cv2.connectedComponentsWithStats(mask)
    for number, (left, top, width, height, _) in enumerate(boxes[1:], 1):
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

    pieces = []
    for piece, start in zip(puzzle.pieces, spots(puzzle, puzzle.start), strict=True):
        area = math.prod(piece.size) * (0.78 if piece.shape == "ball" else 0.92)
        pieces.append(Piece(piece.name, start, piece.size, area, COLOURS[piece.colour]))
    floors = [Floor(mask(piece.lanes), scale) for piece in puzzle.pieces]
    at_start = mask([around(piece.start, piece.size[0] + 14, piece.size[1] + 14) for piece in pieces])
    ball = puzzle.pieces[0]
    keys_and_doors = [ball.places[place] for lock in puzzle.locks for place in (lock.key, lock.door)]
    locks = mask([around(centre, *np.multiply(ball.size, 1.6)) for centre in keys_and_doors])
    solved = tuple(piece.start if piece.goal is None else piece.goal for piece in puzzle.pieces)
    goals = [None if piece.goal is None else spot(puzzle, solved, index) for index, piece in enumerate(puzzle.pieces)]
    stage = np.bitwise_or.reduce([floor.is_open for floor in floors])
    flags = [box for material, boxes in puzzle.scenery if material == "flag" for box in boxes]
    marks = [
        Piece("the target", ((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top), 0, (0, 0, 0))
        for left, top, right, bottom in flags
    ]
    scenery, kind = _without(picture, at_start), puzzles.KINDS[puzzle.kind]
    tracker = Tracker(size, picture, scenery, pieces, stage, at_start | locks, target=marks[0] if marks else None)
    cell = math.dist(*ball.places[:2]) if kind.has_squares else None
    return Board(size, tracker, floors, goals, [puzzle.reach] * len(pieces), kind.pushes, cell, puzzle)


# Any other picture


def _from_points(
    picture: Array, size: Size, points: dict[str, Point], target: Point, floor: tuple[Point, ...] | Path
) -> Board:
    scale, cell = picture.shape[1] / size[0], None
    given: Array | Sequence[Point]
    if isinstance(floor, Path):
        mask, cell = vr_bench.read_floor(floor, size) if floor.suffix == ".json" else (read_mask(floor, size), None)
        given = cv2.resize(mask, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    else:
        given = floor
    named = {f"the {name}": point for name, point in (points | {"target": target}).items()}
    things = find_things(picture, scale, named, given, cell)
    mark = things.pop("the target", None)
    for name, (x, y) in points.items():
        if f"the {name}" not in things:
            raise KitError(
                f"`{name}` is at {x:g} {y:g}, where nothing stands out. Give a point in the middle of the {name}. "
                "If it has the walls' colours, give `floor` as a mask image."
            )
    pieces = [thing.piece for thing in things.values()]
    mover, taken = pieces[-1], np.bitwise_or.reduce([thing.with_edge for thing in things.values()])
    mark = mark if mark and max(mark.piece.size) < 5 * max(mover.size) else None
    goal, known = (mark.piece.start if not cell else target, taken | mark.with_edge) if mark else (target, taken)
    if isinstance(given, np.ndarray):
        shade, guesses = np.median(picture[(given & ~known) > 0], axis=0), iter([given if cell else given | known])
    else:
        places, side = np.multiply(given, scale), min(piece.side for piece in pieces) * scale
        smooth = without_texture(picture, places, known, side)
        shades = [floor_colour(smooth, place, known) for place in places]
        shade, guesses = shades[0], floors_by_colour(smooth, shades, known, side)
    # Two open cells that only meet at a corner are not joined.
    floors = (Floor(cv2.erode(guess, square(2)), scale) for guess in guesses)
    if not (joined := next((each for each in floors if each.joins(mover.start, goal, max(size))), None)):
        raise KitError(
            f"no floor joins {mover.name} to the target. For `floor`, give a point on each of the floor's colours, "
            "or a mask image that is white where a piece may go."
        )
    scenery = picture.copy()
    scenery[taken & joined.is_open > 0] = shade
    marked = mark.piece if mark else None
    hues = colours.hues(np.array([piece.colour for piece in pieces]))
    are_plain = all(thing.is_plain for thing in things.values()) and (len(hues) == 1 or math.dist(*hues) > colours.SAME)
    shapes = [] if are_plain else [thing.shape for thing in things.values()]
    tracker = Tracker(size, picture, scenery, pieces, joined.is_open, taken, shapes=shapes, target=marked)
    # A target with no mark is a place in a corridor, which is given less exactly.
    reach = cell / 2 if cell else 0.68 * max(mover.side, mark.piece.side) if mark else 1.3 * mover.side
    count = len(pieces)
    return Board(
        size, tracker, [joined] * count, [None] * (count - 1) + [goal], [(reach, reach)] * count, count > 1, cell
    )
