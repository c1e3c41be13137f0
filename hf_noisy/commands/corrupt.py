"""Write a copy of a table with simulated label noise, and the true labels as `gold`."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..constants import NOISE_KINDS
from ..data.config import LabelConfig
from ..data.examples import Examples
from ..data.matrices import read_matrix
from ..data.writing import check_new_table, with_new_columns, write_table
from ..errors import InputError, check_choice, check_range
from ..files import PathLike
from ..flags import REQUIRED, flag, option, option_names
from ..maths import noise as noise_models
from ..output.console import tell
from ..run.config import ModelConfig
from ..run.data_config import FILE_HELP, DataConfig
from ..run.reading import read_inputs
from .export import TABLE_HELP


@dataclass(frozen=True, kw_only=True)
class CorruptConfig(ModelConfig, LabelConfig):
    data: Any = option(None, FILE_HELP, positional=True, metavar="FILE")
    output: Path = option(REQUIRED, TABLE_HELP, metavar="OUT")
    noise: str | None = option(None, "uniform by default; model_based trains five models", choices=NOISE_KINDS)
    rate: float | None = option(None, "the share of labels to change", metavar="R")
    noise_matrix: PathLike | None = option(None, "for --noise matrix", metavar="FILE")
    seed: int = option(0, "for the random draws")


def main(config: CorruptConfig) -> None:
    noise_matrix, rate, seed, output = config.noise_matrix, config.rate, config.seed, config.output
    noise = config.noise or ("uniform" if noise_matrix is None else "matrix")
    _check_arguments(noise, rate, noise_matrix, config.training_arguments)
    check_range("seed", seed, 0, 2**32 - 1)
    check_new_table(output)
    inputs = read_inputs(
        DataConfig(data=config.data, **{name: getattr(config, name) for name in option_names(LabelConfig)})
    )
    classes, labels, rng = inputs.train.classes, np.array(inputs.train.labels), np.random.default_rng(seed)
    if noise_matrix is not None:
        noisy = noise_models.apply_matrix(labels, read_matrix(noise_matrix, classes), rng)
    elif noise == "model_based":
        from ..run.student.folds import out_of_fold

        probabilities, folds = out_of_fold(
            inputs, config.model, {"num_train_epochs": 2, **config.training_arguments}, seed
        )
        noisy = noise_models.model_based(labels, probabilities, folds, rate or 0)
    else:
        make_matrix = noise_models.uniform_matrix if noise == "uniform" else noise_models.single_flip_matrix
        noisy = noise_models.apply_matrix(labels, make_matrix(len(classes), rate or 0), rng)
    write_table(output, with_new_columns(inputs.train.table.columns, ["gold"]), _rows(inputs.train, noisy.tolist()))
    changed, labelled = (noisy != labels).sum(), (labels >= 0).sum()
    tell("Changed", f"{changed:,} of {labelled:,} labels, which is {changed / labelled:.1%}")
    tell("Wrote", f"{output}, with the true labels in gold")


def _check_arguments(noise: str, rate: float | None, matrix: PathLike | None, options: dict[str, Any]) -> None:
    check_choice("noise", noise, NOISE_KINDS)
    if (noise == "matrix") != (matrix is not None):
        raise InputError("--noise matrix and --noise-matrix FILE go together. Give both, or neither.")
    if noise == "matrix" and rate is not None:
        warnings.warn("--rate is not used: the matrix sets the rate.", stacklevel=2)
    elif noise != "matrix":
        if rate is None:
            raise InputError(f"--noise {noise} needs the share of labels to change, such as --rate 0.3.")
        check_range("rate", rate, 0, 1)
    if options and noise != "model_based":
        raise InputError(f"{flag(next(iter(options)))} is not an option of --noise {noise}.")


def _rows(examples: Examples, noisy: list[int]) -> Iterator[list[Any]]:
    """A new label is written as the table writes that class, so that numbers stay numbers."""
    table = examples.table
    at = table.columns.index(str(examples.columns.label))
    spelling = {label: cells[at] for (_, cells), label in zip(table.records(), examples.labels, strict=True)}
    for (_, cells), old, new in zip(table.records(), examples.labels, noisy, strict=True):
        label = cells[at] if new == old else spelling.get(new, examples.classes[new])
        yield [*cells[:at], label, *cells[at + 1 :], cells[at]]
