"""The expected time, a progress bar and the validation scores of one stage of training."""

import time
from typing import Any

from rich.progress import Progress
from transformers import TrainerCallback

from .console import duration, tell

# The first step warms up, and the next few set the estimate.
_TIMED_STEPS = 4


class ShowProgress(TrainerCallback):
    def __init__(self, stage: str, *, bar: bool) -> None:
        self.stage = stage
        self.bar = Progress(transient=True)
        self.bar.disable = not (bar and self.bar.console.is_terminal)
        self.task = self.bar.add_task(stage)
        self.step_ends: list[float] = []

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.bar.update(self.task, completed=state.global_step, total=state.max_steps)
        if len(self.step_ends) > _TIMED_STEPS:
            return
        self.step_ends.append(time.monotonic())
        if len(self.step_ends) > _TIMED_STEPS or state.global_step == state.max_steps:
            pace = (self.step_ends[-1] - self.step_ends[0]) / max(len(self.step_ends) - 1, 1)
            expected = duration(pace * (state.max_steps - state.global_step))
            tell(self.stage, f"{state.max_steps:,} steps, expected to take about {expected}")
            if not self.bar.disable:
                self.bar.start()

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], **kwargs: Any) -> None:
        if "eval_accuracy" in metrics:
            tell(self.stage, f"step {state.global_step:,}, validation accuracy {metrics['eval_accuracy']:.1%}")

    def close(self) -> None:
        if not self.bar.disable:
            self.bar.stop()
