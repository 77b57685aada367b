"""Each track's leaderboard and its parts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from kit.analysis.figures.plots import plot_estimates, plot_heatmap, plot_scores
from kit.analysis.report.scoreboards import NAMES, Scoreboard, breakdown, measure, score_table
from kit.analysis.report.sections.parts import Figure, Parts, Sources, folded
from kit.analysis.report.tables import listing
from kit.analysis.results import passes
from kit.analysis.statistics.means import by_value, level_key
from kit.analysis.statistics.physics_iq import official_scores
from kit.store.columns import AUDITOR, PHYSICS_IQ, TAKE_2, UNREAD


def _headline(sources: Sources, board: Scoreboard, *extra: pd.DataFrame) -> Parts:
    if not board.is_broken:
        draw = sources.with_looks(
            plot_estimates, board.plotted, board.title, percent=board.percent, chance=board.chance
        )
        yield Figure(board.name, f"{board.title}, with 95% intervals. {board.judged}", draw)
    yield score_table(board, *extra)


def _breakdown(board: Scoreboard, column: str, name: str = "", plot: Callable[..., Any] | None = None) -> Parts:
    """A folded table of scores by a column that has values, and with `plot` its figure if they differ."""
    values, name = board.rows[column][board.rows[column] != ""], name or column
    caption = f"{board.title} by {name.replace('-', ' and ')}."
    caption += " A task counts for each of its skills." if column == "skills" else ""
    if len(values):
        yield folded(board.table(f"-{name}", caption, breakdown(board.rows, column)))
    if plot and not board.is_broken and by_value(board.rows[[column, "score"]].dropna(), column)[column].nunique() > 1:
        yield Figure(f"{board.name}-{name}", f"{caption} {board.judged}", partial(plot, board.rows, column), True)


def _columns(rows: pd.DataFrame, names: list[str]) -> dict[str, pd.Series[float]]:
    return {name.replace("_", " ").capitalize(): rows[name] for name in names if rows[name].notna().any()}


def perception(sources: Sources) -> Parts:
    for board in sources.track("perception"):
        yield from _headline(sources, board)
        if len(unread := board.rows[board.rows.read_by == UNREAD]):
            counts = ", ".join(f"{name} {count:,}" for name, count in unread.row.value_counts().items())
            yield f"Replies and transcripts in which no option could be read: {counts}. They count as giving no answer."
        yield from _breakdown(board, "duration")


def prediction(sources: Sources) -> Parts:
    for board in sources.track("prediction"):
        rows = board.rows
        yield from _headline(sources, board)
        yield from _breakdown(board, "subdomain")
        if parts := _columns(rows, AUDITOR):
            yield folded(board.table("-parts", "The auditor's three dimensions (0 to 1).", measure(rows, parts)))
        if parts := _columns(rows, PHYSICS_IQ):
            metrics = {name.replace("iou", "IoU").replace("Mse", "MSE"): part for name, part in parts.items()}
            caption = (
                "Physics-IQ's four metrics (0 to 1), with no alignment. "
                "Lower MSE is better; two still frames have IoU 1."
            )
            yield folded(board.table("-motion", caption, measure(rows, metrics)))
        if rows[TAKE_2].notna().any(axis=None):
            records = [
                {**own.iloc[0][NAMES], **record}
                for _, own in rows.groupby("row", sort=False)
                for record in official_scores(own)
            ]
            caption = (
                "Physics-IQ's official scores (0 to 100), over the full-length clips whose item has a second take."
            )
            yield board.table("-physics-iq", caption, pd.DataFrame(records), percent=True)


def procedure(sources: Sources) -> Parts:
    for board in sources.track("procedure"):
        rows = board.rows
        if board.has_strict_success:
            strict = {"Strict success": passes(rows)}
            yield from _headline(sources, board, measure(rows, strict))
            caption = "The score is completeness times rubric, clip by clip (× 100)."
        else:
            yield from _headline(sources, board)
            strict, caption = {}, "Progress is the share of the answer that was made, less what was spoiled (× 100)."
        parts = _columns(rows, ["completeness", "rubric", "score", "progress"]) | strict
        if rows.efficiency.notna().any():
            parts["Efficiency"] = rows.efficiency.dropna()
            caption += " Efficiency is a shortest solution's length over the length travelled, for strict successes."
        if parts:
            yield folded(board.table("-parts", caption, measure(rows, parts)))
        yield from _breakdown(board, "level", plot=plot_scores)
        if rows.level[(rows.level != "") & rows.score.notna()].nunique() > 1:
            crossed = rows.assign(level=(rows.domain + ", " + rows.level).where(rows.level != "", ""))
            yield from _breakdown(replace(board, rows=crossed), "level", "domain-level")
        yield from _breakdown(board, "skills", "skill", plot_heatmap)
        yield from _breakdown(board, "task")
        yield from _breakdown(board, "look")
    yield from _published(sources, "video", "score (× 100)")


def other_tracks(sources: Sources) -> Parts:
    """Those that have no section of their own."""
    for board in sources.main_boards:
        if board.track not in ("perception", "prediction", "procedure") and len(board.rows):
            yield from _headline(sources, board)


def images(sources: Sources) -> Parts:
    for board in sources.track("procedure", images=True):
        yield score_table(board)
        yield from _breakdown(board, "level")
        yield from _breakdown(board, "task")
    yield from _published(sources, "image", "success rate (%)")


def _published(sources: Sources, kind: str, title: str) -> Parts:
    if sources.published:
        table = pd.read_csv(Path(__file__).with_name("vgi_bench_published.csv"), dtype=str)
        caption = (
            f"As published, not measured here: VGI-Bench's {kind} {title}, from He et al., arXiv 2608.19583. "
            "Its ground truth is withheld and its subset unpublished, so these do not compare with ours."
        )
        yield listing(f"published-{kind}", caption, table[table.pop("kind") == kind].dropna(axis=1))


def admission(sources: Sources) -> Parts:
    for board in sources.track("procedure"):
        videos = board.rows[board.rows.kind == "video"]
        records = [_admitted(str(task), rows) for task, rows in videos[videos.task != ""].groupby("task")]
        if records and board.has_strict_success and videos.row.nunique() > 1:
            caption = "At a task's easiest level, a model solves it with one strict success and fails it with none."
            table = pd.DataFrame(records, dtype=object)
            yield folded(listing(f"{board.name}-admission", f"{caption} {board.judged}", table))


def _admitted(task: str, rows: pd.DataFrame) -> dict[str, Any]:
    levels = sorted(rows.level.unique(), key=level_key)
    if len({tuple(level_key(level)[::2]) for level in levels}) > 1:  # they differ in more than a number or a known word
        verdict = "unknown: name the levels easy to hard, or number them"
        return {"Task": task, "Level": ", ".join(levels), "Admitted": verdict}
    easiest = rows[rows.level == levels[0]]
    solved = passes(easiest).groupby(easiest.row).max()
    solving, failing = int((solved == 1).sum()), int((solved == 0).sum())
    verdict = "none fails" if solving else "none solves" if failing else "not scored"
    return {
        "Task": task,
        "Level": levels[0],
        "Admitted": "yes" if solving and failing else f"no: {verdict}",
        "Models that solve it": solving,
        "Models that fail": failing,
        "Clips scored": f"{easiest.score.count()}/{len(easiest)}",
    }
