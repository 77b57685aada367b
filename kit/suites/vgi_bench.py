"""VGI-Bench (He et al., 2026) as downloaded: one folder a task, under data/bench_data."""

import json
import re
from pathlib import Path
from typing import Any, Literal

import yaml

from kit.common.files import read_text
from kit.errors import KitError, refuse
from kit.suites.suite import Suite
from kit.tracks.procedure import Task

NAME = "VGI-Bench"
EXPECTED = "data/bench_data (VGI-Bench)"
# The ground truth that the published protocol shows to the rubric passes, where a user has any.
_RUBRIC_SEES: dict[Literal["image", "text", "both"], str] = {
    "image": "maze_square maze_round sliding_puzzle jigsaw_puzzle hanoi_tower polyform_tiling sorting "
    "recover_2d_net expand_3d_to_2d section_3d_figure",
    "text": "leave_parking_lot rope_untangle untie_knot unhook_ring",
    "both": "pick_unique clock_running gears",
}


def _data(path: Path) -> Path | None:
    return next((at for at in (path / "data", path, path.parent) if (at / "bench_data").is_dir()), None)


def fits(path: Path) -> bool:
    return (path.is_dir() or path.name == "task_names.yaml") and _data(path) is not None


def load(path: Path, suite: Suite) -> list[Task]:
    data = _data(path)
    assert data
    if not (data / "task_names.yaml").is_file():
        raise KitError(
            f"{data} has no task_names.yaml. It is not part of the data set: copy it there from "
            "data/task_names.yaml in the repository github.com/hexuan21/VGI-Bench."
        )
    taxonomy = _taxonomy(data / "task_names.yaml")
    tasks: list[Task] = []
    problems = []
    for folder in sorted(found.parent for found in data.glob("bench_data/*/input_image")):
        name = folder.name.removeprefix("v_")
        try:
            if name not in taxonomy:
                raise KitError(f"{folder}: task_names.yaml gives this task no domain")
            tasks += _instances(folder, name, *taxonomy[name])
        except KitError as error:
            problems.append(str(error))
    refuse(f"{path} has tasks that cannot be judged:", problems)
    return tasks


def _taxonomy(path: Path) -> dict[str, tuple[str, tuple[str, ...]]]:
    """Each task's domain and skills. A domain holds a mapping of tasks to skills, or a list of tasks."""
    taxonomy = {}
    try:
        for domain, listed in yaml.safe_load(read_text(path)).items():
            for entry in listed if isinstance(listed, list) else [listed]:
                for task, skills in ({entry: ()} if isinstance(entry, str) else entry).items():
                    taxonomy[task.removeprefix("v_")] = domain, tuple(skills or ())
    except (yaml.YAMLError, AttributeError, TypeError) as error:
        raise KitError(f"{path} should nest domain, task and a list of skills: {error}") from None
    return taxonomy


def _first(*paths: Path) -> Path | None:
    return next((path for path in paths if path.is_file()), None)


def _json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise KitError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None


def _truth_text(path: Path | None) -> str:
    value = _json(path) if path else ""
    value = value.get("description", value) if isinstance(value, dict) else value
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _instances(folder: Path, task: str, domain: str, skills: tuple[str, ...]) -> list[Task]:
    def spec(name: str) -> Path:
        return _first(folder / name) or folder / "judge_spec" / name

    prompt = read_text(folder / "prompt/video_gen_prompt" / f"{task}.txt").strip()
    image_prompt = _first(folder / "prompt/image_gen_prompt" / f"{task}.txt")
    tiers = read_text(spec("_completeness_judge.txt")).strip()
    if not (prompt and tiers):
        raise KitError(f"{folder}: the video prompt or the completeness scale is empty")
    rubric_file = spec(f"_judge_rubric_{task}.json")
    rubrics, task_truth = _json(rubric_file), _truth_text(_first(spec(f"_gt_desc_{task}.json")))
    tasks = []
    for image in sorted((folder / "input_image").rglob("*")):
        found = re.fullmatch(rf"(?:v_)?({re.escape(task)}_(?:(\w+)_)?(\d{{3}}))\.(?i:png|jpe?g)", image.name)
        if not found:
            continue
        name, level, number = found[1], found[2] or "no_lv", found[3]
        raw = folder / "_raw" / level
        keys = [name, f"{task}_{number}", f"{task}_default", "default", task, "rubric"]
        goal, *items = _rubric(rubrics, keys, rubric_file)
        truths = [task_truth, _truth_text(_first(raw / f"{name}_gt_desc.json"))]
        pictures = [raw / f"{name}_{kind}_gt.png" for kind in ("sim", "line", "render")]
        tasks.append(
            Task(
                id=name,
                domain=domain,
                image=image,
                task=task,
                level=level,
                skills=skills,
                prompt=prompt,
                image_prompt=read_text(image_prompt).strip() if image_prompt else "",
                goal=re.sub(r"^overall task\s*[:\-–—]\s*", "", goal, flags=re.IGNORECASE),
                rubric=tuple(items or [goal]),
                tiers=tiers,
                gold_image=_first(image.with_name(f"{name}_gt.png"), *pictures),
                gold_text="\n\n".join(filter(None, truths)),
                rubric_sees=next((sees for sees, names in _RUBRIC_SEES.items() if task in names.split()), "none"),
            )
        )
    if len({instance.id for instance in tasks}) < len(tasks):
        raise KitError(f"{folder / 'input_image'} holds two pictures for one instance")
    return tasks


def _rubric(content: Any, keys: list[str], path: Path) -> list[str]:
    """The goal, then the items. A rubric that cannot be scored is refused before any call is paid for."""
    if isinstance(content, list):
        content = {entry["id"]: entry for entry in content if isinstance(entry, dict) and "id" in entry}
    elif not isinstance(content, dict) or "answer" in content or isinstance(content.get("rubric"), list | str):
        content = {"default": content}
    keys = [*keys, *content] if len(content) == 1 else keys
    entry = next((content[key] for key in keys if key in content), None)
    listed = entry.get("rubric") if isinstance(entry, dict) else None
    lines = [str(line).strip() for line in listed if str(line).strip()] if isinstance(listed, list) else []
    if not lines:
        raise KitError(f"{path} has no list of rubric items for {keys[0]}")
    return lines
