"""What is stored, what is left and what it would cost. Needs no key and no network."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from kit import models
from kit.errors import KitError
from kit.items import Question, Span
from kit.judges import METHODS
from kit.judges.baseline import NATIVE_FPS
from kit.models.base import Model, Video
from kit.run.asking import input_tokens
from kit.run.cases import Case
from kit.run.stored import Absent, Step
from kit.run.workshop import Workshop

TEXT_TOKENS, REPLY_TOKENS = 700, 700  # typical for one call, thinking included


@dataclass(eq=False)
class Todo:
    step: Step
    worker: Model | None  # the model that does it
    state: str  # stored, left, or held: refused, unconfirmed, or with no clip or source to work on
    usd: float = 0  # exact for generation, an estimate for reading


def tasks(shop: Workshop, cases: Iterable[Case]) -> list[Todo]:
    found, seen = [], set()
    for case in cases:
        for step in shop.stored.steps(case):
            # Models share an item's condition and description.
            shared = (
                step.stage,
                case.track,
                case.item.id,
                step.stage == "flatten" and case.model.setting == "blank",
            )
            if step.stage not in ("flatten", "describe") or shared not in seen:
                seen.add(shared)
                found.append(_task(shop, step))
    return found


def _task(shop: Workshop, step: Step) -> Todo:
    case, stored = step.case, shop.stored
    worker = (
        step.judge.model if step.judge else {"describe": shop.study.describer, "generate": case.model}.get(step.stage)
    )
    try:
        stored.find(step)
    except Absent as absent:
        job = stored.job(absent.key) if absent.stage == "generate" and models.lane(case.model) == "service" else {}
        has_id = job.get("state") in ("accepted", "gone")
        if not has_id and (
            stored.obstacle(absent, case.model) or (not job and stored.why(absent, case.model)[0] == "refused")
        ):
            return Todo(step, worker, "held")
        if not (worker and models.is_paid(worker)):
            return Todo(step, worker, "left")
        if step.stage != "generate":
            return Todo(step, worker, "left", _reading_usd(step, worker))
        reserved = shop.ledger.costs.get(job["ticket"], 0) if job.get("state") == "ready" else 0
        return Todo(step, worker, "left", 0 if has_id else max(worker.clip_usd - reserved, 0))
    except KitError:
        return Todo(step, worker, "held")
    return Todo(step, worker, "stored")


def _reading_usd(step: Step, reader: Model) -> float:
    case, calls, pictures = step.case, 1.0, 5.0 if step.stage == "describe" else 1.0
    if step.judge and case.model.output == "video":
        method = METHODS[case.track, step.judge.method]
        calls, pictures = method.calls, method.pictures * case.model.seconds / 5 * step.judge.fps / 4
        if case.track != "procedure" and not models.BACKENDS[reader.backend].takes_video_files:
            pictures *= 4  # a frame costs as much as a picture
    sent = calls * TEXT_TOKENS + pictures * reader.tokens_per_image
    if case.model.setting == "native" and isinstance(case.item, Question) and case.item.video:
        with suppress(KitError):
            sent = input_tokens([Video(Span(case.item.video), NATIVE_FPS)], reader)
    return reader.tokens_usd(sent, calls * REPLY_TOKENS)


def table(planned: Iterable[Todo]) -> pd.DataFrame:
    rows: dict[tuple[str, str], dict[str, float]] = {}
    for task in planned:
        step = task.step
        owner = (
            "(all)"
            if step.stage in ("flatten", "describe")
            else "(audit)"
            if step.case.audit
            else step.case.model.label
        )
        stage = "answer" if step.judge and step.case.model.output == "text" else step.stage
        row = rows.setdefault((owner, stage), {"stored": 0, "left": 0, "held": 0, "usd": 0.0})
        row[task.state] += 1
        row["usd"] += task.usd
    return pd.DataFrame([{"model": owner, "stage": stage, **row} for (owner, stage), row in rows.items()]).sort_values(
        "model", kind="stable"
    )
