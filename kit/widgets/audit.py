"""The judge audit, step by step."""

import pandas as pd

from kit.analysis.report import Report
from kit.analysis.results import passes
from kit.places import anchored
from kit.run import publish
from kit.run.cases import Selection, ask_audit
from kit.run.pipeline import Pipeline
from kit.store import Store
from kit.study import load_study
from kit.widgets.lesson import work
from kit.widgets.markup import Html, card, filmstrip, text

SHOWN = 8


class Audit:
    def __init__(
        self, study: str, items: int | None = None, outputs: str = "outputs", stored_only: bool = True
    ) -> None:
        loaded, folder = load_study(anchored(study)), anchored(outputs)
        if not stored_only:
            ask_audit(loaded, Store(folder / "store"), items or loaded.settings.audit or 10)
        self.pipeline, self.stored_only = Pipeline(loaded, folder, Selection()), stored_only
        self.pipeline.cases = [case for case in self.pipeline.cases if case.audit]

    def __repr__(self) -> str:
        if not self.pipeline.cases:
            return "This study has no audit yet. Set stored_only = False, or put `audit: 10` in the study."
        return f"{len(self.pipeline.cases)} clips of known verdict, for the study {self.pipeline.study.name}"

    def _scored(self) -> pd.DataFrame:
        rows = publish.results(self.pipeline, self.pipeline.cases, audit=True)
        return rows[rows.status == "scored"]

    def _cards(self, rows: pd.DataFrame, explain: bool) -> str:
        cards = []
        for row in rows.to_dict("records"):
            title = f"{row['model']} on {row['item']} ({row['track']}) should {'pass' if row['expected'] else 'fail'}"
            verdict = text(f"{row['method']} gave {row['score']:.2f}. {row['reason']}") * explain
            cards.append(card(title, filmstrip(self.pipeline.folder / row["clip"]) + verdict))
        return "".join(cards)

    def probes(self) -> Html:
        notices = [] if self.stored_only else work(self.pipeline)
        rows = self._scored()
        examples = rows[rows.kind == "probe"].drop_duplicates("model")
        return Html(text("\n".join(notices)) + (self._cards(examples, False) or "No probe has been judged yet."))

    def tables(self) -> object:
        return Report(self.pipeline.folder).section("audit")

    def mistakes(self) -> Html:
        rows = self._scored()
        wrong = rows[passes(rows) != rows.expected].drop_duplicates(["track", "method", "judge", "model"])
        return Html(self._cards(wrong[:SHOWN], True) or f"No mistake among {len(rows)} verdicts.")
