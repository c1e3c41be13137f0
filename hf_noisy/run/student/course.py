"""The student's course of training: a fitted head, the halves, a pass over all rows, and the answers."""

import gc
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ...data.examples import Examples
from ...maths.ranking import common_discounts
from ...modeling.adapters import default_lora
from ...output.console import tell
from ...review.judging import judge
from ...teacher import ClassTeacher, Teacher
from ...trainers.callbacks import EvaluateStart, Patience
from ...trainers.classification import ClassificationTrainer
from ...trainers.methods import METHODS
from ...trainers.processes import on_main
from ...trainers.relabel import RelabelTrainer
from ..planning.course import Course
from ..planning.plan import Plan
from ..planning.training_arguments import build_config
from ..runner import run_stage, take_shortcuts
from .halves import Testimony, promise, size_main_stage, train_halves
from .head_start import fine_tuning_failed, fit_head, is_unwatched
from .pairs import PairReading
from .side_stages import SIDE_STAGES, SideStages, keeping
from .targets import keeps_labels, student_rows, student_targets
from .trainer_data import dataset_of, training_dataset


class Trained(NamedTuple):
    """A student at the end of some stage.

    Attributes:
        plan: its course names the stages that the student has had, or is to have.
        rows: with the labels that it trains on.
        start: what was found at a fitted head.
    """

    plan: Plan
    teacher: Teacher | None
    trainer: ClassificationTrainer
    rows: Examples
    start: dict[str, Any] | None
    testimony: Testimony | None


def train(plan: Plan, teacher: Teacher | None, checkpoints: Path, title: str) -> Trained:
    student, pairs = _best_beginning(plan, teacher, checkpoints)
    student = _heard(student) if student.testimony else student
    # Validation rows that choose a checkpoint have chosen all of it.
    with keeping(student.trainer, student.plan.course.kept if is_unwatched(plan, student.trainer) else 1):
        run_stage(student.trainer, title, plan.settings)

    if student.start and fine_tuning_failed(student.plan, student.trainer):
        plan, teacher = replace(student.plan, course=Course()), student.teacher
        del student
        gc.collect()
        student = _begin(plan, teacher, checkpoints / "head", checkpoints / SIDE_STAGES, pairs, has_failed=True)
        run_stage(student.trainer, title, plan.settings)
    return _finished(student, checkpoints / SIDE_STAGES)


def _best_beginning(plan: Plan, teacher: Teacher | None, checkpoints: Path) -> tuple[Trained, PairReading | None]:
    """A pair is read as one text, unless comparing its two texts' vectors does better on held-out rows."""
    side = checkpoints / SIDE_STAGES
    together = _begin(plan, teacher, checkpoints, side)
    if not (plan.course.compares and together.testimony and teacher):
        return together, None
    pairs, expected = PairReading(plan, teacher), _promise(together)
    hoped = SideStages(plan, together.trainer, side).kept("pairs", lambda: {"promise": torch.tensor(pairs.promise())})
    if hoped["promise"] <= expected:
        return together, None
    tell("Pairs", "comparing the two texts' vectors looks better than reading them as one, so that is tried too")
    apart = _begin(plan, teacher, checkpoints, side, pairs)
    is_better = not apart.testimony or _promise(apart) > expected
    tell("Pairs", f"the model will {'compare the vectors' if is_better else 'read the two texts as one after all'}")
    return (apart, pairs) if is_better else (together, None)


def _begin(
    plan: Plan,
    teacher: Teacher | None,
    checkpoints: Path,
    side: Path,
    pairs: PairReading | None = None,
    *,
    has_failed: bool = False,
) -> Trained:
    """Up to the pass over all rows. The stages before that keep their work in `side`."""
    rows, targets = student_rows(plan, teacher)
    trainer, testimony = build_trainer(plan, rows, targets, checkpoints), None
    stages = SideStages(plan, trainer, side / "apart" if pairs else side)
    if pairs:
        pairs.install(stages)
    start = fit_head(plan, trainer, rows, has_failed=has_failed) if trainer.args.fit_head else None
    course = plan.course if start and start["fine_tuned"] else Course()
    if course.halves:
        assert isinstance(teacher, ClassTeacher)
        testimony = train_halves(stages, teacher)
    plan = replace(plan, course=course._replace(compares=bool(pairs)))
    return Trained(plan, teacher, trainer, rows, start, testimony)


def _promise(student: Trained) -> float:
    assert student.teacher and student.testimony
    return promise(student.plan, student.trainer, student.teacher, student.testimony)


def _heard(student: Trained) -> Trained:
    """The teacher hears the halves, and gives the targets for the pass over all rows."""
    plan, teacher, trainer, *_, testimony = student
    assert isinstance(teacher, ClassTeacher) and isinstance(trainer, RelabelTrainer) and testimony
    hearing = teacher.hearing(testimony.student)
    teacher, judgement = on_main(lambda: (hearing, judge(plan.inputs.record, plan.inputs.task, hearing)))
    course = size_main_stage(plan, trainer, teacher, testimony)
    plan = replace(plan, inputs=replace(plan.inputs, judgement=judgement), course=course)
    rows, targets = student_rows(plan, teacher)
    trainer.set_targets(targets)
    return student._replace(plan=plan, teacher=teacher, rows=rows)


def _finished(student: Trained, side: Path) -> Trained:
    plan, teacher, trainer, *_ = student
    if teacher is not None and keeps_labels(plan) and trainer.class_weights is None:
        # Wrong labels gather in the common classes, and a student that has learned them is too sure of those.
        # Class weights have done this already.
        trainer.shift_logits(-np.log(common_discounts(teacher.labels, teacher.choices)))
    epochs = 0
    if teacher is not None and plan.course.answer_epochs and is_unwatched(plan, trainer):
        targets = student_targets(plan, teacher, teacher.lesson.targets)
        epochs = SideStages(plan, trainer, side).end_on_answers("answers", "Answers", teacher, targets)
    return student._replace(plan=replace(plan, course=plan.course._replace(answer_epochs=epochs)))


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
