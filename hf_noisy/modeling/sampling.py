"""Which rows are trained on, in which order, and the data set that serves them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

# Rows are sorted by length within windows of this many steps: little padding, yet new batches every epoch.
_WINDOW = 48
# What a reviewer said of a row. No model takes these as inputs.
ANSWER_COLUMNS = ("is_correct", "corrected_label", "drawn", "dropped")


class Draw(NamedTuple):
    """One visit to a row. A `padding` draw only fills up a step, and takes no part in the loss."""

    row: int
    epoch: int
    phase: int
    padding: bool


RowPreparer = Callable[[dict[str, Any], Draw], dict[str, Any]]


class PhasedSampler(torch.utils.data.Sampler[Draw]):
    """Goes through one or more `phases` of rows each epoch. No optimizer step mixes two of them.

    The order depends only on the seed and the epoch, so a resumed run repeats it and every process agrees on it.
    With one phase and no `lengths`, it is the order of Trainer's own sampler.

    Args:
        phases: the rows of each phase.
        step_size: rows per optimizer step, over all processes.
        last_multiple: the epoch is padded to a multiple of this, so that no process has to repeat a row.
        seed: seeds the order; `None` keeps the rows as they are.
        current_epoch: asked at the start of each epoch.
        lengths: each row's length, to put rows of like length into one step.
    """

    def __init__(
        self,
        phases: Sequence[np.ndarray],
        *,
        step_size: int,
        last_multiple: int,
        seed: int | None,
        current_epoch: Callable[[], int],
        lengths: np.ndarray | None = None,
    ) -> None:
        self.phases, self.step_size, self.seed = phases, step_size, seed
        self.current_epoch, self.lengths = current_epoch, lengths
        multiples = [step_size] * (len(phases) - 1) + [last_multiple]
        self.padding = [-len(rows) % multiple for rows, multiple in zip(phases, multiples, strict=True)]

    def __len__(self) -> int:
        return sum(map(len, self.phases)) + sum(self.padding)

    def __iter__(self) -> Iterator[Draw]:
        epoch = self.current_epoch()
        for phase, (rows, padding) in enumerate(zip(self.phases, self.padding, strict=True)):
            order = (rows if self.seed is None else self._shuffle(rows, self.seed + epoch)).tolist()
            yield from (Draw(row, epoch, phase, padding=False) for row in order)
            yield from [Draw(order[-1], epoch, phase, padding=True)] * padding

    def _shuffle(self, rows: np.ndarray, seed: int) -> np.ndarray:
        generator = torch.Generator().manual_seed(seed)
        rows = rows[torch.randperm(len(rows), generator=generator).numpy()]
        if self.lengths is None:
            return rows
        whole = len(rows) - len(rows) % self.step_size
        window = np.arange(whole) // (_WINDOW * self.step_size)
        steps = rows[np.lexsort((self.lengths[rows[:whole]], window))].reshape(-1, self.step_size)
        return np.concatenate([steps[torch.randperm(len(steps), generator=generator).numpy()].ravel(), rows[whole:]])


class DrawnRows(torch.utils.data.Dataset[dict[str, Any]]):
    """A data set indexed by `Draw`. Each row gets its `row_id`, or −1 as padding, and passes through `prepare`."""

    def __init__(self, rows: Any, prepare: RowPreparer | None = None) -> None:
        self.rows, self.prepare = rows, prepare

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, draw: Draw) -> dict[str, Any]:
        return self.__getitems__([draw])[0]

    def __getitems__(self, draws: list[Draw]) -> list[dict[str, Any]]:
        ids = [draw.row for draw in draws]
        rows = self.rows.__getitems__(ids) if hasattr(self.rows, "__getitems__") else [self.rows[i] for i in ids]
        return [self._serve(row, draw) for row, draw in zip(rows, draws, strict=True)]

    def _serve(self, row: Any, draw: Draw) -> dict[str, Any]:
        feature = {**row, "row_id": -1 if draw.padding else draw.row}
        return self.prepare(feature, draw) if self.prepare else feature


def without_marks(row: dict[str, Any], draw: Draw) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in ANSWER_COLUMNS}
