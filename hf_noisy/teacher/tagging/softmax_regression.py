"""Softmax regression with soft targets and a prior for each row, which scikit-learn's has neither of."""

from collections.abc import Callable
from itertools import cycle, islice
from typing import Any

import numpy as np
from scipy.special import softmax

_BATCH = 1024
_EPOCHS, _LEAST_STEPS = 5, 40
_RATE, _DAMPING = 0.25, 0.3


def fit_softmax(
    indicators: Any, values: np.ndarray, targets: np.ndarray, prior: np.ndarray
) -> Callable[[Any, np.ndarray], np.ndarray]:
    """A function from sparse `indicators` and dense `values` to scores that are added to the `prior` ones.

    A row weighs as much as its `targets` sum to. Each weight has a standard normal prior. A few passes of AdaGrad
    come close enough to the optimum, in a fifth of the time that L-BFGS takes.
    """
    split, count = indicators.shape[1], -(-len(targets) // _BATCH)
    weights = np.zeros((split + values.shape[1], targets.shape[1]), dtype=np.float32)
    squares = np.full_like(weights, _DAMPING)
    batches = [
        [part[start::count] for part in (indicators, values, targets.astype(np.float32), prior.astype(np.float32))]
        for start in range(count)
    ]

    def scores(indicators: Any, values: np.ndarray) -> np.ndarray:
        return indicators @ weights[:split] + values @ weights[split:]

    steps = max(_EPOCHS * count, _LEAST_STEPS)
    for step, (sparse, dense, wanted, start) in enumerate(islice(cycle(batches), steps)):
        error = softmax(start + scores(sparse, dense), axis=1) * wanted.sum(1, keepdims=True) - wanted
        gradient = np.vstack([sparse.T @ error, dense.T @ error]) + weights / count
        squares += gradient**2
        weights -= _RATE * min(1, 2 - 2 * step / steps) * gradient / np.sqrt(squares)
    return scores
