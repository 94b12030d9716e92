"""Finding a sentence's translation by its embedding."""

from collections.abc import Sequence

import numpy as np

_QUERIES_AT_ONCE = 1000


def retrieval_accuracy(queries: np.ndarray, candidates: np.ndarray, texts: Sequence[str]) -> float:
    """The share of rows whose nearest candidate by cosine is their own, or has the same text."""
    unit = candidates / np.maximum(np.linalg.norm(candidates, axis=1, keepdims=True), 1e-12)
    parts = np.split(queries, range(_QUERIES_AT_ONCE, len(queries), _QUERIES_AT_ONCE))
    nearest = np.concatenate([(part @ unit.T).argmax(1) for part in parts])
    return float(np.mean([texts[found] == own for found, own in zip(nearest, texts, strict=True)]))
