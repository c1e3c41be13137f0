"""From what the user asked for to a plan, with every choice said aloud."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...constants import BETA_MODES
from ...data.examples import Examples
from ...errors import InputError
from ...files import PathLike
from ...maths.noise import checked_matrix, matrix_from_pairs
from ...modeling import class_weights, loading
from ...modeling.chunks import Chunker
from ...modeling.embedder import Embedder
from ...modeling.identity import model_revision
from ...output.console import tell
from ...trainers.methods import METHODS
from ...trainers.suitability import check_method_suits
from ..adaptation import Adaptation
from ..config import RunConfig
from ..estimates import verdicts_of
from ..inputs import Inputs, split_off
from ..lengths import tell_length
from ..student.trainer_data import unlabelled_rows
from ..teaching import open_embedder
from .choice import options_for, validation_can_teach
from .chosen_metric import ComputeMetrics, load_metric
from .course import Course
from .decisions import HARDWARE, Deciding, Resuming
from .defaults import (
    Size,
    count_processes,
    model_identity,
    result_settings,
    steps_per_epoch,
    with_schedule,
)
from .token_check import check_tokens
from .training_arguments import build_config, split_tapt

# What TAPT takes over from the options of the run that it is part of.
_SHARED_WITH_TAPT = (
    *("use_cpu", "bf16", "fp16", "max_length", "per_device_train_batch_size", "gradient_accumulation_steps"),
    *("activation_checkpointing", "gradient_checkpointing", "disable_tqdm", "ddp_backend", "max_steps", "save_steps"),
)


@dataclass(frozen=True)
class Plan:
    """A run that is ready to start.

    Attributes:
        config: what the user asked for.
        inputs: the rows, with their classes in the model's order.
        embedder_name: the teacher's encoder, if it is not the model.
        unlabelled: further texts, which the teacher labels for the student.
        may_skip_fine_tuning: whether a fitted head that is good enough is left as it is.
        keep_best: whether validation rows pick the checkpoint.
        course: the stages around the pass over all rows.
        metric: adds the user's own metric to an evaluation.
        settings: the fields of the trainer's config, but for when to log, evaluate and save.
        recipe: all that a resumed run must have in common with this one.
    """

    config: RunConfig
    inputs: Inputs
    model: PathLike
    method: str
    reason: str
    settings: dict[str, Any]
    processes: int
    noise_matrix: np.ndarray | None
    search_beta_min: bool
    model_reason: str = ""
    embedder_name: PathLike | None = None
    unlabelled: Examples | None = None
    may_skip_fine_tuning: bool = False
    keep_best: bool = False
    course: Course = field(default_factory=Course)
    metric: ComputeMetrics | None = None
    adaptation: Adaptation | None = None
    recipe: dict[str, Any] = field(default_factory=dict)

    @property
    def seed(self) -> int:
        return self.settings.get("seed", 42)

    @property
    def follows_teacher(self) -> bool:
        return self.method == "relabel"

    @property
    def trusted_rows(self) -> np.ndarray:
        """The teacher's rows that the student does not train on. They follow the training rows."""
        return len(self.inputs.train) + np.arange(len(self.inputs.trusted or ()))

    def scheduled_settings(self) -> dict[str, Any]:
        inputs, keep_best = self.inputs, self.keep_best
        per_epoch = steps_per_epoch(self.settings, _count_rows(inputs, self.method, self.unlabelled), self.processes)
        validating = inputs.validation is not None
        return with_schedule(self.settings, per_epoch=per_epoch, validating=validating, keep_best=keep_best)

    def embedder(self) -> Embedder:
        """The model's own encoder reads as much of each text as the model does."""
        own = {name: self.settings.get(name) for name in ("max_length", "bf16")}
        model, settings = (self.embedder_name, {}) if self.embedder_name else (self.model, own)
        settings["max_chunks"] = self.settings.get("max_chunks", 1)
        return open_embedder(model, use_cpu=self.settings["use_cpu"], **settings)


