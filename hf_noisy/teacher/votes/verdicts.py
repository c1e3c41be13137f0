"""How good each source is, by a teacher's posterior."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from ...data.votes.ballots import Votes, indicators
from ..base import Teacher
from .pairs import pairs_of

# The posterior may share a source's mistakes. Until rows are checked at random, an estimate is therefore taken to be
# as certain as one from this many rows at most: for a rule, and for a source that others vote beside.
_TRUST_IN_RULES, _TRUST = 10, 40
# Nothing is said against a source, or a pair of them, on fewer votes.
_ENOUGH = 15
# A source guesses if it gets less than this far from chance toward being always right.
_GUESSING = 0.2
# Two rules are copies if they share this much of their rows. Two other sources are if they disagree this many times
# less often than their mistakes would make them.
_SAME_ROWS, _TOO_ALIKE = 0.9, 4


class Verdict(NamedTuple):
    """A line of `sources.csv`, which docs/sources.md explains."""

    source: str
    votes: int
    accuracy: float | None
    accuracy_low: float | None
    accuracy_high: float | None
    coverage: float
    rule_for: str
    confuses: str
    finding: str
    copies: str


def judge_sources(votes: Votes, teacher: Teacher) -> list[Verdict]:
    """For sets of classes, a rule's accuracy is its precision, and another source's is its F1."""
    posterior, classes = teacher.lesson.posterior, teacher.classes
    beliefs = (posterior[:, 1].reshape(-1, len(classes)) if votes.sets else posterior)[: votes.size]
    rows, voters, said, shares = votes.marks
    counts, named = votes.by_source @ votes.weights, (votes.by_source @ votes.choices).toarray()
    right = np.zeros_like(named)
    np.add.at(right, (voters, said), shares * beliefs[rows, said])
    applying = votes.by_source @ indicators(votes.rows, votes.size, votes.weights) @ beliefs
    size = np.where(votes.is_rule, named.sum(1), (named + applying).sum(1) / 2).clip(min=1e-9)

    accuracy, low, high = _estimates(votes, teacher, right.sum(1) / size, counts)
    chance = named @ beliefs.mean(0) / size
    findings = findings_of(accuracy, chance, counts, votes.is_rule)
    if votes.sets:
        confuses = _slips(named - right, (applying - right) * ~votes.is_rule[:, None], classes)
    else:
        confuses = _confusions(votes, beliefs, classes)
    copied, ballots = _copies(votes, 2 * size * (1 - accuracy)), np.bincount(votes.voters, minlength=len(counts))

    def known(values: np.ndarray, at: int) -> float | None:
        return float(values[at]) if counts[at] else None

    return [
        Verdict(
            name,
            round(counts[at]),
            known(accuracy, at),
            known(low, at),
            known(high, at),
            float(ballots[at] / votes.size),
            classes[named[at].argmax()] if votes.is_rule[at] else "",
            confuses[at],
            str(findings[at]),
            votes.sources[copied[at]] if at in copied else "",
        )
        for at, name in enumerate(votes.sources)
    ]


def findings_of(accuracy: np.ndarray, chance: np.ndarray, counts: np.ndarray, is_rule: np.ndarray) -> np.ndarray:
    guesses = (counts >= _ENOUGH) & (accuracy - chance < _GUESSING * (1 - chance))
    harmful = (counts >= _ENOUGH) & is_rule & (accuracy < 0.5)
    return np.select([harmful, guesses], ["harmful", "guesses"], "")


def _estimates(votes: Votes, teacher: Teacher, accuracy: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """Accuracies with intervals. Random answers show how far the posterior flatters each source."""
    trust, checked = np.where(votes.is_rule, _TRUST_IN_RULES, _TRUST), np.zeros(len(counts), dtype=int)
    answers, lesson = teacher.answers, teacher.lesson
    if not votes.sets:
        random = np.isin(answers.rows, lesson.random_rows)
        sample = votes.take(answers.rows[random])
        surprise = lesson.posterior[answers.rows[random]] - lesson.cross_fitted[random]
        rows, voters, said, shares = sample.marks
        checked = np.bincount(sample.voters, minlength=len(counts))
        mean = np.bincount(voters, shares * surprise[rows, said], len(counts)) / (
            sample.by_source @ sample.weights
        ).clip(min=1)
        accuracy = accuracy + mean * checked / (checked + trust) * (1 - checked / counts.clip(min=1))
    return with_interval(accuracy, counts, votes.is_rule, checked)


def with_interval(
    accuracy: np.ndarray, counts: np.ndarray, is_rule: np.ndarray, checked: np.ndarray | int = 0
) -> tuple[np.ndarray, ...]:
    """Each accuracy with its Clopper–Pearson interval, from `counts` votes of which some were `checked` at random."""
    trust = np.where(is_rule, _TRUST_IN_RULES, _TRUST)
    accuracy, worth = accuracy.clip(0, 1), 1 / (1 / counts.clip(min=1) + 1 / (trust + checked))
    right, wrong = worth * accuracy + 1e-9, worth * (1 - accuracy) + 1e-9
    low, high = stats.beta.ppf(0.025, right, wrong + 1).round(3), stats.beta.ppf(0.975, right + 1, wrong).round(3)
    return accuracy, np.minimum(low, accuracy), np.maximum(high, accuracy)


def _confusions(votes: Votes, beliefs: np.ndarray, classes: list[str]) -> list[str]:
    """Each source's commonest mistakes, with how often it is expected to have made them."""
    rows, voters, said, shares = votes.marks
    pairs, pair = np.unique(voters * len(classes) + said, return_inverse=True)
    counts = indicators(pair, len(pairs), shares).T @ indicators(rows, votes.size) @ beliefs
    counts[np.arange(len(pairs)), pairs % len(classes)] = 0
    mistakes: list[list[tuple[float, str]]] = [[] for _ in votes.sources]
    for at, truth in zip(*np.nonzero(counts >= 1), strict=True):
        source, vote = divmod(pairs[at], len(classes))
        mistakes[source].append((counts[at, truth], f"says {classes[vote]} for {classes[truth]}"))
    return list(map(commonest, mistakes))


