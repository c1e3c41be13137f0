"""A copy of the weights that training can change, to go back to or to average with."""

from typing import Any

import torch
from torch import Tensor

Weights = dict[str, Tensor]


class Snapshots:
    """Copies of a network's trainable weights, on the CPU.

    Of the word embeddings, which are most of a multilingual model, they hold only the rows of the `token_ids`, if
    training is known to change no others.
    """

    def __init__(self, network: Any, token_ids: Tensor | None = None) -> None:
        table = None if token_ids is None else network.get_input_embeddings().weight
        # The parameters themselves: under a launcher, each new trainer moves their data to other memory.
        self._parts = {
            name: (weight, token_ids if weight is table else ...)
            for name, weight in network.named_parameters()
            if weight.requires_grad
        }

    def take(self) -> Weights:
        return {name: weight.detach()[rows].to("cpu", copy=True) for name, (weight, rows) in self._parts.items()}

    @torch.no_grad()
    def move_to(self, snapshot: Weights, share: float = 1.0) -> None:
        """Move the network's weights that `share` of the way to the snapshot."""
        for name, (weight, rows) in self._parts.items():
            weight[rows] = torch.lerp(weight[rows], snapshot[name].to(weight), share)
