"""`blind`: what the clip says and what it shows are read without the right answer, then compared with it by code."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from kit.clips import Clip
from kit.items import LETTERS, Span, lettered
from kit.judges.context import Context, picture
from kit.judges.reading import shown
from kit.judges.reading.choice import parse_choice
from kit.judges.reading.ocr import Line, read_lines
from kit.judges.reading.shown import Shown
from kit.media.images import encode, letterbox
from kit.media.picture import Pixels
from kit.models.base import Part, Picture, Video
from kit.store.columns import UNREAD
from kit.tracks.perception import Question
from kit.variants import quoted
from kit.verdicts import Verdict


def judge(clip: Clip, item: Question, context: Context) -> Verdict:
    letters, reading = read_shown(clip, item, context)
    verdict = Verdict(0, reading, read_said(context.transcript, item, context) | {"shown": letters})
    return revise(verdict, item, context.transcript)


def revise(verdict: Verdict, item: Question, transcript: str) -> Verdict:
    """The score is 1 if at least one channel answers, and every channel that answers is right."""
    columns = with_cause(verdict, item, transcript)
    said, seen = columns["said"], columns.get("shown")
    reading = verdict.reason.partition(". ")[2] if verdict.reason.startswith("Said ") else verdict.reason
    showed = "something that could not be read" if seen == UNREAD else seen or "no answer"
    reason = f"Said {said or 'no answer'}; showed {showed}. {reading}".strip()
    is_right = {said, seen} - {None, UNREAD} == {item.answer}
    return replace(verdict, score=float(is_right), reason=reason, columns=columns)


def with_cause(verdict: Verdict, item: Question, transcript: str) -> dict[str, Any]:
    """The verdict's columns, with the transcript read by today's rules."""
    columns = dict(verdict.columns)
    if columns.get("read_by") != "model":
        columns |= read_by_rules(transcript, item)
    said, seen = columns["said"], columns.get("shown") if columns.get("shown") != UNREAD else None
    if not (said or seen):
        cause = "no answer could be read" if columns.get("shown") else "gave no answer"
    elif seen and "+" in seen:
        cause = "showed several options"
    elif said and seen and said != seen and item.answer in (said, seen):
        cause = "said right but showed wrong" if said == item.answer else "showed right but said wrong"
    else:
        cause = "not convincing to the judge" if item.answer in (said, seen) else "chose a wrong option"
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
    letters, _ = _ask_for_letters([prompt], item, context)
    return {"said": letters.pop(), "read_by": "model"} if len(letters) == 1 else columns


def read_shown(clip: Clip, item: Question, context: Context) -> tuple[str | None, str]:
    """The column `shown`, and an account of what was read."""
    model, fps = context.settings.model, context.settings.fps
    if model and model.writes_json:
        found = _watch(clip, item, context)
    else:
        reader = partial(_copy_out, context) if model else read_lines
        found = shown.read_shown(clip, item, context.condition, fps, reader)
    # Several options are a wrong answer, not a lucky one.
    return "+".join(sorted(found.letters)) or (UNREAD if found.has_changed else None), found.account


def _ask_for_letters(parts: list[Part], item: Question, context: Context) -> tuple[set[str], str]:
    def letters(reply: Any) -> set[str]:
        return {letter.strip("(). ").upper() for letter in reply["letters"]}

    def check(reply: Any) -> None:
        if not letters(reply) <= set(LETTERS[: len(item.options)]):
            raise ValueError(f"{reply['letters']} are not all option letters")

    reply = context.ask.json(parts, "Shown", check)
    return letters(reply), reply["reasoning"]


def _watch(clip: Clip, item: Question, context: Context) -> Shown:
    """A capable model watches the clip once, without its sound."""
    if not shown.adds_to_its_input(clip, context.condition, context.settings.fps):
        return Shown(set(), "The picture adds nothing to the input.", has_changed=False)
    parts: list[Part] = [
        picture(context.condition.read_only_image),
        Video(Span(clip.video), context.settings.fps, sound=False),
        context.prompt("read_shown", question=quoted(item.question), options=quoted(lettered(item.options))),
    ]
    return Shown(*_ask_for_letters(parts, item, context), has_changed=True)


def _copy_out(context: Context, part: Pixels) -> list[Line]:
    """A small model in the place of OCR. It may invent text, so it is asked only where OCR finds some."""
    if not (boxes := np.array([line.box for line in read_lines(part)])).size:
        return []
    image = Picture(encode(letterbox(Image.fromarray(part), (512, 512)), "JPEG"))
    text = context.ask.text([image, context.variant.prompt("read_text")], allow_empty=True)
    (left, top), (right, bottom) = boxes[:, :2].min(axis=0).tolist(), boxes[:, 2:].max(axis=0).tolist()
    return [Line(line, (left, top, right, bottom)) for line in text.splitlines()]
