"""How soon a command gets going, or refuses, however large the study."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import kit
from tests.lab import KIT, Lab, moving_square

from .common import Row, measured, timed

KEYLESS = {"prediction": "motion", "procedure": "rules"}


@contextmanager
def new_lab():
    with TemporaryDirectory() as folder:
        yield Lab(Path(folder)).write(prediction_input="last_frame")


def built_in(track, count, command):
    with new_lab() as lab:
        suites = {track: {"path": "builtin", "count": count}}
        lab.write(suites=suites, models=["control/oracle"], judges={track: KEYLESS[track]})
        return measured(lab, *command)


def manifest(videos):
    """Three events to a video. Returns the seconds, and how many videos the store has read."""
    with new_lab() as lab:
        video = moving_square(lab.folder / "base.mp4").read_bytes()
        for number in range(videos):
            (lab.folder / f"{number}.mp4").write_bytes(video + (12).to_bytes(4) + b"free" + number.to_bytes(4))
        lines = [f"e{number},{number // 3}.mp4,{0.5 + number % 3 / 4}" for number in range(3 * videos)]
        (lab.folder / "events.csv").write_text("\n".join(["id,video,inflection_s", *lines]))
        lab.write(suites={"prediction": "events.csv"}, models=["control/oracle"], judges={"prediction": "motion"})
        seconds = measured(lab, "run", "--limit", "1")[0]
        return seconds, sum(map(lab.opened().session.store.knows, lab.folder.glob("*.mp4")))


def rows():
    for name, command in (("import kit", [sys.executable, "-c", "import kit"]), ("kit --help", [*KIT, "--help"])):
        yield Row(f"`{name}`", timed(subprocess.check_output, command)[0], "the goal", 0.5, 1)
    for track in ("procedure", "prediction"):
        for command in (["plan"], ["run", "--limit", "1"]):
            (small_s, *_), (large_s, status, *_) = (built_in(track, count, command) for count in (2, 3000))
            step = f"`kit {' '.join(command)}`, 3,000 built-in {track} items"
            yield Row(step, large_s, "2 items", small_s, 0.5, correct=status == 0)
    (small_s, _), (large_s, read) = manifest(1), manifest(900)
    note = f"it read {read} of 900 videos"
    yield Row("`kit run --limit 1`, a manifest of 2,700 rows", large_s, "3 rows", small_s, 0.5, note, read == 1)
    with new_lab() as lab:
        seconds, items = timed(kit.load_items, "builtin", "procedure", count=1000, seed=2027, outputs=lab.outputs)
        whole = sum(item.image.exists() for item in items) == 1000
        yield Row("1,000 puzzles, with their solved pictures", seconds, "the goal", 30, 1, correct=whole)
    with new_lab() as lab:
        lines = (f"e{number},videos/{number}.mp4,1.5\n" for number in range(3_000_000))
        (lab.folder / "events.csv").write_text("id,video,inflection_s\n" + "".join(lines))
        lab.write(suites={"prediction": "events.csv"}, models=["control/oracle"], judges={"prediction": "motion"})
        seconds, status, megabytes, error = measured(lab, "plan")
        is_refused = status == 2 and "events.csv" in error and "limit" in error
        yield Row("refusing a manifest of 3 million rows", seconds, "the goal", 2, 1, f"{megabytes:.0f} MB", is_refused)
