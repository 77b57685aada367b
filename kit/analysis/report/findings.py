"""The report's opening: what the numbers say, and what undermines them, in plain sentences."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import pandas as pd

from kit.analysis.figures.gap import gap_between
from kit.analysis.figures.plots import NO_CAUSE, cause_counts, is_heard
from kit.analysis.report.scoreboards import (
    LIKENESS,
    REWRITES,
    Scoreboard,
    audit_counts,
    audit_errors,
    judge_name,
    model_names,
)
from kit.analysis.report.sections.checks import corrected_means
from kit.analysis.report.sections.differences import real_gains
from kit.analysis.report.sections.gaps import spoken_lead
from kit.analysis.report.sections.parts import Sources
from kit.analysis.report.tables import number
from kit.analysis.results import JUDGE, SCRIPTED, is_likeness, is_unread_answer, passes
from kit.analysis.statistics.comparisons import OVERTURNED, compare_variants
from kit.analysis.statistics.leaderboards import TOO_FEW, shared_pairs
from kit.common.notices import counted, some
from kit.store.columns import UNREAD
from kit.tracks import ROUTE_NOT_JUDGED, TRACKS

_KINDS = {"video": "generator", "image": "image model", "baseline": "VLM"}


def alarms(sources: Sources) -> list[str]:
    """What makes a board's scores worthless."""
    broken = ((board.track, judge_name(board.method, board.judge)) for board in sources.boards if board.is_broken)
    return [
        f"The {track} judge ({judge}) is broken: it scores control/oracle and control/frozen alike. "
        "Its scores say nothing about the models, so none is ranked."
        for track, judge in dict.fromkeys(broken)
    ]


def findings(sources: Sources) -> list[str]:
    if sources.results.score.isna().all():
        return ["No result has a score yet."]
    boards = [board for board in sources.main_boards if board.rows.score.notna().any() and not board.is_broken]
    lines = [
        line
        for board in boards
        for line in (*_leaders(sources, board), *_successes(board), *real_gains(sources, board))
    ]
    lines += [*_gap(sources), *_said_and_shown(sources), *_causes(sources, boards), *_variants(sources)]
    if sources.results.kind.isin([*SCRIPTED, "baseline"]).all():
        controls = "Its controls are scripts, which show what a right and an empty answer score."
        lines.insert(0, f"This study has no generator. {controls}")
    return lines


def _score(board: Scoreboard, value: float) -> str:
    return number(value, board.percent) + ("%" if "%" in board.title else "")


def _leaders(sources: Sources, board: Scoreboard) -> Iterator[str]:
    place = f"In {sources.place(board)}"
    if board.method in ROUTE_NOT_JUDGED:
        place += " (route not judged)"
    if is_likeness(board.rows).any():
        place += " (by likeness, not by right or wrong)"
    compared = board.standings[board.standings.shared_mean.notna()]
    compared = compared[compared.kind != "baseline"] if (compared.kind != "baseline").any() else compared
    for kind, own in compared.groupby("kind", sort=False):
        has_unranked = (board.standings.is_apart & (board.standings.n > 0) & (board.standings.kind == kind)).any()
        among = " among the models that can be ranked," if has_unranked and len(own) > 1 else ""
        yield f"{place},{among} {_leader(board, own)}."
    # Models that are set apart may still share items with each other.
    if len(apart := board.standings.row[board.standings.is_apart]) > 1:
        rest = replace(board, rows=board.rows[board.rows.row.isin(apart)])
        for _, own in rest.standings.dropna(subset="shared_mean").groupby("kind", sort=False):
            if len(own) > 1:
                yield f"{place}, among the unranked {some(own.row.tolist(), 3)}: {_leader(rest, own)}."


def _leader(board: Scoreboard, standings: pd.DataFrame) -> str:
    own = standings.sort_values("shared_mean", ascending=False, kind="stable")
    first, rivals = own.iloc[0], own.iloc[1:]
    what, top = _KINDS.get(first.kind, "model"), _score(board, first.shared_mean)
    if rivals.empty:
        low, high = (_score(board, first[name]) for name in ("low", "high"))
        return f"the {what} {first.row} scores {top} (95% interval {low} to {high})"
    shared = f"on {counted(int(first.shared_items), 'shared item')}"
    tied = own.row[own.shared_mean > first.shared_mean - 1e-9].tolist()
    if len(tied) == len(own):
        return f"no {what} leads: {some(tied, 3)} each score {top} {shared}"
    if len(tied) > 1:
        return f"{some(tied, 3)} share the highest score, {top} {shared}"
    pairs = shared_pairs(board.rows, list(zip(own.model, own.setting, strict=True)))
    pairs = pairs[(pairs.model_a == first.model) & (pairs.setting_a == first.setting) & ~pairs["real"]]
    close = rivals.merge(pairs, left_on=["model", "setting"], right_on=["model_b", "setting_b"])
    scores = f"{top} against {_score(board, rivals.shared_mean.iloc[0])} for {rivals.row.iloc[0]}, {shared}"
    if close.empty:
        return f"{first.row} is the best {what} ({scores}), and its lead is real"
    why = f"there are {TOO_FEW} it from" if first.note == TOO_FEW else "it is not really ahead of"
    if (close.reason == OVERTURNED).all():
        why = "answers that could not be read could overturn its lead over"
    return f"{first.row} is the highest-scoring {what} ({scores}), but {why} {some(close.row.tolist(), 3)}"


