"""The order of work, its overlap, and how much of it the budget admits."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass
from errno import EDQUOT, ENOSPC, EROFS
from importlib.util import find_spec
from pathlib import Path
from threading import Thread
from typing import Any

from kit.clips import Clip
from kit.common.cores import one_thread_each
from kit.common.notices import progress_bar
from kit.errors import KitError, Stopped, refuse
from kit.models.backends import Diffusion, LocalVLM
from kit.models.base import HostedVLM, Lane, Limited, Model
from kit.models.loading import obstacle
from kit.runner import edits
from kit.runner.cases import Case
from kit.runner.executors import Executor, Here, OnRay
from kit.runner.opened import OpenStudy, Place
from kit.runner.plan import Work
from kit.runner.steps import STEPS, Progress, look_up
from kit.session import Session
from kit.transcription import transcribe_together

TRANSCRIBE_BATCH = 32
Batch = list[Work]  # of one step, done in one call
Chain = list[Batch]  # done in order, by one thread


def grouped(works: Iterable[Work], key: Callable[[Work], Hashable]) -> list[list[Work]]:
    groups = defaultdict(list)
    for work in works:
        groups[key(work)].append(work)
    return list(groups.values())


def _each_alone(works: Iterable[Work]) -> list[Chain]:
    return _each_a_batch([work] for work in works)


def _each_a_batch(batches: Iterable[Batch]) -> list[Chain]:
    return [[batch] for batch in batches]


def _source(work: Work) -> Hashable:
    return getattr(work.case.item, "video", None) or work.case.place


def _local_model(work: Work) -> Hashable:
    return work.cost.lane == "gpu" and work.case.model.name


def _upload(work: Work) -> Hashable:
    """In Setting A a video's questions go together, so that it is uploaded once."""
    return (work.case.model.label, _source(work)) if work.case.model.setting == "native" else work


def _clip(work: Work) -> Hashable:
    return work.case.place, work.case.model.label, work.case.repeat


