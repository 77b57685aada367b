"""What every puzzle is made of: coloured pieces, their places and lanes. Lengths are pixels at 1280×720."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, top, right, bottom
State = tuple[int, ...]  # each piece's place
Material = Literal["board", "hollow", "wall", "flag"]
Colour = Literal["red", "yellow", "green", "cyan", "blue", "purple"]

# The judge tells pieces apart by hue, so these are far apart and all scenery is grey.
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

    @property
    def name(self) -> str:
        return f"the {self.colour} {self.shape}"


@dataclass(frozen=True)
class Puzzle:
    kind: str
    pieces: tuple[Piece, ...]
    scenery: tuple[tuple[Material, tuple[Box, ...]], ...]  # layers, from the bottom up
    reach: Point  # how far off a place, across and down, a piece still counts as on it
    aisle: float | None = None  # the height at which the solver carries pieces; None slides them straight
    stack: float = 0  # how far a piece is raised by each later piece on the same place
    table: int = 0  # darkens the backdrop, to tell pictures apart once a level runs out of layouts

    @property
    def start(self) -> State:
        return tuple(piece.start for piece in self.pieces)


# What is wrong with the step between two sets of centres, or "".
Foul = Callable[[Puzzle, Sequence[Point], Sequence[Point]], str]


@dataclass(frozen=True, kw_only=True)
class Kind:
    domain: str
    skills: tuple[str, ...]
    make: Callable[[Random, int], Puzzle]  # at level 0, 1 or 2
    can_move: Callable[[Puzzle, State, int, int], bool]  # may this piece go to this place?
    scene: str
    goal: str
    moves: str
    lane_rule: str
    off_lane: str  # what a piece that breaks `lane_rule` does
    piece_rule: tuple[str, Foul] | None = None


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
    return [spot(puzzle, state, piece) for piece in range(len(state))]


def routes(puzzle: Puzzle, can_move: Callable[..., bool], start: State) -> Iterator[list[State]]:
    """A shortest route to every state that legal moves reach, nearest first."""
    queue, seen = deque([[start]]), {start}
    while queue:
        yield (route := queue.popleft())
        for index, piece in enumerate(puzzle.pieces):
            for place in range(len(piece.places)):
                state = moved(route[-1], index, place)
                if state not in seen and can_move(puzzle, route[-1], index, place):
                    seen.add(state)
                    queue.append([*route, state])


def solve(puzzle: Puzzle, can_move: Callable[..., bool], start: State) -> list[State]:
    """A shortest route to the goal, both ends included; empty if there is none."""
    for route in routes(puzzle, can_move, start):
        if all(piece.goal in (None, place) for piece, place in zip(puzzle.pieces, route[-1], strict=True)):
            return route
    return []
