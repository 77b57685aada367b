"""CGDJ's explicit track: a question drawn above a grid of frames. The clip must show or say the answer."""

import math
import re
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from kit import flatten
from kit.common import markup
from kit.common.files import Version, file_version
from kit.common.tabular import as_text
from kit.errors import KitError
from kit.items import CANVAS, LETTERS, Item, lettered, unlettered
from kit.media.images import image_size, read_image
from kit.media.picture import Pixels, fit
from kit.models.base import Request
from kit.tracks.base import PRO, Method, Track
from kit.tracks.cells import Cells, Point, check_inside, list_in_text
from kit.tracks.controls import FPS, FROM_THE_INPUT, Script, Scripted, from_the_oracle, input_of
from kit.variants import Variant


@dataclass(frozen=True, kw_only=True)
class Question(Item):
    track: str = "perception"
    video: Path | None
    question: str
    options: tuple[str, ...]  # without their letters
    answer: str  # a letter
    points: tuple[Point, ...] = ()  # where each option is drawn, on an image of the user's own

    def draw(self, variant: Variant) -> Image.Image:
        if self.image or not self.video:
            return super().draw(variant)
        grid = _grid(self.video, file_version(self.video), variant.decoder, variant.grid)
        return flatten.add_question(grid, self.question, self.options, variant.question_position)

    def prompt_name(self, variant: Variant) -> str:
        return "perception"

    def solution(self) -> object:
        return self.answer

    def can_script(self, control: str) -> bool:
        return control not in _MARKING or not self.image or bool(self.points)

    def check(self) -> None:
        check_inside(self.image, "points", self.points)

    def columns(self, description: str) -> dict[str, Any]:
        choices = "\n".join(lettered(self.options))
        return {"question": self.question, "answer": self.answer, "options": len(self.options), "choices": choices}

    def manifest_cells(self, target: Path) -> dict[str, Any]:
        return {"question": self.question, "options": self.options, "answer": f"({self.answer})"}

    def card(self) -> tuple[Sequence[str], Mapping[str, object]]:
        media = [markup.player(self.video)] if self.video else super().card()[0]
        return media, {"Question": self.question, "Options": "\n".join(lettered(self.options)), "Answer": self.answer}


@lru_cache(maxsize=32)  # a video is decoded once for all its questions
def _grid(video: Path, _version: Version, decoder: str, shape: tuple[int, int]) -> Image.Image:
    return flatten.frame_grid(video, decoder, shape)


# A manifest's row


def from_row(cells: Cells) -> Question:
    question, listed = cells.text("question"), cells.values.get("options")
    if isinstance(listed, str) or not isinstance(listed, Collection):
        listed = list_in_text("options", as_text(listed)) if as_text(listed) else ()
    if not len(listed):
        listed = [cells.text(letter) for letter in LETTERS.lower()]
    if all(option in ("", None) for option in listed):
        question, listed = _with_options_split_off(question)
    options = _options(listed)
    if not question:
        raise KitError("the question is empty")
    answer = _answer(cells.text("answer"), options)
    shared, video = cells.shared(), cells.file("video")
    if not shared["image"]:
        if not video:
            raise KitError("it names neither a video nor an image")
        flatten.check_text(question, options)
    points = cells.points("points")
    if points and (not shared["image"] or len(points) != len(options)):
        raise KitError(f"`points` needs an `image`, and one `x y` on it for each of the {len(options)} options")
    if any(math.dist(*pair) < 2 for pair in combinations(points, 2)):
        raise KitError("two of the `points` are in one place; give each option's own, in the image's pixels")
    return Question(**shared, video=video, question=question, options=options, answer=answer, points=points)


def _with_options_split_off(question: str) -> tuple[str, list[str]]:
    """The options are its last lines, from the last that is lettered A."""
    *asked, last = re.split(r"\n(?=\(?A[.):] )", question)
    listed = re.split(r"\n(?=\(?[A-Z][.):] )", last) if asked else []
    for letter, option in zip(LETTERS, listed, strict=False):
        if option.lstrip("(")[0] != letter:
            raise KitError(f"the question's options should go on with {letter}, not {option[:40]!r}")
    if listed and (after := listed[-1].partition("\n")[2].strip()):  # which may be the answer
        raise KitError(f"{after[:40]!r} follows the question's last option; remove it, or give the options in columns")
    return "\n".join(asked) or question, listed


def _options(listed: Any) -> tuple[str, ...]:
    if isinstance(listed, dict):
        by_letter = {str(name).strip().upper(): option for name, option in listed.items()}
        listed = [by_letter.get(letter) for letter in LETTERS]
    if any(isinstance(option, dict) for option in listed):  # which may say whether it is right
        raise KitError("an option has fields of its own; give each as plain text")
    options = list(map(as_text, listed))
    while options and not options[-1]:
        options.pop()
    if not 2 <= len(options) <= len(LETTERS):
        raise KitError(f"it has {len(options)} options; give 2 to 26, in columns A, B, … or as a list in `options`")
    if "" in options:
        raise KitError(f"option {LETTERS[options.index('')]} is empty, but a later one is not")
    return tuple(unlettered(options))


