"""Figures of scores. Each draws on the matplotlib axes that it is given, or on new ones, and returns them."""

import textwrap
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.figures.style import (
    COLUMN,
    GREY,
    PAGE,
    Looks,
    axes,
    colours,
    drawable,
    drawable_names,
    legend_below,
    looks,
    warn_if_broken,
)
from kit.analysis.report.scoreboards import LIKENESS, Scoreboard, breakdown, first_board, judge_name, measure, split
from kit.analysis.results import complete, in_study_order, is_likeness, passes
from kit.analysis.statistics.means import check_columns, level_key
from kit.errors import KitError
from kit.store.columns import UNREAD

NO_CAUSE = "not recorded"


def _boards(results: pd.DataFrame, by: str | None = None) -> list[Scoreboard]:
    if not (boards := [board for board in split(in_study_order(results)) if len(board.rows)]):
        raise KitError("There are no results to plot.")
    check_columns(boards[0].rows, by or "model")
    return boards


def _what_differs(board: Scoreboard, boards: list[Scoreboard]) -> str:
    """Boards are never pooled, so where there are several, each is named."""
    same_track = [other for other in boards if other.track == board.track]
    parts = [
        board.track if len(same_track) < len(boards) else "",
        judge_name(board.method, board.judge) if len({(each.method, each.judge) for each in same_track}) > 1 else "",
        board.variant if len({each.variant for each in boards}) > 1 else "",
        "images" if board.images and len(boards) > 1 else "",
    ]
    return ", ".join(filter(None, parts))


def _errors(data: Any, scale: float) -> Any:
    return np.abs(np.reshape([data["mean"] - data["low"], data["high"] - data["mean"]], (2, -1))) * scale


def _legend(ax: Any, entries: Looks) -> None:
    from matplotlib.lines import Line2D

    legend_below(ax, [Line2D([], [], **{"linestyle": "none", **look}) for look in entries.values()], list(entries))


def plot_scores(results: pd.DataFrame, by: str | None = "domain", ax: Any = None) -> Any:
    """Each model's mean score and 95% interval, for each value of the column `by`. None gives one line a model."""
    by = None if by == "model" else by
    boards, styles = _boards(results, by), looks(complete(results))
    is_one_scale = len({each.title for each in boards}) == 1
    title, percent = (boards[0].title, boards[0].percent) if is_one_scale else ("Score (× 100)", True)
    if by:
        tables = [
            board.in_order(breakdown(board.rows, by)).assign(board=_what_differs(board, boards)) for board in boards
        ]
        ax = _side_by_side(pd.concat(tables), styles, title, 100 if percent else 1, ax)
    else:
        tables = []
        for board in boards:
            table, suffix = board.plotted, _what_differs(board, boards)
            tables.append(table.assign(row=table.row + f": {suffix}", block=table.block + suffix) if suffix else table)
        chance = boards[0].chance if len(boards) == 1 else 0
        ax = plot_estimates(pd.concat(tables), title, ax, percent=percent, chance=chance, styles=styles)
    warn_if_broken(ax, any(board.is_broken for board in boards))
    return ax


