"""Results, split into scoreboards: the rows that may share a table, as they share a track, a variant and a judge."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.report.tables import Table, estimates, number
from kit.analysis.results import (
    CLIP,
    JUDGE,
    LEAKS,
    SCRIPTED,
    complete,
    in_study_order,
    is_likeness,
    is_unread_answer,
    passes,
)
from kit.analysis.statistics.leaderboards import (
    BROKEN,
    TOO_APART,
    TOO_FEW,
    TOO_PARTIAL,
    TOO_UNREAD,
    judge_is_broken,
    leaderboard,
)
from kit.analysis.statistics.means import by_value, means
from kit.common.files import safe_name
from kit.errors import KitError
from kit.tracks import ROUTE_NOT_JUDGED

NAMES = ["block", "row", "model", "setting", "kind"]  # these name a model in a table
REWRITES = "†"
LIKENESS = (
    "On camera footage `motion` measures likeness to the one recording, and cannot tell right from wrong. "
    "A pass, a failure or a conclusion about the gap needs `paper`."
)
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
class Scoreboard:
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
        if self.images:
            return "Image success rate (%)"
        if self.method in ROUTE_NOT_JUDGED:
            return "Right ending, route not judged (%)"
        return _TITLES.get(self.track, f"{self.track.capitalize()} score (× 100)".strip())

    @cached_property
    def chance(self) -> float:
        """NaN where items have no options."""
        items = pd.concat([rows[["item", "options"]] for rows in (self.rows, self.leaks)]).drop_duplicates("item")
        return float((1 / items.options).mean())

    @property
    def has_strict_success(self) -> bool:
        return self.track == "procedure" and not self.images and self.method not in ROUTE_NOT_JUDGED

    @cached_property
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
            table["rank"] = pd.Series(pd.NA, table.index, "Int64")
        places = {block: place for place, block in enumerate(_BLOCKS.values())}
        table["is_apart"] = table.note.isin([TOO_PARTIAL, TOO_APART])
        order = table.assign(place=table.block.map(places), is_partial=table.note == TOO_PARTIAL)
        table = table.loc[order.sort_values(["place", "is_apart", "is_partial"]).index].reset_index(drop=True)
        blocks = table.groupby("block").shared_mean
        is_top = table.shared_mean == blocks.transform("max")
        is_alone = is_top.groupby(table.block).transform("sum") == 1
        is_first = ~table.block.duplicated()
        return table.assign(best=is_top & is_alone & is_first & (blocks.transform("count") > 1) & table["rank"].notna())

    @cached_property
    def shows_shared(self) -> bool:
        """Whether the order rests on other means than the models' own."""
        compared = self.standings[self.standings.shared_mean.notna()]
        return not np.allclose(compared["mean"], compared.shared_mean)

    @cached_property
    def successes(self) -> pd.Series[float]:
        """Each `row`'s rate of strict success, where there is such a thing."""
        if not self.has_strict_success:
            return pd.Series(dtype=float)
        return means(self.rows.assign(score=passes(self.rows)), ["row"]).set_index("row")["mean"].dropna()

    @cached_property
    def at_best(self) -> pd.Series[float]:
        """For each `row` with answers that could not be read: its mean if they are all right."""
        is_unread = is_unread_answer(self.rows)
        rows = self.rows.assign(score=self.rows.score.mask(is_unread, 1))[self.rows.row.isin(self.rows.row[is_unread])]
        return means(rows, ["row"]).set_index("row")["mean"]

    @property
    def plotted(self) -> pd.DataFrame:
        """`standings` for `plot_estimates`, with the models that have too few scores set apart."""
        table = self.standings
        row = table.row.mask(table.is_apart, table.row + " (n=" + table.n.astype(str) + ")")
        return table.assign(row=row, block=table.block.mask(table.is_apart, TOO_PARTIAL), column="")

    def with_leaks(self) -> Scoreboard:
        return replace(self, rows=pd.concat([self.rows, self.leaks.assign(block="Leak checks")]))

    def table(self, suffix: str, caption: str, *data: pd.DataFrame, percent: bool | None = None) -> Table:
        records = pd.concat(data)
        table = estimates(
            self.name + suffix, f"{caption} {self.judged}", records, self.percent if percent is None else percent
        )
        places = self._places(table.cells.index.get_level_values(1))
        return replace(table, cells=table.cells.iloc[places.argsort(kind="stable")])

    def in_order(self, data: pd.DataFrame) -> pd.DataFrame:
        return data.iloc[self._places(data.row).argsort(kind="stable")] if data.row.nunique() > 1 else data

    def _places(self, names: Any) -> np.ndarray:
        return np.asarray(pd.Index(self.standings.row).get_indexer(names))


