from dataclasses import replace

import numpy as np
from support import make_rows, write_csv

import hf_noisy
from hf_noisy.data.config import TableConfig
from hf_noisy.run.budget import Guesser, centres
from hf_noisy.run.cold_start import Likeness, cold_start
from hf_noisy.run.unlabelled import read_rows_to_label
from hf_noisy.tasks import TASKS

CLASSES = {"top_up": "", "b": "the second", "c": ""}
DESCRIBED = dict(zip(["top up", "b: the second", "c"], np.eye(3, 8), strict=True))


def made_up(vectors, task="sequence", described=DESCRIBED):
    """Rows that have these vectors, and their embedder."""
    known = {str(row): vector for row, vector in enumerate(vectors)}
    rows = read_rows_to_label(list(known), TASKS[task], CLASSES, TableConfig())
    return rows, lambda texts: np.array([(known | described)[text] for text in texts], dtype=np.float32)


def clusters(count):
    """Each class lies far from the others, in directions that the descriptions hardly share."""
    truth, rng = np.arange(count) % 3, np.random.default_rng(0)
    return truth, 0.3 * np.eye(3, 8)[truth] + 2 * np.eye(3, 8, 3)[truth] + rng.normal(0, 0.2, (count, 8))


def test_neighbours_mend_what_the_nearest_description_gets_wrong(monkeypatch):
    monkeypatch.setattr("hf_noisy.run.cold_start._BLOCK", 200)
    truth, vectors = clusters(600)
    rows, embedder = made_up(vectors)
    assert np.mean(vectors[:, :3].argmax(1) == truth) < 0.8
    assert np.mean(cold_start(rows, CLASSES, embedder) == truth) > 0.88


def test_a_lone_text_gets_its_nearest_class():
    rows, embedder = made_up([np.eye(8)[1]])
    assert cold_start(rows, CLASSES, embedder) == [1]


def test_a_set_has_every_class_that_is_near():
    rows, embedder = made_up([*np.eye(3, 8), *(1 - np.eye(3, 8)) * (np.arange(8) < 3)], "multilabel")
    assert cold_start(rows, CLASSES, embedder) == [{0}, {1}, {2}, {1, 2}, {0, 2}, {0, 1}]


def test_descriptions_count_only_if_the_answers_bear_them_out():
    truth, vectors = clusters(90)
    rows, embedder = made_up(vectors)
    likeness, unsure = Likeness(rows, CLASSES, embedder), np.full((90, 3), 1 / 3)
    assert np.mean(likeness.joined(unsure, truth).argmax(1) == truth) > 0.75
    np.testing.assert_allclose(likeness.joined(unsure, (truth + 1) % 3), unsure, atol=1e-6)


def test_centres_cover_every_cluster_and_never_repeat(monkeypatch):
    truth, vectors = clusters(90)
    assert sorted(truth[centres(vectors, np.arange(90), 3, seed=0)]) == [0, 1, 2]
    monkeypatch.setattr("hf_noisy.run.budget._CENTRES", 4)
    chosen = centres(np.ones((90, 8)), np.arange(40, 60), 11, seed=0)
    assert len(set(chosen)) == 11 and set(chosen) < set(range(40, 60))


def test_the_row_between_two_classes_is_doubted_most():
    truth, vectors = clusters(90)
    rows, embedder = made_up([*vectors, vectors[truth < 2].mean(0)])
    guesser, labels = Guesser(rows, TASKS["sequence"], CLASSES, embedder, 0), [*truth[:30].tolist(), *[-100] * 61]
    assert guesser.doubts(labels).argmax() == 90
    assert guesser.guesses(labels)[:90] == truth.tolist()


def test_a_run_can_store_and_export_rows_that_came_without_labels(tiny, monkeypatch):
    own = [{"key": f"k{number}", "message": row["text"]} for number, row in enumerate(make_rows(30))]
    rows = read_rows_to_label(write_csv("texts.csv", own), TASKS["sequence"], CLASSES, TableConfig(id_column="key"))
    labelled = replace(rows, labels=[number % 3 for number in range(30)])
    monkeypatch.setattr("hf_noisy.run.reading.read_training_examples", lambda *arguments: labelled)
    run = hf_noisy.audit("texts.csv", "audit", model=tiny())
    exported = run.export()
    assert exported[["key", "message"]].to_dict("records") == own and set(exported["best_label"]) == set(CLASSES)
    assert list(run.labels["id"]) == list(exported["key"]) and len(run.review(5)) == 5
