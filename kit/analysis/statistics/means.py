"""Means and paired comparisons. Every item weighs the same, however many of its repeats have a score."""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.labels.files import Labels
from kit.analysis.labels.sampling import speaking_for, with_random_labels
from kit.analysis.results import CLIP, JUDGE, LEAKS, SCRIPTED, complete, passes
from kit.analysis.statistics import intervals
from kit.common.settings import whole_number
from kit.errors import KitError, unknown

ESTIMATE = ["mean", "low", "high", "n", "coverage", "total", "lowest", "highest"]
ATTEMPTS = [name for name in CLIP if name != "repeat"]  # these name one model's repeats of one item


def summarize(
    results: pd.DataFrame,
    by: str | Sequence[str] = ("model",),
    labels: Labels | None = None,
    *,
    best_of: int | None = None,
    value: str = "score",
) -> pd.DataFrame:
    """The mean score with its 95% interval, for each combination of the `by` columns.

    Parameters
    ----------
    results
        From `run` or `load_results`, or any frame with model, item and score. Tracks, settings, variants, methods
        and judges are never pooled: those that vary within a combination are added to `by`.
    labels
        A labels file or frame, or a study's folder. Its random sample corrects the judge; a frame with no `sample`
        column is taken to be one. Adds `labels` (how many were used; with 0 nothing is corrected) and `uncorrected`.
    best_of
        The expected best of this many repeats, which for scores of 0 and 1 is pass@k. `n` then counts items.
    value
        Another column to average, such as "progress". "success" is 1 for a pass and 0 for a fail, in any track.

    Returns
    -------
    The `by` columns; mean, low, high; `n` rows scored of `total`, and their ratio `coverage`; and the
    `lowest` and `highest` mean that the unscored rows could produce.
    """
    rows, by = valued(results, value), [by] if isinstance(by, str) else list(by)
    for name in (name for name in by if name not in rows):
        raise KitError(f"The results have no column {name}: {unknown('column', name, rows.columns)}")
    within = rows.groupby(by or np.zeros(len(rows)), dropna=False, observed=True)
    by += [name for name in ("track", "setting", "variant", "method", "judge") if (within[name].nunique() > 1).any()]
    if labels is None:
        return means(rows if best_of is None else best_of_repeats(rows, best_of), by)
    if best_of is not None or value != "score":
        raise KitError("Labels correct only the plain mean of scores. Leave out `labels`, or `best_of` and `value`.")
    return means(with_random_labels(rows, labels), by, corrected=True)


def valued(results: pd.DataFrame, value: str) -> pd.DataFrame:
    """Complete results, with this column in the place of `score`."""
    rows = complete(results)
    if value == "score":
        return rows
    if value not in rows:
        raise KitError(f"The results have no column {value}: {unknown('column', value, rows.columns)}")
    values = (
        passes(rows) if value == "success" else pd.to_numeric(rows[value], errors="coerce").where(rows.score.notna())
    )
    if ((values < 0) | (values > 1)).any():
        raise KitError(
            f"Intervals need values from 0 to 1, and {value} runs from {values.min():g} to {values.max():g}."
        )
    return rows.assign(score=values)


def best_of_repeats(rows: pd.DataFrame, k: int) -> pd.DataFrame:
    """One row an item: the mean best over all choices of k scored repeats (Chen et al., 2021), or NaN with fewer."""
    from scipy.special import comb

    ordered = rows.sort_values("score", kind="stable")
    items = ordered.groupby(list(dict.fromkeys([*ATTEMPTS, *JUDGE])), sort=False)
    if whole_number("best_of", k, 1) > items.size().max():
        raise KitError(f"`best_of` is {k}, and no item has so many repeats. Set `repeats: {k}` or more in the study.")
    count = items.score.transform("count")
    is_best = comb(items.cumcount(), k - 1) / comb(count, k).clip(1)  # the chance that this repeat is the best of the k
    expected = (ordered.score * is_best).groupby(items.ngroup()).transform("sum").clip(0, 1).where(count >= k)
    return ordered.assign(score=expected)[items.cumcount() == 0].sort_index()


