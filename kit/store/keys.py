"""The key of every piece of work in the store: a hash of its recipe.

A recipe holds only what shapes the output. Each name in one is spelled out here, so that renaming a field, a class or
a module changes no key. Changing a recipe would make every user buy their clips again; tests/store guards that.
"""

import hashlib
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from kit.common.files import digest
from kit.items import Item, Span
from kit.models import user_code
from kit.models.backends import (
    Control,
    Diffusion,
    Fal,
    Function,
    HostedGenerator,
    LocalVLM,
    OpenAIChat,
    SavedClips,
    VideoServer,
)
from kit.models.base import VLM, Generator, Hosted, HostedVLM, Model, Part, Picture, Priced, Video
from kit.models.diffusion_options import noise_level
from kit.store import Store
from kit.variants import Variant

Recipe = dict[str, Any]
CONTROLS_VERSION = 1  # raise it when a control's script changes
BLANK_PICTURE = {"picture": "blank"}


def content(value: Any, store: Store) -> Any:
    """A value with each file replaced by its hash."""
    if isinstance(value, Span):
        return [store.hash(value.video), value.start, value.end]
    if isinstance(value, dict):
        return {name: content(part, store) for name, part in value.items()}
    return store.hash(value) if isinstance(value, Path) else value


def _if_set(**parts: Any) -> Recipe:
    """Later additions to a recipe. They are left out when unused, so that earlier keys stay as they are."""
    return {name: value for name, value in parts.items() if value}


# Items. A track that is not listed here is keyed by all of its item's fields.

_ITEMS: dict[str, Callable[[Any], Recipe]] = {
    "perception": lambda item: {
        "image": item.image,
        "video": item.video,
        "question": item.question,
        "options": item.options,
        "answer": item.answer,
    },
    "prediction": lambda item: {
        "image": item.image,
        "before": item.before,
        "gold": item.gold,
        "twin_gold": item.twin_gold,
        "second_take": item.second_take,
    },
    "procedure": lambda item: {
        "image": item.image,
        "prompt": item.prompt,
        "image_prompt": item.image_prompt,
        "goal": item.goal,
        "rubric": item.rubric,
        "tiers": item.tiers,
        "truth_image": item.gold_image,
        "truth_text": item.gold_text,
        "rubric_sees": item.rubric_sees,
        "puzzle": item.puzzle,
        **_if_set(gold_video=item.gold_video),
    },
}
_METHODS = ("paper", "blind", "motion", "outcome", "rules", "ending")  # any other is keyed by all the item's fields
# What only the methods that read pixels use.
_GEOMETRY: dict[str, Callable[[Any], Recipe]] = {
    "perception": lambda item: _if_set(points=item.points),
    "prediction": lambda item: _if_set(
        scene=item.scene, physics_iq=item.physics_iq, gold_mask=item.gold_mask, second_mask=item.second_mask
    ),
    "procedure": lambda item: _if_set(piece=item.piece, target=item.target, floor=item.floor, box=item.box),
}


def _every_field(item: Item) -> Recipe:
    spelled = {field.name: getattr(item, field.name) for field in fields(item) if field.compare}
    return {name: value for name, value in spelled.items() if value or name != "points"}


def item_recipe(item: Item, store: Store) -> Recipe:
    recipe: Recipe = content(_ITEMS.get(item.track, _every_field)(item), store)
    return recipe


def layout(item: Item, variant: Variant) -> Recipe:
    """How the item's picture departs from the paper's."""
    if item.ready_picture(variant):
        return {}
    decoder = _if_set(decoder=variant.decoder != "pyav" and variant.decoder)
    if item.track == "perception":
        grid, position = variant.grid != (7, 10) and list(variant.grid), variant.question_position
        return decoder | _if_set(grid=grid, question_position=position != "top" and position)
    if variant.prediction_input != "strip":
        return {}
    return decoder | _if_set(strip_frames=variant.strip_frames != 7 and variant.strip_frames)


_PICTURES: dict[str, Callable[[Any, Variant], Recipe]] = {
    "perception": lambda item, _: {"video": item.video, "question": item.question, "options": list(item.options)},
    "prediction": lambda item, variant: {"video": item.before, "prediction_input": variant.prediction_input},
}


def picture_recipe(item: Item, variant: Variant, store: Store) -> Recipe:
    if picture := item.ready_picture(variant):
        return {"picture": store.hash(picture)}
    spelled = _PICTURES[item.track](item, variant) if item.track in _PICTURES else _every_field(item)
    recipe: Recipe = content(spelled, store)
    return recipe | layout(item, variant)


def own_picture_recipe(pixels_hash: str) -> Recipe:
    """For a picture that the user drew or changed."""
    return {"pixels": pixels_hash}


