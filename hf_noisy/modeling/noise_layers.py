"""Layers that turn a classifier's belief about the true class into one about the given label."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers.utils import ModelOutput

from .wrapper import ModelWrapper


class FixedMatrix(nn.Module):
    """log (d T), for `T[true, given]`. It starts as the identity, which leaves cross-entropy as it is."""

    matrix: Tensor

    def __init__(self, num_labels: int) -> None:
        super().__init__()
        self.register_buffer("matrix", torch.eye(num_labels))

    def forward(self, logits: Tensor) -> Tensor:
        return (logits.softmax(-1) @ self.matrix + 1e-12).log()

    def transition(self) -> Tensor:
        return self.matrix

    def penalty(self) -> Tensor:
        return self.matrix.new_zeros(())


class LearnedMatrix(nn.Module):
    """W d, with W unconstrained and starting at K·I (Jindal et al., 2019)."""

    def __init__(self, num_labels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(num_labels * torch.eye(num_labels))

    def forward(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1) @ self.weight.T

    def transition(self) -> Tensor:
        """`T[true, given]`: what the layer predicts when the classifier is sure of each class in turn."""
        return self.weight.detach().T.softmax(-1)

    def penalty(self) -> Tensor:
        return self.weight.square().sum() / 2


class NoiseMatrixModel(ModelWrapper):
    """A classifier with a noise layer on top, which only training uses."""

    def __init__(self, model: nn.Module, layer: FixedMatrix | LearnedMatrix) -> None:
        super().__init__(model)
        self.parts["noise_matrix"] = layer

    def forward(self, *args: Any, labels: Tensor | None = None, **inputs: Any) -> Any:
        """With `labels`, the output also has `noisy_logits` and the layer's `penalty`."""
        outputs = super().forward(*args, **inputs)
        if labels is None:
            return outputs
        layer: Any = self.parts["noise_matrix"]
        with torch.autocast(outputs.logits.device.type, enabled=False):
            noisy_logits = layer(outputs.logits.float())
        return ModelOutput(logits=outputs.logits, noisy_logits=noisy_logits, penalty=layer.penalty())
