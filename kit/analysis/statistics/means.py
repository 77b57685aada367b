"""Means and paired comparisons. Every item weighs the same, however many of its repeats have a score."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.labels.files import Labels
from kit.analysis.labels.sampling import speaking_for, with_random_labels
from kit.analysis.results import (
    CLIP,
    JUDGE,
    LEAKS,
    ROUTE_NOT_JUDGED,
    SCRIPTED,
    complete,
    is_probe,
    is_unread_answer,
    passes,
)
from kit.analysis.statistics import intervals
from kit.common.settings import whole_number
from kit.errors import KitError, refuse, unknown

ESTIMATE = ["mean", "low", "high", "n", "coverage", "total", "lowest", "highest"]
ATTEMPTS = [name for name in CLIP if name != "repeat"]  # these name one model's repeats of one item
OVERTURNED = "answers that could not be read could overturn it"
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
    rows, by = valued(results, value), [by] if isinstance(by, str) else list(by)
    check_columns(rows, *by)
    within = rows.groupby(by or np.zeros(len(rows)), dropna=False, observed=True)
    by += [name for name in ("track", "setting", "variant", "method", "judge") if (within[name].nunique() > 1).any()]
    if labels is None:
        return means(rows, by) if best_of is None else best_of_means(rows, by, best_of)
    if best_of is not None or value != "score":
        raise KitError("Labels correct only the plain mean of scores. Leave out `labels`, or `best_of` and `value`.")
    return means(with_random_labels(rows, labels), by, corrected=True)


def check_columns(rows: pd.DataFrame, *names: str) -> None:
    for name in names:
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


def by_value(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """The rows that have a value in this column, in the values' order. A task counts for each of its `skills`."""
    check_columns(rows, column)
    if column == "skills":
        rows = rows.assign(skills=rows.skills.str.split(";")).explode("skills", ignore_index=True)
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
        values = passes(rows).where((rows.method != ROUTE_NOT_JUDGED) | is_probe(rows))
    else:
        values = pd.to_numeric(rows[value], errors="coerce").where(rows.score.notna())
    if ((values < 0) | (values > 1)).any():
        raise KitError(
            f"Intervals need values from 0 to 1, and {value} runs from {values.min():g} to {values.max():g}."
        )
    return rows.assign(score=values)


def best_of_means(rows: pd.DataFrame, by: list[str], k: int) -> pd.DataFrame:
    """`means` of each item's best of k. No item is dropped for an unscored repeat: hard items have the most."""
    items = pd.Series(_codes(rows, [*ATTEMPTS, *JUDGE]), rows.index)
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


def _expected_best(scores: "pd.Series[float]", items: "pd.Series[Any]", k: int) -> "pd.Series[float]":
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
    if (is_unreadable := rows.status == "unreadable").any():
        numbers["unreadable"] = rows["item"].where(is_unreadable).groupby(cells).nunique()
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
    groups = pd.Series(pd.factorize(rows["group"])[0]).groupby(pd.factorize(rows["item"])[0]).transform("first")
    numbered = rows[["item", "score", *across]].assign(group=pd.factorize(groups)[0])
    return pd.DataFrame(numbered.groupby(["group", "item", *across], sort=False).score.agg(of).unstack(list(across)))


def _grouped(differences: "pd.Series[float]") -> tuple[intervals.Values, intervals.Codes]:
    known = differences.dropna()
    return known.to_numpy(float), pd.factorize(known.index.get_level_values("group"))[0]


def paired(differences: "pd.Series[float]") -> dict[Any, Any]:
    """The mean of differences indexed by group, over those that are known, and p for its being 0."""
    values, groups = _grouped(differences)
    record = with_coverage(intervals.difference_interval(values, groups), len(values), len(differences), least=-1)
    return record | {"p": intervals.difference_p(values, groups) if len(values) else np.nan}


def paired_rows(
    rows: pd.DataFrame, across: Sequence[str], pairs: Iterable[Sequence[Any]], ahead_first: bool = False
) -> list[dict[str, Any]]:
    """For `with_holm`: each pair of values of `across`, on the items that both sides were given."""
    scores, is_given, records = item_scores(rows, across), item_scores(rows, across, "size").notna(), []
    is_unread = is_unread_answer(rows)
    at_best = item_scores(rows.assign(score=rows.score.mask(is_unread, 1)), across) if is_unread.any() else scores
    for a, b in pairs:
        if ahead_first and (scores[a] - scores[b]).mean() < 0:
            a, b = b, a
        differences = (scores[a] - scores[b])[is_given[a] & is_given[b]]
        record = worst = paired(differences)
        if is_unread.any():
            ahead, behind = (a, b) if record["mean"] >= 0 else (b, a)
            worst = paired(scores[ahead] - at_best[behind])
        stands = worst["low"] > 0 or (worst is record and worst["high"] < 0)
        for side, name in (("a", a), ("b", b)):
            parts = zip(across, name if len(across) > 1 else [name], strict=True)
            record |= {f"{column}_{side}": part for column, part in parts}
        records.append(record | {"differences": _grouped(differences), "worst_p": worst["p"] if stands else 1})
    return records


