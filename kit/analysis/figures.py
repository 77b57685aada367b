"""Figures from tables of estimates. Call these inside `style()`."""

from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.style import COLUMN, GREY, PAGE, Looks, drawable


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    png: bytes
    pdf: bytes
    inches: float


def _canvas(width: float, height: float, panels: int = 1) -> tuple[Any, Any]:
    import matplotlib.figure

    figure = matplotlib.figure.Figure((width, height), layout="constrained")
    return figure, figure.subplots(1, panels)


def _saved(figure: Any, name: str, caption: str) -> Figure:
    png, pdf = BytesIO(), BytesIO()
    figure.savefig(png, format="png")
    figure.set_layout_engine("none")  # it is laid out now
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Figure(name, caption, png.getvalue(), pdf.getvalue(), figure.get_figwidth())


def _legend(figure: Any, entries: dict[str, dict[str, Any]]) -> None:
    """Below the plot, in a figure made taller to hold it."""
    from matplotlib.lines import Line2D

    names = [drawable(name) for name in entries]
    columns = min(3, 54 // (max(map(len, names)) + 5))
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.15 * -(-len(names) // columns))
    handles = [Line2D([], [], **{"linestyle": "none", **look}) for look in entries.values()]
    figure.legend(
        handles, names, loc="outside lower center", ncols=columns, columnspacing=1, handletextpad=0.4
    )


def _bars(data: Any, scale: float) -> Any:
    return np.abs(np.reshape([data["mean"] - data["low"], data["high"] - data["mean"]], (2, -1))) * scale


def forest(
    name: str,
    caption: str,
    data: pd.DataFrame,
    looks: Looks,
    axis: str,
    percent: bool,
    chance: float = np.nan,
) -> Figure:
    """A line for each row, with a mark for each of up to three columns."""
    rows, columns, scale = data.drop_duplicates("row"), list(data["column"].unique()), 100 if percent else 1
    places = {row: place for place, row in enumerate(rows.row)}
    figure, axes = _canvas(COLUMN, 0.6 + len(rows) * (0.12 + 0.06 * len(columns)))
    marks = [{"marker": "o"}, {"marker": "s", "markerfacecolor": "white"}, {"marker": "^"}]
    for record in data.dropna(subset="mean").to_dict("records"):
        index, look = (
            columns.index(record["column"]),
            looks.get(record.get("model", ""), {"color": "#333333"}),
        )
        look = look if len(columns) == 1 else {"color": look["color"], **marks[index]}
        y = places[record["row"]] + 0.28 * (index - (len(columns) - 1) / 2)
        axes.errorbar(record["mean"] * scale, y, xerr=_bars(record, scale), **look)
    for edge in np.flatnonzero(rows.block.to_numpy()[1:] != rows.block.to_numpy()[:-1]):
        axes.axhline(edge + 0.5, color="#bbbbbb", linewidth=0.6)
    axes.set_yticks(range(len(rows)), [drawable(row, 28) for row in rows.row])
    axes.set(xlim=(-0.04 * scale, 1.04 * scale), ylim=(len(rows) - 0.4, -0.6), xlabel=axis)
    axes.set_xticks(np.linspace(0, scale, 5))
    axes.grid(False, axis="y")
    entries = {c: {"color": "#333333", **m} for c, m in zip(columns, marks, strict=False) if len(columns) > 1}
    if chance > 0:
        entries["Chance"] = {"color": GREY, "linestyle": ":", "linewidth": 1}
        axes.axvline(chance * scale, **entries["Chance"])
    if entries:
        _legend(figure, entries)
    return _saved(figure, name, f"{caption} Bars are 95% intervals.")


def gap(
    name: str, caption: str, accuracy: pd.DataFrame, prediction: pd.DataFrame, looks: Looks, chance: float
) -> Figure:
    """Perception across and prediction up, for each row of `prediction` that is also in `accuracy`."""
    figure, axes = _canvas(COLUMN, 2.9)
    across, up = accuracy.set_index("row"), prediction.set_index("row")
    entries = {}
    for row in up.index.intersection(across.index, sort=False):
        x, y = across.loc[row], up.loc[row]
        look = entries[row] = looks[str(y["model"])]
        axes.errorbar(
            100 * x["mean"], y["mean"], _bars(y, 1), _bars(x, 100), color=look["color"], alpha=0.45, lw=0.8
        )
        axes.plot(100 * x["mean"], y["mean"], zorder=3, **look)
    frozen, oracle = (up["mean"].get(f"control/{control}", np.nan) for control in ("frozen", "oracle"))
    guides = {
        "Chance": ([100 * chance] * 2, [-1, 2], ":"),
        "Frozen's score": ([-10, 110], [frozen] * 2, "--"),
        "No gap": ([0, 100], [frozen, oracle], "-"),
    }
    for label, (xs, ys, dashes) in guides.items():
        if np.isfinite([xs, ys]).all():
            entries[label] = {"color": "#999999", "linestyle": dashes, "linewidth": 0.9}
            axes.plot(xs, ys, zorder=1.8, **entries[label])
    axes.set(xlim=(-4, 104), ylim=(-0.04, 1.04), xlabel="Perception accuracy (%)", ylabel="Prediction score")
    _legend(figure, entries)
    return _saved(figure, name, f"{caption} Bars are 95% intervals.")


def levels(name: str, caption: str, data: pd.DataFrame, looks: Looks, axis: str) -> Figure:
    figure, axes = _canvas(COLUMN, 2.4)
    columns, entries = sorted(data["column"].unique()), {}
    count = data.row.nunique()
    for index, (row, line) in enumerate(data.groupby("row", sort=False)):
        look = entries[str(row)] = looks[line.model.iloc[0]]
        x = line["column"].map(columns.index) + min(0.06, 0.4 / count) * (index - (count - 1) / 2)
        axes.errorbar(
            x, 100 * line["mean"], _bars(line, 100), fmt="none", color=look["color"], alpha=0.45, lw=0.8
        )
        axes.plot(x, 100 * line["mean"], "--" if look["color"] == GREY else "-", linewidth=0.9, **look)
    axes.set_xticks(range(len(columns)), map(drawable, columns))
    axes.set(ylim=(-4, 104), xlabel="Level", ylabel=axis)
    axes.grid(False, axis="x")
    _legend(figure, entries)
    return _saved(figure, name, f"{caption} Bars are 95% intervals.")


def heatmap(name: str, caption: str, data: pd.DataFrame) -> Figure:
    grid = 100 * data.pivot_table("mean", "row", "column", sort=False)
    figure, axes = _canvas(COLUMN if grid.shape[1] < 9 else PAGE, 0.95 + 0.19 * len(grid))
    axes.pcolormesh(grid, cmap="Blues", vmin=0, vmax=100, edgecolor="white", linewidth=0.5)
    for (y, x), value in np.ndenumerate(grid.to_numpy()):
        text, colour = f"{value:.0f}" if value == value else "–", "white" if value > 60 else "black"
        axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", fontsize=7, color=colour, in_layout=False)
    columns = [drawable(column.replace("_", " "), 20) for column in grid.columns]
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(grid)) + 0.5, [drawable(row, 28) for row in grid.index])
    axes.invert_yaxis()
    axes.grid(False)
    return _saved(figure, name, caption)


def distribution(name: str, caption: str, counts: pd.DataFrame) -> Figure:
    """A panel for each track, of its items in each domain."""
    totals = counts.groupby(["Track", "Domain"], sort=False).Items.sum().reset_index()
    tracks = totals.groupby("Track", sort=False)
    longest = min(tracks.size().max(), 20)
    figure, panels = _canvas(COLUMN if len(tracks) == 1 else PAGE, 0.7 + 0.22 * longest, len(tracks))
    for axes, (track, domains) in zip(np.atleast_1d(panels), tracks, strict=True):
        shown = domains.nlargest(longest, "Items")
        axes.bar_label(axes.barh(range(len(shown)), shown.Items, 0.65), padding=2, fontsize=7)
        axes.set_yticks(range(len(shown)), [drawable(domain, 24) for domain in shown.Domain])
        axes.set(xticks=[], xlim=(0, 1.35 * shown.Items.max()), ylim=(longest - 0.5, -0.5), frame_on=False)
        axes.set_title(f"{drawable(str(track)).title()} ({domains.Items.sum():,})", loc="left")
        axes.grid(False)
    return _saved(figure, name, caption)
