"""Arrays that may be larger than the memory. A large one is mapped from a file, and is to be read with `take`."""

import mmap
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from ..files import cache_folder

# In bytes. This holds about 350,000 of the teacher's vectors at a width of 384.
LARGE = 2**28
_ROWS_AT_ONCE = 2**14


def concatenate(parts: Iterable[np.ndarray]) -> np.ndarray:
    """As `np.concatenate`, of parts of one type. A large result is read-only, and its file is gone with it."""
    waiting, held = iter(parts), list[np.ndarray]()
    for part in waiting:
        held.append(part)
        if sum(one.nbytes for one in held) > LARGE:
            break
    else:
        return np.concatenate(held)
    with tempfile.TemporaryFile(dir=_scratch_folder()) as file:
        rows = 0
        for part in chain(held, waiting):
            file.write(np.ascontiguousarray(part).data)
            rows += len(part)
        file.flush()
        return np.memmap(file, part.dtype, "r", shape=(rows, *part.shape[1:]))


def take(array: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """`array[rows]`. What was read of a file does not stay in the memory of the process."""
    source: object = array
    while isinstance(source, np.ndarray):
        source = source.base
    if not (isinstance(source, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED")):
        return array[rows]
    rows = np.arange(*rows.indices(len(array))) if isinstance(rows, slice) else rows
    taken = np.empty((len(rows), *array.shape[1:]), array.dtype)
    # The system maps far more than a row at a time, so scattered rows would soon bring in the whole file.
    regions = rows * array.strides[0] // LARGE
    for region in np.unique(regions):
        taken[regions == region] = array[rows[regions == region]]
        source.madvise(mmap.MADV_DONTNEED)
    return taken


def save(path: Path, array: np.ndarray) -> None:
    """As `np.save`."""
    if array.nbytes <= LARGE:
        return np.save(path, array, allow_pickle=False)
    with path.open("wb") as file:
        header = np.lib.format.header_data_from_array_1_0(array) | {"fortran_order": False}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, len(array), _ROWS_AT_ONCE):
            file.write(np.ascontiguousarray(take(array, slice(start, start + _ROWS_AT_ONCE))).data)


def load(path: Path) -> np.ndarray:
    return np.load(path, mmap_mode="r" if path.stat().st_size > LARGE else None, allow_pickle=False)


def _scratch_folder() -> Path | None:
    """The cache if it can be used, since the usual folder for temporary files may itself be in memory."""
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
    return cache_folder() if cache_folder().is_dir() and os.access(cache_folder(), os.W_OK) else None
