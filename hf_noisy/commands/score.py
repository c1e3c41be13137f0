"""Rank the labels of rows that a run has not seen."""

import tempfile
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..constants import IGNORE_INDEX
from ..data.config import LabelConfig
from ..data.examples import Examples
from ..data.frames import as_frame, index_of
from ..data.layouts.giving_back import Added, own_records, own_table, with_added
from ..data.loading import read_held_out_examples
from ..data.writing import with_new_columns
from ..errors import InputError
from ..output.console import quiet_libraries
from ..run.scores import LabelScores, score_rows
from ..run.storage.folder import RunFolder
from ..run.storage.rows import stored_examples
from ..tasks import TaughtTask, task_named

if TYPE_CHECKING:
    import pandas as pd

    from ..modeling.embedder import Embedder
    from ..teacher import Teacher

_CHECKED_ROWS = 16
# The most by which bf16, float16 or another device changes the vectors.
_ROUNDING = 0.03


def score(run: RunFolder, data: Any, config: LabelConfig) -> "pd.DataFrame":
    """The table with `p_wrong`, `suggested_label` and `confidence`, and any columns of the task's own."""
    from ..run.teaching import embedder_of, teacher_of, teacher_vectors

    task, train = task_named(run.task), stored_examples(run)
    named = {name: column for name, column in vars(config).items() if column}
    columns = replace(train.columns, **{role: name for role, name in vars(config.columns).items() if name})
    examples = read_held_out_examples(
        data, replace(train, columns=columns, config=replace(train.config, **named)), "test"
    )
    with quiet_libraries():
        if teacher := teacher_of(run, train):
            task = task.taught()
            _check_same(embedder := embedder_of(run), teacher, task, train)
            vectors = teacher_vectors(task, embedder, examples, apart=teacher.vectors.ndim == 3)
            labels = task.flatten(examples, examples.labels)
            scores = score_rows(task, examples, teacher.predict(task.teacher_texts(examples), vectors, labels))
        else:
            scores = _score_with_model(run, examples)
    suggested = [
        None if label == IGNORE_INDEX else examples.as_cell(label, train.classes) for label in scores.suggested
    ]
    table, index = own_table(examples.table), index_of(data)
    others = zip(scores.p_wrong.tolist(), scores.confidence.tolist(), *scores.parts.values(), strict=True)
    added = map(Added, examples.texts, suggested, others)
    places, rows = zip(
        *with_added(examples.table, str(examples.columns.text), own_records(examples), added), strict=True
    )
    header = with_new_columns(table.columns, ["suggested_label", "p_wrong", "confidence", *scores.parts])
    return as_frame(header, rows, None if index is None else index[list(places)], table.types)


def _check_same(embedder: "Embedder", teacher: "Teacher", task: TaughtTask, train: Examples) -> None:
    """The teacher would read another model's vectors without a complaint, so some training rows are embedded again."""
    now = task.vectors(embedder, train.select(range(min(len(train), _CHECKED_ROWS)))).astype(float)
    then = teacher.embeddings[: len(now)].astype(float)
    if now.shape != then.shape or np.linalg.norm(now - then) > _ROUNDING * np.linalg.norm(then):
        raise InputError(
            f"The embedder {embedder.model} is no longer the model that the run was made with. Restore it, or run "
            "again."
        )


def _score_with_model(run: RunFolder, examples: Examples) -> LabelScores:
    from ..modeling.loading import load_tokenizer
    from ..run.student.label_scores import score_targets
    from ..run.student.trainer_data import dataset_of
    from ..trainers.noisy import NoisyConfig, NoisyTrainer
    from ..trainers.noisy_model import NoisyModel

    with tempfile.TemporaryDirectory() as scratch:
        args = NoisyConfig(scratch, loss_type="ce", max_length=run.metrics["settings"]["max_length"], task=run.task)
        tokenizer = load_tokenizer(run.model_path)
        trainer = NoisyTrainer(NoisyModel.from_pretrained(run.model_path), args, processing_class=tokenizer)
        return score_targets(trainer, examples, trainer.score_labels(dataset_of(examples)))
