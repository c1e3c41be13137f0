"""The teachers of tags and of sets of classes, on arrays."""

import random

import numpy as np
import pytest
from support import CLASSES, FILLER, make_task_rows

from hf_noisy.constants import DISPUTED
from hf_noisy.errors import InputError
from hf_noisy.teacher import AllowedClasses, ClassTeacher, SetTeacher, TagTeacher, load_teacher
from hf_noisy.teacher.config import CONFIG
from hf_noisy.teacher.outputs import tags

TAGS = ["O", "B-PER", "I-PER"]
NAMES = [first + last for first in ("Ad", "Bol", "Chid", "Day", "Em", "Fem", "Gor") for last in "aeiou"]


def sentences(count, tagged_names):
    """Each has a name of two words, and opens with "The". Only the `tagged_names` are on the list that tags them."""
    rng, rows = random.Random(0), []
    for _ in range(count):
        name, before = rng.choice(NAMES), ["The", *rng.choices(FILLER, k=3)]
        gold = [0, 0, 0, 0, 1, 2, 0]
        rows.append(([*before, name, f"{name}son", "the"], gold if name in tagged_names else [0] * 7, gold))
    words, given, gold = zip(*rows, strict=True)
    return words, np.concatenate(given), np.concatenate(gold)


def taught_tags(words, given, marks=None, corrections=None, drawn="random"):
    nothing = np.full(len(given), -100)
    marks, corrections = (nothing if values is None else values for values in (marks, corrections))
    teacher = TagTeacher.prepare(words, np.zeros((len(given), 2)), given, TAGS)
    drawn = [drawn] * len(words)
    return teacher.update(AllowedClasses.from_marks(given, teacher.starts, marks, corrections, drawn, len(TAGS)))


@pytest.mark.parametrize("part", [50_000, 500], ids=["whole", "in parts"])
def test_names_that_a_list_lacks_are_found_and_an_opening_word_is_dropped(part, monkeypatch):
    monkeypatch.setattr(tags, "_PART", part)
    words, given, gold = sentences(200, NAMES[:24])
    given[::14] = 1
    assert (given != gold).mean() > 0.12
    assert (taught_tags(words, given).posterior.argmax(1) != gold).mean() < 0.01


def test_a_name_that_a_list_half_knows_becomes_one_span_and_punctuation_none():
    words, given, gold = sentences(200, NAMES[:28])
    given[[7 * row + 5 for row, sentence in enumerate(words) if sentence[4] in NAMES[:4]]] = 0
    words = [[*sentence[:-1], "?"] for sentence in words]
    given[6::14] = 1
    assert (taught_tags(words, given).posterior.argmax(1) == gold).all()


def test_capitals_that_are_mostly_untagged_are_not_taken_for_names():
    words, given, _ = sentences(300, NAMES[:7])
    assert (taught_tags(words, given).posterior.argmax(1) == given).all()


def test_corrections_teach_what_no_rule_knows_and_a_bare_no_does_no_harm():
    words, given, gold = sentences(200, NAMES[:7])
    asked = np.arange(len(gold)) < 7 * 40
    lesson = taught_tags(words, given, np.where(asked, given == gold, -100), np.where(asked, gold, -100))
    assert (lesson.posterior.argmax(1) == gold).all() and lesson.comparison[1] > 0.95
    listed = sum(sentence[4] in NAMES[:7] for sentence in words[:40])
    assert lesson.comparison[0] == pytest.approx(2 * listed / (listed + 40))

    words, given, gold = sentences(200, NAMES[:24])
    sentence_is_right = (given == gold).reshape(-1, 7).all(1).repeat(7)
    lesson = taught_tags(words, given, np.where(asked, np.where(sentence_is_right, 1, DISPUTED), -100))
    assert (lesson.posterior.argmax(1) != gold).mean() < 0.01 and lesson.comparison is None


@pytest.mark.parametrize("basis", [4000, 200], ids=["whole", "beyond the basis"])
def test_wrong_classes_are_mended_and_a_rare_one_survives(basis, monkeypatch):
    monkeypatch.setattr(CONFIG, "basis", basis)
    rows = make_task_rows("multilabel", 400, noise=0.3)
    given, gold = (
        np.array(
            [[*(name in row[side] for name in CLASSES), index < 3] for index, row in enumerate(rows)], int
        ).ravel()
        for side in ("label", "gold")
    )
    lesson = SetTeacher.prepare([row["text"] for row in rows], np.zeros((400, 2)), given, [*CLASSES, "rare"]).lesson
    guesses = lesson.posterior.argmax(1)
    assert (guesses != gold).sum() < 0.75 * (given != gold).sum()
    assert guesses[3::4].tolist() == gold[3::4].tolist()


