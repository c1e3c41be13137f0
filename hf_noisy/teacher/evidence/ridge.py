"""Kernel ridge regression, which can predict each of its own rows as if it had never seen it."""

from typing import Any

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import safe_sparse_dot


def gram_matrix(left: Any, right: Any) -> np.ndarray:
    return safe_sparse_dot(left, right.T, dense_output=True)


def _inverse(gram: np.ndarray) -> np.ndarray:
    """Of the matrix with its penalty, which is positive definite. That saves two thirds of the work."""
    inverse = np.array(gram.T, order="F")
    if len(inverse):
        inverse[np.diag_indices_from(inverse)] += 1
        factor, _ = linalg.cho_factor(inverse, lower=True, overwrite_a=True, check_finite=False)
        inverse, _ = linalg.get_lapack_funcs("potri", [factor])(factor, lower=True, overwrite_c=True)
    # LAPACK fills one triangle.
    for row in range(len(inverse)):
        inverse[row, row:] = inverse[row:, row]
    return inverse.T


class Ridge:
    """Regression from some sorted `rows` of a Gram matrix to all of them, with a penalty of 1."""

    def __init__(self, gram: np.ndarray, rows: np.ndarray, inverse: np.ndarray | None = None) -> None:
        self.rows, self.others = rows, np.setdiff1d(np.arange(len(gram)), rows)
        lines = gram if len(rows) == len(gram) else gram[rows]
        self.inverse = _inverse(lines.take(rows, axis=1) if len(self.others) else gram) if inverse is None else inverse
        self.to_others = lines.take(self.others, axis=1).T

    def extended(self, gram: np.ndarray) -> "Ridge":
        """The regression from every row of a larger Gram matrix, which begins with this one's rows."""
        count = len(self.rows)
        solved = self.inverse @ gram[:count, count:]
        # Rounding may leave this difference short of positive definite.
        rest = gram[count:, count:] - gram[count:, :count] @ solved
        corner = linalg.inv(rest + np.eye(len(rest), dtype=rest.dtype), check_finite=False)
        edge, inverse = -solved @ corner, np.empty_like(gram)
        # In place, as each copy of this block would take a twentieth of an update.
        np.matmul(-edge, solved.T, out=inverse[:count, :count])
        inverse[:count, :count] += self.inverse
        inverse[:count, count:], inverse[count:, :count], inverse[count:, count:] = edge, edge.T, corner
        return Ridge(gram, np.arange(len(gram)), inverse)

    def fit(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Predictions for every row, leave-one-out on the model's own, and each row's weight in them."""
        own_targets = targets[self.rows].astype(np.float32, copy=False)
        own_weights = self.inverse @ own_targets
        predictions, weights = np.zeros(targets.shape, dtype=np.float32), np.zeros(targets.shape, dtype=np.float32)
        weights[self.rows] = own_weights
        predictions[self.rows] = own_targets - own_weights / self.inverse.diagonal()[:, None]
        predictions[self.others] = self.to_others @ own_weights
        return predictions, weights