def _successes(board: Scoreboard) -> Iterator[str]:
    """VGI-Bench's score takes only a part for a broken rule, so a model that always cheats can score high."""
    rates = board.successes.reindex(board.standings.row[~board.standings.kind.isin(SCRIPTED)]).dropna()
    if named := [f"{row} ({rate:.0%})" for row, rate in rates.items()]:
        yield f"Strict success, the share of clips that reach the goal and break no rule: {some(named, 3)}."


def _causes(sources: Sources, boards: list[Scoreboard]) -> Iterator[str]:
    commonest: dict[str, str] = {}
    for board in boards:
        models = board.standings.row[~board.standings.kind.isin([*SCRIPTED, "baseline"])]
        counts = cause_counts(board).reindex(models).sum().drop(NO_CAUSE, errors="ignore")
        if counts.sum():
            tied = " or ".join(f"“{cause}”" for cause in counts.index[counts == counts.max()])
            share = f"{counts.max():,.0f} of {counts.sum():,.0f} failures"
            commonest.setdefault(board.track, f"{tied} in {sources.place(board)} ({share})")
    if commonest:
        yield f"The commonest cause of failure is {'; '.join(commonest.values())}."


def _by_points(leads: pd.Series[float]) -> str:
    largest = leads.abs().sort_values(ascending=False)
    return some([f"{row} (by {100 * lead:.0f} points)" for row, lead in largest.items()], 3)


def _sides(leads: pd.DataFrame, above: str, below: str, neither: str, what: str) -> Iterator[str]:
    """Sentences on differences that must keep their sign however the unread answers turn out.

    `leads` has each model's `mean`, and its interval with those all against it (`least_`) and all for it (`most_`).
    """
    is_above, is_below = leads.least_low > 0, leads.most_high < 0
    is_open = ~is_above & ~is_below & ((leads.most_low > 0) | (leads.least_high < 0))
    for side, is_real in ((above, is_above), (below, is_below)):
        if is_real.any():
            yield f"{side}: {_by_points(leads['mean'][is_real])}."
    if is_open.any():
        yield f"No finding on {what} for {some(list(leads.index[is_open]), 3)}: too many answers could not be read."
    elif len(leads) and not (is_above | is_below).any():
        yield neither


def _resting_on(sources: Sources, boards: list[Scoreboard], lines: Iterator[str]) -> Iterator[str]:
    """These sentences, with their judges where another judge might say otherwise."""
    places = [place for board in boards if (place := sources.place(board)) != board.track]
    return (f"{line} That is for {' and '.join(places)}." if places else line for line in lines)


def _gap(sources: Sources) -> Iterator[str]:
    first_judges: dict[tuple[str, str], tuple[Scoreboard, Scoreboard]] = {}
    for asked, rendered in sources.pairs:
        if passes(rendered.rows).notna().any():
            first_judges.setdefault((asked.variant, rendered.variant), (asked, rendered))
    for asked, rendered in first_judges.values():
        table = gap_between(asked, rendered).query("not is_broken").dropna(subset="gap").set_index("row")
        table = table[~table.kind.isin(SCRIPTED)]
        unread = table.perception_at_most - table.perception
        leads = table.assign(mean=table.gap, most_low=table.gap_low, most_high=table.gap_high)
        leads = leads.assign(least_low=table.gap_low - unread, least_high=table.gap_high - unread)
        neither = "No generator's gap between answering and rendering can be told from 0."
        sides = _sides(leads, "Renders better than it answers", "Answers better than it renders", neither, "the gap")
        yield from _resting_on(sources, [asked, rendered], sides)


def _said_and_shown(sources: Sources) -> Iterator[str]:
    for _, (board, *_) in groupby(sources.track("perception"), lambda board: board.variant):  # by its first judge
        rows = board.generated
        if board.is_broken or not (rows.said != "").any():
            continue
        said, shown = (rows.said == rows.answer)[is_heard(rows) & ~rows.kind.isin(SCRIPTED)], rows.shown == rows.answer
        is_unseen, is_unheard = rows.shown == UNREAD, rows.read_by[said.index] == UNREAD
        seen, least, most = (
            spoken_lead(rows, *pair).set_index("row")
            for pair in [(said, shown[~is_unseen]), (said, shown | is_unseen), (said | is_unheard, shown)]
        )
        leads = least.add_prefix("least_").join(most.add_prefix("most_")).assign(mean=seen["mean"])
        sides = _sides(
            leads[leads.least_n > 0],
            "Says the right answer more often than it shows it",
            "Shows the right answer more often than it says it",
            "No generator's spoken answers are really more or less often right than those that it shows.",
            "said against shown",
        )
        yield from _resting_on(sources, [board], sides)


