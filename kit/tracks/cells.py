"""One row of a manifest, or the arguments of `make_item`."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kit.common.files import typed_path
from kit.common.tabular import as_text
from kit.errors import KitError, Missing
from kit.media.images import image_size

Point = tuple[float, float]  # x, y in the picture's own pixels
SHARED_COLUMNS = ("id", "image", "domain", "subdomain", "group", "duration", "task")


@dataclass(frozen=True)
class Cells:
    values: Mapping[str, Any]  # by the kit's column names
    folder: Path  # where its paths start
    origin: str = ""
    extra: Mapping[str, str] = field(default_factory=dict)

    def text(self, column: str) -> str:
        return as_text(self.values.get(column))

    def file(self, column: str) -> Path | None:
        if not self.text(column):
            return None
        path = self.folder / typed_path(self.text(column))
        if not path.is_file():
            advice = ", or set `videos:` or `subset: present` in the study" if self.origin else ""
            raise Missing(f"no {column} at {path}. Fix the path{advice}")
        return path.resolve()

    def seconds(self, column: str) -> float | None:
        if not (typed := self.text(column)):
            return None
        found = re.fullmatch(r"(?:(?:(\d+):)?(\d+):)?(\d*[.,]?\d+(?:e[+-]?\d+)?) ?(?:s|secs?|seconds?)?", typed.lower())
        if not found:
            raise KitError(f"{column} is {typed!r}; give seconds, such as 3.5 or 0:03.5")
        return int(found[1] or 0) * 3600 + int(found[2] or 0) * 60 + float(found[3].replace(",", "."))

    def points(self, column: str) -> tuple[Point, ...]:
        """`x y; x y`, with any brackets or separator."""
        typed = self.text(column)
        if isinstance(written := self.values.get(column), list | tuple):
            typed = " ".join(str(number) for point in written for number in np.ravel(point))
        if re.fullmatch(r"\d+,\d+ +\d+,\d+", typed) and re.search(r",\d\b.*,\d\b", typed):
            raise KitError(f"{column} is {typed!r}, which could be two points or one. Write `x y; x y`, or 160.5 180.5")
        numbers = re.findall(r"[^\s,;()\[\]]+", typed)
        if len(numbers) % 2 or not all(re.fullmatch(r"\d+(\.\d*)?", number) for number in numbers):
            raise KitError(f"{column} is {typed!r}; give a point in the image's pixels as `x y`, such as 120 45")
        return tuple((float(x), float(y)) for x, y in zip(numbers[::2], numbers[1::2], strict=True))

    def shared(self) -> dict[str, Any]:
        """The fields that every item has."""
        source = self.text("video") or self.text("input_video")
        return {
            "id": self.text("id"),
            "domain": " ".join(self.text("domain").split()) or "General",
            "subdomain": self.text("subdomain"),
            "group": self.text("group") or source.replace("\\", "/").removeprefix("./"),
            "image": self.file("image"),
            "labels": {name: self.text(name) for name in ("duration", "task") if self.text(name)},
            "extra": self.extra,
            "origin": self.origin,
        }


def list_in_text(column: str, text: str) -> list[Any]:
    """A list as JSON, Python or NumPy writes it, with numbers left as typed."""
    quoted = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(\s+(?=['"]))?"""
    with suppress(ValueError):  # JSON has escapes that Python lacks
        if isinstance(parts := json.loads(text, parse_int=str, parse_float=str), list):
            return parts
    source = re.sub(quoted, lambda found: found[1] + "," * bool(found[2]), text.strip())  # NumPy writes no commas

    def as_typed(node: ast.expr) -> Any:
        if isinstance(node, ast.Dict) or (isinstance(node, ast.Constant) and isinstance(node.value, str | None)):
            return ast.literal_eval(node)
        return None if (typed := ast.get_source_segment(source, node)) == "nan" else typed

    with suppress(SyntaxError, ValueError):
        if isinstance(tree := ast.parse(source, mode="eval").body, ast.List | ast.Tuple):
            return [as_typed(node) for node in tree.elts]
    raise KitError(f'{column} should be a list such as ["one", "two"], not {text.strip()[:60]!r}')


def check_inside(image: Path | None, column: str, points: Sequence[Point]) -> None:
    for x, y in points if image else ():
        width, height = image_size(str(image))
        if not (0 <= x < width and 0 <= y < height):
            raise KitError(f"{column} is at {x:g} {y:g}, outside the image's {width}×{height}")
