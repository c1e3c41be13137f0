"""From several sources' tags, in any layout, to sentences with their votes."""

import warnings
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...cells import as_list, as_name, as_nested, as_text, name_key
from ...constants import IGNORE_INDEX
from ...errors import InputError, quoted
from ...maths.spans import UNKNOWN, Span
from ..class_names import ClassNames
from ..columns import Columns
from ..conll import TAG, TAG_OR_UNKNOWN
from ..entities import as_offsets
from ..examples import Examples
from ..table import Record, Table, is_blank
from ..tagged import read_spans, settle_tags
from .box import NO_VOTE
from .gazetteers import mark_spans, source_of, type_of
from .hints import hint_of_lines
from .reading import MAJORITY, Rows, find_vote_columns, for_held_out, matching_columns, refusal_of_votes
from .rules import Rule, read_rules, warn_of_silent_rules
from .silence import find_rules, named_rules
from .spans import TagVotes

if TYPE_CHECKING:
    from ..config import TableConfig


def read_tag_votes(
    kind: type[Examples], table: Table, named: Columns, config: "TableConfig", *, held_out: bool = False
) -> Examples | None:
    """A row for each sentence, with its sources' tags and their majority; or `None` if the table has plain tags."""
    config = for_held_out(kind, table, named, config) if held_out else config
    if config.count_columns:
        raise refusal_of_votes("--count-columns", kind)
    voting = matching_columns(table, config.vote_columns, "--vote-columns", named)
    who = table.require(config.source_column, "Check --source-column.") if config.source_column else None
    if not voting and not who:
        label = table.first_of([named.label] if named.label else [*kind.usual_names[1], "votes"])
        is_nested = label and any(votes_in(cell) for cell in table.sample()[label])
        if not is_nested and config.rules is None:
            if config.silent_sources is not None:
                raise InputError(
                    f"{table.name} has no votes for --silent-sources. Add --vote-columns, or leave it out."
                )
            if not held_out:
                _give_hint(kind, table, named)
            return None
        voting = [table.require(named.label, "Check --label-column.")] if named.label else [label] if label else []
    columns = kind.find_columns(table, named) if who else find_vote_columns(kind, table, named, voting, True, True)
    assert columns is not None
    rules = [] if config.rules is None else read_rules(config.rules, heed_capitals=True)
    rows, used = Rows(kind, table, columns, who), [str(columns.label)] if who else voting

    box = _Box(rows, replace(columns, label=next(iter(used), "class")))
    no_label = config.no_label_keys()
    for row, place, source, cell in _ballots(rows, used, who):
        if isinstance(cell, list) or name_key(cell) not in no_label:
            box.cast(row, place, source, read_spans(cell, box.lengths[row], table, place))
    first_rule = len(box.sources)
    box.apply(rules)
    classes, votes = box.settle()
    if not len(votes.rows):
        raise InputError(f"{table.name}: no row has a vote. Check {'--rules' if rules else 'the columns of tags'}.")

    by_rules, texts = np.arange(len(votes.sources)) >= first_rule, [text for (text,) in rows.texts]
    if config.silent_sources is None:
        is_rule = find_rules(votes.only(~by_rules[votes.voters]), texts)
    else:
        is_rule = named_rules(votes.sources, config.silent_sources)
    votes = votes.with_rules(is_rule | by_rules)
    labels = votes.labels(classes)
    cells = [None if label == IGNORE_INDEX else kind.as_cell(label, classes) for label in labels]
    joined = _joined(rows, cells, [*used, who])
    joined.warn([place for place, cell in zip(rows.places, cells, strict=True) if cell is None], "no label")
    ids = rows.ids if columns.id else None
    return kind(joined, replace(columns, label=MAJORITY), classes, rows.places, texts, labels, ids=ids, votes=votes)


