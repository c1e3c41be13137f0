"""What labelling tools mark as void, unfinished or true, and how they count and name things."""

import json

import pandas as pd
import pytest
from reading_support import case, edited, labelled, read, saved, shown, task_of

from hf_noisy import InputError
from hf_noisy.data.columns import Columns
from hf_noisy.data.layouts.giving_back import Added, own_records, with_added
from hf_noisy.data.loading import find_texts, read_held_out_examples
from hf_noisy.data.tagged import TaggedSentences

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TURNS = ["food", "sport"] * 12
FOOD, SPORT = [{"choices": ["food"]}], [{"choices": ["sport"]}]
BOTH = "[Anna](PER) flew to [Oslo](LOC)"
ANNA, OSLO = {"start": 0, "end": 4, "label": "PER"}, {"start": 13, "end": 17, "label": "LOC"}


def column(examples, name):
    return [cell for _, cell in examples.table.cells(name)]


def marked(task, **marks):
    task["annotations"][-1].update(marks)
    return task


# Label Studio


def test_ground_truth_is_an_answer_and_a_test_files_label():
    train, truth = read(case("ls_ground_truth.json")), [*TURNS[1:], "food"]
    assert (shown("ls_ground_truth.json"), column(train, train.table.layout.corrections)) == (TURNS, truth)
    test = read_held_out_examples("ls_ground_truth.json", train, "test")
    assert [test.label_name(row) for row in range(24)] == truth
    sets = read([marked(task_of("a", FOOD, []), ground_truth=True), task_of("b", SPORT)], "multilabel")
    assert column(sets, sets.table.layout.corrections) == ["[]", None]


def test_ground_truth_on_tags_is_the_label_and_is_marked_right():
    tasks = [
        marked(task_of("Anna flew to Oslo", [], [], [ANNA, OSLO], kind="labels"), ground_truth=True),
        task_of("Anna went to Rome", [ANNA], [ANNA], [], kind="labels"),
    ]
    train = read(tasks, "token")
    assert shown(tasks, "token") == [BOTH, "[Anna](PER) went to Rome"]
    assert column(train, train.table.layout.marks) == ["yes", None]


@pytest.mark.parametrize(
    ("marks", "label"),
    [
        ({"last_action": "rejected"}, None),
        ({"reviews": [{"accepted": True}, {"accepted": False}]}, None),
        ({"reviews": [{"accepted": True, "created_at": "2"}, {"accepted": False, "created_at": "1"}]}, "sport"),
        ({"reviews": [{"accepted": False}], "last_action": "updated"}, "sport"),
        ({"reviews": [{"accepted": False}], "last_action": "fixed_and_accepted"}, "sport"),
    ],
)
def test_a_rejected_annotation_is_no_vote_until_it_is_mended(marks, label):
    assert shown([task_of("a", FOOD), marked(task_of("b", SPORT), **marks)]) == ["food", label]


def test_a_project_with_only_rejected_annotations_has_no_label():
    assert shown(case("ls_rejected.json")) == [None] * 24


def test_imported_labels_are_told_from_answers_or_asked_about():
    with pytest.raises(InputError, match="'label', 'sentiment' could each be the annotators' answers"):
        read(case("ls_old_column.csv"))
    answers = shown("ls_old_column.csv", label_column="sentiment")
    assert answers[:2] == ["sport", "food"]
    frame = pd.read_csv("ls_old_column.csv")
    json_min = frame[["text", "label", "id", "sentiment", "annotator", "annotation_id"]]
    assert shown(saved("min.json", json_min.to_json(orient="records"))) == answers
    second = frame[:1].assign(annotator=2, annotation_id=99, sentiment="food")
    assert shown(pd.concat([frame, second]))[1:] == answers[1:]
    untouched = frame[:1].assign(id=99, annotator=None, annotation_id=None, sentiment=None)
    assert shown(pd.concat([frame, untouched])) == [*answers, None]
    assert shown(frame.drop(columns="label").assign(language="en")) == answers


# doccano


def test_offsets_in_utf16_units_are_read_and_given_back():
    examples = read(case("doccano_emoji.jsonl"), "token")
    expected = ["😀 😀 [Anna Berg](PER) flew to [Oslo](LOC) today and back", "🎉 I met [Bob](PER) in Rome yesterday"]
    assert shown("doccano_emoji.jsonl", "token") == expected
    assert shown(edited("doccano_emoji.jsonl", (', "Comments": []', ""), to="older.jsonl"), "token") == expected
    tags = (examples.as_cell(label, examples.classes) for label in examples.labels)
    added = map(Added, examples.texts, tags, [(), ()])
    assert all(row[-1] == row[2] for _, row in with_added(examples.table, "text", own_records(examples), added))


