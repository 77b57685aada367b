"""The text in a picture, by RapidOCR, whose weights come in its package."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np

from kit.common.cores import has_spare_cores
from kit.common.opencv import cv2
from kit.judges.vision.masks import above, grown, square
from kit.media.picture import Pixels

SURE = 0.8  # the confidence from which a line counts; rings and textures are read as letters with less
FAINTEST = 12  # of 255: a weaker edge is compression noise, and no letter
MARGIN = 24  # pixels that are kept around what a picture shows
_idle = defaultdict[int, list[Any]](list)  # an engine keeps state while it reads, so each reader takes its own
_turn = Lock()


@dataclass(frozen=True)
class Line:
    text: str
    box: tuple[int, int, int, int]  # left, top, right, bottom


def _engine(threads: int) -> Any:
    from rapidocr import RapidOCR

    # Its default enlarges every picture to 736 pixels on the short side, which an answer's large type does not need.
    settings = {"Global.log_level": "error", "Global.use_cls": False, "Global.text_score": SURE}
    settings |= {"Det.limit_type": "max", "Det.limit_side_len": 960}
    return RapidOCR(params=settings | {"EngineConfig.onnxruntime.intra_op_num_threads": threads})


def read_lines(picture: Pixels) -> list[Line]:
    """From the top down."""
    idle = _idle[threads := -1 if has_spare_cores() else 1]  # -1 lets the engine choose
    with _turn:
        engine = idle.pop() if idle else _engine(threads)
    x, y, width, height = _without_margins(picture)
    found = engine(np.ascontiguousarray(picture[y : y + height, x : x + width, ::-1]))
    idle.append(engine)
    lines = []
    for text, corners in zip(found.txts, found.boxes, strict=True) if getattr(found, "txts", None) else ():
        left, top = np.add(corners.min(axis=0), (x, y)).astype(int).tolist()
        right, bottom = np.add(corners.max(axis=0), (x, y)).astype(int).tolist()
        lines.append(Line(text, (left, top, right, bottom)))
    return _joined(lines)


def _without_margins(picture: Pixels) -> Sequence[int]:
    """x, y, width and height. The time that reading takes grows with the area, and a card is mostly bare."""
    edges = above(cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, square(5)).max(axis=2), FAINTEST)
    return cv2.boundingRect(grown(edges, MARGIN) if edges.any() else ~edges)


def _joined(parts: list[Line]) -> list[Line]:
    """The engine may cut a line into words. Those that follow each other within a line's height are one."""
    lines: list[Line] = []
    for part in parts:
        left, top, right, bottom = part.box
        last, height = lines[-1].box if lines else (0, 0, 0, 0), bottom - top
        if last[1] < (top + bottom) / 2 < last[3] and abs(left - last[2]) < min(height, last[3] - last[1]):
            box = last[0], min(top, last[1]), right, max(bottom, last[3])
            part = Line(f"{lines.pop().text} {part.text}", box)
        lines.append(part)
    return lines
