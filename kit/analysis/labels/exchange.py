"""Sending labels and tags to a shared folder, and merging the edits that were made there.

Each row that is sent carries a stamp, and the study keeps a copy of the file under that stamp. So a file that comes
back is compared with what its sender was given, even if the folder has been shared again since.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from kit.analysis.labels import annotations
from kit.analysis.labels.annotations import NAMING, ClipIndex, Row, loosely
from kit.analysis.labels.files import LABEL_COLUMNS, label_files, label_value, load_labels, rater_key
from kit.analysis.labels.tags import TAG_COLUMNS, tag_rows
from kit.analysis.results import CLIP
from kit.common.files import digest, read_text
from kit.common.tabular import as_text, write_csv
from kit.errors import KitError

STAMP = "shared_as"
SENT = ".sent"  # in the study's folder: <file name>/<stamp>.csv
SENT_BY_0_2 = ".shared-rows"  # in the shared folder: a fingerprint of each row
Entries = dict[object, list[Row]]  # by subject: one rater's label for a clip, one of its tags, or its note
Statements = set[frozenset[tuple[str, object]]]


def exchange(study: Path, shared: Path, results: pd.DataFrame) -> list[str]:
    """Merge the shared folder's files into the study's, then renew them. Returns what the user should be told."""
    labels = sorted({file.name for file in [*label_files(study), *label_files(shared)]} | {"labels.csv"})
    for folder in (study, shared):  # a bad file is refused before anything is written
        load_labels(folder)
        tag_rows(folder / "tags.csv")
    copies = [_Copy(study, shared / name, results, LABEL_COLUMNS) for name in labels]
    copies.append(_Copy(study, shared / "tags.csv", results, TAG_COLUMNS))
    for copy in copies:
        copy.merge()
    lines = [line for copy in copies for line in copy.renew()]
    if any(counts := (sum(copy.merged for copy in copies[:-1]), copies[-1].merged)):
        lines.insert(0, f"Merged {counts[0]:,} labels and {counts[1]:,} tags from {shared} into {study}.")
    return lines


@dataclass
class _Copy:
    """A labels or tags file in the shared folder."""

    study: Path
    path: Path
    results: pd.DataFrame
    columns: Sequence[str]
    merged: int = 0

    def __post_init__(self) -> None:
        self.holds_tags = self.columns == TAG_COLUMNS
        has_original = self.holds_tags or (self.study / self.path.name).exists()
        self.original = self.study / (self.path.name if has_original else "labels.csv")
        self.sendings = self.study / SENT / self.original.name
        self.conflicts: list[str] = []
        self.rows = annotations.read_numbered(self.path, self.columns)

    def merge(self) -> None:
        if self.path.exists():
            annotations.rewrite(self.original, self.columns, self._with_their_edits)

    def _with_their_edits(self, rows: list[Row]) -> list[Row]:
        sendings, is_stamped = self._possible_sendings(rows)
        index = ClipIndex(self.results, [row for table in (rows, self.rows, *sendings) for row in table])
        ours, theirs, *given = (self._entries(table, index) for table in (rows, self.rows, *sendings))
        sent = {subject: [_says(entries.get(subject, [])) for entries in given] for each in given for subject in each}
        # A file that was typed afresh lacks what was sent, but its writer removed nothing.
        is_copy = is_stamped or not self.rows or any(_is_as_sent(theirs[s], sent[s]) for s in theirs.keys() & sent)
        edits: Entries = {}
        removals: Entries = {}
        for subject in theirs | sent if is_copy else theirs:
            own, their, before = ours.get(subject, []), theirs.get(subject, []), sent.get(subject, [set()])
            if _says(their) == _says(own) or (_is_as_sent(their, before) and not _is_later(their, own)):
                continue
            if _is_as_sent(own, before) and _says(their):
                kept = own[0] if len(own) == 1 else {}  # the cells of columns that their file lacks
                edits[subject] = [kept | {name: cell for name, cell in row.items() if name != STAMP} for row in their]
            elif _is_as_sent(own, before) and self.holds_tags and (is_stamped or not self.rows):
                removals[subject] = []
            else:  # both changed it; or it is a label, which is never deleted from afar
                self.conflicts.append(_conflict(own, their))
        if not self.conflicts:  # else a tag that moved to the row of a disputed note would go
            edits |= removals
        self.merged = len(edits)
        return [row for entry in (ours | edits).values() for row in entry] if edits else rows

    def _possible_sendings(self, own_rows: list[Row]) -> tuple[list[list[Row]], bool]:
        """What the file's sender may have been given, and whether its stamp says so."""
        files, stamps = sorted(self.sendings.glob("*.csv")), {row.get(STAMP) for row in self.rows}
        stamped = [file for file in files if file.stem in stamps]
        sendings = [annotations.read_numbered(file, self.columns) for file in stamped or files]
        if not stamped and (record := self.path.with_name(SENT_BY_0_2)).is_file():
            seen = set(read_text(record).split())
            sendings.append([row for row in [*own_rows, *self.rows] if _fingerprint_in_0_2(row) in seen])
        return sendings or [[]], bool(stamped)

    def _entries(self, rows: list[Row], index: ClipIndex) -> Entries:
        entries: Entries = defaultdict(list)
        for row, fits in zip(rows, index.clips_of(rows), strict=True):
            clips = tuple(tuple(clip[name] for name in CLIP) for clip in fits)
            names = tuple(loosely(as_text(row.get(name))) for name in (*NAMING, "repeat"))
            if self.holds_tags:
                part = None if as_text(row.get("note")) else as_text(row.get("tag")).lower()
            else:
                part = rater_key(row.get("rater"))
            entries[clips or names, part].append(row)
        return dict(entries)

    def renew(self) -> list[str]:
        """Unless it holds an edit that was not merged. A file that the study lacks keeps its own rows."""
        if self.conflicts:
            advice = (
                f"{self.path} is left as it is. Make it agree with {self.original}, or delete it to keep the study's "
                "version, and share again."
            )
            return [*(f"Conflict in {self.path.name}: {conflict}" for conflict in self.conflicts), advice]
        is_own = self.original.name == self.path.name
        rows = annotations.read_numbered(self.original, self.columns) if is_own else self.rows
        stamp = f"v{digest(rows)[:10]}"  # the letter keeps a spreadsheet from reading a number
        table = annotations.as_table([row | {STAMP: stamp} for row in rows], self.columns)
        write_csv(self.sendings / f"{stamp}.csv", table)
        with annotations.lock(self.path):
            if annotations.read_numbered(self.path, self.columns) != self.rows:
                raise KitError(f"{self.path} was saved while it was being merged. Share again.")
            if rows:
                write_csv(self.path, table)
            else:  # a file with no rows would come back with no stamp
                self.path.unlink(missing_ok=True)
        return []


