"""Browse a study's cases. Reads results and clips only: it loads no model and spends nothing."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import ipywidgets as ui
import pandas as pd

from kit.analysis.evidence import Evidence
from kit.analysis.figures.cases import MOST_CASES, save_cases
from kit.analysis.figures.style import short_names
from kit.analysis.labels.files import load_labels, match_labels, rater_key, save_label
from kit.analysis.labels.tags import load_tags, save_tags
from kit.analysis.results import CLIP, load_results, study_folder
from kit.common.markup import image, text
from kit.errors import KitError
from kit.widgets.buttons import Button, Buttons, Message, Panel, Pending, name_in, or_error, rater_field
from kit.widgets.case import CaseView
from kit.widgets.search import VIEWS, Finder

PAGE = 6
FILTERS = ("track", "model", "domain", "variant", "status", "cause")


def _thumbnail(evidence: Evidence) -> str:
    try:
        clip = evidence.clip()
        picture = evidence.frames(clip, [evidence.telling_time(clip)], 240)[0] if clip else evidence.condition
    except KitError:
        return "The clip is gone, damaged or replaced."
    return image(picture, 240, "width:100%;height:64px;object-fit:contain;display:block") if picture else ""


def _options(name: str, values: list[str]) -> list[tuple[str, str]]:
    return [(f"any {name}", ""), *((value, value) for value in values)]


def _tag_names(typed: str) -> list[str]:
    return [name for part in typed.split(",") if (name := part.strip().lower())]


class Explorer(Panel):
    """`study` is a study's file, or a folder that `kit share` wrote. `rater` names you in the labels file."""

    def __init__(self, study: str, outputs: str = "outputs", rater: str | None = None) -> None:
        self.folder = study_folder(study, outputs, strict=False)
        self.results = load_results(self.folder)
        self.finder, self.at, self.first = Finder(self.results), 0, -1
        self.cases = self.found = self.results[:0]  # what the filters keep: in this tab, and in the last one used
        self._in_notebook = self
        self.chosen: dict[Any, None] = {}  # the results' rows that go into the figure
        self.message, self.case = Message(), CaseView(self.folder, self.results)
        models = list(self.results.model.unique())
        self.short = dict(zip(models, short_names(models, 18), strict=True))
        self._saved = ("", "")  # this case's tags and note, as the file has them
        self._is_showing = False
        searching, marking = self._search_controls(), self._marking_controls(rater)
        self.details = [*marking, self.case.widget]
        self.widget = ui.VBox([*searching, *marking, self.message, self.case.widget])
        self.message.after(self.filter)

    def _another(self) -> Explorer:
        other = Explorer(str(self.folder))
        other._in_notebook = self
        return other

    def _search_controls(self) -> list[Any]:
        self.view = ui.ToggleButtons(options=list(VIEWS), style={"button_width": "auto"})
        offered = {name: [value for value in self.results[name].unique() if value] for name in FILTERS}
        offered["tag"] = []  # `_show_tags` fills these in
        self.filters = {
            name: ui.Dropdown(options=_options(name, values), layout={"flex": "1 1 0", "min_width": "0"})
            for name, values in offered.items()
            if values or name == "tag"
        }
        self.scores = ui.FloatRangeSlider(
            value=(0, 1), min=0, max=1, step=0.05, description="Score", continuous_update=False
        )
        self.search = ui.Text(
            placeholder="Search models, questions, causes, reasons and notes",
            continuous_update=False,
            layout={"flex": "1"},
        )
        for control in (self.view, self.scores, self.search, *self.filters.values()):
            control.observe(lambda _: None if self._is_showing else self.message.after(self.filter), "value")
        self.thumbnails = [Pending(height="64px") for _ in range(PAGE)]
        self.openers = [ui.Button(layout={"width": "auto"}) for _ in range(PAGE)]
        for index, opener in enumerate(self.openers):
            opener.on_click(lambda _, index=index: self.message.after(lambda: self.go(self.first + index)))
        self.tiles = [
            ui.VBox([thumbnail.widget, opener], layout={"width": f"{100 / PAGE}%", "justify_content": "flex-end"})
            for thumbnail, opener in zip(self.thumbnails, self.openers, strict=True)
        ]
        moves = [("Previous page", -PAGE, ""), ("Previous", -1, "P"), ("Next", 1, "N"), ("Next page", PAGE, "")]
        self.steps = Buttons(self.message, *(Button(name, partial(self._step, by), key) for name, by, key in moves))
        self.position = ui.HTML()
        rows = [
            list(self.filters.values()),
            [self.scores, self.search],
            self.tiles,
            [self.steps, self.position, self.case.choice],
        ]
        return [self.view, *map(ui.HBox, rows)]

    def _marking_controls(self, rater: str | None) -> list[Any]:
        typed = {"continuous_update": False, "layout": {"flex": "1"}}
        self.tags = ui.Text(description="Tags", placeholder="failure kinds, separated by commas", **typed)
        self.note = ui.Text(description="Note", **typed)
        for field in (self.tags, self.note):
            field.observe(lambda _: None if self._is_showing else self.message.after(self.save_tags), "value")
        known: Iterable[str] = ()
        with suppress(KitError):  # `_show_marks` says why
            known = load_labels(self.folder).rater
        self.rater, self.marks = rater_field(rater, known), ui.HTML()
        self.rater.observe(lambda _: self._show_marks(), "value")
        self.actions = Buttons(
            self.message,
            Button("Label right", partial(self.label, 1)),
            Button("Label wrong", partial(self.label, 0)),
            Button("Add to figure", self.choose),
            Button("Export figure", self.export, once=True),
            Button("Empty figure", self.empty),
        )
        return [ui.HBox([self.tags, self.note]), ui.HBox([self.rater, self.actions]), self.marks]

    @property
    def row(self) -> dict[Any, Any]:
        return self.cases.iloc[self.at].to_dict()

    def filter(self) -> None:
        self.save_tags()
        equal = {name: control.value for name, control in self.filters.items() if control.value}
        tags = pd.DataFrame(columns=[*CLIP, "tag", "note"])
        with suppress(KitError):  # `_show_marks` says why
            tags = load_tags(self.folder, self.results)
        self.cases = self.finder.find(self.view.value, equal, self.scores.value, self.search.value, tags)
        self._in_notebook.found, self.first = self.cases, -1
        self._show(0)

    def _step(self, by: int) -> None:
        self.go(self.at + by)

    def go(self, at: int) -> None:
        self.save_tags()  # if that fails, the case stays, and what was typed with it
        self._show(at)

    def _show(self, at: int) -> None:
        self.at, count = max(min(at, len(self.cases) - 1), 0), len(self.cases)
        self.position.value = f"&ensp;Case {self.at + 1:,} of {count:,}" if count else "&ensp;No case matches."
        for part in self.details:
            part.layout.display = None if count else "none"
        if count:
            self.case.show(self.row)
            self._fill_fields()
            self._show_marks()
        if self.first != self.at // PAGE * PAGE:
            self._turn_to(self.at // PAGE * PAGE)
        for index, opener in enumerate(self.openers, self.first):
            opener.button_style = "primary" if index == self.at else ""

    def _turn_to(self, first: int) -> None:
        self.first, page = first, self.cases.iloc[first : first + PAGE].to_dict("records")
        for index, tile in enumerate(self.tiles):
            tile.layout.display = None if index < len(page) else "none"
        for row, thumbnail, opener in zip(page, self.thumbnails, self.openers, strict=False):
            evidence = Evidence(self.folder, row)
            thumbnail.show(partial(_thumbnail, evidence))
            score = f"{row['score']:.2f}" if row["status"] == "scored" else row["status"]
            opener.description, opener.tooltip = f"{score} {self.short[row['model']]}", evidence.name

    def _is_here(self, table: pd.DataFrame) -> pd.Series[bool]:
        return (table[CLIP] == [self.row[name] for name in CLIP]).all(axis=1)

    def _stored(self) -> tuple[str, str]:
        """This case's tags and note, as the file has them now."""
        tagged = load_tags(self.folder, self.results)
        own = tagged[self._is_here(tagged)]
        return ", ".join(filter(None, own.tag.unique())), " ".join(filter(None, own.note.unique()))

    def _fill_fields(self) -> None:
        """Only when the case changes: at any other time it would wipe out what is being typed."""
        self._saved, self._is_showing = ("", ""), True
        with suppress(KitError):  # `_show_marks` says why
            self._saved = self._stored()
        self.tags.value, self.note.value = self._saved
        self._is_showing = False

    def _show_marks(self) -> None:
        """A file that cannot be read costs its own line, and not the explorer."""
        chosen = (Evidence(self.folder, row) for row in self.results.loc[list(self.chosen)].to_dict("records"))
        listed = "; ".join(each.name for each in chosen)
        lines = [or_error(self._show_label), or_error(self._show_tags), listed and text(f"In the figure: {listed}")]
        self.marks.value = "&emsp;".join(filter(None, lines))
        is_chosen = self.cases.index[self.at] in self.chosen
        self.actions.show([] if self.chosen else ["Empty figure"], ["Add to figure"] if is_chosen else [])

    def _show_label(self) -> str:
        labels = match_labels(self.results, self.folder).dropna(subset="label")
        own = labels[
            (labels.state == "matched") & (labels.rater == rater_key(self.rater.value)) & self._is_here(labels)
        ]
        return text(f"Your label: {own.label.iloc[-1]:g}") if len(own) else ""

    def _show_tags(self) -> str:
        tagged = load_tags(self.folder, self.results)
        counts = tagged[tagged.tag != ""].drop_duplicates([*CLIP, "tag"]).tag.value_counts()
        chooser, self._is_showing = self.filters["tag"], True
        kept = chooser.value
        chooser.options = _options("tag", sorted({*counts.index, kept} - {""}))
        chooser.value, self._is_showing = kept, False
        return text(", ".join(f"{tag}: {count}" for tag, count in counts.items()))

    def save_tags(self) -> None:
        """What another tab has saved for this clip since it was opened here stays."""
        typed = (self.tags.value, self.note.value)
        if len(self.cases) and typed != self._saved:
            (our_tags, our_note), (old_tags, old_note), (their_tags, their_note) = typed, self._saved, self._stored()
            ours, old, theirs = map(_tag_names, (our_tags, old_tags, their_tags))
            tags = [tag for tag in dict.fromkeys(ours + theirs) if tag not in old or (tag in ours and tag in theirs)]
            changed = [note for note in dict.fromkeys([their_note, our_note.strip()]) if note != old_note.strip()]
            save_tags(self.folder, self.results, self.row, tags, " ".join(changed).strip() if changed else their_note)
            self._saved = typed
            self._show_marks()

    def label(self, label: float) -> None:
        """Picked by eye, so it counts towards agreement and never towards a corrected score."""
        self.save_tags()
        if self.row["status"] != "scored":
            raise KitError("Only a scored case can be labelled.")
        Evidence(self.folder, self.row).clip()  # refuses one that has been replaced
        save_label(self.folder / "labels.csv", self.row, label, name_in(self.rater), "browsed")
        self._show_marks()

    def choose(self) -> None:
        """A second click takes the case out again."""
        self.save_tags()
        if (index := self.cases.index[self.at]) in self.chosen:
            del self.chosen[index]
        elif len(self.chosen) == MOST_CASES:
            raise KitError(f"One figure holds {MOST_CASES} cases. Export these, or take one out.")
        else:
            self.chosen[index] = None
        self._show_marks()

    def empty(self) -> None:
        self.chosen = {}
        self._show_marks()

    def export(self) -> str:
        """The cases that were added, or else this one. They stay chosen, so a second click writes the same figure."""
        self.save_tags()
        path, skipped = save_cases(self.folder, self.results.loc[list(self.chosen) or [self.cases.index[self.at]]])
        return "\n".join([f"Saved {path}, with a PNG and a form for one column beside it.", *skipped])
