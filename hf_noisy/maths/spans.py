"""Tags such as B-PER, I-PER and O, and the spans that they mark."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

OUTSIDE = "O"


class Span(NamedTuple):
    """The words from `start` up to, but without, `end`."""

    start: int
    end: int
    type: str


def split_tag(tag: str) -> tuple[str, str]:
    """A tag's prefix and type. A tag without a prefix marks a span of one word, and `O` has no type."""
    if tag[1:2] == "-" and tag[0] in "BIESLU":
        return tag[0], tag[2:]
    return "S", "" if tag == OUTSIDE else tag


def spans_of(tags: Iterable[str]) -> list[Span]:
    """Reads BIO, IOB1, BIOES and BILOU. As in CoNLL's scorer, an `I-` that continues nothing starts a span."""
    spans: list[Span] = []
    open_type = ""
    for index, (prefix, kind) in enumerate(map(split_tag, tags)):
        if kind and kind == open_type and prefix in "IEL":
            spans[-1] = spans[-1]._replace(end=index + 1)
        elif kind:
            spans.append(Span(index, index + 1, kind))
        open_type = kind if prefix in "BI" else ""
    return spans


def tags_of(spans: Iterable[Span], length: int) -> list[str]:
    """BIO tags."""
    tags = [OUTSIDE] * length
    for start, end, kind in spans:
        tags[start:end] = [f"B-{kind}", *[f"I-{kind}"] * (end - start - 1)]
    return tags


def span_scores(predictions: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """A span counts if its bounds and its type are right. `accuracy` is the share of right tags."""
    found, wanted = (
        {(row, span) for row, tags in enumerate(rows) for span in spans_of(tags)} for rows in (predictions, references)
    )
    hits = len(found & wanted)
    same = [a == b for pair in zip(predictions, references, strict=True) for a, b in zip(*pair, strict=True)]
    return {
        "span_f1": 2 * hits / max(len(found) + len(wanted), 1),
        "span_precision": hits / max(len(found), 1),
        "span_recall": hits / max(len(wanted), 1),
        "accuracy": sum(same) / max(len(same), 1),
    }
