"""How often the kit's 95% intervals hold a known truth, on seeded simulations with simulated labels.

Run with `python tests/benchmarks/interval_coverage.py`.
"""

import numpy as np

from kit.analysis.statistics import intervals

TRIALS = 1000


def grouped(rng, groups, size, mean, alike=0.3):
    """Each item's chance of success. `alike` is the correlation within a group; a size of 0 means 1 to 8."""
    index = np.repeat(np.arange(groups), size or rng.integers(1, 9, groups))
    strength = 1 / alike - 1
    return rng.beta(mean * strength, (1 - mean) * strength, groups)[index], index


def draw(rng, chances, graded=False):
    if graded:
        return rng.beta(4 * chances + 1e-9, 4 * (1 - chances) + 1e-9)
    return (rng.random(len(chances)) < chances).astype(float)


def clustered(rng, groups, size, mean, graded=False):
    chances, index = grouped(rng, groups, size, mean)
    return intervals.mean_interval(draw(rng, chances, graded), index), mean


def paired(rng, groups, size, mean, ratio, graded=False):
    """The second model has `ratio` of the first's chance on average, and more or less in each group."""
    chances, index = grouped(rng, groups, size, mean)
    weaker = chances * rng.beta(2 * ratio, 2 * (1 - ratio), groups)[index]
    differences = draw(rng, chances, graded) - draw(rng, weaker, graded)
    return intervals.difference_interval(differences, index), mean * (1 - ratio)


