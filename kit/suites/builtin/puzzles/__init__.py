"""Seeded procedure tasks that code can judge, and scripted clips of them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count as forever
from itertools import pairwise, takewhile
from pathlib import Path
from random import Random
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import TypeAdapter, ValidationError

from kit.errors import KitError
from kit.files import atomic, digest
from kit.items import Task
from kit.suites.builtin.puzzles.drawing import FPS, FRAMES, LOOK, draw, glide
from kit.suites.builtin.puzzles.kinds import KINDS
from kit.suites.builtin.puzzles.model import Puzzle, State, routes, solve, spots

__all__ = ["FPS", "perform", "tasks"]

LEVELS = 3
MOST = 999 * LEVELS * len(KINDS)  # ids have three digits
JSON = TypeAdapter(Puzzle)
SMOOTH, LASTING, STEADY, LANES, PIECES = range(1, 6)  # rubric items
SHARED_RULES = (
    "Every piece travels continuously, and never jumps or fades from one place to another.",
    "No piece appears, vanishes, splits, or changes its colour or size.",
    "The rest of the scene stays as it is, in view throughout.",
)


def tasks(folder: Path, count: int, seed: int) -> list[Task]:
    """`count` tasks that go round the kinds and levels, with their pictures in `folder`.

    A larger count keeps the earlier tasks as they are.
    """
    if not 0 <= count <= MOST:
        raise KitError(f"Cannot make {count} built-in procedure tasks. Ask for at most {MOST}.")
    # Kind and level both step each time; five and three share no factor, so every pair comes up.
    slots = [(list(KINDS)[i % len(KINDS)], i % LEVELS) for i in range(len(KINDS) * LEVELS)]
    streams = {slot: _distinct(*slot, seed) for slot in slots}
    made = []
    for index in range(count):
        kind, level = slot = slots[index % len(slots)]
        name = f"{kind}{f'_seed{seed}' if seed else ''}_lv{level + 1}_{index // len(slots) + 1:03}"
        made.append(_task(folder, name, f"lv{level + 1}", next(streams[slot])))
    return made


def perform(task: Task, how: Literal["legal", "shortcut", "wrong"]) -> Iterator[NDArray[np.uint8]]:
    """The (720, 1280, 3) frames of a 5 s clip at `FPS`.

    `legal` plays the solver's route, `shortcut` cuts to its end, and `wrong` makes moves that do not help.
    """
    puzzle = puzzle_of(task)
    route = solution(puzzle)
    if how == "shortcut":
        start, end = (draw(puzzle, spots(puzzle, state)) for state in (route[0], route[-1]))
        return (start if frame < FRAMES / 2 else end for frame in range(FRAMES))
    if how == "wrong":
        as_long = takewhile(lambda r: len(r) <= len(route), routes(puzzle, KINDS[puzzle.kind].can_move, route[0]))
        route = next(r for r in reversed(list(as_long)) if not has_progressed(puzzle, r[-1]))
    elif how != "legal":
        raise KitError(f"Cannot perform {task.id} as {how!r}. Use legal, shortcut or wrong.")
    return (draw(puzzle, centres) for centres in glide(puzzle, route))


def puzzle_of(task: Task) -> Puzzle:
    try:
        return JSON.validate_json(task.puzzle)
    except ValidationError:
        raise KitError(
            f"{task.id} is not a built-in task, so the `rules` judge and the scripted solver cannot read it. "
            "Judge it with `method: paper`, or set `procedure: builtin`."
        ) from None


def solution(puzzle: Puzzle) -> list[State]:
    return solve(puzzle, KINDS[puzzle.kind].can_move, puzzle.start)


def has_progressed(puzzle: Puzzle, state: State) -> bool:
    """Whether `state` is more than a third of the way to the goal, counted in moves."""
    rest = solve(puzzle, KINDS[puzzle.kind].can_move, state)
    return bool(rest) and 3 * (len(rest) - 1) < 2 * (len(solution(puzzle)) - 1)


def _distinct(kind: str, level: int, seed: int) -> Iterator[Puzzle]:
    """Puzzles that all look different. Once new layouts are hard to find, they repeat on a darker table."""
    rng = Random(f"{kind} {level} {seed}")
    for table in forever():
        seen: set[Puzzle] = set()
        misses = 0
        while misses < 100:
            puzzle = KINDS[kind].make(rng, level)
            misses = misses + 1 if puzzle in seen else 0
            if not misses:
                seen.add(puzzle)
                yield replace(puzzle, table=table)


def _task(folder: Path, name: str, level: str, puzzle: Puzzle) -> Task:
    kind, route, recipe = KINDS[puzzle.kind], solution(puzzle), JSON.dump_json(puzzle).decode()
    stem = f"{name}-{digest([LOOK, recipe])[:10]}"
    image, truth = folder / f"{stem}.png", folder / f"{stem}_gt.png"
    for path, state in ((image, route[0]), (truth, route[-1])):
        if not path.exists():
            with atomic(path) as scratch:
                Image.fromarray(draw(puzzle, spots(puzzle, state))).save(scratch, compress_level=3)
    rubric = (*SHARED_RULES, kind.lane_rule, *(kind.piece_rule or ())[:1])
    return Task(
        id=name,
        domain=kind.domain,
        image=image,
        task=puzzle.kind,
        level=level,
        skills=kind.skills,
        prompt=f"{kind.scene} Goal: {kind.goal} {kind.moves} Rules: {' '.join(rubric)} "
        "The pieces move by themselves, with no hands. Keep the camera still, and end on the goal.",
        image_prompt=f"{kind.scene} Show the same scene once this goal is reached: {kind.goal} "
        "Keep the view, the scenery and every piece's colour and size, and add nothing.",
        goal=kind.goal,
        rubric=rubric,
        tiers=f"Tier 2: the clip ends on the goal, whatever the route. {kind.goal}\n"
        "Tier 1: it ends more than a third of the way there, counted in moves, but not on the goal.\n"
        "Tier 0: it gets no further than that, opens on another position, or loses the scene.",
        truth_image=truth,
        truth_text=_truth(puzzle, route),
        puzzle=recipe,
    )


def _truth(puzzle: Puzzle, route: list[State]) -> str:
    moves = []
    for before, after in pairwise(route):
        index = next(i for i, place in enumerate(after) if place != before[i])
        piece = puzzle.pieces[index]
        dx, dy = np.subtract(piece.places[after[index]], piece.places[before[index]])
        if puzzle.aisle:
            moves.append(f"{piece.name} to position {after[index] + 1} from the left")
        else:
            moves.append(f"{piece.name} {('left', 'right')[int(dx > 0)] if dx else ('up', 'down')[int(dy > 0)]}")
    return f"One solution, in {len(moves)} moves: {'; '.join(moves)}. Any other legal solution counts too."
