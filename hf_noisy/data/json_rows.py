"""JSON Lines, and JSON that holds a table."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError
from .delimited import open_text
from .table import Record, Table, column_key


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{path}, line {line} is not valid JSON: {error.msg}. Mend or remove it.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}, line {first_line} cannot be read as JSON: {error}.") from error


def open_json_lines(path: Path) -> Table:
    def objects() -> Iterator[tuple[int, Any]]:
        with open_text(path) as file:
            yield from (
                (line, parse_json(text.strip(), path, line)) for line, text in enumerate(file, 1) if text.strip()
            )

    return table_of_objects(str(path), objects, "line")


def open_json(path: Path) -> Table:
    """A list of rows, an object with one such list, an object of columns, or JSON Lines under the wrong suffix."""
    with open_text(path) as file:
        text = file.read()
    first_line, _, rest = text.strip().partition("\n")
    if first_line.startswith("{") and first_line.rstrip().endswith("}") and rest.lstrip().startswith("{"):
        return open_json_lines(path)
    content = parse_json(text, path)
    rows = _rows_within(content) if isinstance(content, dict) else content
    if not isinstance(rows, list):
        raise InputError(f'{path} must hold one list of rows, such as [{{"text": "...", "label": "..."}}].')
    return table_of_objects(str(path), lambda: enumerate(rows, 1), "row")


def _rows_within(content: dict[str, Any]) -> list[Any] | None:
    lists = [value for value in content.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if lists:
        return lists[0] if len(lists) == 1 else None
    columns = [list(value.values()) if isinstance(value, dict) else value for value in content.values()]
    if all(isinstance(column, list) for column in columns) and len(set(map(len, columns))) == 1:
        return [dict(zip(content, cells, strict=True)) for cells in zip(*columns, strict=True)]
    return None


def table_of_objects(name: str, objects: Callable[[], Iterable[tuple[int, Any]]], unit: str) -> Table:
    """A table with a column for every key that any of the objects has, whatever its letter case in each."""
    spellings: dict[str, None] = {}
    for place, row in objects():
        if not isinstance(row, dict):
            raise InputError(f'{name}, {unit} {place} is not an object such as {{"text": "...", "label": "..."}}.')
        spellings.update(dict.fromkeys(row))
    columns: dict[str, list[str]] = {}
    for spelling in spellings:
        columns.setdefault(column_key(spelling), []).append(spelling)

    def read() -> Iterator[Record]:
        for place, row in objects():
            yield place, [next((row[key] for key in keys if key in row), None) for keys in columns.values()]

    return Table(name, [keys[0] for keys in columns.values()], read, unit)
