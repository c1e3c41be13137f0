"""The posterior over each row's class before any row has been reviewed."""

import numpy as np
from scipy.special import softmax

from ..maths.ranking import common_discounts
from .evidence.opinions import Batch, Opinions, log_mean
from .evidence.views import Core

# A given label makes its class e^1.4, or 4, times as likely. In a class of one row, it counts for e^(1.4 + 5).
LABEL_WEIGHT, SMALL_CLASS_WEIGHT = 1.4, 5.0
# The other rows are half able to recognise a class when this many of them are in it.
_FEW_ROWS = 5
# Texts whose n-grams have this cosine are as good as the same.
_TWINS = 0.9


class Unaided:
    """The given label against the other rows' opinions, which are learned twice: from the labels, then the result.

    Args:
        basis: the rows to learn from.
        batch: the same rows.
        labels: the labels of all rows.
        choices: the number of classes.
    """

    def __init__(self, basis: Core, batch: Batch, labels: np.ndarray, choices: int) -> None:
        others = (np.bincount(batch.given[batch.given >= 0], minlength=choices) - 1).clip(min=0)
        self._smallness = (_FEW_ROWS / (_FEW_ROWS + others)).astype(np.float32) ** 2
        self._basis = batch
        self._cosine_weight = np.float32(max(0, np.log(choices / 5)))
        # A full discount in both passes would let a rare class swallow the rows that were put in it by mistake.
        self._discount = np.log(common_discounts(labels, choices)) / 2
        self._opinions = Opinions(basis, self.label_evidence(batch)[0])
        beliefs = self.posterior(batch, self.text_scores(batch))
        beliefs[batch.given < 0] = 0
        self._discount, self._opinions = 2 * self._discount, Opinions(basis, beliefs)

    def text_scores(self, batch: Batch) -> np.ndarray:
        """Log-probabilities, up to a constant, from the texts alone."""
        scores = log_mean(self._opinions.probabilities(batch)) - self._discount
        return scores + self._cosine_weight * self._opinions.cosines(batch)

    def label_evidence(self, batch: Batch) -> list[np.ndarray]:
        """The given label, and the same again, the more so the smaller its class is."""
        one_hot = (batch.given[:, None] == np.arange(len(self._smallness))).astype(np.float32)
        by_size = one_hot * self._smallness
        small = np.flatnonzero(by_size.sum(1) > 0.05)
        by_size[small[self._has_twin_elsewhere(batch, small)]] = 0
        return [one_hot, by_size]

    def _has_twin_elsewhere(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        """Whether the same text stands in another class. Its own class is then not too small to be judged."""
        nearest = np.ravel(batch.neighbours[rows].argmax(1)) if len(rows) else rows
        cosines = np.ravel(batch.vectors[0][rows].multiply(self._basis.vectors[0][nearest]).sum(1))
        theirs = self._basis.given[nearest]
        return (cosines > _TWINS) & (theirs >= 0) & (theirs != batch.given[rows])

    def posterior(self, batch: Batch, text_scores: np.ndarray) -> np.ndarray:
        label, in_small_class = self.label_evidence(batch)
        return softmax(text_scores + LABEL_WEIGHT * label + SMALL_CLASS_WEIGHT * in_small_class, axis=1)
