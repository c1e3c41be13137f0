"""What a run has read, and setting some of its rows aside."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..constants import IGNORE_INDEX
from ..data.examples import Examples, digest
from ..labels.answers import Answers
from ..labels.record import Record
from ..labels.reviewers import Weighing
from ..labels.sample import Sample
from ..review.judging import Judgement
from ..tasks import Task, task_named


@dataclass(frozen=True)
class Inputs:
    """What a run has read.

    Attributes:
        record: the training rows, and all answers about them.
        trusted: rows that were taken from `validation` for the teacher.
        order: the classes from the lowest up, if the user has said that they form a scale.
        index: that of a DataFrame.
        judgement: what follows from the record, once a teacher has seen it.
    """

    record: Record
    validation: Examples | None
    test: Examples | None
    trusted_validation: bool
    trusted_test: bool
    unlabeled: list[str]
    sheets: list[str]
    trusted: Examples | None = None
    order: tuple[str, ...] = ()
    index: Any = None
    judgement: Judgement | None = None

    @property
    def train(self) -> Examples:
        return self.record.examples

    @cached_property
    def answers(self) -> Answers:
        return self.judgement.answers if self.judgement else self.record.answers()

    @cached_property
    def sample(self) -> Sample:
        if self.judgement:
            return self.judgement.sample
        return self.task.sample(self.train, self.answers).checked()

    @property
    def weighing(self) -> Weighing:
        return self.judgement.weighing if self.judgement else Weighing()

    @cached_property
    def dropped(self) -> set[int]:
        """The rows that no model trains on: a reviewer dropped them, or the class map dropped their class."""
        known = self.answers.known
        by_map = {row for row, is_dropped in enumerate(self.train.dropped or ()) if is_dropped}
        kept = {row for row, verdict in known.items() if verdict.correction != IGNORE_INDEX}
        return (by_map - kept) | {row for row, verdict in known.items() if verdict.dropped}

    @property
    def task(self) -> Task:
        return task_named(self.train.task)

    def with_classes(self, classes: Sequence[str]) -> "Inputs":
        """The same inputs with the classes in another order."""
        return replace(
            self,
            record=self.record.with_classes(classes),
            validation=self.validation and self.validation.with_classes(classes),
            test=self.test and self.test.with_classes(classes),
            trusted=self.trusted and self.trusted.with_classes(classes),
        )

    def sources(self) -> dict[str, Any]:
        """Where the inputs came from, under the names of `fit`'s arguments."""
        splits = {"data": self.train, "validation": self.validation, "test": self.test}
        return {
            **{name: rows.table.name for name, rows in splits.items() if rows and not rows.table.in_memory},
            **{f"{role}_column": name for role, name in vars(self.train.columns).items() if name is not None},
            "reviewed": self.sheets,
        }

    def fingerprints(self) -> dict[str, str | None]:
        return {
            "the training data": self.train.fingerprint(),
            "the reviewed answers": self.answers.fingerprint(),
            "the record of answers": self.record.fingerprint(),
            "the class descriptions": digest(self.train.descriptions),
            "the order of the classes": digest(self.order) if self.order else None,
            "the validation data": self.validation.fingerprint() if self.validation else None,
            "the test data": self.test.fingerprint() if self.test else None,
            "the unlabelled texts": digest(self.unlabeled),
        }


def split_off(rows: Sequence[int], count: int, seed: int = 0) -> tuple[list[int], list[int]]:
    """The other rows, and `count` rows drawn at random; both in their order."""
    drawn = set(random.Random(seed).sample(list(rows), count))
    return [row for row in rows if row not in drawn], sorted(drawn)


def without_rows(inputs: Inputs, rows: Sequence[int]) -> Inputs:
    kept = sorted(set(range(len(inputs.train))) - set(rows))
    return replace(inputs, record=inputs.record.select(kept), judgement=None)


def with_validation(inputs: Inputs) -> Inputs:
    """The inputs themselves if they have validation rows, else with a tenth of the labelled rows held out as such."""
    if inputs.validation:
        return inputs
    rows = [row for row in inputs.train.labelled_rows if row not in inputs.dropped]
    _, held_out = split_off(rows, min(max(len(rows) // 10, 1), 2000))
    return replace(without_rows(inputs, held_out), validation=inputs.train.select(held_out))
