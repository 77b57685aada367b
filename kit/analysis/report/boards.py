"""Results, split into boards: the rows that may share a table, because they share a track, a variant and a judge."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.report.tables import Table, estimates, number
from kit.analysis.results import JUDGE, LEAKS, SCRIPTED, complete, passes
from kit.analysis.statistics.leaderboards import BROKEN, TOO_FEW, TOO_PARTIAL, judge_is_broken, leaderboard
from kit.analysis.statistics.means import means
from kit.common.files import safe_name
from kit.errors import KitError

NAMES = ["block", "row", "model", "setting", "kind"]  # these name a model in a table
REWRITES = "†"
_SETTINGS = {"native": "A", "flattened": "B", "no-video": "no video", "blank": "blank picture"}
_BLOCKS = {
    "native": "Setting A: VLMs given the video",
    "flattened": "Setting B: VLMs given the flattened image",
    "baseline": "VLMs",
    "video": "Video generators",
    "image": "Image models",
    "control": "Controls (scripts, not models)",
    "probe": "Probes (scripts that test the judge)",
}
_TITLES = {"perception": "Perception accuracy (%)", "prediction": "Prediction score (0 to 1)"}


@dataclass(frozen=True)
class Board:
    track: str
    method: str
    judge: str
    variant: str
    images: bool
    rows: pd.DataFrame  # with each model's printed name in `row` and its heading in `block`
    leaks: pd.DataFrame  # the leak checks under this judge, which are kept out of `rows`
    name: str  # for files: the track, and after the track's first board what sets this one apart
    judged: str  # a sentence for captions: the judge and its audit
    audit: pd.DataFrame  # the audit's rows for this judge

    @property
    def percent(self) -> bool:
        return self.track != "prediction"

    @property
    def title(self) -> str:
        return (
            "Image success rate (%)"
            if self.images
            else _TITLES.get(self.track, f"{self.track.capitalize()} score (× 100)".strip())
        )

    @property
    def chance(self) -> float:
        return float((1 / pd.concat([self.rows, self.leaks]).drop_duplicates("item").options).mean())

    @property
    def generated(self) -> pd.DataFrame:
        return self.rows[self.rows.kind != "baseline"]

    @cached_property
    def is_broken(self) -> bool:
        return judge_is_broken(self.rows) or judge_is_broken(self.audit)

    @cached_property
    def standings(self) -> pd.DataFrame:
        """`kit.leaderboard`, with NAMES, block by block. `best` marks a block's one leader on the shared items."""
        table = leaderboard(self.rows).merge(self.rows[NAMES].drop_duplicates())
        if self.is_broken:
            table["rank"] = table["rank"].mask(table.n >= 0)
        places = {block: place for place, block in enumerate(_BLOCKS.values())}
        table = table.assign(place=table.block.map(places), is_apart=table.note == TOO_PARTIAL)
        table = table.sort_values(["place", "is_apart"], kind="stable").drop(columns="place").reset_index(drop=True)
        blocks = table.groupby("block").shared_mean
        is_top = table.shared_mean == blocks.transform("max")
        is_alone = is_top.groupby(table.block).transform("sum") == 1
        is_first = ~table.block.duplicated()
        return table.assign(best=is_top & is_alone & is_first & (blocks.transform("count") > 1) & table["rank"].notna())

    @cached_property
    def successes(self) -> "pd.Series[float]":
        """Each `row`'s rate of strict success, on a board of procedure clips. Any other has none."""
        if self.track != "procedure" or self.images:
            return pd.Series(dtype=float)
        return means(self.rows.assign(score=passes(self.rows)), ["row"]).set_index("row")["mean"].dropna()

    @property
    def plotted(self) -> pd.DataFrame:
        """`standings` for `plot_estimates`, with the models that have too few scores set apart."""
        table = self.standings
        row = table.row.mask(table.is_apart, table.row + " (n=" + table.n.astype(str) + ")")
        return table.assign(row=row, block=table.block.mask(table.is_apart, TOO_PARTIAL), column="")

    def with_leaks(self) -> "Board":
        return replace(self, rows=pd.concat([self.rows, self.leaks.assign(block="Leak checks")]))

    def table(self, suffix: str, caption: str, *data: pd.DataFrame, percent: bool | None = None) -> Table:
        records = pd.concat(data)
        table = estimates(
            self.name + suffix, f"{caption} {self.judged}", records, self.percent if percent is None else percent
        )
        places = self._places(table.cells.index.get_level_values(1))
        return replace(table, cells=table.cells.iloc[places.argsort(kind="stable")])

    def in_order(self, data: pd.DataFrame) -> pd.DataFrame:
        return data.iloc[self._places(data.row).argsort(kind="stable")]

    def _places(self, names: Any) -> np.ndarray:
        return np.asarray(pd.Index(self.standings.row).get_indexer(names))


