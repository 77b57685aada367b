"""Flatten Temporal Video: a video, and perhaps a question, as one image that a generator can start from."""

import os
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, features

from kit.common.notices import some
from kit.errors import KitError
from kit.items import CANVAS, LETTERS, lettered, unlettered
from kit.media.frames import last_frame, sample_frames
from kit.media.images import letterbox
from kit.media.picture import Pixels, fit

ROWS, COLUMNS = 7, 10
TILE = (CANVAS[0] // COLUMNS, CANVAS[1] // COLUMNS)  # 128×72, the canvas's own shape
STRIP_FRAMES = 7
TEXT_HEIGHT = CANVAS[1] - ROWS * TILE[1]  # 216 rows
MAX_TEXT_HEIGHT = CANVAS[1] - ROWS * TILE[1] // 2  # tiles keep at least half their height
MAX_CHARACTERS = 4000
MARGIN = (12, 4)  # left and right, top and bottom
LARGEST_TYPE, SMALLEST_TYPE = 40, 14  # pixels
LINE_SPACING = 1.2
# Right-to-left scripts, and those of South and South-East Asia, whose letters join or change places.
NEEDS_SHAPING = re.compile("[\u0590-\u109f\u1780-\u18af\ufb1d-\ufdff\ufe70-\ufefc]")
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufe00-\ufe0f\ufeff]")

Line = tuple[str, bool]  # its text, and whether it runs right to left


def flatten_question(video: str | Path, question: str, options: Sequence[str], decoder: str = "pyav") -> Image.Image:
    """The question and its lettered options above a 7×10 grid of frames, 1280×720 (Equations 1 and 2)."""
    options = unlettered(options)
    check_text(question, options)
    return add_question(frame_grid(video, decoder), question, options)


