"""The built-in puzzles as items of the procedure track."""

import os
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import count, cycle, pairwise
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from PIL import Image

from kit.common.files import atomic, digest
from kit.common.notices import notify
from kit.errors import KitError, refuse, unknown
from kit.items import Item
from kit.suites.builtin import puzzles
from kit.suites.builtin.puzzles.drawing import DRAWING_VERSION, LOOKS, draw_state
from kit.suites.builtin.puzzles.kinds import FIRST_KINDS, KINDS
from kit.suites.builtin.puzzles.model import Puzzle, State
from kit.suites.builtin.splits import split_of
from kit.suites.suite import Suite
from kit.suites.undrawn import Undrawn
from kit.tracks.procedure import Task

MOST = 999 * 15
USUAL_LEVELS = (1, 2, 3)
Slot = tuple[str, int]  # a kind, and a level from 1


def tasks(folder: Path, suite: Suite, seed: int) -> list[Item]:
    """`count` layouts that go round the kinds and levels, each in every look. A larger count keeps the earlier ones."""
    if suite.count > MOST and not suite.is_chosen:
        raise KitError(f"Cannot make {suite.count} built-in tasks. Ask for at most {MOST}, or choose a `split`.")
    refuse("The built-in puzzles:", [unknown("look", look, LOOKS) for look in suite.looks if look not in LOOKS])
    on_disk = {name.rpartition("-")[0] for name in (os.listdir(folder) if folder.is_dir() else ())}  # noqa: PTH208
    items: list[Item] = []
    for (kind, level), number in _numbers(suite, seed):
        parts = [kind, f"seed{seed}" if seed else "", suite.split, f"lv{level}", f"{number:03}"]
        layout = "_".join(filter(None, parts))
        for look in suite.looks or [""]:
            name = layout if look in ("", "shaded") else f"{layout}_{look}"
            labels = {"task": kind, "level": f"lv{level}", "skills": ";".join(KINDS[kind].skills), "look": look}
            group = layout if look else ""
            about: dict[str, Any] = {"id": name, "domain": KINDS[kind].domain, "group": group, "labels": labels}
            make = partial(_task, folder, about, _series(kind, level, seed, suite.split), number, look)
            items.append(
                Undrawn(track="procedure", **about, drawn=make, solved=partial(str, kind), on_disk=name in on_disk)
            )
    return items


def _slots(suite: Suite) -> list[Slot]:
    """In an order in which both kind and level keep changing."""
    if not suite.is_chosen:
        return [(FIRST_KINDS[index % 5], USUAL_LEVELS[index % 3]) for index in range(15)]
    known_levels = [str(level) for level in range(1, 6)]
    written = [level.removeprefix("lv") for level in suite.levels]
    problems = [unknown("task", name, KINDS) for name in suite.tasks if name not in KINDS]
    problems += [unknown("level", level, known_levels) for level in written if level not in known_levels]
    refuse("The built-in puzzles:", problems)
    levels = sorted(set(map(int, written))) or list(USUAL_LEVELS)
    kinds = [kind for kind in KINDS if kind in suite.tasks or not suite.tasks]
    for kind in suite.tasks:
        if levels[0] > len(KINDS[kind].layouts):
            raise KitError(f"The built-in task {kind} has levels 1 to {len(KINDS[kind].layouts)} only.")
    slots = [
        (kind, levels[(place + lap) % len(levels)]) for lap in range(len(levels)) for place, kind in enumerate(kinds)
    ]
    return [(kind, level) for kind, level in slots if level <= len(KINDS[kind].layouts)]


def _numbers(suite: Suite, seed: int) -> Iterator[tuple[Slot, int]]:
    """Each layout's slot, and its number in that slot's series."""
    slots, used = _slots(suite), Counter[Slot]()
    room = {(kind, level): KINDS[kind].room(level, suite.split) if suite.is_chosen else MOST for kind, level in slots}
    few = ", ".join(
        f"{kind} level {level} has {size:,}" for (kind, level), size in room.items() if size < suite.count / len(slots)
    )
    within = f" in the {suite.split} split" if suite.split else ""
    if sum(room.values()) < suite.count:
        raise KitError(
            f"There are too few layouts{within} for `count: {suite.count}`, and a set never repeats one: {few}. "
            "Lower `count`, or choose other `tasks` or `levels`."
        )
    if few:
        _notify_once(f"Some tasks have few layouts{within}, so the others make up the count: {few}.")
    fresh = {slot: _series(*slot, seed, suite.split).new_layouts() for slot in slots}
    for slot in cycle(slots):
        if used.total() == suite.count:
            return
        if used[slot] < room[slot]:
            used[slot] += 1
            yield slot, next(fresh[slot]) if suite.is_chosen else used[slot]


