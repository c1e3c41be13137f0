"""What earlier releases stored, as today's release would have stored it. No other code asks for a run's version.

Version 1 had no teacher and no `rows.parquet`. Version 2 kept only the answers that stood, as columns of that file.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...cells import name_key
from ...constants import BETA_MODES, NOT_CHECKED, RIGHT, WRONG
from ...data.examples import Examples
from ...data.reading import open_table
from ...data.votes.ballots import Votes
from ...data.votes.reading import MAJORITY
from ...errors import damaged, listing
from ...labels.answers import COPY
from ...labels.class_map import ClassMap
from ...labels.line import Line
from ...labels.matching import text_key
from ...labels.parsing import Parser
from ...tasks import SEQUENCE, task_named

# A part of a recipe that the run did not keep, so that a resume cannot check it.
NOT_RECORDED = "(not recorded)"
# A recipe with this key is of a run that took its file's own `is_correct` and `corrected_label` for answers.
FINDS_ANSWER_COLUMNS = "finds answer columns"
# One with this key is of a run that read a column `text_pair` only if the user named it.
IGNORES_PAIR_COLUMN = "ignores the pair column"
_NUMBERS = ("p_wrong", "confidence", "beta", "p_missing", "p_spurious")


def has_rows_file(metrics: Mapping[str, Any]) -> bool:
    return metrics["format_version"] > 1


def has_teacher(metrics: Mapping[str, Any]) -> bool:
    return "embedder" in metrics


def has_record(metrics: Mapping[str, Any]) -> bool:
    return metrics["format_version"] > 2


def recipe(stored: Mapping[str, Any], version: int) -> dict[str, Any]:
    """What a run began with. The recipe of an audit has not changed."""
    if "method" in stored and "halves" not in stored:
        stored = {"halves": False, "kept": 0.5 if _kept_half(stored) else 1.0, "answer_epochs": 0, **stored}
        stored = {"sharp": False, IGNORES_PAIR_COLUMN: NOT_RECORDED, **stored}
    if "method" in stored:
        stored = {"compares": False, **stored}
    if version > 2 or "lora" not in stored:
        return dict(stored)
    stored = {"min_token_texts": 0, **stored}
    if "method" not in stored:
        return stored
    unknown = ["the class descriptions", "the record of answers", "the settings of TAPT"]
    implied = {
        "reason": "the run began with it",
        "model_reason": "",
        "keep_best": stored.get("load_best_model_at_end", stored["the validation data"] is None),
        FINDS_ANSWER_COLUMNS: NOT_RECORDED,
    }
    if version == 1:
        unknown.append("the model's revision")
        implied |= {"task": SEQUENCE.name, "fit_head": False, "may_skip_fine_tuning": False, "unlabelled rows": 0}
        implied |= {"beta_warmup_steps": 0.5} if stored["method"] in BETA_MODES else {}
    return {**dict.fromkeys(unknown, NOT_RECORDED), **implied, **stored}


def _kept_half(stored: Mapping[str, Any]) -> bool:
    """Before a recipe said so, that was done for a narrow model, known by its rate, without answers or votes."""
    is_unaided = stored.get("reason", "").startswith("similar rows")
    return is_unaided and stored["may_skip_fine_tuning"] and stored["learning_rate"] == 1e-4


def metrics(stored: Mapping[str, Any]) -> dict[str, Any]:
    migrated = dict(stored)
    if "options" not in stored:
        migrated["options"] = _options(stored)
    if has_teacher(stored):
        migrated["embedder"] = {"max_chunks": 1, **stored["embedder"]}
    if not has_record(stored) and "teacher" in stored:
        migrated["teacher"] = {**stored["teacher"], "proven": _is_proven(stored)}
    return migrated


def _options(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The main ones, as the metrics of version 1 show them."""
    task, inputs = task_named(stored.get("task")), stored["inputs"]
    return {
        **{name: value for name, value in inputs.items() if f"{value}_column" != name},
        **({} if task is SEQUENCE else {"task": task.name}),
        **{f"trusted_{name}": True for name in ("validation", "test") if name in inputs and stored[name]["trusted"]},
        "model": stored["model"],
        **{name: True for name in ("tapt", "lora") if stored[name]},
    }


