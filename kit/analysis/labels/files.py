"""People's labels: their files, and the clip that each belongs to."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from kit.analysis.labels import annotations
from kit.analysis.labels.annotations import NAMING, ClipIndex, Row, number
from kit.analysis.results import CLIP
from kit.common.tabular import Rows, as_text
from kit.errors import KitError, refuse

LABEL_COLUMNS = ["model", "item", "label", "rater", *NAMING[2:], "sample", "draw", "saved_at"]
Labels = pd.DataFrame | str | Path
_WORDS = dict.fromkeys(["yes", "y", "true", "correct", "right", "pass"], "1")
_WORDS |= dict.fromkeys(["no", "n", "false", "incorrect", "wrong", "fail"], "0")
_LOADED = [*(name for name in LABEL_COLUMNS if name != "clip_number"), "repeat"]
_IDENTITY = [*CLIP, "clip_hash", "rater"]


def rater_key(name: object) -> str:
    """ "Ben" and "ben " are one rater."""
    return " ".join(as_text(name).casefold().split())


def label_value(cell: str) -> float:
    return number(_WORDS.get(cell.lower(), cell))


def label_files(folder: Path) -> list[Path]:
    """labels.csv, and any that came back from a co-author under a name such as labels-2.csv."""
    return sorted(
        file for file in folder.glob("*") if file.name.lower().startswith("labels") and file.suffix.lower() == ".csv"
    )


def load_labels(path: str | Path) -> pd.DataFrame:
    """A labels file, or all of a study folder's. A label is `browsed` unless its sample says `random`.

    A blank label is NaN: the clip was skipped. `repeat` counts from 0, as in the results.
    """
    files = label_files(Path(path)) if Path(path).is_dir() else [Path(path)]
    tables = [_parse(annotations.read(file, LABEL_COLUMNS), str(file), "browsed") for file in files]
    return pd.concat([table for table in tables if len(table)] or [_parse([], "", "")], ignore_index=True)


def _parse(rows: Rows, source: str, usual_sample: str) -> pd.DataFrame:
    if absent := [name for name in LABEL_COLUMNS[:3] if rows and not any(name in row for _, row in rows)]:
        found = ", ".join(rows[0][1])
        raise KitError(f"{source} has no column {', '.join(absent)} (found: {found}). Use model, item, label, rater.")
    records, problems = [], []
    seen: dict[tuple[str, ...], tuple[str, float]] = {}
    for (at, row), repeat in zip(rows, annotations.repeats([row for _, row in rows]), strict=True):
        cells = {name: as_text(row.get(name)) for name in (*LABEL_COLUMNS, "repeat")}
        cells["rater"] = rater_key(cells["rater"])
        if not (cells["label"] or cells["draw"]):  # not filled in yet
            continue
        label, miscounted = label_value(cells["label"]), annotations.count_problem(row)
        sample = cells["sample"].lower() or ("browsed" if "sample" in row else usual_sample)
        earlier, before = seen.setdefault(
            tuple(cells[name] for name in (*_IDENTITY, "clip_number", "saved_at")), (at, label)
        )
        faults = {
            "model and item must both be filled in": not (cells["model"] and cells["item"]),
            f"label {cells['label']!r} is not yes, no or a number from 0 to 1": cells["label"] and not 0 <= label <= 1,
            miscounted: miscounted,
            f"sample {sample!r} is not random or browsed": sample not in ("random", "browsed"),
            f"the same rater gave this clip another label on {earlier}; keep one": abs(label - before) > 0,
        }
        problems += [f"{at}: {fault}" for fault, found in faults.items() if found]
        records.append(cells | {"label": label, "repeat": repeat, "sample": sample, "track": cells["track"].lower()})
    refuse(f"{source}:", problems)
    return pd.DataFrame(records, columns=_LOADED).astype({"label": float, "repeat": float})


def _rows_of_frame(labels: pd.DataFrame) -> Rows:
    """A frame's `repeat` counts from 0, as in the results."""
    rows: list[Row] = labels.to_dict("records")
    for row in rows:
        if number(row.get("repeat")) >= 0 and not as_text(row.get("clip_number")):
            row["clip_number"] = number(row["repeat"]) + 1
    return [(f"row {at}", row) for at, row in enumerate(rows, 1)]


def match_labels(results: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """The labels with their clip's columns filled in, and a `state`: matched, lapsed, unmatched or ambiguous.

    Of one rater's labels for a clip, the latest stands, unless another was given blind in the random sample.
    """
    if isinstance(labels, pd.DataFrame):
        labels = labels if list(labels) == _LOADED else _parse(_rows_of_frame(labels), "labels", "random")
    elif Path(labels).exists():
        labels = load_labels(labels)
    else:
        raise KitError(f"{labels}: no such labels file.")
    records: list[Row] = labels.to_dict("records")
    index, matched, problems = ClipIndex(results, records), [], []
    for label in records:
        state, fits = index.find(label, label["repeat"])
        if len(fits) > 1 and not label["clip_hash"]:
            differing = [name for name in CLIP if len({clip[name] for clip in fits}) > 1]
            columns = " and ".join(differing).replace("repeat", "clip_number")
            problems.append(f"{label['model']}, {label['item']} fits {len(fits)} clips: add the column {columns}")
        matched += [label | clip | {"state": state} for clip in fits or [{}]]  # variants may share a clip
    refuse("Each label must belong to one clip:", list(dict.fromkeys(problems)))
    table = pd.DataFrame(matched, columns=[*_LOADED, "state"]).astype({"label": float, "repeat": float})
    refuse("One rater has given a clip two labels, and nothing says which is later. Keep one:", _in_conflict(table))
    latest_last = table.sort_values(["sample", "saved_at"], kind="stable")  # browsed, then random
    return latest_last.drop_duplicates(_IDENTITY, keep="last").sort_index()


def _in_conflict(table: pd.DataFrame) -> list[str]:
    given = table.dropna(subset="label")
    typed, clip = given[given.saved_at == ""], [*_IDENTITY, "sample"]
    pairs = typed.merge(given, on=clip).query("label_x != label_y")
    return list(dict.fromkeys(pairs.model + ", " + pairs["item"]))


def save_label(path: str | Path, row: Mapping[Any, Any], label: float | None, rater: str, sample: str) -> None:
    """Label the clip of one results row, in place of this rater's earlier label for it. None skips the clip."""
    new: Row = annotations.naming(row) | {"label": label, "rater": " ".join(rater.split()), "sample": sample}
    new |= {
        "draw": row.get("draw") if sample == "random" else "",
        "saved_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
    }
    _parse([("the new label", new)], str(path), sample)

    def is_earlier(old: Row) -> bool:
        may_be_unsaid = ("track", "variant", "clip_number", "clip_hash")
        is_same_clip = all(
            as_text(old.get(name)) == new[name] or (name in may_be_unsaid and not as_text(old.get(name)))
            for name in NAMING
        )
        return is_same_clip and not as_text(old.get("repeat")) and rater_key(old.get("rater")) == rater_key(rater)

    def change(rows: list[Row]) -> list[Row]:
        earlier = list(filter(is_earlier, rows))
        for old in earlier:
            if as_text(old.get("sample")).lower() == "random" and sample != "random":
                raise KitError(
                    "You met this clip in the random sample, without seeing its score. That label stands. "
                    "To change it, go back to it in the annotate notebook."
                )
            old |= new | {"draw": as_text(new["draw"]) or old.get("draw")}
        return rows if earlier else [*rows, new]

    annotations.rewrite(Path(path), LABEL_COLUMNS, change)
