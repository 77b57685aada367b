"""A figure of chosen cases, which shows why each got its score."""

import re
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from kit.analysis.evidence import Evidence
from kit.analysis.figures.style import PAGE, axes, drawable, paper_style
from kit.analysis.results import CLIP, complete
from kit.common.files import atomic, digest, safe_name
from kit.common.notices import notify
from kit.errors import KitError
from kit.media.frames import sample_frames
from kit.media.images import read_image

FRAMES, MOST_CASES = 4, 8
CELL = (480, 270)
LETTERS, LINE = 128, 0.118  # that fit across the page, and inches down for each line of them
Still = tuple[str, Image.Image, bool]  # with its caption, and whether it shows the broken rule


def plot_cases(rows: pd.DataFrame, ax: Any = None) -> Any:
    """For each of up to 8 rows of the results: the question or the broken rule, the input, and the clip's frames.

    A clip that is damaged or has been replaced is left out, and named.
    """
    if "folder" not in rows.attrs:
        raise KitError("These rows do not say where their clips are. Take them from kit.run or kit.load_results.")
    if len(rows) > MOST_CASES:
        raise KitError(
            f"One figure holds {MOST_CASES} cases, and these are {len(rows):,}. Choose some, as with rows.head(4)."
        )
    ax, skipped = _draw_cases(Path(rows.attrs["folder"]), complete(rows), ax)
    for line in skipped:
        notify(line)
    return ax


def save_cases(folder: Path, rows: pd.DataFrame) -> tuple[Path, list[str]]:
    """As a PDF and a PNG in the study's figures/, under a name that no other choice of cases has."""
    from matplotlib.figure import Figure

    first = rows.iloc[0]
    name = f"{first.track}-{first.model}-{first['item']}" + (f"-and-{len(rows) - 1}-more" if len(rows) > 1 else "")
    identity = digest(rows[[*CLIP, "method", "judge"]].to_numpy().tolist())[:6]
    path = folder / "figures" / f"cases-{safe_name(re.sub('[/ ]', '-', name))}-{identity}.pdf"
    with paper_style():
        ax, skipped = _draw_cases(folder, rows, Figure)
        for target in (path, path.with_suffix(".png")):
            with atomic(target) as scratch:
                ax.figure.savefig(scratch, dpi=300)
    return path, skipped


def _draw_cases(folder: Path, rows: pd.DataFrame, ax: Any = None) -> tuple[Any, list[str]]:
    """With a line for each case that was left out."""
    cases, skipped = [], []
    for evidence in (Evidence(folder, row) for row in rows.to_dict("records")):
        try:
            cases.append((_words(evidence), _strips(evidence)))
        except KitError as error:
            skipped.append(f"Left out {evidence.model} on {evidence.row['item']}: {error}")
    if not cases:
        raise KitError("\n".join(skipped) or "There is no case to draw.")
    width = PAGE / (FRAMES + 1)
    height = width * CELL[1] / CELL[0]
    total = sum(LINE * (len(lines) + 1) + len(strips) * (height + LINE) for lines, strips in cases)
    ax, y = axes(ax, PAGE, total), 0.0
    for lines, strips in cases:
        for number, line in enumerate(lines):
            ax.text(
                0,
                y,
                drawable(line, 2 * LETTERS),
                va="top",
                fontsize="small",
                weight="normal" if number else "bold",
                in_layout=False,
            )
            y += LINE
        for strip in strips:
            for place, (caption, image, is_marked) in enumerate(strip):
                cell = ImageOps.pad(image, CELL, color="white")
                cell = ImageOps.expand(ImageOps.crop(cell, 8), 8, "#d00000") if is_marked else cell
                ax.imshow(
                    np.asarray(cell), extent=(place * width, (place + 0.98) * width, y + 0.98 * height + 0.02, y + 0.02)
                )
                ax.text(
                    (place + 0.49) * width,
                    y + height + 0.02,
                    caption,
                    ha="center",
                    va="top",
                    fontsize="x-small",
                    color="#d00000" if is_marked else None,
                )
            y += height + LINE
        y += LINE
    ax.set(xlim=(0, PAGE), ylim=(total, 0))
    ax.set_axis_off()
    return ax, skipped


def _words(evidence: Evidence) -> list[str]:
    row = evidence.row
    lines = [f"{evidence.model} on {row['item']}: {evidence.outcome}"]
    if row["answer"]:
        read = f"Answer: {row['answer']}. Said: {row['said'] or 'nothing'}."
        lines += [
            row["question"],
            "   ".join(row["choices"].splitlines()),
            f"{read} Shown: {row['shown'] or 'nothing'}." if row["clip"] else read,
        ]
    elif evidence.violations:
        first = evidence.violations[0]
        lines += [
            f"{first['start_s']:.2f}–{first['end_s']:.2f} s: {first['reason']}. "
            f"Rule: {first.get('rule_text') or first['item']}"
        ]
    else:
        lines += [row["question"], row["reason"] or row["detail"]]
    return [part for line in lines for part in textwrap.wrap(line, LETTERS, max_lines=3, placeholder=" …")]


def _strips(evidence: Evidence) -> list[list[Still]]:
    given: list[Still] = [("input", read_image(evidence.condition), False)] if evidence.condition else []
    clip, stills = evidence.clip(), []
    if clip:
        clip.check()
        times, telling = np.linspace(0, clip.seconds - 1 / clip.fps, FRAMES + 1)[1:], evidence.telling_time(clip)
        marked = int(abs(times - telling).argmin()) if evidence.violations else -1
        moments = [0.0] if clip.is_image else [telling if place == marked else time for place, time in enumerate(times)]
        frames = evidence.frames(clip, moments, CELL[0])
        stills = [
            ("output" if clip.is_image else f"{time:.2f} s", frame, place == marked)
            for place, (time, frame) in enumerate(zip(moments, frames, strict=True))
        ]
    strips = [given + stills]
    if (gold := evidence.gold) and evidence.row["track"] == "prediction":
        true = sample_frames(gold.video, FRAMES + 1, CELL, gold.start, gold.end)
        strips.append(
            [
                (f"gold, {time - true.times[0]:.2f} s", Image.fromarray(frame), False)
                for time, frame in zip(true.times, true.pixels, strict=True)
            ]
        )
    return [strip for strip in strips if strip]
