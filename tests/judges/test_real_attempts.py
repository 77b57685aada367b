"""`rules` on real generators' clips. Their verdicts are model-labelled."""

import pandas as pd
import pytest

import kit


@pytest.fixture(scope="module")
def judged(shared, tmp_path_factory):
    results = kit.run(shared / "real-attempts" / "study.yaml", tmp_path_factory.mktemp("outputs"))
    labels = pd.read_csv(shared / "real-attempts" / "verdicts.csv")[["model", "item", "goal", "success"]]
    both = labels.merge(results, on=["model", "item"], suffixes=("_label", ""))
    both.attrs = results.attrs
    assert (len(both), set(both.status)) == (72, {"scored"})
    return both


def test_agreement_with_the_labels(judged):
    assert judged.success[judged.success_label == "no"].sum() == 0
    assert judged.success[judged.success_label == "yes"].sum() >= 10
    clear = judged[judged.goal != "unclear"]
    assert ((clear.completeness == 1) == (clear.goal == "yes")).mean() >= 0.95


def test_every_failure_has_a_cause_and_a_picture(judged, shared):
    failed = judged[judged.success == 0]
    assert (failed.cause != "").all() and failed.cause.nunique() >= 8
    assert not failed.reason.eq("The clip ends on the goal.").any()
    assert len(kit.plot_cases(failed.head(2)).images) == 10
    item = next(
        item for item in kit.load_items(shared / "real-attempts" / "tasks.csv", "procedure") if item.id == "maze-easy"
    )
    verdict = kit.judge(shared / "real-attempts" / "clips" / "sora-2" / "maze-easy.mp4", item, "rules")
    assert "crosses a wall" in kit.plot_path(verdict).get_xlabel()
    assert "<img" in verdict._repr_html_()
