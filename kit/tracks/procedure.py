"""VGI-Bench's track: a first frame and a prompt. The clip must reach the goal by an allowed route."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any, Literal

import numpy as np

from kit.common import markup
from kit.common.opencv import cv2
from kit.common.tabular import as_text
from kit.errors import KitError
from kit.items import CANVAS, Item, Span
from kit.media.images import letterbox, read_image
from kit.media.picture import Size
from kit.models.base import Request
from kit.tracks.base import FLASH, Method, Track
from kit.tracks.cells import Cells, Point, check_inside, list_in_text
from kit.tracks.controls import (
    FPS,
    FROM_THE_INPUT,
    Script,
    Scripted,
    from_the_oracle,
    input_of,
    replay,
    reworked,
)
from kit.variants import Variant

# For a task that comes without a rubric or a completeness scale.
GENERAL_RULES = (
    "Every object travels continuously, and never jumps or fades from one place to another.",
    "No object appears, vanishes or splits, unless the task asks for it.",
    "The rest of the scene stays as it is, in view throughout.",
    "Every move is one that the task allows.",
)
GENERAL_TIERS = (
    "Tier 2: the clip ends with the goal reached, whatever the route.\n"
    "Tier 1: it makes real progress, but ends in a wrong or unfinished state.\n"
    "Tier 0: it makes hardly any progress, or the scene departs badly from the input."
)


@dataclass(frozen=True, kw_only=True)
class Task(Item):
    track: str = "procedure"
    prompt: str
    task: str = ""
    level: str = ""
    skills: tuple[str, ...] = ()
    image_prompt: str = ""  # empty where the task has no image-output form
    seconds: float | None = None  # that a solution needs
    # For `paper`
    goal: str
    rubric: tuple[str, ...] = GENERAL_RULES  # the rules, numbered from 1
    tiers: str = GENERAL_TIERS  # what completeness 0, 1 and 2 mean
    gold_image: Path | None = None
    gold_video: Path | None = None
    gold_text: str = ""
    rubric_sees: Literal["none", "image", "text", "both"] = "both"  # of the gold, in the rubric passes
    # For `rules`: points on the picture, or for a built-in task all that is needed to rebuild the puzzle
    piece: Point | None = None
    target: Point | None = None
    floor: tuple[Point, ...] | Path | None = None
    box: Point | None = None
    puzzle: str = ""

    def prompt_for(self, variant: Variant, description: str) -> str:
        return self.prompt

    def prompt_for_images(self) -> str:
        return self.image_prompt

    @property
    def goal_missing_from_tiers(self) -> str:
        """A task's own tiers say what its goal is. The general ones only refer to it."""
        return self.goal if self.tiers == GENERAL_TIERS else ""

    def solution(self) -> object:
        return self.task if self.puzzle else self.gold_video

    @property
    def is_built_in(self) -> bool:
        return bool(self.puzzle)

    def gold_to_check(self) -> Path | None:
        return self.gold_video or self.gold_image

    def can_script(self, control: str) -> bool:
        if control in _NEED_A_SOLVER:
            return bool(self.puzzle)
        if control == _GOLD_PICTURE:
            return bool(self.gold_image)
        return control in FROM_THE_INPUT or bool(self.puzzle or self.gold_video)

    def check(self) -> None:
        floor = self.floor if isinstance(self.floor, tuple) else ()
        points = [("piece", self.piece), ("target", self.target), ("box", self.box), *(("floor", at) for at in floor)]
        for column, point in points:
            check_inside(self.image, column, [point] if point else [])

    def columns(self, description: str) -> dict[str, Any]:
        about = {"question": self.goal, "task": self.task, "level": self.level, "skills": ";".join(self.skills)}
        gold = Span(self.gold_video) if self.gold_video else None
        return about | {"gold": gold, "image": self.image, "gold_image": self.gold_image}

    def manifest_cells(self, target: Path) -> dict[str, Any]:
        cells = {name: getattr(self, name) for name in ("image", "task", "level", "image_prompt", "seconds", "goal")}
        cells |= {name: getattr(self, name) for name in ("rubric", "tiers", "gold_image", "gold_text", "puzzle")}
        cells |= {name: getattr(self, name) for name in ("piece", "target", "floor", "box")}
        return cells | {"skills": ";".join(self.skills), "gold_video": target}

    def card(self) -> tuple[Sequence[str], Mapping[str, object]]:
        rules = "\n".join(f"{number}. {rule}" for number, rule in enumerate(self.rubric, 1))
        facts = {"Task": f"{self.task} {self.level}".strip(), "Goal": self.goal, "Rules": rules}
        if not self.piece:
            return super().card()[0], facts
        from kit.judges.vision.board import BOARD_LEGEND, board_picture

        try:
            return [markup.image(board_picture(self))], facts | {"As read": BOARD_LEGEND}
        except KitError as error:
            return super().card()[0], facts | {"As read": error}


