import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from reviewing import WordSums, make_session, play
from support import ROOT, answered, make_rows, make_task_rows, read_csv

from hf_noisy import InputError, RunError
from hf_noisy.labels.answers import Answers, Verdict
from hf_noisy.labels.line import Line
from hf_noisy.labels.sample import Sample
from hf_noisy.maths.estimates import Draws, wrong_share
from hf_noisy.review.background import Background
from hf_noisy.review.beliefs import Beliefs
from hf_noisy.review.neighbours import Neighbours
from hf_noisy.review.selection import Pool
from hf_noisy.review.store import AnswerStore

WRITER = """
import sys
from pathlib import Path
from hf_noisy.labels.line import Line
from hf_noisy.review.store import AnswerStore
store = AnswerStore(Path("answers.csv"))
for row in range(int(sys.argv[1]), 100_000, 3):
    store.put([Line(row, "two\\nlines, " * 200, "a").naming("b")])
    print(row, flush=True)
"""


def test_three_processes_that_are_killed_lose_no_acknowledged_answer():
    options = {"stdout": subprocess.PIPE, "text": True, "env": {**os.environ, "PYTHONPATH": str(ROOT)}}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, str(first)], **options) for first in range(3)]
    acknowledged = [int(writer.stdout.readline()) for writer in writers for _ in range(10)]
    for writer in writers:
        writer.kill()
        acknowledged += map(int, writer.communicate()[0].split())
    lines = read_csv("answers.csv")
    assert set(acknowledged) <= {line.row for line in AnswerStore(Path("answers.csv")).lines}
    assert {(line["corrected_label"], line["format_version"]) for line in lines} == {("b", "3")}


def test_stores_see_each_others_changes_and_the_last_undo_leaves_no_file():
    one, other = AnswerStore(Path("answers.csv")), AnswerStore(Path("answers.csv"))
    one.put([Line(0, "=1+1", "a").rejected()])
    one.put([Line(1, "Ìròyìn", "a").undecided()])
    other.put([Line(2, "third", "a").naming("a")])
    one.put([Line(0, "=1+1", "a").naming("b")])
    other.refresh()
    assert [(line.text, line.truth, line.unsure) for line in other.lines] == [
        ("Ìròyìn", "", True),
        ("third", "a", False),
        ("=1+1", "b", False),
    ]
    for row in range(3):
        other.put([Line(row, "", "")])
    assert not Path("answers.csv").exists()


def test_an_answer_that_cannot_be_written_is_refused_and_harms_no_other(monkeypatch):
    store = AnswerStore(Path("answers.csv"))
    store.put([Line(0, "first", "a").rejected()])

    def full(file):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RunError, match="No space left"):
        store.put([Line(1, "second", "a").rejected()])
    assert len(store.lines) == len(read_csv("answers.csv")) == 1


def test_two_reviewers_with_one_seed_never_get_the_same_row():
    rows = make_rows(20, noise=0.3)
    sessions = [make_session(rows), make_session(rows)]
    for _ in range(10):
        for session, line in [(session, session.deal()) for session in sessions]:
            session.answer(line.rejected())
    assert len(read_csv("answers.csv")) == 20 and sessions[0].deal() is None


def test_answers_of_other_data_are_refused():
    AnswerStore(Path("answers.csv")).put([Line(3, "another text", "food").rejected()])
    with pytest.raises(InputError, match=r"training row 3\) does not have that row's text"):
        make_session(make_rows(20))


def test_the_teacher_learns_and_the_intervals_cover_the_truth():
    rows = make_rows(300, rule=True)
    session = make_session(rows)
    lines = play(session, rows, 70)
    progress, learner = session.learner.progress, session.learner
    wrong = np.mean([row["label"] != row["gold"] for row in rows])
    right = np.mean(
        [session.examples.classes[learner.suggestion(index)] == row["gold"] for index, row in enumerate(rows)]
    )
    assert progress.by_teacher and right > 1 - wrong / 3
    assert progress.wrong["low"] < wrong < progress.wrong["high"]
    assert progress.corrected["low"] < right <= progress.corrected["high"]
    drawn = Counter(line.drawn for line in lines)
    assert drawn["random"] >= 30 and drawn["uncertain"] >= 20


def test_only_a_random_sample_can_show_that_answers_have_stopped_paying():
    rows = make_rows(120)
    session = make_session(rows)
    play(session, rows, 40, strategy="suspect", mixed=False, every=50)
    assert session.learner.progress.paying
    play(session, rows, 30, strategy="random", every=50)
    assert not session.learner.progress.paying


