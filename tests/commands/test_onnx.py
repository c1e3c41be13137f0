from pathlib import Path

import numpy as np
import pytest
import torch
from support import ROOT, make_rows
from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer

import hf_noisy

onnxruntime = pytest.importorskip("onnxruntime", reason="needs the extra `onnx`")
TEXTS = [row["text"] for row in make_rows(40, seed=5)]


def test_int8_needs_only_its_folder_and_predicts_as_the_run_does(cli, first_run):
    result = cli("onnx", first_run.path, "--output-dir", "served", "--int8")
    assert "against torch on 300 training rows" in result.out and not result.err
    assert {file.name for file in Path("served").iterdir()} == {
        *("model.onnx", "config.json", "tokenizer.json", "tokenizer_config.json")
    }
    graph = Path("served/model.onnx").read_bytes()
    assert b"MatMulInteger" in graph and b"site-packages" not in graph and bytes(ROOT) not in graph
    texts = [*TEXTS, "yam " * 100]
    batch = AutoTokenizer.from_pretrained("served")(texts, padding=True, truncation=True, return_tensors="np")
    [logits] = onnxruntime.InferenceSession("served/model.onnx").run(["logits"], dict(batch))
    names = AutoConfig.from_pretrained("served").id2label
    assert "the export reads a text's first 48 tokens" in result.out
    expected = first_run.predict(texts)["predicted_label"]
    assert np.mean(expected == [names[index] for index in logits.argmax(1)]) > 0.95
    assert "never overwritten" in cli("onnx", first_run.path, "--output-dir", "served", status=2).err


def test_a_tagger_of_another_maker_passes_and_an_export_that_differs_leaves_nothing(tiny, monkeypatch):
    from hf_noisy.modeling import onnx_export

    tagger = tiny("distilbert", auto_class=AutoModelForTokenClassification)
    graph = hf_noisy.onnx(tagger, "served", data=TEXTS)

    def export_another(predictor, folder, **how):
        (folder / graph.name).write_bytes(graph.read_bytes())
        with torch.no_grad():
            predictor.model.classifier.bias[0] += 0.05

    monkeypatch.setattr(onnx_export, "export", export_another)
    with pytest.raises(hf_noisy.RunError, match="differs too much from torch on 500 sample messages"):
        hf_noisy.onnx(tagger, "other")
    assert [path.name for path in Path().iterdir()] == ["served"]


def test_a_generator_is_refused(cli, model_for):
    assert "generates text" in cli("onnx", model_for("seq2seq"), "--output-dir", "served", status=2).err