def judge_name(method: str, judge: str) -> str:
    return f"{method}, {judge}" if judge else method


def model_names(rows: pd.DataFrame) -> pd.DataFrame:
    """NAMES for each model and setting: its printed name is in `row`, and its heading in `block`."""
    models = rows.groupby(["model", "setting", "kind"], sort=False, as_index=False).agg(
        display=("display_name", "first"), rewrites=("rewrites_prompt", "max")
    )
    owners, names = Counter(display for _, display in set(zip(models.model, models.display, strict=True))), []
    for model, setting, kind, display, rewrites in models.to_numpy().tolist():
        name = (display if display and owners[display] == 1 else model) + (REWRITES if rewrites == 1 else "")
        is_unmarked = kind in SCRIPTED and not name.startswith(("control/", "probe/"))
        mark = "script" if is_unmarked else _SETTINGS.get(setting, setting)
        block = _BLOCKS.get(setting) or _BLOCKS.get(kind, "Other")
        names.append((block, f"{name} ({mark})" if mark else name, model, setting, kind))
    return pd.DataFrame(names, columns=NAMES, dtype="str")


def named(rows: pd.DataFrame) -> pd.DataFrame:
    names = rows[["model", "setting", "kind"]].merge(model_names(rows), how="left").set_axis(rows.index)
    return rows.assign(row=names.row, block=names.block)


def split(
    results: pd.DataFrame,
    audit: pd.DataFrame | None = None,
    notes: Mapping[Any, str] | None = None,
    labels: pd.DataFrame | None = None,
) -> list[Scoreboard]:
    """Baselines, whose replies are read by code, join each scoreboard of their track and variant."""
    if (rows := complete(results)).empty:
        return []
    rows = named(rows).assign(images=rows.kind == "image")
    is_guest = (rows.method == "choice") & (rows.method != "choice").groupby([rows.track, rows.variant]).transform(
        "any"
    )
    is_leak, key = rows.setting.isin(LEAKS), [*JUDGE, "variant", "images"]
    variants, judges = list(rows.variant.unique()), rows.loc[~is_guest, key].drop_duplicates().to_numpy().tolist()
    boards: list[Scoreboard] = []
    for values in sorted(judges, key=lambda values: variants.index(values[3])):
        track, method, judge, variant, images = values
        guests = is_guest & (rows.track == track) & (rows.variant == variant)
        is_own = guests | rows[key].eq(values).all(axis=1)
        parts = [track or "scores", "images" if images else "", variant if variant != variants[0] else ""]
        name = "-".join(filter(None, parts))
        if any(board.name == name for board in boards):
            name = f"{name}-{method}-{judge}".rstrip("-")
        probes = rows[:0] if audit is None else audit[audit[JUDGE].eq(values[:3]).all(axis=1) & (not images)]
        own, leaks = rows[is_own & ~is_leak], rows[is_own & is_leak]
        sentences = [f"Variant: {variant}."] if len(variants) > 1 else []
        if method != "choice":
            remarks = [(notes or {}).get((track, method, judge), "").rstrip(".")]
            remarks += ["route not judged"] if method in ROUTE_NOT_JUDGED else []
            remark = "; ".join(filter(None, remarks))
            sentences.append(f"Judge: {judge_name(method, judge)}" + (f" ({remark})." if remark else "."))
            sentences += _how_checked(own, probes, labels) if audit is not None else []
        if method == "choice" or guests.any():
            sentences.append("VLMs' replies are read by code.")
        if is_likeness(own).any():
            sentences.append(LIKENESS.replace("`", ""))
        judged = " ".join(sentences)
        boards.append(Scoreboard(track, method, judge, variant, images, own, leaks, safe_name(name), judged, probes))
    return boards


def _how_checked(rows: pd.DataFrame, audit: pd.DataFrame, labels: pd.DataFrame | None) -> list[str]:
    sentences = [f"In its audit, {audit_counts(audit)}."] if (audit.status != "missing").any() else []
    if labels is not None and len(labels):
        labelled = rows.merge(labels[labels.state == "matched"].groupby(CLIP, as_index=False).label.mean(), on=CLIP)
        agrees = 1 - (passes(labelled) - passes(labelled, "label")).abs()
        if agrees.count():
            sentences.append(f"It agrees with the labels of {agrees.sum():,.0f} of {agrees.count():,} clips.")
    return sentences or ["It has no audit."]


