"""The teachers for votes, on simulated sources whose mistakes are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats

from hf_noisy.constants import IGNORE_INDEX
from hf_noisy.data.votes.ballots import Votes, indicators
from hf_noisy.teacher import AllowedClasses, ClassTeacher, load_teacher, prepare_with_sources
from hf_noisy.teacher.config import CONFIG
from hf_noisy.teacher.votes import consensus
from hf_noisy.teacher.votes.verdicts import judge_sources

ROWS, CLASSES = 600, ["a", "b", "c"]
GOLD = np.arange(ROWS) % 3
TEXTS = [f"{row}" for row in range(ROWS)]


def vectors(signal, gold=GOLD, seed=0):
    return signal * np.eye(3, 12)[gold] + np.random.default_rng(seed).normal(size=(len(gold), 12))


def source(accuracy, seed, truth=GOLD):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(ROWS) < accuracy, truth, (truth + rng.integers(1, 3, ROWS)) % 3)


def votes_of(columns, classes=3):
    """From each source's class for each row, where −1 abstains."""
    table = np.column_stack(list(columns.values()))
    rows, voters = np.nonzero(table >= 0)
    return Votes.gather(list(columns), len(table), rows, voters, indicators(table[rows, voters], classes), False)


def teacher_for(votes, embeddings, **more):
    labels = np.where(votes.has_vote, votes.majority(), IGNORE_INDEX)
    classes = CLASSES[: votes.num_classes]
    return prepare_with_sources(TEXTS[: votes.size], embeddings, labels, classes, votes=votes, **more)


def right(posterior, rows=slice(None)):
    return (posterior.argmax(1) == GOLD)[rows].mean()


def answers(rows, drawn="random"):
    return AllowedClasses(rows, np.eye(3, dtype=bool)[GOLD[rows]], [drawn] * len(rows))


def rule(label, hits, false_alarms, seed):
    return np.where(np.random.default_rng(seed).random(ROWS) < np.where(label == GOLD, hits, false_alarms), label, -1)


@pytest.fixture(scope="module")
def crowd():
    accuracies = {"best": 0.95, "good": 0.85, "fair": 0.7, "poor": 0.55, "guess 1": 1 / 3, "guess 2": 1 / 3}
    columns = {name: source(accuracy, seed) for seed, (name, accuracy) in enumerate(accuracies.items(), 1)}
    return columns, teacher_for(votes_of(columns), vectors(0))


def test_reliable_sources_outvote_the_others_even_when_the_text_says_nothing(crowd):
    _, teacher = crowd
    assert (teacher.labels == GOLD).mean() < 0.91 and right(teacher.lesson.posterior) > 0.95


def test_each_source_is_judged(crowd):
    columns, teacher = crowd
    verdicts = judge_sources(teacher.votes, teacher)
    for verdict, said in zip(verdicts, columns.values(), strict=True):
        assert verdict.accuracy == pytest.approx((said == GOLD).mean(), abs=0.03)
        assert verdict.accuracy_low < (said == GOLD).mean() < verdict.accuracy_high
    assert [one.source for one in verdicts if one.finding] == ["guess 1", "guess 2"]
    assert not any(one.copies for one in verdicts)


def test_copies_are_one_witness_and_are_named():
    columns = {f"copy {n}": source(0.97, n, source(0.7, 100)) for n in range(7)}
    columns |= {f"own {n}": source(0.75, 50 + n) for n in range(3)}
    teacher = teacher_for(votes_of(columns), vectors(2))
    assert (teacher.labels == GOLD).mean() < 0.73 and right(teacher.lesson.posterior) > 0.9
    assert [one.copies for one in judge_sources(teacher.votes, teacher)] == ["", *["copy 0"] * 6, "", "", ""]


def test_a_consistent_confusion_is_named():
    columns = {"x": source(0.9, 1), "y": source(0.9, 2), "mixer": np.where(GOLD == 2, 1, GOLD)}
    teacher = teacher_for(votes_of(columns), vectors(2))
    assert judge_sources(teacher.votes, teacher)[2].confuses.startswith("says b for c (")


def test_abstaining_is_evidence():
    teacher = teacher_for(
        votes_of({"shy": np.where(GOLD == 2, -1, source(0.9, 1)), "x": source(0.7, 2), "y": source(0.7, 3)}),
        vectors(0),
    )
    tied = (GOLD == 2) & (source(0.7, 2) != 2) & (source(0.7, 3) == 2)
    assert (teacher.labels == GOLD)[tied].mean() < 0.6 and right(teacher.lesson.posterior, tied) > 0.75


