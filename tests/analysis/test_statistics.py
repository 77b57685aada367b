import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import kit
from kit.analysis.results import PHYSICS_IQ, TAKE_2
from kit.analysis.statistics import compare, detectable_difference, physics_iq


def frame(model, scores, **columns):
    return pd.DataFrame({"model": model, "item": range(len(scores)), "score": scores, **columns})


def test_failures_lower_coverage_and_bound_the_mean():
    status = ["scored"] * 4 + ["refused"]
    row = kit.summarize(frame("m", [1, 1, 1, 0, 0], status=status)).iloc[0]
    assert row[["mean", "n", "coverage", "lowest", "highest"]].tolist() == pytest.approx([0.75, 4, 0.8, 0.6, 0.8])


def test_a_model_with_no_score_keeps_its_row():
    row = kit.summarize(frame("m", [np.nan] * 3, status="error")).iloc[0]
    assert np.isnan(row["mean"])
    assert row[["n", "coverage", "lowest", "highest"]].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("column", ["track", "setting", "method", "judge"])
@pytest.mark.parametrize("by", [["model"], "model", []])
def test_unlike_things_are_never_pooled(column, by):
    results = pd.concat([frame("m", [1, 1], **{column: "a"}), frame("m", [0, 0], **{column: "b"})])
    assert kit.summarize(results, by).set_index(column)["mean"].to_dict() == {"a": 1, "b": 0}


def test_copies_within_a_group_add_no_certainty():
    once = frame("m", [1, 0, 1, 1, 0, 1] * 3)
    copied = pd.concat([once.assign(group=once["item"], item=once["item"] + 100 * n) for n in range(5)])
    repeated = pd.concat([once.assign(repeat=n) for n in range(5)])
    for results in (copied, repeated):
        assert np.allclose(kit.summarize(results)[["low", "high"]], kit.summarize(once)[["low", "high"]])


def test_bad_requests_say_what_is_wrong():
    with pytest.raises(kit.KitError, match="no column modle"):
        kit.summarize(frame("m", [1]), ["modle"])
    with pytest.raises(kit.KitError, match="from 0 to 1"):
        kit.summarize(frame("m", [85]))


def test_models_are_compared_on_shared_items_without_controls_or_leak_checks():
    results = pd.concat(
        [
            frame("b", [0] * 20 + [1] * 80),
            frame("a", [1] * 20 + [np.nan] * 80),
            frame("a", [0] * 100, setting="blank"),
            frame("control/oracle", [1] * 100),
            frame("c", [0] * 100, judge="another"),
        ]
    )
    (pair,) = compare(results).to_dict("records")
    assert [pair[name] for name in ("model_a", "model_b", "difference", "n", "real")] == [
        "a",
        "b",
        1,
        20,
        True,
    ]


def test_correction_is_holms():
    rng = np.random.default_rng(0)
    pairs = compare(pd.concat([frame(f"m{n}", 1.0 * (rng.random(200) < 0.3 + n / 20)) for n in range(6)]))
    assert np.allclose(pairs.p_adjusted, multipletests(pairs.p, method="holm")[1])
    assert 0 < pairs.real.sum() < (pairs.p < 0.05).sum()


def test_the_detectable_difference_is_found_about_four_times_in_five():
    rng, step = np.random.default_rng(0), detectable_difference(200) / 2
    trials = [
        frame(model, 1.0 * (rng.random(200) < chance), track=str(trial))
        for trial in range(200)
        for model, chance in (("a", 0.5 + step), ("b", 0.5 - step))
    ]
    assert 0.72 < compare(pd.concat(trials)).real.mean() < 0.88
    assert detectable_difference(0) == detectable_difference(2) == 1


def test_physics_iq_gives_the_published_check_value_as_a_ratio_of_means():
    published = np.array([0.2651, 0.1279, 0.1684, 0.00694, 0.6194, 0.5155, 0.5473, 0.00209])
    spread = np.random.default_rng(0).uniform(-0.3, 0.3, (20, 8))
    rows = pd.DataFrame(published * (1 + np.vstack([spread, -spread])), columns=PHYSICS_IQ + TAKE_2)
    result = physics_iq(rows.assign(score=0.1, group=range(40)))
    assert 100 * result["mean"] == pytest.approx(32.31, abs=0.01)
    assert 0.29 < result["low"] < result["mean"] < result["high"] < 0.36
