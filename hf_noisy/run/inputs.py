"""Everything that a run reads, checked before any model is loaded."""

import os
import random
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..constants import IGNORE_INDEX, NAMED_DATASETS
from ..data.columns import Columns
from ..data.config import TableConfig
from ..data.examples import Examples, digest
from ..data.frames import index_of
from ..data.loading import find_texts, read_held_out_examples, read_training_examples
from ..data.named import fetch_dataset
from ..data.reading import as_sources
from ..data.table import is_blank
from ..errors import InputError, listing, quoted
from ..files import PathLike
from ..flags import option
from ..labels.answers import Answers
from ..labels.class_map import ClassMap, read_step
from ..labels.record import Record
from ..labels.reviewers import Weighing
from ..labels.sample import Sample, given_classes
from ..output.console import tell
from ..review.collecting import own_lines, with_sheets
from ..review.judging import Judgement
from ..tasks import SEQUENCE, TASKS, Task, task_named
from .scale import read_order
from .storage.folder import RunFolder
from .storage.migrations import FINDS_ANSWER_COLUMNS, IGNORES_PAIR_COLUMN
from .storage.record import whole_record
from .unlabelled import texts_alone

FILE_HELP = "a CSV, TSV, JSON Lines, JSON, Parquet or .xlsx file, a saved `datasets` folder, or a Hub data set's name"
_TASK_HELP = "; ".join(f"{name}: {task.label}" for name, task in TASKS.items())

Relabel = Callable[[Examples], Examples]


@dataclass(frozen=True, kw_only=True)
class TaskConfig:
    """What a label is."""

    task: str = option(SEQUENCE.name, f"{_TASK_HELP}. By default, {SEQUENCE.name}", choices=TASKS, metavar="NAME")

    @property
    def task_facts(self) -> Task:
        return task_named(self.task)


@dataclass(frozen=True, kw_only=True)
class CorpusConfig(TaskConfig):
    """The rows to learn from."""

    data: Any = option(None, FILE_HELP, positional=True, metavar="FILE")
    dataset: str | None = option(None, "a published data set, in place of a file", choices=NAMED_DATASETS)
    unlabeled: Any = option(None, "more texts, as a table or a .txt file; repeatable", action="append", metavar="FILE")

    def files(self) -> dict[str, Any]:
        """The training data as `train`, and the other splits that a published data set brings."""
        if self.dataset is not None and self.task_facts is not SEQUENCE:
            raise InputError(f"--dataset {self.dataset} has one class per row. Leave out --task.")
        if (self.data is None) == (self.dataset is None):
            raise InputError("Give either a file or --dataset NAME.")
        return {"train": self.data} if self.dataset is None else fetch_dataset(self.dataset)


@dataclass(frozen=True, kw_only=True)
class SheetConfig:
    """Reviewers' answers."""

    reviewed: Any = option((), "a filled review sheet; repeatable", action="append", metavar="SHEET")
    allow_new_classes: bool = option(False, "let a correction name a class that the training data lacks")
    answers_as_votes: bool = option(False, "let the other evidence outvote an answer, even a lone reviewer's")

    @property
    def sheets(self) -> list[Any]:
        return as_sources(self.reviewed)


@dataclass(frozen=True, kw_only=True)
class DataConfig(SheetConfig, TableConfig, CorpusConfig):
    """All that a run reads."""

    previous: PathLike | None = option(None, "an earlier run, whose answers and class map carry over", metavar="RUN")
    class_map: Any = option(None, "a table of old and new: it renames, merges or drops classes", metavar="FILE")
    ordered: str | Sequence[str] | None = option(None, "the classes of a scale, from the lowest up", metavar="A,B,C")
    is_correct_column: str | None = option(None, "a column of FILE with a reviewer's yes or no", metavar="NAME")
    correction_column: str | None = option(None, "a column of FILE with a reviewer's corrections", metavar="NAME")
    validation: Any = option(None, "rows on which the checkpoint is chosen", metavar="FILE")
    trusted_validation: bool = option(False, "the validation labels are right")
    test: Any = option(None, "rows that are only scored", metavar="FILE")
    trusted_test: bool = option(False, "tell the report and the card that the test labels are right")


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
        return Sample.of(given_classes(self.train.labels), self.answers, one_per_row=self.task.one_per_row).checked()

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


def read_inputs(config: DataConfig, first_labels: Relabel | None = None, begun: Collection[str] = ()) -> Inputs:
    """`first_labels` labels a table that has only texts.

    `begun` is the recipe of a run that is resumed, which reads its columns as it did at first.
    """
    task, files = config.task_facts, config.files()
    sources = {
        split: files.get(split) if given is None else given
        for split, given in (("validation", config.validation), ("test", config.test))
    }
    if config.trusted_validation and sources["validation"] is None:
        raise InputError(
            "--trusted-validation says that the validation labels are right, but there is no --validation."
        )

    if config.ordered is not None and not task.one_per_row:
        raise InputError(f"--ordered is for one class per row, and the task has {task.label}. Leave it out.")

    record = _read_record(config, files["train"], first_labels, begun)
    train = record.examples
    validation, test = (
        None if source is None else read_held_out_examples(source, train, split, record.class_map.apply)
        for split, source in sources.items()
    )
    unlabeled = read_unlabeled(
        config.unlabeled, train.columns, task.name, by_character=train.table.layout.by_character
    )
    return Inputs(
        record,
        validation,
        test,
        config.trusted_validation,
        config.trusted_test or (config.test is None and test is not None),
        _without_test_texts(unlabeled, test),
        [str(sheet) for sheet in config.sheets if isinstance(sheet, str | os.PathLike)],
        order=read_order(config.ordered, train.classes),
        index=index_of(config.data),
    )


