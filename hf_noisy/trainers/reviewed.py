"""Review sheets as the columns of a data set that trainers read their answers from."""

import uuid
import warnings
from collections.abc import Callable, Collection
from typing import Any

import datasets

from ..constants import IGNORE_INDEX, NOT_CHECKED, RIGHT
from ..data.config import TableConfig
from ..data.examples import Examples, Label
from ..data.loading import read_examples
from ..data.reading import as_sources
from ..errors import InputError
from ..labels.answers import Verdict
from ..labels.record import Record
from ..modeling.encodings.base import Encoding, declared_names
from ..modeling.rows import column_names, read_column
from ..modeling.sampling import ANSWER_COLUMNS
from ..review.collecting import with_sheets
from ..tasks import Task

_NO_CORRECTION = (None, "", IGNORE_INDEX, -1)


def with_answers(dataset: Any, reviewed: Any, task: Task, encoding: Encoding) -> datasets.Dataset:
    """The data set with the `ANSWER_COLUMNS` of the sheets. A row that a reviewer dropped loses its label."""
    record = with_sheets(Record(_as_examples(dataset, task, encoding)), as_sources(reviewed))
    known, labels = record.answers().known, record.examples.labels
    verdicts = [known.get(row, Verdict()) for row in range(len(dataset))]
    model_id = _id_reader(dataset, record.examples, encoding)

    def as_cell(label: Label) -> Any:
        if label == IGNORE_INDEX or isinstance(label, str):
            return None if label == IGNORE_INDEX else label
        return model_id(label) if isinstance(label, int) else list(map(model_id, label))

    # A row without a label has nothing to mark, so its correction becomes a label that is right.
    if first := {row for row, one in known.items() if labels[row] == IGNORE_INDEX != one.correction}:
        cells = [as_cell(one.correction) if row in first else None for row, one in enumerate(verdicts)]
        dataset = encoding.with_corrections(_added(dataset, "corrected_label", cells), "reviewed")
        verdicts = [Verdict(RIGHT) if row in first else one for row, one in enumerate(verdicts)]
    columns = {
        "is_correct": [None if one.mark == NOT_CHECKED else one.mark == RIGHT for one in verdicts],
        "corrected_label": [as_cell(one.correction) for one in verdicts],
        "drawn": [one.drawn for one in verdicts],
        "dropped": [one.dropped for one in verdicts],
    }
    for name, values in columns.items():
        dataset = _added(dataset, name, values)
    dropped = {row for row, one in known.items() if one.dropped}
    return _cleared(dataset, encoding.required_label_column(dataset), dropped)


def corrected(dataset: datasets.Dataset, encoding: Encoding, *, drops_rejected: bool) -> datasets.Dataset:
    """The data set with each `corrected_label` in place of its label, and without the marks on those that went.

    With `drops_rejected`, a row that was only marked wrong loses its label.
    """
    mended = {row for row, label in enumerate(read_column(dataset, "corrected_label")) if label not in _NO_CORRECTION}
    if drops_rejected:
        rejected = {row for row, mark in enumerate(read_column(dataset, "is_correct")) if mark is False} - mended
        dataset = _cleared(dataset, encoding.required_label_column(dataset), rejected)
    if "is_correct" in column_names(dataset):
        dataset = _cleared(dataset, "is_correct", mended)
    # The marks that remain are no random sample.
    dataset = dataset.remove_columns([name for name in column_names(dataset) if name == "drawn"])
    return encoding.with_corrections(dataset, "train_dataset")


def _added(dataset: datasets.Dataset, column: str, values: list[Any], feature: Any = None) -> datasets.Dataset:
    return dataset.add_column(column, values, new_fingerprint=uuid.uuid4().hex, feature=feature)


def _cleared(dataset: datasets.Dataset, column: str, rows: Collection[int]) -> datasets.Dataset:
    """The data set with `None` in these rows of a column."""
    if not rows:
        return dataset
    values = [None if row in rows else value for row, value in enumerate(read_column(dataset, column))]
    return _added(dataset.remove_columns(column), column, values, dataset.features[column])


def _as_examples(dataset: Any, task: Task, encoding: Encoding) -> Examples:
    """The rows as `audit` reads them, so that its sheets find their texts and class names."""
    text = encoding.text_column
    if not isinstance(dataset, datasets.Dataset) or text not in (names := column_names(dataset)):
        raise InputError(f"reviewed= finds rows by their text. Give train_dataset as a `Dataset` with `{text}`.")
    if own := [name for name in ANSWER_COLUMNS if name in names]:
        raise InputError(f"train_dataset has answers of its own in `{own[0]}`. Remove that column, or reviewed=.")
    label, pair = encoding.required_label_column(dataset), "text_pair" if "text_pair" in names else None
    rows = dataset.with_format(None).select_columns([name for name in (text, pair, label) if name])
    config = TableConfig(text_column=text, text_pair_column=pair, label_column=label, missing_label=IGNORE_INDEX)
    # What is odd about the rows themselves is for the trainer to say.
    with warnings.catch_warnings(action="ignore"):
        examples = read_examples(rows, task.examples, config)
    if len(examples) != len(dataset):
        raise InputError("reviewed= needs a text or a label in every row of train_dataset. Remove the empty rows.")
    return examples


def _id_reader(dataset: datasets.Dataset, examples: Examples, encoding: Encoding) -> Callable[[int], int]:
    """From a class id of the examples to the model's. Rows with bare ids have those as their classes' names."""
    column = encoding.required_label_column(dataset)
    to_id, declared = encoding.id_reader(dataset, column, "reviewed"), declared_names(dataset, column) or []

    def model_id(index: int) -> int:
        if index == IGNORE_INDEX:
            return index
        if (name := examples.classes[index]) in declared:
            return to_id(declared.index(name))
        return to_id(int(name) if name.isdecimal() and name not in encoding.classes else name)

    return model_id
