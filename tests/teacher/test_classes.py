"""The teacher for classes, on simulated texts whose classes overlap, with labels from a keyword rule."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from hf_noisy.labels.fairness import looks_random
from hf_noisy.labels.sample import Comparison
from hf_noisy.teacher import AllowedClasses, ClassTeacher, Lesson
from hf_noisy.teacher.config import CONFIG
from hf_noisy.teacher.evidence.ngrams import NgramView
from hf_noisy.teacher.evidence.ridge import Ridge

ROWS, K = 600, 4
_rng = np.random.default_rng(0)
TRUE = _rng.integers(K, size=ROWS)
_TOPICS = _rng.dirichlet(np.full(80, 0.4), size=K)
_WORDS = np.array([_rng.choice(80, size=5, p=_TOPICS[true]) for true in TRUE])
TEXTS = [" ".join(f"k{word:02}x" for word in words) for words in _WORDS]
EMBEDDINGS = _rng.normal(size=(80, 16))[_WORDS].mean(1)
# The rule sends every text that has one of its keywords to class 0.
GIVEN = np.where((_WORDS < 8).any(1), 0, TRUE)
WRONG = GIVEN != TRUE


def prepared(given=GIVEN):
    return ClassTeacher.prepare(TEXTS, EMBEDDINGS, given, list("abcd"))


def answers(rows, *, given=GIVEN, said=TRUE, corrections=True, drawn=""):
    asked = np.isin(np.arange(ROWS), rows)
    marks = np.where(asked & (given >= 0), given == said, -100)
    corrected = np.where(asked & (given != said) & corrections, said, -100)
    return AllowedClasses.from_marks(given, np.arange(ROWS + 1), marks, corrected, [drawn] * ROWS, K)


def teach(rows, *, given=GIVEN, **options):
    return prepared(given).update(answers(rows, given=given, **options))


def accuracy(lesson):
    return (lesson.posterior.argmax(1) == TRUE).mean()


@pytest.mark.parametrize(("corrections", "gain"), [(True, 0.12), (False, 0.05)])
def test_a_random_sample_mends_other_rows_and_calibrates_p_wrong(corrections, gain):
    lesson = teach(np.arange(100), corrections=corrections)
    p_wrong = (1 - lesson.posterior[np.arange(ROWS), GIVEN])[100:]
    assert lesson.calibrated
    assert (lesson.posterior.argmax(1) == TRUE)[100:].mean() > 1 - WRONG[100:].mean() + gain
    assert roc_auc_score(WRONG[100:], p_wrong) > 0.9
    for rows in np.array_split(np.argsort(p_wrong), 3):
        assert p_wrong[rows].mean() == pytest.approx(WRONG[100:][rows].mean(), abs=0.12)


def test_cross_fitted_accuracy_is_no_better_than_chance_on_random_answers():
    lesson = teach(np.arange(200), said=np.random.default_rng(1).integers(K, size=ROWS))
    assert lesson.comparison[1] < 0.35


_suspicion = -teach([]).posterior[np.arange(ROWS), GIVEN]


def test_without_answers_the_rows_of_a_catch_all_class_are_the_suspects():
    # Half of all rows, whatever their text, fall back to class 0. It is then every model's first guess.
    given = np.where(np.arange(ROWS) % 2, TRUE, 0)
    trust = teach([], given=given).posterior[np.arange(ROWS), given]
    assert roc_auc_score(given == TRUE, trust) > 0.7


AWKWARD = {
    "top suspects": np.argsort(-_suspicion)[:60],
    "only wrong rows": np.flatnonzero(WRONG)[:60],
    "only right rows": np.flatnonzero(~WRONG)[:60],
    "one class": np.flatnonzero(GIVEN == 1)[:60],
    "twelve rows": np.arange(12),
    "one row": np.arange(1),
    "a class missing": np.flatnonzero(TRUE != 2)[:60],
}


@pytest.mark.parametrize("corrections", [True, False])
@pytest.mark.parametrize("sheet", AWKWARD)
def test_awkward_sheet_does_no_harm(sheet, corrections):
    assert accuracy(teach(AWKWARD[sheet], corrections=corrections)) >= 1 - WRONG.mean() - 0.02


@pytest.mark.parametrize("sheet", ["top suspects", "only wrong rows", "one class", "twelve rows"])
def test_awkward_sheet_is_not_taken_for_a_fair_sample_even_if_it_says_so(sheet):
    assert not teach(AWKWARD[sheet], drawn="random").calibrated


def test_careless_reviewer_still_helps():
    said = np.where(np.arange(ROWS) % 10 == 0, (TRUE + 1) % K, TRUE)
    assert accuracy(teach(np.arange(100), said=said)) > 1 - WRONG.mean() + 0.08


def test_clean_labels_are_left_alone():
    assert accuracy(teach(np.arange(60), given=TRUE)) > 0.99


def test_unlabelled_rows_get_a_class():
    lesson = teach(np.arange(60), given=np.where(np.arange(ROWS) < 400, TRUE, -100))
    assert (lesson.posterior.argmax(1) == TRUE)[400:].mean() > 0.75


def test_rows_beyond_the_exact_solution_are_mended_too(monkeypatch):
    monkeypatch.setattr(CONFIG, "basis", 250)
    assert accuracy(teach(np.arange(100))) > 1 - WRONG.mean() + 0.12


def test_new_rows_are_judged_with_or_without_their_labels():
    teacher = ClassTeacher.prepare(TEXTS[:400], EMBEDDINGS[:400], GIVEN[:400], list("abcd"))
    teacher.update(answers(np.arange(100)))
    new = TEXTS[400:], EMBEDDINGS[400:]
    with_labels, without = (
        (posterior.argmax(1) == TRUE[400:]).mean()
        for posterior in (teacher.predict(*new, GIVEN[400:]), teacher.predict(*new))
    )
    assert with_labels > without > 1 - WRONG.mean()


def test_one_more_answer_hardly_moves_the_other_rows():
    before, after = (teach(np.arange(start, 100)).posterior[100:] for start in (1, 0))
    assert np.abs(before - after).mean() < 0.01


def test_a_rows_posterior_does_not_depend_on_its_place():
    backwards = ClassTeacher.prepare(TEXTS[::-1], EMBEDDINGS[::-1], GIVEN[::-1], list("abcd"))
    known = answers(np.arange(100))
    lesson = backwards.update(AllowedClasses(ROWS - 1 - known.rows[::-1], known.allowed[::-1], known.drawn))
    assert np.allclose(lesson.posterior[::-1], teach(np.arange(100)).posterior, atol=0.02)


def test_copies_take_their_answer_and_teach_nothing():
    teacher = prepared()
    own = teacher.update(answers(np.arange(60), drawn="random"))
    both = teacher.update(teacher.answers.merged(answers(np.arange(60, 90), drawn="copy"), teacher.starts))
    assert np.array_equal(both.posterior[90:], own.posterior[90:])
    assert np.array_equal(both.posterior[60:90].argmax(1), TRUE[60:90])


@pytest.mark.parametrize("answered", [0, 100])
def test_classes_of_a_few_rows_keep_their_labels_in_a_large_data_set(answered, monkeypatch):
    monkeypatch.setattr(CONFIG, "basis", 250)
    given = np.concatenate([TRUE[:-4], [4, 5, 5, 5]])
    teacher = ClassTeacher.prepare(TEXTS, EMBEDDINGS, given, list("abcdef"))
    lesson = teacher.update(AllowedClasses(range(answered), np.eye(6)[given[:answered]], ["random"] * answered))
    assert lesson.targets.argmax(1)[-4:].tolist() == [4, 5, 5, 5]


@pytest.mark.parametrize("answered", [0, 60])
def test_labels_of_many_small_classes_are_mended(answered):
    rng, classes = np.random.default_rng(0), 250
    true = rng.integers(classes, size=1500)
    vectors = rng.normal(size=(classes, 64))[true] + rng.normal(size=(len(true), 64))
    given = np.where(rng.random(len(true)) < 0.3, rng.integers(classes, size=len(true)), true)
    teacher = ClassTeacher.prepare(list(map(str, range(len(true)))), vectors, given, list(map(str, range(classes))))
    lesson = teacher.update(AllowedClasses(range(answered), np.eye(classes)[true[:answered]], ["random"] * answered))
    assert (lesson.targets.argmax(1) == true).mean() > (given == true).mean() + 0.15


def test_a_draw_by_class_passes_for_random_and_is_weighted_back():
    rows = np.sort(np.concatenate([np.flatnonzero(label == GIVEN)[:30] for label in range(K)]))
    assert looks_random(GIVEN, rows, TRUE[rows])
    lesson = teach(rows, drawn="random")
    assert WRONG[rows].mean() < WRONG.mean() - 0.1
    assert lesson.comparison[0] == pytest.approx(1 - WRONG.mean(), abs=0.08)


@pytest.mark.parametrize(("accuracies", "first"), [((0.9, 0.88), [0.1, 0.9]), ((0.9, 0.8), [1, 0])])
def test_given_labels_stand_if_the_teacher_is_clearly_worse(accuracies, first):
    posterior = np.array([[0.25, 0.75], [0.25, 0.75]])
    lesson = Lesson(
        posterior,
        True,
        False,
        Comparison(*accuracies, False),
        cross_fitted=posterior[:0],
        unanswered=np.array([0, -100]),
    )
    assert np.allclose(lesson.targets, [first, [0.1, 0.9]])


def test_a_ridge_regression_with_added_rows_predicts_each_as_if_it_were_left_out():
    vectors, targets = EMBEDDINGS[:12], np.eye(K)[TRUE[:12]]
    gram = vectors @ vectors.T
    predictions, _ = Ridge(gram[:8, :8], np.arange(8)).extended(gram).fit(targets)
    for row in (0, 11):
        others, wanted = np.delete(vectors, row, 0), np.delete(targets, row, 0)
        weights = np.linalg.solve(others.T @ others + np.eye(16), others.T @ wanted)
        assert np.allclose(predictions[row], vectors[row] @ weights, atol=1e-4)


def similarity(first, second):
    vectors = NgramView([first, second] * 2).vectors
    return (vectors[0] @ vectors[1].T).sum()


def test_ngrams_read_any_script():
    assert similarity("我喜欢足球比赛", "足球很好看") > 0.05 > similarity("我喜欢足球比赛", "股票下跌了")
    assert similarity("Ọ̀rọ̀ àgbà", "oro AGBA") == pytest.approx(1)
    # These differ only in their vowel marks.
    assert similarity("दिल", "दाल") < 0.5 and similarity("ดี", "ดู") < 0.5


@pytest.mark.parametrize(("last", "is_first"), [(TEXTS[0], True), (TEXTS[0].upper(), True), ("its own words", False)])
def test_a_class_of_one_row_is_trusted_unless_its_text_stands_in_another(last, is_first):
    vectors = np.vstack([EMBEDDINGS, EMBEDDINGS[:1]])
    teacher = ClassTeacher.prepare([*TEXTS, last], vectors, np.append(TRUE, K), list("abcde"))
    trust = teacher.lesson.posterior[np.arange(ROWS + 1), teacher.labels]
    assert ((trust < trust[-1]).mean() < 0.05) == is_first
