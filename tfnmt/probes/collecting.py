"""Context vectors and encoder states, sampled from a run, with their labels."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from tfnmt.engines.batching import Batcher
from tfnmt.engines.engine import Query
from tfnmt.engines.run import RunEngine
from tfnmt.languages import Direction
from tfnmt.probes.sample import Pair, Sample

# For each sentence, its vectors [pieces, width] of each kind.
Reader = Callable[[Direction, Sequence[Query]], list[dict[str, np.ndarray]]]


class Vectors(NamedTuple):
    values: np.ndarray  # [n, width]
    source: np.ndarray  # [n] language codes
    target: np.ndarray
    group: np.ndarray  # [n]: common to a sentence and all its translations
    held: np.ndarray  # [n]: out of training

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, rows: np.ndarray) -> "Vectors":
        return Vectors(*(part[rows] for part in self))

    def by_target(self) -> dict[str, "Vectors"]:
        """Those of each target that has several sources, and vectors both to train and to test."""
        parts = {str(code): self.only(self.target == code) for code in np.unique(self.target)}
        return {
            code: part
            for code, part in parts.items()
            if len(set(part.source[~part.held])) > 1 and part.held.any()
        }


class Collector:
    """Each set has at most `most` vectors, in equal shares from all directions."""

    def __init__(self, run: RunEngine, sample: Sample, most: int) -> None:
        self.sample, self._run, self._batcher = sample, run, Batcher(run)
        self._quota = max(most // len(sample.pairs), 1)

    def free(self) -> Vectors:
        """A context vector for each symbol that greedy search generates."""
        return self._everywhere(partial(self._contexts, False))["contexts"]

    def forced(self) -> Vectors:
        """A context vector for each symbol of the references."""
        return self._everywhere(partial(self._contexts, True))["contexts"]

    def matched(self, first: str, second: str, target: str) -> tuple[Vectors, Vectors] | None:
        """Context vectors from two sources, for the same symbols of the same sentences."""
        ours, theirs = self.sample.matched(first, second, target)
        if len({pair.held for pair in ours}) < 2:
            return None
        forced = partial(self._contexts, True)
        return (
            self._collect(forced, (first, target), ours)["contexts"],
            self._collect(forced, (second, target), theirs)["contexts"],
        )

    def layers(self) -> dict[str, Vectors]:
        """Encoder states, lowest layer first. The last is what decoders read."""
        return self._everywhere(self._layers)

    def sentence_means(self, language: str, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """[sentences, width] for each layer."""
        rows = self._layers((language, language), list(map(Query, texts)))
        return {
            name: np.array([row[name].sum(0) / max(len(row[name]), 1) for row in rows])
            for name in rows[0]
        }

    def _contexts(
        self, forced: bool, direction: Direction, queries: Sequence[Query]
    ) -> list[dict[str, np.ndarray]]:
        rows = self._batcher.map(self._run.contexts, queries, *direction, forced)
        return [{"contexts": row} for row in rows]

    def _layers(
        self, direction: Direction, queries: Sequence[Query]
    ) -> list[dict[str, np.ndarray]]:
        return self._batcher.map(self._run.layers, queries, *direction)

    def _everywhere(self, read: Reader) -> dict[str, Vectors]:
        """The kinds that every direction has: encoders may differ in their layers."""
        parts = [self._collect(read, *item) for item in self.sample.pairs.items()]
        return {
            name: Vectors.join(part[name] for part in parts)
            for name in parts[0]
            if {part[name].values.shape[1] if name in part else 0 for part in parts}
            == {parts[0][name].values.shape[1]}
        }

    def _collect(self, read: Reader, direction: Direction, pairs: list[Pair]) -> dict[str, Vectors]:
        """The choice depends on the targets and lengths alone, which keeps `matched` in step."""
        pairs = pairs[: self._quota]
        rows = read(direction, [Query(pair.source, translation=pair.target) for pair in pairs])
        owners = np.repeat(np.arange(len(rows)), [len(next(iter(row.values()))) for row in rows])
        chosen = np.random.default_rng(0).permutation(len(owners))[: self._quota]
        labels = [
            *(np.full(len(chosen), code) for code in direction),
            np.array([pair.group for pair in pairs])[owners[chosen]],
            np.array([pair.held for pair in pairs])[owners[chosen]],
        ]
        return {
            name: Vectors(np.concatenate([row[name] for row in rows])[chosen], *labels)
            for name in rows[0]
        }
