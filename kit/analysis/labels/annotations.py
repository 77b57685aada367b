"""Files in which people say something about clips, one row each: finding a row's clip, and saving without loss."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from kit.analysis.results import CLIP
from kit.common.files import read_text
from kit.common.tabular import Rows, as_text, read_rows, write_csv
from kit.store.release_0_1 import in_todays_form

Row = dict[Any, Any]  # cells by column; pandas does not promise that a column's name is text
# `clip_number` counts an item's repeats from 1, as file names and the screen do.
NAMING = ["model", "item", "track", "setting", "variant", "clip_number", "clip_hash"]


def number(cell: Any) -> float:
    try:
        return float(as_text(cell).replace(",", "."))
    except ValueError:
        return np.nan


def read(path: Path, columns: Sequence[str]) -> Rows:
    """No rows if the file is absent or empty."""
    if not (path.exists() and read_text(path).strip()):
        return []
    rows = read_rows(path, [*columns, "repeat"], keeps_strays=True)
    return in_todays_form(path, rows) if "label" in columns else rows


def naming(row: Mapping[Any, Any]) -> Row:
    """The cells that name the clip of a row of the results."""
    return {name: as_text(row.get(name)) for name in NAMING} | {
        "clip_number": f"{np.nan_to_num(number(row.get('repeat'))) + 1:.0f}"
    }


def count_problem(row: Mapping[str, Any]) -> str:
    """What is wrong with a row's `clip_number` or `repeat`, if anything is."""
    least, count = (
        (1, as_text(row["clip_number"])) if as_text(row.get("clip_number")) else (0, as_text(row.get("repeat")))
    )
    is_sound = not count or (number(count).is_integer() and number(count) >= least)
    return "" if is_sound else f"{count!r} is no clip_number: they count from 1"


def repeats(rows: Sequence[Mapping[str, Any]]) -> list[float]:
    """Each row's `repeat` as the results count it; NaN where it does not say, and -1 where it could mean two clips.

    A typed `repeat` may count from 0, as in the results, or from 1, as in file names. A 0 among them settles it.
    """
    has_zero = any(number(row.get("repeat")) == 0 for row in rows if not as_text(row.get("clip_hash")))

    def repeat(row: Mapping[str, Any]) -> float:
        if as_text(row.get("clip_number")):
            return number(row["clip_number"]) - 1
        is_sure = has_zero or as_text(row.get("clip_hash")) or not as_text(row.get("repeat"))
        return number(row.get("repeat")) if is_sure else -1

    return [repeat(row) for row in rows]


def read_numbered(path: Path, columns: Sequence[str]) -> list[Row]:
    """A file's rows, with each `repeat` whose meaning is sure turned into a `clip_number`."""
    rows = [cells for _, cells in read(path, columns)]
    return [
        row | {"clip_number": f"{repeat + 1:g}", "repeat": ""} if repeat >= 0 else row
        for row, repeat in zip(rows, repeats(rows), strict=True)
    ]


def loosely(name: str) -> object:
    """As a spreadsheet may have changed it: 001 becomes 1."""
    with suppress(ValueError):
        return float(name) if name[:1].isdigit() else name.casefold()
    return name.casefold()


class ClipIndex:
    """Finds the clips of the results that a row may mean."""

    def __init__(self, results: pd.DataFrame, rows: Sequence[Mapping[str, Any]]) -> None:
        names = {loosely(as_text(row.get("item"))) for row in rows}
        items = [item for item in results["item"].unique() if loosely(item) in names] if rows else []
        hashes = {as_text(row.get("clip_hash")) for row in rows} - {""}
        near = results.loc[results["item"].isin(items) | results.clip_hash.isin(hashes), [*CLIP, "clip_hash"]]
        self._models = set(results.model.unique())
        self._by_name: dict[object, list[Row]] = defaultdict(list)
        self._by_hash: dict[str, list[Row]] = defaultdict(list)
        clips = near.sort_values("clip_hash", ascending=False, kind="stable").drop_duplicates(CLIP)
        for clip in clips.to_dict("records"):
            self._by_name[loosely(clip["model"]), loosely(clip["item"])].append(clip)
            self._by_hash[clip["clip_hash"]].append(clip)

    def find(self, row: Mapping[str, Any], repeat: float) -> tuple[str, list[Row]]:
        """The row's state (matched, lapsed, unmatched or ambiguous), and the clips that fit it."""
        cells = {name: as_text(row.get(name)) for name in NAMING}
        named = self._by_name[loosely(cells["model"]), loosely(cells["item"])]
        for name in ("track", "setting", "variant"):
            if cells[name] and any(clip[name] for clip in named):
                named = [clip for clip in named if clip[name].casefold() == cells[name].casefold()]
            elif name == "setting":  # ordinary generators have none to name
                named = [clip for clip in named if not clip[name]] or named
        if repeat == -1 and not cells["clip_number"] and len({clip["repeat"] for clip in named}) > 1:
            return "ambiguous", []
        named = [clip for clip in named if not repeat >= 0 or clip["repeat"] == repeat]
        fits = [clip for clip in named if not cells["clip_hash"] or clip["clip_hash"] in ("", cells["clip_hash"])]
        if cells["clip_hash"] and not any(clip["clip_hash"] for clip in fits):
            fits = self._renamed(cells, bool(named)) or fits
        for name, value in [*((name, cells[name]) for name in ("model", "item", "track")), ("repeat", repeat)]:
            fits = [clip for clip in fits if clip[name] == value] or fits
        if cells["clip_hash"] and len({(clip["model"], clip["item"], clip["repeat"]) for clip in fits}) > 1:
            return "ambiguous", []
        return "matched" if fits else "lapsed" if named else "unmatched", fits

    def clips_of(self, rows: Sequence[Row]) -> list[list[Row]]:
        """For each row of one file, the clips that fit it."""
        return [self.find(row, repeat)[1] for row, repeat in zip(rows, repeats(rows), strict=True)]

    def _renamed(self, cells: Row, is_named: bool) -> list[Row]:
        """The same clip under another name. The row's own names may have passed to another clip."""
        same = self._by_hash[cells["clip_hash"]]
        if cells["model"] not in self._models:
            return same
        if not is_named and (own := [clip for clip in same if clip["model"] == cells["model"]]):
            return own
        others = [clip for clip in same if clip["model"] != cells["model"]]
        others = [clip for clip in others if loosely(clip["item"]) == loosely(cells["item"])]
        return others if len({clip["model"] for clip in others}) == 1 else []


def lock(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.name}.lock"))


def as_table(rows: Sequence[Row], columns: Sequence[str]) -> pd.DataFrame:
    """With people's own columns after the kit's."""
    table = pd.DataFrame(rows).map(as_text)
    table = table.reindex(columns=list(dict.fromkeys([*columns, *table.columns])))
    return table.drop(columns="repeat") if "repeat" in table and not table["repeat"].any() else table


def rewrite(path: Path, columns: Sequence[str], change: Callable[[list[Row]], list[Row]]) -> None:
    """Under a lock, and only if `change` returns other rows than it was given."""
    with lock(path):
        rows = read_numbered(path, columns)
        if (changed := change([dict(row) for row in rows])) != rows:
            write_csv(path, as_table(changed, columns))
