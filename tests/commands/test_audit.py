import random
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import answered, make_rows, make_task_rows, read_csv, write_csv

import hf_noisy
from hf_noisy.maths import on_disk, similarity
from hf_noisy.modeling.embedder import Embedder
from hf_noisy.run import teaching
from hf_noisy.teacher import base
from hf_noisy.teacher.config import CONFIG
from hf_noisy.teacher.evidence import views


def next_command(out):
    (line,) = (line for line in out.splitlines() if "hf-noisy train" in line)
    return shlex.split(line.partition("hf-noisy")[2])


@pytest.mark.parametrize("task", ["sequence", "token", "multilabel"])
def test_an_audit_ranks_the_labels_without_a_model(task, tiny):
    rows = make_task_rows(task, 200, noise=0.2)
    run = hf_noisy.audit(rows, "audit", task=task, model=tiny())
    assert roc_auc_score([row["label"] != row["gold"] for row in rows], list(run.labels["p_wrong"])) > 0.85
    assert not Path("audit/model").exists() and Path("audit/report.html").exists()
    assert len(run.review(rows=10)) == 10 and len(run.export()) == 200


def test_the_path_from_an_audit_embeds_once_and_keeps_the_options(cli, tiny, rule_rows, monkeypatch):
    write_csv("news.csv", [{"words": row["text"], "kind": row["label"]} for row in rule_rows])
    write_csv("check.csv", answered(rule_rows, range(80)))
    flags = ["--text-column", "words", "--model", tiny(), "--max-length", "20", "--reviewed", "check.csv"]
    out = cli("audit", "news.csv", *flags, "--output-dir", "audit").out
    metrics = hf_noisy.Run.load("audit").metrics
    assert metrics["p_wrong_is_probability"] and metrics["estimates"]["wrong_labels"]["rows"] == 80
    cli("export", "audit", "--output", "best.csv")
    assert (
        sum(line["best_label"] == row["gold"] for line, row in zip(read_csv("best.csv"), rule_rows, strict=True)) > 285
    )
    for words in (["predict", "audit", "news.csv", "--output", "out.csv"], ["push", "audit", "me/news", "--dry-run"]):
        assert "Train one first" in cli(*words, status=2).err
    assert "holds an audit" in cli("train", "news.csv", "--output-dir", "audit", "--resume", status=2).err
    assert "already holds a run" in cli("audit", "news.csv", "--output-dir", "audit", status=2).err

    words = next_command(out)
    assert sorted(words) == sorted(["train", "news.csv", *flags[:-2], "--previous", "audit", "--output-dir", "run"])
    monkeypatch.setattr(Embedder, "_encode_texts", lambda *args: pytest.fail("The texts were embedded again."))
    cli(*words, "--max-steps", 1)


@pytest.mark.parametrize("task", ["sequence", "token", "multilabel"])
def test_a_file_that_is_taken_in_parts_and_kept_on_disk_gets_the_same_scores(task, tiny, monkeypatch):
    rows = make_task_rows(task, 120, noise=0.2)
    monkeypatch.setattr(CONFIG, "basis", 50)
    whole = hf_noisy.audit(rows, "whole", task=task, model=tiny())
    monkeypatch.setattr(on_disk, "LARGE", 1000)
    monkeypatch.setattr(teaching, "_PART", 50)
    for name, value in {"_CHUNK": 30, "_BLOCK": 8, "_KEPT_ROWS": 100}.items():
        monkeypatch.setattr(views, name, value)
    parts = hf_noisy.audit(rows, "parts", task=task, model=tiny())
    assert list(parts.labels["p_wrong"]) == pytest.approx(list(whole.labels["p_wrong"]), abs=1e-4)
    assert parts.metrics["findings"] == whole.metrics["findings"]
    stored = teaching.teacher_of(parts)
    assert isinstance(stored.vectors.base, np.memmap)
    assert stored.lesson.posterior == pytest.approx(teaching.teacher_of(whole).lesson.posterior, abs=1e-4)
    assert len(parts.review(rows=10)) == 10 and len(parts.score(rows[:5])) == 5


