"""What the teacher finds out by itself: how many labels slip, and which evidence to trust."""

import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score

from hf_noisy.teacher import AllowedClasses, ClassTeacher, load_teacher
from hf_noisy.teacher.combine import Combiner
from hf_noisy.teacher.evidence.opinions import Opinions
from hf_noisy.teacher.evidence.scales import places_by_name
from hf_noisy.teacher.fitting import maximise

ROWS, K = 600, 4
TEXTS = [f"{row:x}" for row in range(ROWS)]
TRUE = np.random.default_rng(0).integers(K, size=ROWS)


def noise(*shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape)


def slipped(rate, true=TRUE):
    """That share of the labels is drawn anew, so some of them stay right."""
    rng = np.random.default_rng(2)
    return np.where(rng.random(len(true)) < rate, rng.permutation(true), true)


def teacher_of(given, signal, classes="abcd"):
    return ClassTeacher.prepare(TEXTS, signal * np.eye(K, 8)[TRUE] + noise(ROWS, 8), given, list(classes))


def answers(rows, drawn="random"):
    return AllowedClasses(rows, np.eye(K)[TRUE[rows]], [drawn] * len(rows))


def auroc(teacher, true=TRUE):
    return roc_auc_score(teacher.labels == true, teacher.lesson.posterior[np.arange(ROWS), teacher.labels])


def test_a_normal_prior_and_a_normal_likelihood_meet_by_their_precisions():
    def log_likelihood(mean):
        return -((mean - 5) ** 2).sum() / 2, 5 - mean

    assert maximise(log_likelihood, np.zeros(2), np.array([1, 2.0])) == pytest.approx([2.5, 4], abs=0.01)


def test_evidence_that_does_not_help_gets_no_weight():
    evidence = {"useful": 1.5 * np.eye(K)[TRUE] + noise(ROWS, K), "useless": noise(ROWS, K, seed=3)}
    combiner = Combiner({"useless": 1}, K).fit_to_answers(evidence, np.full(ROWS, -100), np.eye(K)[TRUE] > 0)
    assert combiner.weights == pytest.approx({"useful": 1.5, "useless": 0}, abs=0.2)


@pytest.mark.parametrize("rate", [0, 0.2, 0.4])
def test_the_rate_of_slips_is_found_without_answers(rate):
    teacher = teacher_of(given := slipped(rate), signal=3)
    assert teacher._unaided.slip_rate == pytest.approx(rate, abs=0.06)
    assert (teacher.without_slips().argmax(1) != TRUE).mean() <= max((given != TRUE).mean() / 2, 0.005)


@pytest.mark.parametrize("answered", [0, 100])
@pytest.mark.parametrize(("skill", "least", "most"), [(3, 0.93, 1), (0, 0.4, 0.62)])
def test_a_student_counts_as_far_as_it_sees_what_the_vectors_do_not(answered, skill, least, most, tmp_path):
    deaf = teacher_of(given := slipped(0.3), signal=0)
    deaf.update(answers(np.arange(answered)))
    teacher = deaf.hearing(log_softmax(skill * np.eye(K)[TRUE] + noise(ROWS, K, seed=4), axis=1))
    trust = teacher.lesson.posterior[np.arange(ROWS), given][answered:]
    assert least < roc_auc_score((given == TRUE)[answered:], trust) <= most
    assert (teacher.lesson.posterior.argmax(1) == TRUE).mean() > (given == TRUE).mean() - 0.03

    teacher.save(tmp_path)
    assert np.allclose(load_teacher(tmp_path, TEXTS).lesson.posterior, teacher.lesson.posterior, atol=1e-4)
    new = ["new"], noise(1, 8), np.array([1])
    assert np.allclose(teacher.predict(*new), deaf.predict(*new), atol=1e-4)


def test_trusted_rows_do_not_overrule_clean_labels_on_a_hard_task():
    teacher = teacher_of(np.where(np.arange(ROWS) < 450, TRUE, -100), signal=1.5)
    lesson = teacher.update(answers(np.arange(450, ROWS), drawn=""))
    assert (lesson.posterior.argmax(1) != TRUE)[:450].mean() < 0.02


def test_trusted_rows_still_mend_a_consistent_mistake():
    vectors = 3 * np.eye(K, 8)[TRUE] + noise(ROWS, 8)
    given = np.where(vectors[:, 7] > 0.3, 0, TRUE)
    teacher = ClassTeacher.prepare(TEXTS, vectors, np.where(np.arange(ROWS) < 450, given, -100), list("abcd"))
    lesson = teacher.update(answers(np.arange(450, ROWS), drawn=""))
    assert (lesson.posterior.argmax(1) == TRUE)[:450].mean() > (given == TRUE)[:450].mean() + 0.1


def test_pairs_are_judged_by_how_their_texts_relate():
    same, first = TRUE % 2, noise(ROWS, 16)
    second = same[:, None] * first + noise(ROWS, 16, seed=5) / 2
    vectors, given = np.stack([first + second, first, second], axis=1), slipped(0.3, same)
    together, apart = (ClassTeacher.prepare(TEXTS, one, given, ["no", "yes"]) for one in (vectors[:, 0], vectors))
    assert auroc(together, same) < 0.65 and auroc(apart, same) > 0.9


@pytest.mark.parametrize(
    ("names", "places"),
    [
        (["10", "2", "-1"], [2, 1, 0]),
        (["3 stars", "1 star", "2 stars"], [2, 0, 1]),
        (["Negative", "Positive", "neutral", "VERY_POSITIVE"], [0, 2, 1, 3]),
        (["0", "1"], None),
        (["1 cat", "2 dogs", "3 birds"], None),
        (["1", "1.0", "2"], None),
        (["low", "high", "other"], None),
    ],
)
def test_names_suggest_a_scale(names, places):
    found = places_by_name(names)
    assert (None if found is None else found.tolist()) == places


def test_numbers_are_a_scale_only_if_the_rows_bear_that_out():
    assert teacher_of(TRUE, signal=1.5, classes="1234").places is None
    along_a_line = TRUE[:, None] * np.eye(1, 8) + noise(ROWS, 8) * 0.7
    assert ClassTeacher.prepare(TEXTS, along_a_line, TRUE, list("1234")).places.tolist() == [0, 1, 2, 3]


def test_on_a_scale_the_answers_show_that_wrong_labels_are_neighbours():
    given = np.clip(TRUE + np.random.default_rng(6).choice([-1, 0, 0, 1], ROWS), 0, K - 1)
    far = []
    for places in (None, np.arange(K)):
        teacher = teacher_of(given, signal=0)
        teacher.declared_places = places
        posterior = teacher.update(answers(np.arange(60))).posterior
        far.append(posterior[abs(given[:, None] - np.arange(K)) > 1].sum())
    assert far[1] < 0.7 * far[0]


def test_what_no_student_changes_is_fitted_once(monkeypatch):
    fits, fit = [], Opinions.__init__
    monkeypatch.setattr(Opinions, "__init__", lambda *arguments: fits.append(fit(*arguments)))
    deaf = teacher_of(slipped(0.3), signal=3, classes="1234")
    before = deaf.lesson.posterior.copy()
    heard = deaf.hearing(log_softmax(3 * np.eye(K)[TRUE], axis=1))
    assert heard.best_agreement() > 0.6 and auroc(heard) > auroc(deaf)
    assert np.array_equal(heard.hearing(None).lesson.posterior, before)
    # Once from the labels, and once from the result.
    assert len(fits) == 2
