"""What the kit tells the user while it works."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")


def notify(message: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        tqdm.write(message, sys.stderr)


def progress_bar(title: str, total: int | None, items: Iterable[T] | None = None) -> Any:
    """It appears only if the work takes more than a second."""
    in_notebook = (
        "ipykernel" in sys.modules and type(sys.stderr).__name__ == "OutStream"
    )  # which shows standard error in red
    return tqdm(
        items,
        title,
        total,
        file=sys.stdout if in_notebook else None,
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 2,
    )


def with_progress(title: str, items: Sequence[T]) -> Iterable[T]:
    counted: Iterable[T] = progress_bar(title, len(items), items)
    return counted


def some(names: Sequence[object], most: int = 5) -> str:
    listed = ", ".join(map(str, names[:most]))
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
