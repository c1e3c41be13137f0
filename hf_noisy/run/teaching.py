"""A run's teacher: building it from the inputs, saying what it found, and keeping it in the run."""

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..constants import IGNORE_INDEX
from ..data.examples import Examples
from ..errors import listing
from ..files import PathLike, staged, write_text
from ..labels.line import UNKNOWN
from ..maths import on_disk
from ..output.console import tell
from ..output.wording import METRIC_NAMES
from ..review.judging import Judgement, judge
from ..tasks import Task, TaughtTask, task_named
from ..teacher import AllowedClasses, Lesson, Teacher, load_teacher
from ..teacher.base import check_size
from .inputs import Inputs
from .sources import prepare_teacher
from .storage import migrations
from .storage.folder import TEACHER, RunFolder
from .storage.record import stored_record
from .storage.rows import stored_examples

if TYPE_CHECKING:
    from ..modeling.embedder import Embedder

# The texts that the teacher has beyond the training rows.
_MORE_TEXTS = "more_texts.json"
# The rows whose vectors are in memory at once in float32, on their way to the teacher.
_PART = 2**17


def open_embedder(model: PathLike, **settings: Any) -> "Embedder":
    from ..modeling.embedder import Embedder

    def say_progress(done: int, total: int) -> None:
        tell("Embedding", f"{done:,} of {total:,} new texts")

    return Embedder(model, progress=say_progress, **settings)


def describe_embedder(embedder: "Embedder") -> dict[str, Any]:
    """What a run keeps, to embed further texts in the same way."""
    model = Path(embedder.model).absolute() if Path(embedder.model).is_dir() else embedder.model
    return {"model": str(model), "max_length": embedder.max_length, "max_chunks": embedder.max_chunks}


def embedder_of(run: RunFolder) -> "Embedder":
    """The embedder of the run's teacher. For a run that stored no teacher, that is its own model."""
    return open_embedder(**run.metrics.get("embedder") or {"model": run.model_path, "max_chunks": 1})


def teach(
    inputs: Inputs, embedder: "Embedder", seed: int, unlabelled: Examples | None = None
) -> tuple[Teacher, Judgement]:
    """A teacher of the training rows, then of any trusted rows, which count as answers, and then of `unlabelled`."""
    teacher = _prepared(
        inputs.task.taught(), inputs.train, embedder, seed, [*filter(None, [inputs.trusted, unlabelled])]
    )
    if inputs.order:
        teacher.declare_order(inputs.order)
    if scale := scale_of(teacher):
        tell("Scale", f"the classes are ordered: {listing(scale)}")
    return teacher, judge(inputs.record, inputs.task, teacher)


def scale_of(teacher: Teacher | None) -> list[str]:
    """The classes from the lowest up, if they form a scale."""
    places = None if teacher is None else teacher.places
    return [] if teacher is None or places is None else [teacher.classes[index] for index in places.argsort()]


def teacher_vectors(task: TaughtTask, embedder: "Embedder", examples: Examples, *, apart: bool = True) -> np.ndarray:
    """The texts of a pair are embedded together and, if asked, also `apart`."""
    together = task.vectors(embedder, examples).astype(np.float16)
    if not (apart and examples.pairs):
        return together
    return np.stack([together, *(embedder(texts) for texts in examples.text_columns)], axis=1, dtype=np.float16)


def _vectors_in_parts(task: TaughtTask, embedder: "Embedder", splits: Iterable[Examples]) -> Iterator[np.ndarray]:
    for examples in splits:
        rows, texts = range(len(examples)), replace(examples, votes=None)
        for part in (rows[start : start + _PART] for start in rows[::_PART]):
            if len(part) < len(rows):
                tell("Embedding", f"rows {part.start + 1:,} to {part.stop:,} of {len(rows):,}")
            yield teacher_vectors(task, embedder, texts.select(part))


def _prepared(
    task: TaughtTask, train: Examples, embedder: "Embedder", seed: int = 0, trusted: Sequence[Examples] = ()
) -> Teacher:
    texts, labels = task.teacher_texts(train), task.flatten(train, train.labels)
    check_size(len(train), train.classes, len(labels) * task.num_choices(train.classes))
    vectors = on_disk.concatenate(_vectors_in_parts(task, embedder, [train, *trusted]))
    truths = [np.full(len(labels), IGNORE_INDEX)]
    for rows in trusted:
        texts += task.teacher_texts(rows)
        truths.append(task.flatten(rows, rows.labels))
    truth = np.concatenate(truths)
    unknown = np.full(len(truth), IGNORE_INDEX)
    labels = np.concatenate([labels, unknown[len(labels) :]])
    teacher = prepare_teacher(task, train, embedder, texts, vectors, labels, seed)
    drawn = [UNKNOWN] * len(texts)
    teacher.answers = AllowedClasses.from_marks(labels, teacher.starts, unknown, truth, drawn, teacher.choices)
    return teacher


def describe_lesson(lesson: Lesson, task: Task, *, has_votes: bool) -> dict[str, Any]:
    """Say how good the teacher's labels are, and return that for `metrics.json`."""
    given, corrected, proven = lesson.comparison or (None, None, False)
    if lesson.comparison:
        measure = METRIC_NAMES[task.metric]
        scores = f"the {measure} of your labels is {given:.0%}, and that of our corrected labels {corrected:.0%}"
        verdict = "" if proven else " That is no proof, so an export changes only the labels that you corrected."
        tell("Teacher", f"on the rows that were checked at random, {scores}.{verdict * (not has_votes)}")
    elif lesson.one_sided:
        tell("Teacher", "the answers do not look like a random sample, so they are used with caution")
    return {
        "calibrated": lesson.calibrated,
        "one_sided": lesson.one_sided,
        "followed": lesson.followed,
        "proven": proven,
        "cross_fitted_accuracy": corrected,
        "given_label_accuracy": given,
    }


def save_teacher(teacher: Teacher, training_rows: int, folder: Path) -> None:
    shutil.rmtree(folder / TEACHER, ignore_errors=True)
    with staged(folder / TEACHER) as partial:
        teacher.save(partial)
        write_text(partial / _MORE_TEXTS, json.dumps(teacher.texts[training_rows:]))


def teacher_of(run: RunFolder, train: Examples | None = None) -> Teacher | None:
    """The run's teacher, if its task has one. `train` are its rows, for a caller that has read them already.

    For a run that stored none, one is built from its rows and its model.
    """
    task = task_named(run.task)
    if not isinstance(task, TaughtTask):
        return None
    train = train or stored_examples(run)
    if not migrations.has_teacher(run.metrics):
        teacher = _prepared(task, train, embedder_of(run))
        teacher.answers = task.allowed(train, stored_record(run).answers())
        return teacher
    more = run.path / TEACHER / _MORE_TEXTS
    texts = task.teacher_texts(train) + (json.loads(more.read_text(encoding="utf-8")) if more.is_file() else [])
    return load_teacher(run.path / TEACHER, texts)
