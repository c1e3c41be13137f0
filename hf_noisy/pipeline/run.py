"""A finished run's folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..data.delimited import read_own_csv
from ..errors import InputError
from ..files import PathLike, read_versioned

if TYPE_CHECKING:
    import datasets

FORMAT_VERSION = 1

MODEL = "model"
LABELS = "labels.csv"
METRICS = "metrics.json"
REPORT = "report.html"
CHECKPOINTS = "checkpoints"
# What the run was started with, and the user's own table for `export`.
RECIPE = "run.json"
TABLE = "table.jsonl"
# The sheet that a review in the terminal fills.
ANSWERS = "answers.csv"
CONTENTS = (MODEL, LABELS, METRICS, REPORT, CHECKPOINTS, RECIPE, TABLE)


@dataclass(frozen=True)
class Run:
    """What `fit` and `hf-noisy train` leave behind.

    Attributes:
        path: the run's folder. All of it but `model_path` is private.
        metrics: the content of `metrics.json`.
    """

    path: Path
    metrics: dict[str, Any]

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        path = Path(folder).expanduser()
        if not (path / METRICS).is_file():
            if (path / RECIPE).is_file():
                raise InputError(f"{path} holds an unfinished run. Repeat its train command with --resume.")
            raise InputError(f"{path} is not a run. Give the --output-dir of `hf-noisy train`.")
        return cls(path, read_versioned(path / METRICS, FORMAT_VERSION))

    @property
    def model_path(self) -> Path:
        """A stock checkpoint, which `transformers.pipeline` loads."""
        return self.path / MODEL

    @property
    def task(self) -> str:
        """`sequence`, `token`, `multilabel` or `seq2seq`."""
        return self.metrics.get("task", "sequence")

    @cached_property
    def labels(self) -> "datasets.Dataset":
        """The content of `labels.csv`: one row per training row, in input order."""
        import datasets

        return datasets.Dataset.from_dict(read_labels(self))


def read_labels(run: Run) -> dict[str, list[Any]]:
    """The columns of `labels.csv`. An empty cell is `None`, except in a text."""
    types = {"row": int, **dict.fromkeys(["p_wrong", "confidence", "beta", "p_missing", "p_spurious"], float)}
    columns = read_own_csv(run.path / LABELS)
    if not {"row", "text", "label", "p_wrong", "suggested_label"} <= columns.keys():
        raise InputError(f"{run.path / LABELS} has been changed: columns are missing. Restore it, or train again.")
    return {
        name: cells if name.startswith("text") else [types.get(name, str)(cell) if cell else None for cell in cells]
        for name, cells in columns.items()
    }


def model_folder(run_or_model: PathLike) -> PathLike:
    """A run's model, or the argument itself if it is no run."""
    is_run = any(Path(run_or_model, name).is_file() for name in (METRICS, RECIPE))
    return Run.load(run_or_model).model_path if is_run else run_or_model