def with_holm(records: Sequence[dict[Any, Any]], names: Sequence[str]) -> pd.DataFrame:
    """These tests as one table, with `real` and the `reason` for it. A pair with no shared item is no test."""
    pairs = pd.DataFrame(records, columns=[*names, *ESTIMATE, "p", "worst_p", "differences"]).astype({"p": float})
    ordered = pairs.p.dropna().sort_values(kind="stable")
    rivals = pd.Series(np.arange(len(ordered), 0, -1), ordered.index)
    adjusted = (ordered * rivals).cummax().clip(upper=1).reindex(pairs.index)
    corrected = f" once corrected for {len(ordered)} pairs" if len(ordered) > 1 else ""
    reasons = {
        "no shared item": pairs.n == 0,
        "too few items to tell": (pairs.high - pairs.low > 0.6) & ~(adjusted < 0.05),
        "the interval includes 0": (pairs.low <= 0) & (pairs.high >= 0),
        f"p is not under 0.05{corrected}": adjusted >= 0.05,
        OVERTURNED: pairs.pop("worst_p") * rivals.reindex(pairs.index) >= 0.05,
    }
    reason = np.select(list(reasons.values()), list(reasons), "")
    needed = [intervals.items_needed(values, groups, len(ordered)) for values, groups in pairs.pop("differences")]
    pairs = pairs.assign(p_adjusted=adjusted, real=reason == "", reason=reason, items_needed=needed)
    return pairs.rename(columns={"mean": "difference"})


def compare(
    results: pd.DataFrame, value: str = "score", *, by: str | None = None, models: Sequence[str] | None = None
) -> pd.DataFrame:
    """Every pair of models that share a track, variant, kind and judge, on the items that both have a score for.

    Parameters
    ----------
    results
        As in `summarize`. Leak checks take no part, and controls only if `models` names them.
    value
        As in `summarize`: "success" compares strict success.
    by
        A column, such as "task". Each pair gets a row for each of its values.
    models
        Two or more names, of any kinds. Only these are compared, and a is the one that is named first.

    Returns
    -------
    `difference` is a minus b; without `models`, a is the one ahead. `p_adjusted` has Holm's correction for the rows of
    one track, variant and judge. `real` means that it is under 0.05 and the interval excludes 0; otherwise `reason`
    says why not. `items_needed` shared items in all would find a difference like the one seen 4 times in 5.
    """
    rows, family = valued(results, value), [*JUDGE, "variant", "kind"]
    rows = rows[~rows.setting.isin(LEAKS)]
    rows = rows[~rows.kind.isin(SCRIPTED)] if models is None else _of_models(rows, models)
    if by and (by in ("model", "setting") or (by_value(rows, by).empty and len(rows))):
        raise KitError(f"Models cannot be compared by {by}. Name a column that describes the items, such as domain.")
    names = list(dict.fromkeys([*family, *([by] if by else []), "model_a", "setting_a", "model_b", "setting_b"]))
    tables = []
    for key, own in rows.groupby(family, sort=False):
        records = []
        for part, cut in by_value(own, by).groupby(by, sort=False) if by else [(None, own)]:
            sides = cut[["model", "setting"]].drop_duplicates().itertuples(index=False, name=None)
            found = paired_rows(cut, ["model", "setting"], combinations(sides, 2), ahead_first=models is None)
            records += [dict(zip([*family, by], [*key, part], strict=True)) | record for record in found]
        tables.append(with_holm(records, names))
    return _joined(tables, names)


def _of_models(rows: pd.DataFrame, models: Sequence[str]) -> pd.DataFrame:
    """Their rows, in the order of the names, and as if of one kind."""
    if isinstance(models, str) or len(set(models)) < 2:
        raise KitError('`models` takes two or more names, as in models=["a", "b"].')
    known = list(rows.model.unique())
    refuse("Nothing to compare:", [unknown("model", name, known) for name in models if name not in known])
    rows = pd.concat([rows[rows.model == name] for name in dict.fromkeys(models)])
    if rows.groupby([*JUDGE, "variant"]).model.nunique().max() < 2:
        raise KitError(f"No two of {', '.join(models)} were scored in one track by one judge.")
    return rows.assign(kind=", ".join(rows.kind.unique()))


def compare_variants(results: pd.DataFrame, value: str = "score") -> pd.DataFrame:
    """For each model, every variant (a) against the study's first (b), on the items that both have a score for.

    The columns are those of `compare`. Holm's correction is for all the models of one track and judge.
    """
    rows, about, tables = valued(results, value), [*JUDGE, "kind", "model", "setting"], []
    names, first = [*about, "variant_a", "variant_b"], next(iter(rows.variant), "")
    for _, judged in rows.assign(is_scripted=rows.kind.isin(SCRIPTED)).groupby([*JUDGE, "is_scripted"], sort=False):
        records = []
        for _, own in judged.groupby(["model", "setting"], sort=False):
            given = list(own.variant.unique())
            if pairs := [(variant, first) for variant in given if variant != first and first in given]:
                records += [{**own.iloc[0][about], **record} for record in paired_rows(own, ["variant"], pairs)]
        tables.append(with_holm(records, names))
    return _joined(tables, names)


def _joined(tables: Sequence[pd.DataFrame], names: Sequence[str]) -> pd.DataFrame:
    return pd.concat([table for table in tables if len(table)] or [with_holm([], names)], ignore_index=True)


def detectable_difference(groups: int, models: int = 2) -> float:
    """The smallest true difference in accuracy that two of so many models show 4 times in 5, on this many groups.

    It allows for Holm's correction, and assumes that they disagree on half the items, as unrelated models near 50% do.
    """
    from scipy.special import ndtri

    pairs = max(1, models * (models - 1) // 2)
    return min(1.0, float((ndtri(1 - 0.025 / pairs) + ndtri(0.8)) * np.sqrt(0.5 / groups))) if groups > 0 else 1.0
