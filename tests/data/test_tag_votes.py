"""Several sources' tags for one sentence."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading_support import case, lines_of, read, shown

from hf_noisy import InputError
from hf_noisy.data.loading import read_held_out_examples
from hf_noisy.labels.class_map import ClassMap
from hf_noisy.maths.spans import spans_of, tags_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

JOINED = ["[Ife Bello](PER) left [Jos](LOC)", "Rain fell on [Kano](LOC)"]
SAID = [
    [
        ("w0", "Ife Bello (PER)"),
        ("w0", "Jos (LOC)"),
        ("w1", "Ife (PER)"),
        ("w1", "Jos (LOC)"),
        ("w2", "Ife Bello (PER)"),
    ],
    [("w0", "Kano (LOC)"), ("w1", "Kano (LOC)"), ("w2", "Kano (LOC)"), ("w2", "Rain (PER)")],
]


def said(examples):
    return [sorted(examples.votes.of_row(row, text, examples.classes)) for row, text in enumerate(examples.texts)]


def majority_tags(votes):
    row = {"tokens": ["w"] * len(votes[0]), "votes": dict(enumerate(votes))}
    examples = read([row], "token", silent_sources="none")
    return examples.as_cell(examples.labels[0], examples.classes)


def marked(texts, *rules):
    rules = [dict(zip(("keyword", "pattern", "class", "source"), (*rule, None), strict=False)) for rule in rules]
    return shown([{"text": text} for text in texts], "token", rules=lines_of("rules.jsonl", rules))


@pytest.fixture
def lines():
    return [json.loads(line) for line in Path(case("crowd_tags.jsonl")).read_text().splitlines()]


def test_every_layout_gives_the_same_votes(lines):
    votes = [{line["worker"]: line["tags"] for line in lines[at : at + 3]} for at in (0, 3)]
    sentences = [{"tokens": lines[at]["tokens"]} for at in (0, 3)]
    words = [
        {**line, "tokens": w, "tags": t} for line in lines for w, t in zip(line["tokens"], line["tags"], strict=True)
    ]
    for source, flags in [
        ("crowd_tags.jsonl", {}),
        ("crowd_tags.jsonl", {"source_column": "worker", "id_column": "sentence_id"}),
        (sorted(lines, key=lambda line: line["worker"]), {}),
        ([row | own for row, own in zip(sentences, votes, strict=True)], {"vote_columns": "w*"}),
        ([row | {"votes": own} for row, own in zip(sentences, votes, strict=True)], {}),
        (words, {}),
    ]:
        examples = read(source, "token", **flags)
        assert (shown(source, "token", **flags), said(examples)) == (JOINED, SAID)
        assert read_held_out_examples(source, examples, "test").labels == examples.labels
    assert said(examples.select([1])) == SAID[1:]


def test_plain_tags_beside_votes_or_workers_stay_plain(lines):
    assert read([{**line, "votes": {"a": ["O"] * 4}} for line in lines[::3]], "token").votes is None
    assert read([lines[0], lines[4]], "token").votes is None


def test_a_column_that_may_name_sources_draws_a_hint(lines):
    rows = [{"tokens": line["tokens"], "tags": line["tags"], "model": line["worker"]} for line in lines]
    with pytest.warns(UserWarning, match="add --source-column 'model'"):
        assert len(read(rows, "token")) == 6


def test_a_vote_of_the_wrong_length_names_its_line(lines):
    lines[4]["tags"].pop()
    with pytest.raises(InputError, match="line 5: there are 3 tags for 4 words"):
        read(lines_of("a.jsonl", lines), "token")


def test_workers_who_cut_a_word_differently_vote_on_the_same_words():
    spans = [[[0, 4, "LOC"]], [[0, 4, "LOC"]], [[0, 6, "MISC"]]]
    rows = [{"text": "Kanoer left", "annotator": n, "label": own} for n, own in enumerate(spans)]
    assert shown(rows, "token") == ["[Kano](LOC) er left"]
    assert read(rows, "token").table.layout.original.sample() == {"text": ["Kanoer left"], "majority_vote": [spans[0]]}


@pytest.mark.parametrize(
    ("votes", "majority"),
    [
        (["B-X I-X", "O B-X", "O O"], "O B-X"),
        (["B-X I-X", "O B-X"], "B-X I-X"),
        (["B-X B-X", "B-X B-X", "B-X I-X"], "B-X B-X"),
        (["B-X I-X", "B-X I-X", "B-X B-X"], "B-X I-X"),
        (["B-X I-X", "B-X B-Y", "O B-Y"], "B-X B-Y"),
        (["B-X O", "B-Y I-Y"], "B-Y I-Y"),
        (["B-X ?", "? ?", "? ?"], "B-X ?"),
        (["B-X O", "? O", "? B-X"], "B-X O"),
    ],
)
def test_majorities_by_hand(votes, majority):
    assert majority_tags([tags.split() for tags in votes]) == majority.split()


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from(["O", "B-X", "I-X", "B-Y"]), min_size=4, max_size=4), min_size=1))
def test_a_majority_is_well_formed_and_keeps_what_all_agree_on(votes):
    votes = [tags_of(spans_of(tags), 4) for tags in votes]
    assert tags_of(spans_of(majority_tags(votes)), 4) == majority_tags(votes)
    assert majority_tags(votes[:1] * 3) == votes[0]


def by_rules(only_where_they_mark):
    """Two lists, each of one type, on twelve sentences. Every other sentence has no entity."""
    votes = {"people": ["B-PER", "O", "O"], "places": ["O", "O", "B-LOC"], "towns": ["O", "O", "B-LOC"]}
    silent = {} if only_where_they_mark else {name: ["O"] * 3 for name in votes}
    return [{"tokens": [f"Ada{row}", "left", "Jos"], "votes": silent if row % 2 else votes} for row in range(12)]


@pytest.mark.parametrize("only_where_they_mark", [False, True])
def test_rules_do_not_outvote_each_other_unless_told_to(only_where_they_mark):
    rows = by_rules(only_where_they_mark)
    assert shown(rows, "token")[:2] == ["[Ada0](PER) left [Jos](LOC)", "Ada1 left Jos"]
    assert shown(rows, "token", silent_sources="none")[0] == "Ada0 left [Jos](LOC)"


def test_a_list_of_several_types_is_told_from_a_lazy_worker_by_what_it_misses():
    def tags(has_both):
        return ["B-PER", "O", "B-LOC"] if has_both else ["O"] * 3

    votes = ({"all": tags(True), "list": tags(row % 3 == 0), "lazy": tags(row < 10)} for row in range(30))
    rows = [{"tokens": [f"Ada{row % 3}", "left", f"Jos{row % 3}"], "votes": own} for row, own in enumerate(votes)]
    assert read(rows, "token").votes.is_rule.tolist() == [False, True, False]


def test_a_flag_says_whose_o_is_no_vote():
    assert not read(case("crowd_tags.jsonl"), "token").votes.is_rule.any()
    assert shown("crowd_tags.jsonl", "token", silent_sources="w*")[1] == "[Rain](PER) fell on [Kano](LOC)"
    with pytest.raises(InputError, match="No source matches 'w7' in --silent-sources"):
        read("crowd_tags.jsonl", "token", silent_sources="w7")
    with pytest.raises(InputError, match="for votes on tags"):
        read([{"text": "a", "label": "b"}], silent_sources="w7")


def test_a_class_map_merges_and_drops_the_types_of_votes():
    rows = [{"tokens": ["Ada", "Jos"], "votes": {"a": ["B-X", "B-Z"], "b": ["B-Y", "B-Z"], "c": ["O", "O"]}}]
    assert shown(rows, "token") == ["[Ada](X) [Jos](Z)"]
    rows[0]["votes"]["d"] = ["O", "O"]
    examples = ClassMap([{"X": "W", "Y": "W", "Z": ""}]).apply(read(rows, "token"))
    assert (shown(rows, "token"), examples.label_name(0)) == (["Ada [Jos](Z)"], "[Ada](W) Jos")
    assert said(examples) == [[("a", "Ada (W)"), ("b", "Ada (W)"), ("c", "(none)"), ("d", "(none)")]]


def test_the_longest_keyword_wins_and_covers_whole_words():
    rules = [("New York", None, "LOC"), ("new york times", None, "ORG"), ("U.S.", None, "LOC"), ("York", None, "LOC")]
    texts = ["The New York Times of New York", "U . S . or U.S.", "In York, not Yorkshire or York's", "York ham"]
    assert marked(texts, *rules, ("York ham", None, "O")) == [
        "The [New York Times](ORG) of [New York](LOC)",
        "[U . S .](LOC) or [U.S.](LOC)",
        "In [York,](LOC) not Yorkshire or York's",
        "York ham",
    ]


def test_a_pattern_marks_each_match_and_heeds_its_capitals():
    rules = [(None, r"(may )?\d{4}", "DATE"), (None, r"Dr [A-Z]\w+", "PER"), (None, r"x*", "PER")]
    assert marked(["May 1999 or 2001 , not 12345", "Dr Obi , dr no"], *rules) == [
        "[May 1999](DATE) or [2001](DATE) , not 12345",
        "[Dr Obi](PER) , dr no",
    ]


def test_rules_add_to_a_files_own_tags():
    Path("a.conll").write_text("Ada B-PER\nleft O\nJos O\n")
    examples = read("a.conll", "token", rules=lines_of("rules.jsonl", [{"keyword": "jos", "class": "LOC"}]))
    assert said(examples) == [[("LOC keywords", "Jos (LOC)"), ("tags", "Ada (PER)")]]


def test_a_word_may_be_unknown_in_every_layout():
    Path("a.conll").write_text("Ada B-PER\nleft O\nJos ?\n")
    words = [{"sentence_id": 0, "word": w, "tag": t} for w, t in [("Ada", "B-PER"), ("left", "O"), ("Jos", "?")]]
    lists = ([{"tokens": ["Ada", "left", "Jos"], "tags": ["B-PER", "O", tag]}] for tag in ("?", None, -100))
    for source in ("a.conll", words, *lists):
        examples = read(source, "token")
        assert (examples.labels, examples.label_name(0)) == ([(1, 0, -100)], "[Ada](PER) left [Jos](?)")
    assert examples.parse(0, "[Ada](PER) left [Jos](?)", examples.classes.index) == (1, 0, -100)
    assert examples.with_classes(["B-PER", "I-PER", "O"]).labels == [(0, 2, -100)]


def test_a_word_on_each_row_may_have_a_column_for_each_source(lines):
    rows = [
        {"sentence_id": at, "word": word, **{line["worker"]: line["tags"][place] for line in lines[at : at + 3]}}
        for at in (0, 3)
        for place, word in enumerate(lines[at]["tokens"])
    ]
    examples = read([row | {"w3": "NA"} for row in rows], "token", vote_columns="w?")
    assert (shown(rows, "token", vote_columns="w?"), said(examples)) == (JOINED, SAID)
    plain = [{"sentence_id": row["sentence_id"], "word": row["word"], "tag": row["w0"]} for row in rows]
    assert len(read_held_out_examples(plain, examples, "test")) == len(read_held_out_examples(rows, examples, "test"))


@pytest.mark.parametrize("absent", ["NA", "n/a", "-", "ABSTAIN", "", None, []])
def test_a_source_may_abstain_on_a_sentence(absent):
    rows = [{"text": "to Jos", "a": "O B-LOC", "b": absent}, {"text": "to Oyo", "a": "O B-LOC", "b": "O B-LOC"}]
    assert said(read(rows, "token", vote_columns="a,b")) == [[("a", "Jos (LOC)")], [(s, "Oyo (LOC)") for s in "ab"]]


def test_votes_without_names_are_told_apart_by_their_place():
    rows = [{"tokens": ["to", "Jos"], "votes": [None, ["O", "B-LOC"], ["O", "O"]]}]
    assert said(read(rows, "token")) == [[("source 2", "Jos (LOC)"), ("source 3", "(none)")]]


def test_a_missing_flag_is_named():
    votes = {"a": ["O", "B-LOC"], "b": ["O", "O"]}
    with pytest.raises(InputError, match="if each is a source, add --vote-columns 'a,b'"):
        read([{"tokens": ["to", "Jos"], **votes}], "token")
    with pytest.raises(InputError, match="for votes on tags, add --task token"):
        read([{"tokens": ["to", "Jos"], "votes": votes}])


def test_a_span_may_begin_on_an_unknown_word():
    tags = ["?", "I-PER", "?", "B-LOC", "O", "I-LOC"]
    examples = read([{"tokens": list("abcdef"), "tags": tags}], "token")
    assert examples.as_cell(examples.labels[0], examples.classes) == [*tags[:-1], "B-LOC"]
