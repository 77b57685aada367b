"""`ending`: does the clip end on all that the gold picture changes in the input, and on nothing against it?

It does not judge the route. docs/judges.md gives its limits.
"""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from kit.clips import Clip
from kit.common.files import Version, file_version
from kit.common.opencv import cv2
from kit.errors import Unreadable
from kit.judges.context import Context
from kit.judges.vision.answers import Answer
from kit.judges.vision.endings import Ending, Endings, Goal
from kit.judges.vision.masks import Array, grown, without
from kit.media.frames import last_frame
from kit.media.images import read_image
from kit.tracks.procedure import Task
from kit.verdicts import Verdict

SHORT_OF_RIGHT = 0.95  # the most `progress` of a clip that fails
MOST_OUTLINES = 40
REASONS = {
    "scene changed": "The rest of the picture has changed.",
    "nothing changed": "The clip ends as it began.",
    "wrong answer": "The ending shows something other than the answer.",
    "answer incomplete": "Part of the answer is missing.",
    "extra marks": "The answer is there, with marks that do not belong to it.",
}


def goal_of(task: Task) -> Goal:
    if not (task.image and (gold := task.gold_image or task.gold_video)):
        raise Unreadable(f"`ending` needs a gold_image or a gold_video for {task.id}. Add one, or use `method: paper`.")
    goal = _goal(task.image, gold, bool(task.gold_image), file_version(task.image), file_version(gold))
    if not goal.answer.area:
        raise Unreadable(f"`ending` cannot read {task.id}: {gold.name} shows no change from its input.")
    return goal


@lru_cache(maxsize=16)  # about 10 MB each
def _goal(image: Path, gold: Path, is_picture: bool, *_versions: Version) -> Goal:
    return Goal(np.asarray(read_image(image)), np.asarray(read_image(gold)) if is_picture else last_frame(gold))


def check_item(task: Task) -> None:
    goal_of(task)


def judge(clip: Clip, task: Task, context: Context) -> Verdict:
    goal = goal_of(task)
    endings = Endings(clip, goal)
    if not (last := endings.last()):
        reason, shown = (
            "The clip does not end on the puzzle's scene.",
            {"time": clip.seconds, "missing": [], "stray": []},
        )
        return Verdict(0, reason, {"progress": 0.0, "cause": "scene changed"}, ending=shown)
    found = last.comparison
    if found.is_right:
        return Verdict(1, "The clip ends on the answer.", {"progress": 1.0}, ending=_record(last))
    cause = _cause(last, goal.answer)
    reason = REASONS[cause]
    if (earlier := endings.nearest_before(last)) and earlier.comparison.is_right:
        cause, reason = "reached it and then lost it", f"The answer is there at {earlier.time:.2f} s, and then lost."
    spoiled = cv2.countNonZero(without(found.wrong | found.stray, goal.answer.mask)) / goal.answer.area
    progress = 0 if cause == "nothing changed" else np.clip(found.made - spoiled, 0, SHORT_OF_RIGHT)
    return Verdict(0, reason, {"progress": round(float(progress), 3), "cause": cause}, ending=_record(last))


def _cause(ending: Ending, answer: Answer) -> str:
    found = ending.comparison
    missing, wrong, stray = map(cv2.countNonZero, (found.missing, found.wrong, found.stray))
    ground = np.median(answer.gold[::16, ::16], axis=(0, 1))
    erased = np.count_nonzero(abs(ending.pixels[found.stray > 0] - ground).max(axis=1) < 30)
    if stray > 0.1 * found.stray.size or erased > max(0.3 * stray, 0.1 * answer.area):
        return "scene changed"
    inside = grown(answer.mask, 1)
    moved, asked = (cv2.norm(picture, answer.given, cv2.NORM_L1, inside) for picture in (ending.pixels, answer.gold))
    if wrong + stray < 0.15 * missing and (found.made < 0.1 or moved < 0.2 * asked):
        return "nothing changed"
    if wrong > 0.25 * missing or (stray > 0.25 * missing and found.made < 0.9):
        return "wrong answer"
    return "answer incomplete" if missing > stray else "extra marks"


def _record(ending: Ending) -> dict[str, Any]:
    """Outlines as fractions of a width and a height: what is missing on the gold, and what is stray on the frame."""
    found = ending.comparison
    to_picture = np.eye(2, 3) / np.array(found.stray.shape[::-1])[:, None]
    missing, stray = _outlines(found.missing, to_picture), _outlines(found.wrong | found.stray, ending.to_frame)
    return {"time": round(ending.time, 3), "missing": missing, "stray": stray}


def _outlines(mask: Array, to_fractions: Array) -> list[list[list[float]]]:
    if not mask.any():
        return []
    found = cv2.findContours(grown(mask, 3), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    largest = sorted(found, key=cv2.contourArea, reverse=True)[:MOST_OUTLINES]
    corners = (cv2.approxPolyDP(outline, 1.5, True)[:, 0] for outline in largest)
    return [(points @ to_fractions[:, :2].T + to_fractions[:, 2]).round(3).tolist() for points in corners]
