"""From what a user writes to a model. An entry that would slip past the budget or put a secret in a file is refused."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from kit.common.files import anchored, read_text, typed_path
from kit.common.settings import located, mapping, validate
from kit.errors import KitError, secrets, unknown
from kit.models.backends import BACKENDS, Control, Diffusion, Fal, Function, HostedGenerator, LocalVLM, SavedClips
from kit.models.base import VLM, Generator, Hosted, HostedVLM
from kit.models.diffusion_options import noise_level
from kit.tracks import TRACKS

_SECRET_NAME = re.compile(
    r"(^|[_-])(api[_-]?key|secret([_-]?key)?|password|authorization|cookie|(access|auth|api|hf)[_-]?token)$|^token$",
    re.IGNORECASE,
)
_KEY_LIKE_NAME = re.compile(r"(key|token|secret|credentials?|auth)$", re.IGNORECASE)
_KEY_LIKE_TEXT = re.compile(r"(?=[\w.:=+-]*\d)[\w.:=+-]{16,}")
_SECRET_TEXT = re.compile(r"(^|: )(Bearer|Basic|Key) \S{8,}$|://[^/\s]*@|[?&]((api_?)?key|token)=")
_PRICES = {
    "video": ["usd_per_second"],
    "image": ["usd_per_image"],
    "text": ["usd_per_m_input", "usd_per_m_output"],
}
_PRICED_ARGUMENTS = ("resolution", "generate_audio", "image_config")
_REWRITING_ARGUMENTS = ("enable_prompt_expansion", "prompt_expansion_mode", "enable_prompt_enhancement")
_NOT_THE_USERS_OWN = (
    *("usd_per_second", "usd_per_image", "arguments", "track_arguments"),
    *("allowed_seconds", "max_prompt_bytes", "concurrency"),
)
_OFF = (False, "disabled")


@cache
def catalog() -> dict[str, dict[str, Any]]:
    text = read_text(Path(__file__).with_name("catalog.yaml"))
    entries: dict[str, dict[str, Any]] = yaml.load(text, yaml.CSafeLoader)
    return entries


def make_model(entry: Any, base: Path | None = None) -> Generator | VLM:
    """From a catalog name, a study's entry or a function. Paths start from `base`, or else the working directory."""
    if isinstance(entry, Generator | VLM):
        return entry
    if isinstance(entry, str):
        entry = {"name": entry.replace(":", "-"), "function": entry} if ":" in entry else {"name": entry}
    elif callable(entry):
        entry = {"name": getattr(entry, "__name__", "function"), "function": entry}
    given = {
        name: str(value) if isinstance(value, Path) else value for name, value in mapping(entry, "a model").items()
    }
    name = str(given.get("name", ""))
    like = str(given.pop("like", name)).lower()
    own = next((backend for backend in ("folder", "function") if backend in given), None)
    if like not in catalog() and (like != name.lower() or not (own or "backend" in given)):
        advice = "For your own, add `folder:`, `function:` or `backend:`."
        raise KitError(f"{unknown('model', like, catalog())} {advice}")
    listed = catalog().get(like, {})
    backend = own or given.get("backend") or listed["backend"]
    if backend not in BACKENDS or (backend == "control" and "backend" in given):
        raise KitError(f"{name}: " + unknown("backend", backend, set(BACKENDS) - {"control"}))
    shape = BACKENDS[backend]
    _refuse_other_settings(name, backend, given, listed)
    inherited = {field: value for field, value in listed.items() if field in shape.model_fields}
    if own:  # it keeps only what describes the entry, and costs nothing unless the study says so
        inherited = {field: value for field, value in inherited.items() if field not in _NOT_THE_USERS_OWN}
    if like != name.lower():  # a model that is only `like` one in the catalog must not pass for it
        inherited.pop("display_name", None)
    model: Generator | VLM = validate(shape, _merged(inherited, given) | {"backend": backend}, f"the model {name}")
    if problem := next(_problems(model, given, listed), None):
        raise KitError(f"{model.name}: {problem}.")
    return _with_paths(model, base or anchored("."))


def _refuse_other_settings(name: str, backend: str, given: Mapping[str, Any], listed: Mapping[str, Any]) -> None:
    """A setting that never reached the model would pass one model's clips off as another's."""
    shape = BACKENDS[backend]
    taken = {field for field, about in shape.model_fields.items() if not about.exclude}
    anywhere = {field for each in BACKENDS.values() for field in each.model_fields}
    for field, value in given.items():
        is_changed = field in shape.fixed and value != listed.get(field, getattr(shape.model_construct(), field))
        if is_changed or field in anywhere - taken:
            raise KitError(
                f"{name}: the back end `{backend}` does not take `{field}`, so it would have no effect. Remove it."
            )


def make_vlm(entry: Any, base: Path | None = None) -> VLM:
    if not isinstance(model := make_model(entry, base), VLM):
        raise KitError(f"{model.name} generates; a judge or describer must be a model that reads. See `kit models`.")
    return model


