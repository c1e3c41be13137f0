"""Figures in words, the same in the terminal, the report and the card."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import listing
from ..tasks import task_named

METRIC_NAMES = {
    "span_f1": "span F1",
    "span_precision": "precision",
    "span_recall": "recall",
    "micro_f1": "micro F1",
    "word_f1": "word F1",
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "token_accuracy": "token accuracy",
}
# These are not shares.
SCALE_NAMES = {"mae": "mean error in steps", "weighted_kappa": "weighted kappa"}
_FINDINGS = {
    "conflicting_copies": "identical texts with different labels",
    "conflicting_near_copies": "near-identical texts with different labels",
    "test_texts_in_training": "test texts that are also in training",
    "outliers": "rows unlike all others",
    "small_classes": "classes too small to learn",
}


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def scores(split: Mapping[str, Any]) -> str:
    """The metrics of a validation or test file, the main one first."""
    shares = [f"{words} {percent(split[name])}" for name, words in METRIC_NAMES.items() if name in split]
    return ", ".join(shares + [f"{words} {split[name]:.2f}" for name, words in SCALE_NAMES.items() if name in split])


def weakest_classes(by_class: Mapping[str, Any], count: int) -> list[tuple[str, Mapping[str, Any]]]:
    """That many classes of one split with their scores, the lowest recall first."""
    return sorted(by_class["classes"].items(), key=lambda item: (item[1]["recall"] is None, item[1]["recall"]))[:count]


def baseline(by_class: Mapping[str, Any]) -> str:
    """What a model has to beat on one split, where a row has one class."""
    commonest = by_class.get("commonest")
    return f"Always guessing the commonest class gives {scores(commonest)}." if commonest else ""


def interval(share: Mapping[str, Any]) -> str:
    """An estimate from `maths.estimates`."""
    bounds, rows = f"{share['low']:.0%} to {share['high']:.0%}", f"from {share['rows']:,} random rows"
    if share["estimate"] is None:
        return f"{bounds} (95% interval, {rows}; deciding the open ones would narrow it)"
    return f"{share['estimate']:.0%} (95% interval {bounds}, {rows})"


def reviewer(line: Any) -> str:
    """A reviewer's line of `sources.csv`."""
    if line.accuracy is None:
        return f"{line.source} gave {line.votes:,} answers"
    return f"{line.source} is right on {line.accuracy:.0%} ({line.accuracy_low:.0%} to {line.accuracy_high:.0%})"


def answers_in_doubt(rows: Sequence[int]) -> str:
    return (
        f"{len(rows):,} answer(s) that another reviewer or the other evidence contradicts (row {listing(rows, 8)}). "
        "A review asks about each once more."
    )


def unsampled(rows: int) -> str:
    return f"none, because {rows:,} rows are newer than the random sample. A review draws from them first."


def findings(found: Mapping[str, Any]) -> str:
    """The checks of the data that found something."""
    counts = ((words, found.get(kind, {}).get("count")) for kind, words in _FINDINGS.items())
    return "; ".join(f"{words}: {count:,}" for words, count in counts if count)


def has_fair_sample(metrics: Mapping[str, Any]) -> bool:
    """Whether a run's teacher was checked on enough random answers."""
    return metrics.get("teacher", {}).get("cross_fitted_accuracy") is not None


def p_wrong_meaning(metrics: Mapping[str, Any]) -> str:
    if not task_named(metrics.get("task")).one_per_row:
        return "p_wrong is a ranking, not a probability."
    if metrics["p_wrong_is_probability"]:
        return "p_wrong is the probability that a label is wrong, calibrated on your random sample."
    return (
        "p_wrong is a ranking, not a probability, until a random sample has been reviewed. It finds careless errors, "
        "but misses many that a rule makes every time."
    )
