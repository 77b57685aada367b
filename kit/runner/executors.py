"""Where local work runs: in this process, or on a Ray cluster. Service calls never leave this process."""

import os
import queue
import threading
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

from kit.common.files import write
from kit.errors import KitError, refuse
from kit.models.base import Lane
from kit.session import Session

DEATHS = 3  # of workers under one step, before the step itself is blamed


class Executor(Protocol):
    widths: dict[Lane, int]

    def run[T](self, lane: Lane, work: Callable[..., T], session: Session, *arguments: Any) -> T:
        """`work(session, *arguments)`. Blocks until done. Called from many threads."""

    def close(self) -> None: ...


class Here:
    def __init__(self) -> None:
        # Two on the GPU lane: one decodes while the other has the model.
        self.widths: dict[Lane, int] = {"cpu": min(os.process_cpu_count() or 1, 16), "gpu": 2}
        self._slots = {lane: threading.Semaphore(width) for lane, width in self.widths.items()}

    def run[T](self, lane: Lane, work: Callable[..., T], session: Session, *arguments: Any) -> T:
        with self._slots[lane]:
            return work(session, *arguments)

    def close(self) -> None:
        pass


_sessions: dict[str, Session] = {}  # on a worker: the current run's


def _on_worker[T](run: str, outputs: Path, work: Callable[..., T], *arguments: Any) -> T:
    if run not in _sessions:
        _sessions.clear()
        _sessions[run] = Session(outputs)
    return work(_sessions[run], *arguments)


class _Keeper:
    """An actor, so that its process keeps one model loaded on one GPU."""

    def run(self, *arguments: Any) -> Any:
        return _on_worker(*arguments)

    def ready(self) -> None:
        pass


def _unseen(paths: list[Path]) -> list[Path]:
    return [path for path in paths if not path.exists()]


class OnRay:
    def __init__(self, session: Session, address: str, needed: Iterable[Path]) -> None:
        if not find_spec("ray"):
            raise KitError('--ray needs the `ray` extra. In the kit\'s folder: pip install ".[ray]"')
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray

        try:
            ray.init(address, logging_level="ERROR", **({"include_dashboard": False} if address == "local" else {}))
        except (ConnectionError, ValueError) as error:
            raise KitError(f"No Ray cluster answers at {address}: {error}") from None
        self.ray, self._run_id = ray, uuid.uuid4().hex
        nodes = [node for node in ray.nodes() if node["Alive"] and {"CPU", "GPU"} & set(node["Resources"])]
        self._check_files(session, nodes, needed)
        gpus, cpus = (int(ray.cluster_resources().get(name, 0)) for name in ("GPU", "CPU"))
        self.widths: dict[Lane, int] = {"cpu": max(cpus, 1), "gpu": gpus or len(nodes)}
        self._task = ray.remote(num_cpus=1, max_retries=DEATHS)(_on_worker)
        # A keeper reserves no core, as it mostly waits for its turn. Ray would then give it a single thread.
        threads = {"OMP_NUM_THREADS": str(max(1, cpus // self.widths["gpu"]))}
        placement = {"num_cpus": 0, "num_gpus": min(gpus, 1), "scheduling_strategy": "SPREAD"}
        self._keeper = ray.remote(**placement, runtime_env={"env_vars": threads})(_Keeper)
        self._idle: queue.Queue[Any] = queue.Queue()
        for _ in range(self.widths["gpu"]):
            self._hire()

    def _check_files(self, session: Session, nodes: list[dict[str, Any]], needed: Iterable[Path]) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        token = session.store.root / f".{self._run_id}"  # a store of the same name on a local disk lacks it
        write(token, "")
        paths, look = [token, *needed], self.ray.remote(num_cpus=0)(_unseen)
        problems = []
        try:
            pinned = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes)
            answers = [look.options(scheduling_strategy=place).remote(paths) for place in pinned]
            for node, answer in zip(nodes, answers, strict=True):
                with suppress(self.ray.exceptions.TaskUnschedulableError):  # a dead node stays listed for a while
                    if unseen := self.ray.get(answer):
                        path = token.parent if unseen[0] == token else unseen[0]
                        problems.append(f"{node['NodeManagerHostname']} cannot see {path}")
            refuse("Put the store and the videos on a file system that every worker mounts at the same path:", problems)
        except (KitError, self.ray.exceptions.RayError) as error:
            self.close()
            raise KitError(f"A Ray worker cannot run this study. {error}") from None
        finally:
            token.unlink()

    def _hire(self) -> None:
        """It gets work only once Ray has found it a GPU, so a lost node strands no step."""
        keeper = self._keeper.remote()
        keeper.ready.remote().future().add_done_callback(lambda _: self._idle.put(keeper))

    def run[T](self, lane: Lane, work: Callable[..., T], session: Session, *arguments: Any) -> T:
        result: T
        given = self._run_id, session.outputs, work, *arguments
        for _ in range(DEATHS):
            keeper = self._idle.get() if lane == "gpu" else None
            try:
                result = self.ray.get((keeper.run if keeper else self._task).remote(*given))
            except self.ray.exceptions.RayError as error:
                cause = error
                if keeper:
                    self.ray.kill(keeper)
                    self._hire()
            else:
                if keeper:
                    self._idle.put(keeper)
                return result
        raise KitError(f"Ray workers died {DEATHS} times on this step: {cause}")

    def close(self) -> None:
        self.ray.shutdown()
