"""Give texts their first labels, from a list of classes and perhaps an LLM."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..constants import IGNORE_INDEX
from ..data.config import TableConfig, TextConfig
from ..data.examples import Examples, Label
from ..data.frames import as_frame, index_of
from ..data.layouts.giving_back import Added, own_table, with_added
from ..data.layouts.own_export import BEST_LABEL, LABEL_SOURCE
from ..data.writing import check_new_table, with_new_columns, write_table
from ..errors import InputError, RunError, check_range, listing, quoted
from ..files import PathLike
from ..flags import REQUIRED, flag, option
from ..llm import Labeller, LlmConfig
from ..maths.spans import OUTSIDE
from ..output.console import quiet_libraries, say, tell
from ..run.data_config import FILE_HELP, TaskConfig
from ..run.first_labels import embedder_for
from ..run.llm_labels import TEACHER, ask_about, llm_source
from ..run.unlabelled import read_descriptions, read_rows_to_label, written_texts
from .export import TABLE_HELP

if TYPE_CHECKING:
    import pandas as pd

    from ..run.budget import Guesser

_ADDED = ["label", LABEL_SOURCE]


@dataclass(frozen=True, kw_only=True)
class LabellingConfig(LlmConfig, TextConfig, TaskConfig):
    data: Any = option(REQUIRED, f"{FILE_HELP}; or a .txt file with one text a line", positional=True, metavar="FILE")
    classes: Any = option(REQUIRED, "a table of every class, and perhaps its description", metavar="FILE")
    output: Path | None = option(None, TABLE_HELP, metavar="OUT")
    budget: int | None = option(None, "ask the LLM about at most N texts; the teacher labels the rest", metavar="N")
    dry_run: bool = option(False, "show one prompt and the number of requests, and send nothing")
    model: PathLike | None = option(None, "the embedder: a Hub name or a folder; by default, one that suits the texts")
    seed: int = option(42, "for the choice of rows")
    use_cpu: bool = option(False, "leave a GPU alone")

    def check(self) -> None:
        self.check_llm()
        if self.llm is None and (self.budget is not None or self.dry_run):
            raise InputError(f"{flag('dry_run' if self.dry_run else 'budget')} is for an LLM. Add --llm URL.")
        if self.llm is None and self.task_facts.examples.has_tags:
            raise InputError("Descriptions alone cannot find entities. Add --llm URL and --llm-model NAME.")
        if self.budget is not None and not (isinstance(self.budget, int) and self.budget > 0):
            raise InputError(f"budget is {self.budget!r}, but must be a number of texts, 1 or more.")
        if not isinstance(self.model, str | os.PathLike | None):
            raise InputError("model must be a Hub name or a folder.")
        check_range("seed", self.seed, 0, 2**32 - 1)
        if self.output is not None:
            check_new_table(self.output)


def main(config: LabellingConfig) -> None:
    if config.output is None and not config.dry_run:
        raise InputError("Give a file for the labelled rows, with --output.")
    _label(config)


def label_frame(config: LabellingConfig) -> "pd.DataFrame | None":
    """The table that the command writes. A dry run has none."""
    if (labelled := _label(config)) is None:
        return None
    places, cells = zip(*labelled.records(), strict=True)
    index = index_of(config.data)
    return as_frame(labelled.header, cells, None if index is None else index[list(places)], labelled.types)


def _label(config: LabellingConfig) -> "_Labelled | None":
    config.check()
    descriptions = read_descriptions(config.classes, config.task_facts)
    columns = TableConfig(text_column=config.text_column, text_pair_column=config.text_pair_column)
    rows = read_rows_to_label(config.data, config.task_facts, descriptions, columns)
    tell("Data", f"{len(rows):,} rows of {rows.table.name}; text in {quoted(rows.columns.text)}")
    tell("Classes", listing(descriptions))
    if config.llm is None:
        from ..run.cold_start import cold_start

        with quiet_libraries():
            said, guesses = (
                rows.labels,
                cold_start(rows, descriptions, embedder_for(rows, config.model, config.use_cpu)),
            )
    else:
        task, shown = config.task_facts, written_texts(rows)
        labeller = Labeller(
            config, task, descriptions, rows.texts, rows.pairs, shown=shown, columns=rows.columns, tell=tell
        )
        _tell_plan(config, labeller)
        if config.dry_run:
            say(f"\n{labeller.preview(labeller.distinct()[0])}\n\nThis was a dry run, and nothing was sent.")
            return None
        said, guesses = _ask(config, rows, descriptions, labeller)
    labelled = _Labelled(rows, said, guesses, llm_source(config.llm_model or ""))
    if config.output:
        write_table(config.output, labelled.header, (cells for _, cells in labelled.records()), types=labelled.types)
        tell("Wrote", f"{len(rows):,} rows to {config.output}, with {' and '.join(_ADDED)}")
    labelled.report()
    return labelled


def _tell_plan(config: LabellingConfig, labeller: Labeller) -> None:
    texts, new = len(labeller.distinct()), len(labeller.unanswered())
    requests = new if config.budget is None else min(new, max(config.budget - (texts - new), 0))
    cached = f"; the cache has answers for {texts - new:,}" * (new < texts)
    cached += ", which count towards the budget" * bool(cached and config.budget)
    server = f"{config.llm_model} at {config.base_url}"
    tell("Requests", f"{requests:,} to {server}, for {texts:,} different texts{cached}")


def _ask(
    config: LabellingConfig, rows: Examples, descriptions: Mapping[str, str], labeller: Labeller
) -> tuple[list[Label], list[Label]]:
    """The LLM's labels, and the teacher's where the LLM's leave rows for it. The embedder is loaded only for those."""

    @cache
    def guesser() -> "Guesser":
        from ..run.budget import Guesser

        task = config.task_facts.taught()
        with quiet_libraries():
            return Guesser(rows, task, descriptions, embedder_for(rows, config.model, config.use_cpu), config.seed)

    texts = labeller.distinct()
    if config.budget is not None and config.budget < len(texts):
        from ..run.budget import spend

        said = spend(labeller, guesser(), config.budget)
    else:
        said = ask_about(labeller, rows, None, rows.labels)
    labeller.report()
    if said == rows.labels:
        raise RunError("The LLM gave no label at all, so nothing is written. Try another model, or --llm-prompt.")
    # In a table of sets, a blank cell would be read as saying that no class applies.
    may_guess = config.budget is not None or rows.has_sets
    has_gaps = any(said[row] == IGNORE_INDEX for row in texts)
    return said, guesser().guesses(said) if may_guess and has_gaps else rows.labels


