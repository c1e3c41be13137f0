"""Export a model to ONNX, and check it against torch."""

import random
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.config import TextConfig
from ..data.sample import sample_rows
from ..errors import InputError, RunError, first_line
from ..files import PathLike, check_new_file, staged
from ..flags import REQUIRED, option
from ..output.console import quiet_libraries, tell
from ..run.predictions import open_texts_for
from ..run.served import MODEL_HELP, Served
from ..run.storage.rows import stored_examples

if TYPE_CHECKING:
    from ..modeling.onnx_export import Comparison

_CHECKED_ROWS = 500
# In float32, the two differ only by rounding.
_LARGEST_SHIFT = 1e-3
# In int8, a close call may go the other way. That may cost half a point of accuracy.
_INT8_LOSS, _INT8_MEAN_SHIFT = 0.005, 0.05


@dataclass(frozen=True, kw_only=True)
class OnnxConfig(TextConfig):
    run_or_model: PathLike = option(REQUIRED, MODEL_HELP, positional=True, metavar="RUN_OR_MODEL")
    output_dir: Path = option(REQUIRED, "a new folder for model.onnx, the tokenizer and the config", metavar="DIR")
    int8: bool = option(False, "store the weights in 8 bits, which is smaller, and quicker on a CPU")
    data: Any = option(None, "texts to check the export on; by default, the run's training rows", metavar="FILE")


def main(config: OnnxConfig) -> None:
    export_onnx(config)


def export_onnx(config: OnnxConfig) -> Path:
    """Nothing is written unless the check passes. Returns the path of `model.onnx`."""
    folder = Path(config.output_dir).expanduser()
    if not folder.is_dir() or any(folder.iterdir()):
        check_new_file(folder)
    if missing := [name for name in ("onnx", "onnxruntime", "onnxscript") if not find_spec(name)]:
        raise InputError(f"ONNX needs the extra hf-noisy[onnx]. Install it, or run: pip install {' '.join(missing)}")
    # The export changes the model, so this is not the one that a `Run` keeps.
    model = Served(config.run_or_model)
    if not model.task.has_classes:
        raise InputError(f"{model.name} generates text, and only classifiers and taggers can be exported.")
    texts, source = _texts_to_check(model, config)

    from ..modeling import onnx_export

    predictor, encoding = model.predictor, model.task.encoding()(model.classes)
    with staged(folder) as partial, quiet_libraries():
        partial.mkdir()
        try:
            onnx_export.export(predictor, partial, pairs=len(texts) > 1, int8=config.int8)
            found = onnx_export.compare(predictor, encoding, partial, texts)
        except OSError:
            raise
        except Exception as error:
            # The exporter, the quantiser and the runtime each have errors of their own.
            raise RunError(f"{model.name} cannot be exported to ONNX: {first_line(error)}") from error
        _check(found, source, int8=config.int8)
    file = folder / onnx_export.ONNX_FILE
    tell("Checked", f"against torch on {source}: {_in_words(found)}")
    tell("Wrote", f"{file} ({file.stat().st_size / 1e6:,.1f} MB), with the tokenizer and the config")
    if predictor.max_chunks > 1:
        tell("Length", f"the export reads a text's first {predictor.max_length} tokens, where `predict` reads chunks")
    return file


def _texts_to_check(model: Served, config: OnnxConfig) -> tuple[list[list[str]], str]:
    """One list of texts, or two for pairs, and what they are."""
    if config.data is not None:
        table, columns = open_texts_for(model, config.data, config.columns)
        rows = [texts for _, texts in model.task.examples.text_records(table, columns)]
        source = f"rows of {table.name}"
    elif model.run:
        rows, source = list(map(list, zip(*stored_examples(model.run).text_columns, strict=True))), "training rows"
    else:
        rows = [[row["text"]] * (1 + model.info.get("text_pairs", False)) for row in sample_rows(_CHECKED_ROWS)]
        source = "sample messages (give --data FILE to check on your own texts)"
    if not (rows := [texts for texts in rows if "".join(texts).strip()]):
        raise InputError(f"There is no text in the {source}. Give a file of texts as --data.")
    rows = random.Random(0).sample(rows, min(len(rows), _CHECKED_ROWS))
    return [list(column) for column in zip(*rows, strict=True)], f"{len(rows):,} {source}"


def _check(found: "Comparison", source: str, *, int8: bool) -> None:
    close = found.loss <= _INT8_LOSS and found.mean_shift <= _INT8_MEAN_SHIFT
    if not (close if int8 else found.largest_shift <= _LARGEST_SHIFT):
        advice = "Export it without --int8." if int8 else "Serve this model with transformers."
        raise RunError(f"The export differs too much from torch on {source}: {_in_words(found)}. {advice}")


def _in_words(found: "Comparison") -> str:
    return (
        f"{found.changed:.1%} of the labels differ, and a probability by {found.mean_shift:.4f} on average and "
        f"{found.largest_shift:.4f} at most"
    )
