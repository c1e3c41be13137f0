"""Learning from a few reviewed rows what is wrong with all the others."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..cells import as_name
from ..errors import InputError
from ..maths.posterior import Verdicts, restricted
from ..maths.teacher import Lesson, teach
from ..modeling.configs import RelabelConfig
from ..modeling.rows import as_dataset, column_names, read_column
from ..modeling.sampling import Draw
from ..options import IGNORE_INDEX, NOT_CHECKED, RIGHT, WRONG
from .classification import ClassificationTrainer

# A short fine-tuning underfits soft targets, so they are the posterior raised to this power.
_SHARPNESS = 2
# On a hundred rows, a teacher that is as good as the labels often trails them by this much.
_CHANCE_GAP = 0.03


class RelabelTrainer(ClassificationTrainer):
    """A teacher turns reviewed rows into a posterior over every row's true class, and the model learns from that.

    The teacher is a set of linear models on n-grams and on the untrained model's embeddings, so it costs one forward
    pass and a few seconds. Rows without a label are given a posterior too, and are trained on. `score_labels` returns
    the posterior; its `p_wrong` is a probability if `lesson.calibrated`.

    Answers are columns of `train_dataset`, in any mix:

    - `is_correct`: yes, no or missing;
    - `corrected_label`: the true class, which alone means "no";
    - `drawn`: `random` on rows that were drawn at random. Without it, the trainer tests whether the answered rows look
      like a random sample. If they do not, it trusts the given labels more, and gains less.

    Args:
        trusted_dataset: further rows whose `label` is right. Only the teacher sees them.

    All other arguments are `Trainer`'s, and `peft_config`.
    """

    config_class = RelabelConfig

    def __init__(self, *args: Any, trusted_dataset: Any = None, **kwargs: Any) -> None:
        self.trusted_dataset = as_dataset(trusted_dataset, "trusted_dataset")
        super().__init__(*args, **kwargs)

    def _read_labels(self) -> None:
        super()._read_labels()
        self._require_rows("RelabelTrainer")
        self.trusted_dataset = self._prepare_dataset(self.trusted_dataset, "trusted_dataset")
        self.corrections = np.full(len(self.labels), IGNORE_INDEX)
        if "corrected_label" in column_names(self.train_dataset):
            self.corrections = self.task.label_ids(self.train_dataset, "corrected_label", "train_dataset")
        corrected = (self.corrections >= 0) & (self.labels >= 0)
        implied = np.where(self.corrections == self.labels, RIGHT, WRONG)
        if (clashes := np.flatnonzero(corrected & (self.marks != NOT_CHECKED) & (self.marks != implied))).size:
            raise InputError(f"train_dataset, row {clashes[0]}: is_correct and corrected_label contradict each other.")
        self.marks = np.where(corrected, implied, self.marks)
        if not (self._verdicts().answered.any() or self.trusted_dataset):
            raise InputError(
                "The relabel method learns from reviewed rows, and there are none. Give it a filled sheet with "
                "--reviewed, or an `is_correct` or `corrected_label` column, or use another method."
            )

    def _verdicts(self) -> Verdicts:
        return Verdicts(self.labels, self.marks, self.corrections)

    @cached_property
    def lesson(self) -> Lesson:
        """The teacher's conclusions. They are worked out on first use, and at the latest when training starts."""
        rows, verdicts, count = self.train_dataset, self._verdicts(), len(self.labels)
        drawn = read_column(rows, "drawn") if "drawn" in column_names(rows) else [""] * count
        texts = self.task.texts(rows, self.processing_class)
        if trusted := self.trusted_dataset:
            truth = self.task.label_ids(trusted, self.task.label_column(trusted) or "label", "trusted_dataset")
            nothing = np.full(len(truth), IGNORE_INDEX)
            verdicts = Verdicts(*map(np.concatenate, zip(verdicts, (nothing, nothing, truth), strict=True)))
            texts, drawn = texts + self.task.texts(trusted, self.processing_class), drawn + [""] * len(truth)
            rows = torch.utils.data.ConcatDataset([rows, trusted])
        how = np.array([as_name(value).lower() for value in drawn], dtype=object)
        lesson = teach(
            texts, lambda ids: self._embed(rows, ids), verdicts, how, len(self.task.classes), self.args.seed
        )
        return replace(lesson, posterior=lesson.posterior[:count])

    @property
    def follows_teacher(self) -> bool:
        """False if, on the fair sample, the teacher's cross-fitted guesses are clearly worse than the given labels."""
        given, teacher = self.lesson.accuracies or (0.0, 0.0)
        return teacher >= given - _CHANCE_GAP

    def _choose_targets(self) -> np.ndarray:
        targets = restricted(self.lesson.posterior**_SHARPNESS, np.ones(1))
        if self.follows_teacher:
            return targets
        standing = (self.labels >= 0) & ~self._verdicts().answered
        return restricted(targets, ~standing[:, None] | (self.labels[:, None] == np.arange(targets.shape[1])))

    def train(self, *args: Any, **kwargs: Any) -> Any:
        self._targets = torch.from_numpy(self._choose_targets()).to(self.args.device)
        return super().train(*args, **kwargs)

    def _phases(self) -> list[np.ndarray]:
        return [np.arange(len(self.labels))]

    def _prepare_row(self, row: dict[str, Any], draw: Draw) -> dict[str, Any]:
        """Every row counts, with or without a label. Its target is looked up by `row_id`."""
        return {**super()._prepare_row(row, draw), "labels" if "labels" in row else "label": 0}

    def _training_loss(self, model: nn.Module, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        logits = model(**self._model_inputs(batch)).logits
        losses = nn.functional.cross_entropy(logits.float(), self._targets[batch["row_id"]], reduction="none")
        return losses * (batch["labels"] != IGNORE_INDEX), logits

    def _seen_probabilities(self) -> tuple[np.ndarray, np.ndarray]:
        return self.lesson.posterior, np.full(len(self.labels), np.nan)

    def _describe(self) -> dict[str, Any]:
        return {**super()._describe(), "method": "relabel", "reviewed_rows": int(self._verdicts().answered.sum())}