def test_answers_still_pay_after_aiming_at_a_class_without_errors(monkeypatch):
    # A proven teacher would mend these easy rows itself.
    monkeypatch.setattr("hf_noisy.labels.sample.is_real_gain", lambda wins, losses: False)
    rows = [
        {**row, "label": "tech" if row["gold"] == "food" and n % 5 == 0 else row["label"]}
        for n, row in enumerate(make_rows(600))
    ]
    session = make_session(rows)
    play(session, rows, 30, strategy="random", every=50)
    play(session, rows, 50, label=1, every=50)
    progress = session.learner.progress
    left = sum(
        session.examples.classes[label] != row["gold"]
        for (label, _, _), row in zip(session.learner.best_labels(), rows, strict=True)
    )
    assert progress.paying and progress.errors_left[0] <= left <= progress.errors_left[1] and left > 30


def test_identical_texts_are_asked_once_and_count_as_one_random_row():
    rows = make_rows(15, noise=0.3) * 3
    session = make_session(rows)
    assert len({line.text for line in session.sheet(45)}) == len(session.sheet(45)) == 15
    assert len(play(session, rows, 45, strategy="random")) == 15
    truth = np.mean([row["label"] != row["gold"] for row in rows])
    assert session.learner.progress.wrong == pytest.approx(
        {"estimate": truth, "low": truth, "high": truth, "rows": 15}
    )


def test_a_sheets_estimate_counts_every_copy_of_a_common_text():
    rows = make_rows(200, noise=0.3) + [{"text": "goal goal", "label": "food", "gold": "sport"}] * 200
    session = make_session(rows)
    for line in session.sheet(60, "random"):
        session.answer(line.naming(rows[line.row]["gold"]))
    session.catch_up()
    truth = np.mean([row["label"] != row["gold"] for row in rows])
    assert session.learner.progress.wrong["estimate"] == pytest.approx(truth, abs=0.08)


def test_a_text_with_several_targets_is_asked_for_each():
    rows = [{"text": "one text", "label": target} for target in ("a", "b", "a")]
    assert sorted(line.label for line in make_session(rows, "seq2seq").sheet(3)) == ["a", "b"]


def test_the_runs_own_answers_and_cant_tell_are_not_asked_again():
    rows = make_rows(12)
    session = make_session(rows, reviewed=[answered(rows, range(10))])
    session.answer((line := session.deal()).undecided())
    again = make_session(rows, reviewed=[answered(rows, range(10))])
    assert [other.row for other in again.sheet(5)] == [21 - line.row]


def test_aiming_at_a_class_estimates_it_and_leaves_the_others_with_too_few_rows():
    rows = make_rows(200, noise=0.2)
    session = make_session(rows)
    lines = play(session, rows, 20, label=1, every=50)
    assert all("sport" in (line.label, line.suggestion) for line in lines)
    assert {line.drawn for line in lines} == {"stratified", "uncertain"}
    by_class = session.learner.progress.wrong_by_class
    assert by_class["sport"]["estimate"] is not None and session.learner.progress.wrong is None
    assert (by_class["food"]["estimate"], by_class["food"]["too_few"]) == (None, True)


def test_the_likeliest_errors_are_errors():
    rows = make_rows(200, noise=0.1)
    lines = play(make_session(rows), rows, 10, strategy="suspect", mixed=False)
    assert sum(line.label != rows[line.row]["gold"] for line in lines) >= 9


@pytest.mark.parametrize("task", ["token", "multilabel"])
def test_the_other_teachers_learn_too(task):
    rows = make_task_rows(task, 90, noise=0.3)
    session = make_session(rows, task)
    for index, row in enumerate(rows):
        row["gold"] = session.examples.show(index, session.questions.parse(index, str(row["gold"])))
    play(session, rows, 45, every=50, strategy="random")
    progress = session.learner.progress
    assert progress.corrected["estimate"] > 1.1 - progress.wrong["estimate"]


def test_a_sheet_has_three_alternatives_with_the_true_class_first():
    rows = make_rows(120, noise=0.2)
    rows += [{**row, "text": f"w1 w2 w{n}", "label": f"class {n % 3}"} for n, row in enumerate(rows[:6])]
    lines = make_session(rows).sheet(10, "suspect")
    assert all(len({line.label, *line.alternatives}) == 4 for line in lines)
    assert sum(line.alternatives[0] == rows[line.row]["gold"] for line in lines) >= 7


