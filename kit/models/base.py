"""The two types of model, and what their back ends implement. docs/models.md describes each field."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from kit.common.settings import Settings
from kit.items import Item, Span
from kit.models.backends import BACKENDS, Lane
from kit.variants import Variant


class Model(Settings):
    """A catalog entry, with the user's overrides."""

    name: str
    backend: str
    id: str = ""
    revision: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)
    setting: str = ""
    tracks: tuple[str, ...] | None = None

    base_url: str = ""
    key_env: str = ""
    concurrency: PositiveInt = 8
    poll_s: PositiveFloat = 10
    deadline_s: PositiveFloat = 1800
    gpu_gb: NonNegativeFloat = 0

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
        raise NotImplementedError

    @property
    def lane(self) -> Lane:
        """Paid work always runs as a service does, in the process that holds the budget."""
        return "service" if self.is_paid else BACKENDS[self.backend].lane


class Generator(Model):
    """Makes a video, or an image, from a picture and a prompt."""

    output: Literal["video", "image"] = "video"
    width: PositiveInt = 1280
    height: PositiveInt = 720
    seconds: PositiveFloat = 5
    fps: PositiveFloat = 24
    frames: PositiveInt | None = None
    audio: bool = False
    track_arguments: dict[str, dict[str, Any]] = Field(default_factory=dict)
    rewrites_prompt: bool = False

    # A service's
    usd_per_second: NonNegativeFloat | None = None
    usd_per_image: NonNegativeFloat | None = None
    allowed_seconds: tuple[int, ...] = ()
    max_prompt_bytes: PositiveInt | None = None
    filter_retries: NonNegativeInt = 0
    image_key: str = "image_url"

    # A diffusers pipeline's
    pipeline: str = ""
    lora: tuple[str, ...] = ()
    lora_strength: float = 1
    scheduler: dict[str, Any] = Field(default_factory=dict)
    step_cache: NonNegativeFloat = 0
    attention: str = ""
    compile: bool = False

    # The user's own
    folder: str = ""  # holds the clips, or the function's module
    function: str = ""
    callable: Callable[..., Any] | None = Field(default=None, exclude=True)  # a function that was passed as it is
    weights: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        return self.id.partition("/")[0] if self.backend == "control" else self.output

    @property
    def clip_usd(self) -> float:
        return (self.usd_per_second or 0) * self.seconds + (self.usd_per_image or 0)

    @property
    def is_paid(self) -> bool:
        return self.clip_usd > 0

    def for_track(self, track: str) -> "Generator":
        """With the arguments that this track's items are given."""
        if track not in self.track_arguments:
            return self
        return self.model_copy(update={"arguments": self.arguments | self.track_arguments[track]})


class VLM(Model):
    """A vision-language model: a judge, a describer or a baseline."""

    output: Literal["text"] = "text"
    max_frames: PositiveInt = 64
    video_pixels: PositiveInt | None = None
    writes_json: bool = True
    max_tokens: PositiveInt = 8192
    thinking_tokens: NonNegativeInt = 0
    tokens_per_image: PositiveInt = 1120
    usd_per_m_input: NonNegativeFloat | None = None
    usd_per_m_output: NonNegativeFloat | None = None

    @property
    def kind(self) -> str:
        return "baseline"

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
    other: Item | None = None  # an item with another solution, for the audit


class GeneratorBackend(Protocol):
    def generate(self, request: Request, target: Path) -> None:
        """Write an .mp4 at `target`, or a .png for a model whose output is an image."""


@runtime_checkable
class JobBackend(Protocol):
    def submit(self, request: Request) -> str:
        """Send the paid request exactly once, and return the job's id."""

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
    def read(self, parts: Sequence[Part], schema: dict[str, Any] | None) -> Reply: ...
