"""Sets of classes and generated text under simulated noise.

Cells are named TASK/MODEL/DATA/WHAT/SEED. WHAT is a method. No run sees a validation file.
"""

import argparse
import random
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import hf_noisy

from .cells import Grid, Rows, argument_parser, labelled, read_split, scores
from .figures import Table, figure

MODELS = {"default": None, "t5": "google-t5/t5-small"}
RATE = 0.3


def tagged_sentences(data: Path, name: str, split: str) -> Rows:
    return [{"text": r["tokens"], "label": r["tags"], "gold": r["gold_tags"]} for r in read_split(data, name, split)]


def joined_questions(data: Path, name: str, split: str) -> Rows:
    """One to three TREC questions a row. A corrupted class is replaced by one that the row does not have."""
    questions, rng, rows = read_split(data, name, split), random.Random(0), []
    classes = sorted({question["gold"] for question in questions})
    while len(rows) < (1000 if split == "train" else 500):
        chosen = rng.sample(questions, rng.randint(1, 3))
        gold = {question["gold"] for question in chosen}
        others = [name for name in classes if name not in gold]
        label = {rng.choice(others) if rng.random() < RATE else name for name in sorted(gold)}
        rows.append({"text": " ".join(q["text"] for q in chosen), "label": sorted(label), "gold": sorted(gold)})
    return rows


def stated_attributes(data: Path, name: str, split: str) -> Rows:
    """GTKY utterances that state their one attribute. A corrupted row has another row's target."""
    rng, pairs = random.Random(0), {}
    for row in read_split(data, name, split):
        if len(row["triples"]) == 1 and f" {row['triples'][0][2]} " in f" {row['text']} ":
            _, relation, value = row["triples"][0]
            pairs[row["text"]] = f"{relation.replace('_', ' ')}: {value}"
    targets = list(pairs.values())
    return [
        {"text": text, "label": rng.choice(targets) if rng.random() < RATE else gold, "gold": gold}
        for text, gold in rng.sample(list(pairs.items()), min(len(pairs), 400))
    ]


READERS = {"multilabel": joined_questions, "seq2seq": stated_attributes}
OPTIONS: dict[str, dict[str, Any]] = {
    "multilabel": {},
    "seq2seq": {"max_length": 32, "learning_rate": 1e-3},
}


def fit_cell(args: argparse.Namespace, task: str, model: str, name: str, what: str, seed: int, folder: Path) -> Any:
    train, test = (READERS[task](args.data, name, split) for split in ("train", "test"))

    options = {**OPTIONS[task], "task": task, "model": MODELS[model], "method": what, "seed": seed}
    options |= {"test": labelled(test, "gold"), "trusted_test": True, "resume": True, "save_strategy": "no"}
    is_done = (folder / "metrics.json").exists()
    run = hf_noisy.Run.load(folder) if is_done else hf_noisy.fit(labelled(train), folder, **options)
    wrong, p_wrong = np.array([row["label"] != row["gold"] for row in train]), np.array(list(run.labels["p_wrong"]))
    auroc = roc_auc_score(wrong, p_wrong)
    return {**scores(run), "auroc": auroc, "method": run.metrics["method"]}


def cells() -> Iterator[tuple[str, str, str, str, int]]:
    yield from product(["multilabel"], ["default"], ["wrench_trec"], ["ce", "auto"], range(6))
    yield from product(["seq2seq"], ["t5"], ["gtky"], ["ce", "auto"], range(3))


def sets_and_texts() -> Table:
    yield ["", "cross-entropy", "`auto`"]
    for name, task, key in (
        ("sets of classes: micro F1", "multilabel", "micro_f1"),
        ("sets of classes: AUROC", "multilabel", "auroc"),
        ("generation: word F1", "seq2seq", "word_f1"),
        ("generation: exact match", "seq2seq", "accuracy"),
        ("generation: AUROC", "seq2seq", "auroc"),
    ):
        yield [name, *(figure(f"tasks/{task}/*/{what}/*", key) for what in ("ce", "auto"))]


TABLES = (sets_and_texts,)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    grid = Grid("tasks", args)
    for cell in cells():
        grid.run("/".join(map(str, cell)), partial(fit_cell, args, *cell))


if __name__ == "__main__":
    main()
