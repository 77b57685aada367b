"""A study's result files, rebuilt from the store: results.csv, audit.csv and run.json."""

import json
import platform
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.metadata import version
from itertools import chain, islice, product, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from kit.analysis.results import load_run
from kit.clips import Answer, Clip
from kit.common.files import digest, relative, write
from kit.common.tabular import write_csv
from kit.errors import KitError
from kit.generation import BASELINE_PROMPTS
from kit.items import Span
from kit.judges.context import Judge
from kit.models.backends import Control, Function, SavedClips
from kit.models.base import VLM, Generator
from kit.runner.edits import Edits
from kit.runner.export import Prompts, export_conditions, exported_paths
from kit.runner.opened import OpenStudy, Place
from kit.runner.steps import Progress
from kit.runner.study import Study
from kit.services.asking import paid_for
from kit.store import keys
from kit.store import release_0_1 as older
from kit.store.columns import COLUMNS
from kit.tracks import TRACKS

PACKAGES = "thinking-in-video-kit av diffusers google-genai numpy openai openai-whisper pillow scipy torch transformers"
_MODEL_FACTS = {"name", "setting", "id", "source", "width", "height", "seconds", "audio", "usd_per_second", "note"}
ROWS_AT_ONCE = 500
MEASURED = 50  # clips of each model, as opening a file takes far longer than looking up its row
_relative = lru_cache(maxsize=64)(relative)  # an item's models follow one another
_Content = tuple[str, float | None]  # a row's `clip_hash` and `clip_fps`


class Results:
    """A study's rows, from each case's progress."""

    def __init__(self, opened: OpenStudy) -> None:
        self.opened, self.prompts = opened, Prompts()
        self._rows: dict[bool, list[dict[str, Any]]] = {False: [], True: []}  # by whether they are the audit's
        self._tables: dict[bool, list[pd.DataFrame]] = {False: [], True: []}  # of earlier rows, which take less room
        self._charged: set[int] = set()  # hashes, as paths take much more room
        self._used: set[tuple[str, str]] = set()  # prompts, by name and variant
        self._clips: dict[str, dict[object, dict[_Content, Path]]] = defaultdict(dict)  # some, by model and task

    def add(self, progress: Progress) -> None:
        case, rows = progress.case, self._rows[progress.case.is_audit]
        if case.judge.take:  # it follows the first take
            rows[-1]["score_again"] = progress.verdict and progress.verdict.score
            return
        if len(rows) == ROWS_AT_ONCE:
            self._tables[case.is_audit].append(pd.DataFrame(rows))
            rows.clear()
        row = _about(self.opened, progress) | _outcome(self.opened, progress)
        rows.append(row | {"cost_usd": self._cost(progress)})
        self.prompts.add(progress)
        self._used |= {(name, case.variant.name) for name in _prompts_used(progress)}
        if "clip_hash" in row and row["status"] == "scored" and not case.is_audit:
            task = row["track"], row["variant"], row["domain"], row.get("task"), row.get("level")
            if len(clips := self._clips[case.model.label].setdefault(task, {})) < MEASURED:
                clips[row["clip_hash"], row["clip_fps"]] = progress.result("generate").path

    def _measured(self) -> Iterator[dict[str, Any]]:
        """The form of each model's clips, from its tasks in turn, since a server may not make what it is asked for."""
        known = {}
        with suppress(KitError, KeyError, TypeError):  # a damaged run.json is about to be replaced
            known = {(form["clip_hash"], form["clip_fps"]): form for form in load_run(self.opened.folder)["measured"]}
        sample: dict[_Content, Path] = {}
        for tasks in self._clips.values():
            in_turn = chain.from_iterable(zip_longest(*(clips.items() for clips in tasks.values())))
            sample.update(islice(filter(None, in_turn), MEASURED))
        for content, path in sample.items():
            with suppress(KitError):
                yield known.get(content) or _form(path, *content)

    def _parts(self, of_audit: bool) -> Iterator[pd.DataFrame]:
        tables = [*self._tables[of_audit], pd.DataFrame(self._rows[of_audit])]
        columns = list(dict.fromkeys(chain(COLUMNS, *(table.columns for table in tables))))
        return (table.reindex(columns=columns).astype({"seed": "Int64"}) for table in tables)

    def table(self, of_audit: bool = False) -> pd.DataFrame:
        return pd.concat(self._parts(of_audit), ignore_index=True)

    def _cost(self, progress: Progress) -> float:
        """What rows share, such as a clip that two judges score, stands in the first of them only."""
        clip, verdict, parts = progress.clip, progress.verdict, dict[str, float]()
        if isinstance(clip, Answer):
            parts |= paid_for(clip.calls, clip.path)
        elif clip and (usd := clip.record.get("usd")):
            parts[str(clip.path)] = usd
        if verdict:
            parts |= paid_for(verdict.calls, verdict.file)
        for stored in progress.stored.values():
            parts |= stored.failure.paid if stored.failure else {}
        usd = sum(usd for work, usd in parts.items() if hash(work) not in self._charged)
        self._charged.update(map(hash, parts))
        return round(usd, 6)

    def save(self) -> None:
        opened, folder = self.opened, self.opened.folder
        with suppress(KitError):  # the report says what is wrong with either file
            older.upgrade_labels(folder)
        older.remember_clips_made(folder, opened.session.records)
        write_csv(folder / "results.csv", self._parts(of_audit=False))
        if self._rows[True]:
            write_csv(folder / "audit.csv", self._parts(of_audit=True))
        else:
            (folder / "audit.csv").unlink(missing_ok=True)
        run = _run_record(opened, self._used) | {"measured": list(self._measured())}
        write(folder / "run.json", json.dumps(run, indent=1, ensure_ascii=False))
        export_conditions(opened, self.prompts)


