"""Checking that a model can run here, and holding local weights so that each is loaded once."""

import gc
import os
import sys
import threading
from datetime import date
from importlib import import_module
from types import ModuleType
from typing import Any

from kit.common.files import file_version, files_below
from kit.errors import API_KEYS_IN_USE, KitError
from kit.models import speech
from kit.models.backends import SavedClips
from kit.models.base import VLM, Generator, Hosted, Model

VLM_GB = 20  # free GPU memory below which a generator is unloaded to make room for a VLM
_NOT_WEIGHTS = {"name", "display_name", "setting", "tracks", "note", "series", "step"}

one_local_call = threading.RLock()  # a local model takes one call at a time, while other threads decode for it
_loaded: dict[str, tuple[Model, Any]] = {}


def backend(model: Model) -> ModuleType:
    return import_module(f"kit.models.{model.module}")


def check_not_retired(model: Model) -> None:
    if model.retired and model.retired <= date.today() and not isinstance(model, SavedClips):
        advice = f"Its successor is {model.successor}" if model.successor else "It has no successor"
        if isinstance(model, Generator):
            advice += f"; to judge saved clips, write {{name: {model.name}, folder: <their folder>}}"
        raise KitError(f"{model.name}: retired on {model.retired}. {advice}.")


def obstacle(model: Model) -> str:
    """Why the model cannot run where this is called, or "" if it can."""
    try:
        check_not_retired(model)
        backend(model).check(model)
    except KitError as error:
        return f"{model.name}: {str(error).removeprefix(model.name).lstrip(': ')}"
    return ""


def api_key(model: Hosted, *variables: str) -> str:
    names = [model.key_env] if model.key_env else variables
    key = next((os.environ[name].strip() for name in names if os.environ.get(name, "").strip()), None)
    if key is None:
        raise KitError(f"no API key. Set the environment variable {names[0]}.")
    if not (key.isascii() and key.isprintable()):
        raise KitError(f"the API key in {names[0]} holds characters that no key has. Copy it again.")
    if len(key) >= 8:  # shorter ones are stand-ins for servers that check none
        API_KEYS_IN_USE.add(key)
    return key


def identity(model: Model) -> str:
    """Equal for entries that one loaded model serves, until a local file of theirs changes."""
    versions = [file_version(file) for source in model.local_files() for file in files_below(source).values()]
    return f"{model.model_dump_json(exclude=_NOT_WEIGHTS)} {versions}"


def load(model: Model) -> Any:
    if problem := obstacle(model):
        raise KitError(problem)
    return backend(model).load(model)


def load_weights(model: Model) -> Any:
    """`load`, once for the whole process."""
    name = identity(model)
    with one_local_call:
        if name not in _loaded:
            _make_room(model)
            _loaded[name] = model, load(model)
        return _loaded[name][1]


def _make_room(model: Model) -> None:
    """There is room for one generator and two VLMs. On a GPU, a generator is loaded into an empty card."""
    torch = sys.modules.get("torch")
    free_gb = torch.cuda.mem_get_info()[0] / 1e9 if torch and torch.cuda.is_initialized() else None
    vlms = [name for name, (held, _) in _loaded.items() if isinstance(held, VLM)]
    generators = [name for name in _loaded if name not in vlms]
    if isinstance(model, VLM):
        leaving = vlms[:-1] if free_gb is None or free_gb >= VLM_GB else [*vlms[:-1], *generators]
    elif free_gb is None:
        leaving = generators
    else:
        leaving = list(_loaded)
        speech.load_whisper.cache_clear()
    for name in leaving:
        del _loaded[name]
    if leaving:
        gc.collect()  # torch reuses the freed GPU memory
