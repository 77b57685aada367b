"""A server with the OpenAI-style /v1/videos job API, such as vLLM-Omni or SGLang.

The openai SDK marks its own client for this API as deprecated, so these are plain requests.
"""

import json
from collections.abc import Callable
from pathlib import Path

import httpx

from kit.media.images import encode, letterbox, read_image
from kit.models import backends
from kit.models.base import Request
from kit.models.diffusion import arguments_of, frame_count
from kit.models.loading import api_key
from kit.services.faults import ended


def check(model: backends.VideoServer) -> None:
    _headers(model)


def _headers(model: backends.VideoServer) -> dict[str, str]:
    return {"Authorization": f"Bearer {api_key(model)}"} if model.key_env else {}


class OpenAIVideos:
    def __init__(self, model: backends.VideoServer) -> None:
        self.model = model
        self.http = httpx.Client(base_url=model.base_url, headers=_headers(model), timeout=min(model.deadline_s, 600))

    def prepare(self, request: Request) -> Callable[[], str]:
        model, arguments = self.model, arguments_of(request)
        extra = {name: arguments.pop(name) for name in model.extra_arguments(arguments)}
        fields = {
            "model": model.id,
            "prompt": request.prompt,
            "size": f"{model.width}x{model.height}",
            "seconds": int(model.seconds),
            "fps": round(model.fps),
            "num_frames": frame_count(model),
            "seed": request.seed,
            **model.scheduler,
            **arguments,
        }
        if extra:
            fields["extra_params"] = arguments.get("extra_params", {}) | extra
        form = {name: value if isinstance(value, str) else json.dumps(value) for name, value in fields.items()}
        image = encode(letterbox(read_image(request.image), (model.width, model.height)))  # or the server crops it
        files = {"input_reference": ("input.png", image, "image/png")}
        return lambda: str(self.http.post("videos", data=form, files=files).raise_for_status().json()["id"])

    def collect(self, job: str, target: Path) -> dict[str, str] | None:
        response = self.http.get(f"videos/{job}")
        # vLLM-Omni reports a failed job with the failure's own HTTP status, so the body is read first.
        record = response.json() if "json" in response.headers.get("content-type", "") else {}
        if record.get("status") == "failed":
            raise ended(f"The server ended job {job} as failed: {record.get('error')}")
        response.raise_for_status()
        if record.get("status") != "completed":
            return None
        download = self.http.get(f"videos/{job}/content", follow_redirects=True)
        if download.is_error and str(record.get("url")).startswith("http"):  # SGLang's cloud storage, which gets no key
            download = httpx.get(record["url"], follow_redirects=True, timeout=self.http.timeout)
        target.write_bytes(download.raise_for_status().content)
        return {}


load = OpenAIVideos
