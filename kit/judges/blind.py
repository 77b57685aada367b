"""`blind`: what the clip says and what it shows are read without the right answer, then compared with it by code."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from PIL import Image

from kit.clips import Clip
from kit.errors import Refused, UnusableReply
from kit.items import CANVAS, Span
from kit.judges.context import Context, picture
from kit.judges.reading.choice import parse_choice
from kit.judges.verdict import Verdict
from kit.judges.vision.changes import changed_part, differs
from kit.media.images import encode, letterbox
from kit.media.picture import Pixels
from kit.models.base import Part, Picture, Video
from kit.options import LETTERS, lettered
from kit.tracks.perception import Question
from kit.variants import quoted

UNREAD = "unread"


def judge(clip: Clip, item: Question, context: Context) -> Verdict:
    shown, reading = read_shown(clip, item, context)
    verdict = Verdict(0, reading, read_said(context.transcript, item, context) | {"shown": shown})
    return revise(verdict, item, context.transcript)


def revise(verdict: Verdict, item: Question, transcript: str) -> Verdict:
    """The score is 1 if at least one channel answers, and every channel that answers is right."""
    columns = with_cause(verdict, item, transcript)
    said, shown = columns["said"], columns.get("shown")
    reading = verdict.reason.partition(". ")[2] if verdict.reason.startswith("Said ") else verdict.reason
    reason = f"Said {said or 'no answer'}; showed {shown or 'no answer'}. {reading}".strip()
    return replace(verdict, score=float({said, shown} - {None} == {item.answer}), reason=reason, columns=columns)


def with_cause(verdict: Verdict, item: Question, transcript: str) -> dict[str, Any]:
    """The verdict's columns, with the transcript read by today's rules."""
    columns = dict(verdict.columns)
    if columns.get("read_by") != "model":
        columns |= read_by_rules(transcript, item)
    said, shown = columns["said"], columns.get("shown") if columns.get("shown") != UNREAD else None
    if not (said or shown):
        cause = "gave no answer"
    elif shown and "+" in shown:
        cause = "showed several options"
    elif said and shown and said != shown and item.answer in (said, shown):
        cause = "said right but showed wrong" if said == item.answer else "showed right but said wrong"
    else:
        cause = "not convincing to the judge" if item.answer in (said, shown) else "chose a wrong option"
    return columns | {"cause": cause}


def read_by_rules(text: str, item: Question) -> dict[str, Any]:
    said = parse_choice(text, item.options)
    return {"said": said, "read_by": "rules" if said else UNREAD if text.strip() else None}


def read_said(text: str, item: Question, context: Context) -> dict[str, Any]:
    """The columns `said` and `read_by`. What the rules cannot read is put to the judge's model, if it is capable."""
    columns = read_by_rules(text, item)
    if columns["read_by"] != UNREAD or not (context.settings.model and context.settings.model.writes_json):
        return columns
    prompt = context.prompt("read_reply", options=quoted(lettered(item.options)), reply=quoted(text))
    try:
        letters, _ = _ask_for_letters([prompt], item, context)
    except (Refused, UnusableReply):
        return columns
    return {"said": letters.pop(), "read_by": "model"} if len(letters) == 1 else columns


def read_shown(clip: Clip, item: Question, context: Context) -> tuple[str | None, str]:
    """The letters that the picture gives, as "B" or "A+B", and the model's own words."""
    assert context.settings.model
    letters, reading = (_watch if context.settings.model.writes_json else _read_text)(clip, item, context)
    return "+".join(sorted(letters)) or None, reading  # several options are a wrong answer, not a lucky one


def _ask_for_letters(parts: list[Part], item: Question, context: Context) -> tuple[set[str], str]:
    def check(reply: Any) -> None:
        if not set(reply["letters"]) <= set(LETTERS[: len(item.options)]):
            raise ValueError(f"{reply['letters']} are not all option letters")

    reply = context.ask.json(parts, "Shown", check)
    return set(reply["letters"]), reply["reasoning"]


def _new_pictures(clip: Clip, context: Context) -> Iterator[Pixels]:
    """What the clip adds to its input. The input lists every option, so it must never be read as an answer."""
    given, previous, due = np.asarray(context.condition.image), None, 0.0
    last = clip.seconds - 1 / context.settings.fps
    for time, frame in clip.timed_frames(CANVAS):
        if time < due - 1e-3 and time < last:
            continue
        due = time + 1 / context.settings.fps
        if previous is None or differs(frame, previous):
            previous = frame
            is_blank = frame[::8, ::8].std(axis=(0, 1)).max() < 3  # a small model would invent text for it
            if not is_blank and (part := changed_part(frame, given)) is not None:
                yield part


def _watch(clip: Clip, item: Question, context: Context) -> tuple[set[str], str]:
    """A capable model watches the clip once, without its sound."""
    if next(_new_pictures(clip, context), None) is None:
        return set(), "The picture adds nothing to the input."
    parts: list[Part] = [
        picture(context.condition.image),
        Video(Span(clip.video), context.settings.fps, sound=False),
        context.prompt("read_shown", question=quoted(item.question), options=quoted(lettered(item.options))),
    ]
    return _ask_for_letters(parts, item, context)


def _read_text(clip: Clip, item: Question, context: Context) -> tuple[set[str], str]:
    """A small model only copies out the text of each new picture. It is not even told the options."""
    readings: dict[str, str | None] = {}
    for part in _new_pictures(clip, context):
        image = Picture(encode(letterbox(Image.fromarray(part), (512, 512)), "JPEG"))
        text = context.ask.text([image, context.variant.prompt("read_text")], allow_empty=True)
        readings[text] = None if _copies_input(text, item) else parse_choice(text, item.options)
    return set(filter(None, readings.values())), f"Text on screen: {quoted(list(readings))}" if readings else ""


def _copies_input(text: str, item: Question) -> bool:
    """A reading that starts with the question and breaks off after option A has not chosen A."""
    question, text = item.question.lower(), text.lower()
    longest = SequenceMatcher(None, text, question, autojunk=False).find_longest_match().size
    return longest >= min(len(question), 20) and "answer" not in text.replace(question, "")
