"""Kernel ridge regression, which can predict each of its own rows as if it had never seen it."""

from typing import Any

import numpy as np
from sklearn.utils.extmath import safe_sparse_dot


def gram_matrix(vectors: Any) -> np.ndarray:
    return safe_sparse_dot(vectors, vectors.T, dense_output=True)


class Ridge:
    """Regression from some `rows` of a Gram matrix to all of them, with a penalty of 1."""

    def __init__(self, gram: np.ndarray, rows: np.ndarray) -> None:
        self.gram, self.rows = gram, rows
        self.inverse = np.linalg.inv(gram[np.ix_(rows, rows)] + np.eye(len(rows), dtype=gram.dtype))

    def fit(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Predictions for every row, leave-one-out on the model's own, and each row's weight in them."""
        own_targets = targets[self.rows].astype(self.gram.dtype)
        weights = np.zeros(targets.shape, dtype=self.gram.dtype)
        weights[self.rows] = self.inverse @ own_targets
        predictions = self.gram @ weights
        predictions[self.rows] = own_targets - weights[self.rows] / self.inverse.diagonal()[:, None]
        return predictions, weights
