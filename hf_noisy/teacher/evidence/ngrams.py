"""Texts as TF-IDF vectors of their character and word n-grams, in any script."""

import unicodedata
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
import regex
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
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
    if (text := text[:_MAX_CHARACTERS]).isascii():
        return text.lower()
    plain = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text))
    # A lone surrogate cannot be hashed.
    return unicodedata.normalize("NFC", plain).lower().encode(errors="replace").decode()


def _character_grams(token: str) -> list[str]:
    grams = []
    for piece in _PIECE.findall(token):
        padded, sizes = (piece, (1, 2, 3)) if _DENSE_CHARACTER.match(piece) else (f" {piece} ", (3, 4, 5))
        grams += [padded[start : start + size] for size in sizes for start in range(len(padded) - size + 1)]
    return grams


def _word_grams(words: list[str]) -> list[str]:
    # How a text opens says much about a question or a command.
    return [*words, *map(" ".join, pairwise(["^", *words])), " ".join(["^", *words[:2]])]


def _counts(texts: Sequence[str], kept: Sequence[np.ndarray | slice] = (slice(None), slice(None))) -> list[Any]:
    """The `kept` columns of the hashed counts of character n-grams and of word n-grams.

    A token is what stands between spaces. Each distinct one is cut into n-grams and words only once.
    """
    rows = [_folded(text).split(" ") for text in texts]
    numbers = {token: number for number, token in enumerate(dict.fromkeys(chain.from_iterable(rows)))}
    columns = np.fromiter(map(numbers.__getitem__, chain.from_iterable(rows)), np.int32)
    tokens = sparse.csr_matrix((np.ones(len(columns), np.float32), columns, np.cumsum([0, *map(len, rows)])))
    words_in = {token: _WORD.findall(token) for token in numbers}
    words = (list(chain.from_iterable(map(words_in.__getitem__, row))) for row in rows)
    return [
        tokens @ _HASHER.transform(map(_character_grams, numbers))[:, kept[0]],
        _HASHER.transform(map(_word_grams, words))[:, kept[1]],
    ]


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
        self.vectors = self._weigh([matrix[:, kept] for matrix, kept in zip(counts, self.kept, strict=True)])

    def __call__(self, texts: Sequence[str]) -> Any:
        return self._weigh(_counts(texts, self.kept))

    def _weigh(self, blocks: list[Any]) -> Any:
        for block, idf in zip(blocks, self.idf, strict=True):
            block.data = (1 + np.log(block.data)) * idf[block.indices]
        return normalize(sparse.hstack([normalize(block, copy=False) for block in blocks], format="csr"), copy=False)
