"""What the model thought of each label whenever it trained on it."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

_FILE = "predictions.safetensors"


class PredictionLog:
    """Weighted sums of each label's values, such as class probabilities, over its visits.

    The sums stay on the training device, so recording never waits for it. Each process holds its own share.
    """

    def __init__(self, labels: int, width: int, accelerator: Any) -> None:
        self.accelerator = accelerator
        # The last column sums the weights. The last row takes the padding, whose index is −1.
        self.sums = torch.zeros(labels + 1, width + 1, device=accelerator.device)

    def add(self, indexes: Tensor, values: Tensor, weight: float) -> None:
        weighted = torch.nn.functional.pad(values.detach().float(), (0, 1), value=1.0) * weight
        self.sums.index_add_(0, indexes % len(self.sums), weighted)

    def means(self) -> np.ndarray:
        """Each label's weighted mean; NaN for one that was never visited."""
        sums = self._total()[:-1]
        return (sums[:, :-1] / sums[:, -1:]).numpy()

    def save(self, checkpoint: Path, *, write: bool) -> None:
        total = self._total()
        if write:
            save_file({"sums": total}, checkpoint / _FILE)

    def load(self, checkpoint: Path) -> None:
        if self.accelerator.is_main_process:
            self.sums.copy_(load_file(checkpoint / _FILE)["sums"])
        else:
            self.sums.zero_()

    def _total(self) -> Tensor:
        shared = self.accelerator.num_processes > 1
        return (self.accelerator.reduce(self.sums.clone(), "sum") if shared else self.sums).cpu()
