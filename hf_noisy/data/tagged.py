"""Sentences with a tag for each word."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ..cells import as_list, as_name, as_text
from ..constants import DISPUTED, IGNORE_INDEX, MAX_WORDS, NOT_CHECKED, RIGHT, WRONG
from ..errors import InputError, quoted
from ..maths.spans import OUTSIDE, UNKNOWN, Span, spans_of, tags_of
from .class_names import ClassNames, warn_of_doubtful_classes
from .columns import Columns
from .conll import HOW_TO_TAG, TAG, TAG_OR_UNKNOWN, looks_like_conll, open_conll
from .examples import Examples, Label, LabelCell
from .table import Table, column_key
from .text_files import suffix_of
from .webanno import looks_like_webanno, open_webanno

_TABLES = (".csv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx", ".xlsm")
_EITHER = (".tsv", ".tab", ".txt")
_SEVERAL_TAGS = re.compile(r"[\s|;,+/#&](?:[BIESLU]-\S|O$)")
_SPAN_END = re.compile(r"\] ?\((.+?)\)(?= |$)")


class TaggedSentences(Examples):
    """A text is the words joined by spaces, and a label the ids of their BIO tags, with −100 for an unknown one.

    People see a label as the sentence with its spans marked: `[Kojima Minoru](PER) played [guitar](?)`.
    """

    task = "token"
    has_tags = True
    usual_names = (("tokens", "words", "text", "sentence"), ("tags", "ner_tags", "labels", "label"))

    @classmethod
    def open(cls, source: Any, named: Columns, split: str | None, others: Iterable[str] = ()) -> Table:
        """A file of an unknown suffix is taken for CoNLL. One that may also be a table is told by its lines."""
        if isinstance(source, str | os.PathLike) and (path := Path(source).expanduser()).is_file():
            if (suffix := suffix_of(path)) not in _TABLES and looks_like_webanno(path):
                return open_webanno(path, named.label, labelled=bool(split))
            names = {column_key(name) for name in (*cls.usual_names[1], named.label)}
            if looks_like_conll(path, names, labelled=bool(split)) if suffix in _EITHER else suffix not in _TABLES:
                if "tags" not in (table := open_conll(path)).columns and split:
                    raise InputError(f"{path} has no tags. Put a space or a tab, and then a tag, after each word.")
                return table
        return super().open(source, named, split, others)

    @classmethod
    def find_columns(cls, table: Table, named: Columns, *, labelled: bool = True) -> Columns:
        if named.text_pair:
            raise InputError("The task token reads one sentence a row. Leave out --text-pair-column.")
        return super().find_columns(table, named, labelled=labelled)

    @classmethod
    def _text(cls, cell: Any, table: Table, place: int) -> str:
        """White space within a word becomes an underscore, so that the text splits into its words again."""
        words = ["_".join(Examples._text(word, table, place).split()) or "_" for word in _items(cell)]
        if len(words) > MAX_WORDS:
            raise InputError(
                f"{table.where(place)}: a sentence has more words than the limit of {MAX_WORDS:,}. Split it; in a "
                "CoNLL file, with empty lines."
            )
        return " ".join(words)

    @classmethod
    def _read_labels(cls, table: Table, columns: Columns, cells: Iterable[LabelCell]) -> tuple[list[str], list[Label]]:
        types, rows = ClassNames(table, columns), list[tuple[list[Span] | None, int, list[int]]]()
        for place, text, cell in cells:
            if spans := read_spans(cell, length := len(text.split()), table, place):
                spans = [
                    span if span.type == UNKNOWN else span._replace(type=types.add(span.type, place)) for span in spans
                ]
            rows.append((spans, length, _begun_unseen(cell, spans or [])))
        classes, ids = settle_tags(types)

        def label(spans: list[Span] | None, length: int, begun: list[int]) -> Label:
            if spans is None:
                return IGNORE_INDEX
            tags = [0] * length
            for start, end, kind in spans:
                tags[start:end] = [ids[kind], *[ids[kind] + 1] * (end - start - 1)]
            for start in begun:
                tags[start] += 1
            return tuple(tags)

        return classes, [label(*row) for row in rows]

    def _is_a_label(self, cell: str) -> bool:
        return all(TAG.fullmatch(as_text(item)) for item in _items(cell))

    def warn_of_classes(self) -> None:
        spans = {tag[2:]: count for tag, count in self.class_counts().items() if tag.startswith("B-")}
        warn_of_doubtful_classes(self.table, str(self.columns.label), spans, "span")

    def model_columns(self) -> dict[str, list[Any]]:
        return {"tokens": [text.split() for text in self.texts]}

    @classmethod
    def as_cell(cls, label: Label, classes: Sequence[str]) -> list[str]:
        return [UNKNOWN if tag < 0 else classes[tag] for tag in label]

    def _spans(self, label: Label) -> list[Span]:
        return spans_of(self.as_cell(label, self.classes))

    def _show(self, row: int, label: Label) -> str:
        """Where the sentence's own brackets would be taken for marks, the tags are listed instead."""
        words, spans = self.texts[row].split(), self._spans(label)
        for start, end, kind in spans:
            words[start] = f"[{words[start]}"
            words[end - 1] += f"]({kind})"
        marked = " ".join(words)
        if "[" in self.texts[row] or "]" in self.texts[row] or any(")" in span.type for span in spans):
            with suppress(ValueError):
                if self.parse(row, marked, self.classes.index) == label:
                    return marked
            return json.dumps(self.as_cell(label, self.classes), ensure_ascii=False)
        return marked

    def parse(self, row: int, cell: str, class_id: Callable[[str], int]) -> Label:
        """The sentence with its spans marked, or a tag for each of its words."""
        words, items = [as_name(word) for word in self.texts[row].split()], _items(cell)
        if list(map(as_name, items)) not in ([], words) and all(TAG_OR_UNKNOWN.fullmatch(as_text(i)) for i in items):
            spans = _checked_spans(items, len(words))
        else:
            spans = _marked_spans(as_name(cell), words)
        return tuple(IGNORE_INDEX if tag[2:] == UNKNOWN else class_id(tag) for tag in tags_of(spans, len(words)))

    def claims(self, label: Label) -> set[tuple[str, object]]:
        spans = [] if label == IGNORE_INDEX else self._spans(label)
        return {(span.type, span[:2]) for span in spans if span.type != UNKNOWN}

    def marks_for(self, row: int, mark: int, correction: Label) -> list[int] | None:
        given = self.labels[row]
        if given == IGNORE_INDEX:
            return None
        if correction == IGNORE_INDEX:
            return [DISPUTED if mark == WRONG else mark] * len(given)
        pairs = zip(given, correction, strict=True)
        return [NOT_CHECKED if min(old, new) < 0 else RIGHT if old == new else WRONG for old, new in pairs]

    def suspect_parts(self, row: int, suggested: Label, p_wrong: Sequence[float]) -> dict[str, Any]:
        """The most suspect word, widened to the given and the suggested span that it is in."""
        words, worst = self.texts[row].split(), int(np.nanargmax(p_wrong))
        given, other = (
            next(
                (span for span in self._spans(label) if span.start <= worst < span.end),
                Span(worst, worst + 1, OUTSIDE),
            )
            for label in (self.labels[row], suggested)
        )
        start, end = min(given.start, other.start), max(given.end, other.end)
        span = " ".join(words[start:end])
        return {
            "suspect": " ".join([*words[:start], f"«{span}»", *words[end:]]),
            "suspect_span": span,
            "span_label": given.type,
            "span_suggestion": other.type,
        }

    def confusions(self, suggested: Sequence[Label]) -> tuple[list[int], list[int]]:
        pairs = [pair for row in self.labelled_rows for pair in zip(self.labels[row], suggested[row], strict=True)]
        return [old for old, _ in pairs if old >= 0], [new for old, new in pairs if old >= 0]


