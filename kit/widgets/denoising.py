"""The denoising analysis, step by step."""

from itertools import pairwise
from pathlib import Path

import pandas as pd
from tqdm.auto import tqdm

from kit import models
from kit.analysis.statistics import summarize
from kit.analysis.style import COLUMN, style
from kit.errors import KitError
from kit.files import atomic, safe_name
from kit.models.faults import describe
from kit.places import anchored
from kit.run import denoising
from kit.run.cases import Case, Selection, select
from kit.run.pipeline import Pipeline
from kit.study import load_study
from kit.tabular import write_csv
from kit.widgets.markup import Html, card, filmstrip, image, text


class Denoising:
    def __init__(
        self,
        study: str,
        model: str | None,
        limit: int | None,
        steps: list[int],
        outputs: str,
        stored_only: bool,
    ) -> None:
        self.pipeline = Pipeline(load_study(anchored(study)), anchored(outputs), Selection())
        self.steps, self.make = sorted(set(steps)), not stored_only
        if len(self.steps) < 2:
            raise KitError(f"`steps` needs at least two steps to compare, not {steps}.")
        entrants = self.pipeline.study.models
        self.model = model or next(
            (each.name for each in entrants if each.backend == "diffusion" and each.output == "video"), ""
        )
        self.judge = next((judge for judge in self.pipeline.study.judges.get("procedure", []) if judge.model), None)
        ready = self.model and self.judge
        self.cases = select(self.pipeline.all_cases, Selection([self.model], (), limit, "procedure")) if ready else []
        self.paths: list[tuple[Case, dict[int, Path]]] = []
        self.table = pd.DataFrame(columns=["item", "repeat", "pair", "label", "detail"])

    def __repr__(self) -> str:
        if not self.cases:
            return "This needs a study with a procedure suite, a model judge, and a local Wan or HunyuanVideo model."
        return f"{self.model} on {len(self.cases)} tasks, at steps {self.steps}"

    def trace(self) -> Html:
        shop, cards = self.pipeline.shop, []
        if self.make and self.judge and self.judge.model and self.cases:
            models.check_live(self.judge.model)
            for model in (self.cases[0].model, self.judge.model):
                models.backend(model).check(model)
            self.pipeline.cases = self.cases
            self.pipeline.prepare(stages_wanted=["flatten"])
            self.pipeline.run()
        self.paths = []
        for case in tqdm(self.cases, "trace", disable=not (self.make and self.cases)):
            try:
                self.paths.append((case, denoising.estimates(shop, case, self.steps, self.make)))
            except KitError as error:
                self.paths.append((case, {}))
                cards.append(card(case.item.id, text(error)))
        for case, paths in [(case, paths) for case, paths in self.paths if paths][:1]:
            cards += [card(f"{case.item.id}, step {step}", filmstrip(path)) for step, path in paths.items()]
        return Html("".join(cards) or "No estimate is stored yet.")

    def label(self) -> Html:
        rows = []
        for case, paths in self.paths:
            assert self.judge
            for first, second in pairwise(self.steps):
                row = {
                    "item": case.item.id,
                    "repeat": case.repeat,
                    "pair": f"{first}→{second}",
                    "label": "",
                    "detail": "",
                }
                try:
                    if paths:
                        row["label"] = denoising.label(
                            self.pipeline.shop, case, paths[first], paths[second], self.judge, self.make
                        )
                except Exception as error:  # one pair's failure costs that pair alone
                    row["detail"] = describe(error)
                rows.append(row)
        self.table = pd.DataFrame(rows, columns=self.table.columns)
        counts = f"{(self.table.label != '').sum()} of {len(rows)} pairs are labelled."
        return Html(text("\n".join([counts, *filter(None, self.table.detail.unique()[:5])])))

    def rates(self) -> pd.DataFrame:
        """The share of each label for each pair of steps, with its interval and coverage."""
        known = self.table.label != ""
        shares = [
            self.table.assign(model=self.model, label=name, score=(self.table.label == name).astype(float).where(known))
            for name in denoising.LABELS
        ]
        return summarize(pd.concat(shares), ["pair", "label"])

    def plot(self) -> Html:
        if not (self.table.label != "").any():
            return Html("The plot appears once pairs are labelled.")
        from matplotlib.figure import Figure

        assert self.judge
        rates, stem = self.rates(), self.pipeline.folder / "denoising" / safe_name(self.model)
        write_csv(Path(f"{stem}-labels.csv"), self.table)
        write_csv(Path(f"{stem}-rates.csv"), rates)
        with style():
            figure = Figure(figsize=(COLUMN, 2.9), layout="constrained")
            axes = figure.subplots()
            for index, (name, marker) in enumerate(zip(denoising.LABELS, "osv^D", strict=True)):
                own = rates[rates.label == name]
                errors = [100 * (own["mean"] - own.low), 100 * (own.high - own["mean"])]
                places = [at + (index - 2) * 0.09 for at in range(len(own))]
                axes.errorbar(places, 100 * own["mean"], errors, marker=marker, elinewidth=0.6, label=name)
            axes.set_xticks(range(len(own)), [f"{pair}\nn={n}" for pair, n in zip(own.pair, own.n, strict=True)])
            axes.set(xlabel="Denoising steps", ylabel="Share of clips (%)", ylim=(-3, 103))
            figure.legend(loc="outside upper center", ncols=2)
            for suffix in ("pdf", "png"):
                with atomic(Path(f"{stem}.{suffix}")) as scratch:
                    figure.savefig(scratch)
        caption = f"{self.model}, labelled by {self.judge.name}, with 95% intervals."
        return Html(f"{image(Path(f'{stem}.png'))}<p>{text(caption)}</p>")
