"""A column of a corpus as ids, and the noise that denoising undoes (Lample et al. 2018)."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tfnmt.config import ObjectiveConfig
from tfnmt.config.specs import TokenizerSpec


class Features(NamedTuple):
    """A pretrained encoder's, with a row for each sentence's start, pieces and end."""

    table: np.ndarray
    starts: np.ndarray  # [sentences]


class Sentences:
    """One tokenizer's ids end to end, and the number in each sentence."""

    def __init__(self, ids: np.ndarray, counts: np.ndarray, tokenizer: TokenizerSpec) -> None:
        self.ids, self.counts, self.tokenizer = ids, counts, tokenizer
        self._starts = np.cumsum(counts, dtype=np.int64) - counts
        self.features: Features | None = None

    def row(self, row: int) -> np.ndarray:
        return self.ids[self._starts[row] : self._starts[row] + self.counts[row]]

    def padded_features(self, rows: np.ndarray, length: int) -> np.ndarray:
        """[rows, 1 + length, size]. The size is 0 if there are none."""
        if self.features is None:
            return np.zeros((len(rows), 1 + length, 0), np.float16)
        places = np.minimum(np.arange(1 + length), self.counts[rows, None] + 1)
        return self.features.table[self.features.starts[rows, None] + places]

    def padded(self, rows: np.ndarray, length: int) -> np.ndarray:
        """[rows, length]. Padding is the end symbol, so each sentence ends in one."""
        places = np.arange(length)
        ids = self.ids.take(self._starts[rows, None] + places, mode="clip").astype(np.int32)
        return np.where(places < self.counts[rows, None], ids, self.tokenizer.end)


class Text:
    """The same sentences as an encoder reads them, and as a decoder writes them."""

    def __init__(self, source: Sentences, target: Sentences) -> None:
        self.source, self.target = source, target

    @cached_property
    def counts(self) -> np.ndarray:
        """Of the longer form."""
        if self.source is self.target:
            return self.source.counts
        return np.maximum(self.source.counts, self.target.counts)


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
