"""The report's opening: what the numbers say, and what undermines them, in plain sentences."""

from collections.abc import Iterator

from kit.analysis.figures.gap import gap_between
from kit.analysis.figures.plots import NO_CAUSE, cause_counts
from kit.analysis.labels.sampling import with_random_labels
from kit.analysis.report.boards import NAMES, REWRITES, Board, audit_counts, audit_errors, judge_name
from kit.analysis.report.sections.checks import partial_samples
from kit.analysis.report.sections.differences import real_gains
from kit.analysis.report.sections.gaps import said_against_shown
from kit.analysis.report.sections.parts import Sources
from kit.analysis.report.tables import number
from kit.analysis.results import SCRIPTED
from kit.analysis.statistics.leaderboards import TOO_FEW, real_leads
from kit.analysis.statistics.means import compare_variants, means
from kit.common.notices import some

_KINDS = {"video": "generator", "image": "image model", "baseline": "VLM"}


def alarms(sources: Sources) -> list[str]:
    """What makes a board's scores worthless."""
    return [
        f"The {board.track} judge ({judge_name(board.method, board.judge)}) is broken: it scores control/oracle and "
        "control/frozen alike. Its scores say nothing about the models, so none is ranked."
        for board in sources.boards
        if board.is_broken
    ]


def findings(sources: Sources) -> list[str]:
    boards = [board for board in sources.main_boards if board.rows.score.notna().any() and not board.is_broken]
    lines = [line for board in boards for line in (*_leaders(board, boards), *_successes(board), *real_gains(board))]
    lines += [*_gap(sources), *_said_and_shown(sources), *_causes(boards), *_variants(sources)]
    if sources.results.score.isna().all():
        return ["No result has a score yet."]
    if sources.results.kind.isin([*SCRIPTED, "baseline"]).all():
        lines.insert(
            0,
            "This study has no generator. Its controls are scripts, which show what a right and an empty answer score.",
        )
    return lines


def _score(board: Board, value: float) -> str:
    return number(value, board.percent) + ("%" if board.track == "perception" or board.images else "")


def _leaders(board: Board, boards: list[Board]) -> Iterator[str]:
    is_one_of_several = sum((other.track, other.images) == (board.track, board.images) for other in boards) > 1
    place = f"In {board.track or 'these results'}" + (
        f" under {judge_name(board.method, board.judge)}" if is_one_of_several else ""
    )
    compared = board.standings[board.standings.shared_mean.notna()]
    compared = compared[compared.kind != "baseline"] if (compared.kind != "baseline").any() else compared
    for kind, own in compared.sort_values(["rank", "shared_mean"], ascending=[True, False], kind="stable").groupby(
        "kind", sort=False
    ):
        first, what = own.iloc[0], _KINDS.get(str(kind), "model")
        if len(own) == 1:
            mean, low, high = (_score(board, first[name]) for name in ("mean", "low", "high"))
            yield f"{place}, the {what} {first.row} scores {mean} (95% interval {low} to {high})."
            continue
        own = own.sort_values("shared_mean", ascending=False, kind="stable") if (own.note == TOO_FEW).any() else own
        first, rivals = own.iloc[0], own.iloc[1:]
        leader, *others = ranked = list(zip(own.model, own.setting, strict=True))
        leads = real_leads(board.rows, ranked)
        close = rivals[[(leader, other) not in leads for other in others]]
        second = rivals.iloc[0]
        scores = f"{_score(board, first.shared_mean)} against {_score(board, second.shared_mean)} for {second.row}"
        scores += f", on {first.shared_items:,.0f} shared items"
        if close.empty:
            yield f"{place}, {first.row} is the best {what} ({scores}), and its lead is real."
        else:
            top = (
                f"{first.row} is the highest-scoring {what}"
                if first.shared_mean > rivals.shared_mean.iloc[0]
                else f"{first.row} shares the highest score"
            )
            why = f"there are {TOO_FEW} it from" if first.note == TOO_FEW else "it is not really ahead of"
            yield f"{place}, {top} ({scores}), but {why} {some(close.row.tolist(), 3)}."


def _successes(board: Board) -> Iterator[str]:
    """VGI-Bench's score takes only a part for a broken rule, so a model that always cheats can score high."""
    rates = board.successes.reindex(board.standings.row[~board.standings.kind.isin(SCRIPTED)]).dropna()
    if named := [f"{row} ({rate:.0%})" for row, rate in rates.items()]:
        yield f"Strict success, the share of clips that reach the goal and break no rule: {some(named, 3)}."


