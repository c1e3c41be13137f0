"""Vectors on disk, found by a hash of their text. No text is stored."""

import hashlib
import json
import sqlite3
import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np

from ..files import cache_folder

FORMAT_VERSION = 1
# Another process writes one part at a time, which takes far less than this.
_LOCK_SECONDS = 30
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_JSON = json.JSONEncoder(sort_keys=True)


def key_of(value: Any) -> bytes:
    return hashlib.sha256(_JSON.encode(value).encode()).digest()


class Copies:
    """Which rows have the same key, in arrays that stay small for millions of rows.

    Attributes:
        firsts: the first row of each key, in their order. A key's place is its index in here.
    """

    def __init__(self, keys: Iterable[bytes]) -> None:
        self._keys = np.fromiter(keys, "V32")
        _, firsts, groups = np.unique(self._keys, return_index=True, return_inverse=True)
        self._rows = firsts[groups].argsort(kind="stable")
        self.firsts, self._counts = np.unique(firsts[groups], return_counts=True)
        self._starts = self._counts.cumsum() - self._counts

    def keys(self, places: np.ndarray) -> list[bytes]:
        return self._keys[self.firsts[places]].tolist()

    def spread(self, places: np.ndarray, entries: Sequence[bytes]) -> tuple[list[int], list[bytes]]:
        """All rows of the keys at these places, and each row's entry."""
        counts = self._counts[places]
        owners = np.arange(len(places)).repeat(counts)
        within = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
        return self._rows[self._starts[places][owners] + within].tolist(), [entries[one] for one in owners.tolist()]


class VectorCache:
    """One SQLite file for each `identity`: a model, and the settings that shape its vectors.

    SQLite's transactions carry it through a kill and past a second writer. A cache that cannot be used acts as an
    empty one, so it costs time but never a run.
    """

    def __init__(self, identity: Mapping[str, Any]) -> None:
        self.path = cache_folder() / "vectors" / f"v{FORMAT_VERSION}-{key_of(identity).hex()[:32]}.sqlite"

    def read(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The entries that are there and whole."""
        found = {}
        with suppress(OSError, sqlite3.Error), self._open() as database:
            for key in keys:
                entry = database.execute("SELECT vector, checksum FROM vectors WHERE key = ?", [key]).fetchone()
                if entry and isinstance(entry[0], bytes) and zlib.crc32(entry[0]) == entry[1]:
                    found[key] = entry[0]
                elif entry:
                    database.execute("DELETE FROM vectors WHERE key = ?", [key])
        return found

    def add(self, vectors: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
        """Store the vectors, and return them as later runs will find them: of two writers, the first one counts."""
        entries = [(key, vector, zlib.crc32(vector)) for key, vector in vectors.items()]
        try:
            with self._open() as database:
                database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", entries)
        except (OSError, sqlite3.Error) as error:
            warnings.warn(f"The embeddings cannot be cached in {self.path.parent}: {error}.", stacklevel=1)
        return {**vectors, **self.read(list(vectors))}

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        """A transaction. A damaged file is removed, so that the next one starts afresh."""
        # Embeddings give away much of their texts, so only their owner may read them.
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=_LOCK_SECONDS)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB, checksum INT)"
                )
                yield database
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) in _DAMAGED:
                self.path.unlink(missing_ok=True)
            raise
