"""Texts and labels, read from a table and checked."""

import hashlib
import json
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from ..cells import as_name, as_text, name_key, sorted_names
from ..errors import InputError, did_you_mean, listing, quoted
from ..options import IGNORE_INDEX, MAX_CLASS_NAME_LENGTH, MAX_CLASSES
from .columns import Columns, find_columns
from .reading import open_table
from .table import Record, Table, expected_names


@dataclass(frozen=True)
class Examples:
    """A table's data rows, in order. `labels` index `classes`, and are −100 where a row has none."""

    table: Table
    columns: Columns
    classes: list[str]
    places: list[int]
    texts: list[str]
    labels: list[int]
    pairs: list[str] | None = None
    ids: list[str] | None = None

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def text_columns(self) -> list[list[str]]:
        return [self.texts, self.pairs] if self.pairs else [self.texts]

    @property
    def labelled_count(self) -> int:
        return sum(label >= 0 for label in self.labels)

    def label_name(self, row: int) -> str | None:
        return self.classes[self.labels[row]] if self.labels[row] >= 0 else None

    def class_counts(self) -> dict[str, int]:
        counts = Counter(self.labels)
        return {name: counts[index] for index, name in enumerate(self.classes)}

    def select(self, rows: Sequence[int]) -> Self:
        per_row = {name: getattr(self, name) for name in ("places", "texts", "labels", "pairs", "ids")}
        chosen: dict[str, Any] = {name: values and [values[row] for row in rows] for name, values in per_row.items()}
        return replace(self, **chosen)

    def with_classes(self, classes: Sequence[str]) -> Self:
        """The same rows, with their labels matched by name to the training file's `classes`."""
        ids = {name_key(name): index for index, name in enumerate(classes)}
        new_ids = {index: ids.get(name_key(name)) for index, name in enumerate(self.classes)}
        labels = [new_ids.get(label, IGNORE_INDEX) for label in self.labels]
        if None in labels:
            row = labels.index(None)
            name = self.classes[self.labels[row]]
            raise InputError(
                f"{self.table.where(self.places[row])}: the class {quoted(name)} is not in the training file, which "
                f"has {listing(classes)}.{did_you_mean(name, classes)} Correct the label, or remove the row."
            )
        return replace(self, classes=list(classes), labels=[label for label in labels if label is not None])

    def fingerprint(self) -> str:
        return digest([self.texts, self.pairs, self.labels, self.classes])


def digest(content: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:24]


def read_examples(source: Any, named: Columns) -> Examples:
    table = open_table(source, named.header_names())
    examples = _read(table, find_columns(table, named))
    _check_labels(examples)
    _check_ids(examples)
    return examples


def read_training_examples(source: Any, named: Columns) -> Examples:
    examples = read_examples(source, named)
    used = [name for name, count in examples.class_counts().items() if count]
    if len(used) < 2:
        found = f"only the class {listing(used)}" if used else "no labels"
        raise InputError(
            f"{examples.table.name}: the column {quoted(examples.columns.label)} has {found}, and training needs at "
            "least two classes. Add rows of another class, or name the right column with --label-column."
        )
    return examples


def read_held_out_examples(source: Any, training: Examples, split: str) -> Examples:
    """A validation or test file, in the training file's classes. It may hold any subset of them."""
    table = open_table(source, training.columns.header_names(), split)
    examples = _read(table, find_columns(table, training.columns.found_in(table)))
    if max(examples.labels) < 0:
        raise InputError(
            f"{table.name} has no labels in {quoted(examples.columns.label)}, so it cannot score a model."
        )
    return examples.with_classes(training.classes)


def text_records(table: Table, columns: Columns) -> Iterator[tuple[Record, list[str]]]:
    """Each record with its text and, if there is one, its pair."""
    indexes = [table.columns.index(name) for name in (columns.text, columns.text_pair) if name is not None]
    for place, cells in table.records():
        yield (place, cells), [_text(cells[index], table, place) for index in indexes]


def _text(cell: Any, table: Table, place: int) -> str:
    if isinstance(cell, list | dict | bytes):
        raise InputError(f"{table.where(place)}: the text is a {type(cell).__name__}. It must be a plain string.")
    text = as_text(cell)
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{table.where(place)}: the text holds half of a Unicode character. Remove it.") from error
    return text


