"""A saved model's predictions for a table, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.columns import Columns
from ..data.examples import class_ids
from ..data.tasks import EXAMPLES
from ..data.writing import CONLL, check_new_table, with_new_columns, write_conll, write_table
from ..errors import InputError, check_range, memory_advice
from ..files import PathLike
from ..model_folder import read_info
from .console import quiet_libraries
from .run import METRICS, Run, model_folder

if TYPE_CHECKING:
    from ..modeling.inference import Predictor


def predict(
    run_or_model: PathLike,
    data: Any,
    output: Path,
    *,
    text_column: str | None = None,
    text_pair_column: str | None = None,
    batch_size: int = 32,
) -> tuple[int, Counter[str]]:
    """Write the table with `predicted_label` and `confidence` added. Returns its rows, and each class's count."""
    check_range("batch_size", batch_size, 1)
    model_name = model_folder(run_or_model)
    kind = EXAMPLES[_task_of(model_name)]
    check_new_table(output, kind.task)
    trained_on = Run.load(run_or_model).metrics["inputs"] if Path(run_or_model, METRICS).is_file() else {}
    hint = Columns(trained_on.get("text_column"), trained_on.get("text_pair_column"))
    table = kind.open(data, Columns(text_column or hint.text, text_pair_column or hint.text_pair), None)
    named = Columns(text_column or hint.found_in(table).text, text_pair_column or hint.text_pair)
    columns = kind.find_columns(table, named, labelled=False)
    if read_info(Path(model_name)).get("text_pairs") and columns.text_pair is None:
        raise InputError(f"{run_or_model} was trained on pairs of texts. Name the second with --text-pair-column.")

    from ..modeling.inference import CHUNK
    from ..modeling.tasks import TASK_CLASSES

    rows, counts = 0, Counter[str]()

    def predictions() -> Iterator[tuple[Sequence[Any], str, Any, float]]:
        nonlocal rows
        records = kind.text_records(table, columns)
        while chunk := list(islice(records, CHUNK)):
            texts = [list(column) for column in zip(*(row_texts for _, row_texts in chunk), strict=True)]
            labels, confidences = task.predict(predictor, texts)
            rows += len(labels)
            counts.update(task.classes[index] for label in labels for index in class_ids(label))
            for ((_, cells), (text, *_)), label, confidence in zip(chunk, labels, confidences.tolist(), strict=True):
                yield cells, text, kind.as_cell(label, task.classes), round(confidence, 6)

    with quiet_libraries(), memory_advice("Lower --batch-size."):
        predictor = _load(model_name, TASK_CLASSES[kind.task].auto_class, batch_size)
        task = TASK_CLASSES[kind.task]([str(name) for _, name in sorted(predictor.model.config.id2label.items())])
        if output.suffix.lower() == CONLL:
            write_conll(output, ((text, tags) for _, text, tags, _ in predictions()))
        else:
            header = with_new_columns(table.columns, ["predicted_label", "confidence"])
            write_table(output, header, ([*cells, *added] for cells, _, *added in predictions()))
    return rows, counts


def _task_of(model_name: PathLike) -> str:
    """A folder of ours says it, without the seconds that importing transformers takes."""
    if (info := read_info(Path(model_name))) and info.get("method") != "tapt":
        return info.get("task", "sequence")
    from ..modeling.loading import load_config
    from ..modeling.tasks import task_of_config

    return task_of_config(load_config(model_name)).name


def _load(model_name: PathLike, auto_class: Any, batch_size: int) -> "Predictor":
    import torch

    from ..modeling import loading
    from ..modeling.inference import Predictor

    folder = loading.local_folder(model_name)
    model = loading.load_trained(folder, auto_class).to(torch.accelerator.current_accelerator(True) or "cpu")
    tokenizer = loading.load_tokenizer(folder)
    if model.config.pad_token_id is None:
        model.config.pad_token_id = tokenizer.pad_token_id
    trained_length = read_info(folder).get("settings", {}).get("max_length")
    return Predictor(model, tokenizer, loading.choose_max_length(trained_length, tokenizer, model.config), batch_size)
