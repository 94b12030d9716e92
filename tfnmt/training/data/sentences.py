"""A column of a corpus as ids."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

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
