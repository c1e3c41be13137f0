"""The posterior over each row's class, learned from answers.

To the unaided evidence it adds two kinds:

1. regressions from the answers, as a correction to what the given labels suggest;
2. opinions from the other rows' current posteriors, which spread each answer through similar rows.

A `Combiner` weighs them all, and step 2 is repeated. This is cross-fitted over folds of the answers, so the weights
are learned on rows whose answers no evidence has seen.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..constants import IGNORE_INDEX
from .answers import restricted
from .combine import Combiner, Evidence, of_rows
from .config import CONFIG
from .evidence.opinions import OPINIONS, Batch, Opinions, Regressions
from .evidence.views import VIEWS, Core

# The evidence that reads a row's own label, and what the texts say before any answer.
LABEL, SMALL_CLASS, NEAR_LABEL, TEXTS = "label", "label in a small class", "nearness to the label", "texts"
_CORRECTIONS = [f"answers by {view}" for view in VIEWS]
# The most classes for a second round, and for a third. With more, a round costs much and gains little.
_MOST_CLASSES = (200, 20)


class _Fit(NamedTuple):
    """What was learned from the answers of some folds."""

    corrections: Regressions
    opinions: Opinions

    def evidence(self, batch: Batch) -> Evidence:
        return dict(zip(_CORRECTIONS, self.corrections(batch), strict=True)) | self.opinions.evidence(batch)


def _expected(choices: int, *, labelled: bool, aided: bool) -> dict[str, float]:
    """The weights before the answers have spoken."""
    if not aided:
        return {LABEL: CONFIG.label_weight, SMALL_CLASS: CONFIG.small_class_weight, TEXTS: 1}
    # It takes more evidence to single out one class among many.
    scale = np.log2(max(choices, 2)) / 2
    return {
        LABEL: CONFIG.of_label,
        SMALL_CLASS: CONFIG.small_class_weight,
        **dict.fromkeys(_CORRECTIONS, CONFIG.of_corrections * scale),
        **dict.fromkeys(OPINIONS, CONFIG.of_opinions),
        "mean opinion": CONFIG.of_mean_opinion * (1 if labelled else 2),
        "class means": np.log(choices / 2),
    }


class Aided:
    """Learns from the answers of the core's rows.

    Args:
        core: the rows to learn from.
        batch: the same rows.
        unaided: their evidence before any answer.
        allowed: `[rows, K]`, the classes that each row's answer allows.
        fold: each row's fold, or −1 if it has no answer.
        judges: the rows that the weights are fitted on.
        stand_ins: the given labels, and one for each judge that has none.

    Attributes:
        beliefs: each core row's posterior, without its own answer.
    """

    def __init__(
        self,
        core: Core,
        batch: Batch,
        unaided: Evidence,
        allowed: np.ndarray,
        fold: np.ndarray,
        judges: np.ndarray,
        stand_ins: np.ndarray,
    ) -> None:
        self._given, self._allowed = batch.given, allowed
        self._answered = answered = np.flatnonzero(fold >= 0)
        self._stand_ins = stand_ins
        # The last of these holds nothing out, and serves the rows without an answer.
        teaching = [answered[fold[answered] != held_out] for held_out in range(CONFIG.folds + 1)]
        ridges = [core.ridges_from(rows) for rows in teaching]
        plain = of_rows(unaided, answered)
        starts = [self._weigh(plain, np.intersect1d(rows, judges), aided=False) for rows in teaching]

        evidences: list[Evidence] = []
        for rounds_left in reversed(range(1 + sum(allowed.shape[1] <= most for most in _MOST_CLASSES))):
            earlier, evidences, blind = evidences, [], Evidence()
            for held_out, rows in enumerate(teaching):
                start = starts[held_out](unaided, batch.given)
                beliefs = self._weights(earlier[held_out], batch.given) if earlier else start
                corrections = Regressions(core, ridges[held_out], self._with_answers(start, rows) - start)
                self._fit = _Fit(corrections, Opinions(core, self._with_answers(beliefs, rows)))
                # The student is heard last. Through the other rows' beliefs, a row's own answer would come back to it.
                heard = batch._replace(testimony=None) if rounds_left else batch
                evidence, own = unaided | self._fit.evidence(heard), fold[answered] == held_out
                blind = blind or of_rows(evidence, answered)
                for name, values in evidence.items():
                    blind[name][own] = values[answered[own]]
                evidences += [evidence] if rounds_left else []
            self._weights: _Weights = self._weigh(blind, judges)

        self.beliefs = self._weights(evidence, batch.given)
        for held_out, rows in enumerate(teaching[:-1]):
            # The weights are few, but enough to flatter the teacher on the answers that they were fitted to.
            weights, own = self._weigh(blind, np.intersect1d(rows, judges)), fold[answered] == held_out
            self.beliefs[answered[own]] = weights(of_rows(blind, own), batch.given[answered[own]])

    def posterior(self, batch: Batch, unaided: Evidence) -> np.ndarray:
        """Of rows outside the core."""
        return self._weights(unaided | self._fit.evidence(batch), batch.given)

    def _with_answers(self, beliefs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        targets = beliefs.copy()
        targets[rows] = restricted(beliefs[rows], self._allowed[rows], CONFIG.slip)
        return targets

    def _weigh(self, evidence: Evidence, judges: np.ndarray, aided: bool = True) -> "_Weights":
        """The weights that the `judges` give the `evidence` about all answered rows."""
        own = of_rows(evidence, np.searchsorted(self._answered, judges))
        return _Weights(own, self._given[judges], self._stand_ins[judges], self._allowed[judges], aided)


class _Weights:
    """A combiner for the rows that have a label, and one for those that do not. Each is fitted on first use."""

    def __init__(
        self, evidence: Evidence, given: np.ndarray, stand_ins: np.ndarray, allowed: np.ndarray, aided: bool
    ) -> None:
        self._evidence, self._given, self._stand_ins = evidence, given, stand_ins
        self._allowed, self._aided = allowed, aided

    @cached_property
    def _labelled(self) -> Combiner:
        label, lacking = self._evidence[LABEL].copy(), np.flatnonzero(self._given < 0)
        label[lacking, self._stand_ins[lacking]] += 1
        evidence = self._evidence | {LABEL: label}
        return self._combiner(labelled=True).fit_to_answers(evidence, self._stand_ins, self._allowed)

    @cached_property
    def _unlabelled(self) -> Combiner:
        evidence = {name: one for name, one in self._evidence.items() if name not in (LABEL, SMALL_CLASS, NEAR_LABEL)}
        combiner = self._combiner(labelled=False)
        expected, given = combiner.weights, np.full(len(self._given), IGNORE_INDEX)
        combiner.fit_to_answers(evidence, given, self._allowed)
        # Among votes, a row without a label still has the evidence of its sources' silence.
        combiner.weights = expected | combiner.weights
        return combiner

    def _combiner(self, labelled: bool) -> Combiner:
        choices = self._allowed.shape[1]
        return Combiner(_expected(choices, labelled=labelled, aided=self._aided), choices)

    def __call__(self, evidence: Evidence, given: np.ndarray) -> np.ndarray:
        posterior = self._labelled(evidence, given)
        if (lacking := given < 0).any():
            posterior[lacking] = self._unlabelled(of_rows(evidence, lacking), given[lacking])
        return posterior
