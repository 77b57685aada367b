"""Why clips fail, with examples; and which have no score."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from kit.analysis.evidence import Evidence, opens_in_browsers
from kit.analysis.figures.endings import ending_picture
from kit.analysis.figures.plots import NO_CAUSE, cause_counts, plot_causes
from kit.analysis.report.scoreboards import NAMES, named
from kit.analysis.report.sections.parts import Example, Figure, Gallery, Parts, Sources
from kit.analysis.report.tables import estimates, listing
from kit.analysis.results import CLIP, SCRIPTED, passes
from kit.clips import Clip
from kit.common.files import content_hash, relative, write
from kit.common.folders import without_paths
from kit.common.notices import some
from kit.errors import KitError
from kit.media.images import encode
from kit.media.writing import playable

SHOWN, LINKED = 3, 3  # examples of a cause: with a picture, and as links for each model
GONE = "(Its clip is gone, or has been replaced.)"


def causes(sources: Sources) -> Parts:
    for board in sources.main_boards:
        if board.rows.empty or (counts := cause_counts(board)).empty:
            continue
        caption = f"Why {board.track} {'images' if board.images else 'clips'} fail."
        yield Figure(f"{board.name}-causes", f"{caption} {board.judged}", partial(plot_causes, board.rows))
        long = counts.reset_index().melt("row", var_name="column", value_name="clips")
        long = long.merge(board.standings[[*NAMES, "n"]])
        caption += f" Counts of clips. {board.judged}"
        table = estimates(f"{board.name}-causes", caption, long.assign(text=long.clips.astype(str)))
        yield replace(table, data=long.rename(columns={"column": "cause"}), legend="", is_folded=True)
        failed = board.rows.loc[passes(board.rows) == 0, ["row", "cause"]]
        turns = failed.groupby(["row", "cause"]).cumcount()
        failed = board.in_order(board.rows.loc[turns.index[turns < max(SHOWN, LINKED)]])
        for cause, total in counts.sum().items():
            own = failed[failed.cause.replace("", NO_CAUSE) == cause]
            own = own.assign(turn=own.groupby("row").cumcount(), is_script=own.kind.isin(SCRIPTED))
            first = own.sort_values(["is_script", "turn"], kind="stable").head(1 if own.is_script.all() else SHOWN)
            linked = own[(own.turn < LINKED) & (own["clip"] != "")]
            more = {
                str(row): [_example(sources, each) for each in rows.to_dict("records")]
                for row, rows in linked.groupby("row", sort=False)
            }
            examples = [_example(sources, row, with_poster=True) for row in first.to_dict("records")]
            yield Gallery(f"{str(cause).capitalize()} ({total:,})", examples, more if total > len(first) else {})


def _example(sources: Sources, row: dict[Any, Any], with_poster: bool = False) -> Example:
    evidence, caption, reason = Evidence(sources.folder, row), row["item"], ""
    if with_poster:
        asked = f"{row['question']} The answer is {row['answer']}. " if row["answer"] else ""
        caption, reason = f"{row['row']} on {row['item']}", asked + ("" if row["clip"] else "Reply: ") + row["reason"]
    try:
        if not (clip := evidence.clip()):
            return Example(caption, reason)
        link = quote(relative(_for_browsers(clip, sources.out), sources.out))
        if not with_poster:
            return Example(caption, reason, link)
        ending = ending_picture(evidence)
        poster = ending or evidence.frames(clip, [evidence.telling_time(clip)], 420)[0]
    except KitError:
        return Example(caption, f"{reason} {GONE}")
    return Example(caption, reason, link, encode(poster, "JPEG", 1000, 75), not clip.is_image, is_wide=bool(ending))


def _for_browsers(clip: Clip, out: Path) -> Path:
    """The clip's own file, or a copy where browsers would not play that."""
    assert clip.path
    if (shared := clip.path.with_name(f"{clip.path.name}.mp4")).is_file():  # `kit share` has made one
        return shared
    if opens_in_browsers(clip):
        return clip.path
    if not (copy := out / "playable" / f"{content_hash(clip.path)}.mp4").is_file():
        write(copy, playable(clip.video))
    return copy


def unscored(sources: Sources) -> Parts:
    rows = sources.results[sources.results.status != "scored"].drop_duplicates([*CLIP, "status"])
    if rows.empty:
        return
    rows = named(rows).assign(detail=rows.detail.map(without_paths))
    records = [
        {
            "Model": row,
            "Track": track,
            "Status": status,
            "Clips": len(own),
            "Items": some(list(own["item"].unique()), 4),
            "Why, for the first": own.detail.iloc[0][:300],
        }
        for (row, track, status), own in rows.groupby(["row", "track", "status"], sort=False)
    ]
    caption = "Clips with no score. None counts as wrong. The CSV names every one."
    table = listing("unscored", caption, pd.DataFrame(records))
    yield replace(table, data=rows[[*CLIP, "status", "detail"]], is_folded=len(records) > 15)
