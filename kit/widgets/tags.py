"""Failure kinds that a researcher gives to clips, in tags.csv, and a figure of the cases."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from kit.analysis.style import PAGE, drawable, style
from kit.files import atomic, safe_name
from kit.items import Span
from kit.media.frames import sample_frames
from kit.media.images import read_image
from kit.models.folder import SUFFIXES
from kit.tabular import read_csv, write_csv
from kit.widgets.rows import Row, clip_of, gold_of, name_of

KEY = ["track", "model", "setting", "item", "clip_hash"]  # so a tag lapses with its clip
FRAMES, MOST_CASES = 5, 8


def load_tags(folder: Path) -> pd.DataFrame:
    path = folder / "tags.csv"
    return read_csv(path, {}) if path.exists() else pd.DataFrame(columns=[*KEY, "tag"], dtype=str)


def of_row(tags: pd.DataFrame, row: Row) -> "pd.Series[bool]":
    return (tags[KEY] == [row[name] for name in KEY]).all(axis=1)


def save_tags(folder: Path, row: Row, names: Sequence[str]) -> None:
    with FileLock(folder / ".tags.lock"):
        tags = load_tags(folder)
        new = pd.DataFrame([{**{name: row[name] for name in KEY}, "tag": tag} for tag in names], columns=[*KEY, "tag"])
        write_csv(folder / "tags.csv", pd.concat([tags[~of_row(tags, row)], new]))


def _stills(span: Span | None) -> list[tuple[str, Any]]:
    if not span:
        return []
    if span.video.suffix.lower() in SUFFIXES["image"]:
        return [("output", read_image(span.video))]
    frames = sample_frames(span.video, FRAMES, (640, 640), span.start, span.end)
    times = frames.times - frames.times[0]
    return [(f"{time:.1f} s", pixels) for time, pixels in zip(times, frames.pixels, strict=True)]


def export(folder: Path, rows: Sequence[Row], name: str) -> Path:
    """One line a clip: the input, then its frames. A gold clip gets a line too. A PNG lies beside the PDF returned."""
    from matplotlib.figure import Figure

    lines = []
    for row in rows[:MOST_CASES]:
        score = f"score {row['score']:.2f}" if row["status"] == "scored" else row["status"]
        given = [("input", read_image(folder / row["condition"]))] if row["condition"] else []
        lines.append((f"{name_of(row)} on {row['item']}: {score}", given + _stills(clip_of(folder, row))))
        if gold := gold_of(folder, row):
            lines.append((f"What happens in {row['item']}", given + _stills(gold)))
    with style():
        figure = Figure(figsize=(PAGE, 0.98 * len(lines)), layout="constrained")
        for (title, pictures), line in zip(lines, figure.subfigures(len(lines), 1, squeeze=False)[:, 0], strict=True):
            line.suptitle(drawable(title, 110), x=0.005, ha="left", size=7)
            for index, axes in enumerate(line.subplots(1, FRAMES + 1)):
                axes.set(xticks=[], yticks=[], visible=index < len(pictures))
                if index < len(pictures):
                    axes.imshow(pictures[index][1])
                    axes.set_xlabel(pictures[index][0], size=6, labelpad=1)
        path = folder / "figures" / f"cases-{safe_name(name.replace(' ', '-'))}.pdf"
        for target in (path, path.with_suffix(".png")):
            with atomic(target) as scratch:
                figure.savefig(scratch, dpi=300)
    return path
