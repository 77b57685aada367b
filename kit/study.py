"""A study file: read, checked, and with its names resolved against the catalog."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from string import Template
from typing import Any, Literal, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kit import models
from kit.errors import KitError, refuse
from kit.files import read_text
from kit.items import TRACKS, Track
from kit.judges import METHODS, PRO
from kit.judges.evidence import Judge, default_prompts
from kit.models.base import Model
from kit.models.entries import check_entry
from kit.speech import check_model
from kit.suites import Suite

Shape = TypeVar("Shape", bound=BaseModel)
_PRICES = {"usd_per_second": None, "usd_per_image": None}


class Settings(BaseModel):
    """The file as written. docs/studies.md describes each key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    suites: dict[str, Any] = Field(min_length=1)
    models: list[Any] = Field(min_length=1)
    judges: dict[str, Any] = {}
    describer: Any = None
    prompts: dict[str, str] = {}
    prediction_input: Literal["strip", "last_frame"] = "strip"
    questions: Literal["one", "all"] = "one"
    whisper: str = "large-v2"
    decoder: Literal["pyav", "decord"] = "pyav"
    budget_usd: float = Field(0, ge=0)
    seed: int = 0
    repeats: int = Field(1, ge=1, le=100)
    audit: int = Field(0, ge=0)


@dataclass(frozen=True)
class Study:
    path: Path
    settings: Settings
    suites: dict[Track, Suite]
    models: list[Model]
    judges: dict[Track, list[Judge]]
    describer: Model | None
    prompts: dict[str, str]

    @property
    def name(self) -> str:
        return self.path.stem


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """YAML keeps the last of two equal keys, which would drop a list of models unseen."""
        names = [str(key.value).lower() for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if names[index] in names[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} appears twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def load_study(path: str | Path) -> Study:
    path = Path(path).resolve()
    try:
        written = yaml.load(read_text(path), _Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise KitError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: {getattr(error, 'problem', error)}."
        ) from None
    if path.stem.lower() == "store":
        raise KitError(f"{path}: its results would land in the store's folder. Rename the file.")
    try:
        return _resolve(path, _validate(Settings, written, "the study"))
    except KitError as error:
        raise KitError(f"{path}: {error}") from None


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    known = list(known)
    near = get_close_matches(str(name), known, 1)
    return f"unknown {what} {name!r}. " + (
        f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(known)}."
    )


def _lowered(written: Any, place: str) -> dict[str, Any]:
    if not isinstance(written, dict):
        raise KitError(f"{place} should be a mapping of `key: value`, not {written!r}.")
    return {str(key).lower(): value for key, value in written.items() if value is not None}


def _validate(shape: type[Shape], written: Any, place: str) -> Shape:
    try:
        return shape.model_validate(_lowered(written, place))
    except ValidationError as error:
        problems = [
            unknown("key", problem["loc"][-1], shape.model_fields)
            if problem["type"] == "extra_forbidden"
            else f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
            for problem in error.errors()
        ]
        raise KitError("\n  ".join([f"in {place},", *problems])) from None


def _resolve(path: Path, settings: Settings) -> Study:
    base = path.parent
    written = {"suites": _lowered(settings.suites, "suites"), "judges": _lowered(settings.judges, "judges")}
    problems = [
        f"{key}: {unknown('track', name, TRACKS)}" for key in written for name in written[key] if name not in TRACKS
    ]
    refuse("in the study,", problems + _prompt_problems(settings.prompts))
    if Path(whisper := _local(base, settings.whisper), "model.safetensors").is_file():
        settings = settings.model_copy(update={"whisper": whisper})
    check_model(settings.whisper)
    suites = {track: _suite(written["suites"][track], track, base) for track in TRACKS if track in written["suites"]}
    if not suites:
        raise KitError("`suites:` names no file. Write, for example, `perception: questions.csv`.")
    entrants = [_entrant(entry, base) for entry in settings.models]
    labels = [model.label for model in entrants]
    refuse(
        "in models,",
        [f"{label} appears twice; name one differently" for label in set(labels) if labels.count(label) > 1],
    )
    judges = {track: _judges(written["judges"].get(track, {}), track, base) for track in suites}
    if settings.prediction_input == "strip" and any(judge.method == "motion" for judge in judges.get("prediction", [])):
        raise KitError("`motion` needs the scene's own framing. Add `prediction_input: last_frame`.")
    if not all(
        judge.method != "rules" or suites[track].path == "builtin" for track in judges for judge in judges[track]
    ):
        raise KitError("`rules` reads only the built-in tasks. Judge VGI-Bench with `method: paper`.")
    describer = None if settings.describer == "none" else _reader(settings.describer or PRO, base)
    return Study(path, settings, suites, entrants, judges, describer, default_prompts() | settings.prompts)


