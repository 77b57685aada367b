"""A table with one question or one event to a row."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from kit.errors import KitError, Missing, refuse
from kit.flatten import check_text
from kit.items import LETTERS, Event, Item, Question, Span, unlettered
from kit.tabular import Rows

_SHARED = ["id", "video", "image", "domain", "subdomain", "group", "duration", "task"]
COLUMNS = {
    "perception": [*_SHARED, "question", "options", "answer", *LETTERS.lower()],
    "prediction": [*_SHARED, "inflection_s", "end_s", "input_video", "gold_video", "description"],
}
# Each need is met by any one of its sets of columns.
_NEEDS = {
    "perception": [["id"], ["video", "image"], ["question"], ["answer"]],
    "prediction": [["id"], ["video inflection_s", "input_video gold_video", "image gold_video"]],
}
_HINTS = {
    "id": r"id$|^(index|name|key)$",
    "video": r"^(video|clip)(_?(path|file|name))?$",
    "image": r"image|img|picture",
    "input_video": r"(input|pre|before|source|cond\w*)_(video|clip)",
    "gold_video": r"(gold|gt|truth|post|after|target|future|output|ref\w*)_(video|clip)",
    "inflection_s": r"inflection|cut|split",
    "question": r"question$|query",
    "answer": r"answer|label|^gt$",
    "domain": r"^(category|topic)",
    "description": r"caption|desc",
}


def load(
    path: Path,
    rows: Rows,
    track: str,
    videos: Path,
    mapping: Mapping[str, str],
    skip_absent: bool,
    seconds: Callable[[Path], float],
) -> list[Item]:
    if not rows:
        return []
    sources = _match_columns(path, list({name: None for _, row in rows for name in row}), track, mapping)
    items: list[Item] = []
    problems = []
    first_seen: dict[str, str] = {}
    for place, row in rows:
        cells = {name: _text(row.get(source)) for name, source in sources.items()}
        try:
            if not cells["id"]:
                raise KitError("the id is empty")
            if (first := first_seen.setdefault(cells["id"], place)) != place:
                raise KitError(f"the id {cells['id']!r} is already used on {first}")
            if track == "perception":
                items.append(_question(cells, row.get(sources.get("options", "")), videos))
            else:
                items.append(_event(cells, videos, seconds))
        except KitError as error:
            if not (skip_absent and isinstance(error, Missing)):
                problems.append(f"{place}: {error}")
    refuse(f"{path} has rows that cannot be used:", problems)
    # "life record" among many "Life Record" is the same domain.
    spelling = {name.lower(): name for name, _ in reversed(Counter(i.domain for i in items).most_common())}
    return [replace(item, domain=spelling[item.domain.lower()]) for item in items]


def _match_columns(path: Path, found: list[str], track: str, mapping: Mapping[str, str]) -> dict[str, str]:
    """The file's column for each of ours."""

    def bare(name: str) -> str:
        return re.sub(r"[\W_]+|^option[\W_]*(?=[a-j]$)", "", name.lower())

    theirs, ours = {bare(name): name for name in found}, {bare(name): name for name in COLUMNS[track]}
    sources = {ours[name]: theirs[name] for name in ours if name in theirs}
    problems = []
    for name, source in mapping.items():
        if bare(name) not in ours:
            problems.append(f"`columns:` maps {name!r}, which is none of {', '.join(COLUMNS[track][:13])}")
        elif bare(source) not in theirs:
            problems.append(f"`columns:` names {source!r}, which the file lacks")
        else:
            sources[ours[bare(name)]] = theirs[bare(source)]
    spare = [name for name in found if name not in sources.values()]
    wanted = []
    for need in _NEEDS[track]:
        if not any(set(names.split()) <= set(sources) for names in need):
            problems.append("it needs " + ", or ".join(names.replace(" ", " and ") for names in need))
            missing = ([name for name in names.split() if name not in sources] for names in need)
            wanted += min(missing, key=lambda names: sum(not _guess(name, spare) for name in names))
    for name in ("domain", "subdomain", "description", "end_s"):  # optional, so a slip would pass unseen
        if name in COLUMNS[track] and name not in sources and (near := get_close_matches(name, spare, 1, 0.75)):
            problems.append(f"its column {near[0]!r} looks like {name!r}: rename it or map it")
            wanted.append(name)
    if problems:
        wanted += [name for name in ("domain", "description") if name in ours.values() and _guess(name, spare)]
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


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _file(cells: Mapping[str, str], column: str, folder: Path) -> Path | None:
    if not cells.get(column):
        return None
    path = folder / Path(cells[column].replace("\\", "/")).expanduser()
    if not path.is_file():
        raise Missing(f"no {column} at {path}. Fix the path, or set `videos:` or `subset: present` in the study")
    return path.resolve()


