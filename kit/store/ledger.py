"""A study's or a session's spending. Each call's highest cost is reserved here before the call is sent.

One JSON line per entry, only ever appended. The last line for a ticket is its cost.
"""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from kit.errors import KitError, Stopped


class Ledger:
    def __init__(self, path: Path, budget_usd: float) -> None:
        self.path, self.budget_usd = path, budget_usd
        self.costs: dict[str, float] = {}
        self._total, self._offset = 0.0, 0
        self._shrinking: set[str] = set()  # reservations of this process that will settle for less
        self._turn = threading.Condition()

    def spent(self) -> float:
        if not self.path.exists():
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
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._turn, FileLock(self.path.with_suffix(".lock")), self.path.open("a+b") as file:
            file.seek(self._offset)
            for line in file.readlines():
                try:
                    entry = json.loads(line)
                    ticket, usd = entry["ticket"], float(entry["usd"])
                except (ValueError, KeyError, TypeError):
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
            yield

    def _append(self, ticket: str, usd: float, what: str) -> None:
        entry = {
            "ticket": ticket,
            "usd": usd,
            "what": what,
            "at": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        with self.path.open("ab") as file:
            file.write(json.dumps(entry).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
