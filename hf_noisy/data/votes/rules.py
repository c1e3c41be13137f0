"""Keywords and regular expressions that vote on texts."""

import math
import time
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import regex

from ...cells import as_name, as_text, name_key
from ...errors import InputError, listing, quoted
from ..reading import open_table
from ..table import Table, is_blank
from .box import BallotBox

# The processor time that a pattern may use: so much at once, and more with each text and each character.
_SECONDS, _SECONDS_PER_TEXT, _SECONDS_PER_CHARACTER = 2.0, 1e-3, 1e-5
# Compiling writes out counted repeats, and has no timeout.
_MAX_REPEATS = 1_000_000
# In scripts without spaces any character may start a word, so each is a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_TOKEN = regex.compile(rf"[^\W{_UNSPACED}]+|\S\p{{M}}*")
# A capital letter or the class of them, but no escape such as \S and no syntax such as (?P<name>.
_CAPITAL = regex.compile(r"\\p\{Lu|(?<!\\|\\[pP]\{[^}]*|\(\?)\p{Lu}")


class Rule(NamedTuple):
    """It has either the tokens of a `keyword` or a `pattern`. Unless it `is_named`, that is its `source` too."""

    where: str
    source: str
    label: str
    keyword: tuple[str, ...] = ()
    pattern: Any = None
    is_named: bool = False


def read_rules(source: Any, *, heed_capitals: bool = False) -> list[Rule]:
    """With `heed_capitals`, a pattern that has a capital letter is matched with its case."""
    table = open_table(source, {"pattern", "keyword", "class", "source"}, "rules")
    names = (("keyword", "keywords"), ("pattern", "regex"), ("class", "label"), ("source",))
    keyword_at, pattern_at, class_at, _ = at = [column_among(table, usual) for usual in names]
    if class_at is None or (keyword_at is None and pattern_at is None):
        raise InputError(
            f"{table.name} has the columns {listing(table.columns)}. A table of rules needs 'keyword' or 'pattern', "
            "and 'class'."
        )
    rules = []
    for place, cells in table.records():
        keyword, pattern, label, name = ("" if i is None or is_blank(cells[i]) else as_text(cells[i]) for i in at)
        where, voter = table.where(place), as_name(name or keyword or pattern)
        if not label or bool(keyword) == bool(pattern):
            raise InputError(f"{where}: a rule needs a class, and either a keyword or a pattern. Mend or remove it.")
        compiled = _compile(pattern, where, heed_capitals) if pattern else None
        rules.append(Rule(where, voter, as_name(label), tokens_of(keyword), compiled, bool(name)))
    if not rules:
        raise InputError(f"{table.name} has no rules. Add a row for each below the header.")
    return rules


def column_among(table: Table, names: Sequence[str]) -> int | None:
    """The index of the first of these columns that the table has."""
    return None if (found := table.first_of(names)) is None else table.columns.index(found)


def apply_rules(rules: Sequence[Rule], texts: Sequence[str], places: Sequence[int], box: BallotBox) -> None:
    taken = set(box.sources)
    sources = [f"{rule.source} (rule)" if name_key(rule.source) in taken else rule.source for rule in rules]
    cells = [box.name_class(rule.label, places[0]) for rule in rules]
    for source in sources:
        box.source(source)
    silent = set(sources)
    composed = [unicodedata.normalize("NFC", text) for text in texts]
    matched = (found[:2] for found in pattern_matches(rules, composed, places, box.table, most=1))
    for number, row in (*_keyword_matches(rules, texts), *matched):
        box.cast(row, places[row], sources[number], cells[number])
        silent.discard(sources[number])
    warn_of_silent_rules(box.table, silent)


def warn_of_silent_rules(table: Table, sources: Collection[str]) -> None:
    if sources:
        warnings.warn(f"{table.name}: these rules match no text: {listing(sorted(sources), 5)}.", stacklevel=2)


def tokens_of(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(unicodedata.normalize("NFKC", text).casefold().replace("’", "'")))


def _compile(pattern: str, where: str, heed_capitals: bool) -> Any:
    if math.prod(int(count) or 1 for count in regex.findall(r"(?<!\\[xNu])\{(\d{1,9})", pattern)) > _MAX_REPEATS:
        raise InputError(f"{where}: the pattern {quoted(pattern)} repeats too often. Lower the counts in its braces.")
    is_cased = heed_capitals and _CAPITAL.search(pattern)
    try:
        return regex.compile(unicodedata.normalize("NFC", pattern), 0 if is_cased else regex.IGNORECASE)
    except (regex.error, RecursionError, ValueError, KeyError) as error:
        raise InputError(
            f"{where}: {quoted(pattern)} is not a valid regular expression: {error}. Mend it or, to match it as it "
            "is written, put it in a 'keyword' column."
        ) from error


def _keyword_matches(rules: Sequence[Rule], texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Pairs of a rule and a row. The time does not grow with the number of keywords."""
    starting_with = defaultdict(list)
    for number, rule in enumerate(rules):
        if rule.keyword:
            starting_with[rule.keyword[0]].append((number, rule.keyword))
    for row, tokens in enumerate(map(tokens_of, texts if starting_with else ())):
        yield from {
            (number, row)
            for start, token in enumerate(tokens)
            for number, keyword in starting_with.get(token, ())
            if tokens[start : start + len(keyword)] == keyword
        }


def pattern_matches(
    rules: Sequence[Rule], texts: Sequence[str], places: Sequence[int], table: Table, most: int | None = None
) -> Iterator[tuple[int, int, list[Any]]]:
    """A rule, a row, and at `most` so many of its matches there. The `texts` are in Unicode NFC."""
    for number, rule in enumerate(rules):
        deadline = time.process_time() + _SECONDS
        for row, text in enumerate(texts if rule.pattern else ()):
            now = time.process_time()
            deadline = min(deadline, now + _SECONDS) + _SECONDS_PER_TEXT + _SECONDS_PER_CHARACTER * len(text)
            try:
                if matches := list(islice(rule.pattern.finditer(text, timeout=max(deadline - now, 1e-6)), most)):
                    yield number, row, matches
            except (TimeoutError, MemoryError):
                raise InputError(
                    f"{rule.where}: the pattern {quoted(rule.pattern.pattern)} took too long, and was stopped at "
                    f"{table.where(places[row])}. Rewrite it without a repeat inside a repeat, as in (a+)+."
                ) from None
