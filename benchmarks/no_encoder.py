"""A command of hf-noisy with made-up vectors and logits: `python -m benchmarks.no_encoder audit FILE ...`.

Only the tokenizer, the forward pass and the cache of vectors are left out. The texts must be `benchmarks.scale`'s.
"""

import sys
from collections.abc import Sequence
from unittest import mock

import numpy as np

from hf_noisy.cli import main
from hf_noisy.modeling import embedder, inference

# As wide as those of the default encoders for English.
WIDTH = 384
_rng = np.random.default_rng(0)


def made_up(texts: Sequence[str], width: int) -> np.ndarray:
    """Noise, with a peak at the class that a text's first word gives away."""
    vectors = _rng.random((len(texts), width), np.float32)
    vectors[range(len(texts)), [int(text[1 : text.index(" ")]) for text in texts]] += 2
    return vectors


def encode(self: embedder.Embedder, rows: list[list[str]]) -> list[bytes]:
    return [vector.tobytes() for vector in made_up([text for (text,) in rows], WIDTH)]


def logits(self: inference.Predictor, texts: Sequence[list[str]]) -> np.ndarray:
    return made_up(texts[0], self.model.config.num_labels)


def logits_and_features(self: inference.Predictor, texts: Sequence[list[str]]) -> tuple[np.ndarray, np.ndarray]:
    return logits(self, texts), made_up(texts[0], self.model.config.hidden_size)


if __name__ == "__main__":
    with (
        mock.patch.object(embedder, "model_revision", return_value=None),
        mock.patch.object(embedder.Embedder, "_encode_texts", encode),
        mock.patch.multiple(inference.Predictor, logits=logits, logits_and_features=logits_and_features),
    ):
        sys.exit(main())
