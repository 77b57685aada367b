"""`blind`: what the clip says and what it shows are read without the key, then compared with it by code."""

from collections.abc import Iterator
from difflib import SequenceMatcher

import numpy as np
from PIL import Image
from pydantic import BaseModel

from kit.items import CANVAS, LETTERS, Question, Span, lettered
from kit.judges.changes import changed_part, differs
from kit.judges.choice import parse_choice
from kit.judges.evidence import Evidence, picture, quoted
from kit.judges.verdict import Verdict
from kit.media.frames import iter_frames, probe
from kit.media.images import encode, letterbox, read_image
from kit.media.picture import Pixels
from kit.models.base import Part, Picture, Video


class Shown(BaseModel):
    reasoning: str
    letters: list[str]


def judge(evidence: Evidence) -> Verdict:
    item, model = evidence.item, evidence.settings.model
    assert isinstance(item, Question) and model
    said = parse_choice(evidence.transcript, item.options)
    letters, reading = (_watch if model.writes_json else _read_text)(evidence, item)
    shown = "+".join(sorted(letters)) or None  # several options are a wrong answer, not a lucky one
    answers = {said, shown} - {None}
    reason = f"Said {said or 'no answer'}; showed {shown or 'no answer'}. {reading}".strip()
    return Verdict(float(answers == {item.answer}), reason, {"said": said, "shown": shown})


def _new_pictures(evidence: Evidence) -> Iterator[Pixels]:
    """What the clip adds to its input. The input lists every option, so it must never be read as an answer."""
    condition, previous, due = np.asarray(read_image(evidence.condition)), None, 0.0
    last = probe(evidence.clip).duration - 1 / evidence.settings.fps
    for time, frame in iter_frames(evidence.clip, CANVAS):
        if time < due - 1e-3 and time < last:
            continue
        due = time + 1 / evidence.settings.fps
        if previous is None or differs(frame, previous):
            previous = frame
            if (part := changed_part(frame, condition)) is not None:
                yield part


def _watch(evidence: Evidence, item: Question) -> tuple[set[str], str]:
    """A capable reader watches the clip once, without its sound."""
    if next(_new_pictures(evidence), None) is None:
        return set(), "The picture adds nothing to the input."

    def check(reply: Shown) -> None:
        if not set(reply.letters) <= set(LETTERS[: len(item.options)]):
            raise ValueError(f"{reply.letters} are not all option letters")

    parts: list[Part] = [
        picture(evidence.condition),
        Video(Span(evidence.clip), evidence.settings.fps, sound=False),
        evidence.prompt("read_shown", question=quoted(item.question), options=quoted(lettered(item.options))),
    ]
    reply = evidence.ask.form(parts, Shown, check)
    return set(reply.letters), reply.reasoning


def _read_text(evidence: Evidence, item: Question) -> tuple[set[str], str]:
    """A small reader only copies out the text of each new picture. It is not even told the options."""
    readings: dict[str, str | None] = {}
    for part in _new_pictures(evidence):
        image = Picture(encode(letterbox(Image.fromarray(part), (512, 512)), "JPEG"))
        text = evidence.ask.text([image, evidence.prompts["read_text"]], allow_empty=True)
        readings[text] = None if _copies_input(text, item) else parse_choice(text, item.options)
    return set(filter(None, readings.values())), f"Text on screen: {quoted(list(readings))}" if readings else ""


def _copies_input(text: str, item: Question) -> bool:
    """A reading that starts with the question and breaks off after option A has not chosen A."""
    question, text = item.question.lower(), text.lower()
    longest = SequenceMatcher(None, text, question, autojunk=False).find_longest_match().size
    return longest >= min(len(question), 20) and "answer" not in text.replace(question, "")
