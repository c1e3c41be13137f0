"""The baseline that takes a minute: scikit-learn's logistic regression on frozen embeddings."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import normalize

from hf_noisy.modeling.embedder import Embedder

from .cells import Rows

# A reviewed row counts as this many others.
ANSWER_WEIGHT = 5


def features(embedder: Embedder, train: Rows, test: Rows) -> list[np.ndarray]:
    """Centred vectors of length 1. A pair has those of both texts together, u, v, |u − v|, u · v and their cosine."""
    rows = train + test

    def scaled(vectors: np.ndarray) -> np.ndarray:
        return normalize(vectors - vectors[: len(train)].mean(0))

    texts = [[row[name] for row in rows] for name in ("text", "text_pair") if name in rows[0]]
    parts = [scaled(embedder(*texts))]
    if len(texts) == 2:
        u, v = (normalize(embedder(own)) for own in texts)
        cosine = (u * v).sum(1, keepdims=True)
        parts += [*map(scaled, (u, v, abs(u - v), u * v)), cosine / cosine[: len(train)].std()]
    return np.split(np.hstack(parts), [len(train)])


def logistic_regression(model: str, train: Rows, test: Rows, weights: Any = None, **options: Any) -> dict[str, Any]:
    """Its test scores. The penalty is chosen by cross-validation."""
    seen, unseen = features(Embedder(model), train, test)
    labels, truth = ([row["label"] for row in rows] for rows in (train, test))
    scoring = "f1_macro" if "class_weight" in options else "accuracy"
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(
        LogisticRegression(**options), {"C": [0.03, 0.1, 0.3, 1, 3, 10, 30]}, scoring=scoring, cv=folds
    )
    search.fit(seen, labels, **({"sample_weight": np.array(weights)} if weights else {}))
    guesses = search.predict(unseen)
    rarest = min(sorted(set(truth)), key=truth.count)
    return {
        "accuracy": accuracy_score(truth, guesses),
        "rarest_f1": f1_score(truth, guesses, labels=[rarest], average="macro"),
        "model": model,
        **search.best_params_,
    }
