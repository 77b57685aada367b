"""People's labels: the file, the clip each belongs to, the random sample, and agreement with a judge."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from kit.analysis.intervals import UNKNOWN, Codes, Estimate, Values, Z, mean_interval
from kit.analysis.results import CLIP, complete, passes
from kit.errors import KitError, refuse
from kit.files import digest
from kit.tabular import Rows, read_rows, write_csv

LABEL_COLUMNS = ["model", "item", "label", "rater", "track", "setting", "repeat", "clip_hash", "sample"]
_WORDS = dict.fromkeys(["yes", "y", "true", "correct", "right", "pass"], "1")
_WORDS |= dict.fromkeys(["no", "n", "false", "incorrect", "wrong", "fail"], "0")
_IDENTITY = ["model", "item", "rater", "track", "setting", "repeat", "clip_hash"]


def load_labels(path: str | Path) -> pd.DataFrame:
    """A labels file, or no rows if there is none. A label is `browsed` unless its sample says `random`."""
    path = Path(path)
    rows = read_rows(path, LABEL_COLUMNS) if path.exists() and path.stat().st_size else []
    return _parse(rows, str(path), "browsed")


def _text(cell: Any) -> str:
    return "" if cell is None or cell is pd.NA or cell != cell else str(cell)


def _number(text: str) -> float:
    try:
        return float(_WORDS.get(text.lower(), text).replace(",", "."))
    except ValueError:
        return np.nan


def _parse(rows: Rows, source: str, sample: str) -> pd.DataFrame:
    if absent := [name for name in LABEL_COLUMNS[:3] if rows and not any(name in row for _, row in rows)]:
        found = ", ".join(rows[0][1])
        raise KitError(f"{source} has no column {', '.join(absent)} (found: {found}). Use model, item, label, rater.")
    records, problems = [], []
    seen: dict[tuple[str, ...], tuple[str, float]] = {}
    for at, row in rows:
        cells = {name: _text(row.get(name)).strip() for name in LABEL_COLUMNS}
        label, repeat = _number(cells["label"]), _number(cells["repeat"])
        drawn = cells["sample"].lower() or ("browsed" if "sample" in row else sample)
        earlier, before = seen.setdefault(tuple(cells[name] for name in _IDENTITY), (at, label))
        faults = {
            "model and item must both be filled in": not (cells["model"] and cells["item"]),
            f"label {cells['label']!r} is not yes, no or a number from 0 to 1": not 0 <= label <= 1,
            f"repeat {cells['repeat']!r} is not a whole number": cells["repeat"] and not repeat.is_integer(),
            f"sample {drawn!r} is not random or browsed": drawn not in ("random", "browsed"),
            f"the same rater gave this clip another label on {earlier}; keep one": abs(label - before) > 0,
        }
        problems += [f"{at}: {fault}" for fault, found in faults.items() if found]
        records.append(cells | {"label": label, "repeat": repeat, "sample": drawn, "track": cells["track"].lower()})
    refuse(f"{source}:", problems)
    return pd.DataFrame(records, columns=LABEL_COLUMNS).astype({"label": float, "repeat": float})


def save_label(path: str | Path, row: Any, label: float, rater: str, sample: str) -> None:
    """Label the clip of one results row, in place of this rater's earlier label for it."""
    path = Path(path)
    cells = {name: row.get(name) for name in LABEL_COLUMNS} | {
        "label": label,
        "rater": rater,
        "sample": sample,
    }
    new = _parse([("the new label", cells)], str(path), sample)
    with FileLock(path.with_name(f".{path.name}.lock")):
        old = load_labels(path)
        same = pd.Series(True, old.index)
        for name in _IDENTITY:  # a typed label may leave these three open
            unsaid = old[name].isna() | (old[name] == "") if name in ("track", "repeat", "clip_hash") else False
            same &= (old[name] == new[name][0]) | unsaid
        if (old["sample"][same] == "random").any():
            new["sample"] = "random"  # a second look does not undo the draw
        # Columns that people added, such as notes, stay as typed.
        typed = pd.DataFrame([cells for _, cells in read_rows(path, LABEL_COLUMNS)] if len(old) else [])
        extra = typed.drop(columns=LABEL_COLUMNS, errors="ignore").map(_text)
        write_csv(path, pd.concat([old.join(extra)[~same], new]).astype({"repeat": "Int64"}))


def match_labels(results: pd.DataFrame, labels: pd.DataFrame | str | Path) -> pd.DataFrame:
    """The labels with their clip's columns filled in, and a `state`: matched, lapsed or unmatched."""
    if isinstance(labels, pd.DataFrame):
        records = enumerate(labels.rename(columns=str).to_dict("records"), 1)
        labels = _parse([(f"row {at}", {str(k): v for k, v in row.items()}) for at, row in records], "labels", "random")
    elif Path(labels).exists():
        labels = load_labels(labels)
    else:
        raise KitError(f"{labels}: no such labels file.")
    rows = results[results["item"].isin(labels["item"])].sort_values("clip_hash", ascending=False)
    clips = defaultdict(list)
    for clip in rows[[*CLIP, "clip_hash"]].drop_duplicates(CLIP).to_dict("records"):
        clips[clip["model"], clip["item"]].append(clip)
    matched, problems = [], []
    for label in labels.to_dict("records"):
        named = clips[label["model"], label["item"]]
        for name in ("track", "setting", "repeat"):
            if _text(label[name]) and (name != "track" or any(clip[name] for clip in named)):
                named = [clip for clip in named if clip[name] == label[name]]
        if not label["setting"]:  # ordinary generators have no setting to name
            named = [clip for clip in named if not clip["setting"]] or named
        fits = [c for c in named if not label["clip_hash"] or c["clip_hash"] in ("", label["clip_hash"])]
        if len(fits) > 1:
            columns = " and ".join(name for name in CLIP if len({clip[name] for clip in fits}) > 1)
            problems.append(f"{label['model']}, {label['item']} fits {len(fits)} clips: add the column {columns}")
        state = "matched" if fits else "lapsed" if named else "unmatched"
        matched.append(label | (fits[0] if fits else {}) | {"state": state})
    refuse("Each label must belong to one clip:", list(dict.fromkeys(problems)))
    table = pd.DataFrame(matched, columns=[*LABEL_COLUMNS, "state"]).astype({"label": float, "repeat": float})
    return table.drop_duplicates([*_IDENTITY, "label", "sample"])