def _read_record(config: DataConfig, source: Any, first_labels: Relabel | None, begun: Collection[str]) -> Record:
    """The training rows, with the answers of the previous run, then of their own table, and then of the sheets."""
    previous = None if config.previous is None else RunFolder.load(config.previous)
    if previous and previous.task != config.task:
        raise InputError(f"{previous.path} has answers for --task {previous.task}. Give that task, or another run.")
    earlier = previous and whole_record(previous, allow_new_classes=config.allow_new_classes)
    class_map = earlier.class_map if earlier else ClassMap()
    if config.class_map is not None:
        class_map = class_map.then(read_step(config.class_map))
    try:
        train = read_training_examples(source, config.task_facts.examples, config, class_map.apply)
    except InputError:
        if first_labels is None or (texts := texts_alone(source, config.task_facts, config)) is None:
            raise
        train = first_labels(texts)
    else:
        if IGNORES_PAIR_COLUMN not in begun and (pair := _unread_pair(train)):
            config = replace(config, text_pair_column=pair)
            train = read_training_examples(source, config.task_facts.examples, config, class_map.apply)
    record = earlier.carried_to(train, class_map, str(config.previous)) if earlier else Record(train, (), class_map)

    columns = [config.is_correct_column, config.correction_column]
    usual = [train.table.find(name) for name in ("is_correct", "corrected_label")]
    usual = [None if name in (*vars(train.columns).values(), train.table.layout.marks) else name for name in usual]
    if FINDS_ANSWER_COLUMNS in begun:
        columns = [named or found for named, found in zip(columns, usual, strict=True)]
    elif any(usual) and not any(columns) and not train.table.layout.corrections:
        tell(
            "Note",
            "no column of the file is read as answers, unless --is-correct-column or --correction-column names it",
        )
    how: dict[str, Any] = {"allow_new_classes": config.allow_new_classes, "takes_map": True}
    record = with_sheets(record.added(own_lines(train, *columns), **how), config.sheets, **how)
    return replace(record, as_votes=config.answers_as_votes)


def _unread_pair(train: Examples) -> str | None:
    """A filled column that is named `text_pair`, and has no other role."""
    name = train.table.find("text_pair")
    if name is None or train.pairs or train.has_tags or name in vars(train.columns).values():
        return None
    return None if all(map(is_blank, train.table.sample()[name])) else name


def read_texts(source: Any, named: Columns, task: str = "sequence", **how: Any) -> list[str]:
    """The texts of a table, or the lines of a .txt file. `how` is for `find_texts`."""
    kind = task_named(task).examples
    records = kind.text_records(*find_texts(kind, source, named, **how))
    texts = [text for _, row_texts in records for text in row_texts if text.strip()]
    if not texts:
        raise InputError(
            f"{source} holds no text. Give a table with a text column, or a .txt file with one text a line."
        )
    return texts


def read_unlabeled(sources: Any, columns: Columns, task: str = "sequence", **how: Any) -> list[str]:
    """The training file's `columns` are used where a source has them."""
    return [
        text for source in as_sources(sources) for text in read_texts(source, Columns(), task, hint=columns, **how)
    ]


def _without_test_texts(texts: list[str], test: Examples | None) -> list[str]:
    test_texts = {text.strip() for text in (*test.texts, *(test.pairs or ()))} if test else set()
    kept = [text for text in texts if text.strip() not in test_texts]
    if texts and not kept:
        raise InputError("--unlabeled holds only the test file's texts, which must never be trained on. Leave it out.")
    if len(kept) < len(texts):
        warnings.warn(
            f"{len(texts) - len(kept):,} unlabelled texts are in the test file, and are left out.", stacklevel=2
        )
    return kept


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


def describe_inputs(inputs: Inputs) -> None:
    train, columns = inputs.train, inputs.train.columns
    unlabelled = len(train) - train.labelled_count - sum(train.dropped or ())
    texts = " and ".join(quoted(name) for name in (columns.text, columns.text_pair) if name is not None)
    label = "no label" if columns.label is None else f"label in {quoted(columns.label)}"
    tell("Data", f"{len(train):,} rows of {train.table.name}; text in {texts}, {label}")
    if train.table.layout.names:
        tell("Layout", "; ".join(train.table.layout.names))
    labels = listing(train.classes) or inputs.task.label
    tell(
        "Classes" if train.classes else "Labels",
        labels + (f"; {unlabelled:,} rows have no label" if unlabelled else ""),
    )
    if inputs.answers.verdicts:
        tell("Reviewed", inputs.answers.summary())
    if inputs.record.spent:
        tell("Reviewed", "the file was changed by these answers, so estimates need a new random sample")
    if inputs.dropped:
        tell("Dropped", f"{len(inputs.dropped):,} rows, which no model trains on")
    if inputs.validation:
        trust = "trusted" if inputs.trusted_validation else "noisy (--trusted-validation says that they are right)"
        tell("Validation", f"{len(inputs.validation):,} rows, whose labels are taken as {trust}")
    else:
        tell("Validation", "none; every row is trained on and scored")
