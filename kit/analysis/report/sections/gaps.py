"""What a model knows against what it shows: the gap, said against shown, the same scene in both tracks, and twins."""

from functools import partial
from typing import Any

import pandas as pd

from kit.analysis.figures.gap import draw_gap, gap_between
from kit.analysis.figures.plots import plot_said_shown, said_and_shown
from kit.analysis.report.scoreboards import LIKENESS, NAMES, Scoreboard, measure
from kit.analysis.report.sections.parts import Figure, Parts, Sources, pair_judged, pair_name
from kit.analysis.report.tables import Table, estimates, number
from kit.analysis.results import is_likeness, is_unread_answer, passes
from kit.analysis.statistics.comparisons import paired
from kit.analysis.statistics.means import ESTIMATE
from kit.store.columns import UNREAD


def gap(sources: Sources) -> Parts:
    for asked, rendered in sources.pairs:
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
            caption = "Both scores (× 100)."
            if not table.likeness_only.any():
                caption += " For the gap as a number, run control/frozen and control/oracle in prediction too."
        elif table.likeness_only.any():
            caption += f" It leaves out {table.likeness_only.max():,} items that are scored for likeness."
        if table.likeness_only.any():
            yield LIKENESS
        title = f"The Perception-Prediction Gap. A halo spans a model's 95% intervals. {judged}"
        yield Figure(name, title, sources.with_looks(draw_gap, table))
        texts = [
            record | {"column": column, "text": _estimate(record, part)}
            for record in table.to_dict("records")
            for column, part in columns.items()
        ]
        cells = estimates(name, "", pd.DataFrame(texts)).cells
        yield Table(name, f"{caption} {judged}", cells, table, legend="With each value: [95% interval].")


def _estimate(record: dict[Any, Any], part: str) -> str:
    mean, low, high = (number(record[part + end]) for end in ("", "_low", "_high"))
    return f"{mean}\n[{low}, {high}]" + ("" if part == "gap" else f"\nn={record[part + '_n']}")


def spoken_lead(rows: pd.DataFrame, said: pd.Series[Any], shown: pd.Series[Any]) -> pd.DataFrame:
    """For each model: how much more often it says the right answer than shows it, over the rows in both series."""
    lead = (said.astype(float) - shown.astype(float)).where(rows.score.notna())
    both = rows[[*NAMES, "group", "item"]].assign(lead=lead).loc[said.index.intersection(shown.index)]
    leads = [
        {**own.iloc[0][NAMES], **paired(own.groupby(["group", "item"]).lead.mean())}
        for _, own in both.groupby("row", sort=False)
    ]
    return pd.DataFrame(leads, columns=[*NAMES, *ESTIMATE, "p"])


def _said_against_shown(board: Scoreboard) -> list[pd.DataFrame]:
    rows, channels = board.generated, said_and_shown(board)
    said, shown = channels["Said right"], channels["Shown right"]
    channels["Said right, showed wrong"] = said & ~shown[said.index] & (rows.shown[said.index] != "")
    parts = [measure(rows, channels), spoken_lead(rows, said, shown).assign(column="Said minus shown")]
    if (is_unread := rows.shown == UNREAD).any():
        parts.append(measure(rows, {"Picture unread": is_unread}))
    return [part for part in parts if len(part)]


def misalignment(sources: Sources) -> Parts:
    for board in sources.track("perception"):
        rows = board.generated
        if ((rows.shown != "") | (rows.said != "")).any():
            left_out = " A picture that could not be read counts for neither." if (rows.shown == UNREAD).any() else ""
            if (rows.shown != UNREAD).any():
                caption = "What each clip says and what it shows, with 95% intervals. A silent model has one mark."
                draw = partial(plot_said_shown, board.rows)
                yield Figure(f"{board.name}-said-shown", f"{caption}{left_out} {board.judged}", draw)
            caption = f"Said against shown (%). Shown right is picture-only accuracy; the rest need sound.{left_out}"
            yield board.table("-said-shown", caption, *_said_against_shown(board))


def _right(board: Scoreboard) -> pd.DataFrame:
    """The board's rows with a scene or a twin. `right` is from the score where the judge does not give it."""
    rows = board.rows[((board.rows.scene != "") | (board.rows.twin != "")) & ~is_likeness(board.rows)]
    return rows.assign(right=rows.right.fillna(passes(rows)).where(rows.score.notna() & ~is_unread_answer(rows)))


def _rule(board: Scoreboard) -> str:
    if board.method == "motion":
        return "A future is right if it matches the true one, and better than it matches the twin's."
    return (
        f"A future is right if it {'reaches the true outcome' if board.method == 'outcome' else 'scores 0.5 or more'}."
    )


def scenes(sources: Sources) -> Parts:
    key = ["row", "scene", "repeat"]
    for asked, rendered in sources.pairs:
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
        pairs = pairs.assign(item=pairs.twin, status="", score=pairs.right.where(pairs.known == 2))
        shares = {"Both right": pairs.right == 2, "One right": pairs.right == 1, "Neither": pairs.right == 0}
        data = measure(pairs, shares)
        guess = (1 / rows.options).groupby(rows.twin).mean() if board.chance > 0 else pd.Series([0.5])
        chance = data.drop_duplicates("row")[NAMES].assign(column="Chance of both", text=number((guess**2).mean()))
        caption = f"Twin pairs in {board.track} (%). Replaying one ending for both twins gets one right at most."
        if board.track == "prediction":
            caption += f" {_rule(board)} Chance is a coin toss between the two futures."
        yield board.table("-twins", caption, data, chance, percent=True)