def _variants(sources: Sources) -> Iterator[str]:
    if sources.results.variant.nunique() < 2:
        return
    pairs = compare_variants(sources.trusted[~sources.trusted.kind.isin(SCRIPTED)])
    judges = pairs.drop_duplicates(JUDGE).track.value_counts()
    changes = pairs[pairs["real"]].merge(model_names(sources.results)).to_dict("records")
    real = [
        f"{each['variant_a']} on {each['row']} in {each['track']}"
        + (f" under {judge_name(each['method'], each['judge'])}" if judges[each["track"]] > 1 else "")
        + f" ({100 * each['difference']:+.0f} points)"
        for each in changes
    ]
    if real:
        yield f"Variants that make a real difference: {some(real, 3)}."
    elif len(pairs):
        yield "No variant makes a real difference."


def cautions(sources: Sources) -> list[str]:
    results, lines = sources.results, []
    if missing := int(results.score.isna().sum()):
        counts = ", ".join(
            f"{count:,} {status}" for status, count in results.status[results.score.isna()].value_counts().items()
        )
        lines.append(
            f"{missing:,} of {len(results):,} results have no score ({counts}). They count as neither right nor wrong."
        )
    for board in sources.main_boards:
        lines += _board_cautions(sources, board) if len(board.rows) else []
    if rewriting := list(results.model[results.rewrites_prompt == 1].unique()):
        lines.append(
            f"The providers of {some(rewriting)} ({REWRITES}) rewrite the prompt, "
            "so a language model may be doing the reasoning."
        )
    if differing := _differing_settings(sources):
        lines.append(f"These studies differ in {', '.join(differing)}, which can move scores.")
    return list(dict.fromkeys(lines))


def _board_cautions(sources: Sources, board: Scoreboard) -> Iterator[str]:
    rows, judge = board.rows, f"the {board.track} judge ({judge_name(board.method, board.judge)})"
    for note, apart in board.standings[board.standings.is_apart].groupby("note").row:
        yield f"Not ranked in {board.track}, for {note}: {some(apart.tolist())}."
    if items := list(rows["item"][rows.status == "unreadable"].unique()):
        share = f"{len(items):,} of {rows['item'].nunique():,} items"
        yield f"On {share}, {judge} failed its self-check and gave no score: {some(items, 3)}."
    if is_likeness(rows).any():
        yield LIKENESS
    if unread := int((rows.read_by == UNREAD).sum()):
        yield f"No option could be read in {unread:,} {board.track} replies or transcripts."
    if unseen := int((rows.shown == UNREAD).sum()):
        share = f"{unseen:,} of {board.generated.score.count():,} clips ({unseen / board.generated.score.count():.0%})"
        yield f"In {share}, the picture changed but {judge} could read no answer in it. Said against shown omits them."
    if len(board.at_best):
        now = board.standings.set_index("row")["mean"].to_dict()
        bounds = [f"{row} from {number(now[row])}% to {number(most)}%" for row, most in board.at_best.items()]
        count = int(is_unread_answer(rows).sum())
        yield f"Clips that score 0 as no answer could be read: {count:,}. If right, they would lift {some(bounds, 3)}."
    if any(wrong.sum() for wrong in audit_errors(board.audit).values()):
        yield f"The audit fooled {judge}: {audit_counts(board.audit)}."
    elif (~board.audit.status.isin(["scored", "missing"])).any():
        yield f"The audit of {judge} is not whole: {audit_counts(board.audit)}."
    if (sources.labels["sample"] == "random").any() and (unused := corrected_means(sources, board)[1]):
        yield f"In {board.track}, {unused}"


def _differing_settings(sources: Sources) -> list[str]:
    """Among the studies that have the track which a setting shapes."""
    values: dict[str, set[str]] = {}
    for run in sources.runs:
        tracks = [
            TRACKS[name] for name in run["settings"].get("suites") or set(sources.results.track) if name in TRACKS
        ]
        shaping = [name for track in tracks for name in track.variant_settings]
        if any(method.hears for track in tracks for method in track.methods.values()):
            shaping += ["whisper", "language"]
        settings = {name: run["settings"][name] for name in shaping if name in run["settings"]}
        for name, value in (settings | run["prompts"]).items():
            values.setdefault(name, set()).add(str(value))
    return [name for name, seen in values.items() if len(seen) > 1]