def read_spans(cell: Any, words: int, table: Table, place: int) -> list[Span] | None:
    """The spans in a cell of tags, or `None` if it tags no word. An unknown word is a span of the type `?`."""
    try:
        spans = _checked_spans(items, words) if (items := _items(cell)) else None
    except InputError as error:
        raise InputError(f"{table.where(place)}: {error}") from None
    return None if spans and sum(span.type == UNKNOWN for span in spans) == words else spans


def _begun_unseen(cell: Any, spans: list[Span]) -> list[int]:
    """The words that go on with a span which began on an unknown word, and so keep their `I-`."""
    starts = [b.start for a, b in pairwise(spans) if a.end == b.start and a.type == UNKNOWN != b.type]
    tags = _items(cell) if starts else []
    return [start for start in starts if as_text(tags[start]).strip()[0].upper() in "IEL"]


def settle_tags(types: ClassNames) -> tuple[list[str], dict[str, int]]:
    """All tags, and the id of each spelling's `B-` tag. That of its `I-` tag is the next."""
    names, ids = types.settle(declared=False)
    classes = [OUTSIDE, *(f"{prefix}-{name}" for name in names for prefix in "BI")]
    return classes, {UNKNOWN: IGNORE_INDEX} | {spelling: 2 * index + 1 for spelling, index in ids.items()}


def _items(cell: Any) -> list[Any]:
    listed = as_list(cell)
    return as_text(cell).split() if listed is None else listed


@lru_cache(maxsize=4096)
def _checked_tag(text: str) -> str:
    """A null in a list of tags is unknown, and so is the −100 of Transformers."""
    if (tag := text.strip()) in ("", str(IGNORE_INDEX)) or UNKNOWN in (tag, tag[2:]):
        return UNKNOWN
    if not TAG.fullmatch(tag):
        raise InputError(f"{quoted(tag)} is not a tag. {HOW_TO_TAG}")
    if _SEVERAL_TAGS.search(tag):
        raise InputError(f"{quoted(tag)} is several tags on one word. Nested spans cannot be learned: keep one.")
    return tag


def _checked_spans(items: list[Any], words: int) -> list[Span]:
    """As `spans_of`, whatever the letter case. A type keeps the spelling that it has on the span's first word."""
    tags = [item if item == OUTSIDE else _checked_tag(as_text(item)) for item in items]
    if len(tags) != words:
        raise InputError(f"there are {len(tags)} tags for {words} words. Give each word one tag.")
    spans = spans_of(map(str.upper, tags)) if tags.count(OUTSIDE) < words else []
    return [Span(start, end, tags[start][2:] or UNKNOWN) for start, end, _ in spans]


def _marked_spans(markup: str, words: Sequence[str]) -> list[Span]:
    """The words are known, so a bracket among them is never taken for a mark."""
    spans, start, at = [], None, 0
    for index, word in enumerate(words):
        if start is None and markup.startswith(f"[{word}", at):
            start, at = index, at + 1
        if not markup.startswith(word, at):
            break
        at += len(word)
        if start is not None and (end := _SPAN_END.match(markup, at)):
            spans.append(Span(start, index + 1, end[1].strip()))
            start, at = None, end.end()
        at += 1
    else:
        if start is None and at > len(markup):
            return spans
    near = quoted(markup[max(at - 15, 0) :], 30)
    raise InputError(
        f"cannot read the label near {near}. Keep the sentence's words, and mark a span as [New York](LOC)."
    )
