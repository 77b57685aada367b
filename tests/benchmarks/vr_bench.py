"""`rules` on VR-Bench's own solutions, as they are and spoiled."""

from collections import defaultdict

import cv2
import numpy as np

import kit
from tests.degrading import boxed_blurred_tinted

from .common import DATA, Figure

SEED = 2027  # no threshold was set on it


def forms(frames, rng):
    """Each with whether it should pass."""
    first, last = frames[0], frames[-1]
    fade = [cv2.addWeighted(first, 1 - share, last, share, 0) for share in np.linspace(0, 1, 48)]
    yield "solutions", frames, True
    yield "letterboxed, blurred and tinted solutions", boxed_blurred_tinted(frames, rng), True
    yield "frozen clips", [first] * 48, False
    yield "cuts to the ending", [first] * 24 + [last] * 24, False
    yield "cross-fades", fade, False
    yield "reversed solutions", frames[::-1], False
    yield "unfinished solutions", frames[: len(frames) * 3 // 5], False


def rows():
    rng, passes = np.random.default_rng(SEED), defaultdict(list)
    for item in kit.load_items(DATA / "vr-bench", "procedure"):
        solution = kit.Clip(item.gold_video)
        for name, frames, is_right in forms(list(solution.frames), rng):
            passes[name, is_right].append(kit.judge(kit.Clip(frames, solution.fps), item, "rules").columns["success"])
    for (name, is_right), found in passes.items():
        is_met = np.mean(found) >= 0.95 if is_right else not any(found)
        what = f"`rules`: VR-Bench's {name} that pass"
        yield Figure(what, f"{sum(found):.0f} of {len(found)}", "95%" if is_right else "none", is_met)
