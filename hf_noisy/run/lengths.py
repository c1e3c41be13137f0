"""Saying how much of the texts a model reads."""

import numpy as np

from ..data.examples import Examples
from ..modeling.chunks import Chunker
from ..output.console import tell
from ..tasks import Task

_SAMPLE = 5000


def tell_length(task: Task, examples: Examples, chunker: Chunker) -> None:
    length, most, step = chunker.max_length, chunker.most_tokens, len(examples) // _SAMPLE + 1
    # No token spans a hundred characters, so what lies beyond is cut in any case.
    texts = [[text[: 100 * most] for text in column[::step]] for column in examples.text_columns]
    counts = np.array(list(map(len, chunker.tokenizer(*texts, truncation=True, max_length=most + 1)["input_ids"])))
    too_long = task.too_long.format(share=np.mean(counts > most))
    if chunker.max_chunks == 1 or not (counts > length).any():
        tell("Length", f"at most {most:,} tokens, {too_long}")
    else:
        chunked = f"{np.mean(counts > length):.1%} of the rows are read in chunks of up to {length}"
        tell("Length", f"at most {most:,} tokens, {too_long}; {chunked}")
