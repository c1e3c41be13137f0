import pytest
import torch
from transformers import AutoModelForSequenceClassification

from hf_noisy.modeling.freezing import layer_stack
from hf_noisy.modeling.mean_layer import DirectMean, add_mean_layer, pool_directly, remove_mean_layer
from hf_noisy.modeling.pair_layer import Comparison, add_pair_layer, can_add_pair_layer


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
def test_with_a_probe_that_tells_the_texts_apart_the_layer_gives_the_comparison(tiny, family):
    model = AutoModelForSequenceClassification.from_pretrained(tiny(family, inner=64)).requires_grad_(False)
    depth, width = model.config.num_hidden_layers, model.config.hidden_size
    assert can_add_pair_layer(model.config)
    torch.manual_seed(0)
    first, second = torch.randn(2, 200, 3, width)
    first[..., 0], second[..., 0] = 1, -1
    comparison = Comparison(first.mean(1), second.mean(1))
    drift = torch.randn(2, width).index_fill(1, torch.tensor(0), 0)
    add_mean_layer(model)
    remove_mean_layer(model)
    add_pair_layer(model, comparison, -10 * torch.eye(width)[0], drift)
    pool_directly(model)
    layer = layer_stack(model)[-1]
    assert model.config.num_hidden_layers == depth + 1 and not isinstance(layer, DirectMean)
    found, wanted = (
        layer(torch.cat([first + drift[0], second + drift[1]], 1))[:, 0],
        comparison(first.mean(1), second.mean(1)),
    )
    assert (found - wanted).square().mean() < 0.02 * wanted.var()


def test_a_line_through_the_features_tells_like_texts_from_unlike_ones():
    torch.manual_seed(0)
    first, other, slight = torch.randn(3, 400, 32)
    is_alike = torch.arange(400) % 2 == 0
    second = torch.where(is_alike[:, None], 0.9 * first + 0.4 * slight, other)
    features = Comparison(first[:200], second[:200])(first, second)
    features = torch.column_stack([features, torch.ones(400)])
    weights = torch.linalg.lstsq(features[:200], is_alike[:200, None] * 2.0 - 1, driver="gelsd", rcond=1e-4).solution
    assert ((features[200:] @ weights > 0).flatten() == is_alike[200:]).float().mean() > 0.85


def test_a_single_repeated_pair_gives_finite_features():
    same = torch.ones(5, 8)
    assert Comparison(same, same)(same, torch.zeros(5, 8)).isfinite().all()
