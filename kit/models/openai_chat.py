"""Any endpoint that speaks OpenAI's Chat Completions: OpenAI, vLLM, OpenRouter."""

import base64
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from openai import OpenAI

from kit.models import backends
from kit.models.base import CUT_OFF, Part, Picture, Reply, TimedFrames
from kit.models.loading import api_key


def check(model: backends.OpenAIChat) -> None:
    _key(model)


def _key(model: backends.OpenAIChat) -> str:
    # OpenAI's key never goes to a server that a study names, unless the study says so with `key_env`.
    return "none" if model.base_url and not model.key_env else api_key(model, "OPENAI_API_KEY")


def _content(part: Part) -> Iterator[dict[str, Any]]:
    if isinstance(part, str):
        yield {"type": "text", "text": part}
    elif isinstance(part, Picture):
        yield {
            "type": "image_url",
            "image_url": {"url": f"data:{part.mime};base64,{base64.b64encode(part.data).decode()}"},
        }
    else:
        assert isinstance(part, TimedFrames)
        for time, picture in zip(part.times, part.pictures, strict=True):
            yield from (*_content(f"Frame at {time:.3f} s:"), *_content(picture))


class OpenAIChat:
    def __init__(self, model: backends.OpenAIChat) -> None:
        self.model = model
        self.api = OpenAI(
            api_key=_key(model),
            base_url=model.base_url or None,
            max_retries=0,
            timeout=min(model.deadline_s, 600),
        )

    def prepare(self, parts: Sequence[Part], schema: dict[str, Any] | None) -> Callable[[], Reply]:
        request: dict[str, Any] = {
            "model": self.model.id,
            "messages": [{"role": "user", "content": [piece for part in parts for piece in _content(part)]}],
            "max_completion_tokens": self.model.output_limit,
            "extra_body": self.model.arguments,
        }
        if schema:
            request["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "schema": schema},
            }
        json.dumps(self.model.arguments)  # the SDK would meet an argument that is no JSON only while sending
        return partial(self._read, request)

    def _read(self, request: dict[str, Any]) -> Reply:
        response = self.api.chat.completions.create(**request)
        usage = response.usage
        sent, received = (usage.prompt_tokens, usage.completion_tokens) if usage else (None, None)
        if not response.choices:
            return Reply("", sent, received)
        message, finish = response.choices[0].message, response.choices[0].finish_reason
        if message.refusal or finish == "content_filter":
            return Reply("", sent, received, f"the model declined: {message.refusal or finish}", True)
        return Reply(message.content or "", sent, received, CUT_OFF if finish == "length" else "")


load = OpenAIChat
