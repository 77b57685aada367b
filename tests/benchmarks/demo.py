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
    (before_s, *_), (seconds, status, megabytes, _) = demo(released()), demo(ROOT)
    yield Row("`kit run params/demo.yaml`", seconds, "0.2.0", before_s, 2, f"{megabytes:.0f} MB", status == 0)
