"""Gemini as a VLM, and the client that Google's other API-key back ends share."""

import io
import mimetypes
import tempfile
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from google import genai
from google.genai import errors, types
from pydantic import ValidationError

from kit.common.files import Version, file_version
from kit.errors import KitError
from kit.items import Span
from kit.media.frames import frames_at
from kit.media.writing import playable, write_video
from kit.models import backends
from kit.models.base import CUT_OFF, Hosted, Part, Picture, Reply, Video
from kit.models.loading import api_key
from kit.models.watching import rate_and_length

INLINE_BYTES = 7_000_000  # two clips in base64 stay under the oldest request limit, 20 MB
UPLOADS_KEPT = 4  # per concurrent call: a project's file quota is far smaller than a data set
_FILTERS = ("SAFETY", "PROHIBITED", "BLOCKLIST", "SPII", "RECITATION", "ARMOR")


def options(model: Hosted, api_version: str | None = None) -> types.HttpOptions:
    """One attempt: the kit retries, because only it knows which requests are safe to send again."""
    return types.HttpOptions(
        base_url=model.base_url or None,
        api_version=api_version,
        timeout=int(min(model.deadline_s, 600) * 1000),
        retry_options=types.HttpRetryOptions(attempts=1),
    )


def gemini_key(model: Hosted) -> str:
    return api_key(model, "GEMINI_API_KEY", "GOOGLE_API_KEY")


def client(model: Hosted) -> genai.Client:
    version = "v1beta" if model.id.endswith(("-preview", "-latest")) else None
    return genai.Client(enterprise=False, api_key=gemini_key(model), http_options=options(model, version))


def check(model: Hosted) -> None:
    gemini_key(model)
    try:
        types.GenerateContentConfig(**model.arguments)
    except ValidationError as error:
        raise KitError(f"Gemini does not take these `arguments`: {error}") from None


def obstacle(response: types.GenerateContentResponse) -> tuple[str, bool]:
    """Why a response is no answer ("" if it is one), and whether a filter is the cause."""
    if response.prompt_feedback and response.prompt_feedback.block_reason:
        return f"Gemini blocked the prompt: {response.prompt_feedback.block_reason.name}", True
    finish = response.candidates[0].finish_reason if response.candidates else None
    if finish in (None, types.FinishReason.STOP):
        return "", False
    if finish == types.FinishReason.MAX_TOKENS:
        return CUT_OFF, False
    return f"Gemini stopped with {finish.name}", any(word in finish.name for word in _FILTERS)


def wait_until_active(api: genai.Client, name: str, model: Hosted) -> None:
    deadline = time.monotonic() + model.deadline_s
    while (state := api.files.get(name=name).state) != types.FileState.ACTIVE:
        if state == types.FileState.FAILED:
            raise KitError(f"Gemini could not process the video {name}.")
        if time.monotonic() > deadline:
            raise KitError(f"Gemini was still processing {name} after {model.deadline_s:g} s.")
        time.sleep(model.poll_s)


class Gemini:
    def __init__(self, model: backends.Gemini) -> None:
        self.model, self.api = model, client(model)
        self.uploads: OrderedDict[tuple[Video, Version], types.File] = OrderedDict()
        self.lock = threading.Lock()

    def prepare(self, parts: Sequence[Part], schema: dict[str, Any] | None) -> Callable[[], Reply]:
        config = types.GenerateContentConfig(
            max_output_tokens=self.model.output_limit,
            response_mime_type="application/json" if schema else None,
            response_json_schema=schema,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
            **self.model.arguments,
        )
        content = types.Content(role="user", parts=[self._part(part) for part in parts])
        return partial(self._read, content, config)

    def _read(self, content: types.Content, config: types.GenerateContentConfig) -> Reply:
        response = self.api.models.generate_content(model=self.model.id, contents=content, config=config)
        usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
        received = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        return Reply(response.text or "", usage.prompt_token_count, received, *obstacle(response))

    def _part(self, part: Part) -> types.Part:
        if isinstance(part, str):
            return types.Part(text=part)
        if isinstance(part, Picture):
            return types.Part.from_bytes(data=part.data, mime_type=part.mime)
        assert isinstance(part, Video)
        fps, seconds = rate_and_length(part, self.model)
        settings: dict[str, Any] = {"video_metadata": types.VideoMetadata(fps=fps), "media_processing": "STATIC"}
        key = (part, file_version(part.span.video))
        if not (file := self.uploads.get(key)):
            span = part.span
            if part.shared and span == Span(span.video) and span.video.stat().st_size > INLINE_BYTES:
                # An hour of video goes as it is; recoding it would take minutes.
                mime = mimetypes.guess_type(span.video)[0] or "video/mp4"
                with span.video.open("rb") as source:
                    file = self.api.files.upload(file=source, config={"mime_type": mime})
            else:
                data = playable(span.video, span.start, span.end) if part.sound else _silent(part, fps, seconds)
                if len(data) <= INLINE_BYTES:
                    return types.Part(inline_data=types.Blob(data=data, mime_type="video/mp4"), **settings)
                file = self.api.files.upload(file=io.BytesIO(data), config={"mime_type": "video/mp4"})
            with self.lock:
                self.uploads[key] = file
            self.close(keep=UPLOADS_KEPT * self.model.concurrency)
        try:
            wait_until_active(self.api, str(file.name), self.model)
        except errors.ClientError as error:
            if error.code == 429:
                raise
            self.uploads.pop(key, None)
            raise KitError(f"Gemini no longer has the upload of {part.span.video}.") from error
        return types.Part(file_data=types.FileData(file_uri=file.uri, mime_type=file.mime_type), **settings)

    def close(self, keep: int = 0) -> None:
        with self.lock:
            oldest = [self.uploads.popitem(last=False)[1] for _ in range(len(self.uploads) - keep)]
        for file in oldest:
            with suppress(Exception):  # the service deletes it within two days anyway
                self.api.files.delete(name=str(file.name))


def _silent(video: Video, fps: float, seconds: float) -> bytes:
    frames = frames_at(video.span.video, video.span.start + np.arange(0, seconds, 1 / fps), (1280, 720))
    with tempfile.TemporaryDirectory() as folder:
        write_video(path := Path(folder, "silent.mp4"), frames.pixels, fps)
        return path.read_bytes()


load = Gemini
