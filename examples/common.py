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
        values = [row[name] for row in rows]
        if isinstance(values[0], list):
            longest, filler = max(map(len, values)), -100 if name == "labels" else PAD
            values = [value + [filler] * (longest - len(value)) for value in values]
        batch[name] = torch.tensor(values)
    return {**batch, "attention_mask": batch["input_ids"] != PAD}


class BothWays(nn.Module):
    """A bidirectional layer, untouched by the padding. On a CPU, an LSTM takes twice as long on packed sequences."""

    def __init__(self, kind: type[nn.LSTM | nn.GRU], size: int) -> None:
        super().__init__()
        self.onward, self.back = (kind(size, size // 2, batch_first=True) for _ in range(2))

    def forward(self, embedded: Tensor, mask: Tensor) -> Tensor:
        places = torch.arange(mask.shape[1], device=mask.device)
        # Each row's words from the last to the first, and then its padding.
        mirror = ((mask.sum(1, keepdim=True) - 1 - places) % len(places)).unsqueeze(-1)
        back = self.back(embedded.take_along_dim(mirror, 1))[0].take_along_dim(mirror, 1)
        return torch.cat([self.onward(embedded)[0], back], dim=-1) * mask.unsqueeze(-1)


class BiLSTM(nn.Module):
    """Random embeddings under a bidirectional LSTM. The paper's has 3 layers of size 768."""

    def __init__(self, words: int, size: int) -> None:
        super().__init__()
        self.embeddings, self.dropout = nn.Embedding(words, size, PAD), nn.Dropout(0.1)
        nn.init.normal_(self.embeddings.weight, std=0.3)
        self.lstm = BothWays(nn.LSTM, size)

    def forward(self, input_ids: Tensor, mask: Tensor, extra: Tensor | float = 0.0) -> Tensor:
        return self.dropout(self.lstm(self.dropout(self.embeddings(input_ids) + extra), mask))


def train(
    model: NoisyModel, rows: Dataset, method: str, seed: int, trainer_class: Any = NoisyTrainer, **settings: Any
) -> NoisyTrainer:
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
        trainer = trainer_class(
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
