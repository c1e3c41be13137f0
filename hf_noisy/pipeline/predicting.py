"""A saved model's predictions for a table, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ..data.columns import Columns, find_columns
from ..data.examples import text_records
from ..data.reading import open_texts
from ..data.writing import check_new_table, with_new_columns, write_table
from ..errors import InputError, check_range, memory_advice
from ..files import PathLike
from ..model_folder import read_info
from .console import quiet_libraries
from .run import METRICS, Run, model_folder


def predict(
    run_or_model: PathLike,
    data: Any,
    output: Path,
    *,
    text_column: str | None = None,
    text_pair_column: str | None = None,
    batch_size: int = 32,
) -> Counter[str]:
    """Write the table with `predicted_label` and `confidence` added, and count the rows of each class."""
    check_new_table(output)
    check_range("batch_size", batch_size, 1)
    model_name = model_folder(run_or_model)
    trained_on = Run.load(run_or_model).metrics["inputs"] if Path(run_or_model, METRICS).is_file() else {}
    hint = Columns(trained_on.get("text_column"), trained_on.get("text_pair_column"))
    table = open_texts(data, hint.header_names() | Columns(text_column, text_pair_column).header_names())
    named = Columns(text_column or hint.found_in(table).text, text_pair_column or hint.text_pair)
    columns = find_columns(table, named, labelled=False)
    if read_info(Path(model_name)).get("text_pairs") and columns.text_pair is None:
        raise InputError(f"{run_or_model} was trained on pairs of texts. Name the second with --text-pair-column.")

    import torch

    from ..modeling import loading
    from ..modeling.inference import CHUNK, predict_logits

    counts: Counter[str] = Counter()

    def predicted_rows() -> Iterator[list[Any]]:
        records = text_records(table, columns)
        while chunk := list(islice(records, CHUNK)):
            texts = [list(column) for column in zip(*(row_texts for _, row_texts in chunk), strict=True)]
            logits = predict_logits(model, tokenizer, texts, max_length=max_length, batch_size=batch_size)
            confidences, classes = torch.from_numpy(logits).softmax(1).max(1)
            names = [str(model.config.id2label[index]) for index in classes.tolist()]
            counts.update(names)
            for ((_, cells), _), name, confidence in zip(chunk, names, confidences.tolist(), strict=True):
                yield [*cells, name, round(confidence, 6)]

    with quiet_libraries(), memory_advice("Lower --batch-size."):
        folder = loading.local_folder(model_name)
        model = loading.load_trained_classifier(folder).to(torch.accelerator.current_accelerator(True) or "cpu")
        tokenizer = loading.load_tokenizer(folder)
        if model.config.pad_token_id is None:
            model.config.pad_token_id = tokenizer.pad_token_id
        trained_length = read_info(folder).get("settings", {}).get("max_length")
        max_length = loading.choose_max_length(trained_length, tokenizer, model.config)
        write_table(output, with_new_columns(table.columns, ["predicted_label", "confidence"]), predicted_rows())
    return counts
