"""The catalog, and the back ends that run its entries."""

import os
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import yaml

from kit.errors import KitError
from kit.files import read_text
from kit.models.base import Model

Lane = Literal["cpu", "gpu", "service"]
KEYS_IN_USE: set[str] = set()  # to be struck from error text


@dataclass(frozen=True)
class Backend:
    lane: Lane  # where its work runs
    reads: bool = False  # a reader, not a generator
    takes_video_files: bool = False


# Each name is a module in this package.
BACKENDS = {
    "control": Backend("cpu"),
    "folder": Backend("cpu"),
    "function": Backend("gpu"),
    "diffusion": Backend("gpu"),
    "veo": Backend("service"),
    "omni": Backend("service"),
    "fal": Backend("service"),
    "gemini_image": Backend("service"),
    "gemini": Backend("service", reads=True, takes_video_files=True),
    "openai_chat": Backend("service", reads=True),
    "local_reader": Backend("gpu", reads=True),
}


@cache
def catalog() -> dict[str, dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = yaml.safe_load(read_text(Path(__file__).with_name("catalog.yaml")))
    return entries


def backend(model: Model) -> ModuleType:
    return import_module(f"kit.models.{model.backend}")


def is_paid(model: Model) -> bool:
    return bool(model.clip_usd or model.tokens_usd(1, 1))


def lane(model: Model) -> Lane:
    """Paid work always runs as a service does, in the process that holds the budget."""
    return "service" if is_paid(model) else BACKENDS[model.backend].lane


def kind(model: Model) -> str:
    if model.backend == "control":
        return model.id.partition("/")[0]
    return "baseline" if model.output == "text" else model.output


def check_live(model: Model) -> None:
    if model.retired and model.retired <= date.today() and model.backend != "folder":
        successor = f"Its successor is {model.successor}" if model.successor else "It has no successor"
        saved = f"; to judge saved clips, write {{name: {model.name}, folder: <their folder>}}"
        raise KitError(f"retired on {model.retired}. {successor}{'' if model.output == 'text' else saved}.")


def api_key(model: Model, *variables: str) -> str:
    names = [model.key_env] if model.key_env else variables
    key = next((os.environ[name].strip() for name in names if os.environ.get(name, "").strip()), None)
    if key is None:
        raise KitError(f"no API key. Set the environment variable {names[0]}.")
    if not (key.isascii() and key.isprintable()):
        raise KitError(f"the key in {names[0]} holds characters that no key has. Copy it again.")
    if len(key) >= 8:  # shorter ones are stand-ins for servers that check none
        KEYS_IN_USE.add(key)
    return key
