"""Noticing an edit that would buy clips again: each study remembers the recipe of every paid clip it uses."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from kit import models
from kit.errors import KitError
from kit.files import digest, write
from kit.run.cases import Case
from kit.run.stored import Absent
from kit.run.workshop import Workshop
from kit.store import Damaged, read_record


def _slot(shop: Workshop, case: Case) -> Path:
    return shop.records / "recipes" / f"{digest([case.track, case.model.label, case.item.id, case.repeat])}.json"


def remember(shop: Workshop, case: Case) -> None:
    text, path = json.dumps(shop.stored.clip_recipe(case), indent=1), _slot(shop, case)
    if not path.is_file() or path.read_bytes() != text.encode():
        write(path, text)


def _bought(shop: Workshop, key: str) -> bool:
    return bool(shop.store.file("clips", key)) or shop.stored.job(key).get("state") in (
        "sending",
        "accepted",
        "gone",
    )


def replaced(shop: Workshop, cases: Iterable[Case]) -> list[str]:
    """One line for each model and change that would replace clips already paid for."""
    counts: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], str] = {}
    for case in cases:
        if not models.is_paid(case.model) or case.model.output == "text":
            continue
        try:
            recipe = shop.stored.clip_recipe(case)
        except Absent:
            recipe = {}  # it awaits a new description
        except KitError:
            continue
        if recipe and _bought(shop, digest(recipe)):
            remember(shop, case)
            continue
        try:
            before = read_record(_slot(shop, case))
        except Damaged:
            counts[case.model.label, "its record of the earlier recipe is damaged"] += 1
            continue
        if before and _bought(shop, digest(before)):
            names = [name for name in {**before, **recipe} if before.get(name) != recipe.get(name)] if recipe else []
            change = (case.model.label, f"{', '.join(names) or 'the describer or its input'} changed")
            counts[change] += 1
            if names:
                examples.setdefault(
                    change, f" (for {case.item.id}: {before.get(names[0])!r} is now {recipe.get(names[0])!r})"
                )
    return [
        f"{label}, {count} clips: {what}{examples.get((label, what), '')}" for (label, what), count in counts.items()
    ]