class _Labelled:
    """The user's table, with what the LLM `said` or else the teacher's `guesses`."""

    def __init__(self, rows: Examples, said: list[Label], guesses: list[Label], llm: str) -> None:
        self.rows, self.table = rows, own_table(rows.table)
        self.labels = [guess if label == IGNORE_INDEX else label for label, guess in zip(said, guesses, strict=True)]
        self.sources = [
            llm if own != IGNORE_INDEX else TEACHER if label != IGNORE_INDEX else None
            for own, label in zip(said, self.labels, strict=True)
        ]
        # These columns would be read in place of the new labels, so they are renamed too.
        rivals = [*takewhile(lambda name: name != "label", rows.usual_names[1]), BEST_LABEL]
        moved = [*_ADDED, *filter(None, map(self.table.find, rivals))]
        self.header = with_new_columns(self.table.columns, moved)[: len(self.table.columns) + len(_ADDED)]
        renamed = dict(zip(self.table.columns, self.header, strict=False))
        self.types = {renamed[name]: kind for name, kind in self.table.types.items() if name in renamed}

    def records(self) -> Iterator[tuple[int, Sequence[Any]]]:
        rows = self.rows
        added = (
            Added(text, None if label == IGNORE_INDEX else rows.as_cell(label, rows.classes), [source])
            for text, label, source in zip(rows.texts, self.labels, self.sources, strict=True)
        )
        return with_added(rows.table, str(rows.columns.text), self.table.records(), added)

    def report(self) -> None:
        counts = Counter(self.sources).most_common()
        tell("Sources", ", ".join(f"{count:,} {source or 'without a label'}" for source, count in counts))
        used = {name for label in self.labels for name, _ in self.rows.claims(label)}
        if unused := [name for name in self.rows.listed or () if name not in {*used, OUTSIDE}]:
            warnings.warn(
                f"No row was given the class {listing(unused)}, so a model cannot learn it. If the texts have it, "
                "describe it better in --classes.",
                stacklevel=2,
            )
