"""One class for each text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..data.examples import Examples, Label
from ..data.one_class import ClassifiedTexts
from .base import TaughtTask

if TYPE_CHECKING:
    from ..modeling.encodings.base import Encoding
    from ..teacher import Teacher


class Classification(TaughtTask):
    name = "sequence"
    label = "one class per row"
    examples = ClassifiedTexts
    one_per_row = testifies = has_probabilities = True

    metric = watched = "accuracy"
    chosen_by, class_weights = "macro_f1", "auto"
    batch_size = 32

    editor = "choice"
    how_to_correct = "give the right class"

    title = "Text classifier"
    hub_task = "text-classification"
    auto_class = "AutoModelForSequenceClassification"
    usage = 'print(classify("Your text goes here.", truncation=True{limit}))'

    def encoding(self) -> "type[Encoding]":
        from ..modeling.encodings.sequence import ClassEncoding

        return ClassEncoding

    def teacher(self) -> "type[Teacher]":
        from ..teacher import ClassTeacher

        return ClassTeacher

    def choices(self, examples: Examples) -> list[str]:
        return examples.classes

    def sizes(self, examples: Examples) -> np.ndarray:
        return np.ones(len(examples), int)

    def entries(self, label: Label, size: int) -> Sequence[int]:
        return [label]

    def label_from(self, entries: Sequence[int]) -> Label:
        return entries[0]


SEQUENCE = Classification()