def frame_grid(video: str | Path, decoder: str = "pyav", shape: tuple[int, int] = (ROWS, COLUMNS)) -> Image.Image:
    """Evenly spaced frames in reading order, centred on 1280×504. Each fills a cell of the canvas's own shape."""
    rows, columns = shape
    room = (CANVAS[0], CANVAS[1] - TEXT_HEIGHT)
    tile = fit(CANVAS, (room[0] // columns, room[1] // rows))
    tiles = sample_frames(video, rows * columns, tile, stretch=True, decoder=decoder).pixels
    return _centred(np.vstack([np.hstack(list(row)) for row in np.split(tiles, rows)]), room)


def _centred(pixels: Pixels, size: tuple[int, int]) -> Image.Image:
    picture, canvas = Image.fromarray(pixels), Image.new("RGB", size)
    canvas.paste(picture, ((size[0] - picture.width) // 2, (size[1] - picture.height) // 2))
    return canvas


def add_question(grid: Image.Image, question: str, options: Sequence[str], position: str = "top") -> Image.Image:
    """Draw the text above or below the grid in the largest type that fits. Long text takes rows from the grid."""
    face, lines, band, top = _text_block(question, options, position)
    canvas, size = Image.new("RGB", CANVAS, "white"), int(face.size)
    grid_top = band if position == "top" else 0
    canvas.paste(grid.resize((CANVAS[0], CANVAS[1] - band), Image.Resampling.LANCZOS), (0, grid_top))
    draw = ImageDraw.Draw(canvas)
    shaped = face.layout_engine == ImageFont.Layout.RAQM
    for index, (text, backwards) in enumerate(lines):
        place = CANVAS[0] - MARGIN[0] if backwards else MARGIN[0], top + index * _line_height(size) + size * 0.95
        direction = "rtl" if backwards else "ltr" if shaped else None
        draw.text(place, text, "black", face, "rs" if backwards else "ls", direction=direction)
    return canvas


def option_boxes(
    question: str, options: Sequence[str], position: str
) -> tuple[list[tuple[float, float, float, float]], int]:
    """Where `add_question` draws each option, as (left, top, right, bottom), and the height of a line."""
    face, lines, _, top = _text_block(question, options, position)
    height, end = _line_height(int(face.size)), len(lines)
    boxes: list[tuple[float, float, float, float]] = []
    for option in reversed(lettered(options)):
        own = _lay_out(_paragraphs(option, []), int(face.size), face)[1]
        right = MARGIN[0] + max(_width(text, face) for text, _ in own)
        boxes.append((MARGIN[0], top + (end - len(own)) * height, right, top + end * height))
        end -= len(own)
    return boxes[::-1], height


def _text_block(
    question: str, options: Sequence[str], position: str
) -> tuple[ImageFont.FreeTypeFont, list[Line], int, int]:
    """The largest font that fits, the lines, the rows that they take from the canvas, and the first line's top."""
    paragraphs = _paragraphs(question, options)
    for size in range(LARGEST_TYPE, SMALLEST_TYPE - 1, -1):
        face, lines, height = _lay_out(paragraphs, size)
        if height <= TEXT_HEIGHT:
            break
    band = max(height, TEXT_HEIGHT)
    return face, lines, band, (0 if position == "top" else CANVAS[1] - band) + (band - height) // 2 + MARGIN[1]


def flatten_motion(
    video: str | Path, until: float | None, start: float | None = None, decoder: str = "pyav", count: int = STRIP_FRAMES
) -> Image.Image:
    """Seven frames (or `count`) from before `until` seconds, side by side and centred on 1280×720 (Equation 3)."""
    frames = sample_frames(video, count, (CANVAS[0] // count, CANVAS[1]), start, until, decoder=decoder).pixels
    return _centred(np.hstack(list(frames)), CANVAS)


def still_before(video: str | Path, until: float | None) -> Image.Image:
    """The last frame before `until` seconds, letterboxed to 1280×720."""
    return letterbox(Image.fromarray(last_frame(video, until, CANVAS)), CANVAS)


def check_text(question: str, options: Sequence[str]) -> None:
    """Raise KitError if the text is too long for the image, or cannot be drawn properly."""
    _paragraphs(question, options)


def font(size: int, bold: bool = False, text: str = "") -> ImageFont.FreeTypeFont:
    """DejaVu Sans; or, for `text` that it lacks characters for, the font file that KIT_FONT names."""
    path = _dejavu(bold)
    if text.isascii() and text.isprintable():  # which spares loading fontTools
        return _face(path, size, False)
    if _lacking(path, text) and os.environ.get("KIT_FONT"):
        path = Path(os.environ["KIT_FONT"]).expanduser()
    if lacking := _lacking(path, text):
        raise KitError(
            f"The font {path.name} cannot draw {_named(lacking)}. Remove them, or set the environment "
            "variable KIT_FONT to a font file that has every character of the text, such as Noto Sans CJK."
        )
    joining = NEEDS_SHAPING.findall(text)
    if joining and not features.check("raqm"):
        raise KitError(
            f"Pillow cannot join or order {_named(joining)} without the FriBiDi library. Install it "
            "(apt install libfribidi0, or brew install fribidi), or supply the image in the `image` column."
        )
    return _face(path, size, bool(joining))


@lru_cache
def _dejavu(bold: bool) -> Path:
    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    return Path(matplotlib.origin).parent / "mpl-data/fonts/ttf" / ("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf")


@lru_cache(maxsize=128)
def _face(path: Path, size: int, shaped: bool) -> ImageFont.FreeTypeFont:
    # The basic layout wherever it will do, so that an image does not depend on what the system has installed.
    return ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.RAQM if shaped else ImageFont.Layout.BASIC)


@lru_cache(maxsize=8)
def _code_points(path: Path) -> frozenset[int]:
    from fontTools.ttLib import TTFont, TTLibError

    try:
        with path.open("rb") as file:
            return frozenset(TTFont(file, fontNumber=0, lazy=True).getBestCmap() or ())
    except (OSError, TTLibError) as error:
        raise KitError(f"Cannot read the font {path} ({error}). Set KIT_FONT to a .ttf or .otf file.") from None


def _lacking(path: Path, text: str) -> list[str]:
    known = _code_points(path)
    return [c for c in dict.fromkeys(text) if not c.isspace() and ord(c) not in known]


def _named(characters: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(characters))
    return some([f"{character!r} (U+{ord(character):04X})" for character in distinct], 8)


def _paragraphs(question: str, options: Sequence[str]) -> list[str]:
    """The text as it will be drawn, one string for each line that it was typed on."""
    if isinstance(options, str) or len(options) > len(LETTERS):
        raise KitError(f"Options must be a list of at most {len(LETTERS)} texts.")
    text = "\n".join([question, *lettered([str(option) for option in options])])
    if len(text) > MAX_CHARACTERS:
        raise KitError(
            f"The question and its options have {len(text):,} characters, over the limit of "
            f"{MAX_CHARACTERS:,}. Shorten them."
        )
    typed = unicodedata.normalize("NFC", INVISIBLE.sub("", text)).splitlines()
    paragraphs = [" ".join(line.split()) for line in typed if line.strip()]
    _, lines, height = _lay_out(paragraphs, SMALLEST_TYPE)
    if height > MAX_TEXT_HEIGHT:
        most = (MAX_TEXT_HEIGHT - 2 * MARGIN[1]) // _line_height(SMALLEST_TYPE)
        raise KitError(
            f"The question and its options take {len(lines)} lines, and the image has room for {most}. "
            "Shorten them or remove line breaks."
        )
    return paragraphs


def _line_height(size: int) -> int:
    return round(size * LINE_SPACING)


def _lay_out(
    paragraphs: Sequence[str], size: int, face: ImageFont.FreeTypeFont | None = None
) -> tuple[ImageFont.FreeTypeFont, list[Line], int]:
    """The font, the wrapped lines, and the rows that they take."""
    face, lines = face or font(size, text="".join(paragraphs)), []
    for paragraph in paragraphs:
        directions = (d for d in map(unicodedata.bidirectional, paragraph) if d in ("L", "R", "AL"))
        backwards = next(directions, "L") != "L" and face.layout_engine == ImageFont.Layout.RAQM
        lines += [(line, backwards) for line in _wrap(paragraph, face)]
    return face, lines, len(lines) * _line_height(size) + 2 * MARGIN[1]


def _wrap(text: str, face: ImageFont.FreeTypeFont) -> list[str]:
    """Break at spaces, or inside a word that is wider than a line."""
    width, lines = float(CANVAS[0] - 2 * MARGIN[0]), []
    while _width(text[:500], face) > width:  # no line holds 500 letters
        fits = bisect_right(range(1, min(len(text), 500)), width, key=lambda n: _width(text[:n], face))
        cut = space if (space := text.rfind(" ", 0, fits + 1)) > 2 else fits  # never just after "A."
        lines.append(text[:cut])
        text = text[cut:].lstrip()
    return [*lines, text]


def _width(text: str, face: ImageFont.FreeTypeFont) -> float:
    """FreeType measures slowly, so unjoined letters are measured once each. The margin absorbs kerning."""
    if face.layout_engine == ImageFont.Layout.RAQM:
        return face.getlength(text)
    return sum(_advance(character, face) for character in text)


@lru_cache(maxsize=2**15)
def _advance(character: str, face: ImageFont.FreeTypeFont) -> float:
    return face.getlength(character)
