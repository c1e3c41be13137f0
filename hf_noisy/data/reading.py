"""Opening whatever the user calls their data."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ..cells import as_name
from ..errors import InputError, first_line, listing
from .delimited import open_delimited
from .fasttext import looks_like_fasttext, open_fasttext
from .json_rows import open_json, open_json_lines, table_of_objects
from .table import MAX_ROW_LENGTH, Record, Table, cell_too_long, column_key
from .text_files import first_lines, read_lines, suffix_of
from .webanno import looks_like_webanno

_SEPARATOR_OF = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t"}
_FORMATS = "CSV, TSV, JSON Lines, JSON, Parquet or .xlsx"


def as_sources(given: Any) -> list[Any]:
    """One source or several. A list of dicts is one table."""
    if not isinstance(given, list | tuple):
        return [] if given is None else [given]
    return [given] if given and isinstance(given[0], dict) else list(given)


def open_table(
    source: Any, expected: Collection[str] = (), split: str = "train", named: Collection[str] = ()
) -> Table:
    """Open a file, a saved `datasets` folder, a Hub data set's name, a Dataset, a DataFrame or a list of dicts.

    Args:
        source: the data. It may end in `:SHEET`, `:SPLIT`, `:CONFIG` or `:CONFIG:SPLIT`, where it has several.
            `a.jsonl+b.jsonl` is the lines of both files.
        expected: column names that mark a row as the header.
        split: the split to take from a source that has several; it also names a source that has no name.
        named: the columns that the user asked for. They pick a workbook's sheet.
    """
    if not isinstance(source, str | os.PathLike):
        return _open_object(source, f"the {split} data")
    path, expected = Path(source).expanduser(), {column_key(name) for name in (*expected, *named)}
    workbook = re.fullmatch(r"(.*\.xls[xm])(?::(.+))?", str(path), re.DOTALL | re.IGNORECASE)
    if workbook and Path(workbook[1]).is_file():
        from .workbooks import open_workbook

        return open_workbook(Path(workbook[1]), expected, set(map(column_key, named)), workbook[2])
    if path.is_file():
        return _open_file(path, expected)
    parts = [Path(part).expanduser() for part in re.split(r"(?<=\.jsonl)\+", os.fspath(source))]
    if len(parts) > 1:
        return open_json_lines(*parts)
    name, choices = re.fullmatch(r"(.*?)((?::[\w.+-]+){0,2})", os.fspath(source), re.DOTALL).groups()  # type: ignore[union-attr]
    if (folder := path if path.is_dir() else Path(name).expanduser()).is_dir():
        return _open_dataset(str(folder), [] if path.is_dir() else choices.split(":")[1:], split)
    is_hub_name = re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) and not Path(name).parent.exists()
    if is_hub_name and not suffix_of(Path(name)).lstrip(".").isalpha():
        return _open_dataset(name, choices.split(":")[1:], split)
    raise InputError(f"{source} does not exist. Check the path; a data set on the Hub is named as OWNER/NAME.")


def open_texts(source: Any, expected: Collection[str], named: Collection[str] = ()) -> Table:
    """As `open_table`, for data that needs no labels: here a .txt file is one text a line, with no header."""
    if not isinstance(source, str | os.PathLike) or suffix_of(path := Path(source).expanduser()) != ".txt":
        return open_table(source, expected, named=named)
    if looks_like_fasttext(path, expected):
        return open_fasttext(path)
    return Table(str(source), ["text"], lambda: enumerate(([line.strip()] for line in read_lines(path)), 1), "line")


def _open_file(path: Path, expected: Collection[str]) -> Table:
    suffix = suffix_of(path)
    if suffix in (".jsonl", ".ndjson", ".json"):
        is_one_value = suffix == ".json" or re.match(r"\s*\[\s*\{", "".join(first_lines(path, 3)))
        return open_json(path, expected) if is_one_value else open_json_lines(path)
    if suffix == ".parquet":
        return _open_parquet(path)
    if suffix == ".tsv" and looks_like_webanno(path):
        raise InputError(f"{path} is WebAnno TSV, which holds spans of words. Add --task token.")
    if suffix != ".csv" and looks_like_fasttext(path, expected):
        return open_fasttext(path)
    if suffix in _SEPARATOR_OF:
        return open_delimited(path, _SEPARATOR_OF[suffix], expected)
    raise InputError(
        f"{path} is not a kind of file that can be read. Save it as {_FORMATS}, with that suffix. For a CoNLL file, "
        "add --task token."
    )


def _open_parquet(path: Path) -> Table:
    import pyarrow.parquet

    @contextmanager
    def opened() -> Iterator[Any]:
        try:
            with pyarrow.parquet.ParquetFile(path) as file:
                yield file
        except (OSError, ValueError, pyarrow.ArrowException) as error:
            raise InputError(
                f"{path} is not a readable Parquet file ({first_line(error)}). Write it again."
            ) from error

    def batches() -> Iterator[Any]:
        with opened() as file:
            for batch in file.iter_batches(10_000):
                batch.validate(full=True)
                yield batch

    with opened() as file:
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        table = _table_of_arrow(str(path), file.schema_arrow, batches)
    if any(group.total_byte_size > MAX_ROW_LENGTH * max(group.num_rows, 1) for group in groups):
        raise cell_too_long(str(path))
    return table


def _open_dataset(name: str, choices: list[str], usual: str) -> Table:
    """`choices` may name a config of a Hub data set, and then a split."""
    import datasets

    local = Path(name).is_dir()
    try:
        configs = datasets.get_dataset_config_names(name) if choices and not local else []
        config = choices[:1] if choices and (choices[0] in configs or len(choices) > 1) else []
        data = datasets.load_from_disk(name) if local else datasets.load_dataset(name, *config)
    except Exception as error:
        if not local and (listed := re.search(r"(?:available configs|Available): \[(.+)\]", str(error))):
            configs = re.findall(r"'(.+?)'", listed[1])
            raise InputError(
                f"{name} has the configs {listing(configs, 50)}. Pick one, as in {name}:{configs[0]}."
            ) from error
        fix = f"Give a file: {_FORMATS}." if local else "Check the path or the Hub name, and your network connection."
        raise InputError(f"Cannot load {name} as a data set. {fix} ({first_line(error)})") from error
    name = ":".join([name, *config])
    if isinstance(data, dict):
        if (split := next(iter(choices[len(config) :]), usual)) not in data:
            raise InputError(f"{name} has the splits {listing(data)}. Pick one, as in {name}:{next(iter(data))}.")
        data, name = data[split], f"{name}:{split}"
    return _open_object(data, name)


def _open_object(data: Any, name: str) -> Table:
    if isinstance(data, dict):
        first = next(iter(data), "train")
        raise InputError(f"{name} holds several parts: {listing(data)}. Pick one split, as in data[{first!r}].")
    if isinstance(data, list):
        return table_of_objects(name, lambda: enumerate(data), "row")
    if hasattr(data, "iloc"):
        frame = data.astype(object).where(data.notna(), None)
        rows = partial(frame.itertuples, index=False, name=None)
        types = {as_name(column): str(dtype) for column, dtype in data.dtypes.items()}
        return Table(name, list(frame.columns), lambda: enumerate(map(_with_lists, rows())), types=types)
    if hasattr(data, "features") and hasattr(data, "__len__"):
        return _table_of_arrow(name, data.features.arrow_schema, lambda: data.with_format("arrow").iter(10_000))
    raise InputError(f"{name} is a {type(data).__name__}. Pass a path, a Dataset, a DataFrame or a list of dicts.")


def _with_lists(cells: Iterable[Any]) -> list[Any]:
    """A DataFrame from Arrow holds a list as an array."""
    return [cell.tolist() if getattr(cell, "ndim", 0) else cell for cell in cells]


def _table_of_arrow(name: str, schema: Any, batches: Callable[[], Iterable[Any]]) -> Table:
    """Arrow data, with the ids of a `ClassLabel`, or of a list of them, turned into names."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    items = {column: kind.get("feature", kind) for column, kind in described.items() if isinstance(kind, dict)}
    declared = {
        column: item["names"]
        for column, item in items.items()
        if isinstance(item, dict) and item.get("_type") == "ClassLabel"
    }

    def values(batch: Any, column: str) -> list[Any]:
        cells = batch[column].to_pylist()
        names = dict(enumerate(declared.get(column, ())))
        if not names:
            return cells
        return [list(map(names.get, cell)) if isinstance(cell, list) else names.get(cell) for cell in cells]

    def read() -> Iterator[Record]:
        columns = ([values(batch, column) for column in schema.names] for batch in batches())
        return enumerate(cells for batch in columns for cells in zip(*batch, strict=True))

    types = {as_name(column.name): str(column.type) for column in schema if column.name not in declared}
    return Table(name, list(schema.names), read, declared=declared, types=types)
