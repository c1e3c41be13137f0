"""Classes that form a scale, such as stars, on which a wrong label is mostly a neighbour of the right one."""

import re
from collections.abc import Sequence

import numpy as np

_NUMBER = re.compile(r"(\D*?)(-?\d+(?:\.\d+)?)(\D*)")
# Scales whose steps have names.
_NAMED = (
    ("very negative", "negative", "somewhat negative", "neutral", "somewhat positive", "positive", "very positive"),
    ("strongly disagree", "disagree", "neutral", "agree", "strongly agree"),
    ("none", "very low", "low", "medium", "high", "very high", "critical"),
)
# Chance alone puts the misses this many standard errors nearer in one data set of 700.
_SURE = 3


def places_by_name(classes: Sequence[str]) -> np.ndarray | None:
    """Each class's place on the scale that the names suggest, if they suggest one."""
    names = [" ".join(name.casefold().replace("_", " ").split()) for name in classes]
    matches = [match for match in map(_NUMBER.fullmatch, names) if match]
    if len(matches) == len(names) and len({(match[1], match[3].removesuffix("s")) for match in matches}) == 1:
        values = [float(match[2]) for match in matches]
    else:
        values = next(([float(scale.index(name)) for name in names] for scale in _NAMED if {*names} <= {*scale}), [])
    return np.argsort(values).argsort() if len(set(values)) == len(names) > 2 else None


def misses_are_near(places: np.ndarray, guesses: np.ndarray, labels: np.ndarray) -> bool:
    """Whether held-out `guesses` miss their `labels` by fewer steps than they would if the order meant nothing.

    Numbers may be mere ids, of which two neighbours happen to be alike. So there must be such a gain for all but one
    of the labelled classes together, whichever is left out.
    """
    missed = (labels >= 0) & (guesses != labels)
    guesses, labels, steps = guesses[missed], labels[missed], abs(places[:, None] - places)
    others = np.bincount(guesses, minlength=len(places)) * (steps > 0) + 1e-9
    gains = ((others * steps).sum(1) / others.sum(1))[labels] - steps[labels, guesses]
    # With three classes, leaving out the middle one would leave no order.
    parts = [gains[(labels != one) & (guesses != one)] for one in range(len(places))] if len(places) > 3 else []
    is_sure = gains.sum() > _SURE * np.sqrt((gains**2).sum())
    return bool(is_sure and all(part.sum() >= 0 for part in parts))
