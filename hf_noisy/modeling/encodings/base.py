"""What a trainer asks of a task's encoding: how rows are tokenised, where their labels sit, and how they score."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import datasets
import numpy as np
import pyarrow as pa
from torch import Tensor

from ...cells import as_name, name_key, sorted_names
from ...constants import DISPUTED, IGNORE_INDEX, NOT_CHECKED
from ...errors import InputError, listing, quoted
from ...files import PathLike
from ...maths.ranking import Ranking, rank_labels, reduce_rows
from .. import loading
from ..inference import Predictor
from ..quality_head import QualityHead
from ..rows import as_marks, column_names, is_stream, read_column, with_labels


class Labels(NamedTuple):
    """All labels of a data set in one array. Those of row `i` are `ids[starts[i] : starts[i + 1]]`."""

    ids: np.ndarray
    starts: np.ndarray


class Encoding(ABC):
    """A row has one label or many, and each is a choice among `num_choices`.

    In a batch, `labels` is `[rows, ...]` and `choices(logits)` is `[rows, ..., num_choices]`. A trainer needs to know
    no more, because every loss takes those shapes.
    """

    auto_class: ClassVar[Any]
    problem_type: ClassVar[str | None] = None
    text_column: ClassVar[str] = "text"
    label_columns: ClassVar[tuple[str, ...]] = ("labels", "label")
    # The keys of what `compute_metrics` returns.
    metric_names: ClassVar[tuple[str, ...]]
    # Whether the model's output layer reads each word, and not each text.
    by_word: ClassVar[bool] = False
    # Whether a long text can be read in chunks, as the mean of their logits.
    reads_chunks: ClassVar[bool] = False
    # Applied to the logits before the default metrics get them, where they are too large to keep.
    shrink_logits: ClassVar[Any] = None

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = list(classes)

    @property
    def num_choices(self) -> int:
        return len(self.classes)

    # Classes

    @classmethod
    def agreed(cls, dataset: Any, config: Any, *, fixed_size: bool) -> Self:
        """Settle the classes between the training rows and a model. One that is not yet built has no `fixed_size`."""
        names, count = (None, 0) if dataset is None else cls._survey(dataset)
        known = loading.class_names(config)
        size = getattr(config, "num_labels", count) if fixed_size or known or not count else count
        if fixed_size and size < count:
            raise InputError(f"The model has {size} outputs, but train_dataset has {count} classes. Set num_labels.")
        if names and not fixed_size:
            classes = loading.in_checkpoint_order(names, config)
        elif known and size >= count:
            classes = known
        else:
            classes = [*(names or []), *map(str, range(len(names or []), max(size, count)))]
        if len(classes) < 2:
            raise InputError("Training needs at least two classes. Check the label column, and num_labels.")
        return cls(classes)

    @classmethod
    def label_column(cls, dataset: Any) -> str | None:
        names = column_names(dataset)
        return next((name for name in cls.label_columns if name in names), None)

    @classmethod
    def _survey(cls, dataset: Any) -> tuple[list[str] | None, int]:
        """The class names that the training rows declare or use (`None` for bare ids), and how many classes."""
        column = cls.required_label_column(dataset)
        if declared := declared_names(dataset, column):
            return declared, len(declared)
        if is_stream(dataset):
            return None, 0
        values = [value for value in cls._classes_used(read_column(dataset, column)) if as_name(value)]
        if any(isinstance(value, str) for value in values):
            names = sorted_names({name_key(value): as_name(value) for value in values}.values())
            return names, len(names)
        return None, int(max(values, default=-1)) + 1

    @classmethod
    def required_label_column(cls, dataset: Any) -> str:
        if (column := cls.label_column(dataset)) is None:
            raise InputError(
                f"train_dataset has no `{cls.label_columns[1]}` column; it has {listing(column_names(dataset))}. "
                f"Rename yours: dataset.rename_column('...', '{cls.label_columns[1]}')."
            )
        return column

    @classmethod
    def _classes_used(cls, labels: list[Any]) -> list[Any]:
        """The different class names or ids in a label column."""
        return list(dict.fromkeys(value for label in labels for value in cls._as_list(label)))

    @classmethod
    def _as_list(cls, label: Any) -> list[Any]:
        if label is not None and not isinstance(label, list | tuple):
            raise InputError(f"This task needs a list as each row's label, but one is {quoted(label)}.")
        return list(label or ())

    def id_reader(self, dataset: Any, column: str, argument: str) -> Callable[[Any], int]:
        """Turns a column's class name or id into an id. A `ClassLabel` is matched by name where the names are ours."""
        ids = {name_key(name): index for index, name in enumerate(self.classes)}
        declared = declared_names(dataset, column) or []
        by_name = bool(declared) and all(name_key(name) in ids for name in declared)

        @cache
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

        return to_id

    # The model

    @classmethod
    def check_model(cls, config: Any) -> None:
        """Refuse, before its weights are downloaded, a checkpoint that cannot learn the task."""
        return

    def load(self, name: PathLike) -> Any:
        return loading.load_classifier(name, self.classes, self.auto_class, self.problem_type)

    def configure(self, config: Any) -> None:
        """Write the class names into a model's config, unless it has its own."""
        if loading.class_names(config) is None and not all(name.isdigit() for name in self.classes):
            loading.name_classes(config, self.classes)

    @staticmethod
    def head_labels(config: Any) -> int | None:
        """How many label embeddings a quality head needs."""
        return getattr(config, "num_labels", None)

    @staticmethod
    @abstractmethod
    def quality(head: QualityHead, outputs: Any, labels: Tensor, attention_mask: Tensor | None) -> Tensor:
        """β̂ for each of the labels, from the model's outputs."""

    def choices(self, logits: Tensor) -> Tensor:
        return logits

    def slots(self, labels: Tensor) -> Tensor:
        """Where a batch holds the entries of `Labels`."""
        return labels != IGNORE_INDEX

    def beliefs(self, logits: Tensor, labels: Tensor) -> Tensor:
        """What is kept of each visit to a label, for scoring it: `[rows, ..., num_beliefs]`."""
        return self.choices(logits).float().softmax(-1)

    @property
    def num_beliefs(self) -> int:
        return self.num_choices

    # The rows

    def with_label_ids(self, dataset: Any, argument: str) -> Any:
        """The data set with its labels as the model takes them, as far as that needs no tokenizer."""
        return dataset

    def with_corrections(self, dataset: Any, argument: str) -> Any:
        """The data set with each `corrected_label` in place of its row's label."""
        column = self.required_label_column(dataset)
        given, new = (self._comparable(dataset, name, argument) for name in (column, "corrected_label"))
        labels = [old if own in (None, "", IGNORE_INDEX) else own for old, own in zip(given, new, strict=True)]
        return with_labels(dataset.remove_columns([column, "corrected_label"]), column, labels)

    def _comparable(self, dataset: Any, column: str, argument: str) -> list[Any]:
        """A column of labels as ids, whether it holds names or ids."""
        values, to_id = read_column(dataset, column), self.id_reader(dataset, column, argument)
        if not self.classes:
            return values
        return [
            None if value is None else list(map(to_id, value)) if isinstance(value, list) else to_id(value)
            for value in values
        ]

    @abstractmethod
    def tokenize(self, dataset: Any, tokenizer: Any, max_length: int, argument: str) -> Any:
        """The rows with the model's inputs."""

    def collator(self, tokenizer: Any, network: Any, users: Any) -> Any:
        """What pads a batch. `None` stands for padding the inputs alone."""
        return users

    def read_labels(self, dataset: Any, argument: str) -> Labels:
        values = read_column(dataset, self.required_label_column(dataset))
        rows = [[label for label in self._as_list(row) if label != IGNORE_INDEX] for row in values]
        ids = np.array([label for row in rows for label in row], dtype=int)
        return Labels(ids, np.cumsum([0, *map(len, rows)]))

    def read_marks(self, dataset: Any, labels: Labels, argument: str) -> np.ndarray:
        """Each label's mark. A row's `is_correct` is one answer for all of its labels, or a list with one for each."""
        marks = np.full(len(labels.ids), NOT_CHECKED)
        for row, value in enumerate(read_column(dataset, "is_correct")):
            if value is not None:
                start, end = labels.starts[row : row + 2]
                marks[start:end] = as_marks(value, end - start, f"{argument}, row {row}")
        return marks

    def warn_of_labels(self, labels: np.ndarray) -> None:
        """Point out what is odd about the training labels."""
        return

    # What `relabel` needs, for the tasks that it suits

    def read_corrections(self, dataset: Any, argument: str) -> np.ndarray:
        """The `corrected_label` column, flat as the labels are."""
        raise NotImplementedError

    def texts(self, dataset: Any, tokenizer: Any) -> list[Any]:
        """What the teacher reads of each row."""
        raise NotImplementedError

    def embeddings(self, states: Tensor, attention_mask: Tensor | None) -> Tensor:
        """A vector for each token or each row of a batch, from the last hidden states."""
        return states

    # Scores

    def ranking_beliefs(self, beliefs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """What a model that learned from the given `labels` believes, as it should count against them."""
        return beliefs

    @abstractmethod
    def compute_metrics(self, evaluation: Any) -> dict[str, float]:
        """The default for Trainer's argument of that name."""

    @abstractmethod
    def predict(self, predictor: Predictor, texts: Sequence[list[str]]) -> tuple[list[Any], np.ndarray]:
        """Each text's label, and the model's confidence in it. `texts` is one list, or two for pairs."""

    @abstractmethod
    def score(self, predictions: Sequence[Any], labels: Sequence[Any]) -> dict[str, float]:
        """The metrics of what `predict` gave."""

    def score_columns(
        self, dataset: Any, labels: Labels, marks: np.ndarray, beliefs: np.ndarray, quality: np.ndarray, beta: Any
    ) -> dict[str, Any]:
        """What `score_labels` returns, as Arrow columns. A row is as suspect as its most suspect label."""
        ranking = rank_labels(beliefs, labels.ids, marks, quality=quality)
        starts = self.row_starts(dataset, labels.starts)
        p_wrong = self._row_suspicion(ranking.p_wrong, starts)
        p_wrong[reduce_rows(np.maximum, marks == DISPUTED, starts) == 1] = 1
        return {
            "row": np.arange(len(p_wrong)),
            "p_wrong": pa.array(p_wrong, from_pandas=True),
            **self._label_columns(dataset, labels.ids, ranking, starts),
            "p_wrong_each": as_lists(ranking.p_wrong, starts),
            **({} if beta is None else {"beta": as_lists(beta, starts)}),
        }

    def row_starts(self, dataset: Any, starts: np.ndarray) -> np.ndarray:
        """Where the labels of each row start, counting rows as the user gave them."""
        return starts

    def _row_suspicion(self, p_wrong: np.ndarray, starts: np.ndarray) -> np.ndarray:
        return reduce_rows(np.maximum, p_wrong, starts)

    def _label_columns(self, dataset: Any, ids: np.ndarray, ranking: Ranking, starts: np.ndarray) -> dict[str, Any]:
        """`label`, `suggested_label` and `confidence`, as far as the task has them."""
        return {}


def as_lists(values: Any, starts: np.ndarray, missing: np.ndarray | None = None) -> pa.Array:
    """A list for each row. It is `None` for the `missing` rows, by default those without values."""
    mask = pa.array(np.diff(starts) == 0 if missing is None else missing)
    return pa.LargeListArray.from_arrays(starts, pa.array(values), mask=mask)


def declared_names(dataset: Any, column: str) -> list[str] | None:
    """The names of a `ClassLabel` column, or of a column of lists of them."""
    feature = (getattr(dataset, "features", None) or {}).get(column) if hasattr(dataset, "column_names") else None
    feature = getattr(feature, "feature", feature)
    return list(feature.names) if isinstance(feature, datasets.ClassLabel) else None


def token_encodings(outputs: Any, name: str = "hidden_states") -> Tensor:
    # A classifier such as BART's has an encoder and a decoder.
    if isinstance(outputs, dict) and name == "hidden_states" and "encoder_hidden_states" in outputs:
        name = "encoder_hidden_states"
    if not isinstance(outputs, dict) or not outputs.get(name):
        raise InputError(
            f"The quality head reads token encodings, but the model returned no `{name}`. Return them in a dict "
            "beside `logits`, or use beta_mode='fixed'."
        )
    return outputs[name][-1]
