"""How a run stores its rows and their scores, and reads them back.

`labels.csv` is for people, who sort and edit it. The run's own copy is `rows.parquet`.
"""

import json
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...cells import name_key
from ...constants import IGNORE_INDEX, RIGHT, WRONG
from ...data import typed_json
from ...data.columns import Columns
from ...data.config import TableConfig
from ...data.examples import Examples, Label
from ...data.frames import read_index, write_index
from ...data.layouts.giving_back import own_records, own_table
from ...data.table import Layout, Record, Table
from ...data.text_files import open_text
from ...data.votes.spans import votes_from
from ...data.writing import write_table
from ...errors import damaged, first_line, listing
from ...files import staged
from ...flags import option_names
from ...labels.answers import Answers, Verdict
from ...tasks import task_named
from ..scores import LabelScores
from . import migrations
from .folder import INDEX, LABELS, ROWS, TABLE, VOTES, RunFolder

_NUMBERS = ("p_wrong", "confidence", "beta", "p_missing", "p_spurious")
# The columns of `rows.parquet` that `labels.csv` lacks.
_PRIVATE = ("dropped", "drawn", "drawn_after")
_GROUP = 20_000


def write_rows(folder: Path, train: Examples, answers: Answers, scores: LabelScores, index: Any) -> None:
    """`index` is that of the DataFrame that the rows came from, if any."""
    table, reviewed_as, in_doubt = own_table(train.table), list[Any]([None] * len(train)), set(answers.doubted)
    for row, verdict in answers.verdicts.items():
        reviewed_as[row] = _reviewed_as(verdict)

    columns = {
        "row": range(len(train)),
        "text": train.texts,
        "label": shown(train, train.labels),
        "p_wrong": scores.p_wrong,
        "suggested_label": shown(train, scores.suggested),
        "confidence": scores.confidence,
        **scores.parts,
        "reviewed_as": reviewed_as,
        "reviewed_label": shown(train, answers.corrections),
        "answer_in_doubt": ["yes" if row in in_doubt else None for row in range(len(train))] if in_doubt else None,
        "beta": scores.beta,
        "text_pair": train.pairs,
        "id": train.ids,
    }
    present: dict[str, Any] = {name: values for name, values in columns.items() if values is not None}
    write_table(folder / LABELS, list(present), _lines(present), for_excel=False)

    about = {
        "layout": {**vars(train.table.layout), "original": None},
        "types": table.types,
        "descriptions": train.descriptions,
    }
    present |= {"dropped": train.dropped} if train.dropped else {}
    _write_parquet(folder / ROWS, present, about)
    places = array("q")
    with staged(folder / TABLE) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace") as file:
        for place, cells in own_records(train):
            places.append(place)
            file.write(typed_json.dumps(dict(zip(table.columns, cells, strict=True))) + "\n")
    if index is not None:
        write_index(folder / INDEX, index[list(places)])
    if train.votes is not None:
        with staged(folder / VOTES) as partial:
            np.savez_compressed(partial, allow_pickle=False, **train.votes.arrays())


def _reviewed_as(verdict: Verdict) -> str | None:
    return "dropped" if verdict.dropped else {RIGHT: "right", WRONG: "wrong"}.get(verdict.mark)


