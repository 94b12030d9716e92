"""Context vectors and encoder states, sampled from a run."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tfnmt.engines.inspection import layer_names
from tfnmt.engines.run import RunBackend
from tfnmt.languages import Direction
from tfnmt.probes.sample import Pair, Sample
from tfnmt.probes.vectors import Vectors
from tfnmt.runtime import side_by_side
from tfnmt.translation.backends import Arrays
from tfnmt.translation.batch import SourceBatch

_BATCH = 64

# Gives `lengths`, and a [batch, time, width] array for each kind of vector.
Reader = Callable[[Direction, Sequence[Pair]], Arrays]


class Collector:
    """Each set has at most `most` vectors, in equal shares from all directions."""

    def __init__(self, run: RunBackend, sample: Sample, most: int) -> None:
        self.sample, self._run = sample, run
        self._quota = max(most // len(sample.pairs), 1)

    def free(self) -> Vectors:
        """A context vector for each symbol that greedy search generates."""
        return self._everywhere(self._free)["contexts"]

    def forced(self) -> Vectors:
        """A context vector for each symbol of the references."""
        return self._everywhere(self._forced)["contexts"]

    def matched(self, first: str, second: str, target: str) -> tuple[Vectors, Vectors] | None:
        """Context vectors from two sources, for the same symbols of the same sentences."""
        ours, theirs = self.sample.matched(first, second, target)
        if len({pair.held for pair in ours}) < 2:
            return None
        return (
            self._collect(self._forced, (first, target), ours)["contexts"],
            self._collect(self._forced, (second, target), theirs)["contexts"],
        )

    def layers(self) -> dict[str, Vectors]:
        """Encoder states, lowest layer first. The last is what decoders read."""
        return self._everywhere(self._layers)

    def sentence_means(self, language: str, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """[sentences, width] for each layer."""
        means: dict[str, list[np.ndarray]] = {}
        for start in range(0, len(texts), _BATCH):
            found = SourceBatch(self._run, texts[start : start + _BATCH], language).encode(
                language, "layers"
            )
            lengths = np.maximum(found["lengths"], 1)[:, None].astype(np.float32)
            for name in layer_names(found):
                means.setdefault(name, []).append(found[name].sum(1) / lengths)
        return {name: np.concatenate(parts) for name, parts in means.items()}

    def _batch(self, direction: Direction, pairs: Sequence[Pair]) -> SourceBatch:
        return SourceBatch(self._run, [pair.source for pair in pairs], direction[0])

    def _free(self, direction: Direction, pairs: Sequence[Pair]) -> Arrays:
        return self._batch(direction, pairs).decode("free", direction[1])

    def _forced(self, direction: Direction, pairs: Sequence[Pair]) -> Arrays:
        references = [pair.target for pair in pairs]
        return self._batch(direction, pairs).decode("forced", direction[1], references)

    def _layers(self, direction: Direction, pairs: Sequence[Pair]) -> Arrays:
        found = self._batch(direction, pairs).encode(direction[1], "layers")
        return {name: found[name] for name in ("lengths", *layer_names(found))}

    def _everywhere(self, read: Reader) -> dict[str, Vectors]:
        """The kinds that every direction has: encoders may differ in their layers."""
        collect = partial(self._collect, read)
        parts = side_by_side(lambda item: collect(*item), self.sample.pairs.items())
        return {
            name: Vectors.join(part[name] for part in parts)
            for name in parts[0]
            if {part[name].values.shape[1] if name in part else 0 for part in parts}
            == {parts[0][name].values.shape[1]}
        }

    def _collect(self, read: Reader, direction: Direction, pairs: list[Pair]) -> dict[str, Vectors]:
        """The choice depends on the targets and lengths alone, which keeps `matched` in step."""
        rng, parts = np.random.default_rng(0), []
        pairs = sorted(pairs[: self._quota], key=lambda pair: len(pair.target))
        for start in range(0, len(pairs), _BATCH):
            batch = pairs[start : start + _BATCH]
            found = read(direction, batch)
            lengths = found.pop("lengths")
            places = np.argwhere(np.arange(lengths.max()) < lengths[:, None])
            rows, times = rng.permutation(places)[: self._quota * len(batch) // len(pairs)].T
            labels = [
                *(np.full(len(rows), code) for code in direction),
                np.array([pair.group for pair in batch])[rows],
                np.array([pair.held for pair in batch])[rows],
            ]
            parts.append({name: Vectors(x[rows, times], *labels) for name, x in found.items()})
        return {name: Vectors.join(part[name] for part in parts) for name in parts[0]}