class Schedule:
    def __init__(self, opened: OpenStudy, left: Iterable[Work]) -> None:
        self.opened, self.session = opened, opened.session
        self.left = dict.fromkeys(left)  # a set that keeps its order
        self.admitted: set[Place] = set()
        self.notices: dict[str, None] = {}  # problems that the results table cannot show
        self.executor: Executor = Here()

    def prepare(self, ray: str | None) -> None:
        """Refuse what cannot run here. Only models with work left need an API key or a GPU."""
        workers = _workers(self.left)
        if any(work.case.variant.decoder == "decord" for work in self.left) and not find_spec("decord"):
            raise KitError('`decoder: decord` needs the `decord` extra. In the kit\'s folder: pip install ".[decord]"')
        if ray:
            files = {
                file
                for work in self.left
                for file in [*work.case.item.files(), work.case.file]
                if isinstance(file, Path)
            }
            self.executor = OnRay(self.session, ray, files.union(*(model.local_files() for model in workers)))
        problems = [self._run(model.lane, _obstacle, model) for model in workers]
        refuse(f"{self.opened.study.path} cannot run here:", list(filter(None, problems)))
        limited = (model for model in workers if isinstance(model, Limited))
        for model in sorted(limited, key=lambda model: model.concurrency):  # models of one service share the lowest
            self.session.rate_limiter(model)

    def admit(self) -> bool:
        """Admit whole items, in order, while the budget covers every model on them and their judging."""
        paid = [work for work in self.left if work.cost.usd and work.case.place not in self.admitted]
        room = self.session.budget_usd - self.session.spent_usd
        # A VLM's call reserves more than it usually costs.
        vlms = [(work.cost.usd, worker) for work in paid if isinstance(worker := work.cost.worker, HostedVLM)]
        room -= max((usd + vlm.tokens_usd(0, vlm.output_limit) for usd, vlm in vlms), default=0)
        before = len(self.admitted)
        for works in grouped(paid, lambda work: work.case.place):
            room -= sum(work.cost.usd for work in works)
            if room < -1e-9:
                break
            self.admitted.add(works[0].case.place)
        return len(self.admitted) > before

    def run(self) -> None:
        """In rounds, since a VLM usually costs less than estimated, and what is saved may admit more items."""
        self.admit()
        while self.left and not self.session.interrupted.is_set():
            before = len(self.left)
            with one_thread_each():
                self._round()
            if not self.admit() and len(self.left) == before:
                break
        if any(work.cost.usd and work.case.place not in self.admitted for work in self.left):
            self.notices[self.session.ledger.shortfall()] = None

    def _round(self) -> None:
        # Loading keeps only one core busy, so it goes beside other work. Ctrl-C does not wait for it.
        (loader := Thread(target=self._load, args=[self._first_local_model()], daemon=True)).start()
        self._map("flatten", _each_a_batch(grouped(self._ready("flatten"), _source)))  # one decode for a video
        self._map("describe", _each_alone(self._ready("describe")))
        # Local models take turns, so that each is loaded once.
        for turn in grouped((work for work in self._ready("generate") if work.cost.lane != "service"), _local_model):
            self._map(
                f"generate {turn[0].case.model.name}" if turn[0].cost.lane == "gpu" else "generate", _each_alone(turn)
            )
        if not self.session.interrupted.is_set():
            loader.join()
        arriving = set(map(_clip, self._ready("generate")))
        heard = [work for work in self._ready("transcribe") if _clip(work) not in arriving]
        self._map(
            "transcribe",
            _each_a_batch(heard[at : at + TRANSCRIBE_BATCH] for at in range(0, len(heard), TRANSCRIBE_BATCH)),
        )
        for turn in grouped(self._ready("answer"), _local_model):
            self._map("answer", _each_a_batch(grouped(turn, _upload)))
        # A service's clip is heard and judged as it arrives, while later ones are still being made.
        chains = [[[work] for work in own] for own in grouped(self._ready("generate", "transcribe", "judge"), _clip)]
        self._map("generate and judge" if self._ready("generate") else "judge", chains)

    def _first_local_model(self) -> Model | None:
        in_order = [work for name in ("describe", "generate", "answer") for work in self._ready(name)]
        return next((model for model in _workers(in_order) if model.lane == "gpu"), None)

    def _load(self, model: Model | None) -> None:
        if isinstance(model, Diffusion | LocalVLM) and isinstance(self.executor, Here):
            with suppress(KitError):  # the session tells the steps that need it
                self.session.load(model)

    def close(self) -> None:
        self.session.close()
        self.executor.close()

    def _ready(self, *names: str) -> list[Work]:
        return [
            work for work in self.left if work.name in names and (not work.cost.usd or work.case.place in self.admitted)
        ]

    def _run[T](self, lane: Lane, function: Callable[..., T], *arguments: Any) -> T:
        if lane == "service":
            return function(self.session, *arguments)
        return self.executor.run(lane, function, self.session, *arguments)

    def _map(self, title: str, chains: list[Chain]) -> None:
        works = [work for chain in chains for batch in chain for work in batch]
        if not works or self.session.interrupted.is_set():
            return
        limiters = {
            self.session.rate_limiter(model)
            for model in _workers(works)
            if isinstance(model, Limited) and model.lane == "service"
        }
        # Half as many again as the services take, to decode and check clips while every call is in flight.
        width = sum(limiter.concurrency * 3 // 2 + 1 for limiter in limiters)
        width += max(self.executor.widths.get(lane, 0) for lane in {work.cost.lane for work in works})

        def follow(chain: Chain) -> int:
            for batch in chain:
                if not self.session.interrupted.is_set():
                    self._do(batch)
            return sum(map(len, chain))

        with ThreadPoolExecutor(width) as pool, progress_bar(title, len(works)) as bar:
            try:
                for done in as_completed([pool.submit(follow, chain) for chain in chains]):
                    bar.update(done.result())
            except BaseException:
                self.session.interrupted.set()  # a request on its way finishes, so that its job id is stored
                raise

    def _do(self, batch: Batch) -> None:
        first = batch[0]
        bought = look_up(self.session, first.case) if first.name == "generate" and first.case.model.is_paid else None
        if bought:
            edits.remember_recipe(self.opened, bought)
        try:
            outcomes = self._run(first.cost.lane, _perform, first.step, [work.case for work in batch])
        except KitError as error:
            outcomes = [Outcome(notice=f"{first.case.item.id}: {error}")] * len(batch)
        if bought:
            edits.remember_recipe(self.opened, bought)
        for work, outcome in zip(batch, outcomes, strict=True):
            if outcome.was_tried:
                del self.left[work]
            if outcome.notice:
                self.notices[outcome.notice] = None
            if outcome.halts:
                self.session.interrupted.set()


@dataclass(frozen=True)
class Outcome:
    was_tried: bool = True  # False while an earlier step has no result
    notice: str = ""
    halts: bool = False


def _workers(works: Iterable[Work]) -> list[Model]:
    return list({worker.label: worker for work in works if (worker := work.cost.worker)}.values())


def _obstacle(_: Session, model: Model) -> str:
    return obstacle(model)


def _perform(session: Session, step: str, cases: Sequence[Case]) -> list[Outcome]:
    """Do one step for these cases, in this process or on a Ray worker."""
    found = [look_up(session, case) for case in cases]
    if step != "transcribe" or len(cases) == 1:
        return [_outcome(session, step, progress) for progress in found]
    clips = [progress.clip for progress in found if progress.next_step == step]
    paths = [clip.path for clip in clips if isinstance(clip, Clip) and clip.path]
    transcribe_together(paths, cases[0].whisper, cases[0].language, session)
    return [Outcome(was_tried=step in progress.stored) for progress in found]


def _outcome(session: Session, step: str, progress: Progress) -> Outcome:
    case = progress.case
    if any(progress.result(earlier) is None for earlier in case.steps[: case.steps.index(step)]):
        return Outcome(was_tried=False)
    try:
        STEPS[step].do(progress, case, session)
    except Stopped as error:
        return Outcome(notice=str(error))
    except KitError as error:  # it is recorded for the results table, if the disk allows
        if _cannot_be_written(error):  # work that cannot be stored must not be paid for
            return Outcome(
                notice=f"The run stopped, as the store cannot be written. {case.item.id}: {error}", halts=True
            )
    return Outcome()


def _cannot_be_written(error: BaseException | None) -> bool:
    if error is None:
        return False
    return getattr(error, "errno", None) in (ENOSPC, EDQUOT, EROFS) or _cannot_be_written(error.__context__)
