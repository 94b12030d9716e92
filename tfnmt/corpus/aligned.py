"""Aligned sentences in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from tfnmt.languages import Direction

Columns = dict[str, list[str]]  # by language; row i of every column is the same sentence


@dataclass(frozen=True)
class Corpus:
    name: str
    columns: Columns
    directions: list[Direction]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def select(self, rows: Iterable[int]) -> Self:
        rows = list(rows)
        columns = {code: [column[row] for row in rows] for code, column in self.columns.items()}
        return replace(self, columns=columns)
