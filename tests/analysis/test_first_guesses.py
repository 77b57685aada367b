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
