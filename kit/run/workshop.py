"""What one process needs to do a study's work: the store, the ledger, service gates and loaded models."""

import gc
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kit import models, speech
from kit.errors import KitError, Stopped
from kit.files import safe_name
from kit.models.base import Model
from kit.models.faults import describe
from kit.run.gate import Gate
from kit.run.ledger import Ledger
from kit.run.stored import Stored
from kit.store import Store
from kit.study import Study


def service(model: Model) -> tuple[str, ...]:
    return model.backend, model.base_url, model.key_env


class Workshop:
    def __init__(self, study: Study, outputs: Path) -> None:
        self.study, self.outputs, self.store = study, outputs, Store(outputs / "store")
        self.stored = Stored(study, self.store)
        self.records = self.store.root / "studies" / safe_name(study.name)
        self.ledger = Ledger(self.records / "ledger.jsonl", study.settings.budget_usd)
        self.halt = threading.Event()
        self._judges = [judge.model for judges in study.judges.values() for judge in judges if judge.model]
        self.limits: dict[tuple[str, ...], int] = {}
        for model in filter(None, [*study.models, *self._judges, study.describer]):
            if models.lane(model) == "service":
                self.limits.setdefault(service(model), model.concurrency)
                if model is not study.describer:  # mostly an unused default
                    self.limits[service(model)] = min(self.limits[service(model)], model.concurrency)
        self.reopen()
        self._loaded: dict[str, tuple[Model, Any]] = {}
        self._loading, self._gpu = threading.Lock(), threading.Lock()

    def reopen(self) -> None:
        """Forget an earlier interruption or stopped service, as when a notebook's cell is run again."""
        self.halt.clear()
        self._gates = {name: Gate(limit, self.halt) for name, limit in self.limits.items()}

    def gate(self, model: Model) -> Gate:
        return self._gates[service(model)]

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        """Keep other threads and runs off one piece of work. The system frees it if this process dies."""
        lock = FileLock(self.store.path("locks", key, ".lock"))
        while True:
            try:
                lock.acquire(timeout=0.5)
                break
            except Timeout:
                if self.halt.is_set():
                    raise Stopped("The run was interrupted.") from None
        try:
            yield
        finally:
            lock.release()

    def turn(self, model: Model) -> AbstractContextManager[Any]:
        """A local model takes one call at a time, while other threads decode for it."""
        return self._gpu if models.lane(model) == "gpu" else nullcontext()

    def load(self, model: Model) -> Any:
        """Once. A model that will not load is not tried again for every item."""
        recipe = self.stored.model_recipe(model)
        # A local model that is both baseline and judge is the same weights.
        name = model.model_dump_json(exclude={"name", "setting", "tracks", "note"})
        with self._loading:
            if name not in self._loaded:
                if models.lane(model) == "gpu":
                    self._make_room(model)
                try:
                    loaded = models.backend(model).load(model)
                    if self.stored.model_recipe(model, fresh=True) != recipe:
                        raise KitError("its files changed during this run. Run again.")
                except Exception as error:
                    loaded = KitError(f"Cannot load {model.name}: {describe(error)}")
                self._loaded[name] = model, loaded
            loaded = self._loaded[name][1]
        if isinstance(loaded, KitError):
            raise KitError(str(loaded))
        return loaded

    def _make_room(self, model: Model) -> None:
        """A generator gets the whole GPU. Readers share it with Whisper and the study's judges."""
        staying = {judge.id for judge in self._judges} if model.output == "text" else set()
        self._loaded = {
            name: held for name, held in self._loaded.items() if models.lane(held[0]) != "gpu" or held[0].id in staying
        }
        if model.output != "text":
            speech.load_whisper.cache_clear()
        gc.collect()  # torch reuses the freed GPU memory

    def close(self) -> None:
        for _, loaded in self._loaded.values():
            if hasattr(loaded, "close"):
                loaded.close()
