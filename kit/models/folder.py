"""Clips made elsewhere. They are judged where they lie and never changed."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import dropwhile, product
from pathlib import Path

from kit.common.files import digest, safe_name
from kit.errors import KitError, Missing
from kit.items import Item
from kit.media.arrays import frame_files
from kit.media.images import IMAGE_SUFFIXES
from kit.media.opening import VIDEO_SUFFIXES
from kit.models.backends import SavedClips
from kit.models.entries import catalog
from kit.tracks import TRACKS

# What other tools add to an id. Several numbered clips of one item are its repeats, in order.
_ENDINGS = [
    r"_(?P<number>\d{5})_?(?:-audio)?",  # ComfyUI
    r"-(?P<number>\d{1,2})",  # VBench
    r"(?:_(?P<tag>.+?))?_seed[_-]?(?P<number>\d+)",
]

# Data sets that repeat their items' names: such a name, and each kind of folder that tells whose it is.
# The last two kinds are the task's folder and the number below it.
_REPEATED_NAMES = {
    # VR-Bench's split, game and skin
    r"(easy|medium|hard)_\d+": ["train|eval", "maze(3d)?|irregular_maze|pathfinder|sokoban|trapfield", r"\d"],
    # VBVR's task and sample. In 00000/ComfyUI_00001.mp4, the second number is only a counter.
    r"\d+": [r"[A-Z]-\d+_.+", r"0\d{4}"],
}
_REFERENCES = {"ground_truth", "first_frame", "final_frame", "input_video", "target_video", "gold", "gold_video"}


def check(model: SavedClips) -> None:
    """The study indexes the folder, and reports one that matches nothing."""


def file_names(items: Sequence[Item]) -> dict[tuple[str, str], str]:
    """By track and id. Ids that differ only in case would be one file on macOS and Windows."""
    alike = Counter((item.track, item.id.lower()) for item in items)
    names = {(item.track, item.id): safe_name(item.id) for item in items}
    return {
        (track, id_): f"{name}-{digest(id_)[:6]}" if alike[track, id_.lower()] > 1 else name
        for (track, id_), name in names.items()
    }


@dataclass(frozen=True)
class _Claim:
    """A file, and the items that it could be for."""

    path: Path
    items: list[Item]
    repeat: int | None = 0  # None for a numbered file
    number: int = 0
    tag: str = ""  # a model's name in the file's


class Folder:
    """Finds each item's clip at any depth. A subfolder may name the track and the variant.

    `rivals` are the study's other models, whose clips may lie in the same folder.
    """

    def __init__(
        self, model: SavedClips, items: Sequence[Item], variants: Collection[str] = (), rivals: Collection[str] = ()
    ) -> None:
        self.model, self.root, self.names = model, Path(model.folder), file_names(items)
        self._by_stem: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            stems = {item.id, item.id.rpartition("/")[2], self.names[item.track, item.id]}
            if re.match(r"\d{4}_perspective-", item.id):  # Physics-IQ asks only for the number
                stems.add(f"{item.id[:4]}_*")
            for stem in map(_composed, stems):
                self._by_stem[stem].append(item)
        self._id_folders = {part for item in items for part in _composed(item.id).split("/")[:-1]}
        self._other_folders = {*TRACKS, *variants} if len(items) == 1 else None
        self.found = list(self._walk())
        claims = [self._in_its_run(claim) for path in self.found if (claim := self._claim(path))]
        self.own_tags = self._own_tags({claim.tag for claim in claims} - {""}, rivals)
        self.files: dict[tuple[str, str, str, int], list[_Claim]] = defaultdict(list)  # by variant, track, id, repeat
        numbered: Counter[tuple[str, str, str, Path]] = Counter()
        for claim in sorted(claims, key=lambda claim: claim.number):
            variant = next((part for part in self._folders(claim.path) if part in variants), "")
            for item in claim.items if claim.tag in ("", *self.own_tags) else ():
                place, repeat = (variant, item.track, item.id), claim.repeat
                if repeat is None:
                    repeat = numbered[*place, claim.path.parent]
                    numbered[*place, claim.path.parent] += 1
                self.files[*place, repeat].append(claim)
        self.first_variant = next(iter(variants), "")

    def clip(self, item: Item, variant: str, repeat: int) -> Path | KitError:
        claims = self.files.get((variant, item.track, item.id, repeat))
        if not claims and variant == self.first_variant:  # clips made before the study had variants
            claims = self.files.get(("", item.track, item.id, repeat))
        expected = self.expected(item, variant, repeat)
        if not claims:
            return Missing(f"no clip {expected.name} in the folder")
        if len(claims) > 1:
            return KitError(f"{claims[0].path} and {claims[1].path} both claim this item. Remove one.")
        if len(claims[0].items) > 1:
            return KitError(f"{claims[0].path} fits several items. If it is for this one, move it to {expected}.")
        if claims[0].path.resolve() in item.files():
            return KitError(f"{claims[0].path} is the item's own file, and no attempt at it. Name the model's folder.")
        return claims[0].path

    def expected(self, item: Item, variant: str, repeat: int) -> Path:
        name = self.names[item.track, item.id] + (f".{repeat + 1}" if repeat else "")
        return self.root / variant / item.track / f"{name}{'.png' if self.model.output == 'image' else '.mp4'}"

    def _walk(self) -> Iterator[Path]:
        """Clips, and folders of frames that are named after an item."""
        is_video = self.model.output == "video"
        suffixes, visited = (*VIDEO_SUFFIXES, ".webp") if is_video else IMAGE_SUFFIXES, set()
        for name, folders, files in os.walk(self.root, followlinks=True):
            folder = Path(name)
            if folder.resolve() in visited:  # a link that leads back up
                folders.clear()
                continue
            visited.add(folder.resolve())
            folders[:] = sorted(each for each in folders if not each.startswith("."))
            clips = [folder / file for file in sorted(files) if file[0] != "." and file.lower().endswith(suffixes)]
            # ComfyUI saves a clip a second time with its sound.
            clips = [clip for clip in clips if f"{clip.stem}-audio{clip.suffix}" not in files]
            clips = [clip for clip in clips if not self._is_reference(clip)]
            has_video = any(clip.suffix.lower() in VIDEO_SUFFIXES for clip in clips)
            numbered = [file for file in frame_files(folder) if re.search(r"\d", file.stem)] if is_video else []
            if len(numbered) > 1 and not has_video and self._named(folder.name, folder):
                yield folder
            else:
                yield from clips

    def _is_reference(self, path: Path) -> bool:
        """Tools copy an item's own input and solution beside the attempts, and those are never attempts."""
        is_named_as_one = path.stem.lower() in _REFERENCES or path.parent.name == "question"
        return is_named_as_one and not self._by_stem.get(path.stem)

    def _folders(self, path: Path) -> tuple[str, ...]:
        return path.relative_to(self.root).parts[:-1]

    def _claim(self, path: Path) -> _Claim | None:
        claim = self._named(path.name if path.is_dir() else path.stem, path)
        for folder in reversed(self._folders(path)):  # as <id>/video.mp4
            if not claim and not path.name.startswith("_") and (items := self._owners(folder, path)):
                claim = _Claim(path, items)
        return claim

    def _in_its_run(self, claim: _Claim) -> _Claim:
        """Physics-IQ's folders, such as veo-bpp-run_01, name the model and the repeat."""
        if not (run := re.search(r"(?:([^/]+)-(?:bpp|op))?-run_(\d\d)$", "/".join(self._folders(claim.path)))):
            return claim
        return replace(claim, repeat=int(run[2]) - 1, tag=claim.tag or run[1] or "")

    def _named(self, stem: str, path: Path) -> _Claim | None:
        if items := self._owners(stem, path):
            return _Claim(path, items)
        if (found := re.fullmatch(r"(.+)\.(\d+)", stem)) and (items := self._owners(found[1], path)):
            return _Claim(path, items, int(found[2]) - 1)
        cuts = [cut.start() for cut in re.finditer("[_-]", stem)]
        endings = list(_endings(stem, cuts, path))
        # VGI-Bench's judge wants <model>_<id>, and skips names that start with _
        for start in [0, *(cut + 1 for cut in cuts if stem[cut] == "_" != stem[0])]:
            prefix = stem[: max(start - 1, 0)]
            if prefix.isdecimal() and stem[start:].isdecimal():  # 0_1 may be the second try at 0
                continue
            if items := self._owners(stem[start:], path):
                return _Claim(path, items, tag=prefix)
            for cut, number, tag in endings:
                if items := self._owners(stem[start:cut], path):
                    return _Claim(path, items, None, number, tag or prefix)
        items = self._owners(f"{stem[:4]}_*", path) if stem[4:5] in ("", "_") else []
        return _Claim(path, items) if items else None

    def _owners(self, stem: str, path: Path) -> list[Item]:
        """The items of this name that the file's folders do not contradict."""
        if not (items := self._by_stem.get(_composed(stem), [])):
            return []
        in_order = self._folders(path)
        folders = set(map(_composed, in_order))
        if tracks := folders.intersection(TRACKS) or {self.root.name}.intersection(TRACKS):
            items = [item for item in items if item.track in tracks]
        # With one item, any other folder may be another item's.
        placed = folders - self._other_folders if self._other_folders else folders & self._id_folders
        items = [item for item in items if "/" not in item.id or placed <= set(_composed(item.id).split("/"))]
        return [item for item in items if not _is_a_namesakes(item, [*in_order, path.stem])]

    def _own_tags(self, tags: set[str], rivals: Collection[str]) -> list[str]:
        """Of the model names that the files carry, those that are this model's."""
        own = [self.model.name, self.root.name]
        others = [name for name in rivals if name != self.model.name]
        mine = [tag for tag in tags if _likeness(tag, own[:1]) > _likeness(tag, others)]
        mine = mine or [tag for tag in tags if _likeness(tag, own) > _likeness(tag, others)]
        if mine:
            return [max(mine, key=lambda tag: _likeness(tag, own))]
        # A lone name that is nobody's, as when the user's "mine" is a tuned Wan. But Kling is never Veo,
        # and Wan 2.5 is not Wan 2.2.
        known, family = set(map(_family, catalog())), _family(self.model.name)
        taken = known if family in known else {family}
        spare = [tag for tag in tags if not (_likeness(tag, others) or _family(tag) in taken)]
        return spare if len(tags) == 1 else []


