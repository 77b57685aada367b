"""`kit share`: a folder that stands alone, with one study's results, report and clips."""

import filecmp
import json
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from kit.analysis.evidence import Evidence, opens_in_browsers
from kit.analysis.labels.exchange import exchange
from kit.analysis.report.document import Report, template
from kit.analysis.results import load_results, load_run
from kit.common.files import atomic, digest, files_below, read_text, safe_name, write
from kit.common.folders import without_folders, without_paths
from kit.common.notices import in_parallel, some
from kit.common.tabular import write_csv
from kit.errors import KitError
from kit.media.writing import playable
from kit.store.columns import PATHS
from kit.store.release_0_1 import upgrade_labels

FILES = (*PATHS, "gold")
RECORD = ".shared-files"  # lists what was written under media/, and marks the folder as one that may be written again


def share(source: Path, target: Path) -> list[str]:
    """Returns what the user should be told. Labels and tags in `target` are first merged into the study's."""
    results, run, target = load_results(source), load_run(source), target.resolve()
    record = target / RECORD
    earlier = json.loads(read_text(record)) if record.is_file() else {"study": run["study"], "files": []}
    is_foreign = not record.is_file() and any(target.glob("[!.]*"))
    if target == source or is_foreign or earlier["study"] != run["study"]:
        raise KitError(
            f"{target} holds other files. Name a new folder, or one that `kit share` wrote for {run['study']}."
        )
    write(record, json.dumps(earlier))
    upgrade_labels(source)
    lines = exchange(source, target, results)
    copier = _Copier(source, target)
    groups = [rows.to_dict("records") for _, rows in results.groupby(["track", "item"], sort=False)]
    items = in_parallel("share", copier.item, groups)
    write_csv(target / "results.csv", pd.DataFrame([row for rows in items for row in rows], columns=results.columns))
    if (source / "audit.csv").exists():  # its numbers, without its clips
        paths = dict.fromkeys([*FILES, "detail"], "")
        write_csv(target / "audit.csv", load_results(source, "audit.csv").assign(**paths))
    else:
        (target / "audit.csv").unlink(missing_ok=True)
    run.pop("study_file", None)
    for model in (model for model in run["models"] if model.get("folder")):
        model["folder"] = without_folders(os.path.normpath(source / model["folder"]))
    write(target / "run.json", json.dumps(run, indent=1, ensure_ascii=False))
    listed = [_listed(target, rows) for rows in items]
    write(target / "clips.html", template("clips.html.j2").render(study=run["study"], items=listed))
    stale = set(earlier["files"]) - copier.written
    for name, file in files_below(target / "media").items():
        if f"media/{name}" in stale:
            file.unlink()
    write(record, json.dumps({"study": run["study"], "files": sorted(copier.written)}))
    page = Report(target, published=(source / "tables" / "published-video.csv").exists()).save()
    if copier.left_out:
        lines.append(f"Left out, as they are gone, damaged or replaced: {some(copier.left_out)}")
    return [*lines, f"Shared: {page}"]


class _Copier:
    def __init__(self, source: Path, target: Path) -> None:
        self.source, self.target = source, target
        self.written: set[str] = set()
        self.left_out: list[str] = []

    def item(self, rows: list[dict[Any, Any]]) -> list[dict[Any, Any]]:
        """One item's rows, with their files copied and their paths changed."""
        folder = f"media/{safe_name(rows[0]['track'])}/{safe_name(rows[0]['item'])}"
        return [
            row | {"detail": without_paths(row["detail"])} | {name: self._cell(folder, name, row) for name in FILES}
            for row in rows
        ]

    def _cell(self, folder: str, column: str, row: dict[Any, Any]) -> str:
        if not row[column] or (column == "prompt" and not (self.source / row[column]).exists()):
            return ""
        evidence, path = Evidence(self.source, row), self.source / row[column]
        stem, content = (safe_name(row["model"]), row["clip_hash"]) if column == "clip" else (column, "")
        name = f"{folder}/{stem}-{digest([row[column], content])[:8]}"
        try:
            if column == "gold" and (gold := evidence.gold):
                self._once(f"{name}.mp4", lambda copy: write(copy, playable(gold.video, gold.start, gold.end)))
                return json.dumps([f"{name}.mp4", 0.0, None])
            clip, name = evidence.clip() if column == "clip" else None, name + path.suffix.lower()
            for part, file in (files_below(path) or {"": path}).items():
                self._once(f"{name}/{part}".rstrip("/"), partial(_copy, file))
            if clip and not opens_in_browsers(clip):
                self._once(f"{name}.mp4", lambda copy: None if copy.exists() else clip.save(copy))
        except KitError, OSError:
            self.left_out.append(f"the {column} of {row['model']} on {row['item']}")
            return ""
        return str(name)

    def _once(self, name: str, make: Callable[[Path], None]) -> None:
        """An item's rows share files. One that could not be made fails for each of them."""
        if name not in self.written:
            make(self.target / name)
            self.written.add(name)


def _copy(file: Path, copy: Path) -> None:
    if not (copy.is_file() and filecmp.cmp(file, copy)):
        with atomic(copy) as scratch:
            shutil.copy2(file, scratch)


def _listed(target: Path, rows: list[dict[Any, Any]]) -> dict[str, Any]:
    first = rows[0]
    given = [(row["condition"], "The input.", "") for row in rows if row["condition"]][:1]
    gold = [(json.loads(row["gold"])[0], "The gold clip.", "") for row in rows if row["gold"]][:1]
    gold += [(row["gold_image"], "The gold picture.", "") for row in rows if row["gold_image"]][:1]
    clips = [
        (
            f"{row['clip']}.mp4" if (target / f"{row['clip']}.mp4").exists() else row["clip"],
            f"{evidence.model}: {evidence.outcome} ({row['method']}).",
            row["reason"] or row["detail"],
        )
        for row in rows
        for evidence in [Evidence(target, row)]
    ]
    media = [(quote(link), caption, reason) for link, caption, reason in [*given, *gold, *clips]]
    return {"name": f"{first['track']}, {first['item']}", "question": first["question"], "media": media}
