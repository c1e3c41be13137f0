"""What is particular to a task: how rows are encoded and where their labels sit."""

import uuid
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import datasets
import numpy as np
import pyarrow.compute as pc
from torch.utils.data import IterableDataset

from ..cells import as_mark, as_name, name_key, sorted_names
from ..errors import InputError, listing, quoted
from ..options import IGNORE_INDEX, NOT_CHECKED


def as_dataset(data: Any, argument: str) -> Any:
    """A data set that Trainer can serve. DataFrames and lists of text rows are converted."""
    if isinstance(data, datasets.DatasetDict | datasets.IterableDatasetDict):
        raise InputError(
            f"{argument} holds several splits: {listing(data)}. Pick one, as in {argument}=data[{next(iter(data))!r}]."
        )
    if hasattr(data, "iloc"):
        return datasets.Dataset.from_pandas(data, preserve_index=False)
    if isinstance(data, list) and data and "text" in data[0] and "input_ids" not in data[0]:
        return datasets.Dataset.from_list(data)
    if data is not None and not is_stream(data) and len(data) == 0:
        raise InputError(f"{argument} has no rows.")
    return data


def is_stream(dataset: Any) -> bool:
    return isinstance(dataset, IterableDataset | datasets.IterableDataset)


def column_names(dataset: Any) -> list[str]:
    return list(getattr(dataset, "column_names", None) or (next(iter(dataset)) if is_stream(dataset) else dataset[0]))


def read_column(dataset: Any, name: str) -> list[Any]:
    """A column's values as plain Python objects."""
    if isinstance(dataset, datasets.Dataset) and dataset.format["type"] != "custom":
        return dataset.with_format("arrow", columns=[name])[:][name].to_pylist()
    values = (dataset[row].get(name) for row in range(len(dataset)))
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def read_marks(dataset: Any, argument: str) -> np.ndarray:
    """Each row's `is_correct` as `RIGHT`, `WRONG` or `NOT_CHECKED`."""
    if isinstance(dataset, datasets.Dataset) and "is_correct" not in dataset.column_names:
        return np.full(len(dataset), NOT_CHECKED)
    values = read_column(dataset, "is_correct")
    marks = {value: as_mark(value, argument) for value in set(values)}
    return np.array([marks[value] for value in values])


def stored_token_ids(dataset: Any, name: str = "input_ids") -> Any:
    """A column of token ids in Arrow, or `None` if the rows are made on the fly."""
    stored = isinstance(dataset, datasets.Dataset) and dataset.format["type"] != "custom"
    if not stored or name not in dataset.column_names:
        return None
    return dataset.with_format("arrow", columns=[name])[:][name]


def map_rows(dataset: Any, encode: Callable[[dict[str, list[Any]]], Any], **kwargs: Any) -> Any:
    """`dataset.map` in batches. It neither hashes `encode` nor leaves the user's texts in a cache on disk."""
    if not is_stream(dataset):
        kwargs.update(keep_in_memory=True, load_from_cache_file=False, new_fingerprint=uuid.uuid4().hex)
    return dataset.map(encode, batched=True, **kwargs)


def token_counts(dataset: Any, name: str = "input_ids") -> np.ndarray:
    if (token_ids := stored_token_ids(dataset, name)) is not None:
        return pc.list_value_length(token_ids).to_numpy()
    return np.array([len(dataset[row].get(name, ())) for row in range(len(dataset))])


