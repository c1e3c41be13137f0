"""Calibrating the trained student, and what its folder keeps for `--precision` and `unfamiliar`."""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import softmax

from ...data.examples import Examples
from ...maths.calibration import fit_scale, scale_for
from ...maths.familiarity import Familiar, doubt
from ...modeling.loading import last_linear
from ...modeling.wrapper import stock_model
from ...output.console import tell
from ...teacher import Teacher
from ...trainers.classification import ClassificationTrainer
from ..confidence import StoredConfidence
from ..inputs import Inputs, split_off
from ..overlap import unseen_rows
from ..runner import predictor_of

# The model reads this many training rows once more, or this many for each class.
_ROWS, _ROWS_A_CLASS = 1000, 20
# Fewer rows than this say too little about a temperature.
_FEWEST_ROWS = 50


class HeldOut(NamedTuple):
    """How sure models were of randomly answered rows that they had not seen, and whether they were right.

    `accuracy` is the student's own, as estimated from them, if those models were fine-tuned like it.
    """

    confidence: np.ndarray
    right: np.ndarray
    accuracy: float | None = None


def calibrate(
    inputs: Inputs, teacher: Teacher | None, trainer: ClassificationTrainer, held_out: HeldOut | None
) -> tuple[dict[str, Any] | None, StoredConfidence | None]:
    """Scale the last layer in place, which changes no predicted label. One process can do this alone.

    Returns what `metrics.json` says of it, and what the model's folder is to keep.
    """
    task, train, predictor = inputs.task, inputs.train, predictor_of(trainer)
    if not task.has_probabilities:
        return None, None
    firsts = np.unique(train.first_copy).tolist()
    _, rows = split_off(firsts, min(len(firsts), max(_ROWS, _ROWS_A_CLASS * len(train.classes))))
    logits, features = predictor.logits_and_features(train.select(rows).text_columns)
    if not np.isfinite(logits).all():
        return None, None

    def trusted(examples: Examples | None, is_trusted: bool) -> tuple[np.ndarray, np.ndarray]:
        """The logits and the true classes of rows that the model has not trained on."""
        if not (task.exclusive and is_trusted and examples and (unseen := unseen_rows(examples, train))):
            return logits[:0], np.zeros(0, int)
        return predictor.logits(unseen.text_columns), np.array(unseen.labels)

    validation = trusted(inputs.validation, inputs.trusted_validation)
    scale, evidence = 1.0, None
    if len(validation[1]) >= _FEWEST_ROWS:
        scale = fit_scale(validation[0], np.eye(len(train.classes))[validation[1]])
        evidence = f"{len(validation[1]):,} trusted validation rows"
    elif teacher is not None and teacher.lesson.calibrated:
        # The model knows an answered row by heart. Of the others, the teacher says how likely each class is.
        posterior = teacher.lesson.posterior[rows]
        if (is_open := ~np.isin(rows, teacher.answers.rows)).sum() >= _FEWEST_ROWS:
            scale = fit_scale(logits[is_open], posterior[is_open])
            evidence = "what the random answers say about the other training rows"
            if held_out is not None and held_out.accuracy is not None:
                # That is too sure where the model has learned its rows by heart, and the estimate rests on few rows.
                implied = softmax(logits[is_open] * scale, axis=1).max(1).mean()
                scale = scale_for(logits[is_open], (implied + held_out.accuracy) / 2)
                evidence = "the random answers"
    if evidence:
        _scale_logits(trainer, scale)
        tell("Confidence", f"calibrated on {evidence}, at a temperature of {1 / scale:.2f}")

    def confidence(of: np.ndarray) -> np.ndarray:
        return softmax(of * scale, axis=1).max(1)

    checked = [
        (confidence(own), own.argmax(1) == truth)
        for own, truth in (validation, trusted(inputs.test, inputs.trusted_test))
    ]
    if held_out is not None:
        # Their surest tenth stands for the model's surest tenth. The model is the better of the two, and is surer
        # of its training rows than of new ones, so on both counts a threshold errs on the safe side.
        places = (held_out.confidence.argsort().argsort() + 0.5) / len(held_out.right)
        checked.append((np.quantile(confidence(logits), places), held_out.right))
    familiar = Familiar.fit(features, doubt(logits * scale, exclusive=task.exclusive), logits.argmax(1))
    stored = StoredConfidence(familiar, *map(np.concatenate, zip(*checked, strict=True)))
    return {"temperature": 1 / scale, "evidence": evidence} if evidence else None, stored


@torch.no_grad()
def _scale_logits(trainer: ClassificationTrainer, scale: float) -> None:
    for weight in last_linear(stock_model(trainer.model.model)).parameters():
        weight.mul_(scale)