def _merged(listed: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    fields, written, usual = {**listed, **given}, given.get("arguments", {}), listed.get("arguments", {})
    mapping(written, "arguments")
    # `null` takes one of the catalog's arguments away.
    fields["arguments"] = {
        name: value for name, value in (usual | written).items() if value is not None or name not in usual
    }
    if "track_arguments" in listed and "track_arguments" not in given:
        fields["track_arguments"] = {
            track: {name: value for name, value in arguments.items() if name not in written}
            for track, arguments in listed["track_arguments"].items()
        }
    for_tracks = mapping(given.get("track_arguments", {}), "track_arguments").values()
    for switch in _REWRITING_ARGUMENTS if "rewrites_prompt" not in given else ():
        if switch in written:
            fields["rewrites_prompt"] = written[switch] not in _OFF
        if any(mapping(each, "track_arguments").get(switch, False) not in _OFF for each in for_tracks):
            fields["rewrites_prompt"] = True
    if callable(fields.get("function")):
        fields["callable"] = fields.pop("function")
    for name in ("lora", "weights", "tracks"):
        if isinstance(fields.get(name), str):
            fields[name] = [fields[name]]
    return fields


def _with_paths(model: Generator | VLM, base: Path) -> Generator | VLM:
    def local_or_hub(written: str) -> str:
        is_local = written.startswith((".", "/", "~")) or (written and Path(located(base, written)).exists())
        return located(base, written) if is_local else written

    def lora(written: str) -> str:
        """A link stands for its target only if that alone names a noise level."""
        target, link = local_or_hub(written), base / typed_path(written).expanduser()
        return str(link) if link.exists() and (noise_level(link) or not noise_level(Path(target))) else target

    paths: dict[str, Any] = {}
    if isinstance(model, Diffusion | LocalVLM | Function):
        paths["id"] = local_or_hub(model.id)
    if isinstance(model, Diffusion):
        paths["lora"] = tuple(map(lora, model.lora))
    if isinstance(model, Function):
        paths["weights"] = tuple(located(base, file) for file in model.weights)
    if isinstance(model, Function | SavedClips):
        paths["folder"] = located(base, model.folder)
    return model.model_copy(update=paths)


def _problems(model: Generator | VLM, given: Mapping[str, Any], listed: Mapping[str, Any]) -> Iterator[str]:
    """`given` is what the user wrote, and `listed` the catalog's entry."""
    yield from model.problems()
    if model.name.lower().startswith(("control/", "probe/")) != isinstance(model, Control):
        yield "controls, and only controls, have names that start with control/"
    for track in [*(model.tracks or ()), *getattr(model, "track_arguments", ())]:
        if track not in TRACKS:
            yield unknown("track", track, TRACKS).rstrip(".")
    if bool(model.series) != (model.step is not None):
        yield "a checkpoint needs both `series` and `step`"
    if isinstance(model, Hosted) and not re.fullmatch(r"[A-Z_][A-Z\d_]*|[A-Za-z_]*\d{0,2}", model.key_env):
        yield "`key_env` is the name of an environment variable, such as MY_KEY, and never the key itself"
    for place in _secrets_in("", given):
        yield (
            f"{place} holds a secret, which would reach run.json and the report. "
            "Read it from the environment, and name its variable with `key_env`"
        )
    if isinstance(model, HostedGenerator | HostedVLM):
        yield from _service_problems(model, given, listed)


def _secrets_in(place: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for name, part in value.items():
            inner = f"{place}.{name}".lstrip(".")
            if _SECRET_NAME.search(str(name)):
                yield inner
            yield from _secrets_in(inner, part)
    elif isinstance(value, list | tuple):
        if len(value) == 2 and isinstance(value[0], str) and _SECRET_NAME.search(value[0]):  # a header as a pair
            yield place
        for part in value:
            yield from _secrets_in(place, part)
    elif isinstance(value, str):
        header, _, text = value.rpartition(": ")
        is_key_like = _KEY_LIKE_NAME.search(header or place) and _KEY_LIKE_TEXT.fullmatch(text)
        if is_key_like or _SECRET_TEXT.search(value) or any(secret in value for secret in secrets()):
            yield place


def _service_problems(
    model: HostedGenerator | HostedVLM, given: Mapping[str, Any], listed: Mapping[str, Any]
) -> Iterator[str]:
    # A price is for one id, size and sound. Keeping it for another would let a run pass its budget.
    usual = {"id": "", "height": 720, "audio": False} | dict(listed)
    changed = {name for name in ("id", "height", "audio") if name in given and given[name] != usual[name]}
    overrides = [given.get("arguments", {}), *given.get("track_arguments", {}).values()]
    for arguments in overrides:
        usual_arguments = listed.get("arguments", {})
        changed |= {
            name for name in _PRICED_ARGUMENTS if arguments.get(name, ...) not in (..., usual_arguments.get(name))
        }
    if isinstance(model, Fal) and "id" not in changed:
        if "height" in changed and "resolution" not in changed:
            yield "`height` alone does not reach fal. Also set `resolution` in `arguments`"
        if "audio" in changed and "$audio" not in model.arguments.values():
            yield "this endpoint has no switch for `audio`"
    prices = _PRICES[model.output]
    unpriced = any(getattr(model, price) is None or (changed and price not in given) for price in prices)
    if unpriced and not model.is_own_server and not model.retired:
        yield f"the budget needs its price. Add {' and '.join(prices)} (0 if it is free)"
    if isinstance(model, HostedGenerator) and model.output == "video":
        if model.allowed_seconds and model.seconds not in model.allowed_seconds and "id" not in changed:
            yield f"it makes clips of {', '.join(map(str, model.allowed_seconds))} `seconds`, not {model.seconds:g}"
        lengths = [
            each[name] for each in overrides for name in ("duration", "duration_seconds", "seconds") if name in each
        ]
        if any(not str(length).startswith("$") for length in lengths):
            yield "set its length with `seconds`, which the budget counts, not in `arguments`"
