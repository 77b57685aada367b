"""tests/stored-study was run by release 0.1.0 against the fake service. Never make it again: migrate instead."""

import shutil
from pathlib import Path

import pytest

from kit import load_results, summarize
from kit.widgets.tags import load_tags
from tests.lab import Lab


def test_a_store_of_format_1_opens_whole_with_no_key(tmp_path):
    lab = Lab(shutil.copytree(Path(__file__).parents[1] / "stored-study", tmp_path / "moved"))
    (lab.folder / "saved").rename(lab.outputs)
    before = load_results(lab.results_folder)
    assert {step.state for step in lab.steps()} == {"stored"}

    after = lab.run()
    assert set(after.status) == {"scored"}
    assert after[before.columns].equals(before)
    assert lab.spent() == pytest.approx(1.6864)
    assert summarize(after, labels=lab.results_folder / "labels.csv").labels.sum() == 1
    assert load_tags(lab.results_folder).tag.tolist() == ["simulated tag"]
