"""A table of estimates, and its Markdown and LaTeX."""

import html
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import pandas as pd

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {char: f"{{{char}}}" for char in "[]*"}
_LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "×": r"$\times$", "−": "$-$", "–": "--", "-": "-{}"}
_LATEX |= {char: char for char in "àáâãäåæçèéêëìíîïñòóôõöøùúûüýßÀÁÂÄÅÇÈÉÊÍÑÓÖØÚÜ‘’“”"}


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    cells: pd.DataFrame  # text, indexed by (block heading, row name); later lines of a cell are small print
    data: pd.DataFrame  # the numbers behind the cells, for CSV
    best: frozenset[tuple[str, str]] = frozenset()  # (row, column) of each highlighted cell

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
    """The mean, its interval, scored/total and, below full coverage, what the rest could make it."""
    mean, low, high, lowest, highest = (
        number(record[name], percent) for name in ("mean", "low", "high", "lowest", "highest")
    )
    lines = [mean, *[f"[{low}, {high}]"] * (low != "–"), f"n={record['n']:.0f}/{record['total']:.0f}"]
    return "\n".join(lines + [f"({lowest} to {highest})"] * (0 < record["n"] < record["total"] and lowest != "–"))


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
    return Table(name, f"{caption} {key(data)}", cells, data.drop(columns="best", errors="ignore"), best)


def key(data: pd.DataFrame) -> str:
    partial = "coverage" in data and data.coverage.between(0, 1, inclusive="neither").any()
    bounds = ", and (the lowest to highest that the unscored could make it)" if partial else ""
    return f"With each value: [95% interval], n=scored/total{bounds}."


def listing(name: str, caption: str, data: pd.DataFrame) -> Table:
    """A table of plain facts. Its first column names the rows."""
    text = data.astype(object).where(data.notna() & (data != ""), "–").map(lambda value: " ".join(str(value).split()))
    return Table(name, caption, text.set_index([pd.Index([""] * len(data)), data.columns[0]]), data)


def markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_|$~\[]", r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))

    lines = [list(map(escape, table.header)), ["---"] * len(table.header)]
    for block, name, cells in table.rows():
        lines += [[f"*{escape(block)}*"] + [""] * len(cells)] if block else []
        texts = [("**" * best + escape(top) + "**" * best, *map(escape, rest)) for (top, *rest), best in cells]
        lines.append([escape(name), *map(" ".join, texts)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{escape(table.caption)}\n"


def tex(text: str) -> str:
    """Text that plain pdfLaTeX prints as it is; a character that it lacks appears as its code."""
    return "".join(_LATEX.get(c, c if " " <= c <= "~" else f"U+{ord(c):04X}") for c in " ".join(text.split()))


def _stack(text: str, width: int, small: Sequence[str] = (), bold: bool = False, align: str = "c") -> str:
    """One cell: text wrapped at `width` characters, above any small print."""
    lines = [tex(line) for line in textwrap.wrap(text, width, break_long_words=False)]
    lines = [rf"\textbf{{{line}}}" if bold else line for line in lines]
    body = r" \\[-2pt] ".join(lines + [rf"{{\tiny {tex(line)}}}" for line in small])
    return rf"\begin{{tabular}}[t]{{@{{}}{align}@{{}}}}{body}\end{{tabular}}" if small or lines[1:] else body


def latex(table: Table, across: int = 8, down: int = 17) -> str:
    """Floats that need only booktabs: one for each part of the table that fills a page."""
    corner, *columns = table.header
    rows, out = list(table.rows()), [r"% Needs \usepackage{booktabs}."]
    across = across if len(columns) <= across else across - 2  # long lists have long names
    for left, top in product(range(0, len(columns), across), range(0, len(rows), down)):
        header = columns[left : left + across]
        width = 88 // len(header)
        out += [
            r"\begin{table*}[tp]\centering\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\caption{{{'Continued.' if left or top else tex(table.caption)}}}\smallskip",
            rf"\begin{{tabular}}{{l{'c' * len(header)}}}\toprule",
            " & ".join([tex(corner), *(_stack(name, width) for name in header)]) + r" \\",
        ]
        for place, (starts, name, cells) in enumerate(rows[top : top + down], top):
            opens, block = starts or place == top, table.cells.index[place][0]
            out.append(r"\midrule" if opens else r"\addlinespace[2pt]")
            if opens and block:
                out.append(rf"\multicolumn{{{len(header) + 1}}}{{l}}{{\emph{{{tex(block)}}}}} \\")
            texts = [_stack(text, max(width, 20), small, best) for (text, *small), best in cells[left:][:across]]
            out.append(" & ".join([_stack(name, 24, align="l"), *texts]) + r" \\")
        out += [r"\bottomrule\end{tabular}", r"\end{table*}"]
    return "\n".join(out) + "\n"
