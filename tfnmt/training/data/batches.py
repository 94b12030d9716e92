"""Batches of fixed shapes, in an order that follows from the seed and a few counters."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tfnmt.config import Config
from tfnmt.training.data.sentences import Sentences, noisy_sources
from tfnmt.training.data.tasks import Examples, Task

log = logging.getLogger(__name__)

_ORDER, _CHOICE = 0, 1  # keep the random streams apart
_POOL = 32  # batches whose rows are sorted together
_GOLDEN = (5**0.5 - 1) / 2  # any few of its multiples in a row spread evenly, modulo 1


class Batch(NamedTuple):
    """Arrays are [sides, rows, ...]. Lengths count the end symbol; a filler row has length 0."""

    ids: np.ndarray  # as the side's encoder reads it
    lengths: np.ndarray
    noisy_ids: np.ndarray
    noisy_lengths: np.ndarray
    target_ids: np.ndarray  # as its decoder writes it
    target_lengths: np.ndarray
    # For each side [rows, 1 + length, size]. With a size above 0, its `noisy_ids` are places in it.
    features: tuple[np.ndarray, ...]

    def changed(self, change: Callable[[np.ndarray], np.ndarray]) -> "Batch":
        """`change` takes and gives an array [sides, rows, ...]."""
        features = tuple(change(one[None])[0] for one in self.features)
        return Batch._make([*map(change, self[:-1]), features])

    def filled(self, rows: int) -> "Batch":
        extra = rows - self.lengths.shape[1]
        if not extra:
            return self
        return self.changed(lambda a: np.pad(a, [(0, 0), (0, extra), (0, 0), (0, 0)][: a.ndim]))

    def shards(self, parts: int) -> list["Batch"]:
        """Deal the rows out in turn, so that filler rows spread evenly."""
        whole = self.filled(-(-self.lengths.shape[1] // parts) * parts)
        return [whole.changed(itemgetter(np.s_[:, shard::parts])) for shard in range(parts)]


def bucket_lengths(frequencies: np.ndarray, most: int) -> list[int]:
    """At most `most` lengths to pad to, with the least padding. `frequencies` is by length."""
    sizes = np.flatnonzero(frequencies)
    below = np.concatenate([[0], np.cumsum(frequencies[sizes])])
    # best[j]: the cost and the buckets that cover the j shortest sizes
    best: list[tuple[float, list[int]]] = [(0, [])] + [(np.inf, [])] * len(sizes)
    for _ in range(min(most, len(sizes))):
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


def _padded(sides: list[Sentences], rows: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    ids = np.array([side.padded(rows, length) for side in sides], np.int32)
    return ids, np.array([side.counts[rows] + 1 for side in sides], np.int32)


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


def _furthest_behind(drawn: np.ndarray, shares: np.ndarray, rng: Generator) -> int:
    """Give or take a batch."""
    return int(np.argmin((drawn + rng.random(len(drawn))) / shares))


def _with_rehearsal(
    shares: list[np.ndarray], examples: list[Examples], config: Config
) -> list[np.ndarray]:
    """Scale the rehearsed tasks' shares, so that together they have theirs of the whole."""
    pairs, wanted = list(zip(shares, examples, strict=True)), config.objective.rehearsal_share
    old = sum(own.sum() for own, one in pairs if one.rehearsed)
    new = sum(own.sum() for own, one in pairs if not one.rehearsed)
    return [own * wanted / (1 - wanted) * new / old if one.rehearsed else own for own, one in pairs]


