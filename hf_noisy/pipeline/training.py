"""From inputs and a plan to a trained trainer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import datasets
import numpy as np

from ..data.examples import Examples
from ..files import PathLike
from ..losses import lowest_safe_beta
from ..modeling.adapters import default_lora
from ..modeling.inference import predict_classes
from ..options import IGNORE_INDEX, WRONG
from ..trainers.callbacks import Patience
from ..trainers.classification import ClassificationTrainer
from .console import tell
from .inputs import Inputs, with_validation
from .methods import METHODS
from .settings import build_config, steps_per_epoch, with_schedule
from .stage import run_stage, take_shortcuts
from .workspace import once


@dataclass(frozen=True)
class Plan:
    """How to train."""

    model: PathLike
    method: str
    reason: str
    settings: dict[str, Any]
    processes: int
    lora: bool
    early_stopping: bool
    patience: int | None
    noise_matrix: np.ndarray | None

    def scheduled_settings(self, inputs: Inputs) -> dict[str, Any]:
        per_epoch = steps_per_epoch(self.settings, inputs.train.labelled_count, self.processes)
        validating = inputs.validation is not None
        return with_schedule(self.settings, per_epoch=per_epoch, validating=validating, keep_best=self.early_stopping)


def as_dataset(examples: Examples, labels: Sequence[int] | None = None, **columns: Sequence[Any]) -> datasets.Dataset:
    pairs = {"text_pair": examples.pairs} if examples.pairs else {}
    ids = [label if label >= 0 else None for label in (examples.labels if labels is None else labels)]
    dataset = datasets.Dataset.from_dict({"text": examples.texts, **pairs, "label": ids, **columns})
    return dataset.cast_column("label", datasets.ClassLabel(names=examples.classes))


def _training_dataset(inputs: Inputs, method: str) -> datasets.Dataset:
    """The answers as columns for a method that reads them. Any other gets corrected labels, and no rejected one."""
    train, answers = inputs.train, inputs.answers
    if METHODS[method].reads_marks:
        return as_dataset(train, is_correct=answers.marks, corrected_label=answers.corrections, drawn=answers.drawn)
    labels = [
        correction if correction >= 0 else IGNORE_INDEX if mark == WRONG else label
        for label, mark, correction in zip(train.labels, answers.marks, answers.corrections, strict=True)
    ]
    return as_dataset(train, labels)


def build_trainer(inputs: Inputs, plan: Plan, checkpoints: Path) -> ClassificationTrainer:
    trainer_class = METHODS[plan.method].trainer
    args = build_config(
        trainer_class.config_class, {**plan.scheduled_settings(inputs), "output_dir": str(checkpoints)}
    )
    extras: dict[str, Any] = {}
    if plan.noise_matrix is not None:
        extras["noise_matrix"] = plan.noise_matrix
    if inputs.teaching and plan.method == "relabel":
        extras["trusted_dataset"] = as_dataset(inputs.teaching)
    trainer = trainer_class(
        plan.model,
        args,
        train_dataset=_training_dataset(inputs, plan.method),
        eval_dataset=inputs.validation and as_dataset(inputs.validation),
        callbacks=[Patience(plan.patience)] if plan.patience and args.load_best_model_at_end else None,
        peft_config=default_lora() if plan.lora else None,
        **extras,
    )
    take_shortcuts(trainer)
    return trainer


def train(inputs: Inputs, plan: Plan, checkpoints: Path, title: str) -> ClassificationTrainer:
    trainer = build_trainer(inputs, plan, checkpoints)
    run_stage(trainer, title, plan.settings)
    return trainer


def predictions(trainer: ClassificationTrainer, examples: Examples) -> np.ndarray:
    """The classes that the saved model will give to the examples."""
    return predict_classes(
        trainer.model.model,
        trainer.processing_class,
        examples.text_columns,
        max_length=trainer.args.max_length,
        bf16=trainer.args.bf16,
    )


def search_beta_min(inputs: Inputs, plan: Plan, folder: Path) -> dict[str, float]:
    """The validation accuracy under three values of `beta_min`, from ER-GCE's safe bound up to 0.95."""
    inputs = with_validation(inputs)
    validation = inputs.validation
    assert validation is not None
    labels = np.array(validation.labels)
    accuracies = {}
    for beta_min in np.linspace(lowest_safe_beta(len(inputs.train.classes)), 0.95, 3).round(2).tolist():

        def try_value(checkpoints: Path, beta_min: float = beta_min) -> float:
            trainer = train(
                inputs, replace(plan, settings={**plan.settings, "beta_min": beta_min}), checkpoints, "Search"
            )
            return float((predictions(trainer, validation) == labels)[labels >= 0].mean())

        accuracies[str(beta_min)] = once(folder, f"beta-{beta_min}", try_value)
        tell(
            "Search", f"beta_min {beta_min} gives {accuracies[str(beta_min)]:.1%} on {len(validation):,} held-out rows"
        )
    return accuracies
