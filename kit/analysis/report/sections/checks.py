"""How far to trust the judge: its audit, leak checks, and people's labels."""

from functools import partial
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.figures.plots import plot_estimates
from kit.analysis.labels.sampling import with_random_labels
from kit.analysis.report.scoreboards import NAMES, Scoreboard, audit_errors, judge_name, measure
from kit.analysis.report.sections.parts import Figure, Parts, Sources, folded
from kit.analysis.report.tables import estimates, number
from kit.analysis.results import CLIP, JUDGE, SCRIPTED, UNSCORED, passes, problems
from kit.analysis.statistics.agreement import alignment, labels_needed
from kit.analysis.statistics.comparisons import paired
from kit.analysis.statistics.means import ESTIMATE, item_scores, means, with_coverage
from kit.common.notices import some

_NEED_A_TRUTH = ("Sensitivity", "Specificity")  # so they mean nothing between two judges or two raters


def audit(sources: Sources) -> Parts:
    rows = sources.audit.assign(block=sources.audit.track.str.title())
    rows["row"] = [judge_name(*judge) for judge in zip(rows.method, rows.judge, strict=True)]
    if len(rows):
        twice = rows[rows.groupby(JUDGE).score_again.transform("count") > 0]
        flips = {"Flips when asked again": (passes(twice) - passes(twice, "score_again")).abs()}
        caption = "How often each judge gets a scripted clip of known verdict wrong (%)."
        if (rows.status == "unreadable").any():
            caption += " These rates leave out the unreadable items, which are the ones that it finds hardest."
        yield estimates("audit", caption, measure(rows, audit_errors(rows) | flips, ["block", "row"]), corner="Judge")
        for line in problems(rows.assign(row=rows.row + " in " + rows.track), UNSCORED, by="row"):
            yield f"No verdict from {line[:400]}"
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
        yield folded(estimates(f"audit-{track}", f"Which scripted {track} clips pass (%).", data, corner="Clip"))
    records = []
    for source, table in (("the audit's clips", sources.audit), ("the study's clips", sources.results)):
        kept = table.columns.intersection([*CLIP, *JUDGE, "group", "score", "likeness_only", "expected"])
        for track, own in table.loc[table.kind != "baseline", kept].groupby("track", sort=False):
            judges = {judge_name(*map(str, key)): part for key, part in own.groupby(["method", "judge"], sort=False)}
            for (first, a), (second, b) in combinations(judges.items(), 2):
                other = b[CLIP].assign(label=b.score, other_likeness=b.likeness_only)
                pairs = a.merge(other, on=CLIP)
                pairs["likeness_only"] = pairs.likeness_only.fillna(pairs.other_likeness)
                records += _agreement(pairs, f"{str(track).title()}, on {source}", f"{first} against {second}")
    if records:
        shown = pd.DataFrame([record for record in records if record["column"] not in _NEED_A_TRUTH])
        yield estimates("judge-agreement", "Agreement between two judges (× 100).", shown, corner="Judges")
    if rows.empty and records:
        yield "No judge has been audited. The audit notebook, or `audit: 10` in the study, does that."


def _agreement(pairs: pd.DataFrame, block: str, row: str) -> list[dict[str, Any]]:
    known = pairs.dropna(subset=["score", "label"])
    records = []
    for name, (estimate, n) in (alignment(known) if len(known) else {}).items():
        total = n if name in _NEED_A_TRUTH else len(pairs)
        record = with_coverage(estimate, n, total, least=0 if name == "Agreement" else np.nan)
        records.append({"block": block, "row": row, "column": name, **record})
    return records


def leaks(sources: Sources) -> Parts:
    for board in sources.main_boards:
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


