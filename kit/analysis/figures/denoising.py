"""How often a diffusion model changes its mind between two denoising steps."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.figures.style import COLUMN, axes, colours, legend_below, save_figure
from kit.analysis.statistics.means import summarize
from kit.common.files import safe_name
from kit.common.tabular import write_csv

CHANGES = ("unrecognisable", "stable", "correct to wrong", "wrong to correct", "wrong to another wrong")


def denoising_rates(labels: pd.DataFrame) -> pd.DataFrame:
    """The share of each label for each pair of steps, with its 95% interval, from the rows of `label_denoising`."""
    is_known = labels.label != ""
    shares = [
        labels.assign(model="", label=name, score=(labels.label == name).astype(float).where(is_known))
        for name in CHANGES
    ]
    return summarize(pd.concat(shares), ["pair", "label"])


def plot_denoising(labels: pd.DataFrame, ax: Any = None) -> Any:
    """`denoising_rates`, as a line for each label. Only "wrong to correct" is self-correction."""
    rates, ax, lines = denoising_rates(labels), axes(ax, COLUMN, 3.1), []
    for index, (name, marker, colour) in enumerate(zip(CHANGES, "osv^D", colours(len(CHANGES)), strict=True)):
        own = rates[rates.label == name]
        errors = 100 * np.array([own["mean"] - own.low, own.high - own["mean"]])
        places = np.arange(len(own)) + (index - 2) * 0.09
        lines.append(ax.errorbar(places, 100 * own["mean"], errors, marker=marker, color=colour, elinewidth=0.6)[0])
    ax.set_xticks(range(len(own)), [f"{pair}\nn={n}" for pair, n in zip(own.pair, own.n, strict=True)])
    ax.set(xlabel="Denoising steps", ylabel="Share of clips (%)", ylim=(-3, 103))
    legend_below(ax, lines, CHANGES)
    return ax


def save_denoising(labels: pd.DataFrame, folder: Path, model: str) -> Path:
    """Write the labels, their rates and the figure into denoising/ in a study's folder, whose path is returned."""
    target, name = folder / "denoising", safe_name(model)
    write_csv(target / f"{name}-labels.csv", labels)
    write_csv(target / f"{name}-rates.csv", denoising_rates(labels))
    save_figure(partial(plot_denoising, labels), target, name)
    return target
