"""Learning curves: the checkpoints of a `series`, in the order of their `step`."""

from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.figures.style import COLUMN, axes, colours, legend_below
from kit.analysis.results import JUDGE, LEAKS, SCRIPTED
from kit.analysis.statistics.comparisons import paired_rows, with_holm
from kit.analysis.statistics.means import by_value, check_columns, means, valued
from kit.errors import KitError


def learning_curve(results: pd.DataFrame, by: str | None = None, value: str = "score") -> pd.DataFrame:
    """Each checkpoint's mean and 95% interval, for each value of the column `by`, such as "task" or "level".

    `gain` is over the first step that has scores, on the items that both have a score for. `real` is as in `compare`,
    with Holm's correction for the curve's steps. `real_from` is the step from which every known gain is real.
    """
    rows = valued(results, value)
    check_columns(rows, by or "model")
    rows = by_value(rows, by) if by == "skills" else rows
    rows = rows[(rows.series != "") & rows.step.notna() & ~rows.setting.isin(LEAKS)]
    if rows.empty:
        raise KitError("No model has a `series` and a `step`. Give both to each checkpoint in the study.")
    has_settings = rows.groupby("series").setting.transform("nunique") > 1  # each has a curve of its own
    rows = rows.assign(series=rows.series.mask(has_settings, rows.series + " (" + rows.setting + ")"))
    names, curves = [*JUDGE, "variant", "series", "kind", *([by] if by else [])], []
    for _, own in rows.groupby(names, sort=False):
        if len(twins := own.groupby("step").model.unique().loc[lambda models: models.map(len) > 1]):
            raise KitError(f"{' and '.join(twins.iloc[0])} have the same `series` and `step`. Change one.")
        curve = means(own, [*names, "model", "step"]).sort_values("step", ignore_index=True)
        first = curve.step[curve.n > 0].min()
        later = curve.step[curve.step > first]
        gains = with_holm(paired_rows(own, ["step"], [(step, first) for step in later]), []).set_axis(later.index)
        gains = gains[["difference", "low", "high", "p_adjusted", "real"]].astype(float)
        curve = curve.join(gains.rename(columns={"difference": "gain", "low": "gain_low", "high": "gain_high"}))
        curve["real"] = curve["real"] == 1
        tested = curve[curve.gain.notna()]
        holds = (tested["real"] & (tested.gain > 0))[::-1].cummin()
        curves.append(curve.assign(real_from=tested.step[holds[::-1]].min()))
    return pd.concat(curves, ignore_index=True)


def plot_learning(results: pd.DataFrame, by: str | None = None, ax: Any = None, *, value: str = "score") -> Any:
    """Each series against its steps, with a 95% band. A filled mark is a real change from the first step."""
    table = learning_curve(results, by, value)
    parts = [name for name in ("series", *JUDGE, "variant") if table[name].nunique() > 1] + ([by] if by else [])
    labels = table[parts or ["series"]].astype(str).agg(", ".join, axis=1)
    is_scripted = table.kind.isin(SCRIPTED)
    labels = labels.where(~is_scripted | bool(is_scripted.all()), labels + " (script)")
    ax, lines = axes(ax, COLUMN, 2.6 + 0.07 * labels.nunique()), {}
    for (label, own), colour in zip(table.groupby(labels, sort=bool(by)), colours(labels.nunique()), strict=True):
        ax.fill_between(own.step, 100 * own.low, 100 * own.high, color=colour, alpha=0.15, linewidth=0)
        [lines[str(label)]] = ax.plot(own.step, 100 * own["mean"], "o-", color=colour, markerfacecolor="white")
        ax.plot(own.step[own["real"]], 100 * own["mean"][own["real"]], "o", color=colour)
    ax.set(xlabel="Training step", ylabel=f"{value.capitalize()} (× 100)", ylim=(-4, 104))
    if is_scripted.all():
        ax.set_title("Scripts that stand in for checkpoints, not models", fontsize="small")
    if len(steps := np.unique(table.step)) <= 6 and (np.diff(steps) > 0.12 * np.ptp(steps)).all():
        ax.set_xticks(steps)
    legend_below(ax, list(lines.values()), list(lines))
    return ax
