"""Score a model on a file whose labels may be wrong, alone or against another model."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..data.config import LabelConfig
from ..data.frames import index_of
from ..errors import InputError, check_range, memory_advice
from ..files import PathLike
from ..flags import REQUIRED, option
from ..labels.record import Record
from ..output import evaluation_report as words
from ..output.console import tell
from ..review.collecting import with_sheets
from ..run.data_config import FILE_HELP, SheetConfig
from ..run.evaluation.folder import DIFFERENCES, earlier_evaluation, next_reviews, write_evaluation
from ..run.evaluation.reading import Trial
from ..run.evaluation.results import measure
from ..run.evaluation.scores import Guesses
from ..run.served import MODEL_HELP, Served
from ..run.storage.folder import EVALUATION, METRICS, REPORT, RunFolder
from ..run.storage.record import collected_sheets, stored_record, whole_record
from ..trainers.processes import join, on_main


@dataclass(frozen=True, kw_only=True)
class EvaluateConfig(LabelConfig):
    run_or_model: PathLike = option(REQUIRED, MODEL_HELP, positional=True, metavar="RUN_OR_MODEL")
    data: Any = option(REQUIRED, FILE_HELP, positional=True, metavar="FILE")
    output_dir: Path = option(REQUIRED, "a new folder, or that of the same evaluation", metavar="DIR")
    against: PathLike | None = option(None, "a second run or model, to compare with", metavar="OTHER")
    reviewed: Any = option(
        (),
        "a filled sheet from `review DIR`, or DIR for all its answers; repeatable",
        action="append",
        metavar="SHEET",
    )
    allow_new_classes: bool = option(False, "let a correction name a class that the file and the models lack")
    batch_size: int = option(32, "32 by default", metavar="N")


def main(config: EvaluateConfig) -> None:
    evaluate(config)


def evaluate(config: EvaluateConfig) -> RunFolder:
    check_range("batch_size", config.batch_size, 1)
    folder = Path(config.output_dir).expanduser()
    earlier = earlier_evaluation(folder)
    models = [Served(name) for name in (config.run_or_model, config.against) if name is not None]
    trial = Trial.read(config.data, models, config)
    given = _with_given_answers(trial.record, earlier, config)
    # The page's answers stay in their own file, where they can still be changed or taken back.
    record = with_sheets(
        given, collected_sheets(earlier) if earlier else [], allow_new_classes=config.allow_new_classes
    )
    # No model weighs the reviewers here, so a row on which they are tied stays open.
    trial = replace(trial, record=record)
    join()
    with memory_advice("Lower --batch-size."):
        guesses, cut = trial.predict(config.batch_size)
    _show(run := on_main(lambda: _write(folder, config, trial, given, guesses, cut)))
    return run


def _write(
    folder: Path, config: EvaluateConfig, trial: Trial, given: Record, guesses: list[Guesses], cut: int
) -> RunFolder:
    from ..run.storage.results import repeatable_options

    models, rows, answers = trial.models, trial.record.examples, trial.record.answers()
    (design, found), options = measure(trial, guesses, answers), repeatable_options(config)
    metrics = {
        "method": EVALUATION,
        "task": rows.task,
        "model": models[0].name,
        "against": models[1].name if len(models) > 1 else None,
        "inputs": {"data": rows.table.name, **{f"{role}_column": name for role, name in vars(rows.columns).items()}},
        "options": {name: value for name, value in options.items() if name != "reviewed" and value is not False},
        "working_folder": str(Path.cwd()),
        "rows": len(rows),
        "cut_rows": cut,
        "classes": rows.class_counts(),
        **found,
    }
    if metrics["against"]:
        metrics["verdict"] = words.verdict(metrics)
    stored = replace(given, examples=rows)
    write_evaluation(RunFolder(folder, metrics), stored, answers, design, guesses, index_of(config.data))
    return RunFolder.load(folder)


def _with_given_answers(record: Record, earlier: RunFolder | None, config: EvaluateConfig) -> Record:
    """Those that the folder was given before, then those of other evaluations, and then those of the sheets."""
    how: dict[str, Any] = {"allow_new_classes": config.allow_new_classes}
    sources = SheetConfig(reviewed=config.reviewed).sheets
    folders = [one for one in sources if isinstance(one, str | Path) and Path(one, METRICS).is_file()]
    if earlier:
        before = stored_record(earlier)
        _check_same(before, record, earlier, config)
        record = before.carried_to(record.examples, record.class_map, str(earlier.path))
    for folder in folders:
        other = whole_record(RunFolder.load(folder), **how).carried_to(record.examples, record.class_map, str(folder))
        record = replace(record, populations={**record.populations, **other.populations}).added(other.lines, **how)
    return with_sheets(record, [one for one in sources if not any(one is folder for folder in folders)], **how)


def _check_same(before: Record, now: Record, earlier: RunFolder, config: EvaluateConfig) -> None:
    models = Path(earlier.metrics["working_folder"], earlier.metrics["model"]), Path(config.run_or_model)
    is_same_model = earlier.metrics["model"] == str(config.run_or_model) or len({one.resolve() for one in models}) == 1
    if not is_same_model or before.examples.text_columns != now.examples.text_columns:
        raise InputError(
            f"{earlier.path} holds the evaluation of another {'file' if is_same_model else 'model'}. Choose another "
            f"--output-dir; --reviewed {earlier.path} carries its answers over."
        )


def _show(run: RunFolder) -> None:
    metrics = run.metrics
    for note in words.basis(metrics):
        tell("Data", note)
    for key, title in words.headlines(metrics).items():
        tell("Score", f"{title}: {words.with_interval(metrics, key)}")
    if metrics["against"]:
        tell("Verdict", metrics["verdict"])
        tell("Differ", f"on {metrics['differing_rows']:,} rows, which are in {run.path / DIFFERENCES}")
    tell("Report", str(run.path / REPORT))
    for number, line in enumerate(next_reviews(run)):
        tell("Or" if number else "Next", line)
