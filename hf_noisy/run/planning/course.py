"""The stages that the default fine-tuning has before and after its pass over all rows."""

from typing import NamedTuple

from ..inputs import Inputs

# With fewer different texts, a student learns too little from half of them.
_ROWS_FOR_HALVES = 200


class Course(NamedTuple):
    """By default there are none.

    Attributes:
        halves: first a student learns each half of the rows, and testifies on the other. The two are then averaged.
        kept: the share of the main stage's change that is kept. A model between two others errs less than either.
        answer_epochs: training ends with so many epochs on the answered rows alone.
        sharp: the main stage's targets leave out the teacher's doubts, which would hold the student to its level.
    """

    halves: bool = False
    kept: float = 1.0
    answer_epochs: int = 0
    sharp: bool = False


def default_course(inputs: Inputs, rows: int) -> Course:
    halves = inputs.task.testifies and min(rows, len(set(inputs.train.first_copy))) >= _ROWS_FOR_HALVES
    return Course(halves, kept=0.5 if halves or not knows_more(inputs) else 1.0, answer_epochs=3)


def knows_more(inputs: Inputs) -> bool:
    """Whether the teacher can tell a consistent mistake from the truth, and not only smooth the labels."""
    return bool(inputs.answers.count or inputs.trusted or inputs.task.unaided) or inputs.train.votes is not None