def _prompt_problems(prompts: Mapping[str, str]) -> list[str]:
    problems = []
    for name, text in prompts.items():
        if name not in default_prompts():
            problems.append(f"prompts: {unknown('prompt', name, default_prompts())}")
            continue
        offered = Template(default_prompts()[name]).get_identifiers()
        strays = [f"${word}" for word in Template(text).get_identifiers() if word not in offered]
        strays += [f"{{{word}}}" for word in re.findall(r"(?<!\$)\{(\w+)\}", text) if word in offered]
        if strays:
            takes = ", ".join(f"${word}" for word in offered) or "no placeholder"
            problems.append(f"prompts: {name} has {strays[0]}, which nothing would fill. It takes {takes}.")
    return problems


def _local(base: Path, written: str) -> str:
    return str((base / Path(written.replace("\\", "/")).expanduser()).resolve())


def _suite(entry: Any, track: str, base: Path) -> Suite:
    suite = _validate(Suite, {"path": entry} if isinstance(entry, str) else entry, f"the {track} suite")
    paths = {"path": suite.path, "videos": suite.videos}
    return suite.model_copy(
        update={key: _local(base, value) for key, value in paths.items() if value not in ("", "builtin")}
    )


def _model(entry: Any, base: Path) -> Model:
    given = _lowered({"name": entry} if isinstance(entry, str) else entry, "a model")
    name = str(given.get("name", ""))
    source = str(given.pop("like", name)).lower()
    own = next((backend for backend in ("folder", "function") if backend in given), None)
    if source not in models.catalog() and (source != name.lower() or not (own or "backend" in given)):
        raise KitError(
            unknown("model", source, models.catalog()) + " For your own, add `folder:`, `function:` or `backend:`."
        )
    listed = models.catalog().get(source, {})
    fields = listed | given | {"arguments": listed.get("arguments", {}) | _mapping(given.get("arguments", {}))}
    if own:  # it keeps only what describes the entry, and costs nothing unless the study says so
        fields |= _PRICES | {"arguments": {}} | given | {"backend": own}
    if fields["backend"] not in models.BACKENDS or (fields["backend"] == "control" and "backend" in given):
        raise KitError(f"{name}: " + unknown("backend", fields["backend"], set(models.BACKENDS) - {"control"}))
    if models.BACKENDS[fields["backend"]].reads:
        fields["output"] = "text"
    fields |= {key: [fields[key]] for key in ("lora", "weights", "tracks") if isinstance(fields.get(key), str)}
    model = _validate(Model, fields, f"the model {name}")
    check_entry(model, given, listed)

    def located(written: str) -> str:
        """Hub ids stay as they are."""
        local = written.startswith((".", "/", "~")) or (written and Path(_local(base, written)).exists())
        return _local(base, written) if local else written

    return model.model_copy(
        update={
            "id": located(model.id) if model.backend in ("diffusion", "local_reader") else model.id,
            "lora": tuple(map(located, model.lora)),
            "weights": tuple(_local(base, file) for file in model.weights),
            "folder": _local(base, model.folder),
        }
    )


def _mapping(arguments: Any) -> dict[str, Any]:
    _lowered(arguments, "arguments")
    return dict(arguments)


def _entrant(entry: Any, base: Path) -> Model:
    model = _model(entry, base)
    allowed = ["native", "flattened", "no-video"] if model.output == "text" else ["", "blank"]
    if model.setting not in allowed:
        raise KitError(f"{model.name} needs `setting:` to be {' or '.join(name or 'left out' for name in allowed)}.")
    return model


def _reader(entry: Any, base: Path) -> Model:
    model = _model(entry, base)
    if model.output != "text":
        raise KitError(f"{model.name} generates; a judge or describer must be a model that reads. See `kit models`.")
    return model


def _judges(entries: Any, track: Track, base: Path) -> list[Judge]:
    judges: list[Judge] = []
    for entry in (entries or [{}]) if isinstance(entries, list) else [entries]:
        place = f"the {track} judge"
        given = _lowered({"method": entry} if isinstance(entry, str) else entry, place)
        name = given["method"] = str(given.get("method", "paper")).lower()
        offered = [method for where, method in METHODS if where == track and method != "choice"]
        if name not in offered:
            raise KitError(f"in {place}, " + unknown("method", name, offered))
        if default := METHODS[track, name].default_model:
            given["model"] = _reader(given.get("model", default), base)
        elif len(given) > 1:
            raise KitError(f"in {place}, `{name}` takes no model and no settings.")
        judge = _validate(Judge, given, place)
        if name == "paper" and judge.model and not judge.model.writes_json:
            raise KitError(
                f"in {place}, {judge.model.name} is too small to give the paper's verdicts. "
                "Choose a larger model or another method."
            )
        if (track != "procedure" and set(judge.changed) - {"fps"}) or not (judge.rubric or judge.completeness):
            raise KitError(
                f"in {place}: sampling, batching, rubric and completeness are for procedure, "
                "which needs one of the last two."
            )
        if any((other.method, other.name) == (judge.method, judge.name) for other in judges):
            raise KitError(f"{place} {judge.name} appears twice; name one model differently.")
        judges.append(judge)
    return judges
