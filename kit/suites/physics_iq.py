"""Physics-IQ (Motamed et al., 2025) in its own layout: take 1 is the item, take 2 the physical variance."""

import re
from pathlib import Path

from kit.errors import KitError, refuse
from kit.items import Event, Span
from kit.tabular import read_rows

_COLUMNS = ["scenario", "description", "category"]
_NAME = re.compile(r"(\d{4})_(?:.*_)?(perspective-[a-z]+)_take-(\d)_(.+)\.mp4")


def is_descriptions(path: Path) -> bool:
    rows = read_rows(path, _COLUMNS) if path.name.startswith("descriptions") else []
    return bool(rows) and set(_COLUMNS) <= set(rows[0][1])


def load(path: Path, videos: Path | None, skip_absent: bool, strip: bool) -> list[Event]:
    root = videos or (path if path.is_dir() else path.parent)
    names = ["descriptions.csv", "descriptions_original.csv"]
    places = [path, *(folder / name for folder in (path, path / "descriptions") for name in names)]
    table = next((place for place in places if place.is_file()), None)
    if table is None or not is_descriptions(table):
        raise KitError(f"{path} holds no descriptions.csv of Physics-IQ. For other data, name the manifest file.")
    before, gold = _videos(root, "conditioning"), _videos(root, "testing")
    stills = {} if strip else {still.name[:4]: still for still in root.glob("switch-frames/*.jpg")}
    events, problems = [], []
    for place, row in read_rows(table, _COLUMNS):
        if not (found := _NAME.fullmatch(row["scenario"])):
            problems.append(f"{place}: {row['scenario']!r} is no Physics-IQ scenario name")
            continue
        number, view, take, scene = found.groups()
        first, second = (view, "1", scene), (view, "2", scene)
        if take != "1":
            continue
        if first in gold and (first in before or number in stills):
            events.append(
                Event(
                    id=f"{number}_{view}_{scene}",
                    domain=row["category"],
                    group=scene,  # three cameras film one event
                    image=stills.get(number),
                    before=Span(before[first]) if first in before else None,
                    gold=Span(gold[first]),
                    second_take=Span(gold[second]) if second in gold else None,
                    description=row["description"],
                )
            )
        elif not skip_absent:
            opening = "its conditioning video" if strip else "both conditioning video and switch frame"
            problems.append(f"{place}: {number} lacks its testing video, or {opening}")
    refuse(f"{table} does not match {root / 'split-videos'} (`subset: present` leaves such rows out):", problems)
    return events


def _videos(root: Path, part: str) -> dict[tuple[str, ...], Path]:
    """By view, take and scene, each at the highest frame rate on disk."""
    files = sorted(root.glob(f"split-videos/{part}*/*FPS/*.mp4"), key=lambda file: file.parent.name.zfill(6))
    return {found.groups()[1:]: file for file in files if (found := _NAME.fullmatch(file.name))}
