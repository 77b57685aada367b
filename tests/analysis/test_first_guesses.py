"""Results as users reshape them: the answer stays right, or the error says why. All scores are simulated."""

import pandas as pd
import pytest

import kit


def rows(model, scores, **columns):
    return pd.DataFrame({"model": model, "score": scores, "item": range(len(scores)), "track": "procedure", **columns})


def test_a_pass_never_rests_on_a_guess_at_the_track():
    results = rows("m", [0.6, 1, 0.2])
    assert kit.summarize(kit.failures(results), value="success")["mean"].tolist() == [0]
    with pytest.raises(kit.KitError, match="track"):
        kit.summarize(results.drop(columns="track"), value="success")


def test_sorting_changes_neither_the_gap_nor_the_first_variant():
    parts = [
        rows(model, [score] * 20, track=track, variant=variant)
        for variant, asked in (("usual", 0), ("other", 1))
        for track, model, score in [
            ("perception", "m", asked),
            *(("prediction", *each) for each in (("m", 0.5), ("control/frozen", 0), ("control/oracle", 0.9))),
        ]
    ]
    results = pd.concat(parts, ignore_index=True)
    for order in (results, results.sort_values("score", ascending=False), results.sample(frac=1, random_state=0)):
        assert kit.gap(order)[["perception", "perception_variant"]].to_numpy().tolist() == [[0, "usual"]]
        assert set(kit.compare_variants(order).variant_b) == {"usual"}


def test_a_mean_lies_within_its_bounds_whatever_the_repeats():
    rng = np.random.default_rng(0)
    for _ in range(20):
        tries = [rows("m", rng.choice([0, 0.5, 1, np.nan], count), repeat=n) for n, count in enumerate((9, 4, 2))]
        [found] = kit.summarize(pd.concat(tries)).itertuples()
        assert found.lowest - 1e-9 <= found.mean <= found.highest + 1e-9
    uneven = kit.summarize(pd.concat([rows("m", [1, 0]), rows("m", [1], repeat=1)]))
    assert uneven[["lowest", "mean", "highest"]].to_numpy().tolist() == [[0.5] * 3]
