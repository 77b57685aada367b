"""A suite as the user wrote it."""

from typing import Literal

from pydantic import Field

from kit.common.settings import Settings
from kit.common.tabular import MAX_ROWS


class Suite(Settings):
    path: str
    videos: str = ""
    columns: dict[str, str] = Field(default_factory=dict)  # the kit's name: the file's
    subset: Literal["all", "half", "present", "with-clips"] = "all"
    tasks: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    # Built-in suites only
    count: int = Field(default=12, ge=1, le=MAX_ROWS)
    split: Literal["", "train", "test"] = ""
    looks: tuple[str, ...] = ()

    @property
    def is_builtin(self) -> bool:
        return self.path == "builtin"

    @property
    def is_chosen(self) -> bool:
        """Whether a built-in suite was asked for anything by name. One that was not is the same in every release."""
        return bool(self.tasks or self.levels or self.split or self.looks)
