"""What it says about the true class that a source voted at all, or abstained. For a rule, that is all it says."""

import numpy as np
from scipy import sparse

from ...data.votes.ballots import Votes
from ..config import VOTES


class Turnout:
    """The classes of the rows on which each source votes.

    Attributes:
        classes: `[sources, K]`; for a rule, P(true class | it fires).
        copies: for each ballot of a rule, how many rules say the same for the same reason, itself included.
    """

    def __init__(self, votes: Votes) -> None:
        self.is_rule, classes = votes.is_rule, votes.num_classes
        self.counts = np.bincount(votes.voters, minlength=len(votes.sources))[:, None]
        self.coverage = self.counts / votes.size
        self.named = ((votes.by_source @ votes.choices).toarray() > 0) & self.is_rule[:, None]
        # A rule that fires on more rows than a class is likely to have cannot be right on them all.
        self.first_guess = (1 / classes / self.coverage.clip(min=1e-9)).clip(1.2 / classes, VOTES.rule_precision)
        self.classes = np.where(self.named, self.first_guess, (1 - self.first_guess) / max(classes - 1, 1))
        self._annotators_lift = np.ones_like(self.classes)
        self.copies, self.all_copies = _copies(votes, self.named.argmax(1))

    def fit_rules(self, seen: np.ndarray, shares: np.ndarray) -> None:
        """`seen` sums, for each rule, the beliefs that all other evidence gives about its rows."""
        counts = seen + VOTES.few_votes * (VOTES.rule_precision * self.named + (1 - VOTES.rule_precision) * shares)
        self.classes = counts / counts.sum(1, keepdims=True)

    def fit_annotators(self, seen: np.ndarray, shares: np.ndarray) -> None:
        """`seen` sums the beliefs about each source's rows, and `shares` is their mean over all rows."""
        self._annotators_lift = (seen + VOTES.many_votes) / (self.counts * shares + VOTES.many_votes)

    def evidence(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`[sources, K]` log-likelihoods of voting and of abstaining, given the classes' `shares` of all rows."""
        lift = np.where(self.is_rule[:, None], self.classes / shares, self._annotators_lift)
        silent = np.log((1 - lift * self.coverage).clip(min=0.3 * (1 - self.coverage) + 0.01))
        # Sources abstain together far more often than by chance.
        silent *= VOTES.echo / self.all_copies[:, None]
        return np.log(lift).astype(np.float32), (silent - silent.mean(1, keepdims=True)).astype(np.float32)


def _copies(votes: Votes, named: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each ballot, and for each source: the sum of its overlaps with the rules that vote for the same class."""
    by_rule = votes.is_rule[votes.voters]
    fired = sparse.csr_array((by_rule.astype(np.float32), (votes.rows, votes.voters)), (votes.size, len(named)))
    fired.eliminate_zeros()
    together, counts = (fired.T @ fired).tocoo(), fired.sum(0)
    shares = together.data / np.maximum(counts[together.row], counts[together.col])
    shares *= (named[together.row] == named[together.col]) & (shares > VOTES.stray)
    overlap = sparse.csr_array((shares, together.coords), together.shape)
    overlap.eliminate_zeros()
    return (fired @ overlap)[votes.rows, votes.voters].clip(min=1), overlap.sum(1).clip(min=1)
