"""Votes in every layout, rules, class descriptions, and the messages for files that lack a flag."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, write_csv

from hf_noisy.constants import IGNORE_INDEX
from hf_noisy.data.config import TableConfig
from hf_noisy.data.label_sets import LabelSets
from hf_noisy.data.loading import read_examples, read_held_out_examples
from hf_noisy.data.one_class import ClassifiedTexts
from hf_noisy.data.tagged import TaggedSentences
from hf_noisy.data.targets import TextsWithTargets
from hf_noisy.data.votes import reading, rules
from hf_noisy.data.votes.ballots import Votes
from hf_noisy.data.votes.summary import describe_votes, krippendorff_alpha
from hf_noisy.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*(only|few) .*rows?")

CASES = ROOT / "tests/fixtures/cases"
VOTES = {
    "bean soup": {"ann": "food", "bo": "food", "cy": "sport"},
    "a late goal": {"ann": "sport", "cy": "sport"},
    "yam for the team": {"bo": "food"},
}


def read(rows, kind=ClassifiedTexts, **flags):
    return read_examples(rows, kind, TableConfig(**flags))


def said(examples):
    return {text: dict(examples.votes.of_row(row, text, examples.classes)) for row, text in enumerate(examples.texts)}


def lines():
    return [{"who": who, "text": text, "label": vote} for text, own in VOTES.items() for who, vote in own.items()]


def in_cells(shape):
    return [{"text": text, "label": shape(votes)} for text, votes in VOTES.items()]


@pytest.mark.parametrize(
    ("rows", "flags"),
    [
        ([{"text": text, **votes} for text, votes in VOTES.items()], {"vote_columns": "ann, BO,cy"}),
        ([{"text": text, **votes} for text, votes in VOTES.items()], {"vote_columns": ["*"]}),
        (lines(), {"source_column": "who"}),
        (sorted(lines(), key=lambda line: line["who"]), {"source_column": "who"}),
        (in_cells(json.dumps), {}),
        (in_cells(repr), {"vote_columns": "label"}),
        (in_cells(lambda votes: json.dumps([{"worker_id": w, "answer": a} for w, a in votes.items()])), {}),
        ([{"text": text, "votes": json.dumps(votes), "gold": "food"} for text, votes in VOTES.items()], {}),
    ],
)
def test_every_layout_gives_the_same_votes(rows, flags):
    examples = read(write_csv("votes.csv", rows), **flags)
    assert said(examples) == VOTES
    assert [examples.label_name(row) for row in range(3)] == ["food", "sport", "food"]
    assert [cells[-1] for _, cells in examples.table.records()] == ["food", "sport", "food"]


def test_names_match_in_any_spelling():
    rows = [{"text": "a", "Rule 1": "x", "RULE-2": "y", "rule_3": "y"}]
    assert read(rows, vote_columns="rule_[1-2]").votes.sources == ["Rule 1", "RULE-2"]
    shouted = [*lines()[:-1], {**lines()[-1], "who": " BO"}]
    assert said(read(shouted, source_column="who")) == VOTES


def test_lines_join_by_id_and_an_id_has_one_text():
    rows = [{"id": i, "who": who, "text": "same", "label": x} for i, who, x in ("1ax", "2ay", "1bx", "2by")]
    assert read(rows, source_column="who", id_column="id").labels == [0, 1]
    assert said(read(rows, source_column="who")) == {"same": {"a": "x (0.5); y (0.5)", "b": "x (0.5); y (0.5)"}}
    rows[2]["text"] = "other"
    with pytest.raises(InputError, match="row 2: the id '1' has another text on row 0"):
        read(rows, source_column="who", id_column="id")


def test_lines_without_a_text_join_by_id_or_as_merged_cells():
    frame = pd.read_csv(CASES / "merged.csv")
    expected = said(read(frame.ffill(), source_column="annotator"))
    assert len(expected) == 12 and all(len(votes) == 3 for votes in expected.values())
    ids_merged = frame.assign(id=frame["id"].where(frame["text"].notna()))
    for rows in (CASES / "merged.csv", frame.sort_values("annotator"), frame.drop(columns="id"), ids_merged):
        assert said(read(rows, source_column="annotator")) == expected
    assert said(read(ids_merged, source_column="annotator", id_column="id")) == expected
    with pytest.raises(InputError, match=r"has no text, and its source has already voted.* --id-column"):
        read(frame.sort_values("annotator").drop(columns="id"), source_column="annotator")


def test_white_space_does_not_split_a_texts_votes():
    rows = lines()
    rows[1]["text"], rows[2]["text"] = "bean\xa0soup", "bean  soup\n"
    assert said(read(rows, source_column="who")) == VOTES


def test_na_is_no_vote_unless_it_may_be_a_class():
    with pytest.warns(UserWarning, match="'-', 'N/A', 'NA', 'NULL' are read as no vote"):
        examples = read(CASES / "na.csv", vote_columns="a,b,c")
    assert (examples.classes, len(examples.votes.rows)) == (["food", "sport"], 18)

    def classes(names, **flags):
        return read([{"text": name, "a": name, "b": name} for name in names], vote_columns="a,b", **flags).classes

    for names in (["APAC", "EU", "NA"], ["+", "-"]):
        with pytest.warns(UserWarning, match="is read as a class. If it means no vote, add --missing-label"):
            assert classes(names) == names
    assert classes(["N/A", "yes"], classes=[{"class": "N/A"}, {"class": "yes"}]) == ["N/A", "yes"]
    assert said(read([{"text": "a", "NA": 2, "x": "NA"}], count_columns="NA,x")) == {"a": {"counts": "NA (2)"}}


def test_a_line_of_totals_is_no_text():
    frame = pd.read_csv(CASES / "total_row.csv")
    mean = pd.DataFrame([{"text": "Average", "food": 1.5, "sport": 1.5}, {"text": "Sum", "food": 37.5, "sport": 37.5}])
    renamed = (frame.replace("Total", name) for name in ("", "Gesamt"))
    for rows in (CASES / "total_row.csv", frame[::-1], pd.concat([frame, mean]), *renamed):
        with pytest.warns(UserWarning, match="sums up the other rows"):
            assert len(read(rows, count_columns="food,sport")) == 12
    assert len(read(frame.replace(18, 2), count_columns="food,sport")) == 13
    few = [{"text": text, "x": x, "y": y} for text, x, y in (("a", 1, 0), ("b", 0, 1), ("c", 1, 1))]
    assert len(read(few, count_columns="x,y")) == 3


def test_counts_and_probabilities():
    rows = [{"text": "a", "n_food": 3, "n_sport": 1}, {"text": "b", "n_food": "", "n_sport": 2}, {"text": "c"}]
    examples = read(rows, count_columns="n_*")
    assert said(examples) == {"a": {"counts": "food (3); sport (1)"}, "b": {"counts": "sport (2)"}, "c": {}}
    assert examples.labels == [0, 1, IGNORE_INDEX]
    shares = [{"text": "a", "food": "0,25", "sport": "75%"}, {"text": "b", "food": 1, "sport": 0}]
    assert read(shares, count_columns="food,sport").votes.tally().tolist() == [[0.25, 0.75], [1, 0]]
    assert read([{"text": "a", "x": "1,200", "y": 400}], count_columns="x,y").votes.tally().tolist() == [[0.75, 0.25]]
    with pytest.raises(InputError, match="row 0: 'many' is not a count"):
        read([{"text": "a", "x": "many", "y": 1}], count_columns="x,y")


def test_probabilities_in_a_cell_are_one_source():
    examples = read(CASES / "soft_labels.csv")
    assert (examples.classes, examples.votes.sources) == (["0", "1"], ["label"])
    assert examples.votes.tally()[0] == pytest.approx([0.9, 0.1])
    named = read([{"text": "a", "label": {"x": 0.2, "y": 0.8}}, {"text": "b", "label": {"x": 1.0}}])
    assert (named.classes, named.labels) == (["x", "y"], [1, 0])


def test_a_list_of_votes_is_told_from_a_set_of_classes():
    crowd = read([{"text": "a", "label": ["x", "x", "y"]}, {"text": "b", "label": ["y"]}])
    assert said(crowd) == {"a": {"label": "x (2); y (1)"}, "b": {"label": "y"}}
    rows = [{"text": "a", "label": ["x", "y"]}, {"text": "b", "label": ["y", "z"]}]
    with pytest.raises(InputError, match="--vote-columns"):
        read(rows)
    assert said(read(rows, vote_columns="label"))["b"] == {"label 1": "y", "label 2": "z"}


def test_whole_numbers_in_a_mapping_draw_a_warning_if_they_may_be_counts():
    rows = [{"text": str(i), "label": {"x": i % 4, "y": 1}} for i in range(12)]
    with pytest.warns(UserWarning, match="add --count-columns 'label'"):
        read(rows)
    assert read(rows, count_columns="label").classes == ["x", "y"]


def test_a_turk_batch_has_a_vote_for_each_assignment_that_was_not_rejected():
    with pytest.warns(UserWarning, match="8 rows have an assignment that was rejected"):
        examples = read(CASES / "turk_batch.csv")
    assert (len(examples), len(examples.votes.rows), examples.votes.sources) == (8, 16, ["W0", "W1"])


def test_minus_one_abstains_among_rules_but_not_on_a_scale():
    snorkel = [{"text": str(i), "a": 0 if i % 2 else -1, "b": -1 if i % 2 else 1} for i in range(6)]
    with pytest.warns(UserWarning, match="-1 is read as no vote"):
        assert read(snorkel, vote_columns="a,b").classes == ["0", "1"]
    scale = [{"text": str(i), "a": i % 3 - 1, "b": i % 3 - 1} for i in range(6)]
    with pytest.warns(UserWarning, match="add --missing-label=-1"):
        assert read(scale, vote_columns="a,b").classes == ["-1", "0", "1"]
    assert read(scale, vote_columns="a,b", missing_label=-1).labels[:3] == [IGNORE_INDEX, 0, 1]


def test_a_file_that_looks_like_votes_names_its_flag():
    texts = [f"text number {i}" for i in range(12)]
    with pytest.raises(InputError, match="add --vote-columns 'gpt,llama'"):
        read([{"text": text, "gpt": "xy"[i % 2], "llama": "xy"[i % 3 % 2]} for i, text in enumerate(texts)])
    with pytest.raises(InputError, match="add --count-columns 'food,sport'"):
        read([{"text": text, "food": i / 12, "sport": 1 - i / 12} for i, text in enumerate(texts)])
    with pytest.warns(UserWarning, match="add --source-column 'annotator'"):
        read([{"text": text, "annotator": who, "label": "xy"[i % 2]} for who in "ab" for i, text in enumerate(texts)])
    with warnings.catch_warnings(action="error"):
        plain = [{"text": t, "label": "xy"[i % 2], "gold": "xy"[i % 2], "source": i % 3} for i, t in enumerate(texts)]
        assert read(plain).votes is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"vote_columns": "rule_*"}, r"no column matches 'rule_\*'"),
        ({"vote_columns": "text,label"}, "'text' holds the texts"),
        ({"source_column": "whom"}, "Did you mean 'who'"),
        ({"source_column": "who", "count_columns": "a,b"}, "different layouts"),
    ],
)
def test_bad_flags(flags, message):
    with pytest.raises(InputError, match=message):
        read(lines(), **flags)


def test_generated_text_refuses_votes_and_tags_refuse_counts():
    with pytest.raises(InputError, match=r"--source-column is for one class .* not for --task seq2seq"):
        read(lines(), TextsWithTargets, source_column="who")
    with pytest.raises(InputError, match=r"--count-columns is for one class .* not for --task token"):
        read(lines(), TaggedSentences, count_columns="who")


def test_too_many_rows_and_classes_are_refused(monkeypatch):
    monkeypatch.setattr(reading, "_MAX_SIZE", 10)
    with pytest.raises(InputError, match="3 rows, 3 sources and 2 classes need 14 numbers"):
        read(lines(), source_column="who")


def test_sets_of_classes_take_votes():
    rows = [{"text": "a", "p": "x; y", "q": "x", "r": "x"}, {"text": "b", "p": "(none)", "q": "", "r": "(none)"}]
    examples = read(rows, LabelSets, vote_columns="p,q,r")
    assert said(examples) == {"a": {"p": "x; y", "q": "x", "r": "x"}, "b": {"p": "(none)", "r": "(none)"}}
    assert examples.labels == [frozenset({0}), frozenset()]
    nested = read([{"text": "a", "labels": {"p": ["x", "y"], "q": []}}], LabelSets)
    assert said(nested) == {"a": {"p": "x; y", "q": "(none)"}}
    assert read([{"text": "a", "labels": {"x": 1.0, "y": 0.0}}], LabelSets).votes is None


def test_held_out_files_have_plain_labels_or_votes():
    wide = [{"text": text, **votes} for text, votes in VOTES.items()]
    train = read(wide, vote_columns="ann,bo,cy")
    assert read_held_out_examples([{"text": "a", "label": "sport"}], train, "test").labels == [1]
    assert read_held_out_examples(wide, train, "test").labels == [0, 1, 0]
    assert read_held_out_examples([{**row, "label": "sport"} for row in wide], train, "test").labels == [1, 1, 1]
    ruled = read(in_cells(lambda _: "food"), rules=[{"keyword": "goal", "class": "sport"}])
    assert read_held_out_examples([{"text": "goal", "label": "food"}], ruled, "test").labels == [0]


@pytest.mark.parametrize(
    ("keyword", "hit", "miss"),
    [
        ("art", "Modern ART.", "a party"),
        ("new york", "in New  York's parks", "new yorkshire"),
        ("c++", "I like C++!", "I like C"),
        ("straße", "STRASSE", "straßenbahn"),
        ("足球", "我爱足球赛", "足够的球"),
        ("ฟุตบอล", "ดูฟุตบอลกัน", "ดูหนัง"),
        ("iphone", "新しいiPhoneを買う", "iphones"),
        ("ọ̀rọ̀", "o\u0323\u0300ro\u0323\u0300 kan", "ọ̀rọ kan"),
    ],
)
def test_keywords_match_whole_words_in_any_case(keyword, hit, miss):
    examples = read([{"text": hit}, {"text": miss}], rules=[{"keyword": keyword, "class": "x"}])
    assert examples.labels == [0, IGNORE_INDEX]


def test_rules_add_to_other_votes_and_need_no_labels():
    Path("rules.csv").write_text(
        "My rules\n\nPattern;Keyword;Class;Source\n^A\\b;;sport;start\n;yam;food;\n;zz;music;\n"
    )
    with pytest.warns(UserWarning, match="these rules match no text: 'zz'"):
        examples = read(lines(), source_column="who", rules="rules.csv")
    assert examples.classes == ["food", "music", "sport"]
    assert said(examples)["a late goal"] == {"ann": "sport", "cy": "sport", "start": "sport"}
    Path("texts.txt").write_text("\n".join([*VOTES, "zz"]))
    assert read("texts.txt", rules="rules.csv").labels == [IGNORE_INDEX, 2, 0, 1]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("(oops,x", r"rules.csv, line 3: '\(oops' is not a valid regular expression"),
        ("(a|aa)+$,x", r"rules.csv, line 3: the pattern '\(a\|aa\)\+\$' took too long, and was stopped at .* row 0"),
        ("(a{9999}){9999},x", "line 3: .* repeats too often"),
        ("fine,", "line 3: a rule needs a class"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(rule, message, monkeypatch):
    monkeypatch.setattr(rules, "_SECONDS", 0.2)
    Path("rules.csv").write_text(f"pattern,class\na,y\n{rule}\n")
    with pytest.raises(InputError, match=message):
        read([{"text": "a" * 80 + "!"}], rules="rules.csv")


def test_class_descriptions():
    described = [{"class": "FOOD", "description": "Meals"}, {"class": "sport"}, {"class": "art", "description": "Oil"}]
    examples = read(lines(), source_column="who", classes=described)
    assert (examples.descriptions, examples.listed) == ({"food": "Meals", "art": "Oil"}, ["food", "sport", "art"])
    with pytest.raises(InputError, match="It needs 'class' and 'description'"):
        read(lines(), source_column="who", classes=[{"kind": "food", "about": "Meals"}])


def test_a_label_or_a_vote_outside_the_list_of_classes_is_refused():
    listed = [{"class": "food"}, {"class": "sprot"}]
    with pytest.raises(InputError, match=r"row 1: the label 'sport' is not among --classes.* Did you mean 'sprot'"):
        read([{"text": "rice", "label": "food"}, {"text": "goal", "label": "sport"}], classes=listed)
    outvoted = [{"text": "rice", "a": "food", "b": "food", "c": "sport"}]
    with pytest.raises(InputError, match="the label 'sport' is not among"):
        read(outvoted, vote_columns="a,b,c", classes=listed)


def test_votes_follow_their_classes_by_name():
    examples = read([{"text": "rice", "a": "food", "b": "sport"}], vote_columns="a,b")
    moved = examples.with_classes(["art", "sport", "food"])
    assert moved.votes.of_row(0, "", moved.classes) == [("a", "food"), ("b", "sport")]


def test_alpha_by_hand():
    # The rows xxy and yy can be paired: 5 votes, 2 x and 3 y. In xxy 4 ordered pairs differ, and count 1/2 each.
    # So α = 1 − (5 − 1) · 2 / (2 · 2 · 3).
    examples = read(lines(), source_column="who")
    assert krippendorff_alpha(examples.votes) == pytest.approx(1 / 3)
    assert "Krippendorff's α is 0.33" in describe_votes(examples)[-1]
    assert krippendorff_alpha(examples.votes.take([2])) is None
    # As sets, each class is a question of its own, with the same agreement.
    assert krippendorff_alpha(read(lines(), LabelSets, source_column="who").votes) == pytest.approx(1 / 3)


def test_votes_survive_storage_and_selection():
    examples = read(lines(), source_column="who")
    np.savez("votes.npz", **examples.votes.arrays())
    assert Votes.from_arrays(np.load("votes.npz")).fingerprint() == examples.votes.fingerprint()
    assert said(examples.select([2, 0])) == {text: VOTES[text] for text in ("yam for the team", "bean soup")}
    changed = [{**lines()[0], "who": "dee"}, *lines()[1:]]
    assert read(changed, source_column="who").fingerprint() != examples.fingerprint()
