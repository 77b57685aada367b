"""Means, paired comparisons and ranks from the results table."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis import intervals
from kit.analysis.labels import random_labels
from kit.analysis.results import JUDGE, LEAKS, PHYSICS_IQ, SCRIPTED, TAKE_2, complete
from kit.errors import KitError

ESTIMATE = ["mean", "low", "high", "n", "coverage", "total", "lowest", "highest"]


def summarize(
    results: pd.DataFrame,
    by: str | Sequence[str] = ("model",),
    labels: pd.DataFrame | str | Path | None = None,
) -> pd.DataFrame:
    """Mean score with a 95% interval clustered by `group`, for each combination of the `by` columns.

    Parameters
    ----------
    results
        From `load_results`, or any frame with model, item and score. Tracks, settings, methods and judges
        are never pooled: those that vary within a combination are added to `by`.
    labels
        A labels file or frame. Its random sample corrects the judge; a frame with no `sample` column is
        taken to be one. Adds `labels` (how many were used; with 0 nothing is corrected) and `uncorrected`.

    Returns
    -------
    The `by` columns; mean, low, high; `n` rows scored of `total`, and their ratio `coverage`; and the
    `lowest` and `highest` mean that the unscored rows could produce.
    """
    rows, by = complete(results), [by] if isinstance(by, str) else list(by)
    if unknown := [name for name in by if name not in rows]:
        raise KitError(f"The results have no column {', '.join(unknown)}. Choose from: {', '.join(rows.columns)}.")
    within = rows.groupby(by or np.zeros(len(rows)), dropna=False, observed=True)
    by += [name for name in ("track", "setting", "method", "judge") if (within[name].nunique() > 1).any()]
    if labels is None:
        return means(rows, by)
    return means(rows.assign(label=random_labels(rows, labels)), by, corrected=True)


def means(rows: pd.DataFrame, by: list[str], value: str = "score", corrected: bool = False) -> pd.DataFrame:
    """`summarize` for rows known to belong together. A NaN `value` counts against coverage."""
    values, groups = rows[value].to_numpy(float), rows["group"].to_numpy()
    labels = rows["label"].to_numpy(float) if corrected else np.full(len(rows), np.nan)
    groups = pd.factorize(groups)[0]
    cells = rows.groupby(by or np.zeros(len(rows)), dropna=False, sort=False, observed=True).ngroup().to_numpy()
    _, first, sizes = np.unique(cells, return_index=True, return_counts=True)
    order, records = np.argsort(cells, kind="stable"), []
    for end, total in zip(sizes.cumsum(), sizes, strict=True):
        cell = order[end - total : end]
        cell = cell[~np.isnan(values[cell])]
        estimate = judged = intervals.mean_interval(values[cell], groups[cell])
        if labelled := np.isfinite(labels[cell]).sum():
            estimate = intervals.corrected_interval(values[cell], labels[cell], groups[cell])
        records.append({**with_coverage(estimate, len(cell), total), "labels": labelled, "uncorrected": judged.mean})
    numbers = pd.DataFrame(records, columns=ESTIMATE + ["labels", "uncorrected"] * corrected)
    return pd.concat([rows[by].iloc[first].reset_index(drop=True), numbers], axis=1)


def with_coverage(estimate: intervals.Estimate, n: int, total: int, least: float = 0) -> dict[Any, Any]:
    """A record of ESTIMATE's columns. An unscored value could be from `least` to 1; NaN means no bound."""
    coverage = n / total if total else 0.0
    known = estimate.mean * coverage if n else 0.0
    lowest = known + least * (1 - coverage)
    bounds = {"lowest": lowest, "highest": lowest + (1 - least) * (1 - coverage)}
    return {**estimate._asdict(), "n": n, "coverage": coverage, "total": total, **bounds}


