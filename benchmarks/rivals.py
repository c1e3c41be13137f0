"""`train` with its defaults against what a user could run in its place, on every kind of data.

Cells are named KIND/WAY-PERCENT/SEED, where a random PERCENT of the rows are corrected. All ways have the same encoder
and the same answers, and none sees a validation file. Gold labels play the reviewer, and score.
"""

import argparse
import os
import random
import shutil
import time
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

import datasets
import numpy as np
from sklearn.metrics import roc_auc_score
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments, set_seed

import hf_noisy
from hf_noisy.run.planning.defaults import hardware_defaults

from . import reviewer
from .cells import HERE, Grid, Rows, argument_parser, labelled, read_results
from .figures import MISSING, Table, values
from .kinds import KINDS
from .logistic import ANSWER_WEIGHT, logistic_regression
from .review_loop import calibration_error

PLAIN = {"method": "ce", "learning_rate": 2e-4, "disable_dropout": True, "class_weights": "none", "min_token_texts": 0}
PLAIN |= {"per_device_train_batch_size": 16, "estimate_accuracy": False}
RIVALS = {
    "stock": "stock `Trainer`",
    "plain": "the plain recipe",
    "logistic": "logistic regression",
    "then_answers": "weak labels, then the answers",
}


class Experiment:
    def __init__(self, args: argparse.Namespace, work: Path, name: str, percent: int, seed: int) -> None:
        self.kind, self.work, self.seed = KINDS[name], work / name / str(seed), seed
        self.rows = self.kind.read(args.data, "train")
        self.scored = {split: labelled(self.kind.read(args.data, split), "gold") for split in args.splits}
        self.drawn = random.Random(seed).sample(range(len(self.rows)), len(self.rows) * percent // 100)
        self.corrected = labelled(self.rows)
        for row in self.drawn:
            self.corrected[row]["label"] = self.rows[row]["gold"]
        self.folder = self.work / f"{os.getpid()}-{percent}"

    def fit(self, rows: Rows, folder: Path, **options: Any) -> tuple[hf_noisy.Run, dict[str, Any]]:
        """The run and its scores. It starts with no vectors in its cache."""
        shutil.rmtree(folder, ignore_errors=True)
        os.environ["HF_NOISY_CACHE"] = str(folder / "cache")
        started = time.process_time()
        run = hf_noisy.fit(rows, folder / "run", **{"model": self.kind.model, "seed": self.seed, **options})
        found = {"cpu_seconds": round(time.process_time() - started, 1)}
        for split, own in self.scored.items():
            guessed = run.predict(own)
            right = guessed["predicted_label"].to_numpy() == np.array([str(row["label"]) for row in own])
            found[key_of(split)] = right.mean()
            found[key_of(split, "calibration_error")] = calibration_error(right, guessed["confidence"].to_numpy())
            found[key_of(split, "confidence")] = float(guessed["confidence"].mean())
        return run, found

    def ours(self) -> dict[str, Any]:
        sheet = reviewer.answer(self.rows, dict.fromkeys(self.drawn, "random"))
        run, found = self.fit(labelled(self.rows), self.folder, reviewed=[sheet] if sheet else [])
        wrong = np.delete([row["label"] != row["gold"] for row in self.rows], self.drawn)
        if wrong.any():
            found["auroc"] = roc_auc_score(wrong, np.delete(list(run.labels["p_wrong"]), self.drawn))
        return {**found, "stages": run.metrics["stages"], "estimate": run.metrics["estimates"].get("accuracy")}

    def plain(self) -> dict[str, Any]:
        """A fitted head, and two epochs on all layers. The model of the weak labels is kept."""
        folder = self.folder if self.drawn else self.work / "weak"
        return self.fit(self.corrected, folder, **PLAIN, num_train_epochs=2)[1]

    def then_answers(self) -> dict[str, Any]:
        """Every class stays in the data, so that the weak model's head is kept."""
        reviewed = [self.corrected[row] for row in self.drawn]
        lacking = {row["label"]: row for row in self.corrected}
        reviewed += [lacking[name] for name in sorted(lacking.keys() - {row["label"] for row in reviewed})]
        weak = self.work / "weak/run/model"
        if not weak.exists():
            self.fit(labelled(self.rows), self.work / "weak", **PLAIN, num_train_epochs=2)
        # A column in which most values differ is refused as ids, so such rows are given twice.
        copies = 1 + (2 * len({row["label"] for row in reviewed}) > len(reviewed))
        return self.fit(reviewed * copies, self.folder, **PLAIN, model=weak, num_train_epochs=5 / copies)[1]

    def logistic(self) -> dict[str, Any]:
        weights = np.where(np.isin(range(len(self.rows)), self.drawn), ANSWER_WEIGHT, 1).tolist()
        os.environ["HF_NOISY_CACHE"] = str(self.work / "vectors")
        return {
            key_of(split): logistic_regression(self.kind.model, self.corrected, own, weights)["accuracy"]
            for split, own in self.scored.items()
        }

    def stock(self) -> dict[str, Any]:
        """The defaults of `TrainingArguments`, on 256 tokens of a text, and with a run's precision and attention."""
        started, classes = time.process_time(), sorted({row["label"] for row in self.corrected})
        set_seed(self.seed)
        tokenizer = AutoTokenizer.from_pretrained(self.kind.model)

        def encoded(rows: Rows) -> datasets.Dataset:
            texts = ([row[name] for row in rows] for name in ("text", "text_pair") if name in rows[0])
            return datasets.Dataset.from_dict(dict(tokenizer(*texts, truncation=True, max_length=256)))

        model = AutoModelForSequenceClassification.from_pretrained(self.kind.model, num_labels=len(classes))
        hardware = hardware_defaults({}, model.config)
        if hardware["use_cpu"] and hardware["bf16"]:
            model.set_attn_implementation("eager")
        trainer = Trainer(
            model,
            TrainingArguments(str(self.folder), seed=self.seed, save_strategy="no", disable_tqdm=True, **hardware),
            train_dataset=encoded(self.corrected).add_column(
                "label", [classes.index(row["label"]) for row in self.corrected]
            ),
            processing_class=tokenizer,
        )
        trainer.train()
        found = {"cpu_seconds": round(time.process_time() - started, 1)}
        for split, own in self.scored.items():
            guesses = trainer.predict(encoded(own)).predictions.argmax(1)
            found[key_of(split)] = mean(float(r["label"] == classes[one]) for r, one in zip(own, guesses, strict=True))
        return found


def key_of(split: str, figure: str = "accuracy") -> str:
    return figure if split == "test" else f"{split}_{figure}"


def cases() -> Iterator[tuple[str, int]]:
    return ((name, percent) for name, kind in KINDS.items() for percent in (0, 10)[: 1 + kind.is_noisy])


def score(name: str, way: str, percent: int, key: str = "accuracy") -> float | None:
    """The mean over the seeds. A rival that was not given the answers keeps the score that it had without them."""
    found = values(f"rivals/{name}/{way}-{percent}/*", key)
    return mean(found) if found else score(name, way, 0, key) if percent and way != "ours" else None


def shown(share: float | None) -> str:
    return MISSING if share is None else f"{100 * share:.1f}"


def against_rivals() -> Table:
    yield ["test accuracy", "corrected", *RIVALS.values(), "**hf_noisy**", "against the best"]
    leads = []
    for name, percent in cases():
        rivals, ours = [score(name, way, percent) for way in RIVALS], score(name, "ours", percent)
        if ours is not None and any(rivals):
            leads.append(100 * (ours - max(filter(None, rivals))))
            yield [KINDS[name].title, f"{percent}%", *map(shown, [*rivals, ours]), f"{leads[-1]:+.1f}"]
    if leads:
        yield ["mean", *[""] * (len(RIVALS) + 2), f"{mean(leads):+.1f}"]


def time_against_stock() -> Table:
    yield ["nothing corrected", "data sets", "CPU time, as a share of stock `Trainer`'s", "from", "to"]
    times = {name: [score(name, way, 0, "cpu_seconds") for way in ("ours", "stock")] for name in KINDS}
    for title, is_paired in (("single texts", False), ("pairs", True)):
        own = (both for name, both in times.items() if KINDS[name].title.startswith("pairs") == is_paired)
        if ratios := [ours / stock for ours, stock in own if ours and stock]:
            yield [title, str(len(ratios)), *(f"{one(ratios):.2f}" for one in (geometric_mean, min, max))]


def own_estimates() -> Table:
    yield ["runs", "intervals that hold the test accuracy", "mean error", "mean width", "calibration error"]
    runs = [run for run in read_results(HERE / "results/rivals.jsonl").values() if run.get("estimate")]
    if runs:
        low, middle, high = (np.array([run["estimate"][key] for run in runs]) for key in ("low", "estimate", "high"))
        tested = np.array([run["accuracy"] for run in runs])
        held, error = ((low <= tested) & (tested <= high)).sum(), 100 * (middle - tested).mean()
        calibration = mean(run["calibration_error"] for run in runs)
        yield [str(len(runs)), str(held), f"{error:+.1f}", f"{100 * (high - low).mean():.0f}", f"{calibration:.3f}"]


TABLES = (against_rivals, time_against_stock, own_estimates)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--splits", nargs="+", default=["test"], help="what to score on: validation, to try a default")
    args = parser.parse_args()
    grid = Grid("rivals", args)

    def measure(name: str, way: str, percent: int, seed: int, folder: Path) -> dict[str, Any]:
        experiment = Experiment(args, grid.work, name, percent, seed)
        found = getattr(experiment, way)()
        shutil.rmtree(experiment.folder, ignore_errors=True)
        return {**found, "model": experiment.kind.model}

    for seed, (name, percent), way in product(range(3), cases(), ("ours", *RIVALS)):
        if percent or way != "then_answers":
            grid.run(f"{name}/{way}-{percent}/{seed}", partial(measure, name, way, percent, seed))


if __name__ == "__main__":
    main()
