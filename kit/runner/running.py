"""Running a study, from Python or from the command."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from kit.analysis.results import complete, load_results, problems
from kit.common.notices import counted, notify, some
from kit.common.settings import whole_number
from kit.errors import KitError, Missing, NotStored, refuse
from kit.items import Undrawn
from kit.models.base import Generator
from kit.models.loading import check_not_retired, obstacle
from kit.runner import edits, plan
from kit.runner.attempts import Attempt
from kit.runner.cases import Case, Selection, select
from kit.runner.opened import OpenStudy
from kit.runner.publish import publish, table
from kit.runner.schedule import Schedule
from kit.services import jobs
from kit.services.signals import deferred_signals
from kit.session import STAGES, Session
from kit.store import keys

Names = str | Sequence[str] | None
DEFAULT_AUDIT = 10
MOST_NAMED = 50  # unused files


def run(
    study: str | Path,
    outputs: str | Path = "outputs",
    model: Names = None,
    domain: Names = None,
    variant: Names = None,
    limit: int | None = None,
    *,
    track: Names = None,
    regenerate: bool = False,
    ray: str | None = None,
    stored_only: bool = False,
) -> pd.DataFrame:
    """Do what is left of a study, write its results.csv, and return the rows that were asked for.

    An item that fails costs only its own row: see `status` and `detail`, or call `check_results`.

    Parameters
    ----------
    study
        The study's file. It is read afresh by every call.
    outputs
        Holds the store, and one folder for each study.
    model, domain, variant, track
        Only these: a name or a list. results.csv always has the whole study, and `load_results` reads it.
    limit
        Only the first items of each track, in the seeded order.
    regenerate
        Accept an edit that replaces paid clips, or that changes the input of a folder's clips.
    ray
        The address of a Ray cluster to run on, or "local".
    stored_only
        Do and write nothing: return what is stored.
    """
    opened, selection = OpenStudy(study, outputs), selection_of(model, domain, variant, track, limit)
    cases = select(opened.cases, selection)
    if stored_only:
        rows = table(opened, opened.look_up([case for case in cases if not case.is_audit]))
        return complete(rows, opened.folder)
    for notice in work(opened, cases, regenerate, ray, is_default=str(outputs) == "outputs"):
        notify(notice)
    return rows_of(load_results(opened.folder), cases)


def selection_of(model: Names, domain: Names, variant: Names, track: Names, limit: int | None) -> Selection:
    def listed(names: Any) -> list[str]:
        """Papermill turns a name of digits into a number."""
        return [str(name) for name in (names if isinstance(names, list | tuple) else [names]) if name not in (None, "")]

    return Selection(listed(model), listed(domain), listed(variant), listed(track), limit)


def rows_of(results: pd.DataFrame, cases: Sequence[Case]) -> pd.DataFrame:
    chosen = {(*case.place, case.model.name, case.variant.name) for case in cases if not case.is_audit}
    names = zip(results.track, results["item"], results.model, results.variant, strict=True)
    return results[[name in chosen for name in names]].reset_index(drop=True)


@dataclass
class Planned:
    attempts: list[Attempt]
    steps: list[plan.Step]


def make_plan(opened: OpenStudy, cases: Sequence[Case]) -> Planned:
    """Every chosen item's files are read, but no built-in item is drawn that no run has reached."""
    study, store = opened.study, opened.session.store
    edits.refuse_another_studys_place(opened)
    vlms = [vlm for case in cases for vlm in (case.judge.model, case.describer) if vlm]
    for model in {model.label: model for model in [*(case.model for case in cases), *vlms]}.values():
        try:
            keys.model_recipe(model, store)
        except KitError as error:
            raise KitError(f"{study.path}: {model.name}: {error}") from None
    opened.session.ledger.spent()
    on_file = [case for case in cases if not isinstance(case.item, Undrawn)]
    opened.check(on_file)
    attempts = list(opened.look_up(cases, (case.place for case in on_file)))
    steps = plan.plan(opened.session, attempts)
    for worker in {step.worker.label: step.worker for step in steps if step.state == "left" and step.worker}.values():
        try:
            check_not_retired(worker)
        except KitError as error:
            raise KitError(f"{study.path}: {error}") from None
    return Planned(attempts, steps)


