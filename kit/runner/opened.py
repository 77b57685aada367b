"""A study with its items, its cases and its place in the outputs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from kit.common.files import digest, read_text
from kit.common.notices import in_parallel, with_progress
from kit.common.tabular import read_csv
from kit.errors import KitError
from kit.items import Item
from kit.judges.self_check import check_item, is_checked
from kit.models.base import Generator
from kit.runner.cases import Case, all_cases, index_folders
from kit.runner.steps import Progress, look_up
from kit.runner.study import load_study
from kit.session import Session
from kit.suites.loading import check_files, load_suite, prepared
from kit.suites.undrawn import Undrawn

Place = tuple[str, str]  # an item's track and id


class OpenStudy:
    """Opening one reads no video, draws nothing and writes nothing."""

    def __init__(self, path: str | Path, outputs: str | Path, audit: int | None = None) -> None:
        self.study = study = load_study(path)
        self.session = Session(outputs, study.settings.budget_usd, study=study.name)
        self.has_default_outputs = str(outputs) == "outputs"
        self.folder = self.session.outputs / study.name
        builtin = self.session.store.root / "builtin"
        suites, self.sources = {}, {}
        for track, suite in study.suites.items():
            suites[track], self.sources[track] = load_suite(suite, track, builtin, study.settings.seed)
        self.clip_folders = index_folders(study, suites)
        self.cases = all_cases(study, suites, self.clip_folders, study.settings.audit if audit is None else audit)
        self._suites, self._audit = suites, audit

    def refuse_empty_folders(self) -> None:
        for folder in self.clip_folders.values():
            if not folder.files:
                own = (case.item for case in self.cases if case.model is folder.model)
                item = next(own, next(iter(self._suites.values()))[0])
                fault = "holds no clip of this study" if folder.root.is_dir() else "does not exist"
                example = folder.expected(item, self.study.variants[0].name, 0).relative_to(folder.root)
                found = f" It has {folder.found[0].relative_to(folder.root)}." if folder.found else ""
                raise KitError(
                    f"{folder.root} {fault} for {folder.model.name}. Expected names such as {example}.{found} "
                    f"`kit conditions {self.study.path.name}` writes each item's image and prompt under that name."
                )

    @property
    def is_as_on_disk(self) -> bool:
        return self._audit is None and read_text(self.study.path) == self.study.text

    def check(self, cases: Sequence[Case]) -> None:
        """Refuse items whose files do not fit them, and have each keyless judge check itself on each item."""
        items = {case.place: case.item for case in cases if type(case.item).check is not Item.check}
        check_files([item for item in items.values() if not item.is_built_in], self._check_once)
        judged = (case for case in cases if isinstance(case.model, Generator) and is_checked(case.item, case.judge))
        in_parallel(
            "check judges", self._check_judge, list({(case.place, case.judge.method): case for case in judged}.values())
        )

    def _check_judge(self, case: Case) -> None:
        with suppress(KitError):  # the outcome is stored, and the item's rows show it
            check_item(case.item, case.judge, self.session)

    def ready(self, cases: Sequence[Case]) -> list[Case]:
        """The cases with their built-in items drawn."""
        every = (item for case in cases for item in (case.item, getattr(case.model, "other", None)))
        undrawn = {(item.track, item.id): item for item in every if isinstance(item, Undrawn)}
        items = dict(zip(undrawn, prepared(list(undrawn.values())), strict=True))

        def with_items(case: Case) -> Case:
            if isinstance(other := getattr(case.model, "other", None), Undrawn):
                case = replace(case, model=case.model.model_copy(update={"other": items[other.track, other.id]}))
            return replace(case, item=items[case.place]) if case.place in items else case

        return list(map(with_items, cases)) if items else list(cases)

    def _check_once(self, item: Item) -> None:
        name = digest(repr(item))

        def checked(_: Path) -> str:
            item.check()
            return name

        for file in item.files()[:1]:
            self.session.store.facts.get(file, name, checked)

    def look_up(self, cases: Sequence[Case], opened: Iterable[Place] = ()) -> Iterator[Progress]:
        """What is stored for each case. Only the `opened` items, and those that an earlier run reached, are read."""
        reached = set(opened)
        if items := {case.place: case.item for case in cases if case.place not in reached}:
            reached |= {place for place, item in items.items() if self._was_read(item) or place in self._reached_before}
        ready, last = iter(self.ready([case for case in cases if case.place in reached])), None
        for case in with_progress("look up", cases):
            if case.place not in reached:
                yield Progress(case)
                continue
            is_alike = last and last.case.place == case.place and last.case.variant is case.variant
            yield (last := look_up(self.session, next(ready), last if is_alike else None))

    def _was_read(self, item: Item) -> bool:
        return item.on_disk if isinstance(item, Undrawn) else all(map(self.session.store.knows, item.files()[:1]))

    @cached_property
    def _reached_before(self) -> set[Place]:
        """A copied or moved file is new to the store, but the last results still show that its item has work."""
        places: set[Place] = set()
        for name in ("results.csv", "audit.csv"):
            with suppress(OSError, ValueError, KeyError):
                rows = read_csv(self.folder / name, {}, ["track", "item", "status", "condition"])
                rows = rows[(rows["status"] != "missing") | (rows["condition"] != "")]
                places.update(zip(rows["track"], rows["item"], strict=True))
        return places
