"""What a run chooses for its student, and what it finds out about it."""

import json
from pathlib import Path

import evaluate
import numpy as np
import pytest
import victim
from support import VOCABULARY, answered, changed, make_rows, make_task_rows, make_tokenizer, saved_weights, write_csv

import hf_noisy
from hf_noisy.errors import InputError
from hf_noisy.modeling.embedder import Embedder
from hf_noisy.modeling.head_layers import HeadLayers
from hf_noisy.run.data_config import DataConfig
from hf_noisy.run.planning import default_model
from hf_noisy.run.reading import read_inputs
from hf_noisy.run.runner import run_stage
from hf_noisy.run.student import course, head_start
from hf_noisy.run.student.class_scores import class_scores, find_faults


def plain(rows, label="label"):
    return [{key: row[key] for key in row.keys() & {"text", "tokens"}} | {"label": row[label]} for row in rows]


@pytest.fixture
def fit(tiny):
    def run(rows, folder="run", **options):
        return hf_noisy.fit(plain(rows), folder, **{"model": tiny(), "use_cpu": True, **options})

    return run


def test_the_teacher_and_the_head_share_one_pass(fit, monkeypatch):
    encode, passes = Embedder._encode_texts, []
    monkeypatch.setattr(Embedder, "_encode_texts", lambda self, rows: passes.append(len(rows)) or encode(self, rows))
    monkeypatch.delattr(HeadLayers, "read")
    metrics = fit(make_rows(90, noise=0.3)).metrics
    assert passes == [90]
    assert metrics["fitted_head"]["fine_tuned"] and metrics["settings"]["frozen_layers"] == 1


def test_a_head_that_leaves_nothing_to_learn_is_not_fine_tuned_unless_the_user_asks(fit):
    rows = [{"text": f"{word} {word} w{n}", "label": word} for n in range(40) for word in ("rice", "goal")]
    run = fit(rows, test=rows)
    assert not run.metrics["fitted_head"]["fine_tuned"] and not run.metrics["history"]
    assert run.metrics["test"]["accuracy"] == 1 and len(run.labels) == 80
    asked = fit(rows, "asked", max_steps=2, learning_rate=1e-6).metrics
    assert asked["history"][-1]["step"] == 2
    assert (asked["settings"]["learning_rate"], asked["settings"]["embedding_learning_rate"]) == (1e-6, None)


def test_the_head_alone_is_kept_if_fine_tuning_does_harm(fit):
    test = plain(make_rows(60, seed=1))
    metrics = fit(make_rows(150), validation=test, learning_rate=0.5, num_train_epochs=2).metrics
    scores = [log["eval_macro_f1"] for log in metrics["history"] if "eval_loss" in log]
    assert metrics["validation"]["macro_f1"] == scores[0] > scores[-1] + 0.2


@pytest.mark.parametrize("task", ["sequence", "multilabel", "token"])
def test_without_validation_a_fine_tuning_that_ruins_the_encoder_is_undone(fit, task, monkeypatch):
    def collapsing(trainer, *args):
        run_stage(trainer, *args)
        if trainer.state.global_step:
            trainer.model.model.get_input_embeddings().weight.data.zero_()

    monkeypatch.setattr(course, "run_stage", collapsing)
    monkeypatch.setattr(head_start, "_NOTHING_LEFT", 2)
    rows = make_task_rows(task, 150, noise=0.1)
    ruined = fit(rows, "ruined", task=task)
    assert not ruined.metrics["fitted_head"]["fine_tuned"]
    assert "made the model worse" in ruined.metrics["fitted_head"]["reason"]
    monkeypatch.setattr(head_start, "_NOTHING_LEFT", 0)
    head_alone = fit(rows, "head", task=task)
    assert not changed(saved_weights(head_alone.model_path), saved_weights(ruined.model_path))


