"""`kit run` on studies whose every step is stored. The verdicts are simulated."""

import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory

from kit.runner.attempts import attempt
from PIL import Image

from kit import load_results
from kit.common.files import write
from kit.errors import NotStored
from kit.media.images import encode
from tests.lab import Lab, moving_square

from .common import Row, measured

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
    opened = lab.write(suites={track: f"{track}.csv" for track in tables}, models=MODELS, describer="none").opened()
    store, stored_only, rng = opened.session.store, opened.session.only(), random.Random(0)
    for case in opened.cases:
        while isinstance(absent := attempt(stored_only, case).error, NotStored):
            key, score = absent.key, float(rng.random() < 0.4)
            if absent.stage == "flatten":
                write(store.path("conditions", key, "") / "condition.png", picture)
            elif absent.stage == "generate":
                write(store.path("clips", key, "") / "clip.mp4", distinct(key))
                write(
                    store.path("clips", key, "") / "job.json", json.dumps({"state": "accepted", "id": key, "usd": 0.5})
                )
            elif absent.stage == "transcribe":
                store.put("transcripts", key, {"text": "The answer is option B."})
            else:
                verdict = {"score": score, "reason": "Simulated. " * 20, "columns": {}, "violations": []}
                store.put("verdicts", key, verdict | {"calls": [{"usd": 0.01, "prompt": "Simulated. " * 150}]})
    return lab


def rows():
    beside = ("the goal", 30)
    for items in (1500, 15000):
        with TemporaryDirectory() as folder:
            lab = filled(Lab(Path(folder)), items)
            measured(lab, "run")  # the per-domain notebooks, which the next run keeps
            seconds, status, megabytes, _ = measured(lab, "run")
            whole = status == 0 and load_results(lab.results_folder).score.count() == items * len(MODELS)
        step = f"`kit run`, {items:,} items × 4 models, all stored"
        yield Row(step, seconds, *beside, 1, f"{megabytes:.0f} MB", whole)
        beside = ("ten times the row above", 10 * seconds)
