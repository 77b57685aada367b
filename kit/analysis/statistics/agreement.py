"""How well a judge agrees with labels, and how many more labels would settle a comparison."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.results import passes
from kit.analysis.statistics.intervals import UNKNOWN, Codes, Estimate, Values, Z, mean_interval


def kappa(first: Values, second: Values) -> float:
    """Cohen's kappa for two lists of passes and fails."""
    chance = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean()) if len(first) else 1
    return float(((first == second).mean() - chance) / (1 - chance)) if chance < 1 else np.nan


def rank_correlation(first: Values, second: Values) -> float:
    from scipy.stats import rankdata

    is_defined = len(first) and np.ptp(first) and np.ptp(second)
    return float(np.corrcoef(rankdata([first, second], axis=1))[0, 1]) if is_defined else np.nan


def alignment(pairs: pd.DataFrame) -> dict[str, tuple[Estimate, int]]:
    """Each figure and its number of clips, from rows of track, group, score and the reference `label`."""
    groups = pd.factorize(pairs["group"])[0]
    scores, labels = pairs.score.to_numpy(float), pairs.label.to_numpy(float)
    figures = {}
    if (is_decided := passes(pairs).notna().to_numpy()).any():  # a likeness can only be correlated
        judged, truth = (passes(pairs, column).to_numpy()[is_decided] for column in ("score", "label"))
        agree, own = (judged == truth).astype(float), pd.factorize(groups[is_decided])[0]
        subsets = {"Agreement": truth >= 0, "Sensitivity": truth == 1, "Specificity": truth == 0}
        figures = {name: (mean_interval(agree[kept], own[kept]), int(kept.sum())) for name, kept in subsets.items()}
        figures["Kappa"] = _bootstrap(kappa, judged, truth, own), len(agree)
    if not np.isin([scores, labels], [0, 1]).all():
        figures["Rank correlation"] = _bootstrap(rank_correlation, scores, labels, groups), len(pairs)
    return figures


def _bootstrap(measure: Callable[..., float], first: Values, second: Values, groups: Codes) -> Estimate:
    """Resample groups. Each limit's pool has one more group that pulls its way, so that perfect agreement
    on a few clips does not give an interval of no width."""
    if np.isnan(value := measure(first, second)):
        return UNKNOWN
    rng, count, limits = np.random.default_rng(0), groups.max() + 2, []
    a, members = np.append(first, 1), np.append(groups, count - 1)
    for other, quantile in ((0, 0.025), (1, 0.975)):
        b = np.append(second, other)
        draws = (np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(400))
        values = [measure(a.repeat(times[members]), b.repeat(times[members])) for times in draws]
        limits.append(float(np.nanquantile(values, quantile)))
    return Estimate(value, min(limits[0], value), max(limits[1], value))


def labels_needed(first: Mapping[Any, Any], second: Mapping[Any, Any]) -> float:
    """More labels, for two rows of `summarize(..., labels=...)` together, until their difference excludes 0.

    It supposes that the corrected means stay put. Infinite if labelling every clip would not be enough.
    """
    more = np.arange(max(first["n"], second["n"]) + 1)
    variance, spent = np.zeros(len(more)), np.zeros(len(more))
    for row in (first, second):
        n, known = row["n"], row["labels"]
        if not known:
            return np.nan
        labelled = np.minimum(known + more, n)
        now = ((row["high"] - row["low"]) / 2 / Z) ** 2
        floor = min(now, row["mean"] * (1 - row["mean"]) / n)  # what is left with every clip labelled
        share = (1 / labelled - 1 / n) / (1 / known - 1 / n) if known < n else 1
        variance += floor + (now - floor) * share
        spent += labelled - known
    enough = Z * np.sqrt(variance) < abs(first["mean"] - second["mean"])
    return float(spent[enough][0]) if enough.any() else np.inf
