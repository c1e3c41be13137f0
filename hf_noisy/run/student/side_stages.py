"""Short trainings of the student's own network, before and after its main stage."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.torch import load_file, save_file
from transformers.trainer_utils import IntervalStrategy, SaveStrategy

from ...errors import disk_advice
from ...files import staged
from ...modeling.freezing import restore_dropout
from ...modeling.snapshot import Weights
from ...teacher import Teacher
from ...trainers.base import BaseTrainer
from ...trainers.classification import ClassificationTrainer
from ...trainers.processes import on_main
from ...trainers.relabel import RelabelTrainer
from ..planning.defaults import MAX_CHECKPOINT_INTERVAL, steps_per_epoch
from ..planning.plan import Plan
from ..runner import run_stage, take_shortcuts
from .targets import answered_labels, corrected_share

# Within a run's checkpoints. They serve only a resume.
SIDE_STAGES = "stages"
# Every answer is seen several times, so their rate is lower, and is the same for the word embeddings.
_ANSWER_RATE = 0.7
# Of a thorough last stage: the head's rate as a multiple of the usual one, and its further epochs.
_HEAD_RATE, _MORE_EPOCHS = 5, 2


class SideStages:
    """They train the network of the `trainer`, and keep their work in the `folder`."""

    def __init__(self, plan: Plan, trainer: ClassificationTrainer, folder: Path) -> None:
        self.plan, self.trainer, self.folder = plan, trainer, folder

    def arguments(self, name: str, rows: int, seed: int, **settings: float | None) -> Any:
        """For one epoch on so many rows, unless the `settings` say otherwise."""
        args = copy.copy(self.trainer.args)
        vars(args).update({"num_train_epochs": 1, **settings}, output_dir=str(self.folder / name), fit_head=False)
        vars(args).update(eval_strategy=IntervalStrategy.NO, load_best_model_at_end=False, metric_for_best_model=None)
        args.report_to, args.eval_on_start = [], False
        args.class_weights, args.data_seed = None, (self.plan.seed + seed) % 2**32
        steps = args.num_train_epochs * steps_per_epoch(vars(args), rows, self.plan.processes)
        # Ctrl-C saves a checkpoint in any case.
        args.save_strategy = SaveStrategy.STEPS if steps > MAX_CHECKPOINT_INTERVAL else SaveStrategy.NO
        args.save_steps = MAX_CHECKPOINT_INTERVAL
        return args

    def run(self, trainer: BaseTrainer, title: str) -> None:
        take_shortcuts(trainer)
        run_stage(trainer, title, self.plan.settings)

    def train(self, name: str, title: str, targets: np.ndarray, seed: int, **settings: float | None) -> None:
        """On the trainer's rows whose `targets` are not all zero."""
        main, args = self.trainer, self.arguments(name, targets.any(1).sum(), seed, **settings)
        with warnings.catch_warnings(action="ignore"):
            rows = {"train_dataset": main.train_dataset, "processing_class": main.processing_class}
            trainer = RelabelTrainer(main.model.model, args, soft_targets=targets, **rows)
        trainer.class_weights = main.class_weights
        self.run(trainer, title)

    def end_on_answers(self, name: str, title: str, teacher: Teacher, targets: np.ndarray) -> int:
        """Train on those `targets` that an answer settles, if there are any, and return the number of epochs.

        So few rows also pull the model astray. The more of them only confirm a label, the less of the change is kept.
        """
        targets = targets * answered_labels(self.plan, teacher)[:, None]
        share, epochs = min(1, 2 * corrected_share(self.plan, teacher)), self.plan.course.answer_epochs
        if not (targets.any() and share and epochs):
            return 0
        args = self.trainer.args
        rates = {"learning_rate": args.learning_rate * _ANSWER_RATE, "embedding_learning_rate": None}
        may_drop_out = "disable_dropout" not in self.plan.config.training_arguments
        if self.plan.inputs.task.deep_rate and share == 1 and may_drop_out:
            # Most labels were wrong, so there is much to learn. Where most were right, this would cost points.
            epochs += _MORE_EPOCHS
            restore_dropout(self.trainer.model)
            rates["classifier_learning_rate"] = args.classifier_learning_rate or _HEAD_RATE * args.learning_rate
            rates["disable_dropout"] = False
        with keeping(self.trainer, share):
            self.train(name, title, targets, 0, num_train_epochs=epochs, **rates)
        return epochs

    def kept(self, name: str, work: Callable[[], Weights]) -> Weights:
        """The result of the `work`, which a resumed run reads from a file."""
        file = self.folder / f"{name}.safetensors"
        if on_main(file.exists):
            return on_main(lambda: load_file(file))
        found = work()

        def save() -> None:
            file.parent.mkdir(parents=True, exist_ok=True)
            with disk_advice(file), staged(file) as scratch:
                save_file(found, scratch)

        on_main(save)
        return found


@contextmanager
def keeping(trainer: ClassificationTrainer, share: float) -> Iterator[None]:
    """Keep only this share of what training changes. A model between two others errs less than either."""
    snapshots = trainer.snapshots() if share < 1 else None
    before = snapshots.take() if snapshots else {}
    yield
    if snapshots:
        snapshots.move_to(before, 1 - share)
