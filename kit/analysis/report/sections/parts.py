"""What a section is made from, and what it is made of."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from kit.analysis.figures.style import figure_files, looks
from kit.analysis.report.scoreboards import Scoreboard, judge_name
from kit.analysis.report.tables import Table
from kit.analysis.results import JUDGE


@dataclass(frozen=True)
class Sources:
    folder: Path  # where the results' paths start
    out: Path  # where the report goes
    results: pd.DataFrame
    boards: list[Scoreboard]
    audit: pd.DataFrame
    labels: pd.DataFrame  # as `match_labels` gives them
    runs: list[dict[str, Any]]
    published: bool

    @property
    def name(self) -> str:
        return "+".join(run["study"] for run in self.runs)

    @cached_property
    def main_boards(self) -> list[Scoreboard]:
        """Those of a variant that is some model's first in the track. The others have a section of their own."""
        rows = self.results.drop_duplicates(["track", "model"])
        firsts = set(zip(rows.track, rows.variant, strict=True))
        return [board for board in self.boards if (board.track, board.variant) in firsts]

    @cached_property
    def pairs(self) -> list[tuple[Scoreboard, Scoreboard]]:
        """A perception and a prediction board. Their variants differ only if the other track lacks one of them."""
        asked, rendered = self.track("perception"), self.track("prediction")
        in_both = {board.variant for board in asked} & {board.variant for board in rendered}
        return [
            (a, b) for a, b in product(asked, rendered) if a.variant == b.variant or {a.variant, b.variant} - in_both
        ]

    @cached_property
    def trusted(self) -> pd.DataFrame:
        """The results without those of a broken judge."""
        broken = [(board.track, board.method, board.judge) for board in self.boards if board.is_broken]
        return self.results[~pd.MultiIndex.from_frame(self.results[JUDGE]).isin(broken)] if broken else self.results

    def place(self, board: Scoreboard) -> str:
        """For a sentence: the track, and the judge and the variant where the track has several."""
        rivals = [other for other in self.main_boards if (other.track, other.images) == (board.track, board.images)]
        words = [board.track or "these results"]
        if len({(other.method, other.judge) for other in rivals}) > 1:
            words.append(f"under {judge_name(board.method, board.judge)}")
        if len({other.variant for other in rivals}) > 1:
            words.append(f"with the variant {board.variant}" if board.variant else "with no variant")
        return " ".join(words)

    def with_looks(self, draw: Callable[..., Any], *data: Any, **options: Any) -> Callable[[Any], Any]:
        """Each model keeps its colour in all figures. The colours are those of the style at the time of drawing."""
        return lambda ax: draw(*data, ax=ax, styles=looks(self.results), **options)

    def track(self, track: str, images: bool = False) -> list[Scoreboard]:
        return [
            board for board in self.main_boards if (board.track, board.images) == (track, images) and len(board.rows)
        ]


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    draw: Callable[[Any], Any]  # takes `ax`
    is_folded: bool = False

    def files(self) -> dict[str, bytes]:
        """By suffix."""
        return figure_files(self.draw)


@dataclass(frozen=True)
class Example:
    caption: str
    reason: str
    link: str = ""  # to its clip
    poster: bytes = b""
    plays: bool = False  # as a video, and not as a picture
    is_wide: bool = False


@dataclass(frozen=True)
class Gallery:
    title: str
    examples: list[Example]
    more: dict[str, list[Example]]  # by model


Part = Table | Figure | Gallery | str
Parts = Iterator[Part]


def folded(table: Table) -> Table:
    return replace(table, is_folded=True)


def pair_name(name: str, asked: Scoreboard, rendered: Scoreboard) -> str:
    """A file name for what joins a perception and a prediction board: plain for the first of each."""
    return "-".join([name, *(board.name for board in (asked, rendered) if board.name != board.track)])


def pair_judged(asked: Scoreboard, rendered: Scoreboard) -> str:
    return " ".join(board.judged.replace("Judge:", f"Judge of {board.track}:", 1) for board in (asked, rendered))
