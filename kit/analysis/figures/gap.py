"""The Perception-Prediction Gap: does a model render what happens next better than it answers questions?"""

from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.figures.style import COLUMN, GREY, Looks, axes, drawable_names, looks, warn_if_broken
from kit.analysis.report.scoreboards import NAMES, Scoreboard, first_board, judge_name
from kit.analysis.results import SCRIPTED, complete, is_likeness
from kit.analysis.statistics import intervals
from kit.analysis.statistics.means import item_scores
from kit.errors import KitError

ENDS = ("control/frozen", "control/oracle")  # prediction is rescaled to run from the one to the other
_PARTS = ("perception", "prediction", "rescaled", "gap")
_NUMBERS = [part + suffix for part in _PARTS for suffix in ("", "_low", "_high", "_n")]


def gap(results: pd.DataFrame) -> pd.DataFrame:
    """For each generator in both CGDJ tracks, under each track's first variant and judge, which it names.

    `perception` is its accuracy and `prediction` its score. `rescaled` puts that score on a scale from control/frozen
    (0) to control/oracle (1), and `gap` is `rescaled` minus `perception`. Each has `_low`, `_high` and `_n`.
    `likeness_only` counts the prediction items that are left out of both, as their scores cannot tell right from wrong.
    `perception_at_most` is the accuracy if every answer that could not be read is right.
    """
    return gap_between(first_board(results, "perception"), first_board(results, "prediction"))


def gap_between(asked: Scoreboard, rendered: Scoreboard) -> pd.DataFrame:
    answers, futures = (
        board.standings.dropna(subset="mean").set_index("row", drop=False) for board in (asked, rendered)
    )
    is_undecided, records = is_likeness(rendered.rows), []
    scores = item_scores(rendered.rows.assign(score=rendered.rows.score.mask(is_undecided)))
    has_scale = set(ENDS) <= set(futures.model) and not rendered.is_broken
    for row in (row for row in futures.index if row in answers.index):
        answer, future = answers.loc[row], futures.loc[row]
        accuracy, rescaled, count = intervals.Estimate(*answer[["mean", "low", "high"]]), intervals.UNKNOWN, 0
        if has_scale:
            shared = scores[[(future.model, future.setting), *((end, "") for end in ENDS)]].dropna()
            (own, floor, ceiling), count = shared.to_numpy().T, len(shared)
            rescaled = intervals.rescaled_interval(own, floor, ceiling, shared.index.get_level_values(0).to_numpy())
        if future.model in ENDS:  # 0 and 1 by definition
            rescaled = intervals.Estimate(*[rescaled.mean] * 3)
        numbers = [
            *(*accuracy, answer.n),
            *future[["mean", "low", "high", "n"]],
            *(*rescaled, count),
            *(*intervals.subtract(rescaled, accuracy), count + answer.n),
        ]
        records.append([*future[NAMES], *numbers])
    best = answers[answers.setting == "flattened"].head(1)  # of those given the generators' picture
    return pd.DataFrame(records, columns=[*NAMES, *_NUMBERS]).assign(
        perception_at_most=lambda table: table.row.map(asked.at_best).fillna(table.perception),
        likeness_only=rendered.rows["item"][is_undecided].nunique(),
        chance=asked.chance,
        best_vlm=next(iter(best.row), ""),
        best_vlm_accuracy=next(iter(best["mean"]), np.nan),
        perception_judge=judge_name(asked.method, asked.judge),
        prediction_judge=judge_name(rendered.method, rendered.judge),
        perception_variant=asked.variant,
        prediction_variant=rendered.variant,
        is_broken=asked.is_broken or rendered.is_broken,
    )


def plot_gap(results: pd.DataFrame, ax: Any = None) -> Any:
    """Perception across and prediction up. Each point is named, and its halo spans its two 95% intervals."""
    return draw_gap(gap(results), looks(complete(results)), ax)


