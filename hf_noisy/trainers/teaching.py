"""The teacher of `audit`, on a trainer's own rows and encoder."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor
from transformers import PreTrainedModel

from ..cells import as_name
from ..constants import IGNORE_INDEX
from ..modeling.encodings.base import token_encodings
from ..modeling.rows import column_names, read_column
from ..modeling.wrapper import stock_model
from ..teacher import AllowedClasses, Lesson
from .long_texts import LongTextTrainer

# The vectors of more texts or words than this would take gigabytes, and one epoch over them teaches a model enough.
_MOST_VECTORS = 200_000


def with_testimony(posterior: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """The `posterior`, moved by how a model's `beliefs` about each label depart from its average ones.

    So a model that has learned only how common the classes are changes nothing. It has seen the same texts as the
    teacher, and counts half.
    """
    joined = (posterior + 1e-12) * np.sqrt((beliefs + 1e-12) / (beliefs.mean(0) + 1e-12))
    return joined / joined.sum(1, keepdims=True)


class TeachingTrainer(LongTextTrainer):
    """Joins what the model saw in training with the teacher's posterior, which needs no training to rank labels.

    Attributes:
        corrections: the true class of each label that has a `corrected_label`, flat as `labels` are.
        trusted_dataset: further rows whose labels are right. Only the teacher sees them.
        scores_with_teacher: whether `score_labels()` asks the teacher. That costs a forward pass before training.
    """

    corrections: np.ndarray
    trusted_dataset: Any = None
    scores_with_teacher = True

    def _can_be_taught(self) -> bool:
        """Whether there are texts to read, and a pretrained encoder to embed them."""
        if not (len(self.labels) and self.task.has_teacher):
            return False
        names, by_word = column_names(self.train_dataset), self.encoding.by_word
        return (
            isinstance(stock_model(self.model.model), PreTrainedModel)
            and ("source_row" if by_word else "input_ids") in names
            and len(self.labels if by_word else self.train_dataset) <= _MOST_VECTORS
        )

    def train(self, *args: Any, **kwargs: Any) -> Any:
        if self.scores_with_teacher and self._can_be_taught():
            # A trained encoder's vectors give each row's label away, so that no label would look wrong.
            _ = self._vectors
        return super().train(*args, **kwargs)

    @cached_property
    def _vectors(self) -> np.ndarray:
        """Of the training rows and then the trusted ones, or of their tagged words."""

        def encodings(inputs: dict[str, Any], labels: Tensor) -> Tensor:
            states = token_encodings(self.model.model(**inputs, output_hidden_states=True)).float()
            return self.encoding.embeddings(states, inputs.get("attention_mask"))

        parts = [rows for rows in (self.train_dataset, self.trusted_dataset) if rows is not None]
        return np.concatenate([self._apply(encodings, rows, None) for rows in parts], dtype=np.float16)

    @cached_property
    def lesson(self) -> Lesson:
        """The teacher's conclusions about the training labels. They are worked out on first use."""
        rows, encoding, vectors = self.train_dataset, self.encoding, self._vectors
        texts = encoding.texts(rows, self.processing_class)
        drawn = [as_name(value).lower() for value in read_column(rows, "drawn")]
        labels, marks, corrections = self.labels, self.marks, self.corrections
        if trusted := self.trusted_dataset:
            truth = encoding.read_labels(trusted, "trusted_dataset").ids
            labels, marks = (np.append(values, np.full(len(truth), IGNORE_INDEX)) for values in (labels, marks))
            texts, drawn = texts + encoding.texts(trusted, self.processing_class), drawn + [""] * len(trusted)
            corrections = np.append(corrections, truth)
        # A row without a set of classes has no text here, and no labels.
        kept = [row for row, text in enumerate(texts) if text is not None]
        if len(kept) < len(texts):
            texts, drawn, vectors = [texts[row] for row in kept], [drawn[row] for row in kept], vectors[kept]
        teacher = self.task.taught().teacher().prepare(texts, vectors, labels, encoding.classes, seed=self.args.seed)
        answers = AllowedClasses.from_marks(labels, teacher.starts, marks, corrections, drawn, teacher.choices)
        lesson, count = teacher.update(answers), len(self.labels)
        return replace(lesson, posterior=lesson.posterior[:count], unanswered=lesson.unanswered[:count])

    def seen_beliefs(self) -> tuple[np.ndarray, np.ndarray]:
        if not (self.scores_with_teacher and self._can_be_taught()):
            return super().seen_beliefs()
        beliefs, quality = self.mean_beliefs()
        return with_testimony(self.lesson.posterior, beliefs), quality
