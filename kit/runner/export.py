"""Writing items out: conditions/ to generate clips elsewhere, and targets/ to train on."""

import filecmp
import json
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kit.clips import Clip
from kit.common.files import atomic, write
from kit.common.notices import in_parallel, notify
from kit.conditions import Condition
from kit.generation import generate
from kit.items import Span
from kit.media.writing import playable, write_video
from kit.models.backends import Control
from kit.runner import edits
from kit.runner.cases import Case
from kit.runner.opened import OpenStudy
from kit.runner.steps import OF_THE_ITEM, Progress
from kit.tracks import TRACKS

# Hugging Face's loader skips a folder named like this. It would else take the set for one of images.
INPUTS = "__inputs__"
ORACLE = "control/oracle"
TRAINER_FRAMES, TRAINER_FPS = 81, 16  # as Wan is trained


def exported_paths(case: Case) -> tuple[str, str]:
    """The item's image and prompt, in the study's folder."""
    stem = "/".join(filter(None, ["conditions", case.variant.name, case.item.track, case.file_name]))
    return f"{stem}.png", f"{stem}.image.txt" if case.model.kind == "image" else f"{stem}.txt"


def _copy(source: Path, target: Path) -> None:
    """A copy, not a link: an edit to it must not reach the store."""
    if not (target.is_file() and filecmp.cmp(target, source)):
        with atomic(target) as scratch:
            shutil.copy2(source, scratch)


class Prompts:
    """One case for each picture and prompt. A model's stands before a control's, which waits for no description."""

    def __init__(self) -> None:
        self.chosen: dict[tuple[Any, ...], Progress] = {}

    def add(self, progress: Progress) -> None:
        case = progress.case
        name = case.place, case.variant.name, case.model.kind == "image"
        earlier = self.chosen.get(name)
        is_better = not earlier or (isinstance(earlier.case.model, Control) and not isinstance(case.model, Control))
        if case.model.setting in ("", "flattened") and is_better:
            self.chosen[name] = Progress(
                case, {step: progress.stored[step] for step in OF_THE_ITEM if step in progress.stored}
            )


def export_conditions(opened: OpenStudy, prompts: Prompts) -> None:
    """Each item's image and prompt, under the name that its clip should have."""
    current: set[str] = set()  # a Path takes five times the room
    for progress in prompts.chosen.values():
        image, text = (opened.folder / path for path in exported_paths(progress.case))
        if not progress.stored:  # this run has not looked at the item
            current |= {str(image), str(text)}
        elif progress.result("flatten") and progress.condition:
            current |= {str(image), str(text)}
            _copy(progress.condition.file(opened.session.store), image)
            prompt = progress.condition.prompt_for(progress.case.model.kind).encode()
            if not text.is_file() or text.read_bytes() != prompt:
                write(text, prompt)
            edits.remember_export(opened, progress)
    stale = [text for text in opened.folder.glob("conditions/**/*.txt") if str(text) not in current]
    for text in stale:  # of items that changed or left
        image = text.with_name(text.name.removesuffix(".txt").removesuffix(".image") + ".png")
        if image.exists():  # else it is the user's own file
            text.unlink()
            if str(image) not in current:
                image.unlink()


def export_targets(opened: OpenStudy) -> list[Path]:
    """Each item's right clip, with tables that the kit, Hugging Face and two trainers read."""
    prompts, manifests = Prompts(), []
    cases = [case for case in opened.cases if case.variant is opened.study.variants[0]]
    for progress in opened.look_up(cases, (case.place for case in cases)):
        prompts.add(progress)
    for track in opened.study.suites:
        drawn = (each.condition for each in prompts.chosen.values() if each.result("flatten"))
        own = list({each.item.id: each for each in drawn if each and each.item.track == track}.values())
        solved = [condition for condition in own if TRACKS[track].has_control(ORACLE, condition.item)]
        if len(solved) < len(own):
            notify(f"{len(own) - len(solved):,} {track} items have no solution or gold video, and get no target.")
        if not solved:
            continue
        folder = opened.folder / "targets" / track
        rows = in_parallel(f"{track} targets", partial(_export_target, opened, folder), list(enumerate(solved)))
        table = pd.DataFrame(rows).replace("", None).dropna(axis="columns", how="all")
        # Not `write_csv`: other programs read this, and would take its guard against spreadsheets for text.
        write(folder / "metadata.csv", table.assign(caption=table.prompt).to_csv(index=False))
        named = {folder / str(cell) for row in rows for cell in row.values() if len(str(cell)) < 80}
        for stale in {*folder.glob("[0-9]" * 5 + ".mp4"), *folder.glob(f"{INPUTS}/*")} - named:
            stale.unlink()
        _export_for_diffsynth(folder, table)
        manifests.append(folder / "metadata.csv")
    return manifests


def _export_for_diffsynth(folder: Path, table: pd.DataFrame) -> None:
    """DiffSynth-Studio reads only a clip's first 81 frames, so its copies are whole in that many.

    They lie apart, as its table needs a column `video`, which Hugging Face's loader makes itself.
    """
    own = folder.with_name(f"{folder.name}-diffsynth")

    def resample(name: str) -> None:
        source, target = folder / name, own / name
        if not target.is_file() or target.stat().st_mtime_ns < source.stat().st_ctime_ns:
            clip = Clip(source)
            frames = clip.frames_at(np.linspace(0, clip.seconds - 1 / clip.fps, TRAINER_FRAMES).tolist(), clip.size)
            write_video(target, frames, TRAINER_FPS)

    in_parallel("copies for DiffSynth-Studio", resample, list(table.file_name))
    write(
        own / "metadata.csv", table[["file_name", "prompt"]].rename(columns={"file_name": "video"}).to_csv(index=False)
    )
    for stale in set(own.glob("[0-9]" * 5 + ".mp4")) - {own / name for name in table.file_name}:
        stale.unlink()


def _export_target(opened: OpenStudy, folder: Path, numbered: tuple[int, Condition]) -> dict[str, Any]:
    """Files are numbered, since Hugging Face's loader reads a "train" or "test" in their names as a split."""
    stem, condition = f"{numbered[0]:05}", numbered[1]
    item, clip = condition.item, generate(ORACLE, condition, session=opened.session)
    assert isinstance(clip, Clip) and clip.path
    _copy(clip.path, folder / f"{stem}.mp4")
    row = {"file_name": f"{stem}.mp4", "id": item.id, "prompt": condition.prompt, "domain": item.domain}
    row |= {"subdomain": item.subdomain, "group": item.group, "task": item.labels.get("task", "")}
    cells = {"image": condition.file(opened.session.store), **item.manifest_cells(folder / f"{stem}.mp4")}
    for column, value in cells.items():
        if isinstance(value, Span):
            write(target := folder / INPUTS / f"{stem}-{column}.mp4", playable(value.video, value.start, value.end))
            value = target
        elif isinstance(value, Path) and value.parent != folder:
            _copy(value, target := folder / INPUTS / f"{stem}-{column}{value.suffix}")
            value = target
        if isinstance(value, Path):
            value = value.relative_to(folder).as_posix()
        row[column] = json.dumps(value, ensure_ascii=False) if isinstance(value, tuple) else value
    return row
