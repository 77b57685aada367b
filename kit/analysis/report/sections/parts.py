"""What a section is made from, and what it is made of."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from kit.analysis.figures.style import Looks, looks, paper_style
from kit.analysis.report.boards import Board
from kit.analysis.report.tables import Table


@dataclass(frozen=True)
class Sources:
    folder: Path  # where the results' paths start
    out: Path  # where the report goes
    results: pd.DataFrame
    boards: list[Board]
    audit: pd.DataFrame
    labels: pd.DataFrame  # as `match_labels` gives them
    runs: list[dict[str, Any]]
    published: bool

    @cached_property
    def looks(self) -> Looks:
        with paper_style():
            return looks(self.results)

    @cached_property
    def main_boards(self) -> list[Board]:
        """Those of each track's first variant. The others have a section of their own."""
        first = {board.track: board.variant for board in reversed(self.boards)}
        return [board for board in self.boards if board.variant == first[board.track]]

    def track(self, track: str, images: bool = False) -> list[Board]:
        return [
            board for board in self.main_boards if (board.track, board.images) == (track, images) and len(board.rows)
        ]


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    draw: Callable[[Any], Any]  # takes `ax`
    is_folded: bool = False

    @cached_property
    def files(self) -> tuple[bytes, bytes, float]:
        """As PNG and as PDF, and its width in inches."""
        from matplotlib import figure as figures

        png, pdf = BytesIO(), BytesIO()
        with paper_style():
            figure = self.draw(figures.Figure).figure
            figure.savefig(png, format="png", pil_kwargs={"compress_level": 3})
            figure.set_layout_engine("none")  # it is laid out now
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return png.getvalue(), pdf.getvalue(), figure.get_figwidth()


@dataclass(frozen=True)
class Example:
    caption: str
    reason: str
    link: str = ""  # to its clip
    poster: bytes = b""
    plays: bool = False  # in a browser


@dataclass(frozen=True)
class Gallery:
    title: str
    examples: list[Example]
    more: dict[str, list[Example]]  # by model


Part = Table | Figure | Gallery | str
Parts = Iterator[Part]


def folded(table: Table) -> Table:
    return replace(table, is_folded=True)


def pair_name(name: str, asked: Board, rendered: Board) -> str:
    """A file name for what joins a perception and a prediction board: plain for the first of each."""
    return "-".join([name, *(board.name for board in (asked, rendered) if board.name != board.track)])


def pair_judged(asked: Board, rendered: Board) -> str:
    return " ".join(board.judged.replace("Judge:", f"Judge of {board.track}:", 1) for board in (asked, rendered))
