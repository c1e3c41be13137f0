"""Writing a table, in the format that its suffix names."""

import codecs
import csv
import datetime
import json
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ..cells import as_text
from ..errors import InputError, listing
from ..files import check_new_file, staged
from .delimited import guard_formula
from .size import surely_exceeds

Rows = Iterable[Sequence[Any]]
CONLL = ".conll"
_PARQUET_GROUP = 100_000


def check_new_table(path: Path, *, conll: bool = False) -> None:
    """Refuse an output that cannot be written, before the work that would fill it."""
    suffixes = [*_WRITERS, CONLL] if conll else list(_WRITERS)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot tell a format from the name {path}. End it with one of {listing(suffixes)}.")
    check_new_file(path)


def check_room(path: Path, source: Any) -> None:
    """Refuse an output that could not hold a row for each of the `source`'s."""
    if path.suffix.lower() == ".xlsx":
        from .workbooks import MAX_ROWS

        if surely_exceeds(source, MAX_ROWS):
            raise _beyond_workbook(path)


def write_table(
    path: Path, columns: Sequence[str], rows: Rows, *, for_excel: bool = True, types: Mapping[str, str] | None = None
) -> None:
    """Write the whole file or none of it. In no format does a text become a formula.

    With `for_excel`, a .csv or .tsv file that is not all ASCII starts with a byte-order mark. Without one, Excel on
    Windows would not read it as UTF-8. A Parquet file gives its columns the `types` that they had.
    """
    with staged(path) as partial_path:
        write = _WRITERS[path.suffix.lower()]
        (partial(_write_parquet, types=types) if write is _write_parquet else write)(partial_path, columns, rows)
        if for_excel and path.suffix.lower() in (".csv", ".tsv"):
            _mark_as_utf8(partial_path)


def _mark_as_utf8(path: Path) -> None:
    marked = path.with_suffix(".marked")
    with path.open("rb") as source:
        if all(block.isascii() for block in iter(partial(source.read, 1 << 20), b"")):
            return
        source.seek(0)
        with marked.open("wb") as target:
            target.write(codecs.BOM_UTF8)
            shutil.copyfileobj(source, target)
    marked.replace(path)


def write_conll(path: Path, sentences: Iterable[tuple[str, Sequence[str] | None]]) -> None:
    """Each text's words beside its tags. A sentence without tags is left out."""
    with staged(path) as partial_path, partial_path.open("w", encoding="utf-8") as file:
        for text, tags in sentences:
            if tags:
                file.write("".join(f"{word}\t{tag}\n" for word, tag in zip(text.split(), tags, strict=True)) + "\n")


def with_new_columns(columns: Sequence[str], added: Sequence[str]) -> list[str]:
    """A header with `added` at its end. A column of the user's that has such a name is kept as `original_<name>`."""
    taken = {*columns, *added}

    def moved(name: str) -> str:
        return moved(f"original_{name}") if name in taken else name

    return [*(moved(name) if name in added else name for name in columns), *added]


def _to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _flat(value: Any) -> Any:
    return _to_json(value) if isinstance(value, list | dict) else value


def _as_utf8(value: Any) -> str:
    """A cell as text, with half of a Unicode character spelled out."""
    return as_text(_flat(value)).encode(errors="backslashreplace").decode()


def _write_delimited(separator: str, path: Path, columns: Sequence[str], rows: Rows) -> None:
    def show(cells: Sequence[Any]) -> list[str]:
        texts = [cell if type(cell) is str else "" if cell is None else as_text(_flat(cell)) for cell in cells]
        return list(map(guard_formula, texts))

    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(show(columns))
        writer.writerows(map(show, rows))


def _write_json_lines(path: Path, columns: Sequence[str], rows: Rows) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(_to_json(dict(zip(columns, cells, strict=True))) + "\n" for cells in rows)


def _write_json(path: Path, columns: Sequence[str], rows: Rows) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.write("[")
        for number, cells in enumerate(rows):
            file.write(", " * (number > 0) + _to_json(dict(zip(columns, cells, strict=True))))
        file.write("]\n")


