"""A study file: read, checked, and with its names resolved against the catalog."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import Field

from kit.common.files import anchored, read_text, safe_name
from kit.common.settings import Settings, located, mapping, validate
from kit.conditions import DEFAULT_DESCRIBER
from kit.errors import KitError, refuse, unknown
from kit.generation import BASELINE_PROMPTS, MOST_REPEATS
from kit.judges.context import Judge, make_judge
from kit.models.base import VLM, Generator
from kit.models.entries import make_model, make_vlm
from kit.models.speech import check_model
from kit.suites import vgi_bench
from kit.suites.loading import make_suite
from kit.suites.suite import Suite
from kit.tracks import TRACKS
from kit.variants import Variant, make_variant


class StudyFile(Settings):
    """The file as written. docs/studies.md describes each key."""

    suites: dict[str, Any] = Field(min_length=1)
    models: list[Any] = Field(min_length=1)
    judges: dict[str, Any] = Field(default_factory=dict)
    variants: dict[str, Any] = Field(default_factory=dict)
    describer: Any = None
    prompts: dict[str, str] = Field(default_factory=dict)
    prediction_input: Literal["strip", "last_frame"] = "strip"
    questions: Literal["one", "all"] = "one"
    whisper: str = "large-v2"
    language: str | None = None
    decoder: Literal["pyav", "decord"] = "pyav"
    budget_usd: float = Field(default=0, ge=0)
    seed: int = 0
    repeats: int = Field(default=1, ge=1, le=MOST_REPEATS)
    audit: int = Field(default=0, ge=0)
    notebooks: str = ""
    allow_short_clips: bool = False


@dataclass(frozen=True)
class Study:
    path: Path
    text: str
    settings: StudyFile
    suites: dict[str, Suite]
    models: list[Generator | VLM]
    judges: dict[str, list[Judge]]
    variants: list[Variant]  # a study without any has one, with no name
    describer: VLM | None
    whisper: str

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def shows_published(self) -> bool:
        """VGI-Bench's published leaderboards belong beside its own tasks alone."""
        return "procedure" in self.suites and vgi_bench.fits(Path(self.suites["procedure"].path))


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """YAML keeps the last of two equal keys, which would drop a list of models unseen."""
        names = [str(key.value).lower() for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if names[index] in names[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} appears twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        """YAML would read `step: 002000` as octal. As text it is 2000 where a number is wanted, and else a name."""
        return node.value if re.fullmatch(r"[-+]?0\d+", node.value) else super().construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int)


def load_study(path: str | Path) -> Study:
    path = anchored(path)
    try:
        written = yaml.load(text := read_text(path), _Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise KitError(f"{place}: {getattr(error, 'problem', error)}.") from None
    if path.stem.lower() == "store":
        raise KitError(f"{path}: its results would land in the store's folder. Rename the file.")
    try:
        return _resolve(path, text, validate(StudyFile, written, "the study"))
    except KitError as error:
        raise KitError(f"{path}: {error}") from None


def _resolve(path: Path, text: str, settings: StudyFile) -> Study:
    base = path.parent
    written = {"suites": mapping(settings.suites, "suites"), "judges": mapping(settings.judges, "judges")}
    strays = [(key, name) for key, names in written.items() for name in names if name not in TRACKS]
    refuse("in the study,", [f"{key}: {unknown('track', name, TRACKS)}" for key, name in strays])
    variants = _variants(settings)
    whisper = located(base, settings.whisper)
    whisper = whisper if Path(whisper, "model.safetensors").is_file() else settings.whisper
    check_model(whisper)
    if settings.notebooks and not Path(located(base, settings.notebooks)).is_dir():
        raise KitError(f"`notebooks:` names {located(base, settings.notebooks)}, which is no folder.")
    suites = {
        track: make_suite(written["suites"][track], track, base) for track in TRACKS if track in written["suites"]
    }
    if not suites:
        raise KitError("`suites:` names no file. Write, for example, `perception: questions.csv`.")
    models = [_entrant(entry, base) for entry in settings.models]
    labels = [model.label for model in models]
    refuse(
        "in models,", [f"{each} appears twice; name one differently" for each in set(labels) if labels.count(each) > 1]
    )
    judges = {track: _judges(written["judges"].get(track) or {}, track, base) for track in suites}
    for track, judge in ((track, judge) for track, listed in judges.items() for judge in listed):
        for variant in variants:
            if judge.method_in(track).needs_last_frame and variant.prediction_input == "strip":
                where = f" to the variant {variant.name}" if variant.name else ""
                raise KitError(
                    f"`{judge.method}` needs the scene's own framing. Add `prediction_input: last_frame`{where}."
                )
    describer = None if settings.describer == "none" else make_vlm(settings.describer or DEFAULT_DESCRIBER, base)
    return Study(path, text, settings, suites, models, judges, variants, describer, whisper)


def _variants(settings: StudyFile) -> list[Variant]:
    usual = {"prediction_input": settings.prediction_input, "decoder": settings.decoder, "prompts": settings.prompts}
    if not settings.variants:
        return [make_variant(usual, "the study")]
    variants = []
    for name, written in settings.variants.items():
        place = f"the variant {name}"
        if safe_name(name) != name or name in TRACKS:
            raise KitError(f"{place} is also a folder's name: use letters, digits, - and _, and not a track's name.")
        given = mapping(written or {}, place)
        prompts = settings.prompts | mapping(given.get("prompts", {}), f"{place}'s prompts")
        variants.append(make_variant(usual | given | {"name": name, "prompts": prompts}, place))
    return variants


def _entrant(entry: Any, base: Path) -> Generator | VLM:
    model = make_model(entry, base)
    allowed = list(BASELINE_PROMPTS) if isinstance(model, VLM) else ["", "blank"]
    if model.setting not in allowed:
        raise KitError(f"{model.name} needs `setting:` to be {' or '.join(name or 'left out' for name in allowed)}.")
    return model


def _judges(entries: Any, track: str, base: Path) -> list[Judge]:
    judges: list[Judge] = []
    for entry in entries if isinstance(entries, list) else [entries]:
        judge = make_judge(entry, track, base)
        if any((other.method, other.name) == (judge.method, judge.name) for other in judges):
            raise KitError(f"the {track} judge {judge.name or judge.method} appears twice; name one model differently.")
        judges.append(judge)
    return judges
