from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import kit
from kit.analysis.statistics import intervals
from kit.analysis.statistics.comparisons import compare
from kit.analysis.statistics.means import detectable_difference
from kit.analysis.statistics.physics_iq import original_score
from kit.store.columns import PHYSICS_IQ, TAKE_2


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


@pytest.mark.parametrize("column", ["track", "setting", "variant", "method", "judge"])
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
    result = original_score(rows.assign(score=0.1, group=range(40), item=range(40)))
    assert 100 * result["mean"] == pytest.approx(32.31, abs=0.01)
    assert 0.29 < result["low"] < result["mean"] < result["high"] < 0.36


def test_the_plan_allows_for_the_correction_among_many_models():
    rng, step = np.random.default_rng(0), detectable_difference(200, models=5) / 2
    chances = {"a": 0.5 + step, "b": 0.5 - step, "c": 0.5, "d": 0.5, "e": 0.5}
    trials = [
        frame(model, 1.0 * (rng.random(200) < chance), track=str(trial))
        for trial in range(60)
        for model, chance in chances.items()
    ]
    assert 0.7 < compare(pd.concat(trials)).query("model_a == 'a' and model_b == 'b'").real.sum() / 60 < 0.95


def test_refusals_on_the_hard_half_are_no_advantage():
    a, b = frame("a", [1] * 50 + [1, 0] * 25), frame("b", [1] * 48 + [0] * 2 + [np.nan] * 50)
    board = kit.leaderboard(pd.concat([b, a, frame("one", [0] + [np.nan] * 99)]))
    assert board[["model", "mean", "shared_mean"]][:2].to_numpy().tolist() == [["a", 0.75, 1], ["b", 0.96, 0.96]]
    assert board[["model", "note"]].iloc[2].tolist() == ["one", "too few scored items"]
    assert board["rank"].isna().tolist() == [False, False, True]


def test_items_weigh_the_same_however_many_repeats_have_a_score():
    a = pd.concat([frame("a", [1] * 50 + [0 if repeat == 0 else np.nan] * 50, repeat=repeat) for repeat in range(4)])
    b = pd.concat([frame("b", [1] * 65 + [0] * 35, repeat=repeat) for repeat in range(4)])
    results = pd.concat([a, b])
    assert kit.leaderboard(results)[["model", "mean", "rank"]].to_numpy().tolist() == [["b", 0.65, 1], ["a", 0.5, 2]]
    assert kit.compare(results)[["model_a", "difference", "real"]].iloc[0].tolist() == ["b", pytest.approx(0.15), True]
    labels = a.dropna().assign(label=a.score.dropna())
    assert kit.summarize(a, labels=labels)["mean"][0] == pytest.approx(0.5)


def test_a_judge_that_cannot_tell_the_controls_apart_ranks_nobody():
    scores = {"a": 1, "b": 0, "control/oracle": 0.8, "control/frozen": 0.75}
    board = kit.leaderboard(pd.concat([frame(model, [score] * 40) for model, score in scores.items()]))
    assert board["rank"].isna().all() and board.note[0] == "the judge is broken"


def test_a_judge_is_not_broken_by_a_column_in_which_the_controls_are_alike():
    """A frozen picture breaks no rule."""
    parts = {"a": (1, 1), "b": (0, 0.2), "control/oracle": (1, 1), "control/frozen": (0, 1)}
    results = pd.concat([frame(model, [score] * 40, rubric=rubric) for model, (score, rubric) in parts.items()])
    assert kit.leaderboard(results, "rubric")["rank"][:2].tolist() == [1, 2]


def test_too_few_items_are_said_to_be_too_few():
    results = pd.concat([frame("a", [1, 0.94, 0.97]), frame("b", [0.2, 0.3, 0.28])])
    assert kit.leaderboard(results)["rank"].isna().all()
    assert set(kit.leaderboard(results).note) == set(compare(results).reason) == {"too few items to tell"}


def test_a_pair_with_no_shared_item_is_no_test_and_only_given_items_count():
    a, b = frame("a", [1] * 8 + [0] * 32), frame("b", [0] * 40)
    alone, beside = (
        compare(pd.concat([a, b, *others])) for others in ([], [frame("c", [1] * 40, item=range(100, 140))])
    )
    assert beside[["p_adjusted", "total"]].iloc[0].tolist() == [alone.p_adjusted[0], 40]
    assert beside.reason.tolist() == ["", "no shared item", "no shared item"]


