"""The teacher for one class a row."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..aided import LABEL, NEAR_LABEL, SMALL_CLASS, TEXTS, Aided
from ..answers import AllowedClasses, restricted
from ..base import Teacher
from ..combine import Evidence
from ..config import CONFIG
from ..evidence.opinions import Batch, Opinions, log_mean
from ..evidence.scales import misses_are_near, places_by_name
from ..evidence.slips import one_hot
from ..evidence.views import Core, TextViews
from ..judges import Judges, stand_in_labels
from ..unaided import Unaided


class ClassTeacher(Teacher):
    """A row has one label, its class.

    Attributes:
        testimony: `[rows, K]` log-probabilities from a student that saw neither the row nor its answer, if any.
        declared_places: each class's place on a scale, if the user has said that they form one.
        log_prior: `[rows, K]`, for a subclass that knows more of each row than one label. Each batch carries it.
    """

    kind = "classes"
    one_per_row = calibrates = True
    log_prior: np.ndarray | None = None

    def __init__(
        self,
        *arguments: Any,
        testimony: np.ndarray | None = None,
        declared_places: np.ndarray | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(*arguments, **keywords)
        self.testimony, self.declared_places = testimony, declared_places

    def hearing(self, testimony: np.ndarray | None) -> Self:
        """A teacher of the same rows and answers, with this testimony. It shares the work that no student changes."""
        teacher = copy.copy(self)
        for name in ("_heard", "_unaided", "_first_suspicion"):
            vars(teacher).pop(name, None)
        teacher.testimony, teacher._lesson = None if testimony is None else testimony.astype(np.float16), None
        return teacher

    def predict(self, texts: Sequence[Any], vectors: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
        """No student has testified on new rows, so they are judged by weights that do not count on one."""
        if self.testimony is None:
            return super().predict(texts, vectors, labels)
        return self.hearing(None).predict(texts, vectors, labels)

    @cached_property
    def given(self) -> np.ndarray:
        return self.labels.astype(int)

    @cached_property
    def places(self) -> np.ndarray | None:
        """Each class's place on a scale: as declared, or as the names suggest and the rows bear out."""
        if self.declared_places is not None or (places := places_by_name(self.classes)) is None:
            return self.declared_places
        opinions, given = self._first_opinions()
        return places if misses_are_near(places, log_mean(opinions).argmax(1), given) else None

    def declare_order(self, order: Sequence[str]) -> None:
        self.declared_places = np.array(list(map(order.index, self.classes)))

    def without_slips(self) -> np.ndarray:
        """The lesson's targets, in which every label stands that is not a random slip."""
        targets = np.where(self.labels[:, None] >= 0, one_hot(self.labels, self.choices), self.lesson.targets)
        for rows, batch in self._batches():
            targets[rows] = self._before_answers().with_slips(batch, targets[rows])
        return targets

    def best_agreement(self) -> float:
        """How often the best of the other rows' opinions names a row's label."""
        opinions, given = self._first_opinions()
        return max(float((one.argmax(1) == given).sum() / max((given >= 0).sum(), 1)) for one in opinions)

    def _first_opinions(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Of the rows of the basis, learned from the given labels; and those labels."""
        batch = self._basis_batch()
        return self._by_labels.probabilities(batch), batch.given

    def _extra_arrays(self) -> dict[str, np.ndarray]:
        own = {"testimony": self.testimony, "declared_places": self.declared_places}
        return super()._extra_arrays() | {name: array for name, array in own.items() if array is not None}

    @cached_property
    def views(self) -> TextViews:
        return TextViews(self.texts, self.vectors, self.labels >= 0, self.keys, self.labels)

    @cached_property
    def _by_labels(self) -> Opinions:
        return Opinions(self.views.basis, one_hot(self.labels[self.views.basis.rows], self.choices))

    @cached_property
    def _deaf(self) -> Unaided:
        return Unaided(self.views.basis, self._basis_batch(), self._by_labels, self.labels)

    @cached_property
    def _heard(self) -> Unaided:
        return self._deaf if self.testimony is None else self._deaf.hearing(self._basis_batch())

    @cached_property
    def _unaided(self) -> Unaided:
        """A subclass may add evidence to what is known before the answers."""
        return self._heard

    def _sizes(self, texts: Sequence[str]) -> tuple[np.ndarray, int]:
        return np.ones(len(texts), dtype=int), len(texts)

    def _batch(self, rows: np.ndarray, vectors: list[Any], neighbours: Any, is_core: bool = False) -> Batch:
        log_prior, testimony = (
            None if values is None else values[rows].astype(np.float32) for values in (self.log_prior, self.testimony)
        )
        return Batch(vectors, neighbours, self.labels[rows], log_prior, is_core, testimony)

    def _basis_batch(self) -> Batch:
        basis = self.views.basis
        return self._batch(basis.rows, basis.vectors, self.views.basis_neighbours, is_core=True)

    def _batches(self, rows: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, Batch]]:
        """The basis, and then all other rows or those that are among these `rows`."""
        views = self.views
        yield views.basis.rows, self._basis_batch()
        if rows is None:
            yield from ((chunk[0], self._batch(*chunk)) for chunk in views.with_neighbours())
        else:
            for own, vectors in views.of_rows(np.setdiff1d(rows, views.basis.rows)):
                yield own, self._batch(own, vectors, views.nearest(vectors[1]))

    def _evidence(self, batch: Batch, text_scores: np.ndarray) -> Evidence:
        """What is known of these rows before any answer."""
        label, in_small_class = self._unaided.label_evidence(batch)
        evidence = {LABEL: label, SMALL_CLASS: in_small_class, TEXTS: text_scores}
        if self.places is not None:
            steps = abs(self.places[batch.given.clip(min=0), None] - self.places) * (batch.given[:, None] >= 0)
            evidence[NEAR_LABEL] = -steps.astype(np.float32)
        return evidence

    def _teach(self, answers: AllowedClasses, judges: Judges) -> np.ndarray:
        useful = answers.take(answers.allowed.sum(1) < self.choices, self.starts).without_copies(self.starts)
        core = self.views.core(useful.rows)
        useful = useful.take(np.isin(useful.rows, core.rows), self.starts)
        batch, scores = self._core_batch(core)
        judges = judges._replace(rows=np.intersect1d(judges.rows, useful.rows))
        self._aided = self._learn(core, batch, scores, useful, judges) if len(useful) else None

        posterior = np.empty((len(self.labels), self.choices), dtype=np.float32)
        for rows, vectors, neighbours in self.views.with_neighbours():
            posterior[rows] = self._posterior(self._batch(rows, vectors, neighbours))
        posterior[core.rows] = self._aided.beliefs if self._aided else self._unaided.posterior(batch, scores)
        return posterior

    def _core_batch(self, core: Core) -> tuple[Batch, np.ndarray]:
        """The core, and its unaided scores. Those were learned on the basis, so its other rows are new to them."""
        added = slice(len(self.views.basis.rows), None)
        vectors = [own[added] for own in core.vectors]
        parts = self._basis_batch(), self._batch(core.rows[added], vectors, self.views.nearest(vectors[1]))
        neighbours = sparse.vstack([part.neighbours for part in parts], format="csr")
        scores = np.vstack([self._unaided.text_scores(part) for part in parts])
        return self._batch(core.rows, core.vectors, neighbours, is_core=True), scores

    def _before_answers(self) -> Any:
        """`Unaided`, or what a subclass has in its place, as it was before any answer."""
        return self._heard

    def _suspicion(self, rows: np.ndarray) -> np.ndarray:
        unaided, suspicion = self._before_answers(), np.full(len(self.labels), np.nan)
        for own, batch in self._batches(rows):
            beliefs = unaided.posterior(batch, unaided.text_scores(batch))
            suspicion[own] = np.where(batch.given >= 0, -beliefs[np.arange(len(own)), batch.given.clip(min=0)], np.nan)
        return suspicion

    def _answered_as(self, answers: AllowedClasses, is_right: np.ndarray) -> np.ndarray:
        return answers.truth

    def _hits(self, guesses: np.ndarray, beliefs: np.ndarray, answers: AllowedClasses) -> np.ndarray:
        """A guess that a bare "no" leaves open counts by its probability among the classes that remain."""
        hits = restricted(beliefs, answers.allowed)[np.arange(len(guesses)), guesses]
        return np.column_stack([hits, np.ones(len(hits))])

    def _learn(self, core: Core, batch: Batch, scores: np.ndarray, answers: AllowedClasses, judges: Judges) -> Aided:
        place, anchors = np.empty(len(self.labels), dtype=int), self._spare(core.rows, answers, judges.anchors)
        place[core.rows] = np.arange(len(core.rows))
        allowed = np.ones(scores.shape, dtype=bool)
        allowed[place[answers.rows]] = answers.allowed
        allowed[place[anchors]] = self.labels[anchors, None] == np.arange(self.choices)
        fold = np.where(allowed.all(1), -1, self.keys[core.rows] % CONFIG.folds)
        judging, draws = place[np.concatenate([judges.rows, anchors])], self.keys[core.rows] >> 8
        labels = stand_in_labels(scores, batch.given, allowed, judging, self._before_answers().slip_rate, draws)
        return Aided(core, batch, self._evidence(batch, scores), allowed, fold, judging, labels)

    def _predict(
        self, texts: Sequence[str], vectors: np.ndarray, labels: np.ndarray, log_prior: np.ndarray | None = None
    ) -> np.ndarray:
        posterior = np.empty((len(texts), self.choices), dtype=np.float32)
        for rows, own in self.views.of_new(texts, vectors):
            prior = None if log_prior is None else log_prior[rows]
            posterior[rows] = self._posterior(Batch(own, self.views.nearest(own[1]), labels[rows], prior))
        return posterior

    def _posterior(self, batch: Batch) -> np.ndarray:
        scores = self._unaided.text_scores(batch)
        if self._aided is None:
            return self._unaided.posterior(batch, scores)
        return self._aided.posterior(batch, self._evidence(batch, scores))
