"""A study's or a session's spending. Each call's highest cost is reserved here before the call is sent.

One JSON line per entry, only ever appended. The last line for a ticket is its cost.
"""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from kit.common.files import writing
from kit.errors import KitError, Stopped
from kit.store import Damaged, read_record


def _records(store: Path, pattern: str) -> Iterator[dict[str, Any]]:
    for path in store.glob(pattern):
        with suppress(Damaged):
            yield read_record(path) or {}


class Ledger:
    def __init__(self, path: Path, budget_usd: float, store: Path) -> None:
        self.path, self.budget_usd, self._store = path, budget_usd, store
        self.name = path.parent.relative_to(store).as_posix()
        self._is_reconciled = False
        self.costs: dict[str, float] = {}
        self._total, self._offset = 0.0, 0
        self._shrinking: set[str] = set()  # reservations of this process that will settle for less
        self._turn = threading.Condition()

    def spent(self) -> float:
        if not (self.path.exists() or (self.budget_usd and self.path.parent.exists())):
            return 0.0
        with self._current():
            return max(self._total, 0.0)

    def reserve(self, ticket: str, usd: float, what: str, *, shrinks: bool = False) -> None:
        with self._turn:
            while True:
                with self._current():
                    if self._total - self.costs.get(ticket, 0) + usd <= self.budget_usd + 1e-9:
                        self._append(ticket, usd, what)
                        if shrinks:
                            self._shrinking.add(ticket)
                        return
                if not self._shrinking:
                    raise Stopped(self.shortfall())
                self._turn.wait()

    def shortfall(self) -> str:
        return (
            f"The budget does not cover the rest: ${self.spent():,.2f} of ${self.budget_usd:,.2f} is spent or held. "
            "Raise `budget_usd` and run again. `kit plan` shows what a study costs."
        )

    def settle(self, ticket: str, usd: float, what: str) -> None:
        with self._turn:
            self._shrinking.discard(ticket)
            self._turn.notify_all()
            with self._current():
                self._append(ticket, usd, what)

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Hold the file, having read what other runs added."""
        with writing(self.path), self._turn, FileLock(self.path.with_suffix(".lock")), self.path.open("a+b") as file:
            if file.seek(0, os.SEEK_END) < self._offset:  # it was cut short under this process
                self.costs, self._total, self._offset, self._is_reconciled = {}, 0.0, 0, False
            file.seek(self._offset)
            for line in file.readlines():
                try:
                    entry = json.loads(line)
                    ticket, usd = entry["ticket"], float(entry["usd"])
                except ValueError, KeyError, TypeError:
                    if not line.strip():
                        self._offset += len(line)
                        continue
                    if not line.endswith(b"\n"):  # a write that a crash cut short: its call was never sent
                        file.truncate(self._offset)
                        break
                    number = self.path.read_bytes()[: self._offset].count(b"\n") + 1
                    raise KitError(
                        f"{self.path}, line {number} is damaged, so spending is unknown. Mend or delete that line."
                    ) from None
                if not line.endswith(b"\n"):  # as an editor may save it
                    self._offset += file.write(b"\n")
                    file.flush()
                self._total += usd - self.costs.get(ticket, 0)
                self.costs[ticket] = usd
                self._offset += len(line)
            if self.budget_usd and not self._is_reconciled:
                self._is_reconciled = True
                for ticket, usd in self._lost().items():
                    self._append(ticket, usd, "restored from the store")
                    self._total, self.costs[ticket] = self._total + usd, usd
            yield

    def _lost(self) -> dict[str, float]:
        """Charges that the store's own records show, and that an emptied or older copy of this file lacks."""
        store = self._store
        jobs = [job for job in _records(store, "clips/*/*/job.json") if job.get("usd") and job.get("state") != "ready"]
        jobs = [job for job in jobs if "ticket" in job and job["ticket"] not in self.costs]
        lost = {job["ticket"]: job["usd"] for job in jobs if job.get("ledger") == self.name}
        if self.costs:
            return lost
        # Jobs from before release 0.3 name no ledger. They are this study's if it bought clips and no ledger has them.
        if (unnamed := [job for job in jobs if "ledger" not in job]) and (self.path.parent / "recipes").is_dir():
            elsewhere = "".join(file.read_text() for file in store.glob("s*/**/ledger.jsonl"))
            lost |= {job["ticket"]: job["usd"] for job in unnamed if job["ticket"] not in elsewhere}
        calls = sum(call["usd"] for call in _records(store, "calls/*/*.json") if call.get("ledger") == self.name)
        return lost | ({"calls": calls} if calls else {})

    def _append(self, ticket: str, usd: float, what: str) -> None:
        entry = {"ticket": ticket, "usd": usd, "what": what, "at": datetime.now(UTC).isoformat(timespec="seconds")}
        with self.path.open("ab") as file:
            file.write(json.dumps(entry).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
