"""The default fine-tuning: two halves that testify, a pass over all rows, and the answers."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
import victim
from sklearn.metrics import cohen_kappa_score
from support import CLASSES, VOCABULARY, answered, changed, make_rows, make_task_rows, saved_weights, write_csv
from transformers import AutoConfig, pipeline

import hf_noisy
from hf_noisy.errors import InputError
from hf_noisy.maths.estimates import Verdicts, accuracy, extrapolated
from hf_noisy.modeling.snapshot import Snapshots
from hf_noisy.run.scale import scale_scores
from hf_noisy.run.student import course, head_start, side_stages
from hf_noisy.run.teaching import teacher_of

QUICK = {"use_cpu": True, "per_device_train_batch_size": 64}


def plain(rows):
    return [{name: value for name, value in row.items() if name != "gold"} for row in rows]


@pytest.fixture
def stages(monkeypatch):
    """By name, each side stage's rows and learning rate."""
    seen, run_stage = {}, side_stages.run_stage

    def watch(trainer, *args):
        seen[Path(trainer.args.output_dir).name] = set(trainer._phases()[0].tolist()), trainer.args.learning_rate
        run_stage(trainer, *args)

    monkeypatch.setattr(side_stages, "run_stage", watch)
    monkeypatch.setattr(head_start, "_NOTHING_LEFT", 2)
    return seen


def test_no_student_is_judged_on_a_row_or_an_answer_that_it_has_seen(tiny, stages):
    """The truth has nothing to do with the texts, so a model can be right only by remembering an answer."""
    rng = np.random.default_rng(0)
    texts, labels, truth = rng.choice(VOCABULARY[5:], (240, 6)), *rng.choice(list("ab"), (2, 240)).tolist()
    rows = [{"text": " ".join(w), "label": a, "gold": b} for w, a, b in zip(texts, labels, truth, strict=True)]
    run = hf_noisy.fit(plain(rows), "run", model=tiny(), reviewed=[answered(rows, range(160))], **QUICK)
    first, second, answers = (stages[name][0] for name in ("half-1", "half-2", "answers"))
    assert first | second == set(range(240)) and not first & second
    assert answers == set(range(160)) and stages["half-2-answers"][0] == answers & second
    assert "ended with 3 more epochs" in (run.model_path / "README.md").read_text()
    estimate = run.metrics["estimates"]["accuracy"]
    assert estimate["low"] < 0.5 < estimate["high"] and run.metrics["teacher"]["cross_fitted_accuracy"] < 0.6
    assert teacher_of(run).testimony.shape == (240, 2) and not list((run.path / "checkpoints").iterdir())


def test_training_does_not_end_on_a_sheet_of_only_wrong_rows(tiny, stages):
    rows = make_rows(120, noise=0.4)
    sheet = answered(rows, [n for n, row in enumerate(rows) if row["label"] != row["gold"]], drawn="")
    run = hf_noisy.fit(plain(rows), "run", model=tiny(), reviewed=[sheet], **QUICK)
    assert len(sheet) > 30 and not stages and not run.metrics["stages"]["answer_epochs"]


def test_a_rate_that_ruins_the_first_student_is_lowered(tiny, stages, monkeypatch):
    monkeypatch.setattr("hf_noisy.run.planning.defaults._WORD_RATE", 300)
    main_rates, run_stage = [], course.run_stage
    monkeypatch.setattr(
        course, "run_stage", lambda one, *rest: main_rates.append(one.args.learning_rate) or run_stage(one, *rest)
    )
    test = [{"text": row["text"], "label": row["gold"]} for row in make_rows(60, seed=1)]
    metrics = hf_noisy.fit(plain(make_rows(210, noise=0.1)), "run", model=tiny(), test=test, **QUICK).metrics
    assert stages["half-1-again"][1] == stages["half-2"][1] == stages["half-1"][1] / 4
    assert main_rates[0] == stages["half-2"][1] and metrics["test"]["accuracy"] > 0.8


def test_a_run_resumes_after_its_first_half_to_the_same_weights(cli, tiny):
    write_csv("data.csv", make_rows(210, noise=0.4), ["text", "label"])
    words = ["train", "data.csv", "--model", tiny(), "--per-device-train-batch-size", 64, "--output-dir"]
    unbroken = cli(*words, "unbroken").out
    assert victim.run([*words, "run"], at="hf_noisy.run.student.halves._train_half", call=2)[0] < 0
    said = cli(*words, "run", "--resume").out
    assert said.count("steps, expected") == unbroken.count("steps, expected") - 1
    assert not changed(saved_weights("unbroken/model"), saved_weights("run/model"))


def test_snapshots_by_hand():
    network = torch.nn.Sequential(torch.nn.Embedding.from_pretrained(torch.zeros(3, 1), freeze=False))
    network.get_input_embeddings = lambda: network[0]
    snapshots = Snapshots(network, torch.tensor([0, 2]))
    before = snapshots.take()
    network[0].weight.data += 4
    snapshots.move_to(before, 0.25)
    assert network[0].weight.flatten().tolist() == [3, 4, 3]


def test_the_estimate_adds_another_models_gain_and_its_doubt():
    verdicts = Verdicts(np.zeros(100, int), np.ones(100, int), np.full(100, -100))
    ours, before, after = ((np.arange(100) >= right).astype(int) for right in (70, 80, 90))
    alone, found = accuracy(ours, verdicts, 2), extrapolated(ours, before, after, verdicts, 2)
    assert found["estimate"] == pytest.approx(0.8)
    assert found["high"] - found["low"] >= alone["high"] - alone["low"] - 1e-9


