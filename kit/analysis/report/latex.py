"""A table as LaTeX that fits a two-column paper: a line for each model, in one column of the page where it can."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kit.analysis.report.tables import UNREADABLE_NOTE, Table
from kit.common.files import safe_name

COLUMN, PAGE = 225, 465  # points: the narrowest of the usual two-column styles
LETTER, PADDING = 4.15, 6  # points that a footnote-sized character takes, and a column
MOST_ROWS = 44
_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {char: f"{{{char}}}" for char in "[]*"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "×": r"$\times$", "−": "$-$", "–": "--", "-": "-{}"}
_LATEX |= {char: char for char in "àáâãäåæçèéêëìíîïñòóôõöøùúûüýßÀÁÂÄÅÇÈÉÊÍÑÓÖØÚÜ‘’“”"}
_LATEX |= {"†": r"$^\dagger$", "‡": r"$^\ddagger$", "∗": "$^*$", "→": r"$\to$"}


def tex(text: str) -> str:
    """Text that plain pdfLaTeX prints as it is; a character that it lacks appears as its code."""
    return "".join(_LATEX.get(c, c if " " <= c <= "~" else f"U+{ord(c):04X}") for c in " ".join(text.split()))


class _Cell(NamedTuple):
    text: str
    interval: str
    n: str
    marks: str  # raised: a star if some rows have no score, and the number of unreadable items
    is_best: bool

    @property
    def letters(self) -> float:
        return len(self.text) + 0.8 * (len(self.interval) + max(len(self.n), len(self.marks)))

    def __str__(self) -> str:
        shown = rf"\textbf{{{_wrapped(self.text, 26, 't')}}}" if self.is_best else _wrapped(self.text, 26, "t")
        if self.n or self.marks:
            marks = self.marks.replace("‡", r"\ddagger ")
            shown += f"$^{{{marks}}}_{{{self.n}}}$"
        return rf"{shown}\,{{\scriptsize {tex(self.interval)}}}" if self.interval else shown


def _compact(lines: Sequence[str], is_best: bool, with_interval: bool) -> _Cell:
    """From the lines that `tables.cell` writes."""
    small = "\n".join(lines[1:])
    patterns = (r"^(\[.*\])$", r"^n=(\d+)", r"^n=\d+/(\d+)", r"^(\(.* to .*\))$", r"^(\d+) unreadable$")
    interval, n, total, bounds, unreadable = ("".join(re.findall(each, small, re.MULTILINE)) for each in patterns)
    is_partial = bounds or (total not in ("", n) and n != "0")
    marks = ("*" if is_partial else "") + (f"‡{unreadable}" if unreadable else "")
    return _Cell(lines[0], interval if with_interval else "", n if n != "0" else "", marks, is_best)


def _caption(table: Table, cells: Sequence[_Cell]) -> str:
    notes = {
        "In brackets: the 95% interval.": any(cell.interval for cell in cells),
        "Subscript: n, the number scored.": any(cell.n for cell in cells),
        "∗ Some rows have no score, and are left out.": any("*" in cell.marks for cell in cells),
        f"‡ Unreadable: the number of {UNREADABLE_NOTE}": any("‡" in cell.marks for cell in cells),
    }
    return " ".join([table.full_caption, *(note for note, applies in notes.items() if applies)])


def latex(table: Table, study: str) -> str:
    """Floats that need only booktabs. The Markdown and CSV forms have every interval."""
    label = f"tab:{safe_name(study)}:{table.name}"  # one paper may hold the tables of several studies
    corner, *columns = table.header
    is_main = [len(columns) <= 2 or name in ("Average", "Gap", "Difference") for name in columns]
    rows = [
        (block, _plain_name(name, table), [_compact(*cell, main) for cell, main in zip(cells, is_main, strict=True)])
        for block, name, cells in table.rows()
    ]
    longest = [max(cells[at].letters for *_, cells in rows) for at in range(len(columns))]
    letters = [
        min(max(length, *map(len, name.split() or [""])), 26) for name, length in zip(columns, longest, strict=True)
    ]
    spare = int((PAGE - PADDING * (len(letters) + 1)) / LETTER - sum(letters))
    # Long names take a second line where that keeps the table in one piece.
    first = min(spare if 14 <= spare < 30 else 30, max(len(corner), *(len(name) for _, name, _ in rows)))
    caption = _caption(table, [cell for *_, cells in rows for cell in cells])
    out = [r"% Needs \usepackage{booktabs}."]
    for chosen in _fitting(first, letters):
        width = _points(first, *(letters[at] for at in chosen))
        kind = "table" if width <= COLUMN else "table*"
        room = int((COLUMN if width <= COLUMN else PAGE) / LETTER)
        for top in range(0, len(rows), MOST_ROWS):
            is_first = len(out) == 1
            out += [
                rf"\begin{{{kind}}}[tp]\centering\footnotesize\setlength{{\tabcolsep}}{{3pt}}",
                rf"\caption{{{tex(caption)}}}\label{{{label}}}\smallskip"
                if is_first
                else rf"Table~\ref{{{label}}}, continued.\par\smallskip",
                rf"\begin{{tabular}}{{@{{}}l{'c' * len(chosen)}@{{}}}}\toprule",
                " & ".join([tex(corner), *(_wrapped(columns[at], int(letters[at]), "b") for at in chosen)]) + r" \\",
            ]
            for place, (starts, name, cells) in enumerate(rows[top : top + MOST_ROWS], top):
                if starts or place == top:
                    out.append(r"\midrule")
                    if block := table.cells.index[place][0]:
                        out.append(
                            rf"\multicolumn{{{len(chosen) + 1}}}{{@{{}}l}}"
                            rf"{{\emph{{{_wrapped(block, room, 't', 'l')}}}}} \\"
                        )
                shown = (str(cells[at]) for at in chosen)
                out.append(" & ".join([_wrapped(name, first, "t", "l"), *shown]) + r" \\")
            out += [r"\bottomrule\end{tabular}", rf"\end{{{kind}}}"]
    return "\n".join(out) + "\n"


def _plain_name(name: str, table: Table) -> str:
    """Under the heading of its setting, a baseline needs no "(A)"."""
    is_grouped = any(block.startswith("Setting") and row == name for block, row in table.cells.index)
    return re.sub(r" \([AB]\)$", "", name) if is_grouped else name


def _points(*letters: float) -> float:
    return sum(LETTER * count + PADDING for count in letters)


def _fitting(first: float, letters: Sequence[float]) -> Iterator[list[int]]:
    """The columns, in runs that each fit the page."""
    chosen: list[int] = []
    for at in range(len(letters)):
        if chosen and _points(first, *(letters[each] for each in [*chosen, at])) > PAGE:
            yield chosen
            chosen = []
        chosen.append(at)
    yield chosen


def _wrapped(text: str, width: int, anchor: str, align: str = "c") -> str:
    lines = [tex(line) for line in textwrap.wrap(text, max(width, 1))]
    body = r" \\ ".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{align}@{{}}}}{body}\end{{tabular}}" if lines[1:] else body
