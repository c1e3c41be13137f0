"""The fitted head, mean pooling and class weights, as options of the trainers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from datasets import Dataset
from peft import LoraConfig
from sklearn.linear_model import LogisticRegression
from support import CLASSIFIERS, changed, make_dataset, make_rows, make_task_rows, make_trainer, weights_of
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

from hf_noisy import NoisyModel
from hf_noisy.errors import InputError
from hf_noisy.modeling import class_weights
from hf_noisy.modeling.embedder import Embedder
from hf_noisy.modeling.fitted_head import FoldedRegression, fit_head, macro_f1
from hf_noisy.modeling.head_layers import HeadLayers
from hf_noisy.modeling.mean_layer import add_mean_layer

HEAD_ALONE = {"fit_head": True, "num_train_epochs": 0}
TEST = make_rows(60, seed=1)
TEXTS = [row["text"] for row in TEST]


def same(logits):
    return logits


def test_the_regression_is_scikit_learns():
    features = torch.randn(200, 4, generator=torch.manual_seed(0))
    labels = (features[:, :3] + torch.randn(200, 3)).argmax(1)
    regression = FoldedRegression(features, torch.full((200,), -1), 3, same)
    head = regression.fit(torch.eye(3)[labels].unsqueeze(1), strength=3, iterations=100)
    inputs = regression.inputs[:, :-1]
    expected = LogisticRegression(C=3, tol=1e-8).fit(inputs, labels).predict_proba(inputs)
    assert np.allclose((features @ head.weight.T + head.bias).softmax(1), expected, atol=2e-3)


def test_held_out_logits_know_nothing_of_random_labels():
    features, labels = torch.randn(120, 200, generator=torch.manual_seed(0)), torch.arange(120) // 60
    head = fit_head(features, torch.eye(2)[labels], torch.arange(120) % 4, same)
    assert ((features @ head.weight.T + head.bias).argmax(1) == labels).float().mean() > 0.9
    assert (head.held_out.argmax(1) == labels).float().mean() < 0.65


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert"])
def test_the_mean_layer_gives_the_normalised_mean_of_a_padded_batch(tiny, family, dtype):
    model = AutoModelForSequenceClassification.from_pretrained(tiny(family))
    batch = AutoTokenizer.from_pretrained(tiny(family))(TEXTS[:8], padding=True, return_tensors="pt")
    with torch.no_grad():
        states, mask = model.base_model(**batch)[0], batch["attention_mask"].unsqueeze(-1)
    add_mean_layer(model)
    expected = torch.nn.functional.layer_norm((states * mask).sum(1) / mask.sum(1) + states[:, 0] / 16, [32])
    first_token = model.to(dtype).base_model(**batch)[0][:, 0].float()
    assert torch.allclose(first_token, expected, atol=0.08 if dtype is torch.bfloat16 else 0.03)


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "albert", "modernbert", "gpt2"])
def test_a_stock_pipeline_gives_what_the_head_was_fitted_to_give(tiny, family):
    trainer = make_trainer("ce", tiny(family), "out", HEAD_ALONE, train_dataset=make_dataset(150))
    trainer.train()
    trainer.save_model("model")
    start, classify = trainer.start, pipeline("text-classification", "model")
    fitted = (start.features @ start.head.weight.T + start.head.bias).softmax(1).amax(1)
    seen = classify(list(trainer.train_dataset["text"]))
    # GPT-2 has no bias in its output layer, so the fitted one is only approximated.
    assert np.abs([guess["score"] for guess in seen] - fitted.numpy()).mean() < (0.03 if family == "gpt2" else 0.01)
    assert np.mean([guess["label"] == row["gold"] for guess, row in zip(classify(TEXTS), TEST, strict=True)]) > 0.5


def test_an_encoder_that_was_trained_on_its_first_token_keeps_it(tiny):
    folder = Path(shutil.copytree(tiny(), "encoder"))
    (folder / "modules.json").write_text(json.dumps([{"path": "pool", "type": "Pooling"}]))
    (folder / "pool").mkdir()
    (folder / "pool/config.json").write_text(json.dumps({"pooling_mode": "cls", "embedding_dimension": 32}))
    model = make_trainer("ce", folder, "out", HEAD_ALONE).model.model
    assert (HeadLayers(model).pooling, model.config.num_hidden_layers) == ("cls", 2)


@pytest.mark.parametrize("task", ["sequence", "token"])
def test_the_embedders_vectors_can_replace_the_heads_own_pass(tiny, task):
    rows = [{key: row[key] for key in row if key != "gold"} for row in make_task_rows(task, 40)]
    trainer, embedder = make_trainer("ce", tiny(), "out", HEAD_ALONE, train_dataset=rows), Embedder(tiny())
    texts = [row.get("tokens") or row["text"] for row in rows]
    pooled = embedder.words(texts) if task == "token" else embedder.pooled(texts)
    own, replaced = trainer.fit_head().features, trainer.fit_head(pooled).features
    # The mean layer leaves in a seventeenth of the first token's own state.
    assert (own - replaced).norm() < 0.1 * own.norm()


@pytest.mark.parametrize(("task", "metric"), [("token", "span_f1"), ("multilabel", "micro_f1")])
def test_tags_and_sets_start_from_a_head_that_works(tiny, task, metric):
    train, test = (Dataset.from_list(make_task_rows(task, 150, seed=seed)).remove_columns("gold") for seed in (0, 1))
    trainer = make_trainer("ce", tiny(), "out", HEAD_ALONE, train_dataset=train)
    trainer.train()
    assert trainer.evaluate(test)[f"eval_{metric}"] > 0.75
    assert len(trainer.score_labels()) == 150


@pytest.mark.parametrize("method", CLASSIFIERS)
def test_every_method_fine_tunes_from_the_head_and_leaves_its_fixed_parts(tiny, method):
    trainer = make_trainer(method, tiny(), "out", {"fit_head": True, "class_weights": "balanced"})
    trainer.fit_head()
    before = weights_of(trainer.model.model)
    trainer.train()
    moved = changed(before, weights_of(trainer.model.model))
    assert "bert.encoder.layer.1.output.dense.weight" in moved
    assert not [name for name in moved if "layer.2" in name or "pooler" in name]


@pytest.mark.parametrize("merge", [True, False])
def test_an_adapter_is_exported_with_its_fitted_head(tiny, merge):
    settings = {"fit_head": True, "merge_adapter": merge, "learning_rate": 1e-3}
    trainer = make_trainer("ce", tiny(), "out", settings, peft_config=LoraConfig(target_modules="all-linear"))
    trainer.train()
    trainer.save_model("model")
    expected = torch.from_numpy(trainer.predict([{"text": text, "label": "food"} for text in TEXTS]).predictions)
    batch = trainer.processing_class(TEXTS, padding=True, return_tensors="pt")
    assert torch.allclose(NoisyModel.from_pretrained("model")(**batch).logits, expected, atol=1e-3)


def test_an_export_can_be_trained_again_for_any_task(tiny):
    first = make_trainer("ce", tiny(), "out", HEAD_ALONE)
    first.train()
    first.save_model("model")
    assert make_trainer("ce", "model", "out", HEAD_ALONE).model.config.num_hidden_layers == 3
    tagged = Dataset.from_list(make_task_rows("token")).remove_columns("gold")
    assert make_trainer("ce", "model", "out", train_dataset=tagged).model.config.num_hidden_layers == 2
    assert make_trainer("tapt", "model", "out").model.config.num_hidden_layers == 2
    assert np.allclose(Embedder("model").words([["the", "goal"]]), Embedder(tiny()).words([["the", "goal"]]))


def test_each_model_of_model_init_gets_a_fitted_head(tiny):
    def model_init():
        return AutoModelForSequenceClassification.from_pretrained(tiny(), num_labels=3)

    trainer = make_trainer("ce", None, "out", HEAD_ALONE, model_init=model_init, train_dataset=make_dataset(150))
    trainer.train()
    assert trainer.evaluate(make_dataset(60, seed=1))["eval_accuracy"] > 0.8


def test_frozen_layers_stay_and_word_embeddings_move_at_their_own_rate(tiny):
    settings = {"frozen_layers": 1, "embedding_learning_rate": 0.1, "max_steps": 1, "disable_dropout": True}
    trainer = make_trainer("ce", tiny(), "out", settings)
    before = weights_of(trainer.model.model)
    trainer.train()
    after, words = weights_of(trainer.model.model), "bert.embeddings.word_embeddings.weight"
    assert {name for name in changed(before, after) if "embeddings" in name or "layer.0" in name} == {words}
    # Adam's first step has the length of its rate.
    assert (after[words] - before[words]).abs().max() == pytest.approx(0.1, rel=0.01)
    with pytest.raises(InputError, match="frozen_layers is 9, but the model has 2"):
        make_trainer("ce", tiny(), "out", {"frozen_layers": 9})


def test_balancing_by_hand():
    targets = torch.eye(3)[[0, 0, 0, 1]]
    assert class_weights.balancing(targets).tolist() == pytest.approx([2 / 3, 2, 2 / 3])
    assert class_weights.balancing(targets, 0).tolist() == pytest.approx([1, 1, 1])


@pytest.mark.parametrize("method", ["ce", "relabel"])
def test_a_class_weight_multiplies_the_loss_of_its_rows(tiny, method):
    rows = [{"text": "rice", "label": "food"}, {"text": "goal", "label": "sport"}]
    extras = {"soft_targets": np.eye(2)} if method == "relabel" else {}

    def loss(**weights):
        settings = {"class_weights": json.dumps(weights), "max_steps": 1, "disable_dropout": True}
        return make_trainer(method, tiny(), "out", settings, train_dataset=rows, **extras).train().training_loss

    assert loss(food=3, sport=3) == pytest.approx(3 * loss(food=1), rel=1e-4)
    assert loss(food=3) + loss(SPORT=3) == pytest.approx(4 * loss(food=1), rel=1e-4)
    with pytest.raises(InputError, match="class_weights names 'tech'"):
        loss(tech=2)


def test_auto_weights_are_for_a_class_that_is_passed_over():
    labels = (torch.arange(2000) % 20 == 0).long()
    signal = torch.randn(2000, generator=torch.manual_seed(0)) + 1.5 * labels
    held_out, targets = torch.stack([torch.zeros(2000), 1.5 * signal - 4], 1), torch.eye(2)[labels]
    common, rare = class_weights.needed(held_out, targets)
    assert rare > 2 * common
    assert class_weights.needed(5 * targets, targets) is None


def test_a_class_whose_labels_say_nothing_of_the_texts_gets_less_weight_than_macro_f1_would_give():
    targets = torch.eye(2)[(torch.arange(2000) % 5 == 0).long()]
    held_out = torch.stack([torch.zeros(2000), torch.randn(2000, generator=torch.manual_seed(0)) / 2 - 1.4], 1)
    chosen, heavier = class_weights.needed(held_out, targets), class_weights.balancing(targets, 0.75)
    assert chosen[1] < heavier[1]
    assert macro_f1(held_out + chosen.log(), targets) < macro_f1(held_out + heavier.log(), targets)
