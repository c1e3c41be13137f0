"""Joining the votes and the texts, with no answers."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import softmax

from ...data.votes.ballots import Votes, indicators
from ..config import CONFIG, VOTES
from ..evidence.opinions import Batch, Opinions
from ..evidence.views import TextViews
from .confusions import Confusions
from .pairs import copy_weights
from .shares import between, credible_votes, first_shares, shares_of, shares_of_winners, shift_to
from .turnout import Turnout
from .weights import explained_shares, fit_weights

# Evidence is worked out for this many ballots × classes at a time.
_CHUNK = 2_000_000

Batches = Callable[[], Iterable[tuple[np.ndarray, Batch]]]


class Consensus:
    """Expectation–maximisation over each source's reliability and the texts' opinions. It stands in for `Unaided`.

    Args:
        votes: the ballots of all rows.
        views: their texts.
        batches: yields all rows, in batches.

    Attributes:
        by_votes: `[rows, K]`, the log-likelihood of each row's votes.
        beliefs: `[rows, K]`, the posterior.
        source_weights: how much each source counts, where 1 is an independent witness.
    """

    # Each source has its own rate of mistakes instead.
    slip_rate = 0.0

    def __init__(self, votes: Votes, views: TextViews, batches: Batches) -> None:
        self._views, self._batches = views, batches
        self._votes, self._annotators = votes, votes.only(~votes.is_rule[votes.voters])
        step = max(1, _CHUNK * votes.size // (votes.num_classes * max(votes.choices.nnz, 1)))
        self._chunks = [
            (rows, votes.take(rows)) for rows in np.split(np.arange(votes.size), range(step, votes.size, step))
        ]
        self._seen_by = votes.by_source @ indicators(votes.rows, votes.size)
        self._has_rules = len(self._annotators.rows) < len(votes.rows)
        # Otherwise annotators or models show the classes' shares, and how far to trust the texts.
        self._rules_lead = 2 * self._annotators.has_vote.sum() <= votes.has_vote.sum()
        self._turnout, (self._copy_weights, self._family) = Turnout(votes), copy_weights(self._annotators)
        self.source_weights = self._copy_weights
        self._text_weights = np.array(VOTES.opinions_with_rules, dtype=np.float32)
        self._text_trust = 1.0
        self._shift = np.zeros(votes.num_classes, dtype=np.float32)

        tally = (self._annotators if self._rules_lead else votes).tally()
        self.shares = first_shares(votes, self._turnout, views, tally) if self._rules_lead else shares_of(tally)
        self.beliefs = tally + (1 - tally.sum(1, keepdims=True)).clip(min=0) * self.shares
        for _ in range(VOTES.rounds):
            self._round(with_text=False)
        if self._rules_lead:
            self._test_texts()
        for _ in range(VOTES.rounds_with_rules if self._rules_lead else VOTES.rounds):
            self._round(with_text=True)

    def text_scores(self, batch: Batch) -> np.ndarray:
        """Log-probabilities, up to a constant, from the texts alone."""
        return self._log_ratios(batch) @ self._text_weights + self._bias

    def label_evidence(self, batch: Batch) -> list[np.ndarray]:
        """What the votes say takes the place of a given label."""
        assert batch.log_prior is not None
        return [batch.log_prior / CONFIG.label_weight, np.zeros_like(batch.log_prior)]

    def posterior(self, batch: Batch, text_scores: np.ndarray) -> np.ndarray:
        return softmax(batch.log_prior + text_scores, axis=1)

    def _log_ratios(self, batch: Batch) -> np.ndarray:
        """`[rows, K, opinions]` of log P(class | text) / P(class). No opinion is trusted to rule a class out."""
        shares = self._opinions.shares[:, None]
        floor = np.minimum(CONFIG.floor / len(shares), shares)
        return np.log(np.dstack(self._opinions.probabilities(batch)).clip(min=floor) / shares)

    def _test_texts(self) -> None:
        """An opinion that cannot even predict the rules' votes knows nothing of their mistakes, or of the shares."""
        basis = self._views.basis
        self._opinions = Opinions(basis, self.beliefs[basis.rows])
        rows, batch = next(found for found in self._batches() if found[1].is_core)
        tally = credible_votes(self._votes, self._turnout)[rows]
        trust = (explained_shares(self._log_ratios(batch), tally) / VOTES.explained).clip(max=1)
        self._text_weights, self._text_trust = self._text_weights * trust, float(np.median(trust))
        self.shares = between(shares_of(tally), self.shares, self._text_trust)

    def _round(self, with_text: bool) -> None:
        # Discounted votes give soft beliefs, against which all sources would look alike.
        sharpness = max(1 / self.source_weights[self._votes.voters].mean(), 1)
        self.beliefs = softmax(sharpness * np.log(self.beliefs + 1e-30), axis=1)
        confusions = Confusions(self._annotators, self.beliefs)
        scores = self._ask_texts(confusions) if with_text else np.zeros_like(self.beliefs)
        scores += np.log(self.shares)
        seen = self._count_votes(confusions, scores + self._shift)
        scores += self.by_votes
        if self._rules_lead:
            self._shift = shift_to(scores, self.shares)
        self.beliefs, self._bias = softmax(scores + self._shift, axis=1), np.log(self.shares) + self._shift
        self._turnout.fit_annotators(self._seen_by @ self.beliefs, self.beliefs.mean(0))
        if with_text or not self._rules_lead:
            self._turnout.fit_rules(self._text_trust * seen, self.shares)
        if not self._rules_lead:
            self.shares = shares_of(self.beliefs)
        elif with_text:
            self.shares = between(self.shares, shares_of_winners(self.beliefs), self._text_trust * VOTES.shares_step)

    def _ask_texts(self, confusions: Confusions) -> np.ndarray:
        basis = self._views.basis
        # A vote would come back to its own row through the beliefs of similar rows, and seem to be confirmed.
        by_votes = softmax(self.by_votes[basis.rows] + self._bias, axis=1)
        targets = np.where(self._annotators.has_vote[basis.rows, None], by_votes, self.beliefs[basis.rows])
        self._opinions, scores = Opinions(basis, targets), np.empty_like(self.beliefs)
        for rows, batch in self._batches():
            ratios = self._log_ratios(batch)
            if batch.is_core and not self._rules_lead:
                self._weigh(confusions, rows, ratios)
            scores[rows] = ratios @ self._text_weights
        return scores

    def _weigh(self, confusions: Confusions, rows: np.ndarray, ratios: np.ndarray) -> None:
        chosen = np.flatnonzero(self._annotators.has_vote[rows])
        chosen = chosen[:: 1 + self._annotators.take(rows).choices.nnz * len(self.shares) // (4 * _CHUNK)]
        votes = self._annotators.take(rows[chosen])
        evidence = confusions.evidence(votes, self.beliefs[rows[chosen]]) * self._copy_weights[votes.voters, None]
        weights, of_text = fit_weights(
            votes, evidence, ratios[chosen], np.log(self.shares), self._by_rules[rows[chosen]]
        )
        agreement = np.mean((ratios[chosen] @ of_text + self._bias).argmax(1) == self.by_votes[rows[chosen]].argmax(1))
        strength = (agreement - self.shares @ self.shares) / max(1 - self.shares @ self.shares, 1e-6)
        # Sources may be alike because they are right. As far as the text cannot check that, they count as a family.
        weights *= self._copy_weights * self._family ** np.float32(1 - np.clip(strength, 0, 1))
        self.source_weights = np.where(self._votes.is_rule, 1, weights)
        # What misleads several sources at once tends to mislead the texts too, and a weak witness then adds least.
        independence = self.source_weights[votes.voters].mean()
        self._text_weights = of_text * np.float32(min(max(independence, strength), 1))

    def _count_votes(self, confusions: Confusions, others: np.ndarray) -> np.ndarray:
        """Set `by_votes`. Return each source's sum of beliefs about its rows, by the `others` and the other votes."""
        voting, silent = self._turnout.evidence(self.shares)
        silent *= self.source_weights[:, None]
        self.by_votes, seen, first = np.empty_like(others), np.zeros_like(voting), 0
        self._by_rules = np.zeros_like(others)
        for rows, votes in self._chunks:
            own, spoken = voting[votes.voters], np.flatnonzero(~self._votes.is_rule[votes.voters])
            if len(spoken):
                own[spoken] += confusions.evidence(votes.only(spoken), self.beliefs[rows])
            own *= self.source_weights[votes.voters, None]
            copies, first = self._turnout.copies[first : first + len(own), None], first + len(own)
            self.by_votes[rows] = votes.by_row @ (own / copies - silent[votes.voters]) + silent.sum(0)
            if self._has_rules:
                self._by_rules[rows] = votes.by_row @ (own / copies * self._votes.is_rule[votes.voters, None])
                # The texts echo a rule, so an annotator judges it without them. Its own vote counts in either case,
                # or no rule could seem more precise than the texts are sure.
                beside_annotator = self._annotators.has_vote[rows][votes.rows, None]
                rest = np.where(beside_annotator, np.log(self.shares), others[rows][votes.rows])
                seen += votes.by_source @ softmax(self.by_votes[rows][votes.rows] + rest, axis=1)
        return seen