def _read(table: Table, columns: Columns) -> Examples:
    label_at, id_at = (None if name is None else table.columns.index(name) for name in (columns.label, columns.id))
    assert label_at is not None
    places, texts, pairs, spellings, ids = [], [], [], [], []
    names: dict[tuple[type, Any], str] = {}
    for (place, cells), (text, *pair) in text_records(table, columns):
        label = cells[label_at]
        if isinstance(label, list | dict):
            raise InputError(f"{table.where(place)}: the label is {quoted(label)}, but a row can have only one class.")
        if (key := (type(label), label)) not in names:
            names[key] = as_name(label)
            if len(names[key]) > MAX_CLASS_NAME_LENGTH:
                raise _not_classes(table, columns, f"{table.unit} {place} has over {MAX_CLASS_NAME_LENGTH} characters")
            if len(names) > 4 * MAX_CLASSES:
                raise _too_many_classes(table, columns)
        places.append(place)
        texts.append(text)
        pairs.extend(pair)
        spellings.append(names[key])
        if id_at is not None:
            ids.append(as_name(cells[id_at]))

    classes = _classes(table, columns, spellings)
    class_ids = {name_key(name): index for index, name in enumerate(classes)}
    label_of = {spelling: class_ids.get(name_key(spelling), IGNORE_INDEX) for spelling in names.values()}
    labels = [label_of[spelling] for spelling in spellings]
    _warn_of_rows(table, [p for p, label in zip(places, labels, strict=True) if label < 0], "no label")
    _warn_of_rows(table, [p for p, text in zip(places, texts, strict=True) if not text.strip()], "no text")
    return Examples(table, columns, classes, places, texts, labels, pairs or None, ids or None)


def _classes(table: Table, columns: Columns, spellings: list[str]) -> list[str]:
    """The declared classes, else those in use, each under its most common spelling."""
    variants: dict[str, list[str]] = {}
    for spelling, _ in Counter(filter(None, spellings)).most_common():
        variants.setdefault(name_key(spelling), []).append(spelling)
    if len(variants) > MAX_CLASSES:
        raise _too_many_classes(table, columns)
    if merged := [" = ".join(names) for names in variants.values() if len(names) > 1]:
        warnings.warn(f"{table.name}: these spellings are read as one class: {listing(merged)}.", stacklevel=2)
    _warn_of_lookalikes(table, [names[0] for names in variants.values()])
    declared = [as_name(name) for name in table.declared.get(columns.label or "", ())]
    return declared or sorted_names(names[0] for names in variants.values())


def _warn_of_lookalikes(table: Table, classes: list[str]) -> None:
    """Labels from a language model often come with a full stop or in quotes. Only the user knows if that matters."""
    groups: dict[str, list[str]] = {}
    for name in classes:
        groups.setdefault(name_key(unicodedata.normalize("NFKC", name).strip(" .,;\"'`*")), []).append(name)
    if alike := [" and ".join(names) for key, names in groups.items() if key and len(names) > 1]:
        warnings.warn(
            f"{table.name}: these look alike, but are read as different classes: {listing(alike)}.", stacklevel=2
        )


def _warn_of_rows(table: Table, places: list[int], lack: str) -> None:
    if places:
        count = "1 row has" if len(places) == 1 else f"{len(places):,} rows have"
        warnings.warn(f"{table.name}: {count} {lack} ({table.unit} {listing(places, 5)}).", stacklevel=2)


def _not_classes(table: Table, columns: Columns, evidence: str) -> InputError:
    return InputError(
        f"{table.name}: the column {quoted(columns.label)} looks like ids or free text, not classes: {evidence}. "
        "Name the right one with --label-column."
    )


def _too_many_classes(table: Table, columns: Columns) -> InputError:
    return _not_classes(table, columns, f"it has more different values than the limit of {MAX_CLASSES:,} classes")


def _check_labels(examples: Examples) -> None:
    table, columns = examples.table, examples.columns
    used = {name: count for name, count in examples.class_counts().items() if count}
    labelled = sum(used.values())
    if name_key(columns.label) in map(name_key, used):
        row = examples.labels.index([name_key(name) for name in examples.classes].index(name_key(columns.label)))
        if name_key(examples.texts[row]) == name_key(columns.text):
            raise InputError(f"{table.where(examples.places[row])} repeats the header. Remove it.")
        if not expected_names(table.columns, Columns().header_names()):
            raise InputError(f"{table.name} seems to have no header. Add a first row such as: text,label")
    if (labelled >= 8 and len(used) == labelled) or (labelled >= 20 and len(used) > 0.6 * labelled):
        raise _not_classes(table, columns, f"{len(used):,} different values in {labelled:,} rows")


def _check_ids(examples: Examples) -> None:
    seen: set[str] = set()
    for place, row_id in zip(examples.places, examples.ids or (), strict=False):
        if not row_id or row_id in seen:
            problem = f"the id {quoted(row_id)} is used twice" if row_id else "the id is missing"
            raise InputError(f"{examples.table.where(place)}: {problem}. --id-column needs one id for each row.")
        seen.add(row_id)
