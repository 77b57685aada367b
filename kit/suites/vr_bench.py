"""VR-Bench as unpacked: <split>/<game>/<skin>/<difficulty>/, each with images/, states/ and videos/."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kit.common.files import files_below, read_text
from kit.common.opencv import cv2
from kit.common.tabular import read_rows
from kit.errors import KitError, refuse
from kit.media.frames import probe
from kit.media.picture import Size
from kit.suites.suite import Suite
from kit.tracks.cells import Point
from kit.tracks.procedure import Task

NAME = "VR-Bench"
EXPECTED = "images/ beside states/ (VR-Bench)"
BLOCKED = 1  # a grid's code for a wall or a trap
# Used where the authors' metadata.csv, with a prompt for each skin, has not been made.
_GOALS = {
    "sokoban": "The player at {player} pushes the box at {box} onto the goal at {goal}, without entering a wall.",
    "trapfield": "The player at {player} moves to the goal at {goal} without entering a trap.",
}
_USUAL_GOAL = "The player at {player} moves along the open paths to the goal at {goal}, without leaving them."


def _states(path: Path) -> list[Path]:
    return [file for file in files_below(path).values() if file.parent.name == "states" and file.suffix == ".json"]


def fits(path: Path) -> bool:
    return path.is_dir() and bool(_states(path))


def load(path: Path, suite: Suite) -> list[Task]:
    tasks, problems = [], []
    prompts: dict[Path, dict[str, str]] = {}
    for file in _states(path):
        folder = file.parent.parent
        if folder not in prompts:
            prompts[folder] = _published_prompts(folder)
        try:
            tasks.append(_task(file, path, prompts[folder].get(file.stem, "")))
        except (KeyError, TypeError, ValueError) as error:
            problems.append(f"{file} is no VR-Bench state ({type(error).__name__}: {error})")
        except KitError as error:
            problems.append(str(error))
    refuse(f"{path} has puzzles that cannot be used:", problems)
    return tasks


def _published_prompts(folder: Path) -> dict[str, str]:
    split, game, skin, difficulty = ("", "", "", "", *folder.parts)[-4:]
    table = folder.joinpath("../../../../metadata", split, f"{game}_{skin}_{difficulty}", "metadata.csv")
    rows = read_rows(table, ["prompt", "input_image"]) if table.is_file() else []
    return {Path(row["input_image"]).stem: row["prompt"] for _, row in rows}


def _task(file: Path, root: Path, prompt: str) -> Task:
    state, folder = json.loads(read_text(file)), file.parent.parent
    if not (image := folder / "images" / f"{file.stem}.png").is_file():
        raise KitError(f"{file} has no picture at {image}")
    entities, game = state["entities"], state["game_type"]
    player, goal, boxes = _centre(entities["player"]), _centre(entities["goal"]), entities.get("boxes") or []
    box = _centre(boxes[0]) if boxes else None
    floor: Path | tuple[Point, ...] | None = None
    if game != "maze3d" and len(boxes) < 2:  # `rules` follows one piece and one box on a flat board
        floor = file if state.get("grid") or state.get("metadata", {}).get("segments") else (player,)
    places = {"player": player, "goal": goal, "box": box or player}
    goal_text = _GOALS.get(game, _USUAL_GOAL).format(
        **{name: f"pixel ({x:g}, {y:g})" for name, (x, y) in places.items()}
    )
    videos = sorted([*folder.glob(f"videos/{file.stem}_*.mp4"), *folder.glob(f"videos/{file.stem}.mp4")])
    return Task(
        id="/".join([*folder.relative_to(root).parts, file.stem]),
        domain=game,
        task=game,
        level=folder.name,
        image=image,
        prompt=prompt or f"{goal_text} Nothing else changes, and the camera stays still.",
        goal=prompt or goal_text,
        gold_video=videos[0] if videos else None,
        seconds=_length(videos[0]) if videos else None,
        piece=player if floor else None,
        target=goal if floor else None,
        box=box if floor else None,
        floor=floor,
    )


def _length(solution: Path) -> float | None:
    with suppress(KitError):  # a damaged solution is named when it is judged
        return round(probe(solution).duration, 1)
    return None


def _centre(entity: dict[str, Any]) -> Point:
    return float(entity["pixel_pos"]["x"]), float(entity["pixel_pos"]["y"])


def read_floor(state_file: Path, size: Size) -> tuple[NDArray[np.uint8], float | None]:
    """A mask of where pieces may go, and the side of each one's box. Both hold for every skin, however textured."""
    try:
        state = json.loads(read_text(state_file))
        side = state["entities"]["player"].get("bbox", {}).get("width")
        if state.get("grid"):
            return (np.array(state["grid"]["data"]) != BLOCKED).view(np.uint8) * 255, side
        roads = [np.rint(points).astype(np.int32) for points in state["metadata"]["segments"]]
        mask = np.zeros(size[::-1], np.uint8)
        cv2.polylines(mask, roads, False, (255,), int(state["metadata"].get("road_width", side)))
    except (KeyError, TypeError, ValueError) as error:
        raise KitError(f"{state_file} is no VR-Bench state ({type(error).__name__}: {error}).") from None
    return mask, side
