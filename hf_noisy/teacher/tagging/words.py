"""The words of many sentences in one flat list, and what their spelling says about them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import compress, groupby
from typing import Any

import numpy as np
from scipy import sparse

from ...data.votes.ballots import indicators

# After these, a capital letter says nothing about a word.
_OPENERS = frozenset('"“‘«.:!?')
_STOPS = frozenset(".,;:!?")


def shape(word: str) -> str:
    """`Xx` for Lagos, `d` for 1960 and `X.X.` for U.S."""
    kept = (char for char in word if char.isalnum() or char.isascii())
    kinds = ("X" if char.isupper() else "x" if char.isalpha() else "d" if char.isdigit() else char for char in kept)
    return "".join(kind for kind, _ in groupby(kinds))[:4]


def numbered(values: Iterable[Any]) -> np.ndarray:
    """The same number for equal values."""
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.int64)


def indicator_matrix(features: Iterable[Sequence[np.ndarray]]) -> Any:
    """A column for each value that a feature has twice or more. A feature is some arrays of numbers from −1 up."""
    blocks = []
    for parts in features:
        joined = np.ravel_multi_index([part + 1 for part in parts], [part.max() + 2 for part in parts])
        _, values, counts = np.unique(joined, return_inverse=True, return_counts=True)
        blocks.append(indicators(values, len(counts))[:, counts > 1])
    return sparse.hstack(blocks, format="csr")


class Words:
    """Attributes with a value for each word:

    - `sentence`: the number of its sentence;
    - `spellings` and `shapes`: numbers, which are equal where those are;
    - `capital`: it begins with a capital letter;
    - `like_stops`: it is a full stop, a comma or the like;
    - `like_names`: it has a capital that its place does not explain, and never occurs in lower case;
    - `only_opening`: it has a capital only because it opens a sentence.
    """

    def __init__(self, sentences: Sequence[Sequence[str]]) -> None:
        words = [word for words in sentences for word in words]
        self.sentence = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))
        self.spellings, self._vocabulary = numbered(words), list(dict.fromkeys(words))
        opens = self.beside(self._each(_OPENERS.__contains__), -1, edge=True)
        inside = Counter(compress(words, ~opens))
        capital = self.capital = self._each(lambda word: word[:1].isupper())
        self.like_stops = self._each(_STOPS.__contains__)
        as_it_is, lowered = self._each(lambda word: (inside[word], inside[word.lower()])).T
        self.like_names = capital & (as_it_is > 0) & (lowered == 0)
        self.only_opening = capital & opens & (lowered > as_it_is)
        usual_case = np.select([self.like_names, self.only_opening, capital & (lowered > as_it_is)], [1, 2, 3])
        self.shapes = 4 * self._numbered(shape) + usual_case

    def _each(self, function: Callable[[str], Any]) -> np.ndarray:
        return np.array(list(map(function, self._vocabulary)))[self.spellings]

    def _numbered(self, function: Callable[[str], str]) -> np.ndarray:
        return numbered(map(function, self._vocabulary))[self.spellings]

    def beside(self, values: Any, step: int, edge: Any = 0) -> np.ndarray:
        """For each word, the value of the one `step` places after it, or `edge` if the sentence has none."""
        moved, places = np.roll(values, -step, axis=0), np.arange(len(self.sentence)) + step
        moved[(np.roll(self.sentence, -step) != self.sentence) | (places < 0) | (places >= len(moved))] = edge
        return moved

    def features(self) -> Any:
        """Each word's spelling and shape, and those of its neighbours."""
        lower, shapes = self._numbered(str.lower), self.shapes
        ends = self._numbered(lambda word: word.lower()[:3]), self._numbered(lambda word: word.lower()[-3:])
        before, after = self.beside(shapes, -1, -1), self.beside(shapes, 1, -1)
        nearby = (self.beside(lower, step, -1) for step in range(-2, 3))
        alone = (np.zeros_like(lower), self.spellings, *ends, *nearby, shapes, before, after)
        return indicator_matrix([*zip(alone), (before, shapes), (shapes, after), (before, shapes, after)])
