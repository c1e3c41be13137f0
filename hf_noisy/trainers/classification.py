"""The base of the trainers that learn from labels: it settles the task, and prepares the rows and the model."""

import os
import warnings
from abc import abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, ClassVar

import torch
from peft import PeftModel
from torch import Tensor, nn
from transformers import DataCollatorWithPadding, PreTrainedTokenizerBase, set_seed
from transformers.trainer_utils import number_of_arguments

from ..errors import InputError
from ..losses import ce
from ..modeling import loading
from ..modeling.adapters import add_adapter
from ..modeling.freezing import disable_dropout, freeze_lower_layers
from ..modeling.head_layers import HeadLayers, has_fitted_head
from ..modeling.rows import as_dataset
from ..modeling.snapshot import Snapshots
from ..modeling.used_rows import UsedRows, find_used_rows
from ..modeling.wrapper import ModelWrapper, stock_model
from ..tasks.detection import choose_task
from .callbacks import AfterOptimizerStep
from .labelled_rows import LabelledRowsTrainer
from .suitability import check_method_suits


class ClassificationTrainer(LabelledRowsTrainer):
    """Takes all of `Trainer`'s arguments, in its order, and `peft_config` and `reviewed`.

    `model` may be a Hub name or a folder as well as an object. Data sets may hold raw text and class names, as
    each task describes, or be tokenised already. `eval_loss` is plain cross-entropy under every method, and
    `compute_metrics` defaults to the task's own metrics.

    `reviewed` is one or more filled review sheets, as `fit` takes them: files, DataFrames or lists of dicts.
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
        reviewed: Any = (),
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
        self.fits_head = bool(args.fit_head) or (compute_loss_func is None and self._implies_head(train_dataset))
        self.train_dataset = self._prepare_dataset(self._answered_rows(train_dataset, reviewed), "train_dataset")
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

    def _implies_head(self, dataset: Any) -> bool:
        """Whether to start from a fitted head though `args.fit_head` does not ask for one."""
        return False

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

    def snapshots(self) -> Snapshots:
        """Of the weights that training can change."""
        used = self._used_rows()
        return Snapshots(stock_model(self.model.model), None if used is None else used.token_ids)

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
        return {**super().describe(), "task": self.task.name, "method": self.method}


def _inside(network: nn.Module) -> nn.Module:
    return network.model if isinstance(network, ModelWrapper) else network
