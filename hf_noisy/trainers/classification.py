"""The base of the trainers that learn from labels: it settles the task, and prepares the rows and the model."""

import os
import warnings
from abc import abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, ClassVar

import datasets
import numpy as np
import torch
from peft import PeftModel
from torch import Tensor, nn
from transformers import DataCollatorWithPadding, PreTrainedTokenizerBase, set_seed
from transformers.trainer_utils import number_of_arguments

from ..constants import IGNORE_INDEX, NOT_CHECKED, RIGHT, WRONG
from ..errors import InputError, listing
from ..losses import ce
from ..modeling import loading
from ..modeling.adapters import add_adapter
from ..modeling.collator import DataCollatorForNoisyLabels
from ..modeling.freezing import disable_dropout, freeze_lower_layers
from ..modeling.head_layers import HeadLayers, has_fitted_head
from ..modeling.rows import as_dataset, column_names, is_stream
from ..modeling.sampling import RowPreparer, without_marks
from ..modeling.used_rows import UsedRows, find_used_rows
from ..modeling.wrapper import ModelWrapper, stock_model
from ..tasks.detection import choose_task
from .callbacks import AfterOptimizerStep
from .long_texts import LongTextTrainer
from .suitability import check_method_suits


class ClassificationTrainer(LongTextTrainer):
    """Takes all of `Trainer`'s arguments, in its order, and `peft_config`.

    `model` may be a Hub name or a folder as well as an object. Data sets may hold raw text and class names, as
    each task describes, or be tokenised already. `eval_loss` is plain cross-entropy under every method, and
    `compute_metrics` defaults to the task's own metrics.
    """

    # One of the trainer's methods, which all suit the same tasks.
    method: ClassVar[str]

    def __init__(
        self,
        model: str | os.PathLike[str] | nn.Module | None = None,
        args: Any = None,
        data_collator: Callable[[list[Any]], Any] | None = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        model_init: Callable[..., nn.Module] | None = None,
        compute_loss_func: Callable[..., Tensor] | None = None,
        compute_metrics: Callable[[Any], dict[str, float]] | None = None,
        *trainer_args: Any,
        peft_config: Any = None,
        **kwargs: Any,
    ) -> None:
        self.args = args = self._as_config(args)
        if (model is None) == (model_init is None):
            raise InputError("Pass either model= or model_init=.")
        self._peft_config, self._init_network = peft_config, model_init
        self._reads_text = data_collator is None or args.remove_unused_columns
        self._pads_only = data_collator is None or type(data_collator) is DataCollatorWithPadding
        train_dataset = as_dataset(train_dataset, "train_dataset")
        processing_class = processing_class or getattr(data_collator, "tokenizer", None)

        if not isinstance(model, nn.Module):
            set_seed(args.seed)
        source: Any = model if model_init is None else self._call_model_init(None)
        loaded = isinstance(source, nn.Module)
        config = getattr(source, "config", None) if loaded else loading.load_config(source)
        self.task = choose_task(args.task, source if loaded else None, config, train_dataset)
        check_method_suits(self.task, self.method)
        if (args.fit_head or args.class_weights) and not self.task.has_classes:
            raise InputError(f"fit_head and class_weights need classes, and the task has {self.task.label}.")
        self.encoding = self.task.encoding().agreed(train_dataset, config, fixed_size=loaded)
        network = source if loaded else self.encoding.load(source)
        needs_tokenizer = train_dataset is not None and self._needs_tokenizing(train_dataset)
        self.processing_class = self._find_tokenizer(processing_class, source, required=needs_tokenizer)
        self.model = network
        self.train_dataset = self._prepare_dataset(self._corrected(train_dataset), "train_dataset")
        if isinstance(self.processing_class, PreTrainedTokenizerBase):
            args.max_length = loading.choose_max_length(
                args.max_length, self.processing_class, getattr(network, "config", None)
            )
        self._read_labels()

        if compute_loss_func is not None:
            warnings.warn("compute_loss_func replaces this trainer's noise handling.", stacklevel=2)
        later = ("callbacks", "optimizers", "optimizer_cls_and_kwargs", "preprocess_logits_for_metrics")
        kwargs.update(zip(later, trainer_args, strict=False))
        if compute_metrics is None and not args.batch_eval_metrics:
            compute_metrics = self.encoding.compute_metrics
            kwargs.setdefault("preprocess_logits_for_metrics", self.encoding.shrink_logits)
        super().__init__(
            self._build_model(network),
            args,
            data_collator=self._build_collator(data_collator, network),
            train_dataset=self.train_dataset,
            eval_dataset=self._prepare_dataset(eval_dataset, "eval_dataset"),
            processing_class=self.processing_class,
            compute_loss_func=compute_loss_func,
            compute_metrics=compute_metrics,
            **kwargs,
        )
        if model_init is not None:
            self.model_init = lambda trial: self._build_model(self._call_model_init(trial))

    # The model

    def _call_model_init(self, trial: Any) -> nn.Module:
        assert self._init_network is not None
        return self._init_network(trial) if number_of_arguments(self._init_network) else self._init_network()

    def _build_model(self, network: Any) -> ModelWrapper:
        config: Any = getattr(network, "config", None)
        if hasattr(config, "id2label"):
            self.encoding.configure(config)
            if getattr(config, "pad_token_id", None) is None:
                config.pad_token_id = getattr(self.processing_class, "pad_token_id", None)
        if self.args.fit_head:
            # An adapter that is saved alone must fit the base model as it is.
            may_grow = self.args.merge_adapter and not isinstance(_inside(network), PeftModel)
            HeadLayers(stock_model(_inside(network))).prepare(may_grow=may_grow)
        # New parts draw their weights without moving the generator that dropout will use.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.args.seed)
            if self._peft_config is not None:
                if isinstance(network, ModelWrapper):
                    network.model = add_adapter(network.model, self._peft_config, train_output_layers=True)
                else:
                    network = add_adapter(network, self._peft_config, train_output_layers=True)
            model = self._wrap(network)
        for each in model.networks():
            self._freeze(stock_model(each))
        return model

    def _freeze(self, network: Any) -> None:
        args = self.args
        if has_fitted_head(getattr(network, "config", None)):
            HeadLayers(network).freeze_fixed_parts()
        if args.frozen_layers:
            freeze_lower_layers(network, args.frozen_layers, but_words=bool(args.embedding_learning_rate))
        if args.disable_dropout:
            disable_dropout(network)

    def _wrap(self, network: nn.Module) -> ModelWrapper:
        """The network with the method's own parts."""
        return ModelWrapper(_inside(network))

    def _own_learning_rates(self) -> list[tuple[nn.Module, float]]:
        rates: list[tuple[nn.Module, float]] = []
        for network in map(stock_model, self.model.networks()):
            if rate := self.args.classifier_learning_rate:
                rates += [(layer, rate) for layer in loading.output_layers(network).values()]
            if rate := self.args.embedding_learning_rate:
                rates.append((self.model.used_rows or network.get_input_embeddings(), rate))
        return rates

    # The rows

    def _needs_tokenizing(self, dataset: Any) -> bool:
        names = column_names(dataset)
        return (
            self._reads_text
            and "input_ids" not in names
            and self.encoding.text_column in names
            and hasattr(dataset, "map")
        )

    def _learns_from_marks(self, dataset: Any) -> bool:
        """Whether the method needs the wrong labels, with a mark that says so, rather than their corrections."""
        return False

    def _corrected(self, dataset: Any) -> Any:
        if dataset is None or "corrected_label" not in column_names(dataset) or self._learns_from_marks(dataset):
            return dataset
        if not isinstance(dataset, datasets.Dataset):
            raise InputError("train_dataset has `corrected_label`, which is read only from a `datasets.Dataset`.")
        return self.encoding.with_corrections(dataset, "train_dataset")

    def _prepare_dataset(self, dataset: Any, argument: str) -> Any:
        if isinstance(dataset, dict):
            return {name: self._prepare_dataset(split, f"{argument}[{name!r}]") for name, split in dataset.items()}
        if dataset is None or isinstance(dataset, str):
            return dataset
        dataset = self.encoding.with_label_ids(as_dataset(dataset, argument), argument)
        if self._needs_tokenizing(dataset):
            self.processing_class = self._find_tokenizer(self.processing_class, self.model, required=True)
            return self.encoding.tokenize(dataset, self.processing_class, self._chunker().most_tokens, argument)
        names = column_names(dataset)
        if self._reads_text and hasattr(self.model, "main_input_name") and self.model.main_input_name not in names:
            text = self.encoding.text_column
            raise InputError(
                f"{argument} has neither `{text}` nor `{self.model.main_input_name}`; it has {listing(names)}. "
                f"Rename your text column: dataset.rename_column('...', '{text}')."
            )
        return dataset

    def _build_collator(self, users: Any, network: Any) -> DataCollatorForNoisyLabels:
        if not isinstance(users, DataCollatorForNoisyLabels):
            tokenizer = self.processing_class if isinstance(self.processing_class, PreTrainedTokenizerBase) else None
            users = DataCollatorForNoisyLabels(tokenizer, collator=users)
        collator = self.encoding.collator(users.tokenizer, network, users.collator)
        return users if collator is users.collator else replace(users, collator=collator)

    def _read_labels(self) -> None:
        """Keep the training rows' labels and marks at hand. A stream has none to keep."""
        self.labels = self.marks = self.corrections = np.zeros(0, dtype=int)
        self.label_starts = np.zeros(1, dtype=int)
        if self.train_dataset is None or is_stream(self.train_dataset):
            return
        self.labels, self.label_starts = labels = self.encoding.read_labels(self.train_dataset, "train_dataset")
        self.marks = self.encoding.read_marks(self.train_dataset, labels, "train_dataset")
        self.encoding.warn_of_labels(self.labels)
        self.corrections = np.full(len(self.labels), IGNORE_INDEX)
        if self.task.has_classes and "corrected_label" in column_names(self.train_dataset):
            self.corrections = self.encoding.read_corrections(self.train_dataset, "train_dataset")
        corrected = (self.corrections >= 0) & (self.labels >= 0)
        implied = np.where(self.corrections == self.labels, RIGHT, WRONG)
        if (clashes := self._rows_with(corrected & (self.marks >= 0) & (self.marks != implied))).size:
            raise InputError(f"train_dataset, row {clashes[0]}: is_correct and corrected_label contradict each other.")
        self.marks = np.where(corrected, implied, self.marks)

    def _phases(self) -> list[np.ndarray]:
        return [self._rows_with(self.labels >= 0)]

    def _token_columns(self) -> tuple[str, ...]:
        return ("input_ids",) if self.task.has_classes else ("input_ids", "labels")

    def _row_preparer(self) -> RowPreparer:
        return without_marks

    def evaluate(self, eval_dataset: Any = None, *args: Any, **kwargs: Any) -> dict[str, float]:
        return super().evaluate(self._prepare_dataset(eval_dataset, "eval_dataset"), *args, **kwargs)

    def predict(self, test_dataset: Any, *args: Any, **kwargs: Any) -> Any:
        return super().predict(self._prepare_dataset(test_dataset, "test_dataset"), *args, **kwargs)

    # Training

    @abstractmethod
    def _training_loss(self, model: nn.Module, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """The method's loss for each label of a training batch, 0 where that is −100, and the logits."""

    def _summed_loss(self, model: nn.Module, batch: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        if model.training:
            losses, logits = self._training_loss(model, batch)
            losses = self._weighted(losses, batch["labels"])
        else:
            logits = model(**self._model_inputs(batch)).logits
            losses = ce(self.encoding.choices(logits), batch["labels"])
        return losses.sum(), {"logits": logits}

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if self.compute_loss_func is None:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        outputs = model(**self._model_inputs(inputs))
        self._record(inputs, outputs.logits)
        loss = self.compute_loss_func(outputs, inputs["labels"], num_items_in_batch=num_items_in_batch)
        loss = loss * self.accelerator.num_processes
        return (loss, outputs) if return_outputs else loss

    def train(self, *args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            if self.optimizer is None and self.model_init is None:
                self.model.used_rows = self._used_rows()
            if (used_rows := self.model.used_rows) is not None:
                stack.enter_context(used_rows.standing_in())
                self.add_callback(AfterOptimizerStep(used_rows.write_table))
                stack.callback(self.remove_callback, AfterOptimizerStep)
            return super().train(*args, **kwargs)

    def _used_rows(self) -> UsedRows | None:
        """The embedding rows to train in place of their table, where that is exact and worth it."""
        args = self.args
        exact = (
            args.optim in ("adamw_torch", "adamw_torch_fused", "sgd")
            and not (args.weight_decay or args.neftune_noise_alpha or args.torch_compile)
            and self.optimizer_cls_and_kwargs is None
            and self._pads_only
        )
        padding_id = getattr(self.processing_class, "pad_token_id", None)
        return find_used_rows(self.model, self._training_rows(), padding_id) if exact else None

    def describe(self) -> dict[str, Any]:
        # A run may know of answers that it has already applied to the labels.
        starts = (
            self.encoding.row_starts(self.train_dataset, self.label_starts) if len(self.labels) else self.label_starts
        )
        reviewed = max(len(self._rows_with(self._answered(), starts)), self.model.info.get("reviewed_rows", 0))
        counts = {"training_rows": len(starts) - 1, "reviewed_rows": reviewed}
        return {**super().describe(), "task": self.task.name, "method": self.method, **counts}

    def _answered(self) -> np.ndarray:
        return (self.marks != NOT_CHECKED) | (self.corrections >= 0)


def _inside(network: nn.Module) -> nn.Module:
    return network.model if isinstance(network, ModelWrapper) else network
