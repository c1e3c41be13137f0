"""Softmax regression with soft targets and a prior for each row, which scikit-learn's has neither of."""

from itertools import cycle, islice
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

# AdaGrad's schedule. A few passes come close enough to the optimum, in a fifth of the time that `maximise` takes.
_BATCH = 1024
_EPOCHS, _LEAST_STEPS = 4, 64
_RATE, _DAMPING = 0.2, 0.3


def cross_fit(
    indicators: Any, values: np.ndarray, targets: np.ndarray, prior: np.ndarray, folds: np.ndarray, parts: np.ndarray
) -> np.ndarray:
    """Each row's scores from a fit to the other folds. All fits are solved as one, so the features are read once.

    Args:
        indicators: the sparse features.
        values: the dense ones.
        targets: `[rows, K]`. A row weighs as much as they sum to.
        prior: `[rows, K]` scores, to which the fit adds.
        folds: each row's fold.
        parts: `[P, K]`. A feature has a weight for each part, with a standard normal prior, and classes that have a
            part in common share what is learned about it.
    """
    names, folds = np.unique(folds, return_inverse=True)
    shape = (len(names), len(parts))
    rows, features = np.flatnonzero(targets.any(1)), indicators.shape[1] + values.shape[1]
    count = -(-len(rows) // _BATCH)
    weights = np.zeros((features, np.prod(shape)), dtype=np.float32)
    squares = np.full_like(weights, _DAMPING)

    # A step moves only the weights that its batch uses, so those batches share the pull of each weight's prior.
    batches, uses = [], np.zeros((features, 1), dtype=np.float32)
    for own in (rows[start::count] for start in range(count)):
        present = indicators[own]
        columns, numbers = np.unique(present.indices, return_inverse=True)
        present = sparse.csr_array((present.data, numbers, present.indptr), (len(own), len(columns)), np.float32)
        used = np.r_[columns, indicators.shape[1] : features]
        batches.append((own, used, present, values[own]))
        uses[used] += 1

    steps = max(_EPOCHS * count, _LEAST_STEPS)
    for step, (own, used, present, dense) in enumerate(islice(cycle(batches), steps)):
        now, split, wanted = weights[used], present.shape[1], targets[own, None].astype(np.float32)
        scores = (present @ now[:split] + dense @ now[split:]).reshape(-1, len(parts)) @ parts
        scores = scores.reshape(len(own), len(names), -1) + prior[own, None].astype(np.float32)
        error = softmax(scores, axis=2) * wanted.sum(2, keepdims=True) - wanted
        error[np.arange(len(own)), folds[own]] = 0
        error = (error.reshape(-1, parts.shape[1]) @ parts.T).reshape(len(own), -1)
        gradient = np.vstack([present.T @ error, dense.T @ error]) + now / uses[used]
        squares[used] = summed = squares[used] + gradient**2
        weights[used] = now - _RATE * min(1, 2 - 2 * step / steps) * gradient / np.sqrt(summed)

    scores = prior.copy()
    for fold, own_weights in enumerate(weights.reshape(features, *shape).swapaxes(0, 1)):
        of_indicators, of_values = np.split(own_weights @ parts, [indicators.shape[1]])
        scores[folds == fold] += indicators[folds == fold] @ of_indicators + values[folds == fold] @ of_values
    return scores
