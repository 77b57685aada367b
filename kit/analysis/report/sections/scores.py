"""Each track's leaderboard and its parts."""

from functools import partial
from pathlib import Path

import pandas as pd

from kit.analysis.figures.plots import plot_estimates, plot_heatmap, plot_scores
from kit.analysis.report.boards import NAMES, Board, breakdown, measure, score_table
from kit.analysis.report.sections.parts import Figure, Parts, Sources, folded
from kit.analysis.report.tables import listing
from kit.analysis.results import AUDITOR, PHYSICS_IQ, TAKE_2, passes
from kit.analysis.statistics.physics_iq import official_scores


def _headline(sources: Sources, board: Board, *extra: pd.DataFrame) -> Parts:
    if not board.is_broken:
        chance = board.chance if board.track == "perception" else 0
        draw = partial(
            plot_estimates,
            board.plotted,
            board.title,
            percent=board.percent,
            chance=chance,
            styles=sources.looks,
        )
        yield Figure(board.name, f"{board.title}, with 95% intervals. {board.judged}", draw)
    yield score_table(board, *extra)


def _breakdowns(board: Board, *columns: str) -> Parts:
    for column in columns:
        if (board.rows[column] != "").any():
            yield folded(board.table(f"-{column}", f"{board.title} by {column}.", breakdown(board.rows, column)))


def _columns(rows: pd.DataFrame, names: list[str]) -> dict[str, "pd.Series[float]"]:
    return {name.replace("_", " ").capitalize(): rows[name] for name in names if rows[name].notna().any()}


def perception(sources: Sources) -> Parts:
    for board in sources.track("perception"):
        yield from _headline(sources, board)
        if len(unread := board.rows[board.rows.read_by == "unread"]):
            counts = ", ".join(f"{name} {count:,}" for name, count in unread.row.value_counts().items())
            yield f"Replies and transcripts in which no option could be read: {counts}. They count as giving no answer."
        yield from _breakdowns(board, "duration")


def prediction(sources: Sources) -> Parts:
    for board in sources.track("prediction"):
        rows = board.rows
        yield from _headline(sources, board)
        yield from _breakdowns(board, "subdomain")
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
        rows, strict = board.rows, {"Strict success": passes(board.rows)}
        yield from _headline(sources, board, measure(rows, strict))
        parts = _columns(rows, ["completeness", "rubric", "score", "progress"]) | strict
        yield folded(
            board.table("-parts", "The score is completeness times rubric, clip by clip (× 100).", measure(rows, parts))
        )
        yield from _breakdowns(board, "level")
        scored = rows[rows.score.notna()]
        if scored.level[scored.level != ""].nunique() > 1 and not board.is_broken:
            yield Figure(
                f"{board.name}-level",
                f"{board.title} by level. {board.judged}",
                partial(plot_scores, rows, "level"),
                True,
            )
            cross = breakdown(rows.assign(cross=(rows.domain + ", " + rows.level).where(rows.level != "", "")), "cross")
            yield folded(board.table("-domain-level", f"{board.title} by domain and level.", cross))
        if (scored.skills != "").any():
            caption = f"{board.title} by skill. A task counts for each of its skills."
            yield folded(
                board.table(
                    "-skill",
                    caption,
                    breakdown(rows.assign(skills=rows.skills.str.split(";")).explode("skills"), "skills"),
                )
            )
            yield Figure(
                f"{board.name}-skill", f"{caption} {board.judged}", partial(plot_heatmap, rows, "skills"), True
            )
        yield from _breakdowns(board, "task", "look")
    yield from _published(sources, "video", "score (× 100)")


def other_tracks(sources: Sources) -> Parts:
    for board in sources.main_boards:
        if board.track not in ("perception", "prediction", "procedure") and len(board.rows):
            yield from _headline(sources, board)


def images(sources: Sources) -> Parts:
    for board in sources.track("procedure", images=True):
        yield score_table(board)
        yield from _breakdowns(board, "level", "task")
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
        records = []
        for task, rows in board.rows[(board.rows.kind == "video") & (board.rows.task != "")].groupby("task"):
            easiest = rows[rows.level == rows.level.min()]
            solved = passes(easiest).groupby(easiest.row).max()
            solving, failing = int((solved == 1).sum()), int((solved == 0).sum())
            verdict = "none fails" if solving else "none solves" if failing else "not scored"
            records.append(
                {
                    "Task": task,
                    "Level": rows.level.min(),
                    "Models that solve it": solving,
                    "Models that fail": failing,
                    "Clips scored": f"{easiest.score.count()}/{len(easiest)}",
                    "Admitted": "yes" if solving and failing else f"no: {verdict}",
                }
            )
        if records and board.rows.row[board.rows.kind == "video"].nunique() > 1:
            caption = "At a task's easiest level, a model solves it with one strict success and fails it with none."
            yield folded(listing(f"{board.name}-admission", f"{caption} {board.judged}", pd.DataFrame(records)))