def test_the_words_decide_how_offsets_count_and_else_the_tool():
    doccano = {"id": 1, "Comments": []}
    assert shown([{"text": "😀 Kano is", "label": [[2, 6, "LOC"]], **doccano}], "token") == ["😀 [Kano](LOC) is"]
    unspaced = {"text": "😀在北京住", "label": [[3, 5, "LOC"]]}
    assert shown([unspaced | doccano], "token") == ["😀 在 [北 京](LOC) 住"]
    assert shown([unspaced], "token") == ["😀 在 北 [京 住](LOC)"]


def test_rows_that_nobody_reached_have_no_label():
    assert read(case("doccano_unfinished.jsonl"), "token").labelled_rows == [0, 1, 2]

    def project(labels, **more):
        return [{"id": n, **row, **more} for n, row in enumerate(labelled(labels))]

    done = [["a"], ["b"], [], ["a", "b"]] * 5
    assert read(project(done + [[]] * 20, Comments=[]), "multilabel").labelled_count == 20
    assert read(project(done + [[]] * 3, Comments=[]), "multilabel").labelled_count == 23
    assert read(project([[]] * 30 + done[:2] + [[]] * 8, Comments=[]), "multilabel").labelled_count == 40
    with pytest.warns(UserWarning, match="20 rows have an empty 'label' at the file's end.* If nobody reached them"):
        assert read(project(done + [[]] * 20), "multilabel").labelled_count == 40


# Prodigy and Mechanical Turk


def test_a_void_annotation_never_wins_by_coming_first():
    assert shown(case("prodigy_ignored.jsonl"), "token") == [BOTH, BOTH.replace("flew", "went")]
    assert shown(case("turk_rejected.csv"), "token") == ["[Anna](PER) flew to Oslo"]
    said = [("W1", "Rejected", "", "a"), ("W2", "Submitted", "spam", "a"), ("W3", "Approved", "", "b")]
    keys = ("WorkerId", "AssignmentStatus", "Reject", "Answer.a")
    rows = [{"HITId": "H", "Input.text": "one", **dict(zip(keys, line, strict=True))} for line in said]
    assert shown(rows) == shown(rows, "multilabel") == shown(rows, "seq2seq") == ["b"]


def test_binary_spans_are_joined_and_the_other_words_are_unknown():
    partial = "[Anna](PER) [flew](?) [to](?) [Oslo](LOC)"
    with pytest.warns(UserWarning, match="Their other words are unknown"):
        assert shown(case("prodigy_binary.jsonl"), "token") == [partial]

    def asked(span, answer, who="a", view="ner"):
        return {"text": "Anna flew to Oslo", "spans": [span], "answer": answer, "_view_id": view, "_session_id": who}

    wrong = {**OSLO, "label": "PER"}
    assert shown([asked(wrong, "reject"), asked(ANNA, "accept"), asked(OSLO, "accept", "b")], "token") == [partial]
    assert shown([asked(OSLO, "accept"), asked(ANNA, "accept", view="ner_manual")], "token") == [
        "[Anna](PER) flew to Oslo"
    ]
    assert shown([asked(wrong, "reject"), {**asked(ANNA, "accept"), "text": "Anna"}], "token") == [None, "[Anna](PER)"]


def test_options_are_read_by_name_where_their_ids_are_codes():
    assert shown(case("prodigy_options.jsonl")) == shown("prodigy_options.jsonl", "multilabel") == TURNS
    for ids, expected in ((["a", "b"], "Sport"), (["opt_1", "opt_2"], "Sport"), (["FOOD", "GAMES"], "GAMES")):
        options = [{"id": key, "text": text} for key, text in zip(ids, ["Food", "Sport"], strict=True)]
        assert shown([{"text": "goal", "options": options, "accept": ids[1:], "answer": "accept"}]) == [expected]


# Argilla and Potato


@pytest.mark.parametrize("name", ["argilla_nested.json", "potato.jsonl"])
@pytest.mark.parametrize("task", ["sequence", "multilabel"])
def test_each_user_votes(name, task):
    examples = read(case(name), task)
    assert (shown(name, task), examples.votes.sources, len(examples.votes.rows)) == (TURNS[:12], ["u1", "u2"], 24)
    assert read_held_out_examples(name, examples, "test").labels == examples.labels


def test_only_submitted_responses_count():
    pd.read_json(case("argilla_flat.jsonl"), lines=True).to_csv("flat.csv", index=False)
    for source in ("argilla_flat.jsonl", "flat.csv"):
        for named in (None, "label", "label.responses"):
            assert shown(source, label_column=named) == TURNS
    assert read("flat.csv").votes.sources == ["u1"]
    older = [
        [{"user_id": "a", "value": "x", "status": "draft"}, {"user_id": "b", "value": "y", "status": "submitted"}],
        [],
    ]
    assert shown(labelled(older, "topic")) == ["y", None]


