"""Texts that are longer than a model reads at once, as chunks of equal length."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .rows import encode_texts

# Each chunk costs a forward pass. At 256 tokens a chunk, these hold about 1,500 words.
MAX_CHUNKS = 8
# What a tokenizer gives one of for each token.
TOKEN_COLUMNS = ("input_ids", "token_type_ids", "attention_mask")
# No tokenizer adds more to a pair.
_SPECIAL_TOKENS = 8


def may_exceed(texts: Iterable[str], tokens: int) -> bool:
    """A token has at least a byte, so most texts are known to fit without being tokenised."""
    return len("".join(texts).encode(errors="replace")) + _SPECIAL_TOKENS > tokens


class Chunks(NamedTuple):
    """The model's `inputs` for each chunk of some texts, and the `counts` of each text's chunks."""

    inputs: list[dict[str, Any]]
    counts: np.ndarray

    def mean(self, values: np.ndarray) -> np.ndarray:
        """`[texts, d]` from `[chunks, d]`."""
        sums = np.add.reduceat(values, self.counts.cumsum() - self.counts)
        return sums / self.counts[:, None].astype(values.dtype)


class _Frame(NamedTuple):
    """The number of tokens that the tokenizer puts `before` and `after` a pair, and those that it puts `between`."""

    before: int
    between: list[int]
    after: int


class Chunker:
    """Splits a text into the fewest chunks of at most `max_length` tokens, each with the model's special tokens.

    The shorter text of a pair, such as a question, is in every chunk if it fills at most half of one. Otherwise the
    two are split side by side. What does not fit into `max_chunks` is cut, so one chunk is plain truncation.
    Every chunk also has the text's first `prompt_length` tokens, special ones included.
    """

    def __init__(self, tokenizer: Any, max_length: int, max_chunks: int = 1, prompt_length: int = 0) -> None:
        self.tokenizer, self.max_length, self.max_chunks = tokenizer, max_length, max_chunks
        self.prompt_length = prompt_length

    @property
    def most_tokens(self) -> int:
        """The length beyond which a text is cut."""
        room = max(0, self.max_length - self.tokenizer.num_special_tokens_to_add(pair=True))
        return self.max_length + room * (self.max_chunks - 1)

    def __call__(self, *texts: list[str]) -> Chunks:
        """The chunks of texts, or of pairs."""
        encoded = encode_texts(self.tokenizer, *texts, max_length=self.most_tokens)
        return self.split([dict(zip(encoded, values, strict=True)) for values in zip(*encoded.values(), strict=True)])

    def is_cut(self, *texts: list[str]) -> np.ndarray:
        """Which texts, or pairs, have more than `most_tokens`."""
        most = self.most_tokens
        cut = np.array([may_exceed(row, most) for row in zip(*texts, strict=True)], bool)
        if cut.any():
            columns = (list(compress(column, cut)) for column in texts)
            cut[cut] = [
                len(ids) > most for ids in encode_texts(self.tokenizer, *columns, max_length=most + 1)["input_ids"]
            ]
        return cut

    def split(self, rows: Sequence[Mapping[str, Any]]) -> Chunks:
        """The chunks of tokenised rows. Each has its row's other columns."""
        parts = [self._split_row(row) for row in rows]
        return Chunks([chunk for part in parts for chunk in part], np.array(list(map(len, parts)), int))

    def _split_row(self, row: Mapping[str, Any]) -> list[dict[str, Any]]:
        if len(row["input_ids"]) <= self.max_length:
            return [dict(row)]
        columns = {name: np.asarray(row[name]) for name in TOKEN_COLUMNS if name in row}
        return [
            {**row, **{name: values[places].tolist() for name, values in columns.items()}}
            for places in self._places(columns["input_ids"])
        ]

    def _places(self, token_ids: np.ndarray) -> list[np.ndarray]:
        """The positions of each chunk's tokens."""
        (before, between, after), everything = self._frame, np.arange(len(token_ids))
        inner = everything[max(before, self.prompt_length) : len(everything) - after]
        middle = next(iter(np.flatnonzero(np.isin(token_ids[inner], between[:1]))), len(inner))
        short, long = sorted((inner[:middle], inner[middle + len(between) :]), key=len)
        room = self.max_length - (len(everything) - len(short) - len(long))
        if len(short) <= room // 2 and len(long) <= (room - len(short)) * self.max_chunks:
            shared_out, room = long, room - len(short)
        else:
            progress = np.concatenate([np.linspace(0, 1, len(side)) for side in (short, long)])
            shared_out = np.concatenate([short, long])[progress.argsort(kind="stable")]
        repeated, room = np.setdiff1d(everything, shared_out), max(room, 1)
        shared_out = shared_out[: room * self.max_chunks]
        return [np.union1d(repeated, part) for part in np.array_split(shared_out, -(-len(shared_out) // room))]

    @cached_property
    def _frame(self) -> _Frame:
        pair = self.tokenizer("a", "a", return_special_tokens_mask=True)
        token_ids, is_special = np.array(pair["input_ids"]), np.array(pair["special_tokens_mask"], bool)
        first, last = np.flatnonzero(~is_special)[[0, -1]].tolist()
        return _Frame(first, token_ids[first:last][is_special[first:last]].tolist(), len(token_ids) - 1 - last)
