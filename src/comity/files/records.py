"""Read a table of records from CSV, JSON or JSON Lines, as spreadsheets and scripts really write them."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from comity.core.errors import ComityError
from comity.files.text import read_text

Record = tuple[str, dict[str, Any]]
"""Where a record is ("row 7"), and its values under our own column names."""

Columns = Mapping[str, Sequence[str]]
"""For each of our column names, the other headers that mean the same."""

_HEADER_WITHIN = 30


def plain(name: object) -> str:
    """A header or label without its letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def read_records(path: Path, required: Columns, optional: Columns | None = None) -> list[Record]:
    text = read_text(path)
    if not text.strip():
        raise ComityError(f"{path} is empty. It needs the columns {', '.join(required)}.")
    known = {**required, **(optional or {})}
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith(("{", "[{"))
    records = list((_from_json if is_json else _from_csv)(path, text, known, required))
    if not records:
        raise ComityError(f"{path} is empty: it has no rows under {', '.join(required)}.")
    return records


def json_values(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """The items of a JSON list, or the values of JSON Lines, each with its place."""
    decoder, values, start, line = json.JSONDecoder(), [], 0, 1
    while found := re.compile(r"[^\s,]").search(text, start):
        line += text.count("\n", start, found.start())
        try:
            value, start = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise ComityError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
        except (RecursionError, ValueError):
            raise ComityError(f"{path}, line {line}: this JSON is too deep or too large to read.") from None
        values.append((f"line {line}", value))
        line += text.count("\n", found.start(), start)
    if len(values) == 1 and isinstance(values[0][1], list):
        values = [(f"item {number}", item) for number, item in enumerate(values[0][1], 1)]
    return iter(values)


def _match(headers: Sequence[str], known: Columns) -> dict[str, int]:
    found = [plain(header) for header in headers]
    places = {}
    for ours, others in known.items():
        if names := [name for name in map(plain, (*others, ours)) if name in found]:
            places[ours] = found.index(names[0])
    return places


def _from_json(path: Path, text: str, known: Columns, required: Columns) -> Iterator[Record]:
    values = list(json_values(path, text))
    if len(values) == 1 and isinstance(wrapper := values[0][1], dict):
        lists = [value for value in wrapper.values() if isinstance(value, list)]
        if len(lists) == 1 and not _match(list(wrapper), required):
            values = [(f"item {number}", item) for number, item in enumerate(lists[0], 1)]
    for where, value in values:
        keys = list(value) if isinstance(value, dict) else []
        places = _match(keys, known)
        if missing := [name for name in required if name not in places]:
            raise ComityError(f"{path}, {where}: it has no {', '.join(missing)}.")
        cells = {name: value[keys[place]] for name, place in places.items()}
        yield where, {name: "" if cell is None else str(cell).strip() for name, cell in cells.items()}


def _from_csv(path: Path, text: str, known: Columns, required: Columns) -> Iterator[Record]:
    csv.field_size_limit(2**30)
    delimiter, start, places = _find_header(path, text, known, required)
    rows = _rows(text, delimiter)
    header: list[str] = []
    try:
        for number, row in enumerate(rows):
            if number == start:
                header = row
            elif number > start and any(cell.strip() for cell in row) and row != header:
                if any(cell.strip() for cell in row[len(header) :]):
                    raise ComityError(
                        f"{path}, row {number + 1}: it has more cells than the header. "
                        f"Put quotes around text that holds {delimiter!r}."
                    )
                cells = {name: row[place] if place < len(row) else "" for name, place in places.items()}
                yield f"row {number + 1}", {name: cell.strip() for name, cell in cells.items()}
    except csv.Error as error:
        raise ComityError(f"{path}: not valid CSV ({error}).") from None


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)


def _find_header(path: Path, text: str, known: Columns, required: Columns) -> tuple[str, int, dict[str, int]]:
    """The delimiter and the first row under which every required column is found."""
    nearest: tuple[int, int, list[str], dict[str, int]] = (0, 0, [], {})
    for delimiter in ",;\t|":
        for number, row in zip(range(_HEADER_WITHIN), _rows(text[:200_000], delimiter), strict=False):
            places = _match(row, known)
            if all(name in places for name in required):
                return delimiter, number, places
            if (len(places), len(row)) > nearest[:2]:
                nearest = (len(places), len(row), row, places)
    missing = ", ".join(name for name in required if name not in nearest[3])
    found = ", ".join(cell.strip()[:30] for cell in nearest[2][:15])
    raise ComityError(f"{path} has no column for {missing}. Its headers seem to be: {found}.")
