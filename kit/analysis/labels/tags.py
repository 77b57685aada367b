"""Tags and notes that a researcher gives to clips, in tags.csv. A tag lapses with its clip."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from kit.analysis.labels import annotations
from kit.analysis.labels.annotations import NAMING, ClipIndex, Row, text
from kit.analysis.results import CLIP
from kit.errors import KitError, refuse

TAG_COLUMNS = [*NAMING, "tag", "note"]


def _rows(path: Path) -> list[Row]:
    placed = annotations.read(path, TAG_COLUMNS)
    refuse(f"{path}:", [f"{at}: {problem}" for at, cells in placed if (problem := annotations.count_problem(cells))])
    rows = [cells for _, cells in placed]
    if absent := [name for name in ("model", "item", "tag") if rows and name not in rows[0]]:
        raise KitError(f"{path} has no column {', '.join(absent)} (found: {', '.join(rows[0])}).")
    return rows


def _clips(results: pd.DataFrame, rows: Sequence[Row]) -> list[list[Row]]:
    index = ClipIndex(results, rows)
    return [index.find(row, repeat)[1] for row, repeat in zip(rows, annotations.repeats(rows), strict=True)]


def load_tags(folder: Path, results: pd.DataFrame) -> pd.DataFrame:
    """A row for each tag or note that belongs to a clip of these results."""
    rows = _rows(folder / "tags.csv")
    records = [
        clip | {"tag": text(row["tag"]).lower(), "note": text(row.get("note"))}
        for row, clips in zip(rows, _clips(results, rows), strict=True)
        for clip in clips
    ]
    return pd.DataFrame(records, columns=[*CLIP, "tag", "note"]).astype({"repeat": float}).drop_duplicates()


def save_tags(folder: Path, results: pd.DataFrame, row: Mapping[Any, Any], tags: Sequence[str], note: str = "") -> None:
    """In place of the clip's earlier tags and note. What people typed beside a tag stays, even if the tag goes."""
    _rows(folder / "tags.csv")
    here = [row[name] for name in CLIP]

    def change(rows: list[Row]) -> list[Row]:
        kept, own = [], []
        for cells, clips in zip(rows, _clips(results, rows), strict=True):
            others = [clip for clip in clips if [clip[name] for name in CLIP] != here]
            if len(others) == len(clips):
                kept.append(cells)
            else:  # a row that did not say which repeat it meant goes on standing for the others
                kept += [cells | annotations.naming(clip) for clip in others]
                own.append(cells | annotations.naming(row) | {"tag": text(cells["tag"]).lower(), "note": ""})
        own += [annotations.naming(row) | {"tag": tag} for tag in tags if tag not in {cells["tag"] for cells in own}]
        own = [cells if cells["tag"] in tags else cells | {"tag": ""} for cells in own]
        own = [
            cells
            for cells in own
            if cells["tag"] or any(text(cell) for name, cell in cells.items() if name not in TAG_COLUMNS)
        ]
        if note:
            own = [(own or [annotations.naming(row)])[0] | {"note": note}, *own[1:]]
        return kept + own

    annotations.rewrite(folder / "tags.csv", TAG_COLUMNS, change)


def merge_tags(path: Path, source: Path, seen: Collection[str] = ()) -> int:
    """Add the rows of a file that came back, but for those whose fingerprint was `seen`. Returns how many."""

    def identity(row: Row) -> tuple[str, ...]:
        return tuple(text(row.get(name)) for name in TAG_COLUMNS)

    known = set(map(identity, _rows(path)))
    if new := [row for row in annotations.unseen(_rows(source), seen) if identity(row) not in known]:
        annotations.rewrite(path, TAG_COLUMNS, lambda rows: rows + new)
    return len(new)
