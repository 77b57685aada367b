"""CGDJ's implicit judge: an auditor scores the clip against the gold clip."""

from typing import Annotated

from pydantic import BaseModel, Field

from kit.items import Event, Span
from kit.judges.evidence import Evidence, quoted
from kit.judges.verdict import Verdict
from kit.models.base import Part, Video

Share = Annotated[float, Field(ge=0, le=1)]


class Audit(BaseModel):
    reasoning: str
    semantic_alignment: Share
    reference_consistency: Share
    physical_validity: Share
    score: Share


def judge(evidence: Evidence) -> Verdict:
    item, fps = evidence.item, evidence.settings.fps
    assert isinstance(item, Event)
    parts: list[Part] = [
        *("The real video:", Video(item.gold, fps)),
        *("The generated video:", Video(Span(evidence.clip), fps)),
        evidence.prompt("judge_prediction", description=quoted(evidence.description)),
    ]
    reply = evidence.ask.form(parts, Audit)
    columns = reply.model_dump(exclude={"reasoning", "score"}) | {"right": float(reply.score >= 0.5)}
    return Verdict(reply.score, reply.reasoning, columns)