@pytest.mark.parametrize(("answers", "kept"), [(0, 0.5), (30, 1.0)])
def test_without_answers_half_of_the_fine_tunings_change_is_kept(tiny, monkeypatch, answers, kept):
    def shifting(trainer, *args):
        run_stage(trainer, *args)
        bias.copy_(before + 2)

    def watch(plan, trainer, rows, **how):
        nonlocal bias, before
        found = head_start.fit_head(plan, trainer, rows)
        bias = trainer.model.model.classifier.bias.data
        before = bias.clone()
        return found

    bias = before = None
    monkeypatch.setattr(course, "fit_head", watch)
    monkeypatch.setattr(course, "run_stage", shifting)
    rows = make_rows(90, noise=0.3)
    marks = [{"is_correct": row["label"] == row["gold"] if n < answers else None} for n, row in enumerate(rows)]
    run = hf_noisy.fit(
        [row | mark for row, mark in zip(plain(rows), marks, strict=True)],
        "run",
        model=tiny(),
        use_cpu=True,
        is_correct_column="is_correct",
    )
    temperature = (run.metrics["calibration"] or {}).get("temperature", 1)
    trained = saved_weights(run.model_path)["classifier.bias"] * temperature
    assert (trained - before).tolist() == pytest.approx([2 * kept] * 3, abs=1e-5)


def test_the_plain_start_and_a_trained_checkpoint_get_no_fitted_head(fit):
    first = fit(make_rows(30), fit_head=False, max_steps=1)
    assert json.loads((first.model_path / "config.json").read_text())["num_hidden_layers"] == 2
    assert fit(make_rows(30), "again", model=first.model_path, max_steps=1).metrics["fitted_head"] is None


@pytest.mark.parametrize("task", ["sequence", "token", "multilabel"])
def test_unlabelled_texts_reach_the_student_and_count_as_steps(fit, task):
    Path("more.txt").write_text("\n".join(row["text"] for row in make_rows(70, seed=5)))
    options = {"task": task, "num_train_epochs": 1, "per_device_train_batch_size": 10, "tapt": False}
    run = fit(make_task_rows(task, 30), unlabeled="more.txt", **options)
    assert (run.metrics["method"], run.metrics["history"][-1]["step"], len(run.labels)) == ("relabel", 10, 30)


def test_the_estimate_is_not_flattered_by_the_answers_that_it_is_scored_on(fit):
    """The truth has nothing to do with the texts, so a model can be right only by remembering an answer."""
    rng = np.random.default_rng(0)
    rows = [
        {
            "text": " ".join(rng.choice(VOCABULARY[5:], 6)),
            "label": rng.choice(list("ab")),
            "gold": rng.choice(list("ab")),
        }
        for _ in range(160)
    ]
    estimate = fit(rows, reviewed=[answered(rows, range(120))], max_steps=1).metrics["estimates"]["accuracy"]
    assert estimate["rows"] == 120 and estimate["low"] < 0.5 < estimate["high"]


def test_a_test_file_is_scored_class_by_class(reviewed_run):
    by_class = reviewed_run.metrics["by_class"]["test"]
    assert by_class["commonest"]["accuracy"] == pytest.approx(30 / 89), "one of the 90 rows is a training row"
    recalls, rows = ([scores[name] for scores in by_class["classes"].values()] for name in ("recall", "rows"))
    assert np.average(recalls, weights=rows) == pytest.approx(reviewed_run.metrics["test"]["accuracy"])


def test_class_scores_and_faults_by_hand():
    rows = [{"text": f"w{n}", "label": "rare" if n < 10 else "usual"} for n in range(100)]
    examples = read_inputs(DataConfig(data=rows)).train
    scores = class_scores(examples, [0] * 6 + [1] * 92 + [0] * 2)
    assert scores["rare"] == {"precision": 0.75, "recall": 0.6, "rows": 10, "predicted": 8}
    assert find_faults(scores, one_per_row=True) == []
    never, guessing = find_faults(class_scores(examples, [1] * 100), one_per_row=True)
    assert "never predicts 'rare'" in never and "no better than guessing" in guessing
    assert len(find_faults(class_scores(examples, [0, 1] * 50), one_per_row=True)) == 1


