"""What is slow to learn about a file, such as its hash, remembered until the file changes.

A fact is one line, in one of 4,096 files. With a file for each, reading them took a sixth of a large study's look-up.
"""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from kit.common.files import file_version

LENGTH = 20  # of a fact's key and of its value, which are both digests
TICK_NS = 20_000_000  # a second write within the clock's tick would look the same as the first
SECOND_NS = 10**9


class Facts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lines: dict[bytes, bytes] = {}  # by the first three letters of their keys

    def get(self, path: Path, name: str, measure: Callable[[Path], str]) -> str:
        key, changed_ns = self._key(path, name)
        tick_ns = TICK_NS if changed_ns % SECOND_NS else 2 * SECOND_NS  # some file systems count whole seconds, or two
        if time.time_ns() - changed_ns < tick_ns:
            return measure(path)
        if not (value := self._find(key)) and (value := measure(path)):
            self._add(key, value)
        return value

    def note(self, path: Path, name: str, value: str) -> None:
        """For a file that the caller has just written, so that no later run has to open it."""
        self._add(self._key(path, name)[0], value)

    def has(self, path: Path, name: str) -> bool:
        return path.exists() and bool(self._find(self._key(path, name)[0]))

    @staticmethod
    def _key(path: Path, name: str) -> tuple[bytes, int]:
        now = file_version(path)
        # Without the inode, which may differ between mounts.
        spelled = os.fsencode(f"{now.size} {now.modified_ns} {now.changed_ns} {name} {path}")
        return hashlib.sha256(spelled).hexdigest()[:LENGTH].encode(), now.changed_ns

    def _file(self, key: bytes) -> Path:
        return self._folder / f"{key[:3].decode()}.txt"

    def _read(self, key: bytes) -> bytes:
        if key[:3] not in self._lines:
            self._lines[key[:3]] = self._file(key).read_bytes() if self._file(key).is_file() else b""
        return self._lines[key[:3]]

    def _find(self, key: bytes) -> str:
        """A line that a crash or a second writer has damaged counts as absent."""
        lines = self._read(key)
        start = lines.rfind(key + b" ") + LENGTH + 1
        value, end = lines[start : start + LENGTH], lines[start + LENGTH : start + LENGTH + 1]
        return value.decode() if start > LENGTH and value.isalnum() and end == b";" else ""

    def _add(self, key: bytes, value: str) -> None:
        line = b"\n%b %b;" % (key, value.encode())
        self._lines[key[:3]] = self._read(key) + line
        with suppress(OSError):  # a read-only store can still be read
            self._folder.mkdir(parents=True, exist_ok=True)
            with self._file(key).open("ab") as file:
                file.write(line)
