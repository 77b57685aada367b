"""One case, from item to verdict. Planning, working and writing results all go through this one function."""

from dataclasses import dataclass

from kit.clips import Answer, Clip
from kit.conditions import Condition, condition_without_picture, make_condition
from kit.errors import KitError, NotStored
from kit.generation import generate
from kit.items import Undrawn
from kit.judging import judge
from kit.runner.cases import Case
from kit.session import Session
from kit.transcription import transcribe
from kit.verdicts import Verdict


@dataclass
class Attempt:
    """As far as a case has got."""

    case: Case
    condition: Condition | None = None
    clip: Clip | Answer | None = None
    transcript: str = ""
    verdict: Verdict | None = None
    error: KitError | None = None  # what stopped it


def attempt(session: Session, case: Case) -> Attempt:
    """Do the stages that the session allows, and find the others in the store."""
    done, item = Attempt(case), case.item
    if isinstance(item, Undrawn):
        return not_reached(case)
    try:
        flatten = make_condition if "flatten" in case.stages else condition_without_picture
        done.condition = flatten(item, case.variant, describer=case.describer, session=session)
        done.clip = clip = _generate(case, done.condition, session)
        if "transcribe" in case.stages:
            done.transcript = transcribe(clip, case.whisper, language=case.language, session=session).text
        done.verdict = judge(
            clip,
            item,
            case.judge,
            transcript=done.transcript,
            condition=done.condition,
            session=session,
            take=case.take,
        )
    except KitError as error:
        done.error = error.with_traceback(None)  # whose frames would keep their pictures in memory
    return done


def _generate(case: Case, condition: Condition, session: Session) -> Clip | Answer:
    if isinstance(case.file, KitError):
        raise case.file
    if case.file:  # a folder is indexed once, for all of the study's items
        return Clip(case.file, getattr(case.model, "fps", None), condition=condition)
    return generate(case.model, condition, repeat=case.repeat, session=session, other=case.other)


def not_reached(case: Case) -> Attempt:
    return Attempt(case, error=NotStored(case.stages[0], ""))
