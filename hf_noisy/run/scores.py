"""What a run concludes about each row's label."""

from dataclasses import dataclass, field
from itertools import takewhile
from operator import itemgetter
from typing import Any

import numpy as np

from ..constants import IGNORE_INDEX, RIGHT, WRONG
from ..data.examples import Examples, Label
from ..labels.answers import Answers
from ..maths.ranking import reduce_rows
from ..tasks import TaughtTask


@dataclass(frozen=True)
class LabelScores:
    """For each row; a missing number is NaN. `beta` is there only for a quality head that learned from answers.

    `parts` are the task's own columns, which say what is in doubt within a label.
    """

    p_wrong: np.ndarray
    suggested: list[Label]
    confidence: np.ndarray
    beta: np.ndarray | None = None
    parts: dict[str, list[Any]] = field(default_factory=dict)

    def overrule(self, examples: Examples, answers: Answers) -> None:
        """Put the reviewers' answers in place of the scores of their rows."""
        for row, verdict in answers.known.items():
            self.p_wrong[row] = {RIGHT: 0, WRONG: 1}.get(verdict.mark, np.nan)
            if verdict.is_settled:
                truth = examples.labels[row] if verdict.mark == RIGHT else verdict.correction
                self.suggested[row], self.confidence[row] = truth, verdict.confidence
            for column in self.parts.values():
                column[row] = None


def score_rows(
    task: TaughtTask, examples: Examples, beliefs: np.ndarray, quality: np.ndarray | None = None
) -> LabelScores:
    """A row is as suspect as its most suspect word or class.

    Args:
        task: the examples' task.
        examples: the rows.
        beliefs: `[labels, choices]` probabilities, flat as the teacher's. Any past the examples' own are left out.
        quality: a quality head's trust in each label, or NaN. It counts as much as the beliefs.
    """
    labels, starts = task.flatten(examples, examples.labels), task.starts(examples)
    beliefs = beliefs[: len(labels)]
    trust = beliefs[np.arange(len(labels)), labels.clip(min=0)].astype(float)
    if quality is not None:
        trust = np.where(np.isnan(quality), trust, (trust + quality) / 2)
    each, suggested = np.where(labels >= 0, 1 - trust, np.nan).clip(0, 1), task.labels_of(beliefs, starts)

    def parts_of(row: int) -> dict[str, Any]:
        return examples.suspect_parts(row, suggested[row], each[starts[row] : starts[row + 1]].tolist())

    # The first label shows whether labels have parts.
    labelled = (row for row, label in enumerate(examples.labels) if label != IGNORE_INDEX)
    parts = dict(takewhile(itemgetter(1), ((row, parts_of(row)) for row in labelled)))
    names = next(iter(parts.values()), ())
    return LabelScores(
        reduce_rows(np.fmax, each, starts),
        suggested,
        reduce_rows(np.minimum, beliefs.max(1), starts),
        parts={name: [parts.get(row, {}).get(name) for row in range(len(examples))] for name in names},
    )
