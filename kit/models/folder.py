"""Clips made elsewhere. They are judged where they lie and never changed."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from kit.errors import KitError, Missing
from kit.items import TRACKS, Item, Track
from kit.models.base import Model

SUFFIXES = {
    "video": (".mp4", ".mov", ".webm", ".mkv", ".m4v", ".avi"),
    "image": (".png", ".jpg", ".jpeg", ".webp"),
}


class Folder:
    """Finds `<id>.mp4` at any depth; `<id>.2.mp4` is the second repeat. A subfolder may name the track."""

    def __init__(
        self, model: Model, suites: Mapping[Track, Sequence[Item]], names: Mapping[tuple[Track, str], str]
    ) -> None:
        self.root, self.suffix, self.names = Path(model.folder), SUFFIXES[model.output][0], names
        owners: dict[str, set[tuple[Track, str]]] = defaultdict(set)
        for track, items in suites.items():
            for item in items:
                for stem in (item.id, names[track, item.id]):
                    owners[stem].add((track, item.id))
                if re.match(r"\d{4}_perspective-", item.id):  # Physics-IQ asks only for the number
                    owners[item.id[:5] + "*"].add((track, item.id))
        self.files: dict[tuple[Track, str, int], list[Path]] = {}
        self.unclear: set[Path] = set()
        for file in sorted(self.root.rglob("*")):
            if file.suffix.lower() in SUFFIXES[model.output] and not file.name.startswith("."):
                self._add(file, owners)

    def _add(self, file: Path, owners: Mapping[str, set[tuple[Track, str]]]) -> None:
        stem, repeat = file.stem, 0
        if stem not in owners and (numbered := re.fullmatch(r"(.+)\.(\d+)", stem)):
            stem, repeat = numbered[1], int(numbered[2]) - 1
        found = owners.get(stem) or owners.get(stem[:4] + "_*" if stem[4:5] in ("", "_") else "") or set()
        if not found and not stem.startswith("_"):  # VGI-Bench's judge wants <model>_<id>
            tails = (owners.get(stem[cut.end() :], set()) for cut in re.finditer("_", stem))
            found = {owner for owner in next(filter(None, tails), set()) if owner[0] == "procedure"}
        if named := set(TRACKS).intersection(file.relative_to(self.root).parts) or {self.root.name} & set(TRACKS):
            found = {owner for owner in found if owner[0] in named}
        if len(found) > 1:
            self.unclear.add(file)
        for track, item in found:
            self.files.setdefault((track, item, repeat), []).append(file)

    def expected(self, track: Track, item: str, repeat: int = 0) -> Path:
        return self.root / track / f"{self.names[track, item]}{f'.{repeat + 1}' if repeat else ''}{self.suffix}"

    def clip(self, track: Track, item: str, repeat: int) -> Path | KitError:
        files = self.files.get((track, item, repeat))
        if not files:
            return Missing(f"no clip {self.expected(track, item, repeat).name} in the folder")
        if len(files) > 1:
            return KitError(f"{files[0]} and {files[1]} both claim this item. Remove one.")
        if files[0] in self.unclear:
            return KitError(f"{files[0]} fits items of two tracks. Move it to {self.expected(track, item, repeat)}.")
        return files[0]


def check(model: Model) -> None:
    """The study indexes the folder, and reports one that matches nothing."""