def judge_name(method: str, judge: str) -> str:
    return f"{method}, {judge}" if judge else method


def named(rows: pd.DataFrame) -> pd.DataFrame:
    """With each model's printed name in `row`, and its heading in `block`."""
    models = rows.groupby(["model", "setting", "kind"], sort=False, as_index=False).agg(
        display=("display_name", "first"), rewrites=("rewrites_prompt", "max")
    )
    is_shown = (models.display != "") & (models.groupby("display").model.transform("nunique") == 1)
    name = models.display.where(is_shown, models.model) + np.where(models.rewrites == 1, REWRITES, "")
    is_unmarked = models.kind.isin(SCRIPTED) & ~name.str.match("(control|probe)/")
    mark = models.setting.replace(_SETTINGS).where(~is_unmarked, "script")
    block = models.setting.where(models.setting.isin(_BLOCKS), models.kind).map(_BLOCKS).fillna("Other")
    models = models.assign(row=name.where(mark == "", name + " (" + mark + ")"), block=block)
    return rows.drop(columns=["row", "block"], errors="ignore").merge(models[NAMES], how="left").set_axis(rows.index)


def split(
    results: pd.DataFrame, audit: pd.DataFrame | None = None, notes: Mapping[Any, str] | None = None
) -> list[Board]:
    """Baselines, whose replies are read by code, join every perception board of their variant."""
    rows = complete(results)
    if rows.empty:
        return []
    rows = named(rows).assign(images=rows.kind == "image")
    is_guest = (rows.method == "choice") & bool(((rows.track == "perception") & (rows.method != "choice")).any())
    variants = {name: place for place, name in enumerate(rows.variant.unique())}
    groups = [own for _, own in rows[~is_guest].groupby([*JUDGE, "variant", "images"], sort=False)]
    boards: list[Board] = []
    for own in sorted(groups, key=lambda own: variants[own.variant.iloc[0]]):
        track, method, judge, variant, images = own.iloc[0][[*JUDGE, "variant", "images"]]
        table = pd.concat([rows[is_guest & (rows.variant == variant)], own]) if track == "perception" else own
        name = "-".join(
            filter(None, [track or "scores", "images" if images else "", variant if variants[variant] else ""])
        )
        name = safe_name(
            f"{name}-{method}-{judge}".rstrip("-") if any(board.name == name for board in boards) else name
        )
        note = (notes or {}).get((track, method, judge))
        judged = f"Judge: {judge_name(method, judge)}" + (f" ({note.rstrip('.')})." if note else ".")
        probes = rows[:0] if audit is None else audit[audit[JUDGE].eq([track, method, judge]).all(axis=1)]
        probes = probes[:0] if images else probes
        if method == "choice":
            judged = "Replies are read by code."
        elif audit is not None:
            judged += _audited(probes)
        judged = f"Variant: {variant}. {judged}" if len(variants) > 1 else judged
        is_leak = table.setting.isin(LEAKS)
        boards.append(
            Board(track, method, judge, variant, images, table[~is_leak], table[is_leak], name, judged, probes)
        )
    return boards


def first_board(results: pd.DataFrame, track: str) -> Board:
    for board in split(results):
        if board.track == track and not board.images and len(board.generated):
            return board
    raise KitError(f"These results have no generator's or control's rows in {track}.")