def _write_parquet(path: Path, columns: Sequence[str], rows: Rows, types: Mapping[str, str] | None = None) -> None:
    """A column's type is known only at the last row. Until then, each group of rows waits in a file of its own."""
    import pyarrow.parquet

    failures = (pyarrow.ArrowException, OverflowError, ValueError)

    def type_named(name: str) -> Any:
        zoned = re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", name)
        return pyarrow.timestamp(*zoned.groups()) if zoned else pyarrow.type_for_alias(name)

    def as_texts(values: Iterable[Any]) -> Any:
        return pyarrow.array([None if value is None else _as_utf8(value) for value in values], "string")

    def column(name: str, values: Sequence[Any]) -> Any:
        with suppress(*failures):
            return pyarrow.array(values, type_named((types or {}).get(name, "")))
        with suppress(*failures):
            return pyarrow.array(values)
        return as_texts(values)

    def common(place: int) -> Any:
        """The field that holds this column of every group."""
        with suppress(*failures):
            own = [pyarrow.schema([schema.field(place)]) for schema in schemas.values()]
            field = pyarrow.unify_schemas(own, promote_options="permissive").field(0)
            for file in (file for file, schema in schemas.items() if schema.field(place) != field):
                pyarrow.parquet.ParquetFile(file).read().column(place).cast(field.type)
            return field
        return pyarrow.field(columns[place], "string")

    waiting, schemas = iter(rows), dict[Path, Any]()
    while (group := list(islice(waiting, _PARQUET_GROUP))) or not schemas:
        cells = list(zip(*group, strict=True)) or [() for _ in columns]
        table = pyarrow.table(list(map(column, columns, cells)), names=list(columns))
        if not schemas and len(group) < _PARQUET_GROUP:
            return pyarrow.parquet.write_table(table, path)
        pyarrow.parquet.write_table(table, file := path.with_name(f"{len(schemas)}.group"))
        schemas[file] = table.schema
    whole = pyarrow.schema(map(common, range(len(columns))))
    with pyarrow.parquet.ParquetWriter(path, whole) as writer:
        for file in schemas:
            parts = zip(pyarrow.parquet.ParquetFile(file).read().columns, whole.types, strict=True)
            own = [as_texts(part.to_pylist()) if kind == "string" != part.type else part for part, kind in parts]
            writer.write_table(pyarrow.table(own, names=whole.names).cast(whole))


def _beyond_workbook(path: Path) -> InputError:
    from .workbooks import MAX_CELL, MAX_ROWS

    return InputError(
        f"{path.name}: a workbook holds at most {MAX_ROWS:,} rows, and {MAX_CELL:,} characters in a cell. "
        "Write a .csv file instead."
    )


def _write_workbook(path: Path, columns: Sequence[str], rows: Rows) -> None:
    from openpyxl import Workbook

    from .workbooks import MAX_CELL, MAX_ROWS, workbook_cell

    def storable(cell: Any) -> Any:
        # A workbook keeps 15 digits of a number, and no time zone.
        number = isinstance(cell, float) or (isinstance(cell, int | Decimal) and -1e15 < cell < 1e15)
        timed = isinstance(cell, datetime.date | datetime.time | datetime.timedelta)
        return cell if cell is None or number or (timed and not getattr(cell, "tzinfo", None)) else _as_utf8(cell)

    table = [[storable(cell) for cell in cells] for cells in (columns, *islice(rows, MAX_ROWS + 1))]
    if len(table) > MAX_ROWS + 1 or any(isinstance(c, str) and len(c) > MAX_CELL for cells in table for c in cells):
        raise _beyond_workbook(path)
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for cells in table:
        sheet.append([workbook_cell(sheet, cell) for cell in cells])
    book.save(path)


_WRITERS: dict[str, Callable[[Path, Sequence[str], Rows], None]] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".jsonl": _write_json_lines,
    ".json": _write_json,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
