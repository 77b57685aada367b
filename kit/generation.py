"""The second step: a model gets a condition, and gives a clip. A baseline gives an answer in words."""

import json
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kit.clips import Answer, Clip
from kit.common.files import atomic, safe_name, write
from kit.common.settings import whole_number
from kit.conditions import Condition
from kit.errors import KitError, NotStored
from kit.items import Item, Span, lettered
from kit.media.images import read_image
from kit.models.base import VLM, Generator, Part, Picture, Request, Video
from kit.models.entries import make_model
from kit.models.folder import Folder
from kit.models.loading import one_local_call
from kit.services import jobs
from kit.services.asking import Asker
from kit.session import Session
from kit.store import CLIP_RECORD, Store, keys, read_record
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
    other: Item | None = None,
) -> Clip | Answer:
    """Make a model's clip for a condition, or find it in the store.

    Parameters
    ----------
    model
        A catalog name such as "veo-3.1", a study's entry such as {"name": "veo-3.1", "seconds": 4}, or a function
        `(image, prompt, seed)` that returns frames or a video's path. A VLM is a baseline: it returns an `Answer`.
    condition
        From `make_condition`.
    seed
        By default the one that a study would use, so that the two share the clip.
    repeat
        Which of a study's `repeats` this is, counted from 0.
    session
        Holds the store and the budget. The default stores under outputs/ and has a budget of 0.
    other
        For the audit's probe/other-item: the item whose solution it plays.
    """
    if not isinstance(condition, Condition):
        raise KitError(f"A model is given a condition, not a {type(condition).__name__}. See kit.make_condition.")
    model, session = make_model(model), session or Session()
    if isinstance(model, VLM):
        return _answer(model, condition, session)
    if model.backend == "folder":
        item = condition.item
        folder = session.clip_folders.get(model.label)
        if not (folder and folder.model == model and (item.track, item.id) in folder.names):
            folder = Folder(model, [item], [condition.variant.name])
        found = folder.clip(item, condition.variant.name, repeat)
        if isinstance(found, KitError):
            raise found
        return Clip(found, model.fps, condition=condition)
    order = Order.of(model, condition, session.store, repeat, seed, other)
    try:
        path = session.once(
            "generate", order.key, lambda: session.store.file("clips", order.key), lambda: _make(order, session)
        )
    except NotStored as absent:
        if model.lane == "service":
            job = jobs.read_job(session.store, order.key)
            absent.usd, absent.held = job.get("usd", 0.0), False
            if obstacle := jobs.obstacle(job, model):
                absent.explain(obstacle.status, str(obstacle), held=not jobs.has_id(job))
        raise
    if model.callable:
        _file_under_new_state(order, path, session.store)
    clip = Clip(path, condition=order.condition)
    clip.record = {"prompt": order.prompt, "seed": order.seed, **(read_record(path.with_name(CLIP_RECORD)) or {})}
    if model.is_paid:
        clip.record = {**clip.record, "usd": jobs.read_job(session.store, order.key).get("usd", 0.0)}
    return clip


def release(model: Any, condition: Condition, *, seed: int | None = None, session: Session | None = None) -> bool:
    """Allow this clip's request to be sent again, if it is unconfirmed, stuck or has failed twice. Says if it was.

    The arguments are those of the `generate` that stopped. `kit release` does the same for a whole study.
    """
    model, store = make_model(model), (session or Session()).store
    return isinstance(model, Generator) and jobs.release(store, Order.of(model, condition, store, seed=seed).key)


@dataclass(frozen=True)
class Order:
    """Everything that decides one clip, and so its key."""

    model: Generator
    condition: Condition
    prompt: str
    repeat: int
    seed: int
    other: Item | None
    recipe: keys.Recipe
    key: str

    @classmethod
    def of(
        cls,
        model: Generator,
        condition: Condition,
        store: Store,
        repeat: int = 0,
        seed: int | None = None,
        other: Item | None = None,
    ) -> "Order":
        if model.setting == "blank":
            condition = condition.blank()
        item, picture, prompt = condition.item, condition.recipe(store), condition.prompt_for(model.output)
        if seed is None:
            seed = keys.default_seed(picture, whole_number("repeat", repeat, 0))
        else:  # a seed copied from the results table finds that repeat's clip
            seed = whole_number("seed", seed, 0)
            repeat = next((each for each in range(MOST_REPEATS) if keys.default_seed(picture, each) == seed), 0)
        recipes = [
            keys.clip_recipe(picture, recipe, prompt, repeat, seed)
            for recipe in keys.generator_recipes(model.for_track(item.track), store)
        ]
        if model.backend == "control":
            recipes = [keys.control_recipe(recipes[0], [item, other] if other else [item], store)]
        return cls(model, condition, prompt, repeat, seed, other, recipes[0], store.clip_key(recipes))

    def again(self, store: Store) -> "Order":
        """As the model's files and code stand now."""
        return Order.of(self.model, self.condition, store, self.repeat, self.seed, self.other)

    def request(self, store: Store) -> Request:
        picture, item = self.condition.file(store), self.condition.item
        read_image(picture)  # a damaged picture must not be paid for
        arguments = self.model.for_track(item.track).arguments
        return Request(picture, self.prompt, self.seed, item, arguments, self.condition.variant, self.other)

    def target(self, store: Store) -> Path:
        name = f"{safe_name(self.model.name.replace('/', '-'))}_{safe_name(self.condition.item.id)}"
        return store.path("clips", self.key, "") / f"{name}{'.png' if self.model.output == 'image' else '.mp4'}"

    def write_record(self, store: Store, **facts: Any) -> None:
        record = {"prompt": self.prompt, "seed": self.seed, **facts}
        write(self.target(store).with_name(CLIP_RECORD), json.dumps(record, indent=1))


