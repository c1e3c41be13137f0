"""From the distant tags of some sentences, and any answers, to a posterior for every word.

1. Linear taggers learn from the other sentences. They may overrule an `O`, because distant tags miss entities, and
   the type of a span, but hardly the span itself.
2. If sentences were reviewed, one more learns from them how to correct the result, and also sees the given tags.
   Steps 1 and 2 are then repeated on the new posterior.

Every posterior is over well-formed sequences of tags.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.preprocessing import normalize

from ...maths.spans import split_tag
from ..config import CONFIG, TAGS, VOTES
from .chain import Chain
from .softmax_regression import cross_fit
from .words import Words, indicator_matrix

# Each costs as much as step 1, and a third gains little.
_ROUNDS = 2


class FirstBeliefs(NamedTuple):
    """Before any answer: each word's posterior, and the log-probabilities that a tagger gives it from the text."""

    posterior: np.ndarray
    opinions: np.ndarray


class Corpus:
    """Sentences that are taught together. `embeddings`, `labels` and `fold` have an entry for each of the `words`."""

    def __init__(
        self, words: Words, embeddings: np.ndarray, labels: np.ndarray, fold: np.ndarray, tags: Sequence[str]
    ) -> None:
        self.words, self.fold, self.tags = words, fold, list(tags)
        prefixes, self.types = map(np.array, zip(*map(split_tag, tags), strict=True))
        self.continues, self.outside = np.isin(prefixes, list("IEL")), self.types == ""
        self.given = np.where(labels < 0, self.outside.argmax(), labels)
        self.unlabelled = (labels < 0) & ~self._has_only_spans(labels >= 0)
        self.one_hot = np.eye(len(tags), dtype=np.float32)
        self.spelling, self._chain = words.features(), Chain(words.sentence)
        self.embeddings = _standardised(embeddings)
        self._splits = np.outer(~self.outside, ~self.outside & ~self.continues)
        # Answers are few, so what they teach about one tag goes also to those with the same prefix or type.
        parts = np.vstack([np.unique(names)[:, None] == names for names in (np.array(tags), prefixes, self.types)])
        self._parts = normalize(parts.astype(np.float32), axis=0)

    def _has_only_spans(self, tagged: np.ndarray) -> np.ndarray:
        """In such a sentence the unknown words are mostly `O`, so they count as those that a list left untagged."""
        sentence, is_outside = self.words.sentence, self.outside[self.given]
        has_span, has_outside = (np.isin(sentence, sentence[tagged & side]) for side in (~is_outside, is_outside))
        return has_span & ~has_outside & self.outside.any()

    def conclude(self, first: FirstBeliefs, truth: np.ndarray, trust: np.ndarray, votes: Any = None) -> np.ndarray:
        """Each word's posterior without its own sentence's answer.

        `trust` is the weight of its `truth` in step 2. `votes` is a sparse matrix of what each source marked it as.
        """
        known, answers = truth >= 0, self.one_hot[truth.clip(min=0)]
        posterior, first_opinions = first
        indicators = self._spelling_and_tags
        indicators = indicators if votes is None else sparse.hstack([indicators, votes], format="csr")
        by_given = np.log(posterior + TAGS.unlikely)
        for _ in range(_ROUNDS):
            targets = np.where(known[:, None], TAGS.answer_weight * answers, posterior * ~self.unlabelled[:, None])
            opinions = self.peers(targets)
            nearby = (
                self.words.beside(np.exp(one), step) for one in (first_opinions, opinions) for step in (-1, 0, 1)
            )
            values, prior = np.hstack([self.embeddings, *nearby]), VOTES.echo * (by_given + opinions)
            # The words without an answer are a fold of their own, whose fit thus sees every answer.
            folds = np.where(known, self.fold, -1)
            scores = cross_fit(indicators, values, answers * trust[:, None], prior, folds, self._parts)
            scores[self.unlabelled] = opinions[self.unlabelled]
            posterior = self._chain(scores, self._steps(self._split_odds(scores, truth, trust > 0)))[0]
        return posterior

    def peers(self, targets: np.ndarray) -> np.ndarray:
        """Each word's log-probabilities under a tagger that learned the `targets` of other sentences."""
        prior = np.zeros(targets.shape, dtype=np.float32)
        return log_softmax(cross_fit(self.spelling, self.embeddings, targets, prior, self.fold, self.one_hot), axis=1)

    def _tidied(self) -> np.ndarray:
        """The given tags, without the mistakes that lists of names are known for."""
        words, given = self.words, self.given.copy()
        if not self.outside.any():
            return given
        # Lists match "The" and "He" at the start of a sentence, and even punctuation.
        alone = ~words.beside(self.continues[given], 1) & ~self.continues[given]
        given[(words.only_opening | words.like_stops) & alone] = self.outside.argmax()
        return given

    def first_beliefs(self) -> FirstBeliefs:
        """Step 1."""
        words, given = self.words, self._tidied()
        untagged, names = self.outside[given], words.like_names & ~self.unlabelled
        share = untagged[names].mean() if names.any() else 1
        names_are_missed = TAGS.untagged_names[0] < share < TAGS.untagged_names[1]
        rate = np.full((len(given), 1), VOTES.missed if share > TAGS.untagged_names[0] else VOTES.stray)
        rate[~words.capital & names_are_missed] = VOTES.stray
        doubted = untagged & words.like_names & names_are_missed
        opinions = self.peers(self.one_hot[given] * ~(doubted | self.unlabelled)[:, None])

        peers = np.exp(opinions) + 1e-9
        in_span = peers[:, ~self.outside].sum(1, keepdims=True)
        # The peers learned how often such a word is tagged, which is less often than it is an entity.
        missed = np.where(doubted[:, None], in_span, in_span / (1 - in_span).clip(1e-6) * rate / (1 - rate))
        missed = missed.clip(max=1 - TAGS.unlikely)
        if_untagged = np.where(self.outside, 1 - missed, missed * peers / in_span)
        other_type = np.where(names_are_missed & ~self.outside, TAGS.other_type, CONFIG.slip)
        same_type = self.types[given, None] == self.types
        if_tagged = np.where(same_type, self.one_hot[given] + VOTES.stray, other_type) * peers**VOTES.echo
        beliefs = np.select([self.unlabelled[:, None], untagged[:, None]], [peers, if_untagged], if_tagged)
        joined = words.capital & words.beside(words.capital, -1) & names_are_missed
        posterior, _ = self._chain(np.log(beliefs + 1e-12), self._steps(), self._steps(TAGS.unlikely), joined)
        return FirstBeliefs(posterior, opinions)

    @cached_property
    def _spelling_and_tags(self) -> Any:
        words, tags, tagged = self.words, self.given, self.outside[self.given].astype(int)
        before, after = words.beside(tags, -1, -1), words.beside(tags, 1, -1)
        pairs = [
            (before, tags),
            (tags, after),
            (tags, words.shapes),
            (tagged, words.shapes),
            (tagged, words.spellings),
        ]
        of_tags = indicator_matrix([*zip([np.zeros_like(tags), tags, before, after]), *pairs])
        return sparse.hstack([self.spelling, of_tags], format="csr")

    @cached_property
    def _allowed(self) -> np.ndarray:
        allowed = ~self.continues | (self.types[:, None] == self.types)
        # Tags in a scheme such as IOB1 show that other steps are meant.
        previous = self.words.beside(self.given, -1, -1)
        allowed[previous[previous >= 0], self.given[previous >= 0]] = True
        return allowed

    def _steps(self, split_odds: float = 1) -> np.ndarray:
        """A span goes on only in its own type. `split_odds` weighs one that starts just where another ends."""
        return np.where(self._splits, split_odds, 1) * (self._allowed + 1e-6)

    def _split_odds(self, scores: np.ndarray, truth: np.ndarray, judges: np.ndarray) -> float:
        """Those under which the `judges` among the words are expected to have as many split spans as they do."""
        follows = (judges & self.words.beside(judges, -1, False))[judges]
        chain, tags, odds = Chain(np.cumsum(~follows)), truth[judges], 1.0
        seen = self._splits[np.roll(tags, 1), tags][follows].sum()
        for _ in range(VOTES.rounds if follows.any() else 0):
            odds *= (seen + 1) / (chain(scores[judges], self._steps(odds))[1][self._splits].sum() + 1)
        return odds


def _standardised(embeddings: np.ndarray) -> np.ndarray:
    """Every dimension gets the same spread, and every word the same length."""
    centred = embeddings - embeddings.mean(0, dtype=np.float32)
    centred /= centred.std(0) + 1e-6
    return np.float32(TAGS.embedding_length) * normalize(centred, copy=False)
