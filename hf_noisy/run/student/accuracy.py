"""The model's true accuracy, estimated from the randomly drawn answers without a second fine-tuning."""

from typing import Any

import numpy as np
import torch

from ...maths import estimates
from ...modeling.fitted_head import FOLDS, FoldedRegression, agreement
from ...teacher import Teacher
from ...trainers.classification import ClassificationTrainer
from ..estimates import verdicts_of
from ..planning.plan import Plan
from .confidence import HeldOut
from .halves import Testimony
from .targets import targets_without, without_trusted

_ITERATIONS = 60
# Fine-tuning may have gained over the head what it gained on the targets, and at least this much.
_LEAST_GAIN = 0.03


def estimate_accuracy(
    plan: Plan, teacher: Teacher | None, trainer: ClassificationTrainer, testimony: Testimony | None
) -> tuple[dict[str, Any], HeldOut | None]:
    """From predictions of the random rows by models that had no answer for them, and nor had their teacher.

    Those are the two students of the `testimony`. Each had only half of the rows and answers, so the estimate adds
    what a fitted head gains from the rest. Without testimony it is that head's accuracy, which errs on the low side,
    and the interval reaches higher by what fine-tuning may have gained. Also returns each of those predictions. Call
    this on every process.
    """
    inputs, start = plan.inputs, trainer.start
    if start is None or not (inputs.task.one_per_row and plan.config.estimate_accuracy):
        return {}, None
    sample = inputs.sample.even_rows
    if not len(sample):
        return {}, None
    # Copies of a text share a fold, since an answer about one of them settles them all.
    assert teacher is not None
    keys = without_trusted(plan, teacher, teacher.keys)
    folds = np.where(np.isin(keys, keys[sample]), keys % FOLDS, -1)
    targets = start.targets.unsqueeze(1)
    if plan.follows_teacher:
        lessons = [targets_without(teacher, np.flatnonzero(folds == fold)) for fold in range(FOLDS)]
        targets = torch.from_numpy(without_trusted(plan, teacher, np.stack(lessons, 1))[start.rows]).to(targets)
    if trainer.class_weights is not None:
        targets = targets * trainer.class_weights

    classes, own_folds = len(inputs.train.classes), torch.from_numpy(folds[start.rows]).to(targets.device)
    regression = FoldedRegression(start.features, own_folds, classes, trainer.encoding.choices)
    guesses, confidence = np.zeros(len(folds), int), np.zeros(len(folds))
    best = regression.fit(targets, start.head.strength, _ITERATIONS).held_out.softmax(1).cpu().max(1)
    confidence[start.rows], guesses[start.rows] = best.values.numpy(), best.indices.numpy()
    verdicts = verdicts_of(inputs).take(sample)
    if testimony is not None:
        students, by_heads = np.exp(testimony.student[sample]), testimony.head[np.searchsorted(start.rows, sample)]
        estimate = estimates.extrapolated(students.argmax(1), by_heads.argmax(1), guesses[sample], verdicts, classes)
        return {"accuracy": estimate}, HeldOut(
            students.max(1), students.argmax(1) == verdicts.truth, estimate["estimate"]
        )
    estimate = estimates.accuracy(guesses[sample], verdicts, classes)
    if trainer.state.global_step:
        seen = torch.from_numpy(trainer.mean_beliefs()[0][start.rows]).to(start.targets)
        gain = agreement(seen, start.targets) - agreement(start.head.held_out, start.targets)
        estimate["high"] = min(1.0, estimate["high"] + max(_LEAST_GAIN, gain))
    return {"accuracy": estimate}, HeldOut(confidence[sample], guesses[sample] == verdicts.truth)
