import numpy as np
import pytest
from scipy import stats

from hf_noisy.maths import estimates, noise
from hf_noisy.maths.estimates import Verdicts
from hf_noisy.maths.metrics import score_predictions
from hf_noisy.maths.ranking import discount_common, rank_labels
from hf_noisy.teacher.evidence.ridge import Ridge


def test_noise_matrices_worked_by_hand():
    assert noise.uniform_matrix(3, 0.4)[0] == pytest.approx([0.6, 0.2, 0.2])
    assert noise.single_flip_matrix(3, 0.25).tolist() == [[0.75, 0, 0.25], [0.25, 0.75, 0], [0, 0.25, 0.75]]


def test_drawn_labels_follow_the_matrix():
    matrix, labels = noise.single_flip_matrix(3, 0.3), np.array([0, 1, 2, -100] * 4000)
    noisy = noise.apply_matrix(labels, matrix, np.random.default_rng(0))
    np.testing.assert_allclose(noise.matrix_from_pairs(labels, noisy, 3), matrix, atol=0.02)
    assert (noisy[labels < 0] == -100).all()


def test_model_based_noise_takes_the_least_confident_rows_of_each_class():
    own = np.array([0.9, 0.2, 0.3, 0.95, 0.99, 0.8])
    labels = np.array([0, 0, 0, 1, 1, 1])
    probabilities = np.where(labels[:, None] == [0, 1], own[:, None], 1 - own[:, None])
    assert noise.flip_least_confident(labels, probabilities, 1 / 3).tolist() == [0, 1, 0, 1, 1, 0]


def test_matrix_is_recovered_from_good_predictions():
    true, matrix = np.arange(3000) % 3, noise.single_flip_matrix(3, 0.3)
    given = noise.apply_matrix(true, matrix, np.random.default_rng(0))
    np.testing.assert_allclose(noise.matrix_from_predictions(matrix[true], given), matrix, atol=0.04)


def test_ranking_worked_by_hand():
    probabilities = np.tile([0.5, 0.3, 0.2], (5, 1))
    labels, marks = np.array([1, 1, 2, 0, -100]), np.array([-100, -100, 1, 0, -100])
    ranking = rank_labels(probabilities, labels, marks, quality=np.array([np.nan, 0.9, 0.1, 0.9, np.nan]))
    np.testing.assert_allclose(ranking.p_wrong, [0.7, 0.4, 0, 1, np.nan], atol=1e-6)
    assert ranking.probabilities.argmax(1).tolist() == [0, 0, 2, 1, 0]


def test_common_classes_are_discounted_by_hand():
    # The classes have 1.5 and 0.5 times an even share, so their divisors are 2.5 and 1.5.
    discounted = discount_common(np.array([[0.5, 0.5], [0.625, 0.375]]), np.array([0, 0, 0, 1, -100]))
    np.testing.assert_allclose(discounted, [[0.375, 0.625], [0.5, 0.5]])


def test_even_classes_are_not_discounted_and_no_class_by_more_than_four():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(50), size=3)
    np.testing.assert_allclose(discount_common(probabilities, np.arange(100) % 50), probabilities)
    gains = discount_common(probabilities, np.zeros(100, dtype=int)) / probabilities
    np.testing.assert_allclose(gains[:, 1] / gains[:, 0], 4)


def test_metrics_worked_by_hand():
    scores = score_predictions(np.array([0, 0, 1, 2, 0]), np.array([0, 1, 1, 1, -100]))
    assert scores == pytest.approx({"accuracy": 0.5, "macro_f1": (2 / 3 + 1 / 2) / 2})


def test_ridge_predicts_its_own_rows_as_a_fit_without_them_does():
    vectors, targets = np.random.default_rng(0).normal(size=(2, 9, 4))
    gram = vectors @ vectors.T
    refits = [Ridge(gram, np.delete(np.arange(9), row)).fit(targets)[0][row] for row in range(9)]
    np.testing.assert_allclose(Ridge(gram, np.arange(9)).fit(targets)[0], refits)


@pytest.mark.parametrize("rows", [10, 30, 100])
def test_interval_covers_any_share_at_least_95_times_in_100(rows):
    intervals = [estimates.share(hits, rows) for hits in range(rows + 1)]
    for truth in np.linspace(0.01, 0.99, 50):
        covered = [interval["low"] <= truth <= interval["high"] for interval in intervals]
        assert stats.binom.pmf(np.arange(rows + 1), rows, truth) @ covered >= 0.95


def test_noise_interval_covers_the_truth_after_the_top_suspects_were_taken_out():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        wrong = rng.random(1000) < 0.3
        suspects, rest = np.split(np.argsort(-(wrong + rng.normal(0, 0.4, 1000))), [200])
        rows, is_random = np.append(suspects, rng.choice(rest, 60, replace=False)), np.arange(260) >= 200
        draws = estimates.Draws(np.zeros(1000, dtype=int), rows, is_random, is_random.astype(int))
        interval = estimates.wrong_share((~wrong[rows]).astype(int), draws)
        covered.append(interval["low"] <= wrong.mean() <= interval["high"])
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("corrections", [True, False])
def test_accuracy_interval_covers_the_truth(corrections):
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        true = rng.integers(4, size=50)
        given, guesses = (noise.apply_matrix(true, noise.uniform_matrix(4, rate), rng) for rate in (0.4, 0.25))
        verdicts = Verdicts(given, (given == true).astype(int), np.where(corrections & (given != true), true, -100))
        interval = estimates.accuracy(guesses, verdicts, 4)
        covered.append(interval["low"] <= 0.75 <= interval["high"])
    assert np.mean(covered) >= 0.9
