"""Aligned sentences, kept in temporary files so that a corpus may be larger than memory."""

import hashlib
import json
import tempfile
import weakref
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice
from typing import NamedTuple, Self, TypeVar

import numpy as np

from tfnmt.errors import TfnmtError
from tfnmt.languages import Direction
from tfnmt.progress import Meter
from tfnmt.runtime import in_processes
from tfnmt.text.cleaning import clean

_BLOCK = 2**20  # characters that are in memory at a time
_BYTES_IN_A_PIECE = 4
_CHUNK = 2000  # rows that go to another process at a time

Row = Sequence[str]
Result = TypeVar("Result")


class Place(NamedTuple):
    file: str = ""
    line: int = 0  # or the entry's number, in a file that has no lines


_NOWHERE = Place()


class Column:
    """Clean sentences in one language. They can be read any number of times."""

    def __init__(self, sentences: Iterable[str] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BLOCK)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends = [0]  # of the blocks in the file
        self._pending: list[str] = []
        self._pending_size = self._length = 0
        self._lines = array("I")
        self._files: list[tuple[int, str]] = []  # each with its first row
        for sentence in sentences:
            self.append(clean(sentence))

    def append(self, sentence: str, place: Place = _NOWHERE) -> None:
        """`sentence` is clean, and so holds no line break."""
        if not self._files or self._files[-1][1] != place.file:
            self._files.append((self._length, place.file))
        self._lines.append(place.line)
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

    @property
    def size(self) -> int:
        """About how many bytes it has."""
        return self._ends[-1] + self._pending_size

    def place(self, row: int) -> Place:
        index = bisect_right(self._files, row, key=lambda file: file[0]) - 1
        return Place(self._files[index][1], self._lines[row])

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


def column_of(file: str, lines: Iterable[tuple[int, str]]) -> Column:
    column = Column()
    for line, sentence in lines:
        column.append(clean(sentence), Place(file, line))
    return column


def columns_of(languages: Iterable[str], file: str, rows: Iterable[tuple[int, Row]]) -> Columns:
    """Each row comes with its line, and may end in a context, which is left out."""
    columns = {code: Column() for code in languages}
    for line, row in rows:
        for column, sentence in zip(columns.values(), row, strict=False):
            column.append(clean(sentence), Place(file, line))
    return columns


def joined(parts: Iterable[Columns]) -> Columns:
    first, *others = parts
    for part in others:
        for code, column in part.items():
            for row, sentence in enumerate(column):
                first[code].append(sentence, column.place(row))
    return first


def _on_each(work: Callable[[Row], Result], rows: list[Row]) -> list[Result]:
    return list(map(work, rows))


class Outline(NamedTuple):
    """What is known of a corpus without its text."""

    name: str
    languages: list[str]
    directions: list[Direction]
    made_up: int = 0  # the last so many rows
    weight: float = 1.0
    targets_only: Sequence[str] = ()  # sides that no encoder is to read
    rehearsed: bool = False  # it keeps a fine-tuned system from forgetting


@dataclass(frozen=True)
class Corpus:
    name: str
    columns: Columns
    directions: list[Direction]
    made_up: int = 0
    weight: float = 1.0
    targets_only: Sequence[str] = ()
    rehearsed: bool = False

    @classmethod
    def of(cls, outline: Outline, columns: Columns) -> Self:
        return cls(outline.name, columns, *outline[2:])

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def tokens_in_a_pass(self) -> int:
        """About how many training takes to see each row once in each pair of languages."""
        pairs = len(set(map(frozenset, self.directions))) or 1
        return pairs * max(column.size for column in self.columns.values()) // _BYTES_IN_A_PIECE

    @property
    def outline(self) -> Outline:
        return Outline(
            self.name,
            list(self.columns),
            self.directions,
            self.made_up,
            self.weight,
            self.targets_only,
            self.rehearsed,
        )

    def rows(self) -> Iterator[Row]:
        return zip(*self.columns.values(), strict=True)

    def map_rows(
        self, work: Callable[[Row], Result], title: str, stride: int = 1
    ) -> Iterator[Result]:
        """`work` on every `stride`-th row. It runs on all cores, with progress."""
        rows, total = islice(self.rows(), 0, None, stride), -(-len(self) // stride)
        chunks, meter = iter(lambda: list(islice(rows, _CHUNK)), []), Meter(title, total)
        for results in in_processes(partial(_on_each, work), chunks, total):
            meter.advance(len(results))
            yield from results

    def only(self, rows: Iterable[Row]) -> Self:
        """A corpus like this one, of other clean `rows`."""
        columns = {code: Column() for code in self.columns}
        for row in rows:
            for column, sentence in zip(columns.values(), row, strict=True):
                column.append(sentence)
        return replace(self, columns=columns)

    def where(self, kept: Sequence[bool] | np.ndarray, blanked: np.ndarray | None = None) -> Self:
        """Some of the rows, which remember where they came from. `blanked` is [rows, sides]."""
        columns = {code: Column() for code in self.columns}
        for side, (code, column) in enumerate(self.columns.items()):
            for row, sentence in compress(enumerate(column), kept):
                blank = blanked is not None and blanked[row, side]
                columns[code].append("" if blank else sentence, column.place(row))
        return replace(self, columns=columns)


def text_digest(corpora: list[Corpus]) -> str:
    digest = hashlib.sha256()
    for corpus in corpora:
        digest.update(json.dumps([list(corpus.columns), corpus.directions]).encode())
        if corpus.weight != 1:
            digest.update(f"{corpus.weight}".encode())
        for column in corpus.columns.values():
            for block in column.blocks():
                digest.update("\n".join([*block, ""]).encode())
    return digest.hexdigest()
