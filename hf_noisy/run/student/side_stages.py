"""Short trainings of the student's own network on some of the rows, before and after its main stage."""

import copy
import warnings
from pathlib import Path

import numpy as np
from transformers.trainer_utils import IntervalStrategy, SaveStrategy

from ...trainers.classification import ClassificationTrainer
from ...trainers.relabel import RelabelTrainer
from ..planning.defaults import MAX_CHECKPOINT_INTERVAL, steps_per_epoch
from ..planning.plan import Plan
from ..runner import run_stage, take_shortcuts

# Within a run's checkpoints. They serve only a resume.
SIDE_STAGES = "stages"
# Every answer is seen several times, so their rate is lower, and is the same for the word embeddings.
_ANSWER_RATE = 0.7


class SideStages:
    """They train the network of the `trainer`, on its rows."""

    def __init__(self, plan: Plan, trainer: ClassificationTrainer, checkpoints: Path) -> None:
        self.plan, self.trainer, self.folder = plan, trainer, checkpoints / SIDE_STAGES

    def train(self, name: str, title: str, targets: np.ndarray, seed: int, **settings: float | None) -> None:
        """One epoch on the rows whose `targets` are not all zero, unless the `settings` say otherwise."""
        main, args = self.trainer, copy.copy(self.trainer.args)
        vars(args).update({"num_train_epochs": 1, **settings}, output_dir=str(self.folder / name), fit_head=False)
        vars(args).update(eval_strategy=IntervalStrategy.NO, load_best_model_at_end=False, metric_for_best_model=None)
        args.report_to, args.eval_on_start = [], False
        args.class_weights, args.data_seed = None, (self.plan.seed + seed) % 2**32
        steps = args.num_train_epochs * steps_per_epoch(self.plan.settings, targets.any(1).sum(), self.plan.processes)
        # Ctrl-C saves a checkpoint in any case.
        args.save_strategy = SaveStrategy.STEPS if steps > MAX_CHECKPOINT_INTERVAL else SaveStrategy.NO
        args.save_steps = MAX_CHECKPOINT_INTERVAL
        with warnings.catch_warnings(action="ignore"):
            rows = {"train_dataset": main.train_dataset, "processing_class": main.processing_class}
            trainer = RelabelTrainer(main.model.model, args, soft_targets=targets, **rows)
        trainer.class_weights = main.class_weights
        take_shortcuts(trainer)
        run_stage(trainer, title, self.plan.settings)

    def end_on_answers(self, name: str, title: str, targets: np.ndarray, answered: np.ndarray) -> None:
        """`answered` says which of the labels have an answer."""
        if answered.any() and (epochs := self.plan.course.answer_epochs):
            rates = {"learning_rate": self.trainer.args.learning_rate * _ANSWER_RATE, "embedding_learning_rate": None}
            self.train(name, title, targets * answered[:, None], 0, num_train_epochs=epochs, **rates)
