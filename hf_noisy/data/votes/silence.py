"""Whose `O` is a vote. A worker's says that a word is no entity, and a rule's only that it did not match."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

import numpy as np

from ...cells import name_key
from ...errors import InputError, listing, quoted
from .config import names_in
from .spans import TagVotes

# So many spans, or sentences without any, show a source's habits.
_ENOUGH = 5
# A rule repeats less than this share of the marks that other sources make in its sentences.
_NARROW = 2 / 3
_SELDOM, _NEARLY_ALWAYS = 0.25, 0.95


def named_rules(sources: Sequence[str], given: str | Sequence[str]) -> np.ndarray:
    """The sources that `--silent-sources` names."""
    keys, chosen = list(map(name_key, sources)), np.zeros(len(sources), dtype=bool)
    for name in names_in(given):
        matches = np.array([key == name_key(name) or fnmatchcase(key, name_key(name)) for key in keys], dtype=bool)
        if not matches.any() and name_key(name) != "none":
            raise InputError(
                f"No source matches {quoted(name)} in --silent-sources; there are {listing(sources)}. Name some of "
                "them, or say none."
            )
        chosen |= matches
    return chosen


def find_rules(votes: TagVotes, texts: Sequence[str]) -> np.ndarray:
    """The sources that behave as rules do, in one of three ways:

    - it misses much, and is listed only where it marks something, though many sentences have no span at all;
    - it is listed on every sentence, and names one type of several, or marks very little of the only one;
    - it is listed on every sentence, and misses much, but hardly ever a phrase that it marks elsewhere.
    """
    marks, count = votes.marks, len(votes.sources)
    types = votes.spans[marks.spans, 3]
    words, voters, types = marks.words[types >= 0], votes.voters[marks.ballots[types >= 0]], types[types >= 0]
    marked, word, times = np.unique(words, return_inverse=True, return_counts=True)
    bounds = np.searchsorted(marked, votes.starts)
    by_any, by_all = np.diff(bounds), np.diff(np.append(0, times.cumsum())[bounds])
    by_others = np.bincount(votes.voters, by_all[votes.rows], count) - np.bincount(voters, minlength=count)
    share = (np.bincount(voters, times[word] - 1, count) + 1) / (by_others + 1)

    ballots = np.bincount(votes.voters, minlength=count)
    never_empty = np.bincount(votes.voters, votes.span_counts == 0, count) == 0
    # A source that has few ballots is taken to be of the same kind as all others together.
    listed = ballots.sum() if never_empty.all() else ballots
    only_where_it_marks = never_empty & (listed * np.mean(by_any == 0) >= _ENOUGH) & (share < _NARROW)

    width = types.max(initial=0) + 1
    one_type = np.bincount(np.unique(voters * width + types) // width, minlength=count) <= 1
    has_several = len(np.unique(types)) > 1
    # In a small file, lists of one type each differ from people who disagree on a type in that they seldom meet.
    disputed = len(np.unique(words * width + types)) - by_any.sum()
    are_lists = has_several and one_type.all() and disputed < _SELDOM * by_any.sum()
    is_known = np.bincount(votes.voters, votes.span_counts, count) >= _ENOUGH
    marks_little = (share < _SELDOM) & (_SELDOM * by_any.sum() >= _ENOUGH)
    is_narrow = one_type & ((has_several & is_known) | are_lists | marks_little)

    everywhere = ballots == votes.has_vote.sum()
    is_mechanical = (share < _NARROW) & _is_consistent(votes, texts)
    return only_where_it_marks | (everywhere & (is_narrow | is_mechanical)) | (never_empty & are_lists)


def _is_consistent(votes: TagVotes, texts: Sequence[str]) -> np.ndarray:
    """Whether each source, having marked a phrase, marks it nearly wherever else it is marked."""
    ballots, start, end, _ = votes.spans[votes.spans[:, 3] >= 0].T
    rows, longest, count = votes.rows[ballots], votes.lengths.max(initial=0) + 1, len(votes.sources)
    _, first, place = np.unique((votes.starts[rows] + start) * longest + end, return_index=True, return_inverse=True)
    split, numbers = lru_cache(1)(str.split), dict[tuple[str, ...], int]()
    places = np.c_[rows, start, end][first].tolist()
    phrase = np.array([numbers.setdefault(tuple(split(texts[row])[a:b]), len(numbers)) for row, a, b in places], int)
    pairs, times = np.unique(phrase[place] * count + votes.voters[ballots], return_counts=True)
    again = np.bincount(pairs % count, times - 1, count)
    chances = np.bincount(pairs % count, np.bincount(phrase)[pairs // count] - 1, count)
    return (chances >= _ENOUGH) & (again >= _NEARLY_ALWAYS * chances)
