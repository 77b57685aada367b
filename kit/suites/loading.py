"""From a path, or from a few arguments, to items."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kit.common.files import anchored, digest
from kit.common.notices import in_parallel, with_progress
from kit.common.settings import located, mapping, validate
from kit.errors import KitError, refuse, unknown
from kit.items import Item
from kit.suites import manifest, physics_iq, task_folders, vgi_bench, video_mme, vr_bench, wrop
from kit.suites.suite import Suite
from kit.suites.undrawn import Undrawn, drawn
from kit.tracks import TRACKS, track_name
from kit.tracks.cells import Cells

# Public layouts, by track. Anything else is a manifest. docs/extending.md says what each module has.
LAYOUTS: dict[str, list[Any]] = {
    "perception": [video_mme],
    "prediction": [physics_iq, wrop],
    "procedure": [vgi_bench, vr_bench, task_folders],
}


def make_item(track: str, **columns: Any) -> Item:
    """One item, from the columns that a row of the track's manifest would have. They are checked alike.

    Parameters
    ----------
    track
        "perception" takes `video`, `question`, `options` and `answer`.
        "prediction" takes `video` and `inflection_s`, and perhaps `end_s` and `description`.
        "procedure" takes `image` and `prompt`; for `rules` also the points `piece`, `target` and `floor`.
    **columns
        Paths start from the working directory. `id` is optional. docs/data.md lists every column.
    """
    name = track_name(track)
    values, known = mapping(columns, "the item"), manifest.known_columns(name)
    refuse(f"A {name} item:", [unknown("column", column, known) for column in values if column not in known])
    media = next((values[column] for column in ("video", "input_video", "image") if column in values), "item")
    if not isinstance(media, str | Path):
        raise KitError(f"An item's video or image is the path of a file, not a {type(media).__name__}. Save it first.")
    for column, value in values.items():
        if column.endswith(("video", "image")):
            values[column] = anchored(value)
    try:
        item = TRACKS[name].from_row(Cells({"id": Path(media).stem, **values}, anchored(".")))
        item.check()
    except KitError as error:
        raise KitError(f"Cannot make this {name} item: {str(error).removesuffix('.')}.") from None
    return item


def load_items(
    path: str | Path, track: str, *, seed: int = 0, outputs: str | Path = "outputs", **keys: Any
) -> list[Item]:
    """Every item of a manifest, of a public data set's own file or folder, or of "builtin".

    Parameters
    ----------
    seed
        Draws the built-in items, as a study's `seed` does.
    outputs
        Built-in items keep their pictures and videos in its store.
    **keys
        A suite's, as in a study: `count`, `tasks`, `levels`, `split`, `looks`, `subset`, `videos` and `columns`.
    """
    name = track_name(track)
    suite = make_suite({"path": str(path) if path == "builtin" else str(anchored(path)), **keys}, name, anchored("."))
    items, _ = load_suite(suite, name, anchored(outputs) / "store" / "builtin", seed)
    return prepared(items)


def make_suite(entry: Any, track: str, base: Path) -> Suite:
    place = f"the {track} suite"
    given = mapping({"path": entry} if isinstance(entry, str) else entry, place)
    for name in ("tasks", "levels", "looks"):
        if isinstance(given.get(name), str | int):
            given[name] = [given[name]]
    for name in ("path", "videos"):
        if given.get(name, "builtin") != "builtin":
            given[name] = located(base, given[name])
    suite = validate(Suite, given, place)
    if not suite.is_builtin and (suite.split or suite.looks):
        raise KitError(f"in {place}, `split` and `looks` are for `builtin`. Name the split's own file or folder.")
    return suite


def load_suite(suite: Suite, track: str, builtin_folder: Path, seed: int) -> tuple[list[Item], str]:
    """The items, and their source as a paper would name it. Opens no video and draws no item: see `prepared`."""
    if suite.is_builtin:
        items = _builtin(track)(builtin_folder, suite, seed)
        source = f"the kit's built-in {suite.split + ' split' if suite.split else 'suite'} (seed {seed})"
    else:
        items, source = _read(suite, track)
        items = _chosen(items, suite)
    if not items:
        raise KitError(f"{suite.path} holds no {track} items.")
    return _half(items, seed) if suite.subset == "half" else list(items), source


def left_out(suite: Suite, track: str, chosen: Sequence[Item]) -> list[Item]:
    """The items of the suite's file that its `tasks`, `levels` or `half` did not take."""
    if suite.is_builtin or not (suite.tasks or suite.levels or suite.subset == "half"):
        return []
    taken = {item.id for item in chosen}
    return [item for item in _read(suite, track)[0] if item.id not in taken]


