"""Paired differences between models or variants, and whether each is real."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.results import JUDGE, LEAKS, SCRIPTED, in_study_order, is_unread_answer
from kit.analysis.statistics import intervals
from kit.analysis.statistics.means import ESTIMATE, by_value, item_scores, valued, with_coverage
from kit.errors import KitError, refuse, unknown

OVERTURNED = "answers that could not be read could overturn it"


def _grouped(differences: pd.Series[float]) -> tuple[intervals.Values, intervals.Codes]:
    known = differences.dropna()
    return known.to_numpy(float), pd.factorize(known.index.get_level_values("group"))[0]


def paired(differences: pd.Series[float]) -> dict[Any, Any]:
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
    """For each model, every variant (a) against its first (b), on the items that both have a score for.

    The columns are those of `compare`. Holm's correction is for all the models of one track and judge.
    """
    rows, about, tables = valued(in_study_order(results), value), [*JUDGE, "kind", "model", "setting"], []
    names = [*about, "variant_a", "variant_b"]
    for _, judged in rows.assign(is_scripted=rows.kind.isin(SCRIPTED)).groupby([*JUDGE, "is_scripted"], sort=False):
        records = []
        for _, own in judged.groupby(["model", "setting"], sort=False):
            first, *later = own.variant.unique()  # combined studies may begin with different ones
            if pairs := [(variant, first) for variant in later]:
                records += [{**own.iloc[0][about], **record} for record in paired_rows(own, ["variant"], pairs)]
        tables.append(with_holm(records, names))
    return _joined(tables, names)


def _joined(tables: Sequence[pd.DataFrame], names: Sequence[str]) -> pd.DataFrame:
    return pd.concat([table for table in tables if len(table)] or [with_holm([], names)], ignore_index=True)
