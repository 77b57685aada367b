"""Who leads. Order, rank and bold come from items that the models share, so that a failure is never an advantage."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.results import JUDGE, LEAKS, SCRIPTED, complete
from kit.analysis.statistics.comparisons import OVERTURNED, paired_rows, with_holm
from kit.analysis.statistics.means import item_scores, means, valued

LEAST_COVERAGE = 0.5  # of the items that the best-covered model has a score for
LEAST_SHARED = 0.25  # of the same, that must be left for all the ranked models to share
LEAST_KEPT = 0.6  # of the items that several models share, that must be left when one more joins them
LEAST_GROUPS = 16  # with fewer, finding no difference says nothing
LARGE_DIFFERENCE = 0.25  # that must not hide behind one rank
ALIKE = 0.2  # a judge that puts the oracle no further above a frozen picture is broken
TOO_FEW, TOO_PARTIAL, BROKEN = "too few items to tell", "too few scored items", "the judge is broken"
TOO_APART, TOO_UNREAD = "too few shared items", "too many unread answers to tell"
KINDS = ["baseline", "video", "image", "control", "probe"]
COLUMNS = ["model", "mean", "low", "high", "n", "coverage", "rank", "note", "shared_mean", "shared_items"]


def leaderboard(results: pd.DataFrame, value: str = "score") -> pd.DataFrame:
    """One row per model, track, variant and judge, in the order of the report's tables.

    `mean` is over the model's own scored items. `shared_mean` is over the `shared_items` that all ranked models of its
    kind have a score for, and sets the order. `rank` is 1 plus the number of those that are really ahead there. It is
    empty for a model that is not ranked, and `note` says why. `value` is as in `summarize`.
    """
    family, tables = [*JUDGE, "variant"], []
    rows = valued(results, value)[[*family, "model", "setting", "kind", "item", "group", "status", "score", "cause"]]
    scores = rows.score if value == "score" else complete(results).score
    for _, own in rows.groupby(family, sort=False):
        is_broken = judge_is_broken(own.assign(score=scores))  # in another column, the controls may well be alike
        for kind in sorted(own.kind.unique(), key=lambda kind: [*KINDS, kind].index(kind)):
            tables.append(_ranked(own[own.kind == kind], is_broken))
    columns = [*COLUMNS, "total", "lowest", "highest", "setting", "kind", *family]
    columns += ["unreadable"] if (rows.status == "unreadable").any() else []
    return pd.concat(tables or [rows[:0]], ignore_index=True).reindex(columns=columns).astype({"rank": "Int64"})


def judge_is_broken(rows: pd.DataFrame) -> bool:
    """For one judge's rows, of a study or its audit: whether it scores control/oracle and control/frozen alike."""
    controls = rows[rows.model.isin(["control/oracle", "control/frozen"]) & (rows.setting == "")]
    scores = controls.groupby(["item", "model"]).score.mean().unstack().dropna()
    return bool(scores.shape[1] == 2 and (scores["control/oracle"] - scores["control/frozen"]).mean() < ALIKE)


def _ranked(rows: pd.DataFrame, is_broken: bool) -> pd.DataFrame:
    table = means(rows, ["model", "setting", "kind", *JUDGE, "variant"]).set_index(["model", "setting"], drop=False)
    table = table.rename_axis([None, None]).assign(rank=np.nan, shared_mean=np.nan, shared_items=np.nan)
    if rows.kind.iloc[0] in SCRIPTED:
        return table.assign(note="a script, not a model")
    scores = item_scores(rows[~rows.setting.isin(LEAKS)]).dropna(axis="columns", how="all")
    ranked = _comparable(scores) if scores.size else []
    shared = scores[ranked].dropna()
    is_ranked = table.index.isin(ranked)
    is_covered = scores.count().reindex(table.index) >= scores[ranked].count().min() if ranked else False
    notes: dict[str, Any] = {"a leak check": table.setting.isin(LEAKS), "": is_ranked, TOO_APART: is_covered}
    table["note"] = np.select(list(notes.values()), list(notes), TOO_PARTIAL)
    table["shared_mean"] = shared.mean() if ranked else np.nan
    table["shared_items"] = np.where(is_ranked, len(shared), np.nan)
    ranks = pd.Series(1.0, table.index).where(is_ranked)
    if is_broken:
        table.loc[is_ranked, "note"] = BROKEN
    elif len(ranked) > 1:
        pairs = shared_pairs(rows, ranked)
        for pair in pairs.query("real").to_dict("records"):
            ranks[pair["model_b"], pair["setting_b"]] += 1
        tiers = table.shared_mean.groupby(ranks)
        is_unclear = tiers.transform("max") - tiers.transform("min") >= LARGE_DIFFERENCE
        is_unclear |= ranks.max() == 1 and shared.index.get_level_values("group").nunique() < LEAST_GROUPS
        table["rank"] = ranks.where(~is_unclear)
        table.loc[is_unclear & is_ranked, "note"] = TOO_UNREAD if (pairs.reason == OVERTURNED).any() else TOO_FEW
    order = table.assign(tier=ranks, is_leak=table.setting.isin(LEAKS))
    return table.loc[
        order.sort_values(["is_leak", "tier", "shared_mean", "n"], ascending=[True, True, False, False]).index
    ]


def shared_pairs(rows: pd.DataFrame, ranked: Sequence[Any]) -> pd.DataFrame:
    """`compare` for these (model, setting), on the items that all of them have a score for."""
    shared = item_scores(rows)[list(ranked)].dropna().index.get_level_values("item")
    records = paired_rows(rows[rows["item"].isin(shared)], ["model", "setting"], combinations(ranked, 2), True)
    return with_holm(records, ["model_a", "setting_a", "model_b", "setting_b"])


def _comparable(scores: pd.DataFrame) -> list[Any]:
    """The models to rank: those around the best-covered one, unless others share more scores among themselves."""
    is_scored = scores.notna()
    is_scored = is_scored[is_scored.sum().sort_values(ascending=False, kind="stable").index]
    ranked, shared = _sharing(is_scored)
    left = is_scored.drop(columns=ranked)
    while left.shape[1] > 1:
        others, theirs = _sharing(left)
        left = left.drop(columns=others)
        if len(others) > 1:
            others += [name for name in is_scored if name not in others and is_scored[name][theirs].all()]
            has_no_rival = len(ranked) == 1 and ranked[0] not in others
            if has_no_rival or len(others) * theirs.sum() > len(ranked) * shared.sum():
                ranked, shared = others, theirs
    return ranked


def _sharing(is_scored: pd.DataFrame) -> tuple[list[Any], pd.Series[bool]]:
    """Models from the left, for as long as enough items remain that they all share; and those items."""
    most, shared = is_scored.sum().max(), pd.Series(True, is_scored.index)
    chosen: list[Any] = []
    for name, own in is_scored.items():
        left = (shared & own).sum()
        costs_the_others = len(chosen) > 1 and left < LEAST_KEPT * shared.sum()
        if own.sum() >= LEAST_COVERAGE * most and left >= LEAST_SHARED * most and not costs_the_others:
            chosen.append(name)
            shared &= own
    return chosen, shared
