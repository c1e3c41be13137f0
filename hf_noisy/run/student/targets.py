"""What the student learns: its rows, and the teacher's targets for them."""

import copy
from dataclasses import replace

import numpy as np
from sklearn.preprocessing import normalize

from ...constants import IGNORE_INDEX
from ...data.examples import Examples
from ...errors import InputError
from ...labels.sample import FAIR_SAMPLE
from ...teacher import ClassTeacher, Teacher
from ...trainers.methods import METHODS
from ...trainers.processes import on_main
from ..planning.course import knows_more
from ..planning.plan import Plan
from ..sources import with_consensus
from .trainer_data import training_labels

# To this power, a target stays soft only where two classes are about as likely.
_SHARPNESS = 4


def student_rows(plan: Plan, teacher: Teacher | None) -> tuple[Examples, np.ndarray | None]:
    """The rows with the labels to train on and, if those are the teacher's, its soft targets."""
    inputs, rows = plan.inputs, plan.inputs.train
    if not plan.follows_teacher:
        rows = replace(rows, labels=with_consensus(training_labels(inputs, METHODS[plan.method]), inputs, teacher))
        if not rows.labelled_count:
            raise InputError("Every label was marked wrong, so no row is left to train on. Correct some, or add rows.")
        return rows, None
    assert teacher is not None
    task = inputs.task.taught()
    if more := plan.unlabelled:
        rows = replace(more, places=rows.places + more.places, texts=rows.texts + more.texts)
    targets = student_targets(plan, teacher, _targets(plan, teacher))
    labels = task.labels_of(targets, task.starts(rows))
    for row in inputs.dropped:
        # A trainer has no place for the targets of a row without tags or without a set.
        labels[row] = IGNORE_INDEX if task.one_per_row else labels[row]
    return replace(rows, labels=labels), targets


def student_targets(plan: Plan, teacher: Teacher, targets: np.ndarray) -> np.ndarray:
    """From the teacher's `targets` to the student's, in which those of a dropped row are zero."""
    targets = without_trusted(plan, teacher, targets)
    for row in plan.inputs.dropped:
        targets[teacher.starts[row] : teacher.starts[row + 1]] = 0
    return targets


def _targets(plan: Plan, teacher: Teacher) -> np.ndarray:
    targets = teacher.lesson.targets
    if keeps_labels(plan) and isinstance(teacher, ClassTeacher):
        labels = on_main(teacher.without_slips)
        return labels if plan.course.sharp else (labels + targets) / 2
    return normalize(targets**_SHARPNESS, "l1") if plan.course.sharp else targets


def keeps_labels(plan: Plan) -> bool:
    """Whether a label that is no slip stays in the targets, as nothing shows that the teacher's doubts are right."""
    return plan.course.halves and not (knows_more(plan.inputs) or plan.inputs.train.descriptions)


def targets_without(teacher: Teacher, rows: np.ndarray) -> np.ndarray:
    """A teacher spreads each answer to similar rows, so leaving out the answered row alone would not hide it."""
    kept = teacher.answers.take(~np.isin(teacher.answers.rows, rows), teacher.starts)
    return (
        on_main(lambda: copy.copy(teacher).update(kept).targets)
        if len(kept) < len(teacher.answers)
        else teacher.lesson.targets
    )


def answered_labels(plan: Plan, teacher: Teacher) -> np.ndarray:
    """Which of the student's labels an answer settles. None, if those are too few or too one-sided to end on."""
    answers, answered = teacher.answers.without_copies(teacher.starts), np.zeros(len(teacher.labels), dtype=bool)
    if len(teacher.lesson.random_rows) >= FAIR_SAMPLE and not teacher.lesson.one_sided:
        answered[answers.places(teacher.starts)] = answers.truth >= 0
    return without_trusted(plan, teacher, answered)


def corrected_share(plan: Plan, teacher: Teacher) -> float:
    """The share of the answered training rows whose labels did not stand."""
    answers = teacher.answers.take(teacher.answers.rows < len(plan.inputs.train), teacher.starts)
    places = answers.places(teacher.starts)
    changed = np.searchsorted(teacher.starts, places[answers.truth != teacher.labels[places]], side="right")
    return len(np.unique(changed)) / max(len(answers), 1)


def without_trusted(plan: Plan, teacher: Teacher, values: np.ndarray) -> np.ndarray:
    """From a value for each of the teacher's labels to one for each of the student's."""
    first = len(plan.inputs.train)
    return np.delete(values, slice(*teacher.starts[[first, first + len(plan.trusted_rows)]]), axis=0)
