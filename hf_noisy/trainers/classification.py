"""The base of the trainers that classify: it prepares rows and models, records predictions and scores labels."""

import os
import warnings
from abc import abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.utils.data import Subset
from transformers import DataCollatorWithPadding, PreTrainedTokenizerBase, set_seed
from transformers.trainer_utils import number_of_arguments

from ..errors import InputError, listing
from ..losses import ce
from ..maths.metrics import classification_metrics
from ..maths.ranking import rank_labels
from ..maths.teacher import second_opinion
from ..modeling import loading
from ..modeling.adapters import add_adapter
from ..modeling.collator import DataCollatorForNoisyLabels
from ..modeling.rows import (
    as_dataset,
    column_names,
    is_stream,
    read_marks,
    token_counts,
)
from ..modeling.sampling import Draw
from ..modeling.tasks import SequenceClassification
from ..modeling.used_rows import UsedRows, find_used_rows
from ..modeling.wrapper import ModelWrapper, stock_model
from ..options import NOT_CHECKED
from .base import BaseTrainer
from .callbacks import AfterOptimizerStep
from .prediction_log import PredictionLog


class ClassificationTrainer(BaseTrainer):
    """Takes all of `Trainer`'s arguments, in its order, and `peft_config`.

    `model` may be a Hub name or a folder as well as an object. Data sets may hold `text`, perhaps `text_pair`, and
    `label` as a class name or id, or be tokenised already. `eval_loss` is plain cross-entropy under every method,
    and `compute_metrics` defaults to accuracy and macro F1.
    """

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
        self.task = SequenceClassification.agreed(train_dataset, config, fixed_size=loaded)
        network = source if loaded else loading.load_classifier(source, self.task.classes)
        needs_tokenizer = train_dataset is not None and self._needs_tokenizing(train_dataset)
        self.processing_class = self._find_tokenizer(processing_class, source, required=needs_tokenizer)
        self.model = network
        self.train_dataset = self._prepare_dataset(train_dataset, "train_dataset")
        if isinstance(self.processing_class, PreTrainedTokenizerBase):
            args.max_length = loading.choose_max_length(
                args.max_length, self.processing_class, getattr(network, "config", None)
            )
        self._read_labels()

        if not isinstance(data_collator, DataCollatorForNoisyLabels):
            tokenizer = self.processing_class if isinstance(self.processing_class, PreTrainedTokenizerBase) else None
            data_collator = DataCollatorForNoisyLabels(tokenizer, collator=data_collator)
        if compute_loss_func is not None:
            warnings.warn("compute_loss_func replaces this trainer's noise handling.", stacklevel=2)
        if compute_metrics is None and not args.batch_eval_metrics:
            compute_metrics = classification_metrics
        later = ("callbacks", "optimizers", "optimizer_cls_and_kwargs", "preprocess_logits_for_metrics")
        super().__init__(
            self._build_model(network),
            args,
            data_collator=data_collator,
            train_dataset=self.train_dataset,
            eval_dataset=self._prepare_dataset(eval_dataset, "eval_dataset"),
            processing_class=self.processing_class,
            compute_loss_func=compute_loss_func,
            compute_metrics=compute_metrics,
            **dict(zip(later, trainer_args, strict=False)),
            **kwargs,
        )
        if model_init is not None:
            self.model_init = lambda trial: self._build_model(self._call_model_init(trial))
        self._log: PredictionLog | None = None

    # The model

    def _call_model_init(self, trial: Any) -> nn.Module:
        assert self._init_network is not None
        return self._init_network(trial) if number_of_arguments(self._init_network) else self._init_network()

    def _build_model(self, network: Any) -> ModelWrapper:
        config: Any = getattr(network, "config", None)
        if hasattr(config, "id2label"):
            if loading.class_names(config) is None and not all(name.isdigit() for name in self.task.classes):
                loading.name_classes(config, self.task.classes)
            if getattr(config, "pad_token_id", None) is None:
                config.pad_token_id = getattr(self.processing_class, "pad_token_id", None)
        # New parts draw their weights without moving the generator that dropout will use.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.args.seed)
            if self._peft_config is not None:
                if isinstance(network, ModelWrapper):
                    network.model = add_adapter(network.model, self._peft_config, train_output_layers=True)
                else:
                    network = add_adapter(network, self._peft_config, train_output_layers=True)
            return self._wrap(network)

    def _wrap(self, network: nn.Module) -> ModelWrapper:
        """The network with the method's own parts."""
        return ModelWrapper(network.model if isinstance(network, ModelWrapper) else network)

    def _own_learning_rates(self) -> list[tuple[nn.Module, float]]:
        if not (rate := self.args.classifier_learning_rate):
            return []
        networks = map(stock_model, self.model.networks())
        return [(layer, rate) for network in networks for layer in loading.output_layers(network).values()]

    # The rows

    def _needs_tokenizing(self, dataset: Any) -> bool:
        names = column_names(dataset)
        return self._reads_text and "input_ids" not in names and "text" in names and hasattr(dataset, "map")

    def _prepare_dataset(self, dataset: Any, argument: str) -> Any:
        if isinstance(dataset, dict):
            return {name: self._prepare_dataset(split, f"{argument}[{name!r}]") for name, split in dataset.items()}
        if dataset is None or isinstance(dataset, str):
            return dataset
        dataset = self.task.with_label_ids(as_dataset(dataset, argument), argument)
        if self._needs_tokenizing(dataset):
            self.processing_class = self._find_tokenizer(self.processing_class, self.model, required=True)
            max_length = loading.choose_max_length(
                self.args.max_length, self.processing_class, getattr(self.model, "config", None)
            )
            return self.task.tokenize(dataset, self.processing_class, max_length)
        names = column_names(dataset)
        if self._reads_text and hasattr(self.model, "main_input_name") and self.model.main_input_name not in names:
            raise InputError(
                f"{argument} has neither `text` nor `{self.model.main_input_name}`; it has {listing(names)}. "
                "Rename your text column: dataset.rename_column('...', 'text')."
            )
        return dataset

    def _read_labels(self) -> None:
        """Keep the training rows' labels and marks at hand. A stream has none to keep."""
        self.labels = self.marks = np.zeros(0, dtype=int)
        if self.train_dataset is None or is_stream(self.train_dataset):
            return
        column = self.task.label_column(self.train_dataset) or "label"
        self.labels = self.task.label_ids(self.train_dataset, column, "train_dataset")
        self.marks = np.where(self.labels < 0, NOT_CHECKED, read_marks(self.train_dataset, "train_dataset"))
        self.task.warn_of_empty_classes(self.labels)

    def _require_rows(self, purpose: str) -> None:
        if not len(self.labels):
            raise InputError(f"{purpose} needs a train_dataset whose rows can be counted, not a stream or nothing.")

    def _phases(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.labels >= 0)]

    def _prepare_row(self, row: dict[str, Any], draw: Draw) -> dict[str, Any]:
        row.pop("is_correct", None)
        return row

    def evaluate(self, eval_dataset: Any = None, *args: Any, **kwargs: Any) -> dict[str, float]:
        return super().evaluate(self._prepare_dataset(eval_dataset, "eval_dataset"), *args, **kwargs)

    def predict(self, test_dataset: Any, *args: Any, **kwargs: Any) -> Any:
        return super().predict(self._prepare_dataset(test_dataset, "test_dataset"), *args, **kwargs)

    def _apply(
        self, function: Callable[[dict[str, Any]], Tensor], dataset: Any, rows: np.ndarray | None
    ) -> np.ndarray:
        """`function` of the model's inputs on some or all prepared rows, unseen by callbacks and by the generator."""
        subset = Subset(dataset, list(range(len(dataset))) if rows is None else rows.tolist())
        order = np.argsort(token_counts(subset), kind="stable")
        results = []
        self.model.eval()
        with torch.no_grad(), torch.random.fork_rng(devices=[]), self.accelerator.autocast():
            for batch in self.get_test_dataloader(Subset(subset, order.tolist())):
                result = function(self._model_inputs(self._prepare_inputs(batch))).float()
                results.append(self.accelerator.gather_for_metrics(result).cpu())
        return torch.cat(results).numpy()[np.argsort(order)]

    def _probabilities(self, dataset: Any, rows: np.ndarray | None = None) -> np.ndarray:
        return self._apply(lambda inputs: self.model(**inputs).logits.float().softmax(-1), dataset, rows)

    def _embed(self, dataset: Any, rows: np.ndarray) -> np.ndarray:
        """The mean of each row's last hidden states."""

        def mean_state(inputs: dict[str, Any]) -> Tensor:
            states = self.model.model(**inputs, output_hidden_states=True)["hidden_states"][-1].float()
            mask = inputs.get("attention_mask", torch.ones_like(states[..., 0])).unsqueeze(-1)
            return (states * mask).sum(1) / mask.sum(1)

        return self._apply(mean_state, dataset, rows)

    def second_opinion(self) -> np.ndarray:
        """Class probabilities from linear models that see only the other rows' labels. Ask before training."""
        rows = self.train_dataset
        texts = self.task.texts(rows, self.processing_class)
        return second_opinion(texts, lambda ids: self._embed(rows, ids), self.labels, len(self.task.classes))

    # Training

    @abstractmethod
    def _training_loss(self, model: nn.Module, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """The method's loss for each row of a training batch, 0 where it has no label, and the logits."""

    def _summed_loss(self, model: nn.Module, batch: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        if model.training:
            losses, logits = self._training_loss(model, batch)
        else:
            logits = model(**self._model_inputs(batch)).logits
            losses = ce(logits, batch["labels"])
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

    def _record(self, batch: dict[str, Any], logits: Tensor, quality: Tensor | None = None) -> None:
        """Note the model's view of each row, and a supervised head's, for `score_labels`.

        A visit counts in proportion to how far training has come: early on the model knows nothing.
        """
        if self._log is not None and "row_id" in batch:
            probabilities = logits.detach().float().softmax(-1)
            quality = torch.full_like(probabilities[:, 0], torch.nan) if quality is None else quality
            self._log.add(batch["row_id"], torch.column_stack([probabilities, quality]), self.state.global_step + 1)

    def train(self, *args: Any, **kwargs: Any) -> Any:
        if len(self.labels):
            self._log = PredictionLog(len(self.labels), len(self.task.classes) + 1, self.accelerator)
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

    def _save_progress(self, checkpoint: Path) -> None:
        if self._log is not None:
            self._log.save(checkpoint, write=self.args.should_save)

    def _load_progress(self, checkpoint: Path) -> None:
        if self._log is not None:
            self._log.load(checkpoint)

    def _describe(self) -> dict[str, Any]:
        # The pipeline may know of answers that it has already applied to the labels.
        reviewed = max(int((self.marks != NOT_CHECKED).sum()), self.model.info.get("reviewed_rows", 0))
        return {**super()._describe(), "training_rows": len(self.labels), "reviewed_rows": reviewed}

    # Scoring

    def score_labels(self) -> datasets.Dataset:
        """Score every training row's label from what training has already seen. Call it on every process.

        Returns:
            One row per training row, in input order, with

            - `row` and `label`, the given class's name or `None`;
            - `p_wrong`, from 0 to 1, high for a suspect label. It is a ranking, not a probability, unless the
              trainer says otherwise. It is 0 or 1 on a checked row, and `None` without a label;
            - `probabilities` of the classes in `id2label`'s order, the likeliest of them as `suggested_label`, and
              its probability as `confidence`.
        """
        self._require_rows("score_labels()")
        probabilities, quality = self._seen_probabilities()
        ranking = rank_labels(probabilities, self.labels, self.marks, quality=quality)
        columns = self.task.score_columns(self.labels, ranking) | self._extra_scores(quality)
        return datasets.Dataset(pa.table(columns), fingerprint="label-scores")

    def _seen_probabilities(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class probabilities, and the supervised head's score or NaN. Unvisited rows are predicted now."""
        if self._log is None:
            raise InputError("score_labels() reads what the model saw in training. Call train() first.")
        means = self._log.means()
        probabilities, quality = means[:, :-1], means[:, -1]
        if len(unseen := np.flatnonzero(np.isnan(probabilities[:, 0]))):
            probabilities[unseen] = self._probabilities(self.train_dataset, unseen)
        return probabilities, quality

    def _extra_scores(self, quality: np.ndarray) -> dict[str, Any]:
        return {}
