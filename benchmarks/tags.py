"""Tags: joining several sources' votes, the models that learn from the result, and a million words.

Cells are named joined/DATA/SEED, peers/DATA, head/DATA/WHAT/SEED, run/DATA/WHAT/SEED and million. A `head` is a run's
fitted head on frozen vectors, and a `run` is all of `train`. No cell sees a validation file.
"""

import argparse
import json
import subprocess
import warnings
from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import softmax

import hf_noisy
from hf_noisy.data.examples import Examples
from hf_noisy.data.loading import read_examples
from hf_noisy.maths.spans import Span, likeliest_tags, span_scores, spans_of, step_scores, tags_of
from hf_noisy.modeling.embedder import Embedder
from hf_noisy.modeling.fitted_head import FOLDS, fit_head
from hf_noisy.run.sources import prepare_teacher
from hf_noisy.tasks import TASKS
from hf_noisy.teacher import AllowedClasses, Teacher
from hf_noisy.teacher.answers import label_places

from . import crowds
from .cells import HERE, MBERT, Grid, Rows, argument_parser, read_split, scores
from .figures import MISSING, Table, figure, values
from .processes import run_python

TOKEN: Any = TASKS["token"]
DISTILBERT = "distilbert/distilbert-base-cased"
VOTED = {"bc5cdr_rules": "BC5CDR, 16 rules", "pico_crowd": "PICO, 89 workers", "simulated": "a simulated crowd"}
DISTANT = {"yoruba_ner": "Yorùbá", "wikigold_distant": "WikiGold"}
SEEDS = range(3)
# A run fits its head to about this many words.
HEAD_WORDS = 50_000

Tags = Sequence[Sequence[str]]


@cache
def rows_of(data: Path, name: str, split: str = "train") -> Rows:
    if name != "simulated":
        return read_split(data, name, split)
    rows = read_split(data, "wikigold_distant", split)
    votes = crowds.tagging_crowd([row["gold_tags"] for row in rows], np.random.default_rng(0))
    return [
        {"tokens": row["tokens"], "votes": own, "gold_tags": row["gold_tags"]}
        for row, own in zip(rows, votes, strict=True)
    ]


def weak(rows: Rows) -> Rows:
    """Only the words and the votes or weak tags, so that nothing else can reach a run."""
    column = "votes" if "votes" in rows[0] else "tags"
    return [{"tokens": row["tokens"], column: row[column]} for row in rows]


@cache
def encoded(data: Path, name: str, split: str = "train") -> np.ndarray:
    """By the default model."""
    embedder = Embedder(MBERT if name == "yoruba_ner" else DISTILBERT)
    return embedder.words([row["tokens"] for row in rows_of(data, name, split)])


@cache
def examples_of(data: Path, name: str) -> Examples:
    return read_examples(weak(rows_of(data, name)), TOKEN.examples)


@cache
def teacher_of(data: Path, name: str, seed: int) -> Teacher:
    train = examples_of(data, name)
    texts, labels = TOKEN.teacher_texts(train), TOKEN.flatten(train, train.labels)
    return prepare_teacher(TOKEN, train, None, texts, encoded(data, name), labels, seed)  # type: ignore[arg-type]


def scored(found: Tags, rows: Rows, prefix: str = "") -> dict[str, float]:
    """Span F1, and F1 over the words in spans."""
    gold = [row["gold_tags"] for row in rows]
    words = ([["B" + tag[1:] if tag != "O" else tag for tag in tags] for tags in side] for side in (found, gold))
    results = span_scores(found, gold) | {"word_f1": span_scores(*words)["span_f1"]}
    return {prefix + key: value for key, value in results.items() if key != "accuracy"}


def named(tags: np.ndarray, train: Examples) -> Tags:
    names = np.array(train.classes)[tags.clip(min=0)].tolist()
    return [names[start:end] for start, end in pairwise(TOKEN.starts(train))]


def joined(data: Path, name: str, seed: int, _: Path) -> dict[str, float]:
    posterior = (
        teacher_of(data, name, seed).update(AllowedClasses.none(len(examples_of(data, name).classes))).posterior
    )
    return scored(named(posterior.argmax(1), examples_of(data, name)), rows_of(data, name))


