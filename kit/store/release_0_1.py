"""Opening what release 0.1 stored. Nothing else in the kit knows how that differed."""

import json
from collections.abc import Iterable
from pathlib import Path

from kit.common.files import digest, write
from kit.common.tabular import read_csv
from kit.models import user_code
from kit.models.backends import Function, HostedGenerator
from kit.models.base import Generator
from kit.store import CLIP_RECORD, Store, read_record
from kit.store.keys import Recipe

CLAIM = "claimed.txt"  # beside a clip of release 0.1: the key that it has today
OTHER_DEFAULTS = "release 0.1 made them with other defaults (CHANGELOG.md gives the lines that keep them)"


def clip_key(recipe: Recipe, model: Generator, store: Store) -> str:
    """The recipe's own key, unless release 0.1 made this clip under another.

    Such a clip goes to the first recipe that asks for it, so that an edit which 0.1 could not see is seen now.
    """
    earlier = dict(recipe)
    if isinstance(model, Function) and model.function:
        earlier["code"] = [store.hash(file) for file in user_code.own_files(model.function, model.folder)]
    elif isinstance(model, HostedGenerator):
        unsent = {"width": model.width, "fps": float(model.fps), "frames": model.frames}
        earlier = {name: unsent.get(name, value) for name, value in recipe.items() if name != "image_key"}
    key = digest(recipe)
    if earlier != recipe and (folder := store.path("clips", digest(earlier), "")).is_dir():
        if not (folder / CLIP_RECORD).exists() and not (folder / CLAIM).exists():
            write(folder / CLAIM, key)
        if (folder / CLAIM).exists() and (folder / CLAIM).read_text() == key:
            return folder.name
    return key


def clips_made(folder: Path, records: Path) -> set[tuple[str, ...]]:
    """The track, item and model of each clip that release 0.1 made for a study, and that no run has replaced."""
    if record := read_record(records / "release-0.1.json"):
        return set(map(tuple, record["clips"]))
    if not (folder / "results.csv").is_file():
        return set()
    with (folder / "results.csv").open("rb") as file:
        if b"variant" in file.readline():
            return set()
    rows = read_csv(folder / "results.csv", {}).to_dict("records")
    return {(row["track"], row["item"], row["model"]) for row in rows if row.get("clip")}


def remember_clips_made(folder: Path, records: Path, replaced: Iterable[tuple[str, ...]] = ()) -> None:
    """Before the study's results are written again, which are the only record of them."""
    if made := clips_made(folder, records):
        write(records / "release-0.1.json", json.dumps({"clips": sorted(made - set(replaced))}))
