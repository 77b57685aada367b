"""Data sets. `load_suite` picks the module that reads a path; each format is one file here."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveInt

from kit.errors import KitError
from kit.files import digest
from kit.items import TRACKS, Item
from kit.media.frames import probe
from kit.suites import manifest, physics_iq, vgi_bench, video_mme
from kit.tabular import read_rows


class Suite(BaseModel):
    """A study's entry under `suites:`."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    path: str
    videos: str = ""
    columns: dict[str, str] = {}  # the kit's name: the file's
    count: PositiveInt = 12  # built-in suites only
    subset: Literal["all", "half", "present", "with-clips"] = "all"


def video_seconds(video: Path) -> float:
    return probe(video).duration


def load_items(path: str | Path, track: str) -> list[Item]:
    """Every item of a manifest, of a public data set's own file or folder, or of `builtin`."""
    if track not in TRACKS:
        raise KitError(f"Unknown track {track!r}. Use one of {', '.join(TRACKS)}.")
    return load_suite(Suite(path=str(path)), track, Path("outputs/store/builtin").resolve())


def load_suite(
    suite: Suite,
    track: str,
    drawn: Path,
    seed: int = 0,
    seconds: Callable[[Path], float] = video_seconds,
    strip: bool = False,
) -> list[Item]:
    """`drawn` is where built-in suites keep their media; `seconds` gives a video's length; `strip` needs videos."""
    path = Path(suite.path).resolve()
    items: Sequence[Item]
    if suite.path == "builtin":
        from kit.suites.builtin import puzzles, scenes

        make = {"perception": scenes.questions, "prediction": scenes.events, "procedure": puzzles.tasks}
        items = make[track](drawn, suite.count, seed)  # type: ignore[assignment]
    elif not path.exists():
        raise KitError(f"{path}: no such file or folder. A study's paths are relative to the study file.")
    elif track == "procedure":
        items = vgi_bench.load(path)
    elif track == "prediction" and (path.is_dir() or physics_iq.is_descriptions(path)):
        items = physics_iq.load(path, Path(suite.videos) if suite.videos else None, suite.subset == "present", strip)
    else:
        path = video_mme.find_file(path) if path.is_dir() else path
        rows = read_rows(path, [*manifest.COLUMNS[track], *video_mme.COLUMNS, *suite.columns.values()])
        videos = Path(suite.videos) if suite.videos else path.parent
        if track == "perception" and not suite.columns and video_mme.fits(rows):
            rows = video_mme.as_manifest(rows, videos)
        items = manifest.load(path, rows, track, videos, suite.columns, suite.subset == "present", seconds)
    if not items:
        raise KitError(f"{path} holds no {track} items.")
    return _half(items, seed) if suite.subset == "half" else list(items)


def _half(items: Sequence[Item], seed: int) -> list[Item]:
    """Half of each task and level (or domain), rounded up."""
    strata: dict[tuple[str, ...], list[Item]] = {}
    for item in sorted(items, key=lambda item: digest([seed, "half", item.id])):
        strata.setdefault((item.domain, getattr(item, "task", ""), getattr(item, "level", "")), []).append(item)
    kept = {item.id for stratum in strata.values() for item in stratum[::2]}
    return [item for item in items if item.id in kept]
