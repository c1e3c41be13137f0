"""From a table of votes, in any layout, to examples with one row for each text."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from ...cells import as_name, as_text, name_key
from ...constants import IGNORE_INDEX
from ...errors import InputError, listing, quoted
from ..columns import Columns
from ..examples import Examples
from ..table import Record, Table, column_key, is_blank
from .ballots import Votes
from .box import BallotBox
from .cells import cast_numbers, choose_reader, is_plain_list, may_be_counts, read_shares, unpacked
from .config import names_in
from .hints import hint_of_columns, hint_of_lines
from .rules import apply_rules, read_rules
from .sheets import unmerged, without_totals

if TYPE_CHECKING:
    from ..config import TableConfig

MAJORITY = "majority_vote"
_MAX_SIZE = 200_000_000
_USUAL_NAMES = ("votes", "annotations", "weak_labels", "soft_label", "labels")


def read_votes(
    kind: type[Examples], table: Table, named: Columns, config: "TableConfig", *, held_out: bool = False
) -> Examples | None:
    """The table's texts with their votes and, as labels, the majority; or `None` if it has one plain label a row.

    Rules do not vote on a `held_out` table, and its votes count only if it has no plain labels.
    """
    if held_out:
        config = for_held_out(kind, table, named, config)
    if config.silent_sources is not None:
        raise InputError("--silent-sources is for votes on tags. Add --task token, or leave it out.")
    flags = config.layout_flags + ["--rules"] * (config.rules is not None)
    if not kind.takes_votes:
        if flags:
            raise refusal_of_votes(flags[0], kind)
        return None
    voting = matching_columns(table, config.vote_columns, "--vote-columns", named)
    counting = matching_columns(table, config.count_columns, "--count-columns", named)
    who = table.require(config.source_column, "Check --source-column.") if config.source_column else None
    columns = find_vote_columns(kind, table, named, [*voting, *counting, who], bool(voting or counting), bool(flags))
    if columns is None:
        return None
    if not flags and not (columns.label and _has_nested_votes(kind, table, columns)):
        if not held_out:
            _give_hint(table, columns, named)
        return None
    if who and not columns.label:
        raise InputError(f"{table.name}: the column of the votes is not clear. Name it with --label-column.")
    rules = read_rules(config.rules) if config.rules is not None else []

    table = without_totals(table, str(columns.text), counting)
    rows = Rows(kind, table, columns, who)
    box = BallotBox(kind, table, config.no_label_keys())
    voting += [columns.label] if columns.label and columns.label not in voting else []
    for column in voting:
        _read_column(box, rows, column, who)
    if counting:
        _read_counts(box, rows, counting)
    if rules:
        apply_rules(rules, ["\n".join(texts) for texts in rows.texts], rows.places, box)
    declared = [name for column in voting[:1] for name in table.declared.get(column, ())]
    classes, votes = box.settle(len(rows.places), next(iter(voting + counting), "class"), () if rules else declared)
    if not len(votes.rows):
        raise InputError(f"{table.name}: no row has a vote. Check {' and '.join(flags) or 'the label column'}.")
    _check_size(table, votes)
    return rows.examples(classes, votes, dropped=[who, columns.label] if who else [])


def refusal_of_votes(flag: str, kind: type[Examples]) -> InputError:
    return InputError(
        f"{flag} is for one class or a set of classes to a row, not for --task {kind.task}. Give one label for each "
        "row, and leave the flag out."
    )


def _check_size(table: Table, votes: Votes) -> None:
    """The model holds a number for each class of each row, and of each class that each source has named."""
    if (size := (votes.size + (votes.by_source @ votes.choices).nnz) * votes.num_classes) > _MAX_SIZE:
        raise InputError(
            f"{table.name}: {votes.size:,} rows, {len(votes.sources):,} sources and {votes.num_classes:,} classes "
            f"need {size:,} numbers, and the limit is {_MAX_SIZE:,}. Use fewer rows or classes, or one label a row."
        )


class Rows:
    """A table's texts. If the column `who` names sources, the lines that share an id, or else a text, are one row."""

    def __init__(self, kind: type[Examples], table: Table, columns: Columns, who: str | None) -> None:
        table = unmerged(table, columns, who) if who else table
        self.kind, self.table, self.columns = kind, table, columns
        self.places, self.texts, self.ids, self.row_of_line = list[int](), list[list[str]](), list[str](), list[int]()
        id_at, known = table.columns.index(columns.id) if columns.id else None, dict[Any, int]()
        for line, ((place, cells), texts) in enumerate(kind.text_records(table, columns)):
            row_id = "" if id_at is None else as_name(cells[id_at])
            row = known.setdefault(row_id or tuple(map(as_name, texts)), len(known)) if who else line
            self.row_of_line.append(row)
            if row == len(self.places):
                self.places.append(place)
                self.texts.append(texts)
                self.ids.append(row_id)
            elif not any(self.texts[row]):
                self.texts[row] = texts
            elif (
                any(texts) and texts != self.texts[row] and [*map(as_name, texts)] != [*map(as_name, self.texts[row])]
            ):
                raise InputError(
                    f"{table.where(place)}: the id {quoted(row_id)} has another text on {table.unit} "
                    f"{self.places[row]}. --id-column must name the id of the text, not of the vote or the voter."
                )

    def lines(self) -> Iterator[tuple[int, int, Sequence[Any]]]:
        """Each line's row, place and cells."""
        return ((row, *record) for row, record in zip(self.row_of_line, self.table.records(), strict=True))

    def first_lines(self, source: Table, majority: Iterable[Any], dropped: Sequence[str | None]) -> Table:
        """Each row's first line in a table that has these lines, without the `dropped` columns, and its `majority`."""
        kept = [at for at, name in enumerate(source.columns) if name not in (*dropped, MAJORITY)]

        def read() -> Iterator[Record]:
            cells, done = iter(majority), 0
            for row, (place, line) in zip(self.row_of_line, source.records(), strict=True):
                if row == done:
                    done += 1
                    yield place, [*(line[at] for at in kept), next(cells)]

        return replace(source, columns=[*(source.columns[at] for at in kept), MAJORITY], read=read).kept()

    def examples(self, classes: list[str], votes: Votes, dropped: Sequence[str | None]) -> Examples:
        labels = votes.labels(classes)
        cells = (None if label == IGNORE_INDEX else self.kind.as_cell(label, classes) for label in labels)
        table = self.first_lines(self.table, cells, dropped)
        texts, *pairs = map(list, zip(*self.texts, strict=True))
        columns, ids = replace(self.columns, label=MAJORITY), self.ids if self.columns.id else None
        return self.kind(
            table, columns, classes, self.places, texts, labels, next(iter(pairs), None), ids, votes=votes
        )


