"""Write your table with the best labels, and where each came from."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..constants import IGNORE_INDEX
from ..data.frames import as_frame
from ..data.layouts.giving_back import Added, with_added
from ..data.layouts.own_export import BEST_LABEL, LABEL_SOURCE
from ..data.table import Table, is_blank
from ..data.writing import CONLL, check_new_table, with_new_columns, write_conll, write_table
from ..errors import printable
from ..files import PathLike
from ..flags import REQUIRED, option
from ..output import wording
from ..output.console import say, tell
from ..run.data_config import SheetConfig
from ..run.reviewing import learned
from ..run.storage.folder import RunFolder
from ..run.storage.rows import stored_index, stored_table
from ..tasks import task_named

if TYPE_CHECKING:
    import pandas as pd

TABLE_HELP = "a new .csv, .tsv, .xlsx, .jsonl, .json or .parquet file; for tags, also .conll"
_ADDED = [BEST_LABEL, LABEL_SOURCE, "p_wrong"]
_SHOWN_CLASSES = 20


@dataclass(frozen=True, kw_only=True)
class ExportConfig(SheetConfig):
    run: PathLike = option(REQUIRED, "an audit or a trained run", positional=True, metavar="RUN")
    output: Path | None = option(None, TABLE_HELP, metavar="FILE", required=True)


def main(config: ExportConfig) -> None:
    _Export(RunFolder.load(config.run), config).finish()


def export_frame(run: RunFolder, config: ExportConfig) -> "pd.DataFrame":
    export = _Export(run, config)
    export.finish()
    return as_frame(export.header, export.rows(), stored_index(run, of_table=True), export.table.types)


class _Export:
    """Each row's best label and its source, by all the run's answers and then the sheets'."""

    def __init__(self, run: RunFolder, config: ExportConfig) -> None:
        self.output = config.output
        if self.output:
            check_new_table(self.output, conll=task_named(run.task).examples.has_tags)
        self.table = stored_table(run)
        self.header = with_new_columns(self.table.columns, _ADDED)
        learner = learned(run, config)
        assert learner.judgement is not None
        self.train, self.in_doubt = learner.record.examples, learner.judgement.answers.doubted
        self.best, self.sources, p_wrong = zip(*learner.best_labels(), strict=True)
        self.p_wrong = [None if value != value else round(value, 6) for value in p_wrong]

    def _cells(self) -> Iterator[Any]:
        train = self.train
        return (None if label == IGNORE_INDEX else train.as_cell(label, train.classes) for label in self.best)

    def rows(self) -> Iterator[Sequence[Any]]:
        typed = _typed_like(self.table, self.train.columns.label, self.train.classes)
        others = zip(self.sources, self.p_wrong, strict=True)
        added = map(Added, self.train.texts, map(typed, self._cells()), others)
        records = with_added(self.table, str(self.train.columns.text), self.table.records(), added)
        return (cells for _, cells in records)

    def finish(self) -> None:
        """Write any output, and say what has changed."""
        if self.output and self.output.suffix.lower() == CONLL:
            write_conll(self.output, zip(self.train.texts, self._cells(), strict=True))
            tell("Wrote", f"{len(self.train):,} rows to {self.output}")
        elif self.output:
            write_table(self.output, self.header, self.rows(), types=self.table.types)
            tell("Wrote", f"{len(self.train):,} rows to {self.output}, with best_label, label_source and p_wrong")
        tell("Sources", ", ".join(f"{count:,} {source}" for source, count in Counter(self.sources).most_common()))
        if self.in_doubt:
            tell("In doubt", wording.answers_in_doubt(self.in_doubt))
        self._show_changes()

    def _show_changes(self) -> None:
        """The classes that lost or gained most, for their size. For tags, these are counts of spans."""
        before, lost, gained, unchecked = (Counter[str]() for _ in range(4))
        for given, best, source in zip(self.train.labels, self.best, self.sources, strict=True):
            old = self.train.claims(given)
            before.update(name for name, _ in old)
            if best != given:
                new = self.train.claims(best)
                lost.update(name for name, _ in old - new)
                gained.update(name for name, _ in new - old)
                unchecked.update(name for name, _ in old - new if source in ("model", "consensus"))
        names = sorted({*lost, *gained}, key=lambda name: (-(lost[name] + gained[name]) / max(before[name], 1), name))
        if names:
            say(f"{'before':>10}{'after':>10}{'gained':>10}{'lost':>10}{'lost to the model':>20}  class")
        for name in names[:_SHOWN_CLASSES]:
            counts = (before[name], before[name] - lost[name] + gained[name], gained[name], lost[name])
            say("".join(f"{count:>10,}" for count in counts) + f"{unchecked[name]:>20,}  {printable(name)}")
        if len(names) > _SHOWN_CLASSES:
            say(f"{len(names) - _SHOWN_CLASSES:,} more classes changed less.")


def _typed_like(table: Table, column: str | None, classes: Sequence[str]) -> Callable[[Any], Any]:
    """Where the user's labels are numbers or booleans, a function that makes the new ones so too."""
    cells = table.sample().get(column or "", ())
    items = [item for cell in cells for item in (cell if isinstance(cell, list) else [cell]) if not is_blank(item)]
    values: dict[str, Any] = {}
    if items and classes and all(isinstance(item, int | float) for item in items):
        kind = float if any(isinstance(item, float) for item in items) else int
        with suppress(ValueError, KeyError):
            is_bool = all(isinstance(item, bool) for item in items)
            values = {name: {"True": True, "False": False}[name] if is_bool else kind(name) for name in classes}

    def typed(cell: Any) -> Any:
        return list(map(typed, cell)) if isinstance(cell, list) else values.get(cell, cell)

    return typed
