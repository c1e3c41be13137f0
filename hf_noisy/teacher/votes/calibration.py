"""Correcting what the consensus says by the answers: a few weights, each shrunk toward no change."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ...data.votes.ballots import Votes
from ..config import CONFIG
from ..fitting import maximise


def fit_offsets(scores: np.ndarray, features: Any, spreads: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    """The weights, with Gaussian priors around 0, that best explain `likelihoods`, `[rows, K]`.

    The model is softmax(`scores` + `features` @ weights), where `features` has a line for each class of each row.
    """

    def log_likelihood(weights: np.ndarray) -> tuple[float, np.ndarray]:
        prior = softmax(scores + (features @ weights).reshape(scores.shape), axis=1)
        joint = prior * (likelihoods + CONFIG.slip)
        total = joint.sum(1, keepdims=True)
        return np.log(total).sum(), features.T @ (joint / total - prior).ravel()

    return maximise(log_likelihood, np.zeros(len(spreads)), spreads)


def source_corrections(
    votes: Votes, weights: np.ndarray, scores: np.ndarray, rows: np.ndarray, allowed: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """What to add to each row's scores, now that answers show which sources deserve more trust than the others.

    Args:
        votes: the ballots of all rows.
        weights: how much each source counts.
        scores: the log-posterior of the answered `rows`.
        rows: their numbers.
        allowed: the classes that their answers allow.
        folds: their folds. An answered row is corrected by the other folds alone.
    """
    own = votes.take(rows)
    places, voters, said, shares = own.marks
    shape = (scores.size, len(votes.sources))
    features = sparse.csr_array(
        (shares / own.weights[own.choices.tocoo().row], (places * scores.shape[1] + said, voters)), shape
    )
    # Two more weights take up what all sources share, such as a sheet of only wrong rows, and are then dropped.
    tally = own.tally().reshape(-1, 1)
    features = sparse.hstack([features, tally, (scores - scores.mean(1, keepdims=True)).reshape(-1, 1)], format="csr")
    # The consensus judges the members of a crowd well. It errs on rules, and on sources that vote on every row.
    coverage = np.where(votes.is_rule, 1, np.bincount(votes.voters, minlength=len(weights)) / votes.size)
    spreads = np.r_[np.sqrt(weights) * coverage, 3.0, CONFIG.least_doubt]

    def corrections(chosen: Votes, held_out: int) -> np.ndarray:
        offsets = fit_offsets(scores, features, spreads, allowed | (folds == held_out)[:, None])[chosen.voters]
        return (chosen.by_row @ chosen.choices.multiply((offsets / chosen.weights)[:, None])).toarray()

    result = corrections(votes, -1).astype(np.float32)
    for fold in np.unique(folds):
        result[rows[folds == fold]] = corrections(own, fold)[folds == fold]
    return result
