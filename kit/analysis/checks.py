"""The report's sections on how far to trust a score: comparisons, audits, leaks, labels, scenes and twins."""

from itertools import combinations, pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis import figures
from kit.analysis.boards import (
    NAMES,
    Board,
    Study,
    audit_errors,
    average,
    judge_name,
    measure,
    pair_judged,
    pair_name,
)
from kit.analysis.labels import alignment, labels_needed
from kit.analysis.results import CLIP, JUDGE, SCRIPTED, passes
from kit.analysis.scores import Parts
from kit.analysis.statistics import compare, item_scores, means, paired, with_coverage
from kit.analysis.tables import Table, cell, estimates, number


def comparisons(study: Study) -> Parts:
    for board in study.boards:
        if (pairs := compare(board.rows)).empty:
            continue
        names = board.rows.drop_duplicates("row").set_index(["model", "setting"]).row
        neighbours, records = {frozenset(pair) for pair in pairwise(names.index)}, []
        for pair in pairs.to_dict("records"):
            a, b = ((pair[f"model_{side}"], pair[f"setting_{side}"]) for side in "ab")
            if frozenset([a, b]) in neighbours:
                texts = {
                    "Difference": cell({**pair, "mean": pair["difference"]}, board.percent),
                    "Corrected p": f"{pair['p_adjusted']:.3f}" if pair["p_adjusted"] >= 0.001 else "< 0.001",
                    "Real": "yes" if pair["real"] else "no",
                }
                row = {"block": "", "row": f"{names[a]} − {names[b]}", "place": names.index.get_loc(a)}
                records += [{**row, "column": column, "text": text} for column, text in texts.items()]
        caption = (
            f"{board.title}: each model against the next, on the items they share. p has Holm's correction "
            f"for all pairs of models of one kind, which the CSV lists. {board.judged}"
        )
        shown = pd.DataFrame(records).sort_values("place", kind="stable")
        table = estimates(f"{board.name}-comparisons", caption, shown, corner="Pair")
        yield Table(table.name, table.caption, table.cells, pairs)


def audit(study: Study) -> Parts:
    rows = study.audit.assign(block=study.audit.track.str.title())
    rows["row"] = [judge_name(*judge) for judge in zip(rows.method, rows.judge, strict=True)]
    if len(rows):
        twice = rows[rows.groupby(JUDGE).score_again.transform("count") > 0]
        flips = {"Flips when asked again": (passes(twice) - passes(twice, "score_again")).abs()}
        caption = "How often each judge gets a scripted clip of known verdict wrong (%)."
        yield estimates("audit", caption, measure(rows, audit_errors(rows) | flips, ["block", "row"]), corner="Judge")
    for track, own in rows.groupby("track", sort=False):
        values = {}
        for judge, judged in own.groupby("row", sort=False):
            values[f"Passed by {judge}"] = passes(judged)
            if track == "prediction":
                values[f"Mean score from {judge}"] = judged.score
        own = own.assign(
            block=own.expected.map({1: "Should pass", 0: "Should fail"}).fillna("No known verdict"),
            row=own.model,
        )
        data = measure(own, values, ["block", "row"]).sort_values("block", kind="stable")
        yield estimates(f"audit-{track}", f"Which scripted {track} clips pass (%).", data, corner="Clip")
    records = []
    for source, table in (("the audit's clips", study.audit), ("the study's clips", study.results)):
        for track, own in table[table.kind != "baseline"].groupby("track", sort=False):
            judges = {judge_name(*map(str, key)): part for key, part in own.groupby(["method", "judge"], sort=False)}
            for (first, a), (second, b) in combinations(judges.items(), 2):
                pairs = a.merge(b[[*CLIP, "score"]].rename(columns={"score": "label"}), on=CLIP)
                records += _agreement(pairs, f"{str(track).title()}, on {source}", f"{first} against {second}")
    if records:
        shown = pd.DataFrame(records).query("column not in ('Sensitivity', 'Specificity')")
        yield estimates("judge-agreement", "Agreement between two judges (× 100).", shown, corner="Judges")
    if rows.empty and records:
        yield "No judge has been audited. The audit notebook, or `audit: 10` in the study, does that."


def _agreement(pairs: pd.DataFrame, block: str, row: str) -> list[dict[str, Any]]:
    known = pairs.dropna(subset=["score", "label"])
    records = []
    for name, (estimate, n) in (alignment(known) if len(known) else {}).items():
        total = n if name in ("Sensitivity", "Specificity") else len(pairs)
        record = with_coverage(estimate, n, total, least=0 if name == "Agreement" else np.nan)
        records.append({"block": block, "row": row, "column": name, **record})
    return records


def leaks(study: Study) -> Parts:
    for board in study.boards:
        if board.leaks.empty:
            continue
        scores, records = item_scores(pd.concat([board.rows, board.leaks])), []
        blind = measure(board.leaks, {"Without looking": board.leaks.score}).drop(columns="column")
        for leak in blind.to_dict("records"):
            usual = board.rows[board.rows.model == leak["model"]]
            if usual.empty:
                records.append({**leak, "column": "Without looking"})
            for own in measure(usual, {"As usual": usual.score}).to_dict("records"):
                names: dict[Any, Any] = {name: own[name] for name in NAMES}
                gain = paired(scores[own["model"], own["setting"]] - scores[leak["model"], leak["setting"]])
                records += [{**leak, **names, "column": "Without looking"}, own]
                records.append({**names, **gain, "column": "Gained by looking"})
        caption = f"{board.title} with no video or a blank picture, and the paired difference."
        chance = f" Chance is {number(board.chance)}%." if board.chance > 0 else ""
        yield board.table("-leaks", caption + chance, pd.DataFrame(records))


