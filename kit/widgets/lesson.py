"""One model on one domain, a stage at a time. Each method does its stage and returns pictures of the result."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import pandas as pd

from kit.analysis.report import overview
from kit.errors import KitError
from kit.items import Track
from kit.places import anchored
from kit.run import publish
from kit.run.cases import Case, Selection, select
from kit.run.pipeline import Pipeline
from kit.run.stored import Stage
from kit.study import load_study
from kit.widgets.markup import Html, card, filmstrip, image, text

EXAMPLES = 3


def work(pipeline: Pipeline, stages: Sequence[Stage] = ()) -> list[str]:
    """Run from a notebook's cell, with the command's checks and budget. Returns what kept it from finishing."""
    try:
        pipeline.prepare()
        pipeline.run(stages)
    finally:
        notices = pipeline.close()
        publish.publish(pipeline)
    return notices


class Lesson:
    def __init__(
        self,
        track: Track,
        study: str,
        model: str | None = None,
        domain: str | None = None,
        limit: int | None = None,
        outputs: str = "outputs",
        stored_only: bool = False,
    ) -> None:
        domains = [] if domain in (None, "") else [str(domain)]  # Papermill turns digits into numbers
        self.pipeline = Pipeline(load_study(anchored(study)), anchored(outputs), Selection(track=track))
        self.model = str(model or self.pipeline.cases[0].model.name)
        self.pipeline.cases = select(self.pipeline.all_cases, Selection([self.model], domains, limit, track))
        self.stored, self.stored_only = self.pipeline.stored, stored_only

    def __repr__(self) -> str:
        cases = self.pipeline.cases
        domains = ", ".join(dict.fromkeys(case.item.domain for case in cases))
        items = len({case.item.id for case in cases})
        return f"{self.model} on {items} items of {domains}, in the study {self.pipeline.study.name}"

    def _do(self, *stages: Stage) -> list[str]:
        return [] if self.stored_only else work(self.pipeline, stages)

    def _show(self, notices: Iterable[str], body: Callable[[Case], str]) -> Html:
        cards = [f"<p><b>{text(notice)}</b></p>" for notice in notices]
        for case in self.pipeline.cases[:EXAMPLES]:
            try:
                cards.append(card(f"{case.model.label} on {case.item.id}", body(case)))
            except KitError as error:
                cards.append(card(case.item.id, text(": ".join(self.stored.why(error, case.model)))))
        return Html("".join(cards))

    def flatten(self) -> Html:
        def body(case: Case) -> str:
            if not self.stored.sees_condition(case):
                return text(f"In the {case.model.setting} setting the model gets no flattened image.")
            prompt = "" if case.model.output == "text" else self.stored.prompt(case)
            return image(self.stored.condition(case)) + f"<p>{text(prompt)}</p>"

        return self._show(self._do("flatten", "describe"), body)

    def generate(self) -> Html:
        def body(case: Case) -> str:
            if case.model.output == "text":
                return "A baseline makes no clip: it answers in text, in the judging step."
            clip: Path = self.stored.clip(case)
            return image(clip) if case.model.output == "image" else filmstrip(clip)

        return self._show(self._do("generate"), body)

    def transcribe(self) -> Html:
        return self._show(self._do("transcribe"), lambda case: text(self.stored.transcript(case) or "(no speech)"))

    def judge(self) -> Html:
        def body(case: Case) -> str:
            lines = []
            for judge in self.stored.judges(case):
                verdict = self.stored.verdict(case, judge)
                key = f" The key is {answer}." if (answer := getattr(case.item, "answer", "")) else ""
                lines.append(f"<b>{verdict['score']:.2f}</b> by {text(judge.method)}. {text(verdict['reason'] + key)}")
                lines += [
                    text(f"{v['start_s']:.1f}–{v['end_s']:.1f} s, rule {v['item']}: {v['reason']}")
                    for v in verdict["violations"]
                ]
            return "<br>".join(lines)

        return self._show(self._do(), body)

    @property
    def results(self) -> pd.DataFrame:
        return publish.results(self.pipeline, self.pipeline.cases)

    def table(self) -> object:
        return overview(self.results)
