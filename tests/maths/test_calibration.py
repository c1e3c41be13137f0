import numpy as np
import pytest
from scipy.special import softmax

from hf_noisy.maths.calibration import assured_precision, fit_scale, scale_for
from hf_noisy.maths.familiarity import Familiar, doubt


def test_the_scale_that_made_the_targets_is_found():
    logits = np.random.default_rng(0).normal(size=(2000, 4)) * 3
    assert fit_scale(logits, softmax(0.4 * logits, axis=1)) == pytest.approx(0.4, abs=0.005)


def test_a_hundred_right_predictions_do_not_make_it_certain():
    logits = np.tile([1.0, 0], (100, 1))
    scale = fit_scale(logits, np.tile([1.0, 0], (100, 1)))
    assert softmax(scale * logits[0])[0] == pytest.approx(100.5 / 101, abs=1e-4)


def test_assured_precision_by_hand():
    thresholds, assured = assured_precision(np.array([0.9] * 30 + [0.6, 0.95]), np.array([1] * 30 + [0, 0]))
    assert list(thresholds) == [0.6, 0.9, 0.95] and assured[2] == 0 and assured[0] < assured[1] < 30 / 31
    assert assured_precision(np.ones(90), np.ones(90))[1] == pytest.approx([0.01 ** (1 / 90)])


def test_doubt_is_the_log_odds_against_the_prediction():
    assert doubt(np.log([[0.1, 0.8, 0.1]]), exclusive=True) == pytest.approx([np.log(0.25)])
    assert doubt(np.array([[5, -2, 3]]), exclusive=False) == [-2]


def test_a_far_text_is_unfamiliar_however_sure_the_model_is_and_no_centre_is_one_text():
    rng = np.random.default_rng(0)
    classes = np.repeat([0, 1, 2, 3], [100, 100, 1, 9])
    features = rng.normal(size=(210, 8)) + 6 * np.eye(8)[classes]
    features[classes == 3] = features[-1]
    familiar = Familiar.fit(features, rng.normal(size=210), classes)
    assert len(familiar.centres) == 2
    near, far = familiar.unfamiliar(np.array([features[0], features[0] + 9]), np.array([0, -2]))
    assert near < 0.3 and far > 0.9
    assert Familiar.fit(features[-10:], np.zeros(10), classes[-10:]) is None


def test_the_scale_for_a_mean_confidence_by_hand():
    assert scale_for(np.log([[3, 1], [1, 3]]), 0.9) == pytest.approx(2, abs=1e-3)


def test_a_model_that_falls_just_short_at_every_threshold_is_seldom_vouched_for():
    rng = np.random.default_rng(0)
    best = [assured_precision(rng.random(500), rng.random(500) < 0.895)[1].max() for _ in range(200)]
    assert np.mean(np.array(best) >= 0.9) < 0.08
