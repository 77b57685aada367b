"""The second step: a model gets a condition, and gives a clip. A baseline gives an answer in words."""

import json
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeGuard

from kit.clips import Answer, Clip
from kit.common.files import atomic, safe_name, write
from kit.common.settings import whole_number
from kit.conditions import Condition
from kit.errors import KitError, Stopped
from kit.items import Item, Span, lettered
from kit.media.images import read_image
from kit.models.backends import Control, Function, SavedClips
from kit.models.base import VLM, Cost, Generator, Hosted, Part, Picture, Priced, Request, Video
from kit.models.entries import make_model
from kit.models.folder import Folder
from kit.models.loading import one_local_call
from kit.services import jobs
from kit.services.asking import VLMCalls, typical_cost
from kit.session import Session, Stored
from kit.store import CLIP_RECORD, Store, keys
from kit.store import release_0_1 as older
from kit.tracks.perception import Question
from kit.variants import fill

MOST_REPEATS = 100
NATIVE_FPS = 2
BASELINE_PROMPTS = {"native": "baseline_native", "flattened": "baseline_flattened", "no-video": "baseline_no_video"}


def generate(
    model: Any,
    condition: Condition,
    *,
    seed: int | None = None,
    repeat: int = 0,
    session: Session | None = None,
) -> Clip | Answer:
    """Make a model's clip for a condition, or find it in the store.

    Parameters
    ----------
    model
        A catalog name such as "veo-3.1", a study's entry such as {"name": "veo-3.1", "seconds": 4}, or a function
        `(image, prompt, seed)` that returns frames or a video's path, and is called every time. A VLM is a baseline:
        it returns an `Answer`.
    condition
        From `make_condition`.
    seed
        By default the one that a study would use, so that the two share the clip.
    repeat
        Which of a study's `repeats` this is, counted from 0.
    session
        Holds the store and the budget. The default stores under outputs/ and has a budget of 0.
    """
    if not isinstance(condition, Condition):
        raise KitError(f"A model is given a condition, not a {type(condition).__name__}. See kit.make_condition.")
    model, session = make_model(model), session or Session()
    if isinstance(model, SavedClips):
        found = (model.index or Folder(model, [condition.item], [condition.variant.name])).clip(
            condition.item, condition.variant.name, repeat
        )
        if isinstance(found, KitError):
            raise found
        return Clip(found, model.fps, condition=condition)
    if isinstance(model, VLM):
        key = _answer_key(model, condition, session.store)
        find = partial(_stored_answer, model, condition, key, session.store)
        return session.once(key, find, partial(_ask, model, condition, key, session))
    recipe = ClipRecipe.of(model, condition, session.store, repeat, seed)
    return session.once(recipe.key, partial(recipe.stored_clip, session.store), partial(_make, recipe, session))


def find_clip(model: Generator | VLM, condition: Condition, session: Session, repeat: int = 0) -> Stored[Any]:
    """What `generate` would return without doing any work."""
    store = session.store
    if isinstance(model, VLM):
        key = _answer_key(model, condition, store)
        return session.find(key, _stored_answer(model, condition, key, store))
    recipe = ClipRecipe.of(model, condition, store, repeat)
    found = session.find(recipe.key, recipe.stored_clip(store))
    if found.result or not _is_bought(model):
        return found
    return Stored(recipe.key, None, jobs.failure(store, recipe.key, model, found.failure))


def clip_cost(model: Generator | VLM, item: Item, session: Session, key: str | None = None) -> Cost:
    """With the clip's `key`, a job that is already paid for costs nothing more."""
    if isinstance(model, VLM):
        video = item.video if isinstance(item, Question) and model.setting == "native" else None
        return typical_cost(model, calls=1, pictures=1, video=Video(Span(video), NATIVE_FPS) if video else None)
    if not isinstance(model, Priced):
        return Cost(0, model.lane, model)
    return Cost(jobs.left_to_pay(session, key, model) if key else model.clip_usd, model.lane, model)


def release(model: Any, condition: Condition, *, seed: int | None = None, session: Session | None = None) -> bool:
    """Allow this clip's request to be sent again, if it is unconfirmed, stuck or has failed twice. Says if it was.

    The arguments are those of the `generate` that stopped. `kit release` does the same for a whole study.
    """
    model, store = make_model(model), (session or Session()).store
    return isinstance(model, Priced) and jobs.release(store, ClipRecipe.of(model, condition, store, seed=seed).key)


# A generator's clip


