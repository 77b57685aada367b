"""Plain files under keys made from recipes. docs/results.md describes the layout."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from kit.common.files import content_hash, digest, file_hash, file_version, write
from kit.errors import KitError

FORMAT = 1
CLIP_RECORD = "clip.json"  # beside each clip: its prompt, its seed and the seconds that it took
FACTS_HELD = 10_000  # in memory
T = TypeVar("T")


class Damaged(KitError):
    """A store file that is not what the kit wrote."""


def read_record(path: str | Path) -> dict[str, Any] | None:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (making a Path takes as long as reading it)
            record = json.loads(file.read())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError:
        record = None
    if not isinstance(record, dict):
        raise Damaged(f"{path} is damaged. Restore it from a backup, or delete it and run again.")
    return record


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._facts: dict[tuple[Any, ...], Any] = {}
        marker = read_record(root / "store.json")
        self._marked = marker is not None
        if marker is not None and marker.get("format") != FORMAT:
            raise KitError(f"{root} has format {marker.get('format')}, and this kit reads {FORMAT}. Upgrade the kit.")

    def path(self, shelf: str, key: str, suffix: str = ".json") -> Path:
        return self.root / self._place(shelf, key, suffix)

    @staticmethod
    def _place(shelf: str, key: str, suffix: str = ".json") -> str:
        return f"{shelf}/{key[:2]}/{key}{suffix}"

    def get(self, shelf: str, key: str) -> dict[str, Any] | None:
        return read_record(f"{self.root}/{self._place(shelf, key)}")

    def put(self, shelf: str, key: str, record: dict[str, Any]) -> None:
        if not self._marked:  # only now, so that opening a store writes nothing
            write(self.root / "store.json", json.dumps({"format": FORMAT}))
            self._marked = True
        write(self.path(shelf, key), json.dumps(record))

    def file(self, shelf: str, key: str) -> Path | None:
        """The picture or clip under a key. Its name is for people, so renaming an item or a model loses nothing."""
        folder = self.path(shelf, key, "")
        try:
            listed = os.listdir(folder)  # noqa: PTH208 (a Path for each name is slow)
        except (FileNotFoundError, NotADirectoryError):
            return None
        names = [name for name in listed if name.endswith((".mp4", ".png")) and name[0] != "."]
        return folder / min(names) if names else None

    def _fact_key(self, path: Path, name: str) -> tuple[Any, ...]:
        try:
            now = file_version(path)
        except OSError as error:
            raise KitError(f"Cannot read {path}: {error.strerror}.") from None
        return str(path), name, now.size, now.modified_ns, now.changed_ns  # an inode may differ between mounts

    def knows(self, path: Path) -> bool:
        """Whether a run has read this file as it is now. It does not open the file."""
        return path.exists() and self.path("facts", digest(self._fact_key(path, "sha256"))).exists()

    def fact(self, path: Path, name: str, measure: Callable[[Path], T]) -> T:
        """Something slow to learn about a file, remembered until the file changes."""
        version = self._fact_key(path, name)
        if time.time() - version[-1] / 1e9 < 0.02:  # a second write within the clock's tick would look the same
            return measure(path)
        if not (record := self._facts.get(version)):
            try:
                record = self.get("facts", digest(version))
            except Damaged:
                record = None
            if record is None:
                record = {"value": measure(path)}
                with suppress(KitError):  # a read-only store can still be read
                    self.put("facts", digest(version), record)
            if len(self._facts) > FACTS_HELD:
                self._facts = {}
            self._facts[version] = record
        value: T = record["value"]
        return value

    def hash(self, path: Path) -> str:
        return content_hash(path, lambda file: self.fact(file, "sha256", file_hash))
