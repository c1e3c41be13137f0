"""From named pieces of evidence to a posterior over each row's class.

A piece of evidence is `[rows, K]`, and has not seen the label or the answer that it is judged by. Each gets the weight
with which all together predict those best, so one that does not help gets none.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from .answers import restricted
from .config import CONFIG
from .fitting import maximise

Evidence = dict[str, np.ndarray]
# With many classes, only this many pairs of them, the most confused, get a weight of their own.
_CONFUSIONS = 1000


class Combiner:
    """softmax(Σ weight × evidence + a bias for each class + one for each pair of a given label and a class).

    Args:
        expected: by name, the centre of each weight's prior. Evidence that it does not name starts at 0.
        choices: the number of classes.
        freedom: widens the priors.
    """

    def __init__(self, expected: Mapping[str, float], choices: int, freedom: float = 1) -> None:
        self.weights, self.bias, self._freedom = dict(expected), np.zeros(choices, dtype=np.float32), freedom
        # The last row is for a missing label.
        self.confusion = sparse.csr_array((choices + 1, choices), dtype=np.float32)

    def __call__(self, evidence: Evidence, given: np.ndarray) -> np.ndarray:
        scores = self.confusion[np.where(given >= 0, given, -1)].toarray() + self.bias
        for name, values in evidence.items():
            scores += np.float32(self.weights.get(name, 0)) * values
        return softmax(scores, axis=1)

    def fit_to_answers(self, evidence: Evidence, given: np.ndarray, allowed: np.ndarray) -> Self:
        """Maximise the probability of the classes that each answer allows."""
        if len(given):
            self._fit(evidence, allowed + np.float32(CONFIG.slip), self._confusions(evidence, given, allowed))
        return self

    def fit_to_labels(self, evidence: Evidence, exact: np.ndarray, by_chance: np.ndarray) -> float:
        """Maximise the probability of labels of which a share are slips, and return that share.

        `exact` and `by_chance` are `[rows, K]`: each label's likelihood under each class, without a slip and with one.
        """
        return self._fit(evidence, exact, (np.zeros(0, dtype=int),) * 3, by_chance - exact)

    def _fit(
        self,
        evidence: Evidence,
        likelihoods: np.ndarray,
        confusions: tuple[np.ndarray, ...],
        by_slip: np.ndarray | None = None,
    ) -> float:
        choices, (pairs, places, pair_of_place) = len(self.bias), confusions
        flat = np.stack([values.ravel() for values in evidence.values()], dtype=np.float32)
        sizes = [len(evidence), choices, len(pairs), 1]
        centre = np.pad([float(self.weights.get(name, 0)) for name in evidence], (0, sum(sizes[1:])))
        spread = np.maximum(CONFIG.doubt * abs(centre), CONFIG.least_doubt) * self._freedom

        def split(parameters: np.ndarray) -> list[np.ndarray]:
            return np.split(parameters.astype(np.float32), np.cumsum(sizes)[:-1])

        def log_likelihood(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            weights, bias, confusion, slip_odds = split(parameters)
            scores, rate = weights @ flat, expit(slip_odds)
            scores[places] += confusion[pair_of_place]
            prior = softmax(scores.reshape(-1, choices) + bias, axis=1)
            joint = prior * (likelihoods if by_slip is None else likelihoods + rate * by_slip)
            total = joint.sum(1, keepdims=True) + np.float32(1e-30)
            pull = joint / total - prior
            on_pairs = np.bincount(pair_of_place, pull.ravel()[places], len(pairs))
            on_rate = rate * (1 - rate) * (0 if by_slip is None else (prior * by_slip / total).sum())
            gradient = np.concatenate([flat @ pull.ravel(), pull.sum(0), on_pairs, on_rate])
            return np.log(total).sum(dtype=float), gradient

        weights, self.bias, confusion, slip_odds = split(maximise(log_likelihood, centre, spread))
        self.weights = dict(zip(evidence, weights.tolist(), strict=True))
        self.confusion = sparse.csr_array((confusion, np.divmod(pairs, choices)), shape=self.confusion.shape)
        return float(expit(slip_odds[0]))

    def _confusions(self, evidence: Evidence, given: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, ...]:
        """The pairs that the answers pull at most; where they apply in flat `[rows, K]`; and which one does."""
        choices, prior = len(self.bias), self(evidence, given)
        labelled = np.flatnonzero(np.repeat(given >= 0, choices))
        entries = (given[:, None].astype(int) * choices + np.arange(choices)).ravel()[labelled]
        pull = np.abs(np.bincount(entries, (prior - restricted(prior, allowed, CONFIG.slip)).ravel()[labelled]))
        pairs = np.flatnonzero(pull)
        pairs = np.sort(pairs[np.argsort(-pull[pairs], kind="stable")[:_CONFUSIONS]])
        applies = np.isin(entries, pairs)
        return pairs, labelled[applies], np.searchsorted(pairs, entries[applies])


def of_rows(evidence: Evidence, rows: np.ndarray) -> Evidence:
    return {name: values[rows] for name, values in evidence.items()}
