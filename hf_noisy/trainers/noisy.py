"""Instance-adaptive training with noise-robust losses (Jin, Song, Xu and Yu, 2021)."""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..constants import BETA_MODES, DISPUTED, HEAD_TYPES, IGNORE_INDEX, NOT_CHECKED, RIGHT
from ..errors import InputError, check_choice, check_range
from ..flags import option
from ..losses import LOSSES, LossFunction, ce, er_gce, lowest_safe_beta
from ..modeling.head_layers import HeadLayers, has_new_head
from ..modeling.rows import as_dataset, column_names, is_stream, token_counts
from ..modeling.sampling import Draw, RowPreparer, without_marks
from .classification import ClassificationTrainer
from .config import ClassifierConfig
from .head_start import Start
from .noisy_model import NoisyModel

# A model needs about this long to learn the task. After that it memorises wrong labels, which no loss undoes.
_WARM_UP_EPOCHS, _WARM_UP_STEPS = 2, 500
# ER-GCE resists wrong labels best just above the lowest β at which it learns.
_ABOVE_BOUND = 0.02


@dataclass
class NoisyConfig(ClassifierConfig):
    """Arguments of `NoisyTrainer`. A row's β is `beta_min + β̂ (1 − beta_min)`, where β̂ is the head's output."""

    loss_type: str = option("er_gce", "A name from `hf_noisy.losses`. With `ce`, no head is added.")
    beta_mode: str = option(
        "auto",
        "`fixed`: β is `beta_min` on every row. `joint`: a head sets β and learns from the same loss. `iterative`: "
        "the head learns from rows marked right or wrong. These are the paper's. `auto` is `iterative` if there are "
        "marks, else `joint`; it also starts from a fitted head, and lets the teacher spread the answers.",
    )
    beta_min: float | None = option(
        None, "The lowest β. By default 0.8, or more for many classes; in `auto`, just above ER-GCE's bound."
    )
    beta_warmup_steps: float | None = option(
        None,
        "Steps at β = 1 before the robust loss starts; below 1, a share of all. By default two epochs or 500 steps, "
        "whichever is more, but in the paper's modes at most half of the run; in `auto` with a fitted head, an epoch.",
    )
    head_type: str = option("feedforward", "The quality head's form: `feedforward` or `similarity`.")
    head_learning_rate: float = option(1e-3, "Learning rate of the quality head.")
    _: KW_ONLY
    fit_head: bool | None = option(  # type: ignore[assignment]
        None,
        "Start from a head that is fitted to the frozen encoder. By default `auto` does, if the head is new.",
        nargs="?",
        const=True,
    )
    row_weight_power: float = option(
        0.0,
        "After the warm-up, a row's loss is weighted by the geometric mean probability of its labels, to this power.",
    )

    def _check(self) -> None:
        super()._check()
        check_choice("loss_type", self.loss_type, LOSSES)
        check_choice("beta_mode", self.beta_mode, ("auto", *BETA_MODES))
        check_choice("head_type", self.head_type, HEAD_TYPES)
        check_range("head_learning_rate", self.head_learning_rate, 0)
        check_range("row_weight_power", self.row_weight_power, 0)
        if self.beta_warmup_steps is not None:
            check_range("beta_warmup_steps", self.beta_warmup_steps, 0)
        if self.beta_min is not None:
            check_range("beta_min", self.beta_min, 0, 1)


def row_weights(logits: Tensor, labels: Tensor, power: float) -> Tensor:
    """For each label, the geometric mean probability of all labels in its row, raised to `power`.

    A loss that judges each label alone cannot tell a hard token in a sound target from one in a wrong target.
    """
    losses, labelled = ce(logits, labels).view(len(labels), -1), (labels != IGNORE_INDEX).view(len(labels), -1)
    means = losses.sum(1, keepdim=True) / labelled.sum(1, keepdim=True).clamp(min=1)
    return (-power * means).exp().expand_as(losses).reshape(labels.shape)


def _with_marks_for_the_head(
    marks: np.ndarray, starts: np.ndarray, label_column: str | None, row: dict[str, Any], draw: Draw
) -> dict[str, Any]:
    """Only the head's pass carries marks, so that a batch shows its pass without a look at its values."""
    row = without_marks(row, draw)
    if draw.phase == 0:
        row["is_correct"] = marks[starts[draw.row] : starts[draw.row + 1]].tolist()
        if label_column:
            row[label_column] = row.pop("labels" if "labels" in row else "label")
    return row