METRIC = """
import datasets
import evaluate

class Misses(evaluate.Metric):
    def _info(self):
        features = datasets.Features({name: datasets.Value("int64") for name in ("predictions", "references")})
        return evaluate.MetricInfo(description="", citation="", features=features)

    def _compute(self, predictions, references):
        return {"rows": len(references), "misses": sum(a != b for a, b in zip(predictions, references))}
"""


def test_a_metric_of_evaluate_chooses_the_checkpoint_and_an_unknown_one_is_refused(fit, monkeypatch):
    monkeypatch.setattr(evaluate.config, "HF_EVALUATE_OFFLINE", True)
    Path("misses.py").write_text(METRIC)
    options = {"validation": plain(make_rows(30, seed=1)), "max_steps": 3}
    metrics = fit(make_rows(30), metric_for_best_model="misses.py", greater_is_better=False, **options).metrics
    fewest = min(log["eval_misses.py"] for log in metrics["history"] if "eval_loss" in log)
    assert metrics["validation"]["accuracy"] == pytest.approx(1 - fewest / 30)
    with pytest.raises(InputError, match="Did you mean 'macro_f1'"):
        fit(make_rows(30), "other", metric_for_best_model="macrof1", **options)
    assert not Path("other").exists()


@pytest.mark.parametrize(
    ("text", "task", "classes", "tapt", "expected"),
    [
        ("the team won a good match", "sequence", 2, False, default_model.ENGLISH),
        ("the team won a good match", "sequence", 30, False, default_model.ENGLISH_MANY_CLASSES),
        ("the team won a good match", "sequence", 2, True, default_model.ENGLISH_MASKED_LM),
        ("the team won a good match", "token", 2, False, default_model.ENGLISH_MASKED_LM),
        ("das Team hat ein gutes Spiel gewonnen", "sequence", 2, False, default_model.MULTILINGUAL),
        ("球队 赢 了", "sequence", 2, False, default_model.MULTILINGUAL),
        ("ẹgbẹ́ náà borí", "token", 2, False, "google-bert/bert-base-multilingual-cased"),
    ],
)
def test_the_default_model_suits_the_language_and_the_task(monkeypatch, text, task, classes, tapt, expected):
    monkeypatch.setattr("hf_noisy.modeling.loading.load_tokenizer", lambda name: make_tokenizer())
    rows = [{"text": f"{text} {n}", "label": f"c{n % classes}"} for n in range(90)]
    if task == "token":
        rows = [{"tokens": (words := row["text"].split()), "tags": ["B-X", *"O" * (len(words) - 1)]} for row in rows]
    assert (
        default_model.default_model(read_inputs(DataConfig(data=rows, task=task)).train, tapt=tapt).model == expected
    )


def test_the_flags_of_the_start(train):
    train("--class-weights", '{"food": 2}', "--frozen-layers", 1)
    assert hf_noisy.Run.load("run").metrics["fitted_head"]["class_weights"] == {"food": 2, "sport": 1, "tech": 1}
    assert "a fitted head" not in train("--no-fit-head", "--output-dir", "plain").out
    for wrong, message in (('{"fod": 2}', "names 'fod'"), ('{"food": -1}', "weight of 'food'"), ("even", "balanced")):
        assert message in train("--class-weights", wrong, "--output-dir", "refused", status=2).err
    assert "can be frozen" in train("--frozen-layers", 7, "--output-dir", "refused", status=2).err
    assert not Path("refused").exists()


def test_a_short_fine_tuning_resumes_to_the_same_weights(cli, tiny):
    # So few of the words that only their embeddings are trained.
    write_csv("data.csv", make_rows(40, noise=0.3), ["text", "label"])
    words = ["train", "data.csv", "--model", tiny(), "--save-steps", 4, "--output-dir"]
    cli(*words, "unbroken")
    assert victim.run([*words, "run"], at="hf_noisy.trainers.base.BaseTrainer.training_step", call=6)[0] < 0
    assert "going on from checkpoint-4" in cli(*words, "run", "--resume").out
    assert not changed(saved_weights("unbroken/model"), saved_weights("run/model"))
