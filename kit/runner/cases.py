"""Who answers what: a study's items in their seeded order, crossed with its variants, models, repeats and judges."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

from kit.common.files import digest
from kit.common.settings import whole_number
from kit.errors import KitError, refuse, unknown
from kit.items import Item
from kit.judges.context import Judge
from kit.models.backends import Control, SavedClips
from kit.models.base import VLM, Generator, Model
from kit.models.folder import Folder, file_names
from kit.runner.study import Study
from kit.suites.loading import left_out
from kit.tracks import TRACKS, unheeded
from kit.tracks.controls import OTHER_ITEM
from kit.variants import Variant

Names = str | Sequence[str] | None


@cache
def _steps(is_shown_the_picture: bool, is_described: bool, is_heard: bool) -> tuple[str, ...]:
    needed = {"flatten": is_shown_the_picture, "describe": is_described, "generate": True, "transcribe": is_heard}
    return (*(step for step in needed if needed[step]), "judge")


@dataclass(frozen=True, eq=False, slots=True)
class Case:
    """One row of the results: a model's attempt at an item under a variant, as one judge sees it."""

    item: Item
    model: Generator | VLM
    variant: Variant
    judge: Judge
    describer: VLM | None
    whisper: str
    language: str | None
    file_name: str  # the item's id, made safe
    repeat: int = 0
    file: Path | KitError | None = None  # a folder model's clip, or why there is none
    is_audit: bool = False

    @property
    def place(self) -> tuple[str, str]:
        """Names the item within the study."""
        return self.item.track, self.item.id

    @property
    def steps(self) -> tuple[str, ...]:
        is_video = isinstance(self.model, Generator) and self.model.output == "video"
        is_heard = is_video and self.judge.method_in(self.item.track).hears
        return _steps(self.model.setting not in ("native", "no-video"), bool(self.describer), is_heard)

    def __repr__(self) -> str:
        variant = f", variant {self.variant.name}" if self.variant.name else ""
        judged = "its reply read by code" if isinstance(self.model, VLM) else f"judged by {self.judge.method}"
        return f"{self.model.label} on {self.item.id} ({self.item.domain}){variant}, {judged}"


def index_folders(study: Study, suites: Mapping[str, Sequence[Item]]) -> dict[str, Folder]:
    """By the model's label. Each knows the items that a suite leaves out, or maze-2.mp4 could pass for maze's clip."""
    models = [model for model in study.models if isinstance(model, SavedClips)]
    others = [left_out(study.suites[track], track, items) for track, items in suites.items() if models]
    items, variants = list(chain(*suites.values(), *others)), [variant.name for variant in study.variants]
    rivals = [model.name for model in study.models if not isinstance(model, Control)]
    return {model.label: Folder(model, items, variants, rivals) for model in models}


def all_cases(
    study: Study, suites: Mapping[str, Sequence[Item]], folders: Mapping[str, Folder], audit: int
) -> list[Case]:
    """In the order of work: round the tracks and domains, with every model on an item before the next item."""
    for variant in study.variants:
        if idle := unheeded(sorted(variant.model_fields_set), chain(*suites.values())):
            raise KitError(
                f"{study.path}: in the variant {variant.name}, `{idle[0]}` has no effect on this study's items, "
                "which are of other tracks or have their own images. Remove it."
            )
    names, per_track = file_names(list(chain(*suites.values()))), []
    with_clips = {(track, id_) for folder in folders.values() for _, track, id_, _ in folder.files}
    for track, items in suites.items():
        suite = study.suites[track]
        if suite.subset == "with-clips":
            items = [item for item in items if (track, item.id) in with_clips]
        elif study.settings.questions == "one":
            items = _one_per_video(items, study.settings.seed)
        # Drawing a built-in item takes all those before it, so a chosen set keeps its order, which is balanced too.
        items = items if suite.is_builtin and suite.is_chosen else _in_order(items, study.settings.seed)
        per_item = [list(_cases(study, item, names[track, item.id], folders)) for item in items]
        for rank, item in enumerate(items[:audit]):
            per_item[rank] += _audit_cases(study, item, names[track, item.id], [*items[rank:], *items[:rank]])
        per_track.append(per_item)
    cases = list(chain(*_round_robin(per_track)))
    answering = {case.model.label for case in cases if not case.is_audit}
    idle = [model.label for model in study.models if model.label not in answering and not isinstance(model, Control)]
    if with_clips or not folders:  # else the empty folder is the fault
        refuse(f"{study.path}: these models have no item in its suites:", idle)
    return cases


def _one_per_video(items: Sequence[Item], seed: int) -> list[Item]:
    ranked = sorted(items, key=lambda item: digest([seed, item.id]))
    return list({getattr(item, "video", None) or item.id: item for item in ranked}.values())


def _round_robin[T](rows: Iterable[Sequence[T]]) -> list[T]:
    return [each for turn in zip_longest(*rows) for each in turn if each is not None]


