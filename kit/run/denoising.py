"""VGI-Bench's denoising analysis: clean estimates from one generation, and a label for each pair of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from kit.files import atomic, digest
from kit.items import Span, Task
from kit.judges.evidence import Evidence, Judge, quoted
from kit.judges.route import numbered_rules, references
from kit.models.base import Part, Video
from kit.run.asking import Asker
from kit.run.cases import Case
from kit.run.stages import clip_path, request_for
from kit.run.workshop import Workshop

LABELS = ["unrecognisable", "stable", "correct to wrong", "wrong to correct", "wrong to another wrong"]
State = Literal["correct", "wrong", "unrecognisable"]


class Pair(BaseModel):
    reasoning: str
    first: State
    second: State
    same_solution: bool

    @property
    def label(self) -> str:
        if "unrecognisable" in (self.first, self.second):
            return "unrecognisable"
        if self.first != self.second:
            return f"{self.first} to {self.second}"
        return "stable" if self.first == "correct" or self.same_solution else "wrong to another wrong"


def estimates(shop: Workshop, case: Case, steps: Sequence[int], make: bool) -> dict[int, Path]:
    """Empty unless all are stored or `make` is set. The finished clip becomes the study's, if it has none."""
    key = shop.stored.clip_key(case)
    folder = shop.store.path("traces", key, "")
    paths = {step: folder / f"step-{step:02}.mp4" for step in steps}
    if not all(path.is_file() for path in paths.values()):
        if not make:
            return {}
        from kit.models.denoising import trace

        with shop.lock(key):
            target = folder / "final.mp4" if shop.store.file("clips", key) else clip_path(shop, case, key)
            with atomic(target) as scratch:
                trace(shop.load(case.model), request_for(shop, case), scratch, steps, folder)
    return paths


def label(shop: Workshop, case: Case, earlier: Path, later: Path, judge: Judge, make: bool) -> str:
    """One of LABELS, or "" if none is stored and `make` is not set."""
    task, ask = case.item, Asker(shop, judge.model)
    assert isinstance(task, Task) and judge.model
    evidence = Evidence(task, later, shop.stored.condition(case), judge, shop.study.prompts, ask)
    prompt = evidence.prompt(
        "checkpoints",
        goal=quoted(task.goal),
        rubric=numbered_rules(task),
        truth=quoted(task.truth_text or None),
    )
    clips = [shop.store.hash(path) for path in (earlier, later, evidence.condition)]
    key = digest([clips, prompt, judge.fps, shop.stored.model_recipe(judge.model)])
    if make and not shop.store.get("pairs", key):
        first, second = (Video(Span(path), judge.fps) for path in (earlier, later))
        parts: list[Part] = [
            *references(task, evidence),
            "The first video:",
            first,
            "The second:",
            second,
            prompt,
        ]
        shop.store.put("pairs", key, {"label": ask.form(parts, Pair).label, "calls": ask.calls})
    return str((shop.store.get("pairs", key) or {}).get("label", ""))
