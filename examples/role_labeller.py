"""A biaffine semantic role labeller (Cai et al., 2018), on roles of which 30% are moved or mislabelled at random.

Rows have `tokens`, the index of the `predicate`, and `tags`, which mark the head word of each argument.
"""

import random
from collections.abc import Callable
from pathlib import Path

import torch
from datasets import ClassLabel, Dataset, List
from torch import Tensor, nn
from transformers import set_seed

from hf_noisy import NoisyModel, NoisyTrainer, QualityHead

from .common import BiLSTM, Vocabulary, main, read_rows, train

NOISE = 0.3
SPLITS = ("train", "test")
# Longer sentences are left out, to save time.
LONGEST = 25


class RoleLabeller(nn.Module):
    """A word's role scores are g_aᵀ W g_p + U [g_a ; g_p] + b, from its own encoding and the predicate's."""

    def __init__(self, words: int, size: int, roles: int) -> None:
        super().__init__()
        self.encoder, self.is_predicate = BiLSTM(words, size), nn.Embedding(2, size)
        self.as_argument, self.as_predicate = (nn.Sequential(nn.Linear(size, size), nn.ReLU()) for _ in range(2))
        self.bilinear, self.linear = nn.Parameter(torch.zeros(roles, size, size)), nn.Linear(2 * size, roles)

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, predicate: Tensor, output_hidden_states: bool = False
    ) -> dict:
        flags = nn.functional.one_hot(predicate, input_ids.shape[1])
        states = self.encoder(input_ids, attention_mask, 0.3 * self.is_predicate(flags))
        g_a, g_p = self.as_argument(states), self.as_predicate(states[flags.bool()])
        scores = g_a @ torch.einsum("rij,bj->bir", self.bilinear, g_p)
        scores = scores + self.linear(torch.cat([g_a, g_p.unsqueeze(1).expand_as(g_a)], dim=-1))
        return {"logits": scores, "hidden_states": [states]}


def misaligned(tags: list[str], in_use: list[str], rng: random.Random) -> list[str]:
    """What projecting roles through a translation does: some land on a nearby word, and some become other roles."""
    noisy = list(tags)
    for place, tag in enumerate(tags):
        if tag != "O" and rng.random() < NOISE:
            free = [near for near in range(len(tags)) if abs(near - place) <= 2 and noisy[near] == tags[near] == "O"]
            if free and rng.random() < 0.5:
                noisy[place], noisy[rng.choice(free)] = "O", tag
            else:
                noisy[place] = rng.choice(in_use)
    return noisy


def run(
    data: Path,
    method: str,
    seed: int = 0,
    size: int = 64,
    epochs: int = 20,
    head_type: str = "similarity",
    train: Callable[..., NoisyTrainer] = train,
) -> dict[str, float]:
    rows, test = ([row for row in read_rows(data, split) if len(row["tokens"]) <= LONGEST] for split in SPLITS)
    vocabulary, rng = Vocabulary(map(str.lower, row["tokens"]) for row in rows), random.Random(0)
    # The predicate is an input, and no argument.
    roles = sorted({tag for row in rows + test for tag in row["tags"]} - {"B-V"})
    in_use = [tag for row in rows for tag in row["tags"] if tag not in ("O", "B-V")]

    def encode(row: dict, *, noisy: bool) -> dict:
        truth = ["O" if tag == "B-V" else tag for tag in row["tags"]]
        tags = misaligned(truth, in_use, rng) if noisy else truth
        return {
            "input_ids": vocabulary(map(str.lower, row["tokens"])),
            "predicate": row["predicate"],
            "labels": [roles.index(tag) for tag in tags],
            "is_correct": [given == true for given, true in zip(tags, truth, strict=True)],
        }

    set_seed(seed)
    head = QualityHead(size, len(roles), head_type)
    model = NoisyModel(RoleLabeller(len(vocabulary), size, len(roles)), head, task="token")
    noisy = Dataset.from_list([encode(row, noisy=True) for row in rows])
    noisy = noisy.cast_column("labels", List(ClassLabel(names=roles)))
    trainer = train(model, noisy, method, seed, learning_rate=1e-2, num_train_epochs=epochs)
    return {"argument_f1": trainer.evaluate([encode(row, noisy=False) for row in test])["eval_span_f1"]}


if __name__ == "__main__":
    main(__doc__, run)
