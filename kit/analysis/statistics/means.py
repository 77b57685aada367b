"""Means with their intervals. Every item weighs the same, however many of its repeats have a score."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.labels.files import Labels
from kit.analysis.labels.sampling import speaking_for, with_random_labels
from kit.analysis.results import CLIP, JUDGE, complete, is_probe, passes
from kit.analysis.statistics import intervals
from kit.common.notices import notify
from kit.common.settings import whole_number
from kit.errors import KitError, unknown
from kit.tracks import ROUTE_NOT_JUDGED

ESTIMATE = ["mean", "low", "high", "n", "coverage", "total", "lowest", "highest"]
ATTEMPTS = [name for name in CLIP if name != "repeat"]  # these name one model's repeats of one item
_STEPS = (
    "trivial|tiny|very.easy",
    "easy|low|short|small|simple|beginner",
    "medium|mid|middle|moderate|normal|intermediate",
    "hard|high|long|large|difficult|complex|advanced",
    "expert|extreme|huge|very.hard",
)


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
        An item with fewer scored repeats gives the best of those, and lowers `coverage`.
    value
        Another column to average, such as "progress". "success" is 1 for a pass and 0 for a fail, in any track.
        `ending` gives none, and nor does `motion` on camera footage.

    Returns
    -------
    The `by` columns; mean, low, high; `n` rows scored of `total`, and their ratio `coverage`; and the
    `lowest` and `highest` mean that the unscored rows could produce. If a method could not read some items,
    `unreadable` counts them.
    """
    rows, by = valued(results, value), [by] if isinstance(by, str) else list(by or ())
    check_columns(rows, *by)
    rows = _for_each_skill(rows) if "skills" in by else rows
    within = rows.groupby(by or np.zeros(len(rows)), dropna=False, observed=True)
    by += [name for name in ("track", "setting", "variant", "method", "judge") if (within[name].nunique() > 1).any()]
    if labels is None:
        return means(rows, by) if best_of is None else best_of_means(rows, by, best_of)
    if best_of is not None or value != "score":
        raise KitError("Labels correct only the plain mean of scores. Leave out `labels`, or `best_of` and `value`.")
    table = means(with_random_labels(rows, labels), by, corrected=True)
    if not table.labels.any():
        notify("Nothing is corrected, as no label is in a random sample of these clips. See `sample` in docs/trust.md.")
    return table


def check_columns(rows: pd.DataFrame, *names: str) -> None:
    for name in names:
        if isinstance(name, list):
            raise KitError(f"Name one column here, not the list {name}.")
        if name not in rows:
            raise KitError(f"The results have no column {name}: {unknown('column', name, rows.columns)}")


def level_key(name: object) -> list[Any]:
    """Sorts easy before hard, low before high, and lv2 before lv10. Numbers stand at the odd places."""
    key: list[Any] = []
    for part in str(name).lower().split(", "):  # as in "mazes, easy"
        steps = [step for step, words in enumerate(_STEPS) if re.fullmatch(words, part)]
        pieces = ["", str(steps[0]), "step"] if steps else re.split(r"(\d+(?:\.\d+)?)", part)
        key += [*(float(piece) if at % 2 else piece for at, piece in enumerate(pieces)), 0]
    return key


