"""The SST-2 tables of Jin et al.: robust losses with a fixed or an instance-adaptive β, in runs that can memorise.

Cells are named MODEL/NOISE-RATE/WAY/SEED. `--budget full` is the paper's protocol, and needs a GPU.
"""

import argparse
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from datasets import Dataset
from sklearn.metrics import roc_auc_score
from transformers import set_seed

import hf_noisy
from examples.bilstm import Classifier
from examples.common import Vocabulary, pad
from hf_noisy import NoisyConfig, NoisyModel, NoisyTrainer, QualityHead
from hf_noisy.losses import LOSSES
from hf_noisy.maths import noise
from hf_noisy.run.data_config import DataConfig
from hf_noisy.run.reading import read_inputs
from hf_noisy.run.student.folds import out_of_fold

from .cells import (
    ALBERT,
    HERE,
    TINY_BERT,
    Grid,
    Rows,
    add_budget,
    argument_parser,
    labelled,
    read_results,
    read_split,
    scores,
)
from .figures import Table, figure

WAYS = ("ce", "fixed", "joint", "iterative_10", "iterative_30")
OTHER_LOSSES = [name for name in LOSSES if name not in ("ce", "er_gce")]
UNIFORM, MODEL_BASED = "uniform-0.3", "model_based-0.3"
# From ER-GCE's bound for two classes upward.
BETAS = (0.6, 0.7, 0.8)
SEEDS = range(3)
# Rows to validate on and to test on. They come from the training file, as in the paper.
HELD_OUT = {"cpu": (2000, 2000), "full": (872, 2000)}


@dataclass(frozen=True)
class Recipe:
    title: str
    encoder: str | None
    learning_rate: float
    batch_size: int
    epochs: int
    rows: int


MODELS = {
    "bert": Recipe("2-layer BERT", TINY_BERT, 2e-4, 64, 8, 16_000),
    # Without a pretrained encoder, it learns too little from 16,000 rows for the methods to differ.
    "bilstm": Recipe("BiLSTM", None, 2e-3, 128, 12, 60_000),
    "albert": Recipe("ALBERT", ALBERT, 1e-6, 32, 10, 64_477),
}
LSTM_SIZE = 64


def noisy_rows(args: argparse.Namespace, train: int, kind: str, rate: float) -> tuple[Rows, Rows, Rows]:
    """Training and validation rows with noise, and clean test rows. `label` and `gold` are 0 or 1."""
    validation, test = HELD_OUT[args.budget]
    sample = read_split(args.data, "sst2", "train", train + validation + test)
    random.Random(0).shuffle(sample)
    gold = np.array([row["gold"] == "positive" for row in sample], dtype=int)
    labels, seen = gold.copy(), slice(train + validation)
    if kind == "uniform":
        labels[seen] = noise.apply_matrix(gold[seen], noise.uniform_matrix(2, rate), np.random.default_rng(0))
    else:
        if not (file := args.work / f"jin-{train}-out-of-fold.npz").exists():
            recipe = MODELS["albert" if args.budget == "full" else "bert"]
            epochs = 2 if args.budget == "full" else 1
            options = {"num_train_epochs": epochs, "per_device_train_batch_size": recipe.batch_size}
            inputs = read_inputs(DataConfig(data=labelled(sample[seen])))
            probabilities, folds = out_of_fold(inputs, recipe.encoder, options, seed=0)
            np.savez(file, probabilities, *folds)
        probabilities, *folds = np.load(file).values()
        labels[seen] = noise.model_based(gold[seen], probabilities, folds, rate)
    rows = [
        {"text": row["text"], "label": label, "gold": truth}
        for row, label, truth in zip(sample, labels.tolist(), gold.tolist(), strict=True)
    ]
    return rows[:train], rows[train : train + validation], rows[train + validation :]


def build_trainer(recipe: Recipe, config: NoisyConfig, marks: list[bool | None], *splits: Rows) -> NoisyTrainer:
    """Of each split, only the texts and the given labels go in."""
    model, collator, tables = recipe.encoder, None, [Dataset.from_list(labelled(rows)) for rows in splits]
    if model is None:
        vocabulary = Vocabulary(row["text"].split() for row in splits[0])
        set_seed(config.seed)
        model, collator = NoisyModel(Classifier(len(vocabulary), LSTM_SIZE, 2), QualityHead(LSTM_SIZE, 2)), pad
        tables = [
            Dataset.from_list([{"input_ids": vocabulary(row["text"].split()), "labels": row["label"]} for row in rows])
            for rows in splits
        ]
    train, validation, test = tables
    train = train.add_column("is_correct", marks) if any(marks) else train
    return NoisyTrainer(model, config, collator, train, {"validation": validation, "test": test})


