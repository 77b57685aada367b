"""Tables as people save them, read as text; and CSV that a spreadsheet will not run."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from kit.common.files import atomic, read_text
from kit.errors import KitError, refuse

MAX_BYTES = 200_000_000
MAX_ROWS = 200_000
Rows = list[tuple[str, dict[str, Any]]]  # (place in the file, cells by column)

_RUNNABLE = r"^(?=[=+\-@\t\r'])"  # a leading ' is escaped too, so that unescaping is exact
_ESCAPED = f"^'{_RUNNABLE[1:]}"


def as_text(cell: object) -> str:
    """None, NaN and NA are empty cells."""
    return "" if pd.api.types.is_scalar(cell) and pd.isna(cell) else str(cell).strip()


@lru_cache(maxsize=1024)
def column_name(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def read_rows(path: Path, known: Collection[str], keeps_strays: bool = False) -> Rows:
    """Rows of a CSV, TSV, JSON, JSON Lines or Parquet file. `known` column names tell the header from a title.

    A cell under no heading is a fault in a manifest. With `keeps_strays` it is someone's note, and gets a column.
    """
    if not path.is_file():
        raise KitError(f"{path}: no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise KitError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    suffix = path.suffix.lower()
    if _has_too_many_rows(path, suffix):
        raise KitError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit. Split it.")
    if suffix == ".parquet":
        rows = _parquet(path)
    elif suffix in (".json", ".jsonl", ".ndjson"):
        rows = _json(path)
    elif suffix in (".csv", ".tsv", ".txt"):
        rows = _delimited(path, {column_name(name) for name in known}, keeps_strays)
    else:
        raise KitError(f"{path}: save it as .csv, .tsv, .json, .jsonl or .parquet.")
    if len(rows) > MAX_ROWS:
        raise KitError(f"{path} has {len(rows):,} rows, over the limit of {MAX_ROWS:,}. Split it.")
    refuse(f"{path}:", [f"{at}: expected an object with fields" for at, row in rows if not isinstance(row, dict)])
    return [(at, {column_name(name): cell for name, cell in row.items()}) for at, row in rows]


def _has_too_many_rows(path: Path, suffix: str) -> bool:
    """A quick count, which may miss a file that is only a little over the limit."""
    if suffix == ".parquet":
        import pyarrow.parquet

        with suppress(ValueError, OSError):  # reading it will say what is wrong
            return bool(pyarrow.parquet.read_metadata(path).num_rows > MAX_ROWS)
        return False
    if path.stat().st_size < 2 * MAX_ROWS:
        return False
    if suffix == ".json":
        return path.read_bytes().count(b"{") > 5 * MAX_ROWS  # a row may hold objects of its own
    with path.open(encoding="utf-8", errors="replace", newline="") as file, suppress(csv.Error):
        rows = (line for line in file if line[0] == "{") if "json" in suffix else filter(any, csv.reader(file))
        return next(islice(rows, 2 * MAX_ROWS, None), None) is not None
    return False


def _parquet(path: Path) -> Rows:
    try:
        records = json.loads(pd.read_parquet(path).to_json(orient="records"))
    except (ValueError, OSError) as error:
        raise KitError(f"{path} is not a readable Parquet file: {error}") from None
    return [(f"row {number}", row) for number, row in enumerate(records, 1)]


def _json(path: Path) -> Rows:
    # Video-MME's own template has trailing commas. Strings are matched first, so theirs stay.
    text = re.sub(r'("(?:[^"\\]|\\.)*")|,(?=\s*[\]}])', lambda found: found[1] or "", read_text(path))
    # 1.50 stays as typed, and NaN is how pandas spells an empty cell.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)
    values: list[Any] = []
    end = 0
    while start := re.compile(r"\S").search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise KitError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
        values += value if isinstance(value, list) else [value]
    return [(f"record {number}", row) for number, row in enumerate(values, 1)]


def _delimited(path: Path, known: set[str], keeps_strays: bool) -> Rows:
    lines = io.StringIO(read_text(path)).readlines()
    # The header is the early line, and the separator the one, that yields most known names.
    candidates = [
        (len(known.intersection(names)), sum(map(bool, names)), -index, separator)
        for index, line in enumerate(lines[:30])
        for separator in ",;\t|"
        for names in [[column_name(name.strip(' "')) for name in line.split(separator)]]
    ]
    if not candidates:
        raise KitError(f"{path} is empty.")
    *_, first, separator = max(candidates)
    reader = csv.reader(lines[-first:], delimiter=separator, skipinitialspace=True, strict=True)
    rows: Rows = []
    problems = []
    line = 1 - first
    try:
        as_written = [column_name(name) for name in next(reader)]
        header = [name or (f"column_{number}" if keeps_strays else "") for number, name in enumerate(as_written, 1)]
        problems += [f"column {name!r} appears twice" for name in set(header) if name and header.count(name) > 1]
        line += 1
        for cells in reader:
            cells = [re.sub(_ESCAPED, "", cell.strip()) if "'" in cell else cell.strip() for cell in cells]
            if any(cells[len(header) :]) and keeps_strays:
                header += [f"column_{number}" for number in range(len(header) + 1, len(cells) + 1)]
            if any(cells[len(header) :]):
                problems.append(f"line {line}: more cells than the header. Quote text that holds {separator!r}.")
            elif any(cells) and list(map(column_name, cells)) != as_written:
                cells += [""] * (len(header) - len(cells))
                rows.append((f"line {line}", {name: cell for name, cell in zip(header, cells, strict=False) if name}))
            line = reader.line_num - first + 1
    except csv.Error as error:
        problems.append(f"line {line}: {error}. Check its quotation marks.")
    refuse(f"{path}:", problems)
    return rows


def _replace_in_text(table: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    table, regex = table.copy(), re.compile(pattern)
    for name in table.select_dtypes(include=["object", "string"]):
        changes = {
            cell: regex.sub(replacement, cell) for cell in table[name].unique().tolist() if isinstance(cell, str)
        }
        if any(old != new for old, new in changes.items()):
            table[name] = [changes.get(cell, cell) for cell in table[name]]
    return table


def write_csv(path: Path, table: pd.DataFrame | Iterable[pd.DataFrame]) -> None:
    """A large table may come in parts, which all have the same columns."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        for number, part in enumerate([table] if isinstance(table, pd.DataFrame) else table):
            safe = _replace_in_text(part, _RUNNABLE, "'").rename(columns=lambda name: re.sub(_RUNNABLE, "'", str(name)))
            safe.to_csv(file, index=False, header=not number, lineterminator="\r\n")  # so a lone \r is quoted


def read_csv(path: Path, numeric: Mapping[str, str], only: list[str] | None = None) -> pd.DataFrame:
    """Undo `write_csv`. Columns are text, with "" for empty cells, except those in `numeric` (name: dtype)."""
    floats = dict.fromkeys(numeric, "float64")
    with pd.read_csv(
        path,
        dtype=defaultdict(lambda: "str", floats),
        keep_default_na=False,
        na_values={name: ["", "nan"] for name in floats},
        usecols=only,
        chunksize=1000,  # each cell is a Python object until its chunk is done
    ) as chunks:
        table = pd.concat(chunks, ignore_index=True)
    for name in table.columns.difference(list(numeric)):
        if table[name].str.startswith("'").any():
            table[name] = _replace_in_text(table[[name]], _ESCAPED, "")[name]
    return table.astype({name: dtype for name, dtype in numeric.items() if name in table})
