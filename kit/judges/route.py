"""VGI-Bench's judge: how far the clip gets (completeness), times how cleanly (rubric, in three passes)."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from typing import Any

from PIL import Image

from kit.clips import Clip
from kit.judges.context import Context, picture
from kit.media.frames import frames_at, last_frame, probe
from kit.media.images import encode, read_image
from kit.models.base import Part, Picture
from kit.tracks.procedure import Task
from kit.variants import quoted
from kit.verdicts import Verdict, Violation

WINDOW = 10  # frames; neighbouring windows share one
ZOOM_FPS, ZOOM_REACH_S, ZOOM_GAP_S = 8, 0.5, 0.175
COMPLETENESS_FPS = 2
FRAME_PX, REFERENCE_PX = 512, 768
_RULE_WORDS = {
    "jumped": r"jump|teleport|leap|continuous",
    "went through a wall": r"wall|obstacle|pass(es)? through",
    "object appeared, vanished or changed": r"appear|vanish|split|duplicat|morph|deform",
    "scene changed": r"scene|camera|background|layout",
}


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


class LabelledFrames:
    """A clip decoded once, at every time that any pass could ask for. Each frame is encoded on first use."""

    def __init__(self, clip: Clip, coarse_fps: float) -> None:
        info = probe(clip.video)
        self.fps, self.last = info.fps, max(info.duration - 1 / info.fps, 0)
        self.coarse = sample_times(info.duration, self.last, coarse_fps)
        self.overview = sample_times(info.duration, self.last, COMPLETENESS_FPS)
        # An interval starts half a second before a coarse sample, and may run to the clip's end.
        starts = {max(time - ZOOM_REACH_S, 0) for time in self.coarse}
        zoomed = {start + k / ZOOM_FPS for start in starts for k in range(math.ceil((self.last - start) * ZOOM_FPS))}
        ends = {min(time + ZOOM_REACH_S, self.last) for time in self.coarse}
        times = sorted({round(time, 6) for time in {*self.coarse, *self.overview, *zoomed, *ends}})
        frames = frames_at(clip.video, times, (FRAME_PX, FRAME_PX), whole=True)
        pixels = dict(zip(times, frames.pixels, strict=True))
        self.picture = cache(lambda time: Picture(encode(Image.fromarray(pixels[round(time, 6)]), "JPEG")))

    def numbered(self, times: Iterable[float]) -> dict[int, float]:
        return {round(time * self.fps): time for time in times}

    def parts(self, times: Iterable[float]) -> list[Part]:
        labelled = self.numbered(times).items()
        return [part for number, time in labelled for part in (f"Frame {number}, at {time:.3f} s:", self.picture(time))]


def references(task: Task, context: Context) -> list[Part]:
    """The input picture with its label, then the solved one if there is any."""
    parts: list[Part] = ["The input picture:", picture(context.condition.read_only_image, REFERENCE_PX)]
    if task.gold_image:
        parts += ["One solved state:", picture(read_image(task.gold_image), REFERENCE_PX)]
    elif task.gold_video:
        parts += ["One solved state:", picture(Image.fromarray(last_frame(task.gold_video)), REFERENCE_PX)]
    return parts


def numbered_rules(task: Task) -> str:
    return "\n".join(f"{number}. {quoted(rule)}" for number, rule in enumerate(task.rubric, 1))


def judge(clip: Clip, task: Task, context: Context) -> Verdict:
    given, truth, settings = references(task, context), quoted(task.gold_text or None), context.settings
    if clip.is_image:
        prompt = context.prompt("target_state", prompt=quoted(task.image_prompt or task.prompt), truth=truth)
        generated = picture(Image.fromarray(clip.frames[0]), REFERENCE_PX)
        reply = context.ask.json([*given, "The generated picture:", generated, prompt], "TargetReply")
        success = float(reply["verdict"] == "Correct")
        return Verdict(success, reply["reasoning"], {"success": success})

    frames, tier, violations, reasons = LabelledFrames(clip, settings.fps), None, None, []
    if settings.completeness:
        tiers = f"Goal: {quoted(task.goal)}\n{task.tiers}" if task.goal_missing_from_tiers else task.tiers
        prompt = context.prompt("route_completeness", task=task.id, tiers=tiers, truth=truth)
        reply = context.ask.json([prompt, *given, *frames.parts(frames.overview)], "CompletenessReply")
        tier = int(reply["tier"])
        reasons.append(reply["reasoning"])
    if settings.rubric and tier != 0:  # at tier 0 the product is 0 whatever the rubric passes would cost
        violations, reason = _merge(task, context, _comments(task, context, frames, given))
        reasons.append(reason)
    return route_verdict(tier, violations, task.rubric, " ".join(reasons))


def route_verdict(
    tier: int | None, violations: Sequence[Violation] | None, rubric: Sequence[str], reason: str
) -> Verdict:
    """Completeness (tier / 2) times the rubric score (the mean of 1 / (x + 1) for x violations of each rule).

    A factor given as None was switched off for an ablation, and counts as 1.
    """
    counts = Counter(violation.rule for violation in violations or ())
    kept = sum(1 / (counts[rule] + 1) for rule in range(1, len(rubric) + 1)) / len(rubric)
    completeness = 1.0 if tier is None else tier / 2
    columns = {
        "completeness": None if tier is None else completeness,
        "rubric": None if violations is None else round(kept, 4),
        "success": float(completeness == 1 and not counts),
    }
    named = tuple(replace(each, rule_text=rubric[each.rule - 1]) for each in violations or ())
    return Verdict(round(completeness * kept, 4), reason, columns, named)


def revise(verdict: Verdict, task: Task, transcript: str) -> Verdict:
    """A rubric is the task's own, so the cause names the first broken rule by what it is about."""
    violations = tuple(replace(each, rule_text=task.rubric[each.rule - 1]) for each in verdict.violations)
    if violations:
        rule = min(violations, key=lambda each: each.start_s).rule_text.lower()
        about = (cause for cause, words in _RULE_WORDS.items() if re.search(words, rule))
        cause = next(about, "broke another rule")
    else:
        causes = {0: "made little or no progress", 0.5: "stopped short"}
        cause = causes.get(verdict.columns.get("completeness", -1), "wrong end state")
    return replace(verdict, columns={**verdict.columns, "cause": cause}, violations=violations)