def test_rules_spread_through_the_text_and_a_broad_one_is_found_out():
    columns = {f"rule {n}": rule(n % 3, 0.2, 0.01, n) for n in range(6)}
    columns |= {"broad": rule(0, 0.6, 0.6, 9), "twin": columns["rule 1"]}
    teacher = teacher_for(votes_of(columns), vectors(3))
    assert (teacher.labels == GOLD).mean() < 0.55
    assert right(teacher.lesson.posterior) > 0.88 and right(teacher.lesson.posterior, teacher.labels < 0) > 0.85
    verdicts = judge_sources(teacher.votes, teacher)
    assert {one.source: one.finding or one.copies for one in verdicts if one.finding or one.copies} == {
        "broad": "harmful",
        "twin": "rule 1",
    }


def test_answers_show_which_source_to_trust():
    # Two sources share their mistakes and outvote the third, and nothing in the text tells.
    columns = {"x": source(0.95, 1, source(0.6, 0)), "y": source(0.95, 2, source(0.6, 0)), "expert": source(0.97, 3)}
    teacher = teacher_for(votes_of(columns), vectors(0))
    before, lesson = right(teacher.lesson.posterior), teacher.update(answers(np.arange(150)))
    assert before < 0.7 and right(lesson.posterior, slice(150, None)) > 0.85
    assert lesson.comparison[1] == pytest.approx(right(lesson.posterior, slice(150, None)), abs=0.07)
    assert judge_sources(teacher.votes, teacher)[2].accuracy > 0.9


def test_a_sheet_of_only_wrong_rows_does_little_harm(crowd):
    teacher = teacher_for(crowd[1].votes, vectors(0))
    lesson = teacher.update(answers(np.flatnonzero(teacher.labels != GOLD)[:40], ""))
    assert lesson.one_sided and right(lesson.posterior) > 0.94


def test_probabilities_and_counts_are_no_worse_than_their_majority():
    rng = np.random.default_rng(0)
    shares = stats.dirichlet.rvs([0.7] * 3, ROWS, random_state=0) * 0.75 + 0.25 * np.eye(3)[GOLD]
    for choices in (shares, rng.multinomial(20, shares)):
        votes = Votes.gather(["one"], ROWS, np.arange(ROWS), np.zeros(ROWS), sparse.csr_array(choices), False)
        for signal, gain in ((0, -0.03), (3, 0.15)):
            teacher = teacher_for(votes, vectors(signal))
            assert right(teacher.lesson.posterior) > (teacher.labels == GOLD).mean() + gain


def test_descriptions_count_only_if_they_are_borne_out():
    rng, classes = np.random.default_rng(0), [str(n) for n in range(60)]
    gold, centres = np.arange(240) % 60, rng.normal(size=(60, 64))
    embeddings = 0.6 * centres[gold] + rng.normal(size=(240, 64))
    labels = np.where(rng.random(240) < 0.7, gold, rng.integers(60, size=240))
    plain = ClassTeacher.prepare(TEXTS[:240], embeddings, labels, classes).lesson.posterior
    good, misleading = (
        prepare_with_sources(TEXTS[:240], embeddings, labels, classes, descriptions=described).lesson.posterior
        for described in (centres, np.roll(centres, 1, axis=0))
    )
    scores = [(posterior.argmax(1) == gold).mean() for posterior in (plain, good, misleading)]
    assert scores[1] > scores[0] + 0.05 and scores[2] == pytest.approx(scores[0], abs=0.02)


def test_chunks_do_not_change_the_result(crowd, monkeypatch):
    whole = teacher_for(crowd[1].votes, vectors(1)).lesson.posterior
    monkeypatch.setattr(consensus, "_CHUNK", 3000)
    assert teacher_for(crowd[1].votes, vectors(1)).lesson.posterior == pytest.approx(whole, abs=0.02)


@pytest.mark.parametrize(
    "columns",
    [
        {"one": [0, 1]},
        {"x": [0, 1, -1], "silent": [-1, -1, -1]},
        {"rule": [0, -1, -1, -1], "other": [-1, 1, 1, -1]},
        {"always": [0] * 30, "x": [0, 1] * 15},
    ],
)
def test_a_handful_of_votes_gives_a_posterior(columns):
    votes = votes_of({name: np.array(said) for name, said in columns.items()})
    teacher = teacher_for(votes, vectors(1)[: votes.size])
    for lesson in (teacher.lesson, teacher.update(answers(np.arange(1)))):
        assert lesson.posterior.sum(1) == pytest.approx(1, abs=1e-4)
        assert len(judge_sources(votes, teacher)) == len(columns)


def set_teacher(columns, embeddings):
    ballots = [(row, voter, own) for voter, said in enumerate(columns.values()) for row, own in said.items()]
    rows, voters, choices = zip(*ballots, strict=True)
    votes = Votes.gather(list(columns), ROWS, rows, voters, sparse.csr_array(np.array(choices, dtype=float)), True)
    labels = np.where(votes.has_vote[:, None], votes.majority(), IGNORE_INDEX)
    return prepare_with_sources(TEXTS, embeddings, labels, CLASSES, votes=votes)


