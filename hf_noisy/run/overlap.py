"""Which validation or test rows are training rows too, and so must not be scored."""

import numpy as np

from ..cells import as_name
from ..data.examples import Examples


def seen_in_training(rows: Examples, train: Examples) -> np.ndarray:
    """For each row, whether training has its text, in any letter case and spacing."""
    known = set(map(str.casefold, whole_texts(train)))
    return np.array([text.casefold() in known for text in whole_texts(rows)], bool)


def unseen_rows(rows: Examples, train: Examples) -> Examples:
    """The labelled rows that can show how a model does on new texts."""
    seen = seen_in_training(rows, train)
    return rows.select([row for row in rows.labelled_rows if not seen[row]])


def whole_texts(rows: Examples) -> list[str]:
    """Most are tidy already, and are not held a second time."""
    texts = map(" ".join, zip(*rows.text_columns, strict=True))
    return [text if (tidy := as_name(text)) == text else tidy for text in texts]
