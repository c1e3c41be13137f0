"""Teaching an encoder to keep the two texts of a pair apart. It needs no labels."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..constants import IGNORE_INDEX
from ..modeling.collator import DataCollatorForNoisyLabels
from ..modeling.embedder import evaluating
from ..modeling.sampling import RowPreparer, without_marks
from ..modeling.wrapper import ModelWrapper
from .base import BaseTrainer
from .config import BaseConfig

# The probe is to score the first text's tokens at minus this, and the second's at plus this; and its loss's weight.
_SIDE, _PROBE_WEIGHT = 2, 0.05
# Each step moves all vectors alike by more than they differ. That can be taken out later, so it is mostly forgiven.
_FORGIVEN = 0.9
# A sentence encoder has never used the embedding that marks the second text. The probe's rate is for a width of 1.
_TYPE_RATE, _PROBE_RATE = 5e-3, 4
_ROWS_FOR_DRIFT, _ROWS_AT_ONCE = 128, 16


class _Sides(ModelWrapper):
    def __init__(self, network: Any, separator: int) -> None:
        super().__init__(network)
        self.separator = separator
        self.parts["probe"] = nn.Linear(network.config.hidden_size, 1)
        for weight in self.parts.parameters():
            nn.init.zeros_(weight)

    def forward(self, *args: Any, labels: Tensor | None = None, **inputs: Any) -> tuple[Tensor, Tensor]:
        """The mean state of each text, `[rows, 2, d]`, and each row's error of the probe."""
        network: Any = self.model
        states, ends = network.base_model(**inputs)[0].float(), (inputs["input_ids"] == self.separator).int()
        is_second, is_read = ends.cumsum(1) > ends, inputs["attention_mask"] > 0
        sides = torch.stack([is_read & ~is_second, is_read & is_second], 1).float()
        with torch.autocast(states.device.type, enabled=False):
            misses = (self.parts["probe"](states)[..., 0] - _SIDE * (2 * is_second - 1)).square()
            return sides @ states / sides.sum(2, keepdim=True).clamp(min=1), (misses * is_read).sum(1) / is_read.sum(1)


class PartingTrainer(BaseTrainer):
    """Moves the mean state of each text to the one that it has alone, and fits a probe for a token's side.

    Args:
        network: a model without a mean layer.
        rows: tokenised pairs.
        alone: `[rows, 2, d]`, the mean states of their texts.
        directions: `[count, d]`, those in which a difference counts.
    """

    config_class = BaseConfig

    def __init__(
        self,
        network: nn.Module,
        args: BaseConfig,
        tokenizer: Any,
        rows: Sequence[dict[str, Any]],
        alone: Tensor,
        directions: Tensor,
    ) -> None:
        self._alone, self._directions = alone.to(args.device), directions.to(args.device)
        super().__init__(
            _Sides(network, tokenizer.sep_token_id),
            args,
            data_collator=DataCollatorForNoisyLabels(tokenizer),
            train_dataset=[{**row, "labels": 0} for row in rows],
        )

    def _row_preparer(self) -> RowPreparer:
        return without_marks

    def _own_learning_rates(self) -> list[tuple[nn.Module, float]]:
        types = getattr(self.model.base_model.embeddings, "token_type_embeddings", None)
        return [(self.model.parts, _PROBE_RATE / self._alone.shape[-1]), *([(types, _TYPE_RATE)] if types else [])]

    def _summed_loss(self, model: nn.Module, batch: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        means, misses = model(**self._model_inputs(batch))
        errors = (means - self._alone[batch["row_id"]]) @ self._directions.T
        losses = (errors - _FORGIVEN * errors.mean(0)).square().mean((1, 2)) + _PROBE_WEIGHT * misses
        return (losses * (batch["labels"] != IGNORE_INDEX)).sum(), {}

    @property
    def probe(self) -> Tensor:
        """`[d]`, the direction in which the second text's states lie beyond the first's."""
        return self.model.parts["probe"].weight.detach()[0].cpu()

    def drift(self) -> Tensor:
        """`[2, d]`, how far each text's mean state now lies from its own, on average."""
        rows = self.train_dataset[:_ROWS_FOR_DRIFT]
        batches = (self.data_collator(rows[at : at + _ROWS_AT_ONCE]) for at in range(0, len(rows), _ROWS_AT_ONCE))
        with evaluating(self.model):
            means = torch.cat([self.model(**self._prepare_inputs(batch))[0] for batch in batches])
        return (means - self._alone[: len(rows)]).mean(0).cpu()
