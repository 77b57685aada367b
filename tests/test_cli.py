"""The command and the notebooks, as users run them."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import papermill
import pytest
from typer.testing import CliRunner

from kit import cli, load_results, summarize
from kit.analysis.report import Report
from kit.runner import notebooks
from kit.runner.cases import Selection
from kit.run.pipeline import Pipeline
from kit.runner.study import load_study
from kit.widgets.denoising import Denoising
from tests.lab import FLASH, KIT, OMNI
from tests.models import tiny

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))


def execute(name, target, parameters):
    return notebooks.execute([notebooks.Job(name, target, parameters)])


def test_real_footage_through_real_models(shared, tmp_path):
    study = shared / "real-study" / "study.yaml"
    run = subprocess.run([*KIT, "run", study, "--outputs", tmp_path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "report.html" in run.stdout
    results = load_results(tmp_path / "study")
    means = summarize(results).set_index(["track", "model"])["mean"]
    assert set(results.status) == {"scored"}
    assert (means["perception", "control/oracle"], means["perception", "control/frozen"]) == (1, 0)
    assert means["prediction", "control/oracle"] >= 0.6
    assert means["prediction", "control/frozen"] <= 0.1
    talker = results.query("model == 'control/talker' and track == 'perception'")
    assert ((talker.said == talker.answer) & (talker.shown != talker.answer) & (talker.shown != "")).all()
    assert (results.query("kind == 'baseline'").reason != "").all()
    assert len(list(tmp_path.glob("study/notebooks/*.ipynb"))) == 4 * 4 + 3 * 2 + 1
    assert (tmp_path / "study/figures/gap.png").is_file()
    assert {step.state for step in Pipeline(load_study(study), tmp_path, Selection()).plan()} == {"stored"}


def test_exit_statuses_and_release(lab, service):
    bad = lab.events(1, models=["veo"]).command("run")
    assert (bad.returncode, "Traceback" in bad.stderr, "veo-3.1" in bad.stderr) == (2, False, True)
    service.faults["submit"].append("drop")
    unconfirmed = lab.write(models=[OMNI]).command("run")
    assert (unconfirmed.returncode, "kit release" in unconfirmed.stderr) == (1, True)
    assert "Released 1" in lab.command("release").stdout
    assert lab.write(budget_usd=1).command("run").returncode == 1
    assert lab.write(budget_usd=2).command("run").returncode == 0


def test_plan_prices_1500_veo_clips_with_no_key(lab):
    lab.events(1500, models=["veo-3.1"], budget_usd=32)
    printed = CliRunner().invoke(cli.app, ["plan", str(lab.path), "--outputs", str(lab.outputs)]).output
    assert re.search(r"veo-3.1 +generate +0 +1500 +0 +\$4,800.00", printed)
    assert "covers 10 more items" in printed
    assert re.search(r"1,500 independent groups .* can detect a difference of \d points", printed)


def test_conditions_come_before_the_folder_has_clips(lab):
    assert lab.events(2, models=[{"name": "mine", "folder": "clips"}]).command("conditions").returncode == 0
    assert sorted(file.name for file in lab.results_folder.glob("conditions/prediction/*")) == [
        "e0.png",
        "e0.txt",
        "e1.png",
        "e1.txt",
    ]


def test_init_overwrites_nothing_and_models_lists_retirements(tmp_path):
    (tmp_path / "params").mkdir()
    (tmp_path / "params" / "demo.yaml").write_text("mine")
    CliRunner().invoke(cli.app, ["init", str(tmp_path)])
    assert (tmp_path / "params" / "demo.yaml").read_text() == "mine"
    assert len(list(tmp_path.glob("notebooks/*.ipynb"))) == len(NOTEBOOKS)
    assert re.search("sora-2 .*retired 2026-09-24", CliRunner().invoke(cli.app, ["models"]).output)


def test_the_command_imports_nothing_heavy():
    code = "import sys, kit, kit.cli; print({'numpy', 'pandas', 'av', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_share_an_outline_and_read_every_parameter(path):
    cells = nbformat.read(path, 4).cells
    code = [cell for cell in cells if cell.cell_type == "code"]
    headings = [cell.source.split("\n")[0] for cell in cells if cell.cell_type == "markdown"]
    assert (headings[0][:2], headings[1], headings[-1]) == ("# ", "## Settings", "## Where next")
    assert not any(cell.outputs for cell in code)
    assert code[0].metadata.tags == ["parameters"]
    parameters = papermill.inspect_notebook(path)
    assert {"study", "outputs"} <= set(parameters)
    assert all(re.search(rf"\b{name}\b", "\n".join(cell.source for cell in code[1:])) for name in parameters)


@pytest.mark.parametrize("track", ["perception", "prediction", "procedure"])
def test_each_parameter_has_an_effect(track, lab, service, monkeypatch):
    # A registered kernel that cannot start: the kit must use its own interpreter.
    (kernel := lab.folder / "jupyter/kernels/python3").mkdir(parents=True)
    (kernel / "kernel.json").write_text('{"argv": ["false"], "display_name": "x", "language": "python"}')
    monkeypatch.setenv("JUPYTER_PATH", str(lab.folder / "jupyter"))
    models = ["control/oracle", "control/frozen"]
    if track == "procedure":
        lab.write(suites={track: {"path": "builtin", "count": 6}}, judges={track: "rules"}, models=models)
    else:
        (lab.questions if track == "perception" else lab.events)(4, models=models)
    domain = "structured_puzzles" if track == "procedure" else "Y"
    given = {
        "study": str(lab.path),
        "outputs": str(lab.outputs),
        "model": "control/frozen",
        "domain": domain,
        "limit": 1,
    }
    assert execute(track, lab.folder / "out.ipynb", given | {"stored_only": True}) == {}
    assert not (lab.outputs / "store" / "clips").exists()
    assert execute(track, lab.folder / "out.ipynb", given) == {}
    results = load_results(lab.results_folder)
    assert results.query("status == 'scored'")[["model", "domain"]].to_numpy().tolist() == [["control/frozen", domain]]
    assert len(results) in (8, 12)
    assert "data:image/jpeg" in (lab.folder / "out.ipynb").read_text()


def test_the_budget_holds_in_a_notebook(lab, service):
    lab.events(4, models=[OMNI], budget_usd=1.2)
    assert execute("prediction", lab.folder / "out.ipynb", {"study": str(lab.path), "outputs": str(lab.outputs)}) == {}
    assert len(service.jobs) == 2
    assert "The budget does not cover" in (lab.folder / "out.ipynb").read_text()


def test_an_audit_from_the_notebook_reaches_later_reports(lab):
    lab.events(1, models=["control/frozen"])
    given = {"study": str(lab.path), "outputs": str(lab.outputs), "items": 1, "stored_only": False}
    assert execute("audit", lab.folder / "out.ipynb", given) == {}
    lab.run()
    assert "probe/zoom" in Report(lab.results_folder).section("audit")._repr_html_()


def test_denoising_from_one_generation_to_the_plot(lab, service):
    model = {"name": "tiny", **tiny.build("wan-14b", lab.folder / "weights")}
    lab.write(
        suites={"procedure": {"path": "builtin", "count": 2}},
        models=[model],
        judges={"procedure": {"model": FLASH}},
        budget_usd=1,
    )
    for stored_only in (False, True):
        analysis = Denoising(str(lab.path), None, 2, [1, 2], str(lab.outputs), stored_only)
        assert "step 2" in analysis.trace().markup
        assert "2 of 2 pairs" in analysis.label().markup
        assert "<img" in analysis.plot().markup
    assert analysis.rates().set_index("label")["mean"].to_dict() == {
        "unrecognisable": 0, "stable": 0, "correct to wrong": 0, "wrong to correct": 1, "wrong to another wrong": 0,
    }  # fmt: skip
    assert len(service.calls["read"]) == 2
    assert {step.state for step in lab.steps() if step.stage == "generate"} == {"stored"}
