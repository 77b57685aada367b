"""Small pieces of HTML. Pictures are embedded, so they show wherever the notebook is opened."""

import base64
import html
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from kit.media.frames import sample_frames
from kit.media.images import encode, read_image


@dataclass(frozen=True, repr=False)
class Html:
    markup: str

    def _repr_html_(self) -> str:
        return self.markup


def text(value: object) -> str:
    """Escaped, with each $ in an element of its own, or Jupyter would typeset what lies between two."""
    return html.escape(str(value)).replace("$", "<span>$</span>").replace("\n", "<br>")


def image(picture: Path | Image.Image, longest: int = 800, style: str = "max-width:100%") -> str:
    data = encode(read_image(picture) if isinstance(picture, Path) else picture, "JPEG", longest, 80)
    return f'<img alt="" style="{style}" src="data:image/jpeg;base64,{base64.b64encode(data).decode()}">'


def filmstrip(video: Path, count: int = 6, start: float | None = None, end: float | None = None) -> str:
    frames = sample_frames(video, count, (240, 240), start, end)
    look = "flex:0 1 240px;text-align:center;font-size:11px"
    cells = (
        f'<div style="{look}">{image(Image.fromarray(pixels), style="width:100%")}{time:.2f} s</div>'
        for pixels, time in zip(frames.pixels, frames.times, strict=True)
    )
    return f'<div style="display:flex;gap:3px">{"".join(cells)}</div>'


def card(title: str, body: str) -> str:
    return (
        f'<div style="margin:0 0 14px"><div style="font-weight:600;margin-bottom:4px">{text(title)}</div>{body}</div>'
    )