def results_of(opened: OpenStudy, progresses: Iterable[Progress]) -> Results:
    results = Results(opened)
    for progress in progresses:
        results.add(progress)
    return results


def publish(opened: OpenStudy, reached: Iterable[Place], results: Results | None = None) -> None:
    """Always for the whole study as its file stands now, and under a lock, so that no run drops another's rows.

    `results` spares a second look where the run had nothing to do and covered every case.
    """
    with FileLock(opened.session.records / "results.lock"):
        if not results:
            with suppress(KitError):  # an edit may be half done
                opened = OpenStudy(opened.study.path, opened.session.outputs)
            results, changes = Results(opened), Edits(opened)
            with opened.session.store.at_one_look():
                for progress in opened.look_up(opened.cases, reached):
                    results.add(progress)
                    if progress.case.file:  # a folder's clips were made from conditions that are about to be replaced
                        changes.add(progress)
        results.save()


def _cell(opened: OpenStudy, path: Path) -> str:
    """From the study's folder. Most paths lead into the store, and `relative` is slow."""
    if (store := opened.session.store).holds(path):
        return f"../{store.root.name}{path.as_posix()[len(str(store.root)) :]}"
    return _relative(path, opened.folder)


def _about(opened: OpenStudy, progress: Progress) -> dict[str, Any]:
    case, item, model = progress.case, progress.case.item, progress.case.model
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
        **item.columns(progress.result("describe") or ""),
    }
    if isinstance(gold := row.get("gold"), Span):
        row["gold"] = json.dumps([_cell(opened, gold.video), gold.start, gold.end])
    row |= {name: _cell(opened, value) for name, value in row.items() if isinstance(value, Path)}
    if isinstance(model, Generator):
        row["prompt"] = exported_paths(case)[1]
        row["rewrites_prompt"] = 1.0 if model.rewrites_prompt else None
    if case.is_audit:
        row |= {"expected": float(TRACKS[item.track].controls[model.id].passes), "score_again": None}
    return row


