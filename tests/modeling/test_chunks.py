"""Texts that are longer than a model reads at once."""

import json

import numpy as np
import pytest
import torch
from datasets import Dataset
from support import CLASSES, WORDS, make_rows, make_task_rows, make_tokenizer, make_trainer
from transformers import pipeline

import hf_noisy
from hf_noisy import InputError
from hf_noisy.modeling.chunks import Chunker
from hf_noisy.modeling.embedder import Embedder
from hf_noisy.run.runner import predictor_of
from hf_noisy.run.teaching import embedder_of


def words(start, stop):
    return " ".join(f"w{number}" for number in range(start, stop))


@pytest.mark.parametrize(
    "family, texts, expected",
    [
        ("bert", ["w0 w1"], ["[CLS] w0 w1 [SEP]"]),
        ("bert", [words(0, 7)], ["[CLS] w0 w1 w2 w3 [SEP]", "[CLS] w4 w5 w6 [SEP]"]),
        ("bert", [words(0, 50)], [f"[CLS] {words(0, 6)} [SEP]", f"[CLS] {words(6, 11)} [SEP]"]),
        ("gpt2", [words(0, 10)], [words(0, 5), words(5, 10)]),
        ("bert", [words(0, 6), "yam"], ["[CLS] w0 w1 w2 [SEP] yam [SEP]", "[CLS] w3 w4 w5 [SEP] yam [SEP]"]),
        ("bert", ["yam", words(0, 6)], ["[CLS] yam [SEP] w0 w1 w2 [SEP]", "[CLS] yam [SEP] w3 w4 w5 [SEP]"]),
        ("bert", [words(0, 4), words(4, 8)], ["[CLS] w0 w1 [SEP] w4 w5 [SEP]", "[CLS] w2 w3 [SEP] w6 w7 [SEP]"]),
    ],
)
def test_chunks_by_hand(family, texts, expected):
    tokenizer = make_tokenizer(family)
    chunks = Chunker(tokenizer, 8, 2)(*([text] for text in texts)).inputs
    assert [tokenizer.decode(chunk["input_ids"]) for chunk in chunks] == expected


def test_no_chunk_is_too_long_and_no_token_within_the_limit_is_lost():
    chunker = Chunker(make_tokenizer(), 10, 3)
    for first, second in np.ndindex(22, 22):
        chunks = chunker([words(0, first)], [words(30, 30 + second)]).inputs
        assert len(chunks) <= 3 and all(len(chunk["input_ids"]) <= 10 for chunk in chunks)
        read = {token for chunk in chunks for token in chunk["input_ids"]} - {2, 3}
        assert len(read) == min(first + second, chunker.most_tokens - 3)


def test_a_long_texts_vector_is_the_mean_of_its_chunks_and_the_cache_tells_the_limits_apart(tiny):
    parts = Embedder(tiny(), max_length=8)([words(0, 6), words(6, 12)])
    assert np.allclose(Embedder(tiny(), max_length=8, max_chunks=1)([words(0, 12)]), parts[0], atol=1e-5)
    assert np.allclose(Embedder(tiny(), max_length=8)([words(0, 12)]), parts.mean(0), atol=1e-5)


@pytest.mark.parametrize("task, method", [("sequence", "joint"), ("sequence", "co_teaching"), ("multilabel", "ce")])
def test_a_trainer_evaluates_as_its_predictor_reads(tiny, task, method):
    rows = Dataset.from_list(make_task_rows(task, 12)).remove_columns("gold")
    settings = {"max_length": 6, "max_chunks": 4, "max_steps": 2}
    trainer = make_trainer(method, tiny(), "out", settings, train_dataset=rows)
    trainer.train()
    logits, texts = trainer.predict(rows).predictions, list(rows["text"])
    assert np.allclose(logits, predictor_of(trainer).logits([texts]), atol=1e-5)
    trainer.args.max_chunks = 1
    assert not np.allclose(logits, predictor_of(trainer).logits([texts]), atol=1e-3)


def test_the_head_reads_of_a_long_text_what_the_embedder_pooled(tiny):
    rows = Dataset.from_list(make_rows(30)).remove_columns("gold")
    settings = {"max_length": 5, "max_chunks": 4, "fit_head": True}
    trainer = make_trainer("ce", tiny(), "out", settings, train_dataset=rows)
    pooled = Embedder(tiny(), max_length=5, max_chunks=4).pooled(rows["text"])
    own, replaced = trainer.fit_head().features, trainer.fit_head(pooled).features
    assert (own - replaced).norm() < 0.1 * own.norm()


def test_each_epoch_trains_on_the_next_chunk_of_a_row(tiny):
    rows = Dataset.from_list([{"text": words(12 * row, 12 * row + 12), "label": row % 2} for row in range(5)])
    settings = {"max_length": 6, "max_chunks": 4, "num_train_epochs": 3, "max_steps": -1}
    trainer, seen = make_trainer("ce", tiny(), "out", settings, train_dataset=rows), []
    trainer.model.register_forward_pre_hook(lambda _, args, inputs: seen.append(inputs["input_ids"]), with_kwargs=True)
    trainer.train()
    starts = torch.cat(seen)[:, 1] - trainer.processing_class.convert_tokens_to_ids("w0")
    assert sorted(starts.tolist()) == list(range(0, 60, 4)) and (starts[:5] % 12).any()


def test_chunks_are_refused_for_tags(tiny):
    rows = Dataset.from_list(make_task_rows("token", 6)).remove_columns("gold")
    with pytest.raises(InputError, match="max_chunks is for classes and sets"):
        make_trainer("ce", tiny(), "out", {"max_chunks": 2}, train_dataset=rows)


def test_a_run_learns_what_comes_after_the_first_chunk_and_an_earlier_run_keeps_to_that_chunk(tiny):
    rows = [{"text": f"{words(0, 14)} {row['text']}", "label": row["label"]} for row in make_rows(90)]
    run = hf_noisy.fit(rows, "run", model=tiny(), max_length=16, max_steps=2)
    texts = [f"{words(0, 14)} {' '.join(WORDS[name])}" for name in CLASSES]
    assert list(run.predict(texts)["predicted_label"]) == CLASSES and run.metrics["cut_rows"] == 0
    stock = pipeline("text-classification", str(run.model_path))(texts, truncation=True, max_length=16)
    assert len({guess["label"] for guess in stock}) == 1
    assert "read only the first 16 tokens" in (run.model_path / "README.md").read_text()
    assert not np.allclose(*embedder_of(run)(texts[:2]), atol=1e-5)

    for file, part in ((run.path / "metrics.json", "embedder"), (run.model_path / "hf_noisy.json", "settings")):
        stored = json.loads(file.read_text())
        del stored[part]["max_chunks"]
        file.write_text(json.dumps(stored))
    earlier = hf_noisy.Run.load("run")
    assert np.allclose(*embedder_of(earlier)(texts[:2]), atol=1e-5)
    with pytest.warns(UserWarning, match="more than the 16 tokens"):
        assert list(earlier.predict(texts)["confidence"]) == pytest.approx([stock[0]["score"]] * 3, abs=1e-5)
