"""A review of one run, whether by a sheet, in the terminal or on the page."""

import zlib
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..cells import name_key
from ..data.examples import Examples
from ..errors import InputError
from ..labels.line import AGAIN, AT_RANDOM, GROUP, SUSPECT, Line
from ..labels.matching import Matcher
from ..labels.parsing import Parser
from ..labels.populations import cohort_populations
from ..labels.record import Record
from ..tasks import Task
from .beliefs import Scores
from .learner import Learner
from .questions import Questions
from .second_opinions import SHARED, rows_in_doubt, rows_to_share
from .selection import Draw, Pool
from .store import AnswerStore

if TYPE_CHECKING:
    from ..teacher import Lesson, Teacher

# At most this share of a sheet goes to answers that are in doubt.
_IN_DOUBT = 0.25


class StaleAnswer(InputError):
    """The answer that was to be replaced has been changed since it was shown."""


class Session:
    """Deals rows as lines, and stores the answers to them. All but `catch_up` is for one thread.

    A `reviewer` is a name, or "" for the one person who gives none.

    Args:
        record: the run's rows, and the answers that it was made with.
        task: their kind of label.
        scores: what the run concluded.
        store: where new answers go, and any that were given before.
        teacher: learns from the new answers. Without one, the run's scores stand.
        seed: for the random draws.
        lesson: what the teacher concluded before the new answers, if that is known already.
        allow_new_classes: whether any stored correction may name a new class.
    """

    # Whether the answers score a model. Nobody may then aim at rows, and nothing is estimated as they come.
    is_evaluation = False

    def __init__(
        self,
        record: Record,
        task: Task,
        scores: Scores,
        store: AnswerStore,
        teacher: "Teacher | None" = None,
        seed: int = 0,
        lesson: "Lesson | None" = None,
        *,
        allow_new_classes: bool = False,
    ) -> None:
        self.task, self.store, self._matcher = task, store, Matcher(record.examples)
        self._first_classes = Parser(record.examples, record.class_map, ())
        whole = self._with_store(record, store.lines, allow_new_classes=allow_new_classes)
        self._cohorts, self._spent = whole.cohorts, whole.spent
        populations = cohort_populations(whole.ids, whole.cohorts)
        self._stamps = list(populations)
        self._record = replace(record, examples=whole.examples, populations={**populations, **whole.populations})
        self.learner = Learner(record, task, scores, teacher, lesson)
        self.questions = Questions(self.learner, whole.examples)
        # The lines that are on show or were skipped, by their row and reviewer.
        self._dealt: dict[tuple[int, str], Line] = {}
        self._learned: tuple[Line, ...] | None = None
        self._seen = store.lines
        # The count of answers varies the draw from round to round.
        self._rng = np.random.default_rng([seed, len(self._lines)])

    @property
    def examples(self) -> Examples:
        """With any classes that answers have added."""
        return self._record.examples

    def refresh(self) -> None:
        """Take in what other processes have answered."""
        self.store.refresh()
        if self.store.lines is not self._seen:
            self._add_classes([line for line in self.store.lines if line.new_class])
            self._seen = self.store.lines

    # Asking

    def open_rows(self) -> np.ndarray:
        """Which rows have not been answered, and are not on show or skipped."""
        return self._pool(row for row, _ in self._dealt).is_open

    def sheet(self, count: int, strategy: str = "teach", reviewer: str = "") -> list[Line]:
        """A `teach` sheet is shuffled, so that a half-filled one has both random and uncertain rows.

        Named reviewers get different rows, but for a few that are shared on purpose or drawn for both by chance.
        """
        self.catch_up()
        who, pool = name_key(reviewer), self._pool(())
        if who:
            pool.rng = np.random.default_rng([zlib.crc32(who.encode()), int(self._rng.integers(2**32))])
        others = {row for name, rows in self.store.handed_out().items() if who and name != who for row in rows}
        again = self._in_doubt(who, at_once=True)
        again = again[: max(round(_IN_DOUBT * count), count - int(pool.is_open.sum()))] * (strategy != "random")
        shared = [row for row in rows_to_share(self._lines, others, who, pool.rng) if row not in again]
        again += shared[: min(round(SHARED * count), count - len(again))]
        draws = pool.sheet(self.examples.texts, count - len(again), strategy, not_picked=others)
        draws += [(row, AGAIN) for row in again if row not in dict(draws)]

        lines, turn, copies = [], self._turn(), self.questions.first_copy
        has_copies = np.bincount(copies)[copies] > 1
        for draw in draws:
            lines.append(self._line(draw, turn, reviewer))
            # Its copies cannot be drawn after it, so the later rows must not stand for them.
            turn += int(has_copies[draw[0]])
        return [lines[index] for index in pool.rng.permutation(len(lines))] if strategy == "teach" else lines

    def deal(
        self, strategy: str = "teach", *, label: int | None = None, mixed: bool = True, reviewer: str = ""
    ) -> Line | None:
        """The next row, perhaps of the class `label`, which no other reviewer is looking at; `None` if none is left.

        Unless `mixed`, no random rows and no second opinions come between the others.
        """
        self.refresh()
        who, closed = name_key(reviewer), [row for row, _ in self._dealt]
        while draw := self._draw(strategy, label, mixed, who, closed):
            row, how = draw
            if self.store.claim(int(self.questions.first_copy[row])):
                self.refresh()
                if how == AGAIN or all(line.row != row for line in self._lines):
                    self._dealt[row, who] = self._line(draw, self._turn(), reviewer)
                    return self._dealt[row, who]
            closed.append(row)
        return None

    def picked(self, rows: Iterable[int], how: str, reviewer: str = "") -> list[Line]:
        """Lines for those of the rows that are open, and that nobody is looking at."""
        self.refresh()
        is_open, copies, turn = self.open_rows(), self.questions.first_copy, self._turn()
        distinct = {copies[row]: row for row in rows if is_open[row]}
        return [self._line((row, how), turn, reviewer) for row in distinct.values()]

    def suspects_for_llm(self, count: int, reviewer: str) -> list[Line]:
        """The rows without a label, and then the most suspect, of those that neither a person nor this LLM has had."""
        self.catch_up()
        had = (line.row for line in (*self._record.lines, *self.store.lines) if line.who == name_key(reviewer))
        is_open = self._pool(row for row in had if row is not None).is_open
        order, turn = np.argsort(-np.nan_to_num(self.learner.beliefs.p_wrong, nan=2), kind="stable"), self._turn()
        return [self._line((row, SUSPECT), turn, reviewer) for row in order[is_open[order]][:count].tolist()]

    def skip(self, line: Line) -> None:
        """Leave the row to other reviewers. It is not dealt here again until `bring_back`."""
        self.store.release(int(self.questions.first_copy[line.row]))

    def bring_back(self, rows: Container[int] | None = None) -> None:
        """Make these rows open again, or all that were dealt and not answered."""
        for key in [key for key in self._dealt if rows is None or key[0] in rows]:
            self.skip(self._dealt.pop(key))

    @property
    def passed_over(self) -> int:
        return len(self._dealt)

    def asked(self, row: int, reviewer: str = "") -> Line:
        """A row's line, with this reviewer's stored answer if it has one. One that was not dealt is picked."""
        self.refresh()
        who = name_key(reviewer)
        if dealt := self._dealt.get((row, who)):
            return self.questions.with_help(self._standing(dealt) or dealt)
        for line in reversed(self.store.lines):
            if (line.row, line.who) == (row, who):
                return self.questions.with_help(line)
        if row >= len(self.examples) or any(line.row == row and not line.by_llm for line in self._record.lines):
            raise InputError(f"Row {row} is not open to review.")
        return self._line((row, SUSPECT), self._turn(), reviewer)

    # Answering

    def answer(self, *lines: Line) -> list[Line]:
        """Store the answers, and return them as stored. A blank line takes one back, and counts as dealt again.

        Raises:
            StaleAnswer: if the answer that stands is not the `entry` that a line was made from. None is stored then.
        """
        self._add_classes(lines)
        with self.store.locked():
            for line in lines:
                if ((standing := self._standing(line)) and standing.entry) != line.entry:
                    raise StaleAnswer(f"The answer on row {line.row} has been changed in another tab or terminal.")
            stored = self.store.put(
                [replace(one, new_class=self._first_classes.names_new_class(one)) for one in lines]
            )
        for line in lines:
            assert line.row is not None
            if line.answered:
                self._dealt.pop((line.row, line.who), None)
                self.skip(line)
            elif line.drawn != GROUP:
                self._dealt[line.row, line.who] = replace(line, entry=None)
                self.store.claim(int(self.questions.first_copy[line.row]))
        return stored

    def _standing(self, line: Line) -> Line | None:
        return next(
            (one for one in reversed(self.store.lines) if one.row == line.row and one.question == line.question), None
        )

    def _add_classes(self, lines: Sequence[Line]) -> None:
        record = self._record
        examples = Parser(record.examples, record.class_map, lines).with_new_classes(allowed=False, takes_map=False)
        if examples is not record.examples:
            self._record, self.questions = replace(record, examples=examples), Questions(self.learner, examples)

    # Learning

    @property
    def is_behind(self) -> bool:
        return self._learned is not self.store.lines

    def catch_up(self) -> None:
        if (lines := self.store.lines) is not self._learned:
            self.learner.learn(self._with_store(self._record, lines))
            self.learner.rank()
            self._learned = lines

    def _with_store(self, record: Record, lines: Sequence[Line], **how: bool) -> Record:
        for line in lines:
            if line.row is not None and not self._matcher.is_at(line, line.row):
                raise InputError(f"{line.where} does not have that row's text. Restore the file, or move it away.")
        return record.added(lines, self._matcher.rows_of(lines, str(self.store.path)), **how) if lines else record

    # Drawing

    @property
    def _lines(self) -> list[Line]:
        """Those of people. A row that only an LLM has answered is as open to them as any."""
        return [line for line in (*self._record.lines, *self.store.lines) if line.row is not None and not line.by_llm]

    def _line(self, draw: Draw, turn: int, reviewer: str) -> Line:
        row, how = draw
        return replace(
            self.questions.line(row, how, turn),
            reviewer=reviewer,
            drawn_from=self._stamps[self._cohorts[row]] if how in AT_RANDOM else "",
            class_map=self._record.class_map.stamp,
        )

    def _draw(self, strategy: str, label: int | None, mixed: bool, who: str, closed: Sequence[int]) -> Draw | None:
        pool, is_free = self._pool(closed), mixed and label is None and strategy != "random"
        again = self._in_doubt(who, at_once=not pool.is_open.any()) if is_free else []
        if is_free and any(line.who != who for line in self._lines) and self._rng.random() < SHARED:
            again += rows_to_share(self._lines, (), who, self._rng)
        for row in again:
            if row not in closed:
                return row, AGAIN
        if label is not None:
            wanted = self.learner.chances_of(label) > 0.5
            wanted[self.questions.members[label]] = True
            pool.is_open &= wanted
        if label is None or self.questions.choices:
            return pool.next_row(strategy, len(self._lines), mixed=mixed, label=label)
        # A row may be in several classes, so no draw within one of them stands for the rest.
        return pool.next_row("teach" if strategy == "random" else strategy, 0, mixed=False)

    def _in_doubt(self, who: str, *, at_once: bool) -> list[int]:
        lines, judgement = self._lines, self.learner.judgement
        answered = {line.row for line in lines}
        doubted = [row for row in judgement.answers.doubted if row in answered] if judgement else []
        return rows_in_doubt(lines, doubted, who, at_once=at_once)

    def _turn(self) -> int:
        """Later than the draw of any answered row."""
        lines = self._lines
        return max([len(lines), *(line.drawn_after + 1 for line in lines)])

    def _pool(self, closed: Iterable[int]) -> Pool:
        lines, copies, judgement = self._lines, self.questions.first_copy, self.learner.judgement
        taken = np.zeros(len(copies), dtype=bool)
        taken[copies[[*(line.row or 0 for line in lines), *closed]]] = True
        weak = judgement.weighing.weak if judgement else set()
        sampled = {
            line.row or 0: line.drawn
            for line in lines
            if line.drawn in AT_RANDOM and not line.unsure and self.learner.given[line.row] >= 0
            if line.drawn_from not in self._spent and line.who not in weak
        }
        is_open, cohorts = self.questions.askable & ~taken[copies], self._cohorts if len(self._stamps) > 1 else None
        return Pool(
            is_open, copies, self.learner.given, self.learner.beliefs, list(sampled.items()), self._rng, cohorts
        )
