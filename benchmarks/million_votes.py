"""`write FOLDER` makes up a million votes, a line each, and `join FOLDER` does what an audit does after embedding.

`write_tags` and `join_tags` do the same for a million words, each of which 20 sources tag.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from hf_noisy.data.config import TableConfig
from hf_noisy.data.examples import Examples
from hf_noisy.data.loading import read_examples
from hf_noisy.data.writing import write_table
from hf_noisy.labels.record import Record
from hf_noisy.run.inputs import Inputs
from hf_noisy.run.sources import prepare_teacher, write_sources
from hf_noisy.tasks import TASKS

ROWS, EACH, PEOPLE, CLASSES = 200_000, 5, 5_000, 10
SENTENCES, WORDS, TAGGERS, TYPES = 40_000, 25, 20, 4


def write(folder: Path) -> None:
    rng = np.random.default_rng(0)
    gold, skill = rng.integers(CLASSES, size=ROWS), rng.uniform(0.2, 0.9, PEOPLE)
    words = rng.zipf(1.3, (ROWS, 12)) % 2000 + 2000 * gold[:, None] * (rng.random((ROWS, 12)) < 0.1)
    who = (rng.integers(PEOPLE, size=(ROWS, 1)) + rng.integers(1, PEOPLE // EACH, (ROWS, EACH)).cumsum(1)) % PEOPLE
    said = np.where(rng.random(who.shape) < skill[who], gold[:, None], rng.integers(CLASSES, size=who.shape))
    texts = (" ".join(f"w{word}" for word in own) for own in words.tolist())
    lines = (
        (row, text, f"person {person}", f"class {label}")
        for row, text in enumerate(texts)
        for person, label in zip(who[row].tolist(), said[row].tolist(), strict=True)
    )
    write_table(folder / "votes.csv", ["id", "text", "annotator", "label"], lines)
    vectors = 2 * np.eye(CLASSES, 384, dtype=np.float32)[gold] + rng.standard_normal((ROWS, 384), dtype=np.float32)
    np.save(folder / "vectors.npy", vectors.astype(np.float16))


def write_tags(folder: Path) -> None:
    """Each source misses spans, cuts them short, confuses their types and adds some, at rates of its own."""
    rng, shape = np.random.default_rng(0), (SENTENCES, WORDS)
    opens = (rng.random(shape) < 0.25) & (np.arange(WORDS) % 3 == 0) & (np.arange(WORDS) < WORDS - 1)
    goes_on, kinds = np.roll(opens & (rng.random(shape) < 0.5), 1, 1), rng.integers(TYPES, size=shape)
    gold = opens * (2 * kinds + 1) + goes_on * (2 * np.roll(kinds, 1, 1) + 2)
    names = np.array(["O", *(f"{prefix}-type{kind}" for kind in range(TYPES) for prefix in "BI")], object)
    said = []
    for rate in rng.uniform(0.05, 0.4, TAGGERS):
        slips = rng.random(shape) < np.where(gold > 0, rate / 4, rate / 40)
        said.append(
            np.where(slips, 2 * rng.integers(TYPES, size=shape) + 1, gold * (rng.random(shape) > rate)).astype(np.int8)
        )
    words = rng.zipf(1.2, shape) % 20_000 + 20_000 * gold
    with (folder / "votes.jsonl").open("w", encoding="utf-8") as file:
        for row, own in enumerate(words.tolist()):
            votes = {f"source {number}": names[tags[row]].tolist() for number, tags in enumerate(said)}
            file.write(json.dumps({"tokens": [f"w{word}" for word in own], "votes": votes}) + "\n")
    centres = 2 * np.eye(len(names), 384, dtype=np.float32)
    vectors = (centres[:, None] + rng.standard_normal((len(names), 5000, 384), dtype=np.float32)).astype(np.float16)
    np.save(folder / "vectors.npy", vectors[gold.ravel(), rng.integers(5000, size=gold.size)])


def join(folder: Path) -> None:
    config = TableConfig(source_column="annotator", id_column="id")
    teach(folder, read_examples(folder / "votes.csv", config=config))


def join_tags(folder: Path) -> None:
    teach(folder, read_examples(folder / "votes.jsonl", TASKS["token"].examples))


def teach(folder: Path, train: Examples) -> None:
    task: Any = TASKS[train.task]
    rows = task.teacher_texts(train), np.load(folder / "vectors.npy"), task.flatten(train, train.labels)
    teacher = prepare_teacher(task, train, None, *rows, 0)  # type: ignore[arg-type]
    write_sources(folder, Inputs(Record(train), None, None, False, False, [], []), teacher)


if __name__ == "__main__":
    {step.__name__: step for step in (write, join, write_tags, join_tags)}[sys.argv[1]](Path(sys.argv[2]))
