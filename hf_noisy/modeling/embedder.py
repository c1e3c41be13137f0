"""Texts to vectors, in one forward pass that is cached on disk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel

from ..errors import memory_advice
from ..files import PathLike
from . import loading
from .chunks import MAX_CHUNKS, Chunker, may_exceed
from .hardware import best_device, has_fast_bf16
from .identity import model_revision
from .mean_layer import without_mean_layer
from .rows import ROWS_AT_ONCE
from .sentence_encoder import Pooling, SentenceModules, read_modules, usual_length
from .vector_cache import Copies, VectorCache, key_of
from .windows import split_into_windows
from .wrapper import stock_model

_TEXTS, _WORDS = "texts", "words"
# The tokens in a batch, padding included.
_CPU_BATCH, _GPU_BATCH = 1024, 16_384

Progress = Callable[[int, int], None]


class Embedder:
    """An encoder's vectors for texts or words. The weights are loaded only when a text is not in the cache.

    A sentence encoder is pooled as its `modules.json` says, and any other model by the mean of its tokens. The
    vector of a text that is longer than `max_length` is the mean of those of its chunks.

    Args:
        model: a name on the Hub, or a folder.
        max_length: the most tokens to read at once. By default 256 on a CPU and 512 on a GPU, or the model's
            own limit if that is lower.
        max_chunks: the most chunks of a text. The rest of it is cut.
        use_cpu: whether to leave a GPU alone.
        bf16: by default, on where the hardware makes it faster.
        pooling: replaces the checkpoint's own pooling, prompt and dense layers.
        progress: called with the number of new texts that are done, and the number of all.

    Attributes:
        share: if it is set, it stands in for `map(self.encode, parts)`.
    """

    share: Callable[[Iterable[Any]], Iterator[list[bytes]]] | None = None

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
        usual = max_length or usual_length(model, on_cpu=self.device.type == "cpu")
        self.max_length = loading.choose_max_length(max_length, self.tokenizer, config, usual)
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

        def finish(chunks: Tensor, mean: Callable[[Tensor], Tensor]) -> Tensor:
            return self.modules.finish(mean(chunks))

        return self._of_texts(texts, pairs, finish)

    def pooled(self, texts: Sequence[str], pairs: Sequence[str] | None = None) -> np.ndarray:
        """What the head of a classifier on this encoder reads, averaged over the chunks as its logits are.

        That is the vectors before the checkpoint's dense and normalising layers. A mean layer also standardises them.
        """

        def finish(chunks: Tensor, mean: Callable[[Tensor], Tensor]) -> Tensor:
            is_mean = self.modules.pooling.modes == ("mean",)
            return mean(nn.functional.layer_norm(chunks, chunks.shape[-1:]) if is_mean else chunks)

        return self._of_texts(texts, pairs, finish)

    def words(self, sentences: Sequence[Sequence[str]]) -> np.ndarray:
        """`[words, d]` in float16: the state of each word's first sub-word. A long sentence is read in windows."""
        rows, entries = [list(words) for words in sentences if len(words)], dict[int, bytes]()
        for numbers, found in self._cached(rows.__getitem__, len(rows), _WORDS):
            entries.update(zip(numbers, found, strict=True))
        return _as_matrix([entries[number] for number in range(len(rows))], np.float16, sum(map(len, rows)))

    def encode(self, part: tuple[str, list[list[str]]]) -> list[bytes]:
        """The cache's entries for a kind of rows and those rows. This is the work that processes can share."""
        kind, rows = part
        return self._encode_words(rows) if kind == _WORDS else self._encode_texts(rows)

    def _of_texts(
        self, texts: Sequence[str], pairs: Sequence[str] | None, finish: Callable[..., Tensor]
    ) -> np.ndarray:
        columns, vectors = [list(texts), *([] if pairs is None else [list(pairs)])], np.zeros((0, 0), np.float32)
        for numbers, entries in self._cached(lambda row: [column[row] for column in columns], len(texts), _TEXTS):
            chunks, counts = _unpacked(entries)
            found = finish(chunks, partial(torch.segment_reduce, reduce="mean", lengths=counts)).numpy()
            if not len(vectors):
                vectors = np.empty((len(texts), found.shape[1]), np.float32)
            vectors[numbers] = found
        return vectors

    def _key(self, row: list[str], kind: str) -> bytes:
        """The vector of a short text is the same whatever `max_chunks` is."""
        is_long = kind == _TEXTS and may_exceed([self.modules.pooling.prompt, *row], self.max_length)
        return key_of([row, self.max_chunks] if is_long and self.max_chunks > 1 else row)

    def _cached(
        self, row_at: Callable[[int], list[str]], count: int, kind: str
    ) -> Iterator[tuple[list[int], list[bytes]]]:
        """Some rows' numbers and their entries, until all have had theirs. Each row is encoded at most once."""
        how = kind if kind == _WORDS else asdict(self.modules.pooling)
        settings = {"model": self.revision, "max_length": self.max_length, "bf16": self.bf16, "kind": how}
        cache = VectorCache(settings) if self.revision else None
        copies = Copies(self._key(row_at(row), kind) for row in range(count))
        is_new = np.ones(len(copies.firsts), bool)
        for places in _parts(np.arange(len(is_new))):
            keys = copies.keys(places)
            entries = cache.read(keys) if cache else {}
            is_new[places] = [key not in entries for key in keys]
            if entries:
                yield copies.spread(places[~is_new[places]], [entries[key] for key in keys if key in entries])
        parts, done = _parts(np.flatnonzero(is_new)), 0
        work = ((kind, list(map(row_at, copies.firsts[places].tolist()))) for places in parts)
        for places, encoded in zip(parts, self.share(work) if self.share else map(self.encode, work), strict=True):
            entries = dict(zip(keys := copies.keys(places), encoded, strict=True))
            entries = cache.add(entries) if cache else entries
            yield copies.spread(places, [entries[key] for key in keys])
            if self.progress:
                self.progress(done := done + len(places), sum(map(len, parts)))

    def _encode_texts(self, rows: list[list[str]]) -> list[bytes]:
        pooling = self.modules.pooling
        texts, *pairs = map(list, zip(*rows, strict=True))
        prompt_length, vectors = self._prompt_length(), dict[int, np.ndarray]()
        chunker = Chunker(self.tokenizer, self.max_length, self.max_chunks, prompt_length)
        chunks = chunker([pooling.prompt + text for text in texts], *pairs)
        for numbers, states, mask in self._batches(chunks.inputs):
            vectors.update(zip(numbers, pooling(states, mask, prompt_length).cpu().numpy(), strict=True))
        in_order = np.array([vectors[number] for number in sorted(vectors)])
        return list(map(_packed, np.split(in_order, chunks.counts.cumsum()[:-1])))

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
    return SentenceModules(pooling or Pooling())


