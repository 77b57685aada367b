"""A user's own function, as a model or as a judge: finding it, noticing edits to it, and placing its errors."""

import ast
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from kit.common.files import Version, file_version, files_below
from kit.errors import KitError, describe

_imported: dict[str, dict[Path, Version]] = {}  # by top-level module: the files that it was loaded from
_folders: dict[str, str] = {}  # by top-level module: whose it is now, as two studies may each have a util.py
_importing = threading.RLock()


def own_files(reference: str, folder: str) -> list[Path]:
    """For "module:function", the module's file or all of its package. It lies in `folder` or is installed."""
    module, _, name = reference.partition(":")
    top, places = module.partition(".")[0], [folder, *sys.path]
    if not (spec := PathFinder.find_spec(top, places)):
        invalidate_caches()
        spec = PathFinder.find_spec(top, places)
    if not (spec and name):
        raise KitError(f"cannot find {reference!r}. Write module:function, with the module in {folder} or installed.")
    if spec.submodule_search_locations:
        return sorted(file for package in spec.submodule_search_locations for file in Path(package).rglob("*.py"))
    return [Path(str(spec.origin))]


def files(reference: str, folder: str) -> list[Path]:
    """`own_files`, then the modules in `folder` that those import."""
    found = own_files(reference, folder)
    for file in found:  # it grows as it is read
        for name in _imports(file, file_version(file)):
            neighbour = Path(folder, name)
            beside = sorted(neighbour.rglob("*.py")) if neighbour.is_dir() and _is_package(name, folder) else []
            found += [each for each in [*beside, neighbour.with_suffix(".py")] if each.is_file() and each not in found]
    return found


def _is_package(name: str, folder: str) -> bool:
    """Whether importing the name gives this folder. One with no __init__.py yields to an installed package."""
    spec = PathFinder.find_spec(name, [folder, *sys.path])
    return bool(spec and Path(folder, name) in map(Path, spec.submodule_search_locations or ()))


@lru_cache(maxsize=1024)
def _imports(file: Path, _version: Version) -> list[str]:
    names = set()
    with suppress(SyntaxError, ValueError):  # importing it will say where
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.add(node.module)
    return sorted({name.partition(".")[0] for name in names} - {"kit"})


def load(reference: str, folder: str, weights: Sequence[str] = ()) -> Callable[..., Any]:
    """Imported once, and again after a change to its code or to the `weights` that it may load as it is imported."""
    module, _, name = reference.partition(":")
    top = module.partition(".")[0]
    with _importing:
        code = files(reference, folder)
        read = [*code, *(file for name in weights for file in files_below(Path(name)).values())]
        versions, known = {file: file_version(file) for file in read}, _imported.get(top, {})
        beside = (file.relative_to(folder).parts[0] for file in code if file.is_relative_to(folder))
        folders = dict.fromkeys([top, *(name.removesuffix(".py") for name in beside)], folder)
        # A module that was imported before the kit knew of a file may hold an older version of it.
        if not (versions.items() <= known.items() and folders.items() <= _folders.items()):
            known = {}
            _folders.update(folders)
            for file in code:
                Path(cache_from_source(str(file))).unlink(missing_ok=True)  # it may be from the same second
            for loaded in [each for each in sys.modules if each.partition(".")[0] in folders]:
                del sys.modules[loaded]
        if sys.path[0] != folder:
            sys.path.insert(0, folder)
        try:
            function: Callable[..., Any] = getattr(import_module(module), name)
        except (Exception, SystemExit) as error:
            raise KitError(f"cannot load {reference}: {located_error(error)}") from error
        _imported[top] = known | versions
        return function


def located_error(error: BaseException) -> str:
    """The error, with the last line of the user's own code that it passed through."""
    kit = str(Path(__file__).parents[1])
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith((kit, "<f"))
    ]
    own = [frame for frame in frames if not frame.filename.startswith((sys.prefix, sys.base_prefix))] or frames
    return describe(error) + (f" ({own[-1].filename}, line {own[-1].lineno})" if own else "")
