"""Which methods can learn which tasks."""

from collections.abc import Callable

from ..errors import InputError
from ..tasks import TASKS, Task


def _has_matrix(task: Task) -> bool:
    return task.exclusive and task.has_classes


# A method that is not here suits every task.
_NEEDS: dict[str, Callable[[Task], bool]] = {
    "label_smoothing": lambda task: task.exclusive,
    "noise_matrix": _has_matrix,
    "learned_matrix": _has_matrix,
    # It forgets the labels with the largest loss, and among tags those would be the entities.
    "co_teaching": lambda task: task.one_per_row,
    "relabel": lambda task: task.has_teacher,
}


def suits(task: Task, method: str) -> bool:
    return method not in _NEEDS or _NEEDS[method](task)


def check_method_suits(task: Task, method: str) -> None:
    if not suits(task, method):
        suited = " or ".join(other.label for other in TASKS.values() if suits(other, method))
        instead = ["auto", "ce", "fixed", "joint", "iterative", *(other for other in _NEEDS if suits(task, other))]
        raise InputError(
            f"The method {method} is for {suited}, and the task {task.name} has {task.label}. "
            f"Use one of {', '.join(instead)}."
        )
