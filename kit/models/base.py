"""The two types of model, and what their back ends implement. docs/models.md describes each field."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, Self, runtime_checkable

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from kit.common.settings import Settings
from kit.items import Item, Span
from kit.variants import Variant

Lane = Literal["cpu", "gpu", "service"]


@dataclass(frozen=True)
class Cost:
    """What a piece of work would cost, where it would run, and the model that would do it."""

    usd: float = 0
    lane: Lane = "cpu"
    worker: Model | None = None


class Model(Settings):
    """A catalog entry, with the user's overrides. Each back end adds the settings that it takes, in backends.py."""

    module: ClassVar[str]  # in this package
    runs_on: ClassVar[Lane] = "cpu"
    fixed: ClassVar[tuple[str, ...]] = ()  # fields that would not reach this back end, so only the catalog sets them

    name: str
    backend: str
    id: str = ""
    revision: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)
    setting: str = ""
    tracks: tuple[str, ...] | None = None

    display_name: str = ""
    series: str = ""
    step: NonNegativeFloat | None = None
    source: Literal["", "open", "closed"] = ""
    checked: date | None = None
    retired: date | None = None
    successor: str = ""
    note: str = ""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.setting})" if self.setting else self.name

    @property
    def kind(self) -> str:
        """As in the results table: video, image, baseline, control or probe."""
        raise NotImplementedError

    @property
    def is_paid(self) -> bool:
        return False

    @property
    def lane(self) -> Lane:
        return self.runs_on

    def local_files(self) -> list[Path]:
        """The weights that it reads from this machine."""
        return []

    def problems(self) -> Iterator[str]:
        """What is wrong with its settings, whatever the machine."""
        return iter(()) if self.id else iter(["give its `id`"])


class Limited(Model):
    """Takes several calls at once, and may keep one waiting."""

    concurrency: PositiveInt = 8
    poll_s: PositiveFloat = 10
    deadline_s: PositiveFloat = 1800

    @property
    def service(self) -> tuple[str, ...]:
        """Models of one service share its limits."""
        return (self.backend,)


class Hosted(Limited):
    runs_on = "service"

    base_url: str = ""
    key_env: str = ""

    @property
    def service(self) -> tuple[str, ...]:
        return self.backend, self.base_url, self.key_env

    @property
    def is_own_server(self) -> bool:
        """Such a model needs no price."""
        return bool(re.match(r"https?://(localhost|127\.|\[::1\])", self.base_url))


class Generator(Model):
    """Makes a video, or an image, from a picture and a prompt."""

    fixed: ClassVar[tuple[str, ...]] = ("pipeline",)

    output: Literal["video", "image"] = "video"
    width: PositiveInt = 1280
    height: PositiveInt = 720
    seconds: PositiveFloat = 5
    fps: PositiveFloat = 24
    frames: PositiveInt | None = None
    audio: bool = False
    pipeline: str = ""
    track_arguments: dict[str, dict[str, Any]] = Field(default_factory=dict)
    rewrites_prompt: bool = False

    @property
    def kind(self) -> str:
        return self.output

    def for_track(self, track: str) -> Self:
        """With the arguments that this track's items are given."""
        if track not in self.track_arguments:
            return self
        return self.model_copy(update={"arguments": self.arguments | self.track_arguments[track]})


class Priced(Generator, Limited):
    """A generator whose clips may cost money."""

    usd_per_second: NonNegativeFloat | None = None
    usd_per_image: NonNegativeFloat | None = None
    allowed_seconds: tuple[int, ...] = ()
    max_prompt_bytes: PositiveInt | None = None
    filter_retries: NonNegativeInt = 0

    @property
    def clip_usd(self) -> float:
        return (self.usd_per_second or 0) * self.seconds + (self.usd_per_image or 0)

    @property
    def is_paid(self) -> bool:
        return self.clip_usd > 0


class VLM(Model):
    """A vision-language model: a judge, a describer or a baseline."""

    takes_video_files: ClassVar[bool] = False

    output: Literal["text"] = "text"
    max_frames: PositiveInt = 64
    writes_json: bool = True
    max_tokens: PositiveInt = 8192

    @property
    def kind(self) -> str:
        return "baseline"

    @property
    def output_limit(self) -> int:
        return self.max_tokens


class HostedVLM(VLM, Hosted):
    thinking_tokens: NonNegativeInt = 0
    tokens_per_image: PositiveInt = 1120
    usd_per_m_input: NonNegativeFloat | None = None
    usd_per_m_output: NonNegativeFloat | None = None

    @property
    def output_limit(self) -> int:
        """Services count a model's thinking against the same limit as its reply."""
        return self.max_tokens + self.thinking_tokens

    def tokens_usd(self, sent: float, received: float) -> float:
        return (sent * (self.usd_per_m_input or 0) + received * (self.usd_per_m_output or 0)) / 1e6

    @property
    def is_paid(self) -> bool:
        return self.tokens_usd(1, 1) > 0


@dataclass(frozen=True)
class Request:
    image: Path
    prompt: str
    seed: int
    item: Item  # it holds the answer, so only controls read it
    arguments: dict[str, Any] = field(default_factory=dict)
    variant: Variant = field(default_factory=Variant)


# `prepare` builds a request, and returns the function that sends it. So a fault in building one is never charged.


class GeneratorBackend(Protocol):
    def prepare(self, request: Request) -> Callable[[Path], None]:
        """The function writes an .mp4 at its path, or a .png for a model whose output is an image."""


@runtime_checkable
class JobBackend(Protocol):
    def prepare(self, request: Request) -> Callable[[], str]:
        """The function sends the paid request exactly once, and returns the job's id."""

    def collect(self, job: str, target: Path) -> dict[str, str] | None:
        """None while the job runs. Then write its clip at `target`, and return what else to record about it."""


@dataclass(frozen=True)
class Video:
    """A span for a VLM to watch, at `fps` frames a second or as near as the model's limits allow."""

    span: Span
    fps: float
    sound: bool = True
    shared: bool = False  # a source video, which other questions and models will watch too


@dataclass(frozen=True)
class Picture:
    """Encoded once, however many calls show it."""

    data: bytes
    mime: str = "image/jpeg"


@dataclass(frozen=True)
class TimedFrames:
    """What stands in for a Video with back ends that take no video file."""

    pictures: tuple[Picture, ...]
    times: tuple[float, ...]


Part = str | Picture | Video | TimedFrames
CUT_OFF = "cut off at max_tokens"


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    problem: str = ""  # why the text is no answer, such as CUT_OFF; the tokens are billed all the same
    refused: bool = False


class VLMBackend(Protocol):
    def prepare(self, parts: Sequence[Part], schema: dict[str, Any] | None) -> Callable[[], Reply]: ...
