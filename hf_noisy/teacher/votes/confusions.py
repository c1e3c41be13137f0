"""What an annotator's or a model's vote says about the true class."""

import numpy as np

from ...data.votes.ballots import Votes, indicators
from ..config import VOTES


class Confusions:
    """P(vote | true class) for each source, as in Dawid and Skene (1979), but shrunk in two steps.

    A source's confusions are shrunk toward those of all sources, rescaled to its own accuracy, and that accuracy
    toward the average. Only the classes that a source has named are stored. A row is left out of the counts that judge
    its own votes, or else a rare confusion would confirm itself.

    A source that gives probabilities or counts has said how sure it is, and is taken at its word.

    Args:
        votes: the ballots of all rows.
        beliefs: `[rows, K]` probabilities of the true classes.
    """

    def __init__(self, votes: Votes, beliefs: np.ndarray) -> None:
        rows, voters, said, shares = votes.marks
        classes = votes.num_classes
        self.pairs, pair = np.unique(voters * classes + said, return_inverse=True)
        self.by_pair = (indicators(pair, len(self.pairs), shares).T @ indicators(rows, votes.size)) @ beliefs
        self.by_source = indicators(self.pairs // classes, len(votes.sources)).T @ self.by_pair
        self.pooled = indicators(self.pairs % classes, classes).T @ self.by_pair
        self.right = np.bincount(voters, shares * beliefs[rows, said], len(votes.sources))
        self.accuracy = float((self.right.sum() + VOTES.few_votes * VOTES.accuracy) / (shares.sum() + VOTES.few_votes))
        # The pooled confusions start from K rows of each class, whose errors are spread evenly.
        self.spread = float(classes * max(shares.sum(), 1) / max(votes.has_vote.sum(), 1))
        ballots = np.bincount(votes.voters, minlength=len(votes.sources))
        self.is_soft = np.bincount(voters, shares != 1, len(ballots)) > ballots / 2
        named = (
            np.bincount(said, shares / votes.weights[votes.choices.tocoo().row] * self.is_soft[voters], classes) + 1
        )
        self.soft_shares = named / named.sum()

    def evidence(self, votes: Votes, beliefs: np.ndarray) -> np.ndarray:
        """`[ballots, K]` log-likelihoods for some of the rows, given the `beliefs` that they were counted with."""
        rows, voters, said, shares = votes.marks
        classes, ballots = votes.num_classes, votes.choices.tocoo().row
        own, is_right = beliefs[rows], said[:, None] == np.arange(classes)
        sizes, counts = votes.weights[ballots].astype(np.float32), (votes.by_row @ votes.choices).toarray()

        even = np.where(is_right, self.accuracy, (1 - self.accuracy) / max(classes - 1, 1)).astype(np.float32)
        totals = self.pooled.sum(0) + self.spread
        pooled = (self.pooled[said] - counts[rows, said, None] * own).clip(min=0) + self.spread * even
        pooled /= totals - counts.sum(1)[rows, None] * own
        pooled_right = (self.pooled.diagonal() + self.spread * self.accuracy) / totals

        right = self.right[voters] - np.bincount(ballots, shares * own[is_right])[ballots]
        accuracy = (right + VOTES.few_votes * self.accuracy) / (
            self.by_source.sum(1)[voters] - sizes + VOTES.few_votes
        )
        odds = (accuracy / (1 - accuracy) * (1 - self.accuracy) / self.accuracy).astype(np.float32)[:, None]
        expected = np.where(is_right, pooled * odds, pooled) / (pooled_right * odds + 1 - pooled_right)

        seen = self.by_pair[np.searchsorted(self.pairs, voters * classes + said)] - shares[:, None] * own
        chances = (self.by_source[voters] - sizes[:, None] * own).clip(min=0) + VOTES.few_votes
        likelihood = np.log((seen.clip(min=0) + VOTES.few_votes * expected) / chances)
        evidence = indicators(ballots, len(votes.rows), shares).T @ likelihood
        if len(soft := np.flatnonzero(self.is_soft[votes.voters])):
            evidence[soft] = np.log(_smoothed(votes.only(soft)) / self.soft_shares)
        return evidence - evidence.mean(1, keepdims=True)


def _smoothed(votes: Votes) -> np.ndarray:
    """Each ballot's shares. One more vote is spread over counts, and a small part of one over probabilities."""
    added = np.where(votes.weights > 1.5, 1, VOTES.stray)[:, None]
    return (votes.choices.toarray() + added / votes.num_classes) / (votes.weights[:, None] + added)
