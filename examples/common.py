"""What the three programs share: words as ids, an encoder, and training under one of the paper's methods."""

import argparse
import gzip
import json
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from hf_noisy import NoisyConfig, NoisyModel, NoisyTrainer

METHODS = ("ce", "fixed", "joint", "iterative")
# The share of rows whose marks `iterative` is given.
CHECKED = 0.3
PAD, UNKNOWN = 0, 1

Rows = list[dict[str, Any]]


def read_rows(folder: Path, split: str, limit: int | None = None) -> Rows:
    """The rows of SPLIT.jsonl or SPLIT.jsonl.gz, in a fixed random order."""
    path = next(folder.glob(f"{split}.jsonl*"), None)
    if path is None:
        raise SystemExit(f"{folder} has no {split}.jsonl. examples/README.md says how to lay out the data.")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    return random.Random(0).sample(rows, len(rows))[:limit]


class Vocabulary:
    """The `special` words, and those that occur at least twice."""

    def __init__(self, sentences: Iterable[list[str]], special: Iterable[str] = ()) -> None:
        counts = Counter(word for words in sentences for word in words)
        self.words = list(dict.fromkeys(["<pad>", "<unk>", *special, *(w for w, n in counts.items() if n > 1)]))
        self.ids = {word: index for index, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def __call__(self, words: Iterable[str]) -> list[int]:
        return [self.ids.get(word, UNKNOWN) for word in words]


def pad(rows: Rows) -> dict[str, Tensor]:
    """A batch, with lists padded to the longest."""
    batch = {}
    for name in rows[0]:
        values = [torch.tensor(row[name]) for row in rows]
        filler = -100 if name == "labels" else PAD
        batch[name] = pad_sequence(values, True, filler) if values[0].ndim else torch.stack(values)
    return {**batch, "attention_mask": batch["input_ids"] != PAD}


def read_both_ways(network: nn.RNNBase, embedded: Tensor, mask: Tensor) -> Tensor:
    """A bidirectional network's states, untouched by the padding."""
    packed = pack_padded_sequence(embedded, mask.sum(1).cpu(), batch_first=True, enforce_sorted=False)
    return pad_packed_sequence(network(packed)[0], batch_first=True)[0]


class BiLSTM(nn.Module):
    """Random embeddings under a bidirectional LSTM. The paper's has 3 layers of size 768."""

    def __init__(self, words: int, size: int, layers: int = 1) -> None:
        super().__init__()
        self.embeddings, self.dropout = nn.Embedding(words, size, PAD), nn.Dropout(0.1)
        nn.init.normal_(self.embeddings.weight, std=0.3)
        self.lstm = nn.LSTM(size, size // 2, layers, batch_first=True, bidirectional=True)

    def forward(self, input_ids: Tensor, mask: Tensor, extra: Tensor | float = 0.0) -> Tensor:
        return self.dropout(read_both_ways(self.lstm, self.dropout(self.embeddings(input_ids) + extra), mask))


def train(model: NoisyModel, rows: Dataset, method: str, seed: int, **settings: Any) -> NoisyTrainer:
    """Each row has an `is_correct`. Only `iterative` sees them, and only on the checked share of the rows."""
    marks = [mark if index < CHECKED * len(rows) else None for index, mark in enumerate(rows["is_correct"])]
    rows = rows.remove_columns("is_correct")
    with tempfile.TemporaryDirectory() as folder:
        args = NoisyConfig(
            folder,
            **({"loss_type": "ce"} if method == "ce" else {"loss_type": "er_gce", "beta_mode": method}),
            **{"per_device_train_batch_size": 32, "per_device_eval_batch_size": 64, **settings},
            train_sampling_strategy="group_by_length",
            save_strategy="no",
            seed=seed,
        )
        trainer = NoisyTrainer(
            model, args, pad, rows.add_column("is_correct", marks) if method == "iterative" else rows
        )
        trainer.train()
    return trainer


def main(description: str, run: Callable[..., dict[str, float]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with train.jsonl and test.jsonl, perhaps gzipped")
    parser.add_argument("--method", choices=METHODS, default="joint")
    parser.add_argument("--seed", type=int, default=0)
    print(run(**vars(parser.parse_args())))
