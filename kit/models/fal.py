"""Models hosted on fal's queue."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import httpx

from kit.errors import JobGone, KitError
from kit.models import backends
from kit.models.base import Request
from kit.models.loading import api_key
from kit.services.faults import ended


def check(model: backends.Fal) -> None:
    if not find_spec("fal_client"):
        raise KitError('it needs the `fal` extra. In the kit\'s folder: pip install ".[fal]"')
    api_key(model, "FAL_KEY")


class Fal:
    def __init__(self, model: backends.Fal) -> None:
        import fal_client.client

        self.model, self.key, self.sdk = model, api_key(model, "FAL_KEY"), fal_client.client
        self.api = self.sdk.SyncClient(self.key)
        self.http = httpx.Client(timeout=min(model.deadline_s, 120))

    def prepare(self, request: Request) -> Callable[[], str]:
        # Endpoints differ in the type of `duration` and in which fields they take, so the catalog has placeholders.
        seconds = f"{self.model.seconds:g}"
        filled = {
            "$seconds": int(self.model.seconds),
            "$seconds_text": seconds,
            "$audio": self.model.audio,
            "$seed": request.seed,
        }
        body: dict[str, Any] = {name: filled.get(str(value), value) for name, value in request.arguments.items()}
        body |= {
            "prompt": request.prompt,
            self.model.image_key: self.sdk.encode(request.image.read_bytes(), "image/png"),
        }
        # Not the SDK's submit, which sends a paid request up to ten times and has no switch for that.
        headers = {"Authorization": f"Key {self.key}"}
        built = self.http.build_request("POST", self.sdk.QUEUE_URL_FORMAT + self.model.id, json=body, headers=headers)
        return lambda: str(self.http.send(built).raise_for_status().json()["request_id"])

    def collect(self, job: str, target: Path) -> dict[str, str] | None:
        handle = self.api.get_handle(self.model.id, job)
        status = handle.status()
        if not isinstance(status, self.sdk.Completed):
            return None
        if status.error:  # the queue has no failed state
            raise ended(f"fal: {status.error} ({status.error_type})")
        try:
            result = handle.get()
        except self.sdk.FalClientHTTPError as error:
            if error.status_code in (400, 422):
                raise ended(f"fal: {error}") from None
            raise
        download = self.http.get(result["video"]["url"], follow_redirects=True)
        if download.status_code in (401, 403):  # an expired link, not a bad key
            raise JobGone(f"fal no longer serves the clip of job {job}")
        target.write_bytes(download.raise_for_status().content)
        return {"rewritten_prompt": result.get("expanded_prompt") or result.get("actual_prompt") or ""}


load = Fal
