"""The spans that each source marked in each sentence."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ...constants import IGNORE_INDEX
from .ballots import Ballots, Votes

_ARRAYS = ("rows", "voters", "lengths", "spans", "is_rule")


class Marks(NamedTuple):
    """For each word of each span: its span and ballot, its place among all words, and whether it is the first."""

    spans: np.ndarray
    ballots: np.ndarray
    words: np.ndarray
    opens: np.ndarray


@dataclass(frozen=True, eq=False)
class TagVotes(Ballots):
    """Votes for a sentence's tags. Outside its spans, a ballot says `O`.

    Attributes:
        lengths: the number of each row's words.
        spans: `[spans, 4]`, sorted: a ballot, the first word, the word after the last, and the id of the `B-` tag.
            That is −100 for words that the source left unknown.
        is_rule: the sources whose `O` is no vote. A rule has a ballot only where it marks something.
        outside: the id of `O`.
    """

    lengths: np.ndarray
    spans: np.ndarray
    is_rule: np.ndarray
    outside: int = 0

    @classmethod
    def gather(cls, sources: Sequence[str], lengths: Any, rows: Any, voters: Any, spans: Any) -> Self:
        """Sort the ballots. Of those that a source gave the same row, the last one stands."""
        rows, voters = np.asarray(rows, np.int64), np.asarray(voters, np.int64)
        lengths, spans = np.asarray(lengths, np.int64), np.asarray(spans, np.int32).reshape(-1, 4)
        votes = cls(list(sources), len(lengths), rows, voters, lengths, spans, np.zeros(len(sources), dtype=bool))
        _, from_end = np.unique((rows * len(sources) + voters)[::-1], return_index=True)
        return votes.only(len(rows) - 1 - from_end)

    def only(self, ballots: np.ndarray) -> Self:
        bounds = np.searchsorted(self.spans[:, 0], np.arange(len(self.rows) + 1))
        ballot, place = _expanded(np.diff(bounds)[ballots])
        spans = self.spans[bounds[:-1][ballots][ballot] + place]
        spans[:, 0] = ballot
        return replace(self, rows=self.rows[ballots], voters=self.voters[ballots], spans=spans)

    def take(self, rows: Sequence[int] | np.ndarray) -> Self:
        return replace(super().take(rows), lengths=self.lengths[np.asarray(rows, dtype=int)])

    def with_rules(self, is_rule: np.ndarray) -> Self:
        """With these sources as the rules."""
        return replace(self, is_rule=is_rule).only(~is_rule[self.voters] | (self.span_counts > 0))

    def renumbered(self, new_ids: Sequence[int], count: int) -> Self:
        ids, spans = np.asarray(new_ids), self.spans.copy()
        known = spans[:, 3] >= 0
        spans[known, 3] = ids[spans[known, 3]]
        outside = int(ids[self.outside])
        return replace(self, spans=spans[spans[:, 3] != outside], outside=outside).with_rules(self.is_rule)

    @cached_property
    def span_counts(self) -> np.ndarray:
        """How many spans each ballot marks."""
        return np.bincount(self.spans[self.spans[:, 3] >= 0, 0], minlength=len(self.rows))

    @cached_property
    def starts(self) -> np.ndarray:
        """Row i has the words from `starts[i]` up to `starts[i + 1]`."""
        return np.append(0, self.lengths.cumsum())

    @cached_property
    def marks(self) -> Marks:
        span, place = _expanded(self.spans[:, 2] - self.spans[:, 1])
        ballots = self.spans[span, 0]
        return Marks(span, ballots, self.starts[self.rows[ballots]] + self.spans[span, 1] + place, place == 0)

    def majority(self, classes: Sequence[str]) -> np.ndarray:
        """Each word's commonest type as a BIO tag, or −100 if nobody tagged it.

        An entity wins a tie with `O`, because people miss more than they invent, and a longer span wins one with a
        shorter. Two neighbours of one type are two spans if most of those who marked both words say so.
        """
        marks, count = self.marks, self.starts[-1]
        types, by_annotator = self.spans[marks.spans, 3], ~self.is_rule[self.voters]
        against = np.repeat(np.bincount(self.rows, by_annotator, self.size), self.lengths)
        against -= np.bincount(marks.words, by_annotator[marks.ballots], count)
        best = np.where((against > 0) | self.is_rule.any(), self.outside, IGNORE_INDEX)

        known = types >= 0
        pairs, pair = np.unique(marks.words[known] * len(classes) + types[known], return_inverse=True)
        (words, named), counts, longest = np.divmod(pairs, len(classes)), np.bincount(pair), np.zeros(len(pairs), int)
        np.maximum.at(longest, pair, (self.spans[:, 2] - self.spans[:, 1])[marks.spans[known]])
        order = np.lexsort((-named, longest, counts, words))
        winners = order[np.diff(words[order], append=-1) != 0]
        winners = winners[counts[winners] >= against[words[winners]]]
        best[words[winners]] = named[winners]

        goes_on = np.zeros(len(types), dtype=bool)
        goes_on[1:] = (np.diff(marks.words) == 1) & (np.diff(marks.ballots) == 0) & (np.diff(types) == 0)
        splits = np.bincount(marks.words, (goes_on & (types == best[marks.words])) * (2.0 * marks.opens - 1), count)
        inside = (best == np.roll(best, 1)) & (splits <= 0) & (best >= 0) & ~np.isin(np.arange(count), self.starts)
        best[inside] = inside_tags(classes)[best[inside]]
        return best

    def labels(self, classes: Sequence[str]) -> list[Any]:
        best = self.majority(classes).tolist()
        rows = (tuple(best[start:end]) for start, end in pairwise(self.starts.tolist()))
        return [tags if max(tags, default=-1) >= 0 else IGNORE_INDEX for tags in rows]

    def named(self) -> tuple[np.ndarray, np.ndarray]:
        spans = self.spans[self.spans[:, 3] >= 0]
        return self.rows[spans[:, 0]], spans[:, 3]

    def of_row(self, row: int, text: str, classes: Sequence[str]) -> list[tuple[str, str]]:
        """Each span that was marked in a row, with its source. A source that marked none says `(none)`."""
        votes, words = self.only(np.arange(*np.searchsorted(self.rows, [row, row + 1]))), text.split()
        said = [
            (ballot, f"{' '.join(words[start:end])} ({classes[tag][2:]})")
            for ballot, start, end, tag in votes.spans.tolist()
            if tag >= 0
        ]
        said += [(ballot, "(none)") for ballot in np.flatnonzero(votes.span_counts == 0).tolist()]
        return [(self.sources[votes.voters[ballot]], vote) for ballot, vote in dict.fromkeys(said)]

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            **{name: getattr(self, name) for name in _ARRAYS},
            "outside": np.array(self.outside, dtype=np.int64),
            "sources": np.frombuffer(json.dumps(self.sources).encode(), dtype=np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Any) -> Self:
        sources, own = json.loads(arrays["sources"].tobytes()), {name: arrays[name] for name in _ARRAYS}
        return cls(sources, len(own["lengths"]), **own, outside=int(arrays["outside"]))


def votes_from(arrays: Any) -> Ballots:
    """The votes, on classes or on tags, whose `arrays` these are."""
    return (TagVotes if "spans" in arrays else Votes).from_arrays(arrays)


def inside_tags(classes: Sequence[str]) -> np.ndarray:
    """For each tag, the id of the one with which its span goes on. `O` goes on as `O`."""
    ids = {name: index for index, name in enumerate(classes)}
    return np.array([ids.get(f"I-{name[2:]}", index) for index, name in enumerate(classes)])


def _expanded(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each item of groups that have these sizes: its group, and its place in it."""
    groups = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return groups, np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups]