def humans(sources: Sources) -> Parts:
    labels = sources.labels[(sources.labels.state == "matched") & sources.labels.label.notna()]
    for state, why in (
        ("lapsed", "their clips were replaced"),
        ("unmatched", "no result has their model and item"),
        ("ambiguous", "they could mean two clips. In place of `repeat`, give `clip_number`, which counts from 1"),
    ):
        if len(left := sources.labels[sources.labels.state == state]):
            example = f"{left.model.iloc[0]}, {left['item'].iloc[0]}"
            yield f"Labels left out ({len(left):,}, such as {example}), because {why}."
    if labels.empty:
        return
    for board in sources.boards:
        rows, records = pd.concat([board.rows, board.leaks]), []
        for sample, own in labels.groupby("sample"):
            # Under a pass mark of 1, a mean would let one rater outvote the rest.
            pairs = rows.merge(own.groupby(CLIP, as_index=False).label.median(), on=CLIP)
            row = "Random sample" if sample == "random" else "Labels not drawn at random"
            records += _agreement(pairs, "Judge against raters", row)
        rated = rows[[*CLIP, "group"]].merge(labels.groupby([*CLIP, "rater"], as_index=False).label.mean(), on=CLIP)
        pairs = rated.merge(rated.rename(columns={"label": "score"}), on=[*CLIP, "group"]).query("rater_x < rater_y")
        between = _agreement(pairs, "Between raters", "Pairs of raters")
        records += [record for record in between if record["column"] not in _NEED_A_TRUTH]
        if records:
            table, name = pd.DataFrame(records), f"{board.name}-alignment"
            caption = f"Human alignment in {board.track} (× 100), with labels as the truth. {board.judged}"
            yield estimates(name, caption, table, corner="Labels")
            rates = table[table["column"].isin(["Agreement", "Sensitivity", "Specificity"])]
            if len(rates):
                caption = f"Human alignment in {board.track}. {board.judged}"
                yield Figure(name, caption, partial(plot_estimates, rates, "Share of clips (%)"), True)
        yield from _corrected(sources, board)


def _corrected(sources: Sources, board: Scoreboard) -> Parts:
    corrected, unused = corrected_means(sources, board)
    if unused:
        yield f"{board.title}: {unused}"
    if (corrected := corrected[corrected.labels > 0].assign(column="Corrected by labels")).empty:
        return
    ranked = corrected[~corrected.kind.isin(SCRIPTED)].sort_values("mean", ascending=False).to_dict("records")
    needed = []
    for first, second in pairwise(ranked):
        more = labels_needed(first, second)
        text = "more than there are clips" if more == np.inf else f"about {more:.0f}" if more else "none"
        needed.append({name: first[name] for name in NAMES} | {"text": f"{text}\nfrom {second['row']}"})
    judged = board.standings[[*NAMES, *ESTIMATE]].assign(column="Judge alone")
    both = pd.concat([judged[judged.row.isin(corrected.row)], corrected])
    counts = corrected[NAMES].assign(column="Labels", text=corrected.labels.astype(str))
    more_labels = pd.DataFrame(needed).assign(column="More labels to separate it")
    caption = f"{board.title}, corrected by prediction-powered inference from the random sample of labels."
    yield board.table("-corrected", caption, both, counts, more_labels)
    draw = partial(plot_estimates, board.in_order(both), board.title, percent=board.percent)
    yield Figure(f"{board.name}-corrected", caption, draw)


def corrected_means(sources: Sources, board: Scoreboard) -> tuple[pd.DataFrame, str]:
    """With a sentence on the models whose random labels do not all count, if there are any."""
    rows = with_random_labels(board.rows, sources.labels.drop(columns="state"))
    corrected = means(rows, NAMES, corrected=True)
    drawn = rows[rows.score.notna()].groupby("row").label.count()
    unused = (drawn - corrected.set_index("row").labels).loc[lambda counts: counts > 0]
    if unused.empty:
        return corrected, ""
    return corrected, (
        f"{unused.sum():,.0f} random labels for {some(list(unused.index), 3)} correct nothing yet. "
        "They were drawn before all the clips were scored, so they say nothing about the later clips. "
        "The annotate notebook tops the sample up."
    )