@dataclass(frozen=True)
class ClipRecipe:
    """Everything that decides one clip, and so its key."""

    model: Generator
    condition: Condition
    prompt: str
    seed: int
    spelled: keys.Recipe
    key: str

    @classmethod
    def of(
        cls, model: Generator, condition: Condition, store: Store, repeat: int = 0, seed: int | None = None
    ) -> ClipRecipe:
        if model.setting == "blank":
            condition = condition.blank()
        item, picture, prompt = condition.item, condition.recipe(store), condition.prompt_for(model.output)
        own_seed = None
        if seed is None:
            seed = keys.default_seed(picture, whole_number("repeat", repeat, 0))
        else:  # a seed copied from the results table finds that repeat's clip
            seed = whole_number("seed", seed, 0)
            found = next((each for each in range(MOST_REPEATS) if keys.default_seed(picture, each) == seed), None)
            repeat, own_seed = (0, seed) if found is None else (found, None)
        settings = keys.generator_recipe(model.for_track(item.track), store)
        spelled = keys.clip_recipe(picture, settings, prompt, repeat, own_seed)
        spelled |= keys.noise_levels(model)
        if isinstance(model, Control):
            spelled = keys.control_recipe(spelled, [item, model.other] if model.other else [item], store)
        return cls(model, condition, prompt, seed, spelled, older.clip_key(spelled, model, store))

    def stored_clip(self, store: Store) -> Clip | None:
        if not (path := store.file("clips", self.key)):
            return None
        clip = Clip(path, condition=self.condition)
        record = store.get("clips", self.key, f"/{CLIP_RECORD}")
        clip.record = {"prompt": self.prompt, "seed": self.seed, **(record or {})}
        if self.model.is_paid:
            clip.record["usd"] = jobs.read_job(store, self.key).get("usd", 0.0)
        return clip

    def request(self, store: Store) -> Request:
        picture, item = self.condition.file(store), self.condition.item
        if not isinstance(self.model, Control):
            read_image(picture)  # a damaged picture must not be paid for
        arguments = self.model.for_track(item.track).arguments
        return Request(picture, self.prompt, self.seed, item, arguments, self.condition.variant)

    def target(self, store: Store) -> Path:
        name = f"{safe_name(self.model.name.replace('/', '-'))}_{safe_name(self.condition.item.id)}"
        return store.path("clips", self.key, "") / f"{name}{'.png' if self.model.output == 'image' else '.mp4'}"

    def write_record(self, store: Store, **facts: Any) -> None:
        record = {"prompt": self.prompt, "seed": self.seed, **facts}
        write(self.target(store).with_name(CLIP_RECORD), json.dumps(record, indent=1))


def _is_bought(model: Generator) -> TypeGuard[Priced]:
    """Its clips come by a job, which is recorded before each step that could lose one."""
    return isinstance(model, Hosted) or model.is_paid


def _make(recipe: ClipRecipe, session: Session) -> None:
    model, store = recipe.model, session.store
    request, target, backend = recipe.request(store), recipe.target(store), session.load(model)
    if model.local_files() or (isinstance(model, Function) and model.function):
        now = keys.generator_recipe(model.for_track(request.item.track), store)
        if any(recipe.spelled[name] != value for name, value in now.items()):
            raise KitError(f"The files of {model.name} changed while it was loaded. Run again.")
    if _is_bought(model):
        facts = jobs.Purchase(session, model, recipe.key, target).make(request, partial(recipe.write_record, store))
    elif isinstance(model, Control):
        with atomic(target) as scratch:
            backend.prepare(request)(scratch)
        return
    else:
        turn = (
            session.rate_limiter(model).slots
            if isinstance(model, Function) and model.concurrency > 1
            else one_local_call
        )
        with atomic(target) as scratch:
            with turn:
                if session.interrupted.is_set():  # while it waited for its turn
                    raise Stopped("This session was interrupted, or could not write to its store. Start a new one.")
                began = time.monotonic()
                backend.prepare(request)(scratch)
                facts = {"seconds": round(time.monotonic() - began, 3)}
            Clip(scratch).check()
    recipe.write_record(store, **facts)


# A baseline's answer, in the paper's Setting A (the video) or B (the flattened picture), or with no video


def _answer_key(model: VLM, condition: Condition, store: Store) -> str:
    if not isinstance(condition.item, Question):
        raise KitError(f"{model.name} is a VLM: it answers perception questions, and makes no clip.")
    if model.setting not in BASELINE_PROMPTS:
        raise KitError(f"{model.name} needs `setting` to be {' or '.join(BASELINE_PROMPTS)}.")
    if model.setting == "native" and not condition.item.video:
        raise KitError(f"Setting A needs the video of {condition.item.id}, and the suite gives only an image.")
    departure = condition.departure(store) if model.setting == "flattened" else {}
    prompts = [condition.variant.prompt(name) for name in BASELINE_PROMPTS.values()]
    return keys.answer(condition.item, model, prompts, departure, store)


def _stored_answer(model: VLM, condition: Condition, key: str, store: Store) -> Answer | None:
    if not (record := store.get("verdicts", key)):
        return None
    was_cut_off = (record["calls"][-1]["output_tokens"] or 0) >= model.output_limit
    return Answer(record["reason"], was_cut_off, record["calls"], store.path("verdicts", key), condition)


def _ask(model: VLM, condition: Condition, key: str, session: Session) -> None:
    item, parts, vlm = condition.item, list[Part](), VLMCalls(session, model)
    assert isinstance(item, Question)
    if model.setting == "flattened":
        parts.append(Picture(condition.file(session.store).read_bytes(), "image/png"))
    elif model.setting == "native":
        assert item.video
        parts.append(Video(Span(item.video), NATIVE_FPS, shared=True))
    prompt = condition.variant.prompt(BASELINE_PROMPTS[model.setting])
    parts.append(fill(prompt, question=item.question, options="\n".join(lettered(item.options))))
    session.store.put("verdicts", key, {"reason": vlm.text(parts), "calls": vlm.calls})
