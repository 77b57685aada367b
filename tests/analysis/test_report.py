import json
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest

import kit
from kit.analysis import figures
from kit.analysis.report import SECTIONS, Report, headline, overview
from kit.analysis.results import complete
from kit.analysis.tables import Table, latex, markdown
from kit.tabular import write_csv

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "report.ipynb"
AWKWARD = ["=<script>$x_{1}^2$ 100% & \\input|#~", "[1]*_模型 é"]
pytestmark = pytest.mark.filterwarnings("error")  # a warning would be noise in the notebook


@pytest.fixture(scope="module")
def saved(simulate, tmp_path_factory):
    report = Report(simulate(tmp_path_factory.mktemp("study"), AWKWARD, items=48), published=True)
    report.save()
    return report


@pytest.fixture
def undrawn(monkeypatch):
    """Figures are built but not rendered, which is most of their time."""
    monkeypatch.setattr(figures, "_saved", lambda _, name, caption: figures.Figure(name, caption, b"", b"", 3))


def rows(model, scores, **columns):
    common = {"track": "perception", "method": "blind", "domain": "D", "item": range(len(scores))}
    return complete(pd.DataFrame({"model": model, "score": scores, **common, **columns}))


def report_of(folder, *parts):
    write_csv(folder / "results.csv", pd.concat(parts))
    return Report(folder)


def tables(report, section):
    return {part.name: part for part in report.section(section).parts if isinstance(part, Table)}


def values(table, row):
    return {column: cell.split("\n")[0] for column, cell in table.cells.xs(row, level=1).iloc[0].items()}


def test_a_full_study_fills_every_section_in_every_format(saved):
    assert all(tables(saved, name) for name in SECTIONS)
    assert (saved.out / "figures" / "gap.png").read_bytes().startswith(b"\x89PNG")
    for folder, suffixes in (("tables", [".csv", ".md", ".tex"]), ("figures", [".pdf", ".png"])):
        for path in (saved.out / folder).iterdir():
            assert all(path.with_suffix(suffix).stat().st_size for suffix in suffixes)


def test_the_leaderboard_holds_summarizes_numbers_and_marks_who_is_who(saved):
    table = tables(saved, "perception")["perception"]
    expected = kit.summarize(saved.study.results.query("track == 'perception'"), ["model", "setting"])
    both = table.data.query("column == 'Average'").merge(expected, on=["model", "setting"])
    assert len(both) == len(table.cells) == 6
    for name in ("mean", "low", "high", "coverage"):
        assert np.allclose(both[f"{name}_x"], both[f"{name}_y"])
    assert values(table, "control/oracle")["Rank"] == "–"
    assert table.best == {(AWKWARD[0], "Average")}
    assert ["Setting A" in block or "Setting B" in block for block, _ in table.cells.index[:2]] == [
        True,
        True,
    ]
    assert "a stand-in" in table.caption
    assert "false passes" in table.caption
    assert "no audit" in tables(saved, "images")["procedure-images"].caption


def test_text_stays_text(saved):
    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            assert dict(attributes).get("src", "data:").startswith("data:")

        def handle_data(self, data):
            texts.append(data.strip())

    tags, texts = set(), []
    Page().feed((saved.out / "report.html").read_text(encoding="utf-8"))
    assert not tags & {"script", "answer", "link"}
    assert {*AWKWARD, "Show your <answer>."} <= set(texts)
    table = tables(saved, "perception")["perception"]
    lines = [line.replace("\\|", "") for line in markdown(table).splitlines() if line.startswith("|")]
    assert len({line.count("|") for line in lines}) == 1
    assert "<script>" not in markdown(table)
    assert "\\input" not in latex(table)
    assert ",=" not in (saved.out / "tables" / "perception.csv").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_booktabs_alone(saved, tmp_path):
    body = "\\clearpage\n".join(path.read_text(encoding="utf-8") for path in saved.out.glob("tables/*.tex"))
    page = f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\\end{{document}}"
    (tmp_path / "all.tex").write_text(page, encoding="utf-8")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]


def test_the_gap_is_rescaled_between_the_controls(tmp_path, undrawn):
    futures = {"m": [0.65, 0.65, np.nan], "control/frozen": [0.2, 0.2, 0.5], "control/oracle": [0.8, 0.8, 1]}
    parts = [rows(model, scores, track="prediction", method="motion") for model, scores in futures.items()]
    answers = rows("m", [1, 0, 0, 0])
    gap = tables(report_of(tmp_path, answers, *parts), "gap")["gap"]
    assert values(gap, "m") == {"Perception accuracy": "25.0", "Prediction, rescaled": "75.0", "Gap": "50.0"}
    figure, remark = report_of(tmp_path, answers, parts[0]).section("gap").parts
    assert figure.name == "gap"
    assert "control/frozen and control/oracle" in remark


def test_said_does_not_apply_to_silent_clips(tmp_path, undrawn):
    talker = rows("talker", [0] * 4, answer="A", said=["A", "A", "A", ""], shown=["B", "B", "", "A"], has_audio=1)
    silent = rows("silent", [1, 0], answer="A", shown=["A", ""], has_audio=0)
    (table,) = tables(report_of(tmp_path, talker, silent), "misalignment").values()
    assert list(values(table, "talker").values()) == ["25.0", "75.0", "50.0", "50.0"]
    assert list(values(table, "silent").values()) == ["50.0", "–", "–", "–"]


