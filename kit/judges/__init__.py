"""Judging methods. Each is one module with `judge(evidence) -> Verdict`, and one entry in METHODS."""

from dataclasses import dataclass
from importlib import import_module

from kit.judges.evidence import Evidence
from kit.judges.verdict import Verdict


@dataclass(frozen=True)
class Method:
    module: str
    default_model: str = ""  # empty for a method that asks no model
    prompts: tuple[str, ...] = ()
    version: int = 1  # part of a verdict's key: raise it when the method's logic changes
    calls: float = 0  # typical calls and pictures for a clip of 5 s, to estimate the cost
    pictures: float = 0
    checks_clip: bool = False  # it notices a damaged clip itself, which saves a decode


_READING = ("evidence", "read_text", "read_shown")
_ROUTE = ("evidence", "route_window", "route_merge", "route_completeness", "target_state")
PRO, FLASH = "gemini-3.1-pro-preview", "gemini-3-flash-preview"
METHODS = {
    ("perception", "paper"): Method("perception", PRO, ("judge_perception", *_READING), calls=2, pictures=12),
    ("perception", "blind"): Method("blind", "smolvlm2-500m", _READING, calls=1, pictures=7),
    ("prediction", "paper"): Method("prediction", PRO, ("evidence", "judge_prediction"), calls=1, pictures=11),
    ("prediction", "motion"): Method("motion"),
    ("procedure", "paper"): Method("route", FLASH, _ROUTE, calls=6, pictures=50, checks_clip=True),
    ("procedure", "rules"): Method("rules"),
    # What baselines are scored by; a study never names it.
    ("perception", "choice"): Method("baseline", "", ("baseline_native", "baseline_flattened", "baseline_no_video")),
}


def judge(method: Method, evidence: Evidence) -> Verdict:
    module = import_module(f"kit.judges.{method.module}")
    if not (method.default_model or method.prompts):  # it reads pixels, and needs only the clip and the item
        function = module.judge_image if evidence.is_image else module.judge
        verdict: Verdict = function(evidence.clip, evidence.item)
    else:
        verdict = module.judge(evidence)
    return verdict
