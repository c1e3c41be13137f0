"""Learning from a few reviewed rows what is wrong with all the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..constants import IGNORE_INDEX
from ..errors import InputError
from ..modeling.fitted_head import cross_entropy
from ..modeling.rows import as_dataset
from ..modeling.sampling import Draw, RowPreparer, without_marks
from .classification import ClassificationTrainer
from .config import ClassifierConfig


@dataclass
class RelabelConfig(ClassifierConfig):
    """Arguments of `RelabelTrainer`."""


def _always_labelled(row: dict[str, Any], draw: Draw) -> dict[str, Any]:
    """A row counts even if its one label is missing. Targets are looked up by `row_id`."""
    column = "labels" if "labels" in row else "label"
    return {**without_marks(row, draw), column: row[column] if np.ndim(row[column]) else 0}


class RelabelTrainer(ClassificationTrainer):
    """Trains on soft targets: for each label, the probability of each class being the true one.

    Without `soft_targets`, it builds a teacher, which turns reviewed rows into such targets. That costs one forward
    pass and a few seconds. Rows without a class are then trained on too, and `score_labels()` returns the teacher's
    posterior, whose `p_wrong` is a probability if `lesson.calibrated`.

    The teacher's answers are columns of `train_dataset`, in any mix:

    - `is_correct`: yes, no or missing;
    - `corrected_label`: the true class, which alone means "no";
    - `drawn`: `random` on rows that were drawn at random. Without it, the trainer tests whether the answered rows look
      like a random sample. If they do not, it trusts the given labels more, and gains less.

    For tags and for sets of classes, `corrected_label` is a list, and the teacher also works without any answer.

    Args:
        soft_targets: `[rows, K]` for one class per row. For tags it has a line for each tagged word, and for sets of
            classes a line of two values, absent and present, for each class of each labelled row. A row whose
            lines are all zero is not trained on.
        trusted_dataset: further rows whose `label` is right. Only the teacher sees them.

    All other arguments are `Trainer`'s, and `peft_config`.
    """

    config_class = RelabelConfig
    method = "relabel"
    # Its own `seen_beliefs` decides what the teacher counts for.
    scores_with_teacher = False

    def __init__(self, *args: Any, trusted_dataset: Any = None, soft_targets: Any = None, **kwargs: Any) -> None:
        self.soft_targets = None if soft_targets is None else np.asarray(soft_targets, dtype=np.float32)
        self.trusted_dataset = as_dataset(trusted_dataset, "trusted_dataset")
        super().__init__(*args, **kwargs)

    def _learns_from_marks(self, dataset: Any) -> bool:
        return True

    def _read_labels(self) -> None:
        super()._read_labels()
        self._require_rows("RelabelTrainer")
        self.trusted_dataset = self._prepare_dataset(self.trusted_dataset, "trusted_dataset")
        if self.soft_targets is not None:
            self._check_targets(self.soft_targets)
        elif not (self.task.unaided or self._answered().any() or self.trusted_dataset):
            raise InputError(
                "The relabel method learns from reviewed rows, and there are none. Give train_dataset an "
                "`is_correct` or `corrected_label` column, pass reviewed=, or use another method."
            )

    def set_targets(self, targets: Any) -> None:
        """Replace `soft_targets`. A head that was fitted to the old ones stays, and is judged by the new."""
        self.soft_targets = np.asarray(targets, dtype=np.float32)
        if self.start is not None:
            self.start = self.start._replace(targets=self._targets_of(self.start.rows))

    def _check_targets(self, targets: np.ndarray) -> None:
        if targets.shape != (shape := (len(self.labels), self.encoding.num_choices)):
            raise InputError(f"soft_targets has the shape {targets.shape}, but train_dataset needs {shape}.")
        if not ((targets >= 0).all() and np.allclose(targets.sum(1)[targets.any(1)], 1, atol=0.021)):
            raise InputError("Each line of soft_targets must hold probabilities that sum to 1.")

    @property
    def follows_teacher(self) -> bool:
        """False if the teacher is clearly worse than the given labels on the random sample, so that they stand."""
        return self.lesson.followed

    def _label_targets(self, chosen: Any) -> np.ndarray:
        return (self.lesson.targets if self.soft_targets is None else self.soft_targets)[chosen]

    def train(self, *args: Any, **kwargs: Any) -> Any:
        self._targets = torch.from_numpy(self._label_targets(slice(None))).to(self.args.device)
        return super().train(*args, **kwargs)

    def _phases(self) -> list[np.ndarray]:
        weights = np.ones(len(self.labels)) if self.soft_targets is None else self.soft_targets.sum(1)
        return [np.setdiff1d(self._rows_with(weights > 0), self._dropped_rows())]

    def _row_preparer(self) -> RowPreparer:
        return _always_labelled

    def _training_loss(self, model: nn.Module, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        logits = model(**self._model_inputs(batch)).logits
        self._record(batch, logits)
        targets = self._targets[self._label_indexes(batch)]
        targets = targets if self.class_weights is None else targets * self.class_weights
        return cross_entropy(self.encoding.choices(logits), targets) * (batch["labels"] != IGNORE_INDEX), logits

    def _weighted(self, losses: Tensor, labels: Tensor) -> Tensor:
        """The class weights are in the targets already."""
        return losses

    def seen_beliefs(self) -> tuple[np.ndarray, np.ndarray]:
        if self.soft_targets is not None:
            return super().seen_beliefs()
        beliefs, weight = self.lesson.posterior, self.lesson.student_weight
        if weight:
            beliefs = (1 - weight) * beliefs + weight * super().seen_beliefs()[0]
        return beliefs, np.full(len(self.labels), np.nan)
