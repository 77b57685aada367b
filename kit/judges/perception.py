"""CGDJ's explicit judge: Correct or Incorrect, from the clip, its transcript, the question and the key."""

from typing import Literal

from pydantic import BaseModel

from kit.items import Question, Span, lettered
from kit.judges import blind
from kit.judges.evidence import Evidence, quoted
from kit.judges.verdict import Verdict
from kit.models.base import Video


class Adjudication(BaseModel):
    reasoning: str
    verdict: Literal["Correct", "Incorrect"]


def judge(evidence: Evidence) -> Verdict:
    item = evidence.item
    assert isinstance(item, Question)
    prompt = evidence.prompt(
        "judge_perception",
        question=quoted(item.question),
        options=quoted(lettered(item.options)),
        answer=item.answer,
        transcript=quoted(evidence.transcript),
    )
    reply = evidence.ask.form([Video(Span(evidence.clip), evidence.settings.fps), prompt], Adjudication)
    # What was said and shown is read apart, without the key, which would sway the reading.
    return Verdict(float(reply.verdict == "Correct"), reply.reasoning, blind.judge(evidence).columns)
