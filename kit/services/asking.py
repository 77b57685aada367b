"""Asking a VLM. Each call is looked up in the store, reserved in the ledger, checked against its schema, and stored."""

import json
import re
import uuid
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from kit.common.files import atomic, read_text
from kit.errors import KitError, Refused, UnusableReply, describe
from kit.models.base import CUT_OFF, VLM, Cost, HostedVLM, Part, Picture, Reply, TimedFrames, Video, VLMBackend
from kit.models.loading import one_local_call
from kit.models.watching import frame_count, rate_and_length, timed_frames
from kit.services.faults import classify, ended
from kit.services.rate_limiter import PASSING
from kit.session import Session
from kit.store import keys
from kit.variants import PROMPTS

Call = dict[str, Any]
TRIES = 2  # for a service's malformed reply; a local model would only repeat itself
MOST_TRIES = 4  # over all runs
TEXT_TOKENS, REPLY_TOKENS = 700, 300  # typical for one call
THINKING_SHARE = 0.2  # of a model's `thinking_tokens`, that a call typically uses
VIDEO_TOKENS = (280, 32)  # Gemini's most for a frame, and for a second of sound


@cache
def reply_schemas() -> dict[str, dict[str, Any]]:
    """They are sent as part of the prompt, so an edit to one makes users pay for its calls again."""
    schemas: dict[str, dict[str, Any]] = json.loads(read_text(PROMPTS / "reply_schemas.json"))
    return schemas


def input_tokens(parts: Sequence[Part], model: HostedVLM) -> float:
    """An upper bound: no tokenizer makes more than a token of a byte."""
    tokens = 100.0
    for part in parts:
        if isinstance(part, str):
            tokens += len(part.encode())
        elif isinstance(part, Video) and model.takes_video_files:
            fps, seconds = rate_and_length(part, model)
            tokens += (fps * seconds + 1) * VIDEO_TOKENS[0] + seconds * VIDEO_TOKENS[1]
        else:
            tokens += (frame_count(part, model) if isinstance(part, Video) else 1) * (model.tokens_per_image + 20)
    return tokens


def typical_cost(model: VLM, calls: float, pictures: float, video: Video | None = None) -> Cost:
    """An estimate, for the plan. A `video` is counted in place of the pictures."""
    if not (isinstance(model, HostedVLM) and model.is_paid):
        return Cost(0, model.lane, model)
    sent = calls * TEXT_TOKENS + pictures * model.tokens_per_image
    with suppress(KitError):
        sent = input_tokens([video], model) if video else sent
    return Cost(
        model.tokens_usd(sent, calls * (REPLY_TOKENS + THINKING_SHARE * model.thinking_tokens)), model.lane, model
    )


def paid_for(calls: Sequence[Mapping[str, Any]], kept_in: object = "") -> dict[str, float]:
    """Dollars by call. One from before release 0.3 has no key, and is named by its place in the file that keeps it."""
    return {call.get("key") or f"{kept_in} {at}": call["usd"] for at, call in enumerate(calls)}


