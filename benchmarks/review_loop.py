"""The default model's accuracy with and without reviewed rows, beside what a user could do in its place.

Cells are named DATA/WAY-PERCENT/SEED, where PERCENT of the rows are corrected. No run sees a validation file. Gold
labels play the reviewer, and score.
"""

import argparse
import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import hf_noisy

from . import reviewer
from .cells import HERE, Grid, Rows, argument_parser, labelled, read_results, read_split, scores
from .figures import MISSING, SET_NAMES, Table, figure, values
from .logistic import ANSWER_WEIGHT, logistic_regression

SETS = {**SET_NAMES, "banking77_zero_shot": "Banking77"}
# The larger sets are cut to 2,000 training rows.
WHOLE = ("hausa", "yoruba")


class Experiment:
    """One data set at one seed. Every way gets the same sheet, which `review` draws from an audit."""

    def __init__(self, args: argparse.Namespace, work: Path, name: str, seed: int) -> None:
        self.args, self.work, self.seed = args, work / name / str(seed), seed
        self.rows = read_split(args.data, name, "train", None if name in WHOLE else 2000)
        self.test = labelled(read_split(args.data, name, "test", 1001), "gold")
        self.wrong = np.array([row["label"] != row["gold"] for row in self.rows])

    def audit(self) -> hf_noisy.Run:
        if (self.work / "audit/metrics.json").exists():
            return hf_noisy.Run.load(self.work / "audit")
        return hf_noisy.audit(labelled(self.rows), self.work / "audit", seed=self.seed)

    def sheet(self, percent: int, kind: str = "auto") -> reviewer.Sheet:
        count = len(self.rows) * percent // 100
        if kind in reviewer.AWKWARD:
            return reviewer.awkward_sheet(kind, self.audit(), self.rows, count, self.seed)
        return (
            reviewer.review(self.audit(), self.rows, count, self.seed, corrections=kind != "yes_no") if count else []
        )

    def fit(self, what: str, data: Rows, **options: Any) -> hf_noisy.Run:
        """The test rows are not declared as trusted, so that the run also estimates its accuracy."""
        options.update(test=self.test, seed=self.seed, resume=True, save_strategy="no")
        return hf_noisy.fit(data, self.work / what, **options)

    def measure(self, what: str) -> dict[str, Any]:
        kind, _, number = what.rpartition("-")
        sheet = self.sheet(int(number), kind)
        answers = {line["row"]: line["corrected_label"] or line["label"] for line in sheet}
        reviewed = [{"text": self.rows[row]["text"], "label": label} for row, label in answers.items()]
        if kind in ("logistic", "logistic_alone"):
            rows = [{**row, "label": answers.get(index, row["label"])} for index, row in enumerate(self.rows)]
            weights = [ANSWER_WEIGHT if index in answers else 1 for index in range(len(rows))]
            rows, weights = (reviewed, None) if kind == "logistic_alone" else (rows, weights)
            return logistic_regression(self.audit().metrics["model"], rows, self.test, weights)
        if kind == "setfit":
            return self.setfit(reviewed)
        started = time.process_time()
        if kind == "fine_tune":
            weak = self.fit("auto-0", labelled(self.rows))
            # Every class stays in the data, so that the weak model's head is kept.
            lacking = {row["label"]: row for row in labelled(self.rows)}
            reviewed += [row for name, row in lacking.items() if name not in answers.values()]
            result = scores(self.fit(what, reviewed, model=weak.model_path, num_train_epochs=5))
        else:
            run = self.fit(what, labelled(self.rows), reviewed=[sheet] if sheet else [])
            found = {name: run.metrics.get(name) for name in ("method", "teacher", "fitted_head", "faults")}
            result = {
                **scores(run),
                **found,
                **self.ranking(run),
                "estimate": run.metrics["estimates"].get("accuracy"),
            }
        if what != "auto-0":
            shutil.rmtree(self.work / what)
        return {**result, "cpu_seconds": round(time.process_time() - started)}

    def ranking(self, run: hf_noisy.Run) -> dict[str, float]:
        unreviewed = np.array([mark is None for mark in run.labels["reviewed_as"]])
        wrong, p_wrong = self.wrong[unreviewed], np.array(list(run.labels["p_wrong"]))[unreviewed]
        return {"auroc": roc_auc_score(wrong, p_wrong), "calibration_error": calibration_error(wrong, p_wrong)}

    def setfit(self, reviewed: Rows) -> dict[str, Any]:
        job = {"model": self.audit().metrics["model"], "train": reviewed, "test": self.test, "seed": self.seed}
        command = [self.args.setfit_python, HERE / "setfit_peer.py"]
        done = subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True)
        return json.loads(done.stdout.splitlines()[-1])


