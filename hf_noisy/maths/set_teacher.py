"""The teacher of `relabel` for sets of classes: a posterior for each class of each row.

In each view of the texts, a ridge regression predicts a row's classes from the other rows'. A small model turns the
two opinions into the probability z that a class applies, and explains the given labels by z and two rates: how often a
class that applies is missing, and what share of a class's labels is spurious. It needs no answers, but uses any.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from .posterior import Verdicts
from .ridge import Ridge, gram_matrix
from .teacher import BASIS, FAIR_SAMPLE, Embedder, Lesson, choose_basis
from .views import TextViews

# The noise model is fitted to at most this many labels.
_SAMPLE = 200_000
# Its starting point, and the centre of its prior: the weights of the two opinions, of the class's share and of 1, and
# the logits of twice the two rates.
_CENTRE = np.array([2.0, 2.0, 1.0, 0.0, -1.5, -1.5])
_SPREAD = np.array([3.0, 3.0, 1.0, 1.0, 1.0, 1.0])
# A class with this many rows is half known to the regressions.
_FEW_ROWS = 10


def teach_sets(texts: Sequence[str], embed: Embedder, verdicts: Verdicts, drawn: np.ndarray, seed: int = 0) -> Lesson:
    """As `teacher.teach`, but `verdicts` and the posterior have an entry for each class of each row."""
    rng = np.random.default_rng(seed)
    given, truth = (values.reshape(len(texts), -1) for values in (verdicts.given, verdicts.truth))
    answered = (truth >= 0).any(1)
    basis = choose_basis(given[:, 0], rng.permutation(np.flatnonzero(answered))[: BASIS // 2], rng)
    targets = np.where(truth >= 0, truth, given)[basis]
    shares = (targets.sum(0) + 0.5) / (len(basis) + 1)
    views = TextViews(texts, embed, basis)
    fits = [
        Ridge(gram_matrix(vectors), np.arange(len(basis))).fit(targets - shares) for vectors in views.basis_vectors
    ]

    opinions = np.dstack([predictions for predictions, _ in fits])
    rows = rng.permutation(len(basis))[: _SAMPLE // len(shares) + 1]
    model = _NoiseModel(shares, len(basis))
    model.fit(opinions[rows], given[basis[rows]], truth[basis[rows]])
    present = np.empty(given.shape, dtype=np.float32)
    present[basis] = model(opinions, given[basis])
    others = np.setdiff1d(np.arange(len(texts)), basis)
    coefficients = [vectors.T @ weights for vectors, (_, weights) in zip(views.basis_vectors, fits, strict=True)]
    for start in range(0, len(others), BASIS):
        rows = others[start : start + BASIS]
        opinions = np.dstack([vectors @ own for vectors, own in zip(views(rows), coefficients, strict=True)])
        present[rows] = model(opinions, given[rows])

    fair = (drawn == "random") & (truth >= 0).all(1) & (given >= 0).all(1)
    # After a bare "no" the true classes are unknown, and the other answers are no longer a fair sample.
    usable = fair.sum() >= FAIR_SAMPLE and fair.sum() == (drawn == "random").sum()
    given_right, teacher_right = ((guesses == truth)[fair] for guesses in (given, present > 0.5))
    accuracies = (float(given_right.mean()), float(teacher_right.mean())) if usable else None
    flat = np.where(truth >= 0, truth, present).astype(np.float32).ravel()
    return Lesson(np.column_stack([1 - flat, flat]), False, False, accuracies, student_weight=0.5)


class _NoiseModel:
    """From the regressions' `opinions`, `[rows, K, 2]`, and the given labels to the probability of each class."""

    def __init__(self, shares: np.ndarray, rows: int) -> None:
        self.shares, self.parameters = shares, _CENTRE
        # The regressions know little of a rare class, and so cannot rule it out.
        self.floor = shares * _FEW_ROWS / (shares * rows + _FEW_ROWS)

    def _joint(self, opinions: np.ndarray, given: np.ndarray) -> np.ndarray:
        """The probability of each given label together with its class being absent, and with it being present."""
        parameters, shares = self.parameters, self.shares
        scaled = opinions @ parameters[:2] / np.sqrt(shares * (1 - shares))
        applies = expit(scaled + parameters[2] * logit(shares) + parameters[3]).clip(min=self.floor)
        missing, spurious = expit(parameters[4:]) / 2
        added = (spurious * shares / (1 - shares)).clip(max=0.25)
        if_absent = np.select([given == 1, given == 0], [added, 1 - added], 1)
        if_present = np.select([given == 1, given == 0], [1 - missing, missing], 1)
        return np.stack([(1 - applies) * if_absent, applies * if_present]) + 1e-12

    def __call__(self, opinions: np.ndarray, given: np.ndarray) -> np.ndarray:
        absent, present = self._joint(opinions, given)
        return present / (absent + present)

    def fit(self, opinions: np.ndarray, given: np.ndarray, truth: np.ndarray) -> None:
        possible = np.stack([truth != 1, truth != 0])

        def loss(standardised: np.ndarray) -> float:
            self.parameters = _CENTRE + _SPREAD * standardised
            return standardised @ standardised / 2 - np.log((self._joint(opinions, given) * possible).sum(0)).sum()

        self.parameters = _CENTRE + _SPREAD * minimize(loss, np.zeros(len(_CENTRE)), method="L-BFGS-B").x
