"""Figures from tables of estimates. Call these inside `style()`."""

from dataclasses import dataclass
from io import BytesIO
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.style import COLUMN, GREY, INK, PAGE, Looks, drawable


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
    figure.legend(handles, names, loc="outside lower center", ncols=columns, columnspacing=1, handletextpad=0.4)


def _bars(data: Any, scale: float) -> Any:
    return np.abs(np.reshape([data["mean"] - data["low"], data["high"] - data["mean"]], (2, -1))) * scale


def _edges(rows: pd.DataFrame) -> Any:
    """The last row of each block but the last."""
    return np.flatnonzero(rows.block.to_numpy()[1:] != rows.block.to_numpy()[:-1])


def forest(
    name: str, caption: str, data: pd.DataFrame, looks: Looks, axis: str, percent: bool, chance: float = 0
) -> Figure:
    """A line for each row, with a mark for each column."""
    rows, columns, scale = data.drop_duplicates("row"), list(data["column"].unique()), 100 if percent else 1
    figure, axes = _canvas(COLUMN, 0.6 + len(rows) * (0.11 + 0.07 * len(columns)))
    faces = cycle([{}, {"markerfacecolor": "white"}])
    marks = {c: {"marker": m, **face} for c, m, face in zip(columns, cycle("os^Dv"), faces, strict=False)}
    for place, row in enumerate(rows.row):
        records = data[(data.row == row) & data["mean"].notna()].to_dict("records")
        for index, record in enumerate(records):
            look = looks.get(record.get("model", ""), {"color": INK})
            look = look if len(columns) == 1 else {"color": look["color"], **marks[record["column"]]}
            y = place + (index - (len(records) - 1) / 2) * 0.72 / len(columns)
            axes.errorbar(record["mean"] * scale, y, xerr=_bars(record, scale), linewidth=1, **look)
    for edge in _edges(rows):
        axes.axhline(edge + 0.5, color="#bbbbbb", linewidth=0.6)
    axes.set_yticks(range(len(rows)), [drawable(row, 28) for row in rows.row])
    axes.set(xlim=(-0.04 * scale, 1.04 * scale), ylim=(len(rows) - 0.4, -0.6), xlabel=axis)
    axes.set_xticks(np.linspace(0, scale, 5))
    axes.grid(False, axis="y")
    entries: Looks = {column: {"color": INK, **mark} for column, mark in marks.items() if len(columns) > 1}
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
    for row in (row for row in up.index if row in across.index):
        x, y = across.loc[row], up.loc[row]
        look = entries[row] = looks[str(y["model"])]
        axes.errorbar(100 * x["mean"], y["mean"], _bars(y, 1), _bars(x, 100), color=look["color"], alpha=0.45, lw=0.8)
        axes.plot(100 * x["mean"], y["mean"], zorder=3, **look)
    frozen, oracle = (up["mean"].get(f"control/{control}", np.nan) for control in ("frozen", "oracle"))
    guides = {
        "Chance": ([100 * chance] * 2, [-1, 2], ":"),
        "Frozen's score": ([-10, 110], [frozen] * 2, "--"),
        "No gap": ([0, 100], [frozen, oracle], "-"),
    }
    for label, (xs, ys, dashes) in guides.items():
        if np.isfinite(np.array([xs, ys])).all():
            entries[label] = {"color": "#999999", "linestyle": dashes, "linewidth": 0.9}
            axes.plot(xs, ys, zorder=1.8, **entries[label])
    axes.set(xlim=(-4, 104), ylim=(-0.04, 1.04), xlabel="Perception accuracy (%)", ylabel="Prediction score")
    for row, best in across[across.setting == "flattened"].nlargest(1, "mean").iterrows():
        line = entries[str(row)] = {
            "color": looks[best["model"]]["color"],
            "linestyle": "-.",
            "linewidth": 0.9,
        }
        axes.axvline(100 * best["mean"], **line)
        caption += " The dash-dotted line is the best MLLM given the same picture."
    _legend(figure, entries)
    return _saved(figure, name, f"{caption} Bars are 95% intervals.")


def heatmap(name: str, caption: str, data: pd.DataFrame, title: str) -> Figure:
    rows = data.drop_duplicates("row")
    grid = 100 * data.pivot(index="row", columns="column", values="mean").loc[rows.row]
    figure, axes = _canvas(COLUMN if grid.shape[1] < 9 else PAGE, 1.15 + 0.19 * len(grid))
    axes.pcolormesh(grid, cmap="Blues", vmin=0, vmax=100, edgecolor="white", linewidth=0.5)
    for (y, x), value in np.ndenumerate(grid.to_numpy()):
        text, colour = f"{value:.0f}" if value == value else "–", "white" if value > 60 else "black"
        axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", fontsize=7, color=colour, in_layout=False)
    columns = [drawable(column.replace("_", " "), 20) for column in grid.columns]
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(grid)) + 0.5, [drawable(row, 28) for row in grid.index])
    axes.hlines(_edges(rows) + 1, 0, len(columns), color="white", linewidth=4)
    axes.set(ylim=(len(grid), 0), title=title, frame_on=False)
    axes.grid(False)
    return _saved(figure, name, caption)


def distribution(name: str, caption: str, counts: pd.DataFrame, most: int = 14) -> Figure:
    """A panel for each track: its largest domains, each with its sub-domains if all of those fit."""
    tracks: dict[str, list[tuple[str, int, str]]] = {}
    for track, own in counts.groupby("Track", sort=False):
        bars = tracks[f"{drawable(str(track)).title()} ({own.Items.sum():,})"] = []
        parts = own[own.Subdomain != ""]
        for domain, total in own.groupby("Domain").Items.sum().nlargest(most).items():
            bars.append((str(domain), total, "#3d5a73"))
            if len(parts) + own.Domain.nunique() <= most:
                bars += [(p["Subdomain"], p["Items"], "#b4c4d1") for _, p in parts[parts.Domain == domain].iterrows()]
    longest = max(map(len, tracks.values()))
    figure, panels = _canvas(COLUMN if len(tracks) == 1 else PAGE, 0.4 + 0.18 * longest, len(tracks))
    for axes, (title, bars) in zip(np.atleast_1d(panels), tracks.items(), strict=True):
        names, totals, colours = zip(*bars, strict=True)
        axes.bar_label(axes.barh(range(len(bars)), totals, 0.7, color=colours), padding=2, fontsize=7)
        axes.set_yticks(range(len(bars)), [drawable(name.replace("_", " "), 26) for name in names])
        axes.set(xticks=[], xlim=(0, 1.35 * max(totals)), ylim=(longest - 0.5, -0.5), frame_on=False)
        axes.set_title(title, loc="left")
        axes.grid(False)
    return _saved(figure, name, caption)
