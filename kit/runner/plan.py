"""What is stored, what is left, and what it would cost in money and time. Needs no API key and no network."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median

import pandas as pd

from kit.analysis.results import LEAKS, SCRIPTED
from kit.analysis.statistics.means import detectable_difference
from kit.clips import Clip
from kit.common.notices import counted, some
from kit.errors import Unreadable
from kit.judging import reader_for
from kit.models.backends import Control, Function
from kit.models.base import VLM, Cost, Generator, Limited
from kit.runner.cases import Case
from kit.runner.steps import OF_THE_ITEM, STEPS, Progress
from kit.session import Session, Stored
from kit.store import keys


@dataclass(frozen=True, eq=False, slots=True)
class Work:
    """One step that is left. Cases that need the same work share it, and the first stands for them."""

    step: str
    case: Case
    cost: Cost

    @property
    def name(self) -> str:
        return _name(self.step, self.case)


def _name(step: str, case: Case) -> str:
    return "answer" if step == "generate" and isinstance(case.model, VLM) else step


@cache
def _shared(row: tuple[str, str], state: str) -> tuple[tuple[str, str], str]:
    """One copy for the many steps that are alike."""
    return row, state


class Plan:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.left: dict[str, Work] = {}  # by key
        self._states: dict[str, tuple[tuple[str, str], str]] = {}  # by key: its row of the table, and its column
        self._seconds: dict[str, list[float]] = defaultdict(list)  # that each model's stored clips took
        self._unreadable: dict[str, dict[str, str]] = defaultdict(dict)  # by method and item: why

    def add(self, progress: Progress) -> None:
        """A step is stored; or held, because it was refused, is unconfirmed, or has nothing to work on; or left."""
        case, is_held, key = progress.case, False, "/".join(progress.case.place)
        for step in case.steps:
            stored = progress.stored.get(step, _NOT_LOOKED_AT)
            earlier, key = key, stored.key or keys.awaited(key, step, *STEPS[step].settings(case))
            is_held |= bool(stored.failure and stored.failure.is_final)
            is_held |= bool(progress.unreadable) and step not in OF_THE_ITEM
            if step == "judge" and isinstance(case.model, VLM):
                self._add_reading(key, case, stored, is_held)
            elif step != "generate" or not case.file:
                state = "stored" if stored.result is not None else "held" if is_held else "left"
                self._add(key, step, case, state, stored)
            key = earlier if step == "flatten" else key  # later steps do not wait for the picture to have their keys
        if isinstance(progress.unreadable, Unreadable):
            self._unreadable[case.judge.method][case.item.id] = str(progress.unreadable)

    def _add(self, key: str, step: str, case: Case, state: str, stored: Stored[object]) -> None:
        if key in self._states and not (state == "left" and self._states[key][1] == "held"):
            return
        owner = "(all)" if step in OF_THE_ITEM else "(audit)" if case.is_audit else case.model.label
        self._states[key] = _shared((owner, _name(step, case)), state)
        if state == "left":
            self.left[key] = Work(step, case, STEPS[step].cost(case, self._session, stored.key or None))
        elif isinstance(stored.result, Clip) and (seconds := stored.result.record.get("seconds")) is not None:
            self._seconds[case.model.label].append(seconds)

    def _add_reading(self, key: str, case: Case, stored: Stored[object], is_held: bool) -> None:
        """Code reads a baseline's answer. Only one that it cannot read needs the judge's model, if that is at hand."""
        if stored.result is None and not is_held and (reader := reader_for(case.judge, self._session)):
            self.left[key] = Work("judge", case, Cost(0, reader.lane, reader))

    def table(self) -> pd.DataFrame:
        rows: dict[tuple[str, str], dict[str, float]] = defaultdict(
            lambda: {"stored": 0, "left": 0, "held": 0, "usd": 0.0}
        )
        for key, (row, state) in self._states.items():
            rows[row][state] += 1
            rows[row]["usd"] += self.left[key].cost.usd if key in self.left else 0
        records = [{"model": owner, "stage": step, **row} for (owner, step), row in rows.items()]
        return pd.DataFrame(records).sort_values("model", kind="stable")

    def _clips_left(self) -> list[Case]:
        cases = (work.case for work in self.left.values() if work.name == "generate")
        return [case for case in cases if not isinstance(case.model, Control)]

    def time_left(self, untimed: bool = True) -> list[str]:
        """For each generator with clips left to make, from the seconds that its stored clips took."""
        models, lines = {case.model.label: case.model for case in self._clips_left()}, []
        for label, left in Counter(case.model.label for case in self._clips_left()).items():
            model, clips = models[label], counted(left, "clip")
            if taken := self._seconds.get(label):
                at_once = min(model.concurrency, left) if isinstance(model, Limited) else 1
                how = f"{at_once} at once" if at_once > 1 else "one at a time"
                total, each = _duration(left * median(taken) / at_once), _duration(median(taken))
                lines.append(f"{label}: about {total} left for {clips}, at {each} each, {how}.")
            elif untimed and model.lane != "service":
                lines.append(f"{label}: {clips} left, at a cost in time alone. Run `--limit 1` to time one.")
        return lines

    def too_short(self) -> list[str]:
        """A line for each model that would make clips shorter than their items' solutions."""
        short: dict[tuple[str, float], dict[str, float]] = defaultdict(dict)
        for case in self._clips_left():
            model, needed = case.model, getattr(case.item, "seconds", None) or 0
            # Only a function knows how long its own clips are.
            if isinstance(model, Generator) and model.kind == "video" and not isinstance(model, Function):
                given = model.frames / model.fps if model.frames else model.seconds
                if given < needed:
                    short[model.label, given][case.item.id] = needed
        return [
            f"{label} makes clips of {given:.3g} s, and {some(list(items), 3)} need up to {max(items.values()):g} s"
            for (label, given), items in short.items()
        ]

    def unreadable(self) -> list[str]:
        return [
            f"`{method}` cannot read {counted(len(items), 'item')}, and will not score: "
            f"{some(list(items), 20)}. {next(iter(items.values()))}"
            for method, items in self._unreadable.items()
        ]


_NOT_LOOKED_AT: Stored[object] = Stored("")


def power(cases: Sequence[Case]) -> list[str]:
    """For each track, the difference between two of its models that so many items can show."""
    lines = []
    for track in dict.fromkeys(case.item.track for case in cases):
        own = [case for case in cases if case.item.track == track]
        groups = len({case.item.group or case.item.id for case in own})
        ranked = {
            (case.model.kind, case.model.label)
            for case in own
            if case.model.kind not in SCRIPTED and case.model.setting not in LEAKS
        }
        models = max([2, *Counter(kind for kind, _ in ranked).values()])
        points = 100 * detectable_difference(groups, models)
        found = f"a difference of {points:.0f} points" if points < 100 else "no difference"
        lines.append(
            f"{track}: {counted(groups, 'independent group')} (videos, twin pairs or items) "
            f"can detect {found} among {models} models."
        )
    return lines


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.3g} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"
