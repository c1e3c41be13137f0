"""What the answers have bought so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..maths.ranking import reduce_rows
from .line import Line

if TYPE_CHECKING:
    from ..teacher import Lesson, Teacher

# Answers have stopped paying when at most so many of the last so many picked rows changed a label.
_FEW_CHANGES, _RECENT = 4, 40


@dataclass(frozen=True)
class Progress:
    """Each share is an estimate with its interval, or `None` while there are too few random rows.

    Attributes:
        answers: how many answers stand behind these figures.
        wrong: the share of the given labels that is wrong, and `wrong_by_class` that of each class.
        corrected: the share of right labels once the answers are applied.
        by_teacher: whether that includes the teacher's corrections of the other rows.
        recent: how many of the last rows that were picked on purpose are counted, and `changed` how many of their
            answers changed the label that the row would have had.
    """

    answers: int = 0
    wrong: dict[str, Any] | None = None
    wrong_by_class: dict[str, dict[str, Any]] = field(default_factory=dict)
    corrected: dict[str, Any] | None = None
    by_teacher: bool = False
    recent: int = 0
    changed: int = 0

    @property
    def paying(self) -> bool:
        return self.recent < _RECENT or self.changed > _FEW_CHANGES


def recent_changes(lines: Sequence[Line], *, by_teacher: bool) -> tuple[int, int]:
    picked = [line for line in lines if line.answered and line.drawn in ("uncertain", "suspect")][-_RECENT:]
    return len(picked), sum(line.truth != (line.suggestion if by_teacher else line.label) for line in picked)


def judge_guesses(teacher: "Teacher", lesson: "Lesson", rejected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row that the teacher has an answer for: is its label settled, and may the teacher's guess be right?

    The guess is cross-fitted, so it has not seen the row's answer. `rejected` says which given labels are wrong.
    """
    answers, guesses = teacher.answers, lesson.cross_fitted.argmax(1)
    starts = np.append(0, np.diff(teacher.starts)[answers.rows].cumsum())

    def throughout(holds: np.ndarray) -> np.ndarray:
        return reduce_rows(np.minimum, holds, starts) == 1

    as_given = throughout(guesses == teacher.labels[answers.places(teacher.starts)])
    possible = throughout(answers.allowed[np.arange(len(guesses)), guesses]) & ~(as_given & rejected)
    return throughout(answers.truth >= 0), possible
