"""A hill-climber against `rules`, on every built-in task."""

from tempfile import TemporaryDirectory

import numpy as np

import kit
from kit.suites.builtin.puzzles import KINDS
from tests.gaming import climb, overpayment

from .common import Figure

CALLS = 1000


def rows():
    with TemporaryDirectory() as folder:
        for number, kind in enumerate(KINDS):
            found, faults = [], []
            for level in (1, 3):
                [task] = kit.load_items(
                    "builtin", "procedure", seed=2027, outputs=folder, tasks=[kind], levels=[level], count=1
                )
                (poses, _), verdict = climb(task, CALLS, np.random.default_rng([number, level]))
                found.append(f"{verdict.columns['progress']:.2f} at level {level}")
                faults += filter(None, [overpayment(task, poses, verdict)])
            what = f"The best `progress` on `{kind}` in {CALLS:,} calls"
            yield Figure(what, "; ".join(found + faults), "only what was earned", not faults)
