"""Who answers what: a study's items in their seeded order, crossed with its models."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar

from kit import models
from kit.errors import KitError, refuse
from kit.files import digest, safe_name
from kit.items import Event, Item, Question, Task, Track
from kit.models import control
from kit.models.base import Model
from kit.models.folder import Folder
from kit.store import Store
from kit.study import Study, unknown
from kit.suites import load_suite, video_seconds

T = TypeVar("T")


@dataclass(frozen=True)
class Case:
    """One model's one attempt at one item."""

    track: Track
    item: Item
    name: str  # the item's id as a file name
    model: Model
    repeat: int = 0
    given: Path | KitError | None = None  # a folder model's clip, or why there is none
    audit: bool = False
    other: Item | None = None


@dataclass(frozen=True)
class Selection:
    models: Sequence[str] = ()
    domains: Sequence[str] = ()
    limit: int | None = None
    track: Track | None = None


def all_cases(study: Study, store: Store, empty_folders: bool = False) -> list[Case]:
    """In the order of work: round the tracks and domains, with every model on an item before the next item."""
    seconds = partial(store.fact, name="seconds", measure=video_seconds)
    seed, strip = study.settings.seed, study.settings.prediction_input == "strip"
    suites = {
        track: load_suite(suite, track, store.root / "builtin", seed, seconds, strip)
        for track, suite in study.suites.items()
    }
    names = {(track, item): name for track, items in suites.items() for item, name in _file_names(items).items()}
    folders = {model.label: Folder(model, suites, names) for model in study.models if model.backend == "folder"}
    per_track, audited = [], _audit_size(study, store)
    for track, items in suites.items():
        if study.suites[track].subset == "with-clips":
            items = [item for item in items if any((track, item.id, 0) in folder.files for folder in folders.values())]
        elif study.settings.questions == "one":
            items = _one_per_video(items, seed)
        items = _in_order(items, seed)
        per_track.append(
            [
                [
                    *_attempts(study, track, item, names[track, item.id], folders),
                    *(_probes(track, item, names[track, item.id], items) if rank < audited else ()),
                ]
                for rank, item in enumerate(items)
            ]
        )
    cases = [case for attempts in _round_robin(per_track) for case in attempts]
    if not empty_folders:
        for label, folder in folders.items():
            if not folder.files:
                track = next((case.track for case in cases if case.model.label == label), next(iter(suites)))
                first = next((case.item for case in cases if case.model.label == label), suites[track][0])
                fault = "holds no clip of this study" if folder.root.is_dir() else "does not exist"
                example = folder.expected(track, first.id).relative_to(folder.root)
                raise KitError(
                    f"{folder.root} {fault}. Expected names such as {example}. "
                    f"`kit conditions {study.path.name}` writes each item's image and prompt under the name to use."
                )
    answering = {case.model.label for case in cases if not case.audit}
    idle = [model for model in study.models if model.label not in answering and model.backend != "control"]
    refuse(f"{study.path}: these models have no item in its suites:", [model.label for model in idle])
    return cases


def ask_audit(study: Study, store: Store, items: int) -> None:
    """Remembered, so that later runs keep the audit in the report."""
    store.put("audits", digest(study.name), {"items": items})


def _audit_size(study: Study, store: Store) -> int:
    """Items a track that get probes: the study's setting, or what the audit notebook last asked for if more."""
    return max(study.settings.audit, int((store.get("audits", digest(study.name)) or {}).get("items", 0)))


def _file_names(items: Sequence[Item]) -> dict[str, str]:
    """Ids that differ only in case would be one file on macOS and Windows."""
    alike = Counter(item.id.lower() for item in items)
    return {
        item.id: safe_name(item.id) + (f"-{digest(item.id)[:6]}" if alike[item.id.lower()] > 1 else "")
        for item in items
    }


def _one_per_video(items: list[Item], seed: int) -> list[Item]:
    ranked = sorted(items, key=lambda item: digest([seed, item.id]))
    return list({(isinstance(item, Question) and item.video) or item.id: item for item in ranked}.values())


def _round_robin(rows: Iterable[Sequence[T]]) -> list[T]:
    return [each for turn in zip_longest(*rows) for each in turn if each is not None]


def _in_order(items: list[Item], seed: int) -> list[Item]:
    """By hash, so that adding an item moves no other. Twins stay together."""
    by_domain: dict[str, dict[str, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for item in sorted(items, key=lambda item: (digest([seed, "order", item.columns.get("twin", item.id)]), item.id)):
        by_domain[item.domain][item.columns.get("twin", item.id)].append(item)
    return [item for twins in _round_robin(list(domain.values()) for domain in by_domain.values()) for item in twins]


def _answers(model: Model, track: Track, item: Item) -> bool:
    if track not in model.tracks or (model.setting == "blank" and track != "prediction"):
        return False
    if model.backend == "control":
        return control.applies(model, item)
    if model.output == "image":
        return isinstance(item, Task) and bool(item.image_prompt)
    return model.output == "video" or track == "perception"


def _attempts(study: Study, track: Track, item: Item, name: str, folders: dict[str, Folder]) -> Iterator[Case]:
    for model in study.models:
        if _answers(model, track, item):
            generates = models.kind(model) in ("video", "image")
            for repeat in range(study.settings.repeats if generates else 1):
                folder = folders.get(model.label)
                yield Case(track, item, name, model, repeat, folder.clip(track, item.id, repeat) if folder else None)


def _key_of(item: Item) -> object:
    if isinstance(item, Question):
        return item.answer
    return (item.columns.get("task") or item.gold.video) if isinstance(item, Event) else getattr(item, "task", "")


_PROBES = [Model(name=name, backend="control", id=name) for name in control.SCRIPTS]


def _probes(track: Track, item: Item, name: str, items: list[Item]) -> Iterator[Case]:
    start = items.index(item)
    other = next((each for each in items[start:] + items[:start] if _key_of(each) != _key_of(item)), None)
    for probe in _PROBES:
        case = Case(track, item, name, probe, audit=True)
        if control.applies(probe, item) and probe.id != "probe/other-item":
            yield case
        elif control.applies(probe, item) and other:
            yield replace(case, other=other)


def select(cases: list[Case], selection: Selection) -> list[Case]:
    cases = [case for case in cases if selection.track in (None, case.track)]
    known = {
        "model": {case.model.name for case in cases if not case.audit},
        "domain": {case.item.domain for case in cases},
    }
    wanted = {}
    for what, names in (("model", selection.models), ("domain", selection.domains)):
        spelled = {name.lower(): name for name in known[what]}
        refuse(
            "Nothing to run:",
            [unknown(what, name, sorted(known[what])) for name in names if name.lower() not in spelled],
        )
        wanted[what] = {name if name in known[what] else spelled[name.lower()] for name in names}
    if selection.limit is not None and (not isinstance(selection.limit, int) or selection.limit < 1):
        raise KitError(f"`limit` should be a whole number from 1, not {selection.limit!r}.")
    # The limit counts items before models are chosen, so that runs of single models share their items.
    ranks: dict[Track, dict[str, int]] = defaultdict(dict)
    chosen = []
    for case in cases:
        if not wanted["domain"] or case.item.domain in wanted["domain"]:
            rank = ranks[case.track].setdefault(case.item.id, len(ranks[case.track]))
            if rank < (selection.limit or len(cases)) and (
                not wanted["model"] or (case.model.name in wanted["model"] and not case.audit)
            ):
                chosen.append(case)
    if not chosen:
        raise KitError("Nothing to run: none of these models answers an item of this track and domain.")
    return chosen
