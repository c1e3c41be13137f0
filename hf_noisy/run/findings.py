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
    copies: dict[str, list[int]] = {}
    for row in train.labelled_rows:
        copies.setdefault(texts[row], []).append(row)
    found = {
        "conflicting_copies": [
            rows for rows in copies.values() if len(rows) > 1 and len({train.labels[row] for row in rows}) > 1
        ],
        "conflicting_near_copies": _near_copies(train, texts, [rows[0] for rows in copies.values()]),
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
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])


def _near_copies(train: Examples, texts: Sequence[str], rows: Sequence[int]) -> list[list[int]]:
    """Sentences that differ in a word differ in their tags too, so only the classes that occur are compared."""
    groups = _numbered(frozenset(class_ids(train.labels[row])) for row in rows)
    return sorted([rows[one], rows[other]] for one, other in near_pairs([texts[row] for row in rows], groups))


def _shared(test: Sequence[str], training: Sequence[str]) -> list[list[int]]:
    """For each test text that training has in any letter case, a training row with it."""
    rows = {text.casefold(): row for row, text in enumerate(training)}
    return [[rows[key]] for text in test if (key := text.casefold()) in rows]


def _row_vectors(teacher: Teacher, rows: int) -> np.ndarray:
    """The teacher of tags has a vector for each word, and a sentence's is their mean."""
    if len(teacher.vectors) == len(teacher.texts):
        return teacher.embeddings[:rows]
    parts = np.split(teacher.vectors, teacher.starts[1 : rows + 1])[:rows]
    return np.array([part.sum(0, dtype=np.float32) / max(len(part), 1) for part in parts])
