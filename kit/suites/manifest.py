"""A table with one item to a row. Each track turns a row into its own item."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from kit.common.notices import notify
from kit.common.tabular import Rows, read_rows
from kit.errors import KitError, Missing, refuse
from kit.items import Item
from kit.suites.suite import Suite
from kit.tracks import TRACKS
from kit.tracks.cells import SHARED_COLUMNS, Cells

_HINTS = {
    "id": r"id$|^(index|name|key)$",
    "video": r"^(video|clip)(_?(path|file|name))?$",
    "image": r"image|img|picture|first_frame",
    "input_video": r"(input|pre|before|source|cond\w*)_(video|clip)",
    "gold_video": r"(gold|gt|truth|post|after|target|future|output|ref\w*)_(video|clip)",
    "inflection_s": r"inflection|cut|split",
    "end_s": r"^(end|stop|until)(_?(t|time|sec|secs|seconds|at|point))?$",
    "question": r"question$|query",
    "answer": r"answer|label|^gt$",
    "prompt": r"prompt|instruction|text",
    "domain": r"^(category|topic)",
    "description": r"caption|desc",
}
# A slip in one of these optional columns would change scores unseen.
_WATCHED = ("domain", "subdomain", "description", "end_s", "rubric", "gold_image", "gold_video")
_notify_once = cache(notify)


def known_columns(track: str) -> list[str]:
    return [*SHARED_COLUMNS, *TRACKS[track].columns]


def load(path: Path, track: str, suite: Suite, rows: Rows | None = None) -> list[Item]:
    rows = read_rows(path, [*known_columns(track), *suite.columns.values()]) if rows is None else rows
    if not rows:
        return []
    found = list({name: None for _, row in rows for name in row})
    sources = _match_columns(path, found, track, suite.columns)
    if unused := _unused(found, sources):
        _notify_once(f"{path}: the {track} track does not use the column {', '.join(unused)}.")
    folder = Path(suite.videos) if suite.videos else path.parent
    items, problems = [], []
    first_seen: dict[str, str] = {}
    for place, row in rows:
        values = {name: row.get(source) for name, source in sources.items()}
        extra = {name: str(row[name]) for name in unused if row.get(name) is not None}
        cells = Cells(values, folder, f"{path}, {place}", extra)
        try:
            if not cells.text("id"):
                raise KitError("the id is empty")
            if (first := first_seen.setdefault(cells.text("id"), place)) != place:
                raise KitError(f"the id {cells.text('id')!r} is already used on {first}")
            items.append(TRACKS[track].from_row(cells))
        except KitError as error:
            if not (suite.subset == "present" and isinstance(error, Missing)):
                problems.append(f"{place}: {error}")
    refuse(f"{path} has rows that cannot be used:", problems)
    # "life record" among many "Life Record" is the same domain.
    spelling = {name.lower(): name for name, _ in reversed(Counter(item.domain for item in items).most_common())}
    return [replace(item, domain=spelling[item.domain.lower()]) for item in items]


def _unused(found: list[str], sources: Mapping[str, str]) -> list[str]:
    """But for those that `kit conditions --targets` writes for other programs."""
    exported = ("file_name", "prompt", "caption") if "file_name" in found else ()
    return [name for name in found if name not in (*sources.values(), *exported)]


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+|^option[\W_]*(?=[a-j]$)", "", name.lower())


def _match_columns(path: Path, found: list[str], track: str, mapping: Mapping[str, str]) -> dict[str, str]:
    """The file's column for each of ours."""
    known = known_columns(track)
    theirs, ours = {_bare(name): name for name in found}, {_bare(name): name for name in known}
    sources = {ours[name]: theirs[name] for name in ours if name in theirs}
    problems = [
        f"its columns {name!r} and {theirs[_bare(name)]!r} could both be {ours[_bare(name)]!r}: remove one"
        for name in found
        if _bare(name) in ours and name != theirs[_bare(name)]
    ]
    for name, source in mapping.items():
        if _bare(name) not in ours:
            problems.append(f"`columns:` maps {name!r}, which is none of {', '.join(known[:15])}")
        elif _bare(source) not in theirs:
            problems.append(f"`columns:` names {source!r}, which the file lacks")
        else:
            sources[ours[_bare(name)]] = theirs[_bare(source)]
    spare, wanted = _unused(found, sources), []
    for need in [["id"], *TRACKS[track].needs]:
        if not any(set(names.split()) <= set(sources) for names in need):
            problems.append("it needs " + ", or ".join(names.replace(" ", " and ") for names in need))
            missing = ([name for name in names.split() if name not in sources] for names in need)
            wanted += min(missing, key=lambda names: sum(not _guess(name, spare) for name in names))
    for name in (name for name in _WATCHED if name in known and name not in sources):
        near = _guess(name, spare) if name == "end_s" else next(iter(get_close_matches(name, spare, 1, 0.75)), "")
        if near:
            problems.append(f"its column {near!r} looks like {name!r}: rename it or map it")
            wanted.append(name)
    if problems:
        wanted += [name for name in ("domain", "description") if name in known and _guess(name, spare)]
        guesses = (f"{name}: {_guess(name, spare) or '...'}" for name in dict.fromkeys(wanted) if name not in sources)
        problems.append(f"its columns are: {', '.join(found)}")
        problems.append(
            f"check this guess and put it in the study:  {track}: {{path: <as now>, columns: {{{', '.join(guesses)}}}}}"
        )
    refuse(f"{path} does not fit the {track} track:", problems)
    return sources


def _guess(name: str, columns: list[str]) -> str:
    """Only ever shown to the user, never applied."""
    hinted = [column for column in columns if name in _HINTS and re.search(_HINTS[name], column)]
    return next(iter(hinted + get_close_matches(name, columns, 1, 0.75)), "")
