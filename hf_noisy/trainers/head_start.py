"""What a classifier starts from: a head that is fitted to its frozen encoder, and weights for its classes."""

import math
import warnings
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..constants import WRONG
from ..modeling import class_weights
from ..modeling.fitted_head import FOLDS, FittedHead, FoldedRegression, cross_entropy, fit_head
from ..modeling.head_layers import HeadLayers
from ..modeling.wrapper import stock_model
from .scoring import ScoringTrainer

# A linear head gains little from more texts or words than this. Fine-tuning still sees them all.
_MOST_ROWS, _MOST_WORDS = 20_000, 50_000
# Enough rows to see that an encoder has collapsed.
_CHECKED_ROWS = 500


class Start(NamedTuple):
    """A fitted `head`, the training `rows` that it saw, and the `features` and `targets` of each text or word."""

    head: FittedHead
    rows: np.ndarray
    features: Tensor
    targets: Tensor


class HeadStartTrainer(ScoringTrainer):
    """Acts on `args.fit_head` and `args.class_weights` before the first step.

    Attributes:
        start: what `fit_head` found.
        class_weights: those in use, if any.
    """

    start: Start | None = None
    class_weights: Tensor | None = None

    @cached_property
    def fits_head(self) -> bool:
        """A trainer may set this where `args.fit_head` leaves it open."""
        return bool(self.args.fit_head)

    def train(self, *args: Any, **kwargs: Any) -> Any:
        if self.fits_head and self.start is None and self.model_init is None:
            self.fit_head()
        elif self.args.class_weights and not self.fits_head:
            self._require_rows("class_weights")
            self._choose_class_weights(self._targets_of(self._sample_rows()), None)
        return super().train(*args, **kwargs)

    def call_model_init(self, trial: Any = None) -> Any:
        model = super().call_model_init(trial)
        if self.fits_head:
            self.model = model.to(self.args.device)
            self.fit_head()
        return model

    def fit_head(self, pooled: np.ndarray | None = None, first: Any = ()) -> Start:
        """Fit the head now, as `train()` otherwise does. Call it on every process.

        Args:
            pooled: `Embedder.pooled` of the training rows, or the vector of each tagged word, to save the pass.
            first: rows that must be among those of `start`, even if they have no label or the data set is large.
        """
        self._require_rows("fit_head")
        rows, device = self._sample_rows(first), self.args.device
        heads = [HeadLayers(stock_model(network)) for network in self.model.networks()]
        if pooled is None:
            inputs = self._apply(lambda inputs, _: heads[0].read(self.model.model, inputs), self.train_dataset, rows)
            features = torch.from_numpy(inputs).to(device)
        else:
            inputs = pooled[self._labels_in(rows) if self.encoding.by_word else rows]
            features = torch.from_numpy(inputs).to(device, torch.float32)
        features, *_ = [layers.pass_on(features) for layers in heads]

        targets = self._targets_of(rows)
        head = fit_head(features, targets, self._folds(rows), self.encoding.choices)
        self._choose_class_weights(targets, self.encoding.choices(head.held_out))
        if self.class_weights is not None:
            shift = class_weights.logit_shift(self.class_weights)
            head = head._replace(bias=head.bias + shift, held_out=head.held_out + shift)
        for layers in heads:
            layers.write(head, features)
        self.start = Start(head, rows, features, targets)
        return self.start

    def refit_head(self, targets: np.ndarray) -> Tensor:
        """Fit the head again, to `[rows, K]` targets that are zero for the rows that it must not see.

        Returns its logits for the rows of `start`.
        """
        assert self.start is not None
        start, features = self.start, self.start.features
        own = torch.from_numpy(targets[start.rows]).to(start.targets)
        seen = own.any(1)
        regression = FoldedRegression(
            features[seen], own.new_full([int(seen.sum())], -1), own.shape[1], self.encoding.choices, fits=1
        )
        head = regression.fit(own[seen].unsqueeze(1), start.head.strength)
        if self.class_weights is not None:
            head = head._replace(bias=head.bias + class_weights.logit_shift(self.class_weights))
        HeadLayers(stock_model(self.model.model)).write(head, features)
        return features @ head.weight.T + head.bias

    def shift_logits(self, shift: np.ndarray) -> None:
        """Add to each class's logit, if the output layer has a bias."""
        if (bias := HeadLayers(stock_model(self.model.model)).output.bias) is not None:
            bias.detach().add_(torch.from_numpy(shift).to(bias))

    def _sample_rows(self, first: Any = ()) -> np.ndarray:
        rows = np.random.default_rng(self.args.seed).permutation(np.union1d(self._phases()[-1], first).astype(int))
        rows = rows[np.argsort(~np.isin(rows, first), kind="stable")][:_MOST_ROWS]
        if self.encoding.by_word:
            rows = rows[np.diff(self.label_starts)[rows].cumsum() <= _MOST_WORDS]
        return np.sort(rows)

    def _folds(self, rows: np.ndarray) -> Tensor:
        """Each class's rows are dealt out in turn, and the words of a row stay together."""
        shuffled = np.random.default_rng(self.args.seed).permutation(len(rows))
        folds = np.lexsort((shuffled, self.labels[self.label_starts[rows]])).argsort() % FOLDS
        sizes = np.diff(self.label_starts)[rows] if self.encoding.by_word else 1
        return torch.from_numpy(folds.repeat(sizes)).to(self.args.device)

    def _targets_of(self, rows: np.ndarray) -> Tensor:
        """The targets of these rows' texts or words, shaped as the choices of their logits."""
        targets = self._label_targets(self._labels_in(rows))
        targets = targets if self.task.exclusive else targets.reshape(len(rows), -1, 2)
        return torch.from_numpy(targets).to(self.args.device, torch.float32)

    def _label_targets(self, chosen: np.ndarray) -> np.ndarray:
        """`[labels, choices]` for the `chosen` labels. One that is marked wrong has none."""
        is_label = self.labels[chosen, None] == np.arange(self.encoding.num_choices)
        return is_label & (self.marks[chosen, None] != WRONG)

    def _choose_class_weights(self, targets: Tensor, held_out: Tensor | None) -> None:
        setting = self.args.class_weights
        if isinstance(setting, dict):
            weights = class_weights.named(setting, self.encoding.classes, exclusive=self.task.exclusive)
            self.class_weights = weights.to(targets.device)
        elif setting == "balanced":
            self.class_weights = class_weights.balancing(targets)
        elif setting == "auto" and held_out is not None:
            self.class_weights = class_weights.needed(held_out, targets)
        elif setting == "auto":
            warnings.warn("class_weights='auto' needs fit_head, so no weights are used.", stacklevel=2)

    def _weighted(self, losses: Tensor, labels: Tensor) -> Tensor:
        """Each loss, times the weight of its label's class."""
        if (weights := self.class_weights) is None:
            return losses
        ids = labels.long().clamp(min=0).unsqueeze(-1)
        return losses * weights.expand(*labels.shape, weights.shape[-1]).gather(-1, ids).squeeze(-1)

    def held_out_beliefs(self) -> np.ndarray:
        """The fitted head's `[labels, choices]` for the labels of `start.rows`, each from a fit without its row."""
        assert self.start is not None
        return self.encoding.choices(self.start.head.held_out).softmax(-1).flatten(end_dim=-2).cpu().numpy()

    def is_worse_than_head(self) -> bool:
        """Whether the model's loss on rows that it has trained on is above that of a head which never saw them."""
        assert self.start is not None
        head, rows, _, targets = self.start
        count = min(_CHECKED_ROWS, math.ceil(len(rows) / 4))
        sample = np.sort(np.random.default_rng(self.args.seed).choice(rows, count, replace=False))
        chosen = self._labels_in(sample)[self._labels_in(rows)] if self.encoding.by_word else np.isin(rows, sample)
        places = torch.from_numpy(chosen)
        logits = self._apply(lambda inputs, _: self.model(**inputs).logits, self.train_dataset, sample)
        targets = (targets if self.class_weights is None else targets * self.class_weights).cpu()[places]
        now, before = (
            cross_entropy(self.encoding.choices(each), targets).sum().item()
            for each in (torch.from_numpy(logits), head.held_out.cpu()[places])
        )
        return now > before

    def _guess_unvisited(self, beliefs: np.ndarray) -> None:
        if self.start is not None and not self.state.global_step:
            beliefs[self._labels_in(self.start.rows)] = self.held_out_beliefs()
        super()._guess_unvisited(beliefs)
