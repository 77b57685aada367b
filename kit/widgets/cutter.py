"""Build a prediction set from a folder of videos, by choosing each one's causal inflection point."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import ipywidgets as ui
import numpy as np
import pandas as pd
from PIL import Image

from kit.analysis.labels import annotations
from kit.analysis.labels.annotations import Row
from kit.common.files import anchored, digest, files_below, relative
from kit.common.markup import beside, image, text
from kit.common.notices import some
from kit.common.tabular import write_csv
from kit.errors import KitError
from kit.flatten import flatten_motion
from kit.items import Span
from kit.judges.motion import obstacle
from kit.media.frames import check_whole, last_frame, probe, sample_frames
from kit.media.opening import VIDEO_SUFFIXES
from kit.tracks.cells import Cells
from kit.widgets.buttons import Button, Buttons, Message, Panel, Pending, error_html
from kit.widgets.player import Player, Shown

GOLD_SECONDS = 5
COLUMNS = ["id", "video", "inflection_s", "end_s", "domain", "description"]


def suggest_inflection(video: Path) -> float:
    """Where motion rises most, away from the two ends. It is a place to start looking, not a cause."""
    count, window = 60, 6
    frames = sample_frames(video, count, (96, 96))
    motion = np.abs(np.diff(frames.pixels.astype(np.float32), axis=0)).mean(axis=(1, 2, 3))
    rises = [motion[at : at + window].mean() - motion[at - window : at].mean() for at in range(window, count - window)]
    return float(frames.times[window + int(np.argmax(rises))])


@dataclass(frozen=True)
class Cut:
    span: tuple[float, float]
    domain: str
    description: str


def _preview(gold: Span) -> str:
    still = Image.fromarray(last_frame(gold.video, gold.start, (640, 360)))
    strip = flatten_motion(gold.video, gold.start)
    warning = error_html(f"`motion` will refuse this cut: {problem}.") if (problem := obstacle(gold)) else ""
    pictures = (
        f"<b>The last frame of the input</b><br>{image(still, 360)}",
        f"<b>The strip</b><br>{image(strip.crop(strip.getbbox()), 1280)}",
    )
    return warning + beside(*pictures)


class Cutter(Panel):
    """`videos` is a folder. The set is saved as `manifest_file`, by default events.csv in that folder."""

    def __init__(self, videos: str, manifest_file: str | None = None) -> None:
        self.folder, self._another = anchored(videos), partial(Cutter, videos, manifest_file)
        self.path = anchored(manifest_file) if manifest_file else self.folder / "events.csv"
        if self.path.suffix.lower() != ".csv":
            raise KitError(f"The set is saved as CSV, so name a .csv file in place of {self.path.name}.")
        files = [file for file in files_below(self.folder).values() if file != self.path]
        self.files = [file.resolve() for file in files if file.suffix.lower() in VIDEO_SUFFIXES]
        if not (self.files or self._rows()):
            self.widget = ui.HTML(
                text(f"Put your videos in {self.folder}, or set `videos` above, and run this cell again.")
            )
            return
        self.opened: Path | None = None  # the video that the fields belong to
        self.drafts: dict[Path, Cut] = {}  # changes that are not saved
        self._is_filling = False
        wide = {"layout": {"width": "95%"}}
        self.message, self.preview, self.player = Message(), Pending(), Player(height=300)
        self.player.longest = 640
        self.video = ui.Dropdown(description="Video", **wide)
        self.cut = ui.FloatRangeSlider(description="Gold (s)", step=0.01, **wide)
        self.domain = ui.Combobox(description="Domain", options=["Natural Sciences", "Sociology & Humanities"], **wide)
        hint = "Only what comes before the cut. If empty, the describer writes it."
        self.description = ui.Text(description="Description", placeholder=hint, **wide)
        ui.jsdlink((self.cut, "value"), (self.player, "span"))
        self.video.observe(lambda _: None if self._is_filling else self.message.after(self.open), "value")
        self.cut.observe(lambda _: None if self._is_filling else self._show_preview(), "value")
        for field in (self.cut, self.domain, self.description):
            field.observe(lambda _: None if self._is_filling else self._keep_draft(), "value")
        actions = (
            Button("Save and next", self.save, once=True),
            Button("Skip", self.skip),
            Button("Remove", self.remove, once=True),
        )
        self.buttons = Buttons(self.message, *actions)
        others = [file.name for file in files if file.suffix.lower() not in (*VIDEO_SUFFIXES, ".csv")]
        left_out = ui.HTML(text(f"Left out, as they are no videos: {some(others)}") if others else "")
        fields = [self.video, self.buttons, self.message, self.player, self.cut, self.domain, self.description]
        self.widget = ui.VBox([*fields, self.preview.widget, left_out])
        self._list(0)
        self.message.after(self.open)

    def _rows(self) -> list[Row]:
        return [row for _, row in annotations.read(self.path, COLUMNS)]

    def _file_of(self, row: Row) -> Path:
        return (self.path.parent / str(row.get("video", "")).replace("\\", "/")).resolve()

    def _list(self, index: int) -> None:
        """Every video, and every saved row whose video is gone."""
        saved = [self._file_of(row) for row in self._rows() if row.get("video")]
        names = {file: relative(file, self.folder) for file in [*self.files, *saved]}
        marks = {file: " (saved)" if file.is_file() else " (saved, but the file is gone)" for file in saved}
        marks |= dict.fromkeys(self.drafts, " (changed, not saved)")
        self._is_filling = True
        self.video.options = [(name + marks.get(file, ""), file) for file, name in names.items()]
        self.video.index = min(index, len(names) - 1) if names else None
        self._is_filling = False

    def _cut(self) -> Cut:
        start, end = self.cut.value
        return Cut((round(start, 3), round(end, 3)), self.domain.value, self.description.value)

    def _keep_draft(self) -> None:
        if self.opened:
            had_draft = self.drafts.pop(self.opened, None) is not None
            if self._cut() != self._unchanged:
                self.drafts[self.opened] = self._cut()
            if had_draft != (self.opened in self.drafts):
                self._list(self.video.index)

    def open(self) -> None:
        """A video that cannot be read has no cut to save."""
        video, self.opened, self.description.value = self.video.value, None, ""
        self.buttons.screen += 1
        self.buttons.show(disabled=["Save and next"])
        self.player.show()
        self.preview.show(None)
        if not video:
            return
        seconds = probe(video).duration
        self._unchanged = self._saved_or_suggested(video, seconds)
        cut = self.drafts.get(video, self._unchanged)
        self._is_filling = True
        with self.cut.hold_trait_notifications():
            self.cut.max, self.cut.value = seconds, cut.span
        self.domain.value, self.description.value = cut.domain, cut.description
        self.opened, self._is_filling = video, False
        self.buttons.show()
        self.player.show(Shown(video.name, partial(Span, video)))
        self._show_preview()

    def _saved_or_suggested(self, video: Path, seconds: float) -> Cut:
        row = next((row for row in self._rows() if self._file_of(row) == video), {})
        cells = Cells(row, self.path.parent)
        start = min(cells.seconds("inflection_s") or suggest_inflection(video), seconds)
        end = cells.seconds("end_s") or (seconds if row else start + GOLD_SECONDS)
        span = (round(start, 3), round(min(max(end, start), seconds), 3))
        return Cut(span, row.get("domain", self.domain.value), row.get("description", ""))

    def _show_preview(self) -> None:
        if self.opened:
            self.preview.show(partial(_preview, Span(self.opened, *self._cut().span)), keep=True)

    def _change(self, video: Path, cells: Row | None) -> int:
        """Save or remove one video's row. Returns how many there then are."""
        with annotations.lock(self.path):
            rows, name = self._rows(), relative(video, self.path.parent)
            columns = list(dict.fromkeys([*(column for row in rows for column in row), *COLUMNS]))
            own = next((row for row in rows if self._file_of(row) == video), None)
            if cells is None:
                rows = [row for row in rows if row is not own]
            elif own:
                own |= cells
            else:
                is_taken = video.stem in {row.get("id") for row in rows}
                rows.append(
                    {"id": f"{video.stem}_{digest(name)[:6]}" if is_taken else video.stem, "video": f"./{name}"} | cells
                )
            write_csv(self.path, pd.DataFrame(rows, columns=columns))
        self.drafts.pop(video, None)
        return len(rows)

    def save(self) -> str:
        video, cut = self.opened, self._cut()
        if not video:
            raise KitError("This video cannot be read, so it has no cut to save. Skip it.")
        (start, end), seconds = cut.span, probe(video).duration
        if not 0 < start < min(end, seconds):
            raise KitError("The gold clip must start after the first frame, and before its own end.")
        check_whole(video)
        times = {"inflection_s": f"{start:.3f}", "end_s": f"{end:.3f}"}
        count = self._change(video, times | {"domain": cut.domain, "description": cut.description})
        saved = f"{self.path} holds {count} events. Name it in a study under `suites:` as `prediction:`."
        try:
            self.skip()
        except KitError as error:
            raise KitError(f"{video.name} is saved. {error}") from None
        return saved

    def skip(self) -> None:
        self._list(self.video.index + 1)
        self.open()

    def remove(self) -> str:
        """From the set. The video itself stays."""
        video = self.video.value
        count = self._change(video, None)
        self._list(self.video.index)
        if self.video.value != video or video in map(self._file_of, self._rows()):  # its next event takes the fields
            self.open()
        return f"{self.path} holds {count} events. One of {video.name} is removed."
