"""Opening what release 0.1 stored. Nothing else in the kit knows how that differed."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from kit.common.files import digest, read_text, write
from kit.common.tabular import Rows, read_csv, read_rows, write_csv
from kit.errors import KitError
from kit.models import user_code
from kit.models.backends import Function, HostedGenerator
from kit.models.base import Generator
from kit.store import CLIP_RECORD, Store, read_record
from kit.store.keys import Recipe

_LABEL_HEADINGS = ["model", "item", "label", "rater", "track", "setting", "repeat", "clip_hash", "sample"]
CLAIM = "claimed.txt"  # beside a clip of release 0.1: the key that it has today
OTHER_DEFAULTS = "release 0.1 made them with other defaults (CHANGELOG.md gives the lines that keep them)"


def _is_from_0_1(folder: Path) -> bool:
    """Its results had no `variant`."""
    if not (folder / "results.csv").is_file():
        return False
    with (folder / "results.csv").open("rb") as results:
        return b"variant" not in results.readline()


# Clips


def clip_key(recipe: Recipe, model: Generator, store: Store) -> str:
    """The recipe's own key, unless release 0.1 made this clip under another. So did 0.2, with a LoRA file.

    Such a clip goes to the first recipe that asks for it, so that an edit which they could not see is seen now.
    """
    earlier = dict(recipe)
    if isinstance(model, Function) and model.function:
        earlier["code"] = [store.hash(file) for file in user_code.own_files(model.function, model.folder)]
    elif isinstance(model, HostedGenerator):
        unsent = {"width": model.width, "fps": float(model.fps), "frames": model.frames}
        earlier = {name: unsent.get(name, value) for name, value in recipe.items() if name != "image_key"}
    earlier.pop("noise_levels", None)
    key = digest(recipe)
    if earlier != recipe and (folder := store.path("clips", digest(earlier), "")).is_dir():
        is_older = "noise_levels" in recipe or not (folder / CLIP_RECORD).exists()
        if is_older and not (folder / CLAIM).exists():
            with suppress(KitError):  # an archive may be read-only
                write(folder / CLAIM, key)
            return folder.name
        if (folder / CLAIM).exists() and (folder / CLAIM).read_text() == key:
            return folder.name
    return key


def clips_made(folder: Path, records: Path) -> set[tuple[str, ...]]:
    """The track, item and model of each clip that release 0.1 made for a study, and that no run has replaced."""
    if record := read_record(records / "release-0.1.json"):
        return set(map(tuple, record["clips"]))
    if not _is_from_0_1(folder):
        return set()
    rows = read_csv(folder / "results.csv", {}).to_dict("records")
    return {(row["track"], row["item"], row["model"]) for row in rows if row.get("clip")}


def remember_clips_made(folder: Path, records: Path, replaced: Iterable[tuple[str, ...]] = ()) -> None:
    """Before the study's results are written again, which are the only record of them."""
    if made := clips_made(folder, records):
        write(records / "release-0.1.json", json.dumps({"clips": sorted(made - set(replaced))}))


# Labels. Their `repeat` counted from 0, and today's `clip_number` counts from 1, as file names do.


def _with_clip_number(row: dict[str, Any]) -> dict[str, Any]:
    repeat = re.fullmatch(r"(\d+)([.,]0*)?", str(row.get("repeat")))
    return (
        row | {"clip_number": str(int(repeat[1]) + 1), "repeat": ""} if repeat and not row.get("clip_number") else row
    )


def in_todays_form(file: Path, rows: Rows) -> Rows:
    """The rows of a labels file. It writes nothing, so an old study can be read where it is read-only."""
    return [(at, _with_clip_number(row)) for at, row in rows] if _is_from_0_1(file.parent) else rows


def upgrade_labels(folder: Path) -> None:
    """Call it before the results are replaced, since only they tell which release the labels are from."""
    if not _is_from_0_1(folder):
        return
    for file in folder.iterdir():
        if re.fullmatch(r"labels.*\.csv", file.name.lower()) and read_text(file).strip():
            with FileLock(file.with_name(f".{file.name}.lock")):
                rows = read_rows(file, _LABEL_HEADINGS, keeps_strays=True)
                if (converted := in_todays_form(file, rows)) != rows:
                    write_csv(file, pd.DataFrame([row for _, row in converted]))
