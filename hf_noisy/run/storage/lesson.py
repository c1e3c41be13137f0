"""A run's copy of what its teacher concluded, which takes minutes to work out again for a million rows."""

from pathlib import Path

import numpy as np

from ...errors import InputError
from ...files import read_versioned, write_versioned
from ...teacher import Lesson

_FORMAT_VERSION = 1
_FACTS_FILE = "lesson.json"
_FACTS = ("calibrated", "one_sided", "accuracies", "student_weight")
_ARRAYS = ("posterior", "cross_fitted", "unanswered")


def save_lesson(lesson: Lesson, folder: Path) -> None:
    for name in _ARRAYS:
        np.save(folder / f"lesson_{name}.npy", getattr(lesson, name), allow_pickle=False)
    write_versioned(folder / _FACTS_FILE, {name: getattr(lesson, name) for name in _FACTS}, _FORMAT_VERSION)


def stored_lesson(folder: Path) -> Lesson | None:
    """`None` if there is no whole copy. The teacher can work the lesson out again, so nothing is lost."""
    try:
        facts = read_versioned(folder / _FACTS_FILE, _FORMAT_VERSION)
        arrays = {name: np.load(folder / f"lesson_{name}.npy", allow_pickle=False) for name in _ARRAYS}
        facts["accuracies"] = facts["accuracies"] and tuple(facts["accuracies"])
        return Lesson(**{name: facts[name] for name in _FACTS}, **arrays)
    except (InputError, OSError, EOFError, KeyError, ValueError):
        return None
