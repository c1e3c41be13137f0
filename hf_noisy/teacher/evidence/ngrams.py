"""Texts as TF-IDF vectors of their character and word n-grams, in any script."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import regex
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

_MAX_CHARACTERS = 2000
_MAX_GRAMS = 50_000
_HASHER = FeatureHasher(2**20, input_type="string", alternate_sign=False, dtype=np.float32)

# People often leave out the accents of Latin, Greek and Cyrillic, and the points of Hebrew and Arabic. The marks of
# other scripts, such as the vowels of Thai and Devanagari, are part of the spelling.
_OPTIONAL_MARKS = regex.compile(r"[[\u0300-\u036f\u0590-\u06ff]&&\p{Mn}]", regex.V1)
# Scripts without spaces between words, and Hangul, whose characters are whole syllables.
_DENSE = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_DENSE_CHARACTER = regex.compile(f"[{_DENSE}]")
_PIECE = regex.compile(rf"[{_DENSE}]+|[^\s{_DENSE}]+")
_WORD = regex.compile(rf"\p{{Han}}|[{_DENSE}]\p{{M}}*|[^\W{_DENSE}]+")


def _folded(text: str) -> str:
    plain = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text[:_MAX_CHARACTERS]))
    # A lone surrogate cannot be hashed.
    return unicodedata.normalize("NFC", plain).lower().encode(errors="replace").decode()


def _character_grams(piece: str) -> Iterator[str]:
    piece, sizes = (piece, (1, 2, 3)) if _DENSE_CHARACTER.match(piece) else (f" {piece} ", (3, 4, 5))
    return (piece[start : start + size] for size in sizes for start in range(len(piece) - size + 1))


def _word_grams(text: str) -> list[str]:
    words = _WORD.findall(text)
    # How a text opens says much about a question or a command.
    return [*words, *map(" ".join, pairwise(["^", *words])), " ".join(["^", *words[:2]])]


def _counts(texts: Sequence[str]) -> list[Any]:
    """Hashed counts of character n-grams and of word n-grams. Each distinct word is cut into n-grams only once."""
    folded = list(map(_folded, texts))
    pieces = CountVectorizer(analyzer=lambda text: ["", *_PIECE.findall(text)], dtype=np.float32)
    in_texts = pieces.fit_transform(folded)
    in_pieces = _HASHER.transform(map(_character_grams, pieces.get_feature_names_out()))
    return [in_texts @ in_pieces, _HASHER.transform(map(_word_grams, folded))]


class NgramView:
    """Vectors of length 1, over the n-grams that occur in at least two of the `texts` that it is made from."""

    def __init__(self, texts: Sequence[str]) -> None:
        counts = _counts(texts)
        self.kept, self.idf = [], []
        for matrix in counts:
            frequency = matrix.getnnz(axis=0)
            repeated = np.flatnonzero(frequency > 1) if frequency.max() > 1 else np.zeros(1, dtype=int)
            kept = repeated[np.argsort(-frequency[repeated], kind="stable")[:_MAX_GRAMS]]
            self.kept.append(kept)
            self.idf.append((1 + np.log((1 + len(texts)) / (1 + frequency[kept]))).astype(np.float32))
        self.vectors = self._weigh(counts)

    def __call__(self, texts: Sequence[str]) -> Any:
        return self._weigh(_counts(texts))

    def _weigh(self, counts: list[Any]) -> Any:
        blocks = []
        for matrix, kept, idf in zip(counts, self.kept, self.idf, strict=True):
            block = matrix[:, kept]
            block.data = (1 + np.log(block.data)) * idf[block.indices]
            blocks.append(normalize(block))
        return normalize(sparse.hstack(blocks, format="csr"))