# Models


def _weights(name: str, store: Store) -> Any:
    """A hub id stands for itself, and a local file or folder for its content."""
    return store.hash(Path(name)) if name[:1] == "/" or name[1:2] == ":" else name


@cache
def _other_settings(backend: type[Model]) -> set[str]:
    """Those of a new back end. All of them count, until the recipes below spell out the ones that shape its output."""
    spelled_out = (
        Generator,
        Priced,
        Hosted,
        VLM,
        HostedVLM,
        Control,
        SavedClips,
        Function,
        Diffusion,
        Fal,
        VideoServer,
        LocalVLM,
    )
    return set(backend.model_fields).difference(
        *(each.model_fields for each in spelled_out if issubclass(backend, each))
    )


def _model(model: Model, store: Store) -> Recipe:
    others = _other_settings(type(model))
    return {
        **_if_set(settings=others and model.model_dump(mode="json", include=others)),
        "backend": model.backend,
        "id": _weights(model.id, store),
        "revision": model.revision,
        "arguments": to_jsonable_python(model.arguments, inf_nan_mode="null"),
    }


def vlm_recipe(model: VLM, store: Store) -> Recipe:
    recipe = _model(model, store) | {"weights": [], "max_frames": model.max_frames, "writes_json": model.writes_json}
    if isinstance(model, LocalVLM):  # its text is read as far as it goes
        recipe |= {"max_tokens": model.max_tokens} | _if_set(video_pixels=model.video_pixels)
    if isinstance(model, OpenAIChat) and model.base_url:  # two servers may give different weights one id
        recipe["name"] = model.name
    return recipe


def generator_recipe(model: Generator, store: Store) -> Recipe:
    recipe = _model(model, store) | {"pipeline": model.pipeline, "function": "", "weights": []}
    recipe |= {"width": model.width, "height": model.height}
    if model.output == "video":
        recipe |= {"seconds": float(model.seconds), "fps": float(model.fps)}
        recipe |= {"frames": model.frames, "audio": model.audio}
    if isinstance(model, Function):
        # The kit cannot know what a function in memory reads, so no two of its calls have one key.
        files = user_code.files(model.function, model.folder) if model.function else []
        recipe |= {"function": model.function, "weights": [_weights(name, store) for name in model.weights]}
        return recipe | {"code": [store.hash(file) for file in files] or uuid.uuid4().hex}
    if isinstance(model, Diffusion):
        recipe["weights"] = [_weights(name, store) for name in model.lora]
        recipe |= _if_set(lora_strength=model.lora_strength != 1 and [model.lora_strength], scheduler=model.scheduler)
        return recipe | _if_set(step_cache=model.step_cache, attention=model.attention, compile=model.compile)
    if isinstance(model, VideoServer):
        extra = model.extra_arguments(model.arguments)
        return recipe | _if_set(scheduler=model.scheduler, name=model.name, extra_params=sorted(extra))
    if isinstance(model, HostedGenerator):  # these three never reach the service
        recipe |= {name: value for name, value in (("width", 1280), ("fps", 24.0), ("frames", None)) if name in recipe}
    return recipe | _if_set(image_key=isinstance(model, Fal) and model.image_key != "image_url" and model.image_key)


def noise_levels(model: Generator) -> Recipe:
    """A LoRA file stands for its content, yet its name picks the transformers that it changes."""
    files = map(Path, model.lora if isinstance(model, Diffusion) else ())
    return _if_set(noise_levels=[noise_level(file) for file in files if file.is_absolute()])


def model_recipe(model: Generator | VLM, store: Store) -> Recipe:
    return vlm_recipe(model, store) if isinstance(model, VLM) else generator_recipe(model, store)


# Work


def default_seed(picture: Recipe, repeat: int) -> int:
    return int(digest([picture, repeat]), 16) % 2**31


def clip_recipe(picture: Recipe, model: Recipe, prompt: str, repeat: int, own_seed: int | None) -> Recipe:
    """`own_seed` is one that is no repeat's default."""
    recipe = picture | model | {"repeat": repeat, "prompt": prompt}
    return recipe if own_seed is None else recipe | {"seed": own_seed}


def control_recipe(clip: Recipe, items: Sequence[Item], store: Store) -> Recipe:
    """A control reads the item and not the prompt."""
    recipe = {name: value for name, value in clip.items() if name != "prompt"}
    return recipe | {"keys": [item_recipe(item, store) for item in items], "version": CONTROLS_VERSION}


def description(seen: Span | Path, prompt: str, model: VLM, store: Store) -> str:
    return digest([content(seen, store), prompt, vlm_recipe(model, store)])


