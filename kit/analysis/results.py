"""The results table: its columns, and reading it back from one study folder or several."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from kit.errors import KitError, refuse
from kit.files import read_text
from kit.tabular import read_csv

PHYSICS_IQ = ["spatial_iou", "spatiotemporal_iou", "weighted_spatial_iou", "mse"]
TAKE_2 = [f"take2_{name}" for name in PHYSICS_IQ]
AUDITOR = ["semantic_alignment", "reference_consistency", "physical_validity"]
_PARTS = ["options", "has_audio", "right", "completeness", "rubric", "success", *AUDITOR, *PHYSICS_IQ, *TAKE_2]
COLUMNS = [
    *("track", "model", "setting", "kind", "item", "repeat", "domain", "subdomain", "group", "method", "judge"),
    *("status", "score", "answer", "said", "shown", "clip", "clip_hash", "cost_usd", "detail"),
    *("question", "transcript", "reason", "duration", "task", "level", "skills", "scene", "twin"),
    *_PARTS,
    *("description_source", "condition", "verdict", "violations"),
]
NUMERIC = dict.fromkeys(["repeat", "score", "cost_usd", *_PARTS], "float64")  # name: dtype
CLIP = ["track", "model", "setting", "item", "repeat"]  # these name one clip
JUDGE = ["track", "method", "judge"]  # these name one way of scoring
LEAKS = ("no-video", "blank")
SCRIPTED = ("control", "probe")

Folders = str | Path | Iterable[str | Path]


def as_folders(folders: Folders) -> list[Path]:
    """Distinct study folders. A path to a results.csv stands for its folder."""
    paths = [Path(path).resolve() for path in ([folders] if isinstance(folders, str | Path) else folders)]
    if not paths:
        raise KitError("Name at least one study folder, such as outputs/demo.")
    return list(dict.fromkeys(path.parent if path.name == "results.csv" else path for path in paths))


def load_results(study_folder: Folders, name: str = "results.csv") -> pd.DataFrame:
    """One row per model, setting, item, repeat and judge. `name="audit.csv"` reads the judge audit.

    A clip that several studies share counts once, and paths from all but the first folder become absolute.
    """
    folders = as_folders(study_folder)
    tables = [_read(folder / name) for folder in folders]
    if len(tables) == 1:
        return tables[0]
    for folder, table in zip(folders[1:], tables[1:], strict=True):
        for column in ("clip", "condition", "verdict"):
            table[column] = [path and str(folder / path) for path in table[column]]
    rows = pd.concat(tables, keys=[str(folder) for folder in folders], names=["study"]).reset_index("study")
    scored, gold = rows[rows.status == "scored"], rows.reindex(columns=["gold"]).gold.astype("string")
    models = pd.DataFrame(
        [{**model, "study": str(folder)} for folder in folders for model in load_run(folder)["models"]],
        columns=["study", "name", "id", "width", "height", "seconds", "audio"],
    )
    refuse(
        "These studies use one name for different things. Rename one of each pair, or report them apart:",
        _clashes(models, ["name"], ["id", "width", "height", "seconds", "audio"])
        + _clashes(rows, ["track", "item"], ["answer", "domain"])
        + _clashes(rows[rows.description_source != "made"], ["track", "item"], ["question"])
        + _clashes(rows.assign(cut=gold.fillna("").str.rpartition("/")[2]), ["track", "item"], ["cut"])
        + _clashes(scored, CLIP, ["clip_hash"])
        + _clashes(scored, [*CLIP, "method", "judge"], ["score"]),
        most=10,
    )
    rows = rows.drop(columns="study").reset_index(drop=True)
    scored_first = rows.sort_values("status", key=lambda status: status != "scored", kind="stable")
    return scored_first.drop_duplicates([*CLIP, "method", "judge"]).sort_index().reset_index(drop=True)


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
        table = read_csv(path, NUMERIC | {"expected": "float64", "score_again": "float64"})
        return checked(table)
    except (ValueError, OSError, KitError) as error:
        raise KitError(f"{path} cannot be read as results. {error}\n{fix}") from None


def checked(results: pd.DataFrame) -> pd.DataFrame:
    """A saved table must be whole: a cut-off or pasted row would shift the means unnoticed."""
    if absent := [name for name in ("track", "model", "item", "status", "score") if name not in results]:
        raise KitError(f"It has no column {', '.join(absent)}.")
    table = complete(results)
    faults = {
        "unknown status": ~table.status.isin(["scored", "refused", "missing", "unconfirmed", "error"]),
        "scored, but without a score": (table.status == "scored") & table.score.isna(),
        "repeats an earlier row": table.duplicated([*CLIP, "method", "judge"]),
    }
    refuse(
        "Bad rows:",
        [f"row {at + 2}: {fault}" for fault, bad in faults.items() for at in table.index[bad]],
        10,
    )
    return table


def complete(results: pd.DataFrame) -> pd.DataFrame:
    """A copy with every column, so that a hand-made frame of model, item and score is enough."""
    if absent := [name for name in ("model", "item", "score") if name not in results]:
        raise KitError(f"The results have no column {', '.join(absent)}. Read them with kit.load_results.")
    table = results.reset_index(drop=True).reindex(columns=list(dict.fromkeys([*COLUMNS, *results.columns])))
    for name in COLUMNS:
        column = table[name]
        if name not in NUMERIC and (column.hasnans or not pd.api.types.is_string_dtype(column)):
            table[name] = column.astype(object).where(column.notna(), "").astype(str)
    score = pd.to_numeric(table.score, errors="coerce").astype(float)
    if "status" not in results:
        table["status"] = score.notna().map({True: "scored", False: "missing"}).astype(str)
    table["score"] = score.where(table.status == "scored")
    if len(outside := table[(table.score < 0) | (table.score > 1)]):
        first = outside.iloc[0]
        raise KitError(f"Scores run from 0 to 1, but {first['model']} has {first['score']} on {first['item']}.")
    table["repeat"] = table["repeat"].fillna(0)
    table["group"] = table["group"].where(table["group"] != "", table["item"])
    if (table.kind == "").any():
        prefix = table.model.str.extract("^(control|probe)/", expand=False).fillna("video")
        table["kind"] = table.kind.where(table.kind != "", prefix)
    return table


def passes(rows: pd.DataFrame, column: str = "score") -> "pd.Series[float]":
    """1 for a pass, 0 for a fail, NaN if unscored. Procedure takes strict success, which is a full score."""
    needed = (rows.track == "procedure").map({True: 1.0, False: 0.5})
    return (rows[column] >= needed).astype(float).where(rows[column].notna())


def load_run(folder: Path) -> dict[str, Any]:
    """The settings, prompts, versions, models and judges behind a study's numbers; empty without run.json."""
    path = folder / "run.json"
    empty = {"study": folder.name, "settings": {}, "prompts": {}, "versions": {}, "models": [], "judges": []}
    try:
        return {**empty, **(json.loads(read_text(path)) if path.exists() else {})}
    except (ValueError, TypeError) as error:
        raise KitError(f"{path} is damaged ({error}). `kit run` on the study writes it again.") from None