def work(
    opened: OpenStudy,
    cases: Sequence[Case],
    regenerate: bool = False,
    ray: str | None = None,
    *,
    is_default: bool = False,
    stages: Sequence[str] = STAGES,
) -> list[str]:
    """Check, work and publish. Returns what kept the run from finishing."""
    study, makes_clips = opened.study, "generate" in stages
    if makes_clips:
        opened.refuse_empty_folders()
    cases = opened.ready(cases)
    planned = make_plan(opened, cases)
    steps = [step for step in planned.steps if step.stage in stages]
    if any(step.state == "left" and (step.usd or step.case.model.backend == "diffusion") for step in steps):
        edits.keep_to_one_store(opened, is_default)
    outdated = edits.outdated(opened, cases, accept=regenerate)
    if makes_clips and not regenerate:
        refuse(
            f"An edit to {study.path.name} would replace clips that are already made. Undo it, or make new ones with "
            "`kit run --regenerate` (the old ones stay in the store):",
            edits.replaced(opened, planned.attempts),
        )
        refuse(
            "These clips were made from another input than the study's. Make them again from `kit conditions`, undo "
            "the edit, or judge them as they are with `kit run --regenerate`:",
            outdated,
        )
    schedule = Schedule(opened, steps)
    has_work = bool(schedule.left)
    try:
        schedule.prepare(ray)
        edits.remember_study(opened, accept=regenerate)
        for line in plan.time_left(steps, untimed=False):
            notify(line)
        with deferred_signals(opened.session.interrupted):
            try:
                schedule.run()
            finally:
                is_whole = not has_work and len(cases) == len(opened.cases) and opened.is_as_on_disk
                publish(opened, (case.place for case in cases), planned.attempts if is_whole else None)
    finally:
        schedule.close()
    for line in remarks(opened, cases) if makes_clips else ():
        notify(line)
    return list(schedule.notices)


def remarks(opened: OpenStudy, cases: Sequence[Case]) -> list[str]:
    """On clips that are missing from a folder, files in one that no item uses, and models too short for a task."""
    missing: dict[str, dict[str, None]] = defaultdict(dict)
    too_short = {}
    for case in cases:
        if isinstance(case.file, Missing):
            name = "/".join(filter(None, [case.variant.name, case.item.track, case.file_name]))
            missing[case.model.label][f"{name}.{case.repeat + 1}" if case.repeat else name] = None
        needed, given = getattr(case.item, "seconds", None), getattr(case.model, "seconds", None)
        if needed and given and given < needed and case.model.backend not in ("control", "folder", "function"):
            too_short[case.model.label] = f"makes clips of {given:g} s, and {case.item.id} needs {needed:g} s"
    lines = [
        f"{label} has no clip for {len(names):,} of its items: {some(list(names))}" for label, names in missing.items()
    ]
    lines += [f"{label} {problem}. Set its `seconds`." for label, problem in too_short.items()]
    lines += [
        f"The files whose names hold {tag!r} are taken as clips of {label}."
        for label, folder in opened.clip_folders.items()
        for tag in folder.own_tags
        if tag != folder.model.name
    ]
    used = {case.file for case in opened.cases}
    for root, folder in {folder.root: folder for folder in opened.clip_folders.values()}.items():
        if unused := [path.relative_to(root) for path in folder.found if path not in used]:
            lines.append(f"{counted(len(unused), 'file')} in {root} left unused: {some(unused, MOST_NAMED)}")
    return lines


