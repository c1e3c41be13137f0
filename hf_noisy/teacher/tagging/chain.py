"""From scores for each word's tag to a posterior over the sequences of tags."""

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize


class Chain:
    """The forward–backward algorithm, on all sentences together, one place at a time.

    Args:
        sentence: the number of each word's sentence, in order.
    """

    def __init__(self, sentence: np.ndarray) -> None:
        place = np.arange(len(sentence)) - np.searchsorted(sentence, sentence)
        self._by_place = np.split(np.argsort(place, kind="stable"), np.bincount(place).cumsum()[:-1])[1:]

    def __call__(
        self, scores: np.ndarray, steps: np.ndarray, special: np.ndarray | None = None, where: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each word's marginal, and how often each tag is expected to follow each other.

        `steps[i, j]` weighs tag j after tag i. At the words that the mask `where` marks, the `special` ones do.
        """

        def step(values: np.ndarray, words: np.ndarray, usual: np.ndarray, other: np.ndarray) -> np.ndarray:
            moved = values @ usual
            if where is not None:
                moved[where[words]] = values[where[words]] @ other
            return moved

        own = softmax(scores.astype(np.float32, copy=False), axis=1) + 1e-12
        steps, special = (one.astype(np.float32) for one in (steps, steps if special is None else special))
        forward, backward, pairs = own.copy(), np.ones_like(own), np.zeros_like(steps)
        for words in self._by_place:
            reached = own[words] * step(forward[words - 1], words, steps, special)
            forward[words] = reached / reached.sum(1, keepdims=True)
        for words in reversed(self._by_place):
            onward, before = backward[words] * own[words], forward[words - 1]
            reached = step(onward, words, steps.T, special.T)
            total = np.einsum("wk,wk->w", before, reached)[:, None]
            backward[words - 1] = reached / total
            pairs += before.T @ (onward / total)
        forward *= backward
        return normalize(forward, "l1", copy=False), pairs * steps
