"""A figure of chosen cases, which shows why each got its score."""

import re
import textwrap
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from kit.analysis.evidence import Evidence
from kit.analysis.figures.endings import ending_panels
from kit.analysis.figures.style import COLUMN, PAGE, axes, drawable, save_figure
from kit.analysis.results import CLIP, complete
from kit.common.files import digest, safe_name
from kit.common.notices import notify
from kit.errors import KitError
from kit.media.frames import sample_frames
from kit.media.images import read_image
from kit.tracks import ROUTE_NOT_JUDGED

MOST_CASES, LONGEST = 8, 480  # pixels on a frame's long side
TYPE = 7.5  # points, which stay above 7 in the narrowest of the usual columns
LINE, GAP = 0.135, 0.04  # inches: a line of text, and the space between two frames
FRAME_HEIGHTS = np.linspace(1.5, 0.7, 9)  # inches. The first at which the figure fits a page is taken.
PAGE_HEIGHT = 7.4  # inches, which leaves room for a caption
RED = "#d00000"


class Still(NamedTuple):
    caption: str
    image: Image.Image
    is_marked: bool = False  # as the frame that the cause is about


Case = tuple[str, list[str], list[list[Still]]]  # a heading, sentences, and strips of frames
Placed = tuple[Still, float, float, float, float]  # left, top, width and height
Text = tuple[float, float, str, dict[str, Any]]  # left, top, and its style


def plot_cases(rows: pd.DataFrame, ax: Any = None, *, column: bool = False) -> Any:
    """For each of up to 8 rows of the results: the question or the broken rule, the input, and the clip's frames.

    It spans a two-column page, or with `column` one column.
    A clip that is damaged or has been replaced is left out, and named.
    """
    if "folder" not in rows.attrs or "clip" not in rows:
        raise KitError(
            "These rows do not say where their clips are. Take them whole from kit.run or kit.load_results, "
            "as in results[results.score < 1].head(4)."
        )
    if len(rows) > MOST_CASES:
        raise KitError(
            f"One figure holds {MOST_CASES} cases, and these are {len(rows):,}. Choose some, as with rows.head(4)."
        )
    cases, skipped = _cases(Path(rows.attrs["folder"]), complete(rows), column)
    for line in skipped:
        notify(line)
    return _draw(cases, column, ax)


def save_cases(folder: Path, rows: pd.DataFrame) -> tuple[Path, list[str]]:
    """As PDF and PNG in the study's figures/, under a name that no other choice of cases has.

    The path is that of the page-wide PDF. The form for one column has the same name, ending in -column.
    """
    first = rows.iloc[0]
    name = f"{first.track}-{first.model}-{first['item']}" + (f"-and-{len(rows) - 1}-more" if len(rows) > 1 else "")
    identity = digest(rows[[*CLIP, "method", "judge"]].to_numpy().tolist())[:6]
    name = f"cases-{safe_name(re.sub('[/ ]', '-', name))}-{identity}"
    for suffix, column in (("", False), ("-column", True)):
        cases, skipped = _cases(folder, rows, column)
        save_figure(partial(_draw, cases, column), folder / "figures", name + suffix, dpi=300)
    return folder / "figures" / f"{name}.pdf", skipped


def _cases(folder: Path, rows: pd.DataFrame, column: bool) -> tuple[list[Case], list[str]]:
    """With a line for each case that was left out."""
    cases, skipped = [], []
    room = int(30 * (COLUMN if column else PAGE)) if len(rows) > 2 else 1000  # two lines, where cases share the page
    for evidence in (Evidence(folder, row) for row in rows.to_dict("records")):
        heading = f"{evidence.name}: {evidence.outcome}"
        try:
            cases.append((heading, _words(evidence, room), _strips(evidence, 2 if column else 4)))
        except KitError as error:
            skipped.append(f"Left out {evidence.name}: {error}")
    if not cases:
        raise KitError("\n".join(skipped) or "There is no case to draw.")
    return cases, skipped


def _laid_out(cases: list[Case], width: float, tallest: float) -> tuple[list[Placed], list[Text], float]:
    """In inches from the top left corner, with the height of it all."""
    pictures, texts, y = list[Placed](), list[Text](), 0.0
    for heading, sentences, strips in cases:
        for text, weight, letters in [(heading, "bold", 15), *((each, "normal", 17) for each in sentences)]:
            for line in textwrap.wrap(text, int(letters * width), max_lines=5, placeholder=" …"):
                texts.append((0.0, y, drawable(line), {"weight": weight}))
                y += LINE
        for strip in strips:
            shapes, x = [still.image.width / still.image.height for still in strip], 0.0
            height = min(tallest, (width - GAP * len(strip)) / sum(shapes))
            for still, shape in zip(strip, shapes, strict=True):
                pictures.append((still, x + GAP / 2, y + GAP / 2, height * shape, height))
                look = {"ha": "center", "color": RED if still.is_marked else None}
                caption = textwrap.fill(still.caption, max(8, int(17 * height * shape)))
                texts.append((x + (GAP + height * shape) / 2, y + height + GAP, caption, look))
                x += height * shape + GAP
            y += height + GAP + LINE * max(text.count("\n") + 1 for _, _, text, _ in texts[-len(strip) :])
        y += LINE / 2
    return pictures, texts, y