def describe_plan(opened: OpenStudy, cases: Sequence[Case], regenerate: bool) -> list[str]:
    planned, session = make_plan(opened, cases), opened.session
    counts = plan.table(planned.steps)
    budget, spent, cost = session.budget_usd, session.spent_usd, counts.usd.sum()
    lines = [
        counts.to_string(index=False, formatters={"usd": "${:,.2f}".format}),
        f"\nLeft to pay: ${cost:,.2f} (a VLM's cost is an estimate). "
        f"Budget: ${budget:,.2f}, of which ${spent:,.2f} is spent or held.",
    ]
    if cost > budget - spent + 1e-9:
        (schedule := Schedule(opened, planned.steps)).admit()
        lines.append(f"The budget covers {len(schedule.admitted):,} more items. Raise `budget_usd` for the rest.")
    if counts.held.any():
        lines.append("Held steps are refused, unconfirmed, or have no clip to judge.")
    lines += plan.time_left(planned.steps) + plan.power(cases)
    return lines + [
        f"Needs --regenerate: {change}" for change in ([] if regenerate else edits.replaced(opened, planned.attempts))
    ]


def release(opened: OpenStudy) -> int:
    hosted = [case for case in opened.cases if isinstance(case.model, Generator) and case.model.lane == "service"]
    waiting = {
        error.key
        for each in opened.look_up(hosted)
        if isinstance(error := each.error, NotStored) and error.stage == "generate"
    }
    return sum(jobs.release(opened.session.store, key) for key in waiting)


def check_results(results: pd.DataFrame) -> None:
    """Raise KitError if a row ended in `error` or `unconfirmed`, or if none is scored, so that Papermill fails too."""
    refuse("Some items have no score:", problems(results))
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
    """A study's first case that ends in a score, and the study's session, to take it through the helpers by hand.

    The case has `.item`, `.model`, `.variant`, `.describer`, `.whisper`, `.language`, `.repeat` and `.judge`.
    The arguments are those of `run`. `model` defaults to the study's first that is no control.
    """
    opened = OpenStudy(study, outputs)
    cases = [
        case for case in select(opened.cases, selection_of(model, domain, variant, track, limit)) if not case.is_audit
    ]
    name = next((case.model.name for case in cases if case.model.backend != "control"), cases[0].model.name)
    cases = [case for case in cases if case.model.name == name]
    notices: list[str] = []
    # A first item that is refused must not stop a notebook before its run, so then the others are tried.
    for reach in (cases[:1], cases):
        if not stored_only:
            notices = work(opened, reach, is_default=str(outputs) == "outputs")
        attempts = list(opened.look_up(reach, () if stored_only else (case.place for case in reach)))
        if scored := next((attempt.case for attempt in attempts if attempt.verdict), None):
            return scored, opened.session.only() if stored_only else opened.session
    causes = problems(complete(table(opened, attempts)), ("error", "unconfirmed", "refused", "missing"))
    raise KitError("\n  ".join([f"{name} has no scored {track} item to show:", *notices, *causes]))


def denoising_cases(
    study: str | Path,
    outputs: str | Path = "outputs",
    model: str | None = None,
    limit: int | None = None,
    stored_only: bool = False,
) -> tuple[list[Case], Session]:
    """A local diffusers model's first procedure cases under a model judge, if the study has such, and its session."""
    opened = OpenStudy(study, outputs)
    cases = select(opened.cases, selection_of(model, None, opened.study.variants[0].name, None, limit))
    cases = [case for case in cases if case.item.track == "procedure" and case.judge.model and not case.repeat]
    cases = [case for case in cases if (case.model.backend, case.model.kind) == ("diffusion", "video")]
    cases = [case for case in cases if case.model is cases[0].model and case.judge is cases[0].judge]
    if cases and not stored_only:  # a missing API key must show before the GPU's hours
        refuse(
            f"{opened.study.path} cannot run here:",
            [problem for each in (cases[0].model, cases[0].judge.model) if each and (problem := obstacle(each))],
        )
    return opened.ready(cases), opened.session.only() if stored_only else opened.session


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
    for notice in work(opened, cases, is_default=str(outputs) == "outputs") if cases and not stored_only else ():
        notify(notice)
    rows = table(opened, opened.look_up(cases, () if stored_only else (case.place for case in cases)))
    return complete(rows.reindex(columns=rows.columns.union(["expected", "score_again"], sort=False)), opened.folder)