def dawid_skene(train: Examples, rows: Rows, rounds: int = 20) -> np.ndarray:
    """Word by word, from the majority. A rule says `O` wherever it is silent, or it could teach nothing."""
    votes: Any = train.votes
    starts, count, ids = TOKEN.starts(train), len(train.classes), {tag: at for at, tag in enumerate(train.classes)}
    said = np.tile(np.where(votes.is_rule, 0, -1), (starts[-1], 1))
    for row, start in zip(rows, starts, strict=False):
        for source, tags in row["votes"].items():
            said[start : start + len(tags), votes.sources.index(source)] = [ids[tag] for tag in tags]
    words, voters = np.nonzero(said >= 0)
    marks = csr_array(
        (np.ones(len(words)), (words, voters * count + said[words, voters])), (len(said), said.shape[1] * count)
    )
    beliefs = np.eye(count)[TOKEN.flatten(train, train.labels).clip(min=0)]
    for _ in range(rounds):
        counts = (marks.T @ beliefs).reshape(-1, count, count) + 0.01
        confusions = np.log(counts / counts.sum(1, keepdims=True)).reshape(-1, count)
        beliefs = softmax(marks @ confusions + np.log(beliefs.mean(0)), axis=1)
    return beliefs.argmax(1)


def skweak(python: str, train: Examples, rows: Rows) -> Tags:
    job = {
        "types": [tag[2:] for tag in train.classes[1::2]],
        "tokens": [row["tokens"] for row in rows],
        "votes": [{source: spans_of(tags) for source, tags in row["votes"].items()} for row in rows],
    }
    command = [python, str(HERE / "skweak_peer.py")]
    lines = subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True).stdout
    found = json.loads(lines.splitlines()[-1])
    return [
        tags_of((Span(*span) for span in spans), len(row["tokens"])) for spans, row in zip(found, rows, strict=True)
    ]


def peers(args: argparse.Namespace, name: str, _: Path) -> dict[str, float]:
    train, rows = examples_of(args.data, name), rows_of(args.data, name)
    found = {
        "majority": named(TOKEN.flatten(train, train.labels), train),
        "ds": named(dawid_skene(train, rows), train),
    }
    found |= {"file": [row["tags"] for row in rows]} if "tags" in rows[0] else {}
    found |= {"skweak": skweak(args.skweak_python, train, rows)} if args.skweak_python else {}
    return {key: value for peer, tags in found.items() for key, value in scored(tags, rows, f"{peer}_").items()}


