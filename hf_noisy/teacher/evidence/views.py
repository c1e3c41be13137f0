"""Rows as vectors of length 1 in two views: their n-grams, and an encoder's embedding."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from ...maths.on_disk import take
from ...maths.similarity import greatest
from ..config import CONFIG
from .ngrams import NgramView
from .pairs import PairFeatures
from .ridge import Ridge, gram_matrix

VIEWS = ("n-grams", "embeddings")
_CHUNK = 4000
# At most this many n-gram entries, of 8 bytes each, are kept between updates. The others are counted again.
_KEPT_ENTRIES = 100_000_000
# The neighbours are kept too, in 160 bytes a row. Of more rows than this, nothing is: a small share would save little.
_KEPT_ROWS = 2_000_000
# The similarities of this many rows with the basis stay in the processor's cache.
_BLOCK = 500


class Core(NamedTuple):
    """The `rows` that regressions are solved on; in each view, their vectors, Gram matrix and regression."""

    rows: np.ndarray
    vectors: list[Any]
    grams: list[np.ndarray]
    ridges: list[Ridge]

    def ridges_from(self, rows: np.ndarray) -> list[Ridge]:
        """The regressions that learn from only these places in the core."""
        return self.ridges if len(rows) == len(self.rows) else [Ridge(gram, rows) for gram in self.grams]

    def coefficients(self, view: int, weights: np.ndarray) -> np.ndarray:
        """What turns any row's vector into the prediction of a regression that gave the core these `weights`."""
        return self.vectors[view].T @ weights


class TextViews:
    """Both views of a teacher's rows. They are scaled on the basis, which is chosen by the rows' `keys`."""

    def __init__(
        self,
        texts: Sequence[str],
        embeddings: np.ndarray,
        labelled: np.ndarray,
        keys: np.ndarray,
        classes: np.ndarray | None = None,
    ) -> None:
        self.texts, self.embeddings, self.keys = texts, embeddings, keys
        rows = _choose_basis(labelled, keys, np.zeros(len(keys)) if classes is None else classes)
        self.ngrams = NgramView([texts[row] for row in rows])
        sample = take(embeddings, rows)
        self.centre = sample.mean(0, dtype=np.float32)
        self._pairs = PairFeatures(sample) if embeddings.ndim == 3 else None
        vectors = [self.ngrams.vectors, self._scaled(sample)]
        grams = [gram_matrix(own, own) for own in vectors]
        self.basis = Core(rows, vectors, grams, [Ridge(gram, np.arange(len(rows))) for gram in grams])
        others = np.delete(np.arange(len(texts)), rows)
        self._chunks = [others[start : start + _CHUNK] for start in range(0, len(others), _CHUNK)]
        self._keeps = len(texts) <= _KEPT_ROWS
        self._kept: dict[int, Any] = {}
        self._kept_neighbours: dict[int, Any] = {}

    def core(self, answered: np.ndarray) -> Core:
        """The basis, followed by the `answered` rows that are not in it."""
        basis, added = self.basis, np.setdiff1d(answered, self.basis.rows)
        if not len(added):
            return basis
        added = added[np.argsort(self.keys[added], kind="stable")[: CONFIG.basis // 2]]
        new = [self.ngrams([self.texts[row] for row in added]), self._scaled(take(self.embeddings, added))]
        vectors = [sparse.vstack([basis.vectors[0], new[0]], format="csr"), np.vstack([basis.vectors[1], new[1]])]
        edges = [gram_matrix(every, own) for every, own in zip(vectors, new, strict=True)]
        grams = [
            np.block([[gram, edge[: len(gram)]], [edge.T]]) for gram, edge in zip(basis.grams, edges, strict=True)
        ]
        ridges = [ridge.extended(gram) for ridge, gram in zip(basis.ridges, grams, strict=True)]
        return Core(np.concatenate([basis.rows, added]), vectors, grams, ridges)

    def beyond_basis(self) -> Iterator[tuple[np.ndarray, list[Any]]]:
        """Chunks of the other rows, with their vectors."""
        for number, rows in enumerate(self._chunks):
            if (ngrams := self._kept.get(number)) is None:
                ngrams = self.ngrams([self.texts[row] for row in rows.tolist()])
                if self._keeps and sum(kept.nnz for kept in self._kept.values()) < _KEPT_ENTRIES:
                    self._kept[number] = ngrams
            yield rows, [ngrams, self._scaled(take(self.embeddings, rows))]

    def with_neighbours(self) -> Iterator[tuple[np.ndarray, list[Any], Any]]:
        """As `beyond_basis`, with each chunk's `nearest`."""
        for number, (rows, vectors) in enumerate(self.beyond_basis()):
            if (neighbours := self._kept_neighbours.get(number)) is None:
                neighbours = self.nearest(vectors[1])
                if self._keeps:
                    self._kept_neighbours[number] = neighbours
            yield rows, vectors, neighbours

    def of_rows(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, list[Any]]]:
        """Chunks of these rows, with their vectors."""
        chunks = self.of_new([self.texts[row] for row in rows], take(self.embeddings, rows))
        return ((rows[part], vectors) for part, vectors in chunks)

    def of_new(self, texts: Sequence[str], embeddings: np.ndarray) -> Iterator[tuple[slice, list[Any]]]:
        """Chunks of new rows, with their vectors."""
        for start in range(0, len(texts), _CHUNK):
            rows = slice(start, start + _CHUNK)
            yield rows, [self.ngrams(texts[rows]), self._scaled(embeddings[rows])]

    @cached_property
    def basis_neighbours(self) -> Any:
        """`nearest` for the basis, in which no row is its own neighbour."""
        similarities = self.basis.grams[1].copy()
        np.fill_diagonal(similarities, -1)
        return _nearest(similarities)

    def nearest(self, embeddings: np.ndarray) -> Any:
        """Sparse `[rows, basis]` weights on the rows that are most like each of these scaled `embeddings`."""
        blocks = np.split(embeddings, range(_BLOCK, len(embeddings), _BLOCK))
        return sparse.vstack([_nearest(block @ self.basis.vectors[1].T) for block in blocks], format="csr")

    def _scaled(self, embeddings: np.ndarray) -> np.ndarray:
        return normalize(self._pairs(embeddings) if self._pairs else embeddings - self.centre, copy=False)


def _choose_basis(labelled: np.ndarray, keys: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The rows with the lowest keys. Labelled rows go first, then distinct texts, then each class's quota."""
    is_copy = np.ones(len(keys), dtype=bool)
    is_copy[np.unique(keys, return_index=True)[1]] = False
    order = np.lexsort((keys, is_copy, classes))
    place_in_class = np.empty(len(keys), dtype=int)
    place_in_class[order] = np.arange(len(keys)) - np.searchsorted(classes[order], classes[order])
    quota = np.clip(CONFIG.basis // (2 * len(np.unique(classes))), 1, CONFIG.quota)
    return np.sort(np.lexsort((keys, place_in_class >= quota, is_copy, ~labelled))[: CONFIG.basis])


def _nearest(similarities: np.ndarray) -> Any:
    """Each row's greatest similarities, less the least of those, and scaled to a sum of 1."""
    least = greatest(similarities, min(CONFIG.neighbours, similarities.shape[1]))[:, 0]
    rows, columns = np.divmod(np.flatnonzero(similarities > least[:, None]), similarities.shape[1])
    weights = similarities[rows, columns] - least[rows]
    weights /= np.bincount(rows, weights)[rows]
    starts = np.searchsorted(rows, np.arange(len(least) + 1))
    return sparse.csr_matrix((weights, columns, starts), shape=similarities.shape)
