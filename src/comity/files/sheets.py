"""Read the files of spreadsheets and statistics programs as rows of text."""

import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from comity.core.errors import ComityError
from comity.files.text import read_bytes

Sheets = dict[str, list[Sequence[str]]]
"""The rows of each sheet by its name, the header among them."""


def is_binary_table(path: Path) -> bool:
    return path.suffix.lower() in FORMATS


def read_sheets(path: Path, encoding: str | None = None) -> Sheets:
    """`encoding` bears on Stata's and SPSS's files alone: the older ones do not say which they have."""
    name, read = FORMATS[path.suffix.lower()]
    data = read_bytes(path)
    try:
        return read(data, encoding)
    except Exception as error:
        # Each library has its own errors for a damaged file, and no common base for them.
        cause = str(error).partition("\n")[0][:200]
        raise ComityError(f"{path} cannot be read as {name} ({cause}). Save it again, or as CSV.") from None


def _workbook(data: bytes, _: str | None) -> Sheets:
    import fastexcel

    book = fastexcel.read_excel(data)
    sheets = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names)
    return {sheet.name: _as_text(sheet.to_polars().iter_rows()) for sheet in sheets if sheet.height}


def _parquet(data: bytes, _: str | None) -> Sheets:
    import polars as pl

    frame = pl.read_parquet(io.BytesIO(data))
    return {"": [frame.columns, *_as_text(frame.iter_rows())]}


def _labelled(reader: str) -> Callable[[bytes, str | None], Sheets]:
    def read(data: bytes, encoding: str | None) -> Sheets:
        import pyreadstat

        columns, about = getattr(pyreadstat, reader)(io.BytesIO(data), encoding=encoding, output_format="dict")
        labels = about.variable_value_labels
        shown = ([labels.get(name, {}).get(cell, cell) for cell in cells] for name, cells in columns.items())
        return {"": [list(columns), *_as_text(zip(*shown, strict=True))]}

    return read


def _as_text(rows: Iterable[Sequence[Any]]) -> list[Sequence[str]]:
    return [[_shown(cell) for cell in row] for row in rows]


def _shown(cell: Any) -> str:
    """These formats often keep a whole number, such as a round or a subject, as a float."""
    if cell is None or cell != cell:
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), ("a spreadsheet", _workbook)),
    ".parquet": ("a Parquet file", _parquet),
    ".dta": ("a Stata file", _labelled("read_dta")),
    ".sav": ("an SPSS file", _labelled("read_sav")),
}