def best_beta(results: dict[str, Any], model: str, noise_name: str) -> float:
    """By the last epoch's accuracy on the noisy validation rows, over all seeds: one seed's turns on a few rows."""
    tried = {beta: [results.get(f"{model}/{noise_name}/joint_{beta}/{seed}") for seed in SEEDS] for beta in BETAS}
    if not all(map(all, tried.values())):
        raise SystemExit(f"Search for beta_min first: --only '{model}/{noise_name}/joint_0.*'")
    return max(tried, key=lambda beta: mean(run["validation"][-1] for run in tried[beta]))


def way_settings(grid: Grid, model: str, noise_name: str, way: str) -> dict[str, Any]:
    """`joint_0.7` is a step of the search for `beta_min`, whose best value on the noisy validation rows serves all."""
    name, _, number = way.partition("_")
    if way in ("ce", "defaults"):
        return {"loss_type": "ce"} if way == "ce" else {"beta_mode": "joint"}
    if name == "joint" and number:
        return {"beta_min": float(number), "beta_mode": "joint"}
    best = best_beta(read_results(grid.file), model, noise_name)
    return {
        "beta_min": best,
        **({"loss_type": way, "beta_mode": "joint"} if way in OTHER_LOSSES else {"beta_mode": name}),
    }


def fit_auto(recipe: Recipe, rows: Rows, test: Rows, seed: int, folder: Path) -> dict[str, Any]:
    """What `fit` does when it is asked for as long a run."""
    settings = {"learning_rate": recipe.learning_rate, "per_device_train_batch_size": recipe.batch_size, "seed": seed}
    settings.update(model=recipe.encoder, num_train_epochs=recipe.epochs, save_strategy="no", resume=True)
    return scores(hf_noisy.fit(labelled(rows), folder, test=labelled(test), **settings))


