"""The programs in examples/ under each method, and under a β that an oracle takes from the gold labels.

Cells are named PROGRAM/WAY/SEED. The oracle is no method: it shows the most that a quality head could gain.
"""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from torch import Tensor, nn
from transformers import set_seed

from examples import attribute_extractor, bilstm, common, role_labeller
from hf_noisy import NoisyModel, NoisyTrainer, QualityHead
from hf_noisy.losses import er_gce
from hf_noisy.maths.noise import flip_least_confident

from .cells import Grid, argument_parser
from .figures import Table, figure

Train = Callable[..., NoisyTrainer]
ROWS, HELD_OUT, SIZE = 20_000, 2000, 64
LABELLER_ROWS = 200


class OracleTrainer(NoisyTrainer):
    """ER-GCE with β = 1 on every right label and, after the warm-up, `wrong_beta` on every wrong one."""

    def __init__(self, *args: Any, is_right: np.ndarray, wrong_beta: float | None) -> None:
        super().__init__(*args)
        wrong_beta = self.beta_min if wrong_beta is None else wrong_beta
        self.betas = torch.where(torch.from_numpy(is_right), 1.0, wrong_beta).to(self.args.device)

    def _training_loss(self, model: nn.Module, batch: dict[str, Any]) -> tuple[Tensor, Tensor]:
        logits = model(**self._model_inputs(batch)).logits
        beta = 1.0 if self._warming_up() else self.betas[self._label_indexes(batch)]
        return er_gce(logits, batch["labels"], beta), logits


def model_based(data: Path, method: str, seed: int, train: Train, head_type: str = "feedforward") -> dict[str, float]:
    """The BiLSTM on SST-2, with the 30% of the labels flipped of which a regression on words is least sure."""
    rows = common.read_rows(data, "train", ROWS + HELD_OUT)
    texts, gold = [row["text"] for row in rows], np.array([row["gold"] == "positive" for row in rows], dtype=int)
    words = TfidfVectorizer().fit_transform(texts[:ROWS])
    held_out = cross_val_predict(LogisticRegression(), words, gold[:ROWS], method="predict_proba")
    labels = np.append(flip_least_confident(gold[:ROWS], held_out, bilstm.NOISE), gold[ROWS:])
    vocabulary = common.Vocabulary(text.split() for text in texts[:ROWS])
    ids = [vocabulary(text.split()) for text in texts]
    table = Dataset.from_dict({"input_ids": ids, "labels": labels, "is_correct": labels == gold})

    set_seed(seed)
    model = NoisyModel(bilstm.Classifier(len(vocabulary), SIZE, 2), QualityHead(SIZE, 2, head_type))
    settings = {"learning_rate": 4e-3, "num_train_epochs": 8, "per_device_train_batch_size": 128, "beta_min": 0.6}
    trainer = train(model, table.take(ROWS), method, seed, beta_warmup_steps=0.25, **settings)
    return {"accuracy": trainer.evaluate(table.skip(ROWS))["eval_accuracy"]}


def weak_labeller(rows: common.Rows) -> Callable[[common.Rows], common.Rows]:
    """Regressions that learn from these rows a text's relation, and which one of its words is the object."""

    def words(rows: common.Rows) -> list[list[str]]:
        pairs = (pair for row in rows for pair in pairwise(["^", *row["text"].split()]))
        return [[word, f"after {before}"] for before, word in pairs]

    of_relation = make_pipeline(TfidfVectorizer(), LogisticRegression(C=100))
    of_relation.fit([row["text"] for row in rows], [row["triples"][0][1] for row in rows])
    of_object = make_pipeline(TfidfVectorizer(analyzer=list), LogisticRegression(C=100))
    of_object.fit(words(rows), [word == row["triples"][0][2] for row in rows for word in row["text"].split()])

    def label(rows: common.Rows) -> common.Rows:
        ends = np.cumsum([len(row["text"].split()) for row in rows])[:-1]
        scores = np.split(of_object.decision_function(words(rows)), ends)
        relations = of_relation.predict([row["text"] for row in rows]).tolist()
        return [
            {**row, "triples": [[row["triples"][0][0], relation, row["text"].split()[own.argmax()]]]}
            for row, relation, own in zip(rows, relations, scores, strict=True)
        ]

    return label


