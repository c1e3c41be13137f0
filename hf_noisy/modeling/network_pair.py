"""The two networks of co-teaching."""

import copy
from pathlib import Path
from typing import Any

import torch
from torch import nn

from .loading import reset_classifier
from .wrapper import ModelWrapper, NoisyOutput, load_network, save_network, stock_model


class NetworkPair(ModelWrapper):
    """A `model` and its `peer`, a copy with another classifier layer. Only `model` predicts and is exported."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__(model)
        self.peer = copy.deepcopy(model)
        reset_classifier(stock_model(self.peer))

    def forward(self, *args: Any, labels: Any = None, both: bool = False, **inputs: Any) -> NoisyOutput:
        """With `both`, the logits are of shape `[2, rows, K]`."""
        if not both:
            return super().forward(*args, **inputs)
        return NoisyOutput(logits=torch.stack([self._logits(one, *args, **inputs) for one in self.networks()]))

    def networks(self) -> list[nn.Module]:
        return [self.model, self.peer]

    @torch.no_grad()
    def swap(self) -> None:
        """Exchange the networks' weights. The objects stay, because the user may hold `model`."""
        for one, other in zip(self.model.state_dict().values(), self.peer.state_dict().values(), strict=True):
            kept = one.clone()
            one.copy_(other)
            other.copy_(kept)

    def activation_checkpointing_enable(self, *args: Any, **kwargs: Any) -> None:
        network: Any
        for network in self.networks():
            network.activation_checkpointing_enable(*args, **kwargs)

    def save_checkpoint(self, folder: Path) -> None:
        super().save_checkpoint(folder)
        save_network(self.peer, folder / "peer")

    def load_checkpoint(self, folder: Path) -> None:
        super().load_checkpoint(folder)
        load_network(self.peer, folder / "peer")
