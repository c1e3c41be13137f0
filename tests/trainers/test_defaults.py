"""`NoisyTrainer` with a `NoisyConfig` that says nothing about the method."""

import numpy as np
import pytest
import torch
from datasets import Dataset
from sklearn.metrics import roc_auc_score
from support import QUIET, answered, changed, make_dataset, make_rows, make_task_rows, make_tokenizer, weights_of
from transformers import AutoModelForSequenceClassification

from hf_noisy import NoisyConfig, NoisyTrainer, losses
from hf_noisy.trainers.teaching import with_testimony


def classifier(folder):
    return AutoModelForSequenceClassification.from_pretrained(folder, num_labels=3)


def trained(model, rows, settings=(), checkpoint=None, **arguments):
    args = NoisyConfig("out", **{"max_steps": 2, "logging_steps": 1, **QUIET, **dict(settings)})
    trainer = NoisyTrainer(model, args, train_dataset=rows, processing_class=make_tokenizer(), **arguments)
    trainer.train(checkpoint)
    return trainer


def betas(trainer):
    return [log["beta"] for log in trainer.state.log_history if "beta" in log]


def test_a_short_run_learns_and_leaves_the_users_model_as_it_was_built(tiny):
    model, rows, test = classifier(tiny()), make_dataset(150, noise=0.2), make_dataset(60, seed=1)
    trainer = trained(model, rows)
    assert trainer.evaluate(test)["eval_accuracy"] > 0.7
    assert trained(classifier(tiny()), rows, {"fit_head": False}).evaluate(test)["eval_accuracy"] < 0.5
    assert all(weight.requires_grad for weight in model.parameters()) and trainer.args.fit_head is None
    classifier(tiny()).load_state_dict(model.state_dict(), strict=True)


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_a_trained_head_is_kept(tiny, family):
    model = classifier(tiny(family))
    # A trainer that is never run must not make the head look trained.
    NoisyTrainer(model, NoisyConfig("out", **QUIET), train_dataset=make_dataset(), processing_class=make_tokenizer())
    assert trained(model, make_dataset()).start is not None
    before = weights_of(model)
    trained(model, make_dataset(seed=1), {"learning_rate": 0})
    assert not changed(before, weights_of(model))


@pytest.mark.parametrize("settings", [{"beta_mode": "joint"}, {"beta_mode": "fixed"}])
def test_the_papers_modes_keep_the_papers_start(tiny, settings):
    trainer = trained(classifier(tiny()), make_dataset(), settings)
    assert trainer.start is None and trainer.beta_min == 0.8


def test_a_resumed_run_ends_with_the_same_weights(tiny):
    settings, models = {"max_steps": 4, "save_strategy": "steps", "save_steps": 2}, []
    for checkpoint in (None, "out/checkpoint-2"):
        models.append(classifier(tiny()))
        trained(models[-1], make_dataset(noise=0.2, marked=8), settings, checkpoint)
    torch.testing.assert_close(*map(weights_of, models))


def test_a_frozen_encoder_is_not_written_to(tiny):
    model = classifier(tiny())
    model.bert.requires_grad_(False)
    before = weights_of(model)
    trained(model, make_dataset())
    assert changed(before, weights_of(model)) == {"classifier.weight", "classifier.bias"}


def test_the_robust_loss_waits_until_the_model_can_have_learned(tiny):
    settings = {"max_steps": -1, "num_train_epochs": 3}
    fitted = trained(classifier(tiny()), make_dataset(16), settings)
    assert betas(fitted)[:2] == [1, 1] and max(betas(fitted)[2:]) < 1
    assert losses.lowest_safe_beta(3) < fitted.beta_min < 0.7
    assert set(betas(trained(classifier(tiny()), make_dataset(16), {**settings, "fit_head": False}))) == {1}


def test_labels_are_ranked_before_the_model_has_learned_anything(tiny):
    wrong = [row["label"] != row["gold"] for row in make_rows(150, noise=0.2)]
    trainer = trained(classifier(tiny()), make_dataset(150, noise=0.2), {"loss_type": "ce"})
    assert roc_auc_score(wrong, trainer.score_labels()[:]["p_wrong"]) > 0.9
    trainer.scores_with_teacher = False
    assert roc_auc_score(wrong, trainer.score_labels()[:]["p_wrong"]) < 0.75


def test_a_model_counts_by_what_it_says_beyond_the_classes_shares():
    posterior = np.array([[0.5, 0.5], [0.8, 0.2]])
    np.testing.assert_allclose(with_testimony(posterior, np.array([[0.9, 0.1]] * 2)), posterior)
    joined = with_testimony(posterior, np.array([[0.8, 0.2], [0.2, 0.8]]))
    np.testing.assert_allclose(joined, [[2 / 3, 1 / 3]] * 2)


def test_answers_mend_a_rule_on_rows_that_nobody_reviewed(tiny):
    rows, test = make_rows(240, rule=True), [row for row in make_rows(150, seed=1, rule=True) if "the" in row["text"]]
    train = Dataset.from_list(rows).remove_columns("gold")
    test = [{"text": row["text"], "label": row["gold"]} for row in test]
    settings = {"max_steps": 40, "learning_rate": 3e-3, "per_device_train_batch_size": 32}
    taught, paper = (
        trained(classifier(tiny()), train, {**settings, **own}, reviewed=answered(rows, range(50)))
        for own in ({}, {"beta_mode": "joint"})
    )
    assert taught.evaluate(test)["eval_accuracy"] > 0.9 > 0.7 > paper.evaluate(test)["eval_accuracy"]


@pytest.mark.parametrize("task", ["token", "multilabel"])
def test_tags_and_sets_start_from_a_head_and_are_scored(model_for, task):
    rows = Dataset.from_list(make_task_rows(task, noise=0.2)).remove_columns("gold")
    trainer = trained(model_for(task), rows, {"task": task})
    assert trainer.start is not None and set(betas(trainer)) == {1}
    assert torch.tensor(trainer.score_labels()[:]["p_wrong"]).isfinite().all()
