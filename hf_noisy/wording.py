"""Figures in words, the same in the terminal, the report and the card."""

from collections.abc import Mapping
from typing import Any


def percent(share: float) -> str:
    return f"{share:.1%}"


def interval(share: Mapping[str, Any]) -> str:
    """An estimate from `maths.estimates`."""
    bounds, rows = f"{share['low']:.0%} to {share['high']:.0%}", f"from {share['rows']:,} random rows"
    if share["estimate"] is None:
        return f"{bounds} (95% interval, {rows}; corrections would narrow it)"
    return f"{share['estimate']:.0%} (95% interval {bounds}, {rows})"


def p_wrong_meaning(metrics: Mapping[str, Any]) -> str:
    if metrics["p_wrong_is_probability"]:
        return "p_wrong is a calibrated probability, because a fair sample was reviewed."
    return (
        "p_wrong is a ranking, not a probability, until a random sample has been reviewed. It finds careless errors, "
        "but hardly a rule's consistent ones."
    )
