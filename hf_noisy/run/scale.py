"""Classes that form a scale, such as stars: `--ordered`, and the scores that count how far off a label is."""

from collections.abc import Sequence

import numpy as np

from ..cells import name_key
from ..data.examples import Label
from ..errors import InputError, did_you_mean, listing, quoted


def read_order(named: str | Sequence[str] | None, classes: Sequence[str]) -> tuple[str, ...]:
    """The `classes` from the lowest to the highest, as `--ordered` names them. Empty if it is not given."""
    if named is None:
        return ()
    known, order = {name_key(name): name for name in classes}, []
    for name in named.split(",") if isinstance(named, str) else map(str, named):
        if name_key(name.strip()) not in known:
            hint = did_you_mean(name, classes)
            raise InputError(f"--ordered: {quoted(name)} is not one of the classes {listing(classes)}.{hint}")
        order.append(known[name_key(name.strip())])
    if sorted(order) != sorted(classes):
        raise InputError(f"--ordered must name each of the classes once, from the lowest up: {listing(classes)}.")
    return tuple(order)


def scale_scores(guesses: Sequence[Label], labels: Sequence[Label], places: np.ndarray) -> dict[str, float]:
    """The mean number of steps by which the `guesses` miss, and Cohen's kappa with quadratic weights."""
    guessed, true = places[np.array(guesses)], places[np.array(labels)]
    by_chance = guessed.var() + true.var() + (guessed.mean() - true.mean()) ** 2
    kappa = 1 - ((guessed - true) ** 2).mean() / by_chance if by_chance else 1.0
    return {"mae": float(abs(guessed - true).mean()), "weighted_kappa": float(kappa)}
