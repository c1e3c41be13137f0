"""Label smoothing."""

from typing import Any

from torch import Tensor, nn

from ..losses import ls
from ..modeling.configs import LabelSmoothingConfig
from .classification import ClassificationTrainer


class LabelSmoothingTrainer(ClassificationTrainer):
    """Trains against (1 − s)·onehot(y) + s/K, where s is `args.smoothing`. It takes `Trainer`'s arguments."""

    config_class = LabelSmoothingConfig
    method = "label_smoothing"

    def _training_loss(self, model: nn.Module, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        logits = model(**self._model_inputs(batch)).logits
        self._record(batch, logits)
        return ls(logits, batch["labels"], 1 - self.args.smoothing), logits
