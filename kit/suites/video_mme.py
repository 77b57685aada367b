"""Video-MME (Fu et al., 2025) in its flat, nested and VLMEvalKit forms, turned into manifest rows."""

import re
from pathlib import Path
from typing import Any

from kit.common.tabular import Rows, read_rows
from kit.items import Item
from kit.suites import manifest
from kit.suites.suite import Suite

NAME = "Video-MME"
EXPECTED = "Video-MME's videomme/*.parquet or Video-MME.tsv"
_COLUMNS = ["videoid", "video_id", "question_id", "candidates", "sub_category", "task_type"]
_FORMS = ({"videoid", "question_id"}, {"video_id", "questions"}, {"candidates", "video"})


def _table(path: Path) -> Path | None:
    patterns = ("videomme/*.parquet", "test-*.parquet", "Video-MME.tsv")
    return path if path.is_file() else next((file for pattern in patterns for file in sorted(path.glob(pattern))), None)


def _rows(table: Path) -> Rows:
    return read_rows(table, [*manifest.known_columns("perception"), *_COLUMNS])


def fits(path: Path) -> bool:
    rows = _rows(table) if (table := _table(path)) else []
    return bool(rows) and any(set(rows[0][1]) >= form for form in _FORMS)


def load(path: Path, suite: Suite) -> list[Item]:
    table = _table(path)
    assert table
    videos = Path(suite.videos) if suite.videos else table.parent
    return manifest.load(table, "perception", suite, _as_manifest(_rows(table), videos))


def _as_manifest(rows: Rows, videos: Path) -> Rows:
    folders = [videos, videos / "data", videos / "video", videos / "videos", videos.parent / "data"]
    files = {
        file.stem: file
        for folder in reversed(folders)
        for file in sorted(folder.glob("*"))
        if file.suffix.lower() in (".mp4", ".mkv", ".webm")
    }
    return [
        (place if question is row else f"{place}, question {number}", _row(row | question, files, videos))
        for place, row in rows
        for number, question in enumerate(row.get("questions") or [row], 1)
    ]


def _row(row: dict[str, Any], files: dict[str, Path], videos: Path) -> dict[str, Any]:
    # Files are named by YouTube id. The nested form has that only in `url`, if at all.
    from_url = re.split(r"v=|/", str(row.get("url") or ""))[-1]
    names = [str(name) for name in (row.get("videoid"), row.get("video"), from_url, row.get("video_id")) if name]
    name = next((name for name in names if name in files), next(iter(names), ""))
    return {
        "id": row.get("question_id", row.get("index")),
        "video": str(files.get(name, videos / f"{name}.mp4")),
        "group": name,
        "domain": row.get("domain"),
        "subdomain": row.get("sub_category"),
        "duration": row.get("duration"),
        "task": row.get("task_type"),
        "question": row.get("question"),
        "options": row.get("options", row.get("candidates")),
        "answer": f"({row.get('answer')})",  # always a letter, even where an option's text is one too
    }
