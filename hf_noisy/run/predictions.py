"""A model's predictions for a table: one output row for every input row, in order."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..constants import IGNORE_INDEX
from ..data.columns import Columns
from ..data.config import TextConfig
from ..data.examples import Label, class_ids
from ..data.layouts.giving_back import Added, own_table, with_added
from ..data.loading import find_texts
from ..data.table import Record, Table, is_empty
from ..data.writing import with_new_columns
from ..errors import InputError, check_range
from ..flags import option
from ..maths.familiarity import doubt
from ..tasks import Task
from ..trainers.processes import Share
from .served import Served
from .thresholds import Thresholds

if TYPE_CHECKING:
    from ..modeling.inference import Predictor


@dataclass(frozen=True, kw_only=True)
class PredictionConfig(TextConfig):
    batch_size: int = option(32, "32 by default", metavar="N")
    probabilities: bool = option(False, "add each class's probability, as p_CLASS")
    threshold: str | float | Mapping[str, float] | None = option(
        None,
        "P: predict only classes of at least this probability. CLASS=P,...: predict such a class from P up",
        metavar="P",
        type=str,
    )
    precision: float | None = option(None, "label only as many rows as can be right at this rate", metavar="P")


class Part(NamedTuple):
    """What is `added` to each of some rows, the `labels` of those with a text, and the `cut` ones' places."""

    added: list[Added]
    labels: list[Label]
    cut: list[int]


class Predictions:
    """Works out what is added to each row. Making it checks the table, and the model is loaded for the first rows.

    Attributes:
        added: the names of the new columns.
        counts: how often each class has been predicted so far, and `texts` how many the model has read.
    """

    def __init__(self, model: Served, data: Any, config: PredictionConfig) -> None:
        check_range("batch_size", config.batch_size, 1)
        self.model, self.config, task = model, config, model.task
        if (config.probabilities or config.threshold is not None) and not task.has_probabilities:
            raise InputError(f"--probabilities and --threshold are for classes, and this model gives {task.label}.")
        if config.precision is not None:
            _check_precision(config, task)
        self.table, self.columns = open_texts_for(model, data, config.columns)
        if config.precision is None:
            self.thresholds = Thresholds.parse(config.threshold, model.classes, exclusive=task.exclusive)
        else:
            self.thresholds = Thresholds.for_precision(config.precision, model.confidence, model.classes)
        self.familiar = model.confidence.familiar
        self.added = [
            *("predicted_label", "confidence"),
            *(["unfamiliar"] if self.familiar else []),
            *(f"p_{name}" for name in model.classes if config.probabilities),
        ]
        self.header = with_new_columns(own_table(self.table).columns, self.added)
        self.counts, self.texts = Counter[str](), 0

    def rows(self, share: Share | None = None) -> Iterator[Added]:
        """`share` stands in for `map(self.read, parts)`."""
        from ..modeling.rows import ROWS_AT_ONCE

        records, cut = self.model.task.examples.text_records(self.table, self.columns), list[int]()
        rows = ((place, texts) for (place, _), texts in records)
        parts = iter(lambda: list(islice(rows, ROWS_AT_ONCE)), [])
        for part in share(parts) if share else map(self.read, parts):
            cut += part.cut
            self.texts += len(part.labels)
            self.counts.update(self.model.classes[index] for label in part.labels for index in class_ids(label))
            yield from part.added
        if cut:
            problem = f"more than the {self.model.predictor.chunker.most_tokens:,} tokens that the model reads"
            self.table.warn(cut, problem, "The rest of such a text is cut.")

    def read(self, rows: list[tuple[int, list[str]]]) -> Part:
        """The predictions for some rows, each of which is its place and its texts."""
        added = [Added(texts[0], None, [None] * len(self.added[1:])) for _, texts in rows]
        if not (filled := [row for row, (_, texts) in enumerate(rows) if "".join(texts).strip()]):
            return Part(added, [], [])
        task, classes = self.model.task, self.model.classes
        texts = [list(column) for column in zip(*(rows[row][1] for row in filled), strict=True)]
        with self.model.in_use(self.config.batch_size) as predictor:
            if task.has_probabilities:
                labels, numbers = self._classify(predictor, texts)
            else:
                labels, *numbers = task.encoding()(classes).predict(predictor, texts)
            cut = [] if task.encoding().by_word else np.flatnonzero(predictor.is_cut(texts)).tolist()
        cells = (None if label == IGNORE_INDEX else task.examples.as_cell(label, classes) for label in labels)
        found = map(Added, texts[0], cells, np.column_stack(numbers).astype(float).round(6).tolist())
        for row, own in zip(filled, found, strict=True):
            added[row] = own
        return Part(added, labels, [rows[filled[index]][0] for index in cut])

    def _classify(self, predictor: "Predictor", texts: list[list[str]]) -> tuple[list[Label], list[np.ndarray]]:
        """Each text's class or classes, and the columns of numbers that follow them."""
        logits, features = predictor.logits_and_features(texts) if self.familiar else (predictor.logits(texts), None)
        labels, confidences, probabilities = self.thresholds.decide(logits)
        numbers = [confidences]
        if self.familiar and features is not None:
            numbers.append(self.familiar.unfamiliar(features, doubt(logits, exclusive=self.model.task.exclusive)))
        return labels, [*numbers, probabilities] if self.config.probabilities else numbers

    def records(self, added: Iterable[Added]) -> Iterator[Record]:
        """The user's records with the new cells. One that is all empty keeps its place too."""
        own, blank = own_table(self.table), [None] * len(self.added)
        empty = ((place, [*cells, *blank]) for place, cells in own.read() if is_empty(cells))
        filled = with_added(self.table, str(self.columns.text), own.records(), added)
        return heapq.merge(filled, empty, key=itemgetter(0))


def _check_precision(config: PredictionConfig, task: Task) -> None:
    task.check_one_class("--precision")
    if config.threshold is not None:
        raise InputError("--precision chooses the threshold itself. Leave out --threshold.")
    if not isinstance(config.precision, float) or not 0 < config.precision < 1:
        raise InputError(f"--precision is {config.precision!r}, but must lie between 0 and 1, as 0.95 does.")


def is_list_of_texts(data: Any) -> bool:
    return isinstance(data, list) and not any(isinstance(row, dict | tuple | list) for row in data)


def open_texts_for(model: Served, data: Any, named: Columns) -> tuple[Table, Columns]:
    kind = model.task.examples
    if is_list_of_texts(data):
        data = [{"text": text} for text in data]
    try:
        by_character = model.info.get("by_character", False)
        table, columns = find_texts(kind, data, named, model.columns, by_character=by_character)
    except InputError:
        # Rows that are all empty show no column of texts, and need none.
        table = kind.open(data, named, None)
        if any(table.records()) or not any(table.read()):
            raise
        return table, Columns(text=table.columns[0])
    if table.in_memory:
        table.name = "the given data"
    if table.layout.entity is None:
        table.layout = replace(table.layout, entity=model.entity)
    model.check_pairs(columns)
    return table, columns
