"""A trained model, by the name that the user gave: of a run, a model folder or a repository on the Hub."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.columns import Columns
from ..errors import InputError
from ..files import PathLike
from ..model_folder import CONFIG_FILE, INFO_FILE, read_info
from ..output.console import quiet_libraries
from ..tasks import Task, task_named
from .confidence import StoredConfidence
from .storage.folder import RunFolder, model_folder
from .storage.rows import stored_columns, stored_layout

if TYPE_CHECKING:
    from ..modeling.inference import Predictor

MODEL_HELP = "a run, a model folder or a Hub name"

# A server's threads share one model, and neither a tokenizer nor a model with hooks can serve two at a time.
_IN_USE = threading.RLock()


class Served:
    """Each part is read when it is first needed, and then kept. The weights come last, after a command's checks."""

    def __init__(self, run_or_model: PathLike) -> None:
        self.name, path = str(run_or_model), Path(run_or_model).expanduser()
        path = path if path.exists() else Path(run_or_model)
        self.model = model_folder(path)
        self.run = None if self.model == path else RunFolder.load(path)

    @cached_property
    def _described_in(self) -> Path:
        """A folder with the model's small files. Of a model on the Hub, only those are downloaded."""
        if Path(self.model).is_dir():
            return Path(self.model)
        from ..modeling.loading import local_folder

        return local_folder(self.name, [INFO_FILE, CONFIG_FILE])

    @cached_property
    def info(self) -> dict[str, Any]:
        return read_info(self._described_in)

    @cached_property
    def task(self) -> Task:
        """A folder of ours says it, without the seconds that importing transformers takes."""
        if self.info and self.info.get("method") != "tapt":
            return task_named(self.info.get("task"))
        from ..tasks.detection import task_of_config

        return task_of_config(self._config)

    @cached_property
    def _config(self) -> Any:
        from ..modeling.loading import load_config

        return load_config(self._described_in)

    @cached_property
    def columns(self) -> Columns:
        """Those of the training file. Only a run knows them."""
        return stored_columns(self.run) if self.run else Columns()

    @cached_property
    def entity(self) -> Any:
        """The form that an entity had in the training file."""
        return stored_layout(self.run).entity if self.run else None

    def check_pairs(self, columns: Columns) -> None:
        if (self.info.get("text_pairs") or self.columns.text_pair) and columns.text_pair is None:
            raise InputError(f"{self.name} was trained on pairs of texts. Name the second with --text-pair-column.")

    @cached_property
    def folder(self) -> Path:
        from ..modeling.loading import local_folder

        return local_folder(self.model if Path(self.model).is_dir() else self.name)

    @cached_property
    def predictor(self) -> "Predictor":
        from ..modeling.inference import Predictor

        with quiet_libraries():
            settings, auto_class = self.info.get("settings", {}), self.task.encoding().auto_class
            return Predictor.load(self.folder, auto_class, settings.get("max_length"), settings.get("max_chunks", 1))

    @cached_property
    def classes(self) -> list[str]:
        return [str(name) for _, name in sorted(self._config.id2label.items())]

    @cached_property
    def confidence(self) -> StoredConfidence:
        return StoredConfidence.load(self.folder)

    @contextmanager
    def in_use(self, batch_size: int) -> Iterator["Predictor"]:
        import torch

        with _IN_USE:
            predictor = replace(self.predictor, batch_size=batch_size)
            with torch.inference_mode():
                yield predictor
