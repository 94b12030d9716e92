"""The noise that denoising reconstruction undoes (Lample et al. 2018)."""

import numpy as np
from numpy.random import Generator

from tfnmt.config import ObjectiveConfig
from tfnmt.training.data.sentences import Sentences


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


def noisy_sources(
    sources: list[Sentences],
    ids: np.ndarray,
    lengths: np.ndarray,
    config: ObjectiveConfig,
    rng: Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """For `ids` [sides, rows, length]. A side with features gets places in them, counted from 1."""
    clean = ids.copy()
    for side, source in enumerate(sources):
        if source.features:
            clean[side] = np.minimum(np.arange(ids.shape[2]) + 1, lengths[side, :, None])
    noisy, noisy_lengths = add_noise(clean, lengths, config.drop, config.shuffle, rng)
    # Noise would teach a decoder that a tag's place in the source means little.
    for side, source in enumerate(sources):
        spared = np.isin(ids[side], source.tokenizer.reserved).any(-1)
        noisy[side, spared], noisy_lengths[side, spared] = (
            clean[side, spared],
            lengths[side, spared],
        )
    return noisy, noisy_lengths