def random_labels(results: pd.DataFrame, labels: pd.DataFrame | str | Path) -> Values:
    """For each results row, its raters' mean label from the random sample, or NaN."""
    table = match_labels(results, labels)
    drawn = table[(table.state == "matched") & (table["sample"] == "random")].groupby(CLIP).label.mean()
    return drawn.reindex(pd.MultiIndex.from_frame(results[CLIP])).to_numpy(float)


def labelling_order(results: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """The kit's random sample: one row per scored clip, going round the models. Label from the top.

    A clip's place among its model's comes from its name alone, so scores and later results do not move it.
    """
    rows = complete(results)
    clips = rows[(rows.status == "scored") & rows.kind.isin(["video", "image"])].drop_duplicates(CLIP)
    names = clips[CLIP].astype({"repeat": int}).to_numpy().tolist()
    clips = clips.assign(lot=[digest([seed, *name]) for name in names]).sort_values("lot")
    clips = clips.assign(turn=clips.groupby(["track", "model", "setting"]).cumcount())
    return clips.sort_values(["turn", "lot"]).drop(columns=["turn", "lot"]).reset_index(drop=True)


def kappa(first: Codes, second: Codes, weights: Codes) -> float:
    """Cohen's kappa for two lists of passes and fails."""
    a, b, agreed = (values @ weights / weights.sum() for values in (first, second, first == second))
    chance = a * b + (1 - a) * (1 - b)
    return float((agreed - chance) / (1 - chance)) if chance < 1 else np.nan


def spearman(first: Codes, second: Codes, weights: Codes) -> float:
    """Rank correlation for two lists of whole numbers. Weights save sorting each resample."""
    counts = [np.bincount(codes, weights) for codes in (first, second)]
    a, b = ((n.cumsum() - n / 2 - n.sum() / 2)[codes] for n, codes in zip(counts, (first, second), strict=True))
    spread = np.sqrt((a * a @ weights) * (b * b @ weights))
    return float(a * b @ weights / spread) if spread else np.nan


def alignment(pairs: pd.DataFrame) -> dict[str, tuple[Estimate, int]]:
    """Each figure and its number of clips, from rows of track, group, score and the reference `label`."""
    groups = pd.factorize(pairs["group"])[0]
    scores, labels = pairs.score.to_numpy(float), pairs.label.to_numpy(float)
    judged, truth = passes(pairs).to_numpy(), passes(pairs, "label").to_numpy()
    agree = (judged == truth).astype(float)
    subsets = {"Agreement": truth >= 0, "Sensitivity": truth == 1, "Specificity": truth == 0}
    figures = {name: (mean_interval(agree[kept], groups[kept]), int(kept.sum())) for name, kept in subsets.items()}
    figures["Kappa"] = _bootstrap(kappa, judged.astype(int), truth.astype(int), groups), len(pairs)
    if not np.isin([scores, labels], [0, 1]).all():
        first, second = (np.unique(values, return_inverse=True)[1] for values in (scores, labels))
        figures["Rank correlation"] = _bootstrap(spearman, first, second, groups), len(pairs)
    return figures


def _bootstrap(measure: Callable[..., float], first: Codes, second: Codes, groups: Codes) -> Estimate:
    """Resample groups. Each limit's pool has one more group that pulls its way, so that perfect agreement
    on a few clips does not give an interval of no width."""
    if np.isnan(value := measure(first, second, np.ones(len(first), int))):
        return UNKNOWN
    rng, count, limits = np.random.default_rng(0), groups.max() + 2, []
    a, members = np.append(first, max(first.max(), 1)), np.append(groups, count - 1)
    for other, quantile in ((0, 0.025), (max(second.max(), 1), 0.975)):
        b = np.append(second, other)
        draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(400))
        limits.append(float(np.nanquantile([measure(a, b, times[members]) for times in draws], quantile)))
    return Estimate(value, min(limits[0], value), max(limits[1], value))


def labels_needed(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> float:
    """More labels, for two rows of `summarize(..., labels=...)` together, until their difference excludes 0.

    It supposes that the corrected means stay put. Infinite if labelling every clip would not be enough.
    """
    more = np.arange(max(first["n"], second["n"]) + 1)
    variance, spent = np.zeros(len(more)), np.zeros(len(more))
    for row in (first, second):
        n, known = row["n"], row["labels"]
        if not known:
            return np.nan
        labelled = np.minimum(known + more, n)
        now = ((row["high"] - row["low"]) / 2 / Z) ** 2
        floor = min(now, row["mean"] * (1 - row["mean"]) / n)  # what is left with every clip labelled
        share = (1 / labelled - 1 / n) / (1 / known - 1 / n) if known < n else 1
        variance += floor + (now - floor) * share
        spent += labelled - known
    enough = Z * np.sqrt(variance) < abs(first["mean"] - second["mean"])
    return float(spent[enough][0]) if enough.any() else np.inf
