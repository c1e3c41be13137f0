"""How much each source counts, when sources share their mistakes.

Agreement among the sources cannot tell, for twenty copies agree perfectly. The text can: it is a witness of its own,
and a second copy adds nothing to what the votes predict of it. So the weights maximise the mutual information between
the two sides, Σᵢ log Σₖ P(k | votesᵢ) P(k | textᵢ) / P(k), as in Max-MIG (Cao, Xu, Kong and Wang, 2019).
"""

import numpy as np
from scipy.special import log_softmax, softmax

from ...data.votes.ballots import Votes
from ..config import CONFIG, VOTES
from ..fitting import maximise
from .shares import shares_of

# The grid on which an opinion is scaled.
_SLOPES = (0, 0.5, 1, 1.5, 2, 3)


def fit_weights(
    votes: Votes, evidence: np.ndarray, opinions: np.ndarray, log_shares: np.ndarray, by_rules: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each source's `evidence`, `[ballots, K]`, and of each of the text's `opinions`, `[rows, K, F]`.

    Rules read the text, so what they say, `[rows, K]`, is on its side. Its opinions count only for what they add.
    """
    # In a crowd whose members seldom meet, nobody can be another's copy.
    overlap = np.bincount(votes.voters)[votes.voters].mean() / votes.size
    count, of_logs = opinions.shape[-1], CONFIG.doubt * min(1, VOTES.witnessed_rows / votes.size) ** 0.5

    def weights(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        of_text, shared, own = np.split(parameters.astype(np.float32), [count, count + 1])
        return np.exp((shared + own).clip(max=5)), of_text

    def information(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        of_sources, of_text = weights(parameters)
        weighed = of_sources[votes.voters, None] * evidence
        by_votes = softmax(votes.by_row @ weighed + log_shares, axis=1)
        by_text = softmax(opinions @ of_text + by_rules + log_shares, axis=1)
        mean = by_text.mean(0) + 1e-9
        joint = by_votes * by_text / mean + 1e-12
        ratio = joint.sum(1, keepdims=True)
        joint /= ratio
        to_sources = votes.by_source @ np.einsum("bk,bk->b", (joint - by_votes)[votes.rows], weighed)
        pull = joint - by_text * joint.mean(0) / mean
        to_text = np.einsum("nk,nkf->f", pull - by_text * pull.sum(1, keepdims=True), opinions)
        return np.log(ratio).sum(dtype=float), np.r_[to_text, to_sources.sum(), to_sources]

    sizes = [count, 1, len(votes.sources)]
    spreads = np.repeat([1, of_logs, of_logs * overlap], sizes)
    # Copies put a saddle where the text has no weight, and the usual tolerance would stop there.
    return weights(maximise(information, np.repeat([1.0, 0, 0], sizes), spreads, steps=30))


def explained_shares(opinions: np.ndarray, tally: np.ndarray) -> np.ndarray:
    """McFadden's R² of each of the `opinions`, `[rows, K, F]`, as a predictor of the votes in `tally`."""
    log_shares = np.log(shares_of(tally))[:, None]
    fits = np.array(
        [np.einsum("nk,nkf->f", tally, log_softmax(slope * opinions + log_shares, axis=1)) for slope in _SLOPES]
    )
    return 1 - fits.max(0) / fits[0].clip(max=-1e-9)
