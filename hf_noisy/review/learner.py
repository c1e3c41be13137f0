"""Learning from the answers as they come: the teacher's new beliefs, the best labels, and the estimates."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..constants import IGNORE_INDEX, RIGHT, WRONG
from ..data.examples import Label
from ..data.layouts.own_export import DROPPED
from ..labels.answers import Verdict
from ..labels.record import Record
from ..labels.sample import given_classes
from ..maths.ranking import reduce_rows
from ..tasks import Task
from .beliefs import Beliefs, Scores
from .judging import Judgement, judge
from .progress import Progress, measure

if TYPE_CHECKING:
    from ..teacher import Lesson, Teacher
    from .neighbours import Neighbours


class Learner:
    """One thread calls `learn`, while others read the attributes, each of which is replaced whole.

    Args:
        record: the run's rows, and the answers that it was made with.
        task: their kind of label.
        scores: what the run concluded.
        teacher: learns from new answers. Without one, the run's scores stand.
        lesson: what the teacher concluded from the `record`. With it, the teacher does no work until there is news.
    """

    def __init__(
        self, record: Record, task: Task, scores: Scores, teacher: "Teacher | None", lesson: "Lesson | None" = None
    ) -> None:
        self.examples, self.task, self.scores, self.teacher = record.examples, task, scores, teacher
        self.given = given_classes(self.examples.labels)
        self.beliefs = Beliefs.of_scores(scores)
        self.history: tuple[Progress, ...] = (Progress(),)
        self.record = record
        self.judgement: Judgement | None = None
        self._first_lesson, self._earlier = lesson, len(record.lines)
        self._posterior: np.ndarray | None = None
        self._has_news = False

    @property
    def progress(self) -> Progress:
        return self.history[-1]

    def learn(self, record: Record) -> Judgement:
        """From the run's record with any lines that have been added to it."""
        has_news = len(record.lines) > self._earlier
        if has_news:
            self._first_lesson = None
        judgement = judge(record, self.task, self.teacher, self._first_lesson)
        if self.teacher and judgement.lesson:
            self._believe(self.teacher, judgement.lesson, has_news=has_news)
        self.record, self.judgement = record, judgement
        chances = 1 - self._confidence() if self.replaces_labels else self.beliefs.p_wrong
        progress = measure(record, judgement, self.teacher if self.replaces_labels else None, chances)
        self.history = (*(past for past in self.history if past.answers < progress.answers), progress)
        return judgement

    # What is believed

    @property
    def replaces_labels(self) -> bool:
        """Whether a row that no one has checked gets the run's label: a consensus, or one that has proven better."""
        if self.examples.votes is not None:
            return True
        lesson = self.judgement and self.judgement.lesson
        return bool(lesson.comparison and lesson.comparison.proven) if lesson else self.scores.proven

    def posterior_of(self, row: int) -> np.ndarray | None:
        """`[the row's labels, choices]`, if there is a teacher."""
        if self.teacher is None or self._posterior is None:
            return None
        return self._posterior[self.teacher.starts[row] : self.teacher.starts[row + 1]]

    def suggestion(self, row: int) -> Label:
        """The run's own, until the teacher has learned more than the run knew."""
        posterior = self.posterior_of(row) if self._has_news else None
        if posterior is not None:
            return self.task.taught().label_of(posterior)
        return self.scores.suggested[row]

    def chances_of(self, label: int) -> np.ndarray:
        """Each row's probability of being in that class, where a row has only one and there is a teacher."""
        posterior = self._posterior
        if posterior is None or not self.task.one_per_row or label >= posterior.shape[1]:
            return np.zeros(len(self.given))
        return posterior[: len(self.given), label]

    def best_labels(self) -> Iterator[tuple[Label, str, float]]:
        """Each row's best label or −100, where that comes from, and the `p_wrong` of its given label."""
        assert self.judgement is not None
        verdicts, replaces = self.judgement.answers.verdicts, self.replaces_labels
        by_llm = self.judgement.answers.by_llm
        replacing = "consensus" if self.examples.votes is not None else "model"
        dropped, unasked = self.examples.dropped or [False] * len(self.given), Verdict()
        for row, (given, p_wrong) in enumerate(zip(self.examples.labels, self.beliefs.p_wrong.tolist(), strict=True)):
            verdict, guess = verdicts.get(row, unasked), self.suggestion(row)
            if verdict.correction != IGNORE_INDEX:
                label, source = verdict.correction, "corrected"
            elif verdict.dropped or dropped[row]:
                label, source = IGNORE_INDEX, DROPPED
            elif verdict.mark == RIGHT:
                label, source = given, "confirmed"
            elif said := by_llm.get(row):
                label, source = given if said.mark == RIGHT else said.correction, "llm"
            elif verdict.mark == WRONG or given == IGNORE_INDEX:
                label, source = (IGNORE_INDEX, "rejected") if guess in (given, IGNORE_INDEX) else (guess, "model")
            elif replacing == "consensus" or (replaces and row not in verdicts and guess not in (given, IGNORE_INDEX)):
                label, source = guess, replacing
            else:
                label, source = given, "given"
            yield label, source, {RIGHT: 0.0, WRONG: 1.0}.get(verdict.mark, p_wrong)

    @cached_property
    def neighbours(self) -> "Neighbours | None":
        from .neighbours import Neighbours

        if self.teacher is None or not self.task.one_per_row:
            return None
        return Neighbours(self.teacher.texts[: len(self.given)], self.teacher.embeddings)

    def rank(self) -> None:
        """Add what an answer on each row would teach to the beliefs."""
        if self.teacher and self.neighbours:
            unanswered = ~np.isin(np.arange(len(self.given)), self.teacher.answers.rows)
            self.beliefs = replace(self.beliefs, worth=self.neighbours.worth(self.beliefs.doubt * unanswered))

    def _believe(self, teacher: "Teacher", lesson: "Lesson", *, has_news: bool) -> None:
        starts = teacher.starts[: len(self.given) + 1]
        beliefs = Beliefs.of_posterior(lesson.posterior, teacher.labels[: starts[-1]], starts)
        unproven = lesson.comparison is not None and not lesson.comparison.proven
        self._posterior, self._has_news = lesson.posterior, has_news
        p_wrong = beliefs.p_wrong if has_news else self.scores.p_wrong
        self.beliefs = replace(beliefs, p_wrong=p_wrong, unproven=unproven, worth=self.beliefs.worth)

    def _confidence(self) -> np.ndarray:
        if self.teacher is None or self._posterior is None:
            return self.scores.confidence
        starts = self.teacher.starts[: len(self.given) + 1]
        return reduce_rows(np.minimum, self._posterior[: starts[-1]].max(1), starts)
