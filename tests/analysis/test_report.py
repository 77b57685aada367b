import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from io import BytesIO
from pathlib import Path

import matplotlib
import matplotlib.figure
import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest
from PIL import Image

import kit
from kit.analysis.report.document import SECTIONS, Report
from kit.analysis.report.latex import latex
from kit.analysis.report.methods import methods
from kit.analysis.report.sections.parts import Figure
from kit.analysis.report.tables import Table, markdown
from kit.analysis.results import complete
from kit.common.files import file_version
from kit.common.tabular import write_csv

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
    """Figures are most of a report's time."""
    Image.new("RGB", (3, 3)).save(png := BytesIO(), "PNG", dpi=(100, 100))
    monkeypatch.setattr(Figure, "files", lambda *_: {"png": png.getvalue(), "pdf": b""})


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
    assert {name for name in SECTIONS if not tables(saved, name)} == {"other", "learning", "variants", "best-of"}
    assert (saved.out / "figures" / "gap.png").read_bytes().startswith(b"\x89PNG")
    for folder, suffixes in (("tables", [".csv", ".md", ".tex"]), ("figures", [".pdf", ".png"])):
        for path in (saved.out / folder).iterdir():
            assert all(path.with_suffix(suffix).stat().st_size for suffix in suffixes)


def test_the_leaderboard_holds_summarizes_numbers_and_marks_who_is_who(saved):
    table = tables(saved, "perception")["perception"]
    expected = kit.summarize(saved.results.query("track == 'perception'"), ["model", "setting"])
    both = table.data.query("column == 'Average'").merge(expected, on=["model", "setting"])
    assert len(both) == len(table.cells) == 6
    for name in ("mean", "low", "high", "coverage"):
        assert np.allclose(both[f"{name}_x"], both[f"{name}_y"])
    assert values(table, "control/oracle")["Rank"] == "–"
    assert table.best == {(AWKWARD[0], "Shared items")}
    assert ["Setting A" in block or "Setting B" in block for block, _ in table.cells.index[:2]] == [
        True,
        True,
    ]
    assert "a stand-in" in table.caption
    assert "wrong clips passed" in table.caption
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
    assert {AWKWARD[0], f"{AWKWARD[1]}†", "Show your <answer>."} <= set(texts)
    table = tables(saved, "perception")["perception"]
    lines = [line.replace("\\|", "") for line in markdown(table).splitlines() if line.startswith("|")]
    assert len({line.count("|") for line in lines}) == 1
    assert "<script>" not in markdown(table)
    assert "\\input" not in latex(table, "study")
    assert ",=" not in (saved.out / "tables" / "perception.csv").read_text(encoding="utf-8")


def compiled(body, folder):
    """What pdfLaTeX says."""
    page = (
        r"\documentclass[twocolumn]{article}\usepackage[textwidth=6.75in]{geometry}\usepackage{booktabs}"
        f"\\begin{{document}}\n{body}\\end{{document}}"
    )
    (folder / "all.tex").write_text(page, encoding="utf-8")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]
    return done.stdout


