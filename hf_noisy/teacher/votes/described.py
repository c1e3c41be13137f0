"""Class descriptions as one more source, which counts only as far as the labels or the answers bear it out."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from ..answers import AllowedClasses
from ..config import CONFIG
from ..evidence.opinions import Batch
from ..judges import Judges
from ..outputs.classes import ClassTeacher
from .calibration import fit_offsets
from .consensus import Batches


class DescribedTeacher(ClassTeacher):
    """`descriptions` are their `[K, d]` embeddings."""

    kind = "described_classes"

    def __init__(self, *arguments: Any, descriptions: np.ndarray | None = None, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.descriptions = None if descriptions is None else descriptions.astype(np.float32)

    @cached_property
    def _unaided(self) -> Any:
        known = self._before_answers()
        return known if self.descriptions is None else _Described(known, self.descriptions, self._batches)

    def _teach(self, answers: AllowedClasses, judges: Judges) -> np.ndarray:
        if self.descriptions is not None:
            # A sheet of only wrong labels would bear out whatever differs from them.
            self._unaided.learn(answers.take(np.isin(answers.rows, judges.rows) & (not judges.anchors), self.starts))
        return super()._teach(answers, judges)

    def _extra_arrays(self) -> dict[str, np.ndarray]:
        return super()._extra_arrays() | ({} if self.descriptions is None else {"descriptions": self.descriptions})


class _Described:
    """What is `known` without answers, and each text's likeness to the descriptions.

    The likeness gets the weight with which it predicts the labels, beyond what the other rows already do.
    """

    def __init__(self, known: Any, descriptions: np.ndarray, batches: Batches) -> None:
        self._known, self.label_evidence, self.posterior = known, known.label_evidence, known.posterior
        self._descriptions = normalize(descriptions - descriptions.mean(0)).T
        parts = []
        for rows, batch in batches():
            scores = known.text_scores(batch)
            if batch.is_core:
                self._descriptions /= max((batch.vectors[1] @ self._descriptions).std(), 1e-6)
                features = np.column_stack([self._likeness(batch).ravel(), scores.ravel()])
                by_labels, spreads = known.posterior(batch, np.zeros_like(scores)), np.ones(2)
                self.weight = self._by_labels = max(fit_offsets(scores, features, spreads, by_labels)[0], 0)
            parts.append((rows, np.log(known.posterior(batch, scores) + 1e-6), self._likeness(batch)))
        rows, scores, likeness = map(np.concatenate, zip(*parts, strict=True))
        self._scores, self._of_rows = scores[np.argsort(rows)], likeness[np.argsort(rows)]

    def learn(self, answers: AllowedClasses) -> None:
        self.weight = self._by_labels
        if len(answers):
            likeness = self._of_rows[answers.rows]
            scores = self._scores[answers.rows] + self.weight * likeness
            features, spreads = np.column_stack([likeness.ravel(), scores.ravel()]), np.full(2, CONFIG.least_doubt)
            self.weight = max(self.weight + fit_offsets(scores, features, spreads, answers.allowed)[0], 0)

    def text_scores(self, batch: Batch) -> np.ndarray:
        return self._known.text_scores(batch) + np.float32(self.weight) * self._likeness(batch)

    def _likeness(self, batch: Batch) -> np.ndarray:
        return batch.vectors[1] @ self._descriptions
