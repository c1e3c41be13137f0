"""A run's report: one HTML file that needs nothing else."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from . import wording
from .data.examples import Examples
from .files import write_text
from .maths.noise import count_pairs
from .review.answers import Answers

_SUSPECTS = 500
_HEAT_MAP_CLASSES = 15
_CHARACTERS = 400
_CURVES = {"loss": "Training loss", "eval_accuracy": "Validation accuracy", "beta": "Mean β"}


def write_report(
    path: Path,
    metrics: Mapping[str, Any],
    train: Examples,
    answers: Answers,
    p_wrong: np.ndarray,
    suggested: np.ndarray,
) -> None:
    labels = np.array(train.labels)
    open_rows = np.flatnonzero((labels >= 0) & (np.array(answers.marks) < 0))
    suspects = [
        {
            "row": row,
            "texts": [column[row] for column in train.text_columns],
            "label": train.classes[labels[row]],
            "suggested": train.classes[suggested[row]],
            "p_wrong": p_wrong[row],
        }
        for row in open_rows[np.argsort(-p_wrong[open_rows], kind="stable")[:_SUSPECTS]].tolist()
    ]
    templates = Environment(loader=PackageLoader("hf_noisy"), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters.update(percent=wording.percent, interval=wording.interval, number="{:,}".format)
    page = templates.get_template("report.html").render(
        metrics,
        source=Path(train.table.name).name,
        run=shlex.quote(path.absolute().parent.name),
        meaning=wording.p_wrong_meaning(metrics),
        disputed=float((suggested != labels)[labels >= 0].mean()),
        heat_map=_heat_map(labels, suggested, train.classes),
        curves=[curve for name, title in _CURVES.items() if (curve := _curve(metrics["history"], name, title))],
        suspects=suspects,
        open_rows=len(open_rows),
        characters=_CHARACTERS,
    )
    write_text(path, page)


def _heat_map(labels: np.ndarray, suggested: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """Given labels against suggested ones, for the classes that are most often in dispute."""
    counts = count_pairs(labels, suggested, len(classes))
    disputes = counts.sum(0) + counts.sum(1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-disputes, kind="stable")[:_HEAT_MAP_CLASSES])
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    rows = [[(int(counts[i, j]), float(shares[i, j])) for j in shown] for i in shown]
    return {"names": [classes[index] for index in shown], "rows": rows}


def _curve(history: Sequence[Mapping[str, float]], name: str, title: str) -> dict[str, Any] | None:
    """A logged value over the steps, with its points placed in a unit square."""
    points = np.array([(log["step"], log[name]) for log in history if name in log])
    if not len(points) or (name == "beta" and points[:, 1].min() == 1):
        return None
    steps, values = points.T
    low, high = values.min(), values.max()
    heights = (values - low) / (high - low) if high > low else np.full(len(values), 0.5)
    label = "{:.0%}" if name == "eval_accuracy" else "{:.2f}"
    return {
        "title": title,
        "points": np.column_stack([steps / max(steps.max(), 1), heights]).tolist(),
        "low": label.format(low),
        "high": label.format(high),
        "steps": int(steps.max()),
    }
