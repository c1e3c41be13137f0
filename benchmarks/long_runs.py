"""What `auto` should do when it is asked for a run that is long enough to memorise the labels.

Cells are named DATA/WAY/SEED. They choose a default, so they are scored on the clean validation rows.
"""

import argparse
import random
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import hf_noisy
from hf_noisy.losses import lowest_safe_beta

from .cells import MINILM_L3, Grid, argument_parser, labelled, read_split, scores
from .figures import Table, figure

SETS = {"sst2": "SST-2, 30% flipped", "wrench_trec": "TREC", "hausa": "Hausa", "noisy_ag_news": "NoisyAG-News"}
ROWS, FLIPPED = 2000, 0.3
LONG = {"num_train_epochs": 8}
WAYS: dict[str, tuple[str, dict[str, Any]]] = {
    "short": ("`auto`, at its own length", {}),
    "auto": ("`auto`", LONG),
    "joint_low": ("`joint`, with `beta_min` just above its bound", {**LONG, "method": "joint"}),
    "joint": ("`joint`", {**LONG, "method": "joint"}),
    "ce": ("`ce`", {**LONG, "method": "ce"}),
}


def fit_cell(args: argparse.Namespace, name: str, way: str, seed: int, folder: Path) -> dict[str, Any]:
    rows, options = labelled(read_split(args.data, name, "train", ROWS)), dict(WAYS[way][1])
    if name == "sst2":
        rng, other = random.Random(seed), {"negative": "positive", "positive": "negative"}
        rows = [{**row, "label": other[row["label"]]} if rng.random() < FLIPPED else row for row in rows]
    if way == "joint_low":
        options["beta_min"] = round(lowest_safe_beta(len({row["label"] for row in rows})) + 0.05, 2)
    options.update(model=MINILM_L3, max_length=32, seed=seed, save_strategy="no", resume=True)
    return scores(
        hf_noisy.fit(rows, folder, test=labelled(read_split(args.data, name, "validation"), "gold"), **options)
    )


def long_runs() -> Table:
    yield ["validation accuracy", *SETS.values()]
    for way, (title, _) in WAYS.items():
        yield [title, *(figure(f"long_runs/{name}/{way}/*") for name in SETS)]


TABLES = (long_runs,)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    grid = Grid("long_runs", args)
    for seed, name, way in product(range(3), SETS, WAYS):
        grid.run(f"{name}/{way}/{seed}", partial(fit_cell, args, name, way, seed))


if __name__ == "__main__":
    main()