def head(data: Path, name: str, what: str, seed: int, _: Path) -> dict[str, float]:
    """`what` is `given` or `gold` for those tags, or `taught` with the percentage of sentences that are corrected."""
    train, rows, test = examples_of(data, name), rows_of(data, name), rows_of(data, name, "test")
    starts, one_hot, order = (
        TOKEN.starts(train),
        np.eye(len(train.classes)),
        np.random.default_rng(seed).permutation(len(rows)),
    )
    given, gold = (
        one_hot[[train.classes.index(tag) for row in rows for tag in row[key]]] for key in ("tags", "gold_tags")
    )
    if what.startswith("taught"):
        asked = np.sort(order[: len(rows) * int(what.partition("-")[2]) // 100])
        answers = AllowedClasses(asked, gold[label_places(starts, asked)] > 0, np.full(len(asked), "random"))
        targets = teacher_of(data, name, seed).update(answers).targets
    else:
        targets = {"given": given, "gold": gold}[what]

    chosen = np.sort(order[np.diff(starts)[order].cumsum() <= HEAD_WORDS])
    places, folds = label_places(starts, chosen), (np.arange(len(chosen)) % FOLDS).repeat(np.diff(starts)[chosen])
    features, wanted = (torch.from_numpy(part[places]).float() for part in (encoded(data, name), targets))
    fitted = fit_head(features, wanted, torch.from_numpy(folds), lambda logits: logits)
    logits = torch.from_numpy(encoded(data, name, "test")).float() @ fitted.weight.T + fitted.bias
    sentences, steps = logits.softmax(1).split([len(row["tokens"]) for row in test]), step_scores(train.classes)
    by_word = [[train.classes[tag] for tag in own.argmax(1)] for own in sentences]
    found = [[train.classes[tag] for tag in likeliest_tags(own.numpy(), steps)] for own in sentences]
    return scored(found, test) | scored(by_word, test, "pipeline_")


def run(args: argparse.Namespace, name: str, what: str, seed: int, folder: Path) -> dict[str, Any]:
    """`what` is a method; or `auto-10`, with 10% corrected at random; or `then-10`, which is `ce` and then those."""
    rows, test = rows_of(args.data, name), rows_of(args.data, name, "test")
    asked = np.random.default_rng(seed).permutation(len(rows))[: len(rows) // 10].tolist()

    def gold(rows: Rows) -> Rows:
        return [{"tokens": row["tokens"], "tags": row["gold_tags"]} for row in rows]

    def fit(train: Rows, folder: Path, **options: Any) -> hf_noisy.Run:
        if (folder / "metrics.json").exists():
            return hf_noisy.Run.load(folder)
        options.update(task="token", seed=seed, resume=True, save_strategy="no")
        return hf_noisy.fit(train, folder, test=gold(test), trusted_test=True, **options)

    if what == "auto-10":
        sheet = [
            {
                "row": row,
                "text": " ".join(rows[row]["tokens"]),
                "corrected_label": json.dumps(rows[row]["gold_tags"]),
                "drawn": "random",
            }
            for row in asked
        ]
        return scores(fit(weak(rows), folder, reviewed=[sheet]))
    if what == "then-10":
        first = fit(weak(rows), folder.parents[1] / "ce" / str(seed), method="ce")
        options = {"method": "ce", "fit_head": False, "num_train_epochs": 5, "model": first.model_path}
        return scores(fit(gold([rows[row] for row in asked]), folder, **options)) | {"model": first.metrics["model"]}
    return scores(fit(weak(rows), folder, method=what))


def million(folder: Path) -> dict[str, Any]:
    """Reading, the teacher and `sources.csv`, in a process of their own, on made-up sentences and vectors."""
    folder.mkdir(parents=True, exist_ok=True)
    run_python("-m", "benchmarks.million_votes", "write_tags", folder)
    costs = run_python("-m", "benchmarks.million_votes", "join_tags", folder, threads=1)
    (folder / "vectors.npy").unlink()
    return costs


def joined_tags() -> Table:
    ways = {"file": "the data set's majority", "majority": "our majority", "ds": "Dawid–Skene", "skweak": "skweak"}
    yield "F1 of the joined tags", *ways.values(), "hf_noisy"
    for (name, title), unit in product(VOTED.items(), ("span", "word")):
        theirs = (figure(f"tags/peers/{name}", f"{peer}_{unit}_f1") for peer in ways)
        yield f"{title}: {unit}s", *theirs, figure(f"tags/joined/{name}/*", f"{unit}_f1")


def tag_heads() -> Table:
    ways = {"given": "given tags", "taught-0": "teacher", "taught-10": "teacher, 10% corrected", "gold": "gold tags"}
    yield "test F1", *ways.values()
    lines = [(name, key) for name in DISTANT for key in ("span_f1", "pipeline_span_f1", "span_recall")]
    keys = {
        "span_f1": "spans",
        "pipeline_span_f1": "spans, by `pipeline`",
        "span_recall": "recall",
        "word_f1": "words",
    }
    for name, key in [*lines, ("bc5cdr_rules", "span_f1"), ("pico_crowd", "word_f1")]:
        title = (VOTED | DISTANT)[name].partition(",")[0]
        yield f"{title}: {keys[key]}", *(figure(f"tags/head/{name}/{what}/*", key) for what in ways)


def tag_runs() -> Table:
    ways = {
        "ce": "cross-entropy",
        "then-10": "and then the answers",
        "auto": "`auto`",
        "auto-10": "`auto`, 10% corrected",
    }
    yield "test span F1", *ways.values()
    for name, title in DISTANT.items():
        yield title, *(figure(f"tags/run/{name}/{what}/*", "span_f1") for what in ways)


def tag_scale() -> Table:
    yield "words", "CPU seconds", "peak memory (GB)"
    seconds, memory = (values("tags/million", key) for key in ("cpu_seconds", "memory"))
    yield (
        "1,000,000, each tagged by 20 sources",
        *((f"{seconds[0]:.0f}", f"{memory[0]:.1f}") if memory else [MISSING] * 2),
    )


TABLES = (joined_tags, tag_heads, tag_runs, tag_scale)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--skweak-python", help="the Python of an environment that has skweak")
    args = parser.parse_args()
    grid = Grid("tags", args)
    warnings.simplefilter("ignore")
    for name in VOTED:
        grid.run(f"peers/{name}", partial(peers, args, name))
    for seed in SEEDS:
        for name in VOTED:
            grid.run(f"joined/{name}/{seed}", partial(joined, args.data, name, seed))
        heads = [
            *product(DISTANT, ("given", "taught-0", "taught-10", "gold")),
            *product(("bc5cdr_rules", "pico_crowd"), ("given", "taught-0")),
        ]
        for name, what in heads:
            # The seed changes next to nothing where there is no teacher.
            if not seed or what.startswith("taught"):
                grid.run(f"head/{name}/{what}/{seed}", partial(head, args.data, name, what, seed))
        for name, what in product(DISTANT, ("auto", "auto-10", "ce", "then-10")):
            grid.run(f"run/{name}/{what}/{seed}", partial(run, args, name, what, seed))
    grid.run("million", million)


if __name__ == "__main__":
    main()
