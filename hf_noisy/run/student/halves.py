"""Two students, each of which learns half of the rows and testifies on the other half. Their mean is trained on."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import log_softmax

from ...modeling.snapshot import Weights
from ...output.console import tell
from ...teacher import ClassTeacher, Teacher
from ...trainers.classification import ClassificationTrainer
from ..planning.course import Course
from ..planning.defaults import steps_per_epoch
from ..planning.plan import Plan
from ..runner import predictor_of
from ..sharing import logits_together
from .side_stages import SideStages
from .targets import student_targets, targets_without, without_trusted

# A lead in accuracy that is worth more training, and one that is more than averaging the students makes up for.
_LEAD, _CLEAR_LEAD = 0.02, 0.05
# A student that falls clearly behind its own head starts again, at this share of the rate.
_SLOWER = 0.25
# Fewer steps than these leave a student short of what its rows can teach.
_ENOUGH_STEPS = 120
# The share of the main stage's change that is kept where there was more to learn.
_KEPT_OF_MORE = 0.75


class Testimony(NamedTuple):
    """What was said of rows by a student that had seen neither them nor their answers.

    Attributes:
        student: `[the teacher's rows, K]` log-probabilities.
        head: the logits of that student's fitted head alone, for the rows of the trainer's `start`.
    """

    student: np.ndarray
    head: np.ndarray


def train_halves(stages: SideStages, teacher: ClassTeacher) -> Testimony:
    """Leave the mean of the two students in the network."""
    plan, start, snapshots = stages.plan, stages.trainer.start, stages.trainer.snapshots()
    assert start is not None
    # Copies of a text fall into the same half.
    half, before = teacher.keys % 2, snapshots.take()
    shapes = [(len(rows), teacher.choices) for rows in (half, start.rows)]
    testimony = Testimony(*(np.zeros(shape, dtype=np.float32) for shape in shapes))

    def student(number: int, name: str) -> Weights:
        snapshots.move_to(before)
        work = partial(_train_half, stages, teacher, number, name)
        found, unseen = stages.kept(name, work), (half != number)
        unseen_at_start = without_trusted(plan, teacher, unseen)[start.rows]
        testimony.student[unseen], testimony.head[unseen_at_start] = found["student"], found["head"][unseen_at_start]
        return found

    first = student(0, "half-1")
    ours, heads = _agreements(
        plan, stages.trainer, teacher, testimony, np.where(half, teacher.lesson.targets.argmax(1), -1)
    )
    if heads > ours + _CLEAR_LEAD:
        tell("Half 1", "fine-tuning made the model worse than its head, so it starts again at a lower rate")
        args = stages.trainer.args
        args.learning_rate, args.embedding_learning_rate = args.learning_rate * _SLOWER, None
        first = student(0, "half-1-again")
    snapshots.move_to(student(1, "half-2"))
    snapshots.move_to(first, 0.5)
    return testimony


def promise(plan: Plan, trainer: ClassificationTrainer, teacher: Teacher, testimony: Testimony) -> float:
    """How often the finished student may name a new row's label, if it gains as much again over its head."""
    ours, heads = _agreements(plan, trainer, teacher, testimony, teacher.labels)
    return max(heads, 2 * ours - heads)


def size_main_stage(plan: Plan, trainer: ClassificationTrainer, teacher: ClassTeacher, testimony: Testimony) -> Course:
    """Halve its epochs, unless the rows are few, or there is more to learn than the head has."""
    course, args, sample = plan.course, trainer.args, teacher.lesson.random_rows
    ours, heads = _agreements(plan, trainer, teacher, testimony, teacher.labels)
    best = max(ours, teacher.best_agreement())
    has_more = best > heads + _LEAD
    if teacher.lesson.calibrated:
        is_random = np.isin(teacher.answers.rows, sample)
        beliefs = (teacher.lesson.cross_fitted[is_random], testimony.student[sample])
        taught, learned = (teacher.answers.allowed[is_random][range(len(sample)), one.argmax(1)] for one in beliefs)
        has_more = has_more and taught.mean() > learned.mean() + _CLEAR_LEAD
    halved = math.ceil(args.num_train_epochs / 2)
    if has_more or halved * steps_per_epoch(plan.settings, len(testimony.student), plan.processes) < _ENOUGH_STEPS:
        # Students that are nearer to their heads than to the teacher's best opinion can learn from its doubts.
        return course._replace(kept=_KEPT_OF_MORE, sharp=bool(has_more and ours > (heads + best) / 2))
    args.num_train_epochs = halved
    return course


def _agreements(
    plan: Plan, trainer: ClassificationTrainer, teacher: Teacher, testimony: Testimony, labels: np.ndarray
) -> list[float]:
    """How often the students, and their heads alone, name the `labels` of the teacher's rows that have one."""
    assert trainer.start is not None
    rows = without_trusted(plan, teacher, np.arange(len(labels)))[trainer.start.rows]
    guesses = (testimony.student[rows].argmax(1), testimony.head.argmax(1))
    return [(one == labels[rows]).sum() / max((labels[rows] >= 0).sum(), 1) for one in guesses]


def _train_half(stages: SideStages, teacher: ClassTeacher, number: int, name: str) -> Weights:
    plan, trainer, others = stages.plan, stages.trainer, np.flatnonzero(teacher.keys % 2 != number)
    own = without_trusted(plan, teacher, teacher.keys % 2 == number)
    targets = student_targets(plan, teacher, targets_without(teacher, others)) * own[:, None]
    head, title = trainer.refit_head(targets), f"Half {number + 1}"
    stages.train(name, title, targets, number + 1)
    stages.end_on_answers(f"{name}-answers", title, teacher, targets)

    parts = [rows.text_columns for rows in (plan.inputs.train, plan.inputs.trusted, plan.unlabelled) if rows]
    columns = [[text for part in column for text in part] for column in zip(*parts, strict=True)]
    logits = logits_together(predictor_of(trainer), [[column[row] for row in others] for column in columns])
    return trainer.snapshots().take() | {"student": torch.from_numpy(log_softmax(logits, axis=1)), "head": head.cpu()}
