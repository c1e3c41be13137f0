"""Where the time of one `train` goes, and how near its steps come to the machine's fastest product.

The one cell is named after the race of `benchmarks.speed` whose model and data it uses: `sst2`, or `gpu` on a GPU.
"""

import argparse
import cProfile
import os
import pstats
import shutil
from functools import partial
from pathlib import Path
from typing import Any

import torch

import hf_noisy

from .cells import HERE, Grid, argument_parser, labelled, read_results, read_split
from .figures import Table
from .processes import best_product_rate, hardware
from .speed import RACES, USUAL

# Each with the end of its function's file name, and the function.
STAGES = {
    "loading the model and tokenising": ("course.py", "build_trainer"),
    "the embeddings and the teacher": ("teaching.py", "teach"),
    "the fitted head": ("student/head_start.py", "fit_head"),
    "forward": ("base.py", "compute_loss"),
    "backward": ("accelerator.py", "backward"),
    "clipping gradients": ("accelerator.py", "clip_grad_norm_"),
    "the optimizer": ("accelerate/optimizer.py", "step"),
    "checkpoints": ("base.py", "_save_checkpoint"),
    "the model, labels.csv and the report": ("stages.py", "write"),
}


def measure(args: argparse.Namespace, name: str, folder: Path) -> dict[str, Any]:
    race, operations, profile = RACES[name], 0, cProfile.Profile()
    os.environ["HF_NOISY_CACHE"] = str(folder / "cache")

    def count(module: torch.nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        """A linear layer does a product forward, one backward, and one more unless it is frozen."""
        nonlocal operations
        if isinstance(module, torch.nn.Linear) and output.requires_grad:
            operations += (4 + 2 * module.weight.requires_grad) * inputs[0].numel() * module.out_features

    shutil.rmtree(folder, ignore_errors=True)
    rows = labelled(read_split(args.data, race.data, "train", race.rows))
    # A first run does the imports.
    hf_noisy.fit(rows[:32], folder / "first", model=race.model, max_steps=1)
    shutil.rmtree(folder)
    with torch.nn.modules.module.register_module_forward_hook(count):
        run = profile.runcall(hf_noisy.fit, rows, folder, model=race.model, max_length=USUAL["max-length"])
    shutil.rmtree(folder)
    calls = pstats.Stats(profile).stats.items()  # type: ignore[attr-defined]

    def seconds(file: str, function: str) -> float:
        return sum(times[3] for (path, _, called), times in calls if called == function and path.endswith(file))

    total = seconds("api.py", "fit")
    dtype = {"bf16": torch.bfloat16, "fp16": torch.float16}.get(run.metrics["settings"]["precision"], torch.float32)
    return {
        "shares": {stage: seconds(*place) / total for stage, place in STAGES.items()},
        "rate": operations / seconds("runner.py", "run_stage"),
        "best_rate": best_product_rate(dtype),
        "seconds": round(total, 1),
        "hardware": hardware(),
    }


def time_spent() -> Table:
    yield ["stage", "share of the time"]
    for result in list(read_results(HERE / "results/time_spent.jsonl").values())[:1]:
        yield from ([stage, f"{share:.1%}"] for stage, share in result["shares"].items())
        yield ["all else", f"{1 - sum(result['shares'].values()):.1%}"]


TABLES = (time_spent,)


def main() -> None:
    args, name = argument_parser(__doc__).parse_args(), "gpu" if torch.cuda.is_available() else "sst2"
    Grid("time_spent", args).run(name, partial(measure, args, name))


if __name__ == "__main__":
    main()
