"""Reading a run's inputs, and checking them before any model is loaded."""

import os
import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from ..data.columns import Columns
from ..data.examples import Examples
from ..data.frames import index_of
from ..data.loading import find_texts, read_held_out_examples, read_training_examples
from ..data.reading import as_sources
from ..data.table import is_blank
from ..errors import InputError, listing, quoted
from ..labels.class_map import ClassMap, read_step
from ..labels.record import Record
from ..output.console import tell
from ..review.collecting import own_lines, with_sheets
from ..tasks import task_named
from .data_config import DataConfig
from .inputs import Inputs
from .scale import read_order
from .storage.folder import RunFolder
from .storage.migrations import FINDS_ANSWER_COLUMNS, IGNORES_PAIR_COLUMN
from .storage.record import whole_record
from .unlabelled import texts_alone

Relabel = Callable[[Examples], Examples]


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

    if config.ordered is not None:
        task.check_one_class("--ordered")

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