def _draw(cases: list[Case], column: bool, ax: Any) -> Any:
    from matplotlib import rcParams

    width = COLUMN if column else PAGE
    for tallest in FRAME_HEIGHTS:
        pictures, texts, y = _laid_out(cases, width, tallest)
        if y <= PAGE_HEIGHT:
            break
    ax = axes(ax, width, y)
    for still, left, top, wide, tall in pictures:
        ax.imshow(np.asarray(still.image), extent=(left, left + wide, top + tall, top))
        edge = {"edgecolor": RED, "linewidth": 1.8} if still.is_marked else {"edgecolor": "grey", "linewidth": 0.3}
        ax.fill([left, left + wide, left + wide, left], [top, top, top + tall, top + tall], facecolor="none", **edge)
    for left, top, text, style in texts:
        ax.text(left, top, text, va="top", fontsize=rcParams["font.size"] * TYPE / 8, in_layout=False, **style)
    ax.set(xlim=(0, width), ylim=(y, 0))
    ax.set_axis_off()
    return ax


def _words(evidence: Evidence, room: int) -> list[str]:
    """A prompt is cut to `room` characters, and a question never is."""
    row = evidence.row
    if row["answer"]:
        read = f"Answer: {row['answer']}. Said: {row['said'] or 'nothing'}."
        shown = f" Shown: {row['shown'] or 'nothing'}." if row["clip"] else ""
        return [row["question"], "; ".join(row["choices"].splitlines()), read + shown]
    prompt, reason = textwrap.shorten(row["question"], room, placeholder=" …"), row["reason"] or row["detail"]
    if evidence.violations:
        first = evidence.violations[0]
        rule = first.get("rule_text") or first["item"]
        prompt, reason = "", f"{first['start_s']:.2f}–{first['end_s']:.2f} s: {first['reason']}. Rule: {rule}"
    facts = ["Route not judged."] if row["method"] in ROUTE_NOT_JUDGED else []
    if pd.notna(row["completeness"]):
        facts.append("Goal reached." if row["completeness"] == 1 else "Goal not reached.")
    if pd.notna(row["efficiency"]):
        facts.append(f"Efficiency {row['efficiency']:.2f}.")
    if len(evidence.paths) > 1:
        inks = (f"{path['name']}, {path['ink']}{' dots' if path['is_dotted'] else ''}" for path in evidence.paths)
        facts.append(f"Paths: {'; '.join(inks)}.")
    return [prompt, reason, " ".join(facts)]


def _strips(evidence: Evidence, count: int) -> list[list[Still]]:
    """The input and `count` frames, among them the last and the one that the cause is about; and any true future."""
    if panels := ending_panels(evidence):
        return [[Still(caption, image) for caption, image in panels.items()]]
    given = evidence.file("image") or evidence.condition
    stills = [Still("input", read_image(given))] if given else []
    if (clip := evidence.clip()) and clip.is_image:
        stills.append(Still("output", evidence.frames(clip, [0.0], LONGEST)[0]))
    elif clip:
        clip.check()
        times = np.linspace(0, clip.seconds - 1 / clip.fps, count + 1)[1:]
        telling, marked = min(evidence.telling_time(clip), times[-1]), -1
        if evidence.row["cause"] and not evidence.row["answer"]:
            marked = count - 1 if telling == times[-1] else int(abs(times[:-1] - telling).argmin())
            times[marked] = telling
        frames = evidence.frames(clip, times.tolist(), LONGEST)
        stills += [Still(f"{times[place]:.2f} s", frame, place == marked) for place, frame in enumerate(frames)]
    strips = [stills] if stills else []
    if (gold := evidence.gold) and evidence.row["track"] == "prediction":
        true = sample_frames(gold.video, count + 1, (LONGEST, LONGEST), gold.start, gold.end)
        captions = [f"gold, {time - true.times[0]:.2f} s" for time in true.times]
        strips.append(list(map(Still, captions, map(Image.fromarray, true.pixels), strict=True)))
    return strips
