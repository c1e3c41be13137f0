"""One class for each text."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from scipy.special import softmax
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from ...cells import as_mark
from ...constants import NOT_CHECKED
from ...errors import InputError, listing, quoted
from ...maths.metrics import classification_metrics, score_predictions
from ...maths.ranking import discount_common, rank_labels
from ..inference import Predictor
from ..quality_head import QualityHead
from ..rows import column_names, is_stream, read_column, tokenize_texts, with_labels
from .base import Encoding, Labels, token_encodings


class TextEncoding(Encoding):
    """What the tasks share whose labels are about a whole text."""

    auto_class = AutoModelForSequenceClassification
    reads_chunks = True

    def tokenize(self, dataset: Any, tokenizer: Any, max_length: int, argument: str) -> Any:
        return tokenize_texts(dataset, tokenizer, max_length)

    def texts(self, dataset: Any, tokenizer: Any) -> list[Any]:
        """Each row's text. For rows that have only tokens, it is decoded, or is their ids."""
        if columns := [read_column(dataset, name) for name in ("text", "text_pair") if name in column_names(dataset)]:
            return [" ".join(filter(None, parts)) for parts in zip(*columns, strict=True)]
        token_ids = read_column(dataset, "input_ids")
        if tokenizer is None:
            return [" ".join(map(str, ids)) for ids in token_ids]
        return tokenizer.batch_decode(token_ids, skip_special_tokens=True)

    def embeddings(self, states: Tensor, attention_mask: Tensor | None) -> Tensor:
        mask = (torch.ones_like(states[..., 0]) if attention_mask is None else attention_mask).unsqueeze(-1)
        return (states * mask).sum(1) / mask.sum(1)


class ClassEncoding(TextEncoding):
    """Rows have `text`, and perhaps `text_pair`, or are tokenised already.

    Their `label` or `labels` is a class name or id. A missing value or −100 leaves a row unlabelled.
    """

    problem_type = "single_label_classification"
    metric_names = ("accuracy", "macro_f1")

    @classmethod
    def _classes_used(cls, labels: list[Any]) -> list[Any]:
        for label in labels:
            if isinstance(label, list) or (isinstance(label, float) and label == label and not label.is_integer()):
                raise InputError(
                    f"The task sequence needs one class per row, but train_dataset has the label {quoted(label)}. "
                    "For a list of classes, set task='multilabel'. Regression is not supported."
                )
        return list(dict.fromkeys(labels))

    @staticmethod
    def quality(head: QualityHead, outputs: Any, labels: Tensor, attention_mask: Tensor | None) -> Tensor:
        return head(token_encodings(outputs), labels, attention_mask)

    def slots(self, labels: Tensor) -> Tensor:
        """A row without a label is scored too."""
        return torch.ones_like(labels, dtype=torch.bool)

    def with_label_ids(self, dataset: Any, argument: str) -> Any:
        column = self.label_column(dataset)
        if column is None or is_stream(dataset):
            return dataset
        return with_labels(dataset, column, self.read_labels(dataset, argument).ids)

    def _read_ids(self, dataset: Any, column: str, argument: str) -> np.ndarray:
        return np.array(list(map(self.id_reader(dataset, column, argument), read_column(dataset, column))))

    def read_labels(self, dataset: Any, argument: str) -> Labels:
        ids = self._read_ids(dataset, self.label_column(dataset) or "label", argument)
        return Labels(ids, np.arange(len(ids) + 1))

    def read_marks(self, dataset: Any, labels: Labels, argument: str) -> np.ndarray:
        values = read_column(dataset, "is_correct")
        marks = {value: as_mark(value, argument) for value in set(values)}
        return np.where(labels.ids < 0, NOT_CHECKED, [marks[value] for value in values])

    def read_corrections(self, dataset: Any, argument: str) -> np.ndarray:
        return self._read_ids(dataset, "corrected_label", argument)

    def warn_of_labels(self, labels: np.ndarray) -> None:
        sizes = np.bincount(labels[labels >= 0], minlength=len(self.classes))
        if empty := [name for name, size in zip(self.classes, sizes, strict=True) if size == 0]:
            warnings.warn(f"No training row has the label {listing(empty)}.", stacklevel=2)

    def ranking_beliefs(self, beliefs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return discount_common(beliefs, labels)

    def compute_metrics(self, evaluation: Any) -> dict[str, float]:
        return classification_metrics(evaluation)

    def predict(self, predictor: Predictor, texts: Sequence[list[str]]) -> tuple[list[Any], np.ndarray]:
        logits = predictor.class_logits(texts, margin=lambda logits: np.diff(np.sort(logits)[:, -2:])[:, 0])
        return logits.argmax(1).tolist(), softmax(logits, axis=1).max(1)

    def score(self, predictions: Sequence[Any], labels: Sequence[Any]) -> dict[str, float]:
        return score_predictions(np.array(predictions), np.array(labels))

    def score_columns(
        self, dataset: Any, labels: Labels, marks: np.ndarray, beliefs: np.ndarray, quality: np.ndarray, beta: Any
    ) -> dict[str, Any]:
        p_wrong, probabilities = rank_labels(beliefs, labels.ids, marks, quality=quality)
        names, unlabelled = pa.array(self.classes), labels.ids < 0
        return {
            "row": np.arange(len(p_wrong)),
            "label": names.take(pa.array(labels.ids, mask=unlabelled)),
            "p_wrong": pa.array(p_wrong, mask=unlabelled),
            "suggested_label": names.take(probabilities.argmax(1)),
            "confidence": probabilities.max(1),
            "probabilities": pa.FixedSizeListArray.from_arrays(probabilities.ravel(), len(names)),
            **({} if beta is None else {"beta": pa.array(beta, from_pandas=True)}),
        }
