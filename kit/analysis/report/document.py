"""The report: a study's findings, tables and figures, from its result files."""

import json
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import pandas as pd
from filelock import FileLock
from PIL import Image

from kit.analysis.figures.style import figure_files
from kit.analysis.labels.files import load_labels, match_labels
from kit.analysis.report import findings
from kit.analysis.report.latex import latex
from kit.analysis.report.methods import methods
from kit.analysis.report.scoreboards import LIKENESS, Scoreboard, judge_name, model_names, split
from kit.analysis.report.sections import checks, contents, differences, failures, gaps, scores
from kit.analysis.report.sections.parts import Figure, Part, Parts, Sources
from kit.analysis.report.tables import REWRITES_NOTE, Table, cell, legend, markdown, number
from kit.analysis.results import JUDGE, SCRIPTED, Folders, as_folders, is_likeness, load_results, load_run
from kit.analysis.statistics.leaderboards import TOO_FEW, TOO_UNREAD
from kit.common.files import content_hash, digest, file_version, read_text, write, writing
from kit.common.folders import without_folders
from kit.common.notices import with_progress
from kit.common.tabular import write_csv
from kit.errors import KitError, unknown

if TYPE_CHECKING:
    import jinja2

LEADERBOARDS = "leaderboards.txt"
SAVED = ("*.html", "*.tex", LEADERBOARDS, "tables/*", "figures/*")
# name: (title, what makes it, how to get it if it is empty)
SECTIONS: dict[str, tuple[str, Callable[[Sources], Parts], str]] = {
    "gap": ("The Perception-Prediction Gap", gaps.gap, "run a generator on perception and prediction"),
    "perception": ("Perception", scores.perception, "add `perception:` to the study's suites"),
    "prediction": ("Prediction", scores.prediction, "add `prediction:` to the study's suites"),
    "procedure": ("Procedure", scores.procedure, "add `procedure:` to the study's suites"),
    "other": ("Other tracks", scores.other_tracks, ""),
    "images": ("Image outputs", scores.images, "run an image model on a procedure suite"),
    "learning": ("Learning curves", differences.learning, "give checkpoints a `series` and a `step`"),
    "variants": ("Variants", differences.variants, "list two or more `variants`"),
    "causes": ("Why clips fail", failures.causes, ""),
    "misalignment": ("Said against shown", gaps.misalignment, "run a generator on perception"),
    "comparisons": ("Which differences are real", differences.comparisons, "run two models; controls do not count"),
    "best-of": ("Several tries", differences.best_of, "set `repeats` to 2 or more"),
    "unscored": ("Clips with no score", failures.unscored, ""),
    "audit": ("Judge audit", checks.audit, "set `audit: 10` in the study"),
    "leaks": ("Leak checks", checks.leaks, "list a model again, with `setting: no-video` or `setting: blank`"),
    "humans": ("Human alignment", checks.humans, "label clips in the annotate notebook"),
    "scenes": ("Knows and shows", gaps.scenes, "run a generator with `builtin` for both CGDJ suites"),
    "twins": ("Counterfactual twins", gaps.twins, "use `builtin` as the perception or prediction suite"),
    "admission": ("Admission screen", scores.admission, "run two or more generators on a procedure suite"),
    "models": ("Models", contents.models, ""),
    "data": ("Data", contents.data, ""),
}


@cache
def template(name: str) -> jinja2.Template:
    import jinja2  # a report that is up to date does without it

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    environment.filters["pretty"] = lambda data: json.dumps(without_folders(data), indent=2, ensure_ascii=False)
    environment.filters["inches"] = _inches
    return environment.get_template(name)


def _inches(png: bytes) -> float:
    image = Image.open(BytesIO(png))
    return float(image.width / image.info["dpi"][0])


@dataclass(frozen=True, repr=False)
class Section:
    """Tables, figures and remarks. It displays itself in a notebook."""

    name: str
    title: str
    parts: list[Part]
    how_to_get: str

    def _repr_html_(self) -> str:
        pngs = {
            part.name: figure_files(part.draw, with_pdf=False)["png"] for part in self.parts if isinstance(part, Figure)
        }
        return template("report.html.j2").render(sections=[self], pngs=pngs)

    def __repr__(self) -> str:
        return f"<{self.title}>"


