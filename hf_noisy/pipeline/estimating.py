"""What the randomly drawn answers say about the labels and the model."""

from pathlib import Path
from typing import Any

import numpy as np

from ..maths import estimates
from ..maths.fairness import looks_random
from ..maths.posterior import Verdicts
from ..maths.teacher import FAIR_SAMPLE
from .console import tell
from .inputs import Inputs, split_off, without_rows
from .training import Plan, predictions, train
from .workspace import once

# Fewer random rows than this give an interval too wide to say anything.
_FEWEST_RANDOM_ROWS = 10


def verdicts_of(inputs: Inputs) -> Verdicts:
    """Where a label is more than one class, all that is kept of it is that it is there, as class 0."""
    given, corrections = (
        [label if isinstance(label, int) else 0 for label in labels]
        for labels in (inputs.train.labels, inputs.answers.corrections)
    )
    return Verdicts(*map(np.array, (given, inputs.answers.marks, corrections)))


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
    classes = inputs.train.classes if inputs.train.task == "sequence" else []
    by_class = {name: given == index for index, name in enumerate(classes) if index in given[rows]}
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
    if count < FAIR_SAMPLE or answered < 2 * count or inputs.train.task != "sequence":
        return {}
    _, held_out = split_off(sample, count)

    def score_twin(checkpoints: Path) -> dict[str, Any]:
        tell("Estimate", f"training a twin without {count} of the random rows, to measure its true accuracy on them")
        twin = train(without_rows(inputs, held_out), plan, checkpoints, "Estimate")
        guesses = np.array(predictions(twin, inputs.train.select(held_out)))
        return estimates.accuracy(guesses, verdicts_of(inputs).take(np.array(held_out)), len(inputs.train.classes))

    return {"accuracy": once(folder, "twin", score_twin)}
