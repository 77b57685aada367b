"""Build a prediction set from a folder of videos, by choosing each one's causal inflection point."""

import os
from pathlib import Path
from typing import Any

import ipywidgets as ui
import numpy as np
import pandas as pd
from PIL import Image

from kit.errors import KitError
from kit.files import digest
from kit.flatten import flatten_motion
from kit.items import Span
from kit.media.frames import last_frame, probe, sample_frames
from kit.models.folder import SUFFIXES
from kit.places import anchored
from kit.suites import manifest
from kit.tabular import read_rows, write_csv
from kit.widgets.controls import button
from kit.widgets.markup import image, text
from kit.widgets.player import Player

GOLD_SECONDS = 5


def suggest_inflection(video: Path) -> float:
    """Where motion rises most, away from the two ends. It is a place to start looking, not a cause."""
    count, window = 60, 6
    frames = sample_frames(video, count, (96, 96))
    motion = np.abs(np.diff(frames.pixels.astype(np.float32), axis=0)).mean(axis=(1, 2, 3))
    rises = [motion[at : at + window].mean() - motion[at - window : at].mean() for at in range(window, count - window)]
    return float(frames.times[window + int(np.argmax(rises))])


class Cutter:
    def __init__(self, videos: str, manifest_file: str | None = None) -> None:
        self.folder = anchored(videos)
        self.path = anchored(manifest_file) if manifest_file else self.folder / "events.csv"
        files = [file for file in sorted(self.folder.rglob("[!.]*")) if file.suffix.lower() in SUFFIXES["video"]]
        self.message = ui.HTML()
        if not files:
            self.widget = ui.HTML(
                text(f"Put your videos in {self.folder}, or set `videos` above, and run this cell again.")
            )
            return
        wide = {"width": "95%"}
        self.video = ui.Dropdown(
            options=[(file.relative_to(self.folder).as_posix(), file) for file in files],
            description="Video",
            layout=wide,
        )
        self.cut = ui.FloatRangeSlider(description="Gold (s)", step=0.01, continuous_update=False, layout=wide)
        self.domain = ui.Combobox(
            description="Domain", options=["Natural Sciences", "Sociology & Humanities"], layout=wide
        )
        self.description = ui.Text(
            description="Description",
            placeholder="Only what comes before the cut. If empty, the describer writes it.",
            layout=wide,
        )
        self.before, self.strip, self.gold = ui.HTML(layout={"flex": "1 1 0"}), ui.HTML(), Player()
        self.video.observe(lambda _: self.open(), "value")
        self.cut.observe(lambda _: self.preview(), "value")
        rows = [
            self.video,
            self.cut,
            ui.HBox([self.before, self.gold.widget]),
            self.strip,
            self.domain,
            self.description,
        ]
        actions = [button("Save and next", self.save, self.message), button("Remove", self.remove, self.message)]
        self.widget = ui.VBox([*rows, ui.HBox(actions), self.message])
        self.open()

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.widget._repr_mimebundle_(**options)

    def _saved(self) -> dict[str, dict[str, Any]]:
        return dict(read_rows(self.path, manifest.COLUMNS["prediction"])) if self.path.exists() else {}

    def _place(self, saved: dict[str, dict[str, Any]]) -> str:
        here = self.video.value.resolve()
        return next(
            (place for place, row in saved.items() if (self.path.parent / row.get("video", "")).resolve() == here),
            "",
        )

    def open(self) -> None:
        self.message.value = ""
        try:
            saved = self._saved()
            row, seconds = saved.get(self._place(saved), {}), probe(self.video.value).duration
            start = manifest.seconds_in(row, "inflection_s") or suggest_inflection(self.video.value)
            end = manifest.seconds_in(row, "end_s") or (seconds if row else start + GOLD_SECONDS)
        except KitError as error:
            self._fail(error)
            return
        self.message.value = "This video is in the set." if row else ""
        self.domain.value, self.description.value = (
            row.get("domain", self.domain.value),
            row.get("description", ""),
        )
        with self.cut.hold_trait_notifications():
            self.cut.max, self.cut.value = seconds, (start, min(end, seconds))
        self.preview()

    def _fail(self, error: KitError) -> None:
        self.before.value, self.strip.value = text(error), ""
        self.gold.show("", None)

    def preview(self) -> None:
        video, (start, end) = self.video.value, self._times()
        try:
            still, strip = Image.fromarray(last_frame(video, start, (800, 450))), flatten_motion(video, start)
        except KitError as error:
            self._fail(error)
            return
        self.before.value = f"<b>The last frame of the input</b><br>{image(still)}"
        self.strip.value = f"<b>The strip</b><br>{image(strip.crop(strip.getbbox()), 1280)}"
        self.gold.show("The gold clip", Span(video, start, end))

    def _times(self) -> tuple[float, float]:
        start, end = self.cut.value
        return round(start, 3), round(end, 3)

    def save(self) -> str:
        video, saved, (start, end) = self.video.value, self._saved(), self._times()
        if not 0 < start < min(end, probe(video).duration):
            raise KitError("The gold clip must start after the first frame, and before its own end.")
        relative, place = Path(os.path.relpath(video, self.path.parent)).as_posix(), self._place(saved)
        name = video.stem
        if name in {row.get("id") for row in saved.values()}:
            name += f"_{digest(relative)[:6]}"
        cut = {
            "inflection_s": f"{start:.3f}",
            "end_s": f"{end:.3f}",
            "domain": self.domain.value,
            "description": self.description.value,
        }
        saved[place] = saved.get(place, {"id": name, "video": f"./{relative}"}) | cut
        write_csv(self.path, pd.DataFrame(saved.values()))
        self.video.index = min(self.video.index + 1, len(self.video.options) - 1)
        return f"{self.path} holds {len(saved)} events. Name it in a study under `suites:` as `prediction:`."

    def remove(self) -> str:
        """From the set. The video itself stays."""
        saved = self._saved()
        if removed := saved.pop(self._place(saved), None):
            write_csv(self.path, pd.DataFrame(saved.values(), columns=list(removed)))
        return f"{self.path} holds {len(saved)} events, and not this video."
