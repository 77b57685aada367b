"""A user's own function, as a model or as a judge: finding it, noticing edits to it, and placing its errors."""

import ast
import hashlib
import sys
import threading
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from importlib.util import cache_from_source
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from PIL import Image

from kit.common.files import Version, file_version
from kit.errors import KitError, describe

_imported: dict[str, list[tuple[Path, Version]]] = {}  # by top-level module: the files that it was loaded from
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


def load(reference: str, folder: str) -> Callable[..., Any]:
    """Imported once, and again after an edit."""
    module, _, name = reference.partition(":")
    top = module.partition(".")[0]
    with _importing:
        versions = [(file, file_version(file)) for file in files(reference, folder)]
        if _imported.get(top) != versions:
            stale = {top}
            for file, _ in versions:
                Path(cache_from_source(str(file))).unlink(missing_ok=True)  # it may be from the same second
                if file.is_relative_to(folder):
                    stale.add(file.relative_to(folder).parts[0].removesuffix(".py"))
            for loaded in [each for each in sys.modules if each.partition(".")[0] in stale]:
                del sys.modules[loaded]
            if sys.path[0] != folder:
                sys.path.insert(0, folder)
        try:
            function: Callable[..., Any] = getattr(import_module(module), name)
        except Exception as error:
            raise KitError(f"cannot load {reference}: {located_error(error)}") from error
        _imported[top] = versions
        return function


def located_error(error: Exception) -> str:
    """The error, with the last line of the user's own code that it passed through."""
    kit = str(Path(__file__).parents[1])
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith((kit, "<f"))
    ]
    own = [frame for frame in frames if not frame.filename.startswith((sys.prefix, sys.base_prefix))] or frames
    return describe(error) + (f" ({own[-1].filename}, line {own[-1].lineno})" if own else "")


def fingerprint(function: Callable[..., Any]) -> str:
    """Of a function in memory, such as a notebook's: its code, and the functions and plain data that it uses.

    Any other object, such as a pipeline, could change unseen. A function that uses one never has the same twice.
    """
    return hashlib.sha256("\n".join(_described(function, set())).encode()).hexdigest()[:20]


def _described(value: Any, seen: set[int]) -> Iterator[str]:
    parts: list[Any] = []
    if isinstance(value, str | bytes | int | float | np.generic | range | slice) or value is None or value is ...:
        yield repr(value)
    elif isinstance(value, Path):
        yield f"{value} {file_version(value) if value.is_file() else ''}"
    elif isinstance(value, np.ndarray | Image.Image):
        yield f"{np.asarray(value).shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, ModuleType | BuiltinFunctionType | np.ufunc) or _is_installed(value):
        source = getattr(value, "__file__", None)
        yield f"{value.__name__} {file_version(Path(source)).modified_ns if source else ''}"
    elif id(value) in seen:
        yield "again"
    elif isinstance(value, list | tuple | set | frozenset | dict):
        yield f"{type(value).__name__} {len(value)}"
        ordered = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        parts = [part for pair in value.items() for part in pair] if isinstance(value, dict) else list(ordered)
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_names, value.co_consts]
    elif isinstance(value, partial):
        parts = [value.func, value.args, value.keywords]
    elif isinstance(value, FunctionType):
        names = _names(value.__code__)
        used = [cell.cell_contents for cell in value.__closure__ or ()]
        used += [value.__globals__[name] for name in names if name in value.__globals__]
        for module in used:  # it grows as it is read, by what the function takes from the user's own modules
            if isinstance(module, ModuleType) and not _is_in_a_library(module):
                taken = (vars(module)[name] for name in names if name in vars(module))
                used += [each for each in taken if not (isinstance(each, ModuleType) and id(each) in map(id, used))]
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, *used]
    else:
        yield uuid.uuid4().hex
    for part in parts:
        yield from _described(part, seen | {id(value)})


def _names(code: CodeType) -> list[str]:
    inner = [name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)]
    return [*code.co_names, *inner]


def _is_installed(value: Any) -> bool:
    """A library's own function or class, which is taken not to change."""
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    is_named = callable(value) and hasattr(value, "__qualname__") and not hasattr(value, "__self__")
    return is_named and _is_in_a_library(module)


def _is_in_a_library(module: ModuleType | None) -> bool:
    source = getattr(module, "__file__", None) or ""
    return source.startswith((sys.prefix, sys.base_prefix, str(Path(__file__).parents[1])))
