"""Gemini Omni, through the Interactions API."""

import base64
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kit.errors import KitError
from kit.models import backends
from kit.models.base import Request
from kit.models.gemini import client, gemini_key, wait_until_active
from kit.services.faults import ended


def check(model: backends.Omni) -> None:
    gemini_key(model)


class Omni:
    def __init__(self, model: backends.Omni) -> None:
        self.model, self.api = model, client(model)

    def prepare(self, request: Request) -> Callable[[], str]:
        image = base64.b64encode(request.image.read_bytes()).decode()
        content = [
            {"type": "image", "data": image, "mime_type": "image/png"},
            {"type": "text", "text": request.prompt},
        ]
        body: dict[str, Any] = {
            "model": self.model.id,
            "background": True,
            "input": [{"type": "user_input", "content": content}],
            "response_format": {
                "type": "video",
                "duration": f"{self.model.seconds:g}s",
                "resolution": f"{self.model.height}p",
                "aspect_ratio": "16:9",
                "delivery": "uri",  # inline delivery ends at about 4 MB
                **request.arguments,
            },
            "generation_config": {"video_config": {"task": "image_to_video"}},
        }
        json.dumps(body)  # the SDK would meet an argument that is no JSON only while sending
        return lambda: self.api.interactions.create(**body).id

    def collect(self, job: str, target: Path) -> dict[str, str] | None:
        interaction: Any = self.api.interactions.get(job)
        if interaction.status not in ("completed", "failed", "cancelled", "incomplete", "budget_exceeded"):
            return None
        if not (video := interaction.output_video):
            details = interaction.model_dump(include={"errors", "error"}, exclude_none=True)
            raise ended(
                f"Gemini Omni ended as {interaction.status} with no video: {details or interaction.output_text}"
            )
        if video.data:
            target.write_bytes(base64.b64decode(video.data))
        elif name := re.search(r"files/[\w-]+", video.uri or ""):
            wait_until_active(self.api, name[0], self.model)
            target.write_bytes(self.api.files.download(file=name[0]) or b"")
        else:
            raise KitError(f"Gemini Omni delivered job {job} to {video.uri}, which the kit cannot fetch.")
        return {}


load = Omni