_notify_once = lru_cache(notify)


class Series:
    """One kind's puzzles at one level, numbered from 1. They are made in order, as far as they are asked for."""

    def __init__(self, kind: str, level: int, seed: int, split: str) -> None:
        # Release 0.1 had these, and its series must stay as they are, though they repeat layouts in other colours.
        self.may_repeat = kind in FIRST_KINDS and level in USUAL_LEVELS and not split
        rng = Random(f"{kind} {level - 1} {seed}{split and f' {split}'}")
        candidates = (KINDS[kind].make(rng, level - 1) for _ in count())
        self._stream = _all_different(candidates) if self.may_repeat else _new_in_split(candidates, split)
        self._made: list[Puzzle] = []
        self._turn = threading.Lock()

    def puzzle(self, number: int) -> Puzzle:
        with self._turn:
            while len(self._made) < number:
                self._made.append(next(self._stream))
        return self._made[number - 1]

    def new_layouts(self) -> Iterator[int]:
        """The numbers of the puzzles whose layout no earlier one has."""
        seen = set()
        for number in count(1):
            layout = puzzles.layout(self.puzzle(number)) if self.may_repeat else number
            if layout not in seen:
                seen.add(layout)
                yield number


_series = lru_cache(maxsize=256)(Series)


def _all_different(candidates: Iterator[Puzzle]) -> Iterator[Puzzle]:
    """Puzzles that all look different. Once new ones are hard to find, they repeat on a darker table."""
    for table in count():
        seen: set[Puzzle] = set()
        misses = 0
        while misses < 100:
            puzzle = next(candidates)
            misses = misses + 1 if puzzle in seen else 0
            if not misses:
                seen.add(puzzle)
                yield replace(puzzle, table=table)


def _new_in_split(candidates: Iterator[Puzzle], split: str) -> Iterator[Puzzle]:
    seen = set()
    for puzzle in candidates:
        layout = puzzles.layout(puzzle)
        if layout not in seen and split in ("", split_of(layout)):
            seen.add(layout)
            yield puzzle


def _task(folder: Path, about: dict[str, Any], series: Series, number: int, look: str) -> Task:
    puzzle = replace(series.puzzle(number), look="" if look == "shaded" else look)
    kind, route, recipe = KINDS[puzzle.kind], puzzles.solution(puzzle), puzzles.text(puzzle)
    stem = f"{about['id']}-{digest([DRAWING_VERSION, recipe])[:10]}"
    image, solved = folder / f"{stem}.png", folder / f"{stem}_gt.png"
    for path, state in ((image, route[0]), (solved, route[-1])):
        if not path.exists():
            with atomic(path) as scratch:
                Image.fromarray(draw_state(puzzle, state)).save(scratch, compress_level=3)
    rubric = puzzles.rubric(puzzle)
    return Task(
        **about,
        image=image,
        task=puzzle.kind,
        level=about["labels"]["level"],
        skills=kind.skills,
        seconds=puzzles.seconds(puzzle),
        prompt=f"{kind.scene}{LOOKS[look or 'shaded'].words} Goal: {kind.goal} {kind.moves} Rules: {' '.join(rubric)} "
        "The pieces move by themselves, with no hands. Keep the camera still, and end on the goal.",
        image_prompt=f"{kind.scene} Show the same scene once this goal is reached: {kind.goal} "
        "Keep the view, the scenery and every piece's colour and size, and add nothing.",
        goal=kind.goal,
        rubric=rubric,
        tiers=f"Tier 2: the clip ends on the goal, whatever the route. {kind.goal}\n"
        "Tier 1: it ends more than a third of the way there, counted in moves, but not on the goal.\n"
        "Tier 0: it gets no further than that, opens on another position, or loses the scene.",
        gold_image=solved,
        gold_text=_in_words(puzzle, route),
        puzzle=recipe,
    )


def _in_words(puzzle: Puzzle, route: list[State]) -> str:
    moves = []
    for before, after in pairwise(route):
        index = next(i for i, place in enumerate(after) if place != before[i])
        piece = puzzle.pieces[index]
        across, down = np.subtract(piece.places[after[index]], piece.places[before[index]])
        if puzzle.aisle:
            moves.append(f"{piece.name} to position {after[index] + 1} from the left")
        elif across:
            moves.append(f"{piece.name} {'right' if across > 0 else 'left'}")
        else:
            moves.append(f"{piece.name} {'down' if down > 0 else 'up'}")
    return f"One solution, in {len(moves)} moves: {'; '.join(moves)}. Any other legal solution counts too."
