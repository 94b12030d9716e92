"""Corpora with a row on each line: TSV and JSON Lines."""

import json
import re
from pathlib import Path

from tfnmt.corpus.aligned import Columns
from tfnmt.corpus.labels import align_units, find_label
from tfnmt.corpus.lines import read_lines
from tfnmt.errors import TfnmtError

_QUOTED = re.compile(r'"[^"]*(""[^"]*)*"')
_PLAIN_HEADINGS = {"source", "target", "src", "tgt", "trg", "text", "sentence", "translation"}


def _filled_lines(path: Path) -> list[tuple[int, str]]:
    return [(number, line) for number, line in enumerate(read_lines(path), 1) if line.strip()]


def _quoted_by_a_spreadsheet(cells: list[str]) -> bool:
    """In most TSV corpora a quote is text. It is syntax only if the whole file says so."""
    quoting = [cell for cell in cells if '"' in cell]
    return all(_QUOTED.fullmatch(cell) for cell in quoting) and (
        len(quoting) == sum(map(bool, cells))
        or all('"' in cell[1:-1] or "," in cell for cell in quoting)
    )


def read_tsv(path: Path, languages: list[str]) -> Columns:
    """Columns are found by a header of language codes or names, or else taken in order."""
    lines = _filled_lines(path)
    rows = [line.split("\t") for _, line in lines]
    if _quoted_by_a_spreadsheet([cell for row in rows for cell in row]):
        rows = [[c[1:-1].replace('""', '"') if '"' in c else c for c in row] for row in rows]
    if not rows:
        return {code: [] for code in languages}

    # Rows of one cell above the table are titles, if a header follows them.
    first = next((i for i, row in enumerate(rows) if sum(map(bool, row)) > 1), 0)
    place = f"{path}, line {lines[first][0]}"
    named = {code: find_label(code, rows[first], place) for code in languages}
    found = {code: index for code, index in named.items() if index is not None}
    if len(set(found.values())) == len(languages):
        indices, width, skipped = found, len(rows[first]), first + 1
    else:
        if exact := [code for code in found if rows[first][found[code]].lower() == code.lower()]:
            missing = ", ".join(code for code in languages if code not in exact)
            raise TfnmtError(f"{place}: the header has no column for {missing}.")
        indices, width = {code: i for i, code in enumerate(languages)}, len(languages)
        skipped = int({cell.strip().lower() for cell in rows[0] if cell} <= _PLAIN_HEADINGS)

    for (number, _), row in zip(lines[skipped:], rows[skipped:], strict=True):
        if len(row) <= max(indices.values()) or any(cell.strip() for cell in row[width:]):
            raise TfnmtError(
                f"{path}, line {number}: expected {width} tab-separated columns, found {len(row)}. "
                "A cell cannot hold a tab or a line break, and a file with further columns needs "
                "a first row that names the languages."
            )
    return {code: [row[index] for row in rows[skipped:]] for code, index in indices.items()}


def read_jsonl(path: Path, languages: list[str]) -> Columns:
    """Lines such as `{"translation": {"en": "...", "de": "..."}}`."""
    units = []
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
        units.append({label: text or "" for label, text in unit.items()})
    return align_units(units, languages, str(path))