def make_plan(config: RunConfig, inputs: Inputs, arguments: Mapping[str, Any], begun: Mapping[str, Any]) -> Plan:
    """Settle everything that needs no weights. The models' configs and tokenizers are all that is downloaded.

    Args:
        config: what the user asked for.
        inputs: what was read.
        arguments: the config's training arguments, typed.
        begun: the recipe of the run that is resumed, if one is. It takes the place of all defaults.
    """
    task, (options, tapt_options) = inputs.task, split_tapt(arguments)
    how = {"has_tapt_options": bool(tapt_options)}
    deciding = Resuming(config, begun, **how) if begun else Deciding(config, **how)
    approach = deciding.approach(inputs, options)
    method, model = approach.method, approach.model
    check_method_suits(task, method)
    options = options_for(method, {**approach.options, **options}) | {"task": task.name}
    search = method in BETA_MODES and options.get("beta_min") == "auto"
    if search:
        del options["beta_min"]
    config_class = METHODS[method].trainer.config_class
    processes = count_processes(config_class, options)

    model_config = loading.load_config(model)
    task.encoding().check_model(model_config)
    matrix = _noise_matrix(inputs, config.noise_matrix) if method == "noise_matrix" else None
    classes = loading.in_checkpoint_order(inputs.train.classes, model_config)
    if classes != inputs.train.classes:
        order = [inputs.train.classes.index(name) for name in classes]
        inputs, matrix = inputs.with_classes(classes), None if matrix is None else matrix[np.ix_(order, order)]
    inputs = lend_validation_rows(inputs) if method == "relabel" else inputs

    unlabelled = unlabelled_rows(inputs, approach.most_unlabelled) if method == "relabel" else None
    run = Size(_count_rows(inputs, method, unlabelled), processes, config.lora)
    training = deciding.training(approach, inputs, options, run)
    plan = Plan(
        *(config, inputs, model, method, approach.reason, training.settings, processes, matrix, search),
        model_reason=approach.model_reason,
        embedder_name=approach.embedder,
        unlabelled=unlabelled,
        may_skip_fine_tuning=training.may_skip_fine_tuning,
        keep_best=training.keep_best,
        course=training.course,
        metric=load_metric(training.settings.get("metric_for_best_model"), task, classes),
    )
    scheduled = plan.scheduled_settings()
    args = build_config(config_class, scheduled)
    if isinstance(args.class_weights, dict):
        class_weights.named(args.class_weights, classes, exclusive=task.exclusive)
    if approach.embedder:
        plan.embedder()
    if training.tapt is not None:
        plan = replace(plan, adaptation=_adaptation(plan, options, training.tapt | tapt_options))
    check_tokens(tokenizer := loading.load_tokenizer(model), inputs.train, args.max_length)
    _describe(plan, args, Chunker(tokenizer, args.max_length, args.max_chunks))
    return replace(plan, recipe=_recipe(plan, scheduled, arguments, begun))


def _adaptation(plan: Plan, options: Mapping[str, Any], tapt_options: dict[str, Any]) -> Adaptation:
    if not plan.settings.get("merge_adapter", True):
        raise InputError("An adapter alone would lose what TAPT taught the encoder. Leave out one of the two.")
    names = ["max_length", "min_token_texts", *(name for name in _SHARED_WITH_TAPT if name in options)]
    shared = {name: plan.settings[name] for name in names}
    own = (
        text
        for texts in plan.inputs.train.text_columns
        for row, text in enumerate(texts)
        if row not in plan.inputs.dropped
    )
    texts = [*own, *plan.inputs.unlabeled]
    return Adaptation(texts, plan.model, shared | tapt_options, lora=plan.config.lora)


