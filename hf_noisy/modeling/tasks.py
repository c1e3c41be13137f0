"""What is particular to a task: how rows are encoded and where their labels sit."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import datasets
import numpy as np
import pyarrow as pa

from ..cells import as_name, name_key, sorted_names
from ..errors import InputError, listing, quoted
from ..maths.ranking import Ranking
from ..options import IGNORE_INDEX
from .loading import class_names, in_checkpoint_order
from .rows import column_names, is_stream, map_rows, read_column


class SequenceClassification:
    """One class for each text, or pair of texts.

    Rows have `text` (and perhaps `text_pair`) or are already tokenised. Their `label` or `labels` is a class name
    or id; a missing value or −100 leaves a row unlabelled.
    """

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = list(classes)

    @classmethod
    def agreed(cls, dataset: Any, config: Any, *, fixed_size: bool) -> Self:
        """Settle the classes between the training rows and a model. One that is not yet built has no `fixed_size`."""
        names, count = (None, 0) if dataset is None else cls._survey(dataset)
        known = class_names(config)
        size = getattr(config, "num_labels", count) if fixed_size or known or not count else count
        if fixed_size and size < count:
            raise InputError(f"The model has {size} outputs, but train_dataset has {count} classes. Set num_labels.")
        if names and not fixed_size:
            classes = in_checkpoint_order(names, config)
        elif known and size >= count:
            classes = known
        else:
            classes = [*(names or []), *map(str, range(len(names or []), max(size, count)))]
        if len(classes) < 2:
            raise InputError("Training needs at least two classes. Check the label column, and num_labels.")
        return cls(classes)

    @staticmethod
    def label_column(dataset: Any) -> str | None:
        names = column_names(dataset)
        return next((name for name in ("labels", "label") if name in names), None)

    @classmethod
    def _survey(cls, dataset: Any) -> tuple[list[str] | None, int]:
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

    @staticmethod
    def texts(dataset: Any, tokenizer: Any) -> list[str]:
        """Each row's text. For rows that have only tokens, it is decoded, or is their ids."""
        if columns := [read_column(dataset, name) for name in ("text", "text_pair") if name in column_names(dataset)]:
            return [" ".join(filter(None, parts)) for parts in zip(*columns, strict=True)]
        token_ids = read_column(dataset, "input_ids")
        if tokenizer is None:
            return [" ".join(map(str, ids)) for ids in token_ids]
        return tokenizer.batch_decode(token_ids, skip_special_tokens=True)

    def score_columns(self, labels: np.ndarray, ranking: Ranking) -> dict[str, Any]:
        """What `score_labels` returns, as Arrow columns."""
        names = pa.array(self.classes)
        return {
            "row": np.arange(len(labels)),
            "label": names.take(pa.array(labels, mask=labels < 0)),
            "p_wrong": pa.array(ranking.p_wrong, mask=labels < 0),
            "suggested_label": names.take(ranking.probabilities.argmax(1)),
            "confidence": ranking.probabilities.max(1),
            "probabilities": pa.FixedSizeListArray.from_arrays(ranking.probabilities.ravel(), len(names)),
        }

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
