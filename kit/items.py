"""What a suite holds: one kind of item per track."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase
from typing import Literal, get_args

Track = Literal["perception", "prediction", "procedure"]
TRACKS: tuple[Track, ...] = get_args(Track)
LETTERS = ascii_uppercase
CANVAS = (1280, 720)  # width, height of every CGDJ condition


@dataclass(frozen=True, kw_only=True)
class Item:
    id: str
    domain: str
    subdomain: str = ""
    group: str = ""  # what intervals cluster by; empty means the item itself
    image: Path | None = None  # a condition that is ready as it is
    columns: Mapping[str, str] = field(default_factory=dict)  # copied into the results table


@dataclass(frozen=True, kw_only=True)
class Question(Item):
    video: Path | None
    question: str
    options: tuple[str, ...]  # without their letters
    answer: str  # a letter


@dataclass(frozen=True)
class Span:
    """Part of a video, in seconds from its first frame. `end` is exclusive; None is the video's end."""

    video: Path
    start: float = 0.0
    end: float | None = None


@dataclass(frozen=True, kw_only=True)
class Event(Item):
    before: Span | None  # None when only a prepared image is given
    gold: Span
    description: str = ""
    twin_gold: Span | None = None  # how the counterfactual twin ends
    second_take: Span | None = None  # the same event filmed again


@dataclass(frozen=True, kw_only=True)
class Task(Item):
    task: str
    level: str
    skills: tuple[str, ...] = ()
    prompt: str
    image_prompt: str = ""  # empty where the task has no image-output form
    goal: str
    rubric: tuple[str, ...]  # the scored items, numbered from 1
    tiers: str  # what completeness 0, 1 and 2 mean
    truth_image: Path | None = None
    truth_text: str = ""
    rubric_sees: Literal["none", "image", "text", "both"] = "both"  # ground truth shown to the rubric passes
    puzzle: str = ""  # built-in tasks: all that is needed to rebuild the puzzle


def unlettered(options: Sequence[str]) -> Sequence[str]:
    """Options without their "A." or "(A)", if every one has it."""
    marked = zip(LETTERS, options, strict=False)
    bare = [re.fullmatch(rf"\(?{letter}[.):]\s*(.+)", str(option), re.DOTALL) for letter, option in marked]
    return [found[1] for found in bare if found] if all(bare) and len(bare) == len(options) else options


def lettered(options: Sequence[str]) -> list[str]:
    return [f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False)]
