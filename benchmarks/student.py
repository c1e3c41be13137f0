"""Where a random head fails: a rare class, and a model that is hard to start. Also the choice of the encoder.

Cells are named EXPERIMENT/WHAT/SEED.
"""

import argparse
import random
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import hf_noisy
from hf_noisy.run.planning.default_model import ENGLISH, MULTILINGUAL

from .cells import (
    ALBERT,
    MINILM,
    Grid,
    Rows,
    argument_parser,
    labelled,
    read_split,
    scores,
)
from .figures import MISSING, Table, figure, values
from .logistic import logistic_regression

RARE, SHARE, FLIPPED = "Business", 0.05, 0.3
ENCODERS = {"minilm": MINILM, "e5": ENGLISH, "labse": MULTILINGUAL}
ENCODER_SETS = {"wrench_trec": "TREC", "sst2": "SST-2", "banking77_zero_shot": "Banking77", "hausa": "Hausa"}


def one_against_the_rest(rows: Rows, count: int, seed: int) -> Rows:
    """Rows of which 5% truly are of the rare class."""
    rng, wanted = random.Random(seed), round(SHARE * count)
    rare, rest = ([row for row in rows if (row["gold"] == RARE) == is_rare] for is_rare in (True, False))
    chosen = rng.sample(rng.sample(rare, wanted) + rng.sample(rest, count - wanted), count)
    return [{**row, **{key: RARE if row[key] == RARE else "other" for key in ("label", "gold")}} for row in chosen]


def rare_class(args: argparse.Namespace, what: str, seed: int, folder: Path) -> dict[str, Any]:
    train = labelled(one_against_the_rest(read_split(args.data, "noisy_ag_news", "train", 3000), 2000, seed))
    test = labelled(one_against_the_rest(read_split(args.data, "noisy_ag_news", "test"), 2000, 0), "gold")
    if what == "logistic":
        return logistic_regression(ENGLISH, train, test, class_weight="balanced")
    run = hf_noisy.fit(train, folder, test=test, seed=seed, resume=True, save_strategy="no")
    found = run.metrics["by_class"]["test"]["classes"][RARE]
    f1 = 2 * found["recall"] * found["rows"] / (found["rows"] + found["predicted"])
    return {**scores(run), "rarest_f1": f1, "fitted_head": run.metrics["fitted_head"]}


def albert(args: argparse.Namespace, what: str, seed: int, folder: Path) -> dict[str, Any]:
    rng, other = random.Random(seed), {"negative": "positive", "positive": "negative"}
    rows = labelled(read_split(args.data, "sst2", "train", 2000))
    train = [{**row, "label": other[row["label"]]} if rng.random() < FLIPPED else row for row in rows]
    test = labelled(read_split(args.data, "sst2", "test", 600), "gold")
    if what == "logistic":
        return logistic_regression(ALBERT, train, test)
    return scores(hf_noisy.fit(train, folder, model=ALBERT, test=test, seed=seed, resume=True, save_strategy="no"))


def encoder(args: argparse.Namespace, model: str, name: str, folder: Path) -> dict[str, Any]:
    train = read_split(args.data, name, "train", None if name == "hausa" else 2000)
    validation = read_split(args.data, name, "validation", 500)
    return logistic_regression(ENCODERS[model], labelled(train, "gold"), labelled(validation, "gold"))


def hard_starts() -> Table:
    yield ["", "logistic regression", "hf_noisy", "its worst seed"]
    for name, experiment, key in (
        ("NoisyAG-News, Business cut to 5% against the rest: its F1", "rare", "rarest_f1"),
        ("ALBERT on SST-2, 30% flipped: accuracy", "albert", "accuracy"),
    ):
        ours = values(f"student/{experiment}/auto/*", key)
        figures = (figure(f"student/{experiment}/{what}/*", key) for what in ("logistic", "auto"))
        yield [name, *figures, f"{100 * min(ours):.1f}" if ours else MISSING]


def encoders() -> Table:
    yield ["validation accuracy", *ENCODER_SETS.values()]
    for short, model in ENCODERS.items():
        yield [f"`{model}`", *(figure(f"student/encoder/{short}/{name}") for name in ENCODER_SETS)]


TABLES = (hard_starts, encoders)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    grid = Grid("student", args)
    for model, name in product(ENCODERS, ENCODER_SETS):
        if model != "labse" or name == "hausa":
            grid.run(f"encoder/{model}/{name}", partial(encoder, args, model, name))
    for seed, what in product(range(6), ("auto", "logistic")):
        grid.run(f"albert/{what}/{seed}", partial(albert, args, what, seed))
        if seed < 3:
            grid.run(f"rare/{what}/{seed}", partial(rare_class, args, what, seed))


if __name__ == "__main__":
    main()
