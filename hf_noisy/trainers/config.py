"""What the configs of all trainers share. None of them changes a default of `TrainingArguments`."""

import json
import os
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from transformers import TrainingArguments

from ..errors import InputError, check_choice, check_range, quoted
from ..flags import option
from ..output.card_metadata import language_codes, license_id
from ..tasks import TASKS, task_named

_PUBLIC_ARGUMENTS = (
    "learning_rate",
    "num_train_epochs",
    "max_steps",
    "per_device_train_batch_size",
    "gradient_accumulation_steps",
    "warmup_steps",
    "weight_decay",
    "seed",
)


@dataclass
class BaseConfig(TrainingArguments):
    """What all of our trainers add to `TrainingArguments`."""

    max_length: int | None = option(None, "Tokens read at once. By default the model's limit, at most 512.")
    merge_adapter: bool = option(True, "Merge a PEFT adapter into the saved model. If false, save it alone.")
    language: str | None = option(None, "For the model card: the texts' language codes, such as `ha` or `yo,en`.")
    license: str | None = option(None, "For the model card: the model's licence, such as `apache-2.0`.")
    _: KW_ONLY
    min_token_texts: int = option(
        0, "Train a token's embedding only if this many texts have it, so that the weights do not name rare words."
    )

    def __post_init__(self) -> None:
        self._check()
        super().__post_init__()

    def _check(self) -> None:
        if self.label_smoothing_factor:
            raise InputError(
                f"label_smoothing_factor={self.label_smoothing_factor} would be ignored by this trainer's loss. "
                "Use LabelSmoothingTrainer with smoothing=..., or --method label_smoothing."
            )
        for name, requested in (("FSDP", self.fsdp), ("DeepSpeed", self.deepspeed)):
            if requested or os.environ.get(f"ACCELERATE_USE_{name.upper()}", "").lower() == "true":
                raise InputError(f"{name} is not supported. Use plain data parallelism, with LoRA for a large model.")
        check_choice(
            "train_sampling_strategy", self.train_sampling_strategy, ("random", "sequential", "group_by_length")
        )
        for name in ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps"):
            check_range(name, getattr(self, name), 1)
        for name in ("learning_rate", "num_train_epochs", "weight_decay"):
            check_range(name, getattr(self, name), 0)
        license_id(self.license)
        language_codes(self.language)
        check_range("min_token_texts", self.min_token_texts, 0)
        check_range("seed", self.seed, 0, 2**32 - 1)
        if self.max_length is not None:
            check_range("max_length", self.max_length, 4)

    def public_settings(self) -> dict[str, Any]:
        """The settings that shape the model. They name no path and no token, so they may be published."""
        upstream = {declared.name for declared in fields(TrainingArguments)}
        own = [declared.name for declared in fields(self) if declared.name not in {*upstream, "task"}]
        return {name: getattr(self, name) for name in (*own, *_PUBLIC_ARGUMENTS)}


@dataclass
class ClassifierConfig(BaseConfig):
    """What the trainers of classifiers share."""

    classifier_learning_rate: float | None = option(
        None, "Learning rate of the classifier's output layers. By default `learning_rate`."
    )
    _: KW_ONLY
    task: str | None = option(None, f"One of {', '.join(TASKS)}. By default the model and the rows tell.")
    fit_head: bool = option(
        False, "Start from a head that is fitted to the frozen encoder, which is pooled as it was trained to be."
    )
    class_weights: dict | str | None = option(
        None,
        "`balanced`, `none`, a weight for each class name, or `auto`: as much balance as helps a class that the "
        "fitted head passes over.",
    )
    max_chunks: int = option(
        1, "Read a text that is longer than `max_length` in up to this many chunks. The rest of it is cut."
    )
    frozen_layers: int = option(0, "Do not train the embeddings and this many of the lowest layers.")
    embedding_learning_rate: float | None = option(
        None, "Learning rate of the word embeddings, which are then trained even below frozen layers."
    )
    disable_dropout: bool = option(False, "Train without dropout, which a short fine-tuning does not need.")

    def _check(self) -> None:
        super()._check()
        for name in ("classifier_learning_rate", "embedding_learning_rate", "frozen_layers"):
            check_range(name, getattr(self, name) or 0, 0)
        check_range("max_chunks", self.max_chunks, 1)
        task_named(self.task)
        self._check_class_weights()

    def _check_class_weights(self) -> None:
        if isinstance(self.class_weights, str) and self.class_weights.startswith("{"):
            self.class_weights = json.loads(self.class_weights)
        if isinstance(self.class_weights, dict):
            for name, weight in self.class_weights.items():
                check_range(f"The class weight of {quoted(name)}", weight, 0.001, 1000)
        elif self.class_weights is not None:
            check_choice("class_weights", self.class_weights, ("auto", "balanced", "none"))