def _make(order: Order, session: Session) -> None:
    model, store = order.model, session.store
    if model.max_prompt_bytes and len(order.prompt.encode()) > model.max_prompt_bytes:
        raise KitError(
            f"The prompt for {order.condition.item.id} has {len(order.prompt.encode()):,} bytes, and {model.name} "
            f"takes {model.max_prompt_bytes:,}. Shorten it. Nothing was sent."
        )
    if model.callable and model.is_paid and order.again(store).key != order.key:
        raise KitError(
            f"{model.name} uses an object, such as a client, whose changes the kit cannot see, so every call would buy "
            'the clip again. Put it in a file, and name it as "module:function". Nothing was sent.'
        )
    request, target, backend = order.request(store), order.target(store), session.load(model)
    if not model.callable and order.again(store).key != order.key:
        raise KitError(f"The files of {model.name} changed while it was loaded. Run again.")
    if model.lane == "service":
        if not target.parent.exists():  # from here on, the folder is not taken for one of release 0.1
            order.write_record(store)
        facts = jobs.Purchase(session, model, order.key, target).make(request)
    else:
        with atomic(target) as scratch:
            if model.backend == "control":
                backend.generate(request, scratch)
                return
            with one_local_call:
                began = time.monotonic()
                backend.generate(request, scratch)
                facts = {"seconds": round(time.monotonic() - began, 3)}
            Clip(scratch).check()
    if not target.with_name("claimed.txt").exists():
        order.write_record(store, **facts)


def _file_under_new_state(order: Order, path: Path, store: Store) -> None:
    """A function may change its own data, as by keeping a log. The same call straight afterwards finds the clip."""
    after = order.again(store)
    if after.key != order.key and after.key == order.again(store).key and not store.file("clips", after.key):
        with atomic(after.target(store)) as scratch:
            shutil.copyfile(path, scratch)


def _answer(model: VLM, condition: Condition, session: Session) -> Answer:
    """In the paper's Setting A (the video) or B (the flattened picture), or with no video."""
    item, store = condition.item, session.store
    if not isinstance(item, Question):
        raise KitError(f"{model.name} is a VLM: it answers perception questions, and makes no clip.")
    if model.setting not in BASELINE_PROMPTS:
        raise KitError(f"{model.name} needs `setting` to be {' or '.join(BASELINE_PROMPTS)}.")
    departure = condition.departure(store) if model.setting == "flattened" else {}
    prompts = {name: condition.variant.prompt(name) for name in BASELINE_PROMPTS.values()}
    key = keys.answer(item, model, list(prompts.values()), departure, store)

    def ask() -> None:
        parts: list[Part] = []
        if model.setting == "flattened":
            parts.append(Picture(condition.file(store).read_bytes(), "image/png"))
        elif model.setting == "native":
            if not item.video:
                raise KitError(f"Setting A needs the video of {item.id}, and the suite gives only an image.")
            parts.append(Video(Span(item.video), NATIVE_FPS, shared=True))
        options = "\n".join(lettered(item.options))
        parts.append(fill(prompts[BASELINE_PROMPTS[model.setting]], question=item.question, options=options))
        asker = Asker(session, model)
        store.put("verdicts", key, {"reason": asker.text(parts), "calls": asker.calls})

    record = session.once("generate", key, lambda: store.get("verdicts", key), ask)
    was_cut_off = (record["calls"][-1]["output_tokens"] or 0) >= model.output_limit
    return Answer(record["reason"], was_cut_off, record["calls"], store.path("verdicts", key))
