"""The teacher for a tag on each word."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...constants import IGNORE_INDEX
from ...data.votes.spans import TagVotes
from ...labels.answers import COPY
from ...maths.spans import OUTSIDE, spans_of
from ..answers import AllowedClasses, label_places
from ..base import Teacher
from ..config import CONFIG
from ..judges import Judges
from ..tagging.corpus import Corpus, FirstBeliefs
from ..tagging.voters import Voters
from ..tagging.words import Words
from ..votes.stored import as_keywords, pop_arrays

# A large corpus is taught in parts of about this many words, each with as many reviewed words again.
_PART = 50_000


class TagTeacher(Teacher):
    """A row is a list of words, each with a vector and a tag. Where several sources vote, that is the majority's.

    Any keywords are the `votes` on the first rows, as `as_keywords` gives them.
    """

    kind = "tags"

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        arrays = pop_arrays(keywords)
        super().__init__(*arguments, **keywords)
        self.votes = TagVotes.from_arrays(arrays) if arrays else None
        self._last: tuple[np.ndarray, Corpus] | None = None

    def _extra_arrays(self) -> dict[str, np.ndarray]:
        return super()._extra_arrays() | ({} if self.votes is None else as_keywords(self.votes))

    @cached_property
    def _parts(self) -> list[np.ndarray]:
        """The sentences of each part. Those with tags are dealt out evenly."""
        rows = np.flatnonzero(np.diff(self.starts))
        rows = rows[np.lexsort((self.keys[rows], self.given[rows] < 0))]
        count = min(len(rows), -(-len(self.labels) // _PART))
        return [np.sort(rows[start::count]) for start in range(count)]

    @cached_property
    def _first(self) -> FirstBeliefs:
        """What is believed of all words before any answer. It settles the `_tags` that the corpora take as given."""
        self._tags, self._said, size = self.labels, None, (len(self.labels), self.choices)
        first = FirstBeliefs(np.empty(size, dtype=np.float32), np.empty(size, dtype=np.float32))
        if self.votes is not None:
            voters = Voters(self.votes, np.diff(self.starts), self.classes)
            beliefs, self._said = voters.fit() * voters.voted[:, None], voters.said
            for rows in self._parts:
                own = label_places(self.starts, rows)
                first.opinions[own] = self._corpus(rows).peers(beliefs[own])
            self._last = None
            first.posterior[:] = voters.fit(first.opinions)
            self._tags = np.where(voters.voted, first.posterior.argmax(1), IGNORE_INDEX)
            if voters.are_complete:
                return first
        for rows in self._parts:
            own = label_places(self.starts, rows)
            first.posterior[own], first.opinions[own] = self._corpus(rows).first_beliefs()
        return first

    def _sizes(self, texts: Sequence[Sequence[str]]) -> tuple[np.ndarray, int]:
        sizes = np.array(list(map(len, texts)), dtype=int)
        return sizes, sizes.sum()

    def _teach(self, answers: AllowedClasses, judges: Judges) -> np.ndarray:
        sizes, places = np.diff(self.starts), answers.places(self.starts)
        self._corrections = np.full_like(self.labels, IGNORE_INDEX)
        self._corrections[places] = answers.truth
        self._trust = np.zeros(len(self.labels), dtype=np.float32)
        self._trust[places] = _trust_in_answers(self.labels[places], answers.truth, sizes[answers.rows])
        # A tagger that learned from a one-sided sheet would correct every sentence as often as those.
        mute = (answers.drawn == COPY) | (judges.anchors > 0)
        self._trust[label_places(self.starts, answers.rows[mute])] = 0
        answered = answers.rows[np.argsort(self.keys[answers.rows], kind="stable")]
        self._shared = answered[(sizes[answered].cumsum() <= _PART) & (sizes[answered] > 0)]

        posterior = self._first.posterior.copy()
        self._is_aided = bool(self._trust.any() or (self._corrections[self.labels < 0] >= 0).any())
        for part in self._parts if self._is_aided else ():
            own = label_places(self.starts, rows := np.union1d(part, self._shared))
            first = FirstBeliefs(self._first.posterior[own], self._first.opinions[own])
            said = None if self._said is None else self._said[own]
            posterior[own] = self._corpus(rows).conclude(first, self._corrections[own], self._trust[own], said)
        return posterior

    def _corpus(self, rows: np.ndarray) -> Corpus:
        """The last one is kept, since most data sets have only one part."""
        if self._last is None or not np.array_equal(rows, self._last[0]):
            words, own = Words([self.texts[row] for row in rows]), label_places(self.starts, rows)
            fold = self.keys[rows][words.sentence] % CONFIG.folds
            self._last = rows, Corpus(words, self.vectors[own], self._tags[own], fold, self.classes)
        return self._last[1]

    def _predict(self, texts: Sequence[Sequence[str]], vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """New sentences are taught like training sentences, beside the first part of those and the answers."""
        rows, starts = np.union1d(self._parts[0], self._shared), np.append(0, self._sizes(texts)[0].cumsum())
        own, posterior = label_places(self.starts, rows), np.empty((len(labels), self.choices), dtype=np.float32)
        for new in np.array_split(np.arange(len(texts)), -(-len(labels) // _PART)):
            added = label_places(starts, new)
            words = Words([*(self.texts[row] for row in rows), *(texts[row] for row in new)])
            fold = np.append(self.keys[rows], new)[words.sentence] % CONFIG.folds
            embeddings, given = (
                np.vstack([self.vectors[own], vectors[added]]),
                np.append(self._tags[own], labels[added]),
            )
            truth = np.pad(self._corrections[own], (0, len(added)), constant_values=IGNORE_INDEX)
            corpus = Corpus(words, embeddings, given, fold, self.classes)
            first, trust = corpus.first_beliefs(), np.pad(self._trust[own], (0, len(added)))
            posterior[added] = (corpus.conclude(first, truth, trust) if self._is_aided else first.posterior)[
                len(own) :
            ]
        return posterior

    def _hits(self, guesses: np.ndarray, beliefs: np.ndarray, answers: AllowedClasses) -> np.ndarray | None:
        """After a bare "no" the true tags are unknown, and the other answers are no longer a random sample."""
        if (answers.truth < 0).any():
            return None
        ends = np.diff(self.starts)[answers.rows].cumsum()[:-1]
        found, truth = (
            [
                set(spans_of(OUTSIDE if tag < 0 else self.classes[tag] for tag in sentence))
                for sentence in np.split(tags, ends)
            ]
            for tags in (guesses, answers.truth)
        )
        return np.array(
            [(len(own & true), (len(own) + len(true)) / 2) for own, true in zip(found, truth, strict=True)]
        )


def _trust_in_answers(given: np.ndarray, truth: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each word's weight as an answer. A bare "no" teaches nothing, so as large a share of "yes" is left out."""
    sentence = np.repeat(np.arange(len(sizes)), sizes)
    corrected = np.unique(sentence[(given >= 0) & (truth >= 0) & (truth != given)])
    rejected = np.setdiff1d(sentence, sentence[truth >= 0])
    usable = len(corrected) / (len(corrected) + len(rejected)) if len(rejected) else 1.0
    return np.where(np.isin(sentence, corrected), 1.0, usable) * (truth >= 0) * (given >= 0)
