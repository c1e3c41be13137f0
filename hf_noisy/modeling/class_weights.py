"""Weights for the classes in a loss, so that a model does not pass over the rare ones.

They have the shape of one row's targets: `[classes]`, or `[classes, 2]` for absent and present in sets.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..cells import name_key
from ..errors import InputError, listing, quoted
from .fitted_head import agreement, macro_f1, one_hot

# From no weights to those that make all classes weigh the same.
_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
# Fewer rows than this cannot show that a class is passed over.
_FEWEST_ROWS = 10
_WORTHWHILE_GAIN = 0.005


def balancing(targets: Tensor, power: float = 1.0) -> Tensor:
    """The inverse of each class's share of the `targets`, to that `power`, and scaled to a mean of 1."""
    counts = targets.sum(0)
    # A class without a row must not become the heaviest.
    weights = torch.where(counts >= 1, counts, counts.amax(-1, keepdim=True).clamp(min=1)) ** -power
    return weights * (counts.sum(-1, keepdim=True) + 1e-9) / ((weights * counts).sum(-1, keepdim=True) + 1e-9)


def needed(held_out: Tensor, targets: Tensor) -> Tensor | None:
    """The best balance, if the `held_out` logits name some class less than half as often as the `targets` do.

    It must gain more macro F1 than it costs accuracy: a class may be passed over because its labels are wrong.
    """
    counts = targets.sum(0)
    if not ((counts >= _FEWEST_ROWS) & (one_hot(held_out).sum(0) < counts / 2)).any():
        return None
    shifted = {power: held_out + balancing(targets, power).log() for power in _POWERS}
    scores = {power: macro_f1(logits, targets) + agreement(logits, targets) for power, logits in shifted.items()}
    best = max(scores, key=scores.__getitem__)
    return balancing(targets, best) if scores[best] > scores[0] + _WORTHWHILE_GAIN else None


def named(weights: Mapping[str, float], classes: Sequence[str], *, exclusive: bool) -> Tensor:
    """The user's own, and 1 for the classes that they do not name. In sets, they weigh a class's presence."""
    ids, values = {name_key(name): index for index, name in enumerate(classes)}, torch.ones(len(classes))
    for name, weight in weights.items():
        if name_key(name) not in ids:
            raise InputError(f"class_weights names {quoted(name)}, but the classes are {listing(classes)}.")
        values[ids[name_key(name)]] = weight
    return values if exclusive else torch.column_stack([torch.ones_like(values), values])


def logit_shift(weights: Tensor) -> Tensor:
    """What the weights add to the logits of the best unweighted model."""
    return weights.log() if weights.ndim == 1 else weights.log().diff().squeeze(-1)
