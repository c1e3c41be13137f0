"""Each row's class probabilities from a classifier that was trained on the other folds."""

import gc
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from ...files import PathLike
from ...output.console import quiet_libraries
from ..config import RunConfig
from ..inputs import Inputs, without_rows
from ..planning.plan import make_plan
from ..planning.training_arguments import typed_for_run
from ..runner import predictor_of
from .course import train

FOLDS = 5


def out_of_fold(
    inputs: Inputs, model: PathLike | None, options: Mapping[str, Any], seed: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Probabilities `[rows, K]` under cross-entropy, and the rows of each fold."""
    rows, classes = len(inputs.train), inputs.train.classes
    folds = np.array_split(np.random.default_rng(seed).permutation(rows), min(FOLDS, rows))
    probabilities = np.zeros((rows, len(classes)))
    with quiet_libraries(), tempfile.TemporaryDirectory() as scratch:
        options = typed_for_run({"seed": seed, "save_strategy": "no", "fit_head": False, **options})
        plan = make_plan(RunConfig(model=model, method="ce", tapt=False), inputs, options, {})
        order = [plan.inputs.train.classes.index(name) for name in classes]
        for number, fold in enumerate(folds, 1):
            others = without_rows(plan.inputs, fold.tolist())
            trainer = train(replace(plan, inputs=others), None, Path(scratch, str(number)), f"Fold {number}").trainer
            logits = predictor_of(trainer).logits(plan.inputs.train.select(fold.tolist()).text_columns)
            probabilities[fold] = softmax(logits, axis=1)[:, order]
            del trainer
            gc.collect()
    return probabilities, folds
