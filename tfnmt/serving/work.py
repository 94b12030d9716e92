"""What the gateway does to a batch of sentences."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tfnmt.translation.backends import Backend
from tfnmt.translation.batch import Batch


class Result(NamedTuple):
    value: Any
    cuts: list[str]  # how this sentence was cut short, if it was


@dataclass(frozen=True)
class Work:
    backend: Backend
    source: str

    def values(self, batch: Batch) -> Any:
        raise NotImplementedError

    def __call__(self, sentences: list[str]) -> list[Result]:
        batch = Batch(self.backend, sentences, self.source)
        return [
            Result(value, [what for what, rows in batch.cuts.items() if row in rows])
            for row, value in enumerate(self.values(batch))
        ]


@dataclass(frozen=True)
class Translating(Work):
    target: str
    n_best: int

    def values(self, batch: Batch) -> Any:
        beam = max(self.backend.manifest.search.beam, self.n_best)
        return batch.search(self.target, beam, self.n_best)


@dataclass(frozen=True)
class Aligning(Work):
    targets: tuple[str, ...]

    def values(self, batch: Batch) -> Any:
        return list(zip(*map(batch.align, self.targets), strict=True))


@dataclass(frozen=True)
class Embedding(Work):
    def values(self, batch: Batch) -> Any:
        return batch.embed().tolist()