def weakly_labelled(
    data: Path, method: str, seed: int, train: Train, head_type: str = "similarity"
) -> dict[str, float]:
    """The extractor on a weak labeller's triples. A lone triple whose object is a word of the text stands for gold."""
    splits = [
        [row for row in common.read_rows(data, split) if len(row["triples"]) == 1 and _is_stated(row)]
        for split in ("train", "test")
    ]
    counts = Counter(row["triples"][0][1] for row in splits[0])
    relations = [name for name, _ in counts.most_common(attribute_extractor.RELATIONS)]
    rows, test = ([row for row in split if row["triples"][0][1] in relations] for split in splits)
    gold, noisy = rows[LABELLER_ROWS:], weak_labeller(rows[:LABELLER_ROWS])(rows[LABELLER_ROWS:])
    vocabulary = attribute_extractor.vocabulary_of(noisy, relations)
    examples = []
    for pair in zip(noisy, gold, strict=True):
        [given], [right] = (attribute_extractor.examples_of(row, vocabulary, relations) for row in pair)
        examples.append(given | {"is_correct": np.equal(given["labels"], right["labels"]).tolist()})

    set_seed(seed)
    extractor = attribute_extractor.Extractor(vocabulary, relations, SIZE)
    model = NoisyModel(extractor, QualityHead(SIZE, len(vocabulary), head_type), task="seq2seq")
    train(model, Dataset.from_list(examples), method, seed, learning_rate=1e-2, num_train_epochs=16)
    wrong = float(np.mean([given != right for given, right in zip(noisy, gold, strict=True)]))
    return attribute_extractor.score(extractor, test, vocabulary) | {"rows": len(noisy), "wrong_triples": wrong}


def _is_stated(row: dict[str, Any]) -> bool:
    return row["triples"][0][2] in row["text"].split()


# Each with its data set.
PROGRAMS: dict[str, tuple[Callable[..., dict[str, float]], str]] = {
    "role_labeller": (role_labeller.run, "up_ewt_srl"),
    "model_based": (model_based, "sst2"),
    "weakly_labelled": (weakly_labelled, "gtky"),
}
# The oracle's β on a wrong label. `None` stands for `beta_min`.
ORACLES = {"oracle": None, "oracle_0": 0.0}
# `iterative` with a head that can give any β from 0 to 1.
WIDE = "iterative_0"


def measure(data: Path, program: str, way: str, seed: int, folder: Path) -> dict[str, Any]:
    """`memorised` is the share of the wrong training labels that the last model repeats."""
    found, started = {}, time.process_time()

    def train(model: NoisyModel, rows: Dataset, method: str, seed: int, **settings: Any) -> NoisyTrainer:
        is_right = np.hstack(rows[:]["is_correct"])
        oracle = partial(OracleTrainer, is_right=is_right, wrong_beta=ORACLES.get(way))
        settings |= {"beta_min": 0.0} if way == WIDE else {}
        trainer = common.train(model, rows, method, seed, oracle if way in ORACLES else NoisyTrainer, **settings)
        # A generator's beliefs are in the given word, and in all others together.
        repeated = trainer._beliefs(trainer.train_dataset).argmax(1) == trainer.labels * trainer.task.has_classes
        found["memorised"] = repeated[~is_right].mean()
        return trainer

    if program in PROGRAMS:
        run, name = PROGRAMS[program]
        head = {"head_type": "feedforward"} if way == WIDE else {}
        found |= run(data / name, "fixed" if way in ORACLES else way.removesuffix("_0"), seed, train=train, **head)
    else:
        found |= attribute_extractor.run(data / "gtky", way, seed)
    return {**found, "seconds": round(time.process_time() - started, 1)}


def own_models() -> Table:
    yield ["", *(f"`{method}`" for method in common.METHODS)]
    for name, program, key, published in (
        ("role labeller, argument F1", "role_labeller", "argument_f1", "44.2 50.3 51.1 52.2"),
        ("attribute extractor, mean F1", "attribute_extractor", "mean_f1", "35.1 39.1 39.7 40.5"),
    ):
        yield [name, *(figure(f"paper_models/{program}/{method}/*", key) for method in common.METHODS)]
        yield ["… published", *published.split()]


def oracle() -> Table:
    ways = ("ce", "iterative", WIDE, *ORACLES)
    yield [
        "",
        "`ce`",
        "`iterative`",
        "`iterative`, β from 0",
        "oracle, β = `beta_min` if wrong",
        "oracle, β = 0 if wrong",
    ]
    for name, program, key in (
        ("misaligned roles, argument F1", "role_labeller", "argument_f1"),
        ("a weak labeller's triples, mean F1", "weakly_labelled", "mean_f1"),
        ("model-based noise on SST-2, accuracy", "model_based", "accuracy"),
    ):
        yield [name, *(figure(f"paper_models/{program}/{way}/*", key) for way in ways)]
        shares = (figure(f"paper_models/{program}/{way}/*", "memorised").partition(" ")[0] for way in ways)
        yield ["… share of the wrong labels memorised", *shares]


TABLES = (own_models, oracle)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    grid = Grid("paper_models", args)
    cells = [*product(PROGRAMS, (*common.METHODS, WIDE, *ORACLES)), *product(["attribute_extractor"], common.METHODS)]
    for seed, (program, way) in product(range(3), cells):
        grid.run(f"{program}/{way}/{seed}", partial(measure, args.data, program, way, seed))


if __name__ == "__main__":
    main()
