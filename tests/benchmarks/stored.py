"""`kit run` on studies whose every step is stored. The verdicts are simulated."""

import json
import random
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from PIL import Image

from kit import load_results
from kit.common.files import write
from kit.media.images import encode
from kit.runner.steps import look_up
from tests.lab import Lab, moving_square

from .common import Row, measured

PAIRS = 3  # in turn, as a shared machine's speed drifts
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
    store, rng = opened.session.store, random.Random(0)
    for case in opened.cases:
        while step := (progress := look_up(opened.session, case)).next_step:
            key, score = progress.stored[step].key, float(rng.random() < 0.4)
            if step == "flatten":
                write(store.path("conditions", key, "") / "condition.png", picture)
            elif step == "generate":
                write(store.path("clips", key, "") / "clip.mp4", distinct(key))
                write(
                    store.path("clips", key, "") / "job.json", json.dumps({"state": "accepted", "id": key, "usd": 0.5})
                )
            elif step == "transcribe":
                store.put("transcripts", key, {"text": "The answer is option B."})
            else:
                verdict = {"score": score, "reason": "Simulated. " * 20, "columns": {}, "violations": []}
                store.put("verdicts", key, verdict | {"calls": [{"usd": 0.01, "prompt": "Simulated. " * 150}]})
    return lab


def rows():
    for items in (1500, 15000):
        with TemporaryDirectory() as folder:
            ours = filled(Lab(Path(folder)), items)
            theirs = Lab(ours.folder, "before").write(**ours.settings)  # one store, and a report for each release
            runs = [(measured(theirs, "run", release=True), measured(ours, "run")) for _ in range(1 + PAIRS)]
            scores = [load_results(lab.results_folder).score for lab in (theirs, ours)]
        before, after = zip(*runs[1:], strict=True)  # the first pair writes the notebooks, which later runs keep
        before_s, seconds = (median(run[0] for run in side) for side in (before, after))
        before_mb, megabytes = (median(run[2] for run in side) for side in (before, after))
        has_finished = not any(run[1] for run in before + after)
        is_same = has_finished and scores[1].count() == items * len(MODELS) and scores[0].equals(scores[1])
        memory = f"{megabytes:.0f} MB beside {before_mb:.0f} MB{', **missed** half' * (2 * megabytes > before_mb)}"
        note = f"{memory}, with the same scores"
        yield Row(f"`kit run`, {items:,} items × 4 models, all stored", seconds, "0.2.0", before_s, 2, note, is_same)
