"""95% intervals for means of values from 0 to 1 that come in groups. docs/trust.md gives their coverage."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.floating[Any]]
Codes = NDArray[Any]  # whole numbers from 0, such as each value's group
Term = tuple[float, Values, Codes]  # weight × the mean of values

Z = 1.959964  # the normal distribution's 97.5% point
UNSEEN = 0.25  # the variance of one more group, at its largest: a small sample may have missed it


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def influence(values: Values, groups: Codes, length: int = 0) -> Values:
    """Each group's pull on the mean. The sum of their squares is the cluster-robust variance."""
    return np.bincount(groups, values - values.mean(), length) / len(values)


def effective_size(values: Values, groups: Codes, copies: float = 1) -> float:
    """How many independent yes/no answers would pin the mean as tightly as `copies` samples like this one do."""
    from scipy.special import stdtrit

    mean = values.mean()
    count = copies * len(values) ** 2 / np.square(np.bincount(groups)).sum()  # groups, discounted for unequal sizes
    squares = count**2 * np.square(influence(values, groups)).sum() / copies
    spread = (squares + UNSEEN) / (count * mean * (1 - mean) + UNSEEN)  # 1 where each group is all 0 or all 1
    # The spread is estimated, which costs a Student's t; but no group is worth less than one yes/no answer.
    estimated = (count - 1) / spread * (Z / stdtrit(count - 1, 0.975)) ** 2 if count > 1.5 else 0
    return float(max(estimated, count / max(spread, 1)))


def mean_interval(values: Values, groups: Codes) -> Estimate:
    """Clopper-Pearson at the effective sample size, after Korn and Graubard."""
    from scipy.special import betaincinv

    if not len(values):
        return UNKNOWN
    mean, size = float(values.mean()), effective_size(values, groups)
    hits, misses = mean * size, (1 - mean) * size
    low = float(betaincinv(hits, misses + 1, 0.025)) if hits > 0 else 0.0
    high = float(betaincinv(hits + 1, misses, 0.975)) if misses > 0 else 1.0
    return Estimate(mean, low, high)


def sum_interval(terms: Sequence[Term], copies: float = 1) -> Estimate:
    """A weighted sum of means, from each one's Wilson limits and their correlation (Newcombe's method)."""
    length = max(groups.max() for *_, groups in terms) + 1
    weights = np.array([weight for weight, *_ in terms])
    means = np.array([values.mean() for _, values, _ in terms])
    sizes = np.array([effective_size(values, groups, copies) for _, values, groups in terms])
    shift = weights * (0.5 - means) * Z**2 / (sizes + Z**2)
    reach = abs(weights) * Z * np.sqrt(sizes * means * (1 - means) + Z**2 / 4) / (sizes + Z**2)
    pulls = np.array([weight * influence(values, groups, length) for weight, values, groups in terms])
    pulls /= np.maximum(np.linalg.norm(pulls, axis=1, keepdims=True), 1e-9)
    correlation = pulls @ pulls.T
    np.fill_diagonal(correlation, 1)
    down, up = (float(np.sqrt(side @ correlation @ side)) for side in (reach - shift, reach + shift))
    total = float(weights @ means)
    return Estimate(total, total - down, total + up)


def _gains_and_losses(weight: float, differences: Values, groups: Codes) -> list[Term]:
    """Apart, so that seeing no loss in a small sample does not rule losses out."""
    return [(weight, differences.clip(min=0), groups), (-weight, (-differences).clip(min=0), groups)]


def difference_interval(differences: Values, groups: Codes) -> Estimate:
    """The mean of paired differences, each from -1 to 1."""
    if not len(differences):
        return UNKNOWN
    return Estimate(*np.clip(sum_interval(_gains_and_losses(1, differences, groups)), -1, 1).tolist())


def difference_p(differences: Values, groups: Codes) -> float:
    """Two-sided p for no difference: McNemar's test, on each group's total."""
    from scipy.special import ndtr

    totals = np.bincount(groups, differences)
    all_one_way = min(1, 2 * 0.5 ** np.count_nonzero(abs(totals) > 1e-9))  # by chance. No p can be less.
    return float(max(all_one_way, 2 * ndtr(-abs(totals.sum()) / max(float(np.linalg.norm(totals)), 1e-9))))


def items_needed(differences: Values, groups: Codes, tests: int = 1) -> float:
    """How many items like these would show their mean difference as real 4 times in 5, as one of so many tests."""
    from scipy.special import ndtri

    totals = np.bincount(groups, differences)
    if abs(totals.sum()) < 1e-9:
        return np.inf if len(differences) else np.nan
    # For p, by Connor's formula. Then more, until the interval excludes 0 as often.
    luck = ndtri(0.8) * np.linalg.norm(influence(differences, groups))
    reach = ndtri(1 - 0.025 / tests) * np.linalg.norm(totals) / len(differences)
    fewest = np.ceil(np.log2(tests / 0.025)) / np.count_nonzero(abs(totals) > 1e-9)
    copies = max(fewest, ((reach + luck) / differences.mean()) ** 2)
    terms = _gains_and_losses(1, differences * np.sign(totals.sum()), groups)
    while sum_interval(terms, copies).low <= luck / np.sqrt(copies):
        copies *= 1.05
    return float(np.ceil(copies * len(differences)))


def corrected_interval(scores: Values, labels: Values, groups: Codes, weights: Values | None = None) -> Estimate:
    """The mean label, from the judge's scores and a random sample of labels (NaN elsewhere), by PPI++."""
    if weights is not None and np.ptp(weights):
        weights = weights / weights.max()
        scaled = corrected_interval(scores * weights, labels * weights, groups)
        return Estimate(*np.clip(np.divide(scaled, weights.mean()), 0, 1).tolist())
    known = ~np.isnan(labels)
    truth, judged = labels[known], scores[known]
    if known.all() or not scores.std():
        return mean_interval(truth, groups[known])
    covariance = np.mean((truth - truth.mean()) * (judged - judged.mean()))
    trust = min(float(covariance / scores.var(ddof=1) * (1 - known.mean())), 1)  # PPI++'s lambda
    if trust < 1e-9:
        return mean_interval(truth, groups[known])
    terms = [(trust, scores[~known], groups[~known]), (1 - trust, truth, groups[known])]
    estimate = sum_interval(terms + _gains_and_losses(trust, truth - judged, groups[known]))
    return Estimate(*np.clip(estimate, 0, 1).tolist())


def rescaled_interval(scores: Values, floor: Values, ceiling: Values, groups: Codes) -> Estimate:
    """The mean score where the floor's mean is 0 and the ceiling's is 1, all on the same items."""
    span = difference_interval(ceiling - floor, groups)
    if not span.mean > 0.01:
        return UNKNOWN
    ratio = float((scores - floor).mean() / span.mean)
    residuals = scores - floor - ratio * (ceiling - floor)  # the ratio's error, to first order
    scale = max(1, abs(residuals).max())
    _, low, high = np.array(difference_interval(residuals / scale, groups)) * scale / span.mean
    return Estimate(ratio, ratio + low, ratio + high)


def subtract(first: Estimate, second: Estimate) -> Estimate:
    """The difference of two independent estimates."""
    mean = first.mean - second.mean
    down = float(np.hypot(first.mean - first.low, second.high - second.mean))
    up = float(np.hypot(first.high - first.mean, second.mean - second.low))
    return Estimate(mean, mean - down, mean + up)
