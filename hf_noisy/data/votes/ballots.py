"""Who said what about each row, stored sparsely."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from ...constants import IGNORE_INDEX

# A source that names the same class this often, and never another, is taken for a rule.
_RULE_BALLOTS = 20


@dataclass(frozen=True, eq=False)
class Ballots(ABC):
    """A ballot for each source and each row that it did not abstain on, sorted by row.

    Attributes:
        sources: the sources' names.
        size: the number of rows, with or without a ballot.
        rows: each ballot's row.
        voters: each ballot's source.
    """

    sources: list[str]
    size: int
    rows: np.ndarray
    voters: np.ndarray

    @abstractmethod
    def only(self, ballots: np.ndarray) -> Self:
        """These ballots, given by their numbers or by a mask."""

    @abstractmethod
    def renumbered(self, new_ids: Sequence[int], count: int) -> Self:
        """In `count` other classes. Several may get the same id, and the votes for one with a negative id are lost."""

    @abstractmethod
    def labels(self, classes: Sequence[str]) -> list[Any]:
        """Each row's label by the majority, or −100."""

    @abstractmethod
    def named(self) -> tuple[np.ndarray, np.ndarray]:
        """For each class that a ballot names: the row and the class."""

    @abstractmethod
    def of_row(self, row: int, text: str, classes: Sequence[str]) -> list[tuple[str, str]]:
        """What was said about a row that has this text: pairs of a source and a vote in words."""

    @abstractmethod
    def arrays(self) -> dict[str, np.ndarray]:
        """Plain arrays, from which `from_arrays` makes the same votes."""

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        """The ballots of these rows, which are numbered anew."""
        chosen = self.by_row[np.asarray(rows, dtype=int)].tocoo()
        return replace(self.only(chosen.col), size=len(rows), rows=chosen.row.astype(np.int64))

    @cached_property
    def by_row(self) -> Any:
        """`by_row @ values` sums the ballots' values for each row."""
        return indicators(self.rows, self.size).T.tocsr()

    @cached_property
    def by_source(self) -> Any:
        """`by_source @ values` sums the ballots' values for each source."""
        return indicators(self.voters, len(self.sources)).T.tocsr()

    @cached_property
    def weights(self) -> np.ndarray:
        """How many votes each ballot stands for."""
        return np.ones(len(self.rows))

    @property
    def has_vote(self) -> np.ndarray:
        return np.diff(self.by_row.indptr) > 0

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(values.tobytes() for values in self.arrays().values())).hexdigest()[:24]


