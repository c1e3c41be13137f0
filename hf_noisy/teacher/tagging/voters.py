"""What several sources' spans say about each word's true tag.

It is a hidden Markov model, whose steps from tag to tag are fitted too.

- An annotator or a model has a confusion matrix over the tags, shrunk toward that of them all. It holds each kind of
  mistake: `O` for an entity is a miss, `B-` for `I-` a wrong boundary, and one type for another a wrong type.
  An `O` just before or after a span has a column of its own, since that is where a wrong boundary falls.
- A rule's silence is no vote. All that it has is a precision: the true tags of the words that it marks.
- An annotator's span is one decision, so the words of one that is longer than usual share its weight. Otherwise a
  worker who marks whole sentences would decide where every entity ends.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from ...constants import IGNORE_INDEX
from ...data.votes.ballots import indicators
from ...data.votes.spans import TagVotes, inside_tags
from ..config import VOTES
from .chain import Chain


class Voters:
    """Expectation–maximisation from the majority's tags.

    Args:
        votes: the ballots of the first sentences.
        lengths: the number of words in every sentence.
        classes: the names of the tags.

    Attributes:
        said: sparse `[words, pairs of a source and a tag]`, with each mark's weight.
        voted: which words were tagged by an annotator, or were searched by rules.
        are_complete: whether the sources miss few entities together. If not, they are like one list of names.
    """

    def __init__(self, votes: TagVotes, lengths: np.ndarray, classes: Sequence[str]) -> None:
        majority = np.pad(votes.majority(classes), (0, lengths[votes.size :].sum()), constant_values=IGNORE_INDEX)
        votes = replace(votes, size=len(lengths), lengths=lengths)
        marks, count, inside = votes.marks, len(classes), inside_tags(classes)
        self._is_rule, self._outside, self._firsts = votes.is_rule, votes.outside, votes.starts[:-1][votes.lengths > 0]
        self._sentence = np.repeat(np.arange(votes.size), votes.lengths)
        self._chain = Chain(self._sentence)
        continues = (inside == np.arange(count)) & (np.arange(count) != votes.outside)
        self._tags_of = np.r_[np.arange(count), votes.outside, votes.outside]
        self._allowed = _allowed_steps(inside, continues, votes.outside)

        states = np.where(majority < 0, votes.outside, majority)
        is_entity, same = states != votes.outside, np.diff(self._sentence) == 0
        states[:-1][same & ~is_entity[:-1] & is_entity[1:]] = count
        states[1:][same & ~is_entity[1:] & is_entity[:-1]] = count + 1
        self._states = np.eye(count + 2, dtype=np.float32)[states]
        self._pairs = self._states[:-1][same].T @ self._states[1:][same]

        types, voters, words = votes.spans[marks.spans, 3], votes.voters[marks.ballots], len(majority)
        known, by_rule = types >= 0, votes.is_rule[voters]
        tags = np.where(marks.opens, types, inside[types.clip(min=0)])[known]
        pairs, pair = np.unique(voters[known] * count + tags, return_inverse=True)
        self._voter, self._tag = np.divmod(pairs, count)
        lengths = (votes.spans[:, 2] - votes.spans[:, 1])[marks.spans[known]]
        weights = np.minimum(1, _usual_length(majority, continues, votes.outside) / lengths).astype(np.float32)
        weights[by_rule[known]] = 1
        self.said = sparse.csr_array((weights, (marks.words[known], pair)), (words, len(pairs)))

        # An annotator says O on every word of its sentences but those that are excepted.
        annotators = votes.only(~votes.is_rule[votes.voters])
        self._present = annotators.by_row @ indicators(annotators.voters, len(votes.sources))
        places = (marks.words[~by_rule], voters[~by_rule])
        self._excepted = sparse.csr_array((np.ones(len(places[0]), np.float32), places), (words, len(votes.sources)))
        by_annotators = np.bincount(marks.words[known & ~by_rule], minlength=words) - self._excepted.sum(1)
        seen = self._present.sum(1)[self._sentence] + by_annotators > 0

        # As Good and Turing have it, what was marked only once tells how much was not marked at all.
        by_rules = np.bincount(marks.words[known & by_rule], minlength=words)
        missed = ((by_rules == 1).sum() + 1) / (by_rules.sum() + 1)
        self.voted = majority >= 0
        self._silent = self.voted & ~seen & (by_rules == 0)
        self.are_complete = bool(missed < VOTES.missed or 2 * seen.sum() > self.voted.sum())

    @property
    def beliefs(self) -> np.ndarray:
        """`[words, tags]`, the posterior."""
        return self._states @ indicators(self._tags_of, len(self._tags_of) - 2)

    def fit(self, opinions: np.ndarray | None = None) -> np.ndarray:
        """Improve the `beliefs`, and return them. `opinions` are a tagger's log-probabilities, from the text alone."""
        by_text: np.ndarray | float = 0.0
        if opinions is not None:
            # Where nobody voted, the text's is the only opinion.
            weights = np.where(self.voted, np.float32(VOTES.echo), np.float32(1))[:, None]
            by_text = (weights * (opinions - np.log(np.exp(opinions[self.voted]).mean(0))))[:, self._tags_of]
        for turn in range(VOTES.rounds):
            steps = normalize((self._pairs + 1 / len(self._pairs)) * self._allowed, "l1") + 1e-9
            # A rule's marks would confirm themselves, so each fit starts from the usual precision.
            scores = self._evidence(knows_rules=turn > 0) + by_text
            scores[self._firsts] += np.log((self._states[self._firsts].sum(0) + 1) * self._allowed[-1] + 1e-9)
            self._states, self._pairs = self._chain(scores, steps)
        return self.beliefs

    def _evidence(self, *, knows_rules: bool) -> np.ndarray:
        """`[words, states]` log-likelihoods of the votes, from sources as reliable as they now seem."""
        states, count = self._states, len(self._tags_of) - 2
        marked, by_rule = (self.said > 0).T @ states, self._is_rule[self._voter]
        by_sentence = indicators(self._sentence, self._present.shape[0]).T @ states
        passed = (self._present.T @ by_sentence - self._excepted.T @ states).clip(min=0)
        tagged = passed + indicators(self._voter, len(passed)).T @ marked + VOTES.few_votes

        # Before anything is known, a source is right once, and its mistakes together happen once.
        is_right = np.eye(count)[:, self._tags_of]
        pooled = indicators(self._tag[~by_rule], count).T @ marked[~by_rule] + is_right + 1 / count
        pooled[self._outside] += passed.sum(0)
        pooled *= VOTES.few_votes / pooled.sum(0)
        if_passed = np.log((passed + pooled[self._outside]) / tagged)
        if_marked = np.log((marked + pooled[self._tag]) / tagged[self._voter])

        shares = (states.sum(0) + 1 / count) / (len(states) + 1)
        expected = VOTES.rule_precision * is_right[self._tag] + (1 - VOTES.rule_precision) * shares
        lift = np.log((knows_rules * marked + VOTES.few_votes * expected) / shares)
        if_marked[by_rule] = lift[by_rule]

        if_passed, if_marked = if_passed.astype(np.float32), if_marked.astype(np.float32)
        scores = (self._present @ if_passed)[self._sentence]
        scores -= self._excepted @ if_passed
        scores += self.said @ if_marked
        scores[self._silent] += np.log(VOTES.stray) * (1 - is_right[self._outside])
        return scores


def _allowed_steps(inside: np.ndarray, continues: np.ndarray, outside: int) -> np.ndarray:
    """Which state may follow which. The tags are followed by two more states: `O` before a span, and `O` after one."""
    count = len(inside)
    is_entity = np.arange(count) != outside
    allowed = np.zeros((count + 2, count + 2), dtype=bool)
    allowed[:count, :count] = np.outer(is_entity, is_entity) & (~continues | (inside[:, None] == np.arange(count)))
    allowed[count:, :count] = is_entity & ~continues
    allowed[:count, -1] = is_entity
    allowed[np.ix_([outside, -1], [outside, -2])] = True
    return allowed


def _usual_length(tags: np.ndarray, continues: np.ndarray, outside: int) -> float:
    """The mean length of the span that a tagged word is in."""
    tags = tags[(tags >= 0) & (tags != outside)]
    lengths = np.bincount(np.cumsum(~continues[tags]))
    return float((lengths @ lengths + 1) / (lengths.sum() + 1))
