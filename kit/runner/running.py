"""Running a study, from Python or from the command."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path

import pandas as pd

from kit.analysis.results import complete, load_results
from kit.common.notices import counted, notify, some
from kit.errors import KitError, Missing, refuse
from kit.models.backends import Diffusion
from kit.models.base import Priced
from kit.models.loading import check_not_retired
from kit.runner import edits
from kit.runner.cases import Case, Names, select
from kit.runner.edits import Edits
from kit.runner.opened import OpenStudy
from kit.runner.plan import Plan, power
from kit.runner.publish import Results, publish, results_of
from kit.runner.schedule import Schedule
from kit.runner.steps import OF_THE_ITEM, STEPS
from kit.services import jobs
from kit.services.signals import deferred_signals
from kit.store import keys
from kit.store import release_0_1 as older
from kit.suites.undrawn import Undrawn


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
    opened = OpenStudy(study, outputs)
    cases = select(opened.cases, model, domain, variant, track, limit)
    if stored_only:
        results = results_of(opened, opened.look_up([case for case in cases if not case.is_audit]))
        return complete(results.table(), opened.folder)
    for notice in work(opened, cases, regenerate, ray):
        notify(notice)
    return rows_of(load_results(opened.folder), cases)


def rows_of(results: pd.DataFrame, cases: Sequence[Case]) -> pd.DataFrame:
    chosen = {(*case.place, case.model.name, case.variant.name) for case in cases if not case.is_audit}
    names = zip(results.track, results["item"], results.model, results.variant, strict=True)
    is_chosen = [name in chosen for name in names]
    return results if all(is_chosen) else results[is_chosen].reset_index(drop=True)


def survey(
    opened: OpenStudy, cases: Sequence[Case], accept: bool = False, results: Results | None = None
) -> tuple[Plan, Edits]:
    """One look at every case. Every chosen item's files are read, but no built-in item is drawn for it."""
    study, session = opened.study, opened.session
    edits.refuse_another_studys_place(opened)
    session.ledger.spent()
    plan, changes = Plan(session), Edits(opened, accept)
    try:
        vlms = [vlm for case in cases for vlm in (case.judge.model, case.describer) if vlm]
        for model in {id(model): model for model in [*(case.model for case in cases), *vlms]}.values():
            keys.model_recipe(model, session.store)
    except KitError as error:
        raise KitError(f"{study.path}: {model.name}: {error}") from None
    opened.check(cases)
    found = opened.look_up(cases, (case.place for case in cases if not isinstance(case.item, Undrawn)))
    with session.store.at_one_look():
        for batch in batched(found, 100, strict=False):  # short loops stay in the processor's cache
            for progress in batch:
                plan.add(progress)
                changes.add(progress)
            if results and not plan.left:
                for progress in batch:
                    results.add(progress)
    try:
        for worker in {id(worker): worker for work in plan.left.values() if (worker := work.cost.worker)}.values():
            check_not_retired(worker)
    except KitError as error:
        raise KitError(f"{study.path}: {error}") from None
    return plan, changes


def work(
    opened: OpenStudy,
    cases: Sequence[Case],
    regenerate: bool = False,
    ray: str | None = None,
    *,
    only_conditions: bool = False,
) -> list[str]:
    """Check, work and publish. Returns what kept the run from finishing."""
    edits.refuse_a_lost_store(opened)
    if not only_conditions:
        opened.refuse_empty_folders()
    cases = opened.ready(cases)
    results = Results(opened) if len(cases) == len(opened.cases) else None
    plan, changes = survey(opened, cases, regenerate, results)
    if not only_conditions:
        refuse_waste(opened, plan, changes, regenerate)
    schedule = Schedule(
        opened, (each for each in plan.left.values() if each.step in (OF_THE_ITEM if only_conditions else STEPS))
    )
    try:
        schedule.prepare(ray)
        edits.remember_study(opened, accept=regenerate)
        if regenerate:
            older.remember_clips_made(
                opened.folder, opened.session.records, ((*case.place, case.model.name) for case in cases)
            )
        for line in [] if only_conditions else plan.unreadable() + plan.time_left(untimed=False):
            notify(line)
        with deferred_signals(opened.session.interrupted):
            try:
                schedule.run()
            finally:
                _publish(
                    opened, cases, results if not plan.left and opened.is_as_on_disk else None, list(schedule.notices)
                )
    finally:
        schedule.close()
    for line in [] if only_conditions else _remarks(opened, cases):
        notify(line)
    return list(schedule.notices)