def _side_by_side(data: pd.DataFrame, styles: Looks, title: str, scale: float, ax: Any) -> Any:
    if data.empty:
        raise KitError("That column is empty in these results.")
    places = [
        (str(board), column)
        for board, own in data.groupby("board", sort=False)
        for column in sorted(own["column"].unique(), key=level_key)
    ]
    models = data.drop_duplicates("row")
    width = COLUMN if len(places) * (len(models) + 2) <= 24 and len(places) <= 4 else PAGE
    ax = axes(ax, width, 2.3 + 0.14 * np.ceil(len(models) / (width // 1.6)))
    entries = {}
    for model in models.itertuples():
        look = styles[str(model.model)] | ({"markerfacecolor": "white"} if model.setting == "flattened" else {})
        entries[str(model.row)] = look
    for place, (board, column) in enumerate(places):
        records = data[(data.board == board) & (data["column"] == column)].to_dict("records")
        for index, record in enumerate(records):
            x = place + (index - (len(records) - 1) / 2) * 0.8 / max(len(records), 3)
            ax.errorbar(x, record["mean"] * scale, _errors(record, scale), linewidth=0.9, **entries[record["row"]])
    letters = max(8, int(width * 15 / len(places)))
    names = [
        [drawable(line) for part in (column.replace("_", " "), board) for line in textwrap.wrap(part, letters)]
        for board, column in places
    ]
    ax.set_xticks(range(len(places)), ["\n".join(lines) for lines in names])
    ax.set(xlim=(-0.5, len(places) - 0.5), ylim=(-0.04 * scale, 1.04 * scale), ylabel=title)
    ax.vlines(np.arange(len(places) - 1) + 0.5, -scale, 2 * scale, color=GREY, linewidth=0.4)
    ax.grid(False, axis="x")
    _legend(ax, entries)
    return ax


def plot_estimates(
    data: pd.DataFrame,
    title: str = "",
    ax: Any = None,
    *,
    percent: bool = True,
    chance: float = 0,
    styles: Looks | None = None,
) -> Any:
    """A line for each `row`, with a mark and its interval for each `column`: the CSV of a table of estimates."""
    if absent := [name for name in ("block", "row", "column", "mean", "low", "high") if name not in data]:
        raise KitError(f"This table has no column {', '.join(absent)}, and only a table of estimates can be plotted.")
    data = data.assign(**{name: data[name].fillna("").astype(str) for name in ("block", "row", "column")})
    is_repeated = data.groupby("row").block.transform("nunique") > 1  # as a judge that serves two tracks
    data = data.assign(row=np.where(is_repeated, data.row + ": " + data.block, data.row))
    rows, columns, scale = data.drop_duplicates("row"), list(data["column"].unique()), 100 if percent else 1
    ax = axes(ax, COLUMN, 0.6 + len(rows) * (0.11 + 0.06 * len(columns)) + 0.25 * (len(columns) > 1 or chance > 0))
    marks = {
        column: {"color": colour, "marker": marker}
        for column, colour, marker in zip(columns, colours(len(columns)), cycle("os^Dv"), strict=False)
    }
    for place, row in enumerate(rows.row):
        records = data[(data.row == row) & data["mean"].notna()].to_dict("records")
        for index, record in enumerate(records):
            look = styles[record["model"]] if styles else marks[record["column"]]
            y = place + (index - (len(records) - 1) / 2) * 0.66 / len(columns)
            ax.errorbar(record["mean"] * scale, y, xerr=_errors(record, scale), linewidth=1, **look)
    _name_rows(ax, rows)
    ax.set(xlim=(min(-0.04, data.low.min() - 0.04) * scale, 1.04 * scale), xlabel=title)
    entries: Looks = marks if len(columns) > 1 else {}
    if chance > 0:
        entries["Chance"] = {"color": GREY, "linestyle": ":", "linewidth": 1}
        ax.axvline(chance * scale, **entries["Chance"])
    if entries:
        _legend(ax, entries)
    return ax


def _name_rows(ax: Any, rows: pd.DataFrame) -> None:
    """From the top, with a rule between blocks."""
    for edge in np.flatnonzero(rows.block.to_numpy()[1:] != rows.block.to_numpy()[:-1]):
        ax.axhline(edge + 0.5, color=GREY, linewidth=0.5)
    ax.set_yticks(range(len(rows)), drawable_names(rows.row.tolist(), 28 if ax.figure.get_figwidth() < 5 else 44))
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.grid(False, axis="y")


def said_and_shown(board: Scoreboard) -> dict[str, pd.Series[bool]]:
    """Over the clips whose picture could be read. What is said counts only for models and clips with sound."""
    rows = board.generated
    is_read = rows.shown != UNREAD
    return {
        "Shown right": (rows.shown == rows.answer)[is_read],
        "Said right": (rows.said == rows.answer)[is_read & is_heard(rows)],
    }


def is_heard(rows: pd.DataFrame) -> pd.Series[bool]:
    is_sounding = rows.score.notna() & ((rows.has_audio == 1) | (rows.said != ""))
    return is_sounding | (rows.score.isna() & rows.row.isin(rows.row[is_sounding].unique()))


def plot_said_shown(results: pd.DataFrame, ax: Any = None) -> Any:
    """Perception accuracy by what each clip says, and by what it shows. A silent model has one mark."""
    board = first_board(results, "perception")
    data = board.in_order(measure(board.generated, said_and_shown(board)))
    scored = board.generated.dropna(subset="score")
    if data.empty:
        raise KitError("No answer could be read in any clip's picture, so there is nothing to draw.")
    unread = (scored.shown == UNREAD).groupby(scored.row).mean()
    names = [f"{row} ({unread[row]:.0%} unread)" if unread.get(row) else row for row in data.row]
    return plot_estimates(data.assign(row=names), "Accuracy (%)", ax, chance=board.chance)


def cause_counts(board: Scoreboard) -> pd.DataFrame:
    """Failed rows, with models down and causes across, the commonest first."""
    passed = passes(board.rows)
    failed = board.rows.loc[passed == 0, ["row", "cause"]].replace({"cause": {"": NO_CAUSE}})
    counts = failed.groupby(["row", "cause"]).size().unstack(fill_value=0)
    scored = board.standings[board.standings.row.isin(board.rows.row[passed.notna()].unique())]
    return counts.reindex(scored.row, fill_value=0)[counts.sum().sort_values(ascending=False, kind="stable").index]


def plot_causes(results: pd.DataFrame, ax: Any = None) -> Any:
    """For each model, the share of its scored clips that fail for each cause."""
    boards, tables, names = _boards(results), [], []
    for board in boards:
        counts, suffix = cause_counts(board), _what_differs(board, boards)
        own = board.standings.set_index("row").loc[counts.index]
        decided = passes(board.rows).groupby(board.rows.row).count()
        tables.append(100 * counts.div(decided[counts.index], axis="index"))
        labels = [f"{row}: {suffix}" if suffix else row for row in own.index]
        names.append(pd.DataFrame({"row": labels, "block": own.block + suffix}))
    shares, rows = pd.concat(tables).fillna(0), pd.concat(names)
    ax = axes(ax, 5.2, 0.7 + 0.19 * len(rows) + 0.15 * np.ceil(shares.shape[1] / 2))
    left, bars = np.zeros(len(shares)), []
    palette = colours(shares.shape[1])
    for index, (cause, colour) in enumerate(zip(shares, palette, strict=True)):
        hatch = "////" if colour in palette[:index] else None
        look = {"color": colour, "hatch": hatch, "edgecolor": "white", "linewidth": 0.4}
        bars.append(ax.barh(range(len(shares)), shares[cause], 0.72, left, **look))
        left = left + shares[cause].to_numpy()
    _name_rows(ax, rows)
    ax.set(xlim=(0, 100), xlabel="Scored clips that fail (%)")
    if rows.empty and any(is_likeness(board.rows).any() for board in boards):
        ax.text(50, 0.5, textwrap.fill(LIKENESS.replace("`", ""), 70), ha="center", va="center", in_layout=False)
        ax.set_ylim(0, 1)
        ax.set_axis_off()
    if bars:
        legend_below(ax, bars, list(shares.columns))
    return ax


def plot_heatmap(results: pd.DataFrame, by: str = "skills", ax: Any = None) -> Any:
    """Mean score for each model and value of `by`, under the first judge. A task counts for each of its `skills`."""
    board = _boards(results, by)[0]
    data = board.in_order(breakdown(board.rows, by))
    if data.empty:
        raise KitError(f"The column {by} is empty in these results. Name another as `by`, such as domain.")
    models = data.drop_duplicates("row")
    grid = 100 * data.pivot(index="row", columns="column", values="mean").loc[models.row]
    grid = grid[sorted(grid.columns, key=level_key)]
    ax = axes(ax, COLUMN if grid.shape[1] < 8 else PAGE, 1.15 + 0.19 * len(grid))
    ax.imshow(grid, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (y, x), value in np.ndenumerate(grid.to_numpy()):
        text, colour = f"{value:.0f}" if value == value else "–", "white" if value > 60 else "black"
        ax.text(x, y, text, ha="center", va="center", fontsize="small", color=colour, in_layout=False)
    columns = drawable_names([column.replace("_", " ") for column in grid.columns], 20)
    ax.set_xticks(range(len(columns)), columns, rotation=45, ha="right", rotation_mode="anchor")
    _name_rows(ax, models)
    ax.set(title=board.title, frame_on=False)
    ax.grid(False)
    return ax


def plot_items(results: pd.DataFrame, ax: Any = None, most: int = 14) -> Any:
    """How many items each track has in its largest domains. Pale bars are sub-domains, where all of those fit."""
    items, bars = complete(results).drop_duplicates(["track", "item"]), []
    for track, own in items.groupby("track", sort=False):
        parts = own[own.subdomain != ""].groupby(["domain", "subdomain"]).size()
        for domain, total in own.domain.value_counts().head(most).items():
            bars.append((f"{track}: {domain}", track, total, 1.0))
            if len(parts) + own.domain.nunique() <= most and domain in parts:
                bars += [(str(name), track, count, 0.35) for name, count in parts.xs(domain).items()]
    if not bars:
        raise KitError("There are no results to plot.")
    rows = pd.DataFrame(bars, columns=["row", "block", "total", "alpha"])
    ax = axes(ax, 5.2, 0.5 + 0.16 * len(rows))
    drawn = ax.barh(range(len(rows)), rows.total, 0.7, color=[(colours(1)[0], alpha) for alpha in rows.alpha])
    ax.bar_label(drawn, padding=2, fontsize="small")
    _name_rows(ax, rows.assign(row=rows.row.str.replace("_", " ")))
    ax.set(xlim=(0, 1.12 * rows.total.max()), xlabel="Items")
    return ax
