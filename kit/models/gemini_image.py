"""Gemini's image models, for the image-output form of the procedure track."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path

from google.genai import types
from PIL import Image

from kit.errors import JobFailed, Refused
from kit.models import backends
from kit.models.base import Request
from kit.models.gemini import check, client, obstacle

__all__ = ["check", "load"]


class GeminiImage:
    def __init__(self, model: backends.GeminiImage) -> None:
        self.model, self.api = model, client(model)

    def prepare(self, request: Request) -> Callable[[Path], None]:
        image = types.Part.from_bytes(data=request.image.read_bytes(), mime_type="image/png")
        content = types.Content(role="user", parts=[image, types.Part(text=request.prompt)])
        config = types.GenerateContentConfig(response_modalities=["IMAGE"], seed=request.seed, **request.arguments)
        return partial(self._generate, content, config)

    def _generate(self, content: types.Content, config: types.GenerateContentConfig, target: Path) -> None:
        response = self.api.models.generate_content(model=self.model.id, contents=content, config=config)
        # Drafts made while thinking come first.
        images = [part.inline_data.data for part in response.parts or () if part.inline_data and not part.thought]
        if not images:
            problem, filtered = obstacle(response)
            raise (Refused if filtered else JobFailed)(problem or "Gemini returned no image.")
        Image.open(io.BytesIO(images[-1] or b"")).save(target)


load = GeminiImage
