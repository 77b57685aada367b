"""The key of each piece of work, and what the store holds under it. Nothing here makes or spends anything.

A key holds only what shapes the output: content, text and settings. Changing a recipe below would make
every user buy their clips again, and tests/stored-study guards against that.
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from kit import models
from kit.errors import KitError, Missing, Refused, Unconfirmed
from kit.files import digest
from kit.items import Event, Item, Question, Span, Task
from kit.judges import METHODS
from kit.judges.evidence import Judge, fill
from kit.models import control, function
from kit.models.base import Model
from kit.run.cases import Case
from kit.store import Damaged, Store, read_record
from kit.study import Study

Stage = Literal["flatten", "describe", "generate", "transcribe", "judge"]
_SHAPING = {
    "video": {"id", "revision", "pipeline", "function", "width", "height", "seconds", "fps", "frames", "audio"},
    "image": {"id", "revision", "pipeline", "function", "width", "height"},
    "text": {"id", "revision", "max_frames", "writes_json"},
}
_LABELS = {"id", "domain", "subdomain", "group", "columns", "skills", "level", "task", "description"}
RELEASE = "Check the provider's usage page, then run `kit release` on the study to send it again."


class Absent(Missing):
    def __init__(self, stage: Stage, key: str) -> None:
        super().__init__(f"not reached: waits at the {stage} stage")
        self.stage, self.key = stage, key


@dataclass(frozen=True)
class Step:
    stage: Stage
    case: Case
    judge: Judge | None = None
    take: int = 0  # the audit judges each clip twice


class Stored:
    def __init__(self, study: Study, store: Store) -> None:
        self.study, self.store = study, store
        self._recipes: dict[str, dict[str, Any]] = {}

    def judges(self, case: Case) -> list[Judge]:
        return (
            [Judge(method="choice", model=case.model)] if case.model.output == "text" else self.study.judges[case.track]
        )

    def steps(self, case: Case) -> list[Step]:
        needed: dict[Stage, bool] = {
            "flatten": self.sees_condition(case),
            "describe": self.uses_describer(case),
            "generate": case.model.output != "text" and case.model.backend != "folder",
            "transcribe": self.is_heard(case),
        }
        judged = [Step("judge", case, judge, take) for judge in self.judges(case) for take in range(1 + case.audit)]
        return [Step(stage, case) for stage in needed if needed[stage]] + judged

    def sees_condition(self, case: Case) -> bool:
        return case.model.setting not in ("native", "no-video")

    def is_heard(self, case: Case) -> bool:
        return case.track == "perception" and case.model.output == "video"

    def uses_describer(self, case: Case) -> bool:
        """The default describer costs money, so it runs only where something reads the description."""
        if not isinstance(case.item, Event) or case.item.description or not self.study.describer:
            return False
        read_by_judge = any(judge.model for judge in self.judges(case))
        # Models that are ranked together get one prompt, also those whose clips come in a folder.
        prompted = case.model.backend != "control" and any(
            model.backend not in ("control", "folder") and model.output == "video" and case.track in model.tracks
            for model in self.study.models
        )
        return bool(self.study.settings.describer) or read_by_judge or prompted

    def find(self, step: Step) -> object:
        """The step's result. Raises Absent for the earliest stage that has none."""
        if step.judge:
            return self.verdict(step.case, step.judge, step.take)
        finders = {
            "flatten": self.condition,
            "describe": self.description,
            "generate": self.clip,
            "transcribe": self.transcript,
        }
        return finders[step.stage](step.case)

    # Recipes

    def content(self, value: Any) -> Any:
        """A value with each file replaced by its hash."""
        if isinstance(value, Span):
            return [self.store.hash(value.video), value.start, value.end]
        return self.store.hash(value) if isinstance(value, Path) else value

    def item_recipe(self, item: Item) -> dict[str, Any]:
        return {
            field.name: self.content(getattr(item, field.name)) for field in fields(item) if field.name not in _LABELS
        }

    def model_recipe(self, model: Model, fresh: bool = False) -> dict[str, Any]:
        name = model.model_dump_json()
        if fresh or name not in self._recipes:
            recipe = model.model_dump(mode="json", include=_SHAPING[model.output] | {"backend", "arguments"})
            local = [
                self.content(Path(each)) if Path(each).is_absolute() else each
                for each in (model.id, *model.lora, *model.weights)
            ]
            recipe |= {"id": local[0], "weights": local[1:]}
            if model.backend == "function":
                recipe["code"] = [self.store.hash(file) for file in function.code(model)]
            if model.backend == "local_reader":  # its text is read as far as it goes
                recipe["max_tokens"] = model.max_tokens
            if model.base_url and model.backend == "openai_chat":  # two servers may give different weights one id
                recipe["name"] = model.name
            if fresh:
                return recipe
            self._recipes[name] = recipe
        return self._recipes[name]

    def condition_recipe(self, case: Case) -> dict[str, Any]:
        item = case.item
        if case.model.setting == "blank":
            return {"picture": "blank"}
        if item.image:
            return {"picture": self.content(item.image)}
        if isinstance(item, Question):
            return {
                "video": self.content(item.video),
                "question": item.question,
                "options": list(item.options),
            }
        assert isinstance(item, Event)
        return {"video": self.content(item.before), "prediction_input": self.study.settings.prediction_input}

    def prompt(self, case: Case) -> str:
        item, prompts = case.item, self.study.prompts
        if isinstance(item, Task):
            return item.image_prompt if case.model.output == "image" else item.prompt
        if isinstance(item, Question):
            return prompts["perception"]
        lines = prompts[f"prediction_{self.study.settings.prediction_input}"].splitlines()
        description = self.description(case)
        # With no description, the line that would introduce one goes too.
        kept = [line for line in lines if description or line is lines[0] or "$description" not in line]
        return fill("\n".join(kept), description=description)

    def clip_recipe(self, case: Case) -> dict[str, Any]:
        recipe = self.condition_recipe(case) | self.model_recipe(case.model) | {"repeat": case.repeat}
        if case.model.backend != "control":
            return recipe | {"prompt": self.prompt(case)}
        return recipe | {
            "keys": [self.item_recipe(item) for item in (case.item, case.other) if item],
            "version": control.VERSION,
        }

    def clip_key(self, case: Case) -> str:
        return digest(self.clip_recipe(case))

    def verdict_key(self, case: Case, judge: Judge, take: int) -> str:
        method = METHODS[case.track, judge.method]
        recipe = {
            "method": [case.track, judge.method, method.version, judge.changed, take],
            "model": judge.model and [self.model_recipe(judge.model), judge.model.setting],
            "prompts": [self.study.prompts[name] for name in method.prompts],
            "item": self.item_recipe(case.item),
            "clip": case.model.output != "text" and self.store.hash(self.clip(case)),
            "transcript": self.transcript(case),
            "description": judge.model and self.description(case),
        }
        return digest(recipe)

    # Results

    def _file(self, stage: Stage, shelf: str, key: str) -> Path:
        if path := self.store.file(shelf, key):
            return path
        raise Absent(stage, key)

    def _record(self, stage: Stage, shelf: str, key: str) -> dict[str, Any]:
        if record := self.store.get(shelf, key):
            return record | {"key": key}
        raise Absent(stage, key)

    def condition(self, case: Case) -> Path:
        return self._file("flatten", "conditions", digest(self.condition_recipe(case)))

    def description(self, case: Case) -> str:
        item, describer = case.item, self.study.describer
        if not (isinstance(item, Event) and describer and self.uses_describer(case)):
            return getattr(item, "description", "")
        key = digest(
            [
                self.content(item.before or item.image),
                self.study.prompts["describe"],
                self.model_recipe(describer),
            ]
        )
        return str(self._record("describe", "descriptions", key)["text"])

    def clip(self, case: Case) -> Path:
        if isinstance(case.given, KitError):
            raise case.given.with_traceback(None)
        if case.given:
            return case.given
        try:
            return self._file("generate", "clips", self.clip_key(case))
        except Absent:
            self.condition(case)  # an earlier stage may be the one that is missing
            raise

    def transcript(self, case: Case) -> str:
        if not self.is_heard(case):
            return ""
        whisper = self.study.settings.whisper
        key = digest(
            [
                self.store.hash(self.clip(case)),
                self.content(Path(whisper)) if Path(whisper).is_absolute() else whisper,
            ]
        )
        return str(self._record("transcribe", "transcripts", key)["text"])

    def verdict(self, case: Case, judge: Judge, take: int = 0) -> dict[str, Any]:
        try:
            return self._record("judge", "verdicts", self.verdict_key(case, judge, take))
        except Absent:
            if self.sees_condition(case):
                self.condition(case)
            raise

    def job_path(self, key: str) -> Path:
        return self.store.path("clips", key, "") / "job.json"

    def job(self, key: str) -> dict[str, Any]:
        """What is known of the request for a clip. See jobs.py for the states."""
        try:
            return read_record(self.job_path(key)) or {}
        except Damaged:
            return {"state": "sending", "detail": f"{self.job_path(key)} is damaged."}

    def obstacle(self, absent: Absent, model: Model) -> KitError | None:
        """What forbids a request for this clip, if anything does."""
        job = self.job(absent.key) if absent.stage == "generate" and models.lane(model) == "service" else {}
        if job.get("state") in ("sending", "gone"):
            return Unconfirmed(f"{job.get('detail') or 'The run ended while the request was being sent.'} {RELEASE}")
        if job.get("state") == "refused" and job["refusals"] > model.filter_retries:
            return Refused(f"{job['detail']} (attempts: {job['refusals']})")
        return None

    def why(self, error: KitError, model: Model) -> tuple[str, str]:
        """The status and detail of a row that has no verdict."""
        if isinstance(error, Absent):
            try:
                if obstacle := self.obstacle(error, model):
                    error = obstacle
                elif failure := self.store.get("failures", error.key):
                    return failure["status"], failure["detail"]
            except Damaged as damaged:
                error = damaged
        return error.status, str(error)
