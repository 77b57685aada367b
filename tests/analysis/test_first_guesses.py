"""Results as users reshape them: the answer stays right, or the error says why. All scores are simulated."""

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest

import kit
from kit.analysis.results import complete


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


def test_a_task_counts_for_each_of_its_skills():
    table = kit.summarize(rows("m", [1, 0], skills=["planning;spatial", "spatial"]), "skills")
    assert dict(zip(table.skills, table["mean"], strict=True)) == {"planning": 1, "spatial": 0.5}


def test_labels_that_correct_nothing_are_remarked_on(capsys):
    kit.summarize(rows("m", [1, 0]), labels=pd.DataFrame({"model": ["typo"], "item": [0], "label": [1]}))
    assert "Nothing is corrected" in capsys.readouterr().err


def test_nullable_columns_and_no_grouping_work():
    results = complete(rows("m", [1, 0]))
    assert kit.summarize(results, None)["mean"].tolist() == [0.5]
    assert kit.plot_scores(results.convert_dtypes(), None, matplotlib.figure.Figure).get_yticklabels()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda results: kit.compare(results, "task"), "by='task'"),
        (lambda results: kit.compare(results, by=["task"]), "one column"),
        (lambda results: kit.plot_scores(results, ["task", "level"]), "one column"),
        (kit.plot_heatmap, "skills is empty"),
        (lambda results: kit.plot_items(results[:0]), "no results"),
        (lambda results: kit.summarize(results.assign(item=[1.1, 1.10] * 2)), "read as numbers"),
        (lambda results: kit.sample_frames(results, 4), "A path is needed"),
    ],
)
def test_a_wrong_first_guess_is_explained(call, message):
    with pytest.raises(kit.KitError, match=message):
        call(pd.concat([rows(name, [1, 0], task="maze") for name in "ab"]))
