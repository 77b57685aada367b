"""The demo, from nothing stored, once its weights are downloaded."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.lab import Lab

from .common import ROOT, Row, measured, released


def demo(root):
    with TemporaryDirectory() as folder:
        lab = Lab(Path(folder), "demo")
        lab.path.write_text((root / "params" / "demo.yaml").read_text())
        return measured(lab, "run", release=root != ROOT)


def rows():
    """Twice each, in mirrored order, as a machine's speed drifts from minute to minute."""
    before, ours, again, before_again = (demo(root) for root in (released(), ROOT, ROOT, released()))
    seconds, before_s, megabytes = (ours[0] + again[0]) / 2, (before[0] + before_again[0]) / 2, max(ours[2], again[2])
    note = f"the mean of two runs; {megabytes:.0f} MB"
    yield Row("`kit run params/demo.yaml`", seconds, "0.2.0", before_s, 2, note, ours[1] == again[1] == 0)
