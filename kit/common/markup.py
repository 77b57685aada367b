"""Small pieces of HTML. Media are embedded, so they show wherever the notebook is opened."""

import html
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from kit.errors import KitError
from kit.media.frames import probe, sample_frames
from kit.media.images import encode, read_image
from kit.media.writing import playable

PLAYER_SECONDS = 30  # a longer video shows as frames, or the notebook would grow by megabytes
PLAYER_BYTES = 2_000_000  # a larger file is made smaller


@dataclass(frozen=True, repr=False)
class Html:
    markup: str

    def _repr_html_(self) -> str:
        return self.markup


def show(*things: Any, **captioned: Any) -> Html:
    """Items, conditions, clips or verdicts side by side in a notebook: `kit.show(generated=clip, gold=item.gold)`."""
    parts = [thing._repr_html_() for thing in things if thing is not None]
    parts += [f"<b>{text(name)}</b><br>{thing._repr_html_()}" for name, thing in captioned.items() if thing is not None]
    return Html(beside(*parts))


def text(value: object) -> str:
    """Escaped, with each $ in an element of its own, or Jupyter would typeset what lies between two."""
    return html.escape(str(value)).replace("$", "<span>$</span>").replace("\n", "<br>")


def facts(pairs: Mapping[str, object]) -> str:
    """A table of those that have a value."""
    cell = "text-align:left;vertical-align:top;padding:2px 10px 2px 0"
    rows = (
        f'<tr><th style="{cell};white-space:nowrap">{text(name)}</th><td style="{cell}">{text(value)}</td></tr>'
        for name, value in pairs.items()
        if value
    )
    return f'<table style="line-height:1.4;overflow-wrap:anywhere;table-layout:auto;margin:0">{"".join(rows)}</table>'


def beside(*parts: str) -> str:
    cells = "".join(f'<div style="flex:1 1 260px;min-width:0;max-width:720px">{part}</div>' for part in parts if part)
    return f'<div style="display:flex;flex-wrap:wrap;gap:12px">{cells}</div>'


def image(picture: Path | Image.Image, longest: int = 960, style: str = "max-width:100%") -> str:
    data = encode(read_image(picture) if isinstance(picture, Path) else picture, "JPEG", longest, 80)
    return f'<img alt="" style="{style}" src="data:image/jpeg;base64,{b64encode(data).decode()}">'


def player(video: Path, start: float = 0.0, end: float | None = None) -> str:
    """With its sound."""
    try:
        if (end or probe(video).duration) - start > PLAYER_SECONDS:
            return _filmstrip(video, start, end)
        size = (1280, 720) if video.stat().st_size < PLAYER_BYTES and not start and end is None else (640, 640)
        data = b64encode(playable(video, start, end, size)).decode()
    except KitError as error:
        return text(error)
    return f'<video controls loop style="width:100%;max-width:720px" src="data:video/mp4;base64,{data}"></video>'


def _filmstrip(video: Path, start: float, end: float | None) -> str:
    frames = sample_frames(video, 6, (240, 240), start, end)
    cells = (
        f'<div style="text-align:center;font-size:11px">{image(Image.fromarray(pixels))}<br>{time:.1f} s</div>'
        for pixels, time in zip(frames.pixels, frames.times, strict=True)
    )
    return f'<div style="display:grid;grid-template-columns:repeat(3,1fr);gap:3px">{"".join(cells)}</div>'