def calibration_error(happened: np.ndarray, probability: np.ndarray) -> float:
    """The mean gap between probability and frequency, over ten bins of equal size."""
    bins = np.array_split(np.argsort(probability), 10)
    return float(np.mean([abs(happened[rows].mean() - probability[rows].mean()) for rows in bins]))


def cells(*, setfit: bool) -> Iterator[tuple[str, str, int]]:
    ways = ["auto-10", "logistic-10", "logistic_alone-10", "logistic-0", "auto-0", "fine_tune-10"]
    for seed, what, name in product(range(3), ways + ["setfit-10"] * setfit, SETS):
        yield name, what, seed
    others = ["auto-2", "auto-5", "auto-30", "yes_no-10", *(f"{kind}-10" for kind in reviewer.AWKWARD)]
    yield from product(["wrench_trec"], others, [0])


def over_sets(title: str, rows: dict[str, str], key: str = "accuracy") -> Table:
    yield [title, *SET_NAMES.values(), "mean of the four", SETS["banking77_zero_shot"]]
    for name, what in rows.items():
        *four, banking = (f"review_loop/{data}/{what}/*" for data in SETS)
        found = [values(pattern, key) for pattern in four]
        overall = mean(map(mean, found)) if all(found) else None
        middle = MISSING if overall is None else f"{100 * overall:.1f}" if key == "accuracy" else f"{overall:.3f}"
        if any(found) or values(banking, key):
            yield [name, *(figure(pattern, key) for pattern in four), middle, figure(banking, key)]


WAYS = {
    "nothing corrected: logistic regression": "logistic-0",
    "nothing corrected: **hf_noisy**": "auto-0",
    "10% corrected: logistic regression": "logistic-10",
    "10% corrected: logistic regression on those rows alone": "logistic_alone-10",
    "10% corrected: SetFit on those rows alone": "setfit-10",
    "10% corrected: weak labels, then the corrected rows": "fine_tune-10",
    "10% corrected: **hf_noisy**": "auto-10",
}


def baselines() -> Table:
    return over_sets("test accuracy", WAYS)


def headline() -> Table:
    return over_sets("test accuracy", {name: what for name, what in WAYS.items() if "alone" not in name})


def ranking() -> Table:
    yield from over_sets("unreviewed rows", {"AUROC, nothing corrected": "auto-0", "AUROC, 10%": "auto-10"}, "auroc")
    yield from list(over_sets("", {"calibration error, 10%": "auto-10"}, "calibration_error"))[1:]


def other_sheets() -> Table:
    yield ["sheet", "test accuracy on TREC"]
    sheets = {
        "none": "auto-0",
        **{f"{percent}% corrected": f"auto-{percent}" for percent in (2, 5, 10, 30)},
        "10%, yes or no alone": "yes_no-10",
        **{title: f"{kind}-10" for kind, title in reviewer.AWKWARD.items()},
    }
    for name, what in sheets.items():
        if values(pattern := f"review_loop/wrench_trec/{what}/*"):
            yield [name, figure(pattern)]


def estimated_accuracy() -> Table:
    yield ["10% corrected", "runs", "estimate", "test accuracy"]
    results = read_results(HERE / "results/review_loop.jsonl")
    for data, name in SETS.items():
        if runs := [run for cell, run in results.items() if cell.startswith(f"{data}/auto-10/") and run["estimate"]]:
            point = 100 * mean(run["estimate"]["estimate"] for run in runs)
            tested = 100 * mean(run["accuracy"] for run in runs)
            yield [name, str(len(runs)), f"{point:.0f}", f"{tested:.0f}"]


TABLES = (baselines, headline, ranking, other_sheets, estimated_accuracy)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--setfit-python", help="the Python of an environment with SetFit, to run that baseline too")
    args = parser.parse_args()
    grid = Grid("review_loop", args)

    def measure(name: str, what: str, seed: int, folder: Path) -> dict[str, Any]:
        return Experiment(args, grid.work, name, seed).measure(what)

    for name, what, seed in cells(setfit=bool(args.setfit_python)):
        grid.run(f"{name}/{what}/{seed}", partial(measure, name, what, seed))


if __name__ == "__main__":
    main()
