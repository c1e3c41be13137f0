"""Reading the kinds of data set that Trainer accepts in one way."""

import uuid
from collections.abc import Callable, Mapping
from typing import Any

import datasets
import numpy as np
import pyarrow.compute as pc
from torch.utils.data import IterableDataset

from ..cells import as_mark
from ..constants import DISPUTED, WRONG
from ..errors import InputError, listing

# Texts are tokenised, sorted by length and handed to a process this many at a time. So memory does not grow with their
# number, and the batches are the same however many processes there are.
ROWS_AT_ONCE = 2048


def as_dataset(data: Any, argument: str) -> Any:
    """A data set that Trainer can serve. DataFrames and lists of text rows are converted."""
    if isinstance(data, datasets.DatasetDict | datasets.IterableDatasetDict):
        raise InputError(
            f"{argument} holds several splits: {listing(data)}. Pick one, as in {argument}=data[{next(iter(data))!r}]."
        )
    if hasattr(data, "iloc"):
        return datasets.Dataset.from_pandas(data, preserve_index=False)
    if isinstance(data, list) and data and {"text", "tokens"} & set(data[0]) and "input_ids" not in data[0]:
        return datasets.Dataset.from_list(data)
    if data is not None and not is_stream(data) and len(data) == 0:
        raise InputError(f"{argument} has no rows.")
    return data


def is_stream(dataset: Any) -> bool:
    return isinstance(dataset, IterableDataset | datasets.IterableDataset)


def column_names(dataset: Any) -> list[str]:
    return list(getattr(dataset, "column_names", None) or first_row(dataset))


def first_row(dataset: Any) -> Mapping[str, Any]:
    return next(iter(dataset)) if is_stream(dataset) else dataset[0]


def _is_stored(dataset: Any) -> bool:
    return isinstance(dataset, datasets.Dataset) and dataset.format["type"] != "custom"


def read_column(dataset: Any, name: str) -> list[Any]:
    """A column's values as plain Python objects, and `None` where a row lacks it."""
    if isinstance(dataset, datasets.Dataset) and name not in dataset.column_names and name not in dataset[0]:
        return [None] * len(dataset)
    if _is_stored(dataset):
        return dataset.with_format("arrow", columns=[name])[:][name].to_pylist()
    values = (dataset[row].get(name) for row in range(len(dataset)))
    return [value.tolist() if hasattr(value, "tolist") else value for value in values]


def as_marks(answer: Any, count: int, where: str) -> list[int]:
    """A mark for each of a row's `count` labels, from one answer for them all or a list with one for each."""
    if not isinstance(answer, list | tuple):
        mark = as_mark(answer, where)
        return [DISPUTED if mark == WRONG and count > 1 else mark] * count
    if len(answer) != count:
        raise InputError(f"{where}: is_correct has {len(answer)} marks for {count} labels. Give one for each label.")
    return [mark if mark == DISPUTED else as_mark(mark, where) for mark in answer]


def with_labels(dataset: Any, column: str, values: Any) -> Any:
    """The data set with these values as its only label column. Only a `datasets.Dataset` is rewritten."""
    if not _is_stored(dataset):
        return dataset
    others = dataset.remove_columns([name for name in ("label", "labels") if name in dataset.column_names])
    return others.add_column(column, values, new_fingerprint=uuid.uuid4().hex)


def stored_token_ids(dataset: Any, name: str = "input_ids") -> Any:
    """A column of token ids in Arrow, or `None` if the rows are made on the fly."""
    if not _is_stored(dataset) or name not in dataset.column_names:
        return None
    return dataset.with_format("arrow", columns=[name])[:][name]


def map_rows(dataset: Any, encode: Callable[..., Any], **kwargs: Any) -> Any:
    """`dataset.map` in batches. It neither hashes `encode` nor leaves the user's texts in a cache on disk."""
    if not is_stream(dataset):
        kwargs.update(keep_in_memory=True, load_from_cache_file=False, new_fingerprint=uuid.uuid4().hex)
    return dataset.map(encode, batched=True, **kwargs)


def encode_texts(tokenizer: Any, *texts: list[str], max_length: int) -> Any:
    """Tokenise texts or pairs. An empty text gets one token where the tokenizer adds none of its own."""
    if not tokenizer.num_special_tokens_to_add():
        texts = ([text or " " for text in texts[0]], *texts[1:])
    return tokenizer(*texts, truncation=True, max_length=max_length)


def encode_rows(tokenizer: Any, rows: Mapping[str, list[Any]], max_length: int) -> Any:
    texts = [[text or "" for text in rows[name]] for name in ("text", "text_pair") if name in rows]
    return encode_texts(tokenizer, *texts, max_length=max_length)


def tokenize_texts(dataset: Any, tokenizer: Any, max_length: int) -> Any:
    return map_rows(dataset, lambda rows: encode_rows(tokenizer, rows, max_length))


def token_counts(dataset: Any, name: str = "input_ids", rows: np.ndarray | None = None) -> np.ndarray:
    """The length of some or all rows."""
    if (token_ids := stored_token_ids(dataset, name)) is not None:
        return pc.list_value_length(token_ids).to_numpy()[slice(None) if rows is None else rows]
    return np.array(
        [len(dataset[row].get(name, ())) for row in (range(len(dataset)) if rows is None else rows.tolist())]
    )
