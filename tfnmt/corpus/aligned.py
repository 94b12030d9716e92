"""Aligned sentences, kept in temporary files so that a corpus may be larger than memory."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from tfnmt.errors import TfnmtError
from tfnmt.languages import Direction
from tfnmt.text.cleaning import clean

_BLOCK = 2**20  # characters that are in memory at a time

Row = Sequence[str]


class Column:
    """Clean sentences in one language. They can be read any number of times."""

    def __init__(self, sentences: Iterable[str] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BLOCK)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends = [0]  # of the blocks in the file
        self._pending: list[str] = []
        self._pending_size = self._length = 0
        for sentence in sentences:
            self.append(clean(sentence))

    def append(self, sentence: str) -> None:
        """`sentence` is clean, and so holds no line break."""
        self._pending.append(sentence)
        self._pending_size += len(sentence) + 1
        self._length += 1
        if self._pending_size >= _BLOCK:
            try:
                self._file.seek(self._ends[-1])
                self._file.write("\n".join(self._pending).encode())
                self._file.flush()
            except OSError as error:
                raise TfnmtError(
                    f"Could not keep the corpus in {tempfile.gettempdir()}: {error.strerror}. Set "
                    "TMPDIR to a folder with more room."
                ) from None
            self._ends.append(self._file.tell())
            self._pending, self._pending_size = [], 0

    def blocks(self) -> Iterator[list[str]]:
        for start, end in zip(self._ends, self._ends[1:], strict=False):
            self._file.seek(start)
            yield self._file.read(end - start).decode().split("\n")
        if self._pending:
            yield self._pending

    def __iter__(self) -> Iterator[str]:
        return (sentence for block in self.blocks() for sentence in block)

    def __len__(self) -> int:
        return self._length


Columns = dict[str, Column]  # by language; row i of every column is the same sentence


def _columns(languages: Iterable[str], clean_rows: Iterable[Iterable[str]]) -> Columns:
    columns = {code: Column() for code in languages}
    for row in clean_rows:
        for column, sentence in zip(columns.values(), row, strict=True):
            column.append(sentence)
    return columns


def columns_of(languages: Iterable[str], rows: Iterable[Row]) -> Columns:
    return _columns(languages, (map(clean, row) for row in rows))


class Outline(NamedTuple):
    """What is known of a corpus without its text."""

    name: str
    languages: list[str]
    directions: list[Direction]


@dataclass(frozen=True)
class Corpus:
    name: str
    columns: Columns
    directions: list[Direction]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def outline(self) -> Outline:
        return Outline(self.name, list(self.columns), self.directions)

    def rows(self) -> Iterator[Row]:
        return zip(*self.columns.values(), strict=True)

    def only(self, rows: Iterable[Row]) -> Self:
        """This corpus with some of its `rows`."""
        return replace(self, columns=_columns(self.columns, rows))
