"""A simulated study with every kind of result and simulated labels. No model or person made any of it."""

import json

import numpy as np
import pandas as pd
import pytest

from kit.analysis.labels.sampling import labelling_order
from kit.common.tabular import write_csv
from kit.store.columns import COLUMNS, PHYSICS_IQ, TAKE_2

DOMAINS = {
    "perception": ["Knowledge", "Life Record", "Sports", "Artistic Performance", "Film & TV", "Multilingual"],
    "prediction": ["Natural Sciences", "Sociology & Humanities"],
    "procedure": ["structured_puzzles", "visual_organization", "spatiotemporal", "physical_manipulation"],
}
SKILLS = ["planning", "spatial", "temporal", "physics", "affordance", "topology", "attribute_grounding"]
CAUSES = {
    "perception": ["chose a wrong option", "said right but showed wrong", "gave no answer"],
    "prediction": ["moved differently", "nothing moves"],
    "procedure": ["jumped", "went through a wall", "piece copied", "stopped short"],
}
JUDGES = {"perception": ("blind", "reader"), "prediction": ("motion", ""), "procedure": ("rules", "")}


def rows(rng, track, model, skill, items, kind="video", setting="", audio=1):
    index = np.arange(items)
    right = rng.random(items) < skill
    table = pd.DataFrame({"item": [f"{number:04}" for number in index], "score": right.astype(float)})
    method, judge = ("choice", "") if kind == "baseline" else JUDGES[track]
    table = table.assign(track=track, model=model, kind=kind, setting=setting, repeat=0, method=method, judge=judge)
    table = table.assign(status="scored", domain=np.take(DOMAINS[track], index // 2, mode="wrap"))
    table["clip_hash"] = "" if kind == "baseline" else f"{track}{model}{setting}" + table["item"]
    if track != "procedure":
        table = table.assign(scene=table["item"], twin=[f"pair{n // 2}" for n in index], group=lambda t: t.twin)
    if track == "perception":
        said = np.where(rng.random(items) < skill**0.5, "A", "B") if audio else ""
        table = table.assign(answer="A", shown=np.where(right, "A", "C"), said=said, has_audio=audio, options=4)
        table["duration"] = np.take(["short", "medium", "long"], index // 12, mode="wrap")
    elif track == "prediction":
        score = (0.05 + 0.85 * skill + rng.normal(0, 0.1, items)).clip(0, 1)
        table = table.assign(score=score, right=right * 1.0, subdomain=[f"Kind {n // 2 % 4}" for n in index])
        table[PHYSICS_IQ] = np.column_stack([score * 0.6, score * 0.5, score * 0.5, 0.02 * (1 - score)])
        table[TAKE_2] = [0.62, 0.52, 0.55, 0.002]
    else:
        tier = rng.binomial(2, skill ** (0.7 + 0.3 * (index % 3))) / 2
        rubric = np.where(right, 1, 0.6111)
        table = table.assign(completeness=tier, rubric=rubric, score=tier * rubric, success=1.0 * (tier * rubric == 1))
        table = table.assign(level=[f"lv{n % 3 + 1}" for n in index], task=[f"task_{n // 2 % 8}" for n in index])
        table["skills"] = [f"{SKILLS[n // 2 % 8 % 7]};{SKILLS[(n // 2 % 8 + 3) % 7]}" for n in index]
        if kind == "image":
            table["score"] = table.success
    table["cause"] = np.where(table.score < (1 if track == "procedure" else 0.5), rng.choice(CAUSES[track], items), "")
    if kind == "video" and audio:
        lost = rng.random(items) < 0.04
        table.loc[lost, ["score", "right", "success", "completeness", "rubric", *PHYSICS_IQ]] = np.nan
        table.loc[lost, "status"] = "refused"
    return table.reindex(columns=COLUMNS)


def write_study(folder, models=("sim-a", "sim-b"), items=96, seed=0):
    rng = np.random.default_rng(seed)
    skills = dict(zip(models, np.linspace(0.7, 0.15, len(models)), strict=True))
    parts, audit = [], []
    for track in DOMAINS:
        for place, (model, skill) in enumerate(skills.items()):
            skill = rng.uniform(0.25, 0.65) if track == "prediction" else skill
            parts.append(rows(rng, track, model, skill, items, audio=1 - place % 2))
        for name, skill in (("oracle", 1), ("frozen", 0)):
            parts.append(rows(rng, track, f"control/{name}", skill, items, "control", audio=skill))
        for name, skill, expected in (("control/oracle", 1, 1), ("probe/zoom", 0.25, 0)):
            probe = rows(rng, track, name, skill, 24, name.split("/")[0])
            audit.append(probe.assign(expected=expected, score_again=probe.score))
    for setting, skill in (("native", 0.8), ("flattened", 0.65), ("no-video", 0.35)):
        parts.append(rows(rng, "perception", "sim-mllm", skill, items, "baseline", setting))
    parts.append(rows(rng, "prediction", models[0], 0.1, items, setting="blank"))
    parts.append(rows(rng, "procedure", "sim-image", 0.5, items, "image"))
    results = pd.concat(parts, ignore_index=True)
    results["rewrites_prompt"] = results.model.eq(models[-1]).where(lambda marked: marked).astype(float)
    write_csv(folder / "results.csv", results)
    write_csv(folder / "audit.csv", pd.concat(audit))
    drawn = labelling_order(results[results.track == "perception"]).head(40 * len(models))
    labels = pd.concat([drawn.assign(rater="simulated 1"), drawn.head(20).assign(rater="simulated 2")])
    labels = labels.assign(label=abs(labels.score - (rng.random(len(labels)) < 0.1)), sample="random")
    write_csv(
        folder / "labels.csv", labels[["model", "item", "label", "rater", "track", "clip_hash", "sample", "draw"]]
    )
    entry = {
        "kind": "video",
        "source": "open",
        "width": 1280,
        "height": 720,
        "seconds": 5,
        "usd_per_second": 0.1,
    }
    run = {
        "study": folder.name,
        "settings": {"seed": seed, "prediction_input": "last_frame"},
        "prompts": {"perception": "Show your <answer>."},
        "versions": {"numpy": np.__version__},
        "models": [{"name": model, "id": model, **entry} for model in models],
        "judges": [{"track": "perception", "method": "blind", "judge": "reader", "note": "a stand-in"}],
    }
    (folder / "run.json").write_text(json.dumps(run))
    return folder


@pytest.fixture(scope="session")
def simulate():
    return write_study