def _slips(added: np.ndarray, missed: np.ndarray, classes: list[str]) -> list[str]:
    words = [f"{verb} {name}" for verb in ("adds", "misses") for name in classes]
    return [commonest([(own[at], words[at]) for at in np.flatnonzero(own >= 1)]) for own in np.hstack([added, missed])]


def commonest(mistakes: list[tuple[float, str]]) -> str:
    return "; ".join(f"{words} ({count:.0f})" for count, words in sorted(mistakes, reverse=True)[:3])


def _copies(votes: Votes, mistakes: np.ndarray) -> dict[int, int]:
    """For each source that seems to copy others, the first of them. `mistakes` count both ways: said, and not said."""
    first, second, together, differing = pairs_of(votes, _ENOUGH)
    ballots = np.bincount(votes.voters, minlength=len(mistakes))
    rates = mistakes / ballots.clip(min=1)
    # With two classes, two mistakes on a row agree.
    expected = together * (rates[first] + rates[second] - rates[first] * rates[second])
    shared = (differing < 0.5) * together / np.maximum(ballots[first], ballots[second])
    return first_copies(first, second, votes.is_rule, shared, differing, expected)


def first_copies(
    first: np.ndarray,
    second: np.ndarray,
    is_rule: np.ndarray,
    shared: np.ndarray,
    differing: np.ndarray,
    expected: np.ndarray,
) -> dict[int, int]:
    """Pairs of rules are judged by their `shared` part, and others by `differing` less often than is `expected`."""
    too_alike = (expected >= 2 * _ENOUGH) & (_TOO_ALIKE * differing < expected)
    found = np.where(is_rule[first] | is_rule[second], shared >= _SAME_ROWS, too_alike)
    pairs = sorted(zip(first[found].tolist(), second[found].tolist(), strict=True), reverse=True)
    return {later: earlier for earlier, later in pairs}
