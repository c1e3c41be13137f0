"""The options that say what a run reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..constants import NAMED_DATASETS
from ..data.config import TableConfig
from ..data.named import fetch_dataset
from ..data.reading import as_sources
from ..errors import InputError
from ..files import PathLike
from ..flags import option
from ..tasks import SEQUENCE, TASKS, Task, task_named

FILE_HELP = "a CSV, TSV, JSON Lines, JSON, Parquet or .xlsx file, a saved `datasets` folder, or a Hub data set's name"
_TASK_HELP = "; ".join(f"{name}: {task.label}" for name, task in TASKS.items())


@dataclass(frozen=True, kw_only=True)
class TaskConfig:
    """What a label is."""

    task: str = option(SEQUENCE.name, f"{_TASK_HELP}. By default, {SEQUENCE.name}", choices=TASKS, metavar="NAME")

    @property
    def task_facts(self) -> Task:
        return task_named(self.task)


@dataclass(frozen=True, kw_only=True)
class CorpusConfig(TaskConfig):
    """The rows to learn from."""

    data: Any = option(None, FILE_HELP, positional=True, metavar="FILE")
    dataset: str | None = option(None, "a published data set, in place of a file", choices=NAMED_DATASETS)
    unlabeled: Any = option(None, "more texts, as a table or a .txt file; repeatable", action="append", metavar="FILE")

    def files(self) -> dict[str, Any]:
        """The training data as `train`, and the other splits that a published data set brings."""
        if self.dataset is not None and self.task_facts is not SEQUENCE:
            raise InputError(f"--dataset {self.dataset} has one class per row. Leave out --task.")
        if (self.data is None) == (self.dataset is None):
            raise InputError("Give either a file or --dataset NAME.")
        return {"train": self.data} if self.dataset is None else fetch_dataset(self.dataset)


@dataclass(frozen=True, kw_only=True)
class SheetConfig:
    """Reviewers' answers."""

    reviewed: Any = option((), "a filled review sheet; repeatable", action="append", metavar="SHEET")
    allow_new_classes: bool = option(False, "let a correction name a class that the training data lacks")
    answers_as_votes: bool = option(False, "let the other evidence outvote an answer, even a lone reviewer's")

    @property
    def sheets(self) -> list[Any]:
        return as_sources(self.reviewed)


@dataclass(frozen=True, kw_only=True)
class DataConfig(SheetConfig, TableConfig, CorpusConfig):
    """All that a run reads."""

    previous: PathLike | None = option(None, "an earlier run, whose answers and class map carry over", metavar="RUN")
    class_map: Any = option(None, "a table of old and new: it renames, merges or drops classes", metavar="FILE")
    ordered: str | Sequence[str] | None = option(None, "the classes of a scale, from the lowest up", metavar="A,B,C")
    is_correct_column: str | None = option(None, "a column of FILE with a reviewer's yes or no", metavar="NAME")
    correction_column: str | None = option(None, "a column of FILE with a reviewer's corrections", metavar="NAME")
    validation: Any = option(None, "rows on which the checkpoint is chosen", metavar="FILE")
    trusted_validation: bool = option(False, "the validation labels are right")
    test: Any = option(None, "rows that are only scored", metavar="FILE")
    trusted_test: bool = option(False, "tell the report and the card that the test labels are right")
