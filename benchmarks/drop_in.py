"""`NoisyTrainer` as it comes against `Trainer`, with the same arguments and the same model object.

Cells are named MODEL/DATA/LABELS/LENGTH/TRAINER/SEED. The seed draws the classifier, the flips and the reviewed rows.
"""

import argparse
import random
import time
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset
from sklearn.metrics import roc_auc_score
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments, set_seed

from hf_noisy import NoisyConfig, NoisyTrainer
from hf_noisy.maths import noise

from .cells import MINILM_L3, TINY_BERT, Grid, Rows, argument_parser, read_split
from .figures import Table, figure

ROWS, TEST_ROWS, MAX_LENGTH, FLIPPED, REVIEWED = 800, 1000, 32, 0.3, 0.1
MODELS = {"bert": ("2-layer BERT", TINY_BERT), "minilm": ("MiniLM-L3", MINILM_L3)}
SETS = {"wrench_trec": "TREC", "sst2": "SST-2", "hausa": "Hausa"}
LABELS = {"clean": "clean", "flipped": "30% flipped", "rules": "rules", "reviewed": "rules, 10% corrected"}
LENGTHS: dict[str, dict[str, Any]] = {
    "short": {},
    "long": {"num_train_epochs": 10, "learning_rate": 2e-4, "per_device_train_batch_size": 32},
}
TRAINERS = {"stock": (Trainer, TrainingArguments), "ours": (NoisyTrainer, NoisyConfig)}
JOBS = [*product(["wrench_trec"], LABELS), ("sst2", "clean"), ("sst2", "flipped"), ("hausa", "rules")]


def given_labels(rows: Rows, classes: list[str], kind: str, seed: int) -> np.ndarray:
    gold = np.array([classes.index(row["gold"]) for row in rows])
    if kind == "flipped":
        return noise.apply_matrix(gold, noise.uniform_matrix(len(classes), FLIPPED), np.random.default_rng(seed))
    return gold if kind == "clean" else np.array([classes.index(row["label"]) for row in rows])


def measure(
    args: argparse.Namespace, model: str, name: str, kind: str, length: str, way: str, seed: int, folder: Path
) -> dict[str, Any]:
    """`Trainer` gets the corrections in place of the labels, and `NoisyTrainer` gets them as a sheet."""
    rows, test = read_split(args.data, name, "train", ROWS), read_split(args.data, name, args.split, TEST_ROWS)
    classes, tokenizer = sorted({row["gold"] for row in rows}), AutoTokenizer.from_pretrained(MODELS[model][1])
    labels, gold = given_labels(rows, classes, kind, seed), given_labels(rows, classes, "clean", seed)
    asked = random.Random(seed).sample(range(len(rows)), round(REVIEWED * len(rows))) if kind == "reviewed" else []
    answers = [
        {"row": row, "text": rows[row]["text"], "corrected_label": gold[row], "drawn": "random"} for row in asked
    ]
    if way == "stock":
        labels[asked] = gold[asked]

    def dataset(rows: Rows, labels: np.ndarray) -> Dataset:
        texts = [row["text"] for row in rows]
        tokens = tokenizer(texts, truncation=True, max_length=MAX_LENGTH)
        return Dataset.from_dict({"text": texts, "label": labels, **tokens})

    set_seed(seed)
    network = AutoModelForSequenceClassification.from_pretrained(MODELS[model][1], num_labels=len(classes))
    (trainer_class, config_class), started = TRAINERS[way], time.process_time()
    config = config_class(str(folder), save_strategy="no", disable_tqdm=True, seed=seed, **LENGTHS[length])
    own = {"reviewed": answers} if way == "ours" else {}
    trainer = trainer_class(network, config, train_dataset=dataset(rows, labels), processing_class=tokenizer, **own)
    trainer.train()
    result = {"seconds": round(time.process_time() - started, 1)}

    truth = given_labels(test, classes, "clean", seed)
    trainer.args.per_device_eval_batch_size = 64
    result["accuracy"] = (trainer.predict(dataset(test, truth)).predictions.argmax(1) == truth).mean()
    if way == "ours" and kind != "clean":
        wrong, suspicion = np.delete(labels != gold, asked), np.delete(trainer.score_labels()[:]["p_wrong"], asked)
        result["auroc"] = roc_auc_score(wrong, suspicion)
        result["teacher_auroc"] = roc_auc_score(
            wrong, -np.delete(trainer.lesson.posterior[np.arange(len(rows)), labels], asked)
        )
    return result


def drop_in() -> Table:
    yield ["", "run", "`Trainer`", "`NoisyTrainer`", "AUROC of `score_labels`", "of the teacher alone"]
    for model, (name, kind), length in product(MODELS, JOBS, LENGTHS):
        cells = f"drop_in/{model}/{name}/{kind}/{length}"
        accuracies = [figure(f"{cells}/{way}/*") for way in TRAINERS]
        rankings = [figure(f"{cells}/ours/*", key).partition(" ")[0] for key in ("auroc", "teacher_auroc")]
        yield [f"{MODELS[model][0]}: {SETS[name]}, {LABELS[kind]}", length, *accuracies, *rankings]


TABLES = (drop_in,)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--split", choices=("validation", "test"), default="test", help="choose defaults on validation"
    )
    args = parser.parse_args()
    grid = Grid("drop_in" if args.split == "test" else "drop_in-validation", args)
    for seed, model, (name, kind), length, way in product(range(3), MODELS, JOBS, LENGTHS, TRAINERS):
        cell = (model, name, kind, length, way, seed)
        grid.run("/".join(map(str, cell)), partial(measure, args, *cell))


if __name__ == "__main__":
    main()
