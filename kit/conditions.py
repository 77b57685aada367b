"""The first step: an item becomes a condition, the picture and the prompt that a generator is given."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

from PIL import Image

from kit.common import markup
from kit.common.files import digest, file_version, safe_name, write
from kit.errors import KitError, Refused
from kit.items import CANVAS, Item, Span
from kit.media.images import encode, letterbox, read_image
from kit.models.base import VLM, Cost, Part, Picture, Video
from kit.models.entries import make_vlm
from kit.services.asking import VLMCalls, typical_cost
from kit.session import Session, Stored
from kit.store import Store, keys
from kit.tracks import unheeded
from kit.variants import Variant, make_variant

DEFAULT_DESCRIBER = "gemini-3.1-pro-preview"
_DECLINES = (
    r"(?is).{0,80}?\bI(['’]m| am)? (cannot|can['’]t|won['’]t|unable to|not able to) "
    r"(describe|help|assist|provide|view|watch|process|see (this|the) (video|image))\b"
)
DESCRIBER_FPS = 4


@dataclass(frozen=True)
class Drawing:
    """A picture as the kit draws it. It is read or drawn only if someone looks at it."""

    recipe: Callable[[Store], keys.Recipe]
    draw: Callable[[], Image.Image]
    file: Path | None = None  # in the store

    @cached_property
    def image(self) -> Image.Image:
        return self.draw()


class _CopiedWhenSeen:
    """A condition's image is its drawing until someone asks for it. They get a copy, which they may draw on."""

    def __get__(self, condition: Any, _owner: type | None = None) -> Image.Image:
        if condition is None:
            raise AttributeError  # tells `dataclass` that the field has no default
        if condition._image is None:
            condition._image = condition.drawing.image.copy()
        return cast(Image.Image, condition._image)

    def __set__(self, condition: Any, image: Image.Image | None) -> None:
        if not isinstance(image, Image.Image | None):
            raise KitError(f"A condition's image should be a PIL image, not {type(image).__name__}.")
        condition._image = image


@dataclass(repr=False, eq=False)
class Condition:
    """What a generator is given. Set or edit `image` and `prompt` freely: the store tells the result apart."""

    image: _CopiedWhenSeen = _CopiedWhenSeen()
    prompt: str  # type: ignore[misc]
    item: Item  # type: ignore[misc]
    variant: Variant = field(default_factory=Variant)
    description: str = ""  # made by a describer, for an item that has none
    drawing: Drawing | None = None

    @classmethod
    def of(cls, item: Item, variant: Variant, description: str = "", drawing: Drawing | None = None) -> Condition:
        drawing = drawing or Drawing(partial(keys.picture_recipe, item, variant), partial(item.draw, variant))
        return cls(None, item.prompt_for(variant, description), item, variant, description, drawing)

    def replace(self, **changes: Any) -> Condition:
        """A copy with another `image` or `prompt`."""
        return replace(self, **{"image": vars(self)["_image"], **changes})

    @property
    def read_only_image(self) -> Image.Image:
        """`image` without the copy, which would then have to be checked for edits."""
        return self.drawing.image if self.drawing and vars(self)["_image"] is None else self.image

    @property
    def is_as_drawn(self) -> bool:
        image = vars(self)["_image"]
        return self.drawing is not None and (image is None or _pixels_hash(image) == _pixels_hash(self.drawing.image))

    def recipe(self, store: Store) -> keys.Recipe:
        if self.drawing and self.is_as_drawn:
            return self.drawing.recipe(store)
        return keys.own_picture_recipe(_pixels_hash(self.image))

    def departure(self, store: Store) -> keys.Recipe:
        """How the picture differs from the paper's for this item; empty if it does not."""
        return keys.layout(self.item, self.variant) if self.is_as_drawn else self.recipe(store)

    def file(self, store: Store) -> Path:
        """The picture in the store, where it is put if it is not there."""
        if self.drawing and self.drawing.file and self.is_as_drawn and store.holds(self.drawing.file):
            return self.drawing.file
        key = digest(self.recipe(store))
        return store.file("conditions", key) or _save(store, key, self.item, self.read_only_image)

    def prompt_for(self, output: str) -> str:
        """A model that makes an image gets the item's prompt for images, unless the user has changed the prompt."""
        if output == "image" and self.prompt == self.item.prompt_for(self.variant, self.description):
            return self.item.prompt_for_images() or self.prompt
        return self.prompt

    def blank(self) -> Condition:
        """The same prompt with nothing to see, for a leak check."""
        return self.replace(image=None, drawing=Drawing(lambda _: keys.BLANK_PICTURE, _grey))

    def __repr__(self) -> str:
        return f"Condition({self.item.id!r}, prompt={self.prompt[:60]!r})"

    def _repr_html_(self) -> str:
        return f"{markup.image(self.read_only_image)}<p>{markup.text(self.prompt)}</p>"


