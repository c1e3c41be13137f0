"""How many votes there are, and how well they agree. None of it needs a model."""

from collections import Counter
from itertools import compress
from typing import Any

import numpy as np

from ...errors import listing
from ..examples import Examples
from .ballots import Ballots, Votes
from .spans import TagVotes


def krippendorff_alpha(votes: Votes) -> float | None:
    """Krippendorff's α for nominal data: 1 is full agreement, and 0 is what chance gives.

    α = 1 − (n − 1) · Σᵤ dᵤ / (mᵤ − 1) / (n² − Σ_c n_c²), where row u has mᵤ ≥ 2 votes, of which dᵤ ordered pairs
    differ, and n_c of all n such votes are for class c. With sets, each class of each row is a unit with two values.
    It is `None` if no row has two votes, or all name the same class.
    """
    counts, totals = (votes.by_row @ votes.choices).astype(float), votes.by_row @ votes.weights
    counts, totals = counts[totals > 1.5], totals[totals > 1.5]
    if not len(totals):
        return None
    squares, by_class, n = counts.power(2).sum(1), counts.sum(0), totals.sum()
    if votes.sets:
        differing, by_chance = 2 * (totals * counts.sum(1) - squares), 2 * by_class @ (n - by_class)
    else:
        differing, by_chance = totals**2 - squares, n**2 - by_class @ by_class
    return float(1 - (n - 1) * (differing / (totals - 1)).sum() / by_chance) if by_chance > 1e-6 else None


def vote_facts(votes: Ballots) -> dict[str, Any]:
    """Figures that name no source. On tags, a vote is one source's tags for one sentence."""
    per_row = votes.by_row @ votes.weights
    return {
        "sources": len(votes.sources),
        "votes": round(per_row.sum()),
        "votes_per_row": float(per_row.mean()),
        "coverage": float(votes.has_vote.mean()),
        "alpha": krippendorff_alpha(votes) if isinstance(votes, Votes) else None,
    }


def source_facts(votes: Ballots) -> dict[str, Any]:
    """On tags: each source's number of sentences, and the sources whose `O` is no vote."""
    if not isinstance(votes, TagVotes):
        return {}
    counts = Counter(dict(zip(votes.sources, map(int, votes.by_source @ votes.weights), strict=True)))
    return {"by_source": dict(counts.most_common()), "silent_sources": list(compress(votes.sources, votes.is_rule))}


def describe_silence(votes: TagVotes) -> str:
    rules = list(compress(votes.sources, votes.is_rule))
    found = f"O is no vote from {listing(rules, 5)}" if rules else "every source's O is a vote"
    return f"{found}. --silent-sources overrules that."


def describe_votes(examples: Examples) -> list[str]:
    """Lines for `inspect`."""
    if (votes := examples.votes) is None:
        return []
    facts, counts = vote_facts(votes), votes.by_source @ votes.weights
    order = np.argsort(-counts, kind="stable")
    if isinstance(votes, TagVotes):
        busiest = [f"{votes.sources[source]}: {counts[source]:,.0f}" for source in order]
        last = f"Silence: {describe_silence(votes)}"
    else:
        busiest = [votes.sources[source] for source in order]
        alpha = "cannot be measured" if facts["alpha"] is None else f"Krippendorff's α is {facts['alpha']:.2f}"
        last = f"Agreement: {alpha} (1 is full agreement, 0 is chance)"
    return [
        f"Sources: {facts['sources']:,} ({listing(busiest, 5)})",
        f"Votes: {facts['votes']:,}, or {facts['votes_per_row']:.1f} a row. The labels shown are the majority's.",
        f"Coverage: {facts['coverage']:.1%} of the rows have a vote",
        last,
    ]