def _read_column(box: BallotBox, rows: Rows, column: str, who: str | None) -> None:
    """The column is one source, unless its cells name their sources, or the column `who` does."""
    at, who_at = (rows.table.columns.index(name) for name in (column, who or column))
    cells, sources = [], []
    for _, place, line in rows.lines():
        cells.append(unpacked(line[at]))
        sources.append(
            (place, column if who is None else "(unknown)" if is_blank(line[who_at]) else as_text(line[who_at]))
        )
    reader = choose_reader(cells, box.kind.has_sets)
    if may_be_counts(reader, cells):
        warnings.warn(
            f"{rows.table.name}: the numbers in {quoted(column)} are read as the classes that sources chose. If they "
            f"count each class's votes, add --count-columns {quoted(column)}.",
            stacklevel=2,
        )
    for row, (place, source), cell in zip(rows.row_of_line, sources, cells, strict=True):
        if not is_blank(cell) or (who is None and reader is BallotBox.cast):
            reader(box, row, place, source, cell)


def _read_counts(box: BallotBox, rows: Rows, columns: list[str]) -> None:
    """A column for each class, named after it, or one column with a list or mapping of the classes' counts."""
    indexes = [rows.table.columns.index(name) for name in columns]
    classes = _without_affixes(columns)
    box.named.update(map(name_key, classes))
    for row, place, cells in rows.lines():
        if len(columns) > 1:
            cast_numbers(
                box, row, place, "counts", [(name, cells[at]) for name, at in zip(classes, indexes, strict=True)]
            )
        elif isinstance(cell := unpacked(cells[indexes[0]]), list | dict) or is_blank(cell):
            read_shares(box, row, place, columns[0], cell)
        else:
            raise InputError(
                f"{rows.table.where(place)}: {quoted(cell)} is not a list or mapping of counts. Give --count-columns "
                "a column for each class."
            )


