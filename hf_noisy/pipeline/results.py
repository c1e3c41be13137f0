"""What a run reports about its labels and its model."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..data.examples import Examples
from ..data.writing import write_table
from ..maths import estimates
from ..maths.fairness import looks_random
from ..maths.metrics import score_predictions
from ..maths.posterior import Verdicts, restricted
from ..maths.teacher import FAIR_SAMPLE
from ..options import RIGHT, WRONG
from ..trainers.classification import ClassificationTrainer
from .console import tell
from .inputs import Inputs, split_off, without_rows
from .training import Plan, predictions, train
from .workspace import once

# Fewer random rows than this give an interval too wide to say anything.
_FEWEST_RANDOM_ROWS = 10


def verdicts_of(inputs: Inputs) -> Verdicts:
    return Verdicts(*map(np.array, (inputs.train.labels, inputs.answers.marks, inputs.answers.corrections)))


def random_sample(inputs: Inputs) -> np.ndarray:
    """The answered rows that were drawn at random; none if the sheet has since been filtered by its answers."""
    verdicts = verdicts_of(inputs)
    rows = np.flatnonzero((np.array(inputs.answers.drawn, dtype=object) == "random") & (verdicts.marks >= 0))
    return rows if len(rows) >= _FEWEST_RANDOM_ROWS and looks_random(rows, verdicts) else rows[:0]


def estimate_noise(inputs: Inputs) -> dict[str, Any]:
    """The share of wrong labels, overall and for each given label."""
    if not len(rows := random_sample(inputs)):
        return {}
    given, marks, _ = verdicts_of(inputs)
    is_random = np.isin(np.arange(len(given)), rows)
    by_class = {name: given == index for index, name in enumerate(inputs.train.classes) if index in given[rows]}
    return {
        "wrong_labels": estimates.wrong_share(marks[given >= 0], is_random[given >= 0]),
        "wrong_labels_by_class": {name: estimates.wrong_share(marks[m], is_random[m]) for name, m in by_class.items()},
    }


def estimate_accuracy(inputs: Inputs, plan: Plan, folder: Path) -> dict[str, Any]:
    """The true accuracy of a twin of the model, trained without the random rows that it is scored on.

    The twin lacks a quarter of the answers, so the estimate errs on the low side.
    """
    sample, answered = random_sample(inputs).tolist(), inputs.answers.count
    count = min(len(sample), max(FAIR_SAMPLE, answered // 4))
    if count < FAIR_SAMPLE or answered < 2 * count:
        return {}
    _, held_out = split_off(sample, count)

    def score_twin(checkpoints: Path) -> dict[str, Any]:
        tell("Estimate", f"training a twin without {count} of the random rows, to measure its true accuracy on them")
        twin = train(without_rows(inputs, held_out), plan, checkpoints, "Estimate")
        guesses = predictions(twin, inputs.train.select(held_out))
        return estimates.accuracy(guesses, verdicts_of(inputs).take(np.array(held_out)), len(inputs.train.classes))

    return {"accuracy": once(folder, "twin", score_twin)}


def score_split(trainer: ClassificationTrainer, examples: Examples, *, trusted: bool) -> dict[str, Any]:
    labels = np.array(examples.labels)
    scores = score_predictions(predictions(trainer, examples), labels)
    return {**scores, "rows": int((labels >= 0).sum()), "trusted": trusted}


@dataclass(frozen=True)
class LabelScores:
    """For each training row. `p_wrong` is NaN without a label, and `beta` is there only for a supervised head."""

    p_wrong: np.ndarray
    suggested: np.ndarray
    confidence: np.ndarray
    beta: np.ndarray | None


def score_labels(trainer: ClassificationTrainer, inputs: Inputs, second_opinion: np.ndarray | None) -> LabelScores:
    """The trainer's scores, averaged with a `second_opinion`. A reviewer's answer overrules both."""
    scores = trainer.score_labels().with_format("arrow")[:]
    verdicts, num_labels = verdicts_of(inputs), len(inputs.train.classes)
    probabilities = scores["probabilities"].combine_chunks().flatten().to_numpy().reshape(-1, num_labels).copy()
    p_wrong = scores["p_wrong"].to_numpy()
    if second_opinion is not None:
        probabilities = (probabilities + second_opinion) / 2
        p_wrong = (p_wrong + 1 - second_opinion[np.arange(len(p_wrong)), verdicts.given.clip(min=0)]) / 2
    answered = np.flatnonzero(verdicts.answered)
    probabilities[answered] = restricted(probabilities[answered], verdicts.take(answered).allowed(num_labels))
    p_wrong = np.select(
        [verdicts.given < 0, verdicts.marks == RIGHT, verdicts.marks == WRONG], [np.nan, 0, 1], p_wrong
    )
    beta = scores["beta"].to_numpy() if "beta" in scores.column_names else None
    return LabelScores(p_wrong, probabilities.argmax(1), probabilities.max(1), beta)


def write_labels(path: Path, inputs: Inputs, scores: LabelScores) -> None:
    train, answers = inputs.train, inputs.answers

    def names(labels: list[int]) -> Iterator[str | None]:
        return (train.classes[label] if label >= 0 else None for label in labels)

    def decimals(values: np.ndarray) -> Iterator[str | None]:
        return (None if value != value else f"{value:.6f}" for value in values.tolist())

    columns: dict[str, Any] = {
        "row": range(len(train)),
        "text": train.texts,
        "label": names(train.labels),
        "p_wrong": decimals(scores.p_wrong),
        "suggested_label": names(scores.suggested.tolist()),
        "confidence": decimals(scores.confidence),
        "reviewed_as": ({RIGHT: "right", WRONG: "wrong"}.get(mark) for mark in answers.marks),
        "reviewed_label": names(answers.corrections),
        "beta": None if scores.beta is None else decimals(scores.beta),
        "text_pair": train.pairs,
        "id": train.ids,
    }
    present = {name: values for name, values in columns.items() if values is not None}
    write_table(path, list(present), zip(*present.values(), strict=True))
