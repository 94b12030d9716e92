"""From any number of sentences to an engine's batches, and back to results in their order."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from tfnmt.engines.engine import Embedding, Engine, Output, Query, Score, Search
from tfnmt.errors import TfnmtError
from tfnmt.runtime import chains, side_by_side

Result = TypeVar("Result")

MAX_COST = 16_384
# A GPU waits for the host at each step of a search, however many sentences the step has.
_SIZE_ON_A_GPU = 256
_FEW_BATCHES = 2
FEWEST_SHARED = 8  # rows. A smaller batch is hardly quicker.


class Work(NamedTuple):
    """An engine's method, and what it takes after the rows. Equal work may share a batch."""

    method: Callable[..., Sequence[Any]]
    arguments: tuple[Any, ...] = ()
    beam: int = 1

    def __call__(self, rows: Sequence[Any]) -> Sequence[Any]:
        return self.method(rows, *self.arguments)


class Batch:
    """Its cost is its rows × the length of the longest × the beam."""

    def __init__(self, beam: int, max_rows: int, max_cost: int = MAX_COST) -> None:
        self._max_rows, self._max_pieces = max_rows, max_cost / beam
        self._longest, self.rows = 0, list[Any]()

    def add(self, row: Any, length: int) -> bool:
        """False if there is no room. There is always room for a first row."""
        count, longest = len(self.rows) + 1, max(self._longest, length)
        if self.rows and (count > self._max_rows or count * longest > self._max_pieces):
            return False
        self.rows.append(row)
        self._longest = longest
        return True


def _divided(lengths: Sequence[int], beam: int, size: int, among: int) -> list[Batch]:
    """The places of the rows, longest first, so that no thread is left working alone at the end."""
    batches, share, pieces = list[Batch](), sum(lengths) / among, 0
    for place in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        has_its_share = not batches or (pieces >= share and len(batches[-1].rows) >= FEWEST_SHARED)
        if has_its_share or not batches[-1].add(place, lengths[place]):
            batches.append(Batch(beam, size))
            batches[-1].add(place, lengths[place])
            pieces = 0
        pieces += lengths[place]
    return batches


def in_batches(
    work: Work, rows: Sequence[Any], lengths: Sequence[int], size: int, among: int = 1
) -> list[Any]:
    """Batches of like length, side by side. Even a few rows are shared `among` so many threads."""
    batches = _divided(lengths, work.beam, size, among)
    done = side_by_side(lambda batch: work([rows[place] for place in batch.rows]), batches)
    results = dict(zip(chain(*(batch.rows for batch in batches)), chain(*done), strict=True))
    return [results[place] for place in range(len(rows))]


class Batcher:
    """Offers an engine's methods for any number of rows. A batch has at most `size` of them."""

    def __init__(self, engine: Engine, size: int | None = None) -> None:
        if size is not None and size < 1:
            raise TfnmtError(f"The batch size must be at least 1, not {size}.")
        self.engine = engine
        usual = _SIZE_ON_A_GPU if engine.is_on_a_gpu else engine.rows_on_a_cpu
        self.size = min(size or usual, engine.max_rows)

    def search(self, queries: Sequence[Query], search: Search) -> list[list[list[Output]]]:
        return self.run(Work(self.engine.search, (search,), search.beam), queries, search.source)

    def score(self, queries: Sequence[Query], source: str, target: str) -> list[Score]:
        return self.map(self.engine.score, queries, source, target)

    def embed(self, queries: Sequence[Query], language: str) -> list[Embedding]:
        return self.map(self.engine.embed, queries, language)

    def map(
        self, method: Callable[..., list[Result]], queries: Sequence[Query], source: str, *more: Any
    ) -> list[Result]:
        """Any method of the engine that takes queries and then their language."""
        return self.run(Work(method, (source, *more)), queries, source)

    def run(self, work: Work, queries: Sequence[Query], source: str) -> list[Any]:
        """The gateway replaces this, so that its clients share batches."""
        if not queries:
            return []
        lengths = list(map(self.engine.estimated_length, queries))
        if len(queries) > _FEW_BATCHES * self.size:  # sorted by bytes, a third would be padding
            lengths = in_batches(Work(self.engine.lengths, (source,)), queries, lengths, self.size)
        among = 1 if self.engine.is_on_a_gpu else chains()  # one batch keeps one core busy
        return in_batches(work, queries, lengths, self.size, among)
