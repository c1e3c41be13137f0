import signal
from pathlib import Path

import pytest
import victim
from filelock import FileLock
from support import answered, changed, make_rows, saved_weights, write_csv

from hf_noisy.cli import main

STEP = "hf_noisy.trainers.base.BaseTrainer.training_step"


@pytest.fixture(scope="module")
def command(tiny, tmp_path_factory):
    """Six steps of TAPT, then eight of iterative training, with a checkpoint of its start and at every second step."""
    folder, rows = tmp_path_factory.mktemp("inputs"), make_rows(24, noise=0.3)
    data, sheet = write_csv(folder / "data.csv", rows), write_csv(folder / "check.csv", answered(rows, range(8)))
    words = ["train", data, "--reviewed", sheet, "--validation", data, "--model", tiny(), "--method", "iterative"]
    words += ["--tapt-num-train-epochs", 2, "--num-train-epochs", 2, "--per-device-train-batch-size", 8]
    return [*map(str, words), "--save-steps", "2", "--use-cpu", "--output-dir", "run"]


@pytest.fixture(scope="module")
def unbroken(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_NOISY_CACHE", str(folder / "cache"))
        assert main([*command, "--output-dir", str(folder / "run")]) == 0
    return folder / "run"


def assert_resumes(cli, command, unbroken):
    out = cli(*command, "--resume").out
    assert not changed(saved_weights(unbroken / "model"), saved_weights("run/model"))
    assert Path("run/labels.csv").read_bytes() == (unbroken / "labels.csv").read_bytes()
    assert not list(Path("run").rglob(".partial*"))
    return out


@pytest.mark.parametrize(
    ("at", "call", "said"),
    [
        (STEP, 1, "masked LM on"),
        (STEP, 6, "TAPT:       going on from checkpoint-4"),
        ("hf_noisy.run.adaptation._move_to_cache", 1, "TAPT:       going on from checkpoint-6"),
        ("hf_noisy.run.student.course.build_trainer", 1, "reusing the encoder"),
        (STEP, 10, "Training:   going on from checkpoint-2"),
        ("transformers.Trainer._save_rng_state", 7, "Training:   going on from checkpoint-4"),
        ("hf_noisy.trainers.checkpoints.seal", 6, "Training:   going on from checkpoint-"),
        ("hf_noisy.trainers.base.write_card", 2, "Training:   going on from checkpoint-8"),
        ("hf_noisy.run.storage.results.write_report", 1, "Training:   going on from checkpoint-8"),
    ],
    ids=[
        "start",
        "in-tapt",
        "after-tapt",
        "between-stages",
        "mid-epoch",
        "in-checkpoint",
        "pruned",
        "in-export",
        "end",
    ],
)
def test_resuming_after_a_kill_gives_the_unbroken_run(cli, command, unbroken, at, call, said):
    assert victim.run(command, at=at, call=call)[0] == -signal.SIGKILL
    assert "unfinished run" in cli("review", "run", status=2).err
    assert said in assert_resumes(cli, command, unbroken)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_saves_a_checkpoint_and_says_how_to_go_on(cli, command, unbroken, number):
    status, output = victim.run(command, at=STEP, call=9, send=number)
    assert status == 128 + number
    assert output.endswith("To go on, repeat the command with --resume.\n")
    assert "going on from checkpoint-3" in assert_resumes(cli, command, unbroken)


@pytest.mark.parametrize("size", [30_000, 100_000], ids=["weights", "optimizer"])
def test_full_disk_gets_one_message_and_leaves_no_half_written_file(cli, command, unbroken, size):
    status, output = victim.run(command, max_file_size=size)
    assert status == 1
    assert "Free some disk space" in output
    assert "Traceback" not in output
    assert all(file.stat().st_size < size for file in Path("run").rglob("*"))
    assert_resumes(cli, command, unbroken)


def test_full_disk_at_the_export_gets_one_message_too(command):
    status, output = victim.run(
        [*command[:2], *command[6:8], "--save-strategy", "no", "--output-dir", "run"], max_file_size=30_000
    )
    assert (status, "Traceback" in output, Path("run/model").exists()) == (1, False, False)
    assert "disk" in output


@pytest.mark.parametrize(
    ("flags", "difference"),
    [
        (["--learning-rate", "0.1"], "learning_rate was 0.0001 and is now 0.1"),
        (["--seed", "1"], "seed was"),
        (["--method", "joint"], "method was 'iterative' and is now 'joint'"),
        (["--test", "other.csv"], "the test data changed"),
    ],
)
def test_resuming_with_other_settings_or_data_is_refused(cli, command, unbroken, flags, difference):
    write_csv("other.csv", make_rows(6))
    assert difference in cli(*command, "--output-dir", unbroken, "--resume", *flags, status=2).err


def test_two_runs_cannot_share_a_folder(command):
    with FileLock("run/.lock"):
        status, output = victim.run([*command, "--resume"])
    assert (status, "Another run is using run" in output) == (2, True)


def test_old_checkpoints_are_pruned(unbroken):
    assert len(list(unbroken.glob("checkpoints/checkpoint-*"))) == 2


def test_nan_loss_stops_the_command_with_the_likely_cause(train):
    assert (
        "learning_rate (1e+30) is too high" in train("--learning-rate", 1e30, "--num-train-epochs", 20, status=1).err
    )
    assert not Path("run/model").exists()
