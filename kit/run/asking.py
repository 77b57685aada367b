"""Asking a reader: each call is looked up in the store, reserved in the ledger, checked, and stored."""

import hashlib
import json
import re
import uuid
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, TypeVar

from kit import models
from kit.errors import KitError, Refused
from kit.files import atomic, digest
from kit.judges.evidence import Form
from kit.models.base import Model, Part, Picture, Reel, Reply, Video
from kit.models.faults import classify, describe, ended
from kit.models.watching import frame_count, rate_and_length, reel
from kit.run.gate import PASSING
from kit.run.workshop import Workshop

T = TypeVar("T")
TRIES = 2  # for a service's malformed reply; a local model would only repeat itself
VIDEO_TOKENS = (280, 32)  # Gemini's most for a frame, and for a second of sound


def input_tokens(parts: Sequence[Part], model: Model) -> float:
    """An upper bound: no tokenizer makes more than a token of a byte."""
    tokens = 100.0
    for part in parts:
        if isinstance(part, str):
            tokens += len(part.encode())
        elif isinstance(part, Video) and models.BACKENDS[model.backend].takes_video_files:
            fps, seconds = rate_and_length(part, model)
            tokens += (fps * seconds + 1) * VIDEO_TOKENS[0] + seconds * VIDEO_TOKENS[1]
        else:
            tokens += (frame_count(part, model) if isinstance(part, Video) else 1) * (model.tokens_per_image + 20)
    return tokens


class Asker:
    """Serves one verdict or description, and keeps the calls behind it."""

    def __init__(self, shop: Workshop, model: Model | None, take: int = 0) -> None:
        self.shop, self._model, self.take = shop, model, take
        self.calls: list[dict[str, Any]] = []

    @property
    def model(self) -> Model:
        assert self._model, "this method asks no model"
        return self._model

    def text(self, parts: Sequence[Part], allow_empty: bool = False) -> str:
        def parse(text: str) -> str:
            if not (text.strip() or allow_empty):
                raise ValueError("the reply is empty")
            return text.strip()

        return self._ask(parts, None, parse)

    def form(self, parts: Sequence[Part], form: type[Form], check: Callable[[Form], None] | None = None) -> Form:
        def parse(text: str) -> Form:
            reply = form.model_validate_json(re.sub(r"^\s*```\w*|```\s*$", "", text), strict=True)
            if check:
                check(reply)
            return reply

        schema = form.model_json_schema()
        return self._ask(
            [*parts, f"Reply with one JSON object that fits this schema: {json.dumps(schema)}"], schema, parse
        )

    def _ask(self, parts: Sequence[Part], schema: dict[str, Any] | None, parse: Callable[[str], T]) -> T:
        store, model = self.shop.store, self.model
        key = digest([self.shop.stored.model_recipe(model), self.take, [self._identity(part) for part in parts]])
        usd = 0.0
        with self.shop.lock(key):
            call = store.get("calls", key)
            for _ in range(0 if call else TRIES if models.lane(model) == "service" else 1):
                reply, cost = self._read(parts, schema)
                usd += cost
                try:
                    if not reply.refused:
                        if reply.problem:
                            raise ValueError(reply.problem)
                        parse(reply.text)
                except ValueError as error:
                    problem = f"{model.name} gave no usable reply: {str(error)[:300]}. It wrote: {reply.text[:500]!r}"
                    continue
                shown = [part if isinstance(part, str) else f"[{type(part).__name__.lower()}]" for part in parts]
                call = {"model": model.id, "prompt": "\n".join(shown), **asdict(reply), "usd": usd}
                store.put("calls", key, call)
                break
        if not call:
            raise KitError(problem)
        if call["refused"]:
            raise Refused(call["problem"])
        self.calls.append(call)
        return parse(call["text"])

    def _identity(self, part: Part) -> Any:
        if isinstance(part, Video):
            return [self.shop.stored.content(part.span), part.fps, part.sound]
        return hashlib.sha256(part.data).hexdigest() if isinstance(part, Picture) else part

    def _read(self, parts: Sequence[Part], schema: dict[str, Any] | None) -> tuple[Reply, float]:
        shop, model = self.shop, self.model
        if hosted := models.lane(model) == "service":
            shop.gate(model).check_open(model)
        highest = model.tokens_usd(input_tokens(parts, model), model.max_tokens) if models.is_paid(model) else 0
        if not models.BACKENDS[model.backend].takes_video_files:
            parts = [self._reel(part) if isinstance(part, Video) else part for part in parts]
        reader = shop.load(model)
        if not hosted:
            with shop.turn(model):
                return reader.read(parts, schema), 0.0
        gate, costs = shop.gate(model), []

        def attempt() -> Reply:
            gate.check_open(model)
            ticket, cost = uuid.uuid4().hex, highest
            if highest:
                shop.ledger.reserve(ticket, highest, model.name, shrinks=True)
            try:
                reply: Reply = reader.read(parts, schema)
                if reply.input_tokens is not None:
                    cost = model.tokens_usd(reply.input_tokens, reply.output_tokens or 0)
                return reply
            except Exception as error:
                # An error from the service is free. With no reply, the call may have been billed in full.
                cost = highest if classify(error) in ("dropped", "other") and not isinstance(error, KitError) else 0
                if classify(error) == "rejected" and isinstance(ended(describe(error)), Refused):
                    return Reply("", problem=describe(error), refused=True)
                raise
            finally:
                costs.append(cost)
                if highest:
                    shop.ledger.settle(ticket, cost, model.name)

        with gate.slots:
            return gate.send(model, attempt, PASSING), sum(costs)

    def _reel(self, video: Video) -> Reel:
        """A source video's frames are stored, so that it is decoded once for all questions and models."""
        count = frame_count(video, self.model)
        if not video.shared:
            return reel(video, count)
        key = digest([self.shop.stored.content(video.span), count])
        path = self.shop.store.path("frames", key, ".zip")
        with self.shop.lock(key):
            if not zipfile.is_zipfile(path):
                frames = reel(video, count)
                with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
                    for time, picture in zip(frames.times, frames.pictures, strict=True):
                        archive.writestr(f"{time}.jpg", picture.data)
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            return Reel(
                tuple(Picture(archive.read(name)) for name in names),
                tuple(float(name[:-4]) for name in names),
            )
