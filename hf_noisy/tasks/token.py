"""A tag for each word."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..constants import IGNORE_INDEX
from ..data.examples import Examples, Label
from ..data.tagged import TaggedSentences
from .base import TaughtTask

if TYPE_CHECKING:
    from ..modeling.embedder import Embedder
    from ..modeling.encodings.base import Encoding
    from ..teacher import Teacher


class Tagging(TaughtTask):
    name = "token"
    label = "a tag per word"
    examples = TaggedSentences

    metric = watched = "span_f1"
    accuracy_unit = " per word"
    needs_case = True
    deep_rate = 1e-4
    too_long = "so {share:.1%} of the rows are read in windows"
    unaided = "tags from lists miss entities, so an untagged word may be one"

    editor = "spans"
    how_to_correct = "give the sentence with its spans marked, as in [New York](LOC),"

    title = "Tagger"
    hub_task = "token-classification"
    auto_class = "AutoModelForTokenClassification"
    usage = 'print(classify("Your text goes here .", aggregation_strategy="first"))'

    def encoding(self) -> "type[Encoding]":
        from ..modeling.encodings.tagging import TagEncoding

        return TagEncoding

    def teacher(self) -> "type[Teacher]":
        from ..teacher import TagTeacher

        return TagTeacher

    def teacher_texts(self, examples: Examples) -> list[Any]:
        return [text.split() for text in examples.texts]

    def vectors(self, embedder: "Embedder", examples: Examples) -> np.ndarray:
        return embedder.words(self.teacher_texts(examples))

    def sizes(self, examples: Examples) -> np.ndarray:
        return np.array([len(text.split()) for text in examples.texts], int)

    def entries(self, label: Label, size: int) -> Sequence[int]:
        return label

    def label_from(self, entries: Sequence[int]) -> Label:
        return tuple(entries) or IGNORE_INDEX


TOKEN = Tagging()
