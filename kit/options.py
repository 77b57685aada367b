"""The options of a multiple-choice question, and their letters."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

LETTERS = ascii_uppercase


def unlettered(options: Sequence[str]) -> Sequence[str]:
    """Options without their "A." or "(A)", if every one has it."""
    marked = zip(LETTERS, options, strict=False)
    bare = [re.fullmatch(rf"\(?{letter}[.):]\s*(.+)", str(option), re.DOTALL) for letter, option in marked]
    return [found[1] for found in bare if found] if all(bare) and len(bare) == len(options) else options


def lettered(options: Sequence[str]) -> list[str]:
    return [f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False)]
