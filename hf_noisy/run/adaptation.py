"""TAPT, alone or as a run's first stage."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import datasets

from ..data.examples import digest
from ..errors import InputError
from ..files import PathLike, cache_folder, staged
from ..model_folder import read_info
from ..modeling.adapters import default_lora
from ..modeling.loading import load_config
from ..output.console import tell
from ..trainers.processes import copy_from_main, on_main
from ..trainers.tapt import TaptConfig, TaptTrainer, check_adaptable
from .inputs import split_off
from .planning.defaults import (
    count_processes,
    model_identity,
    result_settings,
    steps_per_epoch,
    tapt_settings,
    with_schedule,
)
from .planning.training_arguments import build_config
from .runner import run_stage, silence, take_shortcuts


class Adaptation:
    """One model's TAPT on one set of texts. Making it checks all that can be checked without the weights."""

    def __init__(self, texts: list[str], model: PathLike, options: Mapping[str, Any], *, lora: bool) -> None:
        self.texts = [text for text in dict.fromkeys(texts) if text.strip()]
        if len(self.texts) < 2:
            raise InputError("TAPT needs at least two different texts. Check --text-column.")
        processes = count_processes(TaptConfig, options)
        self.model, self.model_config, self.lora = model, load_config(model), lora
        check_adaptable(self.model_config)
        self.rows, self.held_out = split_off(range(len(self.texts)), min(max(len(self.texts) // 20, 1), 500))
        settings = tapt_settings(options, self.model_config, rows=len(self.rows), processes=processes, lora=lora)
        per_epoch = steps_per_epoch(settings, len(self.rows), processes)
        self.settings = with_schedule(settings, per_epoch=per_epoch, validating=False, keep_best=False)
        self.processes = processes

    def recipe(self) -> dict[str, Any]:
        return {
            "the texts": digest(self.texts),
            **model_identity(self.model),
            "lora": self.lora,
            "processes": self.processes,
            **result_settings(self.settings),
        }

    def cached(self, checkpoints: Path) -> tuple[Path, dict[str, float]]:
        """The adapted encoder's folder and perplexities. It is made only if no earlier run has made it."""
        folder = cache_folder() / "tapt" / digest(self.recipe())
        if on_main(folder.exists):
            tell("TAPT", f"reusing the encoder that was adapted to these texts, in {folder}")
        else:
            self.run(checkpoints / "adapted", checkpoints)
            on_main(lambda: _move_to_cache(checkpoints / "adapted", folder))
        on_main(lambda: shutil.rmtree(checkpoints, ignore_errors=True))
        copy_from_main(folder)
        return folder, read_info(folder)["perplexity"]

    def run(self, folder: Path, checkpoints: Path) -> None:
        train, held_out = (
            datasets.Dataset.from_dict({"text": [self.texts[row] for row in rows]})
            for rows in (self.rows, self.held_out)
        )
        args = build_config(TaptConfig, {**self.settings, "output_dir": str(checkpoints)})
        trainer = TaptTrainer(
            self.model,
            args,
            train_dataset=train,
            eval_dataset=held_out,
            peft_config=default_lora() if self.lora else None,
        )
        silence(trainer)
        take_shortcuts(trainer)
        objective = f" and {trainer.objective.replace('_', ' ')}" if trainer.objective else ""
        tell("TAPT", f"masked LM{objective} on {len(train):,} texts")
        before = trainer.evaluate()["eval_perplexity"]
        run_stage(trainer, "TAPT", self.settings)
        after = trainer.evaluate()["eval_perplexity"]
        tell("TAPT", f"perplexity on {len(held_out):,} held-out texts: {before:,.1f} before, {after:,.1f} after")
        trainer.model.info["perplexity"] = {"before": before, "after": after}
        trainer.save_model(folder)


def _move_to_cache(adapted: Path, folder: Path) -> None:
    try:
        with staged(folder) as partial:
            shutil.move(adapted, partial)
    except OSError:
        # Another run may have put the same encoder there in the meantime.
        if not folder.exists():
            raise
