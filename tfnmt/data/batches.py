"""Batches of fixed shapes, in an order that follows from the seed and a few counters."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tfnmt.config import Config
from tfnmt.data.examples import Examples
from tfnmt.data.tasks import Task
from tfnmt.tokenizers import RESERVED_IDS

_ORDER, _CHOICE = 0, 1  # keep the random streams apart
_POOL = 32  # batches whose rows are sorted together


class Batch(NamedTuple):
    """Arrays are [sides, rows, ...]. Lengths count the EOS; a filler row has length 0."""

    ids: np.ndarray
    lengths: np.ndarray
    noisy_ids: np.ndarray
    noisy_lengths: np.ndarray

    def filled(self, rows: int) -> "Batch":
        extra = rows - self.lengths.shape[1]
        return Batch(*(np.pad(a, [(0, 0), (0, extra), (0, 0)][: a.ndim]) for a in self))

    def shards(self, count: int) -> list["Batch"]:
        """Deal the rows out in turn, so that filler rows spread evenly."""
        whole = self.filled(-(-self.lengths.shape[1] // count) * count)
        return [Batch(*(array[:, shard::count] for array in whole)) for shard in range(count)]


def bucket_lengths(frequencies: np.ndarray, count: int) -> list[int]:
    """At most `count` lengths to pad to, with the least padding. `frequencies` is by length."""
    sizes = np.flatnonzero(frequencies)
    below = np.concatenate([[0], np.cumsum(frequencies[sizes])])
    # best[j]: the cost and the buckets that cover the j shortest sizes
    best: list[tuple[float, list[int]]] = [(0, [])] + [(np.inf, [])] * len(sizes)
    for _ in range(min(count, len(sizes))):
        costs = np.array([cost for cost, _ in best])
        wider = best[:1]
        for j, size in enumerate(sizes, 1):
            totals = costs[:j] + (below[j] - below[:j]) * size
            i = int(totals.argmin())
            wider.append((totals[i], [*best[i][1], int(size)]))
        best = wider
    return best[-1][1]


def _filled_buckets(
    examples: Examples, buckets: list[int], tokens: int
) -> list[tuple[int, np.ndarray]]:
    """Each length that is used, shortest first, with its rows.

    A bucket with less than a batch takes the next longest rows. Otherwise a small corpus would
    spend most of its steps on a few sentences each.
    """
    lengths = examples.lengths
    order = np.argsort(lengths, kind="stable")
    padded = np.array(buckets)[np.searchsorted(buckets, lengths[order])]
    filled, end = [], len(order)
    while end:
        length = int(padded[end - 1])
        start = max(min(int(np.searchsorted(padded, length)), end - tokens // length), 0)
        filled.append((length, examples.rows[np.sort(order[start:end])]))
        end = start
    return filled[::-1]


def add_noise(
    ids: np.ndarray, lengths: np.ndarray, drop: float, shuffle: float, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Drop tokens at the rate `drop`, and move the rest by less than `shuffle` places."""
    places = np.arange(ids.shape[-1])
    kept = (places < lengths[..., None] - 1) & (rng.random(ids.shape) >= drop)
    order = np.where(kept, places + shuffle * rng.random(ids.shape), np.inf).argsort(-1)
    return np.take_along_axis(ids * kept, order, -1), kept.sum(-1, dtype=np.int32) + 1


class _Stream:
    """The examples of one task in one bucket, shuffled anew for each pass over them."""

    def __init__(
        self, examples: Examples, rows: np.ndarray, length: int, tokens: int, seed: list[int]
    ) -> None:
        self.examples, self.length = examples, length
        self.capacity = max(tokens // length, 1)
        self._rows, self._seed = rows, seed
        self._size = min(self.capacity, len(rows))
        self._epoch, self._order = -1, rows
        self.batches_per_epoch = len(rows) / self._size

    def rows(self, index: int) -> np.ndarray:
        # The few rows that fill no batch differ from pass to pass.
        epoch, place = divmod(index, len(self._rows) // self._size)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = self._shuffled(np.random.default_rng([*self._seed, epoch]))
        return self._order[place]

    def _shuffled(self, rng: Generator) -> np.ndarray:
        """[batches, rows]. A bucket fixes the longer side's length; sorting evens out the other."""
        rows = rng.permutation(self._rows)[: len(self._rows) // self._size * self._size]
        first, *others = (side.counts[rows] for side in self.examples.sides)
        pools = np.arange(len(rows)) // (_POOL * self._size)
        order = np.lexsort([first - (others[0] if others else first), pools])
        return rng.permutation(rows[order].reshape(-1, self._size))


class Batches:
    """Draws from each task in proportion to its size to the power 1 / `data.temperature`.

    `drawn` is the whole state: give it back to go on from the same place. A later `phase` of
    training has another order, and may state the tasks' `shares`.
    """

    def __init__(
        self,
        examples: list[Examples],
        config: Config,
        drawn: list[int],
        *,
        shares: list[float] | None = None,
        phase: int = 0,
    ) -> None:
        self._objective, self._seed = config.objective, config.train.seed + (phase << 32)
        self._reserved = RESERVED_IDS if config.text.spans else []
        assert config.train.buckets  # chosen when the run was prepared
        frequencies = sum(
            np.bincount(one.lengths, minlength=config.train.max_length + 2) for one in examples
        )
        buckets = bucket_lengths(np.asarray(frequencies), config.train.buckets)
        self._streams: list[_Stream] = []
        parts, tokens = [], config.train.batch_tokens
        for number, one in enumerate(examples):
            streams = [
                _Stream(one, rows, length, tokens, [self._seed, _ORDER, len(self._streams) + i])
                for i, (length, rows) in enumerate(_filled_buckets(one, buckets, tokens))
            ]
            sizes = np.array([stream.batches_per_epoch for stream in streams])
            share = (
                shares[number]
                if shares
                else one.weight * sizes.sum() ** (1 / config.data.temperature)
            )
            parts.append(sizes / sizes.sum() * share)
            self._streams += streams
        self._shares = np.concatenate(parts)
        self.drawn = list(drawn) if len(drawn) == len(self._streams) else [0] * len(self._streams)

    def draw(self) -> tuple[Task, Batch]:
        rng = np.random.default_rng([self._seed, _CHOICE, sum(self.drawn)])
        # The stream that is furthest behind its share, give or take a batch.
        index = int(np.argmin((self.drawn + rng.random(len(self.drawn))) / self._shares))
        stream = self._streams[index]
        rows = stream.rows(self.drawn[index])
        self.drawn[index] += 1
        sides = stream.examples.sides
        ids = np.array([side.padded(rows, stream.length) for side in sides], np.int32)
        lengths = np.array([side.counts[rows] + 1 for side in sides], np.int32)
        noisy_ids, noisy_lengths = add_noise(
            ids, lengths, self._objective.drop, self._objective.shuffle, rng
        )
        # Noise would teach a decoder that a tag's place in the source means little.
        spared = np.asarray(np.isin(ids, self._reserved).any(-1))
        noisy = (
            np.where(spared[..., None], ids, noisy_ids),
            np.where(spared, lengths, noisy_lengths),
        )
        return stream.examples.task, Batch(ids, lengths, *noisy).filled(stream.capacity)
