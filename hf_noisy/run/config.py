"""What the user asks of a run."""

import os
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from ..data.matrices import read_matrix
from ..errors import InputError, check_choice, check_range
from ..files import PathLike
from ..flags import OpenConfig, option
from ..trainers.methods import METHOD_NAMES
from ..trainers.suitability import check_method_suits
from .data_config import DataConfig
from .inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class FolderConfig:
    """Where the results go."""

    output_dir: PathLike | None = option(None, "a new folder for the results", metavar="DIR", required=True)

    @property
    def folder(self) -> Path:
        if self.output_dir is None:
            raise InputError("Give a folder for the run, with --output-dir.")
        return Path(self.output_dir).expanduser()


@dataclass(frozen=True, kw_only=True)
class ModelConfig(OpenConfig):
    """What is trained."""

    model: PathLike | None = option(None, "a Hub name or a folder; by default, one that suits the texts and the task")


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(FolderConfig, ModelConfig):
    """What fine-tuning and TAPT share."""

    lora: bool = option(False, "train a LoRA adapter in place of all weights; --no-merge-adapter saves it alone")
    resume: bool = option(False, "go on with the work in the output folder, if there is any")


@dataclass(frozen=True, kw_only=True)
class RunConfig(TrainingConfig, DataConfig):
    """The options of `train` and `fit`."""

    method: str = option("auto", f"one of {', '.join(METHOD_NAMES)}", choices=METHOD_NAMES, metavar="NAME")
    embedder: PathLike | None = option(None, "the teacher's encoder, if it is not the model's own", metavar="NAME")
    noise_matrix: Any = option(None, "T[true, given] for the method noise_matrix; else estimated", metavar="FILE")
    tapt: bool | None = option(
        None, "first continue pre-training on the texts; by default with unlabelled texts, but not a sentence encoder"
    )
    early_stopping: bool | None = option(None, "keep the checkpoint that is best on the validation rows")
    patience: int | None = option(None, "stop after N evaluations without a new best", metavar="N")
    estimate_accuracy: bool = option(True, "estimate the model's true accuracy from the random answers")
    next_free: bool = option(False, "if the output folder exists, use the next free one: run2, run3 and so on")

    def check(self) -> None:
        """Refuse what is wrong whatever the data."""
        check_choice("method", self.method, METHOD_NAMES)
        check_method_suits(self.task_facts, self.method)
        if self.noise_matrix is not None:
            check_method_suits(self.task_facts, "noise_matrix")
        for name in ("model", "embedder"):
            if not isinstance(getattr(self, name), str | os.PathLike | None):
                raise InputError(f"{name} must be a Hub name or a folder. To train a model object, use NoisyTrainer.")
        if self.next_free and (self.resume or os.environ.get("WORLD_SIZE", "1") != "1"):
            raise InputError("--next-free is for a new run in one process. Leave it out, and name the folder.")
        if self.patience is not None:
            check_range("patience", self.patience, 1)

    def checked_against(self, inputs: Inputs) -> Self:
        """Refuse a method that lacks what it learns from, and read the noise matrix."""
        self.check()
        unaided = inputs.trusted_validation or inputs.task.unaided or inputs.unlabeled or inputs.train.votes
        teachable = inputs.answers.count or (self.method == "relabel" and unaided)
        if self.method in ("iterative", "relabel") and not teachable:
            raise InputError(
                f"--method {self.method} learns from reviewed rows, and there are none. Add --reviewed SHEET or "
                "--previous RUN, or use --method auto."
            )
        if self.early_stopping and inputs.validation is None:
            raise InputError("--early-stopping picks a checkpoint on validation rows. Add --validation FILE.")
        if self.noise_matrix is not None and self.method not in ("auto", "noise_matrix"):
            warnings.warn(f"--noise-matrix: not used by the method {self.method}.", stacklevel=2)
        if isinstance(self.noise_matrix, str | os.PathLike):
            return replace(self, noise_matrix=read_matrix(self.noise_matrix, inputs.train.classes))
        return self
