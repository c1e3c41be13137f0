"""The tasks, and how a trainer tells which one it was given."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from ..rows import first_row
from .base import Task
from .multilabel import MultiLabelClassification
from .seq2seq import Generation
from .sequence import SequenceClassification
from .tagging import Tagging

TASK_CLASSES: dict[str, type[Task]] = {
    task.name: task for task in (SequenceClassification, Tagging, MultiLabelClassification, Generation)
}


def task_of_config(config: Any, architecture: str | None = None) -> type[Task]:
    """The task of a model of that `architecture`, by default the one that was saved with the config."""
    architecture = architecture or next(iter(getattr(config, "architectures", None) or ()), "")
    if architecture.endswith("ForTokenClassification"):
        return Tagging
    if getattr(config, "is_encoder_decoder", False) and not architecture.endswith("Classification"):
        return Generation
    several = getattr(config, "problem_type", None) == MultiLabelClassification.problem_type
    return MultiLabelClassification if several else SequenceClassification


def task_of_model(model: nn.Module) -> type[Task]:
    network = model.get_base_model() if hasattr(model, "peft_config") else model  # type: ignore[operator]
    return getattr(model, "task", None) or task_of_config(getattr(network, "config", None), type(network).__name__)


def choose_task(name: str | None, model: nn.Module | None, config: Any, dataset: Any) -> type[Task]:
    """The task of that `name`, else that of a `model` that is already built, else the one that the rows suggest."""
    if name is not None:
        return TASK_CLASSES[name]
    if model is not None and (task := task_of_model(model)) is not SequenceClassification:
        return task
    return task_of_config(config) if dataset is None else _task_of_row(first_row(dataset), config, model is not None)


def _task_of_row(row: Mapping[str, Any], config: Any, is_built: bool) -> type[Task]:
    label: Any = row.get("labels", row.get("label"))
    has_many = isinstance(label, list | tuple) or getattr(label, "ndim", 0) > 0
    if "tokens" in row and "input_ids" not in row and (has_many or {"tags", "ner_tags"} & set(row)):
        return Tagging
    if not has_many:
        generates = "target" in row and not {"label", "labels"} & set(row) and isinstance(row["target"], str)
        return Generation if generates and getattr(config, "is_encoder_decoder", False) else SequenceClassification
    if "input_ids" not in row or (is_built and config is not None):
        return MultiLabelClassification
    if getattr(config, "is_encoder_decoder", False):
        return Generation
    return Tagging if len(label) == len(row["input_ids"]) else MultiLabelClassification