def test_strict_success_is_compared_too():
    results = pd.concat([frame("jumps", [0.8] * 40), frame("honest", [1, 0.2] * 20)]).assign(track="procedure")
    assert [compare(results, value).model_a[0] for value in ("score", "success")] == ["jumps", "honest"]


@pytest.mark.parametrize("k", [1, 2, 3, 5])
def test_best_of_k_is_the_mean_best_over_every_choice_of_repeats(k):
    scores = np.random.default_rng(k).choice([0, 0.3, 1], (30, 5))
    results = pd.concat([frame("m", column, repeat=repeat) for repeat, column in enumerate(scores.T)])
    expected = np.mean([max(chosen) for item in scores for chosen in combinations(item, k)])
    row = kit.summarize(results, best_of=k).iloc[0]
    assert (row["mean"], row.n) == (pytest.approx(expected), 30)
    assert row.low < expected < row.high
    with pytest.raises(kit.KitError, match="repeats: 6"):
        kit.summarize(results, best_of=6)


def test_a_learning_curve_says_from_which_step_the_gain_is_real():
    solved = {4000: 70, 0: 20, 500: 45, 1000: 22, 2000: 50}
    results = pd.concat(
        [
            frame(f"m{step}", [1] * count + [0] * (100 - count), series="s", step=step, level=["lv1", "lv2"] * 50)
            for step, count in solved.items()
        ]
    )
    curve = kit.learning_curve(results)
    assert (curve.step.tolist(), curve.real.tolist()) == (sorted(solved), [False, True, False, True, True])
    assert set(curve.real_from) == {2000}
    assert len(kit.plot_learning(results, "level").collections) == 2


def test_a_learning_curve_never_pools_a_baselines_settings():
    checkpoints = [
        frame(f"m{step}", [score] * 40, series="s", step=step, kind="baseline", setting=setting)
        for setting, scores in {"native": (0, 1), "flattened": (0, 0)}.items()
        for step, score in enumerate(scores)
    ]
    curve = kit.learning_curve(pd.concat(checkpoints))
    assert curve.groupby("series")["mean"].agg(list).to_dict() == {"s (native)": [0, 1], "s (flattened)": [0, 0]}


def test_refusals_lift_no_model_over_a_third():
    scores = {"a": [1] * 100, "b": [1] * 65 + [0] * 35, "c": [0] * 4 + [1] * 61 + [np.nan] * 35}
    board = kit.leaderboard(pd.concat([frame(model, own) for model, own in scores.items()]))
    assert board.model.tolist() == ["a", "b", "c"] and board["rank"].is_monotonic_increasing


def test_a_refused_repeat_drops_no_item_from_pass_at_k():
    repeats = [frame("m", [1] * 10 + [np.nan if repeat == 3 else 0] * 10, repeat=repeat) for repeat in range(4)]
    row = kit.summarize(pd.concat(repeats), best_of=4).iloc[0]
    assert row[["mean", "n", "coverage", "lowest", "highest"]].tolist() == pytest.approx([0.5, 20, 0.875, 0.5, 1])


def test_best_of_one_is_the_plain_mean_with_its_coverage():
    results = pd.concat([frame("m", [np.nan] * 20 if repeat else [1, 0] * 10, repeat=repeat) for repeat in range(4)])
    columns = ["mean", "low", "high", "coverage", "lowest", "highest"]
    assert np.allclose(kit.summarize(results, best_of=1)[columns], kit.summarize(results)[columns])
    assert kit.summarize(results, best_of=1).coverage[0] == 0.25


@pytest.mark.parametrize(("items", "is_ranked"), [(range(4, 9), False), (range(4, 104), False), (range(9), True)])
def test_models_that_share_items_are_compared_on_them(items, is_ranked):
    seven = [frame(f"m{number}", [1, 0, 1, number % 2]) for number in range(7)]
    board = kit.leaderboard(pd.concat([frame("eighth", [1] * len(items), item=items), *seven])).set_index("model")
    assert board.shared_items.drop("eighth").tolist() == [4] * 7
    assert board.note["eighth"] == ("too few items to tell" if is_ranked else "too few shared items")


