"""What every puzzle is made of: coloured pieces, their places and lanes. Lengths are pixels at 1280×720."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

CENTRE = (640, 360)
Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right, bottom
State = tuple[int, ...]  # each piece's place, then for each lock whether it is open
Moves = Callable[[State], Iterable[State]]  # the states that one legal move leads to
Material = Literal["board", "hollow", "wall", "flag", "trap"]
Scenery = tuple[tuple[Material, tuple[Box, ...]], ...]  # layers, from the bottom up
Colour = Literal["red", "yellow", "green", "cyan", "blue", "purple"]

# The judge tells pieces apart by colour, so these are far apart.
COLOURS: dict[Colour, tuple[int, int, int]] = {
    "red": (228, 44, 56),
    "yellow": (244, 210, 30),
    "green": (44, 186, 52),
    "cyan": (22, 196, 204),
    "blue": (48, 72, 232),
    "purple": (188, 48, 204),
}


@dataclass(frozen=True)
class Piece:
    colour: Colour
    shape: Literal["ball", "block", "disc"]
    size: Point
    places: tuple[Point, ...]  # where its centre can rest
    lanes: tuple[Box, ...]  # where its centre can travel
    start: int
    goal: int | None = None  # None: it may end anywhere
    number: int = 0  # printed on a tile, and beside its goal

    @property
    def name(self) -> str:
        return f"tile {self.number}" if self.number else f"the {self.colour} {self.shape}"


@dataclass(frozen=True)
class Lock:
    """A door and its key, at two of the ball's places. Both disappear once the ball reaches the key."""

    colour: Colour
    key: int
    door: int


@dataclass(frozen=True)
class Puzzle:
    kind: str
    pieces: tuple[Piece, ...]
    scenery: Scenery
    reach: Point  # how far off a place, across and down, a piece still counts as on it
    aisle: float | None = None  # the height at which the solver carries pieces; None slides them straight
    stack: float = 0  # how far a piece is raised by each later piece on the same place
    table: int = 0  # darkens the backdrop, to tell pictures apart once a level runs out of layouts
    look: str = ""
    locks: tuple[Lock, ...] = ()

    @property
    def start(self) -> State:
        return (*(piece.start for piece in self.pieces), *(0 for _ in self.locks))


# What is wrong with the step between two sets of centres, or "".
Foul = Callable[[Puzzle, Sequence[Point], Sequence[Point]], str]


def _usual_layout(puzzle: Puzzle) -> object:
    pieces = [
        (piece.size, piece.places[piece.start], () if piece.goal is None else piece.places[piece.goal])
        for piece in puzzle.pieces
    ]
    scenery = [(material, sorted(boxes)) for material, boxes in puzzle.scenery]
    return scenery, sorted(pieces), sorted((lock.key, lock.door) for lock in puzzle.locks)


@dataclass(frozen=True, kw_only=True)
class Kind:
    domain: str
    skills: tuple[str, ...]
    make: Callable[[Random, int], Puzzle]  # at a level counted from 0
    moves_of: Callable[[Puzzle], Moves]
    layout: Callable[[Puzzle], object] = _usual_layout
    # For each level, how many layouts a training set and a test set may take. A small number is all that there are.
    layouts: tuple[tuple[int, int], ...]
    seconds_a_move: float
    # The prompt's sentences
    scene: str
    goal: str
    moves: str
    lane_rule: str
    own_rule: str = ""
    # For the judge
    off_lane: str  # what a piece that breaks `lane_rule` does
    foul: Foul | None = None  # checks `own_rule`
    pushes: bool = False  # the first piece pushes the second
    has_squares: bool = False  # pieces go from one square to the next
    off_lane_cause: str = "went through a wall"

    def room(self, level: int, split: str) -> int:
        train, test = self.layouts[level - 1]
        return {"train": train, "test": test}.get(split, train + test)


def grid(columns: int, rows: int, pitch: float) -> tuple[Point, ...]:
    left, top = CENTRE[0] - (columns - 1) * pitch / 2, CENTRE[1] - (rows - 1) * pitch / 2
    return tuple((left + x * pitch, top + y * pitch) for y in range(rows) for x in range(columns))


def squares(centres: Sequence[Point], side: float) -> tuple[Box, ...]:
    return tuple(around(centre, side, side) for centre in centres)


def around(centre: Point, width: float, height: float) -> Box:
    return centre[0] - width / 2, centre[1] - height / 2, centre[0] + width / 2, centre[1] + height / 2


def swept(start: Point, end: Point, width: float, height: float) -> Box:
    """The box that covers a box's straight slide."""
    middle = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
    return around(middle, width + abs(end[0] - start[0]), height + abs(end[1] - start[1]))


def overlap(a: Box, b: Box) -> float:
    """How deep two boxes cut into each other; negative when apart."""
    return min(a[2] - b[0], b[2] - a[0], a[3] - b[1], b[3] - a[1])


def moved(state: State, piece: int, place: int) -> State:
    return (*state[:piece], place, *state[piece + 1 :])


def spot(puzzle: Puzzle, state: State, piece: int) -> Point:
    x, y = puzzle.pieces[piece].places[state[piece]]
    return x, y - puzzle.stack * state[piece + 1 :].count(state[piece])


def spots(puzzle: Puzzle, state: State) -> list[Point]:
    return [spot(puzzle, state, piece) for piece in range(len(puzzle.pieces))]


def one_piece_at_a_time(can_move: Callable[[Puzzle, State, int, int], bool]) -> Callable[[Puzzle], Moves]:
    """From a test of whether a piece may go to a place."""

    def moves_of(puzzle: Puzzle) -> Moves:
        options = [(index, place) for index, piece in enumerate(puzzle.pieces) for place in range(len(piece.places))]
        return lambda state: (
            moved(state, index, place)
            for index, place in options
            if place != state[index] and can_move(puzzle, state, index, place)
        )

    return moves_of


def routes(moves: Moves, start: State) -> Iterator[list[State]]:
    """A shortest route to every state that legal moves reach, nearest first."""
    queue, seen = deque([[start]]), {start}
    while queue:
        yield (route := queue.popleft())
        for state in moves(route[-1]):
            if state not in seen:
                seen.add(state)
                queue.append([*route, state])


def solve(puzzle: Puzzle, moves: Moves, start: State, most: int | None = None) -> list[State]:
    """A shortest route to the goal, both ends included; empty if there is none within `most` moves."""
    goals = [(index, piece.goal) for index, piece in enumerate(puzzle.pieces) if piece.goal is not None]
    for route in routes(moves, start):
        if most is not None and len(route) > most + 1:
            break
        if all(route[-1][index] == goal for index, goal in goals):
            return route
    return []
