"""Noticing, before any work, an edit that would make clips again or score them against another input."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from kit.common.files import digest, read_text, relative, spelled, write
from kit.common.tabular import read_csv
from kit.errors import KitError
from kit.generation import ClipRecipe
from kit.models.backends import Diffusion, Function
from kit.models.base import Generator
from kit.runner.cases import Case
from kit.runner.opened import OpenStudy
from kit.runner.steps import Progress
from kit.services import jobs
from kit.session import Session
from kit.store import Damaged, keys, read_record
from kit.store import release_0_1 as older
from kit.store.columns import NUMERIC

Change = tuple[Case, str, str]  # what changed, and an example of it


class Edits:
    """Compares each case with the recipe that last filled its place in the study."""

    def __init__(self, opened: OpenStudy, accept: bool = False) -> None:
        self._opened, self._accept = opened, accept
        self._replaced: list[Change] = []
        self._outdated: list[Change] = []
        self._last_clip: object = None
        self._has_clips_to_buy = False
        self._made_earlier = older.clips_made(opened.folder, opened.session.records)

    def add(self, progress: Progress) -> None:
        case = progress.case
        clip, self._last_clip = self._last_clip, (case.place, case.model.label, case.variant.name, case.repeat)
        if clip == self._last_clip:  # the same clip, under its next judge
            return
        is_unmade = not progress.clip and not (progress.failure and progress.failure.is_final)
        with suppress(KitError):  # the item's own row shows it
            if isinstance(case.file, Path):
                self._compare_input(progress, case.file)
            elif _is_paid_clip(case):
                self._has_clips_to_buy |= is_unmade
                self._compare_recipe(progress)
            # A local model's clips follow its entry without asking. They must not follow new defaults unasked.
            elif is_unmade and isinstance(case.model, Diffusion | Function):
                was_made = (*case.place, case.model.name) in self._made_earlier
                self._replaced += [(case, older.OTHER_DEFAULTS, "")] if was_made else []

    def replaced(self) -> list[str]:
        """One line for each model and change that would replace clips which cost money or GPU time."""
        return _lines(self._replaced) + (_other_items(self._opened) if self._has_clips_to_buy else [])

    def outdated(self) -> list[str]:
        """The same, for clips in a folder whose picture or prompt has changed since they were made."""
        return _lines(self._outdated)

    def _compare_recipe(self, progress: Progress) -> None:
        opened, case = self._opened, progress.case
        if not progress.stored:  # an item that no run has reached
            return
        paths = _recipe_paths(opened, case)
        if progress.clip and all(_holds(opened, path, progress.stored["generate"].key) for path in paths):
            return
        recipe = _recipe(opened, progress)
        if recipe and (progress.clip or _was_bought(opened, recipe)):
            for path in paths:
                _remember(opened, path, recipe)
            return
        try:
            earlier = [before for path in paths if (before := read_record(path))]
        except Damaged:
            self._replaced.append((case, "its record of the earlier recipe is damaged", ""))
            return
        if not (progress.failure and progress.failure.is_final and not recipe):
            bought = [before for before in earlier if _was_bought(opened, before)]
            self._replaced += [_difference(case, before, recipe) for before in bought[:1]]

    def _compare_input(self, progress: Progress, file: Path) -> None:
        opened, case = self._opened, progress.case
        if not progress.condition:
            return
        now, before = _exported(opened, progress), None
        path = _slot(opened, case, case.model.label, [case.item.id, opened.session.store.hash(file)], case.repeat)
        with suppress(Damaged):
            if (before := read_record(path)) == now:
                return
            before = before or read_record(_export_path(opened, case))
        before = now if self._accept or not before else {"prompt": now["prompt"]} | before  # which was not always kept
        _remember(opened, path, before)
        if digest(before) != digest(now):
            self._outdated.append(_difference(case, before, now))


def _slot(opened: OpenStudy, case: Case, owner: str, name: Any, repeat: int) -> Path:
    variant = None if case.variant is opened.study.variants[0] else case.variant.name
    return Path(f"{opened.session.records}/recipes/{keys.slot(case.item.track, owner, name, repeat, variant)}.json")


def _holds(opened: OpenStudy, path: Path, key: str) -> bool:
    """A record is written as `digest` spells it, so the file's hash is its key, and the file need not be read again."""
    with suppress(KitError):  # there is no such file
        return opened.session.store.file_hash(path) == key
    return False


def _remember(opened: OpenStudy, path: Path, record: keys.Recipe) -> None:
    if not _holds(opened, path, digest(record)):
        write(path, spelled(record))
        opened.session.store.facts.note(path, "sha256", digest(record))


def _difference(case: Case, before: keys.Recipe, now: keys.Recipe) -> Change:
    if not now:
        return case, "the describer or its input changed", ""
    now = json.loads(json.dumps(now))
    names = [name for name in now | before if before.get(name) != now.get(name) and name != "key"] or ["key"]
    example = f" (for {case.item.id}: {before.get(names[0])!r} is now {now.get(names[0])!r})"
    return case, f"{', '.join(names)} changed", example


def _lines(changes: Iterable[Change]) -> list[str]:
    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], str] = {}
    for case, what, example in changes:
        counts[case.model.label, what] += 1
        examples.setdefault((case.model.label, what), example)
    return [f"{label}, {count} clips: {what}{examples[label, what]}" for (label, what), count in counts.items()]


# Paid clips


def _is_paid_clip(case: Case) -> bool:
    return isinstance(case.model, Generator) and case.model.is_paid


