"""A Python function of the user's own: `function(image, prompt, seed)` returns a clip."""

import inspect
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from kit.clips import Clip
from kit.errors import KitError, Unconfirmed
from kit.media.arrays import as_frames
from kit.media.images import read_image
from kit.models import backends, user_code
from kit.models.base import Request


def check(model: backends.Function) -> None:
    for arguments in [{}, *model.track_arguments.values()]:
        try:
            inspect.signature(Function(model).function).bind(None, "", 0, **model.arguments | arguments)
        except TypeError as error:
            raise KitError(f"cannot call {model.function or model.name}(image, prompt, seed): {error}") from None


class Function:
    def __init__(self, model: backends.Function) -> None:
        self.model = model
        self.function = model.callable or user_code.load(model.function, model.folder, model.weights)

    def prepare(self, request: Request) -> Callable[[Path], None]:
        image, model = read_image(request.image), self.model

        def call(target: Path) -> None:
            try:
                made = self.function(image, request.prompt, request.seed, **request.arguments)
            except (Exception, SystemExit) as error:
                # A priced function may have paid before it failed, so no error of its own shows that a retry is free.
                raise (Unconfirmed if model.is_paid else KitError)(user_code.located_error(error)) from None
            if model.output == "image" and not isinstance(made, str | Path):
                picture = getattr(made, "images", made)
                picture = picture[0] if isinstance(picture, list | tuple) or np.ndim(picture) == 4 else picture
                (picture if hasattr(picture, "save") else Image.fromarray(as_frames([picture])[0])).save(target)
                return
            made = Path(made).absolute() if isinstance(made, str | Path) else made  # where it was saved
            try:
                clip = made if isinstance(made, Clip) else Clip(made, model.fps)
            except KitError as error:
                raise KitError(f"{model.name} must return a video's path, or RGB frames. {error}") from None
            shutil.copyfile(clip.path if clip.is_image and clip.path else clip.video, target)

        return call


load = Function
