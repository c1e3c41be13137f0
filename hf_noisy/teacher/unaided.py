"""The posterior over each row's class before any row has been reviewed."""

import copy
from typing import Self

import numpy as np
from scipy.special import log_softmax, softmax

from ..maths.ranking import common_discounts
from .config import CONFIG
from .evidence.opinions import OPINIONS, Batch, Opinions, log_mean
from .evidence.slips import Slips, one_hot
from .evidence.views import Core


class Unaided:
    """The given label, unless it is a slip, against the opinions of the other rows and of the student.

    The other rows' opinions are learned twice: from the labels, and then from the result.

    Args:
        basis: the rows to learn from.
        batch: the same rows.
        by_labels: the opinions that were learned from their labels.
        labels: the labels of all rows.
    """

    def __init__(self, basis: Core, batch: Batch, by_labels: Opinions, labels: np.ndarray) -> None:
        choices = len(by_labels.shares)
        others = (np.bincount(batch.given[batch.given >= 0], minlength=choices) - 1).clip(min=0)
        self._smallness = (CONFIG.few_rows / (CONFIG.few_rows + others)).astype(np.float32)
        # The student is heard last. Through the other rows' beliefs, a row's own answer would come back to it.
        self._basis = deaf = batch._replace(testimony=None)
        self._by_labels, self._slips = by_labels, Slips(by_labels, deaf)
        # A class's mean embedding is the better guide, the more classes share the rows.
        self._cosine_weight = np.float32(max(0, np.log(choices / CONFIG.few_rows)))
        # A full discount in both passes would let a rare class swallow the rows that were put in it by mistake.
        self._discount, self._opinions = np.log(common_discounts(labels, choices)) / 2, by_labels
        beliefs = self.posterior(deaf, self.text_scores(deaf))
        beliefs[batch.given < 0] = 0
        self._discount, self._opinions = 2 * self._discount, Opinions(basis, beliefs)

    def hearing(self, batch: Batch) -> Self:
        """One for batches that carry a student's testimony, as this `batch` of the basis does."""
        heard = copy.copy(self)
        heard._slips = Slips(self._by_labels, batch)
        return heard

    @property
    def slip_rate(self) -> float:
        """The share of the labels that are random slips."""
        return self._slips.rate

    def text_scores(self, batch: Batch) -> np.ndarray:
        """Log-probabilities, up to a constant, from the texts alone."""
        scores = log_mean(self._opinions.probabilities(batch)) - self._discount
        return scores + self._cosine_weight * self._opinions.cosines(batch)

    def label_evidence(self, batch: Batch) -> list[np.ndarray]:
        """The given label, and the same again, the more so the smaller its class is."""
        given = one_hot(batch.given, len(self._smallness))
        return [given, self._unknown(batch) ** 2 * given]

    def _unknown(self, batch: Batch) -> np.ndarray:
        """`[rows, 1]`: how far each label's class is too small for the other rows to recognise."""
        unknown = self._smallness[batch.given.clip(min=0), None] * (batch.given[:, None] >= 0)
        small = np.flatnonzero(unknown > 1 / CONFIG.few_rows)
        unknown[small[self._has_twin_elsewhere(batch, small)]] = 0
        return unknown

    def _has_twin_elsewhere(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        """Whether the same text stands in another class. Its own class is then not too small to be judged."""
        nearest = np.ravel(batch.neighbours[rows].argmax(1)) if len(rows) else rows
        cosines = np.ravel(batch.vectors[0][rows].multiply(self._basis.vectors[0][nearest]).sum(1))
        theirs = self._basis.given[nearest]
        return (cosines > CONFIG.twins) & (theirs >= 0) & (theirs != batch.given[rows])

    def posterior(self, batch: Batch, text_scores: np.ndarray) -> np.ndarray:
        unknown = self._unknown(batch)
        if batch.testimony is not None:
            others, student = log_softmax(text_scores, axis=1), log_softmax(batch.testimony - self._discount, axis=1)
            text_scores = np.logaddexp(others + np.float32(np.log(len(OPINIONS))), student)
        label_weight = CONFIG.label_weight + CONFIG.small_class_weight * unknown**2
        meant = softmax(text_scores + label_weight * one_hot(batch.given, len(self._smallness)), axis=1)
        return self._with_slips(batch, meant, unknown)

    def with_slips(self, batch: Batch, meant: np.ndarray) -> np.ndarray:
        """The posterior, from what it is if the label is no slip. One of a small class is seldom taken for one."""
        return self._with_slips(batch, meant, self._unknown(batch))

    def _with_slips(self, batch: Batch, meant: np.ndarray, unknown: np.ndarray) -> np.ndarray:
        slipped = self._slips(batch) * (1 - unknown)
        return slipped + (1 - slipped.sum(1, keepdims=True)) * meant
