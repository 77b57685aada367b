"""A table of estimates, and its Markdown."""

import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

REWRITES_NOTE = "† The provider rewrites the prompt, so a language model may be doing the reasoning."
UNREADABLE_NOTE = "items on which the method failed its self-check, and which it does not score."


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    cells: pd.DataFrame  # text, indexed by (block heading, row name); later lines of a cell are small print
    data: pd.DataFrame  # the numbers behind the cells, for CSV
    best: frozenset[tuple[str, str]] = frozenset()  # (row, column) of each highlighted cell
    legend: str = ""  # of the small print
    is_folded: bool = False  # the page shows it on a click

    @property
    def full_caption(self) -> str:
        is_marked = any("†" in name for _, name in self.cells.index)
        return f"{self.caption} {REWRITES_NOTE}" if is_marked else self.caption

    @property
    def header(self) -> list[str]:
        return [str(self.cells.index.names[1]), *(name.replace("_", " ") for name in self.cells.columns)]

    def rows(self) -> Iterator[tuple[str, str, list[tuple[list[str], bool]]]]:
        """(the heading of any block that starts here, the row's name, each cell's lines and highlight)."""
        previous = ""
        for (block, name), cells in zip(self.cells.index, self.cells.to_numpy(), strict=True):
            marks = [(name, column) in self.best for column in self.cells.columns]
            lines = [cell.split("\n") for cell in cells]
            yield block if block != previous else "", name, list(zip(lines, marks, strict=True))
            previous = block


def number(value: float, percent: bool = True) -> str:
    if value != value:
        return "–"
    return (f"{100 * value:z.1f}" if percent else f"{value:z.3f}").replace("-", "−")


def cell(record: Mapping[Any, Any], percent: bool = True) -> str:
    """The mean, its interval, scored/total and, below full coverage, what the rest could make it and why."""
    mean, low, high, lowest, highest = (
        number(record[name], percent) for name in ("mean", "low", "high", "lowest", "highest")
    )
    lines = [mean] if low == "–" else [mean, f"[{low}, {high}]"]
    lines.append(f"n={record['n']:.0f}/{record['total']:.0f}")
    if 0 < record["coverage"] < 1 and lowest != "–":
        lines.append(f"({lowest} to {highest})")
    if record.get("unreadable", 0) > 0:
        lines.append(f"{record['unreadable']:.0f} unreadable")
    return "\n".join(lines)


def estimates(name: str, caption: str, data: pd.DataFrame, percent: bool = True, corner: str = "Model") -> Table:
    """Lay out records that have a `block`, `row` and `column`, and either ESTIMATE's columns or a `text`."""
    grid: dict[tuple[str, str], dict[str, str]] = {}
    records = data.to_dict("records")
    for record in records:
        text = record["text"] if isinstance(record.get("text"), str) else cell(record, percent)
        grid.setdefault((record["block"], record["row"]), {})[record["column"]] = text
    index = pd.MultiIndex.from_tuples(list(grid), names=["block", corner])
    cells = pd.DataFrame(list(grid.values()), index, data["column"].unique()).fillna("–")
    best = frozenset((record["row"], record["column"]) for record in records if record.get("best") is True)
    return Table(name, caption, cells, data.drop(columns=["best", "is_apart"], errors="ignore"), best, legend(data))


def legend(data: pd.DataFrame) -> str:
    partial = "coverage" in data and data.coverage.between(0, 1, inclusive="neither").any()
    bounds = ", and (the lowest to highest that the unscored could make it)" if partial else ""
    unreadable = f" Unreadable: {UNREADABLE_NOTE}" if "unreadable" in data and data.unreadable.any() else ""
    return f"With each value: [95% interval], n=scored/total{bounds}.{unreadable}"


def listing(name: str, caption: str, data: pd.DataFrame) -> Table:
    """A table of plain facts. Its first column names the rows."""
    text = data.astype(object).where(data.notna() & (data != ""), "–").map(lambda value: " ".join(str(value).split()))
    return Table(name, caption, text.set_index([pd.Index([""] * len(data)), data.columns[0]]), data)


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_|$~\[]", r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))

    lines = [list(map(escape, table.header)), ["---"] * len(table.header)]
    for block, name, cells in table.rows():
        if block:
            lines.append([f"*{escape(block)}*", *("" for _ in cells)])
        texts = [(f"**{escape(top)}**" if best else escape(top), *map(escape, rest)) for (top, *rest), best in cells]
        lines.append([escape(name), *map(" ".join, texts)])
    return (
        "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{escape(f'{table.full_caption} {table.legend}')}\n"
    )