class Report:
    """A study's report. In a notebook it shows its findings. `section(name)` shows a part, and `save()` writes it all.

    Parameters
    ----------
    folders
        A study's folder, or a list of several to combine.
    out
        Where its files go: by default the study's folder, or `combined` inside the first of several.
    published
        Add VGI-Bench's published leaderboards.
    """

    def __init__(self, folders: Folders, out: str | Path | None = None, published: bool = False) -> None:
        self._folders = folders = as_folders(folders)
        self.out = Path(out) if out else folders[0] / "combined" if folders[1:] else folders[0]
        tables = [content_hash(file) for folder in folders for file in sorted(folder.glob("*.csv"))]
        self._results, self._runs = load_results(folders), [load_run(folder) for folder in folders]
        self.results = self._results.copy(deep=False)  # a notebook's edits to it must not reach the report
        audited = [folder for folder in folders if (folder / "audit.csv").exists()]
        audit = load_results(audited, "audit.csv") if audited else self.results[:0]
        self._audit = audit.reindex(columns=audit.columns.union(["expected", "score_again"], sort=False))
        self._labels = match_labels(self.results, pd.concat([load_labels(folder) for folder in folders]))
        self._published = published
        self._inputs = digest([list(map(str, folders)), tables, self._runs, self._labels.to_csv(), published])

    @cached_property
    def sources(self) -> Sources:
        results, audit, labels, runs = self._results, self._audit, self._labels, self._runs
        notes = {tuple(map(judge.get, JUDGE)): judge.get("note", "") for run in runs for judge in run["judges"]}
        boards = split(results, audit, notes, labels)
        return Sources(self._folders[0], self.out.absolute(), results, boards, audit, labels, runs, self._published)

    @cached_property
    def opening(self) -> dict[str, list[str]]:
        """Sentences: `alarms` about a broken judge, `findings`, and `cautions` that undermine them."""
        return {part.__name__: part(self.sources) for part in (findings.alarms, findings.findings, findings.cautions)}

    def __repr__(self) -> str:
        return "\n".join(line for lines in self.opening.values() for line in lines)

    def _repr_html_(self) -> str:
        return template("report.html.j2").render(sections=[], **self.opening)

    def section(self, name: str) -> Section:
        if name not in SECTIONS:
            raise KitError(f"The report has no such section: {unknown('section', name, SECTIONS)}")
        title, make, how_to_get = SECTIONS[name]
        return Section(name, title, list(make(self.sources)), how_to_get)

    def _stamp(self) -> str:
        """Of all that shapes the report, such as the style, and of its files and the clips that it links."""
        from matplotlib import rcParams

        style = [(name, str(rcParams[name])) for name in rcParams if name != "backend"]
        code = [content_hash(Path(__file__).parents[2]), *map(version, ("matplotlib", "pandas", "scipy"))]
        files, page = [file for pattern in SAVED for file in self.out.glob(pattern)], self.out / "report.html"
        links = re.findall(r'href="([^"#]+)"', read_text(page)) if page.is_file() else []
        files += [self.out / unquote(link) for link in links]
        saved = {str(file): file_version(file) for file in files if file.is_file()}
        return digest([self._inputs, style, code, saved])

    def save(self) -> Path:
        """Write tables/, figures/, methods.tex, leaderboards.txt and report.html, whose path is returned.

        A report that would come out the same is left as it is.
        """
        stamp = self.out / ".report-stamp"
        with writing(self.out), FileLock(self.out / ".report.lock"):  # two runs must not mix their reports
            if not stamp.is_file() or read_text(stamp) != self._stamp():
                page = self._write()
                write(stamp, "" if failures.GONE in page else self._stamp())  # the clip may come back
        return self.out / "report.html"

    def _write(self) -> str:
        files: dict[str, Any] = {"methods.tex": methods(self.sources), LEADERBOARDS: self.headline() + "\n"}
        sections, pngs, taken = [], {}, Counter[object]()
        for name in with_progress("report", list(SECTIONS)):
            sections.append(section := self.section(name))
            for place, part in enumerate(section.parts):
                if isinstance(part, Table | Figure):
                    section.parts[place] = part = replace(part, name=_free_name(part, taken))
                if isinstance(part, Table):
                    forms = {"csv": part.data, "md": markdown(part), "tex": latex(part, self.sources.name)}
                    files |= {f"tables/{part.name}.{suffix}": content for suffix, content in forms.items()}
                elif isinstance(part, Figure):
                    pictures = part.files()
                    files |= {f"figures/{part.name}.{suffix}": content for suffix, content in pictures.items()}
                    pngs[part.name] = pictures["png"]
        # Only what an earlier report wrote is removed: people keep figures of their own here.
        record = self.out / ".report-files"
        stale = set(read_text(record).splitlines() if record.exists() else []) - set(files)
        for path in [*self.out.glob("tables/*"), *self.out.glob("figures/*")]:
            if path.relative_to(self.out).as_posix() in stale:
                path.unlink(missing_ok=True)
        write(record, "\n".join(files))
        for name, content in files.items():
            (write_csv if name.endswith(".csv") else write)(self.out / name, content)
        about = {"runs": self.sources.runs, "has_index": (self.out / "clips.html").exists(), **self.opening}
        page = template("report.html.j2").render(sections=sections, pngs=pngs, **about)
        write(self.out / "report.html", page)
        return page

    def headline(self) -> str:
        """Each leaderboard, as plain text."""
        if not self.sources.boards:
            return "No results yet."
        typed = model_names(self._results.assign(display_name=""))  # by the names that --model takes
        names = typed.set_index(["model", "setting"]).row.to_dict()
        tables = [
            board.with_leaks().standings if len(board.leaks) else board.standings for board in self.sources.boards
        ]
        blocks = [_plain(board, table, names) for board, table in zip(self.sources.boards, tables, strict=True)]
        notes = [legend(pd.concat(tables)), *([REWRITES_NOTE] if (self._results.rewrites_prompt == 1).any() else [])]
        return "\n\n".join([*findings.alarms(self.sources), *blocks, "\n".join(notes)])


