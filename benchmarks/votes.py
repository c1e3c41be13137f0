"""Many sources: the teacher against majority vote, Dawid–Skene, Snorkel and CROWDLAB, and a million votes.

Every method has the same student, a logistic regression on frozen MiniLM vectors, and the same 100 random answers.
"""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold

from hf_noisy.data.config import TableConfig
from hf_noisy.data.examples import Examples
from hf_noisy.data.loading import read_examples
from hf_noisy.data.votes.ballots import Votes
from hf_noisy.modeling.embedder import Embedder
from hf_noisy.teacher import AllowedClasses, Teacher, prepare_with_sources
from hf_noisy.teacher.votes.verdicts import judge_sources

from . import crowds
from .cells import MINILM, Grid, argument_parser, read_split
from .figures import MISSING, Table, values
from .processes import run_python

SETS = {"polarity_crowd": "Polarity", "banking77_llm": "Banking77", "trec_rules": "TREC", "sms_rules": "SMS (F1)"}
SIMULATED = {
    "crowd": "a crowd",
    "models": "10 models, 6 of one family",
    "keywords": "keywords",
    "careless": "keywords, 4 of them careless",
}
SIMULATED_ON = ("hausa", "noisy_ag_news", "sst2")
NARROW = {"narrow": "60 narrow rules", "mixed": "60 narrow rules and a weak model"}
TEXTS = {"hausa": "Hausa", "noisy_ag_news": "AG News", "sst2": "SST-2", "noise": "random words"}
SEEDS, ANSWERS = range(3), 100
# The true classes of the answered rows. This is the only way in which a gold label reaches a method.
Answers = dict[int, int]
# Rows with their votes, their vectors and their true classes.
Voted = tuple[Examples, np.ndarray, np.ndarray]


