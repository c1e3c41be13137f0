"""The optimiser behind every model of the teacher."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

_OPTIONS = {"maxiter": 60, "ftol": 1e-5}


def maximise(
    log_likelihood: Callable[[np.ndarray], Any],
    centre: np.ndarray,
    spread: np.ndarray,
    *,
    has_gradient: bool = True,
    steps: int | None = None,
) -> np.ndarray:
    """The likeliest parameters under normal priors, which have this `centre` and `spread`.

    `log_likelihood` returns its value and, if it `has_gradient`, that too. With `steps`, it takes that many
    however little each gains.
    """

    def loss(standardised: np.ndarray) -> Any:
        found, penalty = log_likelihood(centre + spread * standardised), standardised @ standardised / 2
        return (penalty - found[0], standardised - spread * found[1]) if has_gradient else penalty - found

    options = _OPTIONS if steps is None else {"maxiter": steps}
    best = minimize(loss, np.zeros(len(centre)), jac=has_gradient or None, method="L-BFGS-B", options=options)
    return centre + spread * best.x
