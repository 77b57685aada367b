"""Differences between models, between variants, between checkpoints, and between one try and several."""

from functools import partial
from typing import Any

import pandas as pd

from kit.analysis.figures.curves import learning_curve, plot_learning
from kit.analysis.report.boards import NAMES, Board, named, score_table
from kit.analysis.report.sections.parts import Figure, Parts, Sources, folded
from kit.analysis.report.tables import Table, cell, estimates
from kit.analysis.results import JUDGE, SCRIPTED, passes
from kit.analysis.statistics.means import best_of_repeats, compare, compare_variants, means

MOST_PAIRS = 15  # more than this are shown as a grid


def _paired_cells(pair: dict[Any, Any], percent: bool, block: str, row: str) -> list[dict[str, str]]:
    corrected = pair["p_adjusted"]
    texts = {
        "Difference": cell({**pair, "mean": pair["difference"]}, percent),
        "Corrected p": "–" if corrected != corrected else f"{corrected:.3f}" if corrected >= 0.001 else "< 0.001",
        "Real": "yes" if pair["real"] else f"no: {pair['reason']}",
    }
    return [{"block": block, "row": row, "column": column, "text": text} for column, text in texts.items()]


def comparisons(sources: Sources) -> Parts:
    for board in (board for board in sources.main_boards if not board.is_broken and len(board.rows)):
        is_graded = board.track == "procedure" and not board.rows.score.dropna().isin([0, 1]).all()
        for value, title in [("score", board.title), *([("success", "Strict success (%)")] if is_graded else [])]:
            if len(pairs := compare(board.rows, value)):
                yield from _pairs(
                    board, pairs, title, f"{board.name}-comparisons{'-success' if value == 'success' else ''}"
                )


def _pairs(board: Board, pairs: pd.DataFrame, title: str, name: str) -> Parts:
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
        table = estimates(f"{name}-summary", f"{title}. {method}", summary)
        yield Table(table.name, table.caption, table.cells, table.data)
    records = [
        text
        for pair in shown.to_dict("records")
        for text in _paired_cells(pair, board.percent, "", f"{pair['a']} − {pair['b']}")
    ]
    table = estimates(name, f"{title}: every pair. {method}", pd.DataFrame(records), corner="Pair")
    yield Table(name, table.caption, table.cells, pairs, legend=table.legend, is_folded=is_long)


def variants(sources: Sources) -> Parts:
    if (pairs := compare_variants(sources.results)).empty:
        return
    names = named(sources.results)[NAMES].drop_duplicates()
    records = []
    for pair in pairs.merge(names).to_dict("records"):
        block = (
            f"{pair['track'].capitalize()}, {pair['method']} {pair['judge']}".strip()
            + f": {pair['variant_a']} − {pair['variant_b']}"
        )
        records += _paired_cells(pair, True, block, pair["row"])
    caption = (
        "Each variant against the first, in points, on the items that both have a score for, with Holm's correction."
    )
    table = estimates("variants", caption, pd.DataFrame(records).sort_values("block", kind="stable"))
    yield Table(table.name, caption, table.cells, pairs, legend=table.legend)
    yield from (
        folded(score_table(board))
        for board in sources.boards
        if all(board is not main for main in sources.main_boards) and len(board.rows)
    )


def best_of(sources: Sources) -> Parts:
    for board in sources.main_boards:
        rows = board.rows[board.rows.groupby("row")["repeat"].transform("max") > 0]
        if rows.empty:
            continue
        most = int(rows["repeat"].max()) + 1
        tries = sorted({*(k for k in (1, 2, 4, 8, 16, 32) if k < most), most})
        measures = {"pass@{}": rows.assign(score=passes(rows))}
        if not rows.score.dropna().isin([0, 1]).all():
            measures["Best of {}"] = rows
        parts = [
            means(best_of_repeats(own, k), NAMES).assign(column=name.format(k))
            for name, own in measures.items()
            for k in tries
        ]
        caption = (
            f"{board.track.capitalize()}: the chance that one of k clips passes, "
            "and the best score among k (× 100). n counts items."
        )
        yield board.table("-best-of", caption, *parts, percent=True)


def real_gains(board: Board) -> list[str]:
    """A sentence for each series."""
    if not has_curve(board):
        return []
    lines = []
    for series, curve in learning_curve(board.rows).groupby("series", sort=False):
        last, start = curve.iloc[-1], f"step {curve.step.iloc[0]:,.0f}"
        name = f"{series!s} (scripts, not a model)" if last.kind in SCRIPTED else str(series)
        if len(curve) > 1 and last.real_from == last.real_from:
            lines.append(
                f"In {board.track}, {name} gains {100 * last.gain:.1f} points over {start}, "
                f"and the gain is real from step {last.real_from:,.0f} on."
            )
        elif len(curve) > 1:
            lines.append(f"In {board.track}, {name} has no lasting real gain over {start}.")
    return lines


def has_curve(board: Board) -> bool:
    return (
        bool(((board.rows.series != "") & board.rows.step.notna() & board.rows.score.notna()).any())
        and not board.is_broken
    )


def learning(sources: Sources) -> Parts:
    for board in filter(has_curve, sources.main_boards):
        yield from real_gains(board)
        tables = []
        for by in (None, "task", "level"):
            if by and board.rows[by].nunique() < 2:
                continue
            caption = (
                f"{board.title} by step{f' and {by}' if by else ''}, with 95% bands. "
                "A filled mark is a real change from the first step."
            )
            yield Figure(
                f"{board.name}-learning{f'-{by}' if by else ''}",
                f"{caption} {board.judged}",
                partial(plot_learning, board.rows, by),
            )
            curve = learning_curve(board.rows, by).drop(columns=JUDGE)
            tables.append(
                curve.assign(
                    block=curve.series, row=curve[by] if by else "All", column=curve.step.map("Step {:,.0f}".format)
                )
            )
        data = pd.concat(tables)
        starts = data.drop_duplicates(["block", "row"])
        starts = starts[["block", "row"]].assign(
            column="Gain is real from", text=starts.real_from.map("{:,.0f}".format).replace("nan", "–")
        )
        data = pd.concat([data, starts]).sort_values("block", kind="stable")
        yield estimates(
            f"{board.name}-learning", f"{board.title} by step. {board.judged}", data, board.percent, "Items"
        )
