"""A mean layer that pools each text of a pair, and compares the two, inside a stock classifier.

A sentence encoder knows how alike two texts are only from their own vectors, and takes thousands of labels to learn it
from both together. So half of this layer's heads pool the first text, and half the second. Its feed-forward part then
gives the first token both vectors, their distance in each direction, their product and their cosine.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ..model_folder import MEAN_LAYER_KEY, OF_EACH_TEXT
from .freezing import layer_stack
from .mean_layer import GAIN, Projections, add_mean_layer, can_add_mean_layer


class Comparison:
    """What the layer is to compute, from each text's own mean vector. It is scaled on these `[rows, d]` of them."""

    def __init__(self, first: Tensor, second: Tensor) -> None:
        both, half = torch.cat([first, second]), first.shape[1] // 2
        self.centre = both.mean(0)
        halving = _main_directions(torch.cat([first - first.mean(0), second - second.mean(0)]), half)
        self.halving = halving / ((both - self.centre) @ halving.T).std().clamp(min=1e-4)
        # GELU(x) + GELU(−x) is like x² near 0 and like |x| beyond, and GELU(x) − GELU(−x) is x.
        self.widening = torch.kron(torch.tensor([[1.0, -1], [-1, 1], [1, 1], [-1, -1]]), torch.eye(half))
        units = self._units(first, second)
        # Each kind of feature is to vary as much as any other.
        kinds = [kind / (units @ kind).var(0).sum().sqrt().clamp(min=1e-4) for kind in _kinds(half)]
        features = torch.cat(kinds, 1)
        narrowing = _main_directions(units @ features, 2 * half) @ features.T
        self.narrowing = narrowing / ((units - units.mean(0)) @ narrowing.T).std().clamp(min=1e-4)
        self.shift = -self.narrowing @ units.mean(0)

    def __call__(self, first: Tensor, second: Tensor) -> Tensor:
        """`[rows, d]`."""
        return _normed(self._units(first, second) @ self.narrowing.T + self.shift)

    def _units(self, first: Tensor, second: Tensor) -> Tensor:
        side_by_side = torch.cat([(own - self.centre) @ self.halving.T for own in (first, second)], 1)
        return nn.functional.gelu(_normed(side_by_side) @ self.widening.T)


def _kinds(half: int) -> list[Tensor]:
    """From the units u − v, v − u, u + v and −u − v to u, v, their distances, their products and the sum of those."""
    signs = torch.tensor([[1.0, -1, 1, -1], [-1, 1, 1, -1], [1, 1, 0, 0], [-1, -1, 1, 1]])
    kinds = [torch.kron(own[:, None], torch.eye(half)) for own in signs]
    return [*kinds, kinds[-1].sum(1, keepdim=True)]


def _main_directions(rows: Tensor, count: int) -> Tensor:
    """`[count, d]`. They are mixed at random, so that each varies about as much as any other."""
    mixing = torch.linalg.qr(torch.randn(count, count, generator=torch.Generator().manual_seed(0)))[0]
    return mixing @ torch.linalg.eigh(rows.T.cov().double())[1][:, -count:].T.float()


def _normed(vectors: Tensor) -> Tensor:
    return nn.functional.layer_norm(vectors, vectors.shape[-1:])


def can_add_pair_layer(config: Any) -> bool:
    if not can_add_mean_layer(config) or config.num_attention_heads % 2:
        return False
    return (getattr(config, "intermediate_size", None) or config.hidden_dim) >= 2 * config.hidden_size


def has_pair_layer(config: Any) -> bool:
    return getattr(config, MEAN_LAYER_KEY, False) == OF_EACH_TEXT


@torch.no_grad()
def add_pair_layer(model: Any, comparison: Comparison, probe: Tensor, drift: Tensor) -> None:
    """Append the layer, frozen, to a model that has no mean layer.

    Args:
        probe: `[d]`, scores a token's state the higher, the surer it is of the second text.
        drift: `[2, d]`, by how much each text's mean state differs from those that the `comparison` knows.
    """
    add_mean_layer(model)
    model.config.update({MEAN_LAYER_KEY: OF_EACH_TEXT})
    layers: Any = layer_stack(model)
    parts, units = Projections.of(layers[-1].requires_grad_(False)), len(comparison.widening)
    half, head_size = len(probe) // 2, len(probe) // model.config.num_attention_heads
    parts.query.bias.fill_(head_size**-0.5)
    parts.key.weight.copy_(torch.stack([-probe, probe]).repeat_interleave(half, 0))
    parts.value.weight.copy_(comparison.halving.repeat(2, 1))
    parts.value.bias.copy_(-((comparison.centre + drift) @ comparison.halving.T).flatten())
    parts.widen.weight[:units].copy_(comparison.widening)
    parts.narrow.weight[:, :units].copy_(GAIN * comparison.narrowing)
    parts.narrow.bias.copy_(GAIN * comparison.shift)
