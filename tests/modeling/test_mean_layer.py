import pytest
import torch
from support import make_rows
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from hf_noisy.modeling import mean_layer
from hf_noisy.modeling.freezing import layer_stack
from hf_noisy.modeling.mean_layer import DirectMean, add_mean_layer, pool_directly

TEXTS = [row["text"] for row in make_rows(8)]


def with_layer(folder, **how):
    model = AutoModelForSequenceClassification.from_pretrained(folder, **how).requires_grad_(False)
    add_mean_layer(model)
    return model, AutoTokenizer.from_pretrained(folder)


def test_layer_norm_in_separate_float16_steps_does_not_overflow(tiny):
    model, tokenizer = with_layer(tiny())
    batch = tokenizer(TEXTS, padding=True, return_tensors="pt")
    exact = model.base_model(**batch)[0][:, 0]

    def in_steps(norm, args, _):
        centred = args[0].half() - args[0].half().mean(-1, keepdim=True)
        return (centred / centred.square().mean(-1, keepdim=True).sqrt()).float() * norm.weight + norm.bias

    for module in model.modules():
        if isinstance(module, torch.nn.LayerNorm):
            module.register_forward_hook(in_steps)
    assert torch.allclose(model.base_model(**batch)[0][:, 0], exact, atol=0.02)


@pytest.mark.parametrize(
    ("family", "attention", "gain"),
    [("bert", "sdpa", 16), ("bert", "eager", 512), ("roberta", "sdpa", 512), ("distilbert", "eager", 16)],
)
def test_pooling_directly_gives_the_same_logits_at_any_stored_gain(tiny, monkeypatch, family, attention, gain):
    monkeypatch.setattr(mean_layer, "GAIN", gain)
    model, tokenizer = with_layer(tiny(family), attn_implementation=attention)
    monkeypatch.undo()
    batches = [tokenizer(texts, padding=True, return_tensors="pt") for texts in (TEXTS, TEXTS[:1])]
    before = torch.cat([model(**batch).logits for batch in batches])
    pool_directly(model)
    assert isinstance(layer_stack(model)[-1], DirectMean)
    assert torch.allclose(torch.cat([model(**batch).logits for batch in batches]), before, atol=1e-5)


def test_a_layer_that_was_trained_further_stays(tiny):
    model, _ = with_layer(tiny())
    layer_stack(model)[-1].output.dense.bias[3] = 0.1
    pool_directly(model)
    assert not isinstance(layer_stack(model)[-1], DirectMean)