def _codes(rows: pd.DataFrame, columns: Sequence[str]) -> intervals.Codes:
    return np.asarray(
        rows.groupby(list(columns) or np.zeros(len(rows)), dropna=False, sort=False, observed=True).ngroup()
    )


def means(rows: pd.DataFrame, by: list[str], value: str = "score", corrected: bool = False) -> pd.DataFrame:
    """`summarize` for rows known to belong together. A NaN `value` counts against coverage."""
    values, groups = rows[value].to_numpy(float), pd.factorize(rows["group"])[0]
    cells, items = _codes(rows, by), _codes(rows, [name for name in ATTEMPTS if name in rows])
    _, first, sizes = np.unique(cells, return_index=True, return_counts=True)
    order, records = np.argsort(cells, kind="stable"), []
    for end, total in zip(sizes.cumsum(), sizes, strict=True):
        cell = order[end - total : end]
        cell = cell[~np.isnan(values[cell])]
        _, one, item, repeats = np.unique(items[cell], return_index=True, return_inverse=True, return_counts=True)
        estimate = judged = intervals.mean_interval(np.bincount(item, values[cell]) / repeats, groups[cell[one]])
        labels = speaking_for(rows.iloc[cell]) if corrected else np.zeros(0)
        if labelled := np.isfinite(labels).sum():
            estimate = intervals.corrected_interval(values[cell], labels, groups[cell], 1 / repeats[item])
        record = with_coverage(estimate, len(cell), total, known=None if labelled else values[cell].sum())
        records.append({**record, "labels": labelled, "uncorrected": judged.mean})
    numbers = pd.DataFrame(records, columns=[*ESTIMATE, "labels", "uncorrected"] if corrected else ESTIMATE)
    return pd.concat([rows[by].iloc[first].reset_index(drop=True), numbers], axis=1)


def with_coverage(
    estimate: intervals.Estimate, n: int, total: int, least: float = 0, known: float | None = None
) -> dict[Any, Any]:
    """A record of ESTIMATE's columns. An unscored value could be from `least` to 1; NaN means no bound.

    `known` is the sum of the scored values, where that is not the mean times `n`.
    """
    coverage = n / total if total else 0.0
    lowest = ((estimate.mean * n if known is None else known) / total if n else 0.0) + least * (1 - coverage)
    bounds = {"lowest": lowest, "highest": lowest + (1 - least) * (1 - coverage)}
    return {**estimate._asdict(), "n": n, "coverage": coverage, "total": total, **bounds}


def item_scores(rows: pd.DataFrame, across: Sequence[str] = ("model", "setting"), of: str = "mean") -> pd.DataFrame:
    """Scores averaged over repeats, with (group number, item) down. `of="size"` counts the rows that were due."""
    groups = rows.groupby("item")["group"].transform("first")
    numbered = rows[["item", "score", *across]].assign(group=pd.factorize(groups)[0])
    return pd.DataFrame(numbered.groupby(["group", "item", *across], sort=False).score.agg(of).unstack(list(across)))


def paired(differences: "pd.Series[float]") -> dict[Any, Any]:
    """The mean of differences indexed by group, over those that are known, and p for its being 0."""
    shared = differences.dropna()
    values, groups = shared.to_numpy(float), pd.factorize(shared.index.get_level_values("group"))[0]
    record = with_coverage(intervals.difference_interval(values, groups), len(shared), len(differences), least=-1)
    return record | {"p": intervals.difference_p(values, groups) if len(shared) else np.nan}


