"""A judge as the user chose it, and all that its method may see beside the clip and the item."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from PIL import Image
from pydantic import Field

from kit.common.settings import Settings, located, mapping, validate
from kit.conditions import Condition
from kit.errors import KitError, refuse, unknown
from kit.media.images import encode
from kit.models import user_code
from kit.models.base import VLM, Hosted, Picture
from kit.models.entries import make_vlm
from kit.services.asking import VLMCalls
from kit.store import keys
from kit.tracks import TRACKS
from kit.tracks.base import Method
from kit.variants import Variant, fill

OWN = Method("kit.judges.own")


class Judge(Settings):
    """An entry under a study's `judges`."""

    method: str = "paper"
    model: VLM | None = None
    fps: float = Field(default=4, gt=0, le=24)
    # VGI-Bench's ablations
    sampling: Literal["adaptive", "even"] = "adaptive"
    batching: Literal["window", "all_at_once"] = "window"
    rubric: bool = True
    completeness: bool = True
    # For `motion`: measure Physics-IQ's metrics on items that are not its own, too
    physics_iq: bool = False
    # The user's own
    folder: str = ""  # holds the module of a "module:function"
    weights: tuple[str, ...] = ()  # files or folders that it reads
    callable: Callable[..., Any] | None = Field(default=None, exclude=True)
    take: int = 0  # above 0, it is asked afresh, as the audit does to count verdicts that flip

    @property
    def entry(self) -> dict[str, Any]:
        """As a study would write it."""
        own = {"weights": list(self.weights)} if self.weights else {}
        return {"method": self.callable or self.method, "model": self.model, **keys.judge_settings(self), **own}

    @property
    def name(self) -> str:
        """The results table's `judge`: the model, and any setting that is not the default."""
        changed = [f"{name}={value}" for name, value in keys.judge_settings(self).items()]
        return " ".join([self.model.name, *changed] if self.model else changed)

    @property
    def may_vary(self) -> bool:
        """Between two askings. The kit's own code does not, nor does a local model, which is decoded greedily."""
        return ":" in self.method or isinstance(self.model, Hosted)

    def method_in(self, track: str) -> Method:
        return OWN if ":" in self.method else TRACKS[track].methods[self.method]


def make_judge(entry: Any, track: str, base: Path) -> Judge:
    place, methods = f"the {track} judge", TRACKS[track].methods
    given = mapping({"method": entry} if isinstance(entry, str) else entry, place)
    name = given.pop("method", "paper")
    own: dict[str, Any] = {}
    if callable(name):
        own, name = {"callable": name}, f"memory:{getattr(name, '__name__', 'function')}"
    elif ":" in (name := str(name).strip()):
        user_code.own_files(name, str(base))
        files = given.pop("weights", [])
        weights = [located(base, file) for file in (files if isinstance(files, list | tuple) else [files])]
        refuse(f"in {place}, `weights`:", [f"there is no {file}" for file in weights if not Path(file).exists()])
        own = {"folder": str(base), "weights": weights}
    elif (name := name.lower()) not in methods:
        raise KitError(f'in {place}, {unknown("method", name, methods)} For your own, write "module:function".')
    method = OWN if own else methods[name]
    takes = ["model", *method.settings] if method.takes_model else list(method.settings)
    if strays := [setting for setting in given if setting not in takes]:
        offered = unknown("key", strays[0], takes) if takes else "It takes no model and no settings."
        raise KitError(f"in {place}, `{name}` does not take `{strays[0]}`. {offered}")
    if model := given.get("model", method.default_model):
        given["model"] = make_vlm(model, base)
    judge = validate(Judge, given | own | {"method": name}, place)
    if method.needs_json and judge.model and not judge.model.writes_json:
        raise KitError(
            f"in {place}, {judge.model.name} is too small to give the paper's verdicts. "
            "Choose a larger model or another method."
        )
    if not (judge.rubric or judge.completeness):
        raise KitError(f"{place} needs at least one of `rubric` and `completeness`.")
    return judge


@dataclass(frozen=True)
class Context:
    """It never tells who made the clip."""

    settings: Judge
    condition: Condition
    vlm: VLMCalls | None = None
    transcript: str = ""
    description: str = ""

    @property
    def variant(self) -> Variant:
        return self.condition.variant

    @property
    def ask(self) -> VLMCalls:
        assert self.vlm, "this method has no model"
        return self.vlm

    def prompt(self, name: str, **values: object) -> str:
        return f"{self.variant.prompt('evidence')}\n\n{fill(self.variant.prompt(name), **values)}"


def picture(image: Image.Image, longest: int | None = None) -> Picture:
    return Picture(encode(image, "JPEG", longest))
