"""A study's result files, rebuilt from the store: results.csv, audit.csv and run.json."""

import json
import platform
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from kit.analysis.results import COLUMNS
from kit.clips import Clip
from kit.common.files import digest, relative, write
from kit.common.tabular import write_csv
from kit.errors import KitError
from kit.generation import BASELINE_PROMPTS
from kit.items import Span, drawn
from kit.models.base import VLM, Generator
from kit.runner.attempts import Attempt
from kit.runner.export import export_conditions, exported_paths
from kit.runner.opened import OpenStudy, Place
from kit.store import keys
from kit.store.old_labels import upgrade_labels
from kit.tracks import TRACKS

PACKAGES = "thinking-in-video-kit av diffusers google-genai numpy openai openai-whisper pillow scipy torch transformers"
_MODEL_FACTS = {"name", "setting", "id", "source", "width", "height", "seconds", "audio", "usd_per_second", "note"}
_relative = lru_cache(maxsize=64)(relative)  # an item's models follow one another


def publish(opened: OpenStudy, reached: Iterable[Place], attempts: Sequence[Attempt] | None = None) -> None:
    """Always for the whole study as its file stands now, and under a lock, so that no run drops another's rows.

    `attempts` spares a second look where the run had nothing to do and covered every case.
    """
    with FileLock(opened.session.records / "results.lock"):
        if attempts is None:
            with suppress(KitError):  # an edit may be half done
                opened = OpenStudy(opened.study.path, opened.session.outputs)
            attempts = list(opened.look_up(opened.cases, reached))
        with suppress(KitError):  # the report says what is wrong with either file
            upgrade_labels(opened.folder)
        write_csv(opened.folder / "results.csv", table(opened, [each for each in attempts if not each.case.is_audit]))
        if audited := [each for each in attempts if each.case.is_audit]:
            write_csv(opened.folder / "audit.csv", table(opened, audited))
        else:
            (opened.folder / "audit.csv").unlink(missing_ok=True)
        write(opened.folder / "run.json", json.dumps(_run_record(opened), indent=1, ensure_ascii=False))
        export_conditions(opened, attempts)


def table(opened: OpenStudy, attempts: Iterable[Attempt]) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    charged: set[object] = set()
    for attempt in attempts:
        if attempt.case.take:  # it follows the first take
            rows[-1]["score_again"] = attempt.verdict and attempt.verdict.score
        else:
            rows.append(_about(opened, attempt) | _outcome(opened, attempt) | {"cost_usd": _cost(attempt, charged)})
    columns = dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)])
    return pd.DataFrame(rows, columns=list(columns)).astype({"seed": "Int64"})


def _about(opened: OpenStudy, attempt: Attempt) -> dict[str, Any]:
    case, item, model = attempt.case, attempt.case.item, attempt.case.model
    row = {
        "track": item.track,
        "model": model.name,
        "setting": model.setting,
        "kind": model.kind,
        "variant": case.variant.name,
        "item": item.id,
        "repeat": case.repeat,
        "domain": item.domain,
        "subdomain": item.subdomain,
        "group": item.group or item.id,
        "method": "choice" if isinstance(model, VLM) else case.judge.method,
        "judge": "" if isinstance(model, VLM) else case.judge.name,
        "display_name": model.display_name,
        "series": model.series,
        "step": model.step,
        **item.labels,
        **item.columns(attempt.condition.description if attempt.condition else ""),
    }
    if isinstance(gold := row.get("gold"), Span):
        row["gold"] = json.dumps([_relative(gold.video, opened.folder), gold.start, gold.end])
    row |= {name: _relative(value, opened.folder) for name, value in row.items() if isinstance(value, Path)}
    if isinstance(model, Generator):
        row["prompt"] = exported_paths(case)[1].as_posix()
        row["rewrites_prompt"] = 1.0 if model.rewrites_prompt else None
    if case.is_audit:
        row |= {"expected": float(TRACKS[item.track].controls[model.id].passes), "score_again": None}
    return row