def with_holm(pairs: pd.DataFrame) -> pd.DataFrame:
    """Adds `p_adjusted`, `real` and the `reason` for it. A pair with no shared item does not count as a test."""
    ordered = pairs.p.dropna().sort_values(kind="stable")
    adjusted = (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(pairs.index)
    reasons = {
        "no shared item": pairs.n == 0,
        "too few items to tell": (pairs.high - pairs.low > 0.6) & ~(adjusted < 0.05),
        "the interval includes 0": (pairs.low <= 0) & (pairs.high >= 0),
        f"p is not under 0.05 once corrected for {len(ordered)} pairs"
        if len(ordered) > 1
        else "p is not under 0.05": adjusted >= 0.05,
    }
    reason = np.select(list(reasons.values()), list(reasons), "")
    return pairs.assign(p_adjusted=adjusted, real=reason == "", reason=reason).rename(columns={"mean": "difference"})


def _differences(
    rows: pd.DataFrame, across: Sequence[str], pairs: Callable[[list[Any]], Iterable[Any]], ahead_first: bool
) -> list[dict[str, Any]]:
    """Each on the items that both sides were given."""
    scores, is_given, records = item_scores(rows, across), item_scores(rows, across, "size").notna(), []
    order = list(rows[list(across)].drop_duplicates().itertuples(index=False, name=None))
    for a, b in pairs(order):
        first, second = (name if len(across) > 1 else name[0] for name in (a, b))
        differences = (scores[first] - scores[second])[is_given[first] & is_given[second]]
        if ahead_first and differences.mean() < 0:
            a, b, differences = b, a, -differences
        names = {
            f"{name}_{side}": part
            for side, parts in (("a", a), ("b", b))
            for name, part in zip(across, parts, strict=True)
        }
        records.append(names | paired(differences))
    return records


def compare(results: pd.DataFrame, value: str = "score") -> pd.DataFrame:
    """Every pair of models that share a track, variant, kind and judge, on the items that both have a score for.

    `difference` is a minus b, where a is ahead. `p_adjusted` has Holm's correction for that table's pairs. `real` means
    that it is under 0.05 and the interval excludes 0; otherwise `reason` says why not. Controls and leak checks take
    no part. `value="success"` compares strict success.
    """
    rows, family = valued(results, value), [*JUDGE, "variant", "kind"]
    columns = [*family, "model_a", "setting_a", "model_b", "setting_b", *ESTIMATE, "p"]
    tables = [
        pd.DataFrame(
            _differences(own, ["model", "setting"], lambda names: combinations(names, 2), True), columns=columns
        ).assign(**own.iloc[0][family])
        for _, own in rows[~rows.kind.isin(SCRIPTED) & ~rows.setting.isin(LEAKS)].groupby(family, sort=False)
    ]
    return _joined(tables, columns)


def compare_variants(results: pd.DataFrame, value: str = "score") -> pd.DataFrame:
    """For each model, every variant (a) against the study's first (b), on the items that both have a score for.

    The columns are those of `compare`. Holm's correction is for all the models of one track and judge.
    """
    rows = valued(results, value)
    columns, tables = [*JUDGE, "kind", "model", "setting", "variant_a", "variant_b", *ESTIMATE, "p"], []
    order = list(rows.variant.unique())
    for _, judged in rows.assign(is_scripted=rows.kind.isin(SCRIPTED)).groupby([*JUDGE, "is_scripted"], sort=False):
        records = [
            {**own.iloc[0][columns[:6]], **record}
            for _, own in judged.groupby(["model", "setting"], sort=False)
            for record in _differences(
                own,
                ["variant"],
                lambda names: ((name, (order[0],)) for name in names if name != (order[0],) in names),
                False,
            )
        ]
        tables.append(pd.DataFrame(records, columns=columns))
    return _joined(tables, columns)


def _joined(tables: Sequence[pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    found = [table for table in tables if len(table)] or [pd.DataFrame(columns=list(columns)).astype({"p": float})]
    return pd.concat(map(with_holm, found), ignore_index=True)


def detectable_difference(groups: int, models: int = 2) -> float:
    """The smallest true difference in accuracy that two of so many models show 4 times in 5, on this many groups.

    It allows for Holm's correction, and assumes that they disagree on half the items, as unrelated models near 50% do.
    """
    from scipy.special import ndtri

    pairs = max(1, models * (models - 1) // 2)
    return min(1.0, float((ndtri(1 - 0.025 / pairs) + ndtri(0.8)) * np.sqrt(0.5 / groups))) if groups > 0 else 1.0
