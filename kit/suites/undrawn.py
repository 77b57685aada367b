"""Drawing a built-in item is slow, so a large suite holds stand-ins until its items are needed."""

from collections.abc import Callable
from dataclasses import dataclass

from kit.items import Item


@dataclass(frozen=True, kw_only=True)
class Undrawn(Item):
    """A built-in item that has only its name and labels."""

    drawn: Callable[[], Item]
    solved: Callable[[], object]  # the drawn item's `solution`, which needs no drawing
    on_disk: bool  # whether an earlier run drew it

    @property
    def is_built_in(self) -> bool:
        return True

    def solution(self) -> object:
        return self.solved()

    def prompt_for_images(self) -> str:
        return "every built-in task has one"


def drawn(item: Item) -> Item:
    return item.drawn() if isinstance(item, Undrawn) else item