def prepared(items: Sequence[Item]) -> list[Item]:
    """The items, drawn and with their files checked."""
    if any(isinstance(item, Undrawn) for item in items):
        return in_parallel("draw", drawn, items)
    check_files(items, lambda item: item.check())
    return list(items)


def check_files(items: Sequence[Item], check: Callable[[Item], object]) -> None:
    problems = []
    for item in with_progress("check items", items):
        try:
            check(item)
        except KitError as error:
            problems.append(f"{item.origin or item.id}: {error}")
    refuse("These items cannot be used:", problems)


def _builtin(track: str) -> Callable[[Path, Suite, int], Sequence[Item]]:
    from kit.suites.builtin import puzzle_items, scene_items

    makers = {"perception": scene_items.questions, "prediction": scene_items.events, "procedure": puzzle_items.tasks}
    if track not in makers:
        raise KitError(f"The {track} track has no built-in suite. Name a manifest.")
    return makers[track]


def _read(suite: Suite, track: str) -> tuple[Sequence[Item], str]:
    path = Path(suite.path)
    if not path.exists():
        raise KitError(f"{path}: no such file or folder. A study's paths are relative to the study file.")
    for layout in LAYOUTS.get(track, []) if not suite.columns else []:
        if layout.fits(path):
            items: Sequence[Item] = layout.load(path, suite)
            is_verified = items and getattr(items[0], "physics_iq", "") == "verified"
            return items, f"{layout.NAME} Verified" if is_verified else layout.NAME
    name = path.name
    if (path / "metadata.csv").is_file():
        path, name = path / "metadata.csv", f"{name}/metadata.csv"
    if path.is_dir():
        expected = " or ".join(layout.EXPECTED for layout in LAYOUTS.get(track, [])) or "a known layout"
        raise KitError(f"{path} does not hold {expected}. For other data, name the manifest file itself.")
    return manifest.load(path, track, suite), f"the manifest {name}"


def _chosen(items: Sequence[Item], suite: Suite) -> Sequence[Item]:
    for column, wanted in (("task", suite.tasks), ("level", suite.levels)):
        if wanted:
            values = [str(item.columns("").get(column) or item.labels.get(column, "")) for item in items]
            names = {name if name in values else f"lv{name}": name for name in wanted}
            absent = [written for name, written in names.items() if name not in values]
            refuse(f"{suite.path}:", [unknown(column, name, sorted(set(values))) for name in absent])
            items = [item for item, value in zip(items, values, strict=True) if value in names]
    return items


def _half(items: Sequence[Item], seed: int) -> list[Item]:
    """Half of each task and level (or domain), rounded up."""
    strata: dict[tuple[str, ...], list[Item]] = {}
    for item in sorted(items, key=lambda item: digest([seed, "half", item.id])):
        about = item.labels if isinstance(item, Undrawn) else item.columns("")
        task_and_level = (about.get("task", ""), about["level"]) if "level" in about else ()
        strata.setdefault((item.domain, *task_and_level), []).append(item)
    kept = {item.id for stratum in strata.values() for item in stratum[::2]}
    return [item for item in items if item.id in kept]