class NoisyTrainer(ClassificationTrainer):
    """Trains with a robust loss, whose trust β is fixed or set label by label: per row, word, class or target token.

    - `fixed`: β is `beta_min` on every label.
    - `joint` (algorithm 1): a `QualityHead` sets β, and descends the same loss as the classifier. Nothing tells it
      which labels are wrong, so this β is no error detector.
    - `iterative` (algorithm 2): each epoch first goes through the checked rows, where the head and the encoder learn
      the marks (during warm-up, the head alone), and then through all rows with the head held still. The paper's
      binary cross-entropy is on β; ours is on β̂, because under a high `beta_min` the former saturates.

    Those modes are the paper's. The default, `auto`, is `iterative` if there are marks and else `joint`, and departs
    from the paper in three ways. A stock classifier whose head is new starts from a fitted one. β is lower, and waits
    until the model can have learned the task. And with answers, each label gives way to the teacher's likeliest class.

    The mean β is logged as `beta`, and the loss on the marks as `quality_loss`. In `iterative` mode, `score_labels`
    also draws on the head, and adds each label's mean `beta`.

    Args:
        aux_dataset: checked rows from outside `train_dataset`, with `label` and `is_correct`. Only the head's pass
            sees them. Marks may also come from an `is_correct` column of `train_dataset`.
        loss_fn: a loss of your own, `(logits, labels, beta) -> one value per label`, in place of `args.loss_type`.
            It gets float32 logits, one β per label, and never the label −100.

    All other arguments are `Trainer`'s, `peft_config` and `reviewed`. `model` may be a Hub name or a folder, and data
    sets may hold raw `text` and class names.

    Example:
        >>> args = NoisyConfig("out", loss_type="er_gce", beta_mode="joint")  # doctest: +SKIP
        >>> trainer = NoisyTrainer("albert/albert-base-v2", args, train_dataset=train)  # doctest: +SKIP
        >>> trainer.train()  # doctest: +SKIP
        >>> trainer.score_labels().sort("p_wrong", reverse=True)  # doctest: +SKIP
    """

    config_class = NoisyConfig
    method = "joint"
    _taught: Tensor | None = None

    def __init__(
        self, *args: Any, aux_dataset: Any = None, loss_fn: LossFunction | None = None, **kwargs: Any
    ) -> None:
        self.aux_dataset, self._users_loss = aux_dataset, loss_fn
        super().__init__(*args, **kwargs)

    @property
    def _is_auto(self) -> bool:
        """Whether the trainer may go beyond the paper's recipe, as it does for the tasks with classes."""
        is_robust = self._users_loss is not None or self.args.loss_type != "ce"
        return self.args.beta_mode == "auto" and is_robust and self.task.has_classes

    def _implies_head(self, dataset: Any) -> bool:
        network = self.model.model if isinstance(self.model, NoisyModel) else self.model
        has_rows = dataset is not None and not is_stream(dataset)
        is_free = self._is_auto and self.args.fit_head is None and self._peft_config is None
        return is_free and has_rows and has_new_head(network)

    def _learns_from_marks(self, dataset: Any) -> bool:
        has_marks = self.aux_dataset is not None or "is_correct" in column_names(dataset)
        is_iterative = self.args.beta_mode == "iterative" or (self.args.beta_mode == "auto" and has_marks)
        return is_iterative and (self._users_loss is not None or self.args.loss_type != "ce")

    def _read_labels(self) -> None:
        super()._read_labels()
        self._all_marks, self._all_starts = self.marks, self.label_starts
        if self.aux_dataset is not None:
            self.aux_dataset = self._prepare_dataset(as_dataset(self.aux_dataset, "aux_dataset"), "aux_dataset")
            self._add_aux_marks()
        self.loss_fn = self._users_loss or LOSSES[self.args.loss_type]
        self.beta_mode = self._choose_mode()
        self.beta_min = self._choose_beta_min()

    def _add_aux_marks(self) -> None:
        marks = np.zeros(0)
        if self.encoding.label_column(self.aux_dataset):
            labels = self.encoding.read_labels(self.aux_dataset, "aux_dataset")
            marks = self.encoding.read_marks(self.aux_dataset, labels, "aux_dataset")
        if (marks == NOT_CHECKED).all():
            raise InputError("aux_dataset needs a `label` column, and an `is_correct` column with yes or no.")
        self._all_marks = np.concatenate([self.marks, marks])
        self._all_starts = np.concatenate([self.label_starts, len(self.marks) + labels.starts[1:]])

    def _choose_mode(self) -> str:
        if self.loss_fn is LOSSES["ce"]:
            return "fixed"
        mode, has_marks = self.args.beta_mode, (self._all_marks != NOT_CHECKED).any()
        if mode == "auto":
            return "iterative" if has_marks else "joint"
        if mode == "iterative" and self.train_dataset is not None:
            self._require_rows("The iterative mode")
            if not has_marks:
                raise InputError(
                    "The iterative mode learns from checked rows, and there are none. Add an `is_correct` column, "
                    "an aux_dataset or a review sheet, or use the joint mode."
                )
        elif self.aux_dataset is not None:
            warnings.warn(f"aux_dataset is only used in the iterative mode, not in {mode!r}.", stacklevel=2)
        return mode

    def _choose_beta_min(self) -> float:
        if self.loss_fn is LOSSES["ce"]:
            return 1.0
        bound = lowest_safe_beta(max(self.encoding.num_choices, 2))
        if self.args.beta_min is None:
            # Among tags and sets, "none" is so common that a low β would give up on the rest.
            is_low = self._is_auto and self.task.one_per_row
            return round(bound + _ABOVE_BOUND if is_low else max(0.8, bound + 0.05), 2)
        if self.loss_fn is er_gce and self.args.beta_min < bound:
            warnings.warn(
                f"beta_min={self.args.beta_min} is below {bound}, the least at which ER-GCE learns well with "
                f"{self.encoding.num_choices:,} classes. It can cost 10 points of accuracy.",
                stacklevel=2,
            )
        return self.args.beta_min

    def _wrap(self, network: nn.Module) -> NoisyModel:
        head = None if self.beta_mode == "fixed" else self.args.head_type
        if not isinstance(network, NoisyModel):
            return NoisyModel(network, head, task=self.task.name)
        network.task = self.task
        return self._wrap(network.model) if head and network.quality_head is None else network

    def _own_learning_rates(self) -> list[tuple[nn.Module, float]]:
        return [*super()._own_learning_rates(), (self.model.parts, self.args.head_learning_rate)]

    @property
    def _uses_aux(self) -> bool:
        return self.beta_mode == "iterative" and self.aux_dataset is not None

    def _training_rows(self) -> Any:
        rows = self.train_dataset
        return torch.utils.data.ConcatDataset([rows, self.aux_dataset]) if self._uses_aux else rows

    def _row_lengths(self) -> np.ndarray:
        return np.concatenate([super()._row_lengths(), token_counts(self.aux_dataset) if self._uses_aux else []])

    def _phases(self) -> list[np.ndarray]:
        checked = self._rows_with(self._all_marks != NOT_CHECKED, self._all_starts)
        return [checked] * (self.beta_mode == "iterative") + super()._phases()

    def _row_preparer(self) -> RowPreparer:
        if self.beta_mode != "iterative":
            return without_marks
        column = self.encoding.label_column(self.aux_dataset) if self._uses_aux else None
        return partial(_with_marks_for_the_head, self._all_marks, self._all_starts, column)

    def _warm_up(self) -> float:
        """The user's `beta_warmup_steps`, or else what suits the run's length.

        On a model that has learned nothing yet, the robust loss only rewards guessing the commonest class. So `auto`
        waits even if that takes the whole run.
        """
        if self.args.beta_warmup_steps is not None:
            return self.args.beta_warmup_steps
        epochs, steps = max(self.state.num_train_epochs, 1), max(self.state.max_steps, 1)
        needed = max(_WARM_UP_EPOCHS / epochs, _WARM_UP_STEPS / steps)
        if not self._is_auto:
            return min(needed, 0.5)
        if self.fits_head and self.task.one_per_row:
            return min(1 / epochs, 0.5)
        # A stream has no epochs.
        return math.ceil(steps * min(max(needed, 0.5 * is_stream(self.train_dataset)), 1))

    def _warming_up(self) -> bool:
        return self.state.global_step < self._steps(self._warm_up())

    def train(self, *args: Any, **kwargs: Any) -> Any:
        if self._follows_teacher:
            self._taught = torch.from_numpy(self.lesson.targets.argmax(1)).to(self.args.device)
        try:
            return super().train(*args, **kwargs)
        finally:
            if self.fits_head and not self.args.fit_head:
                HeadLayers(self.model.model).thaw()

    def fit_head(self, *args: Any, **kwargs: Any) -> Start:
        """Unless `args.fit_head` asked for it, the model gains no layer, and nothing stays frozen after training."""
        if self.fits_head and not self.args.fit_head:
            layers = HeadLayers(self.model.model)
            layers.prepare(may_grow=False)
            layers.freeze_fixed_parts()
        return super().fit_head(*args, **kwargs)

    @property
    def _follows_teacher(self) -> bool:
        """Without answers, the teacher's labels gain about as much as they lose."""
        return self._is_auto and bool(self._answered().any()) and self._can_be_taught()

    def _label_targets(self, chosen: np.ndarray) -> np.ndarray:
        return self.lesson.targets[chosen] if self._follows_teacher else super()._label_targets(chosen)

    def _targets(self, batch: dict[str, Any]) -> Tensor:
        """The classes to train on: the teacher's likeliest, or else the given labels."""
        labels = batch["labels"].long()
        if self._taught is None:
            return labels
        return labels.where(labels == IGNORE_INDEX, self._taught[self._label_indexes(batch)])

    def _training_loss(self, model: nn.Module, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        iterative = self.beta_mode == "iterative"
        if iterative and "is_correct" in batch:
            return self._quality_loss(model, batch)
        labels = batch["labels"].long()
        warming_up = self._warming_up()
        needs_head = iterative or (self.beta_mode == "joint" and not warming_up)
        outputs = model(
            **self._model_inputs(batch), labels=labels if needs_head else None, hold="head" if iterative else None
        )
        self._record(batch, outputs.logits, outputs.quality if iterative else None)

        beta = torch.full(labels.shape, 1.0 if warming_up else self.beta_min, device=labels.device)
        if outputs.quality is not None:
            beta = beta + outputs.quality * (1 - beta)
        labelled = labels != IGNORE_INDEX
        self._track("beta", beta, labelled)
        logits = self.encoding.choices(outputs.logits).float()
        targets = self._targets(batch)
        losses = self.loss_fn(logits, targets * labelled, beta)
        if losses.shape != labels.shape:
            raise InputError(f"loss_fn must return one value per label, but returned shape {tuple(losses.shape)}.")
        if self.args.row_weight_power and not warming_up:
            losses = losses * row_weights(logits.detach(), targets, self.args.row_weight_power)
        return losses.masked_fill(~labelled, 0.0), outputs.logits

    def _quality_loss(self, model: nn.Module, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        labels, marks = batch["labels"], batch["is_correct"]
        # An untrained head would only teach the encoder to forget.
        hold = "model" if self._warming_up() else "classifier"
        outputs = model(**self._model_inputs(batch), labels=labels, hold=hold)
        # Of a row's disputed labels, the one that the head trusts least is taken to be the wrong one.
        disputed = outputs.quality.detach().masked_fill(marks != DISPUTED, torch.inf).view(len(labels), -1)
        blamed = (disputed == disputed.amin(1, keepdim=True)).view(labels.shape) & (marks == DISPUTED)
        checked = ((marks >= 0) | blamed) & (labels != IGNORE_INDEX)
        likelihood = torch.where(marks == RIGHT, outputs.quality, 1 - outputs.quality)
        losses = -(likelihood + 1e-7).log() * checked
        self._track("quality_loss", losses, checked)
        return losses, outputs.logits

    def beta_of(self, quality: np.ndarray) -> np.ndarray | None:
        return self.beta_min + quality * (1 - self.beta_min) if self.beta_mode == "iterative" else None

    def describe(self) -> dict[str, Any]:
        info = super().describe()
        loss_type = "custom" if self._users_loss else self.args.loss_type
        info["settings"].update(
            loss_type=loss_type, beta_mode=self.beta_mode, beta_min=self.beta_min, beta_warmup_steps=self._warm_up()
        )
        info["settings"]["fit_head"] = self.fits_head
        return {**info, "method": "ce" if loss_type == "ce" else self.beta_mode}
