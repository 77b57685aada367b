"""Starting the command, and `kit run` on studies whose every step is stored. The verdicts are simulated."""

import json
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from kit.run.stored import Absent
from PIL import Image

from kit import load_results
from kit.files import digest, write
from kit.media.images import encode
from tests.lab import KIT, Lab, moving_square

from .common import Row, timed

MODELS = ["seedance-2.0", "kling-3.0", "wan-2.7", "gemini-omni"]


def filled(lab, items):
    """Three questions to two events, as in CGDJ, each with a small video of its own."""
    video, picture = moving_square(lab.folder / "base.mp4").read_bytes(), encode(Image.new("RGB", (1280, 720)))

    def distinct(name):
        return video + (8 + len(name)).to_bytes(4) + b"free" + name.encode()  # an MP4 box that players skip

    tables = {"perception": ["id,video,domain,question,A,B,answer"], "prediction": ["id,video,domain,inflection_s"]}
    for n in range(items):
        write(lab.folder / f"videos/{n}.mp4", distinct(str(n)))
        track, rest = ("perception", f"What is in video {n}?,A ring,A square,B") if n % 5 < 3 else ("prediction", 1)
        tables[track].append(f"i{n},videos/{n}.mp4,Domain {n // 5 % 6},{rest}")
    for track, lines in tables.items():
        write(lab.folder / f"{track}.csv", "\n".join(lines))
    pipeline = lab.write(suites={track: f"{track}.csv" for track in tables}, models=MODELS, describer="none").opened()
    store, rng = pipeline.shop.store, random.Random(0)
    for step in (step for case in pipeline.cases for step in pipeline.stored.steps(case)):
        try:
            pipeline.stored.find(step)
        except Absent as absent:
            key, score = absent.key, float(rng.random() < 0.4)
            if step.stage == "flatten":
                write(store.path("conditions", key, "") / "condition.png", picture)
            elif step.stage == "generate":
                write(store.path("clips", key, "") / "clip.mp4", distinct(digest(key)))
                write(pipeline.stored.job_path(key), json.dumps({"state": "accepted", "id": key, "usd": 0.5}))
            elif step.stage == "transcribe":
                store.put("transcripts", key, {"text": "The answer is option B."})
            else:
                verdict = {"score": score, "reason": "Simulated. " * 20, "columns": {}, "violations": []}
                store.put("verdicts", key, verdict | {"calls": [{"usd": 0.01, "prompt": "Simulated. " * 150}]})
    return lab


def run(lab):
    """The exit status, and the peak memory in MB of the largest process."""
    # Through a small process, as a child starts with its parent's peak.
    code = "import resource as r, subprocess, sys; print(subprocess.call(sys.argv[1:]), r.getrusage(-1).ru_maxrss)"
    printed = subprocess.check_output([sys.executable, "-c", code, *KIT, "run", lab.path, "--outputs", lab.outputs])
    status, kilobytes = map(int, printed.split()[-2:])
    return status, kilobytes / 1000


def rows():
    for name, command in (("import kit", [sys.executable, "-c", "import kit"]), ("kit --help", [*KIT, "--help"])):
        yield Row(f"`{name}`", timed(subprocess.check_output, command)[0], "the goal", 0.5, 1)
    beside = ("the goal", 30)
    for items in (1500, 15000):
        with TemporaryDirectory() as folder:
            lab = filled(Lab(Path(folder)), items)
            run(lab)  # the per-domain notebooks, which the next run keeps
            seconds, (status, megabytes) = timed(run, lab)
            whole = status == 0 and load_results(lab.results_folder).score.count() == items * len(MODELS)
        step = f"`kit run`, {items:,} items × 4 models, all stored"
        yield Row(step, seconds, *beside, 1, f"{megabytes:.0f} MB", whole)
        beside = ("ten times the row above", 10 * seconds)
