"""How well `audit` ranks the labels with nothing reviewed, and its time against three epochs of the stock Trainer.

Cells are named ranking/DATA/SEED and time/DATA/SEED. The embedder is the default one. Gold labels only score.
"""

import argparse
import os
import shutil
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any
from unittest import mock

from sklearn.metrics import roc_auc_score

import hf_noisy

from .cells import HERE, Grid, Rows, argument_parser, labelled, read_results, read_split
from .figures import SET_NAMES, Table, figure, values
from .processes import hardware, run_python, write_csv


def training_rows(args: argparse.Namespace, name: str) -> Rows:
    """Those of `benchmarks.review_loop`."""
    return read_split(args.data, name, "train", None if name in ("hausa", "yoruba") else 2000)


def rank(args: argparse.Namespace, name: str, seed: int, folder: Path) -> dict[str, Any]:
    shutil.rmtree(folder, ignore_errors=True)
    rows = training_rows(args, name)
    run = hf_noisy.audit(labelled(rows), folder, seed=seed)
    wrong = [row["label"] != row["gold"] for row in rows]
    return {"auroc": roc_auc_score(wrong, list(run.labels["p_wrong"])), "model": run.metrics["model"]}


def race(args: argparse.Namespace, name: str, seed: int, folder: Path) -> dict[str, Any]:
    """Both are whole processes on one thread. The audit starts with an empty cache of vectors."""
    shutil.rmtree(folder, ignore_errors=True)
    data = write_csv(folder / "train.csv", training_rows(args, name))
    test = write_csv(folder / "test.csv", labelled(read_split(args.data, name, "test", 100), "gold"))
    cache = {"HF_NOISY_CACHE": str(folder / "cache")}
    with mock.patch.dict(os.environ, cache):
        ours = run_python("-m", "hf_noisy", "audit", data, "--seed", seed, "--output-dir", folder / "ours", threads=1)
    embedder = hf_noisy.Run.load(folder / "ours").metrics["embedder"]
    flags = {"model": embedder["model"], "max_length": embedder["max_length"], "test": test}
    flags |= {"output_dir": folder / "stock", "learning_rate": 5e-5, "num_train_epochs": 3}
    words = [f"--{flag.replace('_', '-')}={value}" for flag, value in {**flags, "seed": seed}.items()]
    stock = run_python("-m", "benchmarks.peers", "stock", data, *words, threads=1)
    return {"ours": ours, "stock": stock, "model": embedder["model"], "hardware": hardware()}


def audit_ranking() -> Table:
    yield ["nothing reviewed", *SET_NAMES.values(), "mean"]
    patterns = [f"audit/ranking/{name}/*" for name in SET_NAMES]
    overall = mean(mean(values(pattern, "auroc")) for pattern in patterns)
    yield ["AUROC of `audit`", *(figure(pattern, "auroc") for pattern in patterns), f"{overall:.3f}"]


def audit_time() -> Table:
    yield ["data", "encoder", "`audit`", "three epochs of `Trainer`", "share"]
    for cell, result in read_results(HERE / "results/audit.jsonl").items():
        if cell.startswith("time/"):
            ours, stock = (result[side]["cpu_seconds"] for side in ("ours", "stock"))
            times = [f"{ours:.0f} s", f"{stock:.0f} s", f"{ours / stock:.0%}"]
            yield [SET_NAMES[cell.split("/")[1]], f"`{result['model']}`", *times]


TABLES = (audit_ranking, audit_time)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    grid = Grid("audit", args)
    # The teacher learns from all rows of these sets, and without answers it draws nothing, so one seed is enough.
    for name in SET_NAMES:
        grid.run(f"ranking/{name}/0", partial(rank, args, name, 0))
    for name in ("wrench_trec", "noisy_ag_news"):
        grid.run(f"time/{name}/0", partial(race, args, name, 0))


if __name__ == "__main__":
    main()
