"""The settings that a run chooses where the user has not, to suit the data, the model and the machine."""

import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ...data.examples import digest
from ...errors import InputError
from ...files import PathLike
from ...modeling.hardware import has_fast_bf16
from ...modeling.identity import file_hashes
from ...modeling.mean_layer import can_add_mean_layer
from ...tasks import Task, task_named
from ...trainers.config import BaseConfig
from .training_arguments import build_config

# A random head needs about this many steps, however few the rows, and a fitted one about this many.
_MIN_STEPS, _MIN_STEPS_FITTED = 160, 50
# Up to this many rows, smaller batches and a second epoch pay.
_FEW_ROWS = 10_000
# High enough that a word which occurs a few times can change a prediction.
_WORD_RATE = 3e-3
# Anyone can compare a model's word embeddings with its base model's, and so find the tokens that were trained.
_MIN_TOKEN_TEXTS = 5
MAX_CHECKPOINT_INTERVAL = 2000
# Our own guard stops a run at a NaN, and the filter would make a GPU wait at every step.
HOUSEKEEPING = {"save_total_limit": 2, "logging_nan_inf_filter": False}
# These must agree with each other, which they may do only once the defaults are in.
_SCHEDULE = ("load_best_model_at_end", "eval_steps", "save_steps")


class Size(NamedTuple):
    """The rows of an epoch, the processes that share them, and whether only an adapter is trained."""

    rows: int
    processes: int
    lora: bool


def hardware_defaults(options: Mapping[str, Any], model_config: Any = None) -> dict[str, Any]:
    """The device, and the fastest precision that it has for the model, unless the user chose one."""
    on_cpu = bool(options.get("use_cpu")) or not torch.accelerator.is_available()
    defaults: dict[str, Any] = {"use_cpu": on_cpu}
    if "bf16" in options or "fp16" in options:
        return defaults
    width = width_of(model_config) if model_config else 0
    if on_cpu:
        defaults["bf16"] = has_fast_bf16(torch.device("cpu"), width)
    elif torch.cuda.is_available() and has_fast_bf16(torch.device("cuda"), width):
        defaults["bf16"] = True
    elif torch.cuda.is_available():
        defaults["fp16"] = not _overflows_fp16(model_config)
    return defaults


def _overflows_fp16(model_config: Any) -> bool:
    """A model that was trained in bf16, as every T5 was, has activations beyond the range of fp16."""
    return "t5" in getattr(model_config, "model_type", "") or getattr(model_config, "dtype", None) == torch.bfloat16


def width_of(model_config: Any) -> int:
    return getattr(model_config, "hidden_size", 768)


def is_narrow(model_config: Any) -> bool:
    return width_of(model_config) <= 512


def steps_per_epoch(settings: Mapping[str, Any], rows: int, processes: int) -> int:
    step_size = settings["per_device_train_batch_size"] * settings.get("gradient_accumulation_steps", 1) * processes
    return max(1, math.ceil(rows / step_size))


def _task_of(settings: Mapping[str, Any]) -> Task:
    return task_named(settings.get("task"))


def _common_defaults(options: Mapping[str, Any], model_config: Any) -> dict[str, Any]:
    return {
        **hardware_defaults(options, model_config),
        "per_device_train_batch_size": _task_of(options).batch_size,
        "per_device_eval_batch_size": 32,
        "train_sampling_strategy": "group_by_length",
        "warmup_steps": 0.1,
        "min_token_texts": _MIN_TOKEN_TEXTS,
        **HOUSEKEEPING,
    }


def fine_tuning_settings(options: Mapping[str, Any], model_config: Any, run: Size) -> dict[str, Any]:
    """The user's `options` over the defaults for fine-tuning all layers for three epochs or more."""
    settings = {**_classifier_defaults(options, model_config, run), **options}
    per_epoch = steps_per_epoch(settings, run.rows, run.processes)
    settings.setdefault("num_train_epochs", min(max(3, math.ceil(_MIN_STEPS / per_epoch)), 10))
    if not settings["fit_head"]:
        rate = settings["learning_rate"]
        settings.setdefault("classifier_learning_rate", max(rate, min(rate * 10, 2e-3)))
    return settings


