"""What the other rows' classes say about a row's class."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..combine import Evidence
from ..config import CONFIG
from .ridge import Ridge
from .views import VIEWS, Core

OPINIONS = (*VIEWS, "nearest rows")


class Batch(NamedTuple):
    """Rows to be judged: their vectors in each view, their weights on the nearest basis rows, and their labels.

    `log_prior` is what their votes say, and `testimony` the log-probabilities of a student that has not seen them.
    """

    vectors: list[Any]
    neighbours: Any
    given: np.ndarray
    log_prior: np.ndarray | None
    is_core: bool = False
    testimony: np.ndarray | None = None


class Regressions:
    """A ridge regression in each view. It predicts a row of the core as if it had never seen it."""

    def __init__(self, core: Core, ridges: list[Ridge], targets: np.ndarray) -> None:
        self._core = core
        self._of_core, self._weights = zip(*(ridge.fit(targets) for ridge in ridges), strict=True)

    @cached_property
    def _coefficients(self) -> list[np.ndarray]:
        return [self._core.coefficients(view, weights) for view, weights in enumerate(self._weights)]

    def __call__(self, batch: Batch) -> list[np.ndarray]:
        if batch.is_core:
            return list(self._of_core)
        return [vectors @ by for vectors, by in zip(batch.vectors, self._coefficients, strict=True)]


class Opinions:
    """Four opinions of a row's class, learned from the core's soft `targets`. A row of zeros teaches nothing."""

    def __init__(self, core: Core, targets: np.ndarray) -> None:
        self._targets, self._known = targets, np.asarray(targets.any(1, keepdims=True), dtype=np.float32)
        self.shares = (targets.sum(0) + 1e-3) / (self._known.sum() + 1e-3 * targets.shape[1])
        self._regressions = Regressions(core, core.ridges_from(np.flatnonzero(self._known)), targets - self.shares)
        self._sums = core.vectors[1].T @ targets

    def evidence(self, batch: Batch) -> Evidence:
        """All of them by name, and the student's."""
        probabilities = self.probabilities(batch)
        found = {name: one - self.shares for name, one in zip(OPINIONS, probabilities, strict=True)}
        found |= {"mean opinion": log_mean(probabilities), "class means": self.cosines(batch)}
        return found if batch.testimony is None else found | {"student": batch.testimony}

    def probabilities(self, batch: Batch) -> list[np.ndarray]:
        """Rough ones, which may be negative: a regression's in each view, and the mean of the nearest rows."""
        regressions = [predictions + self.shares for predictions in self._regressions(batch)]
        basis = slice(batch.neighbours.shape[1])
        # The regressions speak for the neighbours that have no target.
        unknown = 1 - batch.neighbours @ self._known[basis]
        return [*regressions, batch.neighbours @ self._targets[basis] + unknown * sum(regressions) / 2]

    def cosines(self, batch: Batch) -> np.ndarray:
        """With each class's mean embedding. This is the best opinion where there are many small classes."""
        products, squares = batch.vectors[1] @ self._sums, (self._sums**2).sum(0)
        if batch.is_core:
            products, squares = products - self._targets, squares + self._targets * (self._targets - 2 * products)
        return products / np.sqrt(np.maximum(squares, 0.1))


def log_mean(probabilities: list[np.ndarray]) -> np.ndarray:
    """The logarithm of the mean of rough `probabilities`, none of which may rule a class out."""
    floor = CONFIG.floor / probabilities[0].shape[1]
    return np.log(sum(np.maximum(one, floor) for one in probabilities) / len(probabilities))
