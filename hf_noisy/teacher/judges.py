"""Which answers the teacher may fit its weights to."""

from typing import NamedTuple

import numpy as np

from ..labels.fairness import misses_a_class
from ..labels.line import PICKED, STRATIFIED
from ..labels.sample import FAIR_SAMPLE, Sample
from .answers import AllowedClasses


class Judges(NamedTuple):
    """`rows` are answered ones. `anchors` says how many more to take as "yes" unreviewed, beside a one-sided sheet."""

    rows: np.ndarray
    anchors: int


def choose_judges(given: np.ndarray, answers: AllowedClasses, sample: Sample) -> Judges:
    """`given` has every row's class, as a `Sample` takes them."""
    rows, drawn = answers.rows, answers.drawn
    fair = np.isin(rows, sample.random_rows)
    # Rows that we chose by their text and label alone do not mislead a model that is given both.
    sound = fair | (given[rows] < 0) | (np.isin(drawn, (*PICKED, STRATIFIED)) & fair.any())
    if fair.sum() >= FAIR_SAMPLE or sound.all():
        return Judges(rows[sound], 0)
    own = np.isin(sample.rows, rows)
    count, truth = int(own.sum()), sample.truth[own]
    least = count if misses_a_class(given, truth) else count // 4
    return Judges(rows, max(3 * count // 2 - 3 * int((truth == given[sample.rows[own]]).sum()), least))


def stand_in_labels(
    scores: np.ndarray, given: np.ndarray, allowed: np.ndarray, judges: np.ndarray, slip_rate: float, keys: np.ndarray
) -> np.ndarray:
    """The `given` labels and, for each of the `judges` without one, such as a trusted row, one that it might have had.

    Some are slips, as `keys` draws them. The texts' `scores` have learned the labels' consistent mistakes, so as far
    as they miss the truth more often than they miss the labels, their surest misses are such mistakes. Their other
    misses are their own fault, and there the label is right.
    """
    lacking, guesses, labels, pool = judges[given[judges] < 0], scores.argmax(1), given.copy(), given[given >= 0]
    labels[lacking] = np.where(allowed[lacking], scores[lacking], -np.inf).argmax(1)
    if not len(pool):
        return labels
    margins = scores[lacking].max(1) - scores[lacking, labels[lacking]]
    excess = round((margins > 0).sum() - (guesses[given >= 0] != pool).mean() * len(lacking))
    mistakes = lacking[np.argsort(-margins)[: max(0, excess)]]
    labels[mistakes] = guesses[mistakes]
    slips = lacking[np.argsort(keys[lacking])[: round(slip_rate * len(lacking))]]
    labels[slips] = np.sort(pool)[keys[slips] % len(pool)]
    return labels
