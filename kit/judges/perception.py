"""CGDJ's explicit judge: Correct or Incorrect, from the clip, its transcript, the question and the right answer."""

from contextlib import suppress
from dataclasses import replace

from kit.clips import Clip
from kit.errors import Refused, UnusableReply
from kit.items import Span, lettered
from kit.judges import blind
from kit.judges.context import Context
from kit.models.base import Video
from kit.store.columns import UNREAD
from kit.tracks.perception import Question
from kit.variants import quoted
from kit.verdicts import Verdict


def judge(clip: Clip, item: Question, context: Context) -> Verdict:
    prompt = context.prompt(
        "judge_perception",
        question=quoted(item.question),
        options=quoted(lettered(item.options)),
        answer=item.answer,
        transcript=quoted(context.transcript),
    )
    reply = context.ask.json([Video(Span(clip.video), context.settings.fps), prompt], "Adjudication")
    # What was said and shown is read apart, without the right answer, which would sway the reading.
    # The verdict above is paid for, and stands without either reading.
    columns = blind.read_by_rules(context.transcript, item) | {"shown": UNREAD}
    with suppress(Refused, UnusableReply):
        columns |= blind.read_said(context.transcript, item, context)
    with suppress(Refused, UnusableReply):
        columns["shown"], _ = blind.read_shown(clip, item, context)
    return Verdict(float(reply["verdict"] == "Correct"), reply["reasoning"], columns)


def revise(verdict: Verdict, item: Question, transcript: str) -> Verdict:
    was_watched = any(call["prompt"].startswith("[picture]") for call in verdict.calls)
    if was_watched and not verdict.columns.get("shown"):  # it is asked only about a picture that changed
        verdict = replace(verdict, columns={**verdict.columns, "shown": UNREAD})
    return replace(verdict, columns=blind.with_cause(verdict, item, transcript))
