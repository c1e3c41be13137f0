"""What the student learns: its rows, and the teacher's targets for them."""

import copy
from dataclasses import replace

import numpy as np
from sklearn.preprocessing import normalize

from ...constants import IGNORE_INDEX
from ...data.examples import Examples
from ...errors import InputError
from ...labels.sample import FAIR_SAMPLE
from ...tasks import TaughtTask
from ...teacher import ClassTeacher, Teacher
from ...trainers.methods import METHODS
from ..planning.course import knows_more
from ..planning.plan import Plan
from ..sources import with_consensus
from .trainer_data import training_labels

# To this power, a target stays soft only where two classes are about as likely.
_SHARPNESS = 4


def student_rows(plan: Plan, teacher: Teacher | None) -> tuple[Examples, np.ndarray | None]:
    """The rows with the labels to train on and, if those are the teacher's, its soft targets."""
    inputs, task, rows = plan.inputs, plan.inputs.task, plan.inputs.train
    if not plan.follows_teacher:
        rows = replace(rows, labels=with_consensus(training_labels(inputs, METHODS[plan.method]), inputs, teacher))
        if not rows.labelled_count:
            raise InputError("Every label was marked wrong, so no row is left to train on. Correct some, or add rows.")
        return rows, None
    assert teacher is not None and isinstance(task, TaughtTask)
    if more := plan.unlabelled:
        rows = replace(more, places=rows.places + more.places, texts=rows.texts + more.texts)
    targets = without_trusted(plan, teacher, _targets(plan, teacher))
    starts = task.starts(rows)
    labels = task.labels_of(targets, starts)
    for row in inputs.dropped:
        targets[starts[row] : starts[row + 1]] = 0
        # A trainer has no place for the targets of a row without tags or without a set.
        labels[row] = IGNORE_INDEX if task.one_per_row else labels[row]
    return replace(rows, labels=labels), targets


def _targets(plan: Plan, teacher: Teacher) -> np.ndarray:
    if keeps_labels(plan) and isinstance(teacher, ClassTeacher):
        return teacher.without_slips()
    return normalize(teacher.lesson.targets**_SHARPNESS, "l1") if plan.course.sharp else teacher.lesson.targets


def keeps_labels(plan: Plan) -> bool:
    """Whether the targets are to be sharp, and the teacher has no better guess than a label that is not a slip."""
    return plan.course.sharp and not (knows_more(plan.inputs) or plan.inputs.train.descriptions)


def targets_without(teacher: Teacher, rows: np.ndarray) -> np.ndarray:
    """A teacher spreads each answer to similar rows, so leaving out the answered row alone would not hide it."""
    kept = teacher.answers.take(~np.isin(teacher.answers.rows, rows), teacher.starts)
    return (copy.copy(teacher).update(kept) if len(kept) < len(teacher.answers) else teacher.lesson).targets


def answered_labels(plan: Plan, teacher: Teacher) -> np.ndarray:
    """Which of the student's labels an answer settles. None, if those are too few or too one-sided to end on."""
    answers, answered = teacher.answers.without_copies(teacher.starts), np.zeros(len(teacher.labels), dtype=bool)
    if len(teacher.lesson.random_rows) >= FAIR_SAMPLE and not teacher.lesson.one_sided:
        answered[answers.places(teacher.starts)] = answers.truth >= 0
    return without_trusted(plan, teacher, answered)


def without_trusted(plan: Plan, teacher: Teacher, values: np.ndarray) -> np.ndarray:
    """From a value for each of the teacher's labels to one for each of the student's."""
    first = len(plan.inputs.train)
    return np.delete(values, slice(*teacher.starts[[first, first + len(plan.trusted_rows)]]), axis=0)
