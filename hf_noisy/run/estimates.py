"""What the randomly drawn answers say about a run's labels."""

from typing import Any

import numpy as np

from ..labels.sample import given_classes
from ..maths.estimates import Verdicts
from .inputs import Inputs


def verdicts_of(inputs: Inputs) -> Verdicts:
    """Where a label is more than one class, all that is kept of it is that it is there, as class 0."""
    return Verdicts(inputs.sample.given, np.array(inputs.answers.marks), given_classes(inputs.answers.corrections))


def estimate_noise(inputs: Inputs) -> dict[str, Any]:
    """The share of wrong labels, overall and for each given label."""
    if (overall := inputs.sample.wrong_share()) is None:
        return {}
    by_class = inputs.sample.wrong_share_by_class(inputs.task.choices(inputs.train))
    return {"wrong_labels": overall, "wrong_labels_by_class": by_class}
