"""What every judging method returns, and VGI-Bench's scoring, which two methods share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Violation:
    item: int  # position in the task's rubric, from 1
    start_s: float
    end_s: float
    reason: str


@dataclass(frozen=True)
class Verdict:
    score: float  # 0 to 1
    reason: str = ""
    columns: dict[str, float | str | None] = field(default_factory=dict)  # those in results.COLUMNS reach the table
    violations: tuple[Violation, ...] = ()


def route_verdict(tier: int | None, violations: Sequence[Violation] | None, items: int, reason: str) -> Verdict:
    """Completeness (tier / 2) times the rubric score (mean of 1 / (x + 1) for x violations of an item).

    A factor given as None was switched off for an ablation, and counts as 1.
    """
    counts = Counter(violation.item for violation in violations or ())
    rubric = sum(1 / (counts[item] + 1) for item in range(1, items + 1)) / items
    completeness = 1.0 if tier is None else tier / 2
    columns: dict[str, float | str | None] = {
        "completeness": None if tier is None else completeness,
        "rubric": None if violations is None else round(rubric, 4),
        "success": float(completeness == 1 and not counts),
    }
    return Verdict(round(completeness * rubric, 4), reason, columns, tuple(violations or ()))
