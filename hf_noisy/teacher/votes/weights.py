"""How much each source counts, when sources share their mistakes.

Agreement among the sources cannot tell, for twenty copies agree perfectly. The text can: it is a witness of its own,
and a second copy adds nothing to what the votes predict of it. So the weights maximise the mutual information between
the two sides, Σᵢ log Σₖ P(k | votesᵢ) P(k | textᵢ) / P(k), as in Max-MIG (Cao, Xu, Kong and Wang, 2019).
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ...data.votes.ballots import Votes
from .shares import shares_of

# Gaussian priors: on the logarithms of the weight that all sources share and of each one's own, and on the text's.
_SHARED_SPREAD, _OWN_SPREAD, _TEXT_SPREAD = 0.7, 0.5, 2.0
# The text is never quite independent of the votes, so for the sources' weights the rows count as this many at most.
_MOST_ROWS = 100
_SLOPES = (0, 0.5, 1, 1.5, 2, 3)


def fit_weights(
    votes: Votes, evidence: np.ndarray, opinions: np.ndarray, log_shares: np.ndarray, by_rules: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each source's `evidence`, `[ballots, K]`, and of each of the text's `opinions`, `[rows, K, F]`.

    Rules read the text, so what they say, `[rows, K]`, is on its side. Its opinions count only for what they add.
    """
    # In a crowd whose members seldom meet, nobody can be another's copy.
    overlap = np.bincount(votes.voters)[votes.voters].mean() / votes.size
    count, narrowing = opinions.shape[-1], min(1, _MOST_ROWS / votes.size) ** 0.5
    shared_spread, own_spread = _SHARED_SPREAD * narrowing, float(_OWN_SPREAD * overlap * narrowing)

    def weights(standardised: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        of_text, shared, own = np.split(standardised.astype(np.float32), [count, count + 1])
        return np.exp((shared_spread * shared + own_spread * own).clip(max=5)), 1 + _TEXT_SPREAD * of_text

    def loss_and_gradient(standardised: np.ndarray) -> tuple[float, np.ndarray]:
        of_sources, of_text = weights(standardised)
        weighed = of_sources[votes.voters, None] * evidence
        by_votes = softmax(votes.by_row @ weighed + log_shares, axis=1)
        by_text = softmax(opinions @ of_text + by_rules + log_shares, axis=1)
        mean = by_text.mean(0) + 1e-9
        joint = by_votes * by_text / mean + 1e-12
        ratio = joint.sum(1, keepdims=True)
        joint /= ratio
        to_sources = votes.by_source @ np.einsum("bk,bk->b", (by_votes - joint)[votes.rows], weighed)
        pull = by_text * joint.mean(0) / mean - joint
        to_text = np.einsum("nk,nkf->f", pull - by_text * pull.sum(1, keepdims=True), opinions)
        gradient = np.r_[_TEXT_SPREAD * to_text, shared_spread * to_sources.sum(), own_spread * to_sources]
        return standardised @ standardised / 2 - np.log(ratio).sum(dtype=float), standardised + gradient

    # Copies put a saddle where the text has no weight, and `maximise` has too wide a tolerance to get past it.
    start = np.zeros(count + 1 + len(votes.sources))
    return weights(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 30}).x)


def explained_shares(opinions: np.ndarray, tally: np.ndarray) -> np.ndarray:
    """McFadden's R² of each of the `opinions`, `[rows, K, F]`, as a predictor of the votes in `tally`."""
    log_shares = np.log(shares_of(tally))[:, None]
    fits = np.array(
        [np.einsum("nk,nkf->f", tally, log_softmax(slope * opinions + log_shares, axis=1)) for slope in _SLOPES]
    )
    return 1 - fits.max(0) / fits[0].clip(max=-1e-9)
