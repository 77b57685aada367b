"""Writing items out: conditions/ to generate clips elsewhere, and targets/ to train on."""

import filecmp
import json
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from typing import Any

import pandas as pd

from kit.clips import Clip
from kit.common.files import atomic, write
from kit.common.notices import notify, progress_bar
from kit.generation import generate
from kit.items import Span
from kit.media.writing import playable
from kit.models.base import Generator
from kit.runner import edits
from kit.runner.attempts import Attempt
from kit.runner.cases import Case
from kit.runner.opened import OpenStudy
from kit.tracks import TRACKS

# Hugging Face's loader skips a folder named like this. It would else take the set for one of images.
INPUTS = "__inputs__"


def exported_paths(case: Case) -> tuple[Path, Path]:
    """The item's image and prompt, in the study's folder."""
    image = Path("conditions", case.variant.name, case.item.track, f"{case.file_name}.png")
    return image, image.with_suffix(".image.txt" if case.model.kind == "image" else ".txt")


def _copy(source: Path, target: Path) -> None:
    """A copy, not a link: an edit to it must not reach the store."""
    if not (target.is_file() and filecmp.cmp(target, source)):
        with atomic(target) as scratch:
            shutil.copy2(source, scratch)


def _one_per_prompt(attempts: Sequence[Attempt]) -> list[Attempt]:
    """A model's attempt stands before a control's, which waits for no description."""
    chosen: dict[tuple[Any, ...], Attempt] = {}
    for each in (each for each in attempts if each.case.model.setting in ("", "flattened")):
        case = each.case
        name = case.place, case.variant.name, case.model.kind == "image"
        if name not in chosen or (chosen[name].case.model.backend == "control" and case.model.backend != "control"):
            chosen[name] = each
    return list(chosen.values())


def export_conditions(opened: OpenStudy, attempts: Sequence[Attempt]) -> None:
    """Each item's image and prompt, under the name that its clip should have."""
    current: set[Path] = set()
    for attempt in _one_per_prompt(attempts):
        image, text = (opened.folder / path for path in exported_paths(attempt.case))
        if not attempt.condition:
            if not getattr(attempt.error, "key", True):  # this run has not looked at the item
                current |= {path for path in (image, text) if path.exists()}
            continue
        current |= {image, text}
        _copy(attempt.condition.file(opened.session.store), image)
        prompt = attempt.condition.prompt_for(attempt.case.model.kind).encode()
        if not text.is_file() or text.read_bytes() != prompt:
            write(text, prompt)
        edits.remember_export(opened, attempt)
    for text in set(opened.folder.glob("conditions/**/*.txt")) - current:  # of items that changed or left
        image = text.with_name(text.name.removesuffix(".txt").removesuffix(".image") + ".png")
        if image.exists():  # else it is the user's own file
            text.unlink()
            if image not in current:
                image.unlink()


def export_targets(opened: OpenStudy, attempts: Sequence[Attempt]) -> list[Path]:
    """Each item's right clip, with a metadata.csv that is both a manifest and a Hugging Face video folder's."""
    manifests = []
    for track in opened.study.suites:
        own = [each for each in _one_per_prompt(attempts) if each.case.item.track == track and each.condition]
        first_variant = (each for each in own if each.case.variant is opened.study.variants[0])
        own = list({each.case.item.id: each for each in first_variant}.values())
        solved = [each for each in own if TRACKS[track].has_control("control/oracle", each.case.item)]
        if len(solved) < len(own):
            notify(f"{len(own) - len(solved):,} {track} items have no solution or gold video, and get no target.")
        if not solved:
            continue
        folder = opened.folder / "targets" / track

        def export(numbered: tuple[int, Attempt], folder: Path = folder) -> dict[str, Any]:
            return _export_target(opened, numbered[1], folder, f"{numbered[0]:05}")

        with ThreadPoolExecutor(min(cpu_count() or 1, 8)) as pool:
            rows = list(progress_bar(f"{track} targets", len(solved), pool.map(export, enumerate(solved))))
        table = pd.DataFrame(rows).replace("", None).dropna(axis="columns", how="all")
        # Not `write_csv`: other programs read this, and would take its guard against spreadsheets for text.
        write(folder / "metadata.csv", table.to_csv(index=False))
        kept = {
            folder / "metadata.csv",
            *(folder / str(cell) for row in rows for cell in row.values() if len(str(cell)) < 80),
        }
        for stale in {*folder.glob("[0-9]" * 5 + ".mp4"), *folder.glob(f"{INPUTS}/*")} - kept:
            stale.unlink()
        manifests.append(folder / "metadata.csv")
    return manifests


def _export_target(opened: OpenStudy, attempt: Attempt, folder: Path, stem: str) -> dict[str, Any]:
    """Files are numbered, since Hugging Face's loader reads a "train" or "test" in their names as a split."""
    item, condition, store = attempt.case.item, attempt.condition, opened.session.store
    assert condition
    clip = generate(
        Generator(name="control/oracle", backend="control", id="control/oracle"), condition, session=opened.session
    )
    assert isinstance(clip, Clip) and clip.path
    _copy(clip.path, folder / f"{stem}.mp4")
    row = {"file_name": f"{stem}.mp4", "id": item.id, "prompt": condition.prompt, "domain": item.domain}
    row |= {"subdomain": item.subdomain, "group": item.group, "task": item.labels.get("task", "")}
    cells = {"image": condition.file(store), **item.manifest_cells(folder / f"{stem}.mp4")}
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
