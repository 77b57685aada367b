"""A variant: how an item is put to a model. The defaults are the paper's."""

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from string import Template
from typing import Annotated, Any, Literal

from pydantic import Field

from kit.common.files import read_text
from kit.common.settings import Settings, validate
from kit.errors import refuse, unknown

PROMPTS = Path(__file__).parent / "judges" / "prompts"
_QUESTION_AT_THE_BOTTOM = {
    "The top of": "The bottom of",
    "Below it": "Above it",
    "below it": "above it",
    "question above": "question below",
}
Count = Annotated[int, Field(ge=1, le=32)]


class Variant(Settings):
    name: str = ""
    grid: tuple[Count, Count] = (7, 10)  # rows, columns
    question_position: Literal["top", "bottom"] = "top"
    strip_frames: Count = 7
    prediction_input: Literal["strip", "last_frame"] = "strip"
    prompts: dict[str, str] = Field(default_factory=dict)
    decoder: Literal["pyav", "decord"] = "pyav"

    def prompt(self, name: str) -> str:
        """The user's prompt of this name, or else ours, worded for this variant's picture."""
        if name in self.prompts:
            return self.prompts[name]
        text = default_prompts()[name]
        if self.question_position == "bottom":
            for usual, swapped in _QUESTION_AT_THE_BOTTOM.items():
                text = text.replace(usual, swapped)
        return text if self.strip_frames == 7 else text.replace("seven frames", f"{self.strip_frames} frames")


def make_variant(written: Mapping[str, Any], place: str) -> Variant:
    variant = validate(Variant, dict(written), place)
    refuse(f"in {place},", [problem for each in variant.prompts.items() if (problem := _prompt_problem(*each))])
    return variant


def _prompt_problem(name: str, text: str) -> str:
    if name not in default_prompts():
        return f"prompts: {unknown('prompt', name, default_prompts())}"
    offered = Template(default_prompts()[name]).get_identifiers()
    strays = [f"${word}" for word in Template(text).get_identifiers() if word not in offered]
    strays += [f"{{{word}}}" for word in re.findall(r"(?<!\$)\{(\w+)\}", text) if word in offered]
    takes = ", ".join(f"${word}" for word in offered) or "no placeholder"
    return f"prompts: {name} has {strays[0]}, which nothing would fill. It takes {takes}." if strays else ""


@cache
def default_prompts() -> dict[str, str]:
    return {file.stem: read_text(file).strip() for file in sorted(PROMPTS.glob("*.txt"))}


def fill(template: str, **values: object) -> str:
    return Template(template).safe_substitute(values)


def quoted(value: object) -> str:
    """As JSON, so that text from a model or a manifest cannot pass for a line of the prompt."""
    return json.dumps(value, ensure_ascii=False)
