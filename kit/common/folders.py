"""Keeping this machine's folders out of what goes to a co-author or into a paper."""

import re
from typing import Any

from kit.common.files import digest

_WORD = r"[^\s/\\]"
# A folder's name may hold spaces, but a path ends at a file's suffix, a colon or a quote.
_FOLDER = rf"(?:(?!{_WORD}*\.[A-Za-z]\w{{1,3}}\W* ){_WORD}+(?<![:;'\"]) +)*{_WORD}+(?<![('\"=])"


def without_paths(text: str) -> str:
    """An error's text, with only the name of each file."""
    return re.sub(rf"(?<![\w/:.])(?:[A-Z]:)?(?:[/\\]{_FOLDER})+[/\\]", "", text)


def without_folders(value: Any) -> Any:
    """Settings, in which each path that leads out of the study's folder is its name and a hash that tells it apart."""
    if isinstance(value, dict):
        return {name: without_folders(part) for name, part in value.items()}
    if isinstance(value, list):
        return list(map(without_folders, value))
    found = isinstance(value, str) and re.fullmatch(r"(?:~|\.\.|[A-Z]:)?[/\\].*[/\\]([^/\\]+)[/\\]?", value)
    return f"{found[1]} ({digest(value)[:6]})" if found else value
