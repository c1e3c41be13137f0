"""Reading the examples of any task."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..cells import as_list
from ..constants import MAX_ROWS
from ..errors import InputError, quoted
from .columns import Columns
from .config import TableConfig
from .examples import Examples
from .layouts import Reading, laid_out, other_task
from .layouts.offsets import with_words
from .layouts.own_export import BEST_LABEL, dropped_places
from .one_class import ClassifiedTexts
from .size import surely_exceeds
from .table import Record, Table, column_key, is_blank
from .votes.descriptions import read_classes, with_descriptions
from .votes.reading import read_votes
from .votes.tags import read_tag_votes

# Gives the examples their classes' present names.
Rename = Callable[[Examples], Examples]


def _unchanged(examples: Examples) -> Examples:
    return examples


def read_examples(
    source: Any, kind: type[Examples] = ClassifiedTexts, config: TableConfig | None = None, rename: Rename = _unchanged
) -> Examples:
    config = config or TableConfig()
    _check_size(source)
    # Rules may be the only labels.
    table = kind.open(source, config.columns, None if config.rules else "train", config.header_names())
    table = replace(_kept(table), classes=() if config.classes is None else list(read_classes(config.classes)))
    examples = _read(Reading(kind, table, config.columns, config))
    examples = with_descriptions(rename(replace(examples, config=config)), config.classes)
    examples.check()
    examples.warn_of_classes()
    return examples


def read_training_examples(
    source: Any, kind: type[Examples] = ClassifiedTexts, config: TableConfig | None = None, rename: Rename = _unchanged
) -> Examples:
    examples = read_examples(source, kind, config, rename)
    examples.check_trainable()
    return examples


def read_held_out_examples(source: Any, training: Examples, split: str, rename: Rename = _unchanged) -> Examples:
    """A validation or test file, in the training file's classes. It may hold any subset of them."""
    _check_size(source)
    config = training.config
    table = _kept(training.open(source, training.columns, split, config.header_names()))
    table = replace(table, classes=training.classes)
    named = replace(config.columns.found_in(table), text_pair=training.columns.text_pair)
    examples = _read(Reading(type(training), table, named, config, training=training.columns))
    replace(examples, config=config).check_header()
    examples = rename(examples)
    if not examples.labelled_count:
        raise InputError(
            f"{table.name} has no labels in {quoted(examples.columns.label)}, so it cannot score a model."
        )
    return examples.with_classes(training.classes)


def find_texts(
    kind: type[Examples], source: Any, named: Columns, hint: Columns | None = None, *, by_character: bool = False
) -> tuple[Table, Columns]:
    """A table that needs no labels, and its columns. Those in `hint` are used where the table has them.

    With `by_character`, plain texts are split into words as those with character offsets are.
    """
    hint = hint or Columns()
    table = kind.open(source, Columns(named.text or hint.text, named.text_pair or hint.text_pair), None)
    reading = Reading(kind, table, named, TableConfig(), labelled=False)
    reading = laid_out(reading.naming(text=hint.text and table.find(hint.text)))
    reading = reading.naming(text=hint.found_in(reading.table).text)
    reading = reading.naming(text_pair=hint.text_pair and reading.table.find(hint.text_pair))
    columns = reading.guess(labelled=False)
    kind.warn_of_header(table, columns, reading.named)
    is_plain = all(as_list(cell) is None for cell in reading.sample[str(columns.text)])
    return (with_words(reading.naming(text=columns.text)) if by_character and is_plain else reading).table, columns


def _check_size(source: Any) -> None:
    if surely_exceeds(source, MAX_ROWS):
        raise _too_many_rows(str(source) if isinstance(source, str | os.PathLike) else "The data")


def _too_many_rows(name: str) -> InputError:
    return InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows. Split it, and take one part at a time.")


def _kept(table: Table) -> Table:
    """The whole table in memory. Files that were joined end to end repeat their header."""
    header, names = {column_key(name) for name in table.columns if name}, set(map(str.casefold, table.columns))

    def read() -> Iterator[Record]:
        for row, (place, cells) in enumerate(table.read()):
            if row == MAX_ROWS:
                raise _too_many_rows(table.name)
            may_be = len(header) > 1 and isinstance(cells[1], str) and cells[1].strip().casefold() in names
            if may_be and _repeats(cells, header):
                raise InputError(f"{table.where(place)} repeats the header. Remove it.")
            yield place, cells

    return replace(table, read=read).kept()


def _repeats(cells: Sequence[Any], header: set[str]) -> bool:
    keys = {column_key(str(cell).lstrip("\ufeff")) for cell in cells if not is_blank(cell)}
    return len(keys) > 1 and keys <= header


def _read(reading: Reading) -> Examples:
    """A held-out table is read by the training file's columns where it has them."""
    dropped, reading = dropped_places(reading), laid_out(reading)
    if training := reading.training:
        found = training.found_in(reading.table)
        reading = reading.naming(text=found.text, label=found.label)
    kind, table, named = reading.kind, reading.table, reading.named
    try:
        read = read_tag_votes if kind.has_tags else read_votes
        voted = read(kind, table, named, reading.config, held_out=training is not None)
        examples = voted or kind.read(table, kind.find_columns(table, named), reading.config.no_label_keys())
    except InputError as error:
        if advice := other_task(reading):
            raise InputError(f"{error} {advice}") from None
        raise
    if dropped and column_key(examples.columns.label) == BEST_LABEL:
        return replace(examples, dropped=[place in dropped for place in examples.places])
    return examples
