"""Time and memory against rows, classes and processes, on made-up rows.

Cells are ROWS/CLASSES and predict/ROWS, which use a tiny random encoder; no_encoder/COMMAND/ROWS, in which vectors and
logits are made up; and processes/COUNT and default_processes/COUNT, with a small encoder and with the default one.
"""

import argparse
import json
import os
import random
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import transformers

import hf_noisy
from hf_noisy.modeling.embedder import Embedder
from hf_noisy.run.planning.default_model import ENGLISH

from .cells import HERE, MINILM_L3, Grid, argument_parser, read_results
from .figures import Table
from .processes import hardware, run_python, write_csv

WORDS = [f"w{number}" for number in range(5000)]
SIZES = [(100_000, 5), (1_000_000, 5), (100_000, 1000)]
# By kind of cell: the module that is run, its command, and the numbers of rows.
LARGE = {
    "no_encoder/audit": ("benchmarks.no_encoder", "audit", (1_000_000, 10_000_000)),
    "no_encoder/predict": ("benchmarks.no_encoder", "predict", (1_000_000, 10_000_000)),
    "predict": ("hf_noisy", "predict", (200_000, 1_000_000, 10_000_000)),
}
SHARED = {"processes": MINILM_L3, "default_processes": ENGLISH}
SHARED_ROWS = 20_000


def save_tiny_encoder(folder: Path) -> Path:
    vocabulary = {word: index for index, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder)
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder


def made_up_rows(count: int, classes: int) -> Iterator[dict[str, str]]:
    """A text's first word gives its class away, and one label in five is drawn at random."""
    rng = random.Random(0)
    for _ in range(count):
        truth = rng.randrange(classes)
        words = [WORDS[truth], *rng.choices(WORDS[classes:], k=rng.randint(5, 15))]
        yield {"text": " ".join(words), "label": f"class {rng.randrange(classes) if rng.random() < 0.2 else truth}"}


def measure(args: argparse.Namespace, rows: int, classes: int, folder: Path) -> dict[str, Any]:
    shutil.rmtree(folder, ignore_errors=True)
    data, run = write_csv(folder / "data.csv", made_up_rows(rows, classes)), folder / "run"
    settings = ("--num-train-epochs", 1, "--per-device-train-batch-size", 256, "--learning-rate", 1e-2)
    commands = {
        "train": (
            data,
            "--model",
            save_tiny_encoder(folder / "tiny"),
            "--method",
            "joint",
            *settings,
            "--output-dir",
            run,
        ),
        "review": (run, "--rows", 200, "--output", folder / "check.xlsx"),
        "predict": (run, data, "--batch-size", 256, "--output", folder / "predicted.csv"),
    }
    costs = {name: run_python("-m", "hf_noisy", name, *words, threads=1) for name, words in commands.items()}
    shutil.rmtree(folder)
    return {**costs, "hardware": hardware()}


def start_empty(folder: Path, rows: int) -> Path:
    """A file of rows, in a new folder that also holds the cache."""
    shutil.rmtree(folder, ignore_errors=True)
    os.environ["HF_NOISY_CACHE"] = str(folder / "cache")
    return write_csv(folder / "data.csv", made_up_rows(rows, 5))


def measure_large(module: str, command: str, rows: int, folder: Path) -> dict[str, Any]:
    data, tiny = start_empty(folder, rows), save_tiny_encoder(folder / "tiny")
    words = [data, "--model", tiny, "--output-dir", folder / "run"]
    if command == "predict":
        run = hf_noisy.fit(list(made_up_rows(500, 5)), folder / "run", model=tiny, max_steps=1)
        words = [run.path, data, "--batch-size", 256, "--output", folder / "predicted.csv"]
    costs = run_python("-m", module, command, *words, threads=1)
    shutil.rmtree(folder)
    return {**costs, "hardware": hardware()}


def measure_processes(model: str, count: int, folder: Path) -> dict[str, Any]:
    """The model is downloaded first, so that no time goes to the network."""
    audit = ("-m", "hf_noisy", "audit", start_empty(folder, SHARED_ROWS), "--model", model, "--use-cpu")
    Embedder(model, use_cpu=True)(["a text"])
    launcher = ("-m", "torch.distributed.run", "--nproc-per-node", count, "--master-addr", "127.0.0.1")
    timed = ("-m", "benchmarks.costs", folder / "${local_rank}.json", sys.executable)
    with mock.patch.dict(os.environ, HF_HUB_OFFLINE="1"):
        whole = run_python(*launcher, *timed, *audit, "--output-dir", folder / "run", threads=1)
    each = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(count)]
    return {"seconds": whole["seconds"], "each": each, "hardware": hardware()}


def results_of(kind: str) -> dict[int, dict[str, Any]]:
    results = read_results(HERE / "results/scale.jsonl").items()
    return {int(cell.rpartition("/")[2]): result for cell, result in results if cell.startswith(f"{kind}/")}


def large_files() -> Table:
    yield ["command", "encoder", "rows", "CPU seconds", "for a million rows", "peak memory, GB"]
    for kind, (module, command, sizes) in LARGE.items():
        for rows, costs in sorted(results_of(kind).items()):
            if rows in sizes:
                times = (f"{costs['cpu_seconds'] * share:,.0f}" for share in (1, 1e6 / rows))
                encoder = "tiny" if module == "hf_noisy" else "none"
                yield [f"`{command}`", encoder, f"{rows:,}", *times, f"{costs['memory']:.2f}"]


def shared_audit() -> Table:
    yield ["encoder", "processes", "CPU seconds of each", "wall seconds", "speed-up"]
    for kind, model in SHARED.items():
        results = results_of(kind)
        for count, result in sorted(results.items()):
            each = ", ".join(f"{costs['cpu_seconds']:.0f}" for costs in result["each"])
            times = f"{result['seconds']:.0f}", f"{results[1]['seconds'] / result['seconds']:.2f}×"
            yield [f"`{model.partition('/')[2]}`", str(count), each, *times]


def scale() -> Table:
    commands = ("train", "review", "predict")
    yield ["rows", "classes", *(f"`{name}`" for name in commands)]
    results = read_results(HERE / "results/scale.jsonl")
    for classes, rows in sorted(tuple(map(int, cell.split("/")[::-1])) for cell in results if cell[0].isdigit()):
        costs = (results[f"{rows}/{classes}"][name] for name in commands)
        yield [
            f"{rows:,}",
            f"{classes:,}",
            *(f"{cost['cpu_seconds']:.0f} s, {cost['memory']:.2f} GB" for cost in costs),
        ]


TABLES = (scale, large_files, shared_audit)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    grid = Grid("scale", args)
    for rows, classes in SIZES:
        grid.run(f"{rows}/{classes}", partial(measure, args, rows, classes))
    for kind, (module, command, sizes) in LARGE.items():
        for rows in sizes:
            grid.run(f"{kind}/{rows}", partial(measure_large, module, command, rows))
    for (kind, model), count in product(SHARED.items(), (1, 2)):
        grid.run(f"{kind}/{count}", partial(measure_processes, model, count))


if __name__ == "__main__":
    main()
