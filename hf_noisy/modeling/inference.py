"""Running a model over many texts, in batches of like length, with the results in input order."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch

from .first_token import first_token_only
from .tasks import encode_texts
from .wrapper import stock_model

# Texts are tokenised and sorted this many at a time, so memory does not grow with their number.
CHUNK = 8192
# Rounding in bf16 moves a logit by far less than this.
_SAFE_MARGIN = 0.25


def predict_logits(
    model: Any,
    tokenizer: Any,
    texts: Sequence[list[str]],
    *,
    max_length: int,
    batch_size: int = 32,
    bf16: bool = False,
) -> np.ndarray:
    """The logits for `texts`: one list, or two for pairs."""
    model.eval()
    results = []
    for start in range(0, len(texts[0]), CHUNK):
        encoded = encode_texts(tokenizer, *(column[start : start + CHUNK] for column in texts), max_length=max_length)
        order = np.argsort([len(ids) for ids in encoded["input_ids"]], kind="stable")
        logits = []
        precision = torch.autocast(model.device.type, torch.bfloat16) if bf16 else nullcontext()
        with torch.no_grad(), precision, first_token_only(stock_model(model)):
            for rows in np.array_split(order, range(batch_size, len(order), batch_size)):
                batch = {key: [values[row] for row in rows] for key, values in encoded.items()}
                logits.append(model(**tokenizer.pad(batch, return_tensors="pt").to(model.device)).logits.float())
        results.append(torch.cat(logits).cpu().numpy()[np.argsort(order)])
    return np.concatenate(results)


def predict_classes(
    model: Any, tokenizer: Any, texts: Sequence[list[str]], *, max_length: int, bf16: bool
) -> np.ndarray:
    """Each text's class as float32 gives it. With `bf16`, only the close calls pay for float32."""
    logits = predict_logits(model, tokenizer, texts, max_length=max_length, bf16=bf16)
    runner_up, best = np.sort(logits)[:, -2:].T
    if bf16 and len(close := np.flatnonzero(best - runner_up < _SAFE_MARGIN)):
        subset = [[column[row] for row in close] for column in texts]
        logits[close] = predict_logits(model, tokenizer, subset, max_length=max_length)
    return logits.argmax(1)
