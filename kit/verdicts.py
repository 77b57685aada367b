"""What every judge returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kit.clips import Clip
from kit.common import markup
from kit.errors import KitError
from kit.items import Item


@dataclass(frozen=True)
class Violation:
    rule: int  # its number in the task's rubric, from 1
    start_s: float
    end_s: float
    reason: str
    rule_text: str = ""

    def record(self) -> dict[str, Any]:
        """As the store and the results table spell it."""
        record = {"item": self.rule, "start_s": self.start_s, "end_s": self.end_s, "reason": self.reason}
        return record | ({"rule_text": self.rule_text} if self.rule_text else {})


@dataclass(frozen=True)
class Verdict:
    """A score from 0 to 1, why it was given, and further `columns` for the results table.

    `paths` holds what a tracker followed: for each object its `name`, and `points` of (seconds, x and y on the item's
    picture, x and y in the clip's frame), as fractions of the width and height. `ending` holds the `time` of
    the frame that the method of that name compared, with outlines of what is `missing` and what is `stray`.
    """

    score: float
    reason: str = ""
    columns: Mapping[str, Any] = field(default_factory=dict)
    violations: Sequence[Violation] = ()
    paths: Sequence[Mapping[str, Any]] = field(default=(), repr=False)
    ending: Mapping[str, Any] = field(default_factory=dict, repr=False, kw_only=True)
    calls: Sequence[Mapping[str, Any]] = field(default=(), repr=False, compare=False)  # each prompt and raw reply
    file: Path | None = field(default=None, repr=False, compare=False)  # its record in the store
    item: Item | None = field(default=None, repr=False, compare=False)
    clip: Clip | None = field(default=None, repr=False, compare=False)  # only to draw an `ending`

    def __post_init__(self) -> None:
        is_number = (
            hasattr(self.score, "__float__") and not isinstance(self.score, str) and not getattr(self.score, "ndim", 0)
        )
        if not (is_number and 0 <= float(self.score) <= 1):
            raise KitError(f"A score runs from 0 to 1, and this one is {self.score!r}.")
        object.__setattr__(self, "score", float(self.score))

    def record(self) -> dict[str, Any]:
        return {
            "score": self.score,
            "reason": self.reason,
            "columns": dict(self.columns),
            "violations": [violation.record() for violation in self.violations],
            "paths": list(self.paths),
            **({"ending": dict(self.ending)} if self.ending else {}),
            "calls": list(self.calls),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any], file: Path) -> Verdict:
        violations = tuple(
            Violation(each["item"], each["start_s"], each["end_s"], each["reason"], each.get("rule_text", ""))
            for each in record["violations"]
        )
        paths, ending, calls = record.get("paths", []), record.get("ending", {}), record["calls"]
        return cls(record["score"], record["reason"], record["columns"], violations, paths, calls, file, ending=ending)

    def _repr_html_(self) -> str:
        columns = {
            name.replace("_", " ").capitalize(): f"{value:.3g}" if isinstance(value, float) else value
            for name, value in self.columns.items()
        }
        broken = [
            f"{each.start_s:.2f}–{each.end_s:.2f} s: {each.reason} ({each.rule_text})" for each in self.violations
        ]
        facts = {"Score": f"{self.score:.2f}", "Reason": self.reason, **columns, "Violations": "\n".join(broken)}
        if self.ending and self.item:
            from kit.analysis.figures.endings import side_by_side, verdict_panels

            gold = getattr(self.item, "gold_image", None) or getattr(self.item, "gold_video", None)
            panels = verdict_panels(self.ending, self.item.image, gold, self.clip)
            return markup.image(side_by_side(panels)) + markup.facts(facts | {"Route": "not judged"})
        if not (self.paths and self.item):
            return markup.facts(facts)
        from kit.analysis.figures.paths import path_picture

        return markup.beside(markup.image(path_picture(self)), markup.facts(facts))


def pass_mark(track: str) -> float:
    """The least score that passes. VGI-Bench's strict success is a full score."""
    return 1.0 if track == "procedure" else 0.5
