"""Two processes without a folder or a cache in common, against one."""

import socket
from pathlib import Path

import pytest
import torch
from support import make_rows, saved_weights, write_csv
from victim import run_on_two_machines

from hf_noisy.modeling.rows import ROWS_AT_ONCE


def on_two_machines(*words, **how):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    return run_on_two_machines(words, port, **how)


@pytest.mark.parametrize(
    "command, output, result, work",
    [
        ("audit", "--output-dir", "labels.csv", "embedder.Embedder._encode_texts"),
        ("evaluate", "--output-dir", "labels.csv", "inference.Predictor.logits"),
        ("predict", "--output", "", "inference.Predictor.logits"),
    ],
)
def test_the_second_process_helps_and_the_result_is_the_same(cli, tiny, first_run, command, output, result, work):
    data = write_csv("data.csv", make_rows(ROWS_AT_ONCE + 200, noise=0.1, seed=3), ["text", "label"])
    data = Path(data).absolute()
    words = [data, "--model", tiny()] if command == "audit" else [first_run.model_path, data]
    statuses, said = on_two_machines(command, *words, output, "out.csv", at=f"hf_noisy.modeling.{work}", send=0)
    assert statuses == [0, 0] and "Reached" in said[1], said
    cli(command, *words, output, "out.csv")
    assert Path("machine0/out.csv", result).read_bytes() == Path("out.csv", result).read_bytes()
    assert not Path("machine1/out.csv").exists()


def test_training_goes_on_after_either_machine_is_killed_and_ends_as_if_none_was(tiny):
    data, validation = (Path(write_csv(f"{seed}.csv", make_rows(40, seed=seed))).absolute() for seed in range(2))
    words = ["train", data, "--validation", validation, "--model", tiny(), "--method", "ce", "--resume"]
    words += ["--max-steps", 8, "--save-steps", 2, "--tapt", "--metric-for-best-model", "loss", "--output-dir"]
    for victim, call in ((1, 12), (0, 4)):
        statuses, said = on_two_machines(
            *words, "run", victim=victim, at="hf_noisy.trainers.base.BaseTrainer.training_step", call=call
        )
        assert statuses[victim] == -9 and statuses[1 - victim] == 1, said
        assert "Error: Another process of this run has ended" in said[1 - victim], said
    statuses, said = on_two_machines(*words, "run")
    assert statuses == [0, 0] and "going on from checkpoint-4" in said[0], said
    assert not Path("machine1/run/model").exists()
    assert on_two_machines(*words, "unbroken")[0] == [0, 0]
    torch.testing.assert_close(*(saved_weights(f"machine0/{name}/model") for name in ("run", "unbroken")))


@pytest.mark.parametrize(
    ("victim", "at"), [(0, "teacher.base.Teacher.update"), (1, "modeling.embedder.Embedder.encode")]
)
def test_a_machine_that_loses_the_other_says_so_plainly(victim, at, tiny):
    data = Path(write_csv("data.csv", make_rows(ROWS_AT_ONCE + 200 if victim else 30), ["text", "label"])).absolute()
    words = ["audit", data, "--model", tiny(), "--output-dir", "audit"]
    statuses, said = on_two_machines(*words, victim=victim, at=f"hf_noisy.{at}")
    assert statuses[1 - victim] == 1 and "Error: Another process of this run has ended" in said[1 - victim], said
    assert "gloo" not in said[1 - victim] and "Traceback" not in said[1 - victim]


def test_the_other_machine_waits_for_a_teacher_that_takes_longer_than_the_timeout(tiny):
    data = Path(write_csv("data.csv", make_rows(30), ["text", "label"])).absolute()
    words = ["train", data, "--model", tiny(), "--max-steps", 2, "--ddp-timeout", 6, "--output-dir", "run"]
    statuses, said = on_two_machines(*words, victim=0, at="hf_noisy.teacher.base.Teacher.update", send=8.0)
    assert statuses == [0, 0] and "Reached" in said[0], said


def test_machines_with_different_rows_are_refused(tiny):
    for rank in range(2):
        Path(f"machine{rank}").mkdir()
        write_csv(f"machine{rank}/data.csv", make_rows(30, seed=rank))
    statuses, said = on_two_machines("train", "data.csv", "--model", tiny(), "--output-dir", "run")
    assert statuses == [2, 2] and "Process 1 differs from the main one in the training data" in said[0], said


def test_two_machines_train_the_halves_as_one_does(cli, tiny):
    """Under SGD, unlike Adam, rounding cannot turn a gradient of nothing into a step."""
    data = Path(write_csv("data.csv", make_rows(210, noise=0.4), ["text", "label"])).absolute()
    words = ["train", data, "--model", tiny(), "--optim", "sgd", "--output-dir", "run"]
    statuses, said = on_two_machines(*words, "--per-device-train-batch-size", 32)
    assert statuses == [0, 0] and "Half 2" in said[0], said
    cli(*words, "--per-device-train-batch-size", 64)
    shared, alone, base = map(saved_weights, ("machine0/run/model", "run/model", tiny()))
    name = "embeddings.position_embeddings.weight"
    start = base.get(name, base.get(f"bert.{name}"))
    moved, apart = ((alone[f"bert.{name}"] - other).norm() for other in (start, shared[f"bert.{name}"]))
    assert apart < moved / 20