def _free_name(part: Table | Figure, taken: Counter[object]) -> str:
    """A variant called `level` would else take the file of the table by level."""
    taken[file := (type(part), part.name.lower())] += 1
    return part.name if taken[file] == 1 else f"{part.name}.{taken[file]}"


def _plain(board: Scoreboard, standings: pd.DataFrame, names: dict[Any, str]) -> str:
    judges = [f"judged by {judge_name(board.method, board.judge)}"] if len(board.generated) else []
    judges += ["VLMs' replies read by code"] if (standings.kind == "baseline").any() else []
    lines = [", ".join([board.title, *judges, *([f"variant {board.variant}"] if board.variant else [])])]
    printed = [names[key] for key in zip(standings.model, standings.setting, strict=True)]
    printed = [" ".join("".join(filter(str.isprintable, name)).split()) for name in printed]
    for name, record in zip(printed, standings.to_dict("records"), strict=True):
        mean, *rest = cell(record, board.percent).replace("–", "-").split("\n")
        interval = rest.pop(0) if record["n"] else ""
        kind = record["kind"] if record["kind"] in (*SCRIPTED, "baseline") else ""
        if record["row"] in board.successes:
            rest.append(f" strict success {board.successes[record['row']]:.0%}")
        if record["row"] in board.at_best:
            rest.append(f" at most {number(board.at_best[record['row']])} with its unread answers")
        if record["is_apart"] or record["note"] in (TOO_FEW, TOO_UNREAD):
            rest.append(f" unranked: {record['note']}")
        elif pd.notna(record["rank"]):
            shared = f"{number(record['shared_mean'], board.percent)} on {record['shared_items']:,.0f} shared items"
            rest.append(f" rank {record['rank']}" + (f", by {shared}" if board.shows_shared else ""))
        lines.append(f"  {name:<{max(map(len, printed))}}  {kind:<8} {mean:>5}  {interval:<14}  {' '.join(rest)}")
    return "\n".join([*lines, f"  {LIKENESS}"] if is_likeness(board.rows).any() else lines)
