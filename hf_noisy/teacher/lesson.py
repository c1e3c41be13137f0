"""What a teacher concluded."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..labels.sample import Comparison
from .answers import restricted
from .config import CONFIG


@dataclass(frozen=True)
class Lesson:
    """The result of one update.

    Attributes:
        posterior: `[labels, choices]`, with every answer applied. `p_wrong` is 1 minus that of the given label.
        calibrated: whether a random sample stands behind the posterior, so that its values are probabilities.
        one_sided: whether the answers did not look like a random sample, and were used with caution.
        comparison: the given labels against `cross_fitted` on the random sample, if there is one. The scores are
            accuracy for classes, span F1 for tags and micro F1 for sets of classes.
        student_weight: the share that the student's own beliefs should have in ranking the labels.
        cross_fitted: the posterior of each answered label without its row's answer, in the order of the answers.
        unanswered: the given labels, with −100 in place of those that an answer has settled or ruled out.
        passed: the kinds of draw that passed for random, as `Sample` has them.
        random_rows: the rows of those draws.
    """

    posterior: np.ndarray
    calibrated: bool
    one_sided: bool
    comparison: Comparison | None
    student_weight: float = 0.0
    cross_fitted: np.ndarray = field(kw_only=True)
    unanswered: np.ndarray = field(kw_only=True)
    passed: tuple[str, ...] = field(kw_only=True, default=())
    random_rows: np.ndarray = field(kw_only=True, default_factory=lambda: np.zeros(0, dtype=int))

    @property
    def followed(self) -> bool:
        """False if the teacher is clearly worse than the given labels on the random sample."""
        return not (self.comparison and self.comparison.clearly_worse)

    @cached_property
    def targets(self) -> np.ndarray:
        """Soft targets for the student, `[labels, choices]`. Unless the teacher is `followed`, given labels stand."""
        allowed = np.ones(1, dtype=bool)
        if not self.followed:
            given = self.unanswered[:, None]
            allowed = (given < 0) | (given == np.arange(self.posterior.shape[1]))
        return restricted(self.posterior**CONFIG.sharpness, allowed)
