"""A run's rows as questions for a reviewer."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..cells import as_name, name_key
from ..constants import IGNORE_INDEX
from ..data.examples import Examples, Label, class_ids
from ..errors import InputError, quoted
from ..labels.class_map import class_names
from ..labels.line import SHOWN_CHARACTERS, Line
from .learner import Learner

_ALTERNATIVES = 3


class Questions:
    """Turns rows into lines, with what the `learner` now believes of them, and a line's labels back."""

    def __init__(self, learner: Learner, examples: Examples) -> None:
        self.learner, self.examples, self.task = learner, examples, learner.task
        self._class_ids = {name_key(name): index for index, name in enumerate(self.examples.classes)}

    @property
    def choices(self) -> list[str]:
        """The classes that a reviewer picks one from. In the other tasks, a label is written out."""
        return self.task.choices(self.examples)

    @cached_property
    def first_copy(self) -> np.ndarray:
        """For each row, the first one that asks the same question. A text may have several right targets."""
        if self.examples.has_one_truth:
            return self.examples.first_copy
        first: dict[tuple[int, Label], int] = {}
        questions = zip(self.examples.first_copy.tolist(), self.examples.labels, strict=True)
        return np.array([first.setdefault(question, row) for row, question in enumerate(questions)])

    @cached_property
    def askable(self) -> np.ndarray:
        """Nobody can confirm a label that a sheet cuts short, and nobody need look at a row that was dropped."""
        examples = self.examples
        kept = ~np.array(examples.dropped) if examples.dropped else np.ones(len(examples), dtype=bool)
        if self.choices:
            return kept
        return kept & [len(examples.label_name(row) or "") <= SHOWN_CHARACTERS for row in range(len(examples))]

    @cached_property
    def members(self) -> list[np.ndarray]:
        """For each class, the rows that have it in their label."""
        rows: list[list[int]] = [[] for _ in self.examples.classes]
        for row, label in enumerate(self.examples.labels):
            for index in set(class_ids(label)):
                rows[index].append(row)
        return [np.array(own, dtype=int) for own in rows]

    def line(self, row: int, drawn: str, drawn_after: int) -> Line:
        suspects = self.learner.scores.suspect
        facts = replace(self._bare_line(row), suspect=None if suspects is None else suspects[row] or "")
        suggestion = self.examples.show(row, self.learner.suggestion(row)) or ""
        return self.with_help(replace(facts, suggestion=suggestion, drawn=drawn, drawn_after=drawn_after))

    def with_help(self, line: Line) -> Line:
        """The line with its row's alternatives and votes, which are not stored with an answer."""
        assert line.row is not None
        votes = self.votes(line.row)
        listed = None if votes is None else "\n".join(f"{vote}: {', '.join(names)}" for vote, names in votes)
        return replace(line, alternatives=self._alternatives(line.row), votes=listed)

    def with_classes(self, names: Iterable[str]) -> "Questions":
        """With these classes too, or for tags these types."""
        new = [one for name in names for one in class_names(as_name(name), of_tag=self.examples.has_tags)]
        new = [name for name in dict.fromkeys(new) if name_key(name) not in self._class_ids]
        return Questions(self.learner, replace(self.examples, classes=[*self.examples.classes, *new])) if new else self

    def parse(self, row: int, cell: str) -> Label:
        """A label as a sheet has it, in the run's classes."""

        def class_id(name: str) -> int:
            if name_key(name) not in self._class_ids:
                raise InputError(f"{quoted(name)} is not one of the run's classes.")
            return self._class_ids[name_key(name)]

        return self.examples.parse(row, cell, class_id) if cell else IGNORE_INDEX

    def _bare_line(self, row: int) -> Line:
        pair, row_id = (values[row] if values else None for values in (self.examples.pairs, self.examples.ids))
        return Line(row, self.examples.texts[row], self.examples.label_name(row) or "", text_pair=pair, id=row_id)

    def _alternatives(self, row: int) -> tuple[str, ...]:
        """The likeliest classes that are not in the row's label. Tags and texts have none."""
        posterior, classes = self.learner.posterior_of(row), self.examples.classes
        if self.task.editor not in ("choice", "ticks"):
            return ()
        if posterior is None:
            suggested = class_ids(self.learner.suggestion(row))
            chances = np.isin(np.arange(len(classes)), list(suggested)).astype(float)
        else:
            chances = posterior[0] if self.task.exclusive else posterior[:, 1]
        chances = np.pad(chances, (0, len(classes) - len(chances)))
        given = set(class_ids(self.examples.labels[row]))
        others = [classes[index] for index in np.argsort(-chances, kind="stable").tolist() if index not in given]
        return tuple(others[:_ALTERNATIVES])

    def votes(self, row: int) -> list[tuple[str, list[str]]] | None:
        """Each class or span that has votes, with its sources; the most voted first."""
        if self.examples.votes is None:
            return None
        sources = defaultdict(list)
        for source, vote in self.examples.votes.of_row(row, self.examples.texts[row], self.examples.classes):
            sources[vote].append(source)
        return sorted(sources.items(), key=lambda item: -len(item[1]))
