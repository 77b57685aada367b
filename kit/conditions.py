"""The first step: an item becomes a condition, the picture and the prompt that a generator is given."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from PIL import Image

from kit.common import markup
from kit.common.files import digest, file_version, safe_name, write
from kit.errors import KitError, NotStored
from kit.items import CANVAS, Item, Span
from kit.media.images import encode, letterbox, read_image
from kit.models.base import VLM, Picture, Video
from kit.models.entries import make_vlm
from kit.services.asking import Asker
from kit.session import Session
from kit.store import Store, keys
from kit.variants import Variant, make_variant

DEFAULT_DESCRIBER = "gemini-3.1-pro-preview"
DESCRIBER_FPS = 4


@dataclass(frozen=True)
class Drawing:
    """A picture as the kit drew it. One that is in the store is read only if someone looks at it."""

    recipe: Callable[[Store], keys.Recipe]
    source: Path | Image.Image

    @cached_property
    def image(self) -> Image.Image:
        return read_image(self.source) if isinstance(self.source, Path) else self.source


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

    def replace(self, **changes: Any) -> "Condition":
        """A copy with another `image` or `prompt`."""
        return replace(self, **{"image": vars(self)["_image"], **changes})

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
        key = digest(self.recipe(store))
        return store.file("conditions", key) or _save(store, key, self.item, self.image)

    def prompt_for(self, output: str) -> str:
        """A model that makes an image gets the item's prompt for images, unless the user has changed the prompt."""
        if output == "image" and self.prompt == self.item.prompt_for(self.variant, self.description):
            return self.item.prompt_for_images() or self.prompt
        return self.prompt

    def blank(self) -> "Condition":
        """The same prompt with nothing to see, for a leak check."""
        return self.replace(image=None, drawing=Drawing(lambda _: keys.BLANK_PICTURE, _GREY))

    def __repr__(self) -> str:
        return f"Condition({self.item.id!r}, prompt={self.prompt[:60]!r})"

    def _repr_html_(self) -> str:
        return f"{markup.image(self.image)}<p>{markup.text(self.prompt)}</p>"


_GREY = Image.new("RGB", CANVAS, "gray")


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
    return _with_prompt(item, variant, _draw(item, variant, session), describer, session)


def condition_without_picture(item: Item, variant: Variant, describer: Any, session: Session) -> Condition:
    """For a model that is not shown the picture, and to find a clip's key without drawing anything."""
    drawing = Drawing(lambda store: keys.picture_recipe(item, variant, store), Path("not drawn"))
    return _with_prompt(item, variant, drawing, describer, session)


def _with_prompt(item: Item, variant: Variant, drawing: Drawing, describer: Any, session: Session | None) -> Condition:
    description = ""
    if (seen := item.to_describe()) and describer not in (None, "none"):
        if describer != "default":
            description = _describe(seen, variant, make_vlm(describer), session or Session())
        elif session:
            description = _default_description(seen, variant, session)
    return Condition(None, item.prompt_for(variant, description), item, variant, description, drawing)


def _draw(item: Item, variant: Variant, session: Session | None) -> Drawing:
    if not session:
        image, versions = item.draw(variant), list(map(file_version, item.files()))

        def recipe(store: Store) -> keys.Recipe:
            if list(map(file_version, item.files())) != versions:
                raise KitError(f"A file of {item.id} has changed since its condition was made. Make it again.")
            return keys.picture_recipe(item, variant, store)

        return Drawing(recipe, image)
    store, spelled = session.store, keys.picture_recipe(item, variant, session.store)
    key = digest(spelled)
    path = session.once(
        "flatten", key, lambda: store.file("conditions", key), lambda: _save(store, key, item, item.draw(variant))
    )
    return Drawing(lambda _: spelled, path)


def _save(store: Store, key: str, item: Item, image: Image.Image) -> Path:
    path = store.path("conditions", key, "") / f"{safe_name(item.id)}.png"
    write(path, encode(image))
    return path


def _pixels_hash(image: Image.Image) -> str:
    return hashlib.sha256(f"{image.size}".encode() + image.convert("RGB").tobytes()).hexdigest()[:20]


def _default_description(seen: Span | Path, variant: Variant, session: Session) -> str:
    describer = make_vlm(DEFAULT_DESCRIBER)
    try:
        return _describe(seen, variant, describer, session if session.budget_usd else session.only())
    except NotStored:
        return ""
    except KitError as error:
        raise KitError(f'{error} To go without a description, pass describer="none".') from error


def _describe(seen: Span | Path, variant: Variant, describer: VLM, session: Session) -> str:
    prompt, store = variant.prompt("describe"), session.store
    key = keys.description(seen, prompt, describer, store)

    def ask() -> None:
        asker = Asker(session, describer)
        if isinstance(seen, Span):
            text = asker.text([Video(seen, DESCRIBER_FPS), prompt])
        else:
            text = asker.text([Picture(encode(letterbox(read_image(seen), CANVAS), "JPEG")), prompt])
        store.put("descriptions", key, {"text": text, "calls": asker.calls})

    return str(session.once("describe", key, lambda: store.get("descriptions", key), ask)["text"])