def _said(row: Row) -> dict[str, str]:
    """The cells that say something about the clip."""
    unsaid = (*NAMING, "repeat", "rater", "saved_at", STAMP)
    return {name: as_text(cell) for name, cell in row.items() if as_text(cell) and name not in unsaid}


def _says(entry: list[Row]) -> Statements:
    """The same however a spreadsheet saved the rows."""
    return {
        frozenset((name, label_value(cell) if name == "label" else cell) for name, cell in said.items())
        for said in map(_said, entry)
        if said
    }


def _is_as_sent(entry: list[Row], in_each_sending: list[Statements]) -> bool:
    return all(_says(entry) == sent for sent in in_each_sending)


def _is_later(their: list[Row], own: list[Row]) -> bool:
    """A label that was changed, merged and then changed back looks as it was sent, but for its time."""
    return any(as_text(row.get("saved_at")) > as_text(other.get("saved_at")) for row in their for other in own)


def _conflict(own: list[Row], their: list[Row]) -> str:
    def quoted(entry: list[Row]) -> str:
        return ", ".join(f"{name} {cell!r}" for row in entry for name, cell in _said(row).items()) or "nothing"

    row = (their or own)[0]
    names = [as_text(row.get(name)) for name in ("model", "setting", "variant", "item")]
    names += [f"{name} {row[name]}" for name in ("clip_number", "rater") if row.get(name)]
    return f"{', '.join(filter(None, names))}: it has {quoted(their)}; the study has {quoted(own)}."


def _fingerprint_in_0_2(row: Row) -> str:
    return digest({name: loosely(as_text(cell)) for name, cell in row.items() if as_text(cell)})
