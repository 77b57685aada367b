"""Every table and figure of a study, from its result files alone, and the page that holds them."""

import json
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from kit.analysis import checks, scores
from kit.analysis.boards import Study, average, judge_name, leaderboard, split
from kit.analysis.figures import Figure
from kit.analysis.labels import load_labels, match_labels
from kit.analysis.results import JUDGE, SCRIPTED, Folders, as_folders, load_results, load_run
from kit.analysis.style import style
from kit.analysis.tables import Table, cell, key, latex, markdown
from kit.errors import KitError
from kit.files import read_text, write
from kit.places import anchored, study_folder
from kit.tabular import write_csv

# name: (title, what makes it, what would fill it)
SECTIONS: dict[str, tuple[str, Callable[[Study], scores.Parts], str]] = {
    "data": ("Data", scores.data, "Add a suite to the study."),
    "models": ("Models", scores.models, "Add a model to the study."),
    "perception": ("Perception", scores.perception, "Add `perception:` to the study's suites."),
    "prediction": ("Prediction", scores.prediction, "Add `prediction:` to the study's suites."),
    "gap": ("The Perception-Prediction Gap", scores.gap, "Run a generator on perception and prediction."),
    "misalignment": ("Said against shown", scores.misalignment, "Run a generator on perception."),
    "procedure": ("Procedure", scores.procedure, "Add `procedure:` to the study's suites."),
    "images": ("Image outputs", scores.images, "Run an image model on a procedure suite."),
    "admission": ("Admission screen", scores.admission, "Run two or more generators on a procedure suite."),
    "comparisons": (
        "Which differences are real",
        checks.comparisons,
        "Run two models; controls do not count.",
    ),
    "audit": ("Judge audit", checks.audit, "Run the audit notebook, or set `audit: 10` in the study."),
    "leaks": (
        "Leak checks",
        checks.leaks,
        "List a model again, with `setting: no-video` or `setting: blank`.",
    ),
    "humans": ("Human alignment", checks.humans, "Label clips in the annotate notebook, or add labels.csv."),
    "scenes": ("Knows and shows", checks.scenes, "Run a generator with `builtin` for both CGDJ suites."),
    "twins": ("Counterfactual twins", checks.twins, "Use `builtin` as the perception or prediction suite."),
}


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    environment.filters["pretty"] = lambda data: json.dumps(data, indent=2, ensure_ascii=False)
    return environment.from_string(read_text(Path(__file__).with_name("report.html.j2")))


@dataclass(frozen=True, repr=False)
class Section:
    """Tables, figures and remarks. It displays itself in a notebook."""

    name: str
    title: str
    parts: list[Table | Figure | str]

    def _repr_html_(self) -> str:
        return _template().render(sections=[self])

    def __repr__(self) -> str:
        return f"<{self.title}>"


