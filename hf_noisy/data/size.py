"""Telling within seconds that a source has too many rows, where reading them would take minutes."""

import gzip
import os
import zlib
from collections.abc import Sized
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .table import HEADER_SEARCH
from .text_files import suffix_of

# Whether a line break may stand in a quoted cell.
_HAS_QUOTES = {".csv": True, ".tsv": True, ".tab": True, ".txt": True, ".jsonl": False, ".ndjson": False}
_BLOCK = 2**20


def surely_exceeds(source: Any, rows: int) -> bool:
    """False also for a source that cannot be counted so. Its reader says what is wrong with a damaged file."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Sized) and len(source) > rows
    with suppress(OSError, EOFError, ValueError, zlib.error):
        path = Path(source).expanduser()
        if path.is_file() and suffix_of(path) in _HAS_QUOTES:
            return _has_more_lines(path, rows + HEADER_SEARCH)
        if path.is_file() and suffix_of(path) == ".parquet":
            import pyarrow.parquet

            with suppress(pyarrow.ArrowException):
                return pyarrow.parquet.read_metadata(path).num_rows > rows
    return False


def _has_more_lines(path: Path, most: int) -> bool:
    """Empty lines, and line breaks within quotes, do not count."""
    is_packed = path.suffix.lower() == ".gz"
    if not is_packed and path.stat().st_size <= most:
        return False
    lines, in_quotes, after_break = 0, False, True
    with (gzip.open if is_packed else open)(path, "rb") as file:
        for block in iter(partial(file.read, _BLOCK), b""):
            letters = np.frombuffer(block, np.uint8)
            is_break = (letters == ord("\n")) | (letters == ord("\r"))
            ends = np.flatnonzero(is_break & ~np.append(after_break, is_break[:-1]))
            quotes = np.flatnonzero(letters == ord('"')) if _HAS_QUOTES[suffix_of(path)] else ends[:0]
            lines += int((np.searchsorted(quotes, ends) % 2 == in_quotes).sum())
            in_quotes, after_break = in_quotes != len(quotes) % 2, is_break[-1]
            if lines > most:
                return True
    return False
