"""A column of a corpus as ids."""

from functools import cached_property

import numpy as np

from tfnmt.specs import TokenizerSpec


class Sentences:
    """One tokenizer's ids end to end, and the number in each sentence."""

    def __init__(self, ids: np.ndarray, counts: np.ndarray, tokenizer: TokenizerSpec) -> None:
        self.ids, self.counts, self.tokenizer = ids, counts, tokenizer
        self._starts = np.cumsum(counts, dtype=np.int64) - counts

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
