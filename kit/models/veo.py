"""Veo, on Vertex AI."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import google.auth
from google import genai
from google.auth.exceptions import DefaultCredentialsError
from google.genai import types
from pydantic import ValidationError

from kit.errors import KitError, Refused
from kit.models import backends
from kit.models.base import Request
from kit.models.gemini import options
from kit.services.faults import ended


def _config(model: backends.Veo, seed: int, arguments: dict[str, Any]) -> types.GenerateVideosConfig:
    settings: dict[str, Any] = {
        "duration_seconds": model.seconds,
        "resolution": f"{model.height}p",
        "aspect_ratio": "16:9",
        "generate_audio": model.audio,
        "seed": seed,
    }
    return types.GenerateVideosConfig(**settings | arguments, number_of_videos=1)


def check(model: backends.Veo) -> None:
    if not os.environ.get("GOOGLE_CLOUD_PROJECT"):
        raise KitError("Veo runs on Vertex AI. Set GOOGLE_CLOUD_PROJECT, or use gemini-omni, which takes an API key.")
    if "output_gcs_uri" in model.arguments:
        raise KitError("remove output_gcs_uri: the kit stores the clips itself.")
    if model.arguments.get("enhance_prompt") is False:
        raise KitError("remove enhance_prompt: Veo 3 always rewrites its prompt, and fails a job that says otherwise.")
    try:
        _config(model, 0, model.arguments)
        google.auth.default()
    except ValidationError as error:
        raise KitError(f"Veo does not take these settings: {error}") from None
    except DefaultCredentialsError:
        raise KitError("no Google credentials. Run `gcloud auth application-default login`.") from None


class Veo:
    def __init__(self, model: backends.Veo) -> None:
        self.model = model
        project, location = os.environ["GOOGLE_CLOUD_PROJECT"], os.environ.get("GOOGLE_CLOUD_LOCATION", "us-central1")
        self.api = genai.Client(enterprise=True, project=project, location=location, http_options=options(model))

    def prepare(self, request: Request) -> Callable[[], str]:
        image = types.Image(image_bytes=request.image.read_bytes(), mime_type="image/png")
        source = types.GenerateVideosSource(prompt=request.prompt, image=image)
        config = _config(self.model, request.seed, request.arguments)
        return lambda: self.api.models.generate_videos(model=self.model.id, source=source, config=config).name or ""

    def collect(self, job: str, target: Path) -> dict[str, str] | None:
        operation = self.api.operations.get(types.GenerateVideosOperation.model_validate({"name": job}))
        if not operation.done:
            return None
        response = operation.response or types.GenerateVideosResponse()
        if response.generated_videos and (video := response.generated_videos[0].video):
            target.write_bytes(video.video_bytes or b"")
            return {}
        if response.rai_media_filtered_count or response.rai_media_filtered_reasons:
            raise Refused(f"Veo's filter: {'; '.join(response.rai_media_filtered_reasons or ['no reason given'])}")
        raise ended(f"Veo ended with no video: {operation.error or 'no reason given'}")


load = Veo
