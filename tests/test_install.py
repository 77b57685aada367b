"""An installed kit runs a study outside the checkout. Its dependencies are this environment's."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from kit import load_results

ROOT = Path(__file__).parent.parent


def test_a_wheel_holds_all_that_a_study_needs(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True)
    shipped = {path.relative_to(tmp_path / "site") for path in (tmp_path / "site/kit").rglob("*")}
    own = {path.relative_to(ROOT) for path in (ROOT / "kit").rglob("[!.]*.*") if path.suffix != ".pyc"}
    assert own <= shipped

    def kit(*arguments, folder):
        command = [sys.executable, shutil.which("kit", path=tmp_path / "site/bin"), *arguments]
        subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}, check=True)

    kit("init", "work", folder=tmp_path)
    study = tmp_path / "work/params/my-model.yaml"
    study.write_text(study.read_text().replace(": builtin", ": {path: builtin, count: 1}"))
    kit("run", "params/my-model.yaml", "--model", "drift-example", folder=tmp_path / "work")
    results = load_results(tmp_path / "work/outputs/my-model").query("model == 'drift-example'")
    assert results.status.tolist() == ["scored"] * 3
    assert "drift-example" in (tmp_path / "work/outputs/my-model/report.html").read_text("utf-8")