@pytest.mark.parametrize("by_rules", [False, True])
def test_sets_of_classes(by_rules):
    rng = np.random.default_rng(0)
    truth = rng.random((ROWS, 3)) < 0.3
    if by_rules:
        fired = rng.random((ROWS, 3)) < np.where(truth, 0.5, 0.01)
        columns = {name: {row: np.eye(3)[at] for row in np.flatnonzero(fired[:, at])} for at, name in enumerate("xyz")}
    else:
        slips = {"good": 0.03, "fair": 0.15, "guess 1": 0.5, "guess 2": 0.5}
        columns = {name: dict(enumerate(truth ^ (rng.random(truth.shape) < slip))) for name, slip in slips.items()}
    teacher = set_teacher(columns, 3 * truth @ np.eye(3, 12) + rng.normal(size=(ROWS, 12)))
    by_majority = ((teacher.labels == 1) != truth.ravel()).mean()
    assert (teacher.lesson.posterior.argmax(1) != truth.ravel()).mean() < 0.6 * by_majority
    findings = [one.source for one in judge_sources(teacher.votes, teacher) if one.finding]
    assert findings == ([] if by_rules else ["guess 1", "guess 2"])
    lesson = teacher.update(AllowedClasses([5], np.eye(2, dtype=bool)[[1, 1, 1]], ["random"]))
    assert lesson.posterior[15:18, 1].tolist() == [1, 1, 1]
    assert teacher.predict(["new"], 3 * np.eye(1, 12)).argmax(1).tolist() == [1, 0, 0]


def test_a_saved_teacher_keeps_its_votes_and_judges_new_rows(crowd):
    # The last rows are trusted ones, which nobody voted on.
    votes = crowd[1].votes.take(np.arange(ROWS - 30))
    labels = np.where(replace(votes, size=ROWS).has_vote, crowd[1].labels, IGNORE_INDEX)
    teacher = prepare_with_sources(TEXTS, vectors(2), labels, CLASSES, votes=votes, descriptions=np.eye(3, 12))
    teacher.update(answers(np.arange(ROWS - 30, ROWS), ""))
    teacher.save("teacher")
    loaded = load_teacher("teacher", TEXTS)
    assert loaded.lesson.posterior == pytest.approx(teacher.lesson.posterior, abs=1e-4)
    assert loaded.predict(["x", "y", "z"], 3 * np.eye(3, 12)).argmax(1).tolist() == [0, 1, 2]
    assert loaded.predict(["x", "y"], np.zeros((2, 12)), np.array([2, 1])).argmax(1).tolist() == [2, 1]
    assert len(judge_sources(votes, loaded)) == 6


@pytest.mark.parametrize("has_model", [False, True], ids=["alone", "beside a weak model"])
def test_narrow_precise_rules_are_believed_where_the_text_says_nothing(has_model):
    columns = {f"rule {seed}": rule(seed % 3, 0.04, 0.002, seed) for seed in range(1, 61)}
    votes = votes_of(columns | ({"model": source(0.55, 0)} if has_model else {}))
    assert votes.is_rule.tolist() == [True] * 60 + [False] * has_model
    teacher = teacher_for(votes, vectors(0))
    margin = right(teacher.lesson.posterior, votes.has_vote) - (teacher.labels == GOLD)[votes.has_vote].mean()
    assert margin > (0.03 if has_model else -0.01)


def test_a_family_does_not_outvote_the_others_where_the_text_says_nothing():
    columns = {f"kin {n}": source(0.88, n, source(0.75, 100)) for n in range(6)}
    columns |= {f"own {n}": source(0.75, 50 + n) for n in range(4)}
    teacher = teacher_for(votes_of(columns), vectors(0))
    assert right(teacher.lesson.posterior) > (teacher.labels == GOLD).mean()


def test_rules_may_be_more_precise_than_the_text_is_sure():
    votes = votes_of({f"rule {n}": rule(n % 3, 0.15, 0.003, n) for n in range(12)})
    teacher = teacher_for(votes, vectors(1.5))
    assert right(teacher.lesson.posterior, votes.has_vote) > 0.94
    assert np.median([one.accuracy for one in judge_sources(votes, teacher)]) > 0.9


def test_answers_correct_a_source_on_the_rows_beyond_the_basis(monkeypatch):
    monkeypatch.setattr(CONFIG, "basis", 200)
    teacher = teacher_for(votes_of({"right": source(0.95, 1), "wrong": source(0.5, 2)}), vectors(0))
    teacher.update(answers(np.arange(100)))
    assert right(teacher.lesson.posterior, np.setdiff1d(np.arange(100, ROWS), teacher.views.basis.rows)) > 0.9
