"""What is done to one batch. Rows of different callers may share a batch if their work is equal."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from tfnmt.languages import Direction
from tfnmt.runtime import side_by_side
from tfnmt.text.passages import Sentence
from tfnmt.text.segments import Segment
from tfnmt.translation.alignments import Alignment, word_attention
from tfnmt.translation.backends import Backend
from tfnmt.translation.batch import Found, SourceBatch
from tfnmt.translation.edits import Edit

MAX_COST = 16_384  # of a batch: its rows × the tokens of the longest × the beam
_BYTES_IN_A_TOKEN = 3
_FEW_BATCHES = 2


class Row(NamedTuple):
    text: str  # clean
    sentence: Sentence | None = None  # that `text` was made from, unless it is raw
    reference: str = ""  # to be scored

    @property
    def owed(self) -> str:
        return self.sentence.owed if self.sentence else ""


class Result(NamedTuple):
    value: Any
    cuts: list[str]  # how this row was cut short, if it was


class Candidate(NamedTuple):
    sentence: Segment
    score: float
    pieces: int
    by_fallback: bool
    alignment: Alignment | None

    @property
    def confidence(self) -> float:
        return math.exp(self.score / max(self.pieces, 1))


@dataclass(frozen=True)
class Work:
    backend: Backend
    source: str

    @property
    def width(self) -> int:
        """The hypotheses that a row has at once."""
        return 1

    def tokens(self, row: Row) -> int:
        """An estimate, since only the graphs tokenise."""
        size = max(len(row.text.encode()), len(row.reference.encode())) // _BYTES_IN_A_TOKEN
        return min(size, self.backend.manifest.max_length) + 1

    def lengths(self, rows: Sequence[Row]) -> list[int]:
        """In the encoder's pieces, which take a call to count."""
        batch = SourceBatch(self.backend, [row.text for row in rows], self.source)
        return batch.encode(self.source, "pieces")["lengths"].tolist()

    def values(self, batch: SourceBatch, rows: Sequence[Row]) -> Any:
        raise NotImplementedError

    def __call__(self, rows: Sequence[Row]) -> list[Result]:
        batch = SourceBatch(self.backend, [row.text for row in rows], self.source)
        return [
            Result(value, [what for what, cut in batch.cuts.items() if index in cut])
            for index, value in enumerate(self.values(batch, rows))
        ]


@dataclass(frozen=True)
class Searching(Work):
    """Gives each row a list of candidates for each target, from one encoding."""

    targets: tuple[str, ...]
    beam: int
    n_best: int = 1
    raw: bool = False
    aligned: bool = False
    edits: Mapping[Direction, Edit] = field(default_factory=dict, compare=False)

    @property
    def width(self) -> int:
        return self.beam

    def values(self, batch: SourceBatch, rows: Sequence[Row]) -> Any:
        return zip(*(self._search(batch, rows, target) for target in self.targets), strict=True)

    def _search(
        self, batch: SourceBatch, rows: Sequence[Row], target: str
    ) -> list[list[Candidate]]:
        owed = None if self.raw else [row.owed for row in rows]
        edit = self.edits.get((self.source, target))
        every = batch.search(target, self.beam, self.n_best, edit, owed)
        return [
            [
                self._candidate(row, one, partial(batch.align, index, one, target), target)
                for one in some
            ]
            for index, (row, some) in enumerate(zip(rows, every, strict=True))
        ]

    def _candidate(
        self, row: Row, found: Found, align: Callable[[], Alignment], target: str
    ) -> Candidate:
        alignment = align() if self.aligned else None
        if row.sentence is None:
            return Candidate(Segment.of([found.text]), found.score, found.size, False, alignment)
        habits = self.backend.habits(self.backend.manifest.decoders[target], target)
        restored, by_fallback = row.sentence.restore(
            found.text, lambda: word_attention(align(), row.text), habits
        )
        if alignment:
            source, output = (
                list(map(row.sentence.spelled, pieces))
                for pieces in (alignment.source_pieces, alignment.target_pieces)
            )
            alignment = Alignment(restored.render(), source, output, alignment.weights)
        return Candidate(restored, found.score, found.size, by_fallback, alignment)


@dataclass(frozen=True)
class Scoring(Work):
    target: str

    def values(self, batch: SourceBatch, rows: Sequence[Row]) -> Any:
        return batch.decode("score", self.target, [row.reference for row in rows])["score"].tolist()


@dataclass(frozen=True)
class Embedding(Work):
    def values(self, batch: SourceBatch, rows: Sequence[Row]) -> Any:
        return batch.embed()


Runner = Callable[[Work, Sequence[Row]], list[Result]]  # gives the results in the order of the rows


def _batches(work: Work, rows: Sequence[Row], order: list[int], size: int) -> Iterator[list[int]]:
    batch, longest = list[int](), 0
    for index in order:
        tokens = work.tokens(rows[index])
        cost = (len(batch) + 1) * max(longest, tokens) * work.width
        if batch and (len(batch) == size or cost > MAX_COST):
            yield batch
            batch, longest = [], 0
        batch.append(index)
        longest = max(longest, tokens)
    if batch:
        yield batch


def _mapped(
    function: Callable[[list[Row]], list[Any]], rows: Sequence[Row], batches: list[list[int]]
) -> list[Any]:
    """What `function` gives for each row, in the order of the rows."""
    done = side_by_side(lambda batch: function([rows[index] for index in batch]), batches)
    values = dict(zip(chain(*batches), chain(*done), strict=True))
    return [values[index] for index in range(len(rows))]


def in_batches(work: Work, rows: Sequence[Row], *, size: int) -> list[Result]:
    """A `Runner` for one caller: batches of like length, side by side.

    Rows that owe symbols go together, since they slow their batch. The slowest batches go first, so
    that no thread is left working alone.
    """

    def batched(lengths: list[int]) -> list[list[int]]:
        order = sorted(range(len(rows)), key=lambda i: (not rows[i].owed, -lengths[i]))
        return list(_batches(work, rows, order, min(size, work.backend.max_rows)))

    batches = batched([len(row.text) for row in rows])
    if len(batches) > _FEW_BATCHES:  # sorted by characters, they may be a third padding
        batches = batched(_mapped(work.lengths, rows, batches))
    return _mapped(work, rows, batches)
