"""Tags and notes that a researcher gives to clips, in tags.csv. A tag lapses with its clip."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from kit.analysis.labels import annotations
from kit.analysis.labels.annotations import NAMING, ClipIndex, Row
from kit.analysis.results import CLIP
from kit.common.tabular import as_text
from kit.errors import KitError, refuse

TAG_COLUMNS = [*NAMING, "tag", "note"]


def tag_rows(path: Path) -> list[Row]:
    placed = annotations.read(path, TAG_COLUMNS)
    refuse(f"{path}:", [f"{at}: {problem}" for at, cells in placed if (problem := annotations.count_problem(cells))])
    rows = [cells for _, cells in placed]
    if absent := [name for name in ("model", "item", "tag") if rows and name not in rows[0]]:
        raise KitError(f"{path} has no column {', '.join(absent)} (found: {', '.join(rows[0])}).")
    return rows


def load_tags(folder: Path, results: pd.DataFrame) -> pd.DataFrame:
    """A row for each tag or note that belongs to a clip of these results."""
    rows = tag_rows(folder / "tags.csv")
    records = [
        clip | {"tag": as_text(row["tag"]).lower(), "note": as_text(row.get("note"))}
        for row, clips in zip(rows, ClipIndex(results, rows).clips_of(rows), strict=True)
        for clip in clips
        if as_text(row["tag"]) or as_text(row.get("note"))
    ]
    return pd.DataFrame(records, columns=[*CLIP, "tag", "note"]).astype({"repeat": float}).drop_duplicates()


def save_tags(folder: Path, results: pd.DataFrame, row: Mapping[Any, Any], tags: Sequence[str], note: str = "") -> None:
    """In place of the clip's earlier tags and note. What people typed beside a tag stays, even if the tag goes."""
    tag_rows(folder / "tags.csv")
    here = [row[name] for name in CLIP]

    def change(rows: list[Row]) -> list[Row]:
        kept, own = [], []
        for cells, clips in zip(rows, ClipIndex(results, rows).clips_of(rows), strict=True):
            others = [clip for clip in clips if [clip[name] for name in CLIP] != here]
            if len(others) == len(clips):
                kept.append(cells)
            else:  # a row that did not say which repeat it meant goes on standing for the others
                kept += [cells | annotations.naming(clip) for clip in others]
                own.append(cells | annotations.naming(row) | {"tag": as_text(cells["tag"]).lower(), "note": ""})
        own += [annotations.naming(row) | {"tag": tag} for tag in tags if tag not in {cells["tag"] for cells in own}]
        untagged = [cells | {"tag": ""} for cells in own if cells["tag"] not in tags]
        own = [cells for cells in own if cells["tag"] in tags]
        own += [cells for cells in untagged if any(as_text(cells[name]) for name in cells.keys() - TAG_COLUMNS)]
        if note:
            own = [(own or [annotations.naming(row)])[0] | {"note": note}, *own[1:]]
        return kept + own

    annotations.rewrite(folder / "tags.csv", TAG_COLUMNS, change)
