"""Measure whether video generators reason. Names load on first use, so `import kit` stays quick."""

from importlib import import_module
from typing import Any

_HOMES = {
    "KitError": "errors",
    "flatten_motion": "flatten",
    "flatten_question": "flatten",
    "load_items": "suites",
    "load_results": "analysis.results",
    "parse_choice": "judges.choice",
    "sample_frames": "media.frames",
    "summarize": "analysis.statistics",
    "transcribe": "speech",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kit' has no attribute {name!r}")
    return getattr(import_module(f"kit.{_HOMES[name]}"), name)
