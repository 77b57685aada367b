"""Why clips fail, with examples; and which have no score."""

from functools import partial
from typing import Any
from urllib.parse import quote

import pandas as pd

from kit.analysis.evidence import Evidence
from kit.analysis.figures.plots import NO_CAUSE, cause_counts, plot_causes
from kit.analysis.report.boards import NAMES, named
from kit.analysis.report.sections.parts import Example, Figure, Gallery, Parts, Sources, folded
from kit.analysis.report.tables import Table, estimates, listing
from kit.analysis.results import CLIP, SCRIPTED, passes
from kit.common.files import relative
from kit.common.notices import some
from kit.errors import KitError
from kit.media.images import encode

SHOWN, LINKED = 3, 3  # examples of a cause: with a picture, and as links for each model


def causes(sources: Sources) -> Parts:
    for board in sources.main_boards:
        if board.rows.empty or (counts := cause_counts(board)).empty:
            continue
        caption = f"Why {board.track} {'images' if board.images else 'clips'} fail."
        yield Figure(f"{board.name}-causes", f"{caption} {board.judged}", partial(plot_causes, board.rows))
        long = (
            counts.reset_index()
            .melt("row", var_name="column", value_name="clips")
            .merge(board.standings[[*NAMES, "n"]])
        )
        table = estimates(
            f"{board.name}-causes",
            f"{caption} Counts of clips. {board.judged}",
            long.assign(text=long.clips.astype(str)),
        )
        yield Table(table.name, table.caption, table.cells, long.rename(columns={"column": "cause"}), is_folded=True)
        failed = board.in_order(board.rows[passes(board.rows) == 0])
        for cause in counts:
            own = failed[failed.cause.replace("", NO_CAUSE) == cause]
            own = own.assign(turn=own.groupby("row").cumcount(), is_script=own.kind.isin(SCRIPTED))
            first = own.sort_values(["is_script", "turn"], kind="stable").head(1 if own.is_script.all() else SHOWN)
            linked = own[(own.turn < LINKED) & (own["clip"] != "")]
            more = {
                str(row): [_example(sources, each) for each in rows.to_dict("records")]
                for row, rows in linked.groupby("row", sort=False)
            }
            examples = [_example(sources, row, with_poster=True) for row in first.to_dict("records")]
            yield Gallery(f"{str(cause).capitalize()} ({len(own):,})", examples, more if len(own) > len(first) else {})


def _example(sources: Sources, row: dict[Any, Any], with_poster: bool = False) -> Example:
    evidence, path = Evidence(sources.folder, row), sources.folder / row["clip"]
    path = (
        copy if (copy := path.with_name(f"{path.name}.mp4")).is_file() else path
    )  # `kit share` makes it, for browsers
    link = quote(relative(path, sources.out)) if row["clip"] else ""
    if not with_poster:
        return Example(row["item"], "", link)
    asked = f"{row['question']} The answer is {row['answer']}. " if row["answer"] else ""
    caption, reason = (
        f"{row['row']} on {row['item']}",
        asked + (row["reason"] if row["clip"] else f"Reply: {row['reason']}"),
    )
    try:
        clip = evidence.clip()
        poster = (
            encode(evidence.frames(clip, [evidence.telling_time(clip)], 420)[0], "JPEG", quality=75) if clip else b""
        )
    except KitError:
        return Example(caption, f"{reason} (Its clip is gone, or has been replaced.)")
    return Example(caption, reason, link, poster, path.suffix.lower() in (".mp4", ".webm"))


def unscored(sources: Sources) -> Parts:
    rows = sources.results[sources.results.status != "scored"].drop_duplicates([*CLIP, "status"])
    if rows.empty:
        return
    rows = named(rows)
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
    table = listing(
        "unscored", "Clips with no score. None counts as wrong. The CSV names every one.", pd.DataFrame(records)
    )
    table = Table(table.name, table.caption, table.cells, rows[[*CLIP, "status", "detail"]])
    yield folded(table) if len(records) > 15 else table