def short_settings(
    options: Mapping[str, Any], model_config: Any, run: Size, *, taught: bool, halves: bool
) -> dict[str, Any]:
    """The user's `options` over the defaults for a short fine-tuning, which a fitted head makes possible.

    It trains the word embeddings at a high rate, so that the model learns the telling words that the teacher's n-grams
    know. Unless `halves` are averaged, which takes out much of what they learn by heart, it leaves the lower half of
    the layers alone. Those shortcuts are for this length and rate, and a user who sets either does without them.
    """
    defaults, is_few = _classifier_defaults(options, model_config, run), run.rows <= _FEW_ROWS
    if not sets_fine_tuning(options):
        defaults |= {"disable_dropout": True} | ({"per_device_train_batch_size": 16} if is_few else {})
        if not (run.lora or _is_delicate(model_config)) and can_add_mean_layer(model_config):
            layers = model_config.num_hidden_layers
            defaults |= {"frozen_layers": layers // 2, "embedding_learning_rate": _WORD_RATE}
            deep_rate = _task_of(options).deep_rate
            defaults["learning_rate"] = max(defaults["learning_rate"], deep_rate)
            if halves:
                # The rate is that of twelve layers, whose changes add up as a random walk does.
                defaults["learning_rate"] *= math.sqrt(12 / layers)
            if halves or deep_rate:
                # With halves, words are seen thrice.
                defaults |= {"frozen_layers": 0, "embedding_learning_rate": _WORD_RATE / 3}
    settings = {**defaults, **options}
    # In one epoch no wrong label is seen twice. Targets that a teacher has mended bear a second, if it is quick.
    is_quick = is_few and (is_narrow(model_config) or not settings["use_cpu"])
    enough = math.ceil(_MIN_STEPS_FITTED / steps_per_epoch(settings, run.rows, run.processes))
    return {"num_train_epochs": max(2 if (taught or halves) and is_quick else 1, min(enough, 4)), **settings}


def _classifier_defaults(options: Mapping[str, Any], model_config: Any, run: Size) -> dict[str, Any]:
    # On noisy labels and from a random head, ALBERT and mBERT can each collapse to one class at twice their rate.
    # A fitted head passes on larger gradients, and ALBERT then collapses at 1e-5.
    small, base, delicate, lora = (1e-4, 3e-5, 3e-6, 2e-4) if options["fit_head"] else (2e-4, 5e-5, 1e-5, 5e-4)
    usual = small if is_narrow(model_config) else base
    rate = lora if run.lora else delicate if _is_delicate(model_config) else usual
    weights = {"class_weights": _task_of(options).class_weights} if options["fit_head"] else {}
    return {**_common_defaults(options, model_config), "learning_rate": rate, **weights}


def sets_fine_tuning(options: Mapping[str, Any]) -> bool:
    """Whether the user has said how long or how fast to fine-tune."""
    return any(name in options for name in ("num_train_epochs", "max_steps", "learning_rate"))


def _is_delicate(model_config: Any) -> bool:
    """ALBERT applies one layer twelve times, so each update counts twelve times."""
    return width_of(model_config) > 768 or model_config.model_type == "albert"


def tapt_settings(
    options: Mapping[str, Any], model_config: Any, *, rows: int, processes: int, lora: bool
) -> dict[str, Any]:
    """The user's `options` over the defaults for TAPT: about 400 steps, in 1 to 10 epochs."""
    settings = {**_common_defaults(options, model_config), "learning_rate": 5e-4 if lora else 1e-4, **options}
    per_epoch = steps_per_epoch(settings, rows, processes)
    settings.setdefault("num_train_epochs", min(max(1, round(400 / per_epoch)), 10))
    return settings


def with_schedule(settings: Mapping[str, Any], *, per_epoch: int, validating: bool, keep_best: bool) -> dict[str, Any]:
    """Add when to log, evaluate and save. To keep the best checkpoint, the last two must coincide."""
    total = settings["max_steps"] if settings.get("max_steps", -1) > 0 else per_epoch * settings["num_train_epochs"]
    usual = min(math.ceil(per_epoch / 2) if validating else per_epoch, MAX_CHECKPOINT_INTERVAL)
    strategies = [settings[name] for name in ("eval_strategy", "save_strategy") if name in settings]
    strategy = next((choice for choice in strategies if choice in ("epoch", "steps")), "steps")
    interval = settings.get("eval_steps") or settings.get("save_steps") or usual
    schedule = {
        "logging_steps": max(1, int(total // 30)),
        "eval_strategy": strategy if validating else "no",
        "save_strategy": strategy,
        "eval_steps": interval,
        "save_steps": interval,
    }
    if keep_best and validating and "no" in strategies:
        warnings.warn("Early stopping needs evaluations and checkpoints; the last model is kept.", stacklevel=2)
    elif keep_best and validating:
        task = _task_of(settings)
        schedule.update(load_best_model_at_end=True, metric_for_best_model=task.chosen_by or task.watched)
    if not validating and settings.get("eval_strategy", "no") != "no":
        raise InputError("--eval-strategy needs rows to evaluate on. Add --validation FILE.")
    return {**schedule, **settings}


def count_processes(config_class: type[BaseConfig], options: Mapping[str, Any]) -> int:
    """Check the user's own options before anything is downloaded, join the launcher's processes, and count them."""
    own = {name: value for name, value in options.items() if name not in _SCHEDULE}
    return build_config(config_class, {**hardware_defaults(options), **own}).world_size


def result_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that shape a result, without those that only say how to show or store it."""
    cosmetic: tuple[str, ...] = (
        "logging_",
        "log_",
        "hub_",
        "report_to",
        "run_name",
        "disable_tqdm",
        "save_total_limit",
        "output_dir",
        "language",
        "license",
    )
    if not settings.get("load_best_model_at_end"):
        cosmetic += ("save_",) + (("eval_",) if settings.get("eval_strategy") == "no" else ())
    return {name: value for name, value in settings.items() if not name.startswith(cosmetic)}


def model_identity(model: PathLike) -> dict[str, Any]:
    """What a recipe keeps of a model: its name on the Hub, or the hash of a folder's files."""
    folder = Path(model)
    if not folder.is_dir():
        return {"model": str(model), "the model's files": None}
    return {"the model's files": digest(file_hashes(folder))}
