"""A model's settings, and the protocols that back ends implement.

A back end is a module in this package with `check(model)`, which raises KitError before any work if the
model cannot run here, and `load(model)`, which returns a Generator, a Service or a Reader.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from kit.items import TRACKS, Item, Span, Track


class Model(BaseModel):
    """A catalog entry, with a study's overrides. docs/models.md describes each field."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    name: str
    backend: str
    output: Literal["video", "image", "text"] = "video"
    setting: Literal["", "native", "flattened", "no-video", "blank"] = ""

    # These shape the output, so they are part of its key in the store.
    id: str = ""
    revision: str | None = None
    pipeline: str = ""
    lora: tuple[str, ...] = ()
    function: str = ""
    weights: tuple[str, ...] = ()
    width: PositiveInt = 1280
    height: PositiveInt = 720
    seconds: PositiveFloat = 5
    fps: PositiveFloat = 24
    frames: PositiveInt | None = None
    audio: bool = False
    max_frames: PositiveInt = 64
    writes_json: bool = True
    arguments: dict[str, Any] = {}

    # These do not.
    tracks: tuple[Track, ...] = TRACKS
    folder: str = ""
    max_tokens: PositiveInt = 8192  # except for a local reader
    filter_retries: NonNegativeInt = 0
    image_key: str = "image_url"
    base_url: str = ""
    key_env: str = ""
    gpu_gb: NonNegativeFloat = 0
    usd_per_second: NonNegativeFloat | None = None
    usd_per_image: NonNegativeFloat | None = None
    usd_per_m_input: NonNegativeFloat | None = None
    usd_per_m_output: NonNegativeFloat | None = None
    tokens_per_image: PositiveInt = 1120
    concurrency: PositiveInt = 8
    poll_s: PositiveFloat = 10
    deadline_s: PositiveFloat = 1800
    source: Literal["", "open", "closed"] = ""
    checked: date | None = None
    retired: date | None = None
    successor: str = ""
    note: str = ""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.setting})" if self.setting else self.name

    @property
    def clip_usd(self) -> float:
        return (self.usd_per_second or 0) * self.seconds + (self.usd_per_image or 0)

    def tokens_usd(self, sent: float, received: float) -> float:
        return (sent * (self.usd_per_m_input or 0) + received * (self.usd_per_m_output or 0)) / 1e6


@dataclass(frozen=True)
class Request:
    image: Path
    prompt: str
    seed: int
    item: Item  # holds the key: for controls only
    other: Item | None = None  # an item with another key, for the audit


class Generator(Protocol):
    def generate(self, request: Request, target: Path) -> None:
        """Write an .mp4 at `target`, or a .png for a model whose output is an image."""


@runtime_checkable
class Service(Protocol):
    def submit(self, request: Request) -> str:
        """Send the paid request exactly once, and return the job's id."""

    def collect(self, job: str, target: Path) -> bool:
        """Write the result at `target`, or return False while the job is still running."""


@dataclass(frozen=True)
class Video:
    """A span for a reader to watch, at `fps` frames a second or as near as the model's limits allow."""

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
class Reel:
    """What stands in for a Video with back ends that take no video file: frames, and their true times."""

    pictures: tuple[Picture, ...]
    times: tuple[float, ...]


Part = str | Picture | Video | Reel


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    problem: str = ""  # why the text is no answer, such as a cut-off; the tokens are billed all the same
    refused: bool = False


class Reader(Protocol):
    def read(self, parts: Sequence[Part], schema: dict[str, Any] | None) -> Reply: ...
