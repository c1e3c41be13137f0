"""Every command, on labels from several sources."""

import json
import random
from pathlib import Path

import pytest
from support import CLASSES, WORDS, make_rows, make_task_rows, read_csv, write_csv

import hf_noisy
from hf_noisy.run.student import course

pytestmark = pytest.mark.filterwarnings("ignore:.*too few to learn")

HOSTILE = "=<b>guesser</b>"
SLIPS = {"careful one": 0.03, "hasty one": 0.3, HOSTILE: 2 / 3}
ROWS = make_rows(150)


def lines():
    rng = random.Random(0)

    def vote(gold, slip):
        return rng.choice([name for name in CLASSES if name != gold]) if rng.random() < slip else gold

    return [
        {"who": who, "text": row["text"], "label": vote(row["gold"], slip)}
        for who, slip in SLIPS.items()
        for row in ROWS
    ]


def right(labels):
    return sum(label == row["gold"] for label, row in zip(labels, ROWS, strict=True)) / len(ROWS)


@pytest.fixture(scope="module")
def audited(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("votes")
    classes = [{"class": name, "description": " ".join(words)} for name, words in WORDS.items()]
    files = write_csv(folder / "votes.csv", lines()), write_csv(folder / "classes.csv", classes)
    return hf_noisy.audit(files[0], folder / "run", model=tiny(), source_column="who", classes=files[1])


def test_inspect_shows_the_sources(cli):
    shown = cli("inspect", write_csv("votes.csv", lines()), "--source-column", "who").out
    assert all(words in shown for words in ("3 ('careful one'", "450, or 3.0 a row", "100.0% of the rows", "α is 0."))


def test_an_audit_names_the_guesser_and_exports_the_consensus(audited):
    sources = read_csv(audited.path / "sources.csv")
    assert [(line["votes"], line["finding"]) for line in sources] == [("150", ""), ("150", ""), ("150", "guesses")]
    assert float(sources[0]["accuracy"]) > 0.9 and not sources[2]["source"].startswith("=")
    report = (audited.path / "report.html").read_text("utf-8")
    assert "seem to guess:</b> <bdi>=&lt;b&gt;guesser" in report and HOSTILE not in report and "Krippendorff" in report
    exported = audited.export()
    assert right(exported["majority_vote"]) < 0.9 and right(exported["best_label"]) > 0.97


def test_a_reviewer_sees_the_votes_and_the_answers_apply(audited, tiny):
    sheet = audited.review(rows=60)
    assert all("careful one" in votes for votes in sheet["votes"])
    gold = [ROWS[row]["gold"] for row in sheet["row"]]
    sheet["is_correct"] = [
        "yes" if label == truth else "no" for label, truth in zip(sheet["label"], gold, strict=True)
    ]
    sheet["corrected_label"] = [
        truth if mark == "no" else "" for truth, mark in zip(gold, sheet["is_correct"], strict=True)
    ]
    again = hf_noisy.audit(lines(), "again", model=tiny(), source_column="who", reviewed=sheet)
    assert again.metrics["reviewed_rows"] == 60 and right(again.export()["best_label"]) > 0.97


def test_new_rows_are_scored(audited):
    scored = audited.score([{"text": "rice soup stew", "label": name} for name in ("food", "tech")])
    assert scored["p_wrong"][0] < 0.5 < scored["p_wrong"][1]


def test_training_learns_the_posterior_and_the_card_names_no_source(train):
    write_csv("test.csv", ROWS[:9], ["text", "label"])
    train("--source-column", "who", "--test", "test.csv", data=write_csv("votes.csv", lines()))
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert (metrics["method"], metrics["rows"], metrics["test"]["rows"]) == ("relabel", 150, 9)
    assert "votes of 3 sources" in Path("run/model/README.md").read_text("utf-8")
    assert not any(b"careful one" in file.read_bytes() for file in Path("run/model").iterdir())


def test_a_method_of_the_papers_gets_the_consensus(train, monkeypatch):
    taught, build = [], course.build_trainer
    monkeypatch.setattr(course, "build_trainer", lambda *given: taught.append(given[1].labels) or build(*given))
    train("--source-column", "who", "--method", "ce", data=write_csv("votes.csv", lines()))
    assert right([CLASSES[label] for label in taught[-1]]) > 0.97


def test_texts_and_keywords_are_enough(train, cli):
    Path("texts.txt").write_text("\n".join(row["text"] for row in ROWS))
    rules = [{"keyword": word, "class": name} for name, words in WORDS.items() for word in words[:2]]
    train("--rules", write_csv("rules.csv", [*rules, {"keyword": "the", "class": "food"}]), data="texts.txt")
    cli("export", "run", "--output", "best.csv")
    best = read_csv("best.csv")
    assert (
        right([line["majority_vote"] for line in best]) < 0.75 and right([line["best_label"] for line in best]) > 0.9
    )
    assert [line["source"] for line in read_csv("run/sources.csv") if line["finding"]] == ["the"]


def test_sets_of_classes(train):
    rows = [
        {"text": row["text"], "a": row["label"], "b": row["gold"], "c": row["gold"]}
        for row in make_task_rows("multilabel", 60, noise=0.4)
    ]
    truth = [row["b"] for row in rows]
    Path("votes.json").write_text(json.dumps(rows))
    train("--task", "multilabel", "--vote-columns", "a,b,c", data="votes.json")
    run = hf_noisy.Run.load("run")
    assert [sorted(names) for names in run.export()["best_label"]] == [sorted(names) for names in truth]
    accuracies = [float(line["accuracy"]) for line in read_csv("run/sources.csv")]
    assert accuracies[0] < 0.95 < accuracies[1]
