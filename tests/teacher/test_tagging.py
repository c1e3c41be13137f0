"""Several sources' tags, from the teacher to a run's files."""

import json
from pathlib import Path

import numpy as np
import pytest
from reading_support import lines_of, read
from support import FILLER, read_csv

import hf_noisy
from hf_noisy.data.votes.ballots import indicators
from hf_noisy.maths.spans import likeliest_tags, step_scores
from hf_noisy.run.sources import prepare_teacher
from hf_noisy.run.storage.folder import RunFolder
from hf_noisy.run.storage.rows import stored_examples
from hf_noisy.run.teaching import teacher_of
from hf_noisy.tasks import TASKS
from hf_noisy.teacher import AllowedClasses
from hf_noisy.teacher.tagging.chain import Chain
from hf_noisy.teacher.tagging.corpus import Corpus
from hf_noisy.teacher.tagging.softmax_regression import cross_fit
from hf_noisy.teacher.tagging.verdicts import judge_taggers
from hf_noisy.teacher.tagging.words import Words

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TOKEN = TASKS["token"]
GOLD = ["O", "B-PER", "I-PER", "O", "O", "B-LOC", "O"]
NOTHING = ["O"] * 7


def sentences(count, votes):
    """`votes(rng, words)` gives a sentence's ballots. No capital helps the teacher."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(count):
        words = [str(word) for word in rng.choice(FILLER, 7)]
        words[1], words[2], words[5] = (f"{kind}{rng.integers(40)}" for kind in ("first", "last", "town"))
        rows.append({"tokens": words, "votes": votes(rng, words)})
    return rows


def crowd(rng, _):
    """One careful worker, and one for each kind of mistake."""
    return {
        "careful": GOLD,
        "lazy": GOLD if rng.random() < 0.4 else NOTHING,
        "idle": GOLD if rng.random() < 0.4 else NOTHING,
        "sleepy": GOLD if rng.random() < 0.4 else NOTHING,
        "long": ["O", "B-PER", "I-PER", "I-PER", *GOLD[4:]] if rng.random() < 0.5 else GOLD,
        "confused": [*GOLD[:5], "B-PER", "O"] if rng.random() < 0.5 else GOLD,
        "guessing": rng.choice(["O", "B-LOC", "B-PER"], 7, p=[0.75, 0.2, 0.05]).tolist(),
    }


def taught(rows, **flags):
    train = read(rows, "token", **flags)
    labels = TOKEN.flatten(train, train.labels)
    teacher = prepare_teacher(TOKEN, train, None, TOKEN.teacher_texts(train), np.zeros((len(labels), 2)), labels, 0)
    return train, teacher, np.tile([train.classes.index(tag) for tag in GOLD], len(rows))


def test_a_crowd_is_joined_better_than_by_majority_and_each_kind_of_mistake_is_named():
    train, teacher, gold = taught(sentences(150, crowd))
    assert (teacher.labels != gold).sum() > 10
    assert (teacher.lesson.posterior.argmax(1) == gold).all()
    found = {one.source: one for one in judge_taggers(train.votes, teacher)}
    spans = {name: train.votes.span_counts[train.votes.voters == at].sum() for at, name in enumerate(found)}
    assert (found["careful"].confuses, found["careful"].accuracy) == ("", pytest.approx(1, abs=0.01))
    assert found["lazy"].confuses == "; ".join(
        f"misses {kind} ({150 - spans['lazy'] // 2})" for kind in ("PER", "LOC")
    )
    assert found["long"].confuses.startswith("wrong ends of PER")
    assert found["confused"].confuses.startswith("says PER for LOC")
    assert found["guessing"].confuses.startswith("adds LOC")
    assert [name for name, one in found.items() if one.finding] == ["guessing"]


def test_a_lone_rule_is_believed_unless_the_text_refutes_it():
    def rules(rng, _):
        people, places = [*GOLD[:5], "O", "O"], [*NOTHING[:5], "B-LOC", "O"]
        junk = ["B-LOC" if draw < 0.03 and tag == "O" else "O" for draw, tag in zip(rng.random(7), GOLD, strict=True)]
        return {"people": people, "again": people, "places": places, "junk": junk}

    train, teacher, gold = taught(sentences(300, rules))
    assert train.votes.is_rule.all()
    assert (teacher.labels != gold).sum() > 25
    assert (teacher.lesson.posterior.argmax(1) != gold).sum() < 5
    found = [(one.rule_for, one.finding, one.copies) for one in judge_taggers(train.votes, teacher)]
    assert found == [("PER", "", ""), ("PER", "", "people"), ("LOC", "", ""), ("LOC", "harmful", "")]


def test_answers_show_which_of_two_sources_to_believe():
    def two(rng, _):
        kind = str(rng.choice(["PER", "LOC"]))
        tags = {"PER": [*NOTHING[:5], "B-PER", "O"], "LOC": [*NOTHING[:5], "B-LOC", "O"]}
        other = tags[str(rng.choice(["PER", "LOC"]))]
        return {"right": tags[kind], "wrong": other, "copy": other}

    rows = sentences(200, two)
    train, teacher, _ = taught(rows)
    gold = np.array([train.classes.index(tag) for row in rows for tag in row["votes"]["right"]])
    assert (teacher.lesson.posterior.argmax(1) != gold).sum() > 60
    allowed = gold[: 7 * 80, None] == np.arange(len(train.classes))
    lesson = teacher.update(AllowedClasses(np.arange(80), allowed, np.full(80, "random")))
    assert (lesson.posterior.argmax(1) != gold).sum() < 15


def test_the_chain_sums_over_every_sequence():
    rng = np.random.default_rng(0)
    own, steps = rng.dirichlet(np.ones(2), 4), rng.random((2, 2))
    joint = np.einsum("a,b,c,ab,bc->abc", *own[:3], steps, steps)
    joint /= joint.sum()
    marginals, pairs = Chain(np.array([0, 0, 0, 1]))(np.log(own), steps)
    assert marginals == pytest.approx(np.array([joint.sum((1, 2)), joint.sum((0, 2)), joint.sum((0, 1)), own[3]]))
    assert pairs == pytest.approx(joint.sum(2) + joint.sum(0))


def test_a_predicted_span_keeps_its_type_unless_the_model_is_sure():
    steps = step_scores(["O", "B-X", "I-X", "B-Y", "I-Y"])
    torn = np.array([[0, 0.6, 0, 0.4, 0], [0, 0, 0.1, 0, 0.9], [1, 0, 0, 0, 0], [0.1, 0, 0.9, 0, 0]])
    assert likeliest_tags(torn, steps).tolist() == [3, 4, 0, 2]
    assert likeliest_tags(np.eye(5)[[2, 4]], steps).tolist() == [2, 4]


def test_a_run_keeps_and_shows_its_votes(train):
    rows = sentences(40, crowd)
    rows[0]["votes"] = {"careful": ["?", *GOLD[1:]]}
    result = train("--task", "token", data=lines_of("votes.jsonl", rows))
    assert "every source's O is a vote" in " ".join((result.out + result.err).split())
    assert [line["source"] for line in read_csv("run/sources.csv")] == list(rows[1]["votes"])
    assert "misses PER" in Path("run/report.html").read_text("utf-8")
    run = RunFolder.load("run")
    stored = stored_examples(run)
    assert stored.fingerprint() == read("votes.jsonl", "token").fingerprint()
    assert teacher_of(run).votes.fingerprint() == stored.votes.fingerprint()
    sheet = hf_noisy.Run.load("run").review(40)
    row = sheet[sheet["row"] == 0].iloc[0]
    assert row["votes"] == "{1} {2} (PER): careful\n{5} (LOC): careful".format(*rows[0]["tokens"])


@pytest.mark.parametrize("method", ["ce", "joint", "auto"])
def test_unknown_words_are_neither_trained_on_nor_scored(train, method):
    rows = [{"tokens": row["tokens"], "tags": [*GOLD]} for row in sentences(24, crowd)]
    for row in rows[::2]:
        row["tags"][0] = row["tags"][5] = "?"
    test = lines_of("test.jsonl", [{"tokens": ["a", "b"], "tags": ["?", "B-LOC"]}])
    train("--task", "token", "--method", method, "--test", test, data=lines_of("part.jsonl", rows))
    first = read_csv("run/labels.csv")[0]
    assert first["label"].endswith("](?) " + rows[0]["tokens"][6])
    assert "(?)" not in first["suggested_label"] and 0 <= float(first["p_wrong"]) <= 1
    assert json.loads(Path("run/metrics.json").read_text())["test"]["accuracy"] in (0, 1)


def test_an_unknown_word_has_no_label_in_the_loss_and_the_teacher_fills_it_in(tiny):
    rows = [{"tokens": ["rice", "goal", "rain"], "tags": ["B-X", "?", "O"], "is_correct": [True, False, True]}]
    trainer = hf_noisy.NoisyTrainer(tiny(), hf_noisy.NoisyConfig("out", use_cpu=True), train_dataset=rows)
    assert [trainer.encoding.classes[tag] for tag in trainer.labels] == ["B-X", "O"]
    assert (trainer.marks.tolist(), len(trainer.encoding.classes)) == ([1, 1], 2)

    rows = [{"tokens": row["tokens"], "tags": [*GOLD]} for row in sentences(60, crowd)]
    for row in rows[::2]:
        row["tags"][5] = "?"
    _, teacher, gold = taught(rows)
    assert (teacher.lesson.posterior.argmax(1) == gold).all()


def test_where_only_spans_are_known_most_other_words_are_outside():
    spans = ["?" if tag == "O" else tag for tag in GOLD]
    rows = [{"tokens": row["tokens"], "tags": [*spans]} for row in sentences(120, crowd)]
    for row in rows[::4]:
        row["tags"][5] = "?"
    _, teacher, gold = taught(rows)
    wrong = (teacher.lesson.posterior.argmax(1) != gold).reshape(-1, 7).sum(0)
    assert wrong.sum() == wrong[5] < 10


def test_answers_show_whether_neighbouring_spans_are_one():
    words = Words([["a", "b", "c"]] * 50)
    corpus = Corpus(words, np.zeros((150, 2)), np.zeros(150, int), words.sentence % 5, ["O", "B-X", "I-X"])
    scores, judges = np.log(np.tile([[1e-9, 1, 1e-9], [1e-9, 0.5, 0.5], [1, 1e-9, 1e-9]], (50, 1))), np.ones(150, bool)
    odds = [
        corpus._split_odds(scores, np.ravel([[1, 1, 0]] * split + [[1, 2, 0]] * (50 - split)), judges)
        for split in (0, 10, 25)
    ]
    assert odds[0] < 0.02 and odds[1:] == pytest.approx([10 / 40, 1], abs=0.02)


def test_no_row_is_scored_by_a_fit_to_its_own_fold():
    """Each fold has a feature of its own, and one that all share."""
    folds, targets = np.arange(300) % 3, np.eye(2)[np.arange(300) % 2]
    own, shared = indicators(folds * 2 + targets.argmax(1), 6), targets.astype(np.float32)
    blind, seeing = (cross_fit(own, shared * sees, targets, 0 * targets, folds, np.eye(2)) for sees in (0, 1))
    assert not blind.any()
    assert (seeing.argmax(1) == targets.argmax(1)).all()