def test_a_named_pair_is_compared_task_by_task_and_corrected_for_those_rows_alone():
    tasks = ["maze"] * 40 + ["push"] * 40
    a, b = frame("a", [1] * 10 + [0] * 70, task=tasks), frame("b", [0] * 40 + [1] * 3 + [0] * 37, task=tasks)
    results = pd.concat([b, a, *(frame(f"m{number}", [0, 1] * 40, task=tasks) for number in range(7))])
    pairs = kit.compare(results, by="task", models=["a", "b"])
    assert pairs[["task", "model_a", "difference", "real"]].to_numpy().tolist() == [
        ["maze", "a", 0.25, True],
        ["push", "a", -0.075, False],
    ]
    assert np.allclose(pairs.p_adjusted, multipletests(pairs.p, method="holm")[1])
    assert pairs.items_needed[0] < 60 < pairs.items_needed[1] < np.inf
    assert len(kit.compare(results, by="task")) == 2 * 36
    assert kit.compare(results, models=["m0", "m1"]).items_needed[0] == np.inf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["a", "bb"]}, "bb"),
        ({"models": "ab"}, "two or more"),
        ({"models": ["a", "c"]}, "one judge"),
        ({"by": "tsak"}, "no column tsak"),
        ({"by": "level"}, "compared by level"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(options, message):
    with pytest.raises(kit.KitError, match=message):
        kit.compare(pd.concat([frame("a", [1]), frame("b", [0]), frame("c", [0], judge="other")]), **options)


SEEN = {  # differences, and how many items make a group
    "right or wrong": ([1] * 25 + [-1] * 15 + [0] * 60, 1),
    "far apart": ([-1] * 10 + [1] + [0] * 9, 1),
    "graded": (np.random.default_rng(0).normal(0.05, 0.25, 100).clip(-1, 1), 1),
    "in groups": ([1] * 24 + [-1] * 9 + [0] * 57, 3),
}


@pytest.mark.parametrize("tests", [1, 5])
@pytest.mark.parametrize("name", SEEN)
def test_the_items_needed_find_the_difference_about_four_times_in_five(name, tests):
    seen, size = SEEN[name]
    seen, rng = np.reshape(seen, (-1, size)).astype(float), np.random.default_rng(0)
    count = int(intervals.items_needed(seen.ravel(), np.arange(seen.size) // size, tests) / size)

    def is_found():
        sample = seen[rng.integers(len(seen), size=count)].ravel(), np.arange(count * size) // size
        _, low, high = intervals.difference_interval(*sample)
        return low * high > 0 and intervals.difference_p(*sample) < 0.05 / tests

    assert 0.75 < np.mean([is_found() for _ in range(500)]) < 0.88


def test_no_lead_rests_on_answers_that_could_not_be_read():
    a = frame("a", [1] * 30 + [0] * 10, method="blind")
    for cause, ranks in (("gave no answer", [1, 2]), ("no answer could be read", [1, 1])):
        results = pd.concat([a, frame("b", [1] * 18 + [0] * 22, method="blind", cause=cause)])
        assert kit.compare(results).real[0] == (ranks == [1, 2])
        assert kit.leaderboard(results)["rank"].fillna(1).tolist() == ranks
    assert "could not be read" in kit.compare(results, models=["b", "a"]).reason[0]


def test_a_likeness_neither_passes_nor_fails_except_in_the_audit():
    results = frame("m", [0.1, 0.9], track="prediction", method="motion", likeness_only=1)
    assert kit.summarize(results)["mean"][0] == 0.5
    assert kit.summarize(results, value="success").n[0] == 0 and kit.failures(results).empty
    assert kit.summarize(results.assign(expected=[0, 1]), value="success")["mean"][0] == 0.5


def test_ending_gives_no_strict_success():
    results = pd.concat([frame("m", [1, 0], track="procedure", method=method) for method in ("rules", "ending")])
    assert kit.summarize(results, value="success").set_index("method").n.to_dict() == {"rules": 2, "ending": 0}


def test_best_of_counts_an_item_under_each_skill_and_refuses_a_column_that_splits_its_repeats():
    tries = pd.DataFrame({"model": "a", "item": "i", "repeat": range(4), "score": [1, 0, 0, 0], "skills": "x;y"})
    table = kit.summarize(tries, "skills", best_of=2)
    assert (table.skills.tolist(), table["mean"].tolist()) == (["x", "y"], [pytest.approx(0.5)] * 2)
    with pytest.raises(kit.KitError, match="differ in repeat"):
        kit.summarize(tries, "repeat", best_of=2)


@pytest.mark.parametrize(("count", "p"), [(4, 0.125), (5, 0.0625), (6, 0.03125)])
def test_a_few_wins_in_a_row_have_the_p_of_as_many_coin_tosses(count, p):
    pair = kit.compare(pd.concat([frame("a", [1] * count), frame("b", [0] * count)])).iloc[0]
    assert (pair.p, pair["real"], pair.items_needed) == (p, count == 6, 6)
