"""Collecting ballots as they are written, and settling the classes that they name."""

import re
import warnings
from array import array
from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from ...cells import as_name, name_key
from ...constants import IGNORE_INDEX
from ...errors import InputError, listing, quoted
from ..columns import Columns
from ..examples import Examples, class_ids
from ..table import Table, is_blank
from .ballots import Votes

_ABSTAIN = {"abstain", "abstained"}
# How R, pandas, SQL and people write that a value is missing.
NOT_AVAILABLE = {"na", "n/a", "n.a.", "<na>", "nan", "null", "\\n", ".", "-", "--", "–", "—"}
NO_VOTE = _ABSTAIN | NOT_AVAILABLE


class BallotBox:
    """Takes the votes of one table. `kind` reads their cells, as it would read a label column.

    Args:
        no_label: the spellings that the user has declared to be no vote.
    """

    def __init__(self, kind: type[Examples], table: Table, no_label: Container[str] = ()) -> None:
        self.kind, self.table, self.no_label = kind, table, no_label
        self.sources: dict[str, tuple[int, str]] = {}
        self._numbers: dict[Any, int] = {}
        # The keys of names that are classes, whatever they look like.
        self.named = set(map(name_key, table.classes))
        # For each ballot, and for each cell on a ballot.
        self.rows, self.voters = array("q"), array("q")
        self.ballots, self.places, self.shares, self.cells = array("q"), array("q"), array("d"), list[Any]()

    def source(self, name: Any) -> int:
        """The number of the source with that name, in any letter case."""
        if name not in self._numbers:
            self._numbers[name] = self.sources.setdefault(name_key(name), (len(self.sources), as_name(name)))[0]
        return self._numbers[name]

    def cast(self, row: int, place: int, source: Any, cell: Any) -> None:
        """One source's label for a row. A blank abstains."""
        self.cast_shares(row, place, source, [(cell, 1)])

    def cast_shares(self, row: int, place: int, source: Any, shares: Iterable[tuple[Any, float]]) -> None:
        """One ballot, on which each of several labels has a count or a probability."""
        voter = self.source(source)
        for cell, share in shares:
            if not is_blank(cell):
                if isinstance(cell, list | dict) and not self.kind.has_sets:
                    raise InputError(
                        f"{self.table.where(place)}: the vote of {quoted(source)} is {quoted(cell)}, but must be one "
                        "class. For sets of classes, add --task multilabel."
                    )
                self.ballots.append(len(self.rows))
                self.places.append(place)
                self.shares.append(share)
                self.cells.append(cell)
        if self.ballots and self.ballots[-1] == len(self.rows):
            self.rows.append(row)
            self.voters.append(voter)

    def name_class(self, name: str, place: int) -> Any:
        """A class that exists even if no row has a vote for it, as a cell."""
        cell = [name] if self.kind.has_sets else name
        self.named.add(name_key(name))
        self.ballots.append(-1)
        self.places.append(place)
        self.shares.append(0)
        self.cells.append(cell)
        return cell

    def settle(self, size: int, column: str, classes: Iterable[str] = ()) -> tuple[list[str], Votes]:
        """The classes, and the votes on `size` rows. `column` names the votes in messages; `classes` are declared."""
        abstaining = self._abstaining()
        kept = [at for at, cell in enumerate(self.cells) if isinstance(cell, list | dict) or cell not in abstaining]
        records = lambda: ((self.places[at], ("a text", self.cells[at])) for at in kept)  # noqa: E731
        table = replace(self.table, columns=["text", column], read=records, declared={column: list(classes)})
        read = self.kind.read(table, Columns(text="text", label=table.columns[1]))
        read.check()

        cells = [(at, index) for at, label in zip(kept, read.labels, strict=True) for index in class_ids(label)]
        at, ids = np.array(cells, dtype=np.int64).reshape(-1, 2).T
        ballots, shares = np.asarray(self.ballots), np.asarray(self.shares)
        at, ids = at[shares[at] > 0], ids[shares[at] > 0]
        choices = scipy.sparse.csr_array((shares[at], (ballots[at], ids)), (len(self.rows), len(read.classes)))
        # With sets, a ballot that names no class is still a vote.
        named = [at for at, label in zip(kept, read.labels, strict=True) if label != IGNORE_INDEX]
        cast = np.setdiff1d(ballots[named if self.kind.has_sets else at], [-1])
        rows, voters = np.asarray(self.rows)[cast], np.asarray(self.voters)[cast]
        return read.classes, Votes.gather(
            [name for _, name in self.sources.values()], size, rows, voters, choices[cast], self.kind.has_sets
        )

    def _abstaining(self) -> set[Any]:
        """The cells that stand for no vote. Snorkel writes −1, which on a scale such as −1, 0, 1 is a class."""
        counts = Counter(cell for cell in self.cells if not isinstance(cell, list | dict))
        keys = {cell: name_key(cell) for cell in counts}
        abstaining = {cell for cell, key in keys.items() if key in _ABSTAIN or key in self.no_label}
        abstaining |= self._not_available({cell: key for cell, key in keys.items() if cell not in abstaining})
        minus_one = {cell for cell, key in keys.items() if key == "-1"} - abstaining
        others = {key for cell, key in keys.items() if cell not in abstaining | minus_one}
        if not minus_one or len(others) < 2 or any(re.fullmatch(r"-[\d.]+", key) for key in others):
            return abstaining
        if others == {"0", "1"} and not self._one_class_each(keys):
            warnings.warn(
                f"{self.table.name}: the vote -1 is read as a class. If it means no vote, add --missing-label=-1.",
                stacklevel=2,
            )
            return abstaining
        warnings.warn(f"{self.table.name}: the vote -1 is read as no vote, as Snorkel writes it.", stacklevel=2)
        return abstaining | minus_one

    def _not_available(self, keys: dict[Any, str]) -> set[Any]:
        """Cells such as `NA` and `-`, unless they may be classes: `NA` among `EU` and `APAC`, or `-` beside `+`."""
        found = {cell for cell, key in keys.items() if key in NOT_AVAILABLE and key not in self.named}
        if not found or self.table.layout.names:
            return set()
        others = {as_name(cell) for cell in keys if cell not in found}
        are_codes = bool(others) and all(re.fullmatch("[A-Z]{2,5}", name) for name in others)
        doubtful = {
            cell for cell in found if (keys[cell] == "-" and "+" in others) or (keys[cell] == "na" and are_codes)
        }
        for key in sorted({keys[cell] for cell in doubtful}):
            warnings.warn(
                f"{self.table.name}: the vote {quoted(key.upper())} is read as a class. If it means no vote, add "
                f"--missing-label={key.upper()}.",
                stacklevel=2,
            )
        if found := found - doubtful:
            warnings.warn(
                f"{self.table.name}: the votes {listing(sorted(found))} are read as no vote. If one is a class, list "
                "it in --classes.",
                stacklevel=2,
            )
        return found

    def _one_class_each(self, keys: dict[Any, str]) -> bool:
        """Whether most sources use only one value besides −1, as rules do."""
        said = zip(self.ballots, self.cells, strict=True)
        used = {(self.voters[at], keys[cell]) for at, cell in said if at >= 0 and not isinstance(cell, list | dict)}
        values = Counter(voter for voter, key in used if key != "-1")
        return 2 * sum(count == 1 for count in values.values()) > len(values)