def test_scenes_and_twins_are_counted_in_pairs(tmp_path, undrawn):
    shared = {"scene": list("abcdef"), "twin": list("xxyyzz")}
    answers = rows("m", [1, 1, 1, 0, 1, np.nan], options=4, **shared)
    futures = rows("m", [0.9] * 6, track="prediction", right=[1, 0, 0, 0, 1, 1], **shared)
    report = report_of(tmp_path, answers, futures)
    assert list(values(tables(report, "scenes")["scenes"], "m").values()) == ["40.0", "40.0", "0.0", "20.0"]
    twins = tables(report, "twins")
    assert list(values(twins["perception-twins"], "m").values()) == ["50.0", "50.0", "0.0", "6.2"]
    assert "n=2/3" in twins["perception-twins"].cells.iloc[0, 0]
    assert list(values(twins["prediction-twins"], "m").values()) == ["33.3", "33.3", "33.3", "25.0"]


def test_admission_looks_at_models_on_the_easiest_level(tmp_path):
    common = {
        "track": "procedure",
        "task": ["even", "hard", "hard", "easy"],
        "level": ["lv1", "lv1", "lv2", "lv1"],
    }
    scores = {"a": [1, 0.9, 1, 1], "b": [0.5, 0, 0, 1], "control/oracle": [1] * 4, "control/frozen": [0] * 4}
    (table,) = tables(report_of(tmp_path, *(rows(m, s, **common) for m, s in scores.items())), "admission").values()
    admitted = table.data.set_index("Task").Admitted.to_dict()
    assert admitted == {"even": "yes", "hard": "no: none solves", "easy": "no: none fails"}


def test_the_audit_counts_errors_flips_and_agreement(tmp_path):
    audit = rows("probe/x", [1, 0, 0, 0, 1, 0], expected=[0, 0, 0, 0, 1, 1], score_again=[1, 0, 0, 1, 0, 1])
    write_csv(tmp_path / "audit.csv", pd.concat([audit, audit.assign(method="paper", score=0, score_again=np.nan)]))
    found = tables(report_of(tmp_path, rows("m", [1])), "audit")
    assert list(values(found["audit"], "blind").values()) == ["25.0", "50.0", "50.0"]
    assert list(values(found["audit"], "paper").values()) == ["0.0", "100.0", "–"]
    assert values(found["judge-agreement"], "blind against paper")["Agreement"] == "66.7"


def test_baselines_join_each_judges_table_and_leak_checks_stay_out(tmp_path, undrawn):
    baseline = {"kind": "baseline", "method": "choice"}
    report = report_of(
        tmp_path,
        rows("m", [1, 1]),
        rows("m", [0, 0], method="paper", judge="../big"),
        rows("q", [1, 1], setting="native", **baseline),
        rows("q", [1, 0], setting="no-video", **baseline),
    )
    first, second = tables(report, "perception").values()
    assert [values(table, "m")["Average"] for table in (first, second)] == ["100.0", "0.0"]
    assert [name for _, name in second.cells.index] == ["q (A)", "m"]
    assert "/" not in second.name
    assert list(values(tables(report, "leaks")["perception-leaks"], "q (A)").values()) == [
        "50.0",
        "100.0",
        "50.0",
    ]


def test_a_later_report_removes_only_its_own_stale_files(saved, tmp_path, undrawn):
    folder = shutil.copytree(saved.out, tmp_path / "study")
    (folder / "figures" / "mine.png").write_text("mine")
    page = report_of(folder, rows("m", [1, 0])).save().read_text(encoding="utf-8")
    assert not (folder / "figures" / "gap.png").exists()
    assert not (folder / "tables" / "prediction.tex").exists()
    assert (folder / "figures" / "mine.png").exists()
    assert "No data yet. Run a generator on perception and prediction." in page
    assert "Labels left out" in page


@pytest.mark.parametrize("seed", range(6))
def test_any_part_of_a_study_can_be_reported(saved, tmp_path, undrawn, seed):
    rng, results = np.random.default_rng(seed), saved.study.results
    for column in ("model", "track", "setting", "item"):
        names = results[column].unique()
        results = results[results[column].isin(rng.choice(names, rng.integers(1, 5) * 2))]
    results = results.assign(status=results.status.where(rng.random(len(results)) > seed % 3 / 2, "missing"))
    shutil.copy(saved.out / "labels.csv", tmp_path)
    page = report_of(tmp_path, results).save().read_text(encoding="utf-8")
    text = headline(results) + overview(results)._repr_html_()
    assert "nan" not in text + page.split('id="settings"')[0]
    assert all(model in text for model in results.model)


def test_no_results_is_said_plainly(tmp_path):
    nothing = rows("m", [1])[:0]
    assert report_of(tmp_path, nothing).save().read_text(encoding="utf-8").count("No data yet") == len(SECTIONS)
    assert headline(nothing) == "No results yet."


def test_the_notebook_shows_every_section_and_heeds_each_parameter(tmp_path):
    source = nbformat.read(NOTEBOOK, 4)
    assert not any(cell.get("outputs") for cell in source.cells)
    assert all(f'report.section("{name}")' in [cell.source for cell in source.cells] for name in SECTIONS)
    for name, given in (("first", "strip"), ("second", "last_frame")):
        report_of(tmp_path / name, rows(f"{name}-model", [1, 0]))
        (tmp_path / name / "run.json").write_text(json.dumps({"settings": {"prediction_input": given}}))
    settings = {"study": "first.yaml", "outputs": str(tmp_path), "others": ["second.yaml"], "published": True}
    done = papermill.execute_notebook(NOTEBOOK, tmp_path / "done.ipynb", settings, progress_bar=False)
    assert not [out for cell in done.cells for out in cell.get("outputs", []) if out.get("name") == "stderr"]
    page = (tmp_path / "first" / "combined" / "report.html").read_text(encoding="utf-8")
    for text in ("first-model", "second-model", "As published", "differ in prediction_input"):
        assert text in page
