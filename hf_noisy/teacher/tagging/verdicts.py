"""How good each source of tags is, by a teacher's posterior."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ...data.votes.ballots import indicators
from ...data.votes.spans import TagVotes, inside_tags
from ..base import Teacher
from ..votes.verdicts import Verdict, commonest, findings_of, first_copies, with_interval


def judge_taggers(votes: TagVotes, teacher: Teacher) -> list[Verdict]:
    """Over the words in spans, a rule's accuracy is its precision, and another source's is its F1."""
    classes, marks, count = teacher.classes, votes.marks, len(votes.sources)
    inside, posterior = inside_tags(classes), teacher.lesson.posterior[: votes.starts[-1]]
    by_type, in_span = posterior @ indicators(inside, len(classes)), 1 - posterior[:, votes.outside]
    types, voters = votes.spans[marks.spans, 3], votes.voters[marks.ballots]
    known, types = types >= 0, inside[types.clip(min=0)]

    def summed(of_marks: np.ndarray) -> np.ndarray:
        return np.bincount(voters, of_marks, count)

    by_sentence = np.diff(np.append(0, in_span.cumsum(dtype=float))[votes.starts])
    wanted = votes.by_source @ by_sentence[votes.rows] - summed(~known * in_span[marks.words])
    size = np.where(votes.is_rule, summed(known), (summed(known) + wanted) / 2)
    ballots, spans = np.bincount(votes.voters, minlength=count), summed(known & marks.opens)
    # The words of a span are right or wrong together.
    decisions = size * (spans.sum() + 1) / (known.sum() + 1)
    right = summed(known * by_type[marks.words, types])
    accuracy, low, high = with_interval((right + 1e-3) / (size + 1e-3), decisions, votes.is_rule)
    chance = summed(known * by_type.mean(0)[types]) / size.clip(min=1e-3)
    findings = findings_of(accuracy, chance, decisions, votes.is_rule)

    mistakes, named = _mistakes(votes, posterior.argmax(1), classes), [set[str]() for _ in votes.sources]
    for voter, tag in np.unique(np.c_[voters, types][known & marks.opens & votes.is_rule[voters]], axis=0).tolist():
        named[voter].add(classes[tag][2:])
    copied = _copies(votes, np.array([own.total() for own in mistakes]))
    return [
        Verdict(
            name,
            int(ballots[at]),
            float(accuracy[at]) if ballots[at] else None,
            float(low[at]) if ballots[at] else None,
            float(high[at]) if ballots[at] else None,
            float(ballots[at] / votes.size),
            "; ".join(sorted(named[at])) if votes.is_rule[at] else "",
            commonest([(times, words) for words, times in mistakes[at].items()]),
            str(findings[at]),
            votes.sources[copied[at]] if at in copied else "",
        )
        for at, name in enumerate(votes.sources)
    ]


def _mistakes(votes: TagVotes, best: np.ndarray, classes: Sequence[str]) -> list[Counter[str]]:
    """How often each source's spans differ from those of the `best` tags, in each way. A rule misses nothing."""
    inside, marks, names = inside_tags(classes), votes.marks, [name[2:] for name in classes]
    kinds, is_entity = inside[best], best != votes.outside
    goes_on = (best == np.roll(kinds, 1)) & ~np.isin(np.arange(len(best)), votes.starts)
    firsts = np.flatnonzero(is_entity & ~goes_on)
    entity_of = np.where(is_entity, np.cumsum(is_entity & ~goes_on) - 1, -1)
    # Both end with an entry for the entity −1, which is none.
    lengths, types = np.append(np.bincount(entity_of[is_entity]), 0), np.append(kinds[firsts], votes.outside)

    ballots, start, end, said = votes.spans.T
    met = np.full(len(said), -1)
    np.maximum.at(met, marks.spans, entity_of[marks.words])
    is_exact = (np.append(firsts, -1)[met] == votes.starts[votes.rows[ballots]] + start) & (
        lengths[met] == end - start
    )
    is_wrong = (said >= 0) & ~(is_exact & (types[met] == inside[said.clip(min=0)]))
    mistakes = [Counter[str]() for _ in votes.sources]
    cases = np.unique(np.c_[votes.voters[ballots], said, types[met]][is_wrong], axis=0, return_counts=True)
    for (voter, tag, truth), times in zip(*(part.tolist() for part in cases), strict=True):
        own, true = names[tag], names[truth]
        words = f"wrong ends of {own}" if own == true else f"says {own} for {true}" if true else f"adds {own}"
        mistakes[voter][words] += times

    rows, shape = np.searchsorted(votes.starts, firsts, "right") - 1, (len(votes.sources), len(firsts))
    present = votes.by_source @ indicators(votes.rows, votes.size)
    on = is_entity[marks.words]
    touched = sparse.csr_array(
        (np.ones(on.sum()), (votes.voters[marks.ballots[on]], entity_of[marks.words[on]])), shape
    )
    missed = ((present[:, rows] - (touched > 0)) @ indicators(types[:-1], len(classes))).tocoo()
    for voter, truth, times in zip(missed.row.tolist(), missed.col.tolist(), missed.data.tolist(), strict=True):
        if times and not votes.is_rule[voter]:
            mistakes[voter][f"misses {names[truth]}"] = round(times)
    return mistakes


def _copies(votes: TagVotes, mistakes: np.ndarray) -> dict[int, int]:
    """For each source that marks nearly the same spans as others, the first of them."""
    ballots, start, end, tags = votes.spans[votes.spans[:, 3] >= 0].T
    _, place = np.unique(
        (votes.starts[votes.rows[ballots]] + start) * (votes.lengths.max() + 1) + end, return_inverse=True
    )
    distinct, span = np.unique(place * (tags.max(initial=0) + 1) + tags, return_inverse=True)
    marked = indicators(span, len(distinct)).T @ indicators(votes.voters[ballots], len(votes.sources))
    both, counts = sparse.triu(marked.T @ marked, 1).tocoo(), marked.sum(0)
    first, second = both.row, both.col
    shared = both.data / np.maximum(counts[first], counts[second])
    differing = counts[first] + counts[second] - 2 * both.data
    return first_copies(first, second, votes.is_rule, shared, differing, mistakes[first] + mistakes[second])
