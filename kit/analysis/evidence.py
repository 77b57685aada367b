"""What lies behind one row of the results: its clip, its input, its gold clip, and the verdict's record."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from kit.clips import Clip
from kit.common.files import Version, content_hash, file_hash, file_version, read_text
from kit.errors import KitError
from kit.items import Span
from kit.media.picture import fit
from kit.media.writing import plays_in_browsers
from kit.store import read_record

PATH_COLOURS = ("yellow", "cyan", "magenta", "lime", "orange", "white")


@lru_cache(maxsize=4096)
def _hash(file: Path, _version: Version) -> str:
    return file_hash(file)


@dataclass(frozen=True, eq=False)
class Evidence:
    folder: Path  # where the row's paths start
    row: Mapping[Any, Any]

    @property
    def model(self) -> str:
        """With all that tells this clip from the model's others of the item."""
        row = self.row
        number = f"clip {row['repeat'] + 1:.0f}" if row["repeat"] else ""
        return ", ".join(filter(None, [row["display_name"] or row["model"], row["setting"], row["variant"], number]))

    @property
    def name(self) -> str:
        return f"{self.model} on {self.row['item']}"

    @property
    def outcome(self) -> str:
        if self.row["status"] != "scored":
            return str(self.row["status"])
        return ", ".join(filter(None, [f"score {self.row['score']:.2f}", self.row["cause"]]))

    def clip(self) -> Clip | None:
        """Raises KitError if the file is not the one that was judged."""
        if not self.row["clip"]:
            return None
        fps = self.row["clip_fps"]
        clip = Clip(path := self.folder / self.row["clip"], fps if fps == fps else None)
        if self.row["clip_hash"] not in ("", content_hash(path, lambda file: _hash(file, file_version(file)))):
            raise KitError(f"{path.name} has been replaced since it was judged. `kit run` judges the new one.")
        return clip

    def file(self, column: str) -> Path | None:
        return self.folder / self.row[column] if self.row[column] else None

    @property
    def condition(self) -> Path | None:
        return self.file("condition")

    @property
    def gold(self) -> Span | None:
        if not self.row["gold"]:
            return None
        path, start, end = json.loads(self.row["gold"])
        return Span(self.folder / path, start, end)

    @property
    def prompt(self) -> str:
        path = self.folder / self.row["prompt"]
        return read_text(path) if path.is_file() else ""

    @property
    def violations(self) -> list[dict[str, Any]]:
        return sorted(json.loads(self.row["violations"] or "[]"), key=lambda each: each["start_s"])

    @cached_property
    def record(self) -> dict[str, Any]:
        """The verdict's, with the judge's `calls` and a tracker's `paths`."""
        return (read_record(self.folder / self.row["verdict"]) if self.row["verdict"] else None) or {}

    @property
    def paths(self) -> list[dict[str, Any]]:
        """Those of the pieces that moved, each with the `ink` that it is drawn in. All but the first are dotted."""
        return [
            path | {"ink": PATH_COLOURS[place % len(PATH_COLOURS)], "is_dotted": place > 0}
            for place, path in enumerate(self.record.get("paths", []))
            if path["points"] and np.ptp(path["points"], axis=0)[1:3].max() > 0.02
        ]

    def telling_time(self, clip: Clip) -> float:
        """The moment that the cause is about: the first broken rule, an answer on screen, or else the clip's end."""
        if ending := self.record.get("ending"):
            return float(ending["time"])
        if self.violations:
            start, end = self.violations[0]["start_s"], self.violations[0]["end_s"]
            return float(end if end - start < 0.15 else (start + end) / 2)
        if self.row["cause"] == "opened on another position":
            return 0.0
        return clip.seconds / 2 if self.row["answer"] else clip.seconds

    def frames(self, clip: Clip, times: list[float], longest: int) -> list[Image.Image]:
        """Each with the paths that the judge had followed by then."""
        images = [Image.fromarray(frame) for frame in clip.frames_at(times, fit(clip.size, (longest, longest)))]
        for image, time in zip(images, times, strict=True):
            for path in self.paths:
                points = np.reshape(path["points"], (-1, 5))
                _draw_path(image, points[points[:, 0] <= time + 1e-3, 3:] * image.size, path["ink"], path["is_dotted"])
        return images


def opens_in_browsers(clip: Clip) -> bool:
    """Whether a page can link to the clip's own file. OpenCV's mp4v, for one, needs a copy."""
    assert clip.path
    return clip.is_image or (clip.path.suffix.lower() == ".mp4" and plays_in_browsers(clip.path))


def _draw_path(image: Image.Image, points: np.ndarray, ink: str, is_dotted: bool) -> None:
    """As beads, which run together unless it is dotted. Bold enough for a picture one inch wide."""
    radius, pen = max(image.size) / 110, ImageDraw.Draw(image)
    travelled = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    if not travelled[-1]:
        return
    steps = np.arange(0, travelled[-1], 3.6 * radius if is_dotted else radius / 2)
    beads = np.column_stack([np.interp(steps, travelled, along) for along in points.T])
    for colour, reach in (("black", 1.6 * radius), (ink, radius)):
        for bead in beads:
            pen.ellipse([*(bead - reach), *(bead + reach)], colour)