def _encoder_of(network: Any) -> Any:
    """The part of a model that reads the text, without its head or decoder."""
    network = stock_model(network)
    body = getattr(network, "base_model", network)
    return body.get_encoder() if getattr(body.config, "is_encoder_decoder", False) else body


def _parts(places: np.ndarray) -> list[np.ndarray]:
    """Of equal size, so that processes finish theirs together."""
    return np.array_split(places, -(-len(places) // ROWS_AT_ONCE)) if len(places) else []


def _packed(chunks: np.ndarray) -> bytes:
    """A text's entry: the vectors of its chunks in float32 and, if there are several, their number in three bytes."""
    return chunks.tobytes() + (len(chunks).to_bytes(3) if len(chunks) > 1 else b"")


def _unpacked(entries: list[bytes]) -> tuple[Tensor, Tensor]:
    """The vectors of all chunks, and each text's number of them."""
    counts = [int.from_bytes(entry[-3:]) if len(entry) % 4 else 1 for entry in entries]
    vectors = _as_matrix([entry[: len(entry) // 4 * 4] for entry in entries], np.float32, sum(counts))
    return torch.from_numpy(vectors), torch.tensor(counts)


def _as_matrix(entries: list[bytes], dtype: type, rows: int) -> np.ndarray:
    return np.frombuffer(bytearray().join(entries), dtype).reshape(rows, -1 if rows else 0)
