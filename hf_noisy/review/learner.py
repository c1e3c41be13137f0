"""Learning from the answers as they come: the teacher's new beliefs, and the estimates."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..constants import IGNORE_INDEX, RIGHT, WRONG
from ..data.examples import Examples
from ..tasks import Task, TaughtTask
from .answers import Answers, answers_of
from .beliefs import Beliefs, Scores
from .line import Line
from .progress import Progress, judge_guesses, recent_changes
from .sample import Sample, given_classes

if TYPE_CHECKING:
    from ..teacher import Lesson, Teacher
    from .neighbours import Neighbours


class Learner:
    """One thread calls `learn`, while others read the attributes, each of which is replaced whole.

    The teacher may have further rows after those of the `examples`, and answers of its own on them. If its `lesson`
    from those answers is given, it does no work until there is a new one.
    """

    def __init__(
        self, examples: Examples, task: Task, scores: Scores, teacher: "Teacher | None", lesson: "Lesson | None" = None
    ) -> None:
        self.examples, self.task, self.scores, self.teacher = examples, task, scores, teacher
        self.given = given_classes(examples.labels)
        self.beliefs = Beliefs.of_scores(scores)
        self.history: tuple[Progress, ...] = (Progress(),)
        self._posterior: np.ndarray | None = None
        self._lesson, self._has_news = lesson, False
        if teacher:
            self._own_answers = teacher.answers

    @property
    def progress(self) -> Progress:
        return self.history[-1]

    def posterior_of(self, row: int) -> np.ndarray | None:
        """`[the row's labels, choices]`, if there is a teacher."""
        if self.teacher is None or self._posterior is None:
            return None
        return self._posterior[self.teacher.starts[row] : self.teacher.starts[row + 1]]

    def suggestion(self, row: int) -> str:
        """The run's own, until the teacher has learned more than the run knew."""
        posterior = self.posterior_of(row)
        if self._has_news and posterior is not None and isinstance(self.task, TaughtTask):
            return self.examples.show(row, self.task.label_of(posterior)) or ""
        return self.scores.suggested[row] or ""

    def likely_in(self, label: int) -> np.ndarray:
        """The rows that are likelier than not to be in that class, where a row has only one."""
        if self._posterior is None or not self.task.one_per_row:
            return np.zeros(0, dtype=int)
        return np.flatnonzero(self._posterior[: len(self.given), label] > 0.5)

    def learn(self, earlier: Sequence[Line], new: Sequence[Line]) -> None:
        """From the lines that the run had, and those that were answered since."""
        lines = {line.row: line for line in (*earlier, *new) if line.row is not None}
        matched = [(row, line) for row, line in lines.items() if line.answered]
        _, answers = answers_of(self.examples, matched)
        copies = self.examples.first_copy
        reached = np.flatnonzero(np.isin(copies, copies[[row for row, _ in matched]])).tolist()
        rows = np.array(list(filter(answers.is_answered, reached)), dtype=int)
        if self.teacher and isinstance(self.task, TaughtTask) and (new or self._has_news):
            allowed = self.task.allowed(self.examples.select(rows.tolist()), answers.select(rows.tolist()))
            allowed = replace(allowed, rows=rows[allowed.rows])
            self._lesson = self.teacher.update(self._own_answers.merged(allowed, self.teacher.starts))
        if self.teacher:
            self._lesson = self._lesson or self.teacher.lesson
            self._believe(self.teacher, self._lesson, has_news=bool(new))
        progress = self._measure(answers, rows, [line for _, line in matched])
        self.history = (*(past for past in self.history if past.answers < progress.answers), progress)

    @cached_property
    def _neighbours(self) -> "Neighbours | None":
        from .neighbours import Neighbours

        if self.teacher is None or not self.task.one_per_row:
            return None
        return Neighbours(self.teacher.texts[: len(self.given)], self.teacher.vectors)

    def _believe(self, teacher: "Teacher", lesson: "Lesson", *, has_news: bool) -> None:
        starts, posterior = teacher.starts[: len(self.given) + 1], lesson.posterior
        beliefs = Beliefs.of_posterior(posterior, teacher.labels[: starts[-1]], starts)
        if accuracies := lesson.accuracies:
            beliefs = replace(beliefs, unproven=accuracies[1] <= accuracies[0])
        if self._neighbours:
            unanswered = ~np.isin(np.arange(len(self.given)), teacher.answers.rows)
            beliefs = replace(beliefs, worth=self._neighbours.worth(beliefs.doubt * unanswered))
        self._posterior, self._has_news = posterior, has_news
        self.beliefs = beliefs if has_news else replace(beliefs, p_wrong=self.scores.p_wrong)

    def _measure(self, answers: Answers, rows: np.ndarray, lines: list[Line]) -> Progress:
        sample, teacher, lesson = Sample(self.given, answers), self.teacher, self._lesson
        by_teacher = bool(lesson and lesson.accuracies and not self.beliefs.unproven)
        if teacher and lesson and by_teacher:
            rows = teacher.answers.rows
            own = rows < len(self.given)
            rejected = np.isin(rows, np.flatnonzero(sample.marks == WRONG))
            rows, settled, possible = (values[own] for values in (rows, *judge_guesses(teacher, lesson, rejected)))
        else:
            possible = sample.marks[rows] == RIGHT
            settled = possible | np.array([answers.corrections[row] != IGNORE_INDEX for row in rows], dtype=bool)
        return Progress(
            len(lines),
            sample.wrong_share(),
            sample.wrong_share_by_class(self.examples.classes) if self.task.one_per_row else {},
            sample.corrected_accuracy(rows, settled, possible),
            by_teacher,
            *recent_changes(lines, by_teacher=by_teacher),
        )
