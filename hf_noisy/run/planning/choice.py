"""Which method `auto` stands for, and which options a method takes."""

import warnings
from collections.abc import Mapping
from typing import Any

from ...constants import BETA_MODES
from ...flags import flag, option_names
from ...labels.sample import FAIR_SAMPLE
from ...trainers.config import ClassifierConfig
from ...trainers.methods import METHODS
from ..inputs import Inputs


def validation_can_teach(inputs: Inputs) -> bool:
    enough = len(inputs.validation or ()) >= 2 * FAIR_SAMPLE
    return inputs.task.has_teacher and inputs.trusted_validation and enough


def choose_method(inputs: Inputs, options: Mapping[str, Any], *, has_matrix: bool) -> tuple[str, str]:
    """What `auto` does with what the user has, and why."""
    if has_matrix:
        return "noise_matrix", "a noise matrix was given"
    robust = options.get("beta_mode")
    if robust not in BETA_MODES:
        robust = "ce" if options.get("loss_type") == "ce" else "iterative" if inputs.answers.count else "joint"
    # An option of one trainer's own asks for the first of its methods that the options agree with.
    for name in (robust, *METHODS):
        method = METHODS[name]
        own = option_names(method.trainer.config_class) - option_names(ClassifierConfig)
        agrees = name == robust or all(options.get(key, value) == value for key, value in method.settings.items())
        if agrees and (given := [key for key in options if key in own]):
            return name, f"{flag(given[0])} belongs to it"
    if not inputs.task.has_teacher:
        return "fixed", "it can pass over a target that does not fit its text"
    if inputs.answers.count:
        return "relabel", "the reviewed rows show which of the other labels are wrong"
    if inputs.train.votes is not None:
        return "relabel", "the teacher weighs each source's votes, and labels the rows that have none"
    if inputs.trusted or validation_can_teach(inputs):
        return "relabel", "the trusted validation rows show which training labels are wrong"
    if inputs.task.unaided:
        return "relabel", inputs.task.unaided
    return "relabel", "similar rows show which labels are doubtful"


def options_for(method: str, options: Mapping[str, Any], *, warn: bool = True) -> dict[str, Any]:
    """The options that apply to the method, with its own settings."""
    chosen = METHODS[method]
    known = option_names(chosen.trainer.config_class)
    ignored = [
        name for name, value in options.items() if name not in known or chosen.settings.get(name, value) != value
    ]
    if ignored and warn:
        warnings.warn(f"{', '.join(map(flag, ignored))}: not used by the method {method}.", stacklevel=2)
    return chosen.defaults | {name: value for name, value in options.items() if name not in ignored} | chosen.settings
