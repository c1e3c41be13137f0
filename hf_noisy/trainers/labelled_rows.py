"""A trainer's data sets: their tokens, labels and answers."""

from dataclasses import replace
from typing import Any

import datasets
import numpy as np
from transformers import PreTrainedTokenizerBase

from ..constants import IGNORE_INDEX, NOT_CHECKED, RIGHT, WRONG
from ..data.reading import as_sources
from ..errors import InputError, listing
from ..modeling.collator import DataCollatorForNoisyLabels
from ..modeling.rows import as_dataset, column_names, is_stream, read_column
from ..modeling.sampling import RowPreparer, without_marks
from .reviewed import corrected, with_answers
from .teaching import TeachingTrainer


class LabelledRowsTrainer(TeachingTrainer):
    """Takes rows with raw text and class names, as each task describes, or rows that are tokenised already."""

    # False where the user's collator must see the columns as they are.
    _reads_text: bool
    processing_class: Any

    def _needs_tokenizing(self, dataset: Any) -> bool:
        names = column_names(dataset)
        return (
            self._reads_text
            and "input_ids" not in names
            and self.encoding.text_column in names
            and hasattr(dataset, "map")
        )

    def _learns_from_marks(self, dataset: Any) -> bool:
        """Whether the method needs the wrong labels, with a mark that says so, rather than their corrections."""
        return False

    def _answered_rows(self, dataset: Any, reviewed: Any) -> Any:
        """The training rows with the reviewers' answers, as the method takes them."""
        if sheets := as_sources(reviewed):
            dataset = with_answers(dataset, sheets, self.task, self.encoding)
        if dataset is None or "corrected_label" not in column_names(dataset) or self._learns_from_marks(dataset):
            return dataset
        if not isinstance(dataset, datasets.Dataset):
            raise InputError("train_dataset has `corrected_label`, which is read only from a `datasets.Dataset`.")
        return corrected(dataset, self.encoding, drops_rejected=bool(sheets))

    def _prepare_dataset(self, dataset: Any, argument: str) -> Any:
        if isinstance(dataset, dict):
            return {name: self._prepare_dataset(split, f"{argument}[{name!r}]") for name, split in dataset.items()}
        if dataset is None or isinstance(dataset, str):
            return dataset
        dataset = self.encoding.with_label_ids(as_dataset(dataset, argument), argument)
        if self._needs_tokenizing(dataset):
            self.processing_class = self._find_tokenizer(self.processing_class, self.model, required=True)
            return self.encoding.tokenize(dataset, self.processing_class, self._chunker().most_tokens, argument)
        names = column_names(dataset)
        if self._reads_text and hasattr(self.model, "main_input_name") and self.model.main_input_name not in names:
            text = self.encoding.text_column
            raise InputError(
                f"{argument} has neither `{text}` nor `{self.model.main_input_name}`; it has {listing(names)}. "
                f"Rename your text column: dataset.rename_column('...', '{text}')."
            )
        return dataset

    def _build_collator(self, users: Any, network: Any) -> DataCollatorForNoisyLabels:
        if not isinstance(users, DataCollatorForNoisyLabels):
            tokenizer = self.processing_class if isinstance(self.processing_class, PreTrainedTokenizerBase) else None
            users = DataCollatorForNoisyLabels(tokenizer, collator=users)
        collator = self.encoding.collator(users.tokenizer, network, users.collator)
        return users if collator is users.collator else replace(users, collator=collator)

    def _read_labels(self) -> None:
        """Keep the training rows' labels and marks at hand. A stream has none to keep."""
        self.labels = self.marks = self.corrections = np.zeros(0, dtype=int)
        self.label_starts = np.zeros(1, dtype=int)
        if self.train_dataset is None or is_stream(self.train_dataset):
            return
        self.labels, self.label_starts = labels = self.encoding.read_labels(self.train_dataset, "train_dataset")
        self.marks = self.encoding.read_marks(self.train_dataset, labels, "train_dataset")
        self.encoding.warn_of_labels(self.labels)
        self.corrections = np.full(len(self.labels), IGNORE_INDEX)
        if self.task.has_classes and "corrected_label" in column_names(self.train_dataset):
            self.corrections = self.encoding.read_corrections(self.train_dataset, "train_dataset")
        mended = (self.corrections >= 0) & (self.labels >= 0)
        implied = np.where(self.corrections == self.labels, RIGHT, WRONG)
        if (clashes := self._rows_with(mended & (self.marks >= 0) & (self.marks != implied))).size:
            raise InputError(f"train_dataset, row {clashes[0]}: is_correct and corrected_label contradict each other.")
        self.marks = np.where(mended, implied, self.marks)

    def _phases(self) -> list[np.ndarray]:
        return [self._rows_with(self.labels >= 0)]

    def _dropped_rows(self) -> np.ndarray:
        """Those that a reviewer dropped. They have no label, and must not be given one."""
        return np.flatnonzero(read_column(self.train_dataset, "dropped"))

    def _token_columns(self) -> tuple[str, ...]:
        return ("input_ids",) if self.task.has_classes else ("input_ids", "labels")

    def _row_preparer(self) -> RowPreparer:
        return without_marks

    def evaluate(self, eval_dataset: Any = None, *args: Any, **kwargs: Any) -> dict[str, float]:
        return super().evaluate(self._prepare_dataset(eval_dataset, "eval_dataset"), *args, **kwargs)

    def predict(self, test_dataset: Any, *args: Any, **kwargs: Any) -> Any:
        return super().predict(self._prepare_dataset(test_dataset, "test_dataset"), *args, **kwargs)

    def describe(self) -> dict[str, Any]:
        # A run may know of answers that it has already applied to the labels.
        starts = (
            self.encoding.row_starts(self.train_dataset, self.label_starts) if len(self.labels) else self.label_starts
        )
        reviewed = max(len(self._rows_with(self._answered(), starts)), self.model.info.get("reviewed_rows", 0))
        counts = {"training_rows": len(starts) - 1, "reviewed_rows": reviewed}
        return {**super().describe(), **counts}

    def _answered(self) -> np.ndarray:
        return (self.marks != NOT_CHECKED) | (self.corrections >= 0)