class VLMCalls:
    """Asks for one verdict, answer or description, and keeps the calls behind it.

    `take` above 0 asks afresh, as the audit does. Without `stored`, the store is neither read nor written.
    """

    def __init__(self, session: Session, model: VLM, take: int = 0, stored: bool = True) -> None:
        self.session, self.model, self.take, self.stored = session, model, take, stored
        self.calls: list[Call] = []

    def text(self, parts: Sequence[Part], allow_empty: bool = False) -> str:
        def parse(text: str) -> str:
            if not (text.strip() or allow_empty):
                raise ValueError("the reply is empty")
            return text.strip()

        return self._ask(parts, None, parse)

    def json(self, parts: Sequence[Part], schema_name: str, check: Callable[[Any], None] | None = None) -> Any:
        """`check` raises ValueError for a reply that fits the schema and still makes no sense."""
        from jsonschema import Draft202012Validator

        schema = reply_schemas()[schema_name]

        def parse(text: str) -> Any:
            reply = json.loads(re.sub(r"^\s*```\w*|```\s*$", "", text), parse_constant=str)  # NaN is no number
            for fault in Draft202012Validator(schema).iter_errors(reply):
                raise ValueError(f"{fault.json_path}: {fault.message}")
            if check:
                check(reply)
            return reply

        request = f"Reply with one JSON object that fits this schema: {json.dumps(schema)}"
        return self._ask([*parts, request], schema, parse)

    def _ask[T](self, parts: Sequence[Part], schema: dict[str, Any] | None, parse: Callable[[str], T]) -> T:
        advice = ""
        if self.stored:
            store = self.session.store
            key = keys.call(self.model, self.take, parts, store)
            with self.session.lock(key):
                call = store.get("calls", key)
                for _ in range(TRIES if self.model.lane == "service" else 1):
                    if call and not self._is_worth_repeating(call):
                        break
                    tries = call.get("tries", 1) + 1 if call else 1
                    call = self._call(parts, schema, parse, call["usd"] if call else 0.0) | {"tries": tries}
                    store.put("calls", key, call)
            call = call and call | {"key": key}  # judges may share a call, which is paid for once
            if call and self._is_given_up(call):
                advice = f" It was asked {call['tries']} times. To ask again, delete {store.path('calls', key)}."
        else:
            call = self._call(parts, schema, parse, 0.0)
        assert call
        self.calls.append(call)
        if not call["problem"]:
            return parse(call["text"])
        if call["refused"]:
            error: KitError = Refused(call["problem"])
        else:
            advice = " Raise its `max_tokens` to ask again." if call["problem"] == CUT_OFF else advice
            wrote = f"It wrote: {call['text'][:500]!r}"
            error = UnusableReply(f"{self.model.name} gave no usable reply: {call['problem']}.{advice} {wrote}")
        error.paid = paid_for(self.calls)
        raise error

    def _is_worth_repeating(self, call: Call) -> bool:
        if call["problem"] == CUT_OFF:
            return bool(self.model.output_limit > call["output_limit"])
        return bool(call["problem"]) and not call["refused"] and not self._is_given_up(call)

    def _is_given_up(self, call: Call) -> bool:
        return self.model.is_paid and bool(call.get("tries", 1) >= MOST_TRIES)

    def _call(
        self, parts: Sequence[Part], schema: dict[str, Any] | None, parse: Callable[[str], Any], earlier_usd: float
    ) -> Call:
        reply, usd = self._send(parts, schema)
        problem = reply.problem
        try:
            if not problem:
                parse(reply.text)
        except ValueError as error:
            problem = str(error)[:300]
        shown = [
            part if isinstance(part, str) else "[video]" if isinstance(part, Video) else "[picture]" for part in parts
        ]
        return {
            "model": self.model.id,
            "prompt": "\n".join(shown),
            "text": reply.text,
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "output_limit": self.model.output_limit,
            "problem": problem,
            "refused": reply.refused,
            "usd": earlier_usd + usd,
            "ledger": self.session.ledger.name,
        }

    def _send(self, parts: Sequence[Part], schema: dict[str, Any] | None) -> tuple[Reply, float]:
        session, model = self.session, self.model
        sent = parts
        if not model.takes_video_files:
            sent = [self._frames(part) if isinstance(part, Video) else part for part in parts]
        if not isinstance(model, HostedVLM):
            local: VLMBackend = session.load(model)
            with one_local_call:
                return local.prepare(sent, schema)(), 0.0
        limiter, costs = session.rate_limiter(model), []
        limiter.check_open(model)
        highest = model.tokens_usd(input_tokens(parts, model), model.output_limit) if model.is_paid else 0
        client: VLMBackend = session.load(model)

        def attempt() -> Reply:
            limiter.check_open(model)
            read = client.prepare(sent, schema)
            ticket, cost = uuid.uuid4().hex, highest
            if highest:
                session.ledger.reserve(ticket, highest, model.name, shrinks=True)
            try:
                reply = read()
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
                    session.ledger.settle(ticket, cost, model.name)

        with limiter.slots:
            return limiter.send(model, attempt, PASSING), sum(costs)

    def _frames(self, video: Video) -> TimedFrames:
        """A source video's frames are stored, so that it is decoded once for all questions and models."""
        count, store = frame_count(video, self.model), self.session.store
        if not video.shared:
            return timed_frames(video, count)
        key = keys.frames(video.span, count, store)
        path = store.path("frames", key, ".zip")
        with self.session.lock(key):
            if not zipfile.is_zipfile(path):
                frames = timed_frames(video, count)
                with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
                    for time, picture in zip(frames.times, frames.pictures, strict=True):
                        archive.writestr(f"{time}.jpg", picture.data)
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            pictures = tuple(Picture(archive.read(name)) for name in names)
            return TimedFrames(pictures, tuple(float(name.removesuffix(".jpg")) for name in names))
