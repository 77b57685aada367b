"""What the notebooks ask of a study, beside running it: a case to work by hand, an audit, a last check."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from kit.analysis.results import complete, problems
from kit.common.notices import notify
from kit.common.settings import whole_number
from kit.errors import KitError, refuse
from kit.models.backends import Control, Diffusion, SavedClips
from kit.models.loading import obstacle
from kit.runner import edits
from kit.runner.cases import Case, select
from kit.runner.opened import OpenStudy
from kit.runner.publish import results_of
from kit.runner.running import refuse_waste, survey, work
from kit.session import Session

DEFAULT_AUDIT = 10


def check_results(results: pd.DataFrame) -> None:
    """Raise KitError if a row ended in `error` or `unconfirmed`, or if none is scored, so that Papermill fails too."""
    refuse("Some items have no score:", problems(results := complete(results)))
    if not (results.status == "scored").any():
        refuse("No item has a score:", problems(results, ("refused", "missing")) or ["there are no rows"])


def first_case(
    study: str | Path,
    track: str,
    outputs: str | Path = "outputs",
    model: str | None = None,
    domain: str | None = None,
    variant: str | None = None,
    limit: int | None = None,
    stored_only: bool = False,
) -> tuple[Case, Session]:
    """A case to take through the helpers by hand, and the study's session. It makes nothing.

    That is the study's first case with a score, or else the first that could get one. The case has `.item`, `.model`,
    `.variant`, `.describer`, `.whisper`, `.language`, `.repeat` and `.judge`.
    The arguments are those of `run`. `model` defaults to the study's first that is no control.
    """
    opened = OpenStudy(study, outputs)
    cases = [case for case in select(opened.cases, model, domain, variant, track, limit) if not case.is_audit]
    name = next((case.model.name for case in cases if not isinstance(case.model, Control)), cases[0].model.name)
    cases = [case for case in cases if case.model.name == name]
    if not (chosen := next((progress.case for progress in opened.look_up(cases) if progress.verdict), None)):
        if stored_only:
            rows = complete(results_of(opened, opened.look_up(cases)).table())
            causes = problems(rows, ("error", "unconfirmed", "refused", "unreadable", "missing"))
            raise KitError("\n  ".join([f"{name} has no scored {track} item to show:", *causes]))
        edits.refuse_a_lost_store(opened)
        opened.refuse_empty_folders()
        chosen = _first_workable(opened, cases)
    if isinstance(chosen.model, SavedClips):
        index = opened.clip_folders[chosen.model.label]
        chosen = replace(chosen, model=chosen.model.model_copy(update={"index": index}))
    opened.session.stored_only = stored_only
    return chosen, opened.session


def _first_workable(opened: OpenStudy, cases: Sequence[Case]) -> Case:
    """The cells that follow may buy its clip, so it meets the same guards as a run."""
    for case in cases:
        [case] = opened.ready([case])
        plan, changes = survey(opened, [case])
        if not plan.table().held.any():
            refuse_waste(opened, plan, changes, regenerate=False)
            edits.remember_recipe(opened, next(opened.look_up([case], [case.place])))
            return case
    return opened.ready(cases[:1])[0]


def denoising_cases(
    study: str | Path,
    outputs: str | Path = "outputs",
    model: str | None = None,
    limit: int | None = None,
    stored_only: bool = False,
) -> tuple[list[Case], Session]:
    """A local diffusers model's first procedure cases under a model judge, if the study has such, and its session."""
    opened = OpenStudy(study, outputs)
    cases = select(opened.cases, model, variant=opened.study.variants[0].name, limit=limit)
    cases = [case for case in cases if case.item.track == "procedure" and case.judge.model and not case.repeat]
    cases = [case for case in cases if isinstance(case.model, Diffusion) and case.model.kind == "video"]
    cases = [case for case in cases if case.model is cases[0].model and case.judge is cases[0].judge]
    if cases and not stored_only:  # a missing API key must show before the GPU's hours
        refuse(
            f"{opened.study.path} cannot run here:",
            [problem for each in (cases[0].model, cases[0].judge.model) if each and (problem := obstacle(each))],
        )
    opened.session.stored_only = stored_only
    return opened.ready(cases), opened.session


def audit(
    study: str | Path, items: int | None = None, outputs: str | Path = "outputs", *, stored_only: bool = False
) -> pd.DataFrame:
    """Judge scripted clips whose right verdict is known, and return their rows.

    `expected` is the right verdict and `score_again` a second score, from a hosted judge or your own.
    Paid judges draw on the study's budget.

    Parameters
    ----------
    items
        How many of each track get every probe, in this call alone. By default the study's `audit`, or 10 without.
    stored_only
        Do nothing: return what is stored.
    """
    opened = OpenStudy(study, outputs)
    if items is not None or not opened.study.settings.audit:
        opened = OpenStudy(study, outputs, DEFAULT_AUDIT if items is None else whole_number("items", items, 0))
    cases = [case for case in opened.cases if case.is_audit]
    if cases and not stored_only:
        for notice in work(opened, cases):
            notify(notice)
    found = opened.look_up(cases, () if stored_only else (case.place for case in cases))
    rows = results_of(opened, found).table(of_audit=True)
    return complete(rows.reindex(columns=rows.columns.union(["expected", "score_again"], sort=False)), opened.folder)
