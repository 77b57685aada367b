"""Finding rows of the results table."""

from collections.abc import Callable, Mapping
from functools import cached_property

import pandas as pd

from kit.analysis.results import CLIP, SCRIPTED, passes

Mask = Callable[[pd.DataFrame], "pd.Series[bool]"]


def _differ(rows: pd.DataFrame, verdicts: "pd.Series[float]", by: list[str]) -> "pd.Series[bool]":
    within = verdicts.groupby([rows[name] for name in by], sort=False)
    return (within.transform("min") < within.transform("max")) & verdicts.notna()


def _models_disagree(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Controls disagree by design, so they count only in a study with fewer than two models."""
    models = ~rows.kind.isin(SCRIPTED)
    verdicts = passes(rows).where(models) if rows.model[models].nunique() > 1 else passes(rows)
    per_model = verdicts.groupby([rows[name] for name in ("track", "variant", "item", "model", "setting")], sort=False)
    return _differ(rows, per_model.transform("mean"), ["track", "variant", "item"])


VIEWS: dict[str, Mask] = {
    "all": lambda rows: pd.Series(True, rows.index),
    "failures": lambda rows: passes(rows) == 0,
    "said right, showed wrong": lambda rows: (
        (rows.said == rows.answer)
        & (rows.answer != "")
        & ~rows.shown.isin(["", "unread"])
        & (rows.shown != rows.answer)
    ),
    "right end, illegal route": lambda rows: (rows.completeness == 1) & (rows.rubric < 1),
    "models disagree": _models_disagree,
    "judges disagree": lambda rows: _differ(rows, passes(rows), CLIP),
}


class Finder:
    def __init__(self, results: pd.DataFrame) -> None:
        self.results = results

    @cached_property
    def _words(self) -> "pd.Series[str]":
        columns = self.results[["question", "transcript", "reason", "violations", "detail"]]
        return self.results["item"].str.cat(columns, sep="\n").str.lower()

    def find(self, view: str, equal: Mapping[str, str], scores: tuple[float, float], search: str) -> pd.DataFrame:
        rows = self.results
        keep = VIEWS[view](rows)
        for name, value in equal.items():
            keep &= rows[name] == value
        if scores != (0, 1):
            keep &= rows.score.between(*scores)
        for word in search.lower().split():
            keep &= self._words.str.contains(word, regex=False)
        return rows[keep]
