"""CoNLL files: a word and its tag on each line, and an empty line after each sentence."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, quoted
from .table import HEADER_SEARCH, Layout, Record, Table, column_key, expected_names
from .text_files import first_lines, read_lines

TAG = re.compile(r"O|[BIESLU]-\S.*", re.IGNORECASE)
TAG_OR_UNKNOWN = re.compile(rf"{TAG.pattern}|\?", re.IGNORECASE)
HOW_TO_TAG = "Write O, or B- or I- and a type, as in B-PER, or ? if it is unknown."
# The name of a column that says which sentence or document a word belongs to.
GROUP_NAME = re.compile(r"(sent|sentence|seq|sequence|doc|document)_?(#|id|idx|index|no\.?|nr|num|number)?")
_TAG_HEADERS = {"tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags"}
_DOCUMENT_MARKER = "-DOCSTART-"
_PROPERTY = re.compile(r"# ?[\w. ]+ = ")
# CoNLL-2003 has a column of phrases before its entities.
_PHRASE = re.compile(r"[BI]-(\w*P|PRT|SBAR|INTJ|LST|[NVP]C)")
# How many lines are looked at, to tell the format, and may stand above the first word.
_SAMPLE, _TITLE = 200, 5


class _Fields(NamedTuple):
    """A line's number and its fields, of which the last is the tag."""

    number: int
    fields: list[str]


def _split(lines: Iterable[str], tag_at: int | None = None) -> Iterator[_Fields]:
    """A line with a tab is split there alone. Otherwise, plain words after a B- or I- tag are part of its type.

    A tag that is the field `tag_at` is moved to the end.
    """
    for number, text in enumerate(lines, 1):
        tabbed = "\t" in text.strip()
        fields = list(filter(None, map(str.strip, text.split("\t" if tabbed else None))))
        if tag_at is not None:
            is_word = len(fields) > tag_at and fields[0] != _DOCUMENT_MARKER
            if is_word and (not text.startswith("#") or TAG.fullmatch(fields[tag_at])):
                fields.append(fields.pop(tag_at))
        elif not tabbed and not _is_tagged(fields):
            at = next((i for i in range(1, len(fields)) if len(fields[i]) > 1 and TAG.fullmatch(fields[i])), 0)
            if at and all(word[0].isalpha() or word in "&/" for word in fields[at + 1 :]):
                fields[at:] = [" ".join(fields[at:])]
        if not (text.startswith("#") and len(fields) > 1 and (not _is_tagged(fields) or _PROPERTY.match(text))):
            yield _Fields(number, [] if fields[:1] == [_DOCUMENT_MARKER] else fields)


def _sample(path: Path, tag_at: int | None = None) -> list[_Fields]:
    return [line for line in _split(first_lines(path, _SAMPLE), tag_at) if line.fields]


def _inner_tags(path: Path) -> int | None:
    """The field that holds the tags, if others follow it, such as a score or the word."""
    lines = [line.split("\t" if "\t" in line.strip() else None) for line in first_lines(path, _SAMPLE)]
    rows = [[field.strip() for field in line if field.strip()] for line in lines]
    rows = [fields for fields in rows if len(fields) > 1 and not fields[0].startswith("#")]
    followed = Counter(at for fields in rows for at, field in enumerate(fields[:-1]) if TAG.fullmatch(field))
    # Words after `B-` may be part of a type, but nothing after `O` is.
    outside = {at for fields in rows for at, field in enumerate(fields[:-1]) if field == "O"}
    phrases = {at for fields in rows for at, field in enumerate(fields) if _PHRASE.fullmatch(field)}
    found = [at for at in sorted(outside) if followed[at] > len(rows) / 2]
    if not found or sum(map(_is_tagged, rows)) > len(rows) / 2:
        return None
    return ([at for at in found if at not in phrases] or found)[-1]


def _is_tagged(fields: list[str]) -> bool:
    return len(fields) > 1 and TAG_OR_UNKNOWN.fullmatch(fields[-1]) is not None