def _shared(cells: Mapping[str, str], folder: Path) -> dict[str, Any]:
    source = cells.get("video") or cells.get("input_video") or ""
    return {
        "id": cells["id"],
        "domain": " ".join(cells.get("domain", "").split()) or "General",
        "subdomain": cells.get("subdomain", ""),
        "group": cells.get("group") or source.replace("\\", "/").removeprefix("./"),
        "image": _file(cells, "image", folder),
        "columns": {name: cells[name] for name in ("duration", "task") if cells.get(name)},
    }


def _question(cells: Mapping[str, str], listed: Any, folder: Path) -> Question:
    question = cells["question"]
    if isinstance(listed, str) and listed.strip():
        listed = _list_in_text(listed)
    if not listed:
        listed = [cells.get(letter, "") for letter in LETTERS.lower()]
    if not any(listed):  # the options may be the question's last lines
        question, *listed = re.split(r"\n(?=\(?[A-Z][.):] )", question)
    options = _options(listed)
    if not question:
        raise KitError("the question is empty")
    answer = _answer(cells["answer"], options)
    shared, video = _shared(cells, folder), _file(cells, "video", folder)
    if not shared["image"]:
        if not video:
            raise KitError("it names neither a video nor an image")
        check_text(question, options)
    return Question(**shared, video=video, question=question, options=options, answer=answer)


def _list_in_text(text: str) -> list[str]:
    """A JSON or Python list, with numbers left as typed."""
    text = text.strip()
    with suppress(SyntaxError, ValueError):
        if isinstance(tree := ast.parse(text, mode="eval").body, ast.List | ast.Tuple):
            return [
                node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else typed
                for node in tree.elts
                for typed in [ast.get_source_segment(text, node) or ""]
            ]
    raise KitError(f'options should be a list such as ["red", "blue"], not {text[:60]!r}')


def _options(listed: Any) -> tuple[str, ...]:
    if isinstance(listed, dict):
        by_letter = {name.strip().upper(): option for name, option in listed.items()}
        listed = [by_letter.get(letter) for letter in LETTERS]
    options = [_text(option) for option in listed]
    while options and not options[-1]:
        options.pop()
    if not 2 <= len(options) <= len(LETTERS):
        raise KitError(f"it has {len(options)} options; give 2 to 26, in columns A, B, … or as a list in `options`")
    if "" in options:
        raise KitError(f"option {LETTERS[options.index('')]} is empty, but a later one is not")
    return tuple(unlettered(options))


def _answer(typed: str, options: tuple[str, ...]) -> str:
    def plain(text: str) -> str:
        return " ".join(text.casefold().rstrip(".").split())

    meanings = set()
    for letter, option in zip(LETTERS, options, strict=False):
        spellings = rf"(option )?\(?{letter}[.):]*|\(?{letter}[.):] ?{re.escape(plain(option))}"
        if plain(typed) == plain(option) or re.fullmatch(spellings, plain(typed), re.IGNORECASE):
            meanings.add(letter)
    if len(meanings) > 1:
        raise KitError(f"the answer {typed!r} could be {' or '.join(sorted(meanings))}; write the letter as (A)")
    if not meanings:
        raise KitError(f"the answer {typed!r} is no option; give a letter from A to {LETTERS[len(options) - 1]}")
    return meanings.pop()


def seconds_in(cells: Mapping[str, str], column: str) -> float | None:
    if not (typed := cells.get(column)):
        return None
    found = re.fullmatch(r"(?:(?:(\d+):)?(\d+):)?(\d*[.,]?\d+(?:e[+-]?\d+)?) ?(?:s|secs?|seconds?)?", typed.lower())
    if not found:
        raise KitError(f"{column} is {typed!r}; give seconds, such as 3.5 or 0:03.5")
    return int(found[1] or 0) * 3600 + int(found[2] or 0) * 60 + float(found[3].replace(",", "."))


def _event(cells: Mapping[str, str], folder: Path, seconds: Callable[[Path], float]) -> Event:
    shared = _shared(cells, folder)
    video, before, gold = (_file(cells, name, folder) for name in ("video", "input_video", "gold_video"))
    inflection, end = seconds_in(cells, "inflection_s"), seconds_in(cells, "end_s")
    description = cells.get("description", "")
    if gold and (before or shared["image"]):
        return Event(
            **shared,
            before=Span(before) if before else None,
            gold=Span(gold, 0.0, end),
            description=description,
        )
    if not video or inflection is None:
        raise KitError("give video and inflection_s, or input_video and gold_video")
    length = float("inf")
    with suppress(KitError):  # an unreadable video costs its own item later, not the whole file now
        length = seconds(video)
    if not 0 < inflection < length:
        raise KitError(f"inflection_s is {inflection:g}, outside {video.name} (after 0 and before {length:.2f} s)")
    if end is not None and end <= inflection:
        raise KitError(f"end_s is {end:g}, which is not after inflection_s ({inflection:g})")
    return Event(
        **shared,
        before=Span(video, 0.0, inflection),
        gold=Span(video, inflection, end),
        description=description,
    )
