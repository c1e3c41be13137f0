"""A set of classes for each text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..data.examples import Examples, Label
from ..data.label_sets import LabelSets
from .base import TaughtTask

if TYPE_CHECKING:
    from ..modeling.encodings.base import Encoding
    from ..teacher import Teacher


class MultiLabelClassification(TaughtTask):
    """A row has an entry for each class, which is 1 where the class applies."""

    name = "multilabel"
    label = "a set of classes per row"
    examples = LabelSets
    exclusive, has_probabilities = False, True

    metric = watched = "micro_f1"
    chosen_by, accuracy_unit = "macro_f1", " of whole sets"
    unaided = "similar rows show which classes are missing or spurious"

    editor = "ticks"
    how_to_correct = "give all of the right classes, as in a; b or (none),"

    title = "Multi-label text classifier"
    hub_task = "text-classification"
    auto_class = "AutoModelForSequenceClassification"
    usage = 'print(classify("Your text goes here.", truncation=True{limit}, top_k=None))'

    def encoding(self) -> "type[Encoding]":
        from ..modeling.encodings.multilabel import SetEncoding

        return SetEncoding

    def teacher(self) -> "type[Teacher]":
        from ..teacher import SetTeacher

        return SetTeacher

    def sizes(self, examples: Examples) -> np.ndarray:
        return np.full(len(examples), len(examples.classes))

    def entries(self, label: Label, size: int) -> Sequence[int]:
        return [index in label for index in range(size)]

    def label_from(self, entries: Sequence[int]) -> Label:
        return frozenset(index for index, applies in enumerate(entries) if applies)


MULTILABEL = MultiLabelClassification()
