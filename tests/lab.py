"""Small studies for tests, run through `kit.run` and the command."""

import io
import re
import subprocess
import sys
from contextlib import redirect_stderr
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from typer.testing import CliRunner

import kit
from kit.conditions import Condition
from kit.generation import ClipRecipe
from kit.media.writing import write_video
from kit.runner.cli import app
from kit.runner.opened import OpenStudy
from kit.store import Store

QUICK = {"poll_s": 0.01}
FLASH = {"name": "gemini-3-flash-preview", **QUICK}
OMNI = {"name": "gemini-omni", **QUICK}  # $0.56 a clip
KIT = [sys.executable, "-c", "from kit.runner.cli import main; main()"]


def moving_square(path, seconds=2, shade=0, fps=8, size=(160, 96)):
    """A white square that crosses a plain picture."""
    count = round(seconds * fps)
    frames = np.full((count, size[1], size[0], 3), shade, np.uint8)
    for index, frame in enumerate(frames):
        left = index * (size[0] - 32) // count
        frame[30:62, left : left + 32] = 255
    write_video(path, frames, fps)
    return path


class Lab:
    def __init__(self, folder, name="study"):
        self.folder, self.outputs = folder, folder / "outputs"
        self.path, self.results_folder = folder / f"{name}.yaml", self.outputs / name
        self.settings, self.notices = {"whisper": "base"}, []

    def write(self, **settings):
        self.settings |= settings
        self.path.write_text(yaml.safe_dump(self.settings, sort_keys=False))
        return self

    def events(self, count=2, described=True, **settings):
        moving_square(self.folder / "event.mp4")
        rows = [
            f"e{n},event.mp4,{'XY'[n % 2]},{0.5 + n % 4 / 1e5},{f'Scene {n}.' * described},g{n}" for n in range(count)
        ]
        (self.folder / "events.csv").write_text("\n".join(["id,video,domain,inflection_s,description,group", *rows]))
        defaults = {"judges": {"prediction": "motion"}, "prediction_input": "last_frame", "budget_usd": 100}
        return self.write(**{"suites": {"prediction": "events.csv"}} | defaults | settings)

    def questions(self, count=2, **settings):
        moving_square(self.folder / "asked.mp4")
        rows = [f"q{n},asked.mp4,{'XY'[n % 2]},What moves in take {n}?,A ring,A square,A star,B" for n in range(count)]
        (self.folder / "questions.csv").write_text("\n".join(["id,video,domain,question,A,B,C,answer", *rows]))
        defaults = {"judges": {"perception": {"model": FLASH}}, "questions": "all", "budget_usd": 100}
        return self.write(**{"suites": {"perception": "questions.csv"}} | defaults | settings)

    def opened(self):
        return OpenStudy(self.path, self.outputs)

    def recipe(self, case):
        return ClipRecipe.of(
            case.model, Condition.of(case.item, case.variant), Store(self.outputs / "store"), case.repeat
        )

    def run(self, models=None, **options):
        """All of results.csv. What the run told the user is kept in `notices`."""
        outputs = "outputs" if self.outputs == Path.cwd() / "outputs" else self.outputs
        with redirect_stderr(told := io.StringIO()):
            kit.run(self.path, outputs, models, **options)
        self.notices = [line for line in told.getvalue().splitlines() if line.strip() and "%|" not in line]
        return kit.load_results(self.results_folder)

    def printed(self, name, *options):
        """By a command that is run in this process, which is quicker."""
        result = CliRunner().invoke(
            app, [name, str(self.path), "--outputs", str(self.outputs), *options], catch_exceptions=False
        )
        return result.stdout

    def plan(self, *options):
        """The table of `kit plan`."""
        rows = re.findall(r"(?m)^ *(\S.*?) +(\w+) +(\d+) +(\d+) +(\d+) +\$([\d,.]+)$", self.printed("plan", *options))
        numbers = [(*row[:2], *map(int, row[2:5]), float(row[5].replace(",", ""))) for row in rows]
        return pd.DataFrame(numbers, columns=["model", "stage", "stored", "left", "held", "usd"])

    def release(self):
        return int(self.printed("release").split()[1])

    def spent(self):
        return kit.Session(self.outputs, study=self.path.stem).spent_usd

    def command(self, name, *options):
        arguments = [*KIT, name, str(self.path), "--outputs", str(self.outputs), *options]
        return subprocess.run(arguments, capture_output=True, text=True, timeout=400)
