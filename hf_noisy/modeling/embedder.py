"""Texts to vectors, in one forward pass that is cached on disk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel

from ..errors import memory_advice
from ..files import PathLike
from . import loading
from .chunks import MAX_CHUNKS, Chunker
from .hardware import best_device, has_fast_bf16
from .identity import model_revision
from .mean_layer import without_mean_layer
from .pooling import Pooling, SentenceModules, read_modules
from .vector_cache import VectorCache, key_of
from .windows import split_into_windows
from .wrapper import stock_model

# Texts are sorted by length and cached this many at a time, so a kill loses little.
_ROWS_AT_ONCE = 2048
# The tokens in a batch, padding included.
_CPU_BATCH, _GPU_BATCH = 1024, 16_384
# Attention over more tokens than this is slow on a CPU, and reading it in chunks is as good.
CPU_MAX_LENGTH = 256

Progress = Callable[[int, int], None]


class Embedder:
    """An encoder's vectors for texts or words. The weights are loaded only when a text is not in the cache.

    A sentence encoder is pooled as its `modules.json` says, and any other model by the mean of its tokens. The
    vector of a text that is longer than `max_length` is the mean of those of its chunks.

    Args:
        model: a name on the Hub, or a folder.
        max_length: the most tokens to read at once. By default 256 on a CPU and 512 on a GPU, if the model can.
        max_chunks: the most chunks of a text. The rest of it is cut.
        use_cpu: whether to leave a GPU alone.
        bf16: by default, on where the hardware makes it faster.
        pooling: replaces the checkpoint's own pooling, prompt and dense layers.
        progress: called with the number of new texts that are done, and the number of all.
    """

    def __init__(
        self,
        model: PathLike,
        *,
        max_length: int | None = None,
        max_chunks: int = MAX_CHUNKS,
        use_cpu: bool = False,
        bf16: bool | None = None,
        pooling: Pooling | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.model, self.max_chunks, self.progress = model, max_chunks, progress
        config, self.tokenizer = loading.load_config(model), loading.load_tokenizer(model)
        self.device = best_device(use_cpu)
        usual_length = CPU_MAX_LENGTH if self.device.type == "cpu" else 512
        self.max_length = loading.choose_max_length(max_length, self.tokenizer, config, usual_length)
        self.bf16 = has_fast_bf16(self.device, getattr(config, "hidden_size", 768)) if bf16 is None else bf16
        self.modules = (None if pooling else read_modules(model)) or _only(pooling)
        self.revision = model_revision(model)

    @classmethod
    def of_model(
        cls,
        network: nn.Module,
        tokenizer: Any,
        max_length: int,
        *,
        max_chunks: int = MAX_CHUNKS,
        bf16: bool = False,
        pooling: Pooling | None = None,
    ) -> Self:
        """For an encoder in memory, perhaps with a head on it. Nothing is cached, and its mode is left as it is."""
        embedder = cls.__new__(cls)
        embedder.encoder, embedder.device = _encoder_of(network), next(network.parameters()).device
        embedder.tokenizer, embedder.max_length, embedder.bf16 = tokenizer, max_length, bf16
        embedder.modules, embedder.revision, embedder.progress = _only(pooling), None, None
        embedder.max_chunks = max_chunks
        return embedder

    @cached_property
    def encoder(self) -> Any:
        with torch.random.fork_rng(devices=[]):
            config = without_mean_layer(loading.load_config(self.model))
            return _encoder_of(loading.load_weights(AutoModel, self.model, config=config)[0]).to(self.device)

    def __call__(self, texts: Sequence[str], pairs: Sequence[str] | None = None) -> np.ndarray:
        """`[rows, d]` in float32. A text and its pair are read together."""
        vectors = self.pooled(texts, pairs)
        return self.modules.layers(torch.from_numpy(vectors)).numpy() if len(vectors) else vectors

    def pooled(self, texts: Sequence[str], pairs: Sequence[str] | None = None) -> np.ndarray:
        """The vectors before the checkpoint's dense and normalising layers: what a classifier on it would read."""
        rows = [[text] for text in texts] if pairs is None else list(map(list, zip(texts, pairs, strict=True)))
        entries = self._cached(rows, map(self._key_of_text, rows), self._encode_texts, asdict(self.modules.pooling))
        return _as_matrix(entries, np.float32, len(rows))

    def words(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """`[words, d]` in float16: the state of each word's first sub-word. A long sentence is read in windows."""
        rows = [list(words) for words in sentences if len(words)]
        entries = self._cached(rows, map(key_of, rows), self._encode_words, "words")
        return _as_matrix(entries, np.float16, sum(map(len, sentences)))

    def _key_of_text(self, row: list[str]) -> bytes:
        """A token has at least a byte, so the vector of a short text is the same whatever `max_chunks` is."""
        is_short = len("".join([self.modules.pooling.prompt, *row]).encode(errors="replace")) + 8 <= self.max_length
        return key_of(row if is_short or self.max_chunks == 1 else [*row, self.max_chunks])

    def _cached(
        self, rows: list[list[str]], keys: Iterable[bytes], encode: Callable[[list[list[str]]], list[bytes]], kind: Any
    ) -> list[bytes]:
        """Each row's entry. Only the rows that the cache lacks are encoded, each of them once."""
        settings = {"model": self.revision, "max_length": self.max_length, "bf16": self.bf16, "kind": kind}
        cache = VectorCache(settings) if self.revision else None
        keys = list(keys)
        entries = cache.read(keys) if cache else {}
        new = [(key, row) for key, row in dict(zip(keys, rows, strict=True)).items() if key not in entries]
        for start in range(0, len(new), _ROWS_AT_ONCE):
            part = dict(new[start : start + _ROWS_AT_ONCE])
            encoded = dict(zip(part, encode(list(part.values())), strict=True))
            entries |= cache.add(encoded) if cache else encoded
            if self.progress:
                self.progress(start + len(part), len(new))
        return [entries[key] for key in keys]

    def _encode_texts(self, rows: list[list[str]]) -> list[bytes]:
        pooling = self.modules.pooling
        texts, *pairs = map(list, zip(*rows, strict=True))
        prompt_length, vectors = self._prompt_length(), dict[int, np.ndarray]()
        chunker = Chunker(self.tokenizer, self.max_length, self.max_chunks, prompt_length)
        chunks = chunker([pooling.prompt + text for text in texts], *pairs)
        for numbers, states, mask in self._batches(chunks.inputs):
            vectors.update(zip(numbers, pooling(states, mask, prompt_length).cpu().numpy(), strict=True))
        return [row.tobytes() for row in chunks.mean(np.array([vectors[number] for number in sorted(vectors)]))]

    def _prompt_length(self) -> int:
        """The prompt's tokens, with any special ones before it."""
        if not (prompt := self.modules.pooling.prompt):
            return 0
        token_ids = self.tokenizer(prompt)["input_ids"]
        return len(token_ids) - (token_ids[-1] in self.tokenizer.all_special_ids)

    def _encode_words(self, sentences: list[list[str]]) -> list[bytes]:
        windows = list(split_into_windows(self.tokenizer, sentences, self.max_length))
        vectors, limit = {}, torch.finfo(torch.float16).max
        for numbers, states, mask in self._batches([window.inputs for window in windows]):
            for number, row, read in zip(numbers, states.clamp(-limit, limit).half().cpu(), mask.cpu(), strict=True):
                vectors[number] = row[read > 0][windows[number].positions].numpy().tobytes()
        entries = [b""] * len(sentences)
        for number, window in enumerate(windows):
            entries[window.sentence] += vectors[number]
        return entries

    def _batches(self, inputs: list[dict[str, list[int]]]) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """Rows of like length, the longest first: their numbers, last hidden states and attention mask."""
        order = sorted(range(len(inputs)), key=lambda number: -len(inputs[number]["input_ids"]))
        budget = _CPU_BATCH if self.device.type == "cpu" else _GPU_BATCH
        while order:
            size = max(1, budget // max(1, len(inputs[order[0]]["input_ids"])))
            numbers, order = order[:size], order[size:]
            # On the right, because padding on the left would shift the positions of a model such as GPT-2.
            batch = self.tokenizer.pad(
                [inputs[number] for number in numbers],
                padding_side="right",
                return_attention_mask=True,
                return_tensors="pt",
            ).to(self.device)
            with (
                memory_advice("Lower max_length, or choose a smaller embedder."),
                evaluating(self.encoder),
                torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16),
            ):
                states = self.encoder(**batch)[0].float()
            yield numbers, states, batch["attention_mask"]


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Without dropout and gradients. Afterwards each module is in the mode that it was in, and so is the generator."""
    modes = {module: module.training for module in network.modules()}
    network.eval()
    try:
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode


def _only(pooling: Pooling | None) -> SentenceModules:
    return SentenceModules(pooling or Pooling(), nn.Sequential())


def _encoder_of(network: Any) -> Any:
    """The part of a model that reads the text, without its head or decoder."""
    network = stock_model(network)
    body = getattr(network, "base_model", network)
    return body.get_encoder() if getattr(body.config, "is_encoder_decoder", False) else body


def _as_matrix(entries: list[bytes], dtype: type, rows: int) -> np.ndarray:
    return np.frombuffer(bytearray().join(entries), dtype).reshape(rows, -1 if rows else 0)