class SequenceClassification:
    """One class for each text, or pair of texts.

    Rows have `text` (and perhaps `text_pair`) or are already tokenised. Their `label` or `labels` is a class name
    or id; a missing value or −100 leaves a row unlabelled.
    """

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = list(classes)

    @staticmethod
    def label_column(dataset: Any) -> str | None:
        names = column_names(dataset)
        return next((name for name in ("labels", "label") if name in names), None)

    @classmethod
    def survey(cls, dataset: Any) -> tuple[list[str] | None, int]:
        """The class names that the training rows declare or use (`None` for bare ids), and how many classes."""
        column = cls.label_column(dataset)
        if column is None:
            raise InputError(
                f"train_dataset has no `label` column; it has {listing(column_names(dataset))}. "
                "Rename yours: dataset.rename_column('...', 'label')."
            )
        if declared := _declared_names(dataset, column):
            return declared, len(declared)
        if is_stream(dataset):
            return None, 0
        values = [value for value in read_column(dataset, column) if as_name(value)]
        for value in values:
            if isinstance(value, list) or (isinstance(value, float) and not value.is_integer()):
                raise InputError(
                    f"This trainer needs one class per row, but train_dataset has the label {quoted(value)}. "
                    "Multi-label and regression targets are not supported."
                )
        if any(isinstance(value, str) for value in values):
            names = sorted_names({name_key(value): as_name(value) for value in dict.fromkeys(values)}.values())
            return names, len(names)
        return None, int(max(values, default=-1)) + 1

    def label_ids(self, dataset: Any, column: str, argument: str) -> np.ndarray:
        """A column of class names or ids as ids. A `ClassLabel` is matched by name where the names are ours."""
        ids = {name_key(name): index for index, name in enumerate(self.classes)}
        declared = _declared_names(dataset, column) or []
        by_name = bool(declared) and all(name_key(name) in ids for name in declared)

        def to_id(value: Any) -> int:
            if not as_name(value) or value in (IGNORE_INDEX, -1 if declared else None):
                return IGNORE_INDEX
            if by_name:
                return ids[name_key(declared[value])]
            if isinstance(value, str) and name_key(value) in ids:
                return ids[name_key(value)]
            if isinstance(value, int | float) and 0 <= value < len(self.classes):
                return int(value)
            raise InputError(
                f"{argument} has the {column} {quoted(value)}, but the model's {len(self.classes)} classes are "
                f"{listing(self.classes)}. Use these names, or ids from 0, or −100 for a row without a label."
            )

        values = read_column(dataset, column)
        known = {value: to_id(value) for value in dict.fromkeys(values)}
        return np.array([known[value] for value in values])

    def with_label_ids(self, dataset: Any, argument: str) -> Any:
        """The data set with class ids in its label column. Only a `datasets.Dataset` is rewritten."""
        column = self.label_column(dataset)
        if column is None or is_stream(dataset):
            return dataset
        ids = self.label_ids(dataset, column, argument)
        if not isinstance(dataset, datasets.Dataset) or dataset.format["type"] == "custom":
            return dataset
        return dataset.remove_columns(
            [name for name in ("label", "labels") if name in dataset.column_names]
        ).add_column(column, ids)

    @staticmethod
    def tokenize(dataset: Any, tokenizer: Any, max_length: int) -> Any:
        def encode(rows: dict[str, list[Any]]) -> Any:
            texts = [[text or "" for text in rows[name]] for name in ("text", "text_pair") if name in rows]
            return encode_texts(tokenizer, *texts, max_length=max_length)

        return map_rows(dataset, encode)

    def warn_of_empty_classes(self, labels: np.ndarray) -> None:
        sizes = np.bincount(labels[labels >= 0], minlength=len(self.classes))
        if empty := [name for name, size in zip(self.classes, sizes, strict=True) if size == 0]:
            warnings.warn(f"No training row has the label {listing(empty)}.", stacklevel=2)


def encode_texts(tokenizer: Any, *texts: list[str], max_length: int) -> Any:
    """Tokenise texts or pairs. An empty text gets one token where the tokenizer adds none of its own."""
    if not tokenizer.num_special_tokens_to_add():
        texts = ([text or " " for text in texts[0]], *texts[1:])
    return tokenizer(*texts, truncation=True, max_length=max_length)


def _declared_names(dataset: Any, column: str) -> list[str] | None:
    feature = (getattr(dataset, "features", None) or {}).get(column) if hasattr(dataset, "column_names") else None
    return list(feature.names) if isinstance(feature, datasets.ClassLabel) else None
