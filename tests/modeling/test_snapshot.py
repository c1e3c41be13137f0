import torch

from hf_noisy.modeling.snapshot import Snapshots


def test_snapshots_follow_weights_that_have_been_moved():
    network = torch.nn.Linear(2, 2)
    snapshots, start = Snapshots(network), network.weight.detach().clone()
    before = snapshots.take()
    # As Trainer does under a launcher. It copies the data, though the device is the same.
    network.to(torch.device("cpu", 0))
    network.weight.detach().add_(2)
    snapshots.move_to(before, 0.5)
    torch.testing.assert_close(network.weight.detach(), start + 1)
