"""The results table: its columns, and reading it back from one study folder or several."""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kit.common.files import anchored, read_text
from kit.common.folders import without_folders
from kit.common.notices import notify, some
from kit.common.tabular import read_csv
from kit.errors import KitError, refuse
from kit.store.columns import COLUMNS, NUMERIC, PATHS
from kit.verdicts import pass_mark

CLIP = ["track", "model", "setting", "variant", "item", "repeat"]  # these name one clip
JUDGE = ["track", "method", "judge"]  # these name one way of scoring
STATUSES = ("scored", "refused", "missing", "unreadable", "unconfirmed", "error")
LEAKS = ("no-video", "blank")
SCRIPTED = ("control", "probe")
UNSCORED = [status for status in STATUSES if status != "scored"]

Folders = str | Path | Iterable[str | Path]


def study_folder(study: str | Path, outputs: str | Path = "outputs", *, strict: bool = True) -> Path:
    """Where a study's results are. `study` is its file, or already such a folder, as `kit share` writes one.

    The results of another file of that name are refused, or without `strict` only named.
    """
    given = anchored(study)
    if (given / "results.csv").is_file():
        return given
    folder = anchored(outputs) / given.stem
    owner = Path(os.path.normpath(folder / load_run(folder).get("study_file", "")))
    if owner.is_file() and given.is_file() and not owner.samefile(given):
        if strict:
            raise KitError(f"{folder} holds the results of {owner}, not of {given}. Rename one of the two files.")
        notify(f"These are the results of {owner}, which has the same name as {given}.")
    return folder


def as_folders(folders: Folders) -> list[Path]:
    """Distinct study folders. A path to a results.csv stands for its folder."""
    paths = [anchored(path) for path in ([folders] if isinstance(folders, str | Path) else folders)]
    if not paths:
        raise KitError("Name at least one study folder, such as outputs/demo.")
    return list(dict.fromkeys(path.parent if path.name == "results.csv" else path for path in paths))


def load_results(study_folder: Folders, name: str = "results.csv") -> pd.DataFrame:
    """One row per model, setting, variant, item, repeat and judge. `name="audit.csv"` reads the judge audit.

    A clip that several studies share counts once, and paths from all but the first folder become absolute.
    """
    folders = as_folders(study_folder)
    tables = [_read(folder / name) for folder in folders]
    results = tables[0] if len(tables) == 1 else _combined(folders, tables)
    results.attrs["folder"] = str(folders[0])
    return results


