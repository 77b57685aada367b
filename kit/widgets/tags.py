"""Failure kinds that a researcher gives to clips, in tags.csv, and a figure of the cases."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from filelock import FileLock

from kit.analysis.style import PAGE, drawable, style
from kit.files import atomic, safe_name
from kit.media.frames import sample_frames
from kit.media.images import read_image
from kit.models.folder import SUFFIXES
from kit.tabular import read_csv, write_csv
from kit.widgets.rows import Row, name_of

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


def export(folder: Path, rows: Sequence[Row], name: str) -> Path:
    """One line a case: the input, then frames of the clip. Returns the PDF; a PNG lies beside it."""
    from matplotlib.figure import Figure

    rows = rows[:MOST_CASES]
    with style():
        figure = Figure(figsize=(PAGE, 0.98 * len(rows)), layout="constrained")
        for row, line in zip(rows, figure.subfigures(len(rows), 1, squeeze=False)[:, 0], strict=True):
            score = f"score {row['score']:.2f}" if row["status"] == "scored" else row["status"]
            line.suptitle(drawable(f"{name_of(row)} on {row['item']}: {score}", 110), x=0.005, ha="left", size=7)
            pictures = [("input", read_image(folder / row["condition"]))] if row["condition"] else []
            if Path(row["clip"]).suffix.lower() in SUFFIXES["image"]:
                pictures.append(("output", read_image(folder / row["clip"])))
            elif row["clip"]:
                frames = sample_frames(folder / row["clip"], FRAMES, (640, 640))
                pictures += [
                    (f"{time:.1f} s", pixels) for time, pixels in zip(frames.times, frames.pixels, strict=True)
                ]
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
