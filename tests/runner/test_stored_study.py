"""tests/stored-study was run by release 0.1.0 against the fake service. Never make it again: migrate instead."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from kit import load_results, summarize
from kit.analysis.tags import load_tags
from tests.lab import Lab


def test_a_store_of_format_1_opens_whole_with_no_key(tmp_path):
    lab = Lab(shutil.copytree(Path(__file__).parents[1] / "stored-study", tmp_path / "moved"))
    (lab.folder / "saved").rename(lab.outputs)
    before = load_results(lab.results_folder)
    assert {(step.stage, step.case.judge.method) for step in lab.steps() if step.state != "stored"} == {
        ("judge", "motion")
    }

    after, saved = lab.run(), pd.read_csv(Path(__file__).parents[1] / "stored-study/saved/study/results.csv").columns
    assert set(after.status) == {"scored"}
    is_paid = before.method != "motion"  # that one is free, and judges again
    kept = saved.drop("violations")
    pd.testing.assert_frame_equal(after.loc[is_paid, kept], before.loc[is_paid, kept])
    assert after.clip_hash.equals(before.clip_hash)
    assert lab.spent() == pytest.approx(1.6864)
    assert summarize(after, labels=lab.results_folder / "labels.csv").labels.sum() == 1
    assert load_tags(lab.results_folder, after).tag.tolist() == ["simulated tag"]