def _is_proven(stored: Mapping[str, Any]) -> bool:
    """Only two accuracies were kept, so the labels are taken to differ on as many rows as those allow."""
    given, ours = (stored["teacher"].get(f"{name}_accuracy") for name in ("given_label", "cross_fitted"))
    rows = stored["estimates"].get("wrong_labels", {}).get("rows", 0)
    if ours is None or not task_named(stored.get("task")).one_per_row:
        return False
    from ...labels.sample import is_real_gain

    losses = min(given, 1 - ours) * rows
    return is_real_gain(losses + (ours - given) * rows, losses)


def labels(path: Path, count: int, texts: Iterable[Sequence[str]]) -> dict[str, list[Any]]:
    """The columns of a run that has only `labels.csv`. Its lines are put in order, and checked by `texts`."""
    needed = {"row", "text", "label", "p_wrong", "suggested_label", "confidence", "reviewed_as", "reviewed_label"}
    with warnings.catch_warnings(action="ignore"):
        table = open_table(path, needed)
        lines = [dict(zip(table.columns, cells, strict=True)) for _, cells in table.records()]
    if missing := sorted(needed - set(table.columns)):
        raise damaged(path, f"the columns {listing(missing)} are missing")
    by_row = {name_key(line["row"]): line for line in lines}
    if lost := [row for row in range(count) if str(row) not in by_row]:
        raise damaged(path, f"the lines for row {listing(lost)} are missing")
    lines = [by_row[str(row)] for row in range(count)]
    for row, (line, own) in enumerate(zip(lines, texts, strict=True)):
        if text_key(line["text"]) != text_key(own[0]):
            raise damaged(path, f"the line for row {row} has another text")
        line |= {"row": row, **dict(zip(("text", "text_pair"), own, strict=False))}

    def value(name: str, cell: Any) -> Any:
        if name in _NUMBERS and cell:
            return float(cell.replace(",", "."))
        return cell if name in ("row", "text", "text_pair") else cell or None

    try:
        return {name: [value(name, line[name]) for line in lines] for name in table.columns}
    except ValueError as error:
        raise damaged(path, str(error)) from error


def answers(
    stored: Mapping[str, Any], train: Examples, columns: Mapping[str, Sequence[Any]]
) -> tuple[Examples, list[Line]]:
    """The lines of a run without a record, from its rows' `columns`. Its votes lose those that were answers."""
    marks, lines = {"right": RIGHT, "wrong": WRONG}, []
    drawn, turns = (columns.get(name, [none] * len(train)) for name, none in (("drawn", ""), ("drawn_after", -1)))
    for row, (mark, correction) in enumerate(zip(columns["reviewed_as"], columns["reviewed_label"], strict=True)):
        if (mark or correction) and drawn[row] != COPY:
            line = Line(
                row, train.texts[row], train.label_name(row) or "", marks.get(mark, NOT_CHECKED), correction or ""
            )
            lines.append(replace(line, drawn=drawn[row], drawn_after=turns[row]))
    if isinstance(votes := train.votes, Votes) and stored["options"].get("answers_as_votes"):
        sheets = (*stored["inputs"]["reviewed"], "the review data")
        is_reviewer = np.array([name.startswith(sheets) for name in votes.sources])
        lines += _disputed(train, is_reviewer)
        own = replace(votes.only(~is_reviewer[votes.voters]), sources=votes.sources[: (~is_reviewer).sum()])
        train = replace(train, votes=own if train.columns.label == MAJORITY else None)
    used = replace(train, classes=[name for name, count in train.class_counts().items() if count])
    parser = Parser(used, ClassMap(), ())
    return train, [replace(line, new_class=parser.names_new_class(line)) for line in lines]


def _disputed(train: Examples, is_reviewer: np.ndarray) -> Iterator[Line]:
    """Each was stored as a vote, and a bare "no" as one that all the other classes share."""
    votes = train.votes
    assert isinstance(votes, Votes)
    for ballot in np.flatnonzero(is_reviewer[votes.voters]):
        row, named = int(votes.rows[ballot]), votes.choices[[ballot]].indices.tolist()
        line = Line(row, train.texts[row], train.label_name(row) or "", reviewer=votes.sources[votes.voters[ballot]])
        is_bare = len(named) > 1 and not votes.sets
        yield (
            line.rejected()
            if is_bare
            else line.naming(train.show(row, frozenset(named) if votes.sets else named[0]) or "")
        )
