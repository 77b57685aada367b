import runpy
from pathlib import Path

import numpy as np
import pytest

from kit.analysis.statistics import intervals

SIMULATIONS = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "interval_coverage.py"))


@pytest.mark.parametrize("case", SIMULATIONS["ORDINARY"])
def test_ordinary_intervals_cover_without_waste(case):
    assert 0.93 <= SIMULATIONS["coverage"](SIMULATIONS["ORDINARY"][case]) <= 0.98


@pytest.mark.parametrize("case", SIMULATIONS["HARD"])
def test_small_and_near_zero_intervals_cover(case):
    assert SIMULATIONS["coverage"](SIMULATIONS["HARD"][case]) >= 0.93


def test_a_good_judge_narrows_the_interval_of_simulated_labels():
    assert SIMULATIONS["narrowing"]() < 0.75


def test_estimators_agree_with_statsmodels_and_ppi_python():
    for name, difference in SIMULATIONS["peers"]().items():
        exact = name.endswith(("Pearson limits", "p", "estimate"))
        assert difference < (1e-6 if exact else 0.003), name


def test_any_sample_gives_an_ordered_interval_of_some_width():
    rng = np.random.default_rng(0)
    for _ in range(500):
        size = rng.integers(1, 12)
        first, second = rng.choice(rng.choice([0, 0.3, 1, 1e-12], 2), (2, size))
        groups = rng.integers(0, rng.integers(1, 6), size)
        labels = np.where(np.arange(size) <= rng.integers(size), second, np.nan)
        for (mean, low, high), least in (
            (intervals.mean_interval(first, groups), 0),
            (intervals.corrected_interval(first, labels, groups), 0),
            (intervals.difference_interval(first - second, groups), -1),
        ):
            assert least <= low <= mean <= high <= 1
            assert high - low > 0.01
