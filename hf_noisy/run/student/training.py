"""Training the student: from a plan and its teacher to a trained trainer, and what that thinks of the labels."""

import gc
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...data.examples import Examples, Label
from ...losses import lowest_safe_beta
from ...maths.ranking import common_discounts
from ...modeling.adapters import default_lora
from ...output.console import tell
from ...review.judging import judge
from ...tasks import TaughtTask
from ...teacher import ClassTeacher, Teacher
from ...trainers.callbacks import EvaluateStart, Patience
from ...trainers.classification import ClassificationTrainer
from ...trainers.methods import METHODS
from ...trainers.relabel import RelabelTrainer
from ..inputs import with_validation
from ..overlap import unseen_rows
from ..planning.course import Course
from ..planning.plan import Plan
from ..planning.training_arguments import build_config
from ..runner import predictor_of, run_stage, take_shortcuts
from ..scale import scale_scores
from ..scores import LabelScores
from ..sharing import predict_together
from ..storage.folder import CHECKPOINTS
from ..storage.workspace import once
from .accuracy import estimate_accuracy
from .class_scores import class_scores, find_faults
from .confidence import HeldOut
from .halves import Testimony, size_main_stage, train_halves
from .head_start import fine_tuning_failed, fit_head, held_back, is_unwatched
from .label_scores import score_labels
from .side_stages import SideStages
from .targets import answered_labels, keeps_labels, student_rows, without_trusted
from .trainer_data import dataset_of, training_dataset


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
    plan, teacher, trainer, start, testimony = train(plan, teacher, folder / CHECKPOINTS, "Training")
    estimates, held_out = estimate_accuracy(plan, teacher, trainer, testimony)
    return Student(
        plan,
        teacher,
        trainer,
        score_labels(plan, teacher, trainer),
        found | {"fitted_head": start, "stages": plan.course._asdict()},
        estimates,
        _training_scores(trainer, student_rows(plan, teacher)[0]),
        held_out,
    )


class Trained(NamedTuple):
    """The `plan` and the `teacher` have heard any `testimony`. `start` is what was found at a fitted head."""

    plan: Plan
    teacher: Teacher | None
    trainer: ClassificationTrainer
    start: dict[str, Any] | None
    testimony: Testimony | None


def train(plan: Plan, teacher: Teacher | None, checkpoints: Path, title: str) -> Trained:
    rows, targets = student_rows(plan, teacher)
    trainer, testimony = build_trainer(plan, rows, targets, checkpoints), None
    start = fit_head(plan, trainer, rows) if trainer.args.fit_head else None
    plan = plan if start and start["fine_tuned"] else replace(plan, course=Course())
    if plan.course.halves:
        assert isinstance(teacher, ClassTeacher) and isinstance(trainer, RelabelTrainer)
        plan, teacher, testimony = _hear_halves(SideStages(plan, trainer, checkpoints), teacher)
        trainer.set_targets(student_rows(plan, teacher)[1])
    with held_back(plan, trainer):
        run_stage(trainer, title, plan.settings)

    if start and fine_tuning_failed(plan, trainer):
        del trainer
        gc.collect()
        plan, testimony = replace(plan, course=Course()), None
        trainer = build_trainer(plan, *student_rows(plan, teacher), checkpoints / "head")
        start = fit_head(plan, trainer, rows, has_failed=True)
        run_stage(trainer, title, plan.settings)
    if teacher is not None and keeps_labels(plan):
        # The posterior would have discounted the common classes, in which wrong labels gather.
        trainer.shift_logits(-np.log(common_discounts(teacher.labels, teacher.choices)))
    if teacher is not None and is_unwatched(plan, trainer) and (answered := answered_labels(plan, teacher)).any():
        targets = without_trusted(plan, teacher, teacher.lesson.targets)
        SideStages(plan, trainer, checkpoints).end_on_answers("answers", "Answers", targets, answered)
    else:
        plan = replace(plan, course=plan.course._replace(answer_epochs=0))
    return Trained(plan, teacher, trainer, start, testimony)


def _hear_halves(stages: SideStages, teacher: ClassTeacher) -> tuple[Plan, ClassTeacher, Testimony]:
    testimony, inputs = train_halves(stages, teacher), stages.plan.inputs
    teacher = teacher.hearing(testimony.student)
    inputs = replace(inputs, judgement=judge(inputs.record, inputs.task, teacher))
    return replace(stages.plan, inputs=inputs, course=size_main_stage(stages, teacher, testimony)), teacher, testimony


def build_trainer(plan: Plan, rows: Examples, targets: np.ndarray | None, checkpoints: Path) -> ClassificationTrainer:
    inputs, method, patience = plan.inputs, METHODS[plan.method], plan.config.patience
    args = build_config(method.trainer.config_class, {**plan.scheduled_settings(), "output_dir": str(checkpoints)})
    extras: dict[str, Any] = {"soft_targets": targets, "noise_matrix": plan.noise_matrix}
    callbacks = [*([Patience(patience)] if patience else []), *([EvaluateStart()] if args.fit_head else [])]
    trainer = method.trainer(
        plan.model,
        args,
        train_dataset=training_dataset(inputs, method, rows),
        eval_dataset=inputs.validation and dataset_of(inputs.validation),
        callbacks=callbacks if args.load_best_model_at_end else None,
        peft_config=default_lora() if plan.config.lora else None,
        **{name: value for name, value in extras.items() if value is not None},
    )
    if metric := plan.metric:
        trainer.compute_metrics = lambda evaluation: trainer.encoding.compute_metrics(evaluation) | metric(evaluation)
    take_shortcuts(trainer)
    return trainer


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
    if not isinstance(task := trainer.task, TaughtTask):
        return {}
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
