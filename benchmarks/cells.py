"""What the experiments share: their data, and a grid of fits that can be stopped, resumed and split over processes."""

import argparse
import fnmatch
import gzip
import json
import os
import random
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

import hf_noisy

HERE = Path(__file__).parent
BERT = "google-bert/bert-base-uncased"
MBERT = "google-bert/bert-base-multilingual-cased"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MINILM_L3 = "sentence-transformers/paraphrase-MiniLM-L3-v2"
MULTI_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
ALBERT = "albert/albert-base-v2"

Rows = list[dict[str, Any]]


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=HERE / "../../shared/data", help="see benchmarks/README.md")
    parser.add_argument("--work", type=Path, default=HERE / "work", help="where the runs are kept")
    parser.add_argument("--results", type=Path, default=HERE / "results", help="where each result is added as a line")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help="run only the cells so named")
    parser.add_argument("--again", action="store_true", help="also run the cells that another commit has measured")
    parser.add_argument("--list", action="store_true", help="name the cells that are left, and run none")
    return parser


def add_budget(parser: argparse.ArgumentParser) -> None:
    usual = "full" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--budget", choices=("cpu", "full"), default=usual, help="by default, full if there is a GPU")


def read_split(data: Path, name: str, split: str, limit: int | None = None) -> Rows:
    """A split's rows. With a `limit`, a fixed random subset."""
    path = next((data / name).glob(f"{split}.jsonl*"), None)
    if path is None:
        raise SystemExit(f"{data / name} has no {split}.jsonl. benchmarks/README.md says how to lay out --data.")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    return random.Random(0).sample(rows, limit) if limit and limit < len(rows) else rows


def labelled(rows: Rows, column: str = "label") -> Rows:
    """Only the texts and one label, so that nothing else can reach a run."""
    return [
        {**{name: row[name] for name in ("text", "text_pair") if name in row}, "label": row[column]} for row in rows
    ]


def scores(run: hf_noisy.Run) -> dict[str, Any]:
    metrics = run.metrics
    kept = {name: metrics[name] for name in ("model", "rows", "reviewed_rows", "settings", "tapt", "seconds")}
    return {**{name: value for name, value in metrics["test"].items() if isinstance(value, float)}, **kept}


def current_commit() -> str:
    words = ["git", "-C", str(HERE), "rev-parse", "--short=10", "HEAD"]
    return subprocess.run(words, capture_output=True, text=True, check=False).stdout.strip() or "unknown"


class Grid:
    """Named cells, each of which is worked out once and kept as a line of `<name>.jsonl`, with its commit.

    The runs are kept apart by commit too, so that no result is made from a run of older code.
    """

    def __init__(self, name: str, args: argparse.Namespace) -> None:
        self.args, self.file, self.work = args, args.results / f"{name}.jsonl", args.work / name
        self.commit = current_commit()
        self.work /= self.commit
        if (args.data / "hausa/raw").is_dir():
            os.environ.setdefault("HF_NOISY_DATA_SOURCE", str(args.data))

    def run(self, cell: str, work: Callable[[Path], dict[str, Any]]) -> None:
        """Do the cell's work in a folder of its own, unless it is not wanted, is done, or another process is at it."""
        if not any(fnmatch.fnmatch(cell, pattern) for pattern in self.args.only):
            return
        if (done := read_results(self.file).get(cell)) and not (self.args.again and done["commit"] != self.commit):
            return
        print(f"== {cell}", flush=True)
        if self.args.list:
            return
        lock = FileLock(self.work / f"{cell}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return
        with lock:
            result = work(self.work / cell)
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with self.file.open("a", encoding="utf-8") as file:
                file.write(json.dumps({"cell": cell, "commit": self.commit, **result}) + "\n")


def read_results(file: Path) -> dict[str, dict[str, Any]]:
    """Each cell's newest result."""
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
    return {result["cell"]: result for result in map(json.loads, lines)}
