"""Texts as vectors of length 1, in one or two views: their n-grams, and an encoder's embedding."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize

_MAX_CHARACTERS = 2000
_MAX_GRAMS = 50_000


class NgramView:
    """TF-IDF of the character and word n-grams that occur in at least two of the `texts` it is made from."""

    def __init__(self, texts: Sequence[str]) -> None:
        shared = {"alternate_sign": False, "norm": None, "strip_accents": "unicode", "dtype": np.float32}
        self.hashers = [
            HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), **shared),
            HashingVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), **shared),
        ]
        counts = self._count(texts)
        self.kept, self.idf = [], []
        for matrix in counts:
            frequency = matrix.getnnz(axis=0)
            kept = np.argsort(-frequency, kind="stable")[: np.clip((frequency > 1).sum(), 1, _MAX_GRAMS)]
            self.kept.append(kept)
            self.idf.append(sparse.diags(1 + np.log((1 + len(texts)) / (1 + frequency[kept])), dtype=np.float32))
        self.vectors = self._weigh(counts)

    def __call__(self, texts: Sequence[str]) -> Any:
        return self._weigh(self._count(texts))

    def _count(self, texts: Sequence[str]) -> list[Any]:
        return [hasher.transform(text[:_MAX_CHARACTERS] for text in texts) for hasher in self.hashers]

    def _weigh(self, counts: list[Any]) -> Any:
        blocks = []
        for matrix, kept, idf in zip(counts, self.kept, self.idf, strict=True):
            block = matrix[:, kept]
            block.data = 1 + np.log(block.data)
            blocks.append(normalize(block @ idf))
        return normalize(sparse.hstack(blocks, format="csr"))


class TextViews:
    """Both views of numbered rows, scaled on the rows of `basis`. Other rows are turned into vectors on demand."""

    def __init__(self, texts: Sequence[str], embed: Callable[[np.ndarray], np.ndarray], basis: np.ndarray) -> None:
        self.texts, self.embed = texts, embed
        self.ngrams = NgramView([texts[row] for row in basis])
        embeddings = embed(basis)
        self.centre = embeddings.mean(0)
        self.basis_vectors = [self.ngrams.vectors, normalize(embeddings - self.centre)]

    def __call__(self, rows: np.ndarray) -> list[Any]:
        return [self.ngrams([self.texts[row] for row in rows]), normalize(self.embed(rows) - self.centre)]
