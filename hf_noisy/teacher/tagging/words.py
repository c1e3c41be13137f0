"""The words of many sentences in one flat list, and what their spelling says about them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

# After these, a capital letter says nothing about a word.
_OPENERS = frozenset('"“‘«.:!?')
_STOPS = frozenset(".,;:!?")


def shape(word: str) -> str:
    """`Xx` for Lagos, `d` for 1960 and `X.X.` for U.S."""
    kept = (char for char in word if char.isalnum() or char.isascii())
    kinds = ("X" if char.isupper() else "x" if char.isalpha() else "d" if char.isdigit() else char for char in kept)
    return "".join(kind for kind, _ in groupby(kinds))[:4]


def indicator_matrix(features: Iterable[list[str]]) -> Any:
    """A column for each feature that occurs twice or more."""
    lists = [["", *names] for names in features]
    return CountVectorizer(analyzer=list, min_df=min(2, len(lists)), dtype=np.float32).fit_transform(lists)


class Words:
    """Attributes with a value for each word:

    - `sentence`: the number of its sentence;
    - `capital`: it begins with a capital letter;
    - `like_stops`: it is a full stop, a comma or the like;
    - `like_names`: it has a capital that its place does not explain, and never occurs in lower case;
    - `only_opening`: it has a capital only because it opens a sentence.
    """

    def __init__(self, sentences: Sequence[Sequence[str]]) -> None:
        self.words = [word for words in sentences for word in words]
        self.sentence = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))
        opens = [index == 0 or words[index - 1] in _OPENERS for words in sentences for index in range(len(words))]
        inside = Counter(word for word, opening in zip(self.words, opens, strict=True) if not opening)
        capital = self.capital = np.array([word[:1].isupper() for word in self.words])
        self.like_stops = np.array([word in _STOPS for word in self.words])
        as_it_is, lowered = np.array([(inside[word], inside[word.lower()]) for word in self.words]).T
        self.like_names = capital & (as_it_is > 0) & (lowered == 0)
        self.only_opening = capital & np.array(opens) & (lowered > as_it_is)
        usual_case = np.select([self.like_names, self.only_opening, capital & (lowered > as_it_is)], list("nol"), "")
        self.shapes = [shape(word) + case for word, case in zip(self.words, usual_case.tolist(), strict=True)]

    def beside(self, values: Any, step: int, edge: Any = 0) -> np.ndarray:
        """For each word, the value of the one `step` places after it, or `edge` if the sentence has none."""
        moved, places = np.roll(values, -step, axis=0), np.arange(len(self.words)) + step
        moved[(np.roll(self.sentence, -step) != self.sentence) | (places < 0) | (places >= len(moved))] = edge
        return moved

    def features(self) -> Any:
        """Each word's spelling and shape, and those of its neighbours."""
        lower, shapes = np.array([word.lower() for word in self.words], object), np.array(self.shapes, object)
        before, after = self.beside(shapes, -1, "^"), self.beside(shapes, 1, "$")
        columns: list[Any] = [
            *(self.words, [word[:3] for word in lower], [word[-3:] for word in lower]),
            *(self.beside(lower, step, "") for step in range(-2, 3)),
            *(shapes, before, after, before + " " + shapes, shapes + " " + after, before + " " + shapes + " " + after),
        ]
        return indicator_matrix(named_features(columns))


def named_features(columns: Sequence[Iterable[Any]]) -> Iterable[list[str]]:
    return ([f"{number}:{value}" for number, value in enumerate(row)] for row in zip(*columns, strict=True))
