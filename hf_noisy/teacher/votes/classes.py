"""The teacher for one class a row, on which several sources vote."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax

from ..aided import TEXTS, Aided
from ..answers import AllowedClasses
from ..combine import Evidence
from ..config import CONFIG
from ..evidence.opinions import Batch
from ..evidence.views import Core
from ..judges import Judges
from .calibration import source_corrections
from .consensus import Consensus
from .described import DescribedTeacher
from .stored import WithVotes


class VoteTeacher(WithVotes, DescribedTeacher):
    """Its `labels` are the majority's, which is what a reviewer says yes or no to."""

    kind = "class_votes"

    @cached_property
    def _consensus(self) -> Consensus:
        return Consensus(self.votes, self.views, self._batches)

    def _before_answers(self) -> Consensus:
        return self._consensus

    def _suspicion(self, rows: np.ndarray) -> np.ndarray:
        self.log_prior = self._consensus.by_votes
        return super()._suspicion(rows)

    def _teach(self, answers: AllowedClasses, judges: Judges) -> np.ndarray:
        consensus, own = self._consensus, answers.without_copies(self.starts)
        self.log_prior = consensus.by_votes
        # Descriptions are weighed against the votes as they were before any answer.
        _ = self._unaided
        if len(own):
            scores, folds = np.log(consensus.beliefs[own.rows] + 1e-6), self.keys[own.rows] % CONFIG.folds
            self.log_prior = consensus.by_votes + source_corrections(
                self.votes, consensus.source_weights, scores, own.rows, own.allowed, folds
            )
        return super()._teach(answers, judges)

    def _learn(self, core: Core, batch: Batch, scores: np.ndarray, answers: AllowedClasses, judges: Judges) -> Any:
        aided, order = super()._learn(core, batch, scores, answers, judges), np.argsort(core.rows)
        judged = answers.take(np.isin(answers.rows, judges.rows) & (not judges.anchors), self.starts)
        places = order[np.searchsorted(core.rows, judged.rows, sorter=order)]
        return _Blend(aided, self._unaided.posterior(batch, scores), places, judged.allowed)

    def _predict(
        self, texts: Sequence[str], vectors: np.ndarray, labels: np.ndarray, log_prior: np.ndarray | None = None
    ) -> np.ndarray:
        """A new row's label counts for as much as the majority's did on the teacher's own rows."""
        seen = np.full((self.choices + 1, self.choices), 1 / self.choices, dtype=np.float32)
        np.add.at(seen, self.labels[self.labels >= 0], self.lesson.posterior[self.labels >= 0])
        seen[:-1] /= seen[:-1].sum(0)
        return super()._predict(texts, vectors, labels, np.log(seen[np.where(labels >= 0, labels, -1)]))


class _Blend:
    """What the answers teach, mixed with the consensus. A good crowd knows more than a hundred answers can add."""

    def __init__(self, aided: Aided, consensus: np.ndarray, judges: np.ndarray, allowed: np.ndarray) -> None:
        old, new = ((beliefs[judges] * (allowed + CONFIG.slip)).sum(1) for beliefs in (consensus, aided.beliefs))
        shares = np.linspace(0, 1, 21, dtype=np.float32)
        self._share = shares @ softmax(np.log(old + shares[:, None] * (new - old)).sum(1))
        self._aided, self.beliefs = aided, consensus + self._share * (aided.beliefs - consensus)

    def posterior(self, batch: Batch, unaided: Evidence) -> np.ndarray:
        consensus = softmax(batch.log_prior + unaided[TEXTS], axis=1)
        return consensus + self._share * (self._aided.posterior(batch, unaided) - consensus)
