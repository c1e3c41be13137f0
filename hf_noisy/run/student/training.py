"""The trained student: its scores, and what it thinks of the labels."""

import gc
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...data.examples import Examples, Label
from ...losses import lowest_safe_beta
from ...output.console import tell
from ...teacher import Teacher
from ...trainers.classification import ClassificationTrainer
from ..inputs import with_validation
from ..overlap import unseen_rows
from ..planning.plan import Plan
from ..runner import predictor_of
from ..scale import scale_scores
from ..scores import LabelScores
from ..sharing import predict_together
from ..storage.folder import CHECKPOINTS
from ..storage.workspace import once
from .accuracy import estimate_accuracy
from .class_scores import class_scores, find_faults
from .confidence import HeldOut
from .course import train
from .label_scores import score_labels


@dataclass(frozen=True)
class Student:
    """A trained model. `found` is what its stages add to `metrics.json`, and `estimates` what they estimated."""

    plan: Plan
    teacher: Teacher | None
    trainer: ClassificationTrainer
    scores: LabelScores
    found: dict[str, Any]
    estimates: dict[str, Any]
    # How its view of each class in training agreed with the labels that it trained on.
    training_scores: dict[str, dict[str, Any]]
    held_out: HeldOut | None

    def results(self) -> dict[str, Any]:
        """Its part of `metrics.json`, with the scores on the validation and test rows. Call it on every process."""
        trainer, inputs, evaluation, by_class = self.trainer, self.plan.inputs, {}, dict[str, Any]()
        splits = {
            "validation": (inputs.validation, inputs.trusted_validation),
            "test": (inputs.test, inputs.trusted_test),
        }
        for name, (examples, trusted) in splits.items():
            if examples:
                rows, overlap = _rows_to_score(examples, inputs.train)
                guesses = predictions(trainer, rows)
                scores = trainer.encoding.score(guesses, rows.labels)
                if self.teacher is not None and self.teacher.places is not None and len(rows):
                    scores |= scale_scores(guesses, rows.labels, self.teacher.places)
                evaluation[name] = {**scores, "rows": len(rows), "trusted": trusted, **overlap}
                if rows.classes and len(rows):
                    by_class[name] = {"classes": class_scores(rows, guesses), "commonest": _commonest(trainer, rows)}
        # The last split is the best witness, and the training rows are the only one of a run without any.
        witness = [self.training_scores, *(split["classes"] for split in by_class.values())][-1]
        chosen_by = (trainer.args.metric_for_best_model or "").removeprefix("eval_")
        watched = (f"eval_{name}" for name in ("loss", inputs.task.watched, chosen_by))
        kept = ("step", "epoch", "loss", "beta", "quality_loss", *watched)
        logs = (log for log in trainer.state.log_history if "loss" in log or "eval_loss" in log)
        return {
            "settings": {**trainer.describe()["settings"], "precision": trainer.args.mixed_precision},
            "model_reason": self.plan.model_reason,
            "cut_rows": 0
            if trainer.encoding.by_word
            else int(predictor_of(trainer).is_cut(inputs.train.text_columns).sum()),
            **evaluation,
            "by_class": by_class,
            "faults": find_faults(witness, one_per_row=inputs.task.one_per_row),
            **self.found,
            "history": [{name: log[name] for name in kept if name in log} for log in logs],
        }


def train_student(plan: Plan, teacher: Teacher | None, folder: Path) -> Student:
    found: dict[str, Any] = {}
    if plan.search_beta_min:
        found["beta_min_search"] = tried = search_beta_min(plan, folder)
        # Of equals, the one nearest to cross-entropy.
        best = float(max(reversed(tried), key=tried.__getitem__))
        plan = replace(plan, settings={**plan.settings, "beta_min": best})
    gc.collect()
    plan, teacher, trainer, rows, start, testimony = train(plan, teacher, folder / CHECKPOINTS, "Training")
    estimates, held_out = estimate_accuracy(plan, teacher, trainer, testimony)
    return Student(
        plan,
        teacher,
        trainer,
        score_labels(plan, teacher, trainer),
        found | {"fitted_head": start, "stages": plan.course._asdict()},
        estimates,
        _training_scores(trainer, rows),
        held_out,
    )


def predictions(trainer: ClassificationTrainer, examples: Examples) -> list[Label]:
    """The labels that the saved model will give to the examples."""
    return predict_together(trainer.encoding, predictor_of(trainer), examples.text_columns)[0]


def _rows_to_score(examples: Examples, train: Examples) -> tuple[Examples, dict[str, Any]]:
    """The labelled rows that training lacks or, if there are none, all; and what the metrics say of the others."""
    labelled, rows = examples.select(examples.labelled_rows), unseen_rows(examples, train)
    if not (seen := sorted(set(labelled.places) - set(rows.places))):
        return rows, {}
    advice = (
        "The scores leave out such rows." if rows else "That is every row, so the scores say nothing of new texts."
    )
    examples.table.warn(seen, "a text that is also in training", advice)
    return (rows, {"seen_in_training": len(seen)}) if rows else (labelled, {"only_training_rows": True})


def _commonest(trainer: ClassificationTrainer, rows: Examples) -> dict[str, Any] | None:
    """The scores of always giving the rows' commonest class."""
    if not trainer.task.one_per_row:
        return None
    [(label, _)] = Counter(rows.labels).most_common(1)
    return {"class": rows.classes[label], **trainer.encoding.score([label] * len(rows), rows.labels)}


def _training_scores(trainer: ClassificationTrainer, rows: Examples) -> dict[str, dict[str, Any]]:
    if not trainer.task.has_teacher:
        return {}
    task = trainer.task.taught()
    beliefs, labelled = trainer.mean_beliefs()[0], rows.select(rows.labelled_rows)
    return class_scores(labelled, task.labels_of(beliefs[trainer.labels >= 0], task.starts(labelled)))


def search_beta_min(plan: Plan, folder: Path) -> dict[str, float]:
    """The validation score under three values of `beta_min`, from ER-GCE's safe bound up to 0.95."""
    plan = replace(plan, inputs=with_validation(plan.inputs))
    task, validation = plan.inputs.task, plan.inputs.validation
    assert validation is not None
    scores = {}
    for beta_min in np.linspace(lowest_safe_beta(task.num_choices(validation.classes)), 0.95, 3).round(2).tolist():

        def try_value(checkpoints: Path, beta_min: float = beta_min) -> float:
            trial = replace(plan, settings={**plan.settings, "beta_min": beta_min})
            trainer = train(trial, None, checkpoints, "Search").trainer
            rows = validation.select(validation.labelled_rows)
            return trainer.encoding.score(predictions(trainer, rows), rows.labels)[task.metric]

        scores[str(beta_min)] = score = once(folder, f"beta-{beta_min}", try_value)
        tell("Search", f"beta_min {beta_min} gives {score:.1%} on {len(validation):,} held-out rows")
    return scores
