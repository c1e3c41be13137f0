"""Answers, in a `corrected_label` column or in sheets, reach every trainer."""

import pandas as pd
import pytest
from datasets import ClassLabel, Dataset
from support import CLASSES, answered, changed, make_rows, make_task_rows, make_trainer, weights_of, write_csv

from hf_noisy import InputError


def with_corrections(rows):
    return Dataset.from_list(
        [{**row, "corrected_label": None if row["label"] == row["gold"] else row["gold"]} for row in rows]
    )


@pytest.mark.parametrize(
    ("task", "method"),
    [("sequence", "co_teaching"), ("sequence", "ce"), ("token", "joint"), ("multilabel", "fixed"), ("seq2seq", "ce")],
)
def test_corrections_train_the_model_that_right_labels_would(model_for, task, method):
    rows, weights = make_task_rows(task, noise=0.4), []
    for dataset in (with_corrections(rows), Dataset.from_list([{**row, "label": row["gold"]} for row in rows])):
        trainer = make_trainer(method, model_for(task), "out", {"task": task}, train_dataset=dataset)
        trainer.train()
        weights.append(weights_of(trainer.model))
    assert not changed(*weights)


def test_the_iterative_mode_takes_a_correction_for_a_no(tiny):
    rows = make_task_rows("sequence", noise=0.4)
    trainer = make_trainer("iterative", tiny(), "out", train_dataset=with_corrections(rows))
    assert (trainer.marks == 0).tolist() == [row["label"] != row["gold"] for row in rows]


def test_a_label_that_was_replaced_is_no_longer_marked_wrong(tiny):
    rows = make_rows(24, noise=0.4)
    dataset = with_corrections(rows).add_column("is_correct", [row["label"] == row["gold"] for row in rows])
    assert not (make_trainer("joint", tiny(), "out", train_dataset=dataset).marks == 0).any()


def as_line(task, row):
    """A correction as a sheet has it."""
    if task == "token":
        words = zip(row["tokens"], row["gold"], strict=True)
        marked = (word if tag == "O" else f"[{word}]({tag[2:]})" for word, tag in words)
        return {"text": " ".join(row["tokens"]), "corrected_label": " ".join(marked)}
    return {"text": row["text"], "corrected_label": "; ".join(row["gold"]) if task == "multilabel" else row["gold"]}


@pytest.mark.parametrize(
    ("task", "method"),
    [("sequence", "label_smoothing"), ("token", "ce"), ("multilabel", "fixed"), ("seq2seq", "ce")],
)
def test_a_sheet_gives_the_right_labels_in_any_order(model_for, task, method):
    rows = make_task_rows(task, noise=0.4)
    sheet = pd.DataFrame([as_line(task, row) for row in reversed(rows) if row["label"] != row["gold"]])
    mended, right = (
        make_trainer(method, model_for(task), "out", {"task": task}, train_dataset=Dataset.from_list(own), **how)
        for own, how in ((rows, {"reviewed": sheet}), ([{**row, "label": row["gold"]} for row in rows], {}))
    )
    assert mended.labels.tolist() == right.labels.tolist()


@pytest.mark.parametrize("declared", [True, False])
def test_a_sheet_names_classes_as_the_rows_do(tiny, declared):
    names = ["tech", "food", "sport"]
    rows = Dataset.from_dict({"text": ["chip", "rice", "goal", "yam"], "label": [0, 1, 2, 0]})
    rows = rows.cast_column("label", ClassLabel(names=names)) if declared else rows
    sheet = [{"text": "yam", "corrected_label": "food" if declared else "1"}]
    assert make_trainer("ce", tiny(), "out", train_dataset=rows, reviewed=sheet).labels.tolist() == [0, 1, 2, 1]


@pytest.mark.parametrize(
    ("method", "labels", "marks"),
    [("ce", [-100, -100, 2, 0], [-100, -100, 1, 1]), ("iterative", [0, -100, 2, 0], [0, -100, 1, 1])],
)
def test_rejected_dropped_and_unlabelled_rows(tiny, method, labels, marks):
    rows = make_rows(12)
    rows[2]["label"] = None
    sheet = answered(rows, range(4))
    sheet[0]["is_correct"], sheet[1]["is_correct"], sheet[2]["is_correct"] = "no", "drop", ""
    sheets = [write_csv("one.csv", sheet[:2]), write_csv("two.csv", sheet[2:])]
    trainer = make_trainer(method, tiny(), "out", train_dataset=rows, reviewed=sheets)
    assert trainer.encoding.classes == CLASSES
    assert (trainer.labels[:4].tolist(), trainer.marks[:4].tolist()) == (labels, marks)


@pytest.mark.parametrize(
    ("change", "line", "message"),
    [
        (lambda rows: rows, {"text": "not a row", "is_correct": "yes"}, "from other data"),
        (lambda rows: rows, {"corrected_label": "sprot"}, "not one of the classes"),
        (lambda rows: rows.add_column("is_correct", [True] * 12), {}, "answers of its own in `is_correct`"),
        (lambda rows: rows.rename_column("text", "body"), {}, "finds rows by their text"),
    ],
)
def test_a_sheet_that_does_not_fit_is_refused(tiny, change, line, message):
    rows = make_rows(12)
    sheet = [{"text": rows[0]["text"], "is_correct": "no", **line}]
    with pytest.raises(InputError, match=message):
        make_trainer("ce", tiny(), "out", train_dataset=change(Dataset.from_list(rows)), reviewed=sheet)
