"""Browse a study's cases. Reads results and clips only: it loads no model and spends nothing."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import ipywidgets as ui
from PIL import Image

from kit.analysis.labels import load_labels, match_labels, save_label
from kit.analysis.results import CLIP, load_results
from kit.errors import KitError
from kit.media.frames import frames_at, probe
from kit.models.folder import SUFFIXES
from kit.places import study_folder
from kit.widgets import tags
from kit.widgets.case import CaseView
from kit.widgets.controls import Pending, button, rater_name
from kit.widgets.markup import image, text
from kit.widgets.rows import VIEWS, Finder, Row, name_of

PAGE = 6
FILTERS = ("track", "model", "domain", "status")


@lru_cache(maxsize=256)
def _thumbnail(path: Path, _content: str) -> str:
    picture: Path | Image.Image = path
    if path.suffix.lower() not in SUFFIXES["image"]:
        picture = Image.fromarray(frames_at(path, [probe(path).duration / 2], (240, 240)).pixels[0])
    return image(picture, 240, "width:100%;aspect-ratio:16/9;object-fit:contain;display:block")


class Explorer:
    def __init__(self, study: str, outputs: str = "outputs", rater: str | None = None) -> None:
        self.folder, self.rater = study_folder(study, outputs), rater_name(rater)
        self.results = self.found = load_results(self.folder)
        self.finder, self.at = Finder(self.results), 0

        self.view = ui.ToggleButtons(options=list(VIEWS), style={"button_width": "auto"})
        self.filters = {
            name: ui.Dropdown(
                options=[(f"any {name}", ""), *((value, value) for value in self.results[name].unique())],
                layout={"width": "24%"},
            )
            for name in FILTERS
        }
        self.scores = ui.FloatRangeSlider(
            value=(0, 1), min=0, max=1, step=0.05, description="Score", continuous_update=False
        )
        self.search = ui.Text(
            placeholder="Search questions, transcripts and reasons",
            continuous_update=False,
            layout={"flex": "1"},
        )
        for control in (self.view, self.scores, self.search, *self.filters.values()):
            control.observe(lambda _: self.filter(), "value")

        self.position, self.notes, self.message = ui.HTML(), ui.HTML(), ui.HTML()
        self.thumbnails, self.first = [Pending() for _ in range(PAGE)], -1
        self.openers = [button("", partial(self.pick, index), self.message, width="auto") for index in range(PAGE)]
        self.tiles = [
            ui.VBox([thumbnail.widget, opener], layout={"width": f"{100 / PAGE}%", "justify_content": "flex-end"})
            for thumbnail, opener in zip(self.thumbnails, self.openers, strict=True)
        ]
        moves = {"Previous page": -PAGE, "Previous": -1, "Next": 1, "Next page": PAGE}
        steps = [button(name, lambda by=by: self.go(self.at + by), self.message) for name, by in moves.items()]
        self.tags = ui.Text(
            description="Tags", placeholder="failure kinds, separated by commas", layout={"width": "380px"}
        )
        self.figure = ui.Dropdown(layout={"width": "220px"})
        self.case = CaseView(self.folder, self.results)
        labelling = [
            button(f"Label {name}", lambda label=label: self.label(label), self.message)
            for name, label in (("right", 1), ("wrong", 0))
        ]
        self.detail = ui.VBox(
            [
                self.case.widget,
                ui.HBox([self.tags, button("Save tags", self.save_tags, self.message), *labelling]),
                ui.HBox([self.figure, button("Export figure", self.export, self.message)]),
                self.notes,
            ]
        )
        rows = [
            self.view,
            ui.HBox(list(self.filters.values())),
            ui.HBox([self.scores, self.search]),
            ui.HBox(self.tiles),
        ]
        self.widget = ui.VBox([*rows, ui.HBox([*steps, self.position]), self.detail, self.message])
        self.go(0)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.widget._repr_mimebundle_(**options)

    @property
    def row(self) -> Row:
        return self.found.iloc[self.at].to_dict()

    def filter(self) -> None:
        equal = {name: control.value for name, control in self.filters.items() if control.value}
        self.found = self.finder.find(self.view.value, equal, self.scores.value, self.search.value)
        self.first = -1
        self.go(0)

    def pick(self, index: int) -> None:
        self.go(self.first + index)

    def go(self, at: int) -> None:
        self.at, count = max(min(at, len(self.found) - 1), 0), len(self.found)
        self.position.value = f"&ensp;Case {self.at + 1:,} of {count:,}" if count else "&ensp;No case matches."
        self.detail.layout.display = None if count else "none"
        if count:
            self.case.show(self.row)
            self._show_notes()
        if self.first != self.at // PAGE * PAGE:
            self._turn_to(self.at // PAGE * PAGE)
        for index, opener in enumerate(self.openers, self.first):
            opener.button_style = "primary" if index == self.at else ""

    def _turn_to(self, first: int) -> None:
        self.first, page = first, self.found.iloc[first : first + PAGE].to_dict("records")
        for index, tile in enumerate(self.tiles):
            tile.layout.display = None if index < len(page) else "none"
        for row, thumbnail, opener in zip(page, self.thumbnails, self.openers, strict=False):
            shown = row["clip"] or row["condition"]
            thumbnail.show(partial(_thumbnail, self.folder / shown, row["clip_hash"]) if shown else None)
            score = f"{row['score']:.2f}" if row["status"] == "scored" else row["status"]
            opener.description, opener.tooltip = f"{score} {name_of(row)}", row["item"]

    def _show_notes(self) -> None:
        row, tagged = self.row, tags.load_tags(self.folder)
        self.tags.value = ", ".join(tagged.tag[tags.of_row(tagged, row)])
        counts = self._tagged().tag.value_counts()
        options = [("this case", ""), *((f"cases tagged {tag}", tag) for tag in counts.index)]
        if options != list(self.figure.options):
            self.figure.options, self.figure.value = options, ""
        labels = load_labels(self.folder / "labels.csv")
        labels = match_labels(self.results, labels[(labels["item"] == row["item"]) & (labels.rater == self.rater)])
        own = labels[(labels.state == "matched") & (labels[CLIP] == [row[name] for name in CLIP]).all(axis=1)]
        lines = [f"Your label: {label:g}" for label in own.label] + [
            ", ".join(f"{tag}: {count}" for tag, count in counts.items())
        ]
        self.notes.value = text("\n".join(filter(None, lines)))

    def _tagged(self) -> Any:
        tagged = tags.load_tags(self.folder)
        return self.results[self.results["item"].isin(tagged["item"])].drop_duplicates(CLIP).merge(tagged, on=tags.KEY)

    def save_tags(self) -> None:
        names = dict.fromkeys(filter(None, (name.strip().lower() for name in self.tags.value.split(","))))
        tags.save_tags(self.folder, self.row, list(names))
        self._show_notes()

    def label(self, label: float) -> None:
        """Picked by eye, so it counts towards agreement and never towards a corrected score."""
        if self.row["status"] != "scored":
            raise KitError("Only a scored case can be labelled.")
        save_label(self.folder / "labels.csv", self.row, label, self.rater, "browsed")
        self._show_notes()

    def export(self) -> str:
        tag, tagged = self.figure.value, self._tagged()
        rows = tagged[tagged.tag == tag].to_dict("records") if tag else [self.row]
        path = tags.export(self.folder, rows, tag or f"{self.row['model']}-{self.row['item']}")
        return f"Saved {min(len(rows), tags.MOST_CASES)} of {len(rows)} cases to {path}, and as PNG."
