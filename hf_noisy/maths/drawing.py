"""Which rows of a test file to review, so that the intervals of `true_scores` narrow most.

Rows are drawn at random, but at unequal rates (sequential Poisson sampling). Every start of the order is a sample of
its own, so a review may stop anywhere.
"""

import numpy as np

# How uncertain it is whether the model is right, as standard deviations: where it disputes the label, and where it
# agrees with its lowest and its highest confidence. A poor guess costs width, and biases nothing.
_DISPUTED, _UNSURE, _SURE = 0.48, 0.42, 0.26
# Whoever gives a second model asks first which is better, so that interval counts for this many of the accuracy's.
# With more, the accuracy's would be wider than that of random rows.
_OF_DIFFERENCE = 2


def draw_rates(agrees: np.ndarray, confidence: np.ndarray, differs: np.ndarray | None = None) -> np.ndarray:
    """Each row's chance of being drawn, relative to the mean: Neyman's allocation.

    Args:
        agrees: where the model gives the file's label.
        confidence: the model's. Only its order counts.
        differs: where a second model predicts otherwise. No other row says anything about their difference.
    """
    variance = np.where(agrees, _UNSURE + (_SURE - _UNSURE) * ranks(confidence), _DISPUTED) ** 2
    need = variance / variance.mean()
    if differs is not None and differs.any():
        need += _OF_DIFFERENCE * differs / differs.mean()
    return need**0.5 / (need**0.5).mean()


def draw_order(rates: np.ndarray, seed: int) -> np.ndarray:
    """All rows, in the order in which to review them."""
    return np.argsort(np.random.default_rng(seed).random(len(rates)) / rates)


def sample_weights(rates: np.ndarray, rows: int) -> np.ndarray:
    """How many of all the `rows` each drawn row stands for, from the `rates` of the drawn rows alone."""
    from scipy.optimize import brentq

    if len(rates) in (0, rows):
        return np.ones(len(rates))

    def weights(scale: float) -> np.ndarray:
        return np.maximum(scale / rates, 1)

    return weights(brentq(lambda scale: weights(scale).sum() - rows, 0, 2 * rows * rates.max()))


def ranks(values: np.ndarray) -> np.ndarray:
    """From 0 for the lowest to 1 for the highest."""
    _, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[groups] / len(values)
