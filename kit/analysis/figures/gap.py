"""The Perception-Prediction Gap: does a model render what happens next better than it answers questions?"""

from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.figures.style import COLUMN, GREY, Looks, axes, drawable_names, looks, warn_if_broken
from kit.analysis.report.boards import NAMES, Board, first_board, judge_name
from kit.analysis.results import SCRIPTED, complete
from kit.analysis.statistics import intervals
from kit.analysis.statistics.means import item_scores
from kit.errors import KitError

ENDS = ("control/frozen", "control/oracle")  # prediction is rescaled to run from the one to the other
_PARTS = ("perception", "prediction", "rescaled", "gap")


def gap(results: pd.DataFrame) -> pd.DataFrame:
    """For each generator in both CGDJ tracks, under each track's first judge: all that `plot_gap` draws.

    `perception` is its accuracy and `prediction` its score. `rescaled` puts that score on a scale from control/frozen
    (0) to control/oracle (1), and `gap` is `rescaled` minus `perception`. Each has `_low`, `_high` and `_n`.
    """
    return gap_between(first_board(results, "perception"), first_board(results, "prediction"))


def gap_between(asked: Board, rendered: Board) -> pd.DataFrame:
    answers, futures = (
        board.standings.dropna(subset="mean").set_index("row", drop=False) for board in (asked, rendered)
    )
    scores, records = item_scores(rendered.rows), []
    has_scale = set(ENDS) <= set(futures.model) and not rendered.is_broken
    for row in (row for row in futures.index if row in answers.index):
        answer, future = answers.loc[row], futures.loc[row]
        accuracy, rescaled, count = intervals.Estimate(*answer[["mean", "low", "high"]]), intervals.UNKNOWN, 0
        if has_scale:
            shared = pd.concat(
                [scores[name] for name in [(future.model, future.setting), *((end, "") for end in ENDS)]], axis=1
            ).dropna()
            own, floor, ceiling = shared.to_numpy().T
            rescaled, count = (
                intervals.rescaled_interval(own, floor, ceiling, shared.index.get_level_values(0).to_numpy()),
                len(own),
            )
            rescaled = (
                intervals.Estimate(*[rescaled.mean] * 3) if future.model in ENDS else rescaled
            )  # 0 and 1 by definition
        parts = [
            (*accuracy, answer.n),
            tuple(future[["mean", "low", "high", "n"]]),
            (*rescaled, count),
            (*intervals.subtract(rescaled, accuracy), count + answer.n),
        ]
        record = {
            name + suffix: value
            for name, part in zip(_PARTS, parts, strict=True)
            for suffix, value in zip(("", "_low", "_high", "_n"), part, strict=True)
        }
        records.append({**future[NAMES], **record})
    best = answers[answers.setting == "flattened"].head(1)  # of those given the generators' picture
    return pd.DataFrame(
        records, columns=[*NAMES, *(name + suffix for name in _PARTS for suffix in ("", "_low", "_high", "_n"))]
    ).assign(
        chance=asked.chance,
        best_vlm=next(iter(best.row), ""),
        best_vlm_accuracy=next(iter(best["mean"]), np.nan),
        perception_judge=judge_name(asked.method, asked.judge),
        prediction_judge=judge_name(rendered.method, rendered.judge),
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
        taken += [
            ax.text(
                0.03, 0.97, "Renders better\nthan it answers", transform=ax.transAxes, va="top", style="italic", **quiet
            ),
            ax.text(
                0.97,
                0.13,
                "Answers better\nthan it renders",
                transform=ax.transAxes,
                ha="right",
                style="italic",
                **quiet,
            ),
        ]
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
        look, (left, right, bottom, upper) = (
            styles[record["model"]],
            (100 * record[f"{name}_{end}"] for name in ("perception", up) for end in ("low", "high")),
        )
        if record["kind"] not in SCRIPTED:
            halo = ((left + right) / 2, (bottom + upper) / 2), right - left, upper - bottom
            ax.add_patch(Ellipse(*halo, facecolor=look["color"], alpha=0.13, linewidth=0, zorder=2))
        ax.plot(*point, zorder=4, **look)
    ax.set(
        xlim=(-6, 106),
        ylim=(min(-6, points[:, 1].min() - 6), max(106, points[:, 1].max() + 6)),
        xlabel="Answers: perception accuracy (%)",
    )
    ax.set_ylabel("Renders: prediction (frozen 0, oracle 100)" if is_rescaled else "Renders: prediction score (× 100)")
    ax.grid(False)
    _name_points(
        ax, points, drawable_names(table.row.tolist(), 24), [styles[model]["color"] for model in table.model], taken
    )
    warn_if_broken(ax, first.is_broken)
    return ax


def _name_points(ax: Any, points: np.ndarray, names: list[str], colours: list[Any], taken: list[Any]) -> None:
    """Each name goes to the nearest free place, with a thin line if that is not beside its point."""
    from matplotlib.colors import to_rgb
    from matplotlib.transforms import Bbox

    ax.figure.draw_without_rendering()
    dots, frame, scale = ax.transData.transform(points), ax.get_window_extent().padded(-2), ax.figure.dpi / 72
    boxes = [text.get_window_extent() for text in taken] + [
        Bbox([dot - 3.5 * scale, dot + 3.5 * scale]) for dot in dots
    ]
    crowding = (np.linalg.norm(dots[:, None] - dots, axis=2) < 30 * scale).sum(axis=1)
    for index in np.argsort(-crowding, kind="stable"):
        ink = 0.75 * np.array(to_rgb(colours[index]))
        label = ax.annotate(
            names[index],
            points[index],
            (0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            color=ink,
            fontsize="small",
            zorder=5,
            in_layout=False,
        )
        half = label.get_window_extent().size / 2
        options: list[tuple[Any, ...]] = []
        for distance in (5, 11, 19, 30, 44, 62):
            for angle in np.radians([0, 180, 90, 270, 45, 135, 315, 225, 20, 160, 340, 200]):
                direction = np.array([np.cos(angle), np.sin(angle)])
                offset = distance * scale * direction + half * (2 * direction).clip(-1, 1)
                box = Bbox([dots[index] + offset - half, dots[index] + offset + half])
                (left, bottom), (right, top) = ax.transData.inverted().transform(box.get_points())
                crosses_diagonal = left < top and bottom < right and distance < 19
                is_outside = not (frame.contains(*box.p0) and frame.contains(*box.p1))
                options.append(
                    (
                        box.count_overlaps(boxes) + 3 * is_outside + crosses_diagonal / 2,
                        distance,
                        len(options),
                        offset,
                        box,
                        direction,
                    )
                )
        _, distance, _, offset, box, direction = min(options)
        label.set_position(offset / scale)
        boxes.append(box.padded(0.5 * scale))
        if distance > 5:
            line = {"arrowstyle": "-", "color": ink, "linewidth": 0.4, "shrinkA": 0, "shrinkB": 2.5}
            ax.annotate(
                "",
                points[index],
                distance * direction,
                textcoords="offset points",
                arrowprops=line,
                zorder=3,
                in_layout=False,
            )