def _comments(task: Task, context: Context, frames: LabelledFrames, given: list[Part]) -> list[dict[str, Any]]:
    given = given if task.rubric_sees in ("image", "both") else given[:2]
    truth = quoted((task.rubric_sees in ("text", "both") and task.gold_text) or None)
    comments: list[dict[str, Any]] = []

    def inspect(name: str, runs: Sequence[Sequence[float]]) -> set[float]:
        """One round, its calls overlapping. Returns the nominated times."""
        batches = runs if context.settings.batching == "all_at_once" else [w for run in runs for w in windows(run)]

        def ask(index: int) -> Any:
            def check(reply: Any) -> None:
                covered = {frame for evaluation in reply["evaluations"] for frame in evaluation["frame_indices"]}
                if skipped := set(frames.numbered(batches[index])) - covered:
                    raise ValueError(f"frames {sorted(skipped)} are not accounted for")

            prompt = context.prompt(
                "route_window",
                task=task.task,
                goal=quoted(task.goal),
                rubric=numbered_rules(task),
                truth=truth,
                position=f"window {index + 1} of {len(batches)} of the {name} round",
            )
            return context.ask.json([prompt, *given, *frames.parts(batches[index])], "WindowReply", check)

        # Not `map`, which cancels the rest when one fails: finished calls are stored, so only that one is repeated.
        with ThreadPoolExecutor(len(batches)) as pool:
            calls = [pool.submit(ask, index) for index in range(len(batches))]
        nominated: set[float] = set()
        for batch, call in zip(batches, calls, strict=True):
            times, reply = frames.numbered(batch), call.result()
            for evaluation in reply["evaluations"]:
                meant = [times[frame] for frame in evaluation["frame_indices"] if frame in times] or batch
                window, span = ([round(min(some), 3), round(max(some), 3)] for some in (batch, meant))
                comments.append({"round": name, "window_s": window, "span_s": span, "comment": evaluation["comment"]})
            valid = [times[frame] for frame in dict.fromkeys(reply["frames_to_inspect_closely"]) if frame in times]
            nominated.update(valid[: math.ceil(len(times) / 2)])
        return nominated

    nominated = inspect("coarse", [frames.coarse])
    if nominated and context.settings.sampling == "adaptive":
        inspect("close", zoom_runs(nominated, frames.last))
    return comments


def _merge(task: Task, context: Context, comments: list[dict[str, Any]]) -> tuple[list[Violation], str]:
    def check(reply: Any) -> None:
        if sorted(entry["index"] for entry in reply["checklist"]) != list(range(1, len(task.rubric) + 1)):
            raise ValueError(f"the checklist must have rules 1 to {len(task.rubric)}, once each")

    prompt = context.prompt(
        "route_merge",
        goal=quoted(task.goal),
        rubric=numbered_rules(task),
        comments=quoted(comments),
        count=len(task.rubric),
    )
    reply = context.ask.json([prompt], "MergeReply", check)
    violations = []
    for entry in reply["checklist"]:
        for seen in entry["violations"]:
            start, end = sorted([float(seen["start_s"]), float(seen["end_s"])])
            violations.append(Violation(int(entry["index"]), start, end, seen["reason"]))
    return violations, reply["overall_reasoning"]
