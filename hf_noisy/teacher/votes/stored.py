"""A teacher that keeps votes beside its labels."""

from functools import cached_property
from typing import Any

import numpy as np

from ...data.votes.ballots import Ballots, Votes
from ..base import Teacher
from ..config import CONFIG
from ..evidence.views import TextViews

_PREFIX = "votes_"


def as_keywords(votes: Ballots) -> dict[str, np.ndarray]:
    """The votes as a teacher's constructor takes them, and as it saves them."""
    return {_PREFIX + name: array for name, array in votes.arrays().items()}


def pop_arrays(keywords: dict[str, Any]) -> dict[str, np.ndarray]:
    """Take what `as_keywords` gave out of the `keywords`."""
    return {name.removeprefix(_PREFIX): keywords.pop(name) for name in list(keywords) if name.startswith(_PREFIX)}


class WithVotes(Teacher):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        own = pop_arrays(keywords)
        super().__init__(*arguments, **keywords)
        self.votes = Votes.from_arrays(own)

    @cached_property
    def views(self) -> TextViews:
        """The basis leaves room for rows without a vote, for rules miss whole kinds of text."""
        voted, preferred = np.flatnonzero(self.votes.has_vote), np.zeros(len(self.texts), dtype=bool)
        preferred[
            voted[np.argsort(self.keys[voted])[: 3 * CONFIG.basis // 4 if self.votes.is_rule.any() else None]]
        ] = True
        return TextViews(self.texts, self.vectors, preferred, self.keys, None if self.votes.sets else self.labels)

    def _extra_arrays(self) -> dict[str, np.ndarray]:
        return super()._extra_arrays() | as_keywords(self.votes)