@dataclass(frozen=True, eq=False)
class Votes(Ballots):
    """Votes for a row's class, or for its set of classes.

    Attributes:
        choices: sparse `[ballots, classes]`. With one class to a row, a ballot holds a 1, probabilities, or the
            counts of a crowd that has no names. With `sets`, it holds a share from 0 to 1 for each class.
        sets: whether a row may have any number of classes.
    """

    choices: Any
    sets: bool = False

    @classmethod
    def gather(cls, sources: Sequence[str], size: int, rows: Any, voters: Any, choices: Any, sets: bool) -> Self:
        """Sort ballots, and make one of those that a source gave the same row: their union, or else their mean."""
        width = max(len(sources), 1)
        keys, merged = np.unique(
            np.asarray(rows, np.int64) * width + np.asarray(voters, np.int64), return_inverse=True
        )
        shares = np.ones(len(merged)) if sets else 1 / np.bincount(merged)[merged]
        joined = scipy.sparse.csr_array((shares, (merged, np.arange(len(merged)))), (len(keys), len(merged))) @ choices
        joined = scipy.sparse.csr_array(joined.minimum(1) if sets else joined, dtype=np.float32)
        joined.eliminate_zeros()
        joined.sort_indices()
        return cls(list(sources), size, keys // width, keys % width, joined, sets)

    def joined(self, other: "Votes") -> Self:
        """With the ballots of further sources. A name that is taken gets a number."""
        taken = set(self.sources)
        names = [*self.sources, *(f"{name} (2)" if name in taken else name for name in other.sources)]
        rows, voters = np.r_[self.rows, other.rows], np.r_[self.voters, other.voters + len(self.sources)]
        return self.gather(
            names, self.size, rows, voters, scipy.sparse.vstack([self.choices, other.choices]), self.sets
        )

    def renumbered(self, new_ids: Sequence[int], count: int) -> Self:
        ids = np.asarray(new_ids, dtype=int)
        choices = self.choices @ indicators(ids.clip(min=0), count, (ids >= 0).astype(np.float32))
        votes = self.gather(self.sources, self.size, self.rows, self.voters, choices, self.sets)
        return votes if self.sets else votes.only(np.diff(votes.choices.indptr) > 0)

    def only(self, ballots: np.ndarray) -> Self:
        return replace(self, rows=self.rows[ballots], voters=self.voters[ballots], choices=self.choices[ballots])

    @property
    def num_classes(self) -> int:
        return self.choices.shape[1]

    @cached_property
    def marks(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For each class that is named on a ballot: the row, the source, the class and its share."""
        named = self.choices.tocoo()
        return self.rows[named.row], self.voters[named.row], named.col, named.data

    @cached_property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.rows)) if self.sets else self.choices.sum(1).round(4).astype(float)

    @cached_property
    def is_rule(self) -> np.ndarray:
        """Which sources only ever vote for one class, and not for want of ballots."""
        ballots = np.bincount(self.voters, minlength=len(self.sources))
        single = np.diff((self.by_source @ self.choices).indptr) == 1
        if self.sets:
            single &= self.by_source @ (np.diff(self.choices.indptr) == 0) == 0
        named = self.choices.sum(0)
        by_chance = ((named / max(named.sum(), 1)) ** ballots[ballots > 0, None]).sum(1).clip(max=1)
        # Narrow rules beside a model that votes on every row cast few of the ballots, but are most of the sources.
        are_most = single.sum() - by_chance.sum() > max((1 - by_chance).sum() / 2, 1)
        return single & ((ballots >= _RULE_BALLOTS) | (ballots[single].sum() > ballots.sum() / 2) | are_most)

    def tally(self) -> np.ndarray:
        """`[rows, classes]`: the share of a row's votes that each class has, or zeros."""
        counts = (self.by_row @ self.choices).toarray()
        if not self.sets:
            return counts / counts.sum(1, keepdims=True).clip(min=1e-9)
        # A rule says nothing against the classes that it does not name.
        by_rule = self.is_rule[self.voters].astype(np.float32)
        rules = (self.by_row @ scipy.sparse.diags_array(by_rule) @ self.choices).toarray()
        return counts / (rules + (self.by_row @ (1 - by_rule))[:, None]).clip(min=1)

    def majority(self, seed: int = 0) -> np.ndarray:
        """Each row's commonest class, with ties broken at random; for sets, whether half the votes name each class."""
        tally = self.tally()
        if self.sets:
            return tally >= 0.5
        return (tally + 1e-6 * np.random.default_rng(seed).random(tally.shape, dtype=np.float32)).argmax(1)

    def labels(self, classes: Sequence[str]) -> list[Any]:
        best = self.majority()
        chosen = [frozenset(row.nonzero()[0].tolist()) for row in best] if self.sets else best.tolist()
        return [label if voted else IGNORE_INDEX for label, voted in zip(chosen, self.has_vote, strict=True)]

    def named(self) -> tuple[np.ndarray, np.ndarray]:
        return self.marks[0], self.marks[2]

    def of_row(self, row: int, text: str, classes: Sequence[str]) -> list[tuple[str, str]]:
        said = []
        for ballot in range(*np.searchsorted(self.rows, [row, row + 1])):
            own = slice(*self.choices.indptr[ballot : ballot + 2])
            shares = sorted(zip(self.choices.data[own], self.choices.indices[own], strict=True), key=lambda s: -s[0])
            plain = all(share == 1 for share, _ in shares) and (self.sets or len(shares) == 1)
            words = [classes[index] if plain else f"{classes[index]} ({round(float(n), 2):g})" for n, index in shares]
            said.append((self.sources[self.voters[ballot]], "; ".join(words) or "(none)"))
        return said

    def arrays(self) -> dict[str, np.ndarray]:
        choices, names = self.choices, json.dumps(self.sources).encode()
        whole = {"rows": self.rows, "voters": self.voters, "classes": choices.indices, "starts": choices.indptr}
        return {
            **{name: values.astype(np.int64) for name, values in whole.items()},
            "shares": choices.data,
            "sizes": np.array([self.size, self.num_classes, self.sets], dtype=np.int64),
            "sources": np.frombuffer(names, dtype=np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Any) -> Self:
        size, classes, sets = map(int, arrays["sizes"])
        shape = (len(arrays["rows"]), classes)
        choices = scipy.sparse.csr_array((arrays["shares"], arrays["classes"], arrays["starts"]), shape)
        return cls(
            json.loads(arrays["sources"].tobytes()), size, arrays["rows"], arrays["voters"], choices, bool(sets)
        )


def indicators(ids: Any, width: int, values: np.ndarray | None = None) -> Any:
    """A sparse matrix with a 1, or one of the `values`, in each row, in the column that `ids` gives."""
    values = np.ones(len(ids), dtype=np.float32) if values is None else values
    return scipy.sparse.csr_array(
        (values, np.asarray(ids, dtype=np.int64), np.arange(len(ids) + 1)), (len(ids), width)
    )