def _for_each_skill(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(skills=rows.skills.str.split(";")).explode("skills", ignore_index=True)


def by_value(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """The rows that have a value in this column, in the values' order. A task counts for each of its `skills`."""
    check_columns(rows, column)
    rows = _for_each_skill(rows) if column == "skills" else rows
    rows = rows[rows[column].notna() & (rows[column] != "")]
    order = pd.Index(sorted(rows[column].unique(), key=level_key))
    return rows.take(order.get_indexer(pd.Index(rows[column])).argsort(kind="stable"))


def valued(results: pd.DataFrame, value: str) -> pd.DataFrame:
    """Complete results, with this column in the place of `score`."""
    rows = complete(results)
    check_columns(rows, value)
    if value == "score":
        return rows
    if value == "success":
        values = passes(rows).where(~rows.method.isin(ROUTE_NOT_JUDGED) | is_probe(rows))
    else:
        values = pd.to_numeric(rows[value], errors="coerce").where(rows.score.notna())
        if values.isna().all() and pd.api.types.is_string_dtype(rows[value]) and (rows[value] != "").any():
            raise KitError(f"{value} holds text, which has no mean. To split the results by it, write by={value!r}.")
    if ((values < 0) | (values > 1)).any():
        raise KitError(
            f"Intervals need values from 0 to 1, and {value} runs from {values.min():g} to {values.max():g}."
        )
    return rows.assign(score=values)


def best_of_means(rows: pd.DataFrame, by: list[str], k: int) -> pd.DataFrame:
    """`means` of each item's best of k. No item is dropped for an unscored repeat: hard items have the most."""
    attempts = [*ATTEMPTS, *JUDGE, *({"skills"} & set(by))]  # an item stands once under each of its skills
    items = pd.Series(_codes(rows, attempts), rows.index)
    if varying := [name for name in by if (rows[name].groupby(items).nunique(dropna=False) > 1).any()]:
        raise KitError(f"`best_of` joins an item's repeats, which differ in {varying[0]}. Split by another column.")
    due = items.groupby(items).transform("size")
    if whole_number("best_of", k, 1) > due.max():
        raise KitError(f"`best_of` is {k}, and no item has so many repeats. Set `repeats: {k}` or more in the study.")
    scores, is_first = rows.score.where(due >= k), ~items.duplicated()
    best, lowest, highest = (_expected_best(each, items, k) for each in (scores, scores.fillna(0), scores.fillna(1)))
    coverage = scores.notna().groupby(items).transform("mean")
    bounds = pd.DataFrame({"coverage": coverage, "lowest": lowest, "highest": highest})[is_first]
    table = means(rows.assign(score=best)[is_first], by)
    table[bounds.columns] = bounds.groupby(_codes(rows[is_first], by)).mean().to_numpy()
    return table


def _expected_best(scores: pd.Series[float], items: pd.Series[Any], k: int) -> pd.Series[float]:
    """The mean best over all choices of k of an item's scores, or of all if it has fewer (Chen et al., 2021)."""
    from scipy.special import comb

    count, place = scores.groupby(items).transform("count"), scores.groupby(items).rank(method="first")
    drawn = count.clip(1, k)
    chance_of_being_best = comb(place - 1, drawn - 1) / comb(count, drawn).clip(1)
    return pd.Series(scores * chance_of_being_best).groupby(items).transform("sum").clip(0, 1).where(count > 0)


def _codes(rows: pd.DataFrame, columns: Sequence[str]) -> intervals.Codes:
    return np.asarray(
        rows.groupby(list(columns) or np.zeros(len(rows)), dropna=False, sort=False, observed=True).ngroup()
    )


def means(rows: pd.DataFrame, by: list[str], value: str = "score", corrected: bool = False) -> pd.DataFrame:
    """`summarize` for rows known to belong together. A NaN `value` counts against coverage."""
    values, groups = rows[value].to_numpy(float), pd.factorize(rows["group"])[0]
    cells, items = _codes(rows, by), _codes(rows, [name for name in ATTEMPTS if name in rows])
    _, first, sizes = np.unique(cells, return_index=True, return_counts=True)
    has_label = rows.label.notna().to_numpy() if corrected else np.zeros(len(rows), bool)
    _, own_item, tries = np.unique(cells * len(rows) + items, return_inverse=True, return_counts=True)
    share = 1 / tries[own_item]  # of its item's weight
    lowest, highest = (share * np.nan_to_num(values, nan=unscored) for unscored in (0, 1))
    order, records = np.argsort(cells, kind="stable"), []
    for end, total in zip(sizes.cumsum(), sizes, strict=True):
        due = order[end - total : end]
        cell = due[~np.isnan(values[due])]
        _, one, item, repeats = np.unique(items[cell], return_index=True, return_inverse=True, return_counts=True)
        estimate = judged = intervals.mean_interval(np.bincount(item, values[cell]) / repeats, groups[cell[one]])
        labels = speaking_for(rows.iloc[cell]) if has_label[cell].any() else np.zeros(0)
        if labelled := np.isfinite(labels).sum():
            estimate = intervals.corrected_interval(values[cell], labels, groups[cell], 1 / repeats[item])
        record = with_coverage(estimate, len(cell), total)
        if not labelled:
            record |= {"lowest": lowest[due].sum() / share[due].sum(), "highest": highest[due].sum() / share[due].sum()}
        records.append({**record, "labels": labelled, "uncorrected": judged.mean})
    numbers = pd.DataFrame(records, columns=[*ESTIMATE, "labels", "uncorrected"] if corrected else ESTIMATE)
    if (is_unreadable := rows.status == "unreadable").any():
        numbers["unreadable"] = rows["item"].where(is_unreadable).groupby(cells).nunique()
    return pd.concat([rows[by].iloc[first].reset_index(drop=True), numbers], axis=1)


def with_coverage(estimate: intervals.Estimate, n: int, total: int, least: float = 0) -> dict[Any, Any]:
    """A record of ESTIMATE's columns. An unscored value could be from `least` to 1; NaN means no bound."""
    coverage = n / total if total else 0.0
    lowest = (estimate.mean * n / total if n else 0.0) + least * (1 - coverage)
    bounds = {"lowest": lowest, "highest": lowest + (1 - least) * (1 - coverage)}
    return {**estimate._asdict(), "n": n, "coverage": coverage, "total": total, **bounds}


def item_scores(rows: pd.DataFrame, across: Sequence[str] = ("model", "setting"), of: str = "mean") -> pd.DataFrame:
    """Scores averaged over repeats, with (group number, item) down. `of="size"` counts the rows that were due."""
    groups = pd.Series(pd.factorize(rows["group"])[0]).groupby(pd.factorize(rows["item"])[0]).transform("first")
    numbered = rows[["item", "score", *across]].assign(group=pd.factorize(groups)[0])
    return pd.DataFrame(numbered.groupby(["group", "item", *across], sort=False).score.agg(of).unstack(list(across)))


def detectable_difference(groups: int, models: int = 2) -> float:
    """The smallest true difference in accuracy that two of so many models show 4 times in 5, on this many groups.

    It allows for Holm's correction, and assumes that they disagree on half the items, as unrelated models near 50% do.
    """
    from scipy.special import ndtri

    pairs = max(1, models * (models - 1) // 2)
    return min(1.0, float((ndtri(1 - 0.025 / pairs) + ndtri(0.8)) * np.sqrt(0.5 / groups))) if groups > 0 else 1.0