class Report:
    """`section(name)` shows one of SECTIONS; `save()` writes them all.

    Files go to `out`: by default the study's folder, or `combined` inside the first of several.
    `published` adds VGI-Bench's published leaderboards.
    """

    def __init__(self, folders: Folders, out: str | Path | None = None, published: bool = False) -> None:
        folders = as_folders(folders)
        self.out = Path(out) if out else folders[0] / "combined" if folders[1:] else folders[0]
        results, runs = load_results(folders), [load_run(folder) for folder in folders]
        audited = [folder for folder in folders if (folder / "audit.csv").exists()]
        audit = load_results(audited, "audit.csv") if audited else results[:0]
        audit = audit.reindex(columns=audit.columns.union(["expected", "score_again"], sort=False))
        labels = match_labels(results, pd.concat([load_labels(folder / "labels.csv") for folder in folders]))
        notes = {tuple(map(judge.get, JUDGE)): judge.get("note", "") for run in runs for judge in run["judges"]}
        self.study = Study(results, split(results, audit, notes), audit, labels, runs, published)
        self._sections: dict[str, Section] = {}

    @classmethod
    def of_studies(cls, study: str, others: str | list[str], outputs: str, published: bool) -> "Report":
        """From a notebook's settings. Each of `others` is a study's file, or its folder of results."""
        others = [others] if isinstance(others, str) else others
        folders = [
            anchored(other) if (anchored(other) / "results.csv").is_file() else study_folder(other, outputs)
            for other in others
        ]
        return cls([study_folder(study, outputs), *folders], published=published)

    def __repr__(self) -> str:
        results = self.study.results
        return "\n".join([f"{results.score.count():,} of {len(results):,} results are scored.", *self._cautions()])

    def _cautions(self) -> list[str]:
        first, *others = ({**run["settings"], **run["prompts"]} for run in self.study.runs)
        shaping = ["prediction_input", "whisper", *self.study.runs[0]["prompts"]]
        differing = [k for k in shaping if k in first and any(run.get(k, first[k]) != first[k] for run in others)]
        return [f"Caution: these studies differ in {', '.join(differing)}, which can move scores."] * bool(differing)

    def section(self, name: str) -> Section:
        if name not in SECTIONS:
            raise KitError(f"The report has no section {name!r}. Choose from: {', '.join(SECTIONS)}.")
        if name not in self._sections:
            title, make, fill = SECTIONS[name]
            with style():
                self._sections[name] = Section(name, title, list(make(self.study)) or [f"No data yet. {fill}"])
        return self._sections[name]

    def save(self) -> Path:
        """Write tables/, figures/ and report.html, whose path is returned."""
        sections = [self.section(name) for name in SECTIONS]
        files: dict[str, Any] = {}
        for part in (part for section in sections for part in section.parts):
            if isinstance(part, Table):
                forms = {"csv": part.data, "md": markdown(part), "tex": latex(part)}
                files |= {f"tables/{part.name}.{suffix}": content for suffix, content in forms.items()}
            elif isinstance(part, Figure):
                files |= {f"figures/{part.name}.png": part.png, f"figures/{part.name}.pdf": part.pdf}
        # Only what an earlier report wrote is removed: people keep figures of their own here.
        record = self.out / ".report-files"
        stale = set(read_text(record).splitlines() if record.exists() else []) - set(files)
        for path in [*self.out.glob("tables/*"), *self.out.glob("figures/*")]:
            if path.relative_to(self.out).as_posix() in stale:
                path.unlink(missing_ok=True)
        write(record, "\n".join(files))
        for name, content in files.items():
            (write_csv if name.endswith(".csv") else write)(self.out / name, content)
        page = _template().render(sections=sections, runs=self.study.runs, summary=repr(self).splitlines())
        write(self.out / "report.html", page)
        return self.out / "report.html"


def overview(results: pd.DataFrame) -> Section:
    """Scores by domain for any part of the results, to display in a notebook."""
    tables: list[Table | Figure | str] = [leaderboard(board.with_leaks(), ranked=False) for board in split(results)]
    return Section("overview", "Scores", tables or ["No results yet."])


def headline(results: pd.DataFrame) -> str:
    """Each model's average under each judge, as plain text."""
    blocks, averages = [], []
    for board in split(results):
        averages.append(average(board.with_leaks()))
        records = averages[-1].to_dict("records")
        names = [" ".join("".join(filter(str.isprintable, record["row"])).split()) for record in records]
        lines = [f"{board.title}, judged by {judge_name(board.method, board.judge)}"]
        for name, record in zip(names, records, strict=True):
            mean, *rest = cell(record, board.percent).replace("–", "-").split("\n")
            interval = rest.pop(0) if record["n"] else ""
            kind = record["kind"] if record["kind"] in (*SCRIPTED, "baseline") else ""
            lines.append(f"  {name:<{max(map(len, names))}}  {kind:<8} {mean:>5}  {interval:<14}  {' '.join(rest)}")
        blocks.append("\n".join(lines))
    return "\n\n".join([*blocks, key(pd.concat(averages))]) if blocks else "No results yet."