def _in_order(items: Sequence[Item], seed: int) -> list[Item]:
    """By hash, so that adding an item moves no other. Twins stay together."""
    by_domain: dict[str, dict[str, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for item in sorted(items, key=lambda item: (digest([seed, "order", item.labels.get("twin", item.id)]), item.id)):
        by_domain[item.domain][item.labels.get("twin", item.id)].append(item)
    return list(chain(*_round_robin(list(domain.values()) for domain in by_domain.values())))


def _takes_part(model: Model, item: Item, judge: Judge) -> bool:
    track = TRACKS[item.track]
    if model.tracks is not None and item.track not in model.tracks:
        return False
    if model.setting == "blank" and "describe" not in track.prompts:  # the leak that it checks is the description's
        return False
    if isinstance(model, Control):
        return track.has_control(model.id, item)
    # The other methods judge a picture only where the task has a form for one.
    judges_any_picture = not judge.method_in(item.track).judges_route
    return model.kind in track.kinds and (model.kind != "image" or bool(item.prompt_for_images()) or judges_any_picture)


def _describer(study: Study, item: Item, model: Model, judge: Judge) -> VLM | None:
    """The default describer costs money, so it runs only where something reads the description."""
    if not item.to_describe():
        return None
    if isinstance(model, Control):  # it reads no prompt
        return study.describer if judge.model else None
    # Models that are ranked together get one prompt, also those whose clips come in a folder.
    is_prompted = any(
        not isinstance(other, Control | SavedClips) and _takes_part(other, item, judge) for other in study.models
    )
    is_read = is_prompted or any(other.model for other in study.judges[item.track])
    return study.describer if is_read or study.settings.describer else None


def _case(study: Study, item: Item, model: Generator | VLM, variant: Variant, judge: Judge, name: str) -> Case:
    describer = _describer(study, item, model, judge)
    return Case(item, model, variant, judge, describer, study.whisper, study.settings.language, name)


def _cases(study: Study, item: Item, name: str, folders: Mapping[str, Folder]) -> Iterator[Case]:
    for variant, model in ((variant, model) for variant in study.variants for model in study.models):
        if not (judges := [judge for judge in study.judges[item.track] if _takes_part(model, item, judge)]):
            continue
        if isinstance(model, VLM):  # code reads its answer, and only where that fails does a judge's model
            reader = next((judge for judge in judges if judge.model and judge.model.writes_json), Judge())
            yield _case(study, item, model, variant, reader, name)
            continue
        folder = folders.get(model.label)
        for repeat in range(1 if isinstance(model, Control) and not model.series else study.settings.repeats):
            file = folder.clip(item, variant.name, repeat) if folder else None
            for judge in judges:
                case = _case(study, item, model, variant, judge, name)
                yield replace(case, repeat=repeat, file=file) if repeat or file else case


def _audit_cases(study: Study, item: Item, name: str, others: Sequence[Item]) -> Iterator[Case]:
    track = TRACKS[item.track]
    differing = (
        each
        for each in others
        if each is not item and each.solution() != item.solution() and each.can_script("control/oracle")
    )
    for control, script in track.controls.items():
        other = next(differing, None) if control == OTHER_ITEM else None
        if track.has_control(control, item) and (other or control != OTHER_ITEM):
            model = Control(name=control, backend="control", id=control, other=other)
            for judge in (
                judge for judge in study.judges[item.track] if judge.method_in(item.track).is_audited_by(script)
            ):
                case = replace(_case(study, item, model, study.variants[0], judge, name), is_audit=True)
                yield from (
                    [case, replace(case, judge=judge.model_copy(update={"take": 1}))] if judge.may_vary else [case]
                )


def select(
    cases: Sequence[Case],
    model: Names = None,
    domain: Names = None,
    variant: Names = None,
    track: Names = None,
    limit: int | None = None,
) -> list[Case]:
    def matching(what: str, names: Any, known: Iterable[str]) -> set[str]:
        """All that are known, if none is named. Papermill turns a name of digits into a number."""
        written = [
            str(name) for name in (names if isinstance(names, list | tuple) else [names]) if name not in (None, "")
        ]
        known = set(known)
        spelled = {name.lower(): name for name in known} | {name: name for name in known}
        strays = [name for name in written if name not in spelled and name.lower() not in spelled]
        refuse("Nothing to run:", [unknown(what, name, sorted(known)) for name in strays])
        return {spelled.get(name) or spelled[name.lower()] for name in written} or known

    tracks = matching("track", track, (case.item.track for case in cases))
    cases = [case for case in cases if case.item.track in tracks]
    domains = matching("domain", domain, (case.item.domain for case in cases))
    variants = matching("variant", variant, (case.variant.name for case in cases))
    models = matching("model", model, (case.model.name for case in cases if not case.is_audit))
    limit = len(cases) if limit is None else whole_number("limit", limit, 1)
    # The limit counts items before models are chosen, so that runs of single models share their items.
    ranks: dict[str, dict[str, int]] = defaultdict(dict)
    chosen = []
    for case in (case for case in cases if case.item.domain in domains):
        rank = ranks[case.item.track].setdefault(case.item.id, len(ranks[case.item.track]))
        is_wanted = not model if case.is_audit else case.model.name in models
        if rank < limit and is_wanted and case.variant.name in variants:
            chosen.append(case)
    if not chosen:
        raise KitError("Nothing to run: none of these models answers an item of this track and domain.")
    return chosen
