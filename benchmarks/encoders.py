"""How an encoder should read: with or without E5's prefix, and a long text's start or all of its chunks.

Cells are prefix/DATA and chunks/DATA. A logistic regression learns 1,000 training rows, and is scored on up to 500
validation rows with gold labels.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold

from hf_noisy.modeling.embedder import Embedder
from hf_noisy.modeling.sentence_encoder import Pooling

from .cells import HERE, MINILM_L3, Grid, argument_parser, read_results, read_split
from .figures import Table
from .logistic import features

E5 = "intfloat/e5-small-v2"
# Each comparison's model, its data, and the embedder's settings without and with the change.
COMPARISONS: dict[str, tuple[str, list[str], list[dict[str, Any]]]] = {
    "prefix": (
        E5,
        ["sst2", "wrench_trec", "dynasent_llm", "banking77_zero_shot"],
        [{"pooling": Pooling()}, {"pooling": Pooling(prompt="query: ")}],
    ),
    "chunks": (MINILM_L3, ["imdb"], [{"max_chunks": 1}, {}]),
}


def measure(args: argparse.Namespace, comparison: str, name: str, folder: Path) -> dict[str, Any]:
    model, _, settings = COMPARISONS[comparison]
    train, validation = read_split(args.data, name, "train", 1000), read_split(args.data, name, "validation", 500)
    hits = []
    for own in settings:
        seen, unseen = features(Embedder(model, **own), train, validation)
        search = GridSearchCV(LogisticRegression(), {"C": [1, 3, 10, 30]}, cv=KFold(3))
        search.fit(seen, [row["label"] for row in train])
        hits.append(search.predict(unseen) == np.array([row["gold"] for row in validation]))
    error = np.std(hits[1].astype(float) - hits[0]) / len(validation) ** 0.5
    return {"model": model, "without": hits[0].mean(), "with": hits[1].mean(), "standard_error": error}


def reading() -> Table:
    yield ["change", "model", "data", "accuracy without", "with", "standard error of the difference"]
    for cell, result in read_results(HERE / "results/encoders.jsonl").items():
        change, name = cell.split("/")
        figures = (f"{100 * result[key]:.1f}" for key in ("without", "with", "standard_error"))
        yield [change, f"`{result['model'].partition('/')[2]}`", f"`{name}`", *figures]


TABLES = (reading,)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    grid = Grid("encoders", args)
    for comparison, (_, names, _) in COMPARISONS.items():
        for name in names:
            grid.run(f"{comparison}/{name}", partial(measure, args, comparison, name))


if __name__ == "__main__":
    main()