def all_latex(folder):
    return "\\clearpage\n".join(path.read_text(encoding="utf-8") for path in folder.rglob("*.tex"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_with_booktabs_alone(saved, tmp_path):
    body = all_latex(saved.out)
    assert b"Overfull \\hbox" not in compiled(body, tmp_path)
    assert f"\\label{{tab:{saved.out.name}:perception}}" in body and "Setting A" in body


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_tables_of_several_studies_and_of_their_combination_fit_in_one_paper(tmp_path, undrawn):
    folders = [tmp_path / str(number) for number in range(3)]
    for folder, name in zip(folders, ["my_study", f"{AWKWARD[0]}模", f"{AWKWARD[0]}型"], strict=True):
        report_of(folder, rows("m", [1, 0] * 10, domain=[f"Domain{number}" for number in range(20)]))
        (folder / "run.json").write_text(json.dumps({"study": name}))
        Report(folder).save()
    Report(folders, tmp_path / "combined").save()
    own = (folders[0] / "tables" / "perception.tex").read_text(encoding="utf-8")
    assert set(re.findall(r"\\(label|ref)\{(.*?)\}", own)) == {
        (use, "tab:my_study:perception") for use in ("label", "ref")
    }
    body = all_latex(tmp_path)
    compiled(body, tmp_path)  # references take two passes
    assert b"LaTeX Warning" not in compiled(body, tmp_path)


def test_a_long_name_does_not_part_a_table_from_its_ranks(simulate, tmp_path):
    report = kit.Report(simulate(tmp_path, ["a", "my-lab/wan-2.2-5b-finetune-run17-step2000-ema-final"], items=24))
    for track in ("perception", "procedure"):
        written = latex(tables(report, track)[track], "study")
        assert "Rank" in written and written.count("\\toprule") == 1


def test_the_gap_is_rescaled_between_the_controls(tmp_path, undrawn):
    futures = {"m": [0.65, 0.65, np.nan], "control/frozen": [0.2, 0.2, 0.5], "control/oracle": [0.8, 0.8, 1]}
    parts = [rows(model, scores, track="prediction", method="motion") for model, scores in futures.items()]
    answers = rows("m", [1, 0, 0, 0])
    gap = tables(report_of(tmp_path, answers, *parts), "gap")["gap"]
    assert values(gap, "m") == {"Perception accuracy": "25.0", "Prediction, rescaled": "75.0", "Gap": "50.0"}
    assert gap.data[["perception", "rescaled", "gap"]].iloc[0].tolist() == pytest.approx([0.25, 0.75, 0.5])
    assert "control/frozen and control/oracle" in tables(report_of(tmp_path, answers, parts[0]), "gap")["gap"].caption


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
    assert "Gap: run a generator on perception and prediction." in page and 'id="gap"' not in page
    assert "Labels left out" in page


@pytest.mark.parametrize("seed", range(6))
def test_any_part_of_a_study_can_be_reported(saved, tmp_path, undrawn, seed):
    rng, results = np.random.default_rng(seed), saved.results
    for column in ("model", "track", "setting", "item"):
        names = results[column].unique()
        results = results[results[column].isin(rng.choice(names, rng.integers(1, 5) * 2))]
    results = results.assign(status=results.status.where(rng.random(len(results)) > seed % 3 / 2, "missing"))
    shutil.copy(saved.out / "labels.csv", tmp_path)
    report = report_of(tmp_path, results)
    page, text = report.save().read_text(encoding="utf-8"), report.headline()
    assert "nan" not in text + page.split('id="settings"')[0]
    assert all(model in text for model in results.model)


def test_no_results_is_said_plainly(tmp_path):
    report = report_of(tmp_path, rows("m", [1])[:0])
    assert "No result has a score yet" in report.save().read_text(encoding="utf-8")
    assert report.headline() == "No results yet."


def test_the_notebook_heeds_each_parameter(tmp_path):
    source = nbformat.read(NOTEBOOK, 4)
    assert not any(cell.get("outputs") for cell in source.cells)
    for name, given in (("first", "strip"), ("second", "last_frame")):
        report_of(tmp_path / name, rows(f"{name}-model", [1, 0]))
        (tmp_path / name / "run.json").write_text(
            json.dumps({"settings": {"prediction_input": given, "suites": {"prediction": "x"}}})
        )
    settings = {"study": "first.yaml", "outputs": str(tmp_path), "others": ["second.yaml"], "published": True}
    done = papermill.execute_notebook(NOTEBOOK, tmp_path / "done.ipynb", settings, progress_bar=False)
    assert not [out for cell in done.cells for out in cell.get("outputs", []) if out.get("name") == "stderr"]
    page = (tmp_path / "first" / "combined" / "report.html").read_text(encoding="utf-8")
    for text in ("first-model", "second-model", "As published", "differ in prediction_input"):
        assert text in page


def test_the_page_opens_with_findings_made_from_the_numbers(tmp_path, undrawn):
    report = report_of(
        tmp_path,
        rows("a", [1] * 30 + [0] * 10, cause="gave no answer"),
        rows("b", [0] * 39 + [np.nan], cause="gave no answer"),
    )
    assert report.opening["findings"][0].startswith(
        "In perception, a is the best generator (76.9% against 0.0% for b, on 39 shared items), and its lead is real"
    )
    assert "“gave no answer” in perception (49 of 49" in report.opening["findings"][1]
    assert report.opening["cautions"] == [
        "1 of 80 results have no score (1 missing). They count as neither right nor wrong."
    ]
    assert tables(report, "unscored")["unscored"].data["item"].tolist() == ["39"]


def test_order_and_bold_follow_the_shared_items(tmp_path, undrawn):
    report = report_of(
        tmp_path,
        rows("b", [1] * 48 + [0] * 2 + [np.nan] * 50),
        rows("a", [1] * 50 + [1, 0] * 25),
        rows("one", [1] + [np.nan] * 99),
    )
    table = tables(report, "perception")["perception"]
    assert [(row, "unranked" in block) for block, row in table.cells.index] == [
        ("a", False),
        ("b", False),
        ("one", True),
    ]
    assert table.best == {("a", "Shared items")}


def test_a_broken_judge_heads_the_page_and_the_printed_table(tmp_path, undrawn):
    scores = {"a": 1, "b": 0, "control/oracle": 1, "control/frozen": 1}
    report = report_of(tmp_path, *(rows(model, [score] * 30) for model, score in scores.items()))
    page = report.save().read_text(encoding="utf-8")
    assert page.index("is broken") < page.index("<h2") and report.headline().startswith(
        "The perception judge (blind) is broken"
    )
    assert "Rank" not in tables(report, "perception")["perception"].cells and "rank 1" not in report.headline()
    assert not (tmp_path / "figures" / "perception.png").exists()


def test_every_pair_is_shown_with_the_reason_for_a_no(tmp_path, undrawn):
    report = report_of(tmp_path, *(rows(f"m{count}", [1] * count + [0] * (100 - count)) for count in (50, 45, 40, 10)))
    cells = tables(report, "comparisons")["perception-comparisons"].cells.droplevel(0)
    assert (len(cells), cells.Real["m50 − m10"]) == (6, "yes")
    assert cells.Real["m50 − m45"].startswith("no: ")


def test_no_false_cautions(tmp_path, undrawn):
    for name, whisper in (("first", "base"), ("second", "large-v2")):
        parts = [rows(name, [1, 0], repeat=repeat, track="procedure") for repeat in (0, 1)]
        report_of(tmp_path / name, *parts, rows("control/oracle", [1, 1], track="procedure"))
        (tmp_path / name / "run.json").write_text(
            json.dumps({"settings": {"whisper": whisper, "suites": {"procedure": "x"}}})
        )
    report = Report([tmp_path / "first", tmp_path / "second"])
    assert report.opening["cautions"] == []
    assert "same items" not in tables(report, "procedure")["procedure"].caption


@pytest.mark.parametrize(
    "plot", ["plot_scores", "plot_gap", "plot_causes", "plot_said_shown", "plot_heatmap", "plot_items"]
)
def test_a_figure_draws_on_the_users_axes_in_the_users_style(saved, plot):
    results = saved.results.query("track == 'procedure'") if plot == "plot_heatmap" else saved.results
    with matplotlib.rc_context({"font.size": 17, "font.family": "serif"}):
        before, ax = dict(matplotlib.rcParams), matplotlib.figure.Figure((16, 9)).subplots()
        assert getattr(kit, plot)(results, ax=ax) is ax
        ax.figure.draw_without_rendering()
        assert dict(matplotlib.rcParams) == before
    assert (ax.get_yticklabels()[0].get_size(), ax.get_yticklabels()[0].get_family()) == (17, ["serif"])


def test_a_tables_csv_is_plotted_or_refused_in_words(saved):
    for name in ("gap", "models", "perception-causes"):
        with pytest.raises(kit.KitError, match="only a table of estimates"):
            kit.plot_estimates(pd.read_csv(saved.out / "tables" / f"{name}.csv"))
    # One judge in two tracks, and levels that a CSV gives back as numbers.
    table = pd.DataFrame({"block": ["Perception", "Prediction"], "row": "paper", "column": [1, 2]})
    ax = kit.plot_estimates(table.assign(mean=0.5, low=0.4, high=0.6), ax=matplotlib.figure.Figure)
    assert [bar.lines[0].get_ydata()[0] for bar in ax.containers] == [0, 1]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["paper: Perception", "paper: Prediction"]


def test_every_point_of_the_gap_plot_has_a_name_of_its_own_that_no_other_covers(simulate, tmp_path):
    models = [f"lab/wan-2.2-5b-finetune-run{number}-with-a-long-name-ema" for number in range(10, 22)]
    ax = kit.plot_gap(
        kit.load_results(simulate(tmp_path, models, items=24)), matplotlib.figure.Figure((6, 6)).subplots()
    )
    labels = [text for text in ax.texts if "run" in text.get_text() or "…" in text.get_text()]
    assert len({label.get_text() for label in labels}) == 12 and ax.get_legend() is None
    boxes = [label.get_window_extent() for label in labels]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 12


def test_a_judge_is_broken_by_its_audit_alone(tmp_path, undrawn):
    controls = [rows(f"control/{name}", [1], expected=right) for name, right in (("oracle", 1), ("frozen", 0))]
    write_csv(tmp_path / "audit.csv", pd.concat(controls))
    headline = report_of(tmp_path, rows("a", [1] * 30), rows("b", [0] * 30)).headline()
    assert "is broken" in headline and "rank 1" not in headline


def test_a_high_score_from_broken_rules_stands_beside_its_strict_success(tmp_path, undrawn):
    scores = {"cheat": [0.875] * 20, "honest": [1, 0] * 10}
    report = report_of(tmp_path, *(rows(name, own, track="procedure", method="rules") for name, own in scores.items()))
    assert "break no rule: cheat (0%), honest (50%)" in repr(report)
    assert "strict success 0%" in report.headline()


def test_unreadable_items_are_counted_beside_each_score_and_in_the_audit(tmp_path, undrawn):
    common = {"track": "procedure", "method": "rules", "status": ["scored"] * 2 + ["unreadable"] * 3, "detail": "Why."}
    probes = [rows(f"probe/{right}", [right] * 5, expected=right, **common) for right in (0, 1)]
    write_csv(tmp_path / "audit.csv", pd.concat(probes))
    report = report_of(tmp_path, *(rows("m", [1] * 5, repeat=repeat, **common) for repeat in (0, 1)))
    table, page = tables(report, "procedure")["procedure"], report.save().read_text(encoding="utf-8")
    assert all("3 unreadable" in text for text in (page, markdown(table), report.headline()))
    assert r"100.0$^{*\ddagger 3}_{4}$" in latex(table, "study")
    assert "it could not read 3 of the 5 items" in table.caption
    assert tables(report, "audit")["audit"].cells.iloc[0, 0].endswith("n=2/5\n(0.0 to 60.0)\n3 unreadable")
    assert "On 3 of 5 items" in repr(report) and "is not whole" in repr(report)


@pytest.mark.parametrize(("unread", "is_stated"), [(2, True), (40, False)])
def test_said_against_shown_is_no_finding_where_unread_pictures_could_overturn_it(tmp_path, unread, is_stated):
    said, shown = ["A"] * 20 + ["B"] * unread, ["B"] * 20 + ["unread"] * unread
    report = report_of(tmp_path, rows("m", [0] * len(said), answer="A", said=said, shown=shown, has_audio=1))
    assert ("Says the right answer more often than it shows it: m (by 100 points)" in repr(report)) == is_stated
    assert ("No finding on said against shown for m" in repr(report)) != is_stated
    cells = values(tables(report, "misalignment")["perception-said-shown"], "m")
    assert (cells["Said right"], cells["Picture unread"]) == ("100.0", f"{100 * unread / len(said):.1f}")


def futures(**columns):
    scores = {"m": 0.6, "control/frozen": 0, "control/oracle": 1}
    return [
        rows(model, [score] * 40, track="prediction", method="motion", **columns) for model, score in scores.items()
    ]


def test_answers_that_could_not_be_read_bound_the_score_and_the_gap(tmp_path):
    scores = [1] * 4 + [0] * 36
    assert "Renders better than it answers" in repr(report_of(tmp_path, rows("m", scores), *futures()))
    causes = [""] * 16 + ["no answer could be read"] * 24
    report = report_of(tmp_path, rows("m", scores, cause=causes), *futures())
    assert "Renders better" not in repr(report) and "m from 10.0% to 70.0%" in repr(report)
    assert values(tables(report, "perception")["perception"], "m")["At most"] == "70.0"
    assert "at most 70.0" in report.headline()


def test_a_likeness_gets_a_score_but_no_failure_and_no_gap(tmp_path, undrawn):
    repeats = [part for repeat in (0, 1) for part in futures(likeness_only=1, repeat=repeat)]
    report = report_of(tmp_path, rows("m", [1] * 40), *repeats)
    assert values(tables(report, "prediction")["prediction"], "m")["Average"] == "0.600"
    assert kit.gap(report.results).gap.isna().all() and not tables(report, "causes")
    assert list(tables(report, "best-of")["prediction-best-of"].cells) == ["Best of 1", "Best of 2"]
    assert "than it renders" not in repr(report)
    causes = kit.plot_causes(pd.concat(repeats), matplotlib.figure.Figure)
    causes.figure.draw_without_rendering()
    assert "measures likeness" in causes.texts[0].get_text()
    assert all("needs `paper`" in text for text in (repr(report), report.headline()))
    assert "<code>paper</code>" in report.save().read_text(encoding="utf-8")


def test_ending_stands_beside_rules_with_no_strict_success(tmp_path):
    common = {"track": "procedure", "task": "maze"}
    parts = [rows(model, [1, 0], method="ending", progress=[1, 0.5], **common) for model in "ab"]
    report = report_of(tmp_path, rows("a", [1, 0], method="rules", efficiency=[0.8, np.nan], **common), *parts)
    found = tables(report, "procedure")
    assert "Strict success" in found["procedure"].cells and "Strict success" not in found["procedure-ending"].cells
    assert all(("route not judged" in table.caption) == ("ending" in name) for name, table in found.items())
    assert found["procedure-parts"].cells.Efficiency.iloc[0].startswith("80.0")
    assert report.headline().count("strict success") == 1 and not tables(report, "admission")


@pytest.mark.parametrize(
    ("levels", "easiest"),
    [("high low", "low"), ("Hard Medium", "Medium"), ("lv10 lv2", "lv2"), ("10x10 5x5", "5x5"), ("dire calm", None)],
)
def test_admission_knows_the_easiest_level_or_says_that_it_does_not(tmp_path, levels, easiest):
    common = {"track": "procedure", "task": "maze", "level": levels.split()}
    report = report_of(tmp_path, rows("a", [0, 1], **common), rows("b", [0, 0], **common))
    (row,) = tables(report, "admission")["procedure-admission"].data.itertuples()
    assert (row.Level, row.Admitted) == (easiest, "yes") if easiest else row.Admitted.startswith("unknown")
    assert not easiest or tables(report, "procedure")["procedure-level"].cells.columns[0] == easiest


def test_a_tie_is_called_a_tie(tmp_path):
    report = report_of(tmp_path, rows("a", [0] * 4), rows("b", [0] * 4))
    assert report.opening["findings"][0] == "In perception, no generator leads: a, b each score 0.0% on 4 shared items."


def test_models_that_are_set_apart_are_still_compared_with_each_other(tmp_path):
    others = [rows(name, [score] * 20, item=range(100, 120)) for name, score in (("c", 1), ("d", 0))]
    report = report_of(tmp_path, rows("a", [1] * 50), rows("b", [0] * 50), *others)
    assert "a is the best" in report.opening["findings"][0] and "c is the best" in report.opening["findings"][1]


def test_a_caption_gives_the_agreement_with_labels_and_who_read_a_baseline(tmp_path):
    write_csv(tmp_path / "labels.csv", pd.DataFrame({"model": "m", "item": [0, 1, 2], "label": 1, "rater": "r"}))
    baseline = rows("q", [1, 1, 1], setting="native", kind="baseline", method="choice")
    caption = tables(report_of(tmp_path, rows("m", [1, 1, 0]), baseline), "perception")["perception"].caption
    assert "the labels of 2 of 3 clips" in caption and "no audit" not in caption and "read by code" in caption
    assert "judged by" not in report_of(tmp_path, baseline).headline()


def test_methods_gives_what_was_measured_and_marks_what_was_only_set(tmp_path, undrawn):
    measured = {"clip_hash": "h", "width": 640, "height": 360, "seconds": 5.0, "fps": 24.0}
    run = {
        "models": [{"name": "a", "width": 1280, "audio": True}, {"name": "b", "seconds": 8}],
        "measured": [measured],
        "judges": [{"track": "perception", "method": "blind", "judge": "v", "version": 2, "revision": "ab_12"}],
        "prompts": {"perception": "Say 100%.\n\\input{x}"},
    }
    (tmp_path / "run.json").write_text(json.dumps(run))
    report_of(tmp_path, rows("a", [1, 0, 1, np.nan], clip_hash="h"), rows("b", [0] * 4)).save()
    written = (tmp_path / "methods.tex").read_text(encoding="utf-8")
    assert r"a & 640$\times$360 & 5 s & 24 fps & all & 3/4 & 75.0\%" in written and "b & -- & 8 s (set)" in written
    assert r"blind & perception & 2 & v & ab\_12" in written
    assert r"Say 100\%.\par" in written and "\\input" not in written


def test_a_study_of_only_a_leak_check_has_a_report(tmp_path):
    report = report_of(tmp_path, rows("vlm", [0, 1, 1], track="perception", kind="baseline", setting="no-video"))
    assert "66.7" in report.save().read_text()


def test_methods_names_the_source_of_each_studys_items_as_text(tmp_path):
    studies = {"a": {"perception": "Video-MME"}, "b": {"perception": "the manifest 5%_\\x.csv"}, "older": {}}
    for name, sources in studies.items():
        report_of(tmp_path / name, rows(name, [1, 0]))
        run = {"sources": sources, "judges": [{"track": "perception", "method": "blind"}]}
        (tmp_path / name / "run.json").write_text(json.dumps(run))
    named = r"Video-{}MME and the manifest 5\%\_\textbackslash{}x.csv and a suite that was not recorded"
    assert f"The perception items come from {named}." in methods(Report(tmp_path / name for name in studies).sources)


def test_clips_that_differ_get_a_range_from_their_own_rows_with_how_many_were_measured(tmp_path):
    forms = [("x", 640, 360, 5, 24), ("y", 512, 512, 8.1, 16), ("z", 1280, 720, 4, 29.97)]
    measured = [dict(zip(("clip_hash", "width", "height", "seconds", "fps"), form, strict=True)) for form in forms]
    (tmp_path / "run.json").write_text(json.dumps({"measured": measured}))
    varied = rows("a", [1] * 4, clip_hash=list("xyzw"), has_audio=[1, 0, 0, 0])
    alike = rows("a", [1], track="procedure", clip_hash="y", has_audio=1)
    report = report_of(tmp_path, varied, varied.assign(method="paper"), alike)
    ranges = ["3 sizes, 640×360 to 1280×720", "4–8.1 s, some with audio", "16–29.97 fps", "4 of 5"]
    assert list(values(tables(report, "models")["models"], "a").values())[2:6] == ranges
    written = methods(report.sources)
    assert "16--29.97 fps & 3 of 4" in written and r"a & 512$\times$512 & 8.1 s, audio & 16 fps & all" in written


def test_a_figure_is_drawn_again_once_its_results_or_style_change_and_only_then(tmp_path, monkeypatch):
    def saved_figure(report):
        report.save()
        return (tmp_path / "figures" / "procedure.png").read_bytes()

    def pixels(png):
        return Image.open(BytesIO(png)).tobytes()

    report = report_of(tmp_path, rows("m", [1, 1], track="procedure"))
    first = saved_figure(report)
    with monkeypatch.context() as patch:
        patch.delattr(matplotlib.figure.Figure, "savefig")
        assert saved_figure(Report(tmp_path)) == first
    with matplotlib.rc_context({"axes.prop_cycle": matplotlib.cycler(color=["red"])}):
        assert bytes([255, 0, 0, 255]) * 4 in pixels(saved_figure(report))
    assert pixels(saved_figure(report)) == pixels(first)
    assert pixels(saved_figure(report_of(tmp_path, rows("m", [1, 1, 1], track="procedure")))) != pixels(first)


def test_models_on_one_spot_of_the_gap_plot_get_names_apart_and_the_same_each_time():
    tracks = [{}, {"track": "prediction", "method": "motion"}]
    results = pd.concat([rows(f"model-{number}", [0] * 9, **track) for number in range(4) for track in tracks])
    first, second = (
        [text.get_window_extent() for text in kit.plot_gap(results, matplotlib.figure.Figure).texts] for _ in range(2)
    )
    assert [box.count_overlaps(first) for box in first] == [1] * 4
    assert [box.bounds for box in first] == [box.bounds for box in second]


def test_a_variant_that_moves_only_a_leak_check_is_not_said_to_move_the_model(tmp_path):
    parts = [
        rows("m", [float(variant == "hinted" and setting == "blank")] * 40, variant=variant, setting=setting)
        for variant in ("plain", "hinted")
        for setting in ("", "blank")
    ]
    assert "hinted on m (blank picture) in perception (+100 points)" in repr(report_of(tmp_path, *parts))


def test_a_variant_named_like_a_table_takes_no_other_tables_file(tmp_path):
    parts = [rows("m", [0.0, 1.0] * 20, variant=variant, duration="short") for variant in ("plain", "duration")]
    report = report_of(tmp_path, *parts)
    report.save()
    names = [part.name for name in SECTIONS for part in report.section(name).parts if isinstance(part, Table)]
    assert names.count("perception-duration") == 2
    assert len(list((report.out / "tables").glob("*.tex"))) == len(names)


def test_a_saved_report_follows_every_input_and_mends_its_files(tmp_path, undrawn):
    def is_written(**options):
        before = file_version(page := tmp_path / "report.html")
        Report(tmp_path, **options).save()
        return file_version(page) != before

    report = report_of(tmp_path, rows("m", [1, 0]))
    report.results["score"] = 1.0
    report.save()
    assert "50.0" in (tmp_path / "leaderboards.txt").read_text() and not is_written()
    changes = {
        "run.json": '{"study": "renamed"}',
        "labels.csv": "model,item,label\nm,0,no",
        "clips.html": "",
        "tables/perception.csv": "spoiled",
        "methods.tex": "",
    }
    for name, content in changes.items():
        (tmp_path / name).write_text(content)
        assert is_written() and not is_written(), name
    (tmp_path / "figures" / "perception.png").unlink()
    assert is_written() and (tmp_path / "figures" / "perception.png").exists()
    assert is_written(published=True)


def test_one_rater_does_not_outvote_two(tmp_path, undrawn):
    labels = [f"m,{item},{label},{rater}" for item in range(10) for rater, label in zip("abc", "110", strict=True)]
    (tmp_path / "labels.csv").write_text("\n".join(["model,item,label,rater", *labels]))
    report = report_of(tmp_path, rows("m", [1.0] * 10, track="procedure", method="rules"))
    table = tables(report, "humans")["procedure-alignment"]
    assert values(table, "Labels not drawn at random")["Agreement"] == "100.0"


def checkpoints(scores_by_step, **columns):
    return [rows(f"m{step}", scores, series="s", step=step, **columns) for step, scores in scores_by_step.items()]


def test_a_checkpoint_without_scores_hides_no_gain(tmp_path):
    scores = {0: [np.nan] * 30, 10: [0] * 30, 20: [1] * 30, 25: [np.nan] * 30, 30: [1] * 30, 40: [np.nan] * 30}
    found = repr(report_of(tmp_path, *checkpoints(scores)))
    assert "s gains 100.0 points from step 10 to step 30, and the gain is real from step 20 on." in found


def test_the_learning_table_keeps_fractional_steps_and_a_task_named_like_a_level(tmp_path):
    scores = {0.5: [0] * 40, 1.5: [1, 0] * 20, 2.5: [1, 0] * 20}
    report = report_of(tmp_path, *checkpoints(scores, task=["1", "2"] * 20, level=["2", "1"] * 20))
    table = tables(report, "learning")["perception-learning"]
    gains = {"Step 0.5": "0.0", "Step 1.5": "100.0", "Step 2.5": "100.0", "Gain is real from": "1.5"}
    assert values(table, "Task 1") == values(table, "Level 2") == gains
    assert values(table, "Level 1")["Step 2.5"] == "0.0"


def test_combined_studies_keep_models_that_begin_with_different_variants(tmp_path):
    report_of(tmp_path / "plain", rows("a", [1, 0] * 15))
    report_of(tmp_path / "sweep", rows("b", [0] * 30, variant="base"), rows("b", [1] * 30, variant="cot"))
    report = Report([tmp_path / "plain", tmp_path / "sweep"])
    assert "In perception with the variant base, the generator b scores 0.0%" in repr(report)
    assert "cot on b in perception (+100 points)" in repr(report)
    assert set(tables(report, "variants")) == {"variants", "perception-cot"}


def test_findings_name_their_judge_where_two_disagree(tmp_path):
    parts = [
        rows("a", [score] * 30, method=method, variant=variant)
        for method, scores in (("blind", (0, 1)), ("paper", (1, 0)))
        for variant, score in zip(("base", "v"), scores, strict=True)
    ]
    found = repr(report_of(tmp_path, *parts))
    assert "v on a in perception under blind (+100 points), v on a in perception under paper (-100 points)" in found
    futures = [
        rows(model, [score] * 30, track="prediction", method=method)
        for method, own in (("motion", 1), ("paper", 0))
        for model, score in (("a", own), ("control/oracle", 1), ("control/frozen", 0))
    ]
    found = repr(report_of(tmp_path, rows("a", [0, 1] * 15), *futures))
    assert "Renders better than it answers: a (by 50 points). That is for prediction under motion." in found


def test_no_variant_makes_a_difference_under_a_broken_judge(tmp_path):
    parts = [
        rows(model, [score] * 30, variant=variant)
        for variant, own in (("base", 1), ("v", 0))
        for model, score in (("a", own), ("control/oracle", 1), ("control/frozen", 1))
    ]
    report = report_of(tmp_path, *parts)
    assert (repr(report).count("is broken"), "real difference" in repr(report)) == (1, False)
    assert "variants" not in tables(report, "variants")


def test_the_printed_leaderboard_says_what_a_rank_rests_on(tmp_path):
    scores = {"a": [1] * 60 + [0] * 40, "b": [0] * 30 + [1] * 70, "c": [0] * 60 + [np.nan] * 40}
    printed = report_of(tmp_path, *(rows(*each) for each in scores.items())).headline()
    assert re.search(r"a +60.0 .* rank 1, by 100.0 on 60 shared items\n +b +70.0 .* rank 2, by 50.0 on 60", printed)
    unread = report_of(tmp_path, rows("a", [1] * 30), rows("b", [0] * 30, cause="no answer could be read"))
    assert unread.headline().count("unranked: too many unread answers to tell") == 2
    assert "No ranks: too many unread answers" in tables(unread, "perception")["perception"].caption


def test_methods_give_each_variants_prompt_and_each_models_number_of_clips(lab, tmp_path):
    variants = {"base": {}, "terse": {"prompts": {"prediction_last_frame": "Carry on: $description"}}}
    (lab.folder / "own.py").write_text("def make(image, prompt, seed):\n    return [image] * 4")
    lab.events(1, models=[{"name": "own", "function": "own:make"}], variants=variants).run()
    text = methods(Report(lab.results_folder).sources)
    assert text.count("paragraph{Prompt") == 2
    assert re.search(r"in the variant terse.*\nCarry on", text)
    tries = [rows(model, [1] * 3, repeat=repeat) for model, count in (("a", 4), ("b", 2)) for repeat in range(count)]
    tries.append(rows("control/frozen", [0] * 3))
    assert re.search(r"with 2(–|--)4 clips of each", methods(report_of(tmp_path / "uneven", *tries).sources))


def both_tracks(model, asked, rendered, **columns):
    scores = {model: rendered, "control/oracle": 1, "control/frozen": 0}
    futures = [
        rows(name, [score] * 30, track="prediction", method="paper", **columns) for name, score in scores.items()
    ]
    return [rows(model, [asked] * 30, **columns), *futures]


def test_each_variant_that_a_study_begins_with_has_its_own_gap(tmp_path):
    report_of(tmp_path / "one", *both_tracks("a", 0, 0, variant="base"), *both_tracks("a", 1, 1, variant="cot"))
    report_of(tmp_path / "two", *both_tracks("b", 0, 1, variant="cot"))
    report = Report([tmp_path / "one", tmp_path / "two"])
    assert set(tables(report, "gap")) == {"gap", "gap-perception-cot-prediction-cot"}
    assert "than it answers: b (by 100 points). That is for perception with the variant cot and" in repr(report)
    assert "cot on a in perception (+100 points)" in repr(report)


def test_a_combined_report_keeps_baselines_whose_variant_no_generator_has(tmp_path):
    report_of(tmp_path / "one", rows("a", [1, 0] * 15))
    report_of(
        tmp_path / "two", rows("vlm", [1] * 30, kind="baseline", method="choice", setting="native", variant="base")
    )
    assert re.search(r"vlm \(A\) +baseline +100.0", Report([tmp_path / "one", tmp_path / "two"]).headline())
