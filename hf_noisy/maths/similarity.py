"""Texts that nearly repeat each other, and vectors that are far from all others. Both take linear time."""

import string
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from .on_disk import take

# Texts are near-identical if this share of the character trigrams of their beginnings is in both.
_OVERLAP, _CHARACTERS = 0.75, 500
# MinHash: texts that agree on all hashes of one band are compared. Four hashes of 16 bits make one 64-bit key.
_BANDS, _HASHES = 10, 4
_CHUNK = 10_000
# A vector is compared with at most this many others, or with a quarter of that among over 100,000 rows.
_REFERENCE = 4000
_NEIGHBOURS = 3
_GROUP = 16
_PUNCTUATION = str.maketrans(string.punctuation, " " * len(string.punctuation))


def _plain(text: str) -> str:
    words = unicodedata.normalize("NFC", text[:_CHARACTERS]).casefold().translate(_PUNCTUATION).split()
    return f" {' '.join(words)}  "


def overlap(one: str, other: str) -> float:
    """The Jaccard similarity of two texts' character trigrams, whatever their letter case and punctuation."""
    first, second = ({text[at : at + 3] for at in range(len(text) - 2)} for text in map(_plain, (one, other)))
    return len(first & second) / len(first | second)


def _signatures(texts: Sequence[str]) -> np.ndarray:
    """`[rows, bands × hashes]`: 16 bits of each text's least trigram under each hash function."""
    plain = list(map(_plain, texts))
    letters = np.frombuffer("".join(plain).encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    ends = np.cumsum(list(map(len, plain)))
    trigrams = letters << np.uint64(42) | np.roll(letters, -1) << np.uint64(21) | np.roll(letters, -2)
    trigrams = np.delete(trigrams, np.concatenate([ends - 1, ends - 2]))
    starts = np.append(0, ends[:-1]) - 2 * np.arange(len(plain))
    factors = np.random.default_rng(0).integers(2**63, size=_BANDS * _HASHES, dtype=np.uint64) * np.uint64(2) + 1
    least = np.column_stack([np.minimum.reduceat(trigrams * factor, starts) for factor in factors])
    return (least >> np.uint64(32)).astype(np.uint16)


def near_pairs(texts: Sequence[str], groups: np.ndarray) -> Iterator[tuple[int, int]]:
    """Pairs of rows in different `groups` whose texts are near-identical. A row is in one pair at most."""
    signatures, paired = np.empty((len(texts), _BANDS * _HASHES), np.uint16), np.zeros(len(texts), bool)
    for start in range(0, len(texts), _CHUNK):
        signatures[start : start + _CHUNK] = _signatures(texts[start : start + _CHUNK])
    for band in signatures.view(np.uint64).T:
        order = np.argsort(band, kind="stable")
        places = np.flatnonzero((np.diff(band[order]) == 0) & (np.diff(groups[order].astype(int)) != 0))
        for part in np.split(places, range(_CHUNK, len(places), _CHUNK)):
            pairs = np.column_stack([order[part], order[part + 1]])
            # The share of equal hashes estimates the overlap, and rules most pairs out before their texts are read.
            likely = (signatures[pairs[:, 0]] == signatures[pairs[:, 1]]).mean(1) >= _OVERLAP - 0.15
            for one, other in pairs[likely].tolist():
                if not (paired[one] or paired[other]) and overlap(texts[one], texts[other]) >= _OVERLAP:
                    paired[[one, other]] = True
                    yield one, other


def greatest(values: np.ndarray, count: int) -> np.ndarray:
    """Each row's `count` greatest values, from the least up. On long rows, `np.partition` is several times slower."""
    groups = values.shape[1] // _GROUP
    if groups < count:
        return np.sort(values)[:, -count:]
    # `count` groups reach this bound, so only the few values above it are left to sort.
    bound = np.sort(values[:, : _GROUP * groups].reshape(len(values), _GROUP, groups).max(1))[:, -count, None]
    rows, columns = np.divmod(np.flatnonzero(values > bound), values.shape[1])
    within = np.arange(len(rows)) - np.searchsorted(rows, rows)
    candidates = bound.repeat(count + within.max(initial=0), axis=1)
    candidates[rows, within] = values[rows, columns]
    return np.sort(candidates)[:, -count:]


def outliers(vectors: np.ndarray) -> np.ndarray:
    """The rows whose nearest neighbours are unusually far away, past Tukey's lower fence. The farthest is first."""
    if len(vectors) <= 10 * _NEIGHBOURS:
        return np.zeros(0, int)
    sample = np.sort(
        np.random.default_rng(0).permutation(len(vectors))[: _REFERENCE // (4 if len(vectors) > 100_000 else 1)]
    )
    centre = take(vectors, sample).mean(0, dtype=np.float32)

    def directions(rows: np.ndarray | slice) -> np.ndarray:
        centred = take(vectors, rows) - centre
        return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(min=1e-6)

    reference, closeness = directions(sample), np.empty(len(vectors))
    for start in range(0, len(vectors), _REFERENCE):
        similarities = directions(slice(start, start + _REFERENCE)) @ reference.T
        own = np.flatnonzero((sample >= start) & (sample < start + _REFERENCE))
        similarities[sample[own] - start, own] = -1
        closeness[start : start + _REFERENCE] = greatest(similarities, _NEIGHBOURS).mean(1)
    low, high = np.quantile(closeness, [0.25, 0.75])
    far = np.flatnonzero(closeness < low - 1.5 * (high - low))
    return far[np.argsort(closeness[far], kind="stable")]
