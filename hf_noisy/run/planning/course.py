"""The stages that the default fine-tuning has before and after its pass over all rows."""

from typing import Any, NamedTuple

from ...modeling.pair_layer import can_add_pair_layer
from ..inputs import Inputs

# With fewer different texts, a student learns too little from half of them. Fewer pairs are enough to show
# how they are best read.
_ROWS_FOR_HALVES, _PAIRS_FOR_HALVES = 200, 40


class Course(NamedTuple):
    """By default there are none.

    Attributes:
        halves: first a student learns each half of the rows, and testifies on the other. The two are then averaged.
        kept: the share of the main stage's change that is kept.
        answer_epochs: training ends with so many epochs on the answered rows alone.
        sharp: the main stage's targets leave out the teacher's doubts, which would hold the student to its level.
        compares: the halves also try to compare the vectors of a pair's two texts, and the better way is kept.
    """

    halves: bool = False
    kept: float = 1.0
    answer_epochs: int = 0
    sharp: bool = False
    compares: bool = False


def default_course(inputs: Inputs, rows: int, model_config: Any) -> Course:
    compares = bool(inputs.train.pairs) and can_add_pair_layer(model_config)
    fewest = _PAIRS_FOR_HALVES if compares else _ROWS_FOR_HALVES
    halves = inputs.task.testifies and min(rows, len(set(inputs.train.first_copy))) >= fewest
    kept = 0.5 if halves or not knows_more(inputs) else 1.0
    return Course(halves, kept, answer_epochs=3, compares=compares and halves)


def knows_more(inputs: Inputs) -> bool:
    """Whether the teacher can tell a consistent mistake from the truth, and not only smooth the labels."""
    return bool(inputs.answers.count or inputs.trusted or inputs.task.unaided) or inputs.train.votes is not None