def _causes(boards: list[Board]) -> Iterator[str]:
    commonest: dict[str, str] = {}
    for board in boards:
        models = board.generated[~board.generated.kind.isin(SCRIPTED)].row.unique()
        counts = cause_counts(board).reindex(models).sum().drop(NO_CAUSE, errors="ignore")
        if counts.sum():
            tied = " or ".join(f"“{cause}”" for cause in counts.index[counts == counts.max()])
            commonest.setdefault(
                board.track,
                f"{tied} in {board.track} ({counts.max():,.0f} of {counts.sum():,.0f} failures)",
            )
    if commonest:
        yield f"The commonest cause of failure is {'; '.join(commonest.values())}."


def _gap(sources: Sources) -> Iterator[str]:
    for asked, rendered in zip(sources.track("perception")[:1], sources.track("prediction"), strict=False):
        table = gap_between(asked, rendered).query("not is_broken").dropna(subset="gap")
        table = table[~table.kind.isin(SCRIPTED)].sort_values("gap", key=abs, ascending=False)
        sides = {
            "Renders better than it answers": table.gap_low > 0,
            "Answers better than it renders": table.gap_high < 0,
        }
        for side, is_real in sides.items():
            if is_real.any():
                names = [
                    f"{row} (by {abs(100 * gap):.0f} points)"
                    for row, gap in zip(table.row[is_real], table.gap[is_real], strict=True)
                ]
                yield f"{side}: {some(names, 3)}."
        if len(table) and not any(is_real.any() for is_real in sides.values()):
            yield "No generator's gap between answering and rendering can be told from 0."


def _said_and_shown(sources: Sources) -> Iterator[str]:
    for board in sources.track("perception")[:1]:
        if board.is_broken or not (board.generated.said != "").any():
            continue
        leads = said_against_shown(board).query("column == 'Said minus shown' and kind not in @SCRIPTED")
        sides = {
            "Says the right answer more often than it shows it": leads.low > 0,
            "Shows the right answer more often than it says it": leads.high < 0,
        }
        for side, is_real in sides.items():
            if is_real.any():
                own = leads[is_real].sort_values("mean", key=abs, ascending=False)
                points = zip(own.row, 100 * own["mean"].abs(), strict=True)
                yield f"{side}: {some([f'{row} (by {lead:.0f} points)' for row, lead in points], 3)}."
        if len(leads) and not any(is_real.any() for is_real in sides.values()):
            yield "No generator's spoken answers are really more or less often right than those that it shows."


def _variants(sources: Sources) -> Iterator[str]:
    if len(sources.boards) == len(sources.main_boards):
        return
    pairs = compare_variants(sources.results[~sources.results.kind.isin(SCRIPTED)])
    changes = pairs[pairs["real"]].to_dict("records")
    real = [
        f"{each['variant_a']} on {each['model']} in {each['track']} ({100 * each['difference']:+.0f} points)"
        for each in changes
    ]
    if len(pairs):
        yield (
            f"Variants that make a real difference: {some(real, 3)}." if real else "No variant makes a real difference."
        )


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


def _board_cautions(sources: Sources, board: Board) -> Iterator[str]:
    if apart := board.standings.row[board.standings.is_apart].tolist():
        yield f"Not ranked in {board.track}, for too few scored items: {some(apart)}."
    if unread := int((board.rows.read_by == "unread").sum()):
        yield f"No option could be read in {unread:,} {board.track} replies or transcripts."
    if any(wrong.sum() for wrong in audit_errors(board.audit).values()):
        judge = judge_name(board.method, board.judge)
        yield f"The audit fooled the {board.track} judge ({judge}): {audit_counts(board.audit)}."
    if (sources.labels["sample"] == "random").any():
        rows = with_random_labels(board.rows, sources.labels.drop(columns="state"))
        if line := partial_samples(rows, means(rows, NAMES, corrected=True)):
            yield f"In {board.track}, {line}"


def _differing_settings(sources: Sources) -> list[str]:
    """Among the studies that have the track which a setting shapes."""
    values: dict[str, set[str]] = {}
    for run in sources.runs:
        tracks = set(run["settings"].get("suites") or sources.results.track)
        shaping = {"prediction_input": "prediction", "whisper": "perception", "language": "perception"}
        settings = {
            name: run["settings"][name]
            for name, track in shaping.items()
            if track in tracks and name in run["settings"]
        }
        for name, value in (settings | run["prompts"]).items():
            values.setdefault(name, set()).add(str(value))
    return [name for name, seen in values.items() if len(seen) > 1]
