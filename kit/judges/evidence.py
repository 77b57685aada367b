"""All that a judge may see: the clip and the item, never who made the clip."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Template
from typing import Any, Literal, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from kit.files import read_text
from kit.items import Item
from kit.media.images import encode, read_image
from kit.models.base import Model, Part, Picture

Form = TypeVar("Form", bound=BaseModel)


class Judge(BaseModel):
    """A study's entry under `judges:`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    method: str = "paper"
    model: Model | None = None
    fps: float = Field(default=4, gt=0, le=24)
    # VGI-Bench's ablations
    sampling: Literal["adaptive", "even"] = "adaptive"
    batching: Literal["window", "all_at_once"] = "window"
    rubric: bool = True
    completeness: bool = True

    @property
    def changed(self) -> dict[str, object]:
        return self.model_dump(exclude={"method", "model"}, exclude_defaults=True)

    @property
    def name(self) -> str:
        return " ".join([*([self.model.name] if self.model else []), *(f"{k}={v}" for k, v in self.changed.items())])


class Ask(Protocol):
    """A reader behind the store and the budget. It raises KitError rather than return an unusable reply."""

    calls: list[dict[str, Any]]

    def text(self, parts: Sequence[Part], allow_empty: bool = False) -> str: ...

    def form(self, parts: Sequence[Part], form: type[Form], check: Callable[[Form], None] | None = None) -> Form:
        """`check` raises ValueError for a reply that fits the form and still makes no sense."""


@dataclass(frozen=True)
class Evidence:
    item: Item
    clip: Path  # for a baseline, which makes no clip: what it is given
    condition: Path
    settings: Judge
    prompts: Mapping[str, str]
    ask: Ask
    transcript: str = ""
    description: str = ""
    is_image: bool = False

    def prompt(self, name: str, **values: object) -> str:
        return f"{self.prompts['evidence']}\n\n{fill(self.prompts[name], **values)}"


@cache
def default_prompts() -> dict[str, str]:
    return {file.stem: read_text(file).strip() for file in sorted(Path(__file__).with_name("prompts").glob("*.txt"))}


def fill(template: str, **values: object) -> str:
    return Template(template).safe_substitute(values)


def quoted(value: object) -> str:
    """As JSON, so that text from a model or a manifest cannot pass for a line of the prompt."""
    return json.dumps(value, ensure_ascii=False)


def picture(path: Path, longest: int | None = None) -> Picture:
    return Picture(encode(read_image(path), "JPEG", longest))
