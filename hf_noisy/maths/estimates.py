"""Shares estimated from randomly drawn rows, with 95% intervals."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from ..constants import RIGHT, WRONG

# The most of an interval's width that may come from undecided rows, for its middle to be given as an estimate.
_UNCLEAR = 0.25


class Verdicts(NamedTuple):
    """For each row its given label, a reviewer's mark on that label, and a correction; −100 where there is none."""

    given: np.ndarray
    marks: np.ndarray
    corrections: np.ndarray

    def take(self, rows: np.ndarray) -> "Verdicts":
        return Verdicts(*(values[rows] for values in self))

    @property
    def truth(self) -> np.ndarray:
        """The true class where an answer names it."""
        return np.where(self.marks == RIGHT, self.given, self.corrections)

    def allowed(self, num_labels: int) -> np.ndarray:
        """Which classes each answer leaves possible: "yes" the given one, "no" all others, a correction its own."""
        classes, truth = np.arange(num_labels), self.truth[:, None]
        rejected = (self.marks == WRONG)[:, None] & (classes == self.given[:, None])
        return np.where(truth >= 0, classes == truth, ~rejected)


def share(hits: float, rows: float, unknown: int = 0) -> dict[str, Any]:
    """The share of `hits` among `rows`, with its Clopper–Pearson interval.

    Rows that may or may not be hits widen the interval to cover both cases, and leave no point estimate.
    """
    most = hits + unknown
    return {
        "estimate": hits / rows if rows and not unknown else None,
        "low": float(betaincinv(hits, rows - hits + 1, 0.025)) if hits else 0.0,
        "high": float(betaincinv(most + 1, rows - most, 0.975)) if most < rows else 1.0,
        "rows": rows,
    }


def within(part: dict[str, Any], known: float, size: float) -> dict[str, Any]:
    """A share of the whole, from its share in a `part` of that `size` and what is `known` of the rest."""
    return {name: value if name == "rows" or value is None else known + size * value for name, value in part.items()}


class Draws(NamedTuple):
    """How the answered rows were drawn.

    Attributes:
        strata: every row's stratum, as a small whole number, or −1 for a row that does not count.
        rows: the answered rows.
        is_random: which of them were drawn at random within their stratum.
        turns: when each was drawn.
    """

    strata: np.ndarray
    rows: np.ndarray
    is_random: np.ndarray
    turns: np.ndarray

    def by_stratum(self) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        """Its size, its answers in turn, the random ones among them, and how many answers came before each."""
        order = np.argsort(self.turns, kind="stable")
        sizes = np.bincount(self.strata[self.strata >= 0])
        for stratum in np.flatnonzero(sizes):
            own = order[self.strata[self.rows[order]] == stratum]
            sample = own[self.is_random[own]]
            yield sizes[stratum], own, sample, np.searchsorted(self.turns[own], self.turns[sample])


def weights(draws: Draws) -> np.ndarray:
    """How many rows each answer stands for: a random one for its share of those that were unanswered at its draw."""
    found = np.zeros(len(draws.rows))
    for size, _, sample, earlier in draws.by_stratum():
        found[sample] = (size - earlier) / max(len(sample), 1)
    return found


def wrong_share(marks: np.ndarray, draws: Draws) -> dict[str, Any]:
    """The share of wrong labels, from the `marks` of the answered rows.

    A random row speaks only for the rows that it was drawn from. Those that had been answered by then count as
    themselves (Des Raj's estimator), so picking the likeliest errors between random draws biases nothing. Unequal
    weights shrink the number of rows behind the interval to Kish's effective one.

    An answer that is neither `RIGHT` nor `WRONG` could fall either way, and so could a stratum without a random row.
    The interval covers both. There is an estimate only while that makes little of its width.
    """
    least, most = (_wrong_share(wrong, draws, rest) for wrong, rest in ((marks == WRONG, 0), (marks != RIGHT, 1)))
    is_clear = most["estimate"] - least["estimate"] <= _UNCLEAR * (most["high"] - least["low"])
    return {
        "estimate": (least["estimate"] + most["estimate"]) / 2 if is_clear else None,
        "low": least["low"],
        "high": most["high"],
        "rows": int(draws.is_random.sum()),
    }


def _wrong_share(wrong: np.ndarray, draws: Draws, unsampled: float) -> dict[str, float]:
    """`unsampled` is the share of wrong labels to assume where no row was drawn."""
    found = 0.0
    for size, own, sample, earlier in draws.by_stratum():
        errors = np.append(0, wrong[own].cumsum())
        found += errors[earlier].mean() if len(sample) else errors[-1] + unsampled * (size - len(own))
    stands_for, rows = weights(draws), max((draws.strata >= 0).sum(), 1)
    total = stands_for.sum()
    effective = total**2 / (stands_for @ stands_for) if total else 0
    sampled = share(effective * stands_for[wrong].sum() / (total or 1), effective)
    result = within({**sampled, "estimate": sampled["estimate"] or 0}, found / rows, total / rows)
    # Whatever the sample says, the rows that were answered are known.
    least, most = wrong.sum() / rows, 1 - (~wrong).sum() / rows
    return {name: float(np.clip(result[name], least, most)) for name in ("estimate", "low", "high")}


def accuracy(predictions: np.ndarray, verdicts: Verdicts, num_labels: int) -> dict[str, Any]:
    """The accuracy of predictions on answered rows. After a bare "no", any other class may or may not be right."""
    allowed = verdicts.allowed(num_labels)
    possible, certain = allowed[np.arange(len(predictions)), predictions], allowed.sum(1) == 1
    return share(int((possible & certain).sum()), len(predictions), unknown=int((possible & ~certain).sum()))


def extrapolated(
    predictions: np.ndarray, before: np.ndarray, after: np.ndarray, verdicts: Verdicts, num_labels: int
) -> dict[str, Any]:
    """The `accuracy` of the `predictions`, plus what another model gains from `before` to `after` on the same rows."""
    found, rows = accuracy(predictions, verdicts, num_labels), len(predictions)
    hits, old, new = ((guesses == verdicts.truth).astype(float) for guesses in (predictions, before, after))
    gain, reach = (new - old).mean(), (found["high"] - found["low"]) / 2
    # The gain is measured too, so its variance widens the interval.
    wider = np.sqrt(reach**2 + 1.96**2 * max((hits + new - old).var() - hits.var(), 0) / rows) - reach
    moves = {"estimate": gain, "low": gain - wider, "high": gain + wider}
    return found | {
        name: float(np.clip(found[name] + by, 0, 1)) for name, by in moves.items() if found[name] is not None
    }