def _without_affixes(columns: list[str]) -> list[str]:
    """The classes in names such as `p_food` and `p_sport`, or `food votes` and `sport votes`."""
    parts = [re.split(r"([_ .:])", name) for name in columns]
    for end, rest in ((0, slice(2, None)), (-1, slice(-2))):
        while min(map(len, parts)) > 2 and len({words[end] for words in parts}) == 1:
            parts = [words[rest] for words in parts]
    return ["".join(words) for words in parts]


def matching_columns(table: Table, given: str | Sequence[str] | None, flag: str, named: Columns) -> list[str]:
    """The columns that these names and patterns stand for."""
    taken = {table.find(name) for name in (named.text or "text", named.text_pair, named.id) if name}
    found = []
    for name in names_in(given):
        if table.find(name) or not set(name) & set("*?["):
            found.append(table.require(name, f"Check {flag}."))
            if found[-1] in taken:
                raise InputError(f"{table.name}: {quoted(name)} holds the texts or their ids. Leave it out of {flag}.")
        elif matches := [c for c in table.columns if c not in taken and fnmatchcase(column_key(c), _pattern(name))]:
            found += matches
        else:
            raise InputError(
                f"{table.name}: no column matches {quoted(name)} in {flag}; it has {listing(table.columns)}."
            )
    return list(dict.fromkeys(found))


def _pattern(name: str) -> str:
    """As `column_key`, but the hyphen of a range such as `[1-3]` stays."""
    return "".join(
        part if part.startswith("[") else re.sub("[ -]", "_", part) for part in re.split(r"(\[.*?])", name.casefold())
    )


def find_vote_columns(
    kind: type[Examples], table: Table, named: Columns, used: Sequence[str | None], has_votes: bool, flagged: bool
) -> Columns | None:
    """The text and perhaps a label, among the columns that no flag has `used`."""
    kept = [at for at, name in enumerate(table.columns) if name not in used or name == table.find(named.label or "")]
    rest = replace(
        table,
        columns=[table.columns[at] for at in kept],
        read=lambda: ((place, [cells[at] for at in kept]) for place, cells in table.records()),
    )
    if flagged and not any(rest.records()) and any(table.records()):
        raise InputError(f"{table.name} has votes but no texts. Add a column `text` with the text that each is about.")
    try:
        texts = kind.find_columns(rest, named, labelled=False)
    except InputError:
        if flagged:
            raise
        return None
    if has_votes:
        return texts
    label = texts.label or (None if rest.find("label") else rest.first_of(_USUAL_NAMES))
    with suppress(InputError):
        label = label or kind.find_columns(rest, replace(named, text=texts.text)).label
    columns = replace(texts, label=label)
    # Beside rules, a column is a source only if its name says so.
    by_rules_alone = flagged and not any(used) and not named.label
    guessed = not re.search("label|class|categor|vote|annot|topic|intent|sentiment|^(ner_)?tags?$", column_key(label))
    return texts if by_rules_alone and guessed else columns


def _give_hint(table: Table, columns: Columns, named: Columns) -> None:
    taken = list(vars(columns).values())
    in_columns = (
        None if named.label else hint_of_columns(table.sample(), [columns.text, columns.text_pair, columns.id])
    )
    if in_columns and not columns.label:
        raise InputError(f"{table.name}: the label column is not clear. {in_columns} Or name it with --label-column.")
    if hint := hint_of_lines(table, str(columns.text), taken) or in_columns:
        warnings.warn(f"{table.name}: {hint}", stacklevel=2)


def _has_nested_votes(kind: type[Examples], table: Table, columns: Columns) -> bool:
    sample = table.sample()
    cells = list(map(unpacked, sample[str(columns.label)]))
    reader = choose_reader(cells, kind.has_sets)
    if reader is BallotBox.cast or (kind.has_sets and reader is read_shares and isinstance(cells[0], list)):
        return False
    return not is_plain_list(reader, cells, sample[str(columns.text)], kind.has_sets)


def for_held_out(kind: type[Examples], table: Table, named: Columns, config: "TableConfig") -> "TableConfig":
    """The training file's layout if this table has it too, and no column of plain labels."""
    config = replace(config, rules=None, silent_sources=None)
    plain = replace(config, vote_columns=None, count_columns=None, source_column=None)
    if config.source_column:
        return config if table.find(config.source_column) else plain
    try:
        voting = matching_columns(table, config.vote_columns or config.count_columns, "", named)
    except InputError:
        return plain
    return plain if table.find(named.label or "label") not in (None, *voting) else config
