"""What a model knows against what it shows: the gap, said against shown, the same scene in both tracks, and twins."""

from functools import partial
from itertools import product

import pandas as pd

from kit.analysis.figures.gap import draw_gap, gap_between
from kit.analysis.figures.plots import plot_said_shown, said_and_shown
from kit.analysis.report.boards import NAMES, Board, measure
from kit.analysis.report.sections.parts import Figure, Parts, Sources, pair_judged, pair_name
from kit.analysis.report.tables import Table, estimates, number
from kit.analysis.results import passes
from kit.analysis.statistics.means import paired


def gap(sources: Sources) -> Parts:
    for asked, rendered in product(sources.track("perception"), sources.track("prediction")):
        if (table := gap_between(asked, rendered)).empty:
            continue
        if table.is_broken.any():
            yield "There is no gap to show, as a judge is broken."
            continue
        name, judged = pair_name("gap", asked, rendered), pair_judged(asked, rendered)
        columns = {"Perception accuracy": "perception", "Prediction, rescaled": "rescaled", "Gap": "gap"}
        caption = (
            "The gap in points: prediction, rescaled so that control/frozen is 0 and control/oracle is 100, "
            "minus perception accuracy."
        )
        if table.rescaled.isna().all():
            columns = {"Perception accuracy": "perception", "Prediction": "prediction"}
            caption = (
                "Both scores (× 100). For the gap as a number, run control/frozen and control/oracle in prediction too."
            )
        yield Figure(
            name,
            f"The Perception-Prediction Gap. A halo spans a model's 95% intervals. {judged}",
            partial(draw_gap, table, sources.looks),
        )
        texts = [
            {
                **record,
                "column": column,
                "text": "{}\n[{}, {}]".format(*(number(record[part + end]) for end in ("", "_low", "_high"))),
            }
            for record in table.to_dict("records")
            for column, part in columns.items()
        ]
        cells = estimates(name, "", pd.DataFrame(texts)).cells
        yield Table(name, f"{caption} {judged}", cells, table, legend="With each value: [95% interval].")


def said_against_shown(board: Board) -> pd.DataFrame:
    rows, channels = board.generated, said_and_shown(board)
    said, shown = channels["Said right"], channels["Shown right"]
    heard = rows.loc[said.index]
    split = {"Said right, showed wrong": said & ~shown[said.index] & (heard.shown != "")}
    heard = heard.assign(lead=(said.astype(float) - shown[said.index]).where(heard.score.notna()))
    leads = [
        {**own.iloc[0][NAMES], **paired(own.groupby(["group", "item"]).lead.mean()), "column": "Said minus shown"}
        for _, own in heard.groupby("row", sort=False)
    ]
    return pd.concat([measure(rows, channels | split), pd.DataFrame(leads)])


def misalignment(sources: Sources) -> Parts:
    for board in sources.track("perception"):
        if (board.generated.shown + board.generated.said != "").any() and (board.generated.shown != "unread").any():
            caption = (
                "What each clip says and what it shows, with 95% intervals. "
                f"A silent model has one mark. {board.judged}"
            )
            yield Figure(f"{board.name}-said-shown", caption, partial(plot_said_shown, board.rows))
            caption = "Said against shown (%). Shown right is picture-only accuracy; the rest need sound."
            yield board.table("-said-shown", caption, said_against_shown(board))


def _right(board: Board) -> pd.DataFrame:
    """The board's rows, with `right` from the score where the judge does not give it."""
    rows = board.rows
    return rows.assign(right=rows.right.fillna(passes(rows)).where(rows.score.notna()))


def _rule(board: Board) -> str:
    if board.method == "motion":
        return "A future is right if it matches the true one, and better than it matches the twin's."
    return (
        "A future is right if it reaches the true outcome."
        if board.method == "outcome"
        else "A future is right if it scores 0.5 or more."
    )


def scenes(sources: Sources) -> Parts:
    key = ["row", "scene", "repeat"]
    for asked, rendered in product(sources.track("perception"), sources.track("prediction")):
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


def twins(sources: Sources) -> Parts:
    for board in sources.track("perception") + sources.track("prediction"):
        rows = _right(board).query("twin != ''")
        pairs = rows.groupby([*NAMES, "twin", "repeat"], sort=False, as_index=False).agg(
            size=("item", "size"), known=("right", "count"), right=("right", "sum"), group=("group", "first")
        )
        if (pairs := pairs[pairs["size"] == 2]).empty:
            continue
        pairs = pairs.assign(item=pairs.twin, score=pairs.right.where(pairs.known == 2))
        shares = {"Both right": pairs.right == 2, "One right": pairs.right == 1, "Neither": pairs.right == 0}
        data = measure(pairs, shares)
        guess = (1 / rows.options).groupby(rows.twin).mean() if board.track == "perception" else pd.Series([0.5])
        chance = data.drop_duplicates("row")[NAMES].assign(column="Chance of both", text=number((guess**2).mean()))
        caption = f"Twin pairs in {board.track} (%). Replaying one ending for both twins gets one right at most."
        if board.track == "prediction":
            caption += f" {_rule(board)} Chance is a coin toss between the two futures."
        yield board.table("-twins", caption, data, chance, percent=True)
