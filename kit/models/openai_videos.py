"""A server with the OpenAI-style /v1/videos job API, such as vLLM-Omni or SGLang.

The openai SDK marks its own client for this API as deprecated, so these are plain requests.
"""

import json
from pathlib import Path

import httpx

from kit.media.images import encode, letterbox, read_image
from kit.models.base import Generator, Request
from kit.models.diffusion import arguments_of, frame_count
from kit.models.loading import api_key
from kit.services.faults import ended


def check(model: Generator) -> None:
    _headers(model)


def _headers(model: Generator) -> dict[str, str]:
    return {"Authorization": f"Bearer {api_key(model)}"} if model.key_env else {}


class OpenAIVideos:
    def __init__(self, model: Generator) -> None:
        self.model = model
        self.http = httpx.Client(base_url=model.base_url, headers=_headers(model), timeout=min(model.deadline_s, 600))

    def submit(self, request: Request) -> str:
        model = self.model
        fields = {
            "model": model.id,
            "prompt": request.prompt,
            "size": f"{model.width}x{model.height}",
            "seconds": int(model.seconds),
            "fps": round(model.fps),
            "num_frames": frame_count(model),
            "seed": request.seed,
            **{name: value for name, value in model.scheduler.items() if name == "flow_shift"},
            **arguments_of(request),
        }
        form = {name: value if isinstance(value, str) else json.dumps(value) for name, value in fields.items()}
        image = encode(letterbox(read_image(request.image), (model.width, model.height)))  # or the server crops it
        response = self.http.post("videos", data=form, files={"input_reference": ("input.png", image, "image/png")})
        job: str = response.raise_for_status().json()["id"]
        return job

    def collect(self, job: str, target: Path) -> dict[str, str] | None:
        response = self.http.get(f"videos/{job}")
        # vLLM-Omni reports a failed job with the failure's own HTTP status, so the body is read first.
        record = response.json() if "json" in response.headers.get("content-type", "") else {}
        if record.get("status") == "failed":
            raise ended(f"The server ended job {job} as failed: {record.get('error')}")
        response.raise_for_status()
        if record.get("status") != "completed":
            return None
        target.write_bytes(self.http.get(f"videos/{job}/content", follow_redirects=True).raise_for_status().content)
        return {}


load = OpenAIVideos