def transcript(clip: Path, whisper: str, language: str | None, store: Store) -> str:
    recipe = [store.hash(clip), _weights(whisper, store)]
    return digest([*recipe, language] if language else recipe)


def call(model: VLM, take: int, parts: Sequence[Part], store: Store) -> str:
    def spelled(part: Part) -> Any:
        if isinstance(part, Video):
            return [content(part.span, store), part.fps, part.sound]
        return hashlib.sha256(part.data).hexdigest() if isinstance(part, Picture) else part

    return digest([vlm_recipe(model, store), take, [spelled(part) for part in parts]])


def frames(span: Span, count: int, store: Store) -> str:
    return digest([content(span, store), count])


def judge_settings(judge: Any) -> Recipe:
    """Those that are not at their default."""
    values_and_defaults = {
        "fps": (judge.fps, 4),
        "sampling": (judge.sampling, "adaptive"),
        "batching": (judge.batching, "window"),
        "rubric": (judge.rubric, True),
        "completeness": (judge.completeness, True),
        "physics_iq": (judge.physics_iq, False),
    }
    return {name: value for name, (value, default) in values_and_defaults.items() if value != default}


def verdict(
    store: Store,
    item: Item,
    judge: Any,
    *,
    version: int,
    prompts: Sequence[str],
    clip: Path,
    fps: float | None,
    transcript: str,
    description: str,
    picture: Mapping[str, Any],
    read_reply: str,
    goal: str,
) -> str:
    """`picture` is the recipe of a condition that the method sees, if that is not the paper's.

    `fps` is for a folder of frames, whose files do not hold it. `read_reply` is that prompt, if the user edited it.
    `goal` is a task's, if the judge is told it beside the tiers.
    """
    recipe = {
        "method": [item.track, judge.method, version, judge_settings(judge), judge.take],
        "model": judge.model and [vlm_recipe(judge.model, store), judge.model.setting],
        "prompts": list(prompts),
        "item": item_recipe(item, store),
        "clip": store.hash(clip),
        "transcript": transcript,
        "description": judge.model and description,
    }
    if ":" in judge.method:  # a user's judge
        files = [*user_code.files(judge.method, judge.folder), *map(Path, judge.weights)]
        recipe["code"] = [store.hash(file) for file in files]
    if judge.method not in _METHODS:  # it may read any field
        recipe["item"] = content(_every_field(item), store)
    elif judge.method != "paper" and item.track in _GEOMETRY:
        recipe |= content(_GEOMETRY[item.track](item), store)
    return digest(recipe | _if_set(picture=picture, fps=fps, read_reply=read_reply, goal=goal))


def check(item: Item, method: str, version: int, store: Store) -> str:
    """Whether a keyless method can read an item. What it finds names the item."""
    read = _GEOMETRY.get(item.track, _every_field) if method in _METHODS else _every_field
    return digest([item.id, method, version, item_recipe(item, store), content(read(item), store)])


def answer(item: Item, model: VLM, prompts: Sequence[str], picture: Mapping[str, Any], store: Store) -> str:
    """A baseline's answer lies among the verdicts."""
    recipe = {
        "method": [item.track, "choice", 1, {}, 0],
        "model": [vlm_recipe(model, store), model.setting],
        "prompts": list(prompts),
        "item": item_recipe(item, store),
        "clip": False,
        "transcript": "",
        "description": "",
    }
    return digest(recipe | _if_set(picture=picture))


def trace(clip: str) -> str:
    """For the failure of a denoising trace, which is not the clip's."""
    return digest(["trace", clip])


def denoising_pair(clips: Sequence[Path], prompt: str, fps: float, model: VLM, store: Store) -> str:
    return digest([[store.hash(path) for path in clips], prompt, fps, vlm_recipe(model, store)])


def reading(reply: str, options: Sequence[str], model: VLM, prompts: Sequence[str], store: Store) -> str:
    """A model's reading of a baseline's reply that the rules could not read. `prompts` are the user's own."""
    return digest(["reading", reply, list(options), vlm_recipe(model, store), *prompts])


def failed_reading(reading: str) -> str:
    """Under the reading's own key, release 0.2 also recorded that there was no API key to try with."""
    return digest(["failed", reading])


def awaited(earlier: str, step: str, *settings: Any) -> str:
    """Stands for work that has no key yet, because it needs the result of the `earlier` work."""
    return digest([earlier, step, *settings])


def slot(track: str, owner: str, item: Any, repeat: int, variant: str | None) -> str:
    """A place in a study, such as one model's clip of one item, whatever recipe fills it. The first variant is None."""
    return digest([track, owner, item, repeat, *([] if variant is None else [variant])])
