"""The manual's examples run, and its names exist. Examples that read the demo's results get simulated ones."""

import pkgutil
import re
import shlex
from pathlib import Path

import pytest
import typer
import yaml

from kit import cli, load_items
from kit.models.base import Model
from kit.models.entries import catalog
from kit.runner.study import Settings, load_study
from kit.suites import Suite
from tests.analysis.conftest import write_study
from tests.lab import Lab, moving_square

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page, text in PAGES.items()
        for number, block in enumerate(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))
    ]


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    write_study(folder / "outputs" / "demo", items=24)
    return folder


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples(code, workplace, monkeypatch, capsys):
    monkeypatch.chdir(workplace)
    exec(code, {})
    assert capsys.readouterr().out or "assert" in code


@pytest.mark.parametrize("text", blocks("yaml"))
def test_study_examples(text, tmp_path):
    written = {"suites": {"perception": "builtin"}} | yaml.safe_load(text)
    assert len(load_study(Lab(tmp_path).write(**written).path).models) == len(written["models"])


@pytest.mark.parametrize("text", [block for block in blocks("csv") if block.id.startswith("studies")])
def test_manifest_examples(text, tmp_path):
    moving_square(tmp_path / re.search(r"videos/\w+.mp4", text)[0], seconds=4)
    (tmp_path / "items.csv").write_text(text)
    assert len(load_items(tmp_path / "items.csv", "perception" if "question" in text else "prediction")) == 1


def test_commands_parse():
    commands = typer.main.get_command(cli.app).commands
    lines = re.findall(r"^kit (.*)", "\n".join(PAGES.values()), re.MULTILINE)
    assert lines
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        assert (ROOT / commands[name].make_context(name, arguments).params["study"]).is_file()


def test_the_readme_scores_a_folder_of_clips(tmp_path):
    lab = Lab(tmp_path, "mine")
    lab.path.write_text(blocks("yaml")[0].values[0].replace("builtin", "{path: builtin, count: 2}"))
    assert lab.command("conditions").returncode == 0
    for image in lab.results_folder.glob("conditions/*/*.png"):
        moving_square(tmp_path / "clips/mine" / image.parent.name / f"{image.stem}.mp4")
    assert lab.run(models=["mine"]).query("model == 'mine'").status.tolist() == ["scored"] * 4


def test_names_and_links_exist():
    for page, text in PAGES.items():
        for name in re.findall(r"`(kit(?:\.\w+)+)`", text):
            assert callable(pkgutil.resolve_name(name))
        for target, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^#)"]*)#?([\w-]*)', text):
            path = page.parent / target if target else page
            assert path.is_file()
            headings = re.findall(r"^#+ (.*)", PAGES.get(path, ""), re.MULTILINE)
            assert anchor in ["", *(re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in headings)]


def test_every_setting_is_documented():
    studies, models = PAGES[ROOT / "docs/studies.md"], PAGES[ROOT / "docs/models.md"]
    assert [name for name in [*Settings.model_fields, *Suite.model_fields] if f"`{name}`" not in studies] == []
    assert [name for name in Model.model_fields if f"`{name}`" not in models] == []
    assert [name for name, entry in catalog().items() if "retired" not in entry and name not in models] == []
