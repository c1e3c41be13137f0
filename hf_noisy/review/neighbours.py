"""How much an answer would teach about other rows: more, the more doubtful rows resemble it."""

from collections.abc import Sequence

import numpy as np
from sklearn.preprocessing import normalize

from ..teacher.evidence.ngrams import NgramView

# So many of the most doubtful rows are compared with so many rows at random.
_CANDIDATES, _REFERENCE = 500, 2000
# The weight of a row's neighbourhood beside its own doubt.
_POWER = 0.4


class Neighbours:
    """Rows resemble each other by their n-grams and by their embeddings, one `vectors` entry a text."""

    def __init__(self, texts: Sequence[str], vectors: np.ndarray) -> None:
        self.texts, self.vectors = texts, vectors
        self.reference = np.random.default_rng(0).permutation(len(texts))[:_REFERENCE]
        self.ngrams = NgramView([texts[row] for row in self.reference])
        self.centre = vectors[self.reference].mean(0, dtype=np.float32)
        self.embeddings = normalize(vectors[self.reference] - self.centre)

    def likeness(self, row: int, others: np.ndarray) -> np.ndarray:
        rows = np.append(row, others)
        by_ngrams, by_embedding = (
            self.ngrams([self.texts[one] for one in rows]),
            normalize(self.vectors[rows] - self.centre),
        )
        return (by_ngrams[1:] @ by_ngrams[0].T).toarray().ravel() + by_embedding[1:] @ by_embedding[0]

    def worth(self, doubt: np.ndarray) -> np.ndarray:
        """A score to ask rows by. The most doubtful ones rank by their neighbours too, and above all others."""
        rows = np.argsort(-doubt)[:_CANDIDATES]
        by_ngrams = (self.ngrams([self.texts[row] for row in rows]) @ self.ngrams.vectors.T).toarray()
        by_embedding = (normalize(self.vectors[rows] - self.centre) @ self.embeddings.T).clip(min=0)
        # The powers leave only the close rows.
        alike = (by_ngrams**2 + by_embedding**4) / 2 * (rows[:, None] != self.reference)
        reach = doubt[rows] + alike @ doubt[self.reference] * len(doubt) / len(self.reference)
        worth = doubt.copy()
        worth[rows] = 1 + doubt[rows] * reach**_POWER
        return worth
