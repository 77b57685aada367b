"""A table as LaTeX that fits a two-column paper: a line for each model, in one column of the page where it can."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from kit.analysis.report.tables import Table

COLUMN, PAGE = 225, 465  # points: the narrowest of the usual two-column styles
LETTER, PADDING = 4.15, 6  # points that a footnote-sized character takes, and a column
MOST_ROWS = 44
_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {char: f"{{{char}}}" for char in "[]*"}
_LATEX |= {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "×": r"$\times$", "−": "$-$", "–": "--", "-": "-{}"}
_LATEX |= {char: char for char in "àáâãäåæçèéêëìíîïñòóôõöøùúûüýßÀÁÂÄÅÇÈÉÊÍÑÓÖØÚÜ‘’“”"}
_LATEX |= {"†": r"$^\dagger$", "∗": "$^*$", "→": r"$\to$"}


def tex(text: str) -> str:
    """Text that plain pdfLaTeX prints as it is; a character that it lacks appears as its code."""
    return "".join(_LATEX.get(c, c if " " <= c <= "~" else f"U+{ord(c):04X}") for c in " ".join(text.split()))


def latex(table: Table) -> str:
    """Floats that need only booktabs. The Markdown and CSV forms have every interval and count."""
    corner, *columns = table.header
    rows = [(block, _plain_name(name, table), cells) for block, name, cells in table.rows()]
    with_interval = [len(columns) <= 2 or name in ("Average", "Gap", "Difference") for name in columns]
    texts = [
        [_compact(lines, full) for (lines, _), full in zip(cells, with_interval, strict=True)] for *_, cells in rows
    ]
    longest = [max(len(row[at][0]) + 0.8 * len(row[at][1]) for row in texts) for at in range(len(columns))]
    letters = [
        min(max(length, *map(len, name.split() or [""])), 26) for name, length in zip(columns, longest, strict=True)
    ]
    spare = int((PAGE - PADDING * (len(letters) + 1)) / LETTER - sum(letters))
    # Long names take a second line where that keeps the table in one piece.
    first = min(spare if 14 <= spare < 30 else 30, max(len(corner), *(len(name) for _, name, _ in rows)))
    caption = table.full_caption
    if any(small for row in texts for _, small in row):
        caption += " In brackets: the 95% interval."
    if any(text.endswith("∗") for row in texts for text, _ in row):
        caption += " ∗ Some rows have no score, and are left out."
    out = [r"% Needs \usepackage{booktabs}."]
    for chosen in _fitting(first, letters):
        width = sum(LETTER * count + PADDING for count in [first, *(letters[at] for at in chosen)])
        kind = "table" if width <= COLUMN else "table*"
        room = int((COLUMN if width <= COLUMN else PAGE) / LETTER)
        for top in range(0, len(rows), MOST_ROWS):
            is_first = len(out) == 1
            out += [
                rf"\begin{{{kind}}}[tp]\centering\footnotesize\setlength{{\tabcolsep}}{{3pt}}",
                rf"\caption{{{tex(caption)}}}\label{{tab:{table.name}}}\smallskip"
                if is_first
                else rf"Table~\ref{{tab:{table.name}}}, continued.\par\smallskip",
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
                shown = (_cell(*texts[place][at], is_best=cells[at][1]) for at in chosen)
                out.append(" & ".join([_wrapped(name, first, "t", "l"), *shown]) + r" \\")
            out += [r"\bottomrule\end{tabular}", rf"\end{{{kind}}}"]
    return "\n".join(out) + "\n"


def _plain_name(name: str, table: Table) -> str:
    """Under the heading of its setting, a baseline needs no "(A)"."""
    is_grouped = any(block.startswith("Setting") and row == name for block, row in table.cells.index)
    return re.sub(r" \([AB]\)$", "", name) if is_grouped else name


def _compact(lines: Sequence[str], with_interval: bool) -> tuple[str, str]:
    is_partial = any(
        found[1] != found[2] != "0" != found[1] for line in lines[1:] if (found := re.fullmatch(r"n=(\d+)/(\d+)", line))
    )
    interval = next((line for line in lines[1:] if line.startswith("[") and with_interval), "")
    return lines[0] + ("∗" if is_partial else ""), interval


def _fitting(first: float, letters: Sequence[float]) -> Iterator[list[int]]:
    """The columns, in runs that each fit the page."""
    chosen: list[int] = []
    for at in range(len(letters)):
        if (
            chosen
            and sum(LETTER * count + PADDING for count in [first, letters[at], *(letters[each] for each in chosen)])
            > PAGE
        ):
            yield chosen
            chosen = []
        chosen.append(at)
    yield chosen


def _cell(text: str, interval: str, is_best: bool) -> str:
    shown = _wrapped(text, 26, "t")
    shown = rf"\textbf{{{shown}}}" if is_best else shown
    return rf"{shown}\,{{\scriptsize {tex(interval)}}}" if interval else shown


def _wrapped(text: str, width: int, anchor: str, align: str = "c") -> str:
    lines = [tex(line) for line in textwrap.wrap(text, max(width, 1))]
    body = r" \\ ".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{align}@{{}}}}{body}\end{{tabular}}" if lines[1:] else body
