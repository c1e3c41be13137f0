"""What the rest of the library may ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from ..constants import IGNORE_INDEX, NOT_CHECKED
from ..data.examples import Examples, Label, class_ids
from ..errors import InputError
from ..labels.answers import COPY, Answers
from ..labels.sample import Sample, given_classes

if TYPE_CHECKING:
    from ..modeling.embedder import Embedder
    from ..modeling.encodings.base import Encoding
    from ..teacher import AllowedClasses, Teacher


class Task(ABC):
    """A kind of label. Its parts that need torch or scikit-learn are imported when they are asked for."""

    name: str
    # What a row's label is, as messages say it.
    label: str
    # Reads the labels from a table, and shows and parses them in review sheets.
    examples: type[Examples]

    # A row has one class. Otherwise it has many labels: one for each word, class or target token.
    one_per_row = False
    has_classes = True
    has_teacher = False
    # The model's outputs for a label are a softmax over the classes, not a sigmoid for each.
    exclusive = True
    # A prediction has a probability for each class.
    has_probabilities = False

    # The main metric, and the one that is watched in training.
    metric: str
    watched: str
    # What accuracy counts, if not rows of one class each.
    accuracy_unit = ""
    # What a checkpoint is chosen by, if the watched metric would overlook rare classes.
    chosen_by = ""
    # The default model, if it is the same whatever the texts, and else whether it must keep the letters' case.
    model = ""
    needs_case = False
    # Those of a run that starts from a fitted head.
    class_weights = "none"
    batch_size = 16
    # If frozen features serve the task poorly, even a short fine-tuning trains every layer, at this rate or more.
    deep_rate = 0.0
    # What happens to the `{share}` of the rows that are longer than the model reads.
    too_long = "which cuts {share:.1%} of the rows"
    # What its teacher knows without any answer, if that is enough for `auto` to follow it.
    unaided = ""
    # Whether its teacher hears what students say of the rows that they have not seen.
    testifies = False
    # What `auto` adds to a robust method.
    auto_options: Mapping[str, Any] = MappingProxyType({})

    # How a reviewer corrects a label: on the page (`choice`, `ticks`, `spans` or `text`), and in a sheet.
    editor: str
    how_to_correct: str

    # For the model card. `usage` prints a prediction, and `{limit}` stands for the longest input.
    title: str
    hub_task: str
    auto_class: str
    usage: str

    @abstractmethod
    def encoding(self) -> "type[Encoding]":
        """How rows become tensors, and logits become labels."""

    def num_choices(self, classes: Sequence[str]) -> int:
        """How many values one label can take."""
        return len(classes) if self.exclusive else 2

    def choices(self, examples: Examples) -> list[str]:
        """The classes of which a row has exactly one. There are none if its label has several parts."""
        return []

    def check_one_class(self, flag: str) -> None:
        """Refuse an option that is only for one class per row."""
        if not self.one_per_row:
            raise InputError(f"{flag} is for one class per row, and the task has {self.label}. Leave it out.")

    def sample(self, examples: Examples, answers: Answers) -> Sample:
        return Sample.of(given_classes(examples.labels), answers, one_per_row=self.one_per_row)

    def taught(self) -> "TaughtTask":
        """This task, for work that needs a teacher."""
        raise InputError(f"An audit cannot judge {self.label}. Use `hf-noisy train`, which ranks these labels too.")


class TaughtTask(Task):
    """A task that has a teacher, which takes the labels of all rows as one flat array."""

    has_teacher = True

    def taught(self) -> "TaughtTask":
        return self

    @abstractmethod
    def teacher(self) -> "type[Teacher]": ...

    @abstractmethod
    def sizes(self, examples: Examples) -> np.ndarray:
        """How many entries each row has in the flat array."""

    @abstractmethod
    def entries(self, label: Label, size: int) -> Sequence[int]:
        """Those of a row with that label."""

    @abstractmethod
    def label_from(self, entries: Sequence[int]) -> Label:
        """The label of a row that has these entries."""

    def teacher_texts(self, examples: Examples) -> list[Any]:
        return [" ".join(filter(None, parts)) for parts in zip(*examples.text_columns, strict=True)]

    def vectors(self, embedder: "Embedder", examples: Examples) -> np.ndarray:
        return embedder(*examples.text_columns)

    def starts(self, examples: Examples) -> np.ndarray:
        """Row `i` has the entries from `starts[i]` up to `starts[i + 1]`."""
        return np.append(0, self.sizes(examples).cumsum())

    def flatten(self, examples: Examples, labels: Sequence[Label]) -> np.ndarray:
        """A label for each of the examples, as the teacher takes them."""
        rows = (
            [IGNORE_INDEX] * size if label == IGNORE_INDEX else self.entries(label, size)
            for label, size in zip(labels, self.sizes(examples).tolist(), strict=True)
        )
        return np.fromiter((entry for entries in rows for entry in entries), int)

    def label_of(self, posterior: np.ndarray) -> Label:
        """The likeliest label of a row, from the posterior of its entries."""
        return self.label_from(posterior.argmax(1).tolist())

    def labels_of(self, posterior: np.ndarray, starts: np.ndarray) -> list[Label]:
        best = posterior.argmax(1).tolist()
        return [self.label_from(best[start:end]) for start, end in pairwise(starts.tolist())]

    def allowed(self, examples: Examples, answers: Answers) -> "AllowedClasses":
        """The `answers` as a teacher of the `examples` takes them.

        It learns nothing from a dropped row, and of a class that is newer than it only that the label is wrong.
        """
        from ..teacher import AllowedClasses

        verdicts = {
            row: verdict for row, verdict in sorted({**answers.by_llm, **answers.known}.items()) if not verdict.dropped
        }
        own, count = replace(examples, votes=None).select(list(verdicts)), len(examples.classes)
        named = [
            v.correction if max(class_ids(v.correction), default=0) < count else IGNORE_INDEX
            for v in verdicts.values()
        ]
        starts = self.starts(own)
        marks = np.full(starts[-1], NOT_CHECKED)
        for row, (verdict, correction) in enumerate(zip(verdicts.values(), named, strict=True)):
            if verdict.mark != NOT_CHECKED:
                marks[starts[row] : starts[row + 1]] = own.marks_for(row, verdict.mark, correction)
        drawn = [COPY if verdict.weighed else verdict.drawn for verdict in verdicts.values()]
        labels, corrections = self.flatten(own, own.labels), self.flatten(own, named)
        allowed = AllowedClasses.from_marks(labels, starts, marks, corrections, drawn, self.num_choices(own.classes))
        return replace(allowed, rows=np.array(list(verdicts), dtype=int)[allowed.rows])