def _recipe(
    plan: Plan, scheduled: Mapping[str, Any], arguments: Mapping[str, Any], begun: Mapping[str, Any]
) -> dict[str, Any]:
    config, inputs, (options, tapt_options) = plan.config, plan.inputs, split_tapt(arguments)
    tapt = plan.adaptation and result_settings(plan.adaptation.settings)
    return {
        **inputs.fingerprints(),
        **model_identity(plan.model),
        "the model's revision": None if Path(plan.model).is_dir() else model_revision(plan.model),
        **{"reason": plan.reason, "model_reason": plan.model_reason, "keep_best": plan.keep_best},
        **{"method": plan.method, "processes": plan.processes, "lora": config.lora, "patience": config.patience},
        **({"beta_warmup_steps": None} if plan.method in BETA_MODES else {}),
        **result_settings(scheduled),
        **{name: options.get(name, begun.get(name)) for name in HARDWARE},
        **({"beta_min": "auto"} if plan.search_beta_min else {}),
        "embedder": plan.embedder_name,
        "may_skip_fine_tuning": plan.may_skip_fine_tuning,
        **plan.course._asdict(),
        "unlabelled rows": len(plan.unlabelled or ()),
        "trusted_validation": inputs.trusted_validation,
        "the noise matrix": None if plan.noise_matrix is None else plan.noise_matrix.tolist(),
        "tapt": plan.adaptation is not None,
        "the settings of TAPT": tapt and {name: value for name, value in tapt.items() if name not in HARDWARE},
        **{f"tapt_{name}": value for name, value in result_settings(tapt_options).items()},
    }


def _count_rows(inputs: Inputs, method: str, unlabelled: Examples | None) -> int:
    """The rows of an epoch. The teacher gives targets to those without a label too."""
    if method == "relabel":
        return len(inputs.train) - len(inputs.dropped) + len(unlabelled or ())
    return len(set(inputs.train.labelled_rows) - inputs.dropped)


def _noise_matrix(inputs: Inputs, given: Any) -> np.ndarray | None:
    """The user's matrix, else one counted on a corrected random sample, else none: the trainer estimates it."""
    num_labels = len(inputs.train.classes)
    if given is not None:
        return checked_matrix(given, num_labels, "noise_matrix")
    if not inputs.task.one_per_row:
        return None
    sample = verdicts_of(inputs).take(inputs.sample.even_rows)
    if len(sample.given) and (sample.truth >= 0).all():
        return matrix_from_pairs(sample.truth, sample.given, num_labels, prior_rows=1.0)
    return None


def lend_validation_rows(inputs: Inputs) -> Inputs:
    """Two thirds of a trusted validation file go to the teacher, and the rest still validate."""
    validation = inputs.validation
    if inputs.trusted or not (validation and validation_can_teach(inputs)):
        return inputs
    lent, kept = split_off(range(len(validation)), len(validation) // 3)
    tell("Validation", f"{len(lent):,} of its rows go to the teacher, and {len(kept):,} remain to validate on")
    return replace(inputs, validation=validation.select(kept), trusted=validation.select(lent))


def _describe(plan: Plan, args: Any, chunker: Chunker) -> None:
    device = args.device.type
    name = torch.cuda.get_device_name(args.device) if device == "cuda" else device.upper()
    threads = f", {torch.get_num_threads()} thread(s)" if device == "cpu" else ""
    processes = f", {plan.processes} processes" if plan.processes > 1 else ""
    length = f"{args.max_steps:,} steps" if args.max_steps > 0 else f"{args.num_train_epochs:g} epoch(s)"
    if args.fit_head:
        halves = "an epoch on each half of the rows and " * plan.course.halves
        length = f"a fitted head, then {'at most ' * plan.may_skip_fine_tuning}{halves}{length}"
    kept = "the best checkpoint on validation" if args.load_best_model_at_end else "the last model"
    tell("Model", f"{plan.model}{', with LoRA' * plan.config.lora}" + (plan.model_reason and f": {plan.model_reason}"))
    tell("Device", f"{name}{threads}{processes}, {'bf16' if args.bf16 else 'fp16' if args.fp16 else 'fp32'}")
    tell_length(plan.inputs.task, plan.inputs.train, chunker)
    tell("Method", f"{METHODS[plan.method].title} (`{plan.method}`): {plan.reason}")
    tell(
        "Settings",
        f"{length}, batch {args.per_device_train_batch_size}, learning rate {args.learning_rate:g}; keeps {kept}",
    )
