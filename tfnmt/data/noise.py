"""The noise that denoising reconstruction undoes (Lample et al. 2018)."""

import numpy as np
from numpy.random import Generator


def add_noise(
    ids: np.ndarray, lengths: np.ndarray, drop: float, shuffle: float, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Drop tokens at the rate `drop`, and move the rest by less than `shuffle` places.

    Each row of `ids` is closed and padded by its end symbol, which takes a dropped token's place.
    """
    places = np.arange(ids.shape[-1])
    kept = (places < lengths[..., None] - 1) & (rng.random(ids.shape) >= drop)
    order = np.where(kept, places + shuffle * rng.random(ids.shape), np.inf).argsort(-1)
    remaining = np.where(kept, ids, ids[..., -1:])
    return np.take_along_axis(remaining, order, -1), kept.sum(-1, dtype=np.int32) + 1
