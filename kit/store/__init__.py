"""Plain files under keys made from recipes. docs/results.md describes the layout."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from kit.common.files import content_hash, file_hash, write
from kit.errors import KitError
from kit.store.facts import Facts

FORMAT = 1
CLIP_RECORD = "clip.json"  # beside each clip: its prompt, its seed and the seconds that it took


class Damaged(KitError):
    """A store file that is not what the kit wrote."""


def read_record(path: str | Path) -> dict[str, Any] | None:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            record = json.loads(data := file.read())
        if b"\\ud" in data:  # a model may write half an emoji, which no table or page can hold
            record = json.loads(json.dumps(record, ensure_ascii=False).encode(errors="replace"))
    except FileNotFoundError, NotADirectoryError:
        return None
    except ValueError:
        record = None
    if not isinstance(record, dict):
        raise Damaged(f"{path} is damaged. Restore it from a backup, or delete it and run again.")
    return record


class Store:
    def __init__(self, root: Path) -> None:
        self.root, self._inside = root, f"{root}{os.sep}"
        self.facts = Facts(root / "facts")
        self.hash: Callable[[Path], str] = self._hash
        marker = read_record(root / "store.json")
        self._marked = marker is not None
        if marker is not None and marker.get("format") != FORMAT:
            raise KitError(f"{root} has format {marker.get('format')}, and this kit reads {FORMAT}. Upgrade the kit.")

    def path(self, shelf: str, key: str, suffix: str = ".json") -> Path:
        return Path(self._place(shelf, key, suffix))

    def _place(self, shelf: str, key: str, suffix: str) -> str:
        """As text, since working with a Path takes as long as reading a small file."""
        return f"{self._inside}{shelf}/{key[:2]}/{key}{suffix}"

    def holds(self, path: Path) -> bool:
        return str(path).startswith(self._inside)

    def get(self, shelf: str, key: str, suffix: str = ".json") -> dict[str, Any] | None:
        return read_record(self._place(shelf, key, suffix))

    def put(self, shelf: str, key: str, record: dict[str, Any]) -> None:
        if not self._marked:  # only now, so that opening a store writes nothing
            write(self.root / "store.json", json.dumps({"format": FORMAT}))
            self._marked = True
        write(self.path(shelf, key), json.dumps(record))

    def file(self, shelf: str, key: str) -> Path | None:
        """The picture or clip under a key. Its name is for people, so renaming an item or a model loses nothing."""
        folder = self._place(shelf, key, "")
        try:
            listed = os.listdir(folder)  # noqa: PTH208
        except FileNotFoundError, NotADirectoryError:
            return None
        names = [name for name in listed if name.endswith((".mp4", ".png")) and name[0] != "."]
        return Path(f"{folder}/{min(names)}") if names else None

    def knows(self, path: Path) -> bool:
        """Whether a run has read this file as it is now. It does not open the file."""
        return self.facts.has(path, "sha256")

    def file_hash(self, file: Path) -> str:
        return self.facts.get(file, "sha256", file_hash)

    @contextmanager
    def at_one_look(self) -> Iterator[None]:
        """For reading a study while no work runs. An item's steps and models then check each of its files only once."""
        self.hash = lru_cache(maxsize=512)(self._hash)
        try:
            yield
        finally:
            self.hash = self._hash

    def _hash(self, path: Path) -> str:
        """Of a file or a folder."""
        of_a_file = self.facts.get(path, "sha256", lambda _: "" if path.is_dir() else file_hash(path))
        return of_a_file or content_hash(path, self.file_hash)
