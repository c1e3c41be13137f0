"""Teaching a classifier's encoder to give its head certain features. It needs no labels."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from ..constants import IGNORE_INDEX
from ..modeling.collator import DataCollatorForNoisyLabels
from ..modeling.first_token import first_token_only
from ..modeling.sampling import RowPreparer, without_marks
from ..modeling.wrapper import ModelWrapper
from .base import BaseTrainer
from .config import BaseConfig


class _FirstToken(ModelWrapper):
    def forward(self, *args: Any, labels: Tensor | None = None, **inputs: Any) -> Tensor:
        network: Any = self.model
        with first_token_only(network):
            return network.base_model(*args, **inputs)[0][:, 0]


class ImitationTrainer(BaseTrainer):
    """Moves the first token's last state to its row's line of `features`.

    Args:
        network: a sequence classifier.
        rows: tokenised rows.
        rates: the modules that have a learning rate of their own.
    """

    config_class = BaseConfig

    def __init__(
        self,
        network: nn.Module,
        args: BaseConfig,
        tokenizer: Any,
        rows: Sequence[dict[str, Any]],
        features: Tensor,
        rates: list[tuple[nn.Module, float]],
    ) -> None:
        self._features, self._rates = features.to(args.device), rates
        super().__init__(
            _FirstToken(network),
            args,
            data_collator=DataCollatorForNoisyLabels(tokenizer),
            train_dataset=[{**row, "labels": 0} for row in rows],
        )

    def _row_preparer(self) -> RowPreparer:
        return without_marks

    def _own_learning_rates(self) -> list[tuple[nn.Module, float]]:
        return self._rates

    def _summed_loss(self, model: nn.Module, batch: dict[str, Any]) -> tuple[Tensor, dict[str, Tensor]]:
        errors = model(**self._model_inputs(batch)).float() - self._features[batch["row_id"]]
        return (errors.square().mean(1) * (batch["labels"] != IGNORE_INDEX)).sum(), {}
