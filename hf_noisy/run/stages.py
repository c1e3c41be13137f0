"""A run's stages, in order: adapt the encoder, teach, train the student, score the labels, write."""

import gc
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import staged
from ..output.card import write_card
from ..output.console import tell
from ..output.hub import Destination
from ..review.judging import judge
from ..trainers.processes import join, on_main
from .confidence import StoredConfidence
from .config import RunConfig
from .estimates import estimate_noise
from .inputs import Inputs
from .llm_labels import checked_by, labelled_by
from .planning.plan import Plan, make_plan
from .planning.training_arguments import typed_for_run
from .sharing import embedding_together
from .storage.folder import CHECKPOINTS, METRICS, MODEL, RunFolder
from .storage.results import repeatable_options, write_results
from .storage.workspace import begun_with, claimed
from .student.confidence import calibrate
from .student.side_stages import SIDE_STAGES
from .student.training import Student, train_student
from .teaching import describe_embedder, describe_lesson, teach

# What the model's own folder and card may say of these results.
_PUBLIC = (
    *("validation", "test", "estimates", "by_class", "faults"),
    *("tapt", "lora", "fitted_head", "stages", "calibration"),
)


def execute(config: RunConfig, inputs: Inputs) -> RunFolder:
    folder, arguments = config.folder, typed_for_run(config.training_arguments)
    if "resume_from_checkpoint" in arguments:
        raise InputError("Use --resume in place of --resume-from-checkpoint: it finds the checkpoint itself.")
    destination = Destination.take_from(arguments, folder)
    join(**arguments)
    plan = make_plan(config, inputs, arguments, on_main(lambda: begun_with(folder)) if config.resume else {})
    with claimed(folder, plan.recipe, resume=config.resume):
        if on_main((folder / METRICS).exists):
            tell("Resume", f"{folder} is already finished")
        else:
            _run(plan, folder)
        # Checkpoints serve a resume. Only a user who set how to save them has another use for them.
        shutil.rmtree(folder / CHECKPOINTS / SIDE_STAGES, ignore_errors=True)
        if not any(name.startswith("save_") for name in arguments):
            on_main(lambda: _empty(folder / CHECKPOINTS))
    # A trainer and its callbacks refer to each other, and hold a model and its optimizer until they are collected.
    gc.collect()
    if destination:
        on_main(lambda: destination.push(folder / MODEL))
    return on_main(lambda: RunFolder.load(folder))


def _run(plan: Plan, folder: Path) -> None:
    started, inputs = time.monotonic(), plan.inputs
    found: dict[str, Any] = {
        "method": plan.method,
        "reason": plan.reason,
        "model": str(plan.model),
        "options": repeatable_options(plan.config),
        "lora": plan.config.lora,
        "tapt": None,
    }
    if plan.adaptation:
        encoder, perplexity = plan.adaptation.cached(folder / CHECKPOINTS / "tapt")
        plan, found["tapt"] = replace(plan, model=encoder), {"perplexity": perplexity}

    teacher = None
    if inputs.task.has_teacher:
        embedder = plan.embedder()
        teacher, judgement = embedding_together(embedder, lambda: teach(inputs, embedder, plan.seed, plan.unlabelled))
        found["embedder"] = describe_embedder(embedder)
        del embedder
    else:
        judgement = judge(inputs.record, inputs.task)
    inputs = replace(inputs, judgement=judgement)
    plan = replace(plan, inputs=inputs)

    student = train_student(plan, teacher, folder)
    inputs, teacher = student.plan.inputs, student.teacher
    if teacher is not None and plan.follows_teacher:
        found["teacher"] = describe_lesson(teacher.lesson, inputs.task, has_votes=inputs.train.votes is not None)
    found |= student.results()

    def write() -> None:
        found["estimates"] = estimate_noise(inputs) | student.estimates
        found["calibration"], confidence = calibrate(inputs, teacher, student.trainer, student.held_out)
        _export(student, inputs, found, confidence, folder / MODEL)
        write_results(folder, inputs, teacher, student.scores, found, started)

    on_main(write)


def _export(
    student: Student, inputs: Inputs, found: dict[str, Any], confidence: StoredConfidence | None, model_folder: Path
) -> None:
    public = {name: found[name] for name in _PUBLIC if name in found}
    reading = {"text_pairs": bool(inputs.train.pairs), "by_character": inputs.train.table.layout.by_character}
    student.trainer.model.info.update(public | reading, reviewed_rows=inputs.answers.count)
    if inputs.train.votes is not None:
        student.trainer.model.info["sources"] = len(inputs.train.votes.sources)
    student.trainer.model.info.update(labelled_by=labelled_by(inputs.train), checked_by=checked_by(inputs.record))
    shutil.rmtree(model_folder, ignore_errors=True)
    with staged(model_folder) as partial:
        student.trainer.export(partial)
        if confidence:
            confidence.save(partial)
            write_card(partial)


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)
