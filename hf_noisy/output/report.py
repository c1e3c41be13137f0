"""A run's report: one HTML file that needs nothing else."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader

from ..constants import IGNORE_INDEX
from ..data.examples import Examples, Label
from ..data.votes.ballots import Votes, indicators
from ..files import write_text
from ..labels.answers import Answers
from ..tasks import task_named
from . import wording

_SUSPECTS = 500
# The heat map's columns may be this many characters wide in all.
_HEAT_MAP_WIDTH, _NARROWEST_COLUMN = 48, 5
_PAIRS = 15
_CHARACTERS = 400
_CURVES = {
    "loss": "Training loss",
    **{f"eval_{name}": f"Validation {words}" for name, words in wording.METRIC_NAMES.items()},
    "beta": "Mean β",
}


class Suspects(NamedTuple):
    """The rows, and what a run thinks of each label. `doubts` say which part of a label is suspect."""

    train: Examples
    answers: Answers
    p_wrong: np.ndarray
    suggested: Sequence[Label]
    doubts: Sequence[str | None] | None


def write_report(
    path: Path, metrics: Mapping[str, Any], suspects: Suspects, next_commands: Sequence[str], **parts: Any
) -> None:
    """`parts` are further values for the templates."""
    train, answers, p_wrong, suggested, doubts = suspects
    labelled = np.array(train.labelled_rows, dtype=int)
    open_rows = labelled[np.array(answers.marks)[labelled] < 0]
    disputes = [old != new for old, new in zip(train.labels, suggested, strict=True) if IGNORE_INDEX not in (old, new)]
    worst = [
        {
            "row": row,
            "texts": [column[row] for column in train.text_columns],
            "label": train.label_name(row),
            "suggested": train.show(row, suggested[row]) or "",
            "doubt": doubts and doubts[row],
            "p_wrong": p_wrong[row],
        }
        for row in open_rows[np.argsort(-p_wrong[open_rows], kind="stable")[:_SUSPECTS]].tolist()
    ]
    history = metrics.get("history", [])
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters.update(percent=wording.percent, interval=wording.interval, number="{:,}".format)
    templates.filters["direction"] = _direction
    page = templates.get_template("report.html").render(
        {**metrics, **parts, **_confusions(train, suggested)},
        train=train,
        found=wording.findings(metrics["findings"]),
        task=task_named(metrics["task"]),
        source=Path(train.table.name).name,
        meaning=wording.p_wrong_meaning(metrics),
        disputed=float(np.mean(disputes)) if len(disputes) == len(labelled) > 0 else None,
        fair_sample=wording.has_fair_sample(metrics),
        scale_names=wording.SCALE_NAMES,
        metric_names=wording.METRIC_NAMES,
        curves=[curve for name, title in _CURVES.items() if (curve := _curve(history, name, title))],
        baseline=wording.baseline,
        weakest_classes=wording.weakest_classes,
        distinct_rows=lambda rows: sorted({train.labels[row]: row for row in reversed(rows)}.values()),
        next_commands=next_commands,
        suspects=worst,
        open_rows=len(open_rows),
        characters=_CHARACTERS,
    )
    write_text(path, page)


def _confusions(train: Examples, suggested: Sequence[Label]) -> dict[str, Any]:
    """Given labels, or votes, against suggested ones: a `heat_map` where that fits, else the commonest `pairs`."""
    (given, instead), classes = train.confusions(suggested), train.classes
    counts, sizes = Counter(zip(given, instead, strict=True)), Counter(given)
    if isinstance(train.votes, Votes) and not train.votes.sets:
        counts, sizes = _count_votes(train.votes, np.array(suggested))
    if not counts:
        return {}
    if sum(max(len(name), _NARROWEST_COLUMN) for name in classes) <= _HEAT_MAP_WIDTH:
        ids = range(len(classes))
        rows = [[(counts[old, new], counts[old, new] / max(sizes[old], 1)) for new in ids] for old in ids]
        return {"heat_map": {"names": classes, "rows": rows}}
    disputed = [(old, new, count) for (old, new), count in counts.most_common() if old != new and min(old, new) >= 0]
    return {
        "pairs": [(classes[old], classes[new], count, count / sizes[old]) for old, new, count in disputed[:_PAIRS]]
    }


def _count_votes(votes: Votes, suggested: np.ndarray) -> tuple[Counter[tuple[int, int]], Counter[int]]:
    """How many votes for each class are on the rows of each suggested one, and how many there are in all."""
    kept = suggested[votes.rows] >= 0
    cells = (votes.choices[kept].T @ indicators(suggested[votes.rows[kept]], votes.num_classes)).todok()
    counts, sizes = Counter[tuple[int, int]](), Counter[int]()
    for (said, truth), count in cells.items():
        if whole := round(float(count)):
            counts[int(said), int(truth)] = whole
            sizes[int(said)] += whole
    return counts, sizes


def _direction(text: str) -> str:
    """That of most of the words. A browser goes by the first letter, which may be that of a foreign name."""
    kinds = Counter(unicodedata.bidirectional(word[0]) for word in re.findall(r"[^\W\d_]+", text[:_CHARACTERS]))
    return (
        "rtl" if kinds["R"] + kinds["AL"] > kinds["L"] else "auto" if kinds["R"] + kinds["AL"] == kinds["L"] else "ltr"
    )


def _curve(history: Sequence[Mapping[str, float]], name: str, title: str) -> dict[str, Any] | None:
    """A logged value over the steps, with its points placed in a unit square."""
    points = np.array([(log["step"], log[name]) for log in history if name in log])
    if not len(points) or (name == "beta" and points[:, 1].min() == 1):
        return None
    steps, values = points.T
    low, high = values.min(), values.max()
    heights = (values - low) / (high - low) if high > low else np.full(len(values), 0.5)
    label = "{:.0%}" if name.startswith("eval_") else "{:.2f}"
    return {
        "title": title,
        "points": np.column_stack([steps / max(steps.max(), 1), heights]).tolist(),
        "low": label.format(low),
        "high": label.format(high),
        "steps": int(steps.max()),
    }
