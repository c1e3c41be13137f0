"""From a record of answers to what follows from them: who is right, and what the teacher makes of the other rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..data.examples import Examples, Label, class_ids
from ..labels.answers import Answers
from ..labels.record import Record
from ..labels.reviewers import POWERS, Evidence, Weighing, weigh
from ..labels.sample import Sample
from ..tasks import Task

if TYPE_CHECKING:
    from ..teacher import Lesson, Teacher

# About as many labels are within a slip's reach, where a label has many parts.
_CHOICES_OF_MANY = 20
# What is believed without a teacher, of the given label; and with one, of a class that is newer than it.
_GIVEN, _NEW_CLASS = 0.8, 0.02


@dataclass(frozen=True)
class Judgement:
    """A record's answers as they stand, its sample as checked, its reviewers as weighed, and the teacher's lesson."""

    answers: Answers
    sample: Sample
    weighing: Weighing
    lesson: "Lesson | None"


def judge(record: Record, task: Task, teacher: "Teacher | None" = None, lesson: "Lesson | None" = None) -> Judgement:
    """The teacher learns from the answers that no one disputes, and what it concludes then weighs the reviewers.

    It learns again if that changes which answers stand. If its `lesson` from this record is given, it does no work.
    It may have further rows after the record's, and keeps its answers on those.
    """
    examples, is_taught = record.examples, lesson is not None

    def teach(answers: Answers) -> "Lesson | None":
        if teacher is None or is_taught:
            return lesson
        others = teacher.answers.take(teacher.answers.rows >= len(examples), teacher.starts)
        allowed = task.taught().allowed(replace(examples, classes=teacher.classes), answers)
        return teacher.update(others.merged(allowed, teacher.starts), task.sample(examples, answers))

    lesson = teach(first := record.answers())
    choices = len(task.choices(examples)) or _CHOICES_OF_MANY

    def weigh_by(lesson: "Lesson | None") -> Weighing:
        return weigh(record.opinions, examples.labels, _evidence(examples, task, teacher, lesson), choices)

    answers = record.answers(weighing := weigh_by(lesson))
    if _without_confidence(answers) != _without_confidence(first):
        lesson = teach(answers)
        # A review starts from this lesson, and must ask about the rows that are reported to be in doubt.
        answers = replace(answers, doubted=record.answers(weigh_by(lesson)).doubted)
    sample = task.sample(examples, answers)
    return Judgement(answers, replace(sample, passed=lesson.passed) if lesson else sample.checked(), weighing, lesson)


def _without_confidence(answers: Answers) -> dict[int, object]:
    return {row: verdict._replace(confidence=1) for row, verdict in {**answers.by_llm, **answers.verdicts}.items()}


def _evidence(examples: Examples, task: Task, teacher: "Teacher | None", lesson: "Lesson | None") -> Evidence:
    def by_label_alone(row: int, labels: Sequence[Label]) -> np.ndarray:
        chances = [_GIVEN if label == examples.labels[row] else (1 - _GIVEN) / _CHOICES_OF_MANY for label in labels]
        return np.tile(chances, (len(POWERS), 1))

    if teacher is None or lesson is None:
        return by_label_alone
    rows, starts, blind = teacher.answers.rows, teacher.starts, lesson.cross_fitted
    first_of = dict(zip(rows.tolist(), np.append(0, np.diff(starts)[rows].cumsum()).tolist(), strict=False))

    def by_teacher(row: int, labels: Sequence[Label]) -> np.ndarray:
        size = starts[row + 1] - starts[row]
        beliefs = blind[first_of[row] :][:size] if row in first_of else lesson.posterior[starts[row] :][:size]
        sharpened = beliefs.astype(float) ** POWERS[:, None, None]
        sharpened /= sharpened.sum(2, keepdims=True)
        chances = np.full((len(POWERS), len(labels)), _NEW_CLASS)
        for place, label in enumerate(labels):
            if max(class_ids(label), default=0) < len(teacher.classes):
                # The words of a span stand or fall together, so a label is as likely as its least likely part.
                parts = sharpened[:, np.arange(size), np.array(task.taught().entries(label, size), int)]
                chances[:, place] = parts.min(1, initial=1)
        return chances

    return by_teacher