def first_board(results: pd.DataFrame, track: str) -> Scoreboard:
    for board in split(in_study_order(results)):
        if board.track == track and not board.images and len(board.generated):
            return board
    raise KitError(f"These results have no generator's or control's rows in {track}.")


def audit_errors(audit: pd.DataFrame) -> dict[str, pd.Series[float]]:
    passed = passes(audit)
    return {"False passes": passed[audit.expected == 0], "False fails": 1 - passed[audit.expected == 1]}


def audit_counts(audit: pd.DataFrame) -> str:
    passed, failed = audit_errors(audit).values()
    wrong = (
        f"{passed.sum():.0f} of {passed.count()} wrong clips passed" if passed.count() else "no wrong clip was judged"
    )
    right = f"{failed.sum():.0f} of {failed.count()} right ones failed" if failed.count() else "no right one was judged"
    counts = [f"{wrong}, and {right}"]
    if unreadable := audit["item"][audit.status == "unreadable"].nunique():
        counts.append(f"it could not read {unreadable} of the {audit['item'].nunique()} items")
    if unjudged := int((audit.score.isna() & (audit.status != "unreadable")).sum()):
        counts.append(f"{unjudged} more clips got no verdict")
    return "; ".join(counts)


def measure(rows: pd.DataFrame, values: Mapping[str, pd.Series[Any]], by: list[str] = NAMES) -> pd.DataFrame:
    """A column of estimates for each series, over the rows in its index. Unscored rows lower coverage."""
    slim, parts = rows[list(dict.fromkeys([*by, "model", "item", "group", "status", "score"]))], []
    for column, series in values.items():
        part = slim.loc[series.index]
        parts.append(
            means(part.assign(value=series.astype(float).where(part.score.notna())), by, "value").assign(column=column)
        )
    return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)


def breakdown(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """One column of estimates for each value of a results column."""
    valued = by_value(rows[list(dict.fromkeys([*NAMES, "item", "group", "status", "score", column]))], column)
    return means(valued.assign(column=valued[column].astype(str)), [*NAMES, "column"])


def score_table(board: Scoreboard, *extra: pd.DataFrame) -> Table:
    """Scores by domain, their average, and a rank that counts only real differences."""
    standings, domains = board.standings, breakdown(board.rows, "domain")
    taken = {name: f"{name} (domain)" for name in ("Average", "Shared items", "Rank", "Strict success", "At most")}
    compared = standings[standings.shared_mean.notna()]
    shows_shared = board.shows_shared
    parts = [domains.assign(column=domains["column"].replace(taken))] if domains["column"].nunique() > 1 else []
    parts += [standings.assign(column="Average", best=standings.best & (not shows_shared)), *extra]
    caption = f"{board.title}."
    if board.chance > 0:
        caption += f" Chance is {number(board.chance)}%."
    if len(unread := standings[standings.row.isin(board.at_best.index)]):
        parts.append(unread[NAMES].assign(column="At most", text=unread.row.map(board.at_best).map(number)))
        caption += " A clip in which no answer could be read scores 0. “At most” counts all of those as right."
    if shows_shared:
        texts = [
            f"{number(mean, board.percent)}\nn={count:.0f}"
            for mean, count in zip(compared.shared_mean, compared.shared_items, strict=True)
        ]
        parts.append(compared[[*NAMES, "best"]].assign(column="Shared items", text=texts))
        caption += " Order and bold follow the items that all ranked models of a kind have a score for."
    if len(ranked := standings[standings["rank"].notna()]):
        parts.append(ranked[NAMES].assign(column="Rank", text=ranked["rank"].astype(str)))
        caption += " Rank is 1 plus the number of models that are really ahead."
    if board.is_broken:
        caption = f"No ranks: {BROKEN}, as it scores control/oracle and control/frozen alike. {caption}"
    elif unclear := " or ".join(note for note in (TOO_FEW, TOO_UNREAD) if (standings.note == note).any()):
        caption += f" {'Where there is no rank, there are' if len(ranked) else 'No ranks:'} {unclear}."
    given = board.rows.loc[~board.rows.kind.isin(SCRIPTED), ["row", "item"]]
    if (given.groupby("row")["item"].nunique() < given["item"].nunique()).any():
        caption += " Not every model was given the same items."
    table = board.table("", caption, *parts)
    apart = standings[standings.is_apart].set_index("row").note
    index = [(f"{block}, unranked: {apart[row]}" if row in apart else block, row) for block, row in table.cells.index]
    return replace(table, cells=table.cells.set_axis(pd.MultiIndex.from_tuples(index, names=table.cells.index.names)))
