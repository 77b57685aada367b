"""VGI-Bench's denoising analysis: a model's clean estimates from one generation, and a label for each pair of them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from kit.clips import Clip
from kit.common.files import anchored, atomic
from kit.common.settings import whole_number
from kit.conditions import Condition
from kit.errors import KitError
from kit.generation import ClipRecipe
from kit.items import Span
from kit.judges.context import Context, Judge, make_judge
from kit.judges.route import numbered_rules, references
from kit.models.backends import Diffusion
from kit.models.base import Part, Video
from kit.models.entries import make_model
from kit.models.loading import one_local_call
from kit.services.asking import VLMCalls
from kit.session import Session
from kit.store import keys
from kit.tracks.procedure import Task
from kit.variants import quoted


def denoise(
    model: Any, condition: Condition, steps: Sequence[int], *, session: Session | None = None
) -> dict[int, Clip]:
    """What a local Wan or HunyuanVideo model expects its clip to be at each of `steps`, counted from 1.

    All come from one generation. Its finished clip is stored too, so `generate` and a study find it.
    The other arguments are those of `generate`.
    """
    from kit.denoising.trace import trace

    model, session = make_model(model), session or Session()
    if not isinstance(model, Diffusion):
        raise KitError(f"{model.name} is not a local diffusers model, so its denoising cannot be traced.")
    steps = sorted({whole_number("steps", step, 1) for step in np.ravel(steps).tolist()})
    if len(steps) < 2:
        raise KitError(f"`steps` needs at least two steps to compare, not {steps}.")
    store, recipe = session.store, ClipRecipe.of(model, condition, session.store)
    folder = store.path("traces", recipe.key, "")
    paths = {step: folder / f"step-{step:02}.mp4" for step in steps}

    def make() -> None:
        with session.lock(recipe.key):
            target = folder / "final.mp4" if store.file("clips", recipe.key) else recipe.target(store)
            with atomic(target) as scratch, one_local_call:
                trace(session.load(model), recipe.request(store), scratch, steps, folder)
            if target.parent != folder:
                recipe.write_record(store)

    session.once(keys.trace(recipe.key), lambda: all(path.is_file() for path in paths.values()) or None, make)
    return {step: Clip(path, condition=condition) for step, path in paths.items()}


def label_denoising(
    estimates: Mapping[int, Clip], model: Any = None, *, session: Session | None = None
) -> pd.DataFrame:
    """A label for what changes from each estimate to the next. A pair that fails has its cause in `detail`.

    `estimates` come from `denoise`. `model` is the VLM that labels; by default the procedure track's judge. A study's
    judge stands for its model and settings.
    """
    judge = model if isinstance(model, Judge) else make_judge({"model": model}, "procedure", anchored("."))
    session, rows = session or Session(), []
    for (first, earlier), (second, later) in pairwise(estimates.items()):
        condition = later.condition
        if not (condition and isinstance(task := condition.item, Task)):
            raise KitError("Only the estimates of a procedure item can be labelled.")
        assert judge.model
        context = Context(judge, condition, VLMCalls(session, judge.model))
        row = {"item": task.id, "pair": f"{first}→{second}", "label": "", "detail": ""}
        try:
            row["label"] = _label(earlier, later, task, context, session)
        except KitError as error:
            row["detail"] = str(error)
        rows.append(row)
    return pd.DataFrame(rows, columns=["item", "pair", "label", "detail"])


def _label(earlier: Clip, later: Clip, task: Task, context: Context, session: Session) -> str:
    store, fps = session.store, context.settings.fps
    truth = quoted(task.gold_text or None)
    prompt = context.prompt("checkpoints", goal=quoted(task.goal), rubric=numbered_rules(task), truth=truth)
    seen = [earlier.video, later.video, context.condition.file(store)]
    key = keys.denoising_pair(seen, prompt, fps, context.ask.model, store)

    def ask() -> None:
        first, second = (Video(Span(clip.video), fps) for clip in (earlier, later))
        parts: list[Part] = [*references(task, context), "The first video:", first, "The second:", second, prompt]
        store.put("pairs", key, {"label": _change(context.ask.json(parts, "Pair")), "calls": context.ask.calls})

    return str(session.once(key, lambda: store.get("pairs", key), ask)["label"])


def _change(reply: Mapping[str, Any]) -> str:
    if "unrecognisable" in (reply["first"], reply["second"]):
        return "unrecognisable"
    if reply["first"] != reply["second"]:
        return f"{reply['first']} to {reply['second']}"
    return "stable" if reply["first"] == "correct" or reply["same_solution"] else "wrong to another wrong"