def from_row(cells: Cells) -> Task:
    shared = cells.shared()
    if not (shared["image"] and cells.text("prompt")):
        raise KitError("it needs both an image and a prompt")
    floor_is_mask = re.search(r"\.[A-Za-z]{3,4}$", cells.text("floor"))
    task = Task(
        **shared,
        prompt=cells.text("prompt"),
        task=cells.text("task"),
        level=re.sub(r"^(\d+)[.,]0+$", r"\1", cells.text("level")),  # a spreadsheet saves 1 as 1.0
        skills=tuple(re.findall(r"[^;,\s]+", cells.text("skills"))),
        image_prompt=cells.text("image_prompt"),
        seconds=cells.seconds("seconds"),
        goal=cells.text("goal") or cells.text("prompt"),
        rubric=_rubric(cells.values.get("rubric")) or GENERAL_RULES,
        tiers=cells.text("tiers") or GENERAL_TIERS,
        gold_image=cells.file("gold_image"),
        gold_video=cells.file("gold_video"),
        gold_text=cells.text("gold_text"),
        piece=_point(cells, "piece"),
        target=_point(cells, "target"),
        floor=cells.file("floor") if floor_is_mask else cells.points("floor") or None,
        box=_point(cells, "box"),
        puzzle=cells.text("puzzle"),
    )
    if len({bool(task.piece), bool(task.target), bool(task.floor)}) > 1 or (task.box and not task.piece):
        raise KitError("`rules` needs piece, target and floor together; give all three or none")
    return task


def _rubric(written: Any) -> tuple[str, ...]:
    """A list, or one rule to a line."""
    if isinstance(written, str):
        written = list_in_text("rubric", written) if written.strip().startswith("[") else written.splitlines()
    return tuple(filter(None, map(as_text, written or ())))


def _point(cells: Cells, column: str) -> Point | None:
    points = cells.points(column)
    if len(points) > 1:
        raise KitError(f"{column} is {cells.text(column)!r}; give one point, as `x y`")
    return points[0] if points else None


# Controls


def _performing(request: Request, how: str) -> Scripted:
    from kit.suites.builtin import puzzles

    task = request.item
    assert isinstance(task, Task)
    if not task.puzzle and task.gold_video:
        return replay(Span(task.gold_video))
    return Scripted(puzzles.perform(puzzles.parse(task.puzzle), how), puzzles.FPS)


def _learner(request: Request) -> Scripted:
    """A puzzle is solved once `skill` passes its difficulty, which rises with its level and varies with the seed."""
    level, luck = int(getattr(request.item, "level", "lv1")[-1]), Random(request.seed)
    difficulty = 0.7 * Random(request.item.id).random() + 0.1 * (level - 1) + luck.uniform(-0.15, 0.15)
    solves = request.arguments["skill"] > difficulty
    return _performing(request, "legal" if solves else luck.choice(["half", "shortcut", "wrong"]))


def _sliding_away(_: Request, right: Scripted, size: Size) -> Scripted:
    """The whole scene drifts out of the frame while the puzzle is solved."""
    frames = list(right.frames)
    shifts = np.linspace(0, 0.6 * size[0], len(frames)).astype(int)
    slid = (
        np.asarray(cv2.copyMakeBorder(frame[:, shift:], 0, 0, 0, shift, cv2.BORDER_REPLICATE), np.uint8)
        for frame, shift in zip(frames, shifts, strict=True)
    )
    return replace(right, frames=slid)


def _oracle(request: Request) -> Scripted:
    return _performing(request, "legal")


def _gold_picture(request: Request) -> Scripted:
    task = request.item
    assert isinstance(task, Task) and task.gold_image
    return Scripted([input_of(request)] * FPS + [np.asarray(letterbox(read_image(task.gold_image), CANVAS))] * FPS)


_GOLD_PICTURE = "probe/gold-picture"
_NEED_A_SOLVER = {
    "control/wrong": Script(lambda request: _performing(request, "wrong")),
    "control/shortcut": Script(lambda request: _performing(request, "shortcut"), audits=("route",)),
    "control/learner": Script(_learner, audits=()),
}
TRACK = Track(
    from_row=from_row,
    columns=[
        *("prompt", "level", "skills", "image_prompt", "seconds"),
        *("goal", "rubric", "tiers", "gold_image", "gold_video", "gold_text"),
        *("piece", "target", "floor", "box", "puzzle"),
    ],
    needs=[["image"], ["prompt"]],
    methods={
        "paper": Method(
            "kit.judges.route",
            takes_model=True,
            default_model=FLASH,
            needs_json=True,
            prompts=("evidence", "route_window", "route_merge", "route_completeness", "target_state"),
            settings=("fps", "sampling", "batching", "rubric", "completeness"),
            sees_condition=True,
            checks_clip=True,
            sends_video=False,
            calls=6,
            pictures=50,
        ),
        "ending": Method("kit.judges.ending", 2, checks_clip=True, checks_items=True, judges_route=False),
        "rules": Method("kit.judges.rules", 5, checks_clip=True, checks_items=True),
    },
    controls={
        **FROM_THE_INPUT,
        **from_the_oracle(_oracle, moves=True),
        **_NEED_A_SOLVER,
        "probe/slides-away": Script(reworked(_oracle, _sliding_away)),
        _GOLD_PICTURE: Script(_gold_picture, passes=True, audits=("ending",)),
    },
    kinds=("video", "image"),
)