def looks_like_conll(path: Path, header_names: Collection[str], *, labelled: bool) -> bool:
    """Whether most lines end in a tag. Failing that, whether labels have no header, or lines a word each."""
    for header in (list(map(column_key, line.split("\t"))) for line in first_lines(path, _TITLE)):
        if len(header) > 2 and _TAG_HEADERS.intersection(header) and any(map(GROUP_NAME.fullmatch, header)):
            return False
    lines = [line.fields for line in _sample(path)]
    last = [fields[-1] for fields in lines if _is_tagged(fields) and not _holds_tags(fields[-1])]
    # Questions end in a question mark too.
    if len(last) > len(lines) / 2 and any(map(TAG.fullmatch, last)):
        return True
    if labelled:
        return not any(expected_names(fields, header_names) for fields in lines[:HEADER_SEARCH])
    has_header = any(expected_names(fields, header_names) for fields in lines[:1])
    return all(len(fields) == 1 for fields in lines) or (not has_header and _inner_tags(path) is not None)


def _holds_tags(field: str) -> bool:
    """Whether a field is a whole sentence's tags, and not one whose type has a space."""
    return any(map(TAG.fullmatch, field.split()[1:]))


def open_conll(path: Path) -> Table:
    """The word is the first field that is no id, and the tag is the last that holds tags."""
    sample = _sample(path, tag_at := _inner_tags(path))
    tagged = any(len(line.fields) > 1 for line in sample)
    start = _first_word_line(sample) if tagged else 0
    sample = [line for line in sample if line.number >= start]
    widths = Counter(len(line.fields) for line in sample)
    width = min((width for width, count in widths.items() if 3 * count >= max(widths.values())), default=1)
    columns = list(zip(*(line.fields for line in sample), strict=False))[:-1]
    first = next((at for at, cells in enumerate(columns) if not (_stays(cells) or all(map(str.isdecimal, cells)))), 0)
    by_id = first > 0 and _stays(columns[0])
    _warn_of_other_tags(path, [line for line in sample if len(line.fields) == width], first + 1)

    def word(number: int, fields: list[str]) -> str:
        """Fields beyond the usual number are parts of the word."""
        parts = fields[first : first + 1 + max(len(fields) - width, 0)]
        if tagged and (not _is_tagged(fields) or any(map(TAG.fullmatch, parts[1:]))):
            raise InputError(
                f"{path}, line {number}: {quoted(' '.join(fields))} is not a word followed by a tag such as "
                "O, B-PER or I-PER. Give the word one tag, or remove the line."
            )
        return " ".join(parts)

    def read() -> Iterator[Record]:
        body, uneven = (line for line in _split(read_lines(path), tag_at) if line.number >= start), list[int]()
        for filled, group in groupby(body, lambda line: line.fields[:1] if by_id else bool(line.fields)):
            if filled and (lines := list(group)):
                words, tags = [word(*line) for line in lines], [line.fields[-1] for line in lines]
                uneven += [line.number for line in lines if len(line.fields) != width > 2]
                yield lines[0].number, [words, tags] if tagged else [words]
        table.warn(
            uneven, "an unusual number of fields", "Check how its word is read. Tabs between fields are safest."
        )

    table = Table(str(path), ["tokens", "tags"] if tagged else ["tokens"], read, "line", layout=Layout(("CoNLL",)))
    return table


def _stays(cells: Sequence[str]) -> bool:
    """Whether most of a column's cells repeat the one above, as a sentence's id does."""
    return sum(above == below for above, below in pairwise(cells)) > len(cells) / 2


def _warn_of_other_tags(path: Path, sample: list[_Fields], first: int) -> None:
    for number, fields in sample:
        if any(len(field) > 1 and TAG.fullmatch(field) and not _PHRASE.fullmatch(field) for field in fields[first:-1]):
            warnings.warn(
                f"{path}, line {number} has several columns of tags, and only the last is read. To train on another, "
                "remove those after it.",
                stacklevel=2,
            )
            return


def _first_word_line(sample: list[_Fields]) -> int:
    """The number of the first line below a header or a title, which an empty line sets off."""
    above = [line for line in sample[:_TITLE] if not any(_is_tagged(f) for n, f in sample if n <= line.number)]
    if not above or len(above) == len(sample):
        return 0
    (number, fields), following = above[-1], sample[len(above)]
    is_title = following.number > number + 1 and _is_tagged(following.fields)
    return following.number if is_title or column_key(fields[-1]) in _TAG_HEADERS else 0