def _answer(typed: str, options: tuple[str, ...]) -> str:
    def plain(text: str) -> str:
        return " ".join(text.casefold().rstrip(".").split())

    meanings = set()
    for letter, option in zip(LETTERS, options, strict=False):
        spellings = rf"(option )?\(?{letter}[.):]*|\(?{letter}[.):] ?{re.escape(plain(option))}"
        if plain(typed) == plain(option) or re.fullmatch(spellings, plain(typed), re.IGNORECASE):
            meanings.add(letter)
    if not meanings:
        raise KitError(f"the answer {typed!r} is no option; give a letter from A to {LETTERS[len(options) - 1]}")
    if len(meanings) > 1:
        raise KitError(f"the answer {typed!r} could be {' or '.join(sorted(meanings))}; write the letter as (A)")
    if typed.isdecimal():
        as_index = {LETTERS[index] for index in (int(typed), int(typed) - 1) if 0 <= index < len(options)}
        if as_index - meanings:
            raise KitError(f"the answer {typed!r} could be an option's text or an index; write its letter")
    return meanings.pop()


# Controls


def _card(question: Question, letter: str) -> Pixels:
    lines = textwrap.wrap(question.options[LETTERS.index(letter)], 32, max_lines=3)
    card = Image.new("RGB", CANVAS, "white")
    draw = ImageDraw.Draw(card)
    draw.text((640, 250), f"Answer: {letter}", "black", flatten.font(150, bold=True), "mm")
    draw.multiline_text((640, 400), "\n".join(lines), "black", flatten.font(64), "ma", align="center")
    return np.asarray(card)


def _answering(request: Request, shows: str, says: str) -> Scripted:
    """`shows` and `says` are right, wrong or all. The answer comes mid-clip, as with real generators."""
    question = request.item
    assert isinstance(question, Question)
    letters = LETTERS[: len(question.options)]
    wrong = letters[(letters.index(question.answer) + 1) % len(letters)]
    chosen = {"right": question.answer, "wrong": wrong, "all": letters, "nothing": ""}
    frames_a_card = FPS if shows == "all" else 2 * FPS
    cards = [card for letter in chosen[shows] for card in [_card(question, letter)] * frames_a_card]
    opening = [input_of(request)] * (FPS // 2)
    return Scripted(opening + cards + opening, says=chosen[says])


def _marking(request: Request, how: str, also_wrong: bool = False) -> Scripted:
    """In silence, on the input itself."""
    question, given = request.item, read_image(request.image)
    assert isinstance(question, Question)
    if question.image:
        size = image_size(question.image)
        scale = fit(size, CANVAS)[0] / size[0]
        centres = np.multiply(question.points, scale) + (np.array(CANVAS) - np.multiply(size, scale)) / 2
        boxes = [(x - 6, y - 10, x + 6, y + 10) for x, y in centres.tolist()]
    else:
        boxes = flatten.option_boxes(question.question, question.options, request.variant.question_position)[0]
    right, marked = LETTERS.index(question.answer), given.copy()
    pen = ImageDraw.Draw(marked, "RGBA")
    for index in (right, right - 1) if also_wrong else (right,):
        box = np.add(boxes[index], (-6, 0, 6, 0)).tolist()
        if how == "ring":
            pen.rounded_rectangle(box, 18, outline=(230, 20, 20), width=4)
        else:
            pen.rectangle(box, (255, 225, 0, 110))
    return Scripted([np.asarray(given)] * FPS + [np.asarray(marked)] * 2 * FPS)


_MARKING = ("probe/ringed", "probe/highlighted", "probe/rings-two")
_READING = ("evidence", "read_text", "read_shown")
TRACK = Track(
    from_row=from_row,
    columns=["video", "question", "options", "answer", "points", *LETTERS.lower()],
    needs=[["video", "image"], ["question"], ["answer"]],
    methods={
        "paper": Method(
            "kit.judges.perception",
            takes_model=True,
            default_model=PRO,
            needs_json=True,
            prompts=("judge_perception", *_READING),
            settings=("fps",),
            hears=True,
            sees_condition=True,
            calls=2,
            pictures=12,
        ),
        "blind": Method(
            "kit.judges.blind",
            version=4,
            takes_model=True,
            prompts=_READING,
            settings=("fps",),
            hears=True,
            sees_condition=True,
            calls=1,
            pictures=7,
        ),
    },
    controls={
        **FROM_THE_INPUT,
        **from_the_oracle(lambda request: _answering(request, shows="right", says="right"), moves=False),
        "control/wrong": Script(lambda request: _answering(request, shows="wrong", says="wrong")),
        "control/talker": Script(lambda request: _answering(request, shows="wrong", says="right")),
        "probe/ringed": Script(lambda request: _marking(request, "ring"), passes=True),
        "probe/highlighted": Script(lambda request: _marking(request, "highlight"), passes=True),
        "probe/rings-two": Script(lambda request: _marking(request, "ring", also_wrong=True)),
        "probe/every-option": Script(lambda request: _answering(request, shows="all", says="nothing")),
    },
    prompts=("perception",),
    variant_settings=("grid", "question_position"),
    kinds=("video", "baseline"),
)
