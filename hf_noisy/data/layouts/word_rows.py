"""A table with a word and its tag on each row."""

from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise
from typing import Any

from ...cells import as_list, as_text, name_key
from ...errors import InputError, quoted
from ..columns import may_be_guessed
from ..conll import GROUP_NAME, HOW_TO_TAG, TAG, TAG_OR_UNKNOWN
from ..table import Record, column_key
from ..votes.reading import for_held_out, matching_columns
from ..votes.tags import abstains, holds_tags
from .reading import Reading
from .workers import worker_column

_WORDS = ("word", "words", "token", "tokens", "form", "text")
_TAGS = ("tag", "tags", "ner_tag", "ner_tags", "ner", "label", "labels")

_Row = tuple[int, dict[str, Any]]


def read_word_rows(reading: Reading) -> Reading | None:
    if not reading.kind.has_tags or reading.table.layout.by_character or (found := _find_columns(reading)) is None:
        return None
    table, (word, tags) = reading.table, found
    row_id = table.find(reading.named.id) if reading.named.id else None
    who = (reading.source_column or worker_column(table)) if reading.labelled else None
    others = [name for name in table.columns if name not in (word, *tags, who)]
    if (keys := _sentence_keys(reading, others, row_id)) is None:
        if not reading.labelled:
            return None
        raise InputError(
            f"{table.name} has a word on each row, and nothing shows where a sentence ends. Add a column sentence_id, "
            "or an empty row after each sentence."
        )
    if who:
        workers = _filled_down(reading, who)
        lines = list(zip(keys, workers, strict=True))
        # A column that names one person for each sentence holds no votes.
        keys, who = (lines, who) if reading.source_column or len(set(lines)) > len(set(keys)) else (keys, None)
    kept = list(filter(None, (row_id, who)))

    def read() -> Iterator[Record]:
        seen, resumed = set(), []
        for key, group in groupby(zip(keys, reading.rows(), strict=True), lambda pair: pair[0]):
            rows = [row for _, row in group]
            place, first = rows[0]
            resumed += [place] * (key in seen)
            seen.add(key)
            words = [as_text(row[word]) for _, row in rows]
            yield place, [words, *(_tags(reading, rows, name) for name in tags), *map(first.get, kept)]
        table.warn(resumed, "the id of an earlier sentence", "A new one starts there. Were the rows sorted?")

    made = reading.remade([word, *tags, *kept], read, original=table, by_word=True)
    return made.settling(text=word, label=tags[0] if len(tags) == 1 else None)


def _find_columns(reading: Reading) -> tuple[str, list[str]] | None:
    """The column of the words and those of any tags or votes, if their cells hold one each."""
    table, named, sample = reading.table, reading.named, reading.sample
    tags, word = list[str](), table.find(named.text) if named.text else table.first_of(_WORDS)
    if reading.labelled:
        tags = _tag_columns(reading)
        cells = (cell for name in tags for cell in sample[name])
        # A type may have a space in it, but no further tag follows.
        if not tags or any(as_list(c) or any(map(TAG.fullmatch, as_text(c).split()[1:])) for c in cells):
            return None
        if word is None and not named.text:
            others = (name for name in sample if name not in tags)
            variety = {name: sum(map(_has_letters, set(map(as_text, sample[name])))) for name in others}
            word = max(variety, key=variety.__getitem__, default=None)
    if word is None or word in tags:
        return None
    sentences = sum(len(as_text(cell).split()) > 1 or as_list(cell) is not None for cell in sample[word])
    return None if sentences > len(sample[word]) / 2 else (word, tags)


def _tag_columns(reading: Reading) -> list[str]:
    table, named, config = reading.table, reading.named, reading.config
    config = for_held_out(reading.kind, table, named, config) if reading.training else config
    if voting := matching_columns(table, config.vote_columns, "--vote-columns", named):
        return voting
    tagged = [name for name, cells in reading.sample.items() if may_be_guessed(name) and holds_tags(cells)]
    guessed = table.first_of(_TAGS) or (tagged[0] if len(tagged) == 1 else None)
    return list(filter(None, [table.find(named.label) if named.label else guessed]))


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _sentence_keys(reading: Reading, columns: list[str], row_id: str | None) -> list[Any] | None:
    """For each row, a value that the words of its sentence share.

    It comes from the ids of sentences and documents, and from empty rows. Failing those, any column serves that
    counts each sentence's words, or keeps one value for each sentence. An id may stand on the first word alone.
    """
    table = reading.table
    named = [name for name in columns if name == row_id or GROUP_NAME.fullmatch(column_key(name))]
    parts = [_filled_down(reading, name) for name in named]
    if all(name != row_id and column_key(name).startswith("doc") for name in named):
        gaps = [place - line for line, (place, _) in enumerate(table.records())]
        parts += [gaps] * (gaps[0] != gaps[-1])
    if parts:
        return list(zip(*parts, strict=True))
    for cells in (_filled_down(reading, name) for name in columns if reading.labelled):
        runs = [cell for cell, _ in groupby(cells)]
        if 1 < len(runs) == len(set(runs)) <= len(cells) * 2 / 3:
            return cells
        if cells[0] in ("0", "1") and cells.count(cells[0]) > 1 and all(map(_counts_on, pairwise(cells))):
            return list(accumulate(int(cell == cells[0]) for cell in cells))
    return None


def _counts_on(pair: tuple[str, str]) -> bool:
    above, below = pair
    return above.isdecimal() and below in ("0", "1", str(int(above) + 1))


def _filled_down(reading: Reading, column: str) -> list[Any]:
    keys = (name_key(cell) for _, cell in reading.table.cells(column))
    return list(accumulate(keys, _or_above))


def _or_above(above: str, key: str) -> str:
    return above if key in ("", above) else key


def _tags(reading: Reading, rows: list[_Row], column: str) -> list[str] | None:
    if all(abstains(row[column]) for _, row in rows):
        return None
    for place, row in rows:
        if not TAG_OR_UNKNOWN.fullmatch((tag := as_text(row[column])).strip()):
            raise InputError(f"{reading.table.where(place)}: {quoted(tag)} is not a tag. {HOW_TO_TAG}")
    return [row[column] for _, row in rows]
