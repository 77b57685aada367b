"""The steps of a case, and the three questions that a study asks of each: what is stored, what would it cost, do it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kit.clips import Answer, Clip
from kit.conditions import Condition, description_cost, find_description, find_picture, make_condition
from kit.errors import KitError, Missing, Unreadable
from kit.generation import clip_cost, find_clip, generate
from kit.judges.self_check import find_check, is_checked
from kit.judging import find_verdict, judge, verdict_cost
from kit.models.base import Cost, Generator
from kit.runner.cases import Case
from kit.session import Session, Stored
from kit.suites.undrawn import Undrawn
from kit.tracks import TRACKS
from kit.transcription import TRANSCRIPT_COST, find_transcript, transcribe
from kit.verdicts import Verdict


@dataclass(eq=False)
class Progress:
    """What is stored for one case, by step. A step is absent if what it needs is."""

    case: Case
    stored: dict[str, Stored[Any]] = field(default_factory=dict)
    unreadable: KitError | None = None  # why its judge will score no clip of this item

    def result(self, step: str) -> Any:
        return self.stored[step].result if step in self.stored else None

    @cached_property
    def condition(self) -> Condition | None:
        """Its picture need not be drawn yet."""
        case, description = self.case, self.result("describe")
        if isinstance(case.item, Undrawn) or (case.describer and description is None):
            return None
        return Condition.of(case.item, case.variant, description or "", self.result("flatten"))

    @property
    def clip(self) -> Clip | Answer | None:
        clip: Clip | Answer | None = self.result("generate")
        return clip

    @property
    def transcript(self) -> str:
        return str(heard.text) if (heard := self.result("transcribe")) else ""

    @property
    def verdict(self) -> Verdict | None:
        verdict: Verdict | None = self.result("judge")
        return verdict

    @property
    def next_step(self) -> str | None:
        return next((step for step in self.case.steps if self.result(step) is None), None)

    @property
    def failure(self) -> KitError | None:
        """Why it has no verdict."""
        if self.verdict or not (step := self.next_step):
            return None
        recorded = self.stored[step].failure if step in self.stored else None
        no_clip = self.case.file if isinstance(self.case.file, KitError) else None
        return self.unreadable or no_clip or recorded or Missing(f"not reached: waits at the {step} stage")


@dataclass(frozen=True)
class Step:
    find: Callable[[Progress, Case, Session], Stored[Any]]
    cost: Callable[[Case, Session, str | None], Cost]  # with the work's key, if it has one yet
    do: Callable[[Progress, Case, Session], object]
    settings: Callable[[Case], Sequence[object]]  # all that it depends on beside the step before


def _find_clip(progress: Progress, case: Case, session: Session) -> Stored[Any]:
    if isinstance(case.file, KitError):
        raise case.file
    if case.file:  # a folder is indexed once, for all of the study's items
        return Stored("", Clip(case.file, getattr(case.model, "fps", None), condition=progress.condition))
    return find_clip(case.model, _given(progress.condition), session, case.repeat)


def _given(earlier: Any) -> Any:
    assert earlier is not None
    return earlier


STEPS: dict[str, Step] = {
    "flatten": Step(
        find=lambda _, case, session: find_picture(case.item, case.variant, session),
        cost=lambda *_: Cost(),
        do=lambda _, case, session: make_condition(case.item, case.variant, describer="none", session=session),
        settings=lambda case: [getattr(case.variant, name) for name in TRACKS[case.item.track].variant_settings],
    ),
    "describe": Step(
        find=lambda _, case, session: find_description(case.item, case.variant, _given(case.describer), session),
        cost=lambda case, *_: description_cost(_given(case.describer)),
        do=lambda _, case, session: make_condition(case.item, case.variant, describer=case.describer, session=session),
        settings=lambda case: [case.variant.prompt("describe")],
    ),
    "generate": Step(
        find=_find_clip,
        cost=lambda case, session, key: clip_cost(case.model, case.item, session, key),
        do=lambda now, case, session: generate(case.model, _given(now.condition), repeat=case.repeat, session=session),
        settings=lambda case: [
            *(case.model.label, case.repeat, *STEPS["flatten"].settings(case)),
            *map(case.variant.prompts.get, TRACKS[case.item.track].prompts),
        ],
    ),
    "transcribe": Step(
        find=lambda now, case, session: find_transcript(_given(now.clip), case.whisper, case.language, session),
        cost=lambda *_: TRANSCRIPT_COST,
        do=lambda now, case, session: transcribe(
            _given(now.clip), case.whisper, language=case.language, session=session
        ),
        settings=lambda case: [],
    ),
    "judge": Step(
        find=lambda now, case, session: find_verdict(
            _given(now.clip), case.item, case.judge, now.transcript, _given(now.condition), session
        ),
        cost=lambda case, *_: verdict_cost(case.judge, case.item, case.model),
        do=lambda now, case, session: judge(
            _given(now.clip), case.item, case.judge, transcript=now.transcript, condition=now.condition, session=session
        ),
        settings=lambda case: [case.item.id, case.judge.method, case.judge.name, case.judge.take, case.variant.prompts],
    ),
}
OF_THE_ITEM = ("flatten", "describe")  # these are the same for every model


def look_up(session: Session, case: Case, like: Progress | None = None) -> Progress:
    """It only reads. `like` is the progress of another case of the same item and variant, to spare looking twice."""
    progress = Progress(case)
    for step in case.steps:
        if like and step in OF_THE_ITEM and step in like.stored:
            stored = like.stored[step]
        else:
            stored = _found(STEPS[step].find, progress, case, session)
        progress.stored[step] = stored
        if stored.result is None and step != "flatten":  # a clip's key does not need the picture to be drawn
            break
    if not progress.verdict and isinstance(case.model, Generator) and is_checked(case.item, case.judge):
        check = _found(find_check, case.item, case.judge, session)
        progress.unreadable = Unreadable(check.result) if check.result else check.failure
    return progress


def _found(find: Callable[..., Stored[Any]], *arguments: Any) -> Stored[Any]:
    try:
        return find(*arguments)
    except KitError as error:  # a file is missing or damaged, which costs only the rows that need it
        error.is_final = True
        return Stored("", None, error.with_traceback(None))