def test_too_many_rows_for_the_teacher_are_refused_before_any_is_embedded(tiny, monkeypatch):
    monkeypatch.setattr(base, "_MAX_PROBABILITIES", 89)
    monkeypatch.setattr(Embedder, "encode", lambda *args: pytest.fail("Texts were embedded."))
    with pytest.raises(hf_noisy.InputError, match="30 texts with 3 classes need 90"):
        hf_noisy.audit(make_rows(30), "audit", model=tiny())


def test_an_audit_that_was_stopped_is_done_again(cli, tiny, monkeypatch):
    def stop(*args, **kwargs):
        raise KeyboardInterrupt

    words = ("audit", write_csv("news.csv", make_rows(30)), "--model", tiny(), "--output-dir", "audit")
    with monkeypatch.context() as patch:
        patch.setattr("hf_noisy.run.storage.results.write_report", stop)
        cli(*words, status=130)
    cli(*words)
    assert len(hf_noisy.Run.load("audit").labels) == 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "seq2seq"}, "Use `hf-noisy train`"),
        ({"modle": "x"}, "Did you mean 'model'"),
        ({"seed": -1}, "seed is"),
    ],
)
def test_bad_options_leave_nothing(options, message):
    with pytest.raises(hf_noisy.InputError, match=message):
        hf_noisy.audit(make_rows(9), "audit", **options)
    assert not Path("audit").exists()


@pytest.mark.filterwarnings("ignore")
def test_findings(tiny):
    rows, long = make_rows(150), "the new coach here today very old team race big goal some good ball match"
    rows += [
        {"text": f" {rows[0]['text']}", "label": "tech"},
        {"text": rows[1]["text"], "label": rows[1]["label"]},
        {"text": long, "label": "sport"},
        {"text": f"{long.upper()} w1!", "label": "food"},
        {"text": " ".join(f"w{number}" for number in range(20, 24)), "label": "art"},
    ]
    test = [{"text": rows[5]["text"].title(), "label": "food"}, {"text": "goal w9", "label": "sport"}]
    found = hf_noisy.audit(pd.DataFrame(rows), "audit", model=tiny(), test=test).metrics["findings"]
    assert found["conflicting_copies"] == {"count": 1, "examples": [[0, 150]]}
    assert found["conflicting_near_copies"] == {"count": 1, "examples": [[152, 153]]}
    assert found["test_texts_in_training"] == {"count": 1, "examples": [[5]]}
    assert found["small_classes"]["rows"] == {"art": 1}


def test_overlap_by_hand():
    # " ab", "abc", "bc " and "c  " against " ab", "abd", "bd " and "d  ".
    assert similarity.overlap("ABC!", "abd") == 1 / 7


def test_near_copies_are_found_among_many_texts_in_any_script(monkeypatch):
    monkeypatch.setattr(similarity, "_CHUNK", 700)
    rng = random.Random(0)
    texts = ["".join(chr(0x4E00 + rng.randrange(500)) for _ in range(60)) for _ in range(2000)] + ["", "?"]
    texts += [text[:30] + "的" + text[31:] for text in texts[:100]]
    groups = np.arange(len(texts)) >= 2002
    assert sorted(similarity.near_pairs(texts, groups)) == [(row, row + 2002) for row in range(100)]
    assert not list(similarity.near_pairs(texts, groups * 0))


@pytest.mark.parametrize("shape", [(9, 5), (9, 1003), (0, 1003)])
@pytest.mark.parametrize("distinct", [1, 7, 10**6])
def test_the_greatest_values_are_those_of_a_sort_even_among_ties(shape, distinct):
    values = np.random.default_rng(0).integers(distinct, size=shape).astype(np.float32)
    values[:3, -2:] = 2 * distinct
    values[3:5, ::62] += distinct
    assert np.array_equal(similarity.greatest(values, 5), np.sort(values)[:, -5:])


@pytest.mark.parametrize("reference", [4000, 100])
def test_a_vector_far_from_every_cluster_is_the_first_outlier(reference, monkeypatch):
    monkeypatch.setattr(similarity, "_REFERENCE", reference)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(5, 32))[np.arange(400) % 5] + 0.3 * rng.normal(size=(400, 32))
    vectors[333] = rng.normal(size=32)
    found = similarity.outliers(vectors.astype(np.float16))
    assert found[0] == 333 and len(found) < 20