def test_argillas_questions():
    def record(**answers):
        responses = {name: [{"value": value, "user_id": "u"}] for name, value in answers.items()}
        return {"fields": {"body": "Anna flew to Oslo"}, "responses": responses}

    rows = [record(names=[ANNA, OSLO], topic="travel"), record()]
    assert (shown(rows, "token"), shown(rows)) == ([BOTH, None], ["travel", None])
    table, columns = find_texts(TaggedSentences, rows, Columns())
    assert table.sample()[columns.text] == ["Anna flew to Oslo"] * 2
    with pytest.raises(InputError, match=r"answers to 'topic', 'mood'\. Name one"):
        read([record(topic="a", mood="b")])


def test_potatos_columns_spans_and_survey_pages():
    table = "user,instance_id,displayed_text,topic:::food,topic:::sport,agree:::yes\n"
    table += "a,consent.html,Welcome,,,true\na,1,rice,true,,\nb,1,rice,true,,\na,2,goal,,true,\n"
    assert shown(saved("a.csv", table)) == ["food", "sport"]
    spans = [{"start": s["start"], "end": s["end"], "annotation": s["label"]} for s in (ANNA, OSLO)]
    line = {"id": 1, "displayed_text": "Anna flew to Oslo", "label_annotations": {}, "span_annotations": spans}
    assert shown([line], "token") == [BOTH]
    with pytest.raises(InputError, match="row 0 is not laid out as Potato saves it"):
        read([{**line, "label_annotations": {"topic": 3}}])


# CoNLL and WebAnno TSV


@pytest.mark.parametrize(
    "line", ["{word}\t{tag}\t0.9", "{word} {tag} NN", "{tag}\t{word}", "{n} {word} B-NP {tag} x", "{word} {tag} 1 2"]
)
@pytest.mark.parametrize("name", ["a.conll", "a.tsv"])
def test_the_tags_need_not_be_last(line, name):
    words = zip(["Anna", "flew", "to", "Oslo"], ["B-PER", "O", "O", "B-LOC"], strict=True)
    sentence = "".join(line.format(n=n, word=word, tag=tag) + "\n" for n, (word, tag) in enumerate(words))
    assert shown(saved(name, f"# text = Anna flew\n{sentence}\n{sentence}"), "token") == [BOTH, BOTH]


def test_the_sample_with_scores():
    assert shown(case("tag_not_last.conll"), "token") == [
        "[Ife Bello](PER) left [Jos](LOC)",
        "Rain fell on [Kano](LOC)",
    ]


def test_webanno():
    with pytest.warns(UserWarning) as caught:
        assert shown(case("webanno.tsv"), "token") == [
            "😀 [Ms. Ada Obi](PER) left [Kano](LOC) [Jos](LOC)",
            "[Oslo](GPE_city) -based a_b # staff",
        ]
    assert [str(warning.message).split(" has ")[1][:20] for warning in caught] == [
        "entities that overla",
        "a span without a val",
    ]
    assert shown("webanno.tsv", "token", label_column="Opinion")[1] == "Oslo-based a_b # [staff](good)"
    assert len(read_held_out_examples("webanno.tsv", read("webanno.tsv", "token"), "test")) == 2
    table, columns = find_texts(TaggedSentences, "webanno.tsv", Columns())
    assert table.sample()[columns.text][1] == ["Oslo-based", "a_b", "#", "staff"]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ([], {"task": "sequence"}, "WebAnno TSV.* Add --task token"),
        ([], {"task": "token", "label_column": "Mood"}, "no one feature 'Mood'. It has spans of 'NamedEntity.value'"),
        ([("NamedEntity", "Place")], {"task": "token"}, "'Place.value'. Name one with --label-column"),
        ([("1-5\t15-19", "1-5")], {"task": "token"}, "line 14 is not a token"),
    ],
)
def test_webanno_refusals(changes, options, message):
    with pytest.raises(InputError, match=message):
        read(edited(case("webanno.tsv"), *changes), **options)


def test_inspect_counts_answers_and_workers(cli):
    assert json.loads(cli("inspect", case("ls_ground_truth.json"), "--json").out)["answered_rows"] == 24
    found = json.loads(cli("inspect", case("crowd_tags.jsonl"), "--task", "token", "--json").out)
    assert (found["rows"], found["votes"]["by_source"]) == (2, {"w0": 2, "w1": 2, "w2": 2})


def test_ground_truth_overrules_the_votes_in_a_run(cli, tiny):
    cli("audit", case("ls_ground_truth.json"), "--model", tiny(), "--output-dir", "run")
    cli("export", "run", "--output", "best.csv")
    best = pd.read_csv("best.csv")
    assert (list(best["best_label"]), set(best["label_source"])) == ([*TURNS[1:], "food"], {"corrected"})
