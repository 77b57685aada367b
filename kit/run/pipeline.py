"""The order of work, and how much of it the budget admits. `kit run` and the notebooks both use this."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import fields
from importlib.util import find_spec
from pathlib import Path

from tqdm.auto import tqdm

from kit import models
from kit.errors import KitError, refuse
from kit.items import Span
from kit.models.base import Model
from kit.run import edits, plan, stages
from kit.run.cases import Selection, all_cases, select
from kit.run.executors import Executor, Here, OnRay, T, Work
from kit.run.ledger import SHORTFALL
from kit.run.plan import Todo
from kit.run.stored import Absent, Stage
from kit.run.workshop import Workshop, service
from kit.study import Study

TRANSCRIBE_BATCH = 32


def lane(todo: Todo) -> models.Lane:
    return models.lane(todo.worker) if todo.worker else "gpu" if todo.step.stage == "transcribe" else "cpu"


def grouped(todos: Iterable[Todo], key: Callable[[Todo], Hashable]) -> list[list[Todo]]:
    groups = defaultdict(list)
    for todo in todos:
        groups[key(todo)].append(todo)
    return list(groups.values())


def _item(todo: Todo) -> Hashable:
    return todo.step.case.track, todo.step.case.item.id


def _source(todo: Todo) -> Hashable:
    return getattr(todo.step.case.item, "video", None) or _item(todo)


class Pipeline:
    def __init__(self, study: Study, outputs: Path, selection: Selection, empty_folders: bool = False) -> None:
        self.shop = Workshop(study, outputs.resolve())
        self.study, self.stored = self.shop.study, self.shop.stored
        self.folder = self.shop.outputs / self.study.name
        self.all_cases = all_cases(self.study, self.shop.store, empty_folders)
        self.cases = select(self.all_cases, selection)
        self.executor: Executor = Here(self.shop)
        self.left: dict[Todo, None] = {}  # a set that keeps its order
        self.admitted: set[Hashable] = set()
        self.notices: dict[str, None] = {}

    # Before any work

    def plan(self) -> list[Todo]:
        readers = [judge.model for judges in self.study.judges.values() for judge in judges]
        for model in {
            model.label: model for model in [*(case.model for case in self.cases), *readers] if model
        }.values():
            try:
                self.stored.model_recipe(model)
            except KitError as error:
                raise KitError(f"{self.study.path}: {model.name}: {error}") from None
        self.shop.ledger.spent()
        planned = plan.tasks(self.shop, self.cases)
        self.left = {todo: None for todo in planned if todo.state == "left"}
        problems = []
        for model in self._workers():
            try:
                models.check_live(model)
            except KitError as error:
                problems.append(f"{model.name}: {error}")
        refuse(f"{self.study.path} names retired models:", problems)
        return planned

    def _workers(self) -> list[Model]:
        """Only models with work left need a key or a GPU."""
        return list({todo.worker.name: todo.worker for todo in self.left if todo.worker}.values())

    def prepare(self, regenerate: bool = False, ray: str | None = None, stages_wanted: Sequence[Stage] = ()) -> None:
        self.shop.reopen()
        self.notices.clear()
        self.admitted.clear()
        self.plan()
        self.left = {todo: None for todo in self.left if not stages_wanted or todo.step.stage in stages_wanted}
        changes = edits.replaced(self.shop, self.cases)
        if not regenerate:
            refuse(
                f"An edit to {self.study.path.name} would replace paid clips. Undo it, or buy new ones with "
                "`kit run --regenerate` (the old ones stay in the store):",
                changes,
            )
        if not stages_wanted:
            refuse(
                "These clips were first judged against another input. Make them again from `kit conditions`, undo the "
                "edit, or judge them as they are with `kit run --regenerate`:",
                edits.outdated(self.shop, self.cases, accept=regenerate),
            )
        if self.study.settings.budget_usd and any(todo.usd for todo in self.left):
            edits.keep_to_one_store(self.shop)
        if self.study.settings.decoder == "decord" and not find_spec("decord"):
            raise KitError('`decoder: decord` needs the `decord` extra. In the kit\'s folder: pip install ".[decord]"')
        if ray:
            self.executor = OnRay(self.shop, ray, self._files())
        problems = [self._run(models.lane(model), stages.check, model) for model in self._workers()]
        refuse(f"{self.study.path} cannot run here:", list(filter(None, problems)))

    def _files(self) -> set[Path]:
        values = [getattr(case.item, field.name) for case in self.cases for field in fields(case.item)]
        values += [case.given for case in self.cases]
        values += [Path(path) for model in self._workers() for path in (model.id, *model.lora, *model.weights)]
        return {
            path
            for value in values
            if isinstance(path := value.video if isinstance(value, Span) else value, Path) and path.is_absolute()
        }

    def admit(self) -> bool:
        """Admit whole items, in order, while the budget covers every model on them and their judging."""
        paid = [todo for todo in self.left if todo.usd and _item(todo) not in self.admitted]
        room = self.shop.ledger.budget_usd - self.shop.ledger.spent()
        # A reader's call reserves more than it usually costs.
        readers = [(todo.usd, todo.worker) for todo in paid if todo.worker and todo.worker.output == "text"]
        room -= max((usd + reader.tokens_usd(0, reader.max_tokens) for usd, reader in readers), default=0)
        before = len(self.admitted)
        for todos in grouped(paid, _item):
            room -= sum(todo.usd for todo in todos)
            if room < -1e-9:
                break
            self.admitted.add(_item(todos[0]))
        return len(self.admitted) > before

    # The work

    def run(self, only: Sequence[Stage] = ()) -> None:
        """Reading usually costs less than estimated, so a later round may admit more items."""
        self.admit()
        if only:  # after admission, which keeps money back for the later stages
            self.left = {todo: None for todo in self.left if todo.step.stage in only}
        while True:
            self._map("flatten", [[same] for same in grouped(self._ready("flatten"), _source)])  # one decode a video
            self._map("describe", [[[todo]] for todo in self._ready("describe")])
            # Local models take turns, so that each is loaded once.
            local = [todo for todo in self._ready("generate") if lane(todo) != "service"]
            for turn in grouped(local, lambda todo: lane(todo) == "gpu" and todo.step.case.model.name):
                self._map("generate", [[[todo]] for todo in turn])
            heard = [todo for todo in self._ready("transcribe") if self._has_clip(todo)]
            self._map(
                "transcribe",
                [[heard[at : at + TRANSCRIBE_BATCH]] for at in range(0, len(heard), TRANSCRIBE_BATCH)],
            )
            self._answer()
            # A service's clip is heard and judged as it arrives, while later ones are still being made.
            chains = grouped(self._ready("generate", "transcribe", "judge"), lambda todo: id(todo.step.case))
            self._map(
                "generate and judge" if self._ready("generate") else "judge",
                [[[todo] for todo in chain] for chain in chains],
            )
            if self.shop.halt.is_set() or (only and "judge" not in only) or not self.admit():
                return

    def _answer(self) -> None:
        """Baselines, with a video's questions together so that it is uploaded once."""

        def together(todo: Todo) -> Hashable:
            model = todo.step.case.model
            return (model.name, _source(todo)) if model.setting == "native" else todo

        todos = [todo for todo in self._ready("judge") if todo.step.case.model.output == "text"]
        for turn in grouped(todos, lambda todo: lane(todo) == "gpu" and todo.step.case.model.name):
            self._map("answer", [[same] for same in grouped(turn, together)])

    def _has_clip(self, todo: Todo) -> bool:
        try:
            return bool(self.stored.clip(todo.step.case))
        except Absent:
            return False
        except KitError:
            return True

    def _ready(self, *wanted: Stage) -> list[Todo]:
        return [
            todo for todo in self.left if todo.step.stage in wanted and (not todo.usd or _item(todo) in self.admitted)
        ]

    def _run(self, where: models.Lane, work: Work[T], argument: object) -> T:
        return work(self.shop, argument) if where == "service" else self.executor.run(where, work, argument)

    def _map(self, title: str, units: list[list[list[Todo]]]) -> None:
        """Units overlap. Within one, batches run in order."""
        todos = [todo for unit in units for batch in unit for todo in batch]
        if not todos or self.shop.halt.is_set():
            return
        services = {service(todo.worker) for todo in todos if todo.worker and lane(todo) == "service"}
        # Half as many again as the services take, to decode and check clips while every call is in flight.
        width = sum(self.shop.limits[name] * 3 // 2 + 1 for name in services)
        width += max((self.executor.widths.get(where, 0) for where in set(map(lane, todos))), default=0)

        def work(unit: list[list[Todo]]) -> int:
            for batch in unit:
                if self.shop.halt.is_set():
                    break
                try:
                    outcomes = self._run(lane(batch[0]), stages.perform, [todo.step for todo in batch])
                except KitError as error:
                    outcomes = [stages.Outcome(notice=f"{batch[0].step.case.item.id}: {error}")] * len(batch)
                for todo, outcome in zip(batch, outcomes, strict=True):
                    if outcome.tried:
                        del self.left[todo]
                    if outcome.notice:
                        self.notices[outcome.notice] = None
            return sum(map(len, unit))

        with ThreadPoolExecutor(width) as pool, tqdm(total=len(todos), desc=title, unit="step") as bar:
            try:
                for done in as_completed([pool.submit(work, unit) for unit in units]):
                    bar.update(done.result())
            except BaseException:
                self.shop.halt.set()  # polling stops; a request on its way finishes, so that its job id is stored
                raise

    def close(self) -> list[str]:
        """End the run, and say what kept it from finishing."""
        self.shop.close()
        self.executor.close()
        if any(todo.usd and _item(todo) not in self.admitted for todo in self.left):
            self.notices[SHORTFALL] = None
        return list(self.notices)
