"""A study's folder, rebuilt from the store: results.csv, audit.csv, run.json and conditions/."""

import filecmp
import json
import os
import platform
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from kit import models
from kit.analysis.results import COLUMNS
from kit.errors import KitError, Missing
from kit.files import atomic, write
from kit.items import Event, Question, Task
from kit.judges import METHODS
from kit.models.control import SCRIPTS
from kit.run.cases import Case
from kit.run.pipeline import Pipeline
from kit.run.stored import Stored
from kit.tabular import write_csv

PACKAGES = "thinking-in-video-kit av diffusers google-genai numpy openai openai-whisper pillow scipy torch transformers"


@lru_cache(maxsize=64)  # an item's models follow one another
def _relative(path: Path, folder: Path) -> str:
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()


def _exported(case: Case) -> tuple[Path, Path]:
    """The item's image and prompt, in the study's folder."""
    image = Path("conditions", case.track, f"{case.name}.png")
    return image, image.with_suffix(".image.txt" if case.model.output == "image" else ".txt")


def _about(stored: Stored, case: Case, folder: Path) -> dict[str, Any]:
    """The columns that do not depend on the judge."""
    item, model = case.item, case.model
    row: dict[str, Any] = {
        "track": case.track, "model": model.name, "setting": model.setting, "kind": models.kind(model),
        "item": item.id, "repeat": case.repeat, "domain": item.domain, "subdomain": item.subdomain,
        "group": item.group or item.id, "cost_usd": 0.0, **item.columns,
    }  # fmt: skip
    if isinstance(item, Question):
        row |= {"question": item.question, "answer": item.answer, "options": len(item.options)}
    elif isinstance(item, Task):
        row |= {
            "question": item.goal,
            "task": item.task,
            "level": item.level,
            "skills": ";".join(item.skills),
        }
    if model.output != "text":
        row["prompt"] = _exported(case)[1].as_posix()
    with suppress(KitError):
        if isinstance(item, Event):
            row["gold"] = json.dumps([_relative(item.gold.video, folder), item.gold.start, item.gold.end])
            row["question"] = stored.description(case)
            row["description_source"] = "supplied" if item.description else "made" if row["question"] else "none"
    with suppress(KitError):
        if stored.sees_condition(case):
            row["condition"] = _relative(stored.condition(case), folder)
    with suppress(KitError):
        if models.is_paid(model) and model.output != "text":
            row["cost_usd"] = stored.job(stored.clip_key(case)).get("usd", 0.0)
        if model.output != "text":
            clip = stored.clip(case)
            row |= {"clip": _relative(clip, folder), "clip_hash": stored.store.hash(clip)}
            row["transcript"] = stored.transcript(case)
    return row


def _rows(stored: Stored, case: Case, folder: Path) -> Iterator[dict[str, Any]]:
    about = _about(stored, case, folder)
    for judge in stored.judges(case):
        row: dict[str, Any] = about | {
            "method": judge.method,
            "judge": "" if judge.method == "choice" else judge.name,
        }
        about["cost_usd"] = 0.0  # a clip's price stands in its first row only
        try:
            verdict = stored.verdict(case, judge)
        except KitError as error:
            row["status"], row["detail"] = stored.why(error, case.model)
        else:
            row |= verdict["columns"] | {
                "status": "scored",
                "score": verdict["score"],
                "reason": verdict["reason"],
                "violations": json.dumps(verdict["violations"], ensure_ascii=False) if verdict["violations"] else "",
                "verdict": _relative(stored.store.path("verdicts", verdict["key"]), folder),
                "cost_usd": round(row["cost_usd"] + sum(call["usd"] for call in verdict["calls"]), 6),
            }
        if case.audit:
            row["expected"] = float(SCRIPTS[case.model.id].passes)
            with suppress(KitError):
                row["score_again"] = stored.verdict(case, judge, take=1)["score"]
        yield row


def results(pipeline: Pipeline, cases: Iterable[Case], audit: bool = False) -> pd.DataFrame:
    rows = [row for case in cases if case.audit == audit for row in _rows(pipeline.stored, case, pipeline.folder)]
    return pd.DataFrame(rows, columns=[*COLUMNS, "prompt", "gold", *(["expected", "score_again"] if audit else [])])


def publish(pipeline: Pipeline) -> pd.DataFrame:
    """Always for the whole study, and under a lock, so that a partial or parallel run drops no row."""
    folder = pipeline.folder
    with FileLock(pipeline.shop.records / "results.lock"):
        table = results(pipeline, pipeline.all_cases)
        write_csv(folder / "results.csv", table)
        if len(audit := results(pipeline, pipeline.all_cases, audit=True)):
            write_csv(folder / "audit.csv", audit)
        else:
            (folder / "audit.csv").unlink(missing_ok=True)
        write(folder / "run.json", json.dumps(_run_record(pipeline), indent=1, ensure_ascii=False))
        export_conditions(pipeline)
    return table


