"""How the two texts of a pair relate, which one vector of both together hardly shows."""

import numpy as np
from sklearn.preprocessing import normalize


class PairFeatures:
    """From `[rows, 3, d]` embeddings, of both texts together and of each alone, to one centred vector a row.

    It has those three, |u − v|, u · v and the cosine. Each part varies as much as any other over the `sample`.
    """

    def __init__(self, sample: np.ndarray) -> None:
        parts = _parts(sample)
        self._centres = [part.mean(0) for part in parts]
        self._scales = [max(np.sqrt(part.var(0).sum()), 1e-4) for part in parts]

    def __call__(self, embeddings: np.ndarray) -> np.ndarray:
        scaled = zip(_parts(embeddings), self._centres, self._scales, strict=True)
        return np.hstack([(part - centre) / scale for part, centre, scale in scaled], dtype=np.float32)


def _parts(embeddings: np.ndarray) -> list[np.ndarray]:
    together, u, v = (normalize(embeddings[:, part].astype(np.float32)) for part in range(3))
    return [together, u, v, abs(u - v), u * v, (u * v).sum(1, keepdims=True)]
