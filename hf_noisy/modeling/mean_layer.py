"""Mean pooling inside a stock classifier that reads only its first token.

One more encoder layer attends equally to all tokens and adds their mean, amplified, to each of them. After its layer
norm, the first token is all but the normalised mean. So the checkpoint needs no code of ours to load.
"""

import copy
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from ..model_folder import MEAN_LAYER_KEY
from .freezing import layer_stack

# A token's own state counts for little beside the amplified mean. A greater gain would overflow where a runtime
# squares the layer norm's input in float16.
GAIN = 16
_FAMILIES = ("bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta")


class Projections(NamedTuple):
    """The linear parts of a layer, in the order in which all those families have them."""

    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    attended: nn.Linear
    widen: nn.Linear
    narrow: nn.Linear

    @classmethod
    def of(cls, layer: nn.Module) -> Self:
        return cls(*(module for module in layer.modules() if isinstance(module, nn.Linear)))


class DirectMean(nn.Module):
    """What the layer computes for the first token, without its products with matrices of zeros and ones."""

    def __init__(self, gain: float, eps: float) -> None:
        super().__init__()
        self.gain, self.eps = gain, eps

    def forward(self, states: Tensor, attention_mask: Tensor | None = None, *args: Any, **kwargs: Any) -> Tensor:
        """The mask is the encoder's own: `[rows, 1, tokens, tokens]`, true or 0 for the tokens to attend to."""
        seen = torch.ones_like(states[:, None, :, 0]) if attention_mask is None else attention_mask[:, 0, :1]
        if attention_mask is not None and seen.is_floating_point():
            seen = seen == 0
        weights = seen.to(states.dtype)
        first = weights @ states / weights.sum(-1, keepdim=True) + states[:, :1] / self.gain
        for eps in (self.eps / self.gain**2, self.eps):
            first = nn.functional.layer_norm(first, first.shape[-1:], eps=eps)
        return first


def can_add_mean_layer(config: Any) -> bool:
    return config.model_type in _FAMILIES and not getattr(config, "is_decoder", False)


def has_mean_layer(config: Any) -> bool:
    return bool(getattr(config, MEAN_LAYER_KEY, False))


def add_mean_layer(model: Any) -> None:
    """Append the layer to a model of one of those families."""
    layers = layer_stack(model)
    assert layers is not None
    layers.append(_mean_layer(layers[-1], model.config, GAIN))
    model.config.update({"num_hidden_layers": len(layers), MEAN_LAYER_KEY: True})


@torch.no_grad()
def _mean_layer(like: nn.Module, config: Any, gain: float) -> nn.Module:
    # The copy must go on sharing the model's config, which says how attention is computed.
    layer: Any = copy.deepcopy(like, {id(config): config})
    for weight in layer.parameters():
        weight.zero_()
    for module in layer.modules():
        if isinstance(module, nn.LayerNorm):
            module.weight.fill_(1)
    parts = Projections.of(layer)
    parts.value.weight.fill_diagonal_(1)
    parts.attended.weight.fill_diagonal_(gain)
    return layer


def pool_directly(model: Any) -> None:
    """Put a `DirectMean` in the place of the layer, unless further training has changed that. Only for inference."""
    if not has_mean_layer(model.config) or not type(model).__name__.endswith("ForSequenceClassification"):
        return
    layers: Any = layer_stack(model)
    gain = Projections.of(layers[-1]).attended.weight[0, 0].item()
    as_added = _mean_layer(layers[-1], model.config, gain)
    if all(map(torch.equal, layers[-1].parameters(), as_added.parameters())):
        norm = next(module for module in as_added.modules() if isinstance(module, nn.LayerNorm))
        layers[-1] = DirectMean(gain, norm.eps)


def without_mean_layer(config: Any) -> Any:
    """The config of the encoder alone, for a use that needs each token's own state."""
    if has_mean_layer(config):
        config.num_hidden_layers -= 1
        delattr(config, MEAN_LAYER_KEY)
    return config


def remove_mean_layer(model: Any) -> None:
    if has_mean_layer(model.config) and (layers := layer_stack(model)):
        del layers[-1]
        without_mean_layer(model.config)
