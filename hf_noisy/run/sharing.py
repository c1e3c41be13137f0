"""The passes over a run's texts, shared among a launcher's processes. Every process makes these calls."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from ..data.examples import Label
from ..modeling.embedder import Embedder
from ..modeling.encodings.base import Encoding
from ..modeling.inference import Predictor, in_parts
from ..trainers.processes import Share, with_help

T = TypeVar("T")


def embedding_together(embedder: Embedder, action: Callable[[], T]) -> T:
    """Run `action` on the main process, while every process encodes its share of the texts that `embedder` gets."""

    def run(share: Share) -> T:
        embedder.share = share
        try:
            return action()
        finally:
            embedder.share = None

    return with_help(run, embedder.encode)


def predict_together(
    encoding: Encoding, predictor: Predictor, texts: Sequence[list[str]]
) -> tuple[list[Label], np.ndarray]:
    """As `encoding.predict`."""
    parts = with_help(lambda share: list(share(in_parts(texts))), lambda part: encoding.predict(predictor, part))
    return [label for labels, _ in parts for label in labels], np.concatenate([[], *(own for _, own in parts)])


def logits_together(predictor: Predictor, texts: Sequence[list[str]]) -> np.ndarray:
    """As `predictor.logits`."""
    return np.concatenate(with_help(lambda share: list(share(in_parts(texts))), predictor.logits))
