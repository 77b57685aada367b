"""Label a random sample of clips, seeing neither the model nor the verdict."""

from functools import partial
from typing import Any

import ipywidgets as ui
import pandas as pd

from kit.analysis.evidence import Evidence
from kit.analysis.labels.files import load_labels, match_labels, rater_key, save_label
from kit.analysis.labels.sampling import STRATUM, labelling_order
from kit.analysis.results import CLIP, load_results, study_folder
from kit.analysis.statistics.means import summarize
from kit.common.files import digest
from kit.common.markup import text
from kit.errors import KitError, unknown
from kit.widgets.buttons import Button, Buttons, Message, Panel, Pending, name_in, rater_field
from kit.widgets.case import GOLD, GOLD_PICTURE, golds, input_beside
from kit.widgets.player import Player, Shown

# By button: its label, and its key.
GRADES = {"Wrong": (0, "0"), "0.25": (0.25, "2"), "0.5": (0.5, "5"), "0.75": (0.75, "7"), "Right": (1, "1")}
ASKED = {
    "perception": "Right if the clip shows or says the answer, and no other.",
    "prediction": "How well does the clip match what really happens next?",
    "procedure": "Right if it reaches the goal and breaks no rule, Wrong if it gets nowhere.",
}


class Labeller(Panel):
    """`study` is a study's file, or a folder that `kit share` wrote. `track` keeps the sample to one track."""

    def __init__(
        self, study: str, outputs: str = "outputs", rater: str | None = None, track: str | None = None
    ) -> None:
        self.folder = study_folder(study, outputs, strict=False)
        self._another = partial(Labeller, study, outputs, None, track)
        if not (self.folder / "results.csv").exists():
            self.widget = ui.HTML(text(f"Nothing to label yet: {self.folder} has no results. Run the study first."))
            return
        self.results = rows = load_results(self.folder)
        if track and (rows := rows[rows.track == track.strip().lower()]).empty:
            raise KitError(f"In this study, {unknown('track', track, self.results.track.unique())}")
        self.order = labelling_order(rows)
        if is_practice := self.order.empty:
            self.order = labelling_order(rows[rows.kind == "control"].assign(kind="video"))
        self.message, self.rater = Message(), rater_field(rater, load_labels(self.folder).rater)
        self.rater.observe(lambda _: self.message.after(self._change_rater), "value")
        self.progress, self.task, self.estimates = ui.HTML(), ui.HTML(layout={"height": "250px"}), Pending()
        self.player = Player(height=300, has_strip=False, autoplay=True)
        self.buttons = Buttons(
            self.message,
            *(Button(name, partial(self.label, label), key, once=True) for name, (label, key) in GRADES.items()),
            Button("Back", lambda: self.go(self.at - 1), "B"),
            Button("Forward", lambda: self.go(self.at + 1), "F"),
            Button("Skip a broken clip", self.skip, once=True),  # leaving out hard clips would bias the sample
        )
        self.names = ui.Checkbox(
            description="Show model names (this ends the blinding)", indent=False, layout={"width": "auto"}
        )
        self.names.observe(lambda _: self._show_estimates(), "value")
        note = "This study has no generator, so these are the controls' clips, for practice." if is_practice else ""
        top = [ui.HBox([self.rater, self.progress]), self.buttons, self.message]
        self.widget = ui.VBox([*top, self.task, self.player, ui.HTML(note), self.estimates.widget, self.names])
        self.at = -1
        self.resume()

    def _change_rater(self) -> str:
        before = self.at
        self.resume()
        return "" if self.at == before else f"Went on to this rater's place. Nothing was saved for clip {before + 1:,}."

    def resume(self) -> None:
        """At this rater's first unlabelled clip, which tops the sample up if more have been scored since."""
        labels = match_labels(self.results, self.folder)
        self.own = labels[
            (labels.rater == rater_key(self.rater.value)) & (labels.state == "matched") & (labels["sample"] == "random")
        ]
        self.given = dict(zip(self.own[CLIP].itertuples(index=False, name=None), self.own.label, strict=True))
        clips = enumerate(self.order[CLIP].itertuples(index=False, name=None))
        self.first_unlabelled = next((at for at, clip in clips if clip not in self.given), len(self.order))
        self.go(self.first_unlabelled)
        self._show_estimates()

    @property
    def row(self) -> dict[Any, Any]:
        return self.order.iloc[self.at].to_dict() if self.at < len(self.order) else {}

    def go(self, at: int) -> None:
        before, self.at = self.at, min(max(at, 0), self.first_unlabelled)
        row, name = self.row, self.rater.value.strip()
        given = self.given.get(tuple(row.get(column) for column in CLIP))
        place = f"Clip {self.at + 1:,} of {len(self.order):,}" if row else "No clip is left to label"
        earlier = "" if given is None else " You skipped it." if pd.isna(given) else f" Your label: {given:g}."
        who = (
            f"{name} has labelled {len(self.given):,}. After one click in this panel, the keys work."
            if name
            else "Type your name to start."
        )
        self.progress.value = f"&ensp;<b>{place}.{earlier}</b> {text(who)}"
        is_binary = row.get("track") == "perception" or row.get("kind") == "image"
        closed = [grade for grade, (label, _) in GRADES.items() if not row or (is_binary and 0 < label < 1)]
        ends = {"Back": self.at == 0, "Forward": self.at == self.first_unlabelled, "Skip a broken clip": not row}
        closed += [button for button, is_closed in ends.items() if is_closed]
        self.buttons.show(closed, [grade for grade, (label, _) in GRADES.items() if label == given])
        if self.at != before:  # else a click that is on its way still means this clip
            self.buttons.screen += 1
            self._show_clip(Evidence(self.folder, row) if row else None)

    def _show_clip(self, evidence: Evidence | None) -> None:
        if not evidence:
            self.task.value = ""
            self.player.show()
            return
        row = evidence.row
        pairs = {
            "Answer": next(
                (option for option in row["choices"].splitlines() if option[:1] == row["answer"]), row["answer"]
            ),
            "Your label": ASKED.get(row["track"], "The score that the clip deserves."),
            "Task": (evidence.prompt if row["track"] == "procedure" else "") or row["question"],
            "Options": row["choices"],
        }
        self.task.value = input_beside(evidence, pairs, 245)
        gold = golds(evidence).get(GOLD if row["track"] == "prediction" else GOLD_PICTURE)
        self.player.show(Shown("The clip", evidence.clip), *filter(None, [gold]))

    def _is_broken(self) -> bool:
        try:
            clip = Evidence(self.folder, self.row).clip()
            return not clip or not (self.player.data0 or clip.seconds)
        except KitError:
            return True

    def label(self, grade: float) -> None:
        if self._is_broken():
            raise KitError("This clip is gone, damaged or replaced, so it cannot be labelled. Skip it.")
        self._save(grade)

    def skip(self) -> None:
        if not (self._is_broken() or "error" in self.player.clips[0]):
            raise KitError("This clip plays. Skipping hard ones would bias the sample.")
        self._save(None)

    def _save(self, grade: float | None) -> None:
        save_label(self.folder / "labels.csv", self.row, grade, name_in(self.rater), "random")
        self.resume()

    def _show_estimates(self) -> None:
        self.estimates.show(partial(self._estimates, self.own.drop(columns="state"), self.names.value), keep=True)

    def _estimates(self, labels: pd.DataFrame, with_names: bool) -> str:
        """From this rater's labels alone, so that no rater is swayed by another."""
        if labels.empty:
            return "Scores corrected by your labels appear here after the first."
        rows, lines = self.results.merge(labels[STRATUM].drop_duplicates()), []
        for row in summarize(rows, [*STRATUM, "method", "judge"], labels).to_dict("records"):
            identity = [row["model"], row["setting"], row["variant"]]
            name = " ".join(identity) if with_names else f"model {digest([self.rater.value, *identity])[:3]}"
            low, high = 100 * row["low"], 100 * row["high"]
            band = f"linear-gradient(90deg,#8884 {low}%,#2f8fd0 {low}% {high}%,#8884 {high}%)"
            bar = f'<div style="width:300px;height:10px;background:{band}"></div>'
            cells = [bar, f"{row['mean']:.2f} [{row['low']:.2f}, {row['high']:.2f}]", f"labels: {row['labels']}"]
            if not row["labels"]:
                cells = ["More clips have been scored since your labels were drawn. Go on, to top them up."]
            cells.insert(0, text(f"{row['track']} ({row['method']}), {name}"))
            lines.append("".join(f'<td style="padding-right:14px">{cell}</td>' for cell in cells))
        table_rows = "".join(f"<tr>{line}</tr>" for line in sorted(lines))
        return f"<b>Scores corrected by your labels, with 95% intervals</b><table>{table_rows}</table>"
