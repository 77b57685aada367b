"""Refusing a study's model entry that could not run, would slip past the budget, or would put a key in a file."""

import re
from collections.abc import Mapping
from typing import Any

from kit.errors import KitError
from kit.models import BACKENDS
from kit.models.base import Model

_SECRET = re.compile(r"(^|_)(api_?key|secret|password|(access|auth|api|hf)_token)$|^token$", re.IGNORECASE)


def check_entry(model: Model, given: Mapping[str, Any], listed: Mapping[str, Any]) -> None:
    """`given` is what the study wrote, and `listed` the catalog's entry."""
    hosted = BACKENDS[model.backend].lane == "service"
    prices = {
        "video": ["usd_per_second"],
        "image": ["usd_per_image"],
        "text": ["usd_per_m_input", "usd_per_m_output"],
    }[model.output]
    own_server = re.match(r"https?://(localhost|127\.|\[::1\])", model.base_url) or (
        model.base_url and not model.key_env and model.backend == "openai_chat"
    )
    # A price is for one id, size and sound. Keeping it for another would let a run pass its budget.
    changed = {
        key
        for key in ("id", "height", "audio")
        if key in given and given[key] != listed.get(key, Model.model_fields[key].default)
    }
    changed |= {key for key, value in model.arguments.items() if value != listed.get("arguments", {}).get(key)} & {
        "resolution", "generate_audio", "image_config",
    }  # fmt: skip
    problem = ""
    if model.backend == "folder" and not model.folder:
        problem = f"the service ended on {model.retired}, with no successor. " if model.retired else ""
        problem += f"To judge saved clips, write {{name: {model.name}, folder: <their folder>}}"
    elif model.backend not in ("folder", "function") and not model.id:
        problem = "give its `id`"
    elif model.name.lower().startswith(("control/", "probe/")) != (model.backend == "control"):
        problem = "controls, and only controls, have names that start with control/"
    elif model.backend == "fal" and model.base_url:
        problem = "fal takes no `base_url`. Its SDK reads the variable FAL_QUEUE_RUN_HOST"
    elif model.backend == "fal" and "height" in changed and not changed & {"id", "resolution"}:
        problem = "`height` alone does not reach fal. Also set `resolution` in `arguments`"
    elif secrets := list(filter(_SECRET.search, map(str, model.arguments))):
        problem = f"the argument {secrets[0]} would reach run.json and the report. Read it from the environment"
    elif (
        hosted
        and not own_server
        and not model.retired
        and any(getattr(model, key) is None or (changed and key not in given) for key in prices)
    ):
        problem = f"the budget needs its price. Add {' and '.join(prices)} (0 if it is free)"
    elif hosted and model.output == "video" and model.seconds % 1:
        problem = "services take whole `seconds`"
    elif (
        hosted
        and (fixed := {"duration", "duration_seconds"} & set(given.get("arguments", {})))
        and not str(model.arguments[min(fixed)]).startswith("$")
    ):
        problem = "set its length with `seconds`, which the budget counts, not in `arguments`"
    elif re.search(r"://[^/]*@|[?&](api_?)?key=", model.base_url):
        problem = "`base_url` holds a secret, which would reach run.json. Name a variable with `key_env`"
    if problem:
        raise KitError(f"{model.name}: {problem}.")