def _combined(folders: Sequence[Path], tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    for folder, table in zip(folders[1:], tables[1:], strict=True):
        for column in PATHS:
            table[column] = [path and str(folder / path) for path in table[column]]
        spans = (json.loads(gold) if gold else None for gold in table.gold)
        table["gold"] = [json.dumps([str(folder / span[0]), *span[1:]]) if span else "" for span in spans]
    rows = pd.concat(tables, keys=[str(folder) for folder in folders], names=["study"]).reset_index("study")
    described = ["id", "width", "height", "seconds", "audio", "recipe"]
    models = pd.DataFrame(
        [
            model | {"study": str(folder), "folder": _source_of_clips(folder, model)}
            for folder in folders
            for model in load_run(folder)["models"]
        ],
        columns=["study", "name", "setting", "folder", *described],
    )
    scored = rows[rows.status == "scored"]
    # A shared folder has paths of its own. A clip that an earlier study also holds shows that both mean the same thing.
    is_known = scored.duplicated([*CLIP, "clip_hash"]) & ~scored.duplicated(["study", *CLIP])
    new_models, new_items = (
        scored[~is_known.groupby([scored.study, scored.track, scored[name]]).transform("any")]
        for name in ("model", "item")
    )
    cuts = new_items.assign(cut=[gold.rpartition("/")[2] for gold in new_items.gold])
    tracks = new_models[["study", "model", "track"]].drop_duplicates().rename(columns={"model": "name"})
    refuse(
        "These studies use one name for different things. Rename one of each pair, or report them apart. "
        "If two folders hold one model's clips, move both into one, and give that as its `folder` in both studies:",
        _clashes(models, ["name"], described)
        + _clashes(models.merge(tracks), ["name", "track"], ["folder"])
        + _clashes(rows, ["track", "item"], ["answer", "domain"])
        + _clashes(rows[rows.description_source != "made"], ["track", "item"], ["question"])
        + _clashes(cuts, ["track", "item"], ["cut"])
        + _clashes(scored, CLIP, ["clip_hash"])
        + _clashes(scored, [*CLIP, "method", "judge"], ["score"]),
        most=10,
    )
    rows = rows.drop(columns="study").reset_index(drop=True)
    scored_first = rows.sort_values("status", key=lambda status: status != "scored", kind="stable")
    return scored_first.drop_duplicates([*CLIP, "method", "judge"]).sort_index().reset_index(drop=True)


def _source_of_clips(folder: Path, model: dict[str, Any]) -> str | None:
    return os.path.normpath(folder / model["folder"]) if model.get("folder") else model.get("recipe") and "the store"


def _clashes(rows: pd.DataFrame, key: list[str], columns: list[str]) -> list[str]:
    problems = []
    for column in columns:
        distinct = rows[rows[column].notna() & (rows[column] != "")].drop_duplicates([*key, column])
        for *name, value, study in distinct[distinct.duplicated(key)][[*key, column, "study"]].to_numpy():
            words = " ".join(part for part in name if part and isinstance(part, str))
            problems.append(f"{words}: {column} is {value!r} in {study}, and something else in an earlier study")
    return problems


def _read(path: Path) -> pd.DataFrame:
    fix = "`kit run` on the study rebuilds it from the store."
    if not path.is_file():
        raise KitError(f"{path}: no such file. Name a study's folder, such as outputs/demo. {fix}")
    try:
        table = read_csv(path, NUMERIC)
        for name in table.columns.difference(COLUMNS):  # the audit's, or a user's judge's
            with suppress(ValueError):
                table[name] = table[name].replace("", "nan").astype(float)
        return _whole(table)
    except (ValueError, OSError, KitError) as error:
        raise KitError(f"{path} cannot be read as results. {error}\n{fix}") from None


def _whole(results: pd.DataFrame) -> pd.DataFrame:
    """A saved table must be whole: a cut-off or pasted row would shift the means unnoticed."""
    if absent := [name for name in ("track", "model", "item", "status", "score") if name not in results]:
        raise KitError(f"It has no column {', '.join(absent)}.")
    table = complete(results)
    faults = {
        "unknown status": ~table.status.isin(STATUSES),
        "scored, but without a score": (table.status == "scored") & table.score.isna(),
        "repeats an earlier row": table.duplicated([*CLIP, "method", "judge"]),
    }
    refuse("Bad rows:", [f"row {at + 2}: {fault}" for fault, bad in faults.items() for at in table.index[bad]], 10)
    return table


def complete(results: pd.DataFrame, folder: Path | None = None) -> pd.DataFrame:
    """A copy with every column, so that a frame of model, item and score is enough. Its paths start at `folder`."""
    if not isinstance(results, pd.DataFrame):
        raise KitError(f"Results are a DataFrame, not a {type(results).__name__}. Read them with kit.load_results.")
    if absent := [name for name in ("model", "item", "score") if name not in results]:
        raise KitError(f"The results have no column {', '.join(absent)}. Read them with kit.load_results.")
    if results["item"].dtype.kind == "f" and (results["item"] % 1 > 0).any():
        raise KitError("The item ids were read as numbers, so 1.10 is now 1.1. Read the results with kit.load_results.")
    table = results.reset_index(drop=True).reindex(columns=list(dict.fromkeys([*COLUMNS, *results.columns])))
    for name in COLUMNS:
        column = table[name]
        if name not in results and name not in NUMERIC:
            table[name] = ""
        elif name not in NUMERIC and (column.hasnans or not pd.api.types.is_string_dtype(column)):
            table[name] = column.astype(object).where(column.notna(), "").astype(str)
        elif name in NUMERIC and not pd.api.types.is_numeric_dtype(column):
            table[name] = pd.to_numeric(column, errors="coerce")
        elif NUMERIC.get(name) == "float64" and not isinstance(column.dtype, np.dtype):  # as from `convert_dtypes`
            table[name] = column.astype(float)
    score = table.score.astype(float)
    if "status" not in results:
        table["status"] = score.notna().map({True: "scored", False: "missing"}).astype(str)
    table["score"] = score.where(table.status == "scored")
    if (is_outside := (table.score < 0) | (table.score > 1)).any():
        first = table[is_outside].iloc[0]
        raise KitError(f"Scores run from 0 to 1, but {first['model']} has {first['score']} on {first['item']}.")
    table["repeat"] = table["repeat"].fillna(0).astype(float)
    table["group"] = table["group"].where(table["group"] != "", table["item"])
    if (table.kind == "").any():
        prefix = table.model.str.extract("^(control|probe)/", expand=False).fillna("video")
        table["kind"] = table.kind.where(table.kind != "", prefix)
    if folder:
        table.attrs["folder"] = str(folder)
    return table


def in_study_order(results: pd.DataFrame) -> pd.DataFrame:
    """Undoes a user's sorting, which must not change which variant or judge is the first."""
    is_numbered = isinstance(results, pd.DataFrame) and results.index.dtype.kind == "i" and results.index.is_unique
    return results.sort_index() if is_numbered else results


def passes(rows: pd.DataFrame, column: str = "score") -> pd.Series[float]:
    """1 for a pass and 0 for a fail. NaN if unscored, or if the score is a likeness, which is neither."""
    if ((rows.track == "") & (rows[column] % 1 > 0)).any():
        raise KitError("The score that passes depends on the track, so keep the column `track` in these results.")
    needed = rows.track.map({track: pass_mark(track) for track in rows.track.unique()}).astype(float)
    return (rows[column] >= needed).astype(float).where(rows[column].notna() & ~is_likeness(rows))


def is_likeness(rows: pd.DataFrame) -> pd.Series[bool]:
    """Scores that cannot tell right from wrong. A probe is made from the recording itself, so its score can."""
    return rows.reindex(columns=["likeness_only"]).likeness_only.eq(1) & ~is_probe(rows)


def is_probe(rows: pd.DataFrame) -> pd.Series[bool]:
    """The audit's rows."""
    return rows.expected.notna() if "expected" in rows else pd.Series(False, rows.index)


def is_unread_answer(rows: pd.DataFrame) -> pd.Series[bool]:
    """Clips that `blind` scored 0 only because it could read no answer in them. Each may be right."""
    return (rows.cause == "no answer could be read") & (rows.method == "blind") & (rows.score == 0)


def failures(results: pd.DataFrame) -> pd.DataFrame:
    """Every row that failed or has no score. `cause` is the judge's, or else the row's status; `why` says more."""
    rows = complete(results)
    rows = rows[(passes(rows) == 0) | rows.score.isna()]
    is_scored = rows.status == "scored"
    rows = rows.assign(cause=rows.cause.where(is_scored, rows.status), why=rows.reason.where(is_scored, rows.detail))
    varying = [name for name in ("setting", "variant", "repeat", "method") if rows[name].nunique() > 1]
    return rows[["model", "item", "track", *varying, "score", "cause", "why"]].reset_index(drop=True)


def problems(results: pd.DataFrame, statuses: Sequence[str] = ("error", "unconfirmed"), by: str = "model") -> list[str]:
    """A line for each model and status, with its items and the first one's cause."""
    lines = []
    for (name, status), rows in results[results.status.isin(statuses)].groupby([by, "status"], sort=False):
        lines.append(f"{name}, {status} for {some(list(rows['item'].unique()), 3)}: {rows.detail.iloc[0]}")
    return lines


def load_run(folder: Path) -> dict[str, Any]:
    """The settings, prompts, versions, models and judges behind a study's numbers; empty without run.json.

    Reports and shared folders are made from this, so a checkpoint or a suite is named without the folders above it.
    """
    path = folder / "run.json"
    empty: dict[str, Any] = {"study": folder.name, "settings": {}, "prompts": {}, "versions": {}}
    empty |= {"sources": {}, "models": [], "judges": [], "measured": []}
    try:
        run = {**empty, **(json.loads(read_text(path)) if path.exists() else {})}
        for entry in (*run["models"], *run["judges"]):
            entry |= {"id": without_folders(entry["id"])} if "id" in entry else {}
    except (ValueError, TypeError) as error:
        raise KitError(f"{path} is damaged ({error}). `kit run` on the study writes it again.") from None
    return run | {"settings": without_folders(run["settings"])}
