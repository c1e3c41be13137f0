"""Running a model over many texts, in batches of like length, with the results in input order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from peft import PeftModel
from torch import Tensor
from transformers import LogitsProcessorList

from . import loading
from .chunks import Chunker
from .first_token import first_token_only
from .hardware import best_device
from .mean_layer import pool_directly
from .rows import ROWS_AT_ONCE
from .windows import Window, split_into_windows
from .wrapper import stock_model

# Rounding in bf16 moves a logit by far less than this.
_SAFE_MARGIN = 0.25


@dataclass(frozen=True)
class Predictor:
    """A trained model, ready to read texts. Where they come as a sequence, that is one list, or two for pairs.

    The logits of a text that is longer than `max_length` are the mean of those of its chunks, up to `max_chunks`.
    """

    model: Any
    tokenizer: Any
    max_length: int
    batch_size: int = 32
    bf16: bool = False
    max_chunks: int = 1

    @classmethod
    def load(cls, folder: Path, auto_class: Any, max_length: int | None, max_chunks: int = 1) -> Self:
        """A saved model, made quick for inference. It can no longer be trained or saved."""
        model, tokenizer = loading.load_trained(folder, auto_class), loading.load_tokenizer(folder)
        if isinstance(model, PeftModel):
            model = model.merge_and_unload()
        if model.config.pad_token_id is None:
            model.config.pad_token_id = tokenizer.pad_token_id
        pool_directly(model)
        max_length = loading.choose_max_length(max_length, tokenizer, model.config)
        return cls(model.to(best_device()).eval(), tokenizer, max_length, max_chunks=max_chunks)

    @cached_property
    def chunker(self) -> Chunker:
        return Chunker(self.tokenizer, self.max_length, self.max_chunks)

    def is_cut(self, texts: Sequence[list[str]]) -> np.ndarray:
        """Which texts are longer than the model reads."""
        return np.array([cut for part in in_parts(texts) for cut in self.chunker.is_cut(*part)], bool)

    def logits(self, texts: Sequence[list[str]]) -> np.ndarray:
        def read(part: list[list[str]]) -> np.ndarray:
            chunks = self.chunker(*part)
            return chunks.mean(np.array(self._run(chunks.inputs, lambda batch: _as_array(self.model(**batch).logits))))

        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.bf16):
            self._stop_training()
            with first_token_only(stock_model(self.model)):
                return np.concatenate([*map(read, in_parts(texts))] or [np.zeros(0)])

    def logits_and_features(self, texts: Sequence[list[str]]) -> tuple[np.ndarray, np.ndarray]:
        """A text classifier's logits, and the vectors that its last layer makes them from."""
        last = loading.last_linear(stock_model(self.model))
        # In the place of the logits, they are pooled as those would be: by the last token in a decoder.
        with last.register_forward_hook(lambda layer, args, logits: args[0]):
            features = self.logits(texts)
        logits = features @ _as_array(last.weight.detach()).T
        return logits if last.bias is None else logits + _as_array(last.bias.detach()), features

    def class_logits(self, texts: Sequence[list[str]], margin: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Logits that decide as those of float32 do. With `bf16`, only rows of a small `margin` pay for float32."""
        logits = self.logits(texts)
        if self.bf16 and len(close := np.flatnonzero(margin(logits) < _SAFE_MARGIN)):
            logits[close] = replace(self, bf16=False).logits([[column[row] for row in close] for column in texts])
        return logits

    def word_probabilities(self, sentences: Sequence[Sequence[str]]) -> Iterator[tuple[Window, np.ndarray]]:
        """Each window of the sentences, and the probabilities of the tags for each of its words."""

        def read(batch: Any) -> list[np.ndarray]:
            rows = _as_array(self.model(**batch).logits.softmax(-1))
            return [row[mask] for row, mask in zip(rows, _as_array(batch["attention_mask"]) > 0, strict=True)]

        for start in range(0, len(sentences), ROWS_AT_ONCE):
            part = sentences[start : start + ROWS_AT_ONCE]
            windows = list(split_into_windows(self.tokenizer, part, self.max_length))
            for window, row in zip(windows, self._run([window.inputs for window in windows], read), strict=True):
                yield window._replace(sentence=start + window.sentence), row[window.positions]

    def generate(self, texts: Sequence[list[str]]) -> tuple[list[str], np.ndarray]:
        """Greedy outputs, and the geometric mean of each one's token probabilities."""

        def write(batch: Any) -> Iterable[tuple[str, float]]:
            steps: list[Tensor] = []

            def note_best(token_ids: Tensor, scores: Tensor) -> Tensor:
                steps.append(scores.log_softmax(-1).amax(-1))
                return scores

            options = {"max_new_tokens": self.max_length - 1, "num_beams": 1, "do_sample": False}
            token_ids = self.model.generate(**batch, **options, logits_processor=LogitsProcessorList([note_best]))
            written = token_ids[:, 1:] != self.tokenizer.pad_token_id
            written[:, 0] = True
            means = (torch.stack(steps, 1)[:, : written.shape[1]] * written).sum(1) / written.sum(1)
            outputs = self.tokenizer.batch_decode(token_ids, skip_special_tokens=True)
            return zip(map(str.strip, outputs), means.exp().tolist(), strict=True)

        found = (result for part in in_parts(texts) for result in self._run(self.chunker(*part).inputs, write))
        outputs, confidences = zip(*found, strict=True)
        return list(outputs), np.array(confidences)

    def _stop_training(self) -> None:
        # Going through every module takes a tenth of the time that one text does.
        if self.model.training:
            self.model.eval()

    @torch.no_grad()
    def _run(self, rows: Sequence[dict[str, list[int]]], function: Callable[[Any], Iterable[Any]]) -> list[Any]:
        self._stop_training()
        order = np.argsort([len(row["input_ids"]) for row in rows], kind="stable")
        results: list[Any] = []
        for numbers in np.array_split(order, range(self.batch_size, len(order), self.batch_size)):
            batch = self.tokenizer.pad([rows[number] for number in numbers], return_tensors="pt")
            results += list(function(batch.to(self.model.device)))
        return [results[place] for place in np.argsort(order)]


def in_parts(texts: Sequence[list[str]]) -> Iterator[list[list[str]]]:
    starts = range(0, len(texts[0]), ROWS_AT_ONCE)
    return ([column[start : start + ROWS_AT_ONCE] for column in texts] for start in starts)


def _as_array(values: Tensor) -> np.ndarray:
    return values.float().cpu().numpy()