def test_scale_scores_are_those_of_scikit_learn():
    guesses, labels = np.random.default_rng(0).integers(4, size=(2, 50))
    places = np.array([2, 0, 3, 1])
    expected = cohen_kappa_score(places[guesses], places[labels], weights="quadratic")
    assert scale_scores(guesses, labels, places)["weighted_kappa"] == pytest.approx(expected)
    assert scale_scores([0, 1], [2, 1], places)["mae"] == 0.5


def test_a_declared_scale_is_kept_and_scored(tiny):
    rows, options = plain(make_rows(30)), {"model": tiny(), "max_steps": 1}
    run = hf_noisy.fit(rows, "run", ordered="Tech, food,sport", test=plain(make_rows(9, seed=1)), **options)
    assert run.metrics["scale"] == ["tech", "food", "sport"] and teacher_of(run).places.tolist() == [1, 2, 0]
    assert all("weighted kappa" in (run.path / name).read_text() for name in ("model/README.md", "report.html"))
    for wrong, message in (("tech,fod,sport", "Did you mean 'food'"), (CLASSES[:2], "each of the classes once")):
        with pytest.raises(InputError, match=message):
            hf_noisy.fit(rows, "refused", ordered=wrong, **options)


def test_a_column_named_text_pair_is_read_and_new_pairs_are_scored(tiny):
    rows = [
        {"text": f"w{n % 7}", "text_pair": row["text"], "label": row["label"]} for n, row in enumerate(make_rows(90))
    ]
    run = hf_noisy.fit(rows[:75], "run", model=tiny(), max_steps=1)
    assert run.metrics["method"] == "relabel" and teacher_of(run).vectors.shape[:2] == (75, 3)
    scored = run.score([{**row, "label": None} for row in rows[75:]] + rows[:1])
    assert np.mean(scored["suggested_label"][:15] == [row["label"] for row in rows[75:]]) > 0.8


def make_pairs(count, seed):
    """Whether two texts are of one class, which neither tells alone."""
    rng, rows = np.random.default_rng(seed), make_rows(count, seed=seed)
    others = [rng.choice([one for one in rows if (one["gold"] == row["gold"]) == n % 2]) for n, row in enumerate(rows)]
    return [
        {"text": row["text"], "text_pair": other["text"], "label": "same" if n % 2 else "other"}
        for n, (row, other) in enumerate(zip(rows, others, strict=True))
    ]


def test_pairs_are_compared_by_a_stock_model_and_a_run_resumes_after_that_was_learned(cli, tiny):
    write_csv("pairs.csv", make_pairs(150, 0))
    words = ["train", "pairs.csv", "--model", tiny(inner=64), "--output-dir"]
    assert "will compare the vectors" in cli(*words, "unbroken").out
    assert "compare the means of the two texts" in Path("unbroken/model/README.md").read_text()
    test, classify = make_pairs(90, 1), pipeline("text-classification", "unbroken/model")
    guesses = classify([{"text": row["text"], "text_pair": row["text_pair"]} for row in test])
    assert np.mean([guess["label"] == row["label"] for guess, row in zip(guesses, test, strict=True)]) > 0.75

    assert victim.run([*words, "run"], at="hf_noisy.run.student.halves._train_half", call=4)[0] < 0
    assert not re.search("Pairs.*steps", cli(*words, "run", "--resume").out)
    assert not changed(saved_weights("unbroken/model"), saved_weights("run/model"))

    other = hf_noisy.fit(plain(make_rows(30)), "other", model="run/model", max_steps=1)
    assert AutoConfig.from_pretrained(other.model_path).last_layer_pools_mean is True


def test_answers_that_confirm_every_label_get_no_stage_and_a_dropped_row_gets_none(tiny, stages):
    rows = make_rows(90)
    run = hf_noisy.fit(plain(rows), "clean", model=tiny(), reviewed=[answered(rows, range(60))], **QUICK)
    assert not stages and not run.metrics["stages"]["answer_epochs"]
    rows = make_rows(120, noise=0.3)
    options = {
        "reviewed": [answered(rows, range(90))],
        "class_map": write_csv("map.csv", [{"old": "tech", "new": ""}]),
        **QUICK,
    }
    hf_noisy.fit(plain(rows), "mapped", model=tiny(), **options)
    assert stages["answers"][0] and not any(rows[row]["gold"] == "tech" for row in stages["answers"][0])


@pytest.mark.parametrize(("weights", "shifts"), [("none", 1), ("balanced", 0)])
def test_common_classes_are_discounted_once(tiny, stages, monkeypatch, weights, shifts):
    seen = []
    monkeypatch.setattr("hf_noisy.trainers.head_start.HeadStartTrainer.shift_logits", lambda _, by: seen.append(by))
    monkeypatch.setattr(course, "fine_tuning_failed", lambda *_: False)
    hf_noisy.fit(plain(make_rows(210, rule=True)), "run", model=tiny(), class_weights=weights, **QUICK)
    assert [by.argmin() for by in seen] == [0] * shifts, "the rule makes food the commonest class"


@pytest.mark.parametrize(("noise", "epochs"), [(0.25, 3), (0.75, 5)])
def test_a_taggers_last_stage_is_longer_where_most_answers_corrected_a_sentence(tiny, stages, noise, epochs):
    def shown(row, tags):
        pairs = zip(row["tokens"], row[tags], strict=True)
        return " ".join(word if tag == "O" else f"[{word}]({tag[2:]})" for word, tag in pairs)

    rows = make_task_rows("token", 80, noise=noise)
    lines = [
        {"text": " ".join(row["tokens"]), **{tags: shown(row, tags) for tags in ("label", "gold")}} for row in rows
    ]
    run = hf_noisy.fit(plain(rows), "run", model=tiny(), task="token", reviewed=[answered(lines, range(40))], **QUICK)
    assert run.metrics["stages"]["answer_epochs"] == epochs and stages["answers"][0] == set(range(40))
