"""From labels, predictions and answers to the figures of `metrics.json`."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...data.examples import Examples, Label
from ...maths.true_scores import Claims, Interval, TrueScores
from ...tasks import task_named

# The shares of the rows, the most confident first, whose accuracy is given.
_SHARES = (0.1, 0.25, 0.5, 0.75, 1.0)


class Guesses(NamedTuple):
    """One model's label for each row, and its confidence."""

    labels: list[Label]
    confidence: np.ndarray


class Checked(NamedTuple):
    """A sample of the rows.

    Attributes:
        rates: at which each row was drawn, and 0 for a row that was not.
        truths: the true label of each drawn row, where an answer names it.
        rejected: the drawn rows of which it is only known that the file's label is wrong.
    """

    rates: np.ndarray
    truths: Mapping[int, Label]
    rejected: Collection[int] = ()

    @classmethod
    def as_given(cls, rows: Examples) -> "Checked":
        """Takes every label of the file as true."""
        return cls(np.ones(len(rows)), dict(enumerate(rows.labels)))


def score(rows: Examples, models: Sequence[Guesses], checked: Checked) -> dict[str, Any]:
    """The first model's scores with their intervals, and its lead over a second one."""
    task = task_named(rows.task)

    def parts(label: Label) -> set[Any]:
        """What accuracy counts: the tag of each word, or else the whole label."""
        return set(enumerate(label)) if rows.has_tags else {label}

    whole, _ = _true_scores(rows, models, checked, parts)
    found: dict[str, Any] = _flat("accuracy", whole.precision())
    if len(models) > 1:
        found |= _flat("difference", whole.difference())
    by_class, claimed = _true_scores(rows, models, checked, rows.claims, of_classes=True)
    if task.metric not in found:
        found |= _flat(task.metric, by_class.f1())
    names, classes = np.unique([name for name, _ in claimed], return_inverse=True)
    found["by_class"] = {
        str(name): {
            **_flat("precision", by_class.precision(classes == index)),
            **_flat("recall", by_class.recall(classes == index)),
            "rows": int(by_class.claims.given[classes == index].sum()),
            "predicted": int(by_class.claims.predicted[0, classes == index].sum()),
        }
        for index, name in enumerate(names)
    }
    confidence = models[0].confidence
    found["by_confidence"] = [
        {
            "threshold": float(threshold),
            "share": float(np.mean(confidence >= threshold)),
            **_flat("accuracy", whole.precision(confidence[whole.claims.rows] >= threshold)),
        }
        for threshold in np.unique(np.quantile(confidence, 1 - np.array(_SHARES), method="lower"))
    ]
    return found


def _flat(name: str, interval: Interval) -> dict[str, float | None]:
    return {name: interval.estimate, f"{name}_low": interval.low, f"{name}_high": interval.high}


def _true_scores(
    rows: Examples,
    models: Sequence[Guesses],
    checked: Checked,
    claims_of: Callable[[Label], set[Any]],
    *,
    of_classes: bool = False,
) -> tuple[TrueScores, list[Any]]:
    """The scores of one kind of claim, and what each claim is."""
    # A row that nobody could tell may have any class. Its spans could be anywhere, and cannot be listed.
    any_class = {(name, None) for name in rows.classes if of_classes and not rows.has_tags}
    claimed, entries = list[Hashable](), list[list[int]]()
    for row, label in enumerate(rows.labels):
        made = [claims_of(label), *(claims_of(model.labels[row]) for model in models)]
        if row in checked.truths:
            certain = possible = claims_of(checked.truths[row])
        else:
            certain, possible = set(), set().union(*made, any_class if checked.rates[row] else ())
            # A "no" to a label of several parts does not say which of them is wrong.
            if row in checked.rejected and len(made[0]) == 1 and not (of_classes and _has_parts(rows)):
                possible -= made[0]
        for claim in possible.union(*made):
            claimed.append(claim)
            entries.append([row, claim in certain, claim in possible, *(claim in one for one in made)])
    places, least, most, given, *predicted = np.array(entries, int).reshape(-1, 4 + len(models)).T
    claims = Claims(places, given > 0, np.array(predicted) > 0, least, most)
    return TrueScores(claims, np.array([model.confidence for model in models]), checked.rates), claimed


def _has_parts(rows: Examples) -> bool:
    return rows.has_sets or rows.has_tags