def small_task(kind):
    """Texts, their vectors, given and true labels, and the classes."""
    if kind is TagTeacher:
        (texts, given, gold), classes = sentences(60, NAMES[:24]), TAGS
    else:
        rows, classes = make_task_rows("multilabel", 60, noise=0.3), CLASSES
        texts = [row["text"] for row in rows]
        sets = [np.array([[name in row[side] for name in CLASSES] for row in rows], int) for side in ("label", "gold")]
        given, gold = (one.ravel() if kind is SetTeacher else one.argmax(1) for one in sets)
    vectors = np.random.default_rng(0).normal(size=(len(given) if kind is TagTeacher else 60, 4))
    return texts, vectors, given, gold, classes


def corrections(teacher, gold, rows):
    asked = np.isin(np.arange(len(teacher.texts)), rows).repeat(np.diff(teacher.starts))
    nothing, drawn = np.full(len(gold), -100), ["random"] * len(teacher.texts)
    corrected = np.where(asked, gold, -100)
    return AllowedClasses.from_marks(teacher.labels, teacher.starts, nothing, corrected, drawn, teacher.choices)


KINDS = pytest.mark.parametrize("kind", [ClassTeacher, SetTeacher, TagTeacher])


@KINDS
def test_a_saved_teacher_concludes_and_predicts_the_same(kind, tmp_path):
    texts, vectors, given, gold, classes = small_task(kind)
    teacher = kind.prepare(texts, vectors, given, classes, seed=3)
    lesson = teacher.update(corrections(teacher, gold, range(10)))
    teacher.save(tmp_path)
    loaded = load_teacher(tmp_path, texts)
    assert type(loaded) is kind
    assert np.array_equal(loaded.predict(texts, vectors), teacher.predict(texts, vectors))
    assert np.array_equal(loaded.lesson.posterior, lesson.posterior)
    with pytest.raises(InputError, match="other texts"):
        load_teacher(tmp_path, [*texts[1:], texts[0]])
    (tmp_path / "vectors.npy").write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        load_teacher(tmp_path, texts)


@KINDS
def test_rows_without_labels_get_a_posterior_and_their_answers_hold(kind):
    texts, vectors, given, gold, classes = small_task(kind)
    size = len(given) // 60
    given[40 * size :] = -100
    teacher = kind.prepare(texts, vectors, given, classes)
    lesson = teacher.update(corrections(teacher, gold, range(55, 60)))
    assert np.allclose(lesson.targets.sum(1), 1, atol=1e-5)
    assert np.array_equal(lesson.posterior.argmax(1)[55 * size :], gold[55 * size :])
    assert lesson.cross_fitted.shape == (5 * size, teacher.choices)


def test_sets_are_scored_by_micro_f1_on_the_random_answers():
    texts, vectors, given, gold, classes = small_task(SetTeacher)
    teacher = SetTeacher.prepare(texts, vectors, given, classes)
    lesson = teacher.update(corrections(teacher, gold, range(60)))
    assert lesson.comparison[0] == pytest.approx(2 * (given * gold).sum() / (given.sum() + gold.sum()))


@KINDS
@pytest.mark.parametrize("rows", [1, 2])
def test_a_teacher_of_one_or_two_rows_gives_probabilities(kind, rows):
    texts, vectors, given, gold, classes = small_task(kind)
    labels = slice(rows * len(given) // 60)
    teacher = kind.prepare(texts[:rows], vectors[: rows * len(vectors) // 60], given[labels], classes)
    for lesson in (teacher.lesson, teacher.update(corrections(teacher, gold[labels], [0]))):
        assert np.allclose(lesson.targets.sum(1), 1, atol=1e-5)


def test_too_many_rows_and_classes_are_refused():
    with pytest.raises(InputError, match="fewer rows or classes"):
        SetTeacher.prepare([""] * 100_000, np.zeros((100_000, 1)), np.zeros(0), list(map(str, range(5000))))


def test_newer_answers_replace_older_ones():
    starts = np.array([0, 2, 2, 3, 5])
    older = AllowedClasses([0, 3], [[1, 0], [1, 0], [1, 1], [1, 1]], ["random", ""])
    merged = older.merged(AllowedClasses([2, 3], [[0, 1], [1, 0], [0, 1]], ["suspect", "uncertain"]), starts)
    assert merged.rows.tolist() == [0, 2, 3]
    assert merged.truth.tolist() == [0, 0, 1, 0, 1]
    assert merged.drawn.tolist() == ["random", "suspect", "uncertain"]


def test_a_sheet_of_wrong_sentences_alone_mends_those_and_spoils_no_other():
    words, _, gold = sentences(300, NAMES)
    given, wrong = gold.copy(), np.arange(len(gold)) < 7 * 40
    gold[wrong] = 0
    lesson = taught_tags(words, given, np.where(wrong, given == gold, -100), np.where(wrong, gold, -100), "suspect")
    assert lesson.one_sided
    assert (lesson.targets.argmax(1) == gold).all()