def _outcome(opened: OpenStudy, attempt: Attempt) -> dict[str, Any]:
    case, clip, verdict, store, folder = (
        attempt.case,
        attempt.clip,
        attempt.verdict,
        opened.session.store,
        opened.folder,
    )
    row: dict[str, Any] = {"transcript": attempt.transcript}
    error = case.file if isinstance(case.file, KitError) else attempt.error
    try:
        if attempt.condition and "flatten" in case.stages:
            shown = attempt.condition.blank() if case.model.setting == "blank" else attempt.condition
            row["condition"] = _relative(shown.file(store), folder)
        if isinstance(clip, Clip) and clip.path:
            row |= {"clip": relative(clip.path, folder), "clip_hash": store.hash(clip.path)}
            row |= {name: clip.record.get(name) for name in ("seed", "rewritten_prompt")}
            row["generation_s"] = clip.record.get("seconds")
            if clip.path.is_dir():
                row["clip_fps"] = getattr(case.model, "fps", None)
    except KitError as unreadable:
        error = unreadable
    if error or not verdict:
        return row | {"status": error and error.status, "detail": str(error)}
    violations = [violation.record() for violation in verdict.violations]
    return (
        row
        | dict(verdict.columns)
        | {
            "status": "scored",
            "score": verdict.score,
            "reason": verdict.reason,
            "violations": json.dumps(violations, ensure_ascii=False) if violations else "",
            "verdict": verdict.file and relative(verdict.file, folder),
        }
    )


def _cost(attempt: Attempt, charged: set[object]) -> float:
    """What rows share, such as a clip that two judges score, stands in the first of them only."""
    parts: dict[object, float] = {}
    if isinstance(attempt.clip, Clip):
        parts[attempt.clip.path] = attempt.clip.record.get("usd", 0.0)
    if attempt.verdict:
        parts[attempt.verdict.file] = sum(call["usd"] for call in attempt.verdict.calls)
    elif attempt.error:
        parts[getattr(attempt.error, "key", None)] = attempt.error.usd
    usd = sum(usd for work, usd in parts.items() if work not in charged)
    charged.update(parts)
    return round(usd, 6)


def _run_record(opened: OpenStudy) -> dict[str, Any]:
    study, first = opened.study, opened.study.variants[0]
    judges = [(track, judge) for track, listed in study.judges.items() for judge in listed]
    used = {name for track, judge in judges for name in judge.method_in(track).prompts}
    used |= {BASELINE_PROMPTS[model.setting] for model in study.models if isinstance(model, VLM)}
    used |= {"describe" for case in opened.cases if case.describer}
    for item in {case.item.track: case.item for case in reversed(opened.cases)}.values():
        used.add((drawn(item) if TRACKS[item.track].prompts else item).prompt_name(first))
    used.discard("")
    return {
        "study": study.name,
        "study_file": relative(study.path, opened.folder),
        "settings": study.settings.model_dump(mode="json", exclude={"prompts"}),
        "prompts": {name: first.prompt(name) for name in sorted(used)},
        "versions": _versions(),
        "models": [_model_record(opened, model) for model in study.models],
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


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES.split()}


def _model_record(opened: OpenStudy, model: Generator | VLM) -> dict[str, Any]:
    # The size and length of clips made elsewhere are known only if the study or the catalog gives them.
    is_own = model.backend in ("folder", "function")
    record = {"kind": model.kind, **model.model_dump(mode="json", include=_MODEL_FACTS, exclude_unset=is_own)}
    # These tell two models of one name apart when studies are combined.
    if isinstance(model, Generator) and model.backend == "folder":
        record["folder"] = relative(Path(model.folder), opened.folder)
    elif isinstance(model, Generator):
        with suppress(KitError):
            record["recipe"] = digest(keys.model_recipe(model, opened.session.store))
    return record
