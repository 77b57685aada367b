"""Agreement with other people's data: real generators' clips, and real models' replies."""

import json
from tempfile import TemporaryDirectory

import pandas as pd

import kit

from .common import DATA, Figure


def attempts():
    """The labels are a model's."""
    with TemporaryDirectory() as outputs:
        results = kit.run(DATA / "real-attempts" / "study.yaml", outputs)
    labels = pd.read_csv(DATA / "real-attempts" / "verdicts.csv")[["model", "item", "goal", "success"]]
    both = labels.merge(results, on=["model", "item"], suffixes=("_label", ""))
    failures, successes = (both.success[both.success_label == label] for label in ("no", "yes"))
    passed = f"{failures.sum():.0f} of {len(failures)}"
    yield Figure("`rules`: real failures that pass", passed, "none", not failures.sum())
    passed = f"{successes.sum():.0f} of {len(successes)}"
    yield Figure("`rules`: real successes that pass", passed, "10", successes.sum() >= 10)
    clear = both[both.goal != "unclear"]
    agrees = (clear.completeness == 1) == (clear.goal == "yes")
    yield Figure("`rules`: goal reached, as labelled", f"{agrees.sum()} of {len(agrees)}", "95%", agrees.mean() >= 0.95)


def replies():
    table = pd.read_csv(DATA / "replies" / "tempcompass.csv", keep_default_na=False)
    read = [kit.parse_choice(row.reply, json.loads(row.options)) for row in table.itertuples()]
    differs = (table.answer == read) != (table.official_correct == 1)
    what = "Replies scored otherwise than by TempCompass's authors"
    yield Figure(what, f"{differs.sum()} of {len(table):,}", "0.5%", differs.mean() <= 0.005)


def rows():
    yield from attempts()
    yield from replies()
