"""Each row's class probabilities from a classifier that was trained on the other folds."""

import gc
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from ..files import PathLike
from .console import quiet_libraries
from .inputs import Inputs, without_rows
from .planning import plan_job, read_options
from .request import Request
from .training import predictor_of, train

FOLDS = 5


def out_of_fold(
    inputs: Inputs, model: PathLike, options: Mapping[str, Any], seed: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Probabilities `[rows, K]` under cross-entropy, and the rows of each fold."""
    rows, classes = len(inputs.train), inputs.train.classes
    folds = np.array_split(np.random.default_rng(seed).permutation(rows), min(FOLDS, rows))
    probabilities = np.zeros((rows, len(classes)))
    with quiet_libraries(), tempfile.TemporaryDirectory() as scratch:
        options = read_options({"seed": seed, "save_strategy": "no", **options})
        job = plan_job(inputs, Request(model, "ce", tapt=False), options)
        order = [job.inputs.train.classes.index(name) for name in classes]
        for number, fold in enumerate(folds, 1):
            others = without_rows(job.inputs, fold.tolist())
            trainer = train(others, job.plan, Path(scratch, str(number)), f"Fold {number}")
            logits = predictor_of(trainer).logits(job.inputs.train.select(fold.tolist()).text_columns)
            probabilities[fold] = softmax(logits, axis=1)[:, order]
            del trainer
            gc.collect()
    return probabilities, folds
