"""Making a classifier's confidence mean what it says."""

from collections.abc import Callable

import numpy as np
from scipy.special import betaincinv, log_softmax

# How often one threshold may promise a precision that it does not have. The best of all is taken, so for a model that
# just falls short everywhere, the risk is three to eight times as high.
_RISK = 0.01
# No evidence multiplies or divides the logits by more than this.
_LARGEST_SCALE = 20


def fit_scale(logits: np.ndarray, targets: np.ndarray) -> float:
    """The factor on `[rows, K]` logits that best predicts the probabilities in `targets`: 1 / temperature.

    As in Platt's scaling, one more row's worth of doubt keeps it finite where every prediction is right.
    """
    targets = (targets * len(targets) + 1 / targets.shape[1]) / (len(targets) + 1)
    return _best_scale(logits, lambda log_probabilities: -(targets * log_probabilities).sum())


def scale_for(logits: np.ndarray, confidence: float) -> float:
    """The factor on the logits at which the rows have this mean confidence."""
    return _best_scale(logits, lambda log_probabilities: abs(np.exp(log_probabilities.max(1)).mean() - confidence))


def _best_scale(logits: np.ndarray, loss: Callable[[np.ndarray], float]) -> float:
    from scipy.optimize import minimize_scalar

    def loss_at(log_scale: float) -> float:
        return loss(log_softmax(logits.astype(float) * np.exp(log_scale), axis=1))

    reach = np.log(_LARGEST_SCALE)
    return float(np.exp(minimize_scalar(loss_at, bounds=(-reach, reach), method="bounded").x))


def assured_precision(confidence: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each threshold, and a lower bound (Clopper–Pearson) on the share of right predictions from there up."""
    thresholds, groups = np.unique(confidence, return_inverse=True)
    rows, hits = (np.bincount(groups, counted)[::-1].cumsum()[::-1] for counted in (None, right))
    return thresholds, np.where(hits > 0, betaincinv(hits.clip(min=1), rows - hits + 1, _RISK), 0)
