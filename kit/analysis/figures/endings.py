"""A verdict of `ending` as a picture: the input, the gold and the clip's ending, with what differs outlined."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from kit.analysis.evidence import Evidence
from kit.clips import Clip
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
    gold = evidence.file("gold_image") or (evidence.gold.video if evidence.gold else None)
    return verdict_panels(ending, evidence.file("image") or evidence.condition, gold, evidence.clip())


def verdict_panels(ending: Mapping[str, Any], given: Path | None, gold: Path | None, clip: Clip | None) -> Panels:
    """From `Verdict.ending`, for those of the three that there are. `gold` is a picture or a video."""
    panels = {"input": _frame(Clip(given), 0)} if given else {}
    if gold:
        solution, caption = Clip(gold), "gold (blue: missing)" if ending["missing"] else "gold"
        panels[caption] = _outlined(_frame(solution, solution.seconds), ending["missing"], MISSING)
    if clip:
        caption = "ending (pink: stray)" if ending["stray"] else "ending"
        panels[caption] = _outlined(_frame(clip, ending["time"]), ending["stray"], STRAY)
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


def _frame(clip: Clip, time: float) -> Image.Image:
    return Image.fromarray(clip.frames_at([time], fit(clip.size, BOX))[0])


def _outlined(picture: Image.Image, outlines: Sequence[Any], colour: str) -> Image.Image:
    for ink, width in (("white", 5), (colour, 3)):
        for outline in outlines:
            closed = np.multiply([*outline, *outline[:2]], picture.size)
            ImageDraw.Draw(picture).line(closed.ravel().tolist(), ink, width, "curve")
    return picture
