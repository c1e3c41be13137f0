"""Excel workbooks: reading a table from one, and cells that stay text."""

import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from openpyxl import load_workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.escape import unescape

from ..errors import InputError, quoted
from .table import Record, Table, expected_names, find_header, is_blank, is_empty

MAX_CELL = 32_767
MAX_ROWS = 1_048_575


def open_workbook(path: Path, expected: Collection[str]) -> Table:
    """The visible sheet whose header has the most `expected` names; of equals, the first."""
    found = []
    with closing(_load(path)) as book:
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible" and (records := list(islice(_records(sheet), 100))):
                header_row, header = records[find_header(records, expected)]
                found.append((expected_names(header, expected), sheet.title, header_row, list(header)))
    if not found:
        raise InputError(f"{path} is empty. It needs a header, and one row for each text below it.")
    best, title, header_row, header = max(found, key=lambda sheet: sheet[0])
    if sum(sheet[0] == best for sheet in found) > 1:
        warnings.warn(f"{path} has several sheets with data. Only {quoted(title)} is read.", stacklevel=2)
    while is_blank(header[-1]):
        header.pop()

    def read() -> Iterator[Record]:
        with closing(_load(path)) as book:
            for row, cells in _records(book[title]):
                if row > header_row:
                    yield row, [*cells, *[None] * len(header)][: len(header)]

    return Table(str(path), header, read)


def _load(path: Path) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return load_workbook(path, read_only=True, data_only=True)
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not a readable .xlsx workbook. Save it again, without a password.") from error


def _records(sheet: Any) -> Iterator[Record]:
    # Some programs record a sheet's size wrongly, which would cut it short.
    sheet.reset_dimensions()
    for row, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if not is_empty(cells):
            yield row, [unescape(cell) if isinstance(cell, str) else cell for cell in cells]


def workbook_cell(sheet: Any, value: Any) -> Any:
    """A cell for a write-only sheet. Text is stored as text even if it looks like a formula or an error."""
    if not isinstance(value, str):
        return WriteOnlyCell(sheet, value)
    # XML cannot hold control characters; the workbook format spells them as _x0001_.
    text = re.sub(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)", lambda m: f"_x{ord(m[0]):04X}_", value)
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    if value.startswith(("=", "+", "-", "@")):
        cell.quotePrefix = True
    return cell
