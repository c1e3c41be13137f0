"""Keywords and regular expressions that mark spans."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate

from ...maths.spans import OUTSIDE, Span, split_tag
from ..table import Table
from .rules import Rule, pattern_matches, tokens_of

# A row, a rule's number, the first word and the word after the last.
_Match = tuple[int, int, int, int]


def source_of(rule: Rule) -> str:
    """The keywords that name no source are one for each type, or a long list would be as many sources."""
    return rule.source if rule.is_named or rule.pattern else f"{type_of(rule)} keywords"


def type_of(rule: Rule) -> str:
    """Empty for the class `O`."""
    return "" if rule.label == OUTSIDE else split_tag(rule.label)[1]


def mark_spans(
    rules: Sequence[Rule], texts: Sequence[str], places: Sequence[int], table: Table
) -> dict[tuple[int, str], list[Span]]:
    """The spans of each row and source. Each of the `texts` is a sentence's words, joined by spaces.

    Where matches overlap, the longest is kept: among the rules of one named source, and among all that name none. A
    rule for the class `O` thus makes an exception.
    """
    matches = [*_keyword_spans(rules, texts), *_pattern_spans(rules, texts, places, table)]
    marked, covered = defaultdict[tuple[int, str], list[Span]](list), defaultdict[tuple[int, str], set[int]](set)
    for row, number, start, end in sorted(matches, key=lambda match: (match[2] - match[3], match[2], match[1])):
        rule = rules[number]
        if (taken := covered[row, rule.source if rule.is_named else ""]).isdisjoint(range(start, end)):
            taken.update(range(start, end))
            if kind := type_of(rule):
                marked[row, source_of(rule)].append(Span(start, end, kind))
    return {key: sorted(spans) for key, spans in marked.items()}


def _is_stops(parts: Sequence[str]) -> bool:
    """A match must cover whole words, but for the punctuation that clings to them in plain text."""
    return not any(char.isalnum() for part in parts for char in part)


def _keyword_spans(rules: Sequence[Rule], texts: Sequence[str]) -> Iterator[_Match]:
    """The time does not grow with the number of keywords."""
    numbers, split = defaultdict(list), cache(tokens_of)
    for number, rule in enumerate(rules):
        if rule.keyword:
            numbers[rule.keyword].append(number)
    beginnings = {keyword[:length] for keyword in numbers for length in range(1, len(keyword) + 1)}
    for row, text in enumerate(texts if numbers else ()):
        words = list(map(split, text.split()))
        tokens = tuple(token for word in words for token in word)
        bounds = [0, *accumulate(map(len, words))]
        for start in range(len(tokens)):
            end = start + 1
            while end <= len(tokens) and (phrase := tokens[start:end]) in beginnings:
                first, last = bisect_right(bounds, start) - 1, bisect_left(bounds, end)
                if phrase in numbers and _is_stops(tokens[bounds[first] : start] + tokens[end : bounds[last]]):
                    yield from ((row, number, first, last) for number in numbers[phrase])
                end += 1


def _pattern_spans(
    rules: Sequence[Rule], texts: Sequence[str], places: Sequence[int], table: Table
) -> Iterator[_Match]:
    texts = [unicodedata.normalize("NFC", text) for text in texts]
    for number, row, matches in pattern_matches(rules, texts, places, table):
        text = texts[row]
        for match in matches:
            if found := match[0].strip():
                start = match.start() + match[0].index(found)
                before, after = text[:start].split(" "), text[start + len(found) :].split(" ", 1)
                if _is_stops([before[-1], after[0]]):
                    yield row, number, len(before) - 1, len(before) + found.count(" ")