def _outcome(opened: OpenStudy, progress: Progress) -> dict[str, Any]:
    case, clip, verdict, error = progress.case, progress.clip, progress.verdict, progress.failure
    row: dict[str, Any] = {"transcript": progress.transcript}
    store = opened.session.store
    try:
        if progress.condition and progress.result("flatten"):
            shown = progress.condition.blank() if case.model.setting == "blank" else progress.condition
            row["condition"] = _cell(opened, shown.file(store))
        if isinstance(clip, Clip) and clip.path:
            row |= {"clip": _cell(opened, clip.path), "clip_hash": store.hash(clip.path), "clip_fps": clip.given_fps}
            row |= {name: clip.record.get(name) for name in ("seed", "rewritten_prompt")}
            row["generation_s"] = clip.record.get("seconds")
    except KitError as unreadable:
        error = unreadable
    if error or not verdict:
        return row | {"status": error and error.status, "detail": str(error)}
    violations = [violation.record() for violation in verdict.violations]
    row |= {**verdict.columns, "status": "scored", "score": verdict.score, "reason": verdict.reason}
    row["violations"] = json.dumps(violations, ensure_ascii=False) if violations else ""
    return row | {"verdict": verdict.file and _cell(opened, verdict.file)}


# run.json


def _prompts_used(progress: Progress) -> set[str]:
    """The names of those that were sent to a model for this case."""
    case, calls = progress.case, progress.verdict.calls if progress.verdict else ()
    used = {"describe"} if progress.result("describe") else set()
    if progress.clip and isinstance(case.model, VLM):
        used.add(BASELINE_PROMPTS[case.model.setting])
    elif progress.clip and not isinstance(case.model, Control):
        used.add(case.item.prompt_name(case.variant))
    for name in (*case.judge.method_in(case.item.track).prompts, "read_reply") if calls else ():
        wording = _longest_fixed_part(case.variant.prompt(name))
        used |= {name} if any(wording in call["prompt"] for call in calls) else set()
    return used - {""}


@cache
def _longest_fixed_part(prompt: str) -> str:
    return max(re.split(r"\$\w+", prompt), key=len).strip()


def _wordings(study: Study, used: set[tuple[str, str]]) -> dict[str, str]:
    """The prompts that were sent: the first variant's wording of each, and any that another variant changes."""
    wordings = {}
    for name, variant in product(sorted({name for name, _ in used}), study.variants):
        if (name, variant.name) in used:
            is_changed = variant.prompt(name) != study.variants[0].prompt(name)
            wordings[f"{name}, in the variant {variant.name}" if is_changed else name] = variant.prompt(name)
    return wordings


def _run_record(opened: OpenStudy, used: set[tuple[str, str]]) -> dict[str, Any]:
    study = opened.study
    return {
        "study": study.name,
        "study_file": relative(study.path, opened.folder),
        "settings": study.settings.model_dump(mode="json", exclude={"prompts"}),
        "sources": opened.sources,
        "prompts": _wordings(study, used),
        "versions": _versions(),
        "models": [_model_record(opened, model) for model in study.models],
        "judges": [_judge_record(track, judge) for track, listed in study.judges.items() for judge in listed],
    }


@cache
def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES.split()}


def _judge_record(track: str, judge: Judge) -> dict[str, Any]:
    record = {"track": track, "method": judge.method, "judge": judge.name, "version": judge.method_in(track).version}
    return record | (judge.model.model_dump(include={"id", "revision", "note"}) if judge.model else {"note": ""})


def _model_record(opened: OpenStudy, model: Generator | VLM) -> dict[str, Any]:
    # The size and length of clips made elsewhere are known only if the study or the catalog gives them.
    is_own = isinstance(model, SavedClips | Function)
    record = {"kind": model.kind, **model.model_dump(mode="json", include=_MODEL_FACTS, exclude_unset=is_own)}
    # These tell two models of one name apart when studies are combined.
    if isinstance(model, SavedClips):
        record["folder"] = relative(Path(model.folder), opened.folder)
    elif isinstance(model, Generator):
        with suppress(KitError):
            record["recipe"] = digest(keys.model_recipe(model, opened.session.store))
    return record


def _form(path: Path, clip_hash: str, clip_fps: float | None) -> dict[str, Any]:
    clip = Clip(path, clip_fps)
    form = {"clip_hash": clip_hash, "clip_fps": clip_fps, "width": clip.size[0], "height": clip.size[1]}
    return form if clip.is_image else form | {"seconds": round(clip.seconds, 1), "fps": round(clip.fps, 2)}