class _Box:
    """Collects the ballots on some sentences, and settles the types that they name."""

    def __init__(self, rows: Rows, columns: Columns) -> None:
        self.rows, self.lengths = rows, [len(text.split()) for (text,) in rows.texts]
        self.sources, self._types = dict[str, tuple[int, str]](), ClassNames(rows.table, columns)
        self._keys, self._spellings = dict[str, str](), dict[str, int]()
        self._rows, self._voters, self._spans = array("q"), array("q"), array("i")

    def cast(self, row: int, place: int, source: str, spans: Iterable[Span] | None) -> None:
        if spans is None:
            return
        key = self._keys.get(source) or self._keys.setdefault(source, name_key(source))
        for start, end, kind in spans:
            spelling = kind if kind == UNKNOWN else self._types.add(kind, place)
            number = self._spellings.setdefault(spelling, len(self._spellings))
            self._spans.extend((len(self._rows), start, end, number))
        self._rows.append(row)
        self._voters.append(self.sources.setdefault(key, (len(self.sources), as_name(source)))[0])

    def apply(self, rules: Sequence[Rule]) -> None:
        rows, taken = self.rows, set(self.sources)
        marked = mark_spans(rules, [text for (text,) in rows.texts], rows.places, rows.table)
        for (row, source), spans in sorted(marked.items()):
            self.cast(row, rows.places[row], f"{source} (rule)" if name_key(source) in taken else source, spans)
        silent = {source_of(rule) for rule in rules if type_of(rule)} - {source for _, source in marked}
        warn_of_silent_rules(rows.table, silent)

    def settle(self) -> tuple[list[str], TagVotes]:
        classes, ids = settle_tags(self._types)
        spans = np.array(self._spans).reshape(-1, 4)
        spans[:, 3] = np.array([ids[spelling] for spelling in self._spellings], dtype=int)[spans[:, 3]]
        names = [name for _, name in self.sources.values()]
        return classes, TagVotes.gather(names, self.lengths, self._rows, self._voters, spans)


def _give_hint(kind: type[Examples], table: Table, named: Columns) -> None:
    try:
        columns = kind.find_columns(table, named)
    except InputError as error:
        tagged = [name for name, cells in table.sample().items() if holds_tags(cells)]
        advice = f" Or, if each is a source, add --vote-columns {quoted(','.join(tagged), 200)}."
        raise InputError(f"{error}{advice * (len(tagged) > 1)}") from None
    if hint := hint_of_lines(table, str(columns.text), list(vars(columns).values())):
        warnings.warn(f"{table.name}: {hint}", stacklevel=2)


def votes_in(cell: Any) -> dict[str, Any]:
    """Each source's tags, if the cell holds several: by name or, in a list of lists, by place."""
    votes = as_nested(cell)
    if isinstance(votes, list) and votes and isinstance(next(filter(None, votes), None), list):
        return {f"source {number}": tags for number, tags in enumerate(votes, 1)}
    return votes if isinstance(votes, dict) else {}


def holds_tags(cells: list[Any]) -> bool:
    """Whether these cells of a column have tags, or votes on tags, and nothing else."""
    votes = (vote for cell in cells for vote in votes_in(cell).values() or [cell] if not abstains(vote))
    tags = [as_text(tag).strip() for vote in votes for tag in as_list(vote) or as_text(vote).split()[:1]]
    return any(map(TAG.fullmatch, tags)) and all(map(TAG_OR_UNKNOWN.fullmatch, tags))


def abstains(cell: Any) -> bool:
    """No tag is spelled as `NA` and the like are."""
    return is_blank(cell) or cell in ([], {}) or (isinstance(cell, str) and name_key(cell) in NO_VOTE)


def _ballots(rows: Rows, columns: Sequence[str], who: str | None) -> Iterator[tuple[int, int, str, Any]]:
    """Each vote's row, place, source and cell."""
    for line, (row, place, cells) in enumerate(rows.lines()):
        named = dict(zip(rows.table.columns, cells, strict=True))
        for column in columns:
            source = column if who is None else as_name(named[who]) or f"(unknown {line + 1})"
            for name, cell in (votes_in(named[column]) or {source: named[column]}).items():
                if cell and isinstance(cell, dict):
                    raise InputError(f"{rows.table.where(place)}: the vote of {name!r} is not a list of tags.")
                if not abstains(cell):
                    yield row, place, str(name), cell


def _joined(rows: Rows, majority: list[list[str] | None], dropped: Sequence[str | None]) -> Table:
    """Each sentence's first line, with the majority in place of the votes. Offsets stay offsets for `export`."""
    table, layout = rows.table, rows.table.layout
    joined = rows.first_lines(table, majority, dropped)
    text_at = joined.columns.index(str(rows.columns.text))

    def read() -> Iterator[Record]:
        for (place, cells), (text,) in zip(joined.records(), rows.texts, strict=True):
            # Where cells were merged, a later line may hold the words.
            yield place, [*cells[:text_at], cells[text_at] or text, *cells[text_at + 1 :]]

    original = layout.original if layout.by_word else None
    if layout.by_character and layout.original:
        firsts = rows.first_lines(layout.original, majority, dropped).cells(str(rows.columns.text))
        spans = [
            tags and as_offsets(str(text), words.split(), tags, layout.entity, in_utf16=layout.in_utf16)
            for (_, text), (words,), tags in zip(firsts, rows.texts, majority, strict=True)
        ]
        original = rows.first_lines(layout.original, spans, dropped)
    return replace(joined, read=read, layout=replace(layout, labels=MAJORITY, original=original)).kept()
