"""The explorer on 50,000 simulated result rows, whose clips are 5 s of 720p footage."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image

from kit.common.files import file_hash
from kit.common.tabular import write_csv
from kit.media.frames import last_frame
from kit.widgets.explorer import Explorer
from tests.analysis import conftest as simulated

from .common import Row, footage, timed


def settle(explorer):
    """Wait for what fills in after the view has changed."""
    for loading in (*explorer.case.player.loading, *(thumbnail.loading for thumbnail in explorer.thumbnails)):
        loading.result()


def rows():
    rng, clip = np.random.default_rng(0), footage(seconds=5)
    table = pd.concat([simulated.rows(rng, "perception", f"sim-{n}", 0.5, 5000) for n in range(10)])
    table = table.assign(clip=[f"{n % 97}.mp4" for n in range(len(table))], condition="condition.png")
    table["clip_hash"] = file_hash(clip)
    table = table.assign(question="Simulated question " + table["item"], reason="Simulated. " * 20 + table["item"])
    with TemporaryDirectory() as outputs:
        write_csv((folder := Path(outputs, "study")) / "results.csv", table)
        Image.fromarray(last_frame(clip)).save(folder / "condition.png")
        for n in range(97):
            shutil.copy(clip, folder / f"{n}.mp4")
        seconds, explorer = timed(Explorer, "study.yaml", outputs, "simulated")
        yield Row(
            "opening the explorer on 50,000 rows", seconds, "the goal", 2, 1, correct=len(explorer.found) == 50000
        )
        changes, waits = [], []
        for at in range(1, 25):
            waits.append(timed(settle, explorer)[0])
            changes.append(timed(explorer.go, at)[0])
        settle(explorer)
    note = f"the slowest of 24, with page turns; clips and frames follow in {np.median(waits):.2f} s (median)"
    yield Row("changing its case", max(changes), "the goal", 0.3, 1, note, explorer.at == 24)