def refuse_waste(opened: OpenStudy, plan: Plan, changes: Edits, regenerate: bool) -> None:
    study = opened.study
    if any(work.cost.usd or isinstance(work.cost.worker, Diffusion) for work in plan.left.values()):
        edits.keep_to_one_store(opened)
    if not regenerate:
        refuse(
            f"An edit to {study.path.name} would replace clips that are already made. Undo it, or make new ones with "
            "`kit run --regenerate` (the old ones stay in the store):",
            changes.replaced(),
        )
        refuse(
            "These clips were made from another input than the study's. Make them again from `kit conditions`, undo "
            "the edit, or judge them as they are with `kit run --regenerate`:",
            changes.outdated(),
        )
    if not study.settings.allow_short_clips:
        refuse(
            "These clips would be too short for their items' solutions. Set the model's `seconds` or `frames`, "
            f"choose other `levels`, or put `allow_short_clips: true` in {study.path.name}:",
            plan.too_short(),
        )


def _publish(opened: OpenStudy, cases: Sequence[Case], results: Results | None, notices: Sequence[str]) -> None:
    try:
        publish(opened, (case.place for case in cases), results)
    except (KitError, OSError) as error:  # on a full disk, the notices hold the only copy of some jobs' ids
        raise KitError("\n".join([*notices, str(error)])) from None


def _remarks(opened: OpenStudy, cases: Sequence[Case]) -> list[str]:
    """On clips that are missing from a folder, and files in one that no item uses."""
    missing: dict[str, dict[str, None]] = defaultdict(dict)
    for case in cases:
        if isinstance(case.file, Missing):
            name = "/".join(filter(None, [case.variant.name, case.item.track, case.file_name]))
            missing[case.model.label][f"{name}.{case.repeat + 1}" if case.repeat else name] = None
    lines = [
        f"{label} has no clip for {len(names):,} of its items: {some(list(names))}" for label, names in missing.items()
    ]
    lines += [
        f"The files whose names hold {tag!r} are taken as clips of {label}."
        for label, folder in opened.clip_folders.items()
        for tag in folder.own_tags
        if tag != folder.model.name
    ]
    used = {case.file for case in opened.cases}
    for root, folder in {folder.root: folder for folder in opened.clip_folders.values()}.items():
        if unused := [path.relative_to(root) for path in folder.found if path not in used]:
            lines.append(f"{counted(len(unused), 'file')} in {root} left unused: {some(unused)}")
    return lines


def describe_plan(opened: OpenStudy, cases: Sequence[Case], regenerate: bool) -> list[str]:
    # How long a built-in puzzle takes is known once it is drawn, and is about the same for all of its task and level.
    # The first of each is taken, as drawing one takes all those before it.
    last_first = sorted(cases, key=lambda case: (len(case.item.id), case.item.id), reverse=True)
    kinds = {(case.item.labels.get("task"), case.item.labels.get("level")): case for case in last_first}
    samples = opened.ready([case for (_, level), case in kinds.items() if level])
    items = {case.place: case.item for case in samples}
    cases = [replace(case, item=items[case.place]) if case.place in items else case for case in cases]
    (plan, changes), session = survey(opened, cases), opened.session
    counts = plan.table()
    budget, spent, cost = session.budget_usd, session.spent_usd, counts.usd.sum()
    lines = [
        counts.to_string(index=False, formatters={"usd": "${:,.2f}".format}),
        f"\nLeft to pay: ${cost:,.2f} (a VLM's cost is an estimate). "
        f"Budget: ${budget:,.2f}, of which ${spent:,.2f} is spent or held.",
    ]
    if cost > budget - spent + 1e-9:
        (schedule := Schedule(opened, plan.left.values())).admit()
        lines.append(f"The budget covers {len(schedule.admitted):,} more items. Raise `budget_usd` for the rest.")
    if counts.held.any():
        lines.append("Held steps are refused, unconfirmed or unreadable, or have no clip to judge.")
    lines += plan.unreadable() + [f"Too short: {line}." for line in plan.too_short()] + plan.time_left() + power(cases)
    return lines + [f"Needs --regenerate: {change}" for change in ([] if regenerate else changes.replaced())]


def release(opened: OpenStudy) -> int:
    bought = opened.look_up([case for case in opened.cases if isinstance(case.model, Priced)])
    waiting = {each.stored["generate"].key for each in bought if "generate" in each.stored and not each.clip}
    return sum(jobs.release(opened.session.store, key) for key in waiting if key)
