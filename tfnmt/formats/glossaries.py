"""Glossary files: a TSV or CSV with a language at the head of each column."""

import logging
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from tfnmt.errors import TfnmtError
from tfnmt.formats.labels import find_label, language_of
from tfnmt.formats.tables import read_rows
from tfnmt.text.glossary import Glossary

log = logging.getLogger(__name__)

Terms = str | PathLike[str] | Mapping[str, str]  # a table's path, or translations by term


class Glossaries:
    """A user's terms, for any direction."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._made: dict[tuple[str, str], Glossary] = {}
        if isinstance(terms, Mapping):
            if not all(isinstance(text, str) for pair in terms.items() for text in pair):
                raise TfnmtError("A glossary maps each term to its translation, both as text.")
            return
        self._path = Path(terms)
        self._rows = list(read_rows(self._path, tabs=self._path.suffix.lower() == ".tsv"))

    def between(self, source: str, target: str, *, optional: bool = False) -> Glossary:
        """If they are `optional`, a direction that lacks a column has no terms."""
        if (source, target) not in self._made:
            given = self._terms if isinstance(self._terms, Mapping) else None
            terms = self._table(source, target, optional) if given is None else given
            self._made[source, target] = Glossary(terms)
        return self._made[source, target]

    def _table(self, source: str, target: str, optional: bool) -> dict[str, str]:
        rows = [row for row in self._rows if sum(map(bool, row.cells)) > 1]  # not titles
        line, header = rows[0] if rows else (1, [])
        place, codes = f"{self._path}, line {line}", (source, target)
        first, second = (find_label(code, header, place, codes) for code in codes)
        if (
            optional
            and (first is None or second is None)
            and any(language_of(cell, codes) for cell in header)
        ):
            return {}
        if first is None or second is None:
            has = ", ".join(filter(None, (language_of(cell, codes) for cell in header)))
            raise TfnmtError(
                f"{place}: the glossary has no column for {source if first is None else target}. "
                f"Its first row must name each column's language, and names {has or 'none'}."
            )
        terms: dict[str, str] = {}
        for line, cells in rows[1:]:
            if any(map(str.strip, cells[len(header) :])):
                raise TfnmtError(f"{self._path}, line {line}: more cells than the header has.")
            term, translation = (
                cells[i].strip() if i < len(cells) else "" for i in (first, second)
            )
            if term and translation:
                terms.setdefault(term, translation)
        if not terms:
            log.warning("%s has no terms from %s to %s.", self._path, source, target)
        return terms
