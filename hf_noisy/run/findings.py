"""What a careful person would look for in the data, whatever any model thinks of the labels."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ..data.examples import Examples, class_ids
from ..maths.similarity import near_pairs, outliers
from ..teacher import Teacher
from .inputs import Inputs
from .overlap import whole_texts

# A class with fewer rows than this is seldom learned.
SMALL_CLASS = 10
# Of each kind of finding, this many examples are kept.
_EXAMPLES = 20


def find_problems(inputs: Inputs, teacher: Teacher | None) -> dict[str, Any]:
    """For each kind of finding its `count`, and as `examples` the numbers of the rows in each of the first few."""
    train, texts = inputs.train, whole_texts(inputs.train)
    distinct, conflicting = _copies(train, texts)
    found = {
        "conflicting_copies": conflicting,
        "conflicting_near_copies": _near_copies(train, texts, distinct),
        "test_texts_in_training": _shared(whole_texts(inputs.test), texts) if inputs.test else [],
        "outliers": [] if teacher is None else outliers(_row_vectors(teacher, len(train)))[:, None].tolist(),
    }
    small = {name: count for name, count in train.class_counts().items() if 0 < count < SMALL_CLASS}
    return {
        **{kind: {"count": len(cases), "examples": cases[:_EXAMPLES]} for kind, cases in found.items()},
        "small_classes": {"count": len(small), "rows": small, "limit": SMALL_CLASS},
    }


def _numbered(values: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.fromiter((numbers.setdefault(value, len(numbers)) for value in values), int)


def _copies(train: Examples, texts: Sequence[str]) -> tuple[np.ndarray, list[list[int]]]:
    """Of the labelled rows: the first with each text, and all those of each text that has several labels."""
    rows = np.array(train.labelled_rows, dtype=int)
    hashes, labels = np.fromiter(map(hash, texts), np.int64)[rows], _numbered(train.labels)[rows]
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    copies: dict[str, list[int]] = {}
    for row in rows[np.isin(groups, groups[labels != labels[firsts[groups]]])].tolist():
        copies.setdefault(texts[row], []).append(row)
    return rows[np.sort(firsts)], [own for own in copies.values() if len({train.labels[row] for row in own}) > 1]


def _near_copies(train: Examples, texts: Sequence[str], rows: np.ndarray) -> list[list[int]]:
    """Sentences that differ in a word differ in their tags too, so only the classes that occur are compared."""
    classes = {label: frozenset(class_ids(label)) for label in set(train.labels)}
    groups = _numbered(map(classes.__getitem__, train.labels))[rows]
    return sorted(rows[list(pair)].tolist() for pair in near_pairs([texts[row] for row in rows], groups))


def _shared(test: Sequence[str], training: Sequence[str]) -> list[list[int]]:
    """For each test text that training has in any letter case, a training row with it."""
    wanted = set(map(str.casefold, test))
    rows = {key: row for row, key in enumerate(map(str.casefold, training)) if key in wanted}
    return [[rows[key]] for text in test if (key := text.casefold()) in rows]


def _row_vectors(teacher: Teacher, rows: int) -> np.ndarray:
    """The teacher of tags has a vector for each word, and a sentence's is their mean."""
    if len(teacher.vectors) == len(teacher.texts):
        return teacher.embeddings[:rows]
    parts = np.split(teacher.vectors, teacher.starts[1 : rows + 1])[:rows]
    return np.array([part.sum(0, dtype=np.float32) / max(len(part), 1) for part in parts])
