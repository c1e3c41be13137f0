"""Tags such as B-PER, I-PER and O, and the spans that they mark."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

OUTSIDE = "O"
# The tag, and the type, of a word that nobody has tagged.
UNKNOWN = "?"
# The odds that a span starts with `I-` just where one of another type ends, as IOB1 allows.
_CHANGE_OF_TYPE = 1e-3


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
    for index, tag in enumerate(tags):
        prefix, kind = ("S", "") if tag == OUTSIDE else split_tag(tag)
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


def step_scores(classes: Sequence[str]) -> np.ndarray:
    """`[tags, tags]`: the log-odds of each tag after each other. In every scheme, a span keeps its type."""
    prefixes, types = map(np.array, zip(*map(split_tag, classes), strict=True))
    changes = (types[:, None] != "") & (types[:, None] != types) & np.isin(prefixes, list("IEL"))
    return changes * np.log(_CHANGE_OF_TYPE)


def likeliest_tags(probabilities: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Viterbi's path through a sentence's `[words, tags]`, where no one of the `steps` is above 0."""
    tags = probabilities.argmax(1)
    if not steps[tags[:-1], tags[1:]].any():
        return tags
    best = np.log(probabilities + 1e-30)
    for word in range(1, len(best)):
        best[word] += (best[word - 1][:, None] + steps).max(0)
    tags[-1] = best[-1].argmax()
    for word in reversed(range(len(best) - 1)):
        tags[word] = (best[word] + steps[:, tags[word + 1]]).argmax()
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
