"""One or two clips that play in step in the browser, whatever their codec."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from PIL import Image

from kit.clips import Clip
from kit.common.files import Version, file_version
from kit.errors import KitError
from kit.items import Span
from kit.media.frames import probe
from kit.media.images import encode
from kit.media.writing import playable
from kit.widgets.buttons import CSS

_recoder = ThreadPoolExecutor(2)


@dataclass(frozen=True, eq=False)
class Shown:
    caption: str
    source: Callable[[], Clip | Span | Image.Image | None]  # called in the background
    violations: Sequence[Mapping[str, Any]] = ()
    paths: Sequence[Mapping[str, Any]] = ()


@lru_cache(maxsize=16)
def _bytes(span: Span, longest: int, _version: Version) -> bytes:
    return playable(span.video, span.start, span.end, (longest, longest))


class Player(anywidget.AnyWidget):  # type: ignore[misc]
    _esm, _css = Path(__file__).with_name("player.js").read_text("utf-8"), CSS
    clips: Any = traitlets.List().tag(sync=True)
    data0, data1 = traitlets.Bytes().tag(sync=True), traitlets.Bytes().tag(sync=True)
    span: Any = traitlets.List().tag(sync=True)  # the picture follows whichever of these two times changes
    height = traitlets.Int(320).tag(sync=True)
    has_strip, autoplay = traitlets.Bool(True).tag(sync=True), traitlets.Bool(False).tag(sync=True)
    longest = 1280  # pixels

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.loading: list[Future[None]] = []
        self._shown: Sequence[Shown] = ()
        self._facts: dict[Shown, dict[str, Any]] = {}

    def show(self, *shown: Shown) -> None:
        """Returns at once. A clip that needs recoding appears when it is ready."""
        changed = [index for index in range(2) if shown[index : index + 1] != tuple(self._shown[index : index + 1])]
        self._shown, self._facts = shown, {each: self._facts.get(each, {}) for each in shown}
        with self.hold_sync():
            for index in changed:
                setattr(self, f"data{index}", b"")
            self._describe()
        self.loading = [_recoder.submit(self._load, index, shown[index]) for index in changed if index < len(shown)]

    def _describe(self) -> None:
        facts = self._facts
        self.clips = [
            {
                "caption": each.caption,
                "violations": list(each.violations),
                "paths": list(each.paths),
                **facts.get(each, {}),
            }
            for each in self._shown
        ]

    def _load(self, index: int, shown: Shown) -> None:
        if shown not in self._shown:  # the user has moved on
            return
        data, facts = b"", {}
        try:
            source = shown.source()
            if isinstance(source, Clip) and source.is_image:
                source = Image.fromarray(source.frames[0])
            if isinstance(source, Image.Image):
                data = encode(source, "JPEG", self.longest)
            elif source:
                span = Span(source.video) if isinstance(source, Clip) else source
                data, facts = _bytes(span, self.longest, file_version(span.video)), {"fps": probe(span.video).fps}
        except (KitError, OSError) as error:
            facts = {"error": self._unnamed(error), "violations": [], "paths": []}  # type: ignore[dict-item]
        if shown in self._shown:
            self._facts[shown] = facts
            self._describe()
            setattr(self, f"data{index}", data)

    def _unnamed(self, error: Exception) -> str:
        """While labelling, a file's name would give its model away."""
        return "This clip cannot be played." if self.autoplay else str(error)
