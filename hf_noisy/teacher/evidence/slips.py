"""Which labels are random slips.

A slip owes nothing to its text, so slips show as labels that the other rows predict against, however sure they are.
Their rate can therefore be fitted without any answer. It is near 0 for clean labels, and for a rule's mistakes.
"""

import numpy as np

from ..combine import Combiner, of_rows
from .opinions import Batch, Opinions

# The fit reads at most this many rows × classes.
_MOST_CELLS = 500_000
# Thousands of labels need less guidance than a few answers.
_FREEDOM = 4


class Slips:
    """Fitted to the labels of the `batch`, from which the `opinions` were learned.

    Attributes:
        rate: the share of the labels that are slips.
    """

    def __init__(self, opinions: Opinions, batch: Batch) -> None:
        self._opinions, choices, labelled = opinions, len(opinions.shares), np.flatnonzero(batch.given >= 0)
        # A slip lands in a class as often as any label does, so a rare class is no more suspect than another.
        self._landing = opinions.shares[:, None]
        self._combiner = Combiner({"mean opinion": 1}, choices, _FREEDOM)
        rows = labelled[:: 1 + len(labelled) * choices // _MOST_CELLS]
        evidence, given = of_rows(opinions.evidence(batch), rows), batch.given[rows]
        self.rate = self._combiner.fit_to_labels(evidence, one_hot(given, choices), self._landing[given])

    def __call__(self, batch: Batch) -> np.ndarray:
        """`[rows, K]`: the probability that a row's label is a slip, and that this is its class."""
        expected, given = self._combiner(self._opinions.evidence(batch), batch.given), batch.given.clip(min=0)
        slipped = self.rate * expected * self._landing[given] * (batch.given[:, None] >= 0)
        exact = (1 - self.rate) * expected[np.arange(len(given)), given, None]
        return slipped / (slipped.sum(1, keepdims=True) + exact + np.float32(1e-30))


def one_hot(labels: np.ndarray, choices: int) -> np.ndarray:
    return (labels[:, None] == np.arange(choices)).astype(np.float32)