class Batches:
    """Draws from each task in proportion to its size to the power 1 / `data.temperature`.

    `drawn` is the whole state: give it to `resume` to go on from the same place. A later `phase`
    of training has another order, and may state the tasks' `shares`.
    """

    def __init__(
        self,
        examples: list[Examples],
        config: Config,
        *,
        shares: list[float] | None = None,
        phase: int = 0,
    ) -> None:
        self._examples, self._config = examples, config
        self._seed = config.train.seed + (phase << 32)
        by_task = self._streams_by_task(config.train.batch_tokens)
        self._streams = [stream for streams in by_task for stream in streams]
        parts = []
        for number, streams in enumerate(by_task):
            sizes = np.array([stream.batches_per_epoch for stream in streams])
            share = examples[number].weight * sizes.sum() ** (1 / config.data.temperature)
            parts.append(sizes / sizes.sum() * (shares[number] if shares else share))
        self._shares = np.concatenate(_with_rehearsal(parts, examples, config))
        self._task_starts = np.cumsum([0, *map(len, by_task)])
        self.drawn = [0] * len(self._streams)

    def _streams_by_task(self, tokens: int) -> list[list[_Stream]]:
        train = self._config.train
        assert train.buckets  # chosen when the run was prepared
        frequencies = sum(
            np.bincount(one.lengths, minlength=train.max_length + 2) for one in self._examples
        )
        buckets, numbers = bucket_lengths(np.asarray(frequencies), train.buckets), count()
        return [
            [
                _Stream(one, rows, length, tokens, [self._seed, _ORDER, next(numbers)])
                for length, rows in _filled_buckets(one, buckets, tokens)
            ]
            for one in self._examples
        ]

    def resume(self, drawn: list[int], batch_tokens: int) -> None:
        """Go on after `drawn` batches of that size. Another size keeps the number of epochs."""
        if not drawn:
            return
        now = self._config.train.batch_tokens
        if batch_tokens == now and len(drawn) == len(self._streams):
            self.drawn = list(drawn)
            return
        earlier = [one for streams in self._streams_by_task(batch_tokens) for one in streams]
        epochs = sum(drawn) / sum(stream.batches_per_epoch for stream in earlier)
        batches = epochs * sum(stream.batches_per_epoch for stream in self._streams)
        self.drawn = [round(batches * share) for share in self._shares / self._shares.sum()]
        log.warning(
            "Batches are formed anew (train.batch_tokens was %d, and is %d). Training goes on "
            "from epoch %.2f, but some sentences of this epoch come twice and others not at all.",
            batch_tokens,
            now,
            epochs,
        )

    def _next_stream(self, rng: Generator) -> int:
        """An update pulls the model towards its one length, so the next ones must pull it back."""
        starts = self._task_starts
        drawn, shares = (np.add.reduceat(one, starts[:-1]) for one in (self.drawn, self._shares))
        task = _furthest_behind(drawn, shares, rng)
        bounds = np.cumsum(self._shares[starts[task] : starts[task + 1]])[:-1] / shares[task]
        quantile = (sum(self.drawn) + 1) * _GOLDEN % 1
        return int(starts[task] + np.searchsorted(bounds, quantile))

    def draw(self) -> tuple[Task, Batch]:
        rng = np.random.default_rng([self._seed, _CHOICE, sum(self.drawn)])
        index = self._next_stream(rng)
        stream = self._streams[index]
        rows = stream.rows(self.drawn[index])
        self.drawn[index] += 1
        sources = [side.source for side in stream.examples.sides]
        ids, lengths = _padded(sources, rows, stream.length)
        noisy = noisy_sources(sources, ids, lengths, self._config.objective, rng)
        targets = _padded([side.target for side in stream.examples.sides], rows, stream.length)
        features = tuple(source.padded_features(rows, stream.length) for source in sources)
        batch = Batch(ids, lengths, *noisy, *targets, features)
        task = stream.examples.task
        if rng.random() >= self._config.objective.reconstruction_share:
            task = task.without_reconstruction()
        return task, batch.filled(stream.capacity)


class Prefetcher:
    """`drawn` counts only the batches that were handed out, so a run resumes exactly."""

    def __init__(self, batches: Batches) -> None:
        self._batches, self.drawn = batches, list(batches.drawn)
        self._thread = ThreadPoolExecutor(1)
        self._next = self._thread.submit(batches.draw)

    def draw(self) -> tuple[Task, Batch]:
        ready = self._next.result()
        self.drawn = list(self._batches.drawn)
        self._next = self._thread.submit(self._batches.draw)
        return ready
