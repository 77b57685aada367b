"""VGI-Bench's judge: how far the clip gets (completeness), times how cleanly (rubric, in three passes)."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Annotated, Any, Literal

from PIL import Image
from pydantic import BaseModel, Field

from kit.items import Task
from kit.judges.evidence import Evidence, picture, quoted
from kit.judges.verdict import Verdict, Violation, route_verdict
from kit.media.frames import frames_at, probe
from kit.media.images import encode
from kit.models.base import Part, Picture

WINDOW = 10  # frames; neighbouring windows share one
ZOOM_FPS, ZOOM_REACH_S, ZOOM_GAP_S = 8, 0.5, 0.175
COMPLETENESS_FPS = 2
FRAME_PX, REFERENCE_PX = 512, 768
Seconds = Annotated[float, Field(ge=0)]


class Evaluation(BaseModel):
    frame_indices: list[int]
    comment: str


class WindowReply(BaseModel):
    evaluations: list[Evaluation]
    frames_to_inspect_closely: list[int]


class Incident(BaseModel):
    start_s: Seconds
    end_s: Seconds
    reason: str


class Entry(BaseModel):
    index: int
    violations: list[Incident]


class MergeReply(BaseModel):
    checklist: list[Entry]
    overall_reasoning: str


class CompletenessReply(BaseModel):
    reasoning: str
    tier: Annotated[int, Field(ge=0, le=2)]


class TargetReply(BaseModel):
    reasoning: str
    verdict: Literal["Correct", "Incorrect"]


def sample_times(duration: float, last: float, fps: float) -> list[float]:
    return sorted({min(k / fps, last) for k in range(round(duration * fps) + 1)} | {last})


def windows(times: Sequence[float]) -> list[Sequence[float]]:
    return [times[start : start + WINDOW] for start in range(0, max(len(times) - 1, 1), WINDOW - 1)]


def zoom_runs(nominated: Iterable[float], last: float) -> list[list[float]]:
    """Runs of close samples around the nominated times."""
    intervals: list[list[float]] = []
    for time in sorted(nominated):
        start, end = max(time - ZOOM_REACH_S, 0), min(time + ZOOM_REACH_S, last)
        if intervals and start <= intervals[-1][1] + 1e-3:
            intervals[-1][1] = end
        else:
            intervals.append([start, end])
    runs: list[list[float]] = []
    for start, end in intervals:
        times = [start + k / ZOOM_FPS for k in range(math.ceil((end - start) * ZOOM_FPS - 1e-6))] + [end]
        if runs and start - runs[-1][-1] <= ZOOM_GAP_S:
            runs[-1] += times
        else:
            runs.append(times)
    return runs


class Film:
    """A clip decoded once, at every time that any pass could ask for. Each frame is encoded on first use."""

    def __init__(self, evidence: Evidence) -> None:
        info, settings = probe(evidence.clip), evidence.settings
        self.fps, self.last = info.fps, max(info.duration - 1 / info.fps, 0)
        self.coarse = sample_times(info.duration, self.last, settings.fps)
        self.overview = sample_times(info.duration, self.last, COMPLETENESS_FPS)
        # An interval starts half a second before a coarse sample, and may run to the clip's end.
        starts = {max(time - ZOOM_REACH_S, 0) for time in self.coarse}
        zoomed = {start + k / ZOOM_FPS for start in starts for k in range(math.ceil((self.last - start) * ZOOM_FPS))}
        ends = {min(time + ZOOM_REACH_S, self.last) for time in self.coarse}
        times = sorted({round(time, 6) for time in {*self.coarse, *self.overview, *zoomed, *ends}})
        frames = frames_at(evidence.clip, times, (FRAME_PX, FRAME_PX), whole=True)
        pixels = dict(zip(times, frames.pixels, strict=True))
        self.picture = cache(lambda time: Picture(encode(Image.fromarray(pixels[round(time, 6)]), "JPEG")))

    def numbered(self, times: Iterable[float]) -> dict[int, float]:
        return {round(time * self.fps): time for time in times}

    def parts(self, times: Iterable[float]) -> list[Part]:
        labelled = self.numbered(times).items()
        return [part for number, time in labelled for part in (f"Frame {number}, at {time:.3f} s:", self.picture(time))]


def references(task: Task, evidence: Evidence) -> list[Part]:
    """The input picture with its label, then the solved one if there is any."""
    parts: list[Part] = ["The input picture:", picture(evidence.condition, REFERENCE_PX)]
    return [*parts, "One solved state:", picture(task.truth_image, REFERENCE_PX)] if task.truth_image else parts


def numbered_rules(task: Task) -> str:
    return "\n".join(f"{number}. {quoted(rule)}" for number, rule in enumerate(task.rubric, 1))


def judge(evidence: Evidence) -> Verdict:
    task, settings = evidence.item, evidence.settings
    assert isinstance(task, Task)
    given, truth = references(task, evidence), quoted(task.truth_text or None)
    if evidence.is_image:
        prompt = evidence.prompt("target_state", prompt=quoted(task.image_prompt), truth=truth)
        reply = evidence.ask.form(
            [*given, "The generated picture:", picture(evidence.clip, REFERENCE_PX), prompt], TargetReply
        )
        success = float(reply.verdict == "Correct")
        return Verdict(success, reply.reasoning, {"success": success})

    film, tier, violations, reasons = Film(evidence), None, None, []
    if settings.completeness:
        prompt = evidence.prompt("route_completeness", task=task.id, tiers=task.tiers, truth=truth)
        progress = evidence.ask.form([prompt, *given, *film.parts(film.overview)], CompletenessReply)
        tier = progress.tier
        reasons.append(progress.reasoning)
    if settings.rubric and tier != 0:  # at tier 0 the product is 0 whatever the rubric passes would cost
        violations, reason = _merge(evidence, task, _comments(evidence, task, film, given))
        reasons.append(reason)
    return route_verdict(tier, violations, len(task.rubric), " ".join(reasons))


def _comments(evidence: Evidence, task: Task, film: Film, given: list[Part]) -> list[dict[str, Any]]:
    given = given if task.rubric_sees in ("image", "both") else given[:2]
    truth = quoted((task.rubric_sees in ("text", "both") and task.truth_text) or None)
    comments: list[dict[str, Any]] = []

    def inspect(name: str, runs: Sequence[Sequence[float]]) -> set[float]:
        """One round, its calls overlapping. Returns the nominated times."""
        batches = runs if evidence.settings.batching == "all_at_once" else [w for run in runs for w in windows(run)]

        def ask(index: int) -> WindowReply:
            def check(reply: WindowReply) -> None:
                covered = {frame for evaluation in reply.evaluations for frame in evaluation.frame_indices}
                if skipped := set(film.numbered(batches[index])) - covered:
                    raise ValueError(f"frames {sorted(skipped)} are not accounted for")

            position = f"window {index + 1} of {len(batches)} of the {name} round"
            prompt = evidence.prompt(
                "route_window",
                task=task.task,
                goal=quoted(task.goal),
                rubric=numbered_rules(task),
                truth=truth,
                position=position,
            )
            return evidence.ask.form([prompt, *given, *film.parts(batches[index])], WindowReply, check)

        # Not `map`, which cancels the rest when one fails: finished calls are stored, so only that one is repeated.
        with ThreadPoolExecutor(len(batches)) as pool:
            calls = [pool.submit(ask, index) for index in range(len(batches))]
        nominated: set[float] = set()
        for batch, call in zip(batches, calls, strict=True):
            frames, reply = film.numbered(batch), call.result()
            for evaluation in reply.evaluations:
                times = [frames[frame] for frame in evaluation.frame_indices if frame in frames] or batch
                window, span = ([round(min(some), 3), round(max(some), 3)] for some in (batch, times))
                comments.append({"round": name, "window_s": window, "span_s": span, "comment": evaluation.comment})
            valid = [frames[frame] for frame in dict.fromkeys(reply.frames_to_inspect_closely) if frame in frames]
            nominated.update(valid[: math.ceil(len(frames) / 2)])
        return nominated

    nominated = inspect("coarse", [film.coarse])
    if nominated and evidence.settings.sampling == "adaptive":
        inspect("close", zoom_runs(nominated, film.last))
    return comments


def _merge(evidence: Evidence, task: Task, comments: list[dict[str, Any]]) -> tuple[list[Violation], str]:
    def check(reply: MergeReply) -> None:
        if sorted(entry.index for entry in reply.checklist) != list(range(1, len(task.rubric) + 1)):
            raise ValueError(f"the checklist must have rules 1 to {len(task.rubric)}, once each")

    prompt = evidence.prompt(
        "route_merge",
        goal=quoted(task.goal),
        rubric=numbered_rules(task),
        comments=quoted(comments),
        count=len(task.rubric),
    )
    reply = evidence.ask.form([prompt], MergeReply, check)
    violations = [
        Violation(entry.index, min(seen.start_s, seen.end_s), max(seen.start_s, seen.end_s), seen.reason)
        for entry in reply.checklist
        for seen in entry.violations
    ]
    return violations, reply.overall_reasoning