def item_scores(rows: pd.DataFrame) -> pd.DataFrame:
    """Scores averaged over repeats, with (group number, item) down and (model, setting) across."""
    groups = rows.groupby("item")["group"].transform("first")
    numbered = rows.assign(group=pd.factorize(groups)[0])
    return numbered.groupby(["group", "item", "model", "setting"]).score.mean().unstack(["model", "setting"])


def paired(differences: "pd.Series[float]") -> dict[Any, Any]:
    """The mean of differences indexed by group, over those that are known, and p for its being 0."""
    shared = differences.dropna()
    values, groups = shared.to_numpy(float), pd.factorize(shared.index.get_level_values("group"))[0]
    record = with_coverage(intervals.difference_interval(values, groups), len(shared), len(differences), least=-1)
    return record | {"p": intervals.difference_p(values, groups)}


def compare(results: pd.DataFrame) -> pd.DataFrame:
    """Every pair of models that share a track, kind and judge, on the items that both have a score for.

    `difference` is a minus b, where a is ahead. `p_adjusted` has Holm's correction for that table's pairs,
    and `real` means it is under 0.05 and the interval excludes 0. Controls and leak checks take no part.
    """
    rows, family, records = complete(results), [*JUDGE, "kind"], []
    for key, table in rows[~rows.kind.isin(SCRIPTED) & ~rows.setting.isin(LEAKS)].groupby(family, sort=False):
        scores = item_scores(table)
        pairs: list[dict[Any, Any]] = []
        for a, b in combinations(scores.columns, 2):
            if (scores[a] - scores[b]).mean() < 0:
                a, b = b, a
            names = zip([*family, "model_a", "setting_a", "model_b", "setting_b"], [*key, *a, *b], strict=True)
            pairs.append(dict(names) | paired(scores[a] - scores[b]))
        adjusted = 0.0
        for position, pair in enumerate(sorted(pairs, key=lambda pair: pair["p"])):
            adjusted = min(1, max(adjusted, pair["p"] * (len(pairs) - position)))
            pair |= {"p_adjusted": adjusted, "real": bool(adjusted < 0.05 and pair["low"] > 0)}
        records += pairs
    columns = [*family, "model_a", "setting_a", "model_b", "setting_b", *ESTIMATE, "p", "p_adjusted", "real"]
    return pd.DataFrame(records, columns=columns).astype({"real": bool}).rename(columns={"mean": "difference"})


def detectable_difference(groups: int, models: int = 2) -> float:
    """The smallest true difference in accuracy that two models on this many groups show 4 times in 5.

    It assumes that they disagree on half of the items, as unrelated models near 50% do.
    """
    power = 0.841621  # the normal distribution's 80% point
    return min(1.0, float((intervals.Z + power) * np.sqrt(0.5 / groups))) if groups > 0 else 1.0


def physics_iq(rows: pd.DataFrame) -> dict[Any, Any]:
    """One model's official Physics-IQ score, from 0 to 1, with a jackknife interval over groups."""
    from scipy.special import stdtrit

    def score(metrics: intervals.Values) -> Any:
        model, take_2 = metrics[..., :4], metrics[..., 4:]
        ratios = model[..., :3] / np.maximum(take_2[..., :3], 1e-9)
        return ratios.mean(axis=-1) - (model[..., 3] - take_2[..., 3])

    known = rows.dropna(subset=["score", *PHYSICS_IQ, *TAKE_2])
    estimate = intervals.UNKNOWN
    if len(known):
        groups = known.groupby("group")[PHYSICS_IQ + TAKE_2]
        sums, sizes = groups.sum().to_numpy(), groups.size().to_numpy()[:, None]
        mean, reach = score(sums.sum(axis=0) / len(known)), np.inf
        if len(sums) > 1:
            without = score((sums.sum(axis=0) - sums) / (len(known) - sizes))
            reach = stdtrit(len(sums) - 1, 0.975) * np.sqrt((len(sums) - 1) * without.var())
        estimate = intervals.Estimate(*np.clip([mean, mean - reach, mean + reach], 0, 1).tolist())
    return with_coverage(estimate, len(known), len(rows), least=np.nan)
