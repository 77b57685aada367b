"""The report's sections that the two papers have: data, models, scores, the gap and misalignment."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from kit.analysis import figures, intervals
from kit.analysis.boards import (
    NAMES,
    Board,
    Study,
    average,
    by,
    leaderboard,
    measure,
    named,
    pair_judged,
    pair_name,
)
from kit.analysis.figures import Figure
from kit.analysis.results import AUDITOR, CLIP, PHYSICS_IQ, TAKE_2, passes
from kit.analysis.statistics import item_scores, paired, physics_iq, with_coverage
from kit.analysis.tables import Table, estimates, listing

Parts = Iterator[Table | Figure | str]


def data(study: Study) -> Parts:
    items = study.results.drop_duplicates(["track", "item"]).rename(columns=str.title)
    if items.empty:
        return
    counts = items.groupby(["Track", "Domain", "Subdomain"]).agg(Items=("Item", "size"), Groups=("Group", "nunique"))
    yield figures.distribution("data", "Items in each domain; pale bars are sub-domains.", counts.reset_index())
    yield listing("data", "Items, and the groups that intervals are clustered by.", counts.reset_index())


def models(study: Study) -> Parts:
    entries = {model["name"]: model for run in study.runs for model in run["models"]}
    records = []
    for name, rows in named(study.results[[*CLIP, "kind", "status"]]).groupby("row", sort=False):
        kind, entry = rows.kind.iloc[0], entries.get(rows.model.iloc[0], {})
        video = entry if kind == "video" else {}
        records.append(
            {
                "Model": name,
                "Kind": kind,
                "Source": entry.get("source"),
                "Resolution": video.get("width") and f"{video['width']}×{video['height']}",
                "Duration": video.get("seconds") and f"{video['seconds']:g} s" + ", audio" * bool(video.get("audio")),
                "Price": f"${video['usd_per_second']:g}/s" if video.get("usd_per_second") else "",
                "Results": ", ".join(f"{count:,} {status}" for status, count in rows.status.value_counts().items()),
                "Note": entry.get("note"),
            }
        )
    if records:
        yield listing(
            "models",
            "Each model as the study or the catalog describes it, and what became of its items.",
            pd.DataFrame(records),
        )


def _headline(study: Study, board: Board, *extra: pd.DataFrame) -> Parts:
    yield leaderboard(board, *extra)
    caption, chance = f"{board.title}. {board.judged}", board.chance if board.track == "perception" else 0
    yield figures.forest(board.name, caption, average(board), study.looks, board.title, board.percent, chance)


def _breakdowns(board: Board, *columns: str) -> Parts:
    for column in columns:
        if (board.rows[column] != "").any():
            yield board.table(f"-{column}", f"{board.title} by {column}.", by(board.rows, column))


def _parts(rows: pd.DataFrame, columns: list[str]) -> dict[str, "pd.Series[float]"]:
    return {name.replace("_", " ").capitalize(): rows[name] for name in columns if rows[name].notna().any()}


def perception(study: Study) -> Parts:
    for board in study.track("perception"):
        yield from _headline(study, board)
        yield from _breakdowns(board, "duration")


def prediction(study: Study) -> Parts:
    for board in study.track("prediction"):
        rows = board.rows
        yield from _headline(study, board)
        yield from _breakdowns(board, "subdomain")
        if parts := _parts(rows, AUDITOR):
            yield board.table("-parts", "The auditor's three dimensions (0 to 1).", measure(rows, parts))
        if parts := _parts(rows, PHYSICS_IQ):
            metrics = {name.replace("iou", "IoU").replace("Mse", "MSE"): part for name, part in parts.items()}
            caption = "Physics-IQ's four metrics (0 to 1). Lower MSE is better; two still frames have IoU 1."
            yield board.table("-motion", caption, measure(rows, metrics))
        if rows[TAKE_2].notna().any(axis=None):
            records = [{**own.iloc[0][NAMES], **physics_iq(own)} for _, own in rows.groupby("row", sort=False)]
            caption = "Physics-IQ's official score (0 to 100), over the scored items that have a second take."
            official = pd.DataFrame(records).assign(column="Physics-IQ score")
            yield board.table("-physics-iq", caption, official, percent=True)


def gap(study: Study) -> Parts:
    for asked, rendered in product(study.track("perception"), study.track("prediction")):
        accuracy, future = (average(board).dropna(subset="mean") for board in (asked, rendered))
        if not future.row.isin(accuracy.row).any():
            continue
        name, judged = pair_name("gap", asked, rendered), pair_judged(asked, rendered)
        caption = f"The gap: above the solid line, a model renders better than it answers. {judged}"
        yield figures.gap(name, caption, accuracy, future, study.looks, asked.chance)
        if not {"control/frozen", "control/oracle"} <= set(future.row):
            yield "For the gap as a number, run control/frozen and control/oracle in prediction too."
            continue
        caption = (
            "The gap in points: prediction, rescaled so that control/frozen is 0 and control/oracle is 100, "
            f"minus perception accuracy. It is blank if the judge does not put the oracle ahead. {judged}"
        )
        answered = accuracy[accuracy.row.isin(future.row)].assign(column="Perception accuracy", best=False)
        yield estimates(name, caption, pd.concat([answered, _gaps(answered, rendered.rows)]))


def _gaps(accuracy: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    scores, records = item_scores(rows), []
    for answers in accuracy.to_dict("records"):
        trio = [(answers["model"], answers["setting"]), ("control/frozen", ""), ("control/oracle", "")]
        shared = pd.concat([scores[name] for name in trio], axis=1).dropna()
        own, floor, ceiling = shared.to_numpy().T
        future = intervals.rescaled_interval(own, floor, ceiling, shared.index.get_level_values(0).to_numpy())
        if answers["model"] in ("control/frozen", "control/oracle"):  # 0 and 1 by definition
            future = intervals.Estimate(*[future.mean] * 3)
        lead = intervals.subtract(future, intervals.Estimate(answers["mean"], answers["low"], answers["high"]))
        n, total = len(shared), rows["item"][rows.row == answers["row"]].nunique()
        cells = {
            "Prediction, rescaled": with_coverage(future, n, total, least=np.nan),
            "Gap": with_coverage(lead, n + answers["n"], total + answers["total"], least=np.nan),
        }
        records += [{**answers, **cell, "column": column} for column, cell in cells.items()]
    return pd.DataFrame(records)


def misalignment(study: Study) -> Parts:
    for board in study.track("perception"):
        rows = board.generated
        if rows.score.isna().all():
            continue
        sounding = rows.score.notna() & ((rows.has_audio == 1) | (rows.said != ""))
        heard = rows[sounding | (rows.score.isna() & rows.row.isin(rows.row[sounding]))]
        said, shown = heard.said == heard.answer, heard.shown == heard.answer
        channels = measure(rows, {"Shown right": rows.shown == rows.answer, "Said right": said})
        split = measure(rows, {"Said right, showed wrong": said & ~shown & (heard.shown != "")})
        lead = heard.assign(lead=(said.astype(float) - shown).where(heard.score.notna())).set_index("group")
        records = [
            {**own.iloc[0][NAMES], **paired(own.lead), "column": "Said minus shown"}
            for _, own in lead.groupby("row", sort=False)
        ]
        caption = "Said against shown (%). Shown right is picture-only accuracy; the rest need sound."
        yield board.table("-said-shown", caption, channels, split, pd.DataFrame(records))
        caption = f"What each clip says and what it shows. A silent model has one mark. {board.judged}"
        name = f"{board.name}-said-shown"
        yield figures.forest(name, caption, channels, study.looks, "Accuracy (%)", True, board.chance)


def procedure(study: Study) -> Parts:
    for board in study.track("procedure"):
        rows, strict = board.rows, {"Strict success": passes(board.rows)}
        yield from _headline(study, board, measure(rows, strict))
        parts = _parts(rows, ["completeness", "rubric", "score"]) | strict
        yield board.table(
            "-parts", "The score is completeness times rubric, clip by clip (× 100).", measure(rows, parts)
        )
        yield from _breakdowns(board, "level")
        if (rows.level[rows.score.notna()] != "").any():
            caption, levels = f"{board.title} by level. {board.judged}", board.in_order(by(rows, "level"))
            yield figures.forest(f"{board.name}-level", caption, levels, study.looks, board.title, True)
            cross = by(rows.assign(cross=rows.domain + ", " + rows.level), "cross")
            yield board.table("-domain-level", f"{board.title} by domain and level.", cross)
        if (rows.skills[rows.score.notna()] != "").any():
            skills = by(rows.assign(skills=rows.skills.str.split(";")).explode("skills"), "skills")
            caption = f"{board.title} by skill. A task counts for each of its skills."
            yield board.table("-skill", caption, skills)
            caption += f" The table has the intervals. {board.judged}"
            yield figures.heatmap(f"{board.name}-skill", caption, board.in_order(skills), board.title)
        yield from _breakdowns(board, "task")
    yield from _published(study, "video", "score (× 100)")


def images(study: Study) -> Parts:
    for board in study.track("procedure", images=True):
        yield leaderboard(board)
        yield from _breakdowns(board, "level", "task")
    yield from _published(study, "image", "success rate (%)")


def _published(study: Study, kind: str, title: str) -> Parts:
    if study.published:
        table = pd.read_csv(Path(__file__).with_name("vgi_bench_published.csv"), dtype=str)
        caption = (
            f"As published, not measured here: VGI-Bench's {kind} {title}, from He et al., arXiv 2608.19583. "
            "Its ground truth is withheld and its subset unpublished, so these do not compare with ours."
        )
        yield listing(f"published-{kind}", caption, table[table.pop("kind") == kind].dropna(axis=1))


def admission(study: Study) -> Parts:
    for board in study.track("procedure"):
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
        if records:
            caption = "At a task's easiest level, a model solves it with one strict success and fails it with none."
            yield listing(f"{board.name}-admission", f"{caption} {board.judged}", pd.DataFrame(records))
