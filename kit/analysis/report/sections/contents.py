"""What the study holds: its items and its models."""

from functools import partial

import pandas as pd

from kit.analysis.figures.plots import plot_items
from kit.analysis.report.boards import named
from kit.analysis.report.sections.parts import Figure, Parts, Sources, folded
from kit.analysis.report.tables import listing


def data(sources: Sources) -> Parts:
    items = sources.results.drop_duplicates(["track", "item"]).rename(columns=str.title)
    if len(items):
        counts = items.groupby(["Track", "Domain", "Subdomain"]).agg(
            Items=("Item", "size"), Groups=("Group", "nunique")
        )
        yield folded(listing("data", "Items, and the groups that intervals are clustered by.", counts.reset_index()))
        yield Figure(
            "data", "Items in each domain; pale bars are sub-domains.", partial(plot_items, sources.results), True
        )


def models(sources: Sources) -> Parts:
    entries = {model["name"]: model for run in sources.runs for model in run["models"]}
    records = []
    if sources.results.empty:
        return
    for name, rows in named(sources.results).groupby("row", sort=False):
        kind, entry = rows.kind.iloc[0], entries.get(rows.model.iloc[0], {})
        video = entry if kind == "video" else {}
        records.append(
            {
                "Model": name,
                "Kind": kind,
                "Source": entry.get("source"),
                "Resolution": video.get("width") and f"{video['width']}×{video['height']}",
                "Duration": video.get("seconds") and f"{video['seconds']:g} s{', audio' if video.get('audio') else ''}",
                "Price": f"${video['usd_per_second']:g}/s" if video.get("usd_per_second") else "",
                "Results": ", ".join(f"{count:,} {status}" for status, count in rows.status.value_counts().items()),
                "Note": entry.get("note"),
            }
        )
    if records:
        yield listing(
            "models",
            "Each model as the study or the catalog describes it, and what became of its items.",
            pd.DataFrame(records),
        )
