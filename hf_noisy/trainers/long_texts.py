"""Training and evaluating on texts that are longer than the model reads at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import InputError
from ..modeling.chunks import TOKEN_COLUMNS, Chunker
from ..modeling.loading import choose_max_length
from ..modeling.rows import is_stream
from ..modeling.sampling import Draw, DrawnRows, RowPreparer
from ..modeling.wrapper import NoisyOutput
from .head_start import HeadStartTrainer


class LongTextTrainer(HeadStartTrainer):
    """Acts on `args.max_chunks`. A training step reads one chunk of a row, and all else the mean over its chunks.

    So an epoch costs no more than it would on truncated texts. A batch with all chunks is `[rows, chunks, tokens]`.
    """

    def __init__(self, model: Any, args: Any, *, data_collator: Any, **kwargs: Any) -> None:
        if args.max_chunks > 1:
            if not self.encoding.reads_chunks:
                raise InputError(f"max_chunks is for classes and sets, and the task has {self.task.label}.")
            if self.processing_class is None or is_stream(self.train_dataset):
                raise InputError("max_chunks needs a tokenizer as processing_class, and rows that are not a stream.")
            data_collator = _ChunkCollator(self._chunker(), data_collator)
        super().__init__(model, args, data_collator=data_collator, **kwargs)

    def _chunker(self) -> Chunker:
        args, tokenizer = self.args, self.processing_class
        max_length = args.max_length or choose_max_length(None, tokenizer, getattr(self.model, "config", None))
        return Chunker(tokenizer, max_length, args.max_chunks)

    def _get_dataloader(self, dataset: Any, *args: Any, **kwargs: Any) -> Any:
        if self.args.max_chunks > 1 and isinstance(dataset, DrawnRows):
            seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
            dataset = DrawnRows(dataset.rows, partial(_one_chunk, self._chunker(), seed, dataset.prepare))
        return super()._get_dataloader(dataset, *args, **kwargs)

    def _row_lengths(self) -> np.ndarray:
        lengths = super()._row_lengths()
        return lengths if self.args.max_chunks == 1 else lengths / np.ceil(lengths / self.args.max_length).clip(1)

    def _apply(self, function: Callable[..., Tensor], dataset: Any, rows: np.ndarray | None) -> np.ndarray:
        def of_rows(inputs: dict[str, Any], labels: Tensor) -> Tensor:
            return _mean_over_chunks(lambda chunks: function(chunks, labels), inputs)

        return super()._apply(of_rows if self.args.max_chunks > 1 else function, dataset, rows)

    def prediction_step(self, model: nn.Module, *args: Any, **kwargs: Any) -> Any:
        reader = _ChunkReader(model).eval() if self.args.max_chunks > 1 else model
        return super().prediction_step(reader, *args, **kwargs)


def _one_chunk(
    chunker: Chunker, seed: int, prepare: RowPreparer | None, row: dict[str, Any], draw: Draw
) -> dict[str, Any]:
    """A row's first visit reads a chunk that the seed chooses, and each later epoch the next one."""
    chunks = chunker.split([prepare(row, draw) if prepare else row]).inputs
    first = np.random.default_rng([seed, draw.row]).integers(len(chunks))
    return chunks[(first + draw.epoch) % len(chunks)]


@dataclass
class _ChunkCollator:
    """Where a row has fewer chunks than another, the rest have an attention mask of 0."""

    chunker: Chunker
    collator: Callable[[list[Any]], dict[str, Tensor]]

    def __call__(self, features: list[Any]) -> dict[str, Tensor]:
        chunks, counts = self.chunker.split(features)
        batch = self.collator(chunks)
        if len(chunks) == len(features):
            return batch
        by_row = {name: values.split(counts.tolist()) for name, values in batch.items()}
        return {
            name: nn.utils.rnn.pad_sequence(list(rows), batch_first=True)[
                :, slice(None) if name in TOKEN_COLUMNS else 0
            ]
            for name, rows in by_row.items()
        }


class _ChunkReader(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, **inputs: Any) -> NoisyOutput:
        return NoisyOutput(logits=_mean_over_chunks(lambda chunks: self.model(**chunks).logits, inputs))


def _mean_over_chunks(function: Callable[[dict[str, Any]], Tensor], inputs: dict[str, Any]) -> Tensor:
    """`function` gives a vector for each row. It gets the rows' first chunks, then their second ones, and so on."""
    if inputs["input_ids"].ndim == 2:
        return function(inputs)
    present, values = inputs["attention_mask"].any(-1), []
    for number, rows in enumerate(present.T):
        chunks = {
            name: given[rows, number] if name in TOKEN_COLUMNS else given[rows] for name, given in inputs.items()
        }
        values.append(function(chunks).float())
    sums = values[0].index_add(0, present.T.nonzero()[len(present) :, 1], torch.cat(values[1:]))
    return sums / present.sum(1, keepdim=True)