def _recipe_paths(opened: OpenStudy, case: Case) -> list[Path]:
    """Where the recipe last used for this case is remembered."""
    names: list[Any] = [case.item.id]
    if (video := getattr(case.item, "video", None)) and opened.study.settings.questions == "one":
        names.append([video.name, opened.session.store.hash(video)])  # an edit may pick another of its questions
    return [_slot(opened, case, case.model.label, name, case.repeat) for name in names]


def _recipe(opened: OpenStudy, progress: Progress) -> keys.Recipe:
    """Empty while the clip awaits a description."""
    if not (progress.condition and isinstance(model := progress.case.model, Generator)):
        return {}
    recipe = ClipRecipe.of(model, progress.condition, opened.session.store, progress.case.repeat)
    return recipe.spelled if recipe.key == digest(recipe.spelled) else recipe.spelled | {"key": recipe.key}


def remember_recipe(opened: OpenStudy, progress: Progress) -> None:
    """Before and after a purchase. A recipe that was bought gives way only to another that is."""
    with suppress(KitError):  # the item's own row shows it
        if _is_paid_clip(progress.case) and (recipe := _recipe(opened, progress)):
            for path in _recipe_paths(opened, progress.case):
                if _was_bought(opened, recipe) or not _was_bought(opened, read_record(path) or {}):
                    _remember(opened, path, recipe)


def _was_bought(opened: OpenStudy, recipe: keys.Recipe) -> bool:
    store, key = opened.session.store, recipe.get("key") or digest(recipe)
    return bool(store.file("clips", key)) or jobs.has_id(jobs.read_job(store, key))


def _other_items(opened: OpenStudy) -> list[str]:
    """Where other items are drawn or picked, the bought clips would leave the study with no recipe changing."""
    before, now = _last_run(opened), _selection(opened)
    paid = [case for case in opened.cases if _is_paid_clip(case)]
    if before.get("seed") not in (None, now["seed"]):
        current = {path for case in paid for path in _recipe_paths(opened, case)}
        leaving = set(opened.session.records.glob("recipes/*.json")) - current
        cause = f"`seed` changed from {before['seed']} to {now['seed']}"
    else:
        gone = {track: set(before.get("half", {}).get(track, ())) - set(ids) for track, ids in now["half"].items()}
        models = {(case.item.track, case.model.label): case for case in reversed(paid)}
        leaving = {
            _slot(opened, case, label, id_, 0) for (track, label), case in models.items() for id_ in gone.get(track, ())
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


def _exported(opened: OpenStudy, progress: Progress) -> keys.Recipe:
    assert progress.condition
    prompt = progress.condition.prompt_for(progress.case.model.kind)
    return progress.condition.recipe(opened.session.store) | {"prompt": prompt}


def _export_path(opened: OpenStudy, case: Case) -> Path:
    return _slot(opened, case, "(exported, image)" if case.model.kind == "image" else "(exported)", case.item.id, 0)


def remember_export(opened: OpenStudy, progress: Progress) -> None:
    """What `conditions/` holds for this item is what a clip that appears later was made from."""
    _remember(opened, _export_path(opened, progress.case), _exported(opened, progress))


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
    _remember(opened, opened.session.records / "study.json", record)


def _note(opened: OpenStudy) -> Path:
    """Beside the study file. It lists each `outputs` in which the study has set out to make costly clips."""
    return opened.study.path.with_name(f".{opened.study.path.stem}.outputs")


def _noted_outputs(opened: OpenStudy) -> list[Path]:
    note = _note(opened)
    return [(note.parent / line).resolve() for line in read_text(note).splitlines()] if note.is_file() else []


def _holds_study(opened: OpenStudy, outputs: Path) -> bool:
    return (outputs / opened.session.records.relative_to(opened.session.outputs)).is_dir()


def refuse_a_lost_store(opened: OpenStudy) -> None:
    """Even a free run would start a new store, and hide that the old one was moved or is on a disk that is away."""
    noted = _noted_outputs(opened)
    is_lost = noted and not any(_holds_study(opened, outputs) for outputs in [*noted, opened.session.outputs])
    if is_lost and opened.has_default_outputs:
        raise KitError(
            f"{opened.study.name} kept its clips in {' and '.join(map(str, noted))}, and they are no longer there. "
            f"Name their new place with `--outputs`, or delete {_note(opened)} to make them all again."
        )


def keep_to_one_store(opened: OpenStudy) -> None:
    """The default `outputs` follows the working directory, and a new one would have no clips and a fresh budget."""
    session, note, noted = opened.session, _note(opened), _noted_outputs(opened)
    if opened.has_default_outputs and not session.spent_usd:
        tried = [outputs for outputs in noted if _holds_study(opened, outputs)]
        earlier = [outputs for outputs in tried if _has_costly_work(outputs, opened.study.name)] or tried
        if earlier and session.outputs not in earlier:
            raise KitError(
                f"{opened.study.name} keeps its clips in {' and '.join(map(str, earlier))}, and here they would all be "
                f"made again. Add {' or '.join(f'`--outputs {outputs}`' for outputs in earlier)}, "
                f"or delete {note} to start afresh."
            )
    with suppress(KitError, OSError):  # the study's folder may be read-only
        session.records.mkdir(parents=True, exist_ok=True)
        write(note, "\n".join(relative(outputs, note.parent) for outputs in dict.fromkeys([*noted, session.outputs])))


def _has_costly_work(outputs: Path, study: str) -> bool:
    """Whether the study has spent money or a generator's time there. A run with no budget leaves only records."""
    with suppress(OSError, ValueError):  # there are no results, or older ones
        if read_csv(outputs / study / "results.csv", NUMERIC, ["generation_s"]).generation_s.notna().any():
            return True
    try:
        return Session(outputs, study=study).spent_usd > 0
    except KitError:  # its ledger is damaged or read-only
        return True
