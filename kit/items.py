"""What every track's item has. Each track adds its own fields, in kit/tracks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from PIL import Image

from kit.common import markup
from kit.media.images import letterbox, read_image
from kit.variants import Variant

CANVAS = (1280, 720)  # width, height of every condition
LETTERS = ascii_uppercase  # of a question's options


@dataclass(frozen=True)
class Span:
    """Part of a video, in seconds from its first frame. `end` is exclusive; None is the video's end."""

    video: Path
    start: float = 0.0
    end: float | None = None

    def _repr_html_(self) -> str:
        return markup.player(self.video, self.start, self.end)


@dataclass(frozen=True, kw_only=True)
class Item:
    track: str
    id: str
    domain: str = "General"
    subdomain: str = ""
    group: str = ""  # what intervals cluster by; empty means the item itself
    image: Path | None = None  # a picture that is ready to be a condition
    labels: Mapping[str, str] = field(default_factory=dict)  # copied into the results table
    extra: Mapping[str, str] = field(default_factory=dict)  # a manifest's other columns, for the user's own judge
    origin: str = field(default="", compare=False, repr=False)  # the file and line, for error messages

    @property
    def is_built_in(self) -> bool:
        return False

    def ready_picture(self, variant: Variant) -> Path | None:
        """A picture that needs only to be fitted to the canvas."""
        return self.image

    def draw(self, variant: Variant) -> Image.Image:
        """The picture that a generator starts from."""
        assert self.image
        return letterbox(read_image(self.image), CANVAS)

    def prompt_name(self, variant: Variant) -> str:
        """The file in judges/prompts that words its prompt, if the item does not bring its own."""
        return ""

    def prompt_for(self, variant: Variant, description: str) -> str:
        """The text that goes with the picture."""
        return variant.prompt(self.prompt_name(variant))

    def prompt_for_images(self) -> str:
        """The text for a model that makes an image; empty if the item has no such form."""
        return ""

    def to_describe(self) -> Span | Path | None:
        """What a describer should put into words for the prompt, if anything."""
        return None

    def solution(self) -> object:
        """What tells this item's right clip from another's."""
        return self.id

    def gold_to_check(self) -> Path | None:
        """A right clip or picture, which a keyless method must pass before it scores this item's clips."""
        return None

    def can_script(self, control: str) -> bool:
        """Whether the item holds what this control of its track needs."""
        return True

    def check(self) -> None:
        """Raise KitError for a fault that shows only once the item's files are opened."""

    def columns(self, description: str) -> dict[str, Any]:
        """The item's own columns of the results table."""
        return {}

    def manifest_cells(self, target: Path) -> dict[str, Any]:
        """The track's own columns of a manifest that gives this item again. `target` is its right clip."""
        return {}

    def files(self) -> list[Path]:
        values = (getattr(self, each.name) for each in fields(self))
        paths = (value.video if isinstance(value, Span) else value for value in values)
        return [path for path in paths if isinstance(path, Path)]

    def card(self) -> tuple[Sequence[str], Mapping[str, object]]:
        """HTML of the item's media, and its facts."""
        return [markup.image(self.image)] if self.image else [], {}

    def _repr_html_(self) -> str:
        media, facts = self.card()
        return markup.beside(*media, markup.facts({"Item": f"{self.id} ({self.domain})", **facts}))


def unlettered(options: Sequence[str]) -> Sequence[str]:
    """Options without their "A." or "(A)", if every one has it."""
    marked = zip(LETTERS, options, strict=False)
    bare = [re.fullmatch(rf"\(?{letter}[.):]\s*(.+)", str(option), re.DOTALL) for letter, option in marked]
    return [found[1] for found in bare if found] if all(bare) and len(bare) == len(options) else options


def lettered(options: Sequence[str]) -> list[str]:
    return [f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False)]
