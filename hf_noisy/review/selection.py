"""Which rows are worth a person's time: a sheet of them at once, or one after each answer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ..labels.line import RANDOM, STRATIFIED, SUSPECT, UNCERTAIN
from ..labels.sample import FAIR_SAMPLE, FEWEST_IN_CLASS, worth_of
from .beliefs import Beliefs

# Uncertain rows are looked for among this many, and in at most this many clusters.
_POOL = 4000
_MAX_CLUSTERS = 500
# The teacher is checked on the first random rows, so those come early. Later, this share of the answers is random.
_RANDOM_SHARE = 0.15
# So few often miss a real gain, and an export then keeps the given labels. Up to this many give it another chance.
_ROWS_IF_UNPROVEN = 80
# The chance that the next row is random, while there are too few of them and while there are enough.
_CHANCE_IF_SHORT, _CHANCE_OTHERWISE = 0.6, 0.03
# A rare class is drawn from until it has this many random rows.
_CLASS_QUOTA = 10

# A row, and how it was drawn.
Draw = tuple[int, str]


@dataclass
class Pool:
    """The rows that may be asked about.

    Attributes:
        is_open: which rows those are. A draw closes its row and that row's copies.
        first_copy: for each row, the first one with the identical text.
        given: each row's class, or −100.
        sampled: the rows that have been drawn at random so far, and how.
        cohorts: if samples were drawn from only some of the rows, a number for each row that tells them apart.
    """

    is_open: np.ndarray
    first_copy: np.ndarray
    given: np.ndarray
    beliefs: Beliefs
    sampled: list[Draw]
    rng: np.random.Generator
    cohorts: np.ndarray | None = None

    def sheet(self, texts: Sequence[str], count: int, strategy: str, not_picked: Collection[int] = ()) -> list[Draw]:
        """Up to `count` rows, in the order of their draws.

        - `teach`: half at random, which the estimates and the teacher need, and half from the rows that the run is
          least sure of, spread over the kinds of text.
        - `random`: all at random.
        - `suspect`: the highest `p_wrong` first.

        The rows that are `not_picked` can only be drawn at random.
        """
        labelled = self._labelled()
        if strategy == "suspect":
            rows = np.setdiff1d(labelled, list(not_picked))
            return self._take(rows[np.argsort(-self.beliefs.p_wrong[rows], kind="stable")], count, SUSPECT)
        if strategy == "random":
            return self._take(self._shuffled(labelled), count, RANDOM)
        at_random = count if count >= len(self._distinct(np.flatnonzero(self.is_open))) else (count + 1) // 2
        plain = min(at_random, max(FAIR_SAMPLE, at_random // 2))
        chosen = self._take(self._shuffled(labelled), plain, RANDOM)
        for label, lack in enumerate(self._lacking(at_random - plain).tolist()):
            if lack:
                chosen += self._take(self.rng.permutation(labelled[self.given[labelled] == label]), lack, STRATIFIED)
        chosen += self._take(self._shuffled(labelled), at_random - len(chosen), RANDOM)
        rest = self._distinct(np.setdiff1d(np.flatnonzero(self.is_open), list(not_picked)))
        uncertain = _uncertain_and_varied(texts, self.beliefs.doubt, rest, count - len(chosen), self.rng)
        return chosen + [(row, UNCERTAIN) for row in uncertain]

    def next_row(self, strategy: str, answered: int, *, mixed: bool, label: int | None = None) -> Draw | None:
        """The most doubtful or the most suspect row or, by the toss of a coin if `mixed`, a random one.

        `answered` counts the answers so far. With a `label`, random rows are drawn from that class alone.
        """
        labelled = self._labelled()
        if label is None:
            wanted = _ROWS_IF_UNPROVEN if self.beliefs.unproven else FAIR_SAMPLE
            early = strategy == "teach" and self._worth() < wanted
            lacking = np.zeros(0) if early or strategy == "random" else self._lacking(len(self.sampled))
        else:
            early = sum(self.given[row] == label for row, _ in self.sampled) < _CLASS_QUOTA
            lacking = np.arange(label + 1) == label
        chance = _CHANCE_IF_SHORT if early or len(self.sampled) < _RANDOM_SHARE * answered else _CHANCE_OTHERWISE
        if strategy == "random" or (mixed and self.rng.random() < chance):
            rows = labelled[self.given[labelled] == lacking.argmax()] if lacking.any() else labelled
            if len(rows) and (lacking.any() or self.cohorts is None):
                return int(self.rng.choice(rows)), STRATIFIED if lacking.any() else RANDOM
            if len(rows):
                return int(self._shuffled(rows)[0]), RANDOM
        if strategy == "teach":
            scores = self.beliefs.doubt if self.beliefs.worth is None else self.beliefs.worth
            rows, how = np.flatnonzero(self.is_open), UNCERTAIN
        else:
            rows, scores, how = labelled, self.beliefs.p_wrong, SUSPECT
        return (int(rows[scores[rows].argmax()]), how) if len(rows) else None

    def _labelled(self) -> np.ndarray:
        return np.flatnonzero(self.is_open & (self.given >= 0))

    def _random_rows(self) -> np.ndarray:
        return np.array([row for row, how in self.sampled if how == RANDOM], dtype=int)

    def _worth(self) -> float:
        """How many random rows of the whole file the sample is worth."""
        drawn = self._random_rows()
        return len(drawn) if self.cohorts is None else worth_of(self.cohorts, self.is_open, drawn).min()

    def _shuffled(self, rows: np.ndarray) -> np.ndarray:
        """At random, but the cohort with the thinnest sample always comes next. So new rows get one of their own."""
        rows = self.rng.permutation(rows[self.is_open[rows]] if self.cohorts is not None else rows)
        if self.cohorts is None:
            return rows
        sizes, own = np.bincount(self.cohorts), self.cohorts[rows]
        order, place = np.argsort(own, kind="stable"), np.empty(len(rows))
        place[order] = np.arange(len(rows)) - np.searchsorted(own[order], own[order])
        drawn = np.bincount(self.cohorts[self._random_rows()], minlength=len(sizes))
        return rows[np.argsort((drawn[own] + place) / sizes[own], kind="stable")]

    def _distinct(self, rows: np.ndarray) -> np.ndarray:
        """The first of the `rows` with each text, in their order."""
        return rows[np.sort(np.unique(self.first_copy[rows], return_index=True)[1])]

    def _take(self, rows: np.ndarray, count: int, how: str) -> list[Draw]:
        """The first `count` open texts among the `rows`."""
        taken = self._distinct(rows[self.is_open[rows]])[:count]
        self.is_open &= ~np.isin(self.first_copy, self.first_copy[taken])
        draws = [(row, how) for row in taken.tolist()]
        if how != SUSPECT:
            self.sampled += draws
        return draws

    def _lacking(self, budget: int) -> np.ndarray:
        """The further random rows that each class needs, for the highest quota that the `budget` can fill."""
        left = np.bincount(self.given[self._labelled()], minlength=self.given.max(initial=0) + 1)
        have = np.bincount(self.given[[row for row, _ in self.sampled]], minlength=len(left))
        for quota in range(_CLASS_QUOTA, FEWEST_IN_CLASS - 1, -1):
            if (lack := np.clip(quota - have, 0, left)).sum() <= budget:
                return lack
        return np.zeros_like(left)


def _uncertain_and_varied(
    texts: Sequence[str], doubt: np.ndarray, rows: np.ndarray, count: int, rng: np.random.Generator
) -> list[int]:
    """The most typical row of each of `count` clusters of texts, where a row weighs more the more it is in doubt."""
    if count == 0 or count >= len(rows):
        return rows[:count].tolist()
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    from ..teacher.evidence.ngrams import NgramView

    pool = rng.permutation(rows)[:_POOL]
    ngrams = NgramView([texts[row] for row in pool]).vectors
    left, strengths, _ = randomized_svd(ngrams, min(100, *ngrams.shape), n_iter=3, random_state=0)
    points = normalize(left * strengths)
    clusters = min(count, _MAX_CLUSTERS, len(np.unique(points.round(3), axis=0)))
    kmeans = KMeans(clusters, n_init=1, max_iter=30, random_state=0).fit(points, sample_weight=doubt[pool] ** 2 + 1e-6)
    typical = pool[kmeans.transform(points).argmin(0)]
    most_doubtful = rows[np.argsort(-doubt[rows], kind="stable")][: 2 * count]
    return list(dict.fromkeys([*typical.tolist(), *most_doubtful.tolist()]))[:count]