def fit_student(vectors: np.ndarray, beliefs: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From vectors to probabilities. It learns the squared beliefs, as a run's student does; zeros teach nothing."""
    targets = beliefs**2 / (beliefs**2).sum(1, keepdims=True).clip(min=1e-9)
    rows, classes = np.nonzero(targets > 0.05)
    model = LogisticRegression(C=30, tol=1e-3) if len(set(classes)) > 1 else DummyClassifier()
    model.fit(vectors[rows], classes, sample_weight=targets[rows, classes])
    return lambda new: model.predict_proba(new) @ np.eye(beliefs.shape[1])[model.classes_]


def as_matrix(votes: Votes) -> np.ndarray:
    """`[rows with a vote, sources with a vote]`, with −1 for an abstention."""
    matrix = np.full((votes.size, len(votes.sources)), -1)
    matrix[votes.rows, votes.voters] = votes.choices.indices
    return matrix[votes.has_vote][:, np.unique(votes.voters)]


def majority(votes: Votes, vectors: np.ndarray, answers: Answers, seed: int) -> np.ndarray:
    return np.eye(votes.num_classes)[votes.majority(seed)[votes.has_vote]]


def dawid_skene(votes: Votes, vectors: np.ndarray, answers: Answers, seed: int) -> np.ndarray:
    from crowdkit.aggregation.classification.dawid_skene import DawidSkene

    lines = pd.DataFrame({"task": votes.rows, "worker": votes.voters, "label": votes.choices.indices})
    known = pd.Series({row: label for row, label in answers.items() if votes.has_vote[row]}).rename_axis("task")
    found = DawidSkene().fit(lines, known if answers else None).probas_
    return found.reindex(index=np.flatnonzero(votes.has_vote), columns=range(votes.num_classes), fill_value=0).values


def snorkel(votes: Votes, vectors: np.ndarray, answers: Answers, seed: int) -> np.ndarray:
    """The answers give it the classes' shares."""
    from snorkel.labeling.model import LabelModel

    counts, matrix = np.bincount(list(answers.values()), minlength=votes.num_classes) + 1, as_matrix(votes)
    model = LabelModel(cardinality=votes.num_classes, verbose=False)
    model.fit(matrix, class_balance=counts / counts.sum(), seed=seed, progress_bar=False)
    return model.predict_proba(matrix)


def crowdlab(votes: Votes, vectors: np.ndarray, answers: Answers, seed: int) -> np.ndarray:
    """Its classifier is the student, cross-fitted on the majority and the answers."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    targets = with_answers(votes, majority(votes, vectors, answers, seed), answers)[votes.has_vote]
    voted, probabilities, matrix = vectors[votes.has_vote], np.empty(targets.shape), as_matrix(votes)
    for rest, fold in KFold(5, shuffle=True, random_state=seed).split(voted):
        probabilities[fold] = fit_student(voted[rest], targets[rest])(voted[fold])
    nothing_else = dict.fromkeys(("return_detailed_quality", "return_annotator_stats", "verbose"), False)
    found = get_label_quality_multiannotator(np.where(matrix < 0, np.nan, matrix), probabilities, **nothing_else)
    return np.eye(votes.num_classes)[found["label_quality"]["consensus_label"].astype(int)]


PEERS = {"majority vote": majority, "Dawid–Skene": dawid_skene, "Snorkel": snorkel, "CROWDLAB": crowdlab}


def with_answers(votes: Votes, of_voted: np.ndarray | float, answers: Answers) -> np.ndarray:
    beliefs = np.zeros((votes.size, votes.num_classes))
    beliefs[votes.has_vote] = of_voted
    beliefs[list(answers)] = np.eye(votes.num_classes)[list(answers.values())]
    return beliefs


def teach(teacher: Teacher, answers: Answers, how: str = "random") -> np.ndarray:
    rows, one_hot = sorted(answers), np.eye(teacher.choices, dtype=bool)
    new = AllowedClasses(np.array(rows), one_hot[[answers[row] for row in rows]], np.full(len(rows), how))
    return teacher.update(teacher.answers.merged(new, teacher.starts)).posterior


def prepare(train: Examples, vectors: np.ndarray, seed: int) -> Teacher:
    return prepare_with_sources(
        train.texts, vectors, np.array(train.labels), train.classes, votes=train.votes, seed=seed
    )


def judged(teacher: Teacher, votes: Votes, gold: np.ndarray, prefix: str) -> dict[str, float]:
    """How well the accuracies of the sources with 30 votes or more are estimated."""
    hits = np.bincount(votes.voters, votes.choices.indices == gold[votes.rows], len(votes.sources))
    pairs = [
        (one, hit / one.votes) for one, hit in zip(judge_sources(votes, teacher), hits, strict=True) if one.votes >= 30
    ]
    return {
        f"{prefix} rank": spearmanr([one.accuracy for one, _ in pairs], [truth for _, truth in pairs]).statistic,
        f"{prefix} covered": mean(float(one.accuracy_low <= truth <= one.accuracy_high) for one, truth in pairs),
        "sources": len(pairs),
    }


def real_sources(data: Path, name: str, seed: int, _: Path) -> dict[str, Any]:
    (train, vectors, gold), test = real_votes(data, name), read_split(data, name, "test")
    votes, texts = train.votes, [row["text"] for row in test]
    test_vectors, test_gold = Embedder(MINILM)(texts), np.array([train.classes.index(row["gold"]) for row in test])
    drawn, found = np.random.default_rng(seed).permutation(len(train))[:ANSWERS].tolist(), {}

    def metric(truth: np.ndarray, beliefs: np.ndarray) -> float:
        guesses = beliefs.argmax(1)
        return float(f1_score(truth, guesses) if "spam" in train.classes else np.mean(truth == guesses))

    def record(method: str, beliefs: np.ndarray) -> None:
        found[f"{method} labels"] = metric(gold[votes.has_vote], beliefs[votes.has_vote])
        found[f"{method} test"] = metric(test_gold, fit_student(vectors, beliefs)(test_vectors))

    teacher = prepare(train, vectors, seed)
    for count in (0, ANSWERS):
        answers = {row: int(gold[row]) for row in drawn[:count]}
        for peer, join in PEERS.items():
            record(f"{peer} {count}", with_answers(votes, join(votes, vectors, answers, seed), answers))
        record(f"hf_noisy {count}", teach(teacher, answers))
        found[f"teacher {count} test"] = metric(test_gold, teacher.predict(texts, test_vectors))
        found |= judged(teacher, votes, gold, str(count))
    record("answers alone", with_answers(votes, 0, answers))
    record("gold", np.eye(votes.num_classes)[gold])

    teacher.answers = AllowedClasses.none(teacher.choices)
    beliefs = teach(teacher, {row: int(gold[row]) for row in drawn[:40]})
    for _round in range(3):
        closest = np.argsort(np.diff(np.sort(beliefs)[:, -2:])[:, 0])[:20].tolist()
        beliefs = teach(teacher, {row: int(gold[row]) for row in closest}, "uncertain")
    record("rounds", beliefs)
    return found


def real_votes(data: Path, name: str) -> Voted:
    rows = read_split(data, name, "train")
    if (rules := data / name / "rules.csv").exists():
        train = read_examples([{"text": row["text"]} for row in rows], config=TableConfig(rules=str(rules)))
    else:
        train = read_examples([{"text": row["text"], "votes": row["votes"]} for row in rows])
    return train, Embedder(MINILM)(train.texts), np.array([train.classes.index(str(row["gold"])) for row in rows])


def simulated_votes(data: Path, name: str, kind: str) -> Voted:
    """On the texts of a data set or, for `noise`, on random words with random vectors and four classes."""
    rng = np.random.default_rng(0)
    if name == "noise":
        texts = [" ".join(f"w{word}" for word in words) for words in rng.integers(300, size=(2000, 8))]
        gold, vectors = rng.integers(4, size=len(texts)), rng.normal(size=(len(texts), 32))
    else:
        rows = read_split(data, name, "train", 2000)
        texts, gold = [row["text"] for row in rows], np.unique([row["gold"] for row in rows], return_inverse=True)[1]
        vectors = Embedder(MINILM)(texts)
    ballots = {
        "crowd": lambda: crowds.crowd(vectors, gold, rng),
        "models": lambda: crowds.models(vectors, gold, rng, [6, 2, 1, 1]),
        "keywords": lambda: crowds.keywords(texts, gold, rng),
        "careless": lambda: crowds.keywords(texts, gold, rng, careless=4),
        "mixed": lambda: crowds.rules_and_model(gold, rng),
        "narrow": lambda: [
            {s: c for s, c in own.items() if s != "model"} for own in crowds.rules_and_model(gold, rng)
        ],
    }[kind]()
    table = [
        {"text": text, "votes": {s: str(c) for s, c in own.items()}} for text, own in zip(texts, ballots, strict=True)
    ]
    train = read_examples(table)
    return train, vectors, np.array([train.classes.index(str(label)) for label in gold])


def margin(voted: Callable[[], Voted], _: Path) -> dict[str, Any]:
    """The consensus beside the majority, on the rows with a vote. It needs none of the peers."""
    train, vectors, gold = voted()
    found = {
        "majority vote": np.array(train.labels),
        "hf_noisy": prepare(train, vectors, 0).lesson.posterior.argmax(1),
    }
    return {method: float(np.mean((labels == gold)[train.votes.has_vote])) for method, labels in found.items()}


def simulated_sources(data: Path, name: str, kind: str, _: Path) -> dict[str, Any]:
    train, vectors, gold = simulated_votes(data, name, kind)
    votes, teacher = train.votes, prepare(train, vectors, 0)
    beliefs = {peer: join(votes, vectors, {}, 0) for peer, join in PEERS.items()}
    beliefs["hf_noisy"] = teacher.lesson.posterior[votes.has_vote]
    right = {method: float(np.mean(own.argmax(1) == gold[votes.has_vote])) for method, own in beliefs.items()}
    return right | judged(teacher, votes, gold, "0")


def million(folder: Path) -> dict[str, Any]:
    """Reading, the teacher and `sources.csv`, in a process of their own, on made-up texts and vectors."""
    folder.mkdir(parents=True, exist_ok=True)
    run_python("-m", "benchmarks.million_votes", "write", folder)
    return run_python("-m", "benchmarks.million_votes", "join", folder, threads=1)


def _figure(pattern: str, key: str, scale: float = 100, digits: int = 1) -> str:
    found = scale * np.array(values(f"votes/{pattern}", key))
    spread = f" ± {found.std(ddof=1):.{digits}f}" if len(found) > 1 and pattern.startswith("real") else ""
    return f"{found.mean():.{digits}f}{spread}" if len(found) else MISSING


def vote_labels() -> Table:
    methods = [*PEERS, "hf_noisy"]
    yield "sources", *methods
    for name, title in SETS.items():
        yield title, *(_figure(f"real/{name}/*", f"{method} 0 labels") for method in methods)
    for kind, title in SIMULATED.items():
        yield f"simulated: {title}", *(_figure(f"simulated/{kind}/*", method) for method in methods)


def _margin(cell: str) -> str:
    found = [_figure(f"margin/{cell}", method) for method in ("majority vote", "hf_noisy")]
    return MISSING if MISSING in found else " → ".join(found)


def real_margins() -> Table:
    yield "majority vote → hf_noisy", *(title.split()[0] for title in SETS.values())
    yield "real sources", *map(_margin, SETS)


def vote_margins() -> Table:
    yield "majority vote → hf_noisy", *TEXTS.values()
    for kind, title in (SIMULATED | NARROW).items():
        yield title, *(_margin(f"{kind}/{name}") for name in TEXTS)


def vote_students() -> Table:
    def row(title: str, answers: object, key: str) -> list[str]:
        return [title, str(answers), *(_figure(f"real/{name}/*", f"{key} test") for name in SETS)]

    yield "labels from", "answers", *SETS.values()
    for count in (0, ANSWERS):
        yield from (row(method, count, f"{method} {count}") for method in (*PEERS, "hf_noisy"))
        yield row("hf_noisy's teacher, with no student", count, f"teacher {count}")
    yield row("hf_noisy, asking in rounds", ANSWERS, "rounds")
    yield row("the answers alone", ANSWERS, "answers alone")
    yield row("the true classes", "all", "gold")


def vote_estimates() -> Table:
    yield "", "answers", *(title.split()[0] for title in SETS.values())
    for title, key, how in (("rank correlation", "rank", (1, 2)), ("% of intervals that hold", "covered", (100, 0))):
        for count in (0, ANSWERS):
            yield title, str(count), *(_figure(f"real/{name}/*", f"{count} {key}", *how) for name in SETS)


def vote_scale() -> Table:
    yield "votes", "CPU seconds", "peak memory (GB)"
    yield (
        "1,000,000, by 5,000 annotators on 200,000 rows",
        _figure("million", "cpu_seconds", 1, 0),
        _figure("million", "memory", 1),
    )


TABLES = [vote_labels, vote_margins, real_margins, vote_students, vote_estimates, vote_scale]


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    grid = Grid("votes", args)
    warnings.simplefilter("ignore")
    for seed in SEEDS:
        for name in SETS:
            grid.run(f"real/{name}/{seed}", partial(real_sources, args.data, name, seed))
    for name in SIMULATED_ON:
        for kind in SIMULATED:
            grid.run(f"simulated/{kind}/{name}", partial(simulated_sources, args.data, name, kind))
    for name in SETS:
        grid.run(f"margin/{name}", partial(margin, partial(real_votes, args.data, name)))
    for name, kind in product(TEXTS, SIMULATED | NARROW):
        # Random words have no keywords.
        if name != "noise" or kind not in ("keywords", "careless"):
            grid.run(f"margin/{kind}/{name}", partial(margin, partial(simulated_votes, args.data, name, kind)))
    grid.run("million", million)


if __name__ == "__main__":
    main()
