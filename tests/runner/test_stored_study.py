"""Releases 0.1.0 and 0.2.0 ran these studies against the fake service. Never make them again: migrate instead."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from kit import KitError, load_results, summarize
from kit.analysis.labels.tags import load_tags
from tests.lab import Lab


def test_a_store_of_format_1_opens_whole_with_no_key(tmp_path):
    lab = Lab(shutil.copytree(Path(__file__).parents[1] / "stored-study", tmp_path / "moved"))
    (lab.folder / "saved").rename(lab.outputs)
    before = load_results(lab.results_folder)
    left = lab.plan().query("left + held > 0")
    assert left[["stage", "left", "usd"]].to_numpy().tolist() == [["judge", (before.method == "motion").sum(), 0]]

    after, saved = lab.run(), pd.read_csv(Path(__file__).parents[1] / "stored-study/saved/study/results.csv").columns
    assert set(after.status) == {"scored"}
    is_paid = before.method != "motion"  # that one is free, and judges again
    kept = saved.drop("violations")
    pd.testing.assert_frame_equal(after.loc[is_paid, kept], before.loc[is_paid, kept])
    assert after.clip_hash.equals(before.clip_hash)
    assert lab.spent() == pytest.approx(1.6864)
    assert summarize(after, labels=lab.results_folder / "labels.csv").labels.sum() == 1
    assert load_tags(lab.results_folder, after).tag.tolist() == ["simulated tag"]


def test_a_store_with_variants_and_the_users_own_code_opens_with_no_work_left(tmp_path):
    lab = Lab(shutil.copytree(Path(__file__).parents[1] / "stored-study-0.2", tmp_path / "moved"))
    (lab.folder / "saved").rename(lab.outputs)
    before = load_results(lab.results_folder)
    assert lab.plan().query("left + held > 0").empty

    after, kept = lab.run(), ["model", "variant", "item", "method", "status", "score", "clip", "clip_hash", "verdict"]
    pd.testing.assert_frame_equal(after[kept], before[kept])
    assert not (lab.folder / "called.txt").exists()
    assert lab.spent() == pytest.approx(3.3704)
    assert summarize(after.query("method == 'paper'"), labels=lab.results_folder / "labels.csv").labels.sum() == 1


@pytest.mark.parametrize("plans_before", [0, 2])  # the first rewrites each recipe, and the second hashes it
def test_an_edit_does_not_replace_an_older_stores_paid_clips_unasked(tmp_path, plans_before):
    lab = Lab(shutil.copytree(Path(__file__).parents[1] / "stored-study-0.2", tmp_path / "moved"))
    (lab.folder / "saved").rename(lab.outputs)
    for _ in range(plans_before):
        assert "--regenerate" not in lab.printed("plan")
    lab.path.write_text(lab.path.read_text().replace("Go on.", "Go in."))
    for _ in range(2):
        with pytest.raises(KitError, match="gemini-omni, 2 clips: prompt changed"):
            lab.run()
