"""Noticing, before any work, what would buy clips again or score them against an input they were not made from."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from kit import models
from kit.errors import KitError
from kit.files import digest, read_text, write
from kit.items import Question
from kit.places import anchored
from kit.run.cases import Case
from kit.run.stored import Absent
from kit.run.workshop import Workshop
from kit.store import Damaged, read_record

Recipe = dict[str, Any]
Change = tuple[Case, str, str]  # what changed, and an example of it


def _slots(shop: Workshop, case: Case) -> list[Path]:
    """Where the recipe last used for this case is remembered."""
    item, content = case.item, shop.stored.content
    names: list[Any] = [item.id]
    if case.given:
        names = [[item.id, content(case.given)]]
    elif isinstance(item, Question) and item.video and shop.study.settings.questions == "one":
        names.append([item.video.name, content(item.video)])  # an edit may pick another of its questions
    return [shop.records / "recipes" / f"{digest([case.track, case.model.label, n, case.repeat])}.json" for n in names]


def remember(shop: Workshop, case: Case, recipe: Recipe) -> None:
    text = json.dumps(recipe, indent=1)
    for path in _slots(shop, case):
        if not path.is_file() or path.read_bytes() != text.encode():
            write(path, text)


def _bought(shop: Workshop, key: str) -> bool:
    return bool(shop.store.file("clips", key)) or shop.stored.job(key).get("state") in ("sending", "accepted", "gone")


def _difference(case: Case, before: Recipe, now: Recipe) -> Change:
    if not now:
        return case, "the describer or its input changed", ""
    first, *_ = names = [name for name in before | now if before.get(name) != now.get(name)]
    return (
        case,
        f"{', '.join(names)} changed",
        f" (for {case.item.id}: {before.get(first)!r} is now {now.get(first)!r})",
    )


def _lines(changes: Iterable[Change]) -> list[str]:
    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], str] = {}
    for case, what, example in changes:
        counts[case.model.label, what] += 1
        examples.setdefault((case.model.label, what), example)
    return [f"{label}, {count} clips: {what}{examples[label, what]}" for (label, what), count in counts.items()]


def replaced(shop: Workshop, cases: Iterable[Case]) -> list[str]:
    """One line for each model and change that would replace clips already paid for."""
    paid = (case for case in cases if models.is_paid(case.model) and case.model.output != "text" and not case.given)
    return _lines(filter(None, (_replaced(shop, case) for case in paid)))


def _replaced(shop: Workshop, case: Case) -> Change | None:
    try:
        recipe = shop.stored.clip_recipe(case)
    except Absent:
        recipe = {}  # it awaits a new description
    except KitError:
        return None  # the item's own row shows it
    if recipe and _bought(shop, digest(recipe)):
        remember(shop, case, recipe)
        return None
    try:
        earlier = [before for slot in _slots(shop, case) if (before := read_record(slot))]
    except Damaged:
        return case, "its record of the earlier recipe is damaged", ""
    return next((_difference(case, before, recipe) for before in earlier if _bought(shop, digest(before))), None)


def outdated(shop: Workshop, cases: Iterable[Case], accept: bool) -> list[str]:
    """The same for clips in a folder whose input has changed since they were first judged."""
    changes = []
    for case in (case for case in cases if isinstance(case.given, Path)):
        with suppress(KitError):  # the item's own row shows it
            before, now = None, shop.stored.condition_recipe(case)
            with suppress(Damaged):
                before = read_record(_slots(shop, case)[0])
            if before and before != now and not accept:
                changes.append(_difference(case, before, now))
            elif before != now:
                remember(shop, case, now)
    return _lines(changes)


def keep_to_one_store(shop: Workshop) -> None:
    """The default `outputs` follows the working directory, and a new one would have no clips and a fresh budget."""
    study, ledger = shop.study.path, shop.ledger.path.relative_to(shop.outputs)
    note = study.with_name(f".{study.stem}.outputs")
    if note.is_file() and shop.outputs == anchored("outputs") and not shop.ledger.spent():
        earlier = (study.parent / read_text(note)).resolve()
        if earlier != shop.outputs and (earlier / ledger).is_file() and (earlier / ledger).stat().st_size:
            raise KitError(
                f"{study.name} keeps its paid work in {earlier}, and here it would all be bought again. "
                f"Add `--outputs {earlier}`, or delete {note} to start afresh."
            )
    with suppress(KitError, ValueError):  # the study's folder may be read-only, or on another drive
        write(note, os.path.relpath(shop.outputs, study.parent))
