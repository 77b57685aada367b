"""What is stored, what is left, and what it would cost in money and time. Needs no API key and no network."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from typing import Literal

import pandas as pd

from kit.analysis.results import LEAKS, SCRIPTED
from kit.analysis.statistics.means import detectable_difference
from kit.clips import Clip
from kit.common.notices import counted
from kit.errors import KitError, NotStored
from kit.generation import NATIVE_FPS
from kit.items import Span
from kit.judges.blind import UNREAD
from kit.models.backends import BACKENDS, Lane
from kit.models.base import VLM, Generator, Model, Video
from kit.models.loading import obstacle
from kit.runner.attempts import Attempt
from kit.runner.cases import Case
from kit.services import jobs
from kit.services.asking import input_tokens
from kit.session import Session
from kit.tracks import TRACKS

TEXT_TOKENS, REPLY_TOKENS = 700, 300  # typical for one call
THINKING_SHARE = 0.2  # of a model's `thinking_tokens`, that a call typically uses


@dataclass(eq=False)
class Step:
    """One stage of a case. Cases that share a piece of work share its step."""

    stage: str
    case: Case
    state: Literal["stored", "left", "held"]  # held: refused, unconfirmed, or with no clip or source to work on
    usd: float = 0  # exact for generation, an estimate for a VLM
    seconds: float | None = None  # that a stored clip took
    is_optional: bool = False  # the row has its score without it

    @property
    def worker(self) -> Model | None:
        case = self.case
        return {"describe": case.describer, "generate": case.model, "judge": case.judge.model}.get(self.stage)

    @property
    def lane(self) -> Lane:
        return self.worker.lane if self.worker else "gpu" if self.stage == "transcribe" else "cpu"

    @property
    def name(self) -> str:
        return "answer" if self.stage == "generate" and isinstance(self.case.model, VLM) else self.stage


def plan(session: Session, attempts: Iterable[Attempt]) -> list[Step]:
    steps: dict[Hashable, Step] = {}
    for attempt in attempts:
        for stage, shared_by in _stages(attempt.case):
            if shared_by not in steps and (step := _step(session, attempt, stage)):
                steps[shared_by] = step
    return list(steps.values())


def _stages(case: Case) -> Iterator[tuple[str, Hashable]]:
    """Each stage, with what cases must have in common to share it."""
    track, variant, model = TRACKS[case.item.track], case.variant, case.model
    picture = (*case.place, *(getattr(variant, name) for name in track.variant_settings))
    clip: tuple[Hashable, ...]
    if isinstance(model, VLM):
        prompts = [text for name, text in variant.prompts.items() if name.startswith("baseline")]
        clip = (picture if "flatten" in case.stages else case.place, model.label, *prompts)
    else:
        clip = (picture, model.label, case.repeat, case.file, *map(variant.prompts.get, track.prompts))
    shared_by = {
        "flatten": picture,
        "describe": (case.place, variant.prompts.get("describe")),
        "generate": clip,
        "transcribe": clip,
        "judge": (clip, case.judge.method, case.judge.name, case.take, *variant.prompts.items()),
    }
    return ((stage, (stage, shared_by[stage])) for stage in case.stages)


def _step(session: Session, attempt: Attempt, stage: str) -> Step | None:
    case, error = attempt.case, attempt.error
    if stage == "judge" and isinstance(case.model, VLM):
        # Code reads a baseline's answer. Only one that it cannot read needs the judge's model, if that is at hand.
        is_settled = attempt.verdict and (attempt.verdict.columns["read_by"] != UNREAD or attempt.verdict.calls[1:])
        if is_settled or not case.judge.model or obstacle(case.judge.model):
            return None
        return Step(stage, case, "left", is_optional=True)
    if not error:
        done = len(case.stages)
    elif isinstance(error, NotStored):
        done = case.stages.index(error.stage)
    else:
        done = sum(each in ("flatten", "describe") for each in case.stages) if attempt.condition else 0
        done += bool(attempt.clip and "generate" in case.stages)
    if case.stages.index(stage) < done:
        seconds = attempt.clip.record.get("seconds") if isinstance(attempt.clip, Clip) else None
        return Step(stage, case, "stored", seconds=seconds if stage == "generate" else None)
    has_no_clip = isinstance(case.file, KitError) and stage in ("transcribe", "judge")
    if not isinstance(error, NotStored) or error.held or has_no_clip:
        return Step(stage, case, "held")
    step = Step(stage, case, "left")
    if isinstance(worker := step.worker, VLM) and worker.is_paid:
        step.usd = _asking_usd(step, worker)
    elif isinstance(worker, Generator) and worker.is_paid:
        job = jobs.read_job(session.store, error.key) if error.stage == "generate" else {}
        reserved = session.ledger.costs.get(job["ticket"], 0) if job.get("state") == "ready" else 0
        step.usd = 0 if jobs.has_id(job) else max(worker.clip_usd - reserved, 0)
    return step


def _asking_usd(step: Step, vlm: VLM) -> float:
    case, calls, pictures = step.case, 1.0, 5.0 if step.stage == "describe" else 1.0
    if step.stage == "judge" and isinstance(case.model, Generator) and case.model.output == "video":
        method = case.judge.method_in(case.item.track)
        calls, pictures = method.calls, method.pictures * case.model.seconds / 5 * case.judge.fps / 4
        if method.sends_video and not BACKENDS[vlm.backend].takes_video_files:
            pictures *= 4  # a frame then costs as much as a picture
    sent = calls * TEXT_TOKENS + pictures * vlm.tokens_per_image
    if case.model.setting == "native" and (video := getattr(case.item, "video", None)):
        with suppress(KitError):
            sent = input_tokens([Video(Span(video), NATIVE_FPS)], vlm)
    return vlm.tokens_usd(sent, calls * (REPLY_TOKENS + THINKING_SHARE * vlm.thinking_tokens))


def table(steps: Iterable[Step]) -> pd.DataFrame:
    rows: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: {"stored": 0, "left": 0, "held": 0, "usd": 0.0})
    for step in (step for step in steps if not step.is_optional):
        owner = "(audit)" if step.case.is_audit else step.case.model.label
        row = rows["(all)" if step.stage in ("flatten", "describe") else owner, step.name]
        row[step.state] += 1
        row["usd"] += step.usd
    records = [{"model": owner, "stage": stage, **row} for (owner, stage), row in rows.items()]
    return pd.DataFrame(records).sort_values("model", kind="stable")


def time_left(steps: Sequence[Step], untimed: bool = True) -> list[str]:
    """For each generator with clips left to make, from the seconds that its stored clips took."""
    by_model: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        if step.name == "generate" and step.case.model.backend != "control":
            by_model[step.case.model.label].append(step)
    lines = []
    for label, own in by_model.items():
        model, left = own[0].case.model, sum(step.state == "left" for step in own)
        taken = [step.seconds for step in own if step.seconds is not None]
        if left and taken:
            at_once = min(model.concurrency, left) if model.lane == "service" else 1
            how = f"{at_once} at once" if at_once > 1 else "one at a time"
            total = _duration(left * median(taken) / at_once)
            lines.append(
                f"{label}: about {total} left for {counted(left, 'clip')}, at {_duration(median(taken))} each, {how}."
            )
        elif left and untimed and model.lane != "service":
            lines.append(
                f"{label}: {counted(left, 'clip')} left, at a cost in time alone. Run `--limit 1` to time one."
            )
    return lines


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
