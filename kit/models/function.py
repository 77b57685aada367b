"""A Python function of the user's own: `function(image, prompt, seed)` returns a clip."""

import inspect
import shutil
from pathlib import Path

from kit.clips import Clip
from kit.errors import KitError, Unconfirmed
from kit.media.images import read_image
from kit.models import user_code
from kit.models.base import Generator, Request


def check(model: Generator) -> None:
    try:
        inspect.signature(Function(model).function).bind(None, "", 0, **model.arguments)
    except TypeError as error:
        raise KitError(f"cannot call {model.function or model.name}(image, prompt, seed): {error}") from None


class Function:
    def __init__(self, model: Generator) -> None:
        self.model, self.function = model, model.callable or user_code.load(model.function, model.folder)

    def generate(self, request: Request, target: Path) -> None:
        image = read_image(request.image)
        try:
            made = self.function(image, request.prompt, request.seed, **request.arguments)
        except Exception as error:
            # A priced function may have paid before it failed, so no error of its own shows that a retry is free.
            raise (Unconfirmed if self.model.is_paid else KitError)(user_code.located_error(error)) from None
        if self.model.output == "image" and not isinstance(made, str | Path):
            made.save(target)
            return
        try:
            clip = made if isinstance(made, Clip) else Clip(made, self.model.fps)
        except KitError as error:
            raise KitError(f"{self.model.name} must return a video's path, or RGB frames. {error}") from None
        shutil.copyfile(clip.path if clip.is_image and clip.path else clip.video, target)


load = Function
