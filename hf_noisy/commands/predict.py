"""Add a model's predictions to a table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.frames import as_frame, index_of
from ..data.layouts.giving_back import Added, own_table
from ..data.writing import CONLL, check_new_table, check_room, write_conll, write_table
from ..errors import listing, memory_advice
from ..files import PathLike
from ..flags import REQUIRED, option
from ..output.console import tell
from ..run.data_config import FILE_HELP
from ..run.predictions import PredictionConfig, Predictions, is_list_of_texts
from ..run.served import MODEL_HELP, Served
from ..trainers.processes import join, with_help
from .export import TABLE_HELP

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class PredictConfig(PredictionConfig):
    run_or_model: PathLike = option(REQUIRED, MODEL_HELP, positional=True, metavar="RUN_OR_MODEL")
    data: Any = option(REQUIRED, f"{FILE_HELP}; or a .txt file with one text a line", positional=True, metavar="FILE")
    output: Path | None = option(None, TABLE_HELP, metavar="OUT", required=True)


def main(config: PredictConfig) -> None:
    """Only the command shares its work among a launcher's processes. A server may call `Run.predict` in one alone."""
    output = config.output
    assert output is not None
    predictions = _begin(Served(config.run_or_model), config)
    join()
    read = memory_advice("Lower --batch-size.")(predictions.read)
    rows = with_help(lambda share: _write(predictions, output, predictions.rows(share)), read)
    added = "" if output.suffix.lower() == CONLL else ", with predicted_label and confidence"
    tell("Wrote", f"{rows:,} rows to {output}{added}")
    if predictions.counts:
        tell("Predicted", listing(f"{name}: {count:,}" for name, count in predictions.counts.most_common()))
    _tell_share_kept(predictions)


def predict_frame(model: Served, config: PredictConfig) -> "pd.DataFrame":
    with memory_advice("Lower batch_size."):
        predictions = _begin(model, config)
        added = list(predictions.rows())
    _tell_share_kept(predictions)
    if config.output:
        _write(predictions, config.output, added)
    places, rows = zip(*predictions.records(added), strict=True)
    if is_list_of_texts(config.data):
        import pandas as pd

        # There are no types to restore, which would take a fifth of the time of one text.
        return pd.DataFrame(rows, columns=predictions.header)
    index, types = index_of(config.data), own_table(predictions.table).types
    return as_frame(predictions.header, rows, None if index is None else index[list(places)], types)


def _begin(model: Served, config: PredictConfig) -> Predictions:
    if config.output:
        check_new_table(config.output, conll=model.task.examples.has_tags)
        check_room(config.output, config.data)
    return Predictions(model, config.data, config)


def _tell_share_kept(predictions: Predictions) -> None:
    if predictions.config.precision is not None and predictions.texts:
        kept, threshold = predictions.counts.total(), predictions.thresholds.usual
        tell("Kept", f"{kept:,} rows ({kept / predictions.texts:.1%}), those of a confidence from {threshold:.4f} up")


def _write(predictions: Predictions, output: Path, added: Iterable[Added]) -> int:
    """Returns the number of rows."""
    count = 0

    def counted(rows: Iterable[Any]) -> Iterator[Any]:
        nonlocal count
        for row in rows:
            count += 1
            yield row

    if output.suffix.lower() == CONLL:
        write_conll(output, counted((row.text, row.label) for row in added if row.label))
    else:
        rows = counted(cells for _, cells in predictions.records(added))
        write_table(output, predictions.header, rows, types=own_table(predictions.table).types)
    return count
