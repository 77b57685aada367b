"""The built-in puzzles: their splits, and `rules` on every task, level and look."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import numpy as np

import kit
from kit.media.writing import write_video
from kit.suites.builtin import puzzles
from kit.suites.builtin.puzzles.drawing import LOOKS
from tests.degrading import degraded

from .common import Figure

SEED = 2027  # no threshold was set on it
LEVELS = [1, 2, 3, 4, 5]


def layouts(folder, split, count, seed):
    tasks = kit.load_items("builtin", "procedure", count=count, split=split, levels=LEVELS, seed=seed, outputs=folder)
    return {puzzles.layout(puzzles.parse(task.puzzle)) for task in tasks}


def verdicts(number, task):
    """For the solution and for the shortcut: success when clean, and whether degrading keeps the verdict."""
    rng, found = np.random.default_rng([SEED, number]), []
    for how in ("legal", "shortcut"):
        frames = list(puzzles.perform(puzzles.parse(task.puzzle), how))
        clip = task.image.with_name(f"{task.id}-{how}.mp4")
        write_video(clip, *degraded(frames, rng), crf=int(rng.integers(23, 36)))
        clean, spoilt = (kit.judge(each, task, "rules") for each in (kit.Clip(frames, puzzles.FPS), clip))
        is_kept = all(clean.columns[name] == spoilt.columns[name] for name in ("success", "completeness"))
        if not is_kept:
            print(f"{task.id}, {how}, degraded: {spoilt.reason}")
        found.append((clean.columns["success"], is_kept))
    return found


def rows():
    with TemporaryDirectory() as folder:
        train, test = layouts(folder, "train", 5000, SEED), layouts(folder, "test", 500, SEED + 1)
        what = f"Layouts shared by {len(train):,} training and {len(test)} test layouts"
        yield Figure(what, str(len(train & test)), "none", (len(train), len(test), len(train & test)) == (5000, 500, 0))
        count = sum(len(kind.layouts) for kind in puzzles.KINDS.values())
        keys = {"count": count, "levels": LEVELS, "looks": list(LOOKS), "seed": SEED, "outputs": folder}
        tasks = kit.load_items("builtin", "procedure", **keys)
        with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
            found = np.array(list(pool.map(verdicts, range(len(tasks)), tasks)))
    (oracle, shortcut), kept = found[..., 0].sum(axis=0), found[..., 1]
    yield Figure("`rules`: solutions that succeed", f"{oracle:.0f} of {len(tasks)}", "all", oracle == len(tasks))
    yield Figure("`rules`: shortcuts that succeed", f"{shortcut:.0f} of {len(tasks)}", "none", not shortcut)
    yield Figure("`rules`: verdicts kept when degraded", f"{kept.sum():.0f} of {kept.size}", "98%", kept.mean() >= 0.98)