def _is_a_namesakes(item: Item, names: Sequence[str]) -> bool:
    """Whether a clip is for another task or split, which the suite need not have loaded. `names` are its path's."""
    stem, source = item.id.rpartition("/")[2], item.image.parts[-6:] if item.image else ()
    for name, (*kinds, number) in _REPEATED_NAMES.items():
        if re.fullmatch(name, stem):
            pairs = [(_of_kind(kind, source), _of_kind(kind, names[:-1])) for kind in kinds]
            pairs.append((_numbers(source, kinds[-1], number), _numbers(names, kinds[-1], number)))
            return any(own and theirs and set(own).isdisjoint(theirs) for own, theirs in pairs)
    return False


def _of_kind(kind: str, names: Sequence[str]) -> list[str]:
    return [name for name in names if re.fullmatch(kind, name)]


def _numbers(names: Sequence[str], task: str, number: str) -> list[str]:
    """A skin or a sample is the first number below its task. Another may be a seed or a training step."""
    below = list(dropwhile(lambda name: not re.fullmatch(task, name), names))
    return _of_kind(number, below)[:1] or _of_kind(number, names[:-1])


def _endings(stem: str, cuts: Sequence[int], path: Path) -> Iterator[tuple[int, int, str]]:
    """Where each of _ENDINGS may begin in a name, the shortest first, with its number and any model's name."""
    for cut, ending in product(reversed(cuts), _ENDINGS):
        found = re.fullmatch(ending, stem[cut:])
        # VBench counts from 0. Without that first file, maze-2 is another item and no repeat of maze.
        if found and (stem[cut] != "-" or path.with_name(f"{stem[:cut]}-0{path.name[len(stem) :]}").exists()):
            yield cut, int(found["number"]), found.groupdict().get("tag") or ""


def _composed(text: str) -> str:
    """macOS spells an accent in a file's name as a character of its own."""
    return unicodedata.normalize("NFC", text)


def _family(name: str) -> str:
    return re.split(r"[^a-z]", name.lower())[0]


def _likeness(tag: str, names: Collection[str]) -> float:
    """Above 0 for a name with the same first word and no other version, and 1 for the same letters and digits."""

    def plain(name: str) -> str:
        return re.sub(r"[^a-z\d]", "", name.lower())

    def same_version(name: str) -> bool:
        shorter, longer = sorted((re.sub(r"\D", "", each) for each in (name, tag)), key=len)
        return longer.startswith(shorter)

    related = (
        plain(name)
        for name in names
        if plain(name) == plain(tag) or (_family(name) == _family(tag) and same_version(name))
    )
    return max((SequenceMatcher(None, name, plain(tag)).ratio() for name in related), default=0)
