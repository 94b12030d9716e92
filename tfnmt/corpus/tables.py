"""Corpora with a row on each line: TSV and JSON Lines."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from tfnmt.corpus.aligned import Columns, Row, columns_of
from tfnmt.corpus.labels import align_units, find_label
from tfnmt.corpus.lines import stream_lines
from tfnmt.errors import TfnmtError

_QUOTED = re.compile(r'"[^"]*(""[^"]*)*"')
_PLAIN_HEADINGS = {"source", "target", "src", "tgt", "trg", "text", "sentence", "translation"}


def _filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(stream_lines(path), 1) if line.strip())


def _quoted_by_a_spreadsheet(path: Path) -> bool:
    """In most TSV corpora a quote is text. It is syntax only if the whole file says so."""
    always = only_where_needed = True
    for cell in (cell for _, line in _filled_lines(path) for cell in line.split("\t") if cell):
        if '"' not in cell:
            always = False
        elif not _QUOTED.fullmatch(cell):
            return False
        elif '"' not in cell[1:-1] and "," not in cell:
            only_where_needed = False
    return always or only_where_needed


def _rows(path: Path, *, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    for number, line in _filled_lines(path):
        cells = line.split("\t")
        yield number, [c[1:-1].replace('""', '"') if quoted and '"' in c else c for c in cells]


def read_tsv(path: Path, languages: list[str]) -> Columns:
    """Columns are found by a header of language codes or names, or else taken in order."""
    rows = partial(_rows, path, quoted=_quoted_by_a_spreadsheet(path))
    top = next(rows(), None)
    if top is None:
        return columns_of(languages, [])

    # Rows of one cell above the table are titles, if a header follows them.
    wide = ((i, row) for i, row in enumerate(rows()) if sum(map(bool, row[1])) > 1)
    first, (line, header) = next(wide, (0, top))
    place = f"{path}, line {line}"
    named = {code: find_label(code, header, place) for code in languages}
    found = {code: index for code, index in named.items() if index is not None}
    if len(set(found.values())) == len(languages):
        indices, width, skipped = list(found.values()), len(header), first + 1
    else:
        if exact := [code for code in found if header[found[code]].lower() == code.lower()]:
            missing = ", ".join(code for code in languages if code not in exact)
            raise TfnmtError(f"{place}: the header has no column for {missing}.")
        indices, width = list(range(len(languages))), len(languages)
        skipped = int({cell.strip().lower() for cell in top[1] if cell} <= _PLAIN_HEADINGS)

    def chosen(number: int, row: list[str]) -> Row:
        if len(row) <= max(indices) or any(cell.strip() for cell in row[width:]):
            raise TfnmtError(
                f"{path}, line {number}: expected {width} tab-separated columns, found {len(row)}. "
                "A cell cannot hold a tab or a line break, and a file with further columns needs "
                "a first row that names the languages."
            )
        return [row[index] for index in indices]

    return columns_of(languages, (chosen(*row) for row in islice(rows(), skipped, None)))


def _json_units(path: Path) -> Iterator[dict[str, str]]:
    for number, line in _filled_lines(path):
        place = f"{path}, line {number}"
        try:
            record = json.loads(line)
        except ValueError as error:
            raise TfnmtError(f"{place}: not one whole JSON object ({error.args[0]}).") from None
        unit = record.get("translation") if isinstance(record, dict) else None
        if not isinstance(unit, dict) or not all(isinstance(v, str | None) for v in unit.values()):
            raise TfnmtError(f"{place}: expected a `translation` object with text by language.")
        try:
            "".join(filter(None, unit.values())).encode()
        except UnicodeEncodeError:
            raise TfnmtError(f"{place}: a \\u escape is half of a surrogate pair.") from None
        yield {label: text or "" for label, text in unit.items()}


def read_jsonl(path: Path, languages: list[str]) -> Columns:
    """Lines such as `{"translation": {"en": "...", "de": "..."}}`."""
    return align_units(partial(_json_units, path), languages, str(path))
