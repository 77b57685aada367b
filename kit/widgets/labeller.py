"""Label the kit's random sample, seeing neither the model nor the judge's verdict."""

from typing import Any

import ipywidgets as ui

from kit.analysis.labels import labelling_order, load_labels, match_labels, save_label
from kit.analysis.results import CLIP, load_results
from kit.analysis.statistics import summarize
from kit.files import digest
from kit.places import study_folder
from kit.widgets.case import side_by_side
from kit.widgets.controls import button, rater_name
from kit.widgets.markup import text
from kit.widgets.player import Player
from kit.widgets.rows import clip_of, gold_of, prompt_of

ASKED = {
    "perception": "Does the clip commit to the right answer? 1 is yes, 0 is no.",
    "prediction": "How well does the clip match the gold clip? 1 is the same event and outcome, 0 is unrelated.",
    "procedure": "1 is the goal reached by allowed moves, 0.5 is real progress or a broken rule, 0 is no progress.",
}
GRADES = (0, 0.25, 0.5, 0.75, 1)


class Labeller:
    def __init__(
        self, study: str, outputs: str = "outputs", rater: str | None = None, track: str | None = None
    ) -> None:
        self.folder, self.rater = study_folder(study, outputs), rater_name(rater)
        if not (self.folder / "results.csv").exists():  # no error, so that the notebook's next step still runs
            self.widget = ui.HTML(text(f"Nothing to label until `kit run {study}` has run. Step 2 does not need it."))
            return
        self.path, self.results = self.folder / "labels.csv", load_results(self.folder)
        rows = self.results[self.results.track == track] if track else self.results
        self.order = labelling_order(rows)
        if practice := self.order.empty:
            self.order = labelling_order(rows[rows.kind == "control"].assign(kind="video"))
        self.results = self.results.merge(self.order[["track", "model", "setting"]].drop_duplicates())

        self.progress, self.task, self.estimates, self.message = ui.HTML(), ui.HTML(), ui.HTML(), ui.HTML()
        self.clip, self.gold = Player(), Player()
        self.grades = [
            button(f"{grade:g}", lambda grade=grade: self.label(grade), self.message, "70px") for grade in GRADES
        ]
        self.names = ui.Checkbox(
            description="Show model names (this ends the blinding)", indent=False, layout={"width": "auto"}
        )
        self.names.observe(lambda _: self._show_estimates(), "value")
        # No way to skip: leaving out hard clips would bias the sample.
        choices = ui.HBox([*self.grades, button("Back", lambda: self.go(self.at - 1), self.message)])
        note = ui.HTML("This study has no generator, so these are the controls' clips, for practice." * practice)
        players = ui.HBox([self.clip.widget, self.gold.widget], layout={"max_width": "1100px"})
        self.widget = ui.VBox(
            [note, self.progress, self.task, players, choices, self.message, self.estimates, self.names]
        )
        self.go(self._first_unlabelled())

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.widget._repr_mimebundle_(**options)

    def _first_unlabelled(self) -> int:
        labels = match_labels(self.results, load_labels(self.path))
        own = labels[(labels.rater == self.rater) & (labels.state == "matched") & (labels["sample"] == "random")]
        done = set(own[CLIP].itertuples(index=False))
        return next(
            (at for at, clip in enumerate(self.order[CLIP].itertuples(index=False)) if clip not in done),
            len(self.order),
        )

    def go(self, at: int) -> None:
        self.at = max(at, 0)
        row = self.order.iloc[self.at].to_dict() if self.at < len(self.order) else {}
        self.progress.value = (
            f"<b>Clip {self.at + 1:,} of {len(self.order):,}</b>" if row else "<b>No clip is left to label.</b>"
        )
        asked = row and {
            "Task": prompt_of(self.folder, row) if row["track"] == "procedure" else row["question"],
            "Key": row["answer"],
            "Your label": ASKED[row["track"]],
        }
        self.task.value = side_by_side(self.folder, row, asked) if row else ""
        self.clip.show("The clip", clip_of(self.folder, row) if row else None)
        self.gold.show("The gold clip", gold_of(self.folder, row))
        for grade, control in zip(GRADES, self.grades, strict=True):
            binary = row.get("track") == "perception" or row.get("kind") == "image"
            control.layout.display = None if row and (grade in (0, 1) or not binary) else "none"
        self._show_estimates()

    def label(self, grade: float) -> None:
        save_label(self.path, self.order.iloc[self.at], grade, self.rater, "random")
        self.go(self._first_unlabelled())

    def _show_estimates(self) -> None:
        if not self.path.exists() or self.results.empty:
            self.estimates.value = "Corrected scores appear here after the first label."
            return
        lines = []
        table = summarize(self.results, ["track", "model", "setting", "method", "judge"], self.path)
        for row in table[table.labels > 0].to_dict("records"):
            alias = f"model {digest([self.rater, row['model'], row['setting']])[:3]}"
            name = f"{row['model']} {row['setting']}" if self.names.value else alias
            low, high = 100 * row["low"], 100 * row["high"]
            bar = f"linear-gradient(90deg,#eee {low}%,#0173b2 {low}% {high}%,#eee {high}%)"
            cells = [
                text(f"{row['track']} ({row['method']}), {name}"),
                f'<div style="width:300px;height:10px;background:{bar}"></div>',
                f"{row['mean']:.2f} [{row['low']:.2f}, {row['high']:.2f}]",
                f"labels: {row['labels']}",
            ]
            lines.append("".join(f'<td style="padding-right:14px">{cell}</td>' for cell in cells))
        self.estimates.value = (
            f"<b>Corrected scores, with 95% intervals</b><table><tr>{'</tr><tr>'.join(sorted(lines))}</tr></table>"
        )
