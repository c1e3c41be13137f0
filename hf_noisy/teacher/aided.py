"""The posterior over each row's class, learned from answers.

To the unaided evidence it adds two kinds:

1. regressions from the answers, as a correction to what the given labels suggest;
2. opinions from the other rows' current posteriors, which spread each answer through similar rows.

A `LabelModel` weighs them all, and step 2 is repeated. This is cross-fitted over folds of the answers, so the weights
are learned on rows whose answers no evidence has seen.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..constants import IGNORE_INDEX
from .answers import restricted
from .evidence.opinions import Batch, Opinions, Regressions, log_mean
from .evidence.views import Core
from .label_model import SLIP, Evidence, LabelModel, Prior
from .unaided import LABEL_WEIGHT, SMALL_CLASS_WEIGHT

FOLDS = 5
# The most classes for a second round, and for a third. With more, a round costs much and gains little.
_MOST_CLASSES = (200, 20)


class _Fit(NamedTuple):
    """What was learned from the answers of some folds."""

    corrections: Regressions
    opinions: Opinions

    def evidence(self, batch: Batch) -> list[np.ndarray]:
        probabilities = self.opinions.probabilities(batch)
        centred = (one - self.opinions.shares for one in probabilities)
        return [*self.corrections(batch), *centred, log_mean(probabilities), self.opinions.cosines(batch)]


def _priors(choices: int, *, labelled: bool = True, aided: bool = True) -> list[Prior]:
    """Of the weights of the unaided evidence and then of `_Fit.evidence`. With few answers, they decide."""
    if not aided:
        return [(LABEL_WEIGHT, 1.0), (SMALL_CLASS_WEIGHT, 2.0), (1.0, 0.5)]
    label = [(2.0, 1.0), (SMALL_CLASS_WEIGHT, 2.0)]
    # It takes more evidence to single out one class among many.
    scale = np.log(max(choices, 2)) / np.log(4)
    corrections, probabilities = [(2 * scale, 1.5 * scale)] * 2, [(1.4, 1.5)] * 3
    logarithm, cosine = (0.4 if labelled else 0.8, 0.4), (np.log(choices / 2), 2 * scale)
    return [*label, (0.0, 0.5), *corrections, *probabilities, logarithm, cosine]


class Aided:
    """Learns from the answers of the core's rows.

    Args:
        core: the rows to learn from.
        batch: the same rows.
        unaided: their unaided evidence: two arrays about the label, and then the text's scores.
        allowed: `[rows, K]`, the classes that each row's answer allows.
        fold: each row's fold, or −1 if it has no answer.
        judges: the rows that the weights are fitted on.

    Attributes:
        beliefs: each core row's posterior, without its own answer.
    """

    def __init__(
        self, core: Core, batch: Batch, unaided: Evidence, allowed: np.ndarray, fold: np.ndarray, judges: np.ndarray
    ) -> None:
        self._given, self._allowed = batch.given, allowed
        answered, choices = np.flatnonzero(fold >= 0), allowed.shape[1]
        # The last of these holds nothing out, and serves the rows without an answer.
        teaching = [answered[fold[answered] != held_out] for held_out in range(FOLDS + 1)]
        ridges = [core.ridges_from(rows) for rows in teaching]
        plain = np.stack([values[answered] for values in unaided])
        starts = [self._weigh(plain, answered, np.intersect1d(rows, judges), aided=False) for rows in teaching]

        evidences: list[Evidence] = []
        for rounds_left in reversed(range(1 + sum(choices <= most for most in _MOST_CLASSES))):
            earlier, evidences = evidences, []
            blind = np.empty((len(_priors(choices)), len(answered), choices), dtype=np.float32)
            for held_out, rows in enumerate(teaching):
                start = starts[held_out](unaided, batch.given)
                beliefs = self._weights(earlier[held_out], batch.given) if earlier else start
                corrections = Regressions(core, ridges[held_out], self._with_answers(start, rows) - start)
                self._fit = _Fit(corrections, Opinions(core, self._with_answers(beliefs, rows)))
                evidence, own = [*unaided, *self._fit.evidence(batch)], fold[answered] == held_out
                blind[:, own] = [values[answered[own]] for values in evidence]
                evidences += [evidence] if rounds_left else []
            self._weights: _Weights = self._weigh(blind, answered, judges)

        self.beliefs = self._weights(evidence, batch.given)
        for held_out, rows in enumerate(teaching[:FOLDS]):
            # The weights are few, but enough to flatter the teacher on the answers that they were fitted to.
            weights, own = self._weigh(blind, answered, np.intersect1d(rows, judges)), fold[answered] == held_out
            self.beliefs[answered[own]] = weights(list(blind[:, own]), batch.given[answered[own]])

    def posterior(self, batch: Batch, unaided: Evidence) -> np.ndarray:
        """Of rows outside the core."""
        return self._weights([*unaided, *self._fit.evidence(batch)], batch.given)

    def _with_answers(self, beliefs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        targets = beliefs.copy()
        targets[rows] = restricted(beliefs[rows], self._allowed[rows], SLIP)
        return targets

    def _weigh(self, evidence: np.ndarray, rows: np.ndarray, judges: np.ndarray, aided: bool = True) -> "_Weights":
        """The weights that the `judges` give the `evidence` about `rows`, which include them."""
        return _Weights(evidence[:, np.searchsorted(rows, judges)], self._given[judges], self._allowed[judges], aided)


class _Weights:
    """A label model for the rows that have a label, and one for those that do not. Each is fitted on first use."""

    def __init__(self, evidence: np.ndarray, given: np.ndarray, allowed: np.ndarray, aided: bool) -> None:
        self._evidence, self._given, self._allowed, self._aided = evidence, given, allowed, aided

    @cached_property
    def _labelled(self) -> LabelModel:
        """A trusted row has no label, so it is taken to have the one that the other rows' labels suggest."""
        evidence, given, lacking = self._evidence.copy(), self._given.copy(), np.flatnonzero(self._given < 0)
        given[lacking] = evidence[2, lacking].argmax(1)
        evidence[0, lacking, given[lacking]] += 1
        return self._model(labelled=True).fit(evidence, given, self._allowed)

    @cached_property
    def _unlabelled(self) -> LabelModel:
        evidence = self._evidence.copy()
        evidence[:2] = 0
        return self._model(labelled=False).fit(evidence, np.full(len(self._given), IGNORE_INDEX), self._allowed)

    def _model(self, labelled: bool) -> LabelModel:
        choices = self._allowed.shape[1]
        return LabelModel(_priors(choices, labelled=labelled, aided=self._aided), choices)

    def __call__(self, evidence: Evidence, given: np.ndarray) -> np.ndarray:
        posterior = self._labelled(evidence, given)
        if (lacking := given < 0).any():
            posterior[lacking] = self._unlabelled([values[lacking] for values in evidence], given[lacking])
        return posterior
