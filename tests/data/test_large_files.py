"""The limit on rows, and outputs that are written a part at a time."""

import gzip
from pathlib import Path

import pandas as pd
import pyarrow.parquet
import pytest
from support import make_rows, write_csv

from hf_noisy import InputError
from hf_noisy.data import loading, size, workbooks, writing
from hf_noisy.data.table import HEADER_SEARCH


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("a.csv", b"text,a\n"),
        ("a.csv", b'"two\r\n""lines""",a\r\n\r\n'),
        ("a.tsv.gz", b"text\ta\r"),
        ("a.jsonl", b'{"text": "5\\" nails"}\n\n'),
    ],
)
def test_rows_are_counted_across_blocks_without_empty_lines_or_quoted_breaks(name, row, monkeypatch):
    monkeypatch.setattr(size, "_BLOCK", 7)
    Path(name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(row * 100))
    assert [size.surely_exceeds(name, rows - HEADER_SEARCH) for rows in (99, 100)] == [True, False]


def test_a_damaged_or_missing_file_is_left_to_its_reader():
    for name in ("a.parquet", "a.csv.gz"):
        Path(name).write_bytes(b"no such thing\n" * 99)
    assert not any(size.surely_exceeds(name, 1) for name in ("a.parquet", "a.csv.gz", "b.csv", "a\0.csv"))


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet", None])
def test_too_many_rows_are_refused_before_any_is_read(name, monkeypatch):
    rows = make_rows(60)
    if name:
        writing.write_table(Path(name), list(rows[0]), [list(row.values()) for row in rows])
    monkeypatch.setattr(loading, "MAX_ROWS", 20)
    monkeypatch.setattr(loading.Examples, "open", None)
    with pytest.raises(InputError, match="more than the limit of 20 rows"):
        loading.read_examples(name or pd.DataFrame(rows))


def test_the_limit_is_exact(monkeypatch):
    monkeypatch.setattr(loading, "MAX_ROWS", 60)
    assert len(loading.read_examples(write_csv("a.csv", make_rows(60)))) == 60
    with pytest.raises(InputError, match=r"b\.csv has more than the limit of 60 rows"):
        loading.read_examples(write_csv("b.csv", make_rows(61)))


def test_a_workbook_that_would_be_too_long_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_ROWS", 20)
    writing.check_room(Path("out.csv"), data := write_csv("a.csv", make_rows(60)))
    with pytest.raises(InputError, match="at most 20 rows"):
        writing.check_room(Path("out.xlsx"), data)


@pytest.mark.parametrize("count", [0, 2, 4, 5])
def test_parquet_in_groups_is_the_table_that_all_rows_at_once_would_give(count, monkeypatch):
    columns = {
        "late": [None, None, None, "a", "b"],
        "wider": [1, 2, 2.5, None, 3],
        "mixed": [1, 2, "three", True, [4]],
        "inexact": [2**60 + 1, 1, 0.5, 0.5, 1],
        "lists": [[], None, ["a"], ["b", "c"], []],
        "typed": [1, 2, 3, None, 5],
    }
    rows = list(zip(*columns.values(), strict=True))[:count]
    writing.write_table(Path("whole.parquet"), list(columns), rows, types={"typed": "int8"})
    monkeypatch.setattr(writing, "_PARQUET_GROUP", 2)
    writing.write_table(Path("groups.parquet"), list(columns), iter(rows), types={"typed": "int8"})
    assert pyarrow.parquet.read_table("groups.parquet").equals(pyarrow.parquet.read_table("whole.parquet"))
    assert sorted(path.name for path in Path().iterdir()) == ["groups.parquet", "whole.parquet"]