def failures(pipeline: Pipeline, table: pd.DataFrame) -> list[str]:
    """The commonest causes among the chosen rows that ended in `error` or `unconfirmed`."""
    chosen = {(case.track, case.model.name, case.item.id) for case in pipeline.cases}
    table = pd.concat([table, results(pipeline, pipeline.cases, audit=True)])
    bad = table[table.status.isin(["error", "unconfirmed"])]
    bad = bad.loc[[key in chosen for key in zip(bad.track, bad.model, bad["item"], strict=True)]]
    causes = sorted((rows for _, rows in bad.groupby(["status", "detail"])), key=len, reverse=True)
    lines = [
        f"{len(rows)} {row.status}, such as {row.model} on {row['item']}: {row.detail}"
        for rows in causes[:10]
        for row in [rows.iloc[0]]
    ]
    return lines + [f"and {len(causes) - 10} more causes: see `detail` in results.csv"] * (len(causes) > 10)


def missing_clips(pipeline: Pipeline) -> list[str]:
    names = defaultdict(list)
    for case in pipeline.cases:
        if isinstance(case.given, Missing):
            names[case.model.label].append(f"{case.track}/{case.name}" + f".{case.repeat + 1}" * bool(case.repeat))
    return [
        f"{label} has no clip for {len(absent):,} of its items: {', '.join(absent[:5])}{', ...' * (len(absent) > 5)}"
        for label, absent in names.items()
    ]


def _run_record(pipeline: Pipeline) -> dict[str, Any]:
    study = pipeline.study
    used = {"perception"} & set(study.suites)
    if "prediction" in study.suites:
        used.add(f"prediction_{study.settings.prediction_input}")
    used |= {"describe" for case in pipeline.all_cases if pipeline.stored.uses_describer(case)}
    used |= {f"baseline_{model.setting.replace('-', '_')}" for model in study.models if model.output == "text"}
    judges = [(track, judge) for track, listed in study.judges.items() for judge in listed]
    used |= {name for track, judge in judges for name in METHODS[track, judge.method].prompts}
    shown = {
        "name",
        "setting",
        "id",
        "source",
        "width",
        "height",
        "seconds",
        "audio",
        "usd_per_second",
        "note",
    }
    return {
        "study": study.name,
        "study_file": _relative(study.path, pipeline.folder),
        "settings": study.settings.model_dump(mode="json", exclude={"prompts"}),
        "prompts": {name: study.prompts[name] for name in sorted(used)},
        "versions": {"python": platform.python_version()} | {name: version(name) for name in PACKAGES.split()},
        "models": [
            # The size and length of clips made elsewhere are known only if the study or the catalog gives them.
            {
                "kind": models.kind(model),
                **model.model_dump(mode="json", include=shown, exclude_unset=model.backend in ("folder", "function")),
            }
            for model in study.models
        ],
        "judges": [
            {
                "track": track,
                "method": judge.method,
                "judge": judge.name,
                "note": judge.model.note if judge.model else "",
            }
            for track, judge in judges
        ],
    }


def export_conditions(pipeline: Pipeline) -> int:
    """Each item's image and prompt, under the name that its clip should have."""
    root, stored = pipeline.folder / "conditions", pipeline.stored
    current: set[Path] = set()
    cases = [case for case in pipeline.all_cases if case.model.setting in ("", "flattened")]
    # Controls come first, so that a model's case replaces theirs: they read no prompt and wait for no description.
    exported = {_exported(case): case for case in sorted(cases, key=lambda case: case.model.backend != "control")}
    for paths, case in exported.items():
        image, text = (pipeline.folder / path for path in paths)
        try:
            source, prompt = stored.condition(case), stored.prompt(case).encode()
        except KitError:
            continue
        current |= {image, text}
        # A copy, not a link: an edit to it must not reach the store.
        if not (image.is_file() and filecmp.cmp(image, source)):
            with atomic(image) as scratch:
                shutil.copy2(source, scratch)
        if not text.is_file() or text.read_bytes() != prompt:
            write(text, prompt)
    for prompt_file in set(root.glob("*/*.txt")) - current:  # of items that changed or left; a user's clips stay
        if (
            image := prompt_file.with_name(prompt_file.name.removesuffix(".txt").removesuffix(".image") + ".png")
        ).exists():
            prompt_file.unlink()
            if image not in current:
                image.unlink()
    return sum(path.suffix == ".png" for path in current)
