"""Differences between models, between variants, between checkpoints, and between one try and several."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from kit.analysis.figures.curves import learning_curve, plot_learning
from kit.analysis.report.scoreboards import NAMES, Scoreboard, model_names, score_table
from kit.analysis.report.sections.parts import Figure, Parts, Sources, folded
from kit.analysis.report.tables import Table, cell, estimates
from kit.analysis.results import JUDGE, SCRIPTED, is_likeness, passes
from kit.analysis.statistics.comparisons import compare, compare_variants
from kit.analysis.statistics.means import best_of_means

MOST_PAIRS = 15  # more than this are shown as a grid
NEEDED = "“Items needed”, in all, would find a difference like the one seen 4 times in 5."


def _paired_cells(pair: dict[Any, Any], percent: bool, block: str, row: str) -> list[dict[str, str]]:
    corrected = pair["p_adjusted"]
    texts = {
        "Difference": cell({**pair, "mean": pair["difference"]}, percent),
        "Corrected p": "–" if corrected != corrected else f"{corrected:.3f}" if corrected >= 0.001 else "< 0.001",
        "Real": "yes" if pair["real"] else f"no: {pair['reason']}",
        "Items needed": f"{pair['items_needed']:,.0f}" if pair["items_needed"] < 1e6 and not pair["real"] else "–",
    }
    return [{"block": block, "row": row, "column": column, "text": text} for column, text in texts.items()]


def comparisons(sources: Sources) -> Parts:
    for board in (board for board in sources.main_boards if not board.is_broken and len(board.rows)):
        measures = [("score", board.title, "")]
        if board.has_strict_success and not board.rows.score.dropna().isin([0, 1]).all():
            measures.append(("success", "Strict success (%)", "-success"))
        for value, title, suffix in measures:
            if len(pairs := compare(board.rows, value)):
                yield from _pairs(board, pairs, title, f"{board.name}-comparisons{suffix}")


def _pairs(board: Scoreboard, pairs: pd.DataFrame, title: str, name: str) -> Parts:
    standings = board.standings.set_index(["model", "setting"])
    a, b = (
        [standings.row[key] for key in zip(pairs[f"model_{side}"], pairs[f"setting_{side}"], strict=True)]
        for side in "ab"
    )
    places = pd.Index(standings.row)
    shown = pairs.assign(
        a=a, b=b, first=places.get_indexer(pd.Index(a)), second=places.get_indexer(pd.Index(b))
    ).sort_values(["first", "second"])
    method = f"Pairs are compared on the items that both have a score for, with Holm's correction. {board.judged}"
    if is_long := len(pairs) > MOST_PAIRS:
        ahead = shown[shown["real"]].groupby("a", sort=False).b.agg(", ".join)
        summary = standings[standings.row.isin([*a, *b])][["block", "row"]]
        summary = summary.assign(column="Really ahead of", text=[ahead.get(row, "none") for row in summary.row])
        yield replace(estimates(f"{name}-summary", f"{title}. {method}", summary), legend="")
    records = [
        text
        for pair in shown.to_dict("records")
        for text in _paired_cells(pair, board.percent, "", f"{pair['a']} − {pair['b']}")
    ]
    table = estimates(name, f"{title}: every pair. {NEEDED} {method}", pd.DataFrame(records), corner="Pair")
    yield replace(table, data=pairs, is_folded=is_long)


def variants(sources: Sources) -> Parts:
    if sources.results.variant.nunique() > 1 and len(pairs := compare_variants(sources.trusted)):
        yield _variants_table(sources, pairs)
    for board in sources.boards:
        if all(board is not main for main in sources.main_boards) and len(board.rows):
            yield folded(score_table(board))


def _variants_table(sources: Sources, pairs: pd.DataFrame) -> Table:
    records = []
    for pair in pairs.merge(model_names(sources.results)).to_dict("records"):
        judge = f"{pair['track'].capitalize()}, {pair['method']} {pair['judge']}".strip()
        records += _paired_cells(pair, True, f"{judge}: {pair['variant_a']} − {pair['variant_b']}", pair["row"])
    caption = "Each variant against the first, in points, on the items that both have a score for"
    cells = pd.DataFrame(records).sort_values("block", kind="stable")
    return replace(estimates("variants", f"{caption}, with Holm's correction. {NEEDED}", cells), data=pairs)


def best_of(sources: Sources) -> Parts:
    for board in sources.main_boards:
        rows = board.rows[board.rows.groupby("row")["repeat"].transform("max") > 0]
        if rows.empty:
            continue
        most = int(rows["repeat"].max()) + 1
        tries = sorted({*(k for k in (1, 2, 4, 8, 16, 32) if k < most), most})
        measures = {"pass@{}": rows.assign(score=passes(rows))[~is_likeness(rows)]}
        if not rows.score.dropna().isin([0, 1]).all() or is_likeness(rows).any():
            measures["Best of {}"] = rows
        parts = [
            best_of_means(own, NAMES, k).assign(column=name.format(k))
            for name, own in measures.items()
            for k in tries
            if own.score.notna().any() and k <= own.groupby(["row", "item"]).size().max()
        ]
        caption = (
            f"{board.track.capitalize()}: the chance that one of k clips passes, and the best score among k (× 100). "
            "n counts items. One with fewer than k scored clips gives the best of those, if k were asked for."
        )
        if parts:
            yield board.table("-best-of", caption, *parts, percent=True)


def real_gains(sources: Sources, board: Scoreboard) -> list[str]:
    """A sentence for each series."""
    if not has_curve(board):
        return []
    lines, place = [], sources.place(board)
    for series, curve in learning_curve(board.rows).groupby("series", sort=False):
        if (tested := curve[curve.gain.notna()]).empty:
            continue
        last, start = tested.iloc[-1], f"step {curve.step[curve.n > 0].iloc[0]:,.12g}"
        name = f"{series!s} (scripts, not a model)" if last.kind in SCRIPTED else str(series)
        if last.real_from == last.real_from:
            lines.append(
                f"In {place}, {name} gains {100 * last.gain:.1f} points from {start} to step {last.step:,.12g}, "
                f"and the gain is real from step {last.real_from:,.12g} on."
            )
        else:
            lines.append(f"In {place}, {name} has no lasting real gain over {start}.")
    return lines


def has_curve(board: Scoreboard) -> bool:
    is_checkpoint = (board.rows.series != "") & board.rows.step.notna()
    return bool(board.rows.score[is_checkpoint].notna().any()) and not board.is_broken


def learning(sources: Sources) -> Parts:
    for board in filter(has_curve, sources.main_boards):
        yield from real_gains(sources, board)
        tables = []
        for by in (None, "task", "level"):
            if by and board.rows[by].nunique() < 2:
                continue
            caption = (
                f"{board.title} by step{f' and {by}' if by else ''}, with 95% bands. "
                "A filled mark is a real change from the first step."
            )
            name = f"{board.name}-learning" + (f"-{by}" if by else "")
            yield Figure(name, f"{caption} {board.judged}", partial(plot_learning, board.rows, by))
            curve = learning_curve(board.rows, by).drop(columns=JUDGE)
            steps = curve.step.map("Step {:,.12g}".format)
            row = f"{by.capitalize()} " + curve[by] if by else "All"
            tables.append(curve.assign(block=curve.series, row=row, column=steps))
        data = pd.concat(tables)
        starts = data.drop_duplicates(["block", "row"])
        starts = starts[["block", "row"]].assign(
            column="Gain is real from", text=starts.real_from.map("{:,.12g}".format).replace("nan", "–")
        )
        data = pd.concat([data, starts]).sort_values("block", kind="stable")
        yield estimates(
            f"{board.name}-learning", f"{board.title} by step. {board.judged}", data, board.percent, "Items"
        )