def _groups(columns: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The cells of some rows at a time, so that there is no second copy of them all. An array's NaN is `None`."""

    def cells(values: Any) -> Any:
        if not isinstance(values, np.ndarray):
            return values
        return [None if value != value else value for value in values.astype(float).round(6).tolist()]

    for start in range(0, len(columns["row"]), _GROUP):
        yield {name: cells(values[start : start + _GROUP]) for name, values in columns.items()}


def _lines(columns: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    for group in _groups(columns):
        spelled = (map(_decimals, cells) if name in _NUMBERS else cells for name, cells in group.items())
        yield from zip(*spelled, strict=True)


def _write_parquet(path: Path, columns: dict[str, Any], about: dict[str, Any]) -> None:
    import pyarrow.parquet

    def first(cells: Any) -> Any:
        return 0.0 if isinstance(cells, np.ndarray) else next((cell for cell in cells if cell is not None), None)

    firsts = {name: [first(cells)] for name, cells in columns.items()}
    schema = pyarrow.table(firsts, metadata={"hf_noisy": json.dumps(about, default=str)}).schema
    with staged(path) as partial, pyarrow.parquet.ParquetWriter(partial, schema) as file:
        for group in _groups(columns):
            file.write_table(pyarrow.table(group, schema=schema))


def shown(examples: Examples, labels: Sequence[Label]) -> list[str | None]:
    return [examples.show(row, label) or None for row, label in enumerate(labels)]


def _decimals(value: float | None) -> str | None:
    return None if value is None else f"{value:.6f}"


def read_labels(run: RunFolder, names: Sequence[str] | None = None) -> dict[str, list[Any]]:
    """The columns that `labels.csv` was written with, or those of `names` that the run has, in the order of the rows.

    An empty cell is `None`, except in a text.
    """
    if not migrations.has_rows_file(run.metrics):
        records = task_named(run.task).examples.text_records(stored_table(run), stored_columns(run))
        every = migrations.labels(run.path / LABELS, run.metrics["rows"], (texts for _, texts in records))
        return {name: cells for name, cells in every.items() if names is None or name in names}
    with _open_rows(run) as file:
        wanted = [name for name in file.schema_arrow.names if (name in names if names else name not in _PRIVATE)]
        columns, labels = {name: list[Any]() for name in wanted}, dict[Any, Any]()
        for group in file.iter_batches(_GROUP, columns=wanted, use_threads=False):
            for name, cells in group.to_pydict().items():
                # Equal labels share one string.
                columns[name] += map(labels.setdefault, cells, cells) if name.endswith("label") else cells
        return columns


@contextmanager
def _open_rows(run: RunFolder) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(run.path / ROWS) as file:
            yield file
    except (OSError, ValueError) as error:
        raise damaged(run.path / ROWS, first_line(error)) from error


def _about(run: RunFolder) -> dict[str, Any]:
    if not migrations.has_rows_file(run.metrics):
        return {}
    with _open_rows(run) as file:
        return json.loads(file.schema_arrow.metadata[b"hf_noisy"])


def stored_columns(run: RunFolder) -> Columns:
    return Columns(*(run.metrics["inputs"].get(f"{role}_column") for role in vars(Columns())))


def stored_layout(run: RunFolder) -> Layout:
    layout = _about(run).get("layout", {})
    return Layout(**{**layout, "names": tuple(layout.get("names", ()))})


def stored_table(run: RunFolder) -> Table:
    """The user's own table, as the run first read it. A record's place is its position."""
    path, layout = run.path / TABLE, stored_layout(run)

    def objects() -> Iterator[dict[str, Any]]:
        lines = 0
        with open_text(path) as file:
            for lines, line in enumerate(file, 1):
                try:
                    yield typed_json.loads(line)
                except ValueError as error:
                    raise damaged(path, f"line {lines} is not JSON") from error
        if not lines or (lines != run.metrics["rows"] and not layout.by_word):
            raise damaged(path, f"it has {lines:,} lines for {run.metrics['rows']:,} rows")

    def read() -> Iterator[Record]:
        return enumerate(list(row.values()) for row in objects())

    return Table(str(path), list(next(objects())), read, layout=layout, types=_about(run).get("types", {}))


def stored_examples(run: RunFolder) -> Examples:
    """The training rows. Their `table` only names them: the user's own is `stored_table`."""
    labels = read_labels(run, ("text", "text_pair", "id", "label", "dropped"))
    options = {name: value for name, value in run.metrics["options"].items() if name in option_names(TableConfig)}
    train = task_named(run.task).examples(
        Table(run.metrics["inputs"].get("data", "the train data"), [], lambda: ()),
        stored_columns(run),
        list(run.metrics["classes"]),
        list(range(len(labels["text"]))),
        labels["text"],
        [IGNORE_INDEX] * len(labels["text"]),
        labels.get("text_pair"),
        labels.get("id"),
        descriptions=_about(run).get("descriptions"),
        dropped=labels.get("dropped"),
        config=TableConfig(**options),
    )
    if (run.path / VOTES).is_file():
        with np.load(run.path / VOTES) as arrays:
            train = replace(train, votes=votes_from(arrays))
    return replace(train, labels=parsed(run, train, labels["label"]))


def parsed(run: RunFolder, train: Examples, cells: Sequence[str | None]) -> list[Label]:
    """The labels that `shown` gave these cells for."""
    exact = {name: index for index, name in enumerate(train.classes)}
    loose = {name_key(name): index for name, index in exact.items()}

    def class_id(name: str) -> int:
        if name not in exact and name_key(name) not in loose:
            raise damaged(run.path / LABELS, f"{listing([name])} is not one of the run's classes")
        return exact[name] if name in exact else loose[name_key(name)]

    return [IGNORE_INDEX if cell is None else train.parse(row, cell, class_id) for row, cell in enumerate(cells)]


def stored_index(run: RunFolder, *, of_table: bool = False) -> Any:
    """The index of the DataFrame that the run was made from, or else numbers: for its rows, or its table's records."""
    if not stored_layout(run).by_word:
        return read_index(run.path / INDEX, run.metrics["rows"])
    sizes = [len(text.split()) for text in read_labels(run, ["text"])["text"]]
    if of_table or not (run.path / INDEX).is_file():
        return read_index(run.path / INDEX, sum(sizes) if of_table else len(sizes))
    return read_index(run.path / INDEX, 0)[np.cumsum([0, *sizes[:-1]])]
