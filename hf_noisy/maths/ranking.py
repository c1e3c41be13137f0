"""From class probabilities to a ranking of the labels."""

from typing import NamedTuple

import numpy as np

from ..options import RIGHT, WRONG


class Ranking(NamedTuple):
    p_wrong: np.ndarray
    probabilities: np.ndarray


def rank_labels(
    probabilities: np.ndarray, labels: np.ndarray, marks: np.ndarray, *, quality: np.ndarray | None = None
) -> Ranking:
    """Each row's `p_wrong`, and its probabilities once a reviewer's mark has ruled classes in or out.

    `p_wrong` is 1 minus the probability of the given label, averaged with 1 minus a supervised head's `quality`
    where that is not NaN. It is NaN for a row without a label.
    """
    probabilities = np.array(probabilities, dtype=np.float32, order="C")
    right, wrong = np.flatnonzero(marks == RIGHT), np.flatnonzero(marks == WRONG)
    probabilities[right] = 0
    probabilities[right, labels[right]] = 1
    probabilities[wrong] += 1e-12
    probabilities[wrong, labels[wrong]] = 0
    probabilities /= probabilities.sum(1, keepdims=True)

    trust = probabilities[np.arange(len(labels)), labels.clip(min=0)].astype(float)
    if quality is not None:
        trust = np.where(np.isnan(quality) | (marks == RIGHT) | (marks == WRONG), trust, (trust + quality) / 2)
    return Ranking(np.where(labels >= 0, 1 - trust, np.nan), probabilities)


def reduce_rows(function: np.ufunc, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """`function` over each row's `values[starts[i] : starts[i + 1]]`; NaN for a row that has none."""
    results, filled = np.full(len(starts) - 1, np.nan), np.diff(starts) > 0
    results[filled] = function.reduceat(values, starts[:-1][filled])
    return results