def humans(study: Study) -> Parts:
    labels = study.labels[study.labels.state == "matched"]
    for state, why in (
        ("lapsed", "their clips were replaced"),
        ("unmatched", "no result has their model and item"),
    ):
        if len(left := study.labels[study.labels.state == state]):
            example = f"{left.model.iloc[0]}, {left['item'].iloc[0]}"
            yield f"Labels left out because {why}: {len(left)}, such as {example}."
    for board in study.boards:
        rows, records = pd.concat([board.rows, board.leaks]), []
        for sample, own in labels.groupby("sample"):
            pairs = rows.merge(own.groupby(CLIP, as_index=False).label.mean(), on=CLIP)
            row = "Random sample" if sample == "random" else "Labels not drawn at random"
            records += _agreement(pairs, "Judge against raters", row)
        rated = rows[[*CLIP, "group"]].merge(labels.groupby([*CLIP, "rater"], as_index=False).label.mean(), on=CLIP)
        pairs = rated.merge(rated.rename(columns={"label": "score"}), on=[*CLIP, "group"]).query("rater_x < rater_y")
        between = _agreement(pairs, "Between raters", "Pairs of raters")
        records += [record for record in between if record["column"] not in ("Sensitivity", "Specificity")]
        if records:
            table, name = pd.DataFrame(records), f"{board.name}-alignment"
            caption = f"Human alignment in {board.track} (× 100), with labels as the truth. {board.judged}"
            yield estimates(name, caption, table, corner="Labels")
            rates = table[table["column"].isin(["Agreement", "Sensitivity", "Specificity"])]
            yield figures.forest(
                name,
                f"Human alignment in {board.track}. {board.judged}",
                rates,
                {},
                "Share of clips (%)",
                True,
            )
        yield from _corrected(study, board, labels[labels["sample"] == "random"])


def _corrected(study: Study, board: Board, drawn: pd.DataFrame) -> Parts:
    rows = board.rows.merge(drawn.groupby(CLIP, as_index=False).label.mean(), how="left", on=CLIP)
    corrected = means(rows, NAMES, corrected=True).query("labels > 0").assign(column="Corrected by labels")
    if corrected.empty:
        return
    ranked = corrected[~corrected.kind.isin(SCRIPTED)].sort_values("mean", ascending=False).to_dict("records")
    needed = []
    for first, second in pairwise(ranked):
        more = labels_needed(first, second)
        text = "more than there are clips" if more == np.inf else f"about {more:.0f}" if more else "none"
        needed.append({name: first[name] for name in NAMES} | {"text": f"{text}\nfrom {second['row']}"})
    judged = average(board).drop(columns="best").assign(column="Judge alone")
    both = pd.concat([judged[judged.row.isin(corrected.row)], corrected])
    counts = corrected[NAMES].assign(column="Labels", text=corrected.labels.astype(str))
    more_labels = pd.DataFrame(needed).assign(column="More labels to separate it")
    caption = f"{board.title}, corrected by prediction-powered inference from the random sample of labels."
    yield board.table("-corrected", caption, both, counts, more_labels)
    yield figures.forest(f"{board.name}-corrected", caption, both, study.looks, board.title, board.percent)


def _right(board: Board) -> pd.DataFrame:
    """The board's rows, with `right` from the score where the judge does not give it."""
    rows = board.rows
    return rows.assign(right=rows.right.fillna(passes(rows)).where(rows.score.notna()))


def _rule(board: Board) -> str:
    if board.method == "motion":
        return "A future is right if it matches the true one, and better than it matches the twin's."
    return "A future is right if it scores 0.5 or more."


def scenes(study: Study) -> Parts:
    key = ["row", "scene", "repeat"]
    for asked, rendered in product(study.track("perception"), study.track("prediction")):
        futures = _right(rendered).query("scene != ''")[[*key, "right"]]
        rows = _right(asked).merge(futures, on=key, suffixes=("", "_future"))
        if len(rows):
            rows["score"] = rows.right * rows.right_future
            names = {
                (1, 1): "Both right",
                (1, 0): "Only answered right",
                (0, 1): "Only rendered right",
                (0, 0): "Neither",
            }
            data = measure(rows, {name: (rows.right == a) & (rows.right_future == b) for (a, b), name in names.items()})
            caption = f"The same scene, asked about and continued (% of scenes). {_rule(rendered)}"
            yield estimates(pair_name("scenes", asked, rendered), f"{caption} {pair_judged(asked, rendered)}", data)


def twins(study: Study) -> Parts:
    for board in study.track("perception") + study.track("prediction"):
        rows = _right(board).query("twin != ''")
        pairs = rows.groupby([*NAMES, "twin", "repeat"], sort=False, as_index=False).agg(
            size=("item", "size"), known=("right", "count"), right=("right", "sum"), group=("group", "first")
        )
        if (pairs := pairs[pairs["size"] == 2]).empty:
            continue
        pairs = pairs.assign(score=pairs.right.where(pairs.known == 2))
        shares = {"Both right": pairs.right == 2, "One right": pairs.right == 1, "Neither": pairs.right == 0}
        data = measure(pairs, shares)
        guess = (1 / rows.options).groupby(rows.twin).mean() if board.track == "perception" else pd.Series([0.5])
        chance = data.drop_duplicates("row")[NAMES].assign(column="Chance of both", text=number((guess**2).mean()))
        caption = f"Twin pairs in {board.track} (%). Replaying one ending for both twins gets one right at most."
        if board.track == "prediction":
            caption += f" {_rule(board)} Chance is a coin toss between the two futures."
        yield board.table("-twins", caption, data, chance, percent=True)
