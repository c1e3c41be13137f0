"""The teacher for sets of classes on which several sources vote.

Whether a class applies to a row is a question of its own. An annotator has two rates for each class: how often it is
named when it applies, and when it does not. A rule has its precision, and says little by its silence.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ...data.votes.ballots import Votes, indicators
from ..answers import AllowedClasses
from ..config import CONFIG, VOTES
from ..fitting import maximise
from ..judges import Judges
from ..outputs.sets import SetTeacher, both_choices
from .stored import WithVotes

# The prior on the weights of the two views' opinions and of 1, which are fitted to at most so many labels.
_CENTRE, _SPREAD, _SAMPLE = np.array([1.0, 1.0, 0.0]), np.array([2.0, 2.0, 1.0]), 200_000


class VoteSetTeacher(WithVotes, SetTeacher):
    """Its `labels` are the majority's."""

    kind = "set_votes"
    # A student has not seen the votes, so its beliefs would only blur them.
    student_weight = 0.0

    def _teach(self, answers: AllowedClasses, judges: Judges) -> np.ndarray:
        truth = np.full((len(self.texts), len(self.classes)), -1, dtype=np.int8)
        truth[answers.rows] = answers.truth.reshape(-1, len(self.classes))
        core = self.views.core(answers.without_copies(self.starts).rows)
        beliefs = np.where(truth >= 0, truth, self._first_beliefs).astype(np.float32)
        # Where only annotators vote, a row without a vote says nothing.
        judged = self.votes.has_vote | (truth >= 0).all(1) | self.votes.is_rule.any()
        self._shares = (beliefs[judged].sum(0) + 0.5) / (judged.sum() + 1)
        ridges = core.ridges_from(np.flatnonzero(judged[core.rows]))
        predictions, weights = zip(*(ridge.fit(beliefs[core.rows] - self._shares) for ridge in ridges), strict=True)
        self._coefficients = [core.coefficients(*fit) for fit in enumerate(weights)]
        opinions = np.empty((*truth.shape, len(ridges)), dtype=np.float32)
        for rows, vectors in self.views.beyond_basis():
            opinions[rows] = self._opinions(vectors)
        opinions[core.rows] = np.dstack(predictions)

        sample = np.argsort(self.keys)[: _SAMPLE // len(self.classes) + 1]
        for _ in range(VOTES.rounds):
            by_votes = _evidence(self.votes, beliefs)
            known = np.where(truth[sample] >= 0, (1 - 2 * truth[sample]) * np.log(CONFIG.slip), by_votes[sample])
            self._weights = self._fit_weights(opinions[sample], known)
            present = expit(self._text_scores(opinions, self._weights) + by_votes).astype(np.float32)
            beliefs = np.where(truth >= 0, truth, present).astype(np.float32)

        self._label_evidence = _label_evidence(self.labels.reshape(truth.shape), beliefs)
        return both_choices(present)

    @cached_property
    def _first_beliefs(self) -> np.ndarray:
        """By the votes alone."""
        beliefs = self.votes.tally()
        for _ in range(0 if self.votes.is_rule.any() else VOTES.rounds):
            shares = (beliefs[self.votes.has_vote].sum(0) + 0.5) / (self.votes.has_vote.sum() + 1)
            beliefs = expit(logit(shares) + _evidence(self.votes, beliefs))
        return beliefs

    def _predict(self, texts: Sequence[str], vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """A new row's labels count for as much as the majority's did on the teacher's own rows."""
        opinions = np.concatenate([self._opinions(views) for _, views in self.views.of_new(texts, vectors)])
        by_labels = np.where(labels >= 0, self._label_evidence[labels.clip(min=0)], 0).reshape(len(texts), -1)
        return both_choices(expit(self._text_scores(opinions, self._weights) + by_labels))

    def _opinions(self, vectors: list[Any]) -> np.ndarray:
        return np.dstack([own @ by for own, by in zip(vectors, self._coefficients, strict=True)])

    def _text_scores(self, opinions: np.ndarray, weights: np.ndarray) -> np.ndarray:
        shares = self._shares
        return opinions @ weights[:2] / np.sqrt(shares * (1 - shares)) + logit(shares) + weights[2]

    def _fit_weights(self, opinions: np.ndarray, by_votes: np.ndarray) -> np.ndarray:
        """Those under which the votes are likeliest."""

        def log_likelihood(weights: np.ndarray) -> float:
            scores = self._text_scores(opinions, weights)
            return (np.logaddexp(0, scores + by_votes) - np.logaddexp(0, scores)).sum()

        return maximise(log_likelihood, _CENTRE, _SPREAD, has_gradient=False)


def _evidence(votes: Votes, beliefs: np.ndarray) -> np.ndarray:
    """`[rows, K]`, the log-likelihood ratio of the votes, for each class applying against its not applying."""
    rows, voters, said, shares = votes.marks
    is_rule, named = votes.is_rule[:, None], (votes.by_source @ votes.choices).toarray()
    right = np.zeros_like(named)
    np.add.at(right, (voters, said), shares * beliefs[rows, said])
    saw = votes.by_source @ indicators(votes.rows, votes.size)
    applying = saw @ beliefs
    found = _rates(right, applying, is_rule, VOTES.accuracy)
    added = _rates(named - right, saw @ (1 - beliefs), is_rule, VOTES.stray)
    if_silent = np.where(is_rule, 0, np.log((1 - found) / (1 - added)))
    precision = (right + VOTES.few_votes * VOTES.rule_precision) / (named + VOTES.few_votes)
    by_rule = logit(precision) - logit(beliefs.mean(0).clip(1e-4, 0.5))
    if_named = np.where(is_rule, by_rule, np.log(found / added) - if_silent)

    annotators = saw.T @ ~votes.is_rule
    weights = 1 / (1 + VOTES.shared_mistakes * (annotators - 1).clip(min=0))
    evidence = saw.T @ if_silent
    np.add.at(evidence, (rows, said), shares * if_named[voters, said])
    unnamed = np.broadcast_to((named * is_rule).any(0), evidence.shape).copy()
    unnamed[rows[votes.is_rule[voters]], said[votes.is_rule[voters]]] = False
    return weights[:, None] * evidence + np.log(VOTES.missed) * unnamed


def _rates(events: np.ndarray, chances: np.ndarray, is_rule: np.ndarray, usual: float) -> np.ndarray:
    """`[sources, K]` rates of annotators, shrunk toward their own over all classes, and that toward everyone's."""
    events, chances = events * ~is_rule, chances * ~is_rule
    rates = usual
    for axis in ((0, 1), 1, ()):
        few = VOTES.few_votes / np.maximum(rates, 0.02)
        rates = (events.sum(axis, keepdims=True) + few * rates) / (chances.sum(axis, keepdims=True) + few)
    return np.clip(rates, 1e-4, 0.99)


def _label_evidence(given: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """The log-likelihood ratio of a label of 0, and of 1."""
    counts = np.array([[beliefs[given == label].sum(), (1 - beliefs[given == label]).sum()] for label in (0, 1)]) + 1
    return np.log(counts / counts.sum(0)) @ [1, -1]
