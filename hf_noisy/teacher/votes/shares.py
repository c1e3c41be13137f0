"""Each class's share of the rows. With rules it decides much, and cannot be read off the votes."""

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

from ...data.votes.ballots import Votes
from ..config import VOTES
from ..evidence.views import TextViews
from .turnout import Turnout

_SAMPLE = 20_000


def credible_votes(votes: Votes, turnout: Turnout) -> np.ndarray:
    """`[rows, K]`, at most one vote a row. A rule that fires too often to be right counts for little."""
    chance = 1 / votes.num_classes
    trust = np.where(votes.is_rule[:, None], (turnout.first_guess - chance) / (1 - chance), 1) ** 2
    named = (votes.by_row @ votes.choices.multiply(trust[votes.voters] / turnout.copies[:, None])).toarray()
    return named / named.sum(1, keepdims=True).clip(min=1)


def first_shares(votes: Votes, turnout: Turnout, views: TextViews, tally: np.ndarray) -> np.ndarray:
    """Rules cover some classes far better than others, so each text counts for the class that it lies nearest.

    A row with a `tally` of annotators' votes counts for their majority instead.
    """
    chance, copies = 1 / votes.num_classes, turnout.copies[:, None]
    named = credible_votes(votes, turnout)[views.basis.rows]
    centres = named.T @ views.basis.vectors[1] / named.sum(0).clip(min=1e-6)[:, None]
    sample = np.argsort(views.keys)[:_SAMPLE]
    nearness = normalize(views.embeddings[sample] - views.centre) @ centres.T - (centres**2).sum(1) / 2
    nearness[:, ~named.any(0)] = -np.inf
    nearest = shares_of_winners(np.where(tally[sample].any(1, keepdims=True), tally[sample], nearness))

    voting, _ = turnout.evidence(np.full(votes.num_classes, chance))
    by_rules = softmax(votes.by_row @ (voting[votes.voters] / copies), axis=1)
    return between(nearest, shares_of(by_rules[votes.has_vote]), VOTES.shares_step)


def shares_of(beliefs: np.ndarray) -> np.ndarray:
    counts = beliefs.sum(0, dtype=float) + beliefs.shape[1]
    return (counts / counts.sum()).astype(np.float32)


def shares_of_winners(scores: np.ndarray) -> np.ndarray:
    counts = np.bincount(scores.argmax(1), minlength=scores.shape[1]) + 1
    return (counts / counts.sum()).astype(np.float32)


def between(first: np.ndarray, second: np.ndarray, step: float) -> np.ndarray:
    return softmax((1 - step) * np.log(first) + step * np.log(second))


def shift_to(scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """What to add to every row's `scores` for the classes to get these `shares`, by Sinkhorn's iteration."""
    beliefs, factors = softmax(scores, axis=1) + 1e-9, np.ones_like(shares)
    for _ in range(8):
        factors = shares * len(beliefs) / (beliefs.T @ (1 / (beliefs @ factors)))
    return np.log(factors)
