"""The command and the notebooks, as users run them."""

import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import pytest
from typer.testing import CliRunner

from kit import load_results, summarize
from kit.common.files import file_version
from kit.runner import cli, kernel, notebooks
from tests.lab import FLASH, KIT, OMNI, Lab
from tests.models import tiny

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))


def execute(name, target, parameters):
    return kernel.execute([notebooks.Job(NOTEBOOKS[0].with_name(f"{name}.ipynb"), target, parameters)])


def test_real_footage_through_real_models(shared, tmp_path):
    study = shared / "real-study" / "study.yaml"
    run = subprocess.run([*KIT, "run", study, "--outputs", tmp_path, "--limit", "1"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "report.html" in run.stdout
    results = load_results(tmp_path / "study").query("status != 'missing'")
    means = summarize(results).set_index(["track", "model"])["mean"]
    assert list(results.status) == ["scored"] * (4 + 3)  # the baseline predicts nothing
    assert (means["perception", "control/oracle"], means["perception", "control/frozen"]) == (1, 0)
    assert means["prediction", "control/oracle"] >= 0.9
    assert means["prediction", "control/frozen"] <= 0.1
    talker = results.query("model == 'control/talker' and track == 'perception'")
    assert ((talker.said == talker.answer) & (talker.shown != talker.answer) & (talker.shown != "")).all()
    assert (results.query("kind == 'baseline'").reason != "").all()
    assert len(list(tmp_path.glob("study/notebooks/*.ipynb"))) == len(results) + 1
    assert (tmp_path / "study/figures/gap.png").is_file()
    lab = Lab(study.parent)
    lab.outputs = tmp_path
    assert lab.plan("--limit", "1").query("left + held > 0").empty


def test_exit_statuses_and_release(lab, service):
    for name in ("report", "prediction"):  # empty notebooks, which take no time
        nbformat.write(
            nbformat.v4.new_notebook(metadata={"language_info": {"name": "python"}}), lab.folder / f"{name}.ipynb"
        )
    bad = lab.events(1, models=["veo"], notebooks=".").command("run")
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
    code = "import sys, kit, kit.runner.cli; print({'numpy', 'pandas', 'av', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_run_with_everything_stored_loads_neither_opencv_nor_torch(tmp_path):
    lab = Lab(tmp_path).events(1, models=["control/frozen"])
    assert lab.run().score.notna().all()
    code = "import sys, kit; kit.run(*sys.argv[1:]); print({'cv2', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, lab.path, lab.outputs], text=True).strip() == "set()"


def test_the_command_does_not_end_on_tritons_list_of_objects_left_alive():
    pytest.importorskip("triton")  # transformers imports it
    done = subprocess.run([*KIT[:2], f"import triton; {KIT[2]}", "run", "no.yaml"], capture_output=True, text=True)
    assert ["no.yaml" in line for line in done.stderr.splitlines()] == [True]


def test_showing_progress_starts_no_process_for_a_kernel_to_wait_for():
    code = (
        "import psutil; from kit.common.notices import notify, with_progress; "
        "notify(''); list(with_progress('', [1])); print(psutil.Process().children())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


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
    (spec := lab.folder / "jupyter/kernels/python3").mkdir(parents=True)
    (spec / "kernel.json").write_text('{"argv": ["false"], "display_name": "x", "language": "python"}')
    monkeypatch.setenv("JUPYTER_PATH", str(lab.folder / "jupyter"))
    models = ["control/oracle", "control/frozen"]
    if track == "procedure":
        lab.write(suites={track: {"path": "builtin", "count": 6}}, judges={track: "rules"}, models=models)
    else:
        (lab.questions if track == "perception" else lab.events)(4, models=models)
    lab.write(variants={"paper": {}, "other": {"grid": [2, 2]} if track == "perception" else {}})
    domain = "structured_puzzles" if track == "procedure" else "Y"
    given = {
        "study": str(lab.path),
        "outputs": str(lab.outputs),
        "model": "control/frozen",
        "domain": domain,
        "limit": 1,
        "variant": "other",
    }
    assert "no scored" in str(execute(track, lab.folder / "out.ipynb", given | {"stored_only": True}))
    assert not (lab.outputs / "store" / "clips").exists()
    assert execute(track, lab.folder / "out.ipynb", given) == {}
    results = load_results(lab.results_folder)
    assert results.query("status == 'scored'").query("variant == 'other'")[["model", "domain"]].to_numpy().tolist() == [
        ["control/frozen", domain]
    ]
    assert len(results) in (16, 24)
    assert "variant other" in str(nbformat.read(lab.folder / "out.ipynb", 4))
    assert all(
        part in (lab.folder / "out.ipynb").read_text() for part in ("data:image/jpeg", "data:video/mp4", "image/png")
    )


def test_the_budget_holds_in_a_notebook(lab, service):
    lab.events(4, models=[OMNI], budget_usd=1.2)
    assert execute("prediction", lab.folder / "out.ipynb", {"study": str(lab.path), "outputs": str(lab.outputs)}) == {}
    assert len(service.jobs) == 2
    assert "The budget does not cover" in (lab.folder / "out.ipynb").read_text()


@pytest.mark.parametrize("fault", [500, (401, "bad key")])
def test_a_notebook_whose_service_fails_fails_with_the_message_alone(lab, service, fault):
    service.chaos = lambda route: fault
    lab.events(2, models=["control/frozen", OMNI])
    problems = execute("prediction", lab.folder / "out.ipynb", {"study": str(lab.path), "outputs": str(lab.outputs)})
    assert "gemini-omni" in str(problems)
    cells = nbformat.read(lab.folder / "out.ipynb", 4).cells
    assert {len(out.traceback) for cell in cells for out in cell.get("outputs", []) if "traceback" in out} == {1}


def test_a_first_item_that_fails_does_not_stop_a_notebook(lab, service):
    service.faults["submit"].append("filtered")
    lab.events(3, models=[OMNI])
    assert execute("prediction", lab.folder / "out.ipynb", {"study": str(lab.path), "outputs": str(lab.outputs)}) == {}
    assert sorted(load_results(lab.results_folder).status) == ["refused", "scored", "scored"]


def test_one_items_error_fails_the_notebook_after_its_table_and_names_the_line(lab):
    (lab.folder / "half.py").write_text(
        "def make(image, prompt, seed):\n    assert 'Scene 0' in prompt\n    return [image] * 2"
    )
    lab.events(2, models=[{"name": "mine", "function": "half:make"}])
    problems = execute("prediction", lab.folder / "out.ipynb", {"study": str(lab.path), "outputs": str(lab.outputs)})
    assert "half.py, line 2" in str(problems) and "image/png" in (lab.folder / "out.ipynb").read_text()


def test_a_study_runs_the_users_own_notebooks_whatever_they_were_saved_with(lab):
    cli.init(lab.folder)
    for name, old, new in [
        ("report", "others = []", "others = ['gone.yaml']"),
        ("prediction", "import kit", "import kit; print('my' + ' own')"),
    ]:
        path = lab.folder / "notebooks" / f"{name}.ipynb"
        path.write_text(path.read_text().replace(old, new))
    done = lab.events(1, models=["control/frozen"], notebooks="notebooks").command("run")
    assert done.returncode == 0, done.stderr
    assert "control/frozen" in Path(re.search(r"Report: +(.*)", done.stdout)[1]).read_text()
    assert "my own" in next(lab.results_folder.glob("notebooks/prediction_*")).read_text()


def test_the_audit_notebook_says_when_there_is_no_audit_and_then_makes_one(lab):
    lab.events(1, models=["control/frozen"])
    given, source = {"study": str(lab.path), "outputs": str(lab.outputs)}, NOTEBOOKS[0].with_name("audit.ipynb")
    settings = [{}, {"items": 0, "stored_only": False}, {"items": 1, "stored_only": False}]
    jobs = [notebooks.Job(source, lab.folder / f"{number}.ipynb", given | more) for number, more in enumerate(settings)]
    assert kernel.execute(jobs) == {}
    printed = [
        "".join(out.get("text", "") for cell in nbformat.read(job.target, 4).cells for out in cell.get("outputs", []))
        for job in jobs
    ]
    assert ["no audit yet" in text for text in printed] == [True, True, False]
    assert re.search(r"(\d\d) of \1 scripted clips", printed[2])


def test_the_denoising_notebook_goes_from_one_generation_to_the_plot(lab, service):
    model = {"name": "tiny", **tiny.build("wan-14b", lab.folder / "weights")}
    lab.write(
        suites={"procedure": {"path": "builtin", "count": 2}},
        models=[model],
        judges={"procedure": {"model": FLASH}},
        budget_usd=1,
    )
    given = {"study": str(lab.path), "outputs": str(lab.outputs), "steps": [1, 2]}
    jobs = [
        notebooks.Job(
            NOTEBOOKS[0].with_name("denoising.ipynb"), lab.folder / "out.ipynb", given | {"stored_only": only}
        )
        for only in (False, True)
    ]
    assert kernel.execute(jobs[:1]) == {}
    saved = file_version(lab.results_folder / "denoising" / "tiny-labels.csv")
    assert kernel.execute(jobs[1:]) == {}
    assert file_version(lab.results_folder / "denoising" / "tiny-labels.csv") == saved
    assert all(part in (lab.folder / "out.ipynb").read_text() for part in ("Step 2", "data:video/mp4", "image/png"))
    rates = pd.read_csv(lab.results_folder / "denoising" / "tiny-rates.csv").set_index("label")
    assert (rates["mean"].idxmax(), rates["mean"].sum(), set(rates.n)) == ("wrong to correct", 1, {2})
    assert len(service.calls["read"]) == 2
    assert lab.plan().query("stage == 'generate' and (left + held > 0)").empty


def test_ctrl_c_stops_the_notebooks_and_keeps_the_report(lab):
    lab.events(1, models=["control/frozen"], variants={f"v{n}": {"strip_frames": n} for n in range(2, 14)})
    process = subprocess.Popen(
        [*KIT, "run", lab.path, "--outputs", lab.outputs],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),  # background jobs ignore it
    )
    while process.poll() is None and not list(lab.results_folder.glob("notebooks/prediction*")):
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert b"Interrupted" in process.communicate(timeout=200)[1] and process.returncode == 1
    assert (lab.results_folder / "report.html").exists()
    assert len(list(lab.results_folder.glob("notebooks/prediction*"))) < 12
