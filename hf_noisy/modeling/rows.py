"""Reading the kinds of data set that Trainer accepts in one way."""

import uuid
from collections.abc import Callable
from typing import Any

import datasets
import numpy as np
import pyarrow.compute as pc
from torch.utils.data import IterableDataset

from ..cells import as_mark
from ..errors import InputError, listing
from ..options import NOT_CHECKED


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