def fit_cell(grid: Grid, model: str, noise_name: str, way: str, seed: int, folder: Path) -> dict[str, Any]:
    recipe, (kind, _, rate) = MODELS[model], noise_name.partition("-")
    if way == "joint":
        # The search has made this very run.
        beta_min = way_settings(grid, model, noise_name, way)["beta_min"]
        searched = read_results(grid.file)[f"{model}/{noise_name}/joint_{beta_min}/{seed}"]
        return {key: value for key, value in searched.items() if key != "cell"}
    rows, validation, test = noisy_rows(grid.args, recipe.rows, kind, float(rate))
    if way == "auto":
        return fit_auto(recipe, rows, test, seed, folder)
    percent = int(way.removeprefix("iterative_")) if way.startswith("iterative") else 0
    marked = set(random.Random(seed).sample(range(len(rows)), len(rows) * percent // 100))
    wrong = np.array([row["label"] != row["gold"] for row in rows])
    config = NoisyConfig(
        str(folder),
        learning_rate=recipe.learning_rate,
        per_device_train_batch_size=recipe.batch_size,
        per_device_eval_batch_size=128,
        num_train_epochs=recipe.epochs,
        train_sampling_strategy="group_by_length",
        eval_strategy="epoch",
        save_strategy="no",
        seed=seed,
        **way_settings(grid, model, noise_name, way),
    )
    marks = [not is_wrong if row in marked else None for row, is_wrong in enumerate(wrong.tolist())]
    # Sorted, the rows to evaluate on need less padding.
    held_out = (sorted(split, key=lambda row: len(row["text"])) for split in (validation, test))
    trainer = build_trainer(recipe, config, marks, rows, *held_out)
    seconds = trainer.train().metrics["train_runtime"]

    curves = {
        split: [log[key] for log in trainer.state.log_history if (key := f"eval_{split}_accuracy") in log]
        for split in ("validation", "test")
    }
    judged, unmarked = trainer.score_labels(), np.array([mark is None for mark in marks])
    result = {
        "accuracy": curves["test"][-1],
        "chosen_accuracy": curves["test"][int(np.argmax(curves["validation"]))],
        "auroc": roc_auc_score(wrong[unmarked], np.array(list(judged["p_wrong"]))[unmarked]),
    }
    if marked:
        beta = np.array(list(judged["beta"]))
        result.update(beta_right=beta[unmarked & ~wrong].mean(), beta_wrong=beta[unmarked & wrong].mean())
    return {**result, **curves, "settings": trainer.describe()["settings"], "seconds": round(seconds)}


def cells(budget: str) -> Iterator[tuple[str, str, str, int]]:
    models, noises = ["bert", "bilstm"], [UNIFORM, MODEL_BASED]
    if budget == "full":
        models, noises = ["albert"], [f"model_based-{rate}" for rate in (0.2, 0.3, 0.4)]
    yield from product(models, noises, (f"joint_{beta}" for beta in BETAS), SEEDS)
    for seed in SEEDS:
        yield from product(models, noises, WAYS, [seed])
        yield from product(models, noises[:1], ["defaults", *OTHER_LOSSES], [seed])
        yield models[0], noises[0], "auto", seed


def _by_way(noise_name: str) -> Table:
    columns = list(product(("bert", "bilstm"), (("last", "accuracy"), ("best", "chosen_accuracy"))))
    yield ["", *(f"{MODELS[model].title}, {epoch} epoch" for model, (epoch, _) in columns)]
    for way in (*WAYS, *OTHER_LOSSES, "defaults", "auto"):
        title = {"defaults": "`joint`, with its default `beta_min`", "auto": "`fit` with `auto`"}.get(way, f"`{way}`")
        yield [title, *(figure(f"jin/{model}/{noise_name}/{way}/*", key) for model, (_, key) in columns)]


def uniform_noise() -> Table:
    return _by_way(UNIFORM)


def model_based_noise() -> Table:
    return _by_way(MODEL_BASED)


def beta_search() -> Table:
    models, results = ("bert", "bilstm"), read_results(HERE / "results/jin.jsonl")
    yield ["`joint`, last epoch", *(f"{MODELS[m].title}, {rows}" for m in models for rows in ("validation", "test"))]
    for beta in BETAS:
        line = [f"`beta_min` {beta}"]
        for model in models:
            runs = f"{model}/{UNIFORM}/joint_{beta}/"
            validation = mean(run["validation"][-1] for cell, run in results.items() if cell.startswith(runs))
            line += [f"{100 * validation:.2f}", figure(f"jin/{runs}*")]
        yield line


def plot_curves(file: Path) -> None:
    """Test accuracy after each epoch, as a mean over the seeds."""
    from matplotlib.figure import Figure

    results = read_results(HERE / "results/jin.jsonl")
    measured = {tuple(cell.split("/")[:2]) for cell in results}
    panels = [panel for panel in product(("bert", "bilstm"), (UNIFORM, MODEL_BASED)) if panel in measured]
    page, columns = Figure((9, 3.2 * math.ceil(len(panels) / 2)), layout="constrained"), min(2, len(panels))
    for place, (model, noise_name) in enumerate(panels, 1):
        axes = page.add_subplot(math.ceil(len(panels) / 2), columns, place)
        for number, way in enumerate(WAYS):
            prefix = f"{model}/{noise_name}/{way}/"
            if curves := [result["test"] for cell, result in results.items() if cell.startswith(prefix)]:
                means = [100 * mean(epoch) for epoch in zip(*curves, strict=True)]
                axes.plot(range(1, len(means) + 1), means, f"C{number}.-", label=way)
        title = f"{MODELS[model].title}, {noise_name.partition('-')[0].replace('_', '-')} noise"
        axes.set(title=title, xlabel="epoch", ylabel="test accuracy in %")
    page.legend(*page.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(WAYS))
    page.savefig(file, dpi=90)


TABLES = (uniform_noise, model_based_noise, beta_search)


def main() -> None:
    parser = argument_parser(__doc__)
    add_budget(parser)
    args = parser.parse_args()
    grid = Grid("jin" if args.budget == "cpu" else "jin-full", args)
    for cell in cells(args.budget):
        grid.run("/".join(map(str, cell)), partial(fit_cell, grid, *cell))


if __name__ == "__main__":
    main()
