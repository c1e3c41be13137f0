"""Noise matrices, and simulated label noise. Rows labelled −100 are always left alone."""

import numpy as np

from ..errors import InputError


def uniform_matrix(num_labels: int, rate: float) -> np.ndarray:
    """With probability `rate`, one of the other classes."""
    identity = np.eye(num_labels)
    return (1 - rate) * identity + rate * (1 - identity) / (num_labels - 1)


def single_flip_matrix(num_labels: int, rate: float) -> np.ndarray:
    """With probability `rate`, class i becomes class (i − 1) mod K."""
    identity = np.eye(num_labels)
    return (1 - rate) * identity + rate * np.roll(identity, -1, axis=1)


def checked_matrix(values: object, num_labels: int, where: str) -> np.ndarray:
    """A user's matrix as an array, if it is one. Rounded rows are brought back to a sum of 1."""
    matrix = np.asarray(values, dtype=float)
    if matrix.shape != (num_labels, num_labels):
        raise InputError(f"{where} has shape {matrix.shape}, but needs a row and a column for {num_labels} classes.")
    if not np.isfinite(matrix).all() or (matrix < 0).any():
        raise InputError(f"{where} holds a negative or missing value. Each entry must be a probability.")
    sums = matrix.sum(1)
    if not np.allclose(sums, 1, atol=0.021):
        row = int(np.abs(sums - 1).argmax())
        transposed = np.allclose(matrix.sum(0), 1, atol=0.021)
        fix = "Its columns do, as in cleanlab: transpose it." if transposed else "Divide each row by its sum."
        raise InputError(f"{where}: row {row + 1} sums to {sums[row]:.3g}, but T[true, given] rows sum to 1. {fix}")
    return matrix / sums[:, None]


def count_pairs(true: np.ndarray, given: np.ndarray, num_labels: int) -> np.ndarray:
    """How often each true class (row) was given each label (column)."""
    known = (true >= 0) & (given >= 0)
    return np.bincount(true[known] * num_labels + given[known], minlength=num_labels**2).reshape(num_labels, -1)


def matrix_from_pairs(true: np.ndarray, given: np.ndarray, num_labels: int, prior_rows: float = 0.0) -> np.ndarray:
    """Count T from pairs of labels. A class without pairs is taken as clean.

    `prior_rows` adds that many imagined rows to each class, so that a small sample rules no label out.
    """
    counts = count_pairs(true, given, num_labels) + prior_rows * uniform_matrix(num_labels, 0.2)
    counts += np.diag(counts.sum(1) == 0)
    return counts / counts.sum(1, keepdims=True)


def matrix_from_predictions(probabilities: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Estimate T from a model that has not yet memorised the labels.

    A row counts as truly of class k if the model is at least as sure of k as it is, on average, on the rows
    labelled k (the confident joint of Northcutt, Jiang and Chuang, 2021).
    """
    num_labels = probabilities.shape[1]
    probabilities, given = probabilities[given >= 0], given[given >= 0]
    sizes = np.bincount(given, minlength=num_labels)
    totals = np.bincount(given, weights=probabilities[np.arange(len(given)), given], minlength=num_labels)
    confident = probabilities >= np.where(sizes > 0, totals / sizes.clip(min=1) - 1e-6, np.inf)
    true = np.where(confident.any(1), (probabilities * confident).argmax(1), -1)
    return matrix_from_pairs(true, given, num_labels, prior_rows=1.0)


def apply_matrix(labels: np.ndarray, matrix: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a given label for each true one."""
    noisy = labels.copy()
    for true, shares in enumerate(matrix):
        rows = np.flatnonzero(labels == true)
        noisy[rows] = rng.choice(len(matrix), size=len(rows), p=shares)
    return noisy


def model_based(labels: np.ndarray, probabilities: np.ndarray, folds: list[np.ndarray], rate: float) -> np.ndarray:
    """Jin et al.'s model-based noise, from each row's `probabilities` under a model that has not seen its fold."""
    noisy = labels.copy()
    for rows in folds:
        noisy[rows] = flip_least_confident(labels[rows], probabilities[rows], rate)
    return noisy


def flip_least_confident(labels: np.ndarray, probabilities: np.ndarray, rate: float) -> np.ndarray:
    """Model-based noise for one fold.

    An equal number of rows per class, those with the lowest confidence in the true label, get the model's
    favourite among the other labels. Where a class runs out of rows, the others make up the rate.
    """
    rows = np.flatnonzero(labels >= 0)
    confidence = probabilities[rows, labels[rows]]
    rank_in_class = np.empty(len(rows), dtype=int)
    for label in np.unique(labels[rows]):
        members = np.flatnonzero(labels[rows] == label)
        rank_in_class[members[np.argsort(confidence[members], kind="stable")]] = np.arange(len(members))
    flipped = rows[np.lexsort((confidence, rank_in_class))[: round(rate * len(rows))]]
    others = probabilities[flipped].copy()
    others[np.arange(len(flipped)), labels[flipped]] = -1
    noisy = labels.copy()
    noisy[flipped] = others.argmax(1)
    return noisy
