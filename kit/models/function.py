"""A Python function of the user's own: `function(image, prompt, seed)` returns a clip."""

import inspect
import shutil
import sys
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

import numpy as np

from kit.errors import KitError, Unconfirmed
from kit.media.images import read_image
from kit.media.writing import write_video
from kit.models.base import Model, Request
from kit.models.faults import describe


def code(model: Model) -> list[Path]:
    """The function's module, or all of its package. The study sets `folder` to where it lies itself."""
    module, _, name = model.function.partition(":")
    invalidate_caches()
    spec = PathFinder.find_spec(module.partition(".")[0], [model.folder, *sys.path])
    if not (spec and name):
        raise KitError(
            f"cannot find {model.function!r}. Write module:function, with the module beside the study or installed."
        )
    packages = spec.submodule_search_locations
    return (
        sorted(file for folder in packages for file in Path(folder).rglob("*.py"))
        if packages
        else [Path(str(spec.origin))]
    )


def check(model: Model) -> None:
    Function(model)


class Function:
    def __init__(self, model: Model) -> None:
        self.model = model
        module, _, name = model.function.partition(":")
        # Import afresh: a notebook's kernel, or a .pyc from the same second, may hold the code before an edit.
        for file in code(model):
            Path(cache_from_source(str(file))).unlink(missing_ok=True)
        for loaded in [loaded for loaded in sys.modules if loaded.partition(".")[0] == module.partition(".")[0]]:
            del sys.modules[loaded]
        if sys.path[0] != model.folder:
            sys.path.insert(0, model.folder)
        try:
            self.function = getattr(import_module(module), name)
            inspect.signature(self.function).bind(None, "", 0, **model.arguments)
        except Exception as error:
            raise KitError(f"cannot call {model.function}(image, prompt, seed): {error!r}") from error

    def generate(self, request: Request, target: Path) -> None:
        image = read_image(request.image)
        try:
            made: Any = self.function(image, request.prompt, request.seed, **self.model.arguments)
        except Exception as error:
            if not self.model.clip_usd:
                raise
            # It may have paid before it failed, so no error of its own shows that a retry is free.
            raise Unconfirmed(describe(error)) from None
        if isinstance(made, str | Path):
            shutil.copyfile(made, target)
        elif self.model.output == "image":
            made.save(target)
        else:
            frames = [np.asarray(frame) for frame in (() if made is None else made)]
            if not frames or any(frame.dtype != np.uint8 or frame.shape[2:] != (3,) for frame in frames):
                raise KitError(
                    f"{self.model.function} must return a video's path, or RGB frames: uint8 (height, width, 3)."
                )
            write_video(target, frames, self.model.fps)


load = Function
