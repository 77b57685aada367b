"""Noticing, before any work, an edit that would make clips again or score them against another input."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kit.common.files import digest, read_text, relative, write
from kit.common.tabular import read_csv
from kit.conditions import condition_without_picture
from kit.errors import KitError, NotStored
from kit.generation import Order
from kit.models.base import Generator
from kit.runner.attempts import Attempt
from kit.runner.cases import Case
from kit.runner.opened import OpenStudy
from kit.services import jobs
from kit.store import Damaged, keys, read_record

Change = tuple[Case, str, str]  # what changed, and an example of it


def _record_path(opened: OpenStudy, case: Case, owner: str, name: Any, repeat: int) -> Path:
    parts = [case.item.track, owner, name, repeat]
    if case.variant is not opened.study.variants[0]:
        parts.append(case.variant.name)
    return opened.session.records / "recipes" / f"{digest(parts)}.json"


def _remember(path: Path, record: keys.Recipe) -> None:
    text = json.dumps(record, indent=1)
    if not path.is_file() or path.read_bytes() != text.encode():
        write(path, text)


def _difference(case: Case, before: keys.Recipe, now: keys.Recipe) -> Change:
    if not now:
        return case, "the describer or its input changed", ""
    now = json.loads(json.dumps(now))
    names = [name for name in before | now if before.get(name) != now.get(name) and name != "key"] or ["key"]
    example = f" (for {case.item.id}: {before.get(names[0])!r} is now {now.get(names[0])!r})"
    return case, f"{', '.join(names)} changed", example


def _lines(changes: Iterable[Change]) -> list[str]:
    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], str] = {}
    for case, what, example in changes:
        counts[case.model.label, what] += 1
        examples.setdefault((case.model.label, what), example)
    return [f"{label}, {count} clips: {what}{examples[label, what]}" for (label, what), count in counts.items()]


def _one_per_clip(attempts: Iterable[Attempt]) -> list[Attempt]:
    return list(
        {
            (each.case.place, each.case.model.label, each.case.variant.name, each.case.repeat): each
            for each in attempts
        }.values()
    )


# Paid clips


def _is_paid_clip(case: Case) -> bool:
    return isinstance(case.model, Generator) and case.model.is_paid and not case.file


def _order_paths(opened: OpenStudy, case: Case) -> list[Path]:
    """Where the recipe last used for this case is remembered."""
    names: list[Any] = [case.item.id]
    if (video := getattr(case.item, "video", None)) and opened.study.settings.questions == "one":
        names.append([video.name, opened.session.store.hash(video)])  # an edit may pick another of its questions
    return [_record_path(opened, case, case.model.label, name, case.repeat) for name in names]


def order_of(opened: OpenStudy, case: Case) -> Order:
    assert isinstance(case.model, Generator)
    condition = condition_without_picture(case.item, case.variant, case.describer, opened.session.only())
    return Order.of(case.model, condition, opened.session.store, case.repeat)


def remember_order(opened: OpenStudy, case: Case, order: Order | None = None) -> None:
    if _is_paid_clip(case):
        with suppress(KitError):  # the item's own row shows it
            order = order or order_of(opened, case)
            record = order.recipe if order.key == digest(order.recipe) else order.recipe | {"key": order.key}
            for path in _order_paths(opened, case):
                _remember(path, record)


def _is_bought(opened: OpenStudy, key: str) -> bool:
    store = opened.session.store
    return bool(store.file("clips", key)) or jobs.read_job(store, key).get("state") in ("sending", "accepted", "gone")


def _was_bought(opened: OpenStudy, record: keys.Recipe) -> bool:
    return _is_bought(opened, record.get("key") or digest(record))


def replaced(opened: OpenStudy, attempts: Sequence[Attempt]) -> list[str]:
    """One line for each model and change that would replace clips which cost money or GPU time."""
    clips = _one_per_clip(attempts)
    changes = [change for each in clips if _is_paid_clip(each.case) and (change := _replaced(opened, each))]
    unmade = [
        each.case for each in clips if isinstance(each.error, NotStored) and not each.clip and not each.error.held
    ]
    lines = _lines([*changes, *_after_upgrade(opened, unmade)])
    return lines + (_other_items(opened) if any(map(_is_paid_clip, unmade)) else [])


def _replaced(opened: OpenStudy, attempt: Attempt) -> Change | None:
    case, recipe = attempt.case, {}
    if isinstance(attempt.error, NotStored) and not attempt.error.key:  # an item that no run has reached
        return None
    try:
        order = order_of(opened, case)
        if _is_bought(opened, order.key):
            remember_order(opened, case, order)
            return None
        recipe = order.recipe
    except NotStored:
        pass  # it awaits a new description
    except KitError:
        return None  # the item's own row shows it
    try:
        earlier = [before for path in _order_paths(opened, case) if (before := read_record(path))]
    except Damaged:
        return case, "its record of the earlier recipe is damaged", ""
    return next((_difference(case, before, recipe) for before in earlier if _was_bought(opened, before)), None)


def _after_upgrade(opened: OpenStudy, unmade: Sequence[Case]) -> Iterator[Change]:
    """A local model's clips follow its entry without asking. They must not follow a new release's defaults unasked."""
    local = [case for case in unmade if case.model.backend in ("diffusion", "function") and not case.model.is_paid]
    if not (local and (opened.folder / "results.csv").is_file()):
        return
    if "variant" not in (earlier := read_csv(opened.folder / "results.csv", {})):  # release 0.1 wrote it
        made = {(row["track"], row["item"], row["model"]) for row in earlier.to_dict("records") if row.get("clip")}
        advice = "release 0.1 made them with other defaults (CHANGELOG.md gives the lines that keep them)"
        yield from ((case, advice, "") for case in local if (*case.place, case.model.name) in made)


def _other_items(opened: OpenStudy) -> list[str]:
    """Where other items are drawn or picked, the bought clips would leave the study with no recipe changing."""
    before, now = _last_run(opened), _selection(opened)
    paid = [case for case in opened.cases if _is_paid_clip(case)]
    if before.get("seed") not in (None, now["seed"]):
        current = {path for case in paid for path in _order_paths(opened, case)}
        leaving = set(opened.session.records.glob("recipes/*.json")) - current
        cause = f"`seed` changed from {before['seed']} to {now['seed']}"
    else:
        gone = {track: set(before.get("half", {}).get(track, ())) - set(ids) for track, ids in now["half"].items()}
        models = {(case.item.track, case.model.label): case for case in reversed(paid)}
        leaving = {
            _record_path(opened, case, label, id_, 0)
            for (track, label), case in models.items()
            for id_ in gone.get(track, ())
        }
        cause = "a suite with `subset: half` has changed"
    if any(_was_bought(opened, read_record(path) or {}) for path in leaving):
        return [f"{cause}, which takes other items than those whose clips were bought"]
    return []


def _selection(opened: OpenStudy) -> dict[str, Any]:
    halved = [track for track, suite in opened.study.suites.items() if suite.subset == "half"]
    half = {track: sorted({case.item.id for case in opened.cases if case.item.track == track}) for track in halved}
    return {"seed": opened.study.settings.seed, "half": half}


# Clips in a folder


def export_record(attempt: Attempt, opened: OpenStudy) -> keys.Recipe:
    assert attempt.condition
    prompt = attempt.condition.prompt_for(attempt.case.model.kind)
    return attempt.condition.recipe(opened.session.store) | {"prompt": prompt}


def _export_path(opened: OpenStudy, case: Case) -> Path:
    return _record_path(
        opened, case, "(exported, image)" if case.model.kind == "image" else "(exported)", case.item.id, 0
    )


def remember_export(opened: OpenStudy, attempt: Attempt) -> None:
    """What `conditions/` holds for this item is what a clip that appears later was made from."""
    _remember(_export_path(opened, attempt.case), export_record(attempt, opened))


def outdated(opened: OpenStudy, cases: Iterable[Case], accept: bool) -> list[str]:
    """The lines for folder clips whose picture or prompt has changed since it was exported or they were first seen."""
    changes, store = [], opened.session.store
    for case in {(case.file, case.variant.name): case for case in cases if isinstance(case.file, Path)}.values():
        with suppress(KitError):  # the item's own row shows it
            assert isinstance(case.file, Path)
            condition = condition_without_picture(case.item, case.variant, case.describer, opened.session.only())
            now = export_record(Attempt(case, condition), opened)
            path = _record_path(opened, case, case.model.label, [case.item.id, store.hash(case.file)], case.repeat)
            before = None
            with suppress(Damaged):
                before = read_record(path) or read_record(_export_path(opened, case))
            # Release 0.1 recorded no prompt.
            before = now if accept or not before else before | {"prompt": before.get("prompt", now["prompt"])}
            _remember(path, before)
            if digest(before) != digest(now):
                changes.append(_difference(case, before, now))
    return _lines(changes)


# The study's place


def _last_run(opened: OpenStudy) -> dict[str, Any]:
    """The study file, from the study's folder, and the `_selection` that this name was last run with."""
    with suppress(Damaged):
        if record := read_record(opened.session.records / "study.json"):
            return record
        run = read_record(opened.folder / "run.json") or {}
        return {"study_file": run.get("study_file"), "seed": run.get("settings", {}).get("seed")}
    return {}


