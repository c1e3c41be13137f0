"""Prodigy's `db-out`: each task with its `answer`, which is accept, reject or ignore."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...cells import as_list, as_name, name_key
from ...errors import InputError, quoted
from ...maths.spans import UNKNOWN
from ..entities import checked_span, entity_fields, without_overlaps
from ..table import Record
from .reading import Reading

_IS_CORRECT = {"accept": "yes", "reject": "no", "ignore": None, "": None}


def read_prodigy(reading: Reading) -> Reading | None:
    table = reading.table
    if not reading.labelled or (answer := table.find("answer")) is None:
        return None
    keys = ("spans", "label", "accept") if reading.kind.has_tags else ("accept", "label", "spans")
    label = table.find(reading.named.label) if reading.named.label else table.first_of(keys)
    answers = set(map(name_key, reading.sample[answer]))
    if label in (None, answer) or not answers <= set(_IS_CORRECT) or answers == {""}:
        return None
    label, reading = str(label), reading.naming(text=table.find("text"))

    def verdict(place: int, row: dict[str, Any]) -> str | None:
        if name_key(row[answer]) not in _IS_CORRECT:
            raise InputError(
                f"{table.where(place)}: the answer is {quoted(row[answer])}. Write accept, reject or ignore."
            )
        return _IS_CORRECT[name_key(row[answer])]

    if label in ("accept", "spans"):
        if label == "spans" and "_view_id" in table.columns:
            reading = _joined_binary_spans(reading, answer)
        by_name = label == "accept" and _has_coded_options(reading)

        def accepted(place: int, row: dict[str, Any]) -> list[Any] | None:
            """Only an accepted task counts. One without a choice or a span may lack the key."""
            items, names = as_list(row[label]) or [], _options(row) if by_name else {}
            kept = [item for item in items if not isinstance(item, dict) or item.get("answer", "accept") == "accept"]
            return [names.get(as_name(item), item) for item in kept] if verdict(place, row) == "yes" else None

        made, text_id = reading.with_labels(label, accepted), table.first_of(("_input_hash", "text")) or ""
        source = table.first_of(("_annotator_id", "_session_id"))
        if not source and label == "spans" and text_id == "_input_hash":
            made = made.with_cells([source := "_annotator_id"], lambda _, __: [None])
        return made.joined_by(text_id, source) if source else made
    if len({name_key(cell) for _, cell in table.cells(label)}) == 1:
        name = as_name(reading.sample[label][0])
        names = {"yes": [name], "no": [f"not {name}"], None: None}
        return reading.with_labels(label, lambda place, row: names[verdict(place, row)])
    made = reading.with_cells(
        [label, "is_correct"], lambda place, row: [row[label] if (said := verdict(place, row)) else None, said]
    ).naming(label=label)
    return _accepted_sets(made, label) if reading.kind.has_sets else made.marked(marks="is_correct")


def _options(row: dict[str, Any]) -> dict[str, str]:
    """Each option's name, by its id."""
    options = [option for option in as_list(row.get("options")) or () if isinstance(option, dict)]
    return {as_name(option.get("id")): as_name(option.get("text") or option.get("id")) for option in options}


def _has_coded_options(reading: Reading) -> bool:
    """Whether ids such as `0` or `a` stand for names that recur. An id such as `POSITIVE` is a name already."""
    options = Counter(option for _, row in reading.rows() for option in _options(row).items())
    ids, names = ({option[side] for option in options} for side in (0, 1))
    return any(re.fullmatch(r".|.*\d", key) for key in ids) and len(names) <= max(len(ids), options.total() / 2)


def _joined_binary_spans(reading: Reading, answer: str) -> Reading:
    """Recipes such as `ner.teach` ask about one span at a time. A text's lines become one, with the accepted spans."""
    table, text = reading.table, str(reading.named.text)
    if text not in table.columns or not any(view == "ner" for _, view in table.cells("_view_id")):
        return reading
    leads, spans, complete = dict[str, Counter[str]](), dict[str, Any](), set[str]()
    for _, row in reading.rows():
        lead = {"accept": 1, "reject": -1}.get(name_key(row[answer]), 0)
        if not _asks_of_one_span(row):
            complete |= {str(row[text])} if lead > 0 else set()
            continue
        for span in as_list(row["spans"]) or ():
            spans[key := repr((row[text], entity_fields(span) or span))] = span
            leads.setdefault(str(row[text]), Counter())[key] += lead
        if lead > 0 and not row["spans"]:
            leads.setdefault(str(row[text]), Counter())[""] += 1
    partial = []

    def read() -> Iterator[Record]:
        seen = set(complete)
        for place, row in reading.rows():
            if not _asks_of_one_span(row):
                yield place, list(row.values())
            elif (sentence := str(row[text])) not in seen:
                seen.add(sentence)
                accepted = +leads.get(sentence, Counter())
                if own := [spans[key] for key in accepted if key]:
                    partial.append(place)
                    own += _unknown_between(own, sentence, table.where(place))
                joined = {"spans": own, answer: "accept" if accepted else "ignore"}
                yield place, list((row | joined).values())

    made = reading.remade(table.columns, read, original=None)
    table.warn(
        partial,
        "only spans that were accepted one at a time",
        "Their other words are unknown. The default method infers them, and the others learn nothing from them. "
        "Complete some with ner.correct, or with hf-noisy review.",
    )
    return made


def _asks_of_one_span(row: dict[str, Any]) -> bool:
    """A line that shows several spans asks about the whole text."""
    return row["_view_id"] == "ner" and len(as_list(row["spans"]) or ()) <= 1


def _unknown_between(spans: list[Any], text: str, where: str) -> list[dict[str, Any]]:
    """A span of the type `?` for each stretch of the text that is in none of the `spans`."""
    known = sorted(without_overlaps(checked_span(span, text, where, in_utf16=False) for span in spans))
    edges = [0, *(edge for span in known for edge in span[:2]), len(text)]
    return [
        {"start": start, "end": end, "text": text[start:end], "label": UNKNOWN}
        for start, end in zip(edges[::2], edges[1::2], strict=True)
        if text[start:end].strip()
    ]


def _accepted_sets(reading: Reading, label: str) -> Reading:
    """A text was asked about once for each class. Its set is the classes that were accepted."""
    text, sets = str(reading.guess().text), dict[str, list[Any]]()
    for _, row in reading.rows():
        if row["is_correct"]:
            sets.setdefault(str(row[text]), []).extend([row[label]] * (row["is_correct"] == "yes"))
    columns = [name for name in reading.table.columns if name not in ("is_correct", "answer")]

    def read() -> Iterator[Record]:
        seen = set()
        for place, row in reading.rows():
            if (key := str(row[text])) not in seen:
                seen.add(key)
                yield place, [sets.get(key) if name == label else row[name] for name in columns]

    warnings.warn(
        f"{reading.table.name}: a class that a text was never asked about is read as not applying to it.", stacklevel=2
    )
    return reading.remade(columns, read, labels=label, original=None)
