"""A captioned clip or picture that plays in the browser whatever its codec."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as ui
import traitlets

from kit.errors import KitError
from kit.files import Version, file_version
from kit.items import Span
from kit.media.writing import playable
from kit.models.folder import SUFFIXES
from kit.widgets.markup import image, text

_recoder = ThreadPoolExecutor(2)


class Screen(anywidget.AnyWidget):  # type: ignore[misc]
    _esm = Path(__file__).with_name("player.js").read_text("utf-8")
    data = traitlets.Bytes().tag(sync=True)
    marks: Any = traitlets.List().tag(sync=True)


@lru_cache(maxsize=16)
def _bytes(span: Span, _version: Version) -> bytes:
    return playable(span.video, span.start, span.end)


class Player:
    def __init__(self) -> None:
        self.caption, self.screen = ui.HTML(), Screen()
        self.widget = ui.VBox(
            [self.caption, self.screen], layout={"flex": "1 1 0", "min_width": "0", "margin": "0 4px"}
        )
        self.span: Span | None = None
        self.loading: Future[None] | None = None

    def show(self, caption: str, span: Span | None, marks: Sequence[Mapping[str, Any]] = ()) -> None:
        """Returns at once. A clip that needs recoding appears when it is ready."""
        self.span, self.screen.data, self.screen.marks = span, b"", list(marks)
        self.caption.value = f"<b>{text(caption)}</b>"
        self.widget.layout.display = None if span else "none"
        if span:
            still = span.video.suffix.lower() in SUFFIXES["image"]
            self.screen.layout.display = "none" if still else None
            self.loading = _recoder.submit(self._load, span, still)

    def _load(self, span: Span, still: bool) -> None:
        if span is not self.span:  # the user has moved on
            return
        try:
            data, more = (b"", image(span.video)) if still else (_bytes(span, file_version(span.video)), "")
        except (KitError, OSError) as error:
            data, more = b"", text(error)
        if span is self.span:
            self.screen.data = data
            self.caption.value += f"<br>{more}" if more else ""
