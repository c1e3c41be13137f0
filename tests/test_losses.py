from math import log, sqrt

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hf_noisy import losses
from hf_noisy.losses import LOSSES, lowest_safe_beta

D = (0.5, 0.25, 0.25)
ENTROPY = 1.5 * log(2)
# The label is class 1, whose probability is a quarter, and β is a half.
BY_HAND = {
    "ce": log(4),
    "wce": 0.5 * log(4),
    "ls": 0.5 * log(4) + 0.5 * (log(2) + 2 * log(4)) / 3,
    "bsl_soft": 0.5 * log(4) + 0.5 * ENTROPY,
    "bsl_hard": 0.5 * log(4) + 0.5 * log(2),
    "gce": (1 - sqrt(0.25)) / 0.5,
    "sce": 0.5 * log(4) + 0.5 * 4 * 0.75,
    "er_gce": 0.5 * 1.0 + 0.5 * ENTROPY,
    "nce_rce": 0.5 * 2 / 5 + 0.5 * 4 * 0.75,
}
every_loss = pytest.mark.parametrize("name", LOSSES)


def random_batch(*shape):
    generator = torch.Generator().manual_seed(0)
    return 3 * torch.randn(*shape, 4, generator=generator), torch.randint(4, shape, generator=generator)


@every_loss
def test_value_worked_by_hand(name):
    value = getattr(losses, name)(torch.tensor([D]).log(), torch.tensor([1]), 0.5)
    assert value.tolist() == pytest.approx([BY_HAND[name]])


@pytest.mark.parametrize("name", sorted(LOSSES.keys() - {"nce_rce"}))
def test_full_trust_is_cross_entropy(name):
    logits, labels = random_batch(16)
    expected = torch.nn.functional.cross_entropy(logits.requires_grad_(), labels, reduction="none")
    value = LOSSES[name](logits, labels, 1.0)
    torch.testing.assert_close(value, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), logits) for loss in (value, expected)))


@every_loss
def test_each_position_has_its_own_beta_and_ignored_ones_are_zero(name):
    logits, labels = random_batch(2, 3)
    labels[1, 2], beta = -100, torch.linspace(0, 1, 6).view(2, 3)
    value = LOSSES[name](logits.requires_grad_(), labels, beta)
    one_by_one = [[LOSSES[name](logits[i, j], labels[i, j], beta[i, j].item()) for j in range(3)] for i in range(2)]
    torch.testing.assert_close(value, torch.stack([torch.stack(row) for row in one_by_one]))
    assert value[1, 2] == 0
    assert not torch.autograd.grad(value.sum(), logits)[0][1, 2].any()


@pytest.mark.parametrize("gap", [0.0, 1e-7, 1e-5, 1e-3, 0.05, 0.0722, 0.3])
def test_gce_and_its_gradient_to_beta_are_smooth_at_full_trust(gap):
    beta = torch.tensor([1 - gap], requires_grad=True)
    value = losses.gce(torch.tensor([D]).log(), torch.tensor([1]), beta)
    q = torch.tensor(max(1 - beta.item(), 1e-9), dtype=torch.float64, requires_grad=True)
    exact = -torch.expm1(q * log(0.25)) / q
    slope = torch.autograd.grad(exact, q)[0].item()
    assert value.item() == pytest.approx(exact.item(), rel=1e-5)
    assert torch.autograd.grad(value, beta)[0].item() == pytest.approx(-slope, rel=1e-4)


@every_loss
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_extreme_half_precision_logits_stay_finite(name, dtype):
    logits = torch.tensor([[300.0, -300, 0]] * 4, dtype=dtype, requires_grad=True)
    beta = torch.tensor([1.0, 1.0, 0.0, 0.7], requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        value = LOSSES[name](logits, torch.tensor([0, 1, 1, 2]), beta)
    gradients = torch.autograd.grad(value.sum(), [logits, beta], materialize_grads=True)
    assert value.dtype == torch.float32
    assert all(tensor.isfinite().all() for tensor in (value, *gradients))


@given(st.lists(st.floats(-20, 20), min_size=2, max_size=8), st.floats(0, 0.99))
def test_gce_summed_over_all_labels_is_within_the_papers_bounds(logits, beta):
    k = len(logits)
    total = losses.gce(torch.tensor(logits, dtype=torch.float64).expand(k, k), torch.arange(k), beta).sum()
    assert (k - k**beta) / (1 - beta) - 1e-6 <= total <= (k - 1) / (1 - beta) + 1e-6


def test_safe_beta_is_the_published_one():
    assert [lowest_safe_beta(k) for k in (2, 5, 50)] == [0.57, 0.63, 0.75]
