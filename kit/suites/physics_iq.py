"""Physics-IQ (Motamed et al., 2025) and Physics-IQ Verified, in their own layout.

Take 1 is the item, and take 2 gives the physical variance.
"""

import re
from pathlib import Path

from kit.common.tabular import read_rows
from kit.errors import refuse
from kit.items import Span
from kit.suites.suite import Suite
from kit.tracks.prediction import Event

NAME = "Physics-IQ"
EXPECTED = "Physics-IQ's descriptions beside its split-videos/"
_COLUMNS = ["scenario", "description", "category"]
_NAME = re.compile(r"(\d{4})_(?:.*_)?(perspective-[a-z]+)_take-(\d)_(.+)\.mp4")
_ORIGINAL = ["descriptions.csv", "descriptions_original.csv"]
_BEST_PRACTICE = ["descriptions_base.csv", "best_practice/descriptions_base.csv"]


def _table(path: Path) -> Path | None:
    names = _BEST_PRACTICE + _ORIGINAL if "verified" in path.name.lower() else _ORIGINAL + _BEST_PRACTICE
    places = [path, *(folder / name for name in names for folder in (path, path / "descriptions"))]
    return next((place for place in places if place.is_file() and place.name.startswith("descriptions")), None)


def fits(path: Path) -> bool:
    rows = read_rows(table, _COLUMNS) if (table := _table(path)) else []
    return bool(rows) and set(_COLUMNS) <= set(rows[0][1])


def load(path: Path, suite: Suite) -> list[Event]:
    table = _table(path)
    assert table
    above = (folder for folder in [path, *path.parents][:4] if (folder / "split-videos").is_dir())
    root = Path(suite.videos) if suite.videos else next(above, path if path.is_dir() else path.parent)
    is_verified = "verified" in root.name.lower() or table.name == "descriptions_base.csv"
    before, gold = _videos(root, "split-videos/conditioning*"), _videos(root, "split-videos/testing*")
    masks = _videos(root, "video-masks/real")
    stills = {still.name[:4]: still for still in root.glob("switch-frames/*.jpg")}
    events, problems = [], []
    for place, row in read_rows(table, _COLUMNS):
        if not (found := _NAME.fullmatch(row["scenario"])):
            problems.append(f"{place}: {row['scenario']!r} is no Physics-IQ scenario name")
            continue
        number, view, take, scene = found.groups()
        first, second = (view, "1", scene), (view, "2", scene)
        if take != "1":
            continue
        if first not in gold or not (first in before or number in stills):
            problem = "lacks its testing video, or both its conditioning video and its switch frame"
        elif is_verified and first not in masks:
            problem = "lacks its mask in video-masks/real, which the Verified score needs"
        else:
            events.append(
                Event(
                    id=f"{number}_{view}_{scene}",
                    domain=row["category"],
                    group=scene,  # three cameras film one event
                    image=stills.get(number),
                    before=Span(before[first]) if first in before else None,
                    gold=Span(gold[first]),
                    description=row["description"],
                    physics_iq="verified" if is_verified else "original",
                    second_take=Span(gold[second]) if second in gold else None,
                    gold_mask=masks.get(first),
                    second_mask=masks.get(second),
                )
            )
            continue
        if suite.subset != "present":
            problems.append(f"{place}: {number} {problem}")
    refuse(f"{table} does not match {root / 'split-videos'} (`subset: present` leaves such rows out):", problems)
    return events


def _videos(root: Path, folder: str) -> dict[tuple[str, ...], Path]:
    """By view, take and scene, each at the highest frame rate on disk."""
    files = sorted(root.glob(f"{folder}/*FPS/*.mp4"), key=lambda file: file.parent.name.zfill(6))
    return {found.groups()[1:]: file for file in files if (found := _NAME.fullmatch(file.name))}


def at_rate(video: Path, fps: float) -> Path | None:
    """The data set's own copy of a take or a mask at this frame rate, if it has one."""
    rate = f"{round(fps)}FPS"
    copy = video.parent.with_name(rate) / video.name.replace(video.parent.name, rate)
    return copy if copy.is_file() and abs(fps - round(fps)) < 0.05 else None
