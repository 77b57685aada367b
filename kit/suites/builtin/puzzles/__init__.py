"""Seeded puzzles that code can solve and judge, and scripted clips of them."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import Any

from pydantic import TypeAdapter, ValidationError

from kit.errors import KitError
from kit.media.picture import Pixels
from kit.suites.builtin.puzzles.drawing import FPS, draw_state, film
from kit.suites.builtin.puzzles.kinds import KINDS
from kit.suites.builtin.puzzles.model import Puzzle, State, routes, solve

__all__ = ["FPS", "KINDS"]

SHARED_RULES = (
    "Every piece travels continuously, and never jumps or fades from one place to another.",
    "No piece appears, vanishes, splits, or changes its colour or size.",
    "The rest of the scene stays as it is, in view throughout.",
)
LEAST_SECONDS = 5
_JSON = TypeAdapter(Puzzle)


def text(puzzle: Puzzle) -> str:
    """It is part of the store's keys, so fields that came after release 0.1 are written only where they are used."""
    unused: dict[str, Any] = {name: True for name in ("look", "locks") if not getattr(puzzle, name)}
    if not any(piece.number for piece in puzzle.pieces):
        unused["pieces"] = {"__all__": {"number"}}
    return _JSON.dump_json(puzzle, exclude=unused).decode()


@lru_cache(maxsize=256)
def parse(written: str) -> Puzzle:
    try:
        puzzle = _JSON.validate_json(written)
    except ValidationError:
        puzzle = None
    if not puzzle or puzzle.kind not in KINDS:
        raise KitError(f"{written[:60]!r} is not a built-in puzzle, as `kit conditions --targets` writes them.")
    return puzzle


def rubric(puzzle: Puzzle) -> tuple[str, ...]:
    kind = KINDS[puzzle.kind]
    return (*SHARED_RULES, kind.lane_rule, kind.own_rule) if kind.own_rule else (*SHARED_RULES, kind.lane_rule)


def layout(puzzle: Puzzle) -> str:
    """What is to be solved, whatever its colours and look."""
    return repr((puzzle.kind, KINDS[puzzle.kind].layout(puzzle)))


@lru_cache(maxsize=256)
def solution(puzzle: Puzzle) -> list[State]:
    return solve(puzzle, KINDS[puzzle.kind].moves_of(puzzle), puzzle.start)


def seconds(puzzle: Puzzle) -> int:
    """That a solution needs."""
    return max(LEAST_SECONDS, math.ceil((len(solution(puzzle)) - 1) * KINDS[puzzle.kind].seconds_a_move))


def progress(puzzle: Puzzle, state: State) -> float:
    """The share of a shortest solution that is behind `state`, counted in moves; 0 if it is no nearer to the goal."""
    moves = len(solution(puzzle)) - 1
    rest = solve(puzzle, KINDS[puzzle.kind].moves_of(puzzle), state, most=moves)
    return 1 - (len(rest) - 1) / moves if rest else 0.0


def perform(puzzle: Puzzle, how: str) -> Iterator[Pixels]:
    """The (720, 1280, 3) frames of a clip at `FPS`.

    `legal` plays the solver's route and `half` its first half. `shortcut` cuts to its end. `wrong` makes moves that
    do not help.
    """
    route, count = solution(puzzle), seconds(puzzle) * FPS
    if how == "shortcut":
        start, end = draw_state(puzzle, route[0]), draw_state(puzzle, route[-1])
        return (start if frame < count / 2 else end for frame in range(count))
    if how == "wrong":
        every = routes(KINDS[puzzle.kind].moves_of(puzzle), route[0])
        as_long = list(takewhile(lambda other: len(other) <= len(route), every))
        route = next(other for other in reversed(as_long) if progress(puzzle, other[-1]) <= 1 / 3 + 1e-9)
    elif how == "half":
        route = route[: (len(route) + 1) // 2]
    elif how != "legal":
        raise KitError(f"Cannot perform a puzzle as {how!r}. Use legal, half, shortcut or wrong.")
    return film(puzzle, route, count)
