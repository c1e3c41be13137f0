"""How often two sources disagree."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...data.votes.ballots import Votes
from ..config import VOTES


class Pairs(NamedTuple):
    """Two sources, the rows on which both vote, and the classes on those that only one of the two names."""

    first: np.ndarray
    second: np.ndarray
    together: np.ndarray
    differing: np.ndarray


def pairs_of(votes: Votes, least: int) -> Pairs:
    """Each pair that meets on at `least` so many rows, once."""

    def by_row(values: Any) -> Any:
        return sparse.csr_array((values, (votes.rows, votes.voters)), (votes.size, len(votes.sources)))

    present = by_row(np.ones(len(votes.rows), np.float32))
    met = sparse.triu(present.T @ present, 1).tocoo()
    first, second, together = (values[met.data >= least] for values in (met.row, met.col, met.data))
    if not len(first):
        return Pairs(first, second, together, together)
    rows, voters, said, shares = votes.marks
    _, unit = np.unique(rows * votes.num_classes + said, return_inverse=True)
    marks = sparse.csr_array((shares, (unit, voters)), (unit.max(initial=0) + 1, len(votes.sources)))
    sizes = (by_row(votes.choices.power(2).sum(1)).T @ present).tocsr()
    differing = sizes[first, second] + sizes[second, first] - 2 * (marks.T @ marks).tocsr()[first, second]
    return Pairs(first, second, together, differing)


def copy_weights(votes: Votes) -> tuple[np.ndarray, np.ndarray]:
    """For each source, 1 over the number of its near copies, itself included; and the same for its whole family.

    A family shares some mistakes. If all sources were equally accurate, two of them would be related as far as they
    disagree less than usual. The second weights are a factor on the first, and leave their mean as it is.
    """
    first, second, together, differing = pairs_of(votes, VOTES.many_votes)
    count, both, rates = len(votes.sources), np.r_[first, second], differing / together
    ballots = np.bincount(votes.voters, minlength=count).clip(min=1)

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(both, np.tile(together * values, 2), count)

    # This mean is weighted by the disagreement itself, so copies hardly lower it.
    usual = summed(rates**2) / summed(rates).clip(min=1e-9)
    ratios = rates / np.minimum(usual[first], usual[second]).clip(min=1e-9)
    copies, family = (1 / (1 + summed((1 - ratios / near).clip(min=0)) / ballots) for near in (VOTES.near, 1))
    return copies.astype(np.float32), (family / copies * (ballots @ copies) / (ballots @ family)).astype(np.float32)
