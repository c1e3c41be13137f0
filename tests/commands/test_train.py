import json
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from datasets import ClassLabel, Dataset
from support import CLASSES, answered, changed, make_rows, python, read_csv, saved_weights, write_csv
from tokenizers import normalizers
from transformers import AutoTokenizer, BertConfig, T5Config, pipeline

import hf_noisy
from hf_noisy import Run
from hf_noisy.run import progress
from hf_noisy.run.planning import defaults
from hf_noisy.trainers.methods import METHODS


def test_run_has_its_files_and_the_model_gives_the_reported_accuracy(first_run, rule_rows):
    assert {"model", "labels.csv", "metrics.json", "report.html", "checkpoints"} <= {
        p.name for p in first_run.path.iterdir()
    }
    labels = read_csv(first_run.path / "labels.csv")
    assert list(labels[0])[:5] == ["row", "text", "label", "p_wrong", "suggested_label"]
    assert [(row["text"], row["label"]) for row in labels] == [(row["text"], row["label"]) for row in rule_rows]
    assert list(Run.load(first_run.path).labels["p_wrong"]) == [float(row["p_wrong"]) for row in labels]

    seen = {row["text"] for row in rule_rows}
    test = [row for row in make_rows(90, seed=1) if row["text"] not in seen]
    answers = pipeline("text-classification", str(first_run.model_path))([row["text"] for row in test])
    hits = sum(answer["label"] == row["label"] for answer, row in zip(answers, test, strict=True))
    assert first_run.metrics["test"]["accuracy"] == hits / len(test)
    assert first_run.metrics["test"]["seen_in_training"] == 1


def test_it_says_what_it_chose_and_what_to_type_next(train, cli):
    out = train("--max-length", 8, "--validation", "data.csv").out
    cut = sum(len(row["text"].split()) > 6 for row in read_csv("data.csv")) / 30
    for said in (
        "text in 'text', label in 'label'",
        "taken as noisy",
        "CPU",
        f"at most 43 tokens, which cuts 0.0% of the rows; {cut:.1%} of the rows are read in chunks of up to 8",
        "Method:     training on corrected labels (`relabel`): similar rows",
        "expected to take",
    ):
        assert said in out
    assert "a ranking, not a probability" in out
    cli(*shlex.split(out.splitlines()[-1].partition("hf-noisy")[2]))
    assert Path("check.xlsx").exists()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_runs_after_tapt_with_lora(train, method):
    rows = make_rows(30, noise=0.2)
    write_csv("data.csv", [*rows, {"text": "goal ball", "label": ""}], ["text", "label"])
    sheet = write_csv("check.csv", answered(rows, range(12)))
    result = train(
        "--method", method, "--reviewed", sheet, "--tapt", "--lora", "--max-steps", 2, "--validation", "data.csv"
    )
    run = Run.load("run")
    assert "1 row has no label (line 32)" in result.err
    assert (run.metrics["method"], run.metrics["lora"], run.metrics["reviewed_rows"]) == (method, True, 12)
    assert run.metrics["tapt"]["perplexity"]["after"] > 1
    assert run.labels[:12]["p_wrong"] == [float(row["label"] != row["gold"]) for row in rows[:12]]
    assert (run.labels[30]["p_wrong"], run.labels[30]["suggested_label"] in CLASSES) == (None, True)
    assert (run.model_path / "noise_matrix.csv").exists() == method.endswith("matrix")


