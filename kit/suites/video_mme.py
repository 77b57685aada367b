"""Video-MME (Fu et al., 2025) in its flat, nested and VLMEvalKit forms, turned into manifest rows."""

import re
from pathlib import Path
from typing import Any

from kit.errors import KitError
from kit.tabular import Rows

COLUMNS = ["videoid", "video_id", "question_id", "candidates", "sub_category", "task_type"]


def find_file(folder: Path) -> Path:
    for pattern in ("videomme/*.parquet", "test-*.parquet", "Video-MME.tsv"):
        if found := sorted(folder.glob(pattern)):
            return found[0]
    raise KitError(f"{folder} holds neither videomme/*.parquet nor Video-MME.tsv. Name the manifest file itself.")


def fits(rows: Rows) -> bool:
    names = set(rows[0][1]) if rows else set()
    return any(
        names >= form for form in ({"videoid", "question_id"}, {"video_id", "questions"}, {"candidates", "video"})
    )


def as_manifest(rows: Rows, videos: Path) -> Rows:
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
