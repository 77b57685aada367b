"""Labels of release 0.1, whose `repeat` counted from 0. Today's `clip_number` counts from 1, as file names do."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from kit.common.files import read_text
from kit.common.tabular import Rows, read_rows, write_csv

_HEADINGS = ["model", "item", "label", "rater", "track", "setting", "repeat", "clip_hash", "sample"]


def _is_from_0_1(folder: Path) -> bool:
    """Its results had no `variant`."""
    if not (folder / "results.csv").is_file():
        return False
    with (folder / "results.csv").open("rb") as results:
        return b"variant" not in results.readline()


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
                rows = read_rows(file, _HEADINGS, keeps_strays=True)
                if (converted := in_todays_form(file, rows)) != rows:
                    write_csv(file, pd.DataFrame([row for _, row in converted]))
