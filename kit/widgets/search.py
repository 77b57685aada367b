"""Finding rows of the results table."""

from collections.abc import Callable, Mapping
from functools import cached_property

import pandas as pd

from kit.analysis.results import CLIP, SCRIPTED, passes
from kit.store.columns import UNREAD

SEARCHED = [
    *("model", "display_name", "setting", "variant", "domain", "task", "status", "cause"),
    *("question", "choices", "transcript", "reason", "violations", "detail"),
]
Mask = Callable[[pd.DataFrame], "pd.Series[bool]"]


def _differ(rows: pd.DataFrame, verdicts: pd.Series[float], by: list[str]) -> pd.Series[bool]:
    within = verdicts.groupby([rows[name] for name in by], sort=False)
    return (within.transform("min") < within.transform("max")) & verdicts.notna()


def _models_disagree(rows: pd.DataFrame) -> pd.Series[bool]:
    """Controls disagree by design, so they count only in a study with fewer than two models."""
    models = ~rows.kind.isin(SCRIPTED)
    verdicts = passes(rows).where(models) if rows.model[models].nunique() > 1 else passes(rows)
    per_model = verdicts.groupby([rows[name] for name in ("track", "variant", "item", "model", "setting")], sort=False)
    return _differ(rows, per_model.transform("mean"), ["track", "variant", "item"])


VIEWS: dict[str, Mask] = {
    "all": lambda rows: pd.Series(True, rows.index),
    "failures": lambda rows: passes(rows) == 0,
    "said right, showed wrong": lambda rows: (
        (rows.said == rows.answer) & (rows.answer != "") & ~rows.shown.isin(["", UNREAD]) & (rows.shown != rows.answer)
    ),
    "right end, illegal route": lambda rows: (rows.completeness == 1) & (rows.rubric < 1),
    "models disagree": _models_disagree,
    "judges disagree": lambda rows: _differ(rows, passes(rows), CLIP),
}


class Finder:
    def __init__(self, results: pd.DataFrame) -> None:
        self.results = results

    @cached_property
    def _words(self) -> pd.Series[str]:
        return self.results["item"].str.cat(self.results[SEARCHED], sep="\n").str.lower()

    def find(
        self, view: str, equal: Mapping[str, str], scores: tuple[float, float], search: str, tags: pd.DataFrame
    ) -> pd.DataFrame:
        """`equal` may name a `tag`. Cases with something to watch come first, and missing ones last."""
        rows = self.results
        keep = VIEWS[view](rows)
        for name, value in equal.items():
            keep &= self._of_clips(tags[tags.tag == value]) if name == "tag" else rows[name] == value
        if scores != (0, 1):
            keep &= rows.score.between(*scores)
        for word in search.lower().split():
            noted = tags.loc[[word in f"{tag} {note}".lower() for tag, note in zip(tags.tag, tags.note, strict=True)]]
            keep &= self._words.str.contains(word, regex=False) | self._of_clips(noted)
        lacks = (rows["clip"] == "").astype(int) + (rows.status != "scored") + (rows.status == "missing")
        return rows.loc[lacks[keep].sort_values(kind="stable").index]

    def _of_clips(self, tags: pd.DataFrame) -> pd.Series[bool]:
        if tags.empty:
            return pd.Series(False, self.results.index)
        near = self.results[self.results["item"].isin(tags["item"])]
        return pd.Series(self.results.index.isin(near.reset_index().merge(tags[CLIP])["index"]), self.results.index)
