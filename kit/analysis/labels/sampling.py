"""The random sample of clips to label, and which clips a sample may speak for."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from kit.analysis.labels.files import Labels, match_labels
from kit.analysis.results import CLIP, complete
from kit.common.files import digest

STRATUM = ["track", "model", "setting", "variant"]  # each has a sample of its own
LEAST_AFTER_A_GAP = 10  # labels


def _lots(rows: pd.DataFrame, draw: str) -> list[str]:
    """From the clip's own content, so that neither scores, later results nor a model's new name move its place."""
    names = zip(
        rows.clip_hash.where(rows.clip_hash != "", rows.model), rows["item"], rows["repeat"].astype(int), strict=True
    )
    return [digest([draw, *name]) for name in names]


def labelling_order(results: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """The kit's random sample: one row per scored clip, going round the models. Label from the top.

    Clips that are scored later take their places among the others, so labelling the first unlabelled tops it up.
    """
    rows = complete(results)
    clips = rows[(rows.status == "scored") & rows.kind.isin(["video", "image"])].drop_duplicates(CLIP)
    clips = clips.assign(draw=f"seed {seed}", lot=_lots(clips, f"seed {seed}")).sort_values("lot")
    clips = clips.assign(turn=clips.groupby(STRATUM).cumcount())
    return clips.sort_values(["turn", "lot"]).drop(columns=["turn", "lot"]).reset_index(drop=True)


def with_random_labels(results: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    """Adds each row's `label`, its raters' mean in the random sample or NaN, and the kit's `draw` that it came from."""
    table = match_labels(results, labels)
    drawn = table[(table.state == "matched") & (table["sample"] == "random")].sort_values("draw")
    found = drawn.groupby(CLIP, as_index=False).agg(label=("label", "mean"), draw=("draw", "last"))
    rows = results.drop(columns=["label", "draw"], errors="ignore")
    both = rows.merge(found.astype(rows[CLIP].dtypes.to_dict()), how="left", on=CLIP).set_axis(rows.index)
    return both.assign(label=both.label.astype(float), draw=both.draw.fillna(""))


def speaking_for(rows: pd.DataFrame) -> NDArray[np.float64]:
    """The labels that are a random sample of these scored rows, and NaN for the rest.

    A sample that was drawn before some of them were scored is none, until it has been topped up.
    """
    labels = np.full(len(rows), np.nan)
    for places in rows.reset_index(drop=True).groupby(STRATUM, sort=False).indices.values():
        own = rows.iloc[places]
        counts = _is_typed_sample(own)
        for draw in set(own.draw) - {""}:
            order = np.argsort(_lots(own, draw))
            is_done = ((own.draw == draw) | own.label.notna()).to_numpy()[order]
            reach = int(np.append(is_done, False).argmin())
            if reach >= LEAST_AFTER_A_GAP or not (own.draw.to_numpy()[order[reach:]] == draw).any():
                counts[order[:reach]] = True
        labels[places] = np.where(counts, own.label, np.nan)
        if np.isnan(labels[places]).all():
            return np.full(len(rows), np.nan)
    return labels


def _is_typed_sample(rows: pd.DataFrame) -> np.ndarray:
    """Labels that the kit did not draw are trusted, unless chance cannot explain how few of them a domain has."""
    from scipy.special import bdtr

    is_typed = rows.label.notna() & (rows.draw == "")
    domains = is_typed.groupby(rows.domain).agg(["sum", "size"])
    chances = bdtr(domains["sum"].to_numpy(), int(is_typed.sum()), (domains["size"] / len(rows)).to_numpy())
    return np.array(is_typed & (chances.min() * len(domains) > 0.005))
