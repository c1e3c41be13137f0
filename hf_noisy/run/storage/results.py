"""Writing what an audit and a trained run have in common."""

import os
import time
from pathlib import Path
from typing import Any

from ...files import write_versioned
from ...flags import given_options
from ...output.report import Suspects, write_report
from ...teacher import Teacher
from ..findings import find_problems
from ..inputs import Inputs
from ..scores import LabelScores
from ..sources import write_sources
from ..summary import next_commands
from ..teaching import save_teacher, scale_of
from .folder import FORMAT_VERSION, METRICS, REPORT, TEACHER, RunFolder
from .lesson import save_lesson
from .record import write_record
from .rows import write_rows

# These say where one command's results went, or are secret, and so have no place in the next command.
_NOT_REPEATED = ("output_dir", "resume", "next_free", "push_to_hub", "hub_")


def write_results(
    folder: Path, inputs: Inputs, teacher: Teacher | None, scores: LabelScores, found: dict[str, Any], started: float
) -> None:
    """Write all but the model. `found` is what the stages add to `metrics.json`, which marks the run as finished."""
    train = inputs.train
    metrics = {
        "task": inputs.task.name,
        "inputs": inputs.sources(),
        "classes": train.class_counts(),
        "scale": scale_of(teacher),
        "rows": len(train),
        "unlabelled_rows": len(train) - train.labelled_count,
        "reviewed_rows": inputs.answers.count,
        "answers_in_doubt": list(inputs.answers.doubted),
        "unsampled_rows": inputs.sample.unsampled,
        "working_folder": str(Path.cwd()),
        "p_wrong_is_probability": found.get("teacher", {}).get("calibrated", False),
        **found,
        "findings": find_problems(inputs, teacher),
    }
    scores.overrule(train, inputs.answers)
    write_rows(folder, train, inputs.answers, scores, inputs.index)
    write_record(folder, inputs.record)
    if teacher is not None:
        save_teacher(teacher, len(train), folder)
        save_lesson(teacher.lesson, folder / TEACHER)
    suspects = Suspects(train, inputs.answers, scores.p_wrong, scores.suggested, scores.parts.get("suspect"))
    commands = next_commands(RunFolder(folder, metrics))
    parts = {"has_test": inputs.test is not None, "opinions": inputs.record.opinions}
    write_report(folder / REPORT, metrics, suspects, commands, **parts, **write_sources(folder, inputs, teacher))
    write_versioned(folder / METRICS, {**metrics, "seconds": round(time.monotonic() - started, 1)}, FORMAT_VERSION)


def repeatable_options(config: Any) -> dict[str, Any]:
    """The options that the user gave, as far as a command line can give them again."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [item for item in map(plain, value) if isinstance(item, str)] or None
        return (
            str(value) if isinstance(value, os.PathLike) else value if isinstance(value, str | int | float) else None
        )

    given = {name: plain(value) for name, value in given_options(config).items() if not name.startswith(_NOT_REPEATED)}
    return {name: value for name, value in given.items() if value is not None}
