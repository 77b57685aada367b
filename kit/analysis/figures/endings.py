"""A verdict of `ending` as a picture: the input, the gold and the clip's ending, with what differs outlined."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from kit.analysis.evidence import Evidence
from kit.clips import Clip
from kit.items import Span
from kit.media.frames import last_frame
from kit.media.images import read_image
from kit.media.picture import fit

BOX = (480, 480)  # that each panel is fitted inside
MISSING, STRAY = "#0060ff", "#e6007e"
Panels = dict[str, Image.Image]  # by caption


def ending_picture(evidence: Evidence) -> Image.Image | None:
    """None for a row that `ending` did not score. Raises KitError if a file is gone or has been replaced."""
    return side_by_side(panels) if (panels := ending_panels(evidence)) else None


def ending_panels(evidence: Evidence) -> Panels:
    if not (ending := evidence.record.get("ending")):
        return {}
    given, gold = evidence.file("image") or evidence.condition, evidence.file("gold_image") or evidence.gold
    return verdict_panels(ending, given, gold, evidence.clip())


def verdict_panels(
    ending: Mapping[str, Any], given: Path | None, gold: Path | Span | None, clip: Clip | None
) -> Panels:
    """From `Verdict.ending`, for those of the three that there are."""
    panels = {"input": _still(given)} if given else {}
    if gold:
        caption = "gold (blue: missing)" if ending["missing"] else "gold"
        panels[caption] = _outlined(_still(gold), ending["missing"], MISSING)
    if clip:
        [frame] = clip.frames_at([ending["time"]], fit(clip.size, BOX))
        caption = "ending (pink: stray)" if ending["stray"] else "ending"
        panels[caption] = _outlined(Image.fromarray(frame), ending["stray"], STRAY)
    return panels


def side_by_side(panels: Panels) -> Image.Image:
    gap, height = 12, max(panel.height for panel in panels.values())
    widths = [max(panel.width, 220) + gap for panel in panels.values()]  # a caption needs the room
    picture, left = Image.new("RGB", (sum(widths), height + 36), "white"), 0
    for (caption, panel), width in zip(panels.items(), widths, strict=True):
        picture.paste(ImageOps.expand(panel, 1, "grey"), (left + (width - panel.width) // 2, height - panel.height))
        middle = (left + width // 2, height + 19)
        ImageDraw.Draw(picture).text(middle, caption, "black", ImageFont.load_default(22), anchor="mm")
        left += width
    return picture


def _still(source: Path | Span) -> Image.Image:
    picture = Image.fromarray(last_frame(source.video)) if isinstance(source, Span) else read_image(source)
    return ImageOps.contain(picture, BOX)


def _outlined(picture: Image.Image, outlines: Sequence[Any], colour: str) -> Image.Image:
    for ink, width in (("white", 5), (colour, 3)):
        for outline in outlines:
            closed = np.multiply([*outline, *outline[:2]], picture.size)
            ImageDraw.Draw(picture).line(closed.ravel().tolist(), ink, width, "curve")
    return picture
