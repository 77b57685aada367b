"""What the kit tells the user while it works."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from tqdm.std import TqdmDefaultWriteLock, tqdm  # type: ignore[attr-defined]

from kit.errors import KitError


class _Bar(tqdm):  # type: ignore[type-arg]
    # tqdm's usual lock starts a helper process, for which a notebook's kernel waits seconds when it stops.
    _lock = TqdmDefaultWriteLock.th_lock


def notify(message: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        _Bar.write(message, sys.stderr)


def progress_bar[T](title: str, total: int | None, items: Iterable[T] | None = None) -> Any:
    """It appears only if the work takes more than a second."""
    in_notebook = "ipykernel" in sys.modules and type(sys.stderr).__name__ == "OutStream"
    file = sys.stdout if in_notebook else None  # a notebook shows standard error in red
    return _Bar(items, title, total, file=file, delay=1, mininterval=0.2 if sys.stderr.isatty() else 2)


def with_progress[T](title: str, items: Sequence[T]) -> Iterable[T]:
    counted: Iterable[T] = progress_bar(title, len(items), items)
    return counted


def some(names: Sequence[object], most: int = 5) -> str:
    listed = ", ".join(map(str, names[:most]))
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_parallel[T, Result](title: str, work: Callable[[T], Result], items: Sequence[T]) -> list[Result]:
    """On every core, in order, with a progress bar."""
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, 8)) as pool:
        return list(progress_bar(title, len(items), pool.map(work, items)))


@contextmanager
def going_on() -> Iterator[None]:
    """Print a KitError from the `with` block instead of raising it, so that one item does not stop a notebook."""
    try:
        yield
    except KitError as error:
        notify(str(error))
