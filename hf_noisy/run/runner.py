"""Running one trainer as a stage of a run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from transformers import PrinterCallback, ProgressCallback, TrainerCallback

from ..files import PathLike
from ..modeling.inference import Predictor
from ..modeling.wrapper import stock_model
from ..output.console import is_main_process, tell
from ..trainers.base import BaseTrainer
from ..trainers.callbacks import SaveOnSignal
from ..trainers.checkpoints import newest_complete
from ..trainers.classification import ClassificationTrainer
from ..trainers.processes import copy_from_main, on_main
from ..trainers.teaching import TeachingTrainer
from .progress import ShowProgress


class _FetchBest(TrainerCallback):
    """Trainer's last log comes just before it loads the best checkpoint, which only the main process has written."""

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        if args.load_best_model_at_end and "train_loss" in logs:
            best = _fetched(Path(args.output_dir), lambda: state.best_model_checkpoint)
            state.best_model_checkpoint = best and str(best)


def _fetched(folder: Path, find: Callable[[], PathLike | None]) -> Path | None:
    """This machine's copy, in `folder`, of the checkpoint that the main process finds."""
    if (found := on_main(find)) is None:
        return None
    copy_from_main(checkpoint := folder / Path(found).name)
    return checkpoint


def silence(trainer: BaseTrainer) -> None:
    for callback in (PrinterCallback, ProgressCallback):
        trainer.remove_callback(callback)


def take_shortcuts(trainer: BaseTrainer) -> None:
    """Speed-ups that a trainer leaves off by itself, so that it repeats stock Trainer to the last bit."""
    trainer.model.skips_unread_tokens = True
    if isinstance(trainer, TeachingTrainer):
        # A run has a teacher of its own.
        trainer.scores_with_teacher = False
    # With dropout on a CPU, SDPA falls back to float32, and plain attention in bf16 is the faster one.
    if trainer.args.use_cpu and trainer.args.bf16:
        for network in trainer.model.networks():
            stock_model(network).set_attn_implementation("eager")


def run_stage(trainer: BaseTrainer, title: str, options: dict[str, Any]) -> None:
    """Train from the stage's newest complete checkpoint, if any. Ctrl-C and SIGTERM save one before they stop it."""
    silence(trainer)
    progress = ShowProgress(title, bar=is_main_process() and not options.get("disable_tqdm"))
    signals = SaveOnSignal(trainer.accelerator)
    folder = Path(trainer.args.output_dir)
    for callback in (progress, signals, _FetchBest):
        trainer.add_callback(callback)
    if checkpoint := _fetched(folder, lambda: newest_complete(folder)):
        tell(title, f"going on from {checkpoint.name}")
    try:
        with signals.listening():
            trainer.train(resume_from_checkpoint=checkpoint)
    finally:
        progress.close()
        trainer.remove_callback(progress)
        trainer.remove_callback(_FetchBest)


def predictor_of(trainer: ClassificationTrainer) -> Predictor:
    args, model, tokenizer = trainer.args, trainer.model.model, trainer.processing_class
    return Predictor(model, tokenizer, args.max_length, args.per_device_eval_batch_size, args.bf16, args.max_chunks)