def refuse_another_studys_place(opened: OpenStudy) -> None:
    study, earlier = opened.study, _last_run(opened).get("study_file")
    if (
        earlier
        and (owner := Path(os.path.normpath(opened.folder / earlier))).is_file()
        and not owner.samefile(study.path)
    ):
        raise KitError(
            f"{study.path} has the same name as {owner}, whose results and budget are in {opened.session.outputs}. "
            "Rename one of the two files; they will still share their clips."
        )


def remember_study(opened: OpenStudy, *, accept: bool) -> None:
    """A run that buys nothing must not clear the way for one that would replace clips."""
    selection = _selection(opened) if accept or not _other_items(opened) else _last_run(opened)
    record = selection | {"study_file": relative(opened.study.path, opened.folder)}
    _remember(opened.session.records / "study.json", record)


def keep_to_one_store(opened: OpenStudy, is_default: bool) -> None:
    """The default `outputs` follows the working directory, and a new one would have no clips and a fresh budget."""
    study, session = opened.study.path, opened.session
    note = study.with_name(f".{study.stem}.outputs")
    if note.is_file() and is_default and not session.spent_usd:
        earlier = (study.parent / read_text(note)).resolve()
        if earlier != session.outputs and (earlier / session.records.relative_to(session.outputs)).is_dir():
            raise KitError(
                f"{study.name} keeps its clips in {earlier}, and here they would all be made again. "
                f"Add `--outputs {earlier}`, or delete {note} to start afresh."
            )
    with suppress(KitError):  # the study's folder may be read-only
        write(note, relative(session.outputs, study.parent))
