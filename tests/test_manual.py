"""The manual's examples print what it says that they print, and its names and links exist.

A page is followed from the top, as a reader would. Examples that read the demo's results get simulated ones.
"""

import inspect
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer
import yaml

import kit
from kit.models.backends import BACKENDS
from kit.models.entries import catalog
from kit.runner import cli
from kit.runner.study import StudyFile, load_study
from kit.suites.suite import Suite
from kit.variants import Variant
from tests.analysis.conftest import write_study
from tests.lab import KIT, Lab, moving_square

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# A file's name in the paragraph before a block, the block, and what it prints.
BLOCK = r"(?:(?:Save this as|This one,) `([\w.]+)`[^`]*(?:`\w+`[^`]*)?)?```(\w+)\n(.*?)```(?:\n\n```text\n(.*?)```)?"


def blocks(page, language=None):
    return [block for block in re.findall(BLOCK, PAGES[page], re.DOTALL) if language in (None, block[1])]


def page_of(name):
    return PAGES[ROOT / "docs" / f"{name}.md"]


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """With the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    cli.init(tmp_path)
    moving_square(tmp_path / "cups.mp4", seconds=4)
    maze = cv2.polylines(
        np.zeros((240, 320, 3), np.uint8), [np.array([(60, 60), (260, 60), (260, 180)])], False, (255,) * 3, 50
    )
    cv2.imwrite(
        "maze.png", cv2.circle(cv2.circle(maze, (60, 60), 16, (0, 180, 0), -1), (260, 180), 16, (0, 0, 220), -1)
    )
    (tmp_path / "tasks.csv").write_text(blocks(ROOT / "docs/data.md", "csv")[2][2])
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/2000.safetensors").touch()
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.stem)
def test_examples(page, workplace, capsys):
    write_study(workplace / "outputs" / "demo", items=24)
    names = {}
    for file, language, code, printed in blocks(page):
        capsys.readouterr()
        if file:
            (workplace / file).write_text(code)
        if language == "python":
            exec(code, names)
            assert [line.rstrip() for line in capsys.readouterr().out.splitlines()] == printed.splitlines()
        elif language == "yaml":
            written = {"suites": {"perception": "builtin"}} | yaml.safe_load(code)
            assert len(load_study(Lab(workplace).write(**written).path).models) == len(written["models"])
        elif code.startswith("kit conditions"):
            subprocess.run([*KIT, *shlex.split(code)[1:]], check=True)
        elif code.startswith("papermill"):
            subprocess.run([sys.executable, "-m", *shlex.split(code)], check=True)
            assert set(kit.load_results("outputs/sweep").query("status == 'scored'").variant) == {"sixteen"}


def test_manifest_examples(workplace):
    manifests = blocks(ROOT / "docs/data.md", "csv")
    for track, (_, _, text, _) in zip(("perception", "prediction", "procedure"), manifests, strict=True):
        (workplace / "items.csv").write_text(text)
        [item] = kit.load_items("items.csv", track)
    still = kit.generate("control/frozen", kit.make_condition(item))
    assert kit.judge(still, item, "rules").columns["cause"] == "made little or no progress"


def test_commands_parse():
    commands = typer.main.get_command(cli.app).commands
    lines = re.findall(r"^kit (.*)", "\n".join(PAGES.values()), re.MULTILINE)
    saved = {file for page in PAGES for file, *_ in blocks(page)}
    assert lines
    for name, *arguments in (shlex.split(line, comments=True) for line in lines):
        study = commands[name].make_context(name, arguments).params.get("study")
        assert not study or (ROOT / study).is_file() or str(study) in saved


def test_the_readme_scores_a_folder_of_clips(tmp_path):
    lab = Lab(tmp_path, "mine")
    lab.path.write_text(blocks(ROOT / "README.md", "yaml")[0][2].replace("builtin", "{path: builtin, count: 2}"))
    assert lab.command("conditions").returncode == 0
    for image in lab.results_folder.glob("conditions/*/*.png"):
        moving_square(tmp_path / "clips/mine" / image.parent.name / f"{image.stem}.mp4")
    assert lab.run(models=["mine"]).query("model == 'mine'").status.tolist() == ["scored"] * 4


def test_names_and_links_exist():
    for page, text in PAGES.items():
        for name in re.findall(r"`(kit(?:\.\w+)+)[`(]", text):
            assert callable(pkgutil.resolve_name(name))
        for target, anchor in re.findall(r'(?:\]\(|src=")(?!http)([^#)"]*)#?([\w-]*)', text):
            path = page.parent / target if target else page
            assert path.is_file()
            headings = re.findall(r"^#+ (.*)", PAGES.get(path, ""), re.MULTILINE)
            assert anchor in ["", *(re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in headings)]
    for source in [*ROOT.glob("kit/**/*.py"), *ROOT.glob("params/*.yaml")]:
        assert all((ROOT / name).is_file() for name in re.findall(r"docs/\w+\.md", source.read_text("utf-8")))


def test_a_notebook_can_show_every_public_signature():
    """That evaluates the annotations, so each must name something that is imported."""
    public = [each for name in kit.__all__ if callable(each := getattr(kit, name)) and each is not kit.KitError]
    assert len([inspect.signature(each) for each in public]) > 20


def test_every_setting_and_function_is_documented():
    documented = {
        "studies": [*StudyFile.model_fields, *Suite.model_fields, *Variant.model_fields.keys() - {"name"}],
        "models": {name for each in BACKENDS.values() for name, field in each.model_fields.items() if not field.exclude}
        | {name for name, entry in catalog().items() if "retired" not in entry},
        "reference": kit.__all__,
    }
    for page, names in documented.items():
        assert [name for name in names if not re.search(rf"`{re.escape(name)}[`(]", page_of(page))] == []
