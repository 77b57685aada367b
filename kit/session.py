"""What the helpers share: the store, the budget, and the way to each service."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from kit.common.files import anchored, safe_name, writing
from kit.errors import KitError, Missing, Refused, Stopped, describe
from kit.models import loading
from kit.models.backends import Control, Function
from kit.models.base import Limited, Model
from kit.services.rate_limiter import RateLimiter, credentials
from kit.store import Store
from kit.store.ledger import Ledger


class Stored[T](NamedTuple):
    """What the store holds under one key: a result, the failure of the last attempt, or neither."""

    key: str
    result: T | None = None
    failure: KitError | None = None


class Session:
    """Where work is stored, and how much it may cost.

    Parameters
    ----------
    outputs
        The folder that holds the store. Sessions and studies with the same one share all their work.
    budget_usd
        The cap on what is spent outside studies under these `outputs`, in total: a new session or a restarted
        kernel does not reset it. At 0, nothing paid is sent.
    study
        Charge the study of this name, not the sessions' own ledger.
    stored_only
        Make nothing: a helper returns stored work or raises KitError.
    """

    def __init__(
        self, outputs: str | Path = "outputs", budget_usd: float = 0, *, study: str = "", stored_only: bool = False
    ) -> None:
        if not (isinstance(budget_usd, int | float) and 0 <= budget_usd < float("inf")):
            raise KitError(f"`budget_usd` should be a number from 0, not {budget_usd!r}.")
        self.outputs, self.study = anchored(outputs), study
        self.store = Store(self.outputs / "store")
        self.records = self.store.root / (f"studies/{safe_name(study)}" if study else "sessions")
        self.ledger = Ledger(self.records / "ledger.jsonl", budget_usd, self.store.root)
        self.stored_only = stored_only
        self.interrupted = threading.Event()
        self._limiters: dict[tuple[str, ...], RateLimiter] = {}
        self._clients: dict[str, Any] = {}
        self._failed_loads: dict[str, str] = {}
        self._opening = threading.Lock()

    @property
    def budget_usd(self) -> float:
        return self.ledger.budget_usd

    @budget_usd.setter
    def budget_usd(self, usd: float) -> None:
        self.ledger.budget_usd = usd

    @property
    def spent_usd(self) -> float:
        return self.ledger.spent()

    def __repr__(self) -> str:
        return f"Session in {self.outputs}: ${self.spent_usd:,.2f} of ${self.budget_usd:,.2f} is spent or held"

    def find[T](self, key: str, result: T | None) -> Stored[T]:
        """The result that was found under a key; or without one, any failure that is recorded there."""
        if result is not None or not (record := self.store.get("failures", key)):
            return Stored(key, result)
        failure = Refused(record["detail"]) if record["status"] == "refused" else KitError(record["detail"])
        failure.status, failure.paid = record["status"], record.get("paid", {key: record.get("usd", 0.0)})
        return Stored(key, None, failure)

    def once[T](self, key: str, find: Callable[[], T | None], make: Callable[[], object]) -> T:
        """The stored result, which is made first if there is none. A failure is recorded for the results table."""
        if (found := find()) is not None:
            return found
        if self.stored_only:
            raise self.find(key, None).failure or Missing("This is not stored, and the session is `stored_only`.")
        with self.lock(key):
            try:
                if find() is None:
                    make()
            except Missing:
                raise
            except Exception as error:
                raise self.record_failure(key, error) from error
        found = find()
        assert found is not None
        return found

    def record_failure(self, key: str, error: Exception) -> KitError:
        failure = type(error)(describe(error)) if isinstance(error, KitError) else KitError(describe(error))
        failure.paid = dict(getattr(error, "paid", {}))
        try:
            self.store.put("failures", key, {"status": failure.status, "detail": str(failure), "paid": failure.paid})
        except KitError as unwritable:
            failure.args = (f"{failure}\n{unwritable}",)
            self.interrupted.set()  # work that cannot be stored must not be paid for
        return failure

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        """Keep other threads and runs off one piece of work. The system frees it if this process dies."""
        lock = FileLock(self.store.path("locks", key, ".lock"))
        while not lock.is_locked:
            with writing(self.store.root), suppress(Timeout):
                lock.acquire(timeout=0.5)
            if self.interrupted.is_set() and not lock.is_locked:
                raise Stopped("The run was interrupted.")
        try:
            yield
        finally:
            lock.release()

    def rate_limiter(self, model: Limited) -> RateLimiter:
        """A service takes its limit from the first of its models to ask."""
        return self._limiters.setdefault(model.service, RateLimiter(model.concurrency, self.interrupted))

    def load(self, model: Model) -> Any:
        """The model's back end. Weights that would not load are not tried again for every item."""
        if isinstance(model, Control | Function):  # nothing to hold: user_code keeps a function's module
            return loading.load(model)
        name = loading.identity(model)
        if model.lane == "service":
            name += credentials()  # a key that was corrected makes a new client
            with self._opening:
                if name not in self._clients:
                    self._clients[name] = loading.load(model)
                return self._clients[name]
        with loading.one_local_call:
            if name not in self._failed_loads:
                try:
                    return loading.load_weights(model)
                except Exception as error:
                    self._failed_loads[name] = f"Cannot load {model.name}: {describe(error)}"
        raise KitError(self._failed_loads[name])

    def close(self) -> None:
        """Delete the videos that were uploaded to a service."""
        for client in self._clients.values():
            if hasattr(client, "close"):
                client.close()
