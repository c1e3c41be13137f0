"""A review of one run, whether by a sheet, in the terminal or on the page."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..constants import NOT_CHECKED
from ..data.examples import Examples
from ..errors import InputError
from ..tasks import Task
from .answers import Answers, answers_of
from .beliefs import Scores
from .learner import Learner
from .line import Line
from .matching import text_key
from .questions import Questions
from .selection import Pool
from .store import AnswerStore

if TYPE_CHECKING:
    from ..teacher import Lesson, Teacher


class Session:
    """Deals rows as lines, and stores the answers to them. All but `catch_up` is for one thread.

    Args:
        examples: the run's rows.
        task: their kind of label.
        earlier: the answers that the run was made with. Those rows are not asked again.
        scores: what the run concluded.
        store: where new answers go, and any that were given before.
        teacher: learns from the new answers. Without one, the run's scores stand.
        seed: for the random draws.
        lesson: what the teacher concluded before the new answers, if that is known already.
    """

    def __init__(
        self,
        examples: Examples,
        task: Task,
        earlier: Answers,
        scores: Scores,
        store: AnswerStore,
        teacher: "Teacher | None" = None,
        seed: int = 0,
        lesson: "Lesson | None" = None,
    ) -> None:
        self.examples, self.task, self.store = examples, task, store
        self.learner = Learner(examples, task, scores, teacher, lesson)
        self.questions = Questions(self.learner)
        self._earlier = list(self.questions.answered_lines(earlier))
        # Rows that are on show or were skipped.
        self._dealt: dict[int, Line] = {}
        self._learned: tuple[Line, ...] | None = None
        self._check_store()
        # The count of answers varies the draw from round to round.
        self._rng = np.random.default_rng([seed, len(self._earlier) + len(store.lines)])

    # Asking

    def texts_left(self, *, labelled: bool = False) -> int:
        is_open = self._pool(()).is_open
        return len(np.unique(self.questions.first_copy[is_open & (self.learner.given >= 0) if labelled else is_open]))

    def sheet(self, count: int, strategy: str = "teach") -> list[Line]:
        """A `teach` sheet is shuffled, so that a half-filled one has both random and uncertain rows."""
        self.catch_up()
        lines, turn, copies = [], self._turn(), self.questions.first_copy
        has_copies = np.bincount(copies)[copies] > 1
        for row, how in self._pool(()).sheet(self.examples.texts, count, strategy):
            lines.append(self.questions.line(row, how, turn))
            # Its copies cannot be drawn after it, so the later rows must not stand for them.
            turn += int(has_copies[row])
        return [lines[index] for index in self._rng.permutation(len(lines))] if strategy == "teach" else lines

    def deal(self, strategy: str = "teach", *, label: int | None = None, mixed: bool = True) -> Line | None:
        """The next row, perhaps of the class `label`, which no other reviewer is looking at; `None` if none is left.

        Unless `mixed`, no random rows come between the others.
        """
        self.store.refresh()
        closed = list(self._dealt)
        while True:
            pool = self._pool(closed)
            if label is not None:
                wanted = np.zeros(len(self.examples), dtype=bool)
                wanted[self.questions.members[label]] = wanted[self.learner.likely_in(label)] = True
                pool.is_open &= wanted
            if label is None or self.task.one_per_row:
                draw = pool.next_row(strategy, self._answered(), mixed=mixed, label=label)
            else:
                # A row may be in several classes, so no draw within one of them stands for the rest.
                draw = pool.next_row("teach" if strategy == "random" else strategy, 0, mixed=False)
            if draw is None:
                return None
            row, how = draw
            if self.store.claim(int(self.questions.first_copy[row])):
                self.store.refresh()
                if row not in self._stored():
                    self._dealt[row] = self.questions.line(row, how, self._turn())
                    return self._dealt[row]
            closed.append(row)

    def skip(self, line: Line) -> None:
        """Leave the row to other reviewers. It is not dealt here again until `bring_back`."""
        self.store.release(int(self.questions.first_copy[line.row]))

    def bring_back(self) -> None:
        for line in self._dealt.values():
            self.skip(line)
        self._dealt.clear()

    @property
    def passed_over(self) -> int:
        return len(self._dealt.keys() - self._stored().keys())

    def asked(self, row: int) -> Line:
        """A row's line, with its stored answer if it has one. A row that was not dealt counts as picked on purpose."""
        self.store.refresh()
        if stored := self._stored().get(row):
            return self.questions.with_help(stored)
        if row >= len(self.examples) or any(line.row == row for line in self._earlier):
            raise InputError(f"Row {row} is not open to review.")
        return self._dealt.get(row) or self.questions.line(row, "suspect", self._turn())

    # Answering

    def answer(self, line: Line) -> None:
        self.store.put(line)
        self.skip(line)

    def forget(self, line: Line) -> None:
        """Take back the line's answer, if it has one. It counts as dealt again."""
        assert line.row is not None
        self._dealt[line.row] = replace(line, mark=NOT_CHECKED, correction="", unsure=False)
        self.store.remove(line.row)
        self.store.claim(int(self.questions.first_copy[line.row]))

    # Learning

    @property
    def is_behind(self) -> bool:
        return self._learned is not self.store.lines

    def catch_up(self) -> None:
        if (lines := self.store.lines) is not self._learned:
            self.learner.learn(self._earlier, lines)
            self._learned = lines

    def _stored(self) -> dict[int, Line]:
        return {line.row: line for line in self.store.lines if line.row is not None and (line.answered or line.unsure)}

    def _answered(self) -> int:
        return len(self._earlier) + len(self.store.lines)

    def _turn(self) -> int:
        """Later than the draw of any answered row."""
        return max(self._answered(), *(line.drawn_after + 1 for line in (*self._earlier, *self.store.lines)), 0)

    def _pool(self, closed: Iterable[int]) -> Pool:
        lines, copies = {line.row or 0: line for line in self._earlier} | self._stored(), self.questions.first_copy
        taken = np.zeros(len(copies), dtype=bool)
        taken[copies[[*lines, *closed]]] = True
        sampled = [
            (row, line.drawn)
            for row, line in lines.items()
            if line.mark != NOT_CHECKED and line.drawn in ("random", "stratified") and self.learner.given[row] >= 0
        ]
        return Pool(
            self.questions.askable & ~taken[copies],
            copies,
            self.learner.given,
            self.learner.beliefs,
            sampled,
            self._rng,
        )

    def _check_store(self) -> None:
        texts = self.examples.texts
        for row, line in self._stored().items():
            if row >= len(texts) or text_key(line.text) != text_key(texts[row]):
                raise InputError(f"{line.where} does not have that row's text. Restore the file, or move it away.")
        answers_of(self.examples, list(self._stored().items()))
