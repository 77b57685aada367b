"""What the study holds: its items and its models."""

from functools import partial

import pandas as pd

from kit.analysis.figures.plots import plot_items
from kit.analysis.report.methods import AS_SET, model_entries, shape, with_forms
from kit.analysis.report.scoreboards import named
from kit.analysis.report.sections.parts import Figure, Parts, Sources, folded
from kit.analysis.report.tables import listing


def data(sources: Sources) -> Parts:
    items = sources.results[["track", "item", "domain", "subdomain", "group"]].drop_duplicates(["track", "item"])
    items = items.rename(columns=str.title)
    if len(items):
        counts = items.groupby(["Track", "Domain", "Subdomain"]).agg(
            Items=("Item", "size"), Groups=("Group", "nunique")
        )
        yield folded(listing("data", "Items, and the groups that intervals are clustered by.", counts.reset_index()))
        yield Figure(
            "data", "Items in each domain; pale bars are sub-domains.", partial(plot_items, sources.results), True
        )


def models(sources: Sources) -> Parts:
    if sources.results.empty:
        return
    entries, records = model_entries(sources.runs), []
    results = with_forms(named(sources.results), sources.runs)
    for name, rows in results.groupby("row", sort=False):
        kind, entry = rows.kind.iloc[0], entries.get(rows.model.iloc[0], {})
        price = f"${entry['usd_per_second']:g}/s" if kind == "video" and entry.get("usd_per_second") else ""
        counts = ", ".join(f"{count:,} {status}" for status, count in rows.status.value_counts().items())
        about = {"Model": name, "Kind": kind, "Source": entry.get("source"), **shape(entry, rows)}
        records.append(about | {"Price": price, "Results": counts, "Note": entry.get("note")})
    yield listing("models", f"Each model, and what became of its items. {AS_SET}", pd.DataFrame(records))
