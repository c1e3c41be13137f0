"""Opening a finished run to learn from more answers: for a review, and for an export."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.examples import Examples
from ..data.votes.descriptions import with_descriptions
from ..errors import InputError
from ..review.beliefs import Scores
from ..review.collecting import with_sheets
from ..review.learner import Learner
from ..review.session import Session
from ..review.store import AnswerStore
from ..tasks import task_named
from .data_config import SheetConfig
from .storage import migrations
from .storage.folder import ANSWERS, TEACHER, RunFolder
from .storage.record import collected_sheets, stored_record
from .storage.rows import parsed, read_labels

if TYPE_CHECKING:
    from ..teacher import Lesson, Teacher


def open_session(
    run: RunFolder, *, classes: Any = None, seed: int = 0, for_sheet: bool = False, allow_new_classes: bool = False
) -> Session:
    """A sheet is drawn from the stored lesson. Any other review has the teacher get ready for the first answer."""
    store, record = AnswerStore(run.path / ANSWERS), stored_record(run)
    record = replace(record, examples=with_descriptions(record.examples, classes))
    teacher, lesson = _teacher(run, record.examples)
    parts = (record, task_named(run.task), _scores(run, record.examples), store, teacher, seed)
    return Session(*parts, lesson if for_sheet else None, allow_new_classes=allow_new_classes)


def learned(run: RunFolder, config: SheetConfig) -> Learner:
    """As the page has it, once it has learned from the run's answers and then from the config's sheets."""
    first = stored_record(run)
    first = replace(first, as_votes=first.as_votes or config.answers_as_votes)
    how = {"allow_new_classes": config.allow_new_classes}
    record = with_sheets(with_sheets(first, collected_sheets(run), **how), config.sheets, **how)
    is_needed = len(record.lines) > len(first.lines) or (record.lines and migrations.has_teacher(run.metrics))
    teacher, lesson = _teacher(run, first.examples) if is_needed else (None, None)
    is_as_stored = first.as_votes == bool(run.metrics["options"].get("answers_as_votes"))
    learner = Learner(
        first, task_named(run.task), _scores(run, first.examples), teacher, lesson if is_as_stored else None
    )
    learner.learn(record)
    return learner


def _scores(run: RunFolder, train: Examples) -> Scores:
    labels = read_labels(run, ("p_wrong", "confidence", "suggested_label", "suspect"))
    p_wrong, confidence = (np.array(labels[name], dtype=float) for name in ("p_wrong", "confidence"))
    proven = run.metrics.get("teacher", {}).get("proven", False)
    return Scores(p_wrong, confidence, parsed(run, train, labels["suggested_label"]), labels.get("suspect"), proven)


def _teacher(run: RunFolder, train: Examples) -> tuple["Teacher | None", "Lesson | None"]:
    from .storage.lesson import stored_lesson
    from .teaching import teacher_of

    try:
        teacher = teacher_of(run, train)
    except InputError as error:
        warnings.warn(f"{error} Until then, the run's own scores stand, and answers teach nothing.", stacklevel=2)
        return None, None
    return teacher, stored_lesson(run.path / TEACHER) if teacher else None
