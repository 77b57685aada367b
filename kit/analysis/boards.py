"""A study's result files, split into boards: the rows that may share a table, because they share a judge."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.intervals import Codes
from kit.analysis.results import JUDGE, LEAKS, SCRIPTED, complete, passes
from kit.analysis.statistics import compare, means
from kit.analysis.style import Looks, looks
from kit.analysis.tables import Table, estimates, number
from kit.files import safe_name

_SETTINGS = {"native": "A", "flattened": "B", "no-video": "no video", "blank": "blank picture"}
_BLOCKS = {
    "native": "MLLM baselines, Setting A (native video)",
    "flattened": "MLLM baselines, Setting B (flattened image)",
    "baseline": "MLLM baselines",
    "video": "Video generators",
    "image": "Image models",
    "control": "Controls (scripted with the key; not models)",
    "probe": "Probes (scripted to test the judge)",
}
_TITLES = {"perception": "Perception accuracy (%)", "prediction": "Prediction score (0 to 1)"}


@dataclass(frozen=True)
class Board:
    track: str
    method: str
    judge: str
    images: bool
    rows: pd.DataFrame  # with each model's printed name in `row` and its heading in `block`, best first
    leaks: pd.DataFrame  # the leak checks under this judge, which are kept out of `rows`
    name: str  # for files: the track, and the judge too after the track's first
    judged: str  # a sentence for captions: the judge and its audit

    @property
    def percent(self) -> bool:
        return self.track != "prediction"

    @property
    def title(self) -> str:
        return "Image success rate (%)" if self.images else _TITLES.get(self.track, "Procedure score (× 100)")

    @property
    def chance(self) -> float:
        return float((1 / pd.concat([self.rows, self.leaks]).drop_duplicates("item").options).mean())

    @property
    def generated(self) -> pd.DataFrame:
        return self.rows[self.rows.kind != "baseline"]

    def with_leaks(self) -> "Board":
        return replace(self, rows=pd.concat([self.rows, self.leaks.assign(block="Leak checks")]))

    def table(self, suffix: str, caption: str, *data: pd.DataFrame, percent: bool | None = None) -> Table:
        percent = self.percent if percent is None else percent
        table = estimates(self.name + suffix, f"{caption} {self.judged}", pd.concat(data), percent)
        places = self._places(table.cells.index.get_level_values(1))
        return replace(table, cells=table.cells.iloc[places.argsort(kind="stable")])

    def in_order(self, data: pd.DataFrame) -> pd.DataFrame:
        return data.iloc[self._places(data.row).argsort(kind="stable")]

    def _places(self, names: Any) -> Codes:
        return np.asarray(pd.Index(self.rows.row.unique()).get_indexer(names))


@dataclass(frozen=True)
class Study:
    results: pd.DataFrame
    boards: list[Board]
    audit: pd.DataFrame
    labels: pd.DataFrame  # as `match_labels` gives them
    runs: list[dict[str, Any]]
    published: bool

    @cached_property
    def looks(self) -> Looks:
        return looks(self.results)

    def track(self, track: str, images: bool = False) -> list[Board]:
        return [b for b in self.boards if (b.track, b.images) == (track, images) and len(b.rows)]


def judge_name(method: str, judge: str) -> str:
    return f"{method}, {judge}" if judge else method


def named(rows: pd.DataFrame) -> pd.DataFrame:
    unmarked = rows.kind.isin(SCRIPTED) & ~rows.model.str.match("(control|probe)/")
    mark = rows.setting.replace(_SETTINGS).where(~unmarked, rows.kind)
    block = rows.setting.where(rows.setting.isin(_BLOCKS), rows.kind).map(_BLOCKS).fillna("Other")
    return rows.assign(row=rows.model.where(mark == "", rows.model + " (" + mark + ")"), block=block)


def split(
    results: pd.DataFrame, audit: pd.DataFrame | None = None, notes: Mapping[Any, str] | None = None
) -> list[Board]:
    """Baselines, whose replies are read by code, join every perception board."""
    rows = named(complete(results))
    rows["images"] = rows.kind == "image"
    rows["place"] = rows.block.map({block: place for place, block in enumerate(_BLOCKS.values())})
    judged_too = bool(((rows.track == "perception") & (rows.method != "choice")).any())
    guests = (rows.method == "choice") & judged_too
    boards: list[Board] = []
    for _, own in rows[~guests].groupby([*JUDGE, "images"], sort=False):
        track, method, judge, images = own.iloc[0][[*JUDGE, "images"]]
        table = pd.concat([rows[guests], own]) if track == "perception" else own
        behind = -table.groupby("row").score.transform("mean").where(~table.kind.isin(SCRIPTED), 0)
        table = table.assign(behind=behind).sort_values(["place", "behind"], kind="stable")
        name = track + "-images" * bool(images)
        if any(board.name == name for board in boards):
            name = safe_name(f"{name}-{method}-{judge}".rstrip("-"))
        note = (notes or {}).get((track, method, judge))
        judged = f"Judge: {judge_name(method, judge)}" + (f" ({note.rstrip('.')})." if note else ".")
        if method == "choice":
            judged = "Replies are read by code."
        elif audit is not None:
            same = audit[JUDGE].eq([track, method, judge]).all(axis=1)
            judged += _audited(audit[:0] if images else audit[same])  # the audit's clips are videos
        leak = table.setting.isin(LEAKS)
        boards.append(Board(track, method, judge, images, table[~leak], table[leak], name, judged))
    return boards


def audit_errors(audit: pd.DataFrame) -> dict[str, "pd.Series[float]"]:
    passed = passes(audit)
    return {"False passes": passed[audit.expected == 0], "False fails": 1 - passed[audit.expected == 1]}


def _audited(audit: pd.DataFrame) -> str:
    if audit.score.isna().all():
        return " This judge has no audit."
    rates = [
        f"{rate['column'].lower()} {number(rate['mean'])}% [{number(rate['low'])}, {number(rate['high'])}]"
        for rate in measure(audit, audit_errors(audit), ["track"]).dropna(subset="mean").to_dict("records")
    ]
    return f" Its audit: {', '.join(rates)}."


NAMES = ["block", "row", "model", "setting", "kind"]


def measure(rows: pd.DataFrame, values: Mapping[str, "pd.Series[Any]"], by: list[str] = NAMES) -> pd.DataFrame:
    """A column of estimates for each series, over the rows in its index. Unscored rows lower coverage."""
    slim, parts = rows[list(dict.fromkeys([*by, "group", "score"]))], []
    for column, series in values.items():
        part = slim.loc[series.index]
        part = part.assign(value=series.astype(float).where(part.score.notna()))
        parts.append(means(part, by, "value").assign(column=column))
    return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)


def by(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """One column of estimates for each value of a results column."""
    data = means(rows.loc[rows[column] != "", [*NAMES, column, "group", "score"]], [*NAMES, column])
    data = data.rename(columns={column: "column"})
    order = {"short": "0", "medium": "1", "long": "2"}
    return data.sort_values("column", key=lambda names: names.replace(order), kind="stable")


def average(board: Board) -> pd.DataFrame:
    """The mean over all items, with the best of each block of two or more models marked."""
    data = measure(board.rows, {"Average": board.rows.score})
    blocks = data.groupby("block")["mean"]
    best = (data["mean"] == blocks.transform("max")) & (blocks.transform("nunique") > 1)
    return data.assign(best=best & ~data.kind.isin(SCRIPTED))


def leaderboard(board: Board, *extra: pd.DataFrame, ranked: bool = True) -> Table:
    """Scores by domain, their average, and a rank that counts only real differences."""
    overall = average(board)
    domains = by(board.rows, "domain")
    taken = {name: f"{name} (domain)" for name in ("Average", "Rank", "Strict success")}
    parts = [domains.assign(column=domains["column"].replace(taken)), overall, *extra]
    caption = f"{board.title} by domain."
    if board.track == "perception" and board.chance > 0:
        caption += f" Chance is {number(board.chance)}%."
    if overall.best.any():
        caption += " The best average of each block is in bold."
    if ranked and len(pairs := compare(board.rows)):
        beaten = pairs[pairs.real].groupby(["model_b", "setting_b"]).size()
        models = overall[overall.kind.isin(pairs.kind) & (overall.n > 0)][NAMES]
        ranks = [str(1 + beaten.get(key, 0)) for key in zip(models.model, models.setting, strict=True)]
        parts.append(models.assign(column="Rank", text=ranks))
        caption += " Rank is 1 plus the number of models of the same kind that are really ahead."
    if overall.total.nunique() > 1:
        caption += " The totals differ: not every model was given the same items."
    return board.table("", caption, *parts)


def pair_name(name: str, asked: Board, rendered: Board) -> str:
    """A file name for what joins a perception and a prediction board: plain for the first of each."""
    return "-".join([name, *(board.name for board in (asked, rendered) if board.name != board.track)])


def pair_judged(asked: Board, rendered: Board) -> str:
    return " ".join(board.judged.replace("Judge:", f"Judge of {board.track}:", 1) for board in (asked, rendered))
