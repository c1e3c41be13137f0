"""Reading a test file for one or two models, and predicting its rows."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...cells import name_key
from ...constants import IGNORE_INDEX
from ...data.columns import Columns
from ...data.config import LabelConfig
from ...data.examples import Examples, Label, renumbered
from ...data.layouts.giving_back import own_table
from ...data.loading import read_held_out_examples
from ...data.table import Table
from ...errors import InputError, listing
from ...flags import flag
from ...labels.class_map import ClassMap
from ...labels.record import Record
from ...maths.spans import OUTSIDE, spans_of, split_tag, tags_of
from ...tasks import Task
from ..overlap import seen_in_training
from ..served import Served
from ..storage.record import stored_record
from .scores import Guesses


@dataclass(frozen=True)
class Trial:
    """A test file, and the one or two models to score on it.

    Attributes:
        record: all rows of the file, in its classes and then those of the models. It has no answers yet.
        names: for each model, today's name of each of its classes.
        scored: the rows with a text and a label that no model was trained on.
        seen: how many more would be scored, if no model had been trained on them.
    """

    models: Sequence[Served]
    record: Record
    names: list[list[str]]
    scored: list[int]
    seen: int

    @classmethod
    def read(cls, data: Any, models: Sequence[Served], config: LabelConfig) -> Self:
        """The file is read as the first run's training file was, and through the later run's class map."""
        task = _common_task(models)
        trained = {model: stored_record(model.run) for model in models if model.run}
        nothing = Record(task.examples(Table("", [], tuple), Columns(), [], [], [], []))
        records = list(trained.values()) or [nothing]
        like, class_map = records[0].examples, max((one.class_map for one in records), key=lambda one: len(one.steps))
        classes, names = list(like.classes), list[list[str]]()

        def in_all_classes(rows: Examples) -> Examples:
            """The rows are then given the `classes`, which can only be completed once the file's are known."""
            rows = class_map.apply(rows)
            for model in models:
                later = class_map.since(trained[model].class_map.stamp) if model in trained else ClassMap()
                names.append([later.rename(name, of_tag=rows.has_tags) for name in _class_names(model, rows)])
            classes[:] = _all_classes(rows, models, names)
            return rows

        columns = replace(like.columns, **{role: name for role, name in vars(config.columns).items() if name})
        named = {option: name for option, name in vars(config).items() if option in vars(LabelConfig()) and name}
        like = replace(like, columns=columns, classes=classes, config=replace(like.config, **named))
        rows = read_held_out_examples(data, like, "test", in_all_classes)
        for option, name in named.items():
            own_table(rows.table).require(name, f"Check {flag(option)}.")
        for model in models:
            model.check_pairs(rows.columns)
        seen = np.any([np.zeros(len(rows)), *(seen_in_training(rows, one.examples) for one in trained.values())], 0)
        usable = [row for row in rows.labelled_rows if any(column[row].strip() for column in rows.text_columns)]
        if not (scored := [row for row in usable if not seen[row]]):
            raise InputError(
                f"{rows.table.name} has no labelled text that is not also a training row, so it cannot show how the "
                "model does on new texts. Give other rows or, to score these all the same, the run's model folder."
            )
        return cls(models, Record(rows, (), class_map), names, scored, len(usable) - len(scored))

    def predict(self, batch_size: int) -> tuple[list[Guesses], int]:
        """Each model's labels for the scored rows, and the number of texts that any of them had to cut."""
        from ..sharing import predict_together

        rows, found, cut = self.record.examples.select(self.scored), [], set[int]()
        for model, names in zip(self.models, self.names, strict=True):
            encoding = model.task.encoding()(model.classes)
            with model.in_use(batch_size) as predictor:
                labels, confidence = predict_together(encoding, predictor, rows.text_columns)
                if not encoding.by_word:
                    cut.update(np.flatnonzero(predictor.is_cut(rows.text_columns)).tolist())
            found.append(Guesses(_translated(labels, names, rows), confidence))
        return found, len(cut)


def _common_task(models: Sequence[Served]) -> Task:
    task = models[0].task
    for model in models:
        if not model.task.has_classes:
            raise InputError(f"{model.name} generates text, and only classifiers and taggers can be evaluated.")
        if model.task is not task:
            raise InputError(f"{models[0].name} gives {task.label}, but {model.name} gives {model.task.label}.")
    return task


def _all_classes(rows: Examples, models: Sequence[Served], names: Sequence[list[str]]) -> list[str]:
    """Those of the file, and then the others of the models."""
    classes = {name_key(name): name for name in rows.classes}
    used = [name for name, count in rows.class_counts().items() if count and not (rows.has_tags and name == OUTSIDE)]
    for model, of_model in zip(models, names, strict=True):
        own = {name_key(name): name for name in _in_bio(of_model, rows) if name}
        unknown = [name for name in used if name_key(name) not in own]
        if unknown and unknown == used:
            raise InputError(
                f"{rows.table.name} has the classes {listing(used)}, but {model.name} has {listing(model.classes)}. "
                "Give the file's labels the model's names."
            )
        if unknown:
            warnings.warn(f"{model.name} has no class {listing(unknown)}, so it gets those wrong.", stacklevel=2)
        classes |= {key: name for key, name in own.items() if key not in classes}
    return list(classes.values())


def _class_names(model: Served, rows: Examples) -> list[str]:
    """A model that calls its classes LABEL_0, LABEL_1 and so on knows them by their numbers."""
    is_numbered = all(map(str.isdigit, rows.classes))
    return [re.sub(r"^LABEL_(?=\d+$)", "", name) if is_numbered else name for name in model.classes]


def _in_bio(classes: list[str], rows: Examples) -> list[str]:
    """Tags are compared in BIO, whatever scheme a model has."""
    if not rows.has_tags:
        return classes
    return [f"{prefix}-{kind}" for _, kind in map(split_tag, classes) if kind for prefix in "BI"]


def _translated(labels: Sequence[Label], names: Sequence[str], rows: Examples) -> list[Label]:
    """From the ids of a model whose classes have these `names` to those of the rows."""
    ids = {name_key(name): index for index, name in enumerate(rows.classes)}
    if not rows.has_tags:
        new_ids = [ids.get(name_key(name), IGNORE_INDEX) for name in names]
        return [renumbered(label, new_ids) for label in labels]
    tagged = (tags_of(spans_of(names[tag] for tag in label), len(label)) for label in labels)
    return [tuple(ids[name_key(tag)] for tag in tags) for tags in tagged]
