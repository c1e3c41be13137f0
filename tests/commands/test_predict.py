import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from support import make_rows, read_csv, write_csv
from transformers import pipeline

from hf_noisy import Run

TEXTS = [row["text"] for row in make_rows(24, seed=4)]


def test_every_row_comes_back_in_order_and_an_empty_one_has_no_label(first_run):
    frame = first_run.predict(["rice soup", "", "the goal", " ", None])
    assert list(frame["predicted_label"].notna()) == list(frame["confidence"].notna()) == [1, 0, 1, 0, 0]
    assert list(frame["confidence"].dropna()) == list(first_run.predict(["rice soup", "the goal"])["confidence"])
    assert first_run.predict([""])["predicted_label"].isna().tolist() == [True]
    given = pd.DataFrame({"text": [None, "chip", " ", "yam"], "n": [None, 1, 2, 3]}, index=list("wxyz"))
    labelled = first_run.predict(given, probabilities=True)["p_food"].notna()
    assert labelled.to_dict() == {"w": False, "x": True, "y": False, "z": True}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text\nyam\n\nchip\n\n"),
        ("a.txt", "yam\n\nchip\n"),
        ("a.jsonl", '{"text": "yam"}\n{"text": ""}\n\n{"text": "chip"}\n'),
    ],
)
def test_a_files_empty_rows_keep_their_place(cli, first_run, name, content):
    Path(name).write_text(content)
    assert "3 rows" in cli("predict", first_run.path, name, "--output", "out.json").out
    rows = json.loads(Path("out.json").read_text())
    assert [(row["text"], row["confidence"] is None) for row in rows] == [("yam", False), ("", True), ("chip", False)]


def test_it_says_which_texts_were_cut(first_run):
    # Eight chunks of 48 tokens. The first one holds 46 words, and the limit allows for a pair's 45 in the others.
    room = 46 + 7 * 45
    with pytest.warns(UserWarning, match=rf"1 row has more than the {room + 2} tokens .* \(row 2\)"):
        first_run.predict(["yam " * room, "", "yam " * (room + 1)])


def test_a_run_keeps_its_model_and_serves_many_threads_as_pipeline_would(first_run):
    run = Run.load(shutil.copytree(first_run.path, "run"))
    expected = pipeline("text-classification", str(run.model_path))(TEXTS)
    run.predict(["yam"])
    shutil.rmtree("run")
    with ThreadPoolExecutor(4) as threads:
        frame = pd.concat(threads.map(lambda text: run.predict([text]), TEXTS))
    assert list(frame["predicted_label"]) == [guess["label"] for guess in expected]
    assert list(frame["confidence"]) == pytest.approx([guess["score"] for guess in expected], abs=1e-5)


def test_a_model_on_the_hub_reads_texts_as_its_folder_does(cli, hub, train):
    rows = [{**row, "other": "yam stew"} for row in make_rows(30)]
    train("--text-pair-column", "other", "--max-length", 8, data=write_csv("pairs.csv", rows))
    cli("push", "run", "me/pairs")
    assert "pairs of texts" in cli("predict", "me/pairs", "pairs.csv", "--output", "out.csv", status=2).err
    cli("predict", "me/pairs", "pairs.csv", "--output", "there.csv", "--text-pair-column", "other")
    cli("predict", "run", "pairs.csv", "--output", "here.csv")
    assert read_csv("there.csv") == read_csv("here.csv")


def test_a_workbooks_empty_rows_keep_their_place(first_run):
    pd.DataFrame({"text": [None, "yam", None, "chip"]}).to_excel("new.xlsx", index=False)
    assert list(first_run.predict("new.xlsx")["confidence"].notna()) == [False, True, False, True]
