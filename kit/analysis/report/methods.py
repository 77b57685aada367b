"""methods.tex: how a study's numbers were made, as a paragraph, two tables and the prompts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from kit.analysis.report.latex import latex, tex
from kit.analysis.report.scoreboards import Scoreboard, judge_name
from kit.analysis.report.sections.parts import Sources
from kit.analysis.report.tables import estimates, listing
from kit.analysis.results import CLIP, SCRIPTED
from kit.common.notices import counted

AS_SET = (
    "Resolution, duration and rate are those of the scored clips that were measured, or else marked as what was set. "
    "Where only some were measured, they were taken from the tasks in turn."
)
FORM = ["width", "height", "seconds", "fps"]
STATISTICS = (
    "A score is the mean over scored items, with a 95% Clopper-Pearson interval at the effective sample size. "
    "A clip with no score counts as neither right nor wrong. "
    "Models are compared on the items that they share, with Holm's correction."
)


def model_entries(runs: Sequence[Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    """The first of each name."""
    return {model["name"]: model for run in reversed(runs) for model in reversed(run["models"])}


def with_forms(rows: pd.DataFrame, runs: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """With the size, length and rate of the clips that were measured."""
    content = ["clip_hash", "clip_fps"]
    forms = pd.DataFrame([form for run in runs for form in run["measured"]], columns=[*content, *FORM])
    forms = forms.astype(dict.fromkeys(["clip_fps", *FORM], float)).drop_duplicates(content)
    return rows[["row", "kind", "status", "has_audio", *CLIP, *content]].merge(forms, how="left", on=content)


def shape(entry: Mapping[str, Any], rows: pd.DataFrame) -> dict[str, str]:
    """What is known of a model's clips, from its entry in run.json and its rows of `with_forms`."""
    clips = rows[rows.status == "scored"].drop_duplicates(CLIP)
    forms, heard, mark = clips[FORM].dropna(how="all"), clips.has_audio == 1, ""
    count = "all" if len(forms) == len(clips) else f"{len(forms):,} of {len(clips):,}"
    sound = ", audio" if heard.all() else ", some with audio" if heard.any() else ""
    if forms.empty:
        forms = pd.DataFrame([entry if rows.kind.iloc[0] == "video" else {}], columns=FORM, dtype=float)
        count, sound, mark = "–", ", audio" if entry.get("audio") else "", " (set)"
    pairs = {(width, height) for width, height in forms[["width", "height"]].dropna().to_numpy() if width and height}
    sizes = [f"{width:g}×{height:g}" for width, height in sorted(pairs, key=lambda size: (size[0] * size[1], size))]
    size = f"{len(sizes)} sizes, {sizes[0]} to {sizes[-1]}" if sizes[2:] else " or ".join(sizes)
    seconds, fps = _span(forms.seconds.round(1)), _span(forms.fps)
    return {
        "Resolution": f"{size}{mark}" if size else "–",
        "Duration": f"{seconds} s{sound}{mark}" if seconds else "–",
        "Rate": f"{fps} fps{mark}" if fps else "–",
        "Measured": count,
    }


def _span(values: pd.Series[float]) -> str:
    return "–".join(f"{end:g}" for end in sorted({values.min(), values.max()}) if end > 0)


def methods(sources: Sources) -> str:
    boards = [board for board in sources.boards if len(board.rows)]
    if not boards:
        return "% There are no results yet.\n"
    parts = [rf"\paragraph{{Methods.}} {tex(' '.join(_sentences(sources, boards)))}", _models(sources, boards)]
    if judges := [judge for run in sources.runs for judge in run["judges"]]:
        names = {"method": "Method", "track": "Track", "version": "Version", "judge": "Judge"}
        names |= {"id": "Model id", "revision": "Revision"}
        table = pd.DataFrame(judges, dtype=object).reindex(columns=list(names)).drop_duplicates().rename(columns=names)
        table = table.loc[:, (table.notna() & (table != "")).any()]
        caption = "The judges. A version is that of the method's code."
        parts.append(latex(listing("methods-judges", caption, table), sources.name))
    for name, prompt in dict.fromkeys(each for run in sources.runs for each in run["prompts"].items()):
        lines = "\n".join(rf"{tex(line)}\par" for line in prompt.splitlines() if line.strip())
        parts.append(rf"\paragraph{{Prompt: {tex(name)}.}}\mbox{{}}\par{{\footnotesize\raggedright" + f"\n{lines}}}")
    return "\n\n".join(parts) + "\n"


def _sentences(sources: Sources, boards: Sequence[Scoreboard]) -> Iterator[str]:
    results, runs = sources.results, sources.runs
    versions = {run["versions"].get("thinking-in-video-kit", "") for run in runs}
    kit = f"the Thinking-in-Video Kit {' and '.join(sorted(filter(None, versions)))}".strip()
    models, scripts = (results.model[results.kind.isin(SCRIPTED) == flag].nunique() for flag in (False, True))
    yield f"We evaluated {counted(models, 'model')}"
    yield f"and {counted(scripts, 'scripted control')} with {kit}." if scripts else f"with {kit}."
    for track in dict.fromkeys(board.track for board in boards):
        own = (run for run in runs if any(judge["track"] == track for judge in run["judges"]))
        if names := dict.fromkeys(run["sources"].get(track, "a suite that was not recorded") for run in own):
            yield f"The {track} items come from {' and '.join(names)}."
    for board in boards:
        made = board.generated[~board.generated.kind.isin(SCRIPTED)]
        items, tries = board.rows["item"].nunique(), made.groupby("row")["repeat"].max() + 1
        what = f"{board.track.capitalize()}{', with image models,' if board.images else ''}"
        each = f", with {_span(tries)} clips of each from a model" if tries.max() > 1 else ""
        yield f"{what} has {counted(items, 'item')}{each}. {board.judged}"
    whispers = {run["settings"].get("whisper") for run in runs} - {None}
    if whispers and (results.transcript != "").any():
        yield f"Speech was transcribed by Whisper {' and '.join(sorted(whispers))}."
    yield STATISTICS


def _models(sources: Sources, boards: Sequence[Scoreboard]) -> str:
    entries, records = model_entries(sources.runs), []
    for board in boards:
        block = ", ".join(
            filter(None, [board.track.capitalize(), judge_name(board.method, board.judge), board.variant])
        )
        clips = with_forms(board.rows, sources.runs).groupby("row")
        for model in board.standings.to_dict("records"):
            cells = shape(entries.get(model["model"], {}), clips.get_group(model["row"]))
            cells |= {"n": f"{model['n']:,}/{model['total']:,}", "Coverage": f"{model['coverage']:.1%}"}
            records += [{"block": block, "row": model["row"], "column": name, "text": cells[name]} for name in cells]
    caption = f"The models. {AS_SET} n is the number of clips or replies scored, of those that were due."
    return latex(estimates("methods-models", caption, pd.DataFrame(records)), sources.name)
