"""Metrics that need no network."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np
from sklearn.metrics import accuracy_score, f1_score


class ClassificationScores(evaluate.Metric):
    """Accuracy, and F1 averaged over the classes that occur in the references."""

    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features({"predictions": datasets.Value("int64"), "references": datasets.Value("int64")})
        return evaluate.MetricInfo(description="Accuracy and macro F1.", citation="", features=features)

    def _compute(self, predictions: list[int], references: list[int]) -> dict[str, float]:
        f1 = f1_score(references, predictions, labels=np.unique(references), average="macro", zero_division=0)
        return {"accuracy": float(accuracy_score(references, predictions)), "macro_f1": float(f1)}


def score_predictions(predictions: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Rows without a label are left out."""
    labelled = labels >= 0
    if not labelled.any():
        return {}
    return ClassificationScores(keep_in_memory=True).compute(
        predictions=predictions[labelled], references=labels[labelled]
    )


def classification_metrics(evaluation: Any) -> dict[str, float]:
    """A `compute_metrics` for logits, or for class ids that `preprocess_logits_for_metrics` has made of them."""
    predictions, labels = evaluation.predictions, evaluation.label_ids
    return score_predictions(predictions.argmax(-1) if predictions.ndim > labels.ndim else predictions, labels)


def score_label_sets(predictions: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """For `[rows, K]` booleans. `accuracy` is the share of rows that are right in every class."""
    occurring = np.flatnonzero(labels.any(0)) if labels.any() else None
    return {
        "micro_f1": float(f1_score(labels, predictions, average="micro", zero_division=0)),
        "macro_f1": float(f1_score(labels, predictions, labels=occurring, average="macro", zero_division=0)),
        "accuracy": float(accuracy_score(labels, predictions)),
    }


def score_texts(predictions: Sequence[str], targets: Sequence[str]) -> dict[str, float]:
    """The mean F1 of the words that an output shares with its target, and the share of exact matches."""
    pairs = [(one.split(), other.split()) for one, other in zip(predictions, targets, strict=True)]
    overlaps = [2 * (Counter(one) & Counter(other)).total() / max(len(one + other), 1) for one, other in pairs]
    return {"word_f1": float(np.mean(overlaps)), "accuracy": float(np.mean([one == other for one, other in pairs]))}
