"""Rows as vectors of length 1 in two views: their n-grams, and an encoder's embedding."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from ..config import CONFIG
from .ngrams import NgramView
from .pairs import PairFeatures
from .ridge import Ridge, gram_matrix

VIEWS = ("n-grams", "embeddings")
_CHUNK = 4000
# At most this many n-gram entries, of 8 bytes each, are kept between updates. The others are counted again.
_KEPT_ENTRIES = 100_000_000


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
        self.centre = embeddings[rows].mean(0, dtype=np.float32)
        self._pairs = PairFeatures(embeddings[rows]) if embeddings.ndim == 3 else None
        vectors = [self.ngrams.vectors, self._scaled(embeddings[rows])]
        grams = [gram_matrix(own, own) for own in vectors]
        self.basis = Core(rows, vectors, grams, [Ridge(gram, np.arange(len(rows))) for gram in grams])
        others = np.setdiff1d(np.arange(len(texts)), rows, assume_unique=True)
        self._chunks = [others[start : start + _CHUNK] for start in range(0, len(others), _CHUNK)]
        self._kept: dict[int, Any] = {}

    def core(self, answered: np.ndarray) -> Core:
        """The basis, followed by the `answered` rows that are not in it."""
        basis, added = self.basis, np.setdiff1d(answered, self.basis.rows)
        if not len(added):
            return basis
        added = added[np.argsort(self.keys[added], kind="stable")[: CONFIG.basis // 2]]
        new = [self.ngrams([self.texts[row] for row in added]), self._scaled(self.embeddings[added])]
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
                ngrams = self.ngrams([self.texts[row] for row in rows])
                if sum(kept.nnz for kept in self._kept.values()) < _KEPT_ENTRIES:
                    self._kept[number] = ngrams
            yield rows, [ngrams, self._scaled(self.embeddings[rows])]

    def of_rows(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, list[Any]]]:
        """Chunks of these rows, with their vectors."""
        chunks = self.of_new([self.texts[row] for row in rows], self.embeddings[rows])
        return ((rows[part], vectors) for part, vectors in chunks)

    def of_new(self, texts: Sequence[str], embeddings: np.ndarray) -> Iterator[tuple[slice, list[Any]]]:
        """Chunks of new rows, with their vectors."""
        for start in range(0, len(texts), _CHUNK):
            rows = slice(start, start + _CHUNK)
            yield rows, [self.ngrams(texts[rows]), self._scaled(embeddings[rows])]

    @cached_property
    def neighbours(self) -> Any:
        """`nearest` for every row. A row of the basis is not its own neighbour."""
        similarities = self.basis.grams[1].copy()
        np.fill_diagonal(similarities, -1)
        parts = [(self.basis.rows, _nearest(similarities))]
        parts += [(rows, self.nearest(self._scaled(self.embeddings[rows]))) for rows in self._chunks]
        rows, weights = zip(*parts, strict=True)
        return sparse.vstack(weights, format="csr")[np.argsort(np.concatenate(rows))]

    def nearest(self, embeddings: np.ndarray) -> Any:
        """Sparse `[rows, basis]` weights on the rows that are most like each of these scaled `embeddings`."""
        return _nearest(gram_matrix(embeddings, self.basis.vectors[1]))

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
    count = min(CONFIG.neighbours, similarities.shape[1])
    columns = np.argpartition(similarities, -count, axis=1)[:, -count:]
    values = np.take_along_axis(similarities, columns, axis=1)
    weights, starts = values - values.min(1, keepdims=True), np.arange(0, values.size + 1, count)
    return sparse.csr_matrix((normalize(weights, "l1").ravel(), columns.ravel(), starts), shape=similarities.shape)
