"""CGDJ's implicit judge: an auditor scores the clip against the gold clip."""

from dataclasses import replace

from kit.clips import Clip
from kit.items import Span
from kit.judges.context import Context
from kit.models.base import Part, Video
from kit.tracks.prediction import Event
from kit.variants import quoted
from kit.verdicts import Verdict

# The auditor's three dimensions. The lowest is the cause of a failure.
CAUSES = {
    "semantic_alignment": "wrong objects or actions",
    "reference_consistency": "another course of events",
    "physical_validity": "broken physics",
}


def judge(clip: Clip, item: Event, context: Context) -> Verdict:
    fps = context.settings.fps
    parts: list[Part] = [
        *("The real video:", Video(item.gold, fps)),
        *("The generated video:", Video(Span(clip.video), fps)),
        context.prompt("judge_prediction", description=quoted(context.description)),
    ]
    reply = context.ask.json(parts, "Audit")
    columns = {name: float(reply[name]) for name in CAUSES} | {"right": float(reply["score"] >= 0.5)}
    return Verdict(reply["score"], reply["reasoning"], columns)


def revise(verdict: Verdict, item: Event, transcript: str) -> Verdict:
    lowest = min(CAUSES, key=lambda name: verdict.columns.get(name, 1))
    return replace(verdict, columns={**verdict.columns, "cause": CAUSES[lowest]})
