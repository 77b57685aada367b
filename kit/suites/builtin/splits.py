"""Training and test sets divide layouts, so no seed or colour can put one layout in both."""

from typing import Any

from kit.common.files import digest

TEST_SHARE = 5  # one layout in five


def split_of(layout: Any) -> str:
    return "test" if int(digest(layout), 16) % TEST_SHARE == 0 else "train"
