"""Scoring the training labels by what the student saw in training, together with the teacher."""

from dataclasses import replace

import datasets
import numpy as np

from ...constants import IGNORE_INDEX
from ...data.examples import Examples
from ...maths.ranking import reduce_rows
from ...teacher import Teacher, restricted
from ...trainers.classification import ClassificationTrainer
from ...trainers.methods import METHODS
from ..planning.plan import Plan
from ..runner import predictor_of
from ..scores import LabelScores, score_rows
from .trainer_data import training_labels

# Generating is slow, so of the rows that have a target only this many, the most suspect, get a suggestion.
_GENERATED = 500


def score_labels(plan: Plan, teacher: Teacher | None, trainer: ClassificationTrainer) -> LabelScores:
    """A student that learned from the given labels counts as much as the teacher. Call this on every process."""
    if teacher is None:
        return score_targets(trainer, plan.inputs.train, trainer.score_labels())
    task, train = plan.inputs.task.taught(), plan.inputs.train
    starts = task.starts(train)
    weight = teacher.lesson.student_weight if plan.follows_teacher else 0.5
    if not weight:
        return score_rows(task, train, teacher.lesson.posterior)

    # A trainer keeps no entries for a row without tags or without a set.
    seen = np.ones(starts[-1], bool)
    if not plan.follows_teacher and len(trainer.labels) < len(seen):
        seen = task.flatten(train, training_labels(plan.inputs, METHODS[plan.method])) != IGNORE_INDEX
    beliefs, quality = teacher.lesson.posterior.copy(), np.full(len(seen), np.nan)
    own, quality[seen] = (values[: seen.sum()] for values in trainer.seen_beliefs())
    places, answered = np.flatnonzero(seen), teacher.answers.places(teacher.starts)
    beliefs[places] = (1 - weight) * beliefs[places] + weight * own
    beliefs[answered] = restricted(beliefs[answered], teacher.answers.allowed)
    beta = trainer.beta_of(quality)
    scores = score_rows(task, train, beliefs, quality)
    return scores if beta is None else replace(scores, beta=reduce_rows(np.minimum, beta, starts))


def score_targets(trainer: ClassificationTrainer, examples: Examples, scored: datasets.Dataset) -> LabelScores:
    """From a trainer's `score_labels` of texts to generate, which have no teacher."""
    table = scored.with_format("arrow")[:]
    p_wrong = table["p_wrong"].to_numpy().astype(float)
    suggested, confidence = [IGNORE_INDEX] * len(examples), np.full(len(examples), np.nan)
    by_suspicion = np.argsort(-np.nan_to_num(p_wrong, nan=2), kind="stable")
    rows = by_suspicion[: np.isnan(p_wrong).sum() + _GENERATED].tolist()
    texts, confidence[rows] = trainer.encoding.predict(predictor_of(trainer), examples.select(rows).text_columns)
    for row, text in zip(rows, texts, strict=True):
        suggested[row] = text
    if "beta" not in table.column_names:
        return LabelScores(p_wrong, suggested, confidence)
    beta = [min(each or [np.nan]) for each in table["beta"].to_pylist()]
    return LabelScores(p_wrong, suggested, confidence, np.array(beta))
