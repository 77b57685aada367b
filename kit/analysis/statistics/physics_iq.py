"""Physics-IQ's scores for a whole run, from each clip's metrics."""

from typing import Any

import numpy as np
import pandas as pd

from kit.analysis.statistics import intervals
from kit.analysis.statistics.means import means, with_coverage
from kit.store.columns import PHYSICS_IQ, TAKE_2


def original_score(rows: pd.DataFrame) -> dict[Any, Any]:
    """The original benchmark's score, from 0 to 1, with a jackknife interval over groups."""
    from scipy.special import stdtrit

    def score(metrics: intervals.Values) -> Any:
        model, take_2 = metrics[..., :4], metrics[..., 4:]
        ratios = model[..., :3] / np.maximum(take_2[..., :3], 1e-9)
        return ratios.mean(axis=-1) - (model[..., 3] - take_2[..., 3])

    known = rows.dropna(subset=["score", *PHYSICS_IQ, *TAKE_2])
    estimate = intervals.UNKNOWN
    if len(known):
        groups = known.groupby(["group", "item"])[PHYSICS_IQ + TAKE_2].mean().groupby("group")
        sums, sizes = groups.sum().to_numpy(), groups.size().to_numpy()[:, None]
        mean, reach = score(sums.sum(axis=0) / sizes.sum()), np.inf
        if len(sums) > 1:
            without = score((sums.sum(axis=0) - sums) / (sizes.sum() - sizes))
            reach = stdtrit(len(sums) - 1, 0.975) * np.sqrt((len(sums) - 1) * without.var())
        estimate = intervals.Estimate(*np.clip([mean, mean - reach, mean + reach], 0, 1).tolist())
    return with_coverage(estimate, len(known), len(rows), least=np.nan)


def official_scores(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """One model's scores, as records with a `column`. Each repeat is a run, and Verified asks for their spread."""
    records = [{"column": "Physics-IQ score", **original_score(rows)}]
    verified = rows.assign(value=rows.physics_iq_verified.where(rows.score.notna()))
    if verified.value.notna().any():
        runs = verified.groupby("repeat").value.mean().dropna()
        spread = f"{100 * runs.std():.2f} over {len(runs)} runs" if len(runs) > 1 else "one run"
        records.insert(0, {"column": "Verified score", **means(verified, [], "value").iloc[0]})
        records.insert(1, {"column": "Its standard deviation", "text": spread})
    return records
