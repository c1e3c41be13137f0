"""The order in which an evaluation's rows are reviewed, and the sample that the answers make up.

Each answer says in its `drawn` at what rate its row was drawn. So it stays of use with another model, whose own
evaluation would have drawn other rows.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...constants import RIGHT
from ...data.examples import digest
from ...labels.answers import Answers
from ...labels.line import Line
from ...labels.record import Record
from ...maths.drawing import draw_order
from ...tasks import task_named
from .scores import Checked

# The design's stamp, the seed and the rate in thousandths. In hexadecimal, a rate gives no prediction away.
_DRAWN = re.compile(r"evaluation-(\w+)-([\da-f]{1,16})-([1-9a-f][\da-f]{0,7})")


@dataclass(frozen=True)
class Design:
    """`rates` has an entry for each row of the file, which is 0 for one that is not scored."""

    rates: np.ndarray

    @cached_property
    def _thousandths(self) -> list[int]:
        return np.round(1000 * self.rates).astype(int).tolist()

    @cached_property
    def stamp(self) -> str:
        return digest(self._thousandths)[:8]

    def order(self, seed: int) -> np.ndarray:
        """A line's `drawn_after` is its row's place in this."""
        scored = np.flatnonzero(self.rates)
        return scored[draw_order(np.array(self._thousandths)[scored], seed)]

    def drawn(self, row: int, seed: int) -> str:
        return f"evaluation-{self.stamp}-{seed:x}-{self._thousandths[row]:x}"


class Reviewed(NamedTuple):
    """The sample, by places among the scored rows, and how many answers are no part of it."""

    checked: Checked
    unused: int


def reviewed_sample(design: Design, record: Record, answers: Answers) -> Reviewed:
    """An answer on a row that a person chose would bias the scores, and is left out unless every row has one."""
    scored, lines, labels = np.flatnonzero(design.rates), record.lines, record.examples.labels
    at_random = task_named(record.examples.task).sample(record.examples, answers)
    rates = _drawn_rates(design, lines)
    rates[[row for row in at_random.checked().even_rows if not rates[row]]] = 1
    if set(scored.tolist()) <= answers.verdicts.keys():
        rates[:] = 1
    truths, rejected = {}, set()
    for place, row in enumerate(scored.tolist()):
        if rates[row] and (verdict := answers.known.get(row)) and not verdict.dropped:
            if verdict.is_settled:
                truths[place] = labels[row] if verdict.mark == RIGHT else verdict.correction
            else:
                rejected.add(place)
    unused = {line.row for line in lines if line.row is not None and design.rates[line.row] and not rates[line.row]}
    return Reviewed(Checked(rates[scored], truths, rejected), len(unused))


def _drawn_rates(design: Design, lines: Sequence[Line]) -> np.ndarray:
    """A reviewer may start and stop anywhere. The rows in between count, as those that are skipped may be the hard."""
    rates, places = np.zeros(len(design.rates)), defaultdict(set)
    for line in lines:
        if line.row is not None and line.drawn_after >= 0 and (found := _DRAWN.fullmatch(line.drawn)):
            rates[line.row] = int(found[3], 16) / 1000
            places[found[1], int(found[2], 16)].add(line.drawn_after)
    for (stamp, seed), answered in sorted(places.items()):
        order, first, end = design.order(seed), min(answered), max(answered) + 1
        # Which rows were skipped under another design is not known, so as many others take their place.
        rows = order[first:end] if stamp == design.stamp else order[rates[order] == 0][: end - first - len(answered)]
        rates[rows] = design.rates[rows]
    return rates
