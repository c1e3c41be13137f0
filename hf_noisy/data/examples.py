"""Texts and their labels, and what each task must say about its kind of label."""

import hashlib
import json
import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from ..cells import as_name, as_text, is_error, name_key
from ..constants import IGNORE_INDEX
from ..errors import InputError, did_you_mean, listing, quoted
from .class_names import warn_of_doubtful_classes
from .columns import Columns, find_columns
from .config import TableConfig
from .llm_columns import read_answers
from .reading import open_table, open_texts
from .table import Record, Table, expected_names

if TYPE_CHECKING:
    from .votes.ballots import Ballots

# A class id, a tuple of tag ids, a frozenset of class ids, or a text. In every task, −100 is a missing label.
Label = Any
# A row's place, its text and its label's cell.
LabelCell = tuple[int, str, Any]
_MISSING = object()


@dataclass(frozen=True)
class Examples(ABC):
    """A table's data rows, in order. The ids in `labels` index `classes`.

    Attributes:
        table: a record for each row, as it was first read.
        votes: what each source said, if there are several. `labels` is then their majority.
        descriptions: what the classes mean, by name.
        listed: all the classes that `--classes` permits, with or without rows.
        dropped: which rows are to be left out of training: those of a class that was dropped.
        config: how the table was read, so that validation and test files can be read alike.
    """

    task: ClassVar[str]
    # The names that the task's text and label columns usually have, the likeliest first.
    usual_names: ClassVar[tuple[Sequence[str], Sequence[str]]] = ((), ())
    takes_votes: ClassVar[bool] = False
    has_sets: ClassVar[bool] = False
    has_tags: ClassVar[bool] = False
    # Whether a text has only one right label, so that an answer settles every copy of the text.
    has_one_truth: ClassVar[bool] = True

    table: Table
    columns: Columns
    classes: list[str]
    places: list[int]
    texts: list[str]
    labels: list[Label]
    pairs: list[str] | None = None
    ids: list[str] | None = None
    votes: "Ballots | None" = None
    descriptions: dict[str, str] | None = None
    listed: list[str] | None = None
    dropped: list[bool] | None = None
    config: TableConfig = field(default_factory=TableConfig)

    # Reading

    @classmethod
    def open(cls, source: Any, named: Columns, split: str | None, others: Iterable[str] = ()) -> Table:
        """A `split` of labelled data or, without one, data that needs no labels. `others` are more named columns."""
        expected, names = cls.header_names(), [name for name in (*vars(named).values(), *others) if name]
        return open_table(source, expected, split, names) if split else open_texts(source, expected, names)

    @classmethod
    def header_names(cls) -> set[str]:
        return Columns().header_names().union(*cls.usual_names)

    @classmethod
    def find_columns(cls, table: Table, named: Columns, *, labelled: bool = True) -> Columns:
        taken = {table.find(name) for name in vars(named).values() if name}
        text, label = (
            next((c for c in map(table.find, names) if c and c not in taken), None) for names in cls.usual_names
        )
        usual = replace(named, text=named.text or text, label=named.label or (label if labelled else None))
        return find_columns(table, usual, labelled=labelled)

    @classmethod
    def text_records(cls, table: Table, columns: Columns) -> Iterator[tuple[Record, list[str]]]:
        """Each record with its text and, if there is one, its pair."""
        indexes = [table.columns.index(name) for name in (columns.text, columns.text_pair) if name is not None]
        for place, cells in table.records():
            yield (place, cells), [cls._text(cells[index], table, place) for index in indexes]

    @classmethod
    def _text(cls, cell: Any, table: Table, place: int) -> str:
        if isinstance(cell, list | dict | bytes):
            fix = "It must be a plain string" + (
                ", or for tagged words add --task token." if isinstance(cell, list) else "."
            )
            raise InputError(f"{table.where(place)}: the text is a {type(cell).__name__}. {fix}")
        text = as_text(cell)
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"{table.where(place)}: the text holds half of a Unicode character. Remove it."
            ) from error
        return text

    @classmethod
    def read(cls, table: Table, columns: Columns, no_label: Collection[str] = ()) -> Self:
        """A cell whose `name_key` is in `no_label`, or that shows a spreadsheet's error, is a missing label.

        Classes are read through the words that an LLM has put around them.
        """
        label_at, id_at = (None if name is None else table.columns.index(name) for name in (columns.label, columns.id))
        assert label_at is not None
        places, texts, pairs, ids, cells, errors = [], [], [], [], [], []
        none_is_missing, spellings = columns.label == table.layout.labels, dict[str, str]()
        for (place, row), (text, *pair) in cls.text_records(table, columns):
            places.append(place)
            texts.append(text)
            pairs.extend(pair)
            if id_at is not None:
                ids.append(as_name(row[id_at]))
            cell = spellings.setdefault(row[label_at], row[label_at]) if type(row[label_at]) is str else row[label_at]
            if (failed := is_error(cell)) or is_error(text):
                errors.append(place)
            missing = failed or (cell is None and none_is_missing) or (no_label and name_key(cell) in no_label)
            cells.append(_MISSING if missing else cell)
        may_be_said = cls.takes_votes and not table.declared.get(str(columns.label))
        if may_be_said and (said := read_answers(table, cells, several=cls.has_sets)):
            said = {
                cell: _MISSING if label is None or name_key(label) in no_label else label
                for cell, label in said.items()
            }
            cells = [said.get(cell, cell) if isinstance(cell, str) else cell for cell in cells]

        labelled = (row for row in zip(places, texts, cells, strict=True) if row[2] is not _MISSING)
        classes, found = cls._read_labels(table, columns, labelled)
        following = iter(found)
        labels = [IGNORE_INDEX if cell is _MISSING else next(following) for cell in cells]
        table.warn(errors, "a spreadsheet's error, such as #N/A", "Mend the formula. Such a label counts as missing.")
        table.warn([p for p, label in zip(places, labels, strict=True) if label == IGNORE_INDEX], "no label")
        table.warn([p for p, text in zip(places, texts, strict=True) if not text.strip()], "no text")
        return cls(table, columns, classes, places, texts, labels, pairs or None, ids or None)

    @classmethod
    @abstractmethod
    def _read_labels(cls, table: Table, columns: Columns, cells: Iterable[LabelCell]) -> tuple[list[str], list[Label]]:
        """The classes, and each row's label."""

    def check(self) -> None:
        """Refuse what cannot be the data that the user meant."""
        self.check_header()
        seen: set[str] = set()
        for place, row_id in zip(self.places, self.ids or (), strict=False):
            if not row_id or row_id in seen:
                problem = f"the id {quoted(row_id)} is used twice" if row_id else "the id is missing"
                raise InputError(f"{self.table.where(place)}: {problem}. --id-column needs one id for each row.")
            seen.add(row_id)

    def check_header(self) -> None:
        if not expected_names(self.table.columns, self.header_names()) and self._is_a_label(str(self.columns.label)):
            raise InputError(f"{self.table.name} seems to have no header. Add a first row such as: text,label")
        self.warn_of_header(self.table, self.columns, self.config.columns)

    @classmethod
    def warn_of_header(cls, table: Table, columns: Columns, named: Columns) -> None:
        """Where no column has a known name, a text column with a long one may be named after the first text."""
        if (
            not expected_names(table.columns, cls.header_names())
            and not named.text
            and len(str(columns.text).split()) > 2
        ):
            warnings.warn(
                f"{table.name}: {quoted(columns.text)} is read as the name of a column. If it is a text, add a header "
                "above it, such as: text,label",
                stacklevel=2,
            )

    def _is_a_label(self, cell: str) -> bool:
        """Whether the cell could be one of this table's labels."""
        return name_key(cell) in map(name_key, self.classes)

    def warn_of_classes(self) -> None:
        warn_of_doubtful_classes(self.table, str(self.columns.label), self.class_counts())

    def check_trainable(self) -> None:
        used = [name for name, count in self.class_counts().items() if count]
        if len(used) < 2:
            found = f"only the class {listing(used)}" if used else "no labels"
            raise InputError(
                f"{self.table.name}: the column {quoted(self.columns.label)} has {found}, and training needs at "
                "least two classes. Add rows of another class, or name the right column with --label-column."
            )

    # The rows

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def text_columns(self) -> list[list[str]]:
        return [self.texts, self.pairs] if self.pairs else [self.texts]

    def model_columns(self) -> dict[str, list[Any]]:
        """The texts as a trainer takes them."""
        return dict(zip(("text", "text_pair"), self.text_columns, strict=False))

    @property
    def labelled_rows(self) -> list[int]:
        return [row for row, label in enumerate(self.labels) if label != IGNORE_INDEX]

    @property
    def labelled_count(self) -> int:
        return len(self) - self.labels.count(IGNORE_INDEX)

    @cached_property
    def first_copy(self) -> np.ndarray:
        """For each row, the first row with the identical text and pair. An empty text is no copy of another."""
        first: dict[object, int] = {}
        keys = zip(self.texts, self.pairs, strict=True) if self.pairs else self.texts
        return np.fromiter(
            (first.setdefault(key, row) if key else row for row, key in enumerate(keys)), int, len(self)
        )

    def class_counts(self) -> dict[str, int]:
        counts = Counter[int]()
        for label, rows in Counter(self.labels).items():
            for index in class_ids(label):
                counts[index] += rows
        return {name: counts[index] for index, name in enumerate(self.classes)}

    def select(self, rows: Sequence[int]) -> Self:
        names = ("places", "texts", "labels", "pairs", "ids", "dropped")
        per_row = {name: getattr(self, name) for name in names}
        chosen: dict[str, Any] = {name: values and [values[row] for row in rows] for name, values in per_row.items()}
        return replace(self, **chosen, votes=self.votes and self.votes.take(rows))

    def with_classes(self, classes: Sequence[str]) -> Self:
        """The same rows, with their labels matched by name to the training file's `classes`."""
        ids = {name_key(name): index for index, name in enumerate(classes)}
        new_ids = [ids.get(name_key(name), IGNORE_INDEX) for name in self.classes]
        for place, label in zip(self.places, self.labels, strict=True):
            for name in (self.classes[index] for index in class_ids(label) if new_ids[index] < 0):
                raise InputError(
                    f"{self.table.where(place)}: the class {quoted(name)} is not in the training file, which has "
                    f"{listing(classes)}.{did_you_mean(name, classes)} Correct the label, or remove the row."
                )
        labels = [renumbered(label, new_ids) for label in self.labels]
        votes = self.votes and self.votes.renumbered(new_ids, len(classes))
        return replace(self, classes=list(classes), labels=labels, votes=votes)

    def fingerprint(self) -> str:
        votes = [] if self.votes is None else [self.votes.fingerprint()]
        return digest([self.texts, self.pairs, self.labels, self.classes, *votes])

    # A label in other forms

    def label_name(self, row: int) -> str | None:
        return self.show(row, self.labels[row])

    def show(self, row: int, label: Label) -> str | None:
        """A label for that row, as `labels.csv` and review sheets have it."""
        return None if label == IGNORE_INDEX else self._show(row, label)

    def _show(self, row: int, label: Label) -> str:
        return self.as_cell(label, self.classes)

    @abstractmethod
    def parse(self, row: int, cell: str, class_id: Callable[[str], int]) -> Label:
        """What `show` wrote, or a reviewer."""

    @classmethod
    @abstractmethod
    def as_cell(cls, label: Label, classes: Sequence[str]) -> Any:
        """A label as the user's own table would have it: a name or text, or a list of names."""

    def claims(self, label: Label) -> set[tuple[str, object]]:
        """The classes that a label names, each with its place in the row if it has one."""
        return {(self.classes[index], None) for index in class_ids(label)}

    def marks_for(self, row: int, mark: int, correction: Label) -> Any:
        """A reviewer's answer as a trainer's `is_correct`."""
        return mark

    def suspect_parts(self, row: int, suggested: Label, p_wrong: Sequence[float]) -> dict[str, Any]:
        """Columns for `labels.csv` that say which part of a label is in doubt, given each part's `p_wrong`."""
        return {}

    def confusions(self, suggested: Sequence[Label]) -> tuple[list[int], list[int]]:
        """Given classes, and those that are suggested in their place."""
        return [], []


def class_ids(label: Label) -> Iterable[int]:
    if isinstance(label, int):
        return () if label == IGNORE_INDEX else (label,)
    return () if isinstance(label, str) else [index for index in label if index != IGNORE_INDEX]


def renumbered(label: Label, new_ids: Sequence[int]) -> Label:
    """A set loses the classes whose new id is −100."""
    if label == IGNORE_INDEX or isinstance(label, str):
        return label
    if isinstance(label, int):
        return new_ids[label]
    if isinstance(label, tuple):
        return tuple(tag if tag == IGNORE_INDEX else new_ids[tag] for tag in label)
    return type(label)(new_ids[index] for index in label if new_ids[index] != IGNORE_INDEX)


def digest(content: object) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=_plain).encode()).hexdigest()[:24]


def _plain(value: object) -> object:
    return sorted(value) if isinstance(value, frozenset) else str(value)