def audit_errors(audit: pd.DataFrame) -> dict[str, "pd.Series[float]"]:
    passed = passes(audit)
    return {"False passes": passed[audit.expected == 0], "False fails": 1 - passed[audit.expected == 1]}


def audit_counts(audit: pd.DataFrame) -> str:
    passed, failed = audit_errors(audit).values()
    wrong, right = (f"{errors.sum():.0f} of {errors.count()}" for errors in (passed, failed))
    return f"{wrong} wrong clips passed, and {right} right ones failed"


def _audited(audit: pd.DataFrame) -> str:
    return f" In its audit, {audit_counts(audit)}." if audit.score.notna().any() else " It has no audit."


def measure(rows: pd.DataFrame, values: Mapping[str, "pd.Series[Any]"], by: list[str] = NAMES) -> pd.DataFrame:
    """A column of estimates for each series, over the rows in its index. Unscored rows lower coverage."""
    slim, parts = rows[list(dict.fromkeys([*by, "model", "item", "group", "score"]))], []
    for column, series in values.items():
        part = slim.loc[series.index]
        parts.append(
            means(part.assign(value=series.astype(float).where(part.score.notna())), by, "value").assign(column=column)
        )
    return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)


def breakdown(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """One column of estimates for each value of a results column."""
    slim = rows.loc[rows[column] != "", [*NAMES, "item", "group", "score"]].assign(
        column=rows[column].astype(str)[rows[column] != ""].to_numpy()
    )
    order = {"short": "0", "medium": "1", "long": "2", "easy": "0", "hard": "2"}
    return means(slim, [*NAMES, "column"]).sort_values("column", key=lambda names: names.replace(order), kind="stable")


def score_table(board: Board, *extra: pd.DataFrame) -> Table:
    """Scores by domain, their average, and a rank that counts only real differences."""
    standings, domains = board.standings, breakdown(board.rows, "domain")
    taken = {name: f"{name} (domain)" for name in ("Average", "Shared items", "Rank", "Strict success")}
    compared = standings[standings.shared_mean.notna()]
    shows_shared = not np.allclose(compared["mean"], compared.shared_mean)
    parts = [domains.assign(column=domains["column"].replace(taken))] if domains["column"].nunique() > 1 else []
    parts += [standings.assign(column="Average", best=standings.best & (not shows_shared)), *extra]
    caption = f"{board.title}."
    if board.track == "perception" and board.chance > 0:
        caption += f" Chance is {number(board.chance)}%."
    if shows_shared:
        texts = [
            f"{number(mean, board.percent)}\n{count:.0f} items"
            for mean, count in zip(compared.shared_mean, compared.shared_items, strict=True)
        ]
        parts.append(compared[[*NAMES, "best"]].assign(column="Shared items", text=texts))
        caption += " Order and bold follow the items that all ranked models of a kind have a score for."
    if len(ranked := standings[standings["rank"].notna()]):
        parts.append(ranked[NAMES].assign(column="Rank", text=ranked["rank"].astype(str)))
        caption += " Rank is 1 plus the number of models that are really ahead."
    if board.is_broken:
        caption = f"No ranks: {BROKEN}, as it scores control/oracle and control/frozen alike. {caption}"
    elif (standings.note == TOO_FEW).any():
        caption += f" {'Where there is no rank, there are' if len(ranked) else 'No ranks:'} {TOO_FEW}."
    models = board.rows[~board.rows.kind.isin(SCRIPTED)]
    if models.groupby("row")["item"].agg(frozenset).nunique() > 1:
        caption += " Not every model was given the same items."
    table = board.table("", caption, *parts)
    apart = set(standings.row[standings.is_apart])
    index = [(f"{block}, unranked: {TOO_PARTIAL}" if row in apart else block, row) for block, row in table.cells.index]
    return replace(table, cells=table.cells.set_axis(pd.MultiIndex.from_tuples(index, names=table.cells.index.names)))