def test_same_seed_same_result_from_any_source_and_gold_is_never_read(tiny):
    rows = make_rows(30, noise=0.3)
    sources = [write_csv("a.csv", rows), pd.DataFrame(rows).drop(columns="gold"), Dataset.from_list(rows), rows]
    runs = [
        hf_noisy.fit(data, f"run{n}", model=tiny(), method="joint", max_steps=3, seed=n // 3, use_cpu=True)
        for n, data in enumerate(sources)
    ]
    labels = [(run.path / "labels.csv").read_bytes() for run in runs]
    assert labels[0] == labels[1] == labels[2] != labels[3]
    assert not changed(saved_weights(runs[0].model_path), saved_weights(runs[1].model_path))


def test_checkpoints_own_class_order_is_kept(train, tiny):
    rows = Dataset.from_list(make_rows(30)).cast_column("label", ClassLabel(names=CLASSES[::-1]))
    earlier = hf_noisy.fit(rows, "earlier", model=tiny(), max_steps=1)
    train("--model", earlier.model_path, "--learning-rate", 0)
    assert list(json.loads(Path("run/model/config.json").read_text())["id2label"].values()) == CLASSES[::-1]
    assert not changed(saved_weights(earlier.model_path), saved_weights("run/model"))


def test_flags_in_either_spelling_overrule_a_config_file(train):
    Path("config.yaml").write_text("learning_rate: 2e-5\nmethod: fixed\nbeta-min: 0.9\nseed: 3\nsave_strategy: no\n")
    train("--config", "config.yaml", "--seed", 4, "--weight_decay=0.01", "--loss_type", "sce")
    expected = {"learning_rate": 2e-5, "beta_min": 0.9, "seed": 4, "weight_decay": 0.01, "loss_type": "sce"}
    assert expected.items() <= Run.load("run").metrics["settings"].items()


def test_beta_min_search_takes_the_best_and_still_scores_every_row(train):
    train("--beta-min", "auto", "--learning-rate", 3e-3)
    run = Run.load("run")
    tried = run.metrics["beta_min_search"]
    assert len(tried) == 3
    assert tried[str(run.metrics["settings"]["beta_min"])] == max(tried.values())
    assert None not in list(run.labels["p_wrong"]) and len(run.labels) == 30


def test_pairs_train_and_predict(train, cli):
    write_csv("pairs.csv", [{"a": "the", "b": row["text"], "label": row["label"]} for row in make_rows(90)])
    train(
        "--text-column",
        "a",
        "--text-pair-column",
        "b",
        "--learning-rate",
        3e-3,
        "--num-train-epochs",
        15,
        data="pairs.csv",
    )
    cli("predict", "run", "pairs.csv", "--output", "out.csv")
    assert sum(row["label"] == row["predicted_label"] for row in read_csv("out.csv")) > 80


def test_tokenizer_that_mangles_the_texts_draws_warnings(train, tiny):
    folder = shutil.copytree(tiny(), "uncased")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.backend_tokenizer.normalizer = normalizers.BertNormalizer(strip_accents=True)
    tokenizer.save_pretrained(folder)
    write_csv("marked.csv", [{**row, "text": f"yàm ọmọ {row['text']}"} for row in make_rows(12)])
    assert "Warning" not in train("--output-dir", "plain").err
    warnings = train("--model", folder, data="marked.csv").err
    assert "tokens are unknown" in warnings
    assert "strips accents and tone marks" in warnings


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--label-column", "lable"], "no column 'lable'; it has 'text', 'label'. Did you mean 'label'?"),
        (["--test", "missing.csv"], "missing.csv does not exist"),
        (["--test", "unseen.csv"], "unseen.csv, line 2: the class 'art' is not in the training file"),
        (["--method", "best"], "invalid choice: 'best'"),
        (["--method", "relabel"], "Add --reviewed SHEET"),
        (["--lerning-rate", "1"], "Did you mean '--learning-rate'?"),
        (["--learning-rate", "fast"], "--learning-rate needs a number, not 'fast'"),
        (["--beta-min", "7"], "beta_min is 7"),
        (["--max-length", "999"], "at most 48 tokens"),
        (["--trusted-validation"], "there is no --validation"),
        (["--fsdp", "full_shard"], "FSDP is not supported"),
        (["--output-dir", "data.csv"], "data.csv is a file"),
        (["--output-dir", "data.csv/run"], "Cannot write to"),
        (["--config", "unseen.csv"], "one option on each line"),
        (["--test", "data.csv", "--unlabeled", "data.csv"], "must never be trained on"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(train, flags, message):
    Path("unseen.csv").write_text("text,label\npaint,art\n")
    (line,) = train(*flags, status=2).err.splitlines()
    assert message in line
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "unseen.csv"]


def test_nothing_is_overwritten(train, first_run):
    assert "already holds a run" in train("--output-dir", first_run.path, status=2).err
    Path("run").mkdir()
    Path("run/labels.csv").write_text("mine")
    assert "would overwrite" in train(status=2).err
    assert Path("run/labels.csv").read_text() == "mine"


@pytest.mark.parametrize(
    "words", [["--help"], ["train", "--help"], ["inspect", "a.csv"], ["train", "no.csv", "--output-dir", "run"]]
)
def test_help_inspect_and_early_errors_import_no_torch(words):
    write_csv("a.csv", make_rows(3))
    result = python("-X", "importtime", "-m", "hf_noisy", *words)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == (2 if "no.csv" in words else 0)
    assert "hf_noisy.cli" in imported
    assert not imported & {"torch", "transformers", "datasets", "sklearn"}
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("gpu", "capable", "expected"),
    [
        (False, False, {"bf16": False}),
        (False, True, {"bf16": True}),
        (True, False, {"fp16": True}),
        (True, True, {"bf16": True}),
    ],
)
def test_precision_follows_the_hardware(monkeypatch, gpu, capable, expected):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: gpu)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: capable)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": capable}, raising=False)
    assert defaults.hardware_defaults({}, BertConfig()) == {"use_cpu": not gpu, **expected}
    for trained_in_bf16 in (T5Config(), BertConfig(dtype="bfloat16")):
        assert not defaults.hardware_defaults({}, trained_in_bf16).get("fp16")


def test_expected_time_is_corrected_when_steps_get_slower(monkeypatch, capsys):
    bar = progress.ShowProgress("Training", bar=False)
    for step, now in enumerate([0, 1, 2, 3, 4, 5, 12], 1):
        monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda now=now: now))
        bar.on_step_end(None, SimpleNamespace(global_step=step, max_steps=47), None)
    first, second = capsys.readouterr().out.splitlines()
    assert first.endswith("47 steps, expected to take about 42 s")
    assert second.endswith("about 80 s to go")
