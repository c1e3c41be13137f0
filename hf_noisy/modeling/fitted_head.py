"""A logistic regression on frozen features, which a classifier starts from in place of a random head."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

FOLDS = 4
# Inverse penalties, for features whose vectors have a length of about 1.
_STRENGTHS = (1, 3, 10, 30, 100, 300, 1000)
# With more targets than this, the penalty matters little and a search for it is slow.
_SEARCH_LIMIT, _USUAL_STRENGTH = 2_000_000, 30
_ITERATIONS = 30
# The logits that are in memory at a time.
_CHUNK_CELLS = 2**23

# From logits `[..., outputs]` to those of each label's choices: the same, or `[..., outputs, 2]` for sets.
Choices = Callable[[Tensor], Tensor]


class FittedHead(NamedTuple):
    """A linear layer, and each row's `held_out` logits under a fit that did not see the row's fold."""

    weight: Tensor
    bias: Tensor
    held_out: Tensor
    strength: int


class FoldedRegression:
    """A fit for each fold, which leaves that fold out. All are solved as one, so the features are read once.

    Args:
        features: `[rows, d]`.
        folds: each row's fold, below `fits`; −1 for a row that every fit sees.
        outputs: the number of logits.
        choices: the task's.
        fits: the number of folds.
    """

    def __init__(self, features: Tensor, folds: Tensor, outputs: int, choices: Choices, fits: int = FOLDS) -> None:
        self.folds, self.choices, self.fits = folds, choices, fits
        self.centre, spread = centre_and_spread(features)
        self.scale = spread * features.shape[1] ** 0.5
        self.inputs = torch.column_stack([(features - self.centre) / self.scale, torch.ones_like(features[:, 0])])
        self.weights = features.new_zeros(self.inputs.shape[1], fits, outputs, requires_grad=True)

    def fit(self, targets: Tensor, strength: int, iterations: int = _ITERATIONS) -> FittedHead:
        """Go on from the last solution, and return the mean of the fits.

        `targets` is `[rows, 1, outputs]`, or `[rows, fits, outputs]` if each fit has its own. For sets it has a last
        axis of 2. A label weighs as much as its targets sum to.
        """
        optimizer = torch.optim.LBFGS([self.weights], 1, iterations, history_size=8, line_search_fn="strong_wolfe")
        optimizer.step(lambda: self._loss(targets, strength))
        weights = self.weights.detach()
        held_out = weights.new_zeros(len(self.inputs), weights.shape[-1])
        for fold in range(self.fits):
            held_out[self.folds == fold] = self.inputs[self.folds == fold] @ weights[:, fold]
        weight = weights[:-1].mean(1).T / self.scale
        return FittedHead(weight, weights[-1].mean(0) - weight @ self.centre, held_out, strength)

    def _loss(self, targets: Tensor, strength: int) -> Tensor:
        """The penalised loss. Its gradient is left in the weights."""
        weights, self.weights.grad = self.weights, None
        # The bias is held only loosely: enough to keep it finite for a class without rows.
        total = (weights[:-1].square().sum() + weights[-1].square().sum() / 10) / (2 * strength)
        total.backward()
        seen = self.folds.unsqueeze(1) != torch.arange(self.fits, device=self.folds.device)
        size = max(1, _CHUNK_CELLS // weights[0].numel())
        for rows, wanted, counted in zip(self.inputs.split(size), targets.split(size), seen.split(size), strict=True):
            loss = cross_entropy(self.choices(torch.tensordot(rows, weights, 1)), wanted)[counted].sum()
            loss.backward()
            total = total.detach() + loss.detach()
        return total


def fit_head(features: Tensor, targets: Tensor, folds: Tensor, choices: Choices) -> FittedHead:
    """The head whose penalty predicts the held-out folds best. `targets` is `[rows, outputs]`, or `[..., 2]`."""
    regression = FoldedRegression(features, folds, targets.shape[1], choices)
    if targets.numel() > _SEARCH_LIMIT:
        return regression.fit(targets.unsqueeze(1), _USUAL_STRENGTH, 2 * _ITERATIONS)
    heads, last_loss, last_agreement = list[FittedHead](), torch.inf, 0.0
    for strength in _STRENGTHS:
        head = regression.fit(targets.unsqueeze(1), strength)
        logits = choices(head.held_out)
        loss, agreed = cross_entropy(logits, targets).sum().item(), agreement(logits, targets)
        if heads and loss >= last_loss:
            break
        heads.append(head)
        # From here on, a weaker penalty would only make the fit surer of the labels, the wrong ones included.
        if strength >= _USUAL_STRENGTH and agreed <= last_agreement + 0.002:
            break
        last_loss, last_agreement = loss, agreed
    return heads[-1]


def centre_and_spread(features: Tensor) -> tuple[Tensor, Tensor]:
    """Each feature's mean and standard deviation. One that hardly varies is not blown up."""
    spread = features.std(0, correction=0)
    return features.mean(0), spread.clamp(min=spread.mean() / 4).clamp(min=1e-4)


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return -(targets * logits.float().log_softmax(-1)).sum(-1)


def agreement(logits: Tensor, targets: Tensor) -> float:
    """The share of the targets that falls on the predicted choices: the accuracy, if they are one-hot."""
    return (targets.gather(-1, logits.argmax(-1, keepdim=True)).sum() / targets.sum()).item()


def macro_f1(logits: Tensor, targets: Tensor) -> float:
    """F1 against soft targets, averaged over the choices that have at least one row's worth of them."""
    predicted, wanted = one_hot(logits), targets.sum(0)
    return (2 * (predicted * targets).sum(0) / (predicted.sum(0) + wanted))[wanted >= 1].mean().item()


def one_hot(scores: Tensor) -> Tensor:
    return torch.zeros_like(scores).scatter(-1, scores.argmax(-1, keepdim=True), 1)
