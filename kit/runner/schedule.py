"""The order of work, its overlap, and how much of it the budget admits."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from errno import EDQUOT, ENOSPC
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from kit.clips import Clip
from kit.common.notices import progress_bar
from kit.errors import KitError, NotStored, Stopped, refuse
from kit.judging import check_item
from kit.models.backends import Lane
from kit.models.base import VLM, Model
from kit.models.loading import obstacle
from kit.runner import edits
from kit.runner.attempts import attempt
from kit.runner.cases import Case
from kit.runner.executors import Executor, Here, OnRay
from kit.runner.opened import OpenStudy, Place
from kit.runner.plan import Step
from kit.services.rate_limiter import service_of
from kit.session import Session
from kit.transcription import transcribe_together

T = TypeVar("T")
TRANSCRIBE_BATCH = 32
Batch = list[Step]  # of one stage, done in one call
Unit = list[Batch]  # done in order, by one thread


def grouped(steps: Iterable[Step], key: Callable[[Step], Hashable]) -> list[list[Step]]:
    groups = defaultdict(list)
    for step in steps:
        groups[key(step)].append(step)
    return list(groups.values())


def _source(step: Step) -> Hashable:
    return getattr(step.case.item, "video", None) or step.case.place


def _local_model(step: Step) -> Hashable:
    return step.lane == "gpu" and step.case.model.name


def _clip(step: Step) -> Hashable:
    return step.case.place, step.case.model.label, step.case.repeat


class Schedule:
    def __init__(self, opened: OpenStudy, steps: Sequence[Step]) -> None:
        self.opened, self.session = opened, opened.session
        self.left = {step: None for step in steps if step.state == "left"}  # a set that keeps its order
        self.admitted: set[Place] = set()
        self.notices: dict[str, None] = {}  # problems that the results table cannot show
        self.executor: Executor = Here()

    def prepare(self, ray: str | None) -> None:
        """Refuse what cannot run here. Only models with work left need an API key or a GPU."""
        study = self.opened.study
        workers = list({step.worker.label: step.worker for step in self.left if step.worker}.values())
        if any(step.case.variant.decoder == "decord" for step in self.left) and not find_spec("decord"):
            raise KitError('`decoder: decord` needs the `decord` extra. In the kit\'s folder: pip install ".[decord]"')
        if ray:
            self.executor = OnRay(self.session, ray, self._files(workers))
        problems = [self._run(model.lane, _obstacle, self.session, model) for model in workers]
        refuse(f"{study.path} cannot run here:", list(filter(None, problems)))
        for model in sorted(workers, key=lambda model: model.concurrency):  # models of one service share the lowest
            self.session.rate_limiter(model)

    def _files(self, workers: Sequence[Model]) -> set[Path]:
        files = {
            file for step in self.left for file in [*step.case.item.files(), step.case.file] if isinstance(file, Path)
        }
        names = (
            name
            for model in workers
            for name in (model.id, *getattr(model, "lora", ()), *getattr(model, "weights", ()))
        )
        return files | {Path(name) for name in names if Path(name).is_absolute()}

    def admit(self) -> bool:
        """Admit whole items, in order, while the budget covers every model on them and their judging."""
        paid = [step for step in self.left if step.usd and step.case.place not in self.admitted]
        room = self.session.budget_usd - self.session.spent_usd
        # A VLM's call reserves more than it usually costs.
        vlms = [(step.usd, worker) for step in paid if isinstance(worker := step.worker, VLM)]
        room -= max((usd + vlm.tokens_usd(0, vlm.output_limit) for usd, vlm in vlms), default=0)
        before = len(self.admitted)
        for steps in grouped(paid, lambda step: step.case.place):
            room -= sum(step.usd for step in steps)
            if room < -1e-9:
                break
            self.admitted.add(steps[0].case.place)
        return len(self.admitted) > before

    def run(self) -> None:
        """A VLM usually costs less than estimated, so a later round may admit more items."""
        self.admit()
        while True:
            self._map("flatten", [[same] for same in grouped(self._ready("flatten"), _source)])  # one decode a video
            self._map("describe", [[[step]] for step in self._ready("describe")])
            # Local models take turns, so that each is loaded once.
            for turn in grouped((step for step in self._ready("generate") if step.lane != "service"), _local_model):
                title = f"generate {turn[0].case.model.name}" if turn[0].lane == "gpu" else "generate"
                self._map(title, [[[step]] for step in turn])
            arriving = set(map(_clip, self._ready("generate")))
            heard = [step for step in self._ready("transcribe") if _clip(step) not in arriving]
            batches = (heard[at : at + TRANSCRIBE_BATCH] for at in range(0, len(heard), TRANSCRIBE_BATCH))
            self._map("transcribe", [[batch] for batch in batches])
            for turn in grouped(self._ready("answer"), _local_model):
                # In Setting A a video's questions go together, so that it is uploaded once.
                together = grouped(
                    turn,
                    lambda step: (
                        (step.case.model.label, _source(step)) if step.case.model.setting == "native" else step
                    ),
                )
                self._map("answer", [[same] for same in together])
            # A service's clip is heard and judged as it arrives, while later ones are still being made.
            chains = grouped(self._ready("generate", "transcribe", "judge"), _clip)
            title = "generate and judge" if self._ready("generate") else "judge"
            self._map(title, [[[step] for step in chain] for chain in chains])
            if self.session.interrupted.is_set() or not self.admit():
                break
        if any(step.usd and step.case.place not in self.admitted for step in self.left):
            self.notices[self.session.ledger.shortfall()] = None

    def close(self) -> None:
        self.session.close()
        self.executor.close()

    def _ready(self, *names: str) -> list[Step]:
        return [step for step in self.left if step.name in names and (not step.usd or step.case.place in self.admitted)]

    def _run(self, lane: Lane, work: Callable[..., T], session: Session, *arguments: Any) -> T:
        return work(session, *arguments) if lane == "service" else self.executor.run(lane, work, session, *arguments)

    def _map(self, title: str, units: list[Unit]) -> None:
        steps = [step for unit in units for batch in unit for step in batch]
        if not steps or self.session.interrupted.is_set():
            return
        hosted = {service_of(step.worker): step.worker for step in steps if step.worker and step.lane == "service"}
        # Half as many again as the services take, to decode and check clips while every call is in flight.
        width = sum(self.session.rate_limiter(model).concurrency * 3 // 2 + 1 for model in hosted.values())
        width += max(self.executor.widths.get(lane, 0) for lane in {step.lane for step in steps})

        def work(unit: Unit) -> int:
            for batch in unit:
                if not self.session.interrupted.is_set():
                    self._do(batch)
            return sum(map(len, unit))

        with ThreadPoolExecutor(width) as pool, progress_bar(title, len(steps)) as bar:
            try:
                for done in as_completed([pool.submit(work, unit) for unit in units]):
                    bar.update(done.result())
            except BaseException:
                self.session.interrupted.set()  # a request on its way finishes, so that its job id is stored
                raise

    def _do(self, batch: Batch) -> None:
        first = batch[0]
        if first.name == "generate" and first.case.model.backend != "control" and not self._may_generate(first):
            return
        try:
            outcomes = self._run(first.lane, _perform, self.session.only(first.stage), [step.case for step in batch])
        except KitError as error:
            outcomes = [Outcome(notice=f"{first.case.item.id}: {error}")] * len(batch)
        for step, outcome in zip(batch, outcomes, strict=True):
            if outcome.was_tried:
                del self.left[step]
            if outcome.notice:
                self.notices[outcome.notice] = None
            if outcome.halts:
                self.session.interrupted.set()

    def _may_generate(self, step: Step) -> bool:
        """No clip is made for an item that none of its judges could score."""
        case, refusals = step.case, []
        judges = self.opened.study.judges[case.item.track]
        for judge in judges:
            try:
                check_item(case.item, judge)
            except KitError as error:
                refusals.append(error)
        if len(refusals) < len(judges):
            edits.remember_order(self.opened, case)
            return True
        if isinstance(waiting := attempt(self.session.only(), case).error, NotStored) and waiting.stage == "generate":
            self.session.record_failure(waiting.key, refusals[0])
        del self.left[step]
        return False


@dataclass(frozen=True)
class Outcome:
    was_tried: bool = True  # False while an earlier stage has no result
    notice: str = ""
    halts: bool = False


def _obstacle(_: Session, model: Model) -> str:
    return obstacle(model)


def _perform(session: Session, cases: Sequence[Case]) -> list[Outcome]:
    """Do the session's one stage for these cases. It may run in this process or on a Ray worker."""
    [stage] = session.stages
    if stage == "transcribe":
        waiting = (attempt(session.only(), case) for case in cases)
        clips = [each.clip for each in waiting if isinstance(each.error, NotStored) and each.error.stage == stage]
        paths = [clip.path for clip in clips if isinstance(clip, Clip) and clip.path]
        transcribe_together(paths, cases[0].whisper, cases[0].language, session)
        session = session.only()
    return [_outcome(case, stage, attempt(session, case).error) for case in cases]


def _outcome(case: Case, stage: str, error: KitError | None) -> Outcome:
    if isinstance(error, NotStored):
        return Outcome(was_tried=case.stages.index(error.stage) >= case.stages.index(stage))
    if isinstance(error, Stopped):
        return Outcome(notice=str(error))
    if _disk_is_full(error):  # work that cannot be stored must not be paid for
        return Outcome(notice=f"The run stopped, as the disk is full. {case.item.id}: {error}", halts=True)
    return Outcome()


def _disk_is_full(error: BaseException | None) -> bool:
    return error is not None and (getattr(error, "errno", None) in (ENOSPC, EDQUOT) or _disk_is_full(error.__context__))
