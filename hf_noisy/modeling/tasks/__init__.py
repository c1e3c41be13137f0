"""The tasks, and how a trainer tells which one it was given."""

from typing import Any

from torch import nn

from ..rows import first_row
from ..wrapper import stock_model
from .base import Task
from .multilabel import MultiLabelClassification
from .seq2seq import Generation
from .sequence import SequenceClassification
from .tagging import Tagging

TASK_CLASSES: dict[str, type[Task]] = {
    task.name: task for task in (SequenceClassification, Tagging, MultiLabelClassification, Generation)
}


def task_of_config(config: Any) -> type[Task]:
    """The task of the model that was saved with this config."""
    architecture = next(iter(getattr(config, "architectures", None) or ()), "")
    return _task_of(config, architecture, generates=not architecture.endswith("Classification"))


def task_of_model(model: nn.Module) -> type[Task]:
    task: Any = getattr(model, "task", None)
    if task in TASK_CLASSES.values():
        return task
    network = stock_model(model)
    return _task_of(getattr(network, "config", None), type(network).__name__, generates=hasattr(network, "generate"))


def _task_of(config: Any, architecture: str, *, generates: bool) -> type[Task]:
    if architecture.endswith("ForTokenClassification"):
        return Tagging
    if generates and getattr(config, "is_encoder_decoder", False):
        return Generation
    several = getattr(config, "problem_type", None) == MultiLabelClassification.problem_type
    return MultiLabelClassification if several else SequenceClassification


def choose_task(name: str | None, model: nn.Module | None, config: Any, dataset: Any) -> type[Task]:
    """The task of that `name`, else the one that the training rows suggest, and a `model` that is already built."""
    if name is not None:
        return TASK_CLASSES[name]
    if dataset is None:
        return task_of_config(config) if model is None else task_of_model(model)
    row, built = first_row(dataset), None if model is None else task_of_model(model)
    label: Any = row.get("labels", row.get("label"))
    has_many = isinstance(label, list | tuple) or getattr(label, "ndim", 0) > 0
    if built in (Tagging, Generation) or (has_many and built is MultiLabelClassification):
        return built
    if "tokens" in row and "input_ids" not in row and (has_many or (label is None and "text" not in row)):
        return Tagging
    is_generator = model is None and getattr(config, "is_encoder_decoder", False)
    if is_generator and ("input_ids" in row if has_many else label is None and "target" in row):
        return Generation
    if not has_many:
        return SequenceClassification
    is_classifier = model is not None and config is not None
    return (
        Tagging if not is_classifier and len(label) == len(row.get("input_ids", ())) > 0 else MultiLabelClassification
    )