def draw_gap(table: pd.DataFrame, styles: Looks, ax: Any = None) -> Any:
    from matplotlib.patches import Ellipse

    if table.empty:
        raise KitError("No generator has a score in both perception and prediction.")
    is_rescaled, is_model = table.rescaled.notna().any(), ~table.kind.isin(SCRIPTED)
    up, first = "rescaled" if is_rescaled else "prediction", table.iloc[0]
    table = table.dropna(subset=up)
    side = COLUMN if is_model.sum() <= 6 else 4.6
    ax = axes(ax, side, side)
    quiet = {"color": GREY, "fontsize": "small"}
    taken = []
    if is_rescaled:
        ax.axline((0, 0), (100, 100), color=GREY, alpha=0.5, linewidth=0.8, zorder=1)
        ax.fill([-200, 200, -200], [-200, 200, 200], color=GREY, alpha=0.07, linewidth=0, zorder=0)
        corner = {"transform": ax.transAxes, "style": "italic", **quiet}
        taken.append(ax.text(0.03, 0.97, "Renders better\nthan it answers", va="top", **corner))
        taken.append(ax.text(0.97, 0.13, "Answers better\nthan it renders", ha="right", **corner))
    # These two lie on the top edge, where they cannot be taken for data.
    marks = {
        100 * value: name
        for name, value in {"chance": first.chance, "best VLM (B)": first.best_vlm_accuracy}.items()
        if value == value
    }
    if len(marks) == 2 and np.ptp(list(marks)) < 20:
        marks = {min(marks): marks[min(marks)] + "\n", max(marks): marks[max(marks)]}
    if marks:
        top = ax.secondary_xaxis("top")
        top.set_xticks(list(marks), list(marks.values()), **quiet)
        top.tick_params(length=4, color=GREY, top=True)
        top.spines["top"].set_visible(False)
    points = 100 * table[["perception", up]].to_numpy()
    for point, record in zip(points, table.to_dict("records"), strict=True):
        look = styles[record["model"]]
        left, right, bottom, upper = (
            100 * record[name + end] for name in ("perception", up) for end in ("_low", "_high")
        )
        if record["kind"] not in SCRIPTED:
            halo = ((left + right) / 2, (bottom + upper) / 2), right - left, upper - bottom
            ax.add_patch(Ellipse(*halo, facecolor=look["color"], alpha=0.13, linewidth=0, zorder=2))
        ax.plot(*point, zorder=4, **look)
    ax.set(xlim=(-6, 106), ylim=(min(-6, points[:, 1].min() - 6), max(106, points[:, 1].max() + 6)))
    unscaled = "Likeness (× 100), not right or wrong" if first.likeness_only else "Renders: prediction score (× 100)"
    ax.set_xlabel("Answers: perception accuracy (%)")
    ax.set_ylabel("Renders: prediction (frozen 0, oracle 100)" if is_rescaled else unscaled)
    ax.grid(False)
    warn_if_broken(ax, first.is_broken)
    _name_points(ax, points, table.row.tolist(), [styles[model]["color"] for model in table.model], taken)
    return ax


def _name_points(ax: Any, points: np.ndarray, names: list[str], colours: list[Any], taken: list[Any]) -> None:
    from adjustText import adjust_text
    from matplotlib.colors import to_rgb

    # Names that start apart are moved without random numbers, so the figure is the same each time.
    starts = points + np.outer(np.arange(len(points)), [0.01, 0.01])
    labels = [
        ax.text(*start, name, color=0.75 * np.array(to_rgb(colour)), fontsize="small", zorder=5, in_layout=False)
        for start, name, colour in zip(starts, drawable_names(names, 24), colours, strict=True)
    ]
    ax.figure.draw_without_rendering()
    x, y = points.T
    line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "shrinkB": 2.5}
    options = {"expand": (1.1, 1.5), "force_static": (0.3, 0.6), "iter_lim": 400, "arrowprops": line}
    adjust_text(labels, x, y, objects=taken or None, target_x=x, target_y=y, ax=ax, **options)
