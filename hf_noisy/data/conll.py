"""CoNLL files: a word and its tag on each line, and an empty line after each sentence."""

import re
from collections.abc import Collection, Iterator
from itertools import groupby, islice
from pathlib import Path

from ..errors import InputError, quoted
from .delimited import open_text
from .table import HEADER_SEARCH, Record, Table, column_key, expected_names

TAG = re.compile(r"O|[BIESLU]-\S+", re.IGNORECASE)
_TAG_HEADERS = {"tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags"}
_DOCUMENT_MARKER = "-DOCSTART-"
# How many lines are looked at, to tell the format, and may stand above the first word.
_SAMPLE, _TITLE = 200, 5

Line = tuple[int, list[str]]


def _lines(path: Path) -> Iterator[Line]:
    """Each line's fields. A line with a tab is split there alone, so that a word may hold a space."""
    with open_text(path) as file:
        for number, text in enumerate(file, 1):
            fields = [field.strip() for field in text.strip().split("\t" if "\t" in text.strip() else None)]
            if not (text.startswith("#") and len(fields) > 1 and not _is_tagged(fields)):
                yield number, [] if fields[:1] == [_DOCUMENT_MARKER] else list(filter(None, fields))


def _is_tagged(fields: list[str]) -> bool:
    return len(fields) > 1 and TAG.fullmatch(fields[-1]) is not None


def looks_like_conll(path: Path, header_names: Collection[str], *, labelled: bool) -> bool:
    """Whether most lines end in a tag. Failing that, whether labels have no header, or lines a word each."""
    lines = [fields for _, fields in islice(_lines(path), _SAMPLE) if fields]
    if sum(map(_is_tagged, lines)) > len(lines) / 2:
        return True
    if labelled:
        return not any(expected_names(fields, header_names) for fields in lines[:HEADER_SEARCH])
    return all(len(fields) == 1 for fields in lines)


def open_conll(path: Path) -> Table:
    """The word is the first field, or the second after a running number, and the tag is the last."""
    sample = [line for line in islice(_lines(path), _SAMPLE) if line[1]]
    tagged = any(len(fields) > 1 for _, fields in sample)
    start = _first_word_line(sample) if tagged else 0
    numbered = all(len(fields) > 2 and fields[0].isdecimal() for number, fields in sample if number >= start)

    def read() -> Iterator[Record]:
        for filled, group in groupby((line for line in _lines(path) if line[0] >= start), lambda line: bool(line[1])):
            lines = list(group) if filled else []
            for number, fields in lines:
                if tagged and not _is_tagged(fields):
                    raise InputError(
                        f"{path}, line {number}: {quoted(' '.join(fields))} is not a word followed by a tag such as "
                        "O, B-PER or I-PER. Mend or remove the line."
                    )
            if lines:
                words, tags = ([fields[index] for _, fields in lines] for index in (int(numbered), -1))
                yield lines[0][0], [words, tags] if tagged else [words]

    return Table(str(path), ["tokens", "tags"] if tagged else ["tokens"], read, unit="line")


def _first_word_line(sample: list[Line]) -> int:
    """The number of the first line below a header or a title, which an empty line sets off."""
    above = [line for line in sample[:_TITLE] if not any(_is_tagged(f) for n, f in sample if n <= line[0])]
    if not above or len(above) == len(sample):
        return 0
    (number, fields), (following, _) = above[-1], sample[len(above)]
    is_title = following > number + 1 and _is_tagged(sample[len(above)][1])
    return following if is_title or column_key(fields[-1]) in _TAG_HEADERS else 0