def pool_of(given, doubt, seed=0, sampled=()):
    size = len(given)
    beliefs, rng = Beliefs(doubt, doubt), np.random.default_rng(seed)
    return Pool(np.ones(size, dtype=bool), np.arange(size), given, beliefs, list(sampled), rng)


def test_a_sheet_is_half_at_random_and_half_by_doubt():
    texts = [row["text"] for row in make_rows(200)]

    def draw(strategy, count=40):
        return pool_of(np.zeros(200, dtype=int), np.linspace(0, 1, 200)).sheet(texts, count, strategy)

    chosen = dict(draw("teach"))
    assert sorted(chosen.values()) == ["random"] * 20 + ["uncertain"] * 20
    assert np.mean([row for row, how in chosen.items() if how == "uncertain"]) > 120
    assert draw("suspect", 2) == [(199, "suspect"), (198, "suspect")]
    assert sorted(row for row, _ in draw("teach", 500)) == list(range(200))


def test_a_sheet_gives_a_rare_class_ten_random_rows():
    given = np.repeat([0, 1], [580, 20])
    draws = pool_of(given, np.ones(600)).sheet([row["text"] for row in make_rows(600)], 100, "teach")
    assert sum(given[row] for row, how in draws if how != "uncertain") >= 10
    assert Counter(how for _, how in draws)["uncertain"] == 50


@pytest.mark.parametrize(("unproven", "expected"), [(False, 0.03), (True, 0.6)])
def test_more_rows_are_random_while_the_teacher_has_not_beaten_the_labels(unproven, expected):
    pool = pool_of(np.zeros(200, dtype=int), np.ones(200), sampled=[(row, "random") for row in range(40)])
    pool.beliefs = replace(pool.beliefs, unproven=unproven)
    draws = [pool.next_row("teach", 100, mixed=True)[1] for _ in range(500)]
    assert draws.count("random") / 500 == pytest.approx(expected, abs=0.05)


def test_a_random_row_speaks_only_for_the_rows_that_it_was_drawn_from():
    # Of 10 rows: a random wrong one, then two picked wrong ones, then a random right one among the last seven.
    draws = Draws(np.zeros(10, dtype=int), np.arange(4), np.array([True, False, False, True]), np.arange(4))
    assert wrong_share(np.array([0, 0, 0, 1]), draws)["estimate"] == pytest.approx((10 + 3) / 2 / 10)


def test_estimates_stay_unbiased_when_errors_are_picked_and_a_rare_class_is_drawn_more():
    given, rng = np.repeat([0, 1], [570, 30]), np.random.default_rng(0)
    wrong = rng.random(600) < np.where(given, 0.9, 0.5)
    shares = []
    for seed in range(80):
        pool = pool_of(given, wrong + rng.normal(0, 0.3, 600), seed)
        verdicts = {}
        for turn in range(260):
            row, how = pool.next_row("teach", turn, mixed=True)
            pool.is_open[row] = False
            pool.sampled += [(row, how)] * (how != "uncertain")
            verdicts[row] = Verdict(int(not wrong[row]), drawn=how, turn=turn)
        shares.append(Sample.of(given, Answers(600, verdicts), one_per_row=True).checked().wrong_share())
    assert "stratified" in [verdict.drawn for verdict in verdicts.values()]
    assert np.mean([share["estimate"] for share in shares]) == pytest.approx(wrong.mean(), abs=0.02)
    assert np.mean([share["low"] <= wrong.mean() <= share["high"] for share in shares]) >= 0.93


def test_a_failing_teacher_does_not_stop_the_review(monkeypatch):
    session = make_session(make_rows(20))
    monkeypatch.setattr(session.learner.teacher, "update", lambda *answers: 1 / 0)
    with Background(session) as background:
        session.answer(session.deal().rejected())
        while not background.failure:
            os.sched_yield()
    assert background.failure == "division by zero" and session.deal()


def test_a_line_shows_its_votes_by_class():
    class Votes:
        def of_row(self, row, text, classes):
            return [("ann", "tech"), ("rule 1", "food"), ("rule 2", "food")]

    session = make_session(make_rows(12), change=lambda examples: replace(examples, votes=Votes()))
    assert session.deal().votes == "food: rule 1, rule 2\ntech: ann"


def test_of_equally_doubtful_rows_one_that_resembles_others_is_worth_more():
    texts = ["late parcel one", "late parcel two", "late parcel three", "forgot password", "broken lamp"]
    worth = Neighbours(texts, WordSums()(texts)).worth(np.array([0.8, 0.8, 0.0, 0.8, 0.8]))
    assert min(worth[:2]) > max(worth[3:]) > worth[2]