def labelled(rng, clips, labels, mean, agreement, size=1, graded=False):
    """A judge's scores, a random sample of simulated labels (NaN elsewhere), and the groups."""
    chances, index = grouped(rng, clips // size, size, mean)
    truth = draw(rng, chances, graded)
    scores = np.where(rng.random(clips) < agreement, truth, 1 - truth)
    return scores, np.where(rng.permutation(clips) < labels, truth, np.nan), index


def corrected(rng, clips, labels, mean, agreement, **options):
    return intervals.corrected_interval(*labelled(rng, clips, labels, mean, agreement, **options)), mean


def gap(rng, questions, events, accuracy, skill):
    chances, index = grouped(rng, questions, 1, accuracy)
    perception = intervals.mean_interval(draw(rng, chances), index)
    floor, ceiling = rng.beta(2, 8, events), rng.beta(9, 1, events)
    scores = floor + (ceiling - floor) * rng.beta(2 * skill, 2 * (1 - skill), events)
    prediction = intervals.rescaled_interval(scores, floor, ceiling, np.arange(events))
    return intervals.subtract(prediction, perception), skill - accuracy


def case(simulation, *arguments, **options):
    return lambda rng: simulation(rng, *arguments, **options)


ORDINARY = {  # these must cover 93% to 98% of the time
    "Mean: 300 videos, 3 questions each": case(clustered, 300, 3, 0.6),
    "Mean: 40 groups of 1 to 8": case(clustered, 40, 0, 0.4),
    "Mean: graded scores, 60 groups of 3": case(clustered, 60, 3, 0.4, graded=True),
    "Paired: 300 videos, 3 questions each": case(paired, 300, 3, 0.6, 0.9),
    "Paired: 40 groups of 1 to 8": case(paired, 40, 0, 0.5, 0.7),
    "Paired: graded scores, 60 groups of 3": case(paired, 60, 3, 0.5, 0.8, graded=True),
    "Corrected: 100 labels of 900, judge agrees 90%": case(corrected, 900, 100, 0.5, 0.9),
    "Corrected: the same in groups of 3, true score 30%": case(corrected, 900, 100, 0.3, 0.9, size=3),
    "Corrected: 100 labels of 900, judge agrees 60%": case(corrected, 900, 100, 0.5, 0.6),
    "Corrected: graded, 100 labels of 600": case(corrected, 600, 100, 0.4, 0.9, graded=True),
    "Gap: 900 questions, 600 events": case(gap, 900, 600, 0.3, 0.5),
}
HARD = {  # these must cover at least 93% of the time
    "Mean: 8 items": case(clustered, 8, 1, 0.3),
    "Mean: 4 groups of 10": case(clustered, 4, 10, 0.5),
    "Mean: 100 items, true score 2%": case(clustered, 100, 1, 0.02),
    "Mean: 30 groups of 5, true score 3%": case(clustered, 30, 5, 0.03),
    "Mean: 20 graded scores near 0": case(clustered, 20, 1, 0.03, graded=True),
    "Mean: 50 items, true score 98%": case(clustered, 50, 1, 0.98),
    "Paired: 10 items": case(paired, 10, 1, 0.6, 0.5),
    "Paired: 5 groups of 6": case(paired, 5, 6, 0.6, 0.5),
    "Paired: 100 items, 3% against 0.3%": case(paired, 100, 1, 0.03, 0.1),
    "Corrected: 20 labels of 900": case(corrected, 900, 20, 0.5, 0.9),
    "Corrected: 100 labels, judge agrees 98%": case(corrected, 900, 100, 0.5, 0.98),
    "Corrected: 100 labels, true score 3%": case(corrected, 900, 100, 0.03, 0.9),
    "Gap: 12 questions, 12 events": case(gap, 12, 12, 0.1, 0.5),
}


def coverage(simulation, trials=TRIALS):
    rng = np.random.default_rng(0)
    outcomes = [simulation(rng) for _ in range(trials)]
    return np.mean([estimate.low <= truth <= estimate.high for estimate, truth in outcomes])


def narrowing(trials=TRIALS):
    """The corrected interval's mean width over that of its 100 labels alone, for a judge that agrees 90%."""
    rng, widths = np.random.default_rng(0), []
    for _ in range(trials):
        scores, labels, index = labelled(rng, 900, 100, 0.5, 0.9)
        known = ~np.isnan(labels)
        both = intervals.corrected_interval(scores, labels, index)
        alone = intervals.mean_interval(labels[known], index[known])
        widths.append([both.high - both.low, alone.high - alone.low])
    with_judge, without = np.mean(widths, axis=0)
    return with_judge / without


def peers():
    """The largest difference from statsmodels and ppi-python, where they estimate the same thing."""
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
    from statsmodels.regression.linear_model import OLS
    from statsmodels.stats.contingency_tables import mcnemar
    from statsmodels.stats.proportion import proportion_confint

    rng, each = np.random.default_rng(0), np.arange(200)
    first, second = draw(rng, np.full(200, 0.5)), draw(rng, np.full(200, 0.4))
    counts = np.histogram2d(first, second, bins=2)[0]
    chances, index = grouped(rng, 400, 0, 0.4)
    values = draw(rng, chances)
    robust = OLS(values, np.ones(len(values))).fit(cov_type="cluster", cov_kwds={"groups": index})
    scores, labels, clips = labelled(rng, 9000, 1000, 0.5, 0.9)
    known = ~np.isnan(labels)
    ours, theirs = (
        intervals.corrected_interval(scores, labels, clips),
        (labels[known], scores[known], scores[~known]),
    )
    pairs = {
        "statsmodels, Clopper-Pearson limits": (
            intervals.mean_interval(first, each)[1:],
            proportion_confint(first.sum(), 200, method="beta"),
        ),
        "statsmodels, cluster-robust limits, 400 groups": (
            intervals.mean_interval(values, index)[1:],
            robust.conf_int()[0],
        ),
        "statsmodels, McNemar's p": (
            intervals.difference_p(first - second, each),
            mcnemar(counts, exact=False, correction=False).pvalue,
        ),
        "ppi-python, estimate": (ours.mean, ppi_mean_pointestimate(*theirs)),
        "ppi-python, limits, 1,000 labels": (ours[1:], ppi_mean_ci(*theirs, alpha=0.05)),
    }
    return {name: np.abs(np.ravel(a) - np.ravel(b)).max() for name, (a, b) in pairs.items()}


if __name__ == "__main__":
    for heading, cases in (("Ordinary cases", ORDINARY), ("Small and near-zero cases", HARD)):
        print(f"| {heading} | Coverage |\n|---|---|")
        for name, simulation in cases.items():
            print(f"| {name} | {coverage(simulation):.1%} |")
        print()
    print(f"With the judge, 100 labels give an interval {narrowing():.2f} times as wide as alone.\n")
    print("| Beside | Largest difference |\n|---|---|")
    for name, difference in peers().items():
        print(f"| {name} | {difference:.4f} |")
