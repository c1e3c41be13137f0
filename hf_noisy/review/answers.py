"""Matching reviewers' answers to the training rows, and checking them."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from ..cells import as_mark, as_name, name_key
from ..data.examples import Examples, digest
from ..errors import InputError, did_you_mean, listing, quoted
from ..options import IGNORE_INDEX, NOT_CHECKED, RIGHT, WRONG
from .line import Line
from .sheets import SHOWN_CHARACTERS, read_sheet


@dataclass(frozen=True)
class Answers:
    """For each training row: the mark on its label, its corrected class or −100, and how it was drawn."""

    marks: list[int]
    corrections: list[int]
    drawn: list[str]

    def is_answered(self, row: int) -> bool:
        return self.marks[row] != NOT_CHECKED or self.corrections[row] >= 0

    @property
    def count(self) -> int:
        return sum(map(self.is_answered, range(len(self.marks))))

    def summary(self) -> str:
        right, corrected = self.marks.count(RIGHT), sum(correction >= 0 for correction in self.corrections)
        rejected = self.count - right - corrected
        return f"{self.count:,} rows: {right:,} right, {corrected:,} corrected, {rejected:,} only marked wrong"

    def select(self, rows: Sequence[int]) -> "Answers":
        return Answers(*([values[row] for row in rows] for values in vars(self).values()))

    def with_classes(self, old: Sequence[str], new: Sequence[str]) -> Self:
        ids = {name: index for index, name in enumerate(new)}
        return replace(self, corrections=[ids[old[label]] if label >= 0 else label for label in self.corrections])

    def fingerprint(self) -> str:
        return digest(vars(self))


def collect_answers(
    train: Examples, sheets: Sequence[Any], *, allow_new_classes: bool = False
) -> tuple[Examples, Answers]:
    """The answers in the sheets and in the training table's own `is_correct` and `corrected_label` columns.

    The training rows come back too, because corrections may have added classes.
    """
    matched = _own_lines(train)
    if sheets:
        matcher = _Matcher(train)
        for sheet in sheets:
            matched += matcher.match(read_sheet(sheet, train.columns.id), sheet)

    classes = list(train.classes)
    ids = {name_key(name): index for index, name in enumerate(classes)}
    by_row: dict[int, list[Line]] = {}
    for row, line in matched:
        named = line.correction or (line.label if line.mark == RIGHT else "")
        if named and name_key(named) not in ids:
            if not allow_new_classes:
                raise InputError(
                    f"{line.where}: {quoted(named)} is not one of the classes {listing(classes)}."
                    f"{did_you_mean(named, classes)} Correct the sheet or, for a new class, add --allow-new-classes."
                )
            ids[name_key(named)] = len(classes)
            classes.append(named)
        by_row.setdefault(row, []).append(line)

    answers = Answers([NOT_CHECKED] * len(train), [IGNORE_INDEX] * len(train), [""] * len(train))
    for row, lines in by_row.items():
        label = name_key(train.label_name(row))
        truth, rejected = _conclude(lines, label)
        if label and (truth or label in rejected):
            answers.marks[row] = RIGHT if truth == label else WRONG
        if truth != label and truth in ids:
            answers.corrections[row] = ids[truth]
        if answers.is_answered(row):
            answers.drawn[row] = lines[0].drawn
    return replace(train, classes=classes), answers


def _conclude(lines: list[Line], current_label: str) -> tuple[str, dict[str, Line]]:
    """The true class that the lines name, or "", and the classes that they rule out; all as `name_key`s.

    A line speaks of the label that the reviewer saw, which the training file may since have changed.
    """
    named: dict[str, Line] = {}
    rejected: dict[str, Line] = {}
    for line in lines:
        seen = name_key(line.label) or current_label
        if line.correction:
            named.setdefault(name_key(line.correction), line)
        if seen and line.mark != NOT_CHECKED:
            (named if line.mark == RIGHT else rejected).setdefault(seen, line)
    clash = [*named.values(), *(line for name, line in rejected.items() if name in named)]
    if len(clash) > 1:
        first, second = clash[:2]
        if first is second:
            raise InputError(
                f"{first.where}: is_correct and corrected_label contradict each other. Clear one of them."
            )
        raise InputError(
            f"{first.where} and {second.where} contradict each other. Change or clear one of the answers."
        )
    return next(iter(named), ""), rejected


def _own_lines(train: Examples) -> list[tuple[int, Line]]:
    table = train.table
    found = {name: table.find(name) for name in ("is_correct", "corrected_label", "drawn")}
    at = {
        name: table.columns.index(column)
        for name, column in found.items()
        if column is not None and column not in vars(train.columns).values()
    }
    if not at.keys() - {"drawn"}:
        return []
    lines = []
    for row, (place, cells) in enumerate(table.records()):
        values, where = {name: cells[index] for name, index in at.items()}, table.where(place)
        mark, correction = as_mark(values.get("is_correct"), where), as_name(values.get("corrected_label"))
        lines.append((row, Line(row, "", "", mark, correction, drawn=name_key(values.get("drawn")), where=where)))
    return [(row, line) for row, line in lines if line.answered]


def text_key(text: str) -> str:
    """A text without what a spreadsheet program may change: Unicode form, white space and guarding apostrophes."""
    shown = unicodedata.normalize("NFC", text[:SHOWN_CHARACTERS])
    return re.sub(r"[\s\x00-\x1f]+", " ", shown).strip().lstrip("'")[: SHOWN_CHARACTERS // 2]


class _Matcher:
    """Finds a line's training row: by id if there are ids, else by `row` where the text agrees, else by its text."""

    def __init__(self, train: Examples) -> None:
        self.train = train
        self.by_id = {row_id: row for row, row_id in enumerate(train.ids or ())}
        self.by_text: dict[str, list[int]] = {}
        for row, text in enumerate(train.texts):
            self.by_text.setdefault(text_key(text), []).append(row)

    def match(self, lines: list[Line], sheet: Any) -> list[tuple[int, Line]]:
        name = sheet if isinstance(sheet, str) or hasattr(sheet, "__fspath__") else "The review data"
        answered = [line for line in lines if line.answered]
        if not answered:
            raise InputError(f"{name} has no answers. Fill in is_correct or corrected_label, and save it.")
        rows = [self._direct(line) for line in answered]
        taken = set(rows)
        for index, line in enumerate(answered):
            if rows[index] is None and not (self.by_id and line.id):
                rows[index] = self._by_text(line, taken)
                taken.add(rows[index])
        lost = [line for line, row in zip(answered, rows, strict=True) if row is None]
        if len(lost) > len(answered) / 2:
            raise InputError(
                f"{lost[0].where}: {quoted(lost[0].id or lost[0].text)} is not in {self.train.table.name}, nor are "
                f"{len(lost) - 1} more of the {len(answered)} answered rows. Is the sheet from other data?"
            )
        if lost:
            warnings.warn(
                f"{len(lost)} answered rows are no longer in the training data, such as {lost[0].where}.", stacklevel=2
            )
        return [(row, line) for row, line in zip(rows, answered, strict=True) if row is not None]

    def _agrees(self, line: Line, row: int) -> bool:
        pairs = self.train.pairs
        same_pair = not pairs or line.text_pair is None or text_key(pairs[row]) == text_key(line.text_pair)
        return same_pair and text_key(self.train.texts[row]) == text_key(line.text)

    def _direct(self, line: Line) -> int | None:
        if self.by_id and line.id:
            return self.by_id.get(line.id)
        return (
            line.row if line.row is not None and line.row < len(self.train) and self._agrees(line, line.row) else None
        )

    def _by_text(self, line: Line, taken: set[int | None]) -> int | None:
        """Of several rows with the line's text, one with its label that no other line has."""
        rows = [row for row in self.by_text.get(text_key(line.text), ()) if self._agrees(line, row)]
        return min(
            rows,
            key=lambda row: (name_key(self.train.label_name(row)) != name_key(line.label), row in taken),
            default=None,
        )
