"""An evaluation in words, and its report: one HTML file that needs nothing else."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from ..files import write_text
from ..tasks import task_named
from .wording import METRIC_NAMES, percent

_CLASSES, _DIFFERENCES = 100, 200


def headlines(metrics: Mapping[str, Any]) -> dict[str, str]:
    """The scores to show first, by their key in the metrics, each with its title."""
    task = task_named(metrics["task"])
    names = {task.metric: METRIC_NAMES[task.metric], "accuracy": f"accuracy{task.accuracy_unit}"}
    return {
        key: f"true {name}" if metrics["reviewed_rows"] else f"{name}, as agreement with the file's labels"
        for key, name in names.items()
    }


def with_interval(scores: Mapping[str, Any], key: str) -> str:
    bounds = f"95% interval {percent(scores[f'{key}_low'])} to {percent(scores[f'{key}_high'])}"
    return f"not known ({bounds})" if scores[key] is None else f"{percent(scores[key])} ({bounds})"


def verdict(metrics: Mapping[str, Any]) -> str:
    """Which of two models is better, as far as the evidence goes."""
    own, other = metrics["model"], metrics["against"]
    if not metrics["differing_rows"]:
        return f"{own} and {other} predict the same for every row."
    low, high, estimate = (metrics[f"difference{end}"] for end in ("_low", "_high", ""))
    gap = "not known" if estimate is None else f"{100 * estimate:+.1f} points"
    figures = f"The difference in accuracy is {gap} (95% interval {100 * low:+.1f} to {100 * high:+.1f})."
    if low <= 0 <= high:
        return f"Too close to call: {own} may be better or worse than {other}. {figures}"
    if metrics["reviewed_rows"]:
        return f"{own} is {'better' if low > 0 else 'worse'} than {other}. {figures}"
    return (
        f"{own} agrees with the file's labels {'more' if low > 0 else 'less'} often than {other} does. {figures} "
        "If labels are wrong, only answers can tell which model is better."
    )


def basis(metrics: Mapping[str, Any]) -> list[str]:
    """What the scores rest on, and what they leave out."""
    said = {
        "seen_in_training": "Left out, as they are also training rows: {:,}.",
        "incomplete_rows": "Left out, as they have no label or no text: {:,}.",
        "cut_rows": "Texts that are longer than the model reads, and were cut: {:,}.",
        "reviewed_rows": "Rows in the reviewed sample: {:,}.",
        "open_rows": "Of those, skipped or without a true label: {:,}. The intervals cover whatever they may be.",
        "unused_answers": "Answers that are not used, as `review` did not draw their rows: {:,}.",
    }
    notes = [text.format(metrics[key]) for key, text in said.items() if metrics[key]]
    return [f"Rows scored: {metrics['scored_rows']:,}.", *notes]


def write_report(
    path: Path, metrics: Mapping[str, Any], differences: Sequence[Sequence[Any]], next_commands: Sequence[str]
) -> None:
    """Each of the `differences` is a row's number, text and label, and the two predictions."""
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters.update(percent=percent, number="{:,}".format)
    classes = sorted(metrics["by_class"].items(), key=lambda item: (item[1]["recall"] is None, item[1]["recall"]))
    page = templates.get_template("evaluation.html").render(
        metrics=metrics,
        headlines=headlines(metrics),
        basis=basis(metrics),
        classes=classes[:_CLASSES],
        differences=differences[:_DIFFERENCES],
        next_commands="\n".join(next_commands),
    )
    write_text(path, page)