def _grey() -> Image.Image:
    return Image.new("RGB", CANVAS, "gray")


def make_condition(
    item: Item,
    variant: Variant | None = None,
    *,
    describer: Any = "default",
    session: Session | None = None,
    **settings: Any,
) -> Condition:
    """Draw an item's picture and write its prompt.

    Parameters
    ----------
    item
        From `make_item` or `load_items`.
    variant
        One of a study's variants. `settings` change it further.
    describer
        The VLM that describes a prediction item which has no description, or "none". By default it is a study's
        default describer if the session has its description stored or has a budget, and otherwise none.
    session
        With one, the picture is stored and drawn only once. Without, nothing is written.
    **settings
        A variant's: `grid` (rows, columns), `question_position` ("top" or "bottom"), `strip_frames`,
        `prediction_input` ("strip" or "last_frame"), `prompts` ({name: text}) and `decoder`.
    """
    if not isinstance(item, Item):
        raise KitError(f"A condition is made from an item, not a {type(item).__name__}. See kit.make_item.")
    if settings or not variant:
        variant = make_variant((variant.model_dump() if variant else {}) | settings, "the condition's settings")
    if idle := unheeded(settings, [item]):
        kind = "an item that has its own image" if item.image else f"a {item.track} item"
        raise KitError(f"`{idle[0]}` has no effect on {kind}. Remove it.")
    drawing = _stored_picture(item, variant, session) if session else _picture_in_memory(item, variant)
    description = ""
    if item.to_describe() and describer not in (None, "none"):
        if describer != "default":
            description = _describe(item, variant, make_vlm(describer), session or Session())
        elif session:
            description = _default_description(item, variant, session)
    return Condition.of(item, variant, description, drawing)


# The picture


def find_picture(item: Item, variant: Variant, session: Session) -> Stored[Drawing]:
    recipe = keys.picture_recipe(item, variant, session.store)
    path = session.store.file("conditions", key := digest(recipe))
    return session.find(key, Drawing(lambda _: recipe, partial(read_image, path), path) if path else None)


def _stored_picture(item: Item, variant: Variant, session: Session) -> Drawing:
    key = find_picture(item, variant, session).key
    return session.once(
        key,
        lambda: find_picture(item, variant, session).result,
        lambda: _save(session.store, key, item, item.draw(variant)),
    )


def _picture_in_memory(item: Item, variant: Variant) -> Drawing:
    image, versions = item.draw(variant), list(map(file_version, item.files()))

    def recipe(store: Store) -> keys.Recipe:
        if list(map(file_version, item.files())) != versions:
            raise KitError(f"A file of {item.id} has changed since its condition was made. Make it again.")
        return keys.picture_recipe(item, variant, store)

    return Drawing(recipe, lambda: image)


def _save(store: Store, key: str, item: Item, image: Image.Image) -> Path:
    path = store.path("conditions", key, "") / f"{safe_name(item.id)}.png"
    write(path, encode(image))
    return path


def _pixels_hash(image: Image.Image) -> str:
    return hashlib.sha256(f"{image.size}".encode() + image.convert("RGB").tobytes()).hexdigest()[:20]


# The description, of a prediction item that has none


def find_description(item: Item, variant: Variant, describer: VLM, session: Session) -> Stored[str]:
    seen = item.to_describe()
    assert seen
    key = keys.description(seen, variant.prompt("describe"), describer, session.store)
    record = session.store.get("descriptions", key)
    if record and re.match(_DECLINES, text := record["text"]):  # or it would be the prompt of the item's clips
        raise Refused(f"{describer.name} would not describe {item.id}: {text[:200]!r} Give it a `description`.")
    return session.find(key, record["text"] if record else None)


def description_cost(describer: VLM) -> Cost:
    return typical_cost(describer, calls=1, pictures=5)


def _default_description(item: Item, variant: Variant, session: Session) -> str:
    describer = make_vlm(DEFAULT_DESCRIBER)
    if session.stored_only or not session.budget_usd:
        return find_description(item, variant, describer, session).result or ""
    try:
        return _describe(item, variant, describer, session)
    except KitError as error:
        raise KitError(f'{error} To go without a description, pass describer="none".') from error


def _describe(item: Item, variant: Variant, describer: VLM, session: Session) -> str:
    key, seen = find_description(item, variant, describer, session).key, item.to_describe()

    def ask() -> None:
        vlm = VLMCalls(session, describer)
        if isinstance(seen, Span):
            shown: Part = Video(seen, DESCRIBER_FPS)
        else:
            shown = Picture(encode(letterbox(read_image(str(seen)), CANVAS), "JPEG"))
        text = vlm.text([shown, variant.prompt("describe")])
        session.store.put("descriptions", key, {"text": text, "calls": vlm.calls})

    return session.once(key, lambda: find_description(item, variant, describer, session).result, ask)
