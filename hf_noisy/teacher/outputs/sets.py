"""The teacher for sets of classes: a posterior for each class of each row.

In each view of the texts, a ridge regression predicts a row's classes from the other rows'. A small model turns the
two opinions into the probability z that a class applies, and explains the given labels by z and two rates: how often a
class that applies is missing, and what share of a class's labels is spurious. It needs no answers, but uses any.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ...constants import IGNORE_INDEX
from ..answers import AllowedClasses
from ..base import Teacher
from ..config import VOTES
from ..evidence.views import TextViews
from ..fitting import maximise
from ..judges import Judges

# The noise model is fitted to at most this many labels.
_SAMPLE = 200_000
# Its starting point, and the centre of its prior: the weights of the two opinions, of the class's share and of 1, and
# the logits of twice the two rates.
_CENTRE = np.array([2.0, 2.0, 1.0, 0.0, -1.5, -1.5])
_SPREAD = np.array([3.0, 3.0, 1.0, 1.0, 1.0, 1.0])


class SetTeacher(Teacher):
    """A row has a label for each class: 1 if it applies, and 0 if not."""

    kind = "sets"
    student_weight = 0.5

    @property
    def choices(self) -> int:
        return 2

    @cached_property
    def views(self) -> TextViews:
        return TextViews(self.texts, self.vectors, self.labels[self.starts[:-1]] >= 0, self.keys)

    def _sizes(self, texts: Sequence[str]) -> tuple[np.ndarray, int]:
        return np.full(len(texts), len(self.classes)), len(texts)

    def _teach(self, answers: AllowedClasses, judges: Judges) -> np.ndarray:
        given = self.labels.reshape(len(self.texts), -1)
        truth = np.full_like(given, IGNORE_INDEX)
        truth[answers.rows] = answers.truth.reshape(-1, len(self.classes))
        core = self.views.core(answers.without_copies(self.starts).rows)
        targets = np.where(truth[core.rows] >= 0, truth[core.rows], given[core.rows])
        known = (targets >= 0).all(1)
        shares = (targets[known].sum(0) + 0.5) / (known.sum() + 1)
        ridges = core.ridges_from(np.flatnonzero(known))
        fits = [ridge.fit(targets - shares) for ridge in ridges]
        self._coefficients = [core.coefficients(view, weights) for view, (_, weights) in enumerate(fits)]

        opinions = np.dstack([predictions for predictions, _ in fits])
        sample = np.lexsort((self.keys[core.rows], ~known))[: _SAMPLE // len(shares) + 1]
        self._model = _NoiseModel(shares, known.sum())
        self._model.fit(opinions[sample], given[core.rows[sample]], truth[core.rows[sample]])
        present = np.empty(given.shape, dtype=np.float32)
        for rows, vectors in self.views.beyond_basis():
            present[rows] = self._present(vectors, given[rows])
        present[core.rows] = self._model(opinions, given[core.rows])
        return both_choices(present)

    def _hits(self, guesses: np.ndarray, beliefs: np.ndarray, answers: AllowedClasses) -> np.ndarray | None:
        """After a bare "no" the true classes are unknown, and the other answers are no longer a random sample."""
        if (answers.truth < 0).any():
            return None
        found, truth = (values.reshape(len(answers), -1) for values in (guesses, answers.truth))
        return np.column_stack([(found * truth).sum(1), (found + truth).sum(1) / 2])

    def _predict(self, texts: Sequence[str], vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
        given = labels.reshape(len(texts), -1)
        chunks = [self._present(views, given[rows]) for rows, views in self.views.of_new(texts, vectors)]
        return both_choices(np.concatenate(chunks))

    def _present(self, vectors: list[Any], given: np.ndarray) -> np.ndarray:
        return self._model(np.dstack([own @ by for own, by in zip(vectors, self._coefficients, strict=True)]), given)


def both_choices(present: np.ndarray) -> np.ndarray:
    return np.stack([1 - present.ravel(), present.ravel()], axis=1, dtype=np.float32)


class _NoiseModel:
    """From the regressions' `opinions`, `[rows, K, 2]`, and the given labels to the probability of each class."""

    def __init__(self, shares: np.ndarray, rows: int) -> None:
        self.shares, self.parameters = shares, _CENTRE
        # The regressions know little of a rare class, and so cannot rule it out.
        self.floor = shares * VOTES.few_votes / (shares * rows + VOTES.few_votes)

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

        def log_likelihood(parameters: np.ndarray) -> float:
            self.parameters = parameters
            return np.log((self._joint(opinions, given) * possible).sum(0)).sum()

        self.parameters = maximise(log_likelihood, _CENTRE, _SPREAD, has_gradient=False)
