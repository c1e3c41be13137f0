"""A run with several sources: its teacher, and what it concludes about each source."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.examples import Examples, Label
from ..data.votes.ballots import Ballots, Votes
from ..data.votes.spans import TagVotes
from ..data.votes.summary import describe_silence, source_facts, vote_facts
from ..data.writing import write_table
from ..output import wording
from ..output.console import tell
from ..tasks import TaughtTask
from ..teacher import Teacher, prepare_with_sources
from ..teacher.tagging.verdicts import judge_taggers
from ..teacher.votes.stored import as_keywords
from ..teacher.votes.verdicts import Verdict, judge_sources
from .inputs import Inputs
from .storage.folder import SOURCES

if TYPE_CHECKING:
    from ..modeling.embedder import Embedder

# The report lists this many sources, those with a finding and then the worst first. The terminal names so many.
_SHOWN, _NAMED = 1000, 5
_FINDINGS = {"guesses": "seem to guess", "harmful": "seem to be harmful rules", "copies": "copy another"}


def prepare_teacher(
    task: TaughtTask,
    train: Examples,
    embedder: "Embedder",
    texts: list[Any],
    vectors: np.ndarray,
    labels: np.ndarray,
    seed: int,
) -> Teacher:
    """The task's teacher, or one that also knows the votes and class descriptions of `train`, the first rows."""
    described = train.descriptions if task.one_per_row else None
    if isinstance(train.votes, TagVotes):
        return task.teacher()(texts, vectors, labels, train.classes, seed, **as_keywords(train.votes))
    if train.votes is None and not described:
        return task.teacher().prepare(texts, vectors, labels, train.classes, seed=seed)
    descriptions = embedder([described.get(name, name) for name in train.classes]) if described else None
    assert train.votes is None or isinstance(train.votes, Votes)
    return prepare_with_sources(
        texts, vectors, labels, train.classes, votes=train.votes, descriptions=descriptions, seed=seed
    )


def with_consensus(labels: list[Label], inputs: Inputs, teacher: Teacher | None) -> list[Label]:
    """`labels` for a method that takes one a row: the teacher's best in place of the majority's, unless reviewed."""
    if inputs.train.votes is None or teacher is None:
        return labels
    task, train = inputs.task.taught(), inputs.train
    starts = task.starts(train)
    best = task.labels_of(teacher.lesson.posterior[: starts[-1]], starts)
    voted = set(train.labelled_rows) - {*inputs.answers.known, *inputs.answers.by_llm}
    return [best[row] if row in voted else label for row, label in enumerate(labels)]


def write_sources(folder: Path, inputs: Inputs, teacher: Teacher | None) -> dict[str, Any]:
    """Write `sources.csv`, if there are votes or reviewers with names, and return what the report says of them."""
    votes, reviewers = inputs.train.votes, _reviewers(inputs)
    sources = [] if votes is None or teacher is None else _judged(votes, teacher)
    if sources or reviewers:
        lines = [(*one, role) for role, own in (("source", sources), ("reviewer", reviewers)) for one in own]
        rounded = ([round(value, 4) if isinstance(value, float) else value for value in line] for line in lines)
        write_table(folder / SOURCES, [*Verdict._fields, "role"], rounded)
    if reviewers:
        tell("Reviewers", "; ".join(map(wording.reviewer, reviewers[:_NAMED])) + f". See {folder / SOURCES}")
    return {"reviewers": reviewers, "voting": _voting(folder, votes, sources) if votes and sources else None}


def _judged(votes: Ballots, teacher: Teacher) -> list[Verdict]:
    if isinstance(votes, TagVotes):
        tell("Silence", describe_silence(votes))
        return judge_taggers(votes, teacher)
    assert isinstance(votes, Votes)
    return judge_sources(votes, teacher)


def _reviewers(inputs: Inputs) -> list[Verdict]:
    """The least accurate first. With nobody to compare with, a lone reviewer's slips look like hard rows."""
    ratings, weak = inputs.weighing.ratings, inputs.weighing.weak
    people, lines = inputs.weighing.people, []
    for who, one in sorted(ratings.items(), key=lambda item: item[1].accuracy) if any(ratings) else ():
        accuracy, low, high = (one.accuracy, one.low, one.high) if {who} < people else (None, None, None)
        finding, coverage = "less accurate" * (who in weak), one.answers / len(inputs.train)
        lines.append(Verdict(one.name or "(no name)", one.answers, accuracy, low, high, coverage, "", "", finding, ""))
    return lines


def _voting(folder: Path, votes: Ballots, verdicts: list[Verdict]) -> dict[str, Any]:
    found = {
        "guesses": [one.source for one in verdicts if one.finding == "guesses"],
        "harmful": [one.source for one in verdicts if one.finding == "harmful"],
        "copies": [one.source for one in verdicts if one.copies],
    }
    counts = [f"{len(names):,} {_FINDINGS[name]}" for name, names in found.items() if names]
    tell("Sources", "; ".join([f"{len(verdicts):,}, listed in {folder / SOURCES}", *counts]))
    # The top of the interval passes over a source that has merely had bad luck on a few votes.
    worst_first = sorted(verdicts, key=lambda one: (one.accuracy_high is None, one.accuracy_high, one.accuracy))
    shown = sorted(worst_first, key=lambda one: not (one.finding or one.copies))[:_SHOWN]
    worst = [one for one in worst_first[:3] if one.accuracy is not None]
    kind = {"sets": isinstance(votes, Votes) and votes.sets, "tags": isinstance(votes, TagVotes)}
    silent = source_facts(votes).get("silent_sources")
    return {**vote_facts(votes), **found, **kind, "shown": shown, "worst": worst, "silent": silent}
